"""The stage of `fit` that learns the texts of described variables, before EM learns the rest."""

import warnings
from dataclasses import replace

import numpy as np

from usermodel import engine
from usermodel.caught_warnings import caught_warnings
from usermodel.engine import Evidence
from usermodel.errors import LogError, listing, quote
from usermodel.events.columns.encode import encode
from usermodel.events.columns.reader import Reader
from usermodel.events.encoders.encoder import Encoder, opened
from usermodel.events.encoders.finding import find
from usermodel.events.values import LogWarning
from usermodel.learning import weights
from usermodel.learning.censoring import Censor
from usermodel.learning.corpus import possible
from usermodel.learning.described.self_training import (
    Guesser,
    Scored,
    by_other_events,
    by_other_texts,
    described_scores,
)
from usermodel.learning.described.texts import TextCue
from usermodel.learning.described.trust import trusted
from usermodel.learning.folds import folds_of
from usermodel.learning.priors import Priors, faded
from usermodel.learning.survey import spellings
from usermodel.model.descriptions import check_learnable, text_cues
from usermodel.model.kinds import KINDS
from usermodel.model.network import Network
from usermodel.model.variable import Variable
from usermodel.progress import Progress

MOST_EVENTS = 200_000  # that the texts are learnt from, besides as many labelled ones
_MOST_SCORES = 16e6  # events times states
_IMAGINED = 5.0  # events in each described state, before the log's
_LONE_RUN = 1.3  # events in a life of the variable, below which its texts stand alone
_DOUBT = 5.0  # and further ones, for each unlabelled life of an unchanging state
_TEMPER = 0.85  # a power on the prior of a common state, which spares the rare ones
_CAUTIOUS = 0.3  # the `auto` weight of the variable's other cues, until labels say more


def with_meanings(network: Network, reader: Reader, forget: float, censor: Censor) -> Network:
    """The network with its described texts learnt, and marked `fixed` so that EM leaves them."""
    for name, cues in text_cues(network.variables).items():
        if cues := [cue for cue in cues if cue in reader.hard]:
            network = network.with_variables(_learn(network, name, cues, reader, forget, censor))
    return network


def _learn(
    network: Network, name: str, texts: list[str], reader: Reader, forget: float, censor: Censor
) -> list[Variable]:
    threads, variable = censor.threads, network[name]
    plain = network.with_variables(replace(v, meaning=None) for v in network.variables.values())
    plain = plain.with_variables([_simply_kept(variable)])
    with caught_warnings(LogWarning):  # the fit itself will warn
        whole = encode(plain, reader, threads)
        priors = Priors(plain, whole, forget)
        first = KINDS["words"].first_weight
        start = weights.weighted(
            priors.start, {v: first for v in texts if "weight" in network[v].auto}
        )
        evidence, events = _sample(start, name, reader, whole, censor)
    labels = evidence.values.get(name, np.full(len(evidence), -1))
    _check_start(variable, whole.values.get(name, labels), reader, [network[t] for t in texts])
    _report_strangers(variable, reader)
    lives = engine.lifetimes(start, evidence, variable.lasts, variable.per)
    run = len(evidence) / max(len(lives.starts) - 1, 1) if variable.lasting else 1.0
    changing = run > _LONE_RUN and not variable.unchanging
    cues = [
        TextCue(
            faded(network[text], 1 - forget),
            variable,
            reader.raw(network[text]),
            whole.values[text],
            events,
            run,
            changing,
            _encoder(network[text]),
            threads,
        )
        for text in texts
    ]
    if all((cue.rows < 0).all() for cue in cues) and not all(v.variable.meaning for v in cues):
        raise LogError(f"{reader.log.name} has no words in {listing(texts)} to learn from.")
    sample = Scored(evidence, {cue.variable.name: cue.rows for cue in cues}, variable.size)
    with Progress("Learning the texts") as advance:
        guesser = Guesser(priors, start, name, sample, described_scores(cues, labels), threads)
        if changing and not (changing := guesser.has_company()):
            for cue in cues:
                cue.stand_alone()
        guess = by_other_events if changing else by_other_texts
        guesses = guess(guesser, cues, advance)
    found = trusted(guesser.network, name, sample, cues, guesses, threads)
    learnt = []
    for cue in cues:
        trust = found or cue.recipe.trust
        own = cue.fitted(cue.anchored(labels), cue.learn(guesses, guesser.labelled), trust)
        if own.weight is None or (found and "weight" in own.auto):
            own = replace(own, weight=trust.weight)
        learnt.append(replace(own, fixed=("table",), auto=()))
    others = [v for v in network.variables.values() if name in v.parents and v.name not in texts]
    doubted = 0 if changing else np.count_nonzero(~whole.present(variable)) / run
    learnt += [_started(variable, network, guesser.prior, doubted)]
    return learnt + [replace(each, weight=_CAUTIOUS) for each in others if each.weight is None]


def _simply_kept(variable: Variable) -> Variable:
    """A state is kept or drawn afresh, as a learnt transition would make stages of some."""
    if variable.name not in variable.previous or variable.effects or "transition" in variable.fixed:
        return variable
    if variable.transition is not None and "transition" not in variable.counts:
        return variable
    counts = {key: each for key, each in variable.counts.items() if key != "transition"}
    auto = (*variable.auto, "keep")
    return replace(variable, previous=(), transition=None, keep=None, auto=auto, counts=counts)


def _started(variable: Variable, network: Network, prior: np.ndarray, doubted: float) -> Variable:
    """With shares held near the `prior`, as those of a few guesses would overrule the descriptions.

    Those from the `doubted` lives, which have no label, would repeat the guesses' errors.
    """
    unwritten = variable.table is None and variable.strength is None and variable.describe
    if not (unwritten and variable.parts and network.copy_keys.isdisjoint(variable.parents)):
        return variable
    rows = network.shape(variable.parents)
    worth = np.full(rows, _IMAGINED * variable.size / np.sqrt(np.prod(rows)))
    worth += _DOUBT * doubted / np.prod(rows)
    table = np.full((*rows, variable.size), prior**_TEMPER / (prior**_TEMPER).sum())
    return replace(variable, table=table, counts={"table": worth})


def _report_strangers(variable: Variable, reader: Reader) -> None:
    if variable.describe and variable.otherwise and variable.name in reader.hard:
        labels = spellings(reader.raw(variable))
        if new := [each for each in labels if not variable.names.candidates(each)]:
            warnings.warn(
                f"The labels {listing(new)} are no states of {quote(variable.name)}, so they count "
                f"as {quote(variable.otherwise)}. Mend them, or describe them.",
                LogWarning,
                stacklevel=2,
            )


def _sample(
    start: Network, name: str, reader: Reader, whole: Evidence, censor: Censor
) -> tuple[Evidence, np.ndarray]:
    """The events that count of some users, and labelled ones of the rest; and their rows."""
    counted, rows = possible(start, reader, whole, censor, censor.threads)
    most = min(MOST_EVENTS, int(_MOST_SCORES / start[name].size))
    chosen = folds_of(start, counted, 1, weights.ENOUGH, most) == 0
    chosen &= np.cumsum(chosen) <= 2 * most  # one user may have them all
    labelled = np.flatnonzero(counted.present(start[name]) & ~chosen)
    chosen[labelled[:: -(-max(len(labelled), 1) // most)]] = True
    return counted[np.flatnonzero(chosen)], rows[chosen]


def _check_start(
    variable: Variable, labels: np.ndarray, reader: Reader, texts: list[Variable]
) -> None:
    if variable.counts:
        return
    seen = [variable.levels[number] for number in np.unique(labels[labels >= 0])]
    check_learnable(
        variable.name,
        variable.describe,
        [*seen, variable.otherwise or ""],
        lambda word: any(reader.raw(text).has(word) for text in texts),
    )
    if not (variable.describe or seen):
        raise LogError(
            f"{reader.log.name} has no labels of {quote(variable.name)}, so an encoder has nothing "
            "to start from. Add `describe` to it, or drop the `encoder` to find clusters."
        )


def _encoder(text: Variable) -> Encoder | None:
    """Only a network that has yet to be fitted with its encoder may download it."""
    if name := text.encoder_name:
        revision = text.meaning.revision if text.meaning else None
        return opened(find(name, revision, download="meaning" in text.unknowns))
    if text.encoder is None:
        warnings.warn(
            f"{quote(text.name)} names no `encoder`, so descriptions are matched by their words "
            "alone, which is less accurate. Name one, such as Xenova/all-MiniLM-L6-v2, or choose "
            "this light form with `encoder: none`.",
            LogWarning,
            stacklevel=2,
        )
    return None
