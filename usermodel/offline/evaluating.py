"""Scoring a network against a log's labels."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from usermodel.engine.evidence import Evidence
from usermodel.engine.inference import visit
from usermodel.engine.passes import Passes, Swept
from usermodel.engine.timeline import by_session, by_user
from usermodel.errors import LogError, UserModelError, check_count, quote
from usermodel.events.columns import read_ids
from usermodel.events.encoding import code_variable, encode
from usermodel.events.log import Log, Table
from usermodel.events.reader import Reader
from usermodel.events.skipping import on_possible
from usermodel.learning.fitting import fit
from usermodel.model.network import Network, check_network
from usermodel.model.variable import EVIDENCE_ROLES
from usermodel.results.scores import Outcomes, Scores

_HOLDOUT = 0.2
_NEW = "\0new"  # stands for any label that only the held-out users have


def evaluate(
    network: Network,
    log: Table,
    target: str | None = None,
    *,
    holdout: float | None = None,
    hide: str | Iterable[str] | None = None,
    seed: int = 0,
    on_impossible: str = "error",
    threads: int | None = None,
) -> Scores:
    """Hide `target`, by default the one goal, and score its filtered belief against the log.

    An action or a cue is scored by the prediction made before each event. With `holdout`, that
    share of the users is scored, after fitting to the others; a network that has no numbers yet is
    split like this by default, with 0.2.
    """
    target, hidden, log = check_network(network).goal(target), network.named(hide), Log.of(log)
    if holdout is None and any(variable.unknowns for variable in network.variables.values()):
        holdout = _HOLDOUT
    basis = "Not held out: optimistic if the network was fitted to, or tuned on, these users."
    known, unseen = log, bool(holdout) and not network.training
    if holdout:
        known, log, basis = _split(network, log, target, holdout, seed)
        network = fit(network, known, seed=seed, on_impossible=on_impossible, threads=threads)
    network.check_fitted()
    truth = _labels(network, log, target, lenient=bool(holdout))
    size, ahead = network[target].size, network[target].role in EVIDENCE_ROLES
    learnt = _labels(network, known, target, lenient=True) if holdout else truth
    shares = np.bincount(learnt[learnt >= 0], minlength=size + 1) / np.count_nonzero(learnt >= 0)

    column = network[target].column or target
    giving_away = [v.name for v in network.variables.values() if (v.column or v.name) == column]
    reader = Reader(network, log, [*hidden, *network.hindsight, *([] if ahead else giving_away)])

    def score(evidence: Evidence, rows: np.ndarray) -> Outcomes:
        passes = Passes(network, evidence, "predict" if ahead else "filter", [target], threads)
        labels = truth[rows]
        seen = _events_seen(network, evidence, target) - ahead
        columns = (
            *_judge(passes, network, labels),
            seen,
            shares[labels],
            labels == shares.argmax(),
        )
        return Outcomes(*(column[labels >= 0] for column in columns))

    outcomes, _ = on_possible(
        score, network, reader, encode(network, reader, threads), on_impossible
    )
    if not len(outcomes.rank):
        raise LogError(f"{log.name}: every event with a value of {quote(target)} was skipped.")
    return Scores.of(outcomes, target=target, held_out=unseen, basis=basis, columns=reader.used)


def _split(
    network: Network, log: Log, target: str, holdout: float, seed: int
) -> tuple[Log, Log, str]:
    check_count("seed", seed, least=0)
    if not 0 < holdout < 1:
        raise UserModelError(f"holdout is a share of the users, between 0 and 1, not {holdout}.")
    reader, unit = Reader(network, log), "users"
    labels = reader.skeleton.users
    if "user" not in reader.key_columns and reader.skeleton.sessions is not None:
        labels, unit = reader.skeleton.sessions, "sessions"
    if not reader.hard.get(target):
        raise _unlabelled(log, target)
    labelled = labels[~read_ids(log, str(reader.hard[target]))[1]]
    users = labelled[np.sort(np.unique(labelled, return_index=True)[1])]
    if len(users) < 2:
        raise LogError(f"{log.name}: holding {unit} out needs at least two with a {quote(target)}.")
    count = int(np.clip(round(holdout * len(users)), 1, len(users) - 1))
    held = np.isin(labels, np.random.default_rng(seed).permutation(users)[:count])
    others = len(np.unique(labels)) - count
    basis = f"Held out: fitted to {others:,} {unit} and scored on {count:,} others."
    if network.training:
        basis = basis.replace("Held out", "Not surely held out, as the network was fitted before")
    return log[np.flatnonzero(~held)], log[np.flatnonzero(held)], basis


def _labels(network: Network, log: Log, target: str, lenient: bool) -> np.ndarray:
    """The target's states in the log. If `lenient`, an unknown label is one state past the last."""
    variable, reader = network[target], Reader(network, log, set(network.variables) - {target})
    if lenient and variable.otherwise is None and variable.bins is None:
        variable = replace(variable, states=(*network.states(target), _NEW), otherwise=_NEW)
    labels = code_variable(variable, reader) if target in reader.hard else np.empty(0)
    if not (labels >= 0).any():
        raise _unlabelled(log, target)
    return labels


def _unlabelled(log: Log, target: str) -> LogError:
    return LogError(f"{log.name} has no column of {quote(target)}'s states to score against.")


def _events_seen(network: Network, evidence: Evidence, target: str) -> np.ndarray:
    runs = by_user(evidence)
    if network[target].lasts != "user":
        runs = by_session(evidence, runs, network.session_gap)
    seen = np.empty(len(evidence), np.int64)
    seen[runs.rows] = runs.steps() + 1
    return seen


def _judge(passes: Passes, network: Network, labels: np.ndarray) -> np.ndarray:
    """Rows of the label's probability, its rank and the top probability. Ties go by state order."""
    judged = np.empty((3, len(labels)))

    def consume(swept: Swept) -> None:
        beliefs, truth = swept.output[:, 1:], labels[swept.block.rows, None]
        states = np.arange(beliefs.shape[1])
        given = np.take_along_axis(beliefs, np.minimum(truth, states[-1]), 1) * (
            truth <= states[-1]
        )
        rank = np.count_nonzero(np.where(states < truth, beliefs >= given, beliefs > given), axis=1)
        rank[truth[:, 0] > states[-1]] = len(states) + 3
        judged[:, swept.block.rows] = given[:, 0], rank, beliefs.max(axis=1)

    visit(passes, network, consume)
    return judged
