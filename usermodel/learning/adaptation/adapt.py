"""Adapting some of a network's tables to a new context, while the rest is shared."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from math import prod

import numpy as np

from usermodel import engine
from usermodel.argument_types import AdaptationMethod, OnImpossible, TableSource
from usermodel.engine import MOST_COLUMNS, Evidence
from usermodel.errors import LogError, UserModelError, check_choice, check_count, listing, quote
from usermodel.events.calibration import rank_edges
from usermodel.events.columns.encode import encode
from usermodel.events.columns.parsers import usable_numbers
from usermodel.events.columns.reader import Reader
from usermodel.events.skipped_events import on_possible
from usermodel.learning.adaptation.default_method import adapt_by_default, guarded
from usermodel.learning.adaptation.evolution import POPULATION
from usermodel.learning.adaptation.offsets import with_offsets
from usermodel.learning.adaptation.published_methods import METHODS
from usermodel.learning.adaptation.tunable_leaves import Tuning, scope_of
from usermodel.learning.censoring import Censor, end_of
from usermodel.learning.em import Effort, Learner
from usermodel.learning.priors import Priors
from usermodel.model.kinds import KINDS
from usermodel.model.network import Network, check_network
from usermodel.model.schema import Adaptation
from usermodel.model.variable import EVIDENCE_ROLES, Variable

_MOST_FLOATS = 2**27  # in one population's log-likelihoods
_LEAST_NUMBERS = 20  # of a cue, to take a context's own edges from
_LONG_ENOUGH = 100  # rows


def adapt(
    network: Network,
    log: TableSource,
    variables: str | Iterable[str] | None = None,
    *,
    method: AdaptationMethod = "auto",
    target: str | None = None,
    seed: int = 0,
    on_impossible: OnImpossible = "error",
) -> Network:
    """Tune some of a network's tables to a new context, while the rest is shared.

    Tables start from what they are, worth a few events a row however long they were fitted. Of
    effects, the intercept and the terms without inputs are tuned. Inputs and mixtures stay as is.

    Parameters
    ----------
    network
        The network, from `load`, `Network.from_dict` or `fit`.
    log
        The events: a pandas, Polars or Arrow table; a file, folder or pattern; or "-" for standard
        input.
    variables
        The variables to tune. By default they are the actions and cues that the log has.
    method
        "auto" keeps the candidate that does best on held-out labels. The others are published
        methods.
    target
        The variable whose few labels guide the tuning. By default it is the network's, if that is a
        goal, profile, context or affect; or else the goal or affect that has any.
    seed
        The seed of every random choice.
    on_impossible
        An event of probability zero is an "error", or with "skip" is passed over with a warning.

    Returns
    -------
    Network
        A new network, whose `adaptation` says how that went.

    Raises
    ------
    NetworkError
        If the network has not been fitted.
    LogError
        If the log cannot be read, or does not suit the network.
    ImpossibleEventError
        If an event has probability zero, and is not to be skipped.
    UserModelError
        If there is nothing to adapt, or the method does not suit the variables.

    Examples
    --------
    >>> network = um.load("assistant")
    >>> log = um.simulate(network, users=10, events=20, hidden=True)
    >>> um.adapt(network, log, "action", method="map").adaptation.labels
    200
    """
    check_network(network).check_fitted()
    check_choice("method", method, ("auto", *METHODS))
    check_count("seed", seed, least=0)
    reader = Reader(network, log)
    if not len(reader.log):
        raise LogError(f"{reader.log.name} has no rows to adapt to.")
    names = _to_tune(network, reader, variables)
    local = with_own_edges(network, reader, names)
    usually, censor = encode(network, reader), Censor(end_of(reader), on_impossible)

    def tune(evidence: Evidence, rows: np.ndarray) -> Network:
        engine.filter(local, evidence)  # finds any impossible event
        evidence = Censor(end_of(reader), on_impossible)(local, reader, evidence, rows)
        evidence = censor(local, reader, evidence, rows)
        name = _target(network, evidence, target)
        leaves = _leaves(local, evidence, names, name)
        others = [each for each in names if each not in leaves]
        start = _reestimated(local, evidence, [each for each in others if not local[each].effects])
        start, held_out = _with_effects(start, evidence, others, name, method == "auto")
        labels = int(evidence.present(network[name]).sum())
        if method == "auto" and _too_short(network, evidence, names, name):
            report = Adaptation(method=method, chosen="general", labels=labels)
            return replace(network, adaptation=report)
        if not leaves:
            if method not in ("auto", "map"):
                raise UserModelError(
                    f"The method {quote(method)} is for discrete leaves with tables. Use auto."
                )
            chosen = "general" if start is local else "map"
            report = Adaptation(method=method, chosen=chosen, labels=labels, held_out=held_out)
            return replace(network if report.kept_general else start, adaptation=report)
        tuning = Tuning(start, evidence, leaves, name, name in names or bool(network[name].bias))
        random = np.random.default_rng(seed)
        if method == "auto":
            seen = evidence if local is network else censor(network, reader, usually[rows], rows)
            unadapted = engine.smooth(network, seen.without([name]), [name]).targets[name]
            chosen, evolved, errors = adapt_by_default(tuning, unadapted.probabilities.T, random)
        else:
            chosen, errors = method, {}
            evolved = METHODS[method](tuning, tuning.candidate_of(start), random)
        report = Adaptation(
            method=method, chosen=chosen, labels=labels, held_out=errors, progress=evolved.progress
        )
        return replace(
            network if report.kept_general else tuning.network_of(evolved.candidate),
            adaptation=report,
        )

    evidence = usually if local is network else encode(local, reader)
    return on_possible(tune, local, reader, evidence, on_impossible)[0]


def _to_tune(network: Network, reader: Reader, given: str | Iterable[str] | None) -> list[str]:
    def shown(variable: Variable) -> bool:
        if variable.past:
            return all(shown(network[source]) for source in variable.past.sources)
        return variable.name in reader.hard or variable.name in reader.soft

    if given is None:
        signs = [v for v in network.variables.values() if v.role in EVIDENCE_ROLES and shown(v)]
        chosen = [v for v in signs if not v.mixture and {"table", "effects"}.isdisjoint(v.fixed)]
    else:
        signs = chosen = [network[name] for name in network.named(given)]
    if inputs := [v.name for v in chosen if v.is_input]:
        raise UserModelError(f"{listing(inputs)} cannot be adapted: an input is never modelled.")
    if mixtures := [v.name for v in chosen or signs if v.mixture]:
        raise UserModelError(
            f"{listing(mixtures)} cannot be adapted: a `mixture` learns only by `fit`, which goes "
            "on from its counts."
        )
    if not chosen:
        raise UserModelError(
            "There is nothing to adapt: the log has no action or cue that is not fixed."
        )
    if fixed := [v.name for v in chosen if set(v.parts or ["effects"]) <= set(v.fixed)]:
        raise UserModelError(f"{listing(fixed)} cannot be adapted while marked `fixed`.")
    return [variable.name for variable in chosen]


def _too_short(network: Network, evidence: Evidence, names: Sequence[str], target: str) -> bool:
    """Whether the log may show only one state, so that ranks within it would say nothing.

    It must have labels of two states, or be as long as a usual stay in each state in turn.
    """
    variable = network[target]
    if not any(network[name].calibrate for name in names):
        return False
    labels = evidence.values.get(target, np.empty(0))
    stays = np.full(variable.size, float(variable.keep or 0))
    if variable.previous == (target,) and not (variable.parents or variable.effects):
        stays *= np.diagonal(np.asarray(variable.transition))
    cycle = min(np.sum(1 / np.maximum(1 - stays, 1e-9)), _LONG_ENOUGH)
    states_labelled = len(set(labels[labels >= 0]))
    return len(evidence) < _LEAST_NUMBERS or (states_labelled < 2 and len(evidence) < cycle)


def with_own_edges(network: Network, reader: Reader, names: Iterable[str]) -> Network:
    """The network with each of these that calibrates itself given this log's edges, for good."""
    fixed = []
    for variable in (
        network[name] for name in names if network[name].calibrate and name in reader.hard
    ):
        numbers = usable_numbers(variable, reader)
        if len(numbers := numbers[~np.isnan(numbers)]) >= _LEAST_NUMBERS:
            edges = rank_edges(numbers, len(np.asarray(variable.bins)) + 1)
            fixed.append(replace(variable, bins=edges, calibrate=None))
    return network.with_variables(fixed) if fixed else network


def _target(network: Network, evidence: Evidence, given: str | None) -> str:
    if given is not None:
        if network[given].is_input:
            raise UserModelError(f"The target {quote(given)} is an input, which is never inferred.")
        return network.goal(given)
    if network.target and network.target in network.reported:
        return network.target
    roles = ("goal", "affect", "profile", "context")
    ranked = sorted(network.reported, key=lambda name: roles.index(network[name].role))
    ranked.sort(
        key=lambda name: (
            roles.index(network[name].role) > 1 or not evidence.present(network[name]).any()
        )
    )
    modelled = (name for name, variable in network.variables.items() if not variable.is_input)
    return ranked[0] if ranked else network.target or next(modelled)


def _leaves(network: Network, evidence: Evidence, names: Sequence[str], target: str) -> list[str]:
    """Those that a population can tune: the discrete leaves, unless they are too large."""
    families = network.structure.families
    leaves = [
        name
        for name in names
        if families[network.numbers[name]].leaf and network[name].discrete and network[name].parents
        if name in evidence.values and name not in evidence.soft and network[name].parts
        if not network[name].waits
    ]
    if not leaves or families[network.numbers[target]].leaf or network[target].size > MOST_COLUMNS:
        return []
    rows = max(len(evidence), sum(network[name].size for name in leaves))
    joint_states = prod(network.shape(scope_of(network, leaves, target)))
    return leaves if POPULATION * rows * joint_states <= _MOST_FLOATS else []


def _with_effects(
    network: Network, evidence: Evidence, names: Sequence[str], target: str, guard: bool
) -> tuple[Network, dict[str, float]]:
    """The network with offsets to the effects of any of these; and the guard's held-out errors."""
    if not (names := [name for name in names if network[name].effects]):
        return network, {}
    tune = partial(with_offsets, network, names=names)
    return guarded(tune, network, evidence, target) if guard else (tune(evidence), {})


def _reestimated(network: Network, evidence: Evidence, names: Sequence[str]) -> Network:
    """EM on these variables alone, with their tables as a light prior."""
    if not names:
        return network
    held = [
        replace(v, fixed=("effects",), auto=()) for v in network.variables.values() if v.effects
    ]
    for variable in (each for each in network.variables.values() if each.parts):
        most = network.recipe.strength * KINDS[variable.kind].counts_per_event
        light = {
            part: np.asarray(np.minimum(each, most))
            for part, each in variable.counts.items()
            if part in variable.parts
        }
        fixed = variable.fixed if variable.name in names else variable.parts
        held.append(replace(variable, fixed=fixed, auto=(), counts=light))
    priors = Priors(network.with_variables(held), evidence)
    fitted = Learner(priors, evidence, Effort(10, 1e-4, None)).run(priors.start).network
    return network.with_variables(replace(fitted[name], auto=network[name].auto) for name in names)
