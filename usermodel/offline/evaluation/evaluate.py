"""Scoring a network against a log's labels."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from usermodel.engine import Beliefs, Evidence, Marginals, by_session, by_user
from usermodel.events.columns.encode import code_variable, encode
from usermodel.events.columns.reader import Reader
from usermodel.events.dataset import MEMORY, Part, Room, open_dataset
from usermodel.events.log import Log, Table
from usermodel.events.skipped_events import on_possible
from usermodel.learning.fit import fit
from usermodel.model.network import Network, check_network
from usermodel.model.variable import EVIDENCE_ROLES
from usermodel.offline.evaluation.holdout import split, unlabelled
from usermodel.results.scores import Scores
from usermodel.results.tally import Tally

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
    users: Table | None = None,
    sessions: Table | None = None,
    memory: int | str = MEMORY,
    client: Any = None,
    scratch: Any = None,
) -> Scores:
    """Hide `target`, by default the one goal, and score its filtered belief against the log.

    An action or a cue is scored by the prediction made before each event. With `holdout`, that
    share of the users is scored, after fitting to the others; a network that has no numbers yet is
    split like this by default, with 0.2. The other arguments are as in `replay`.
    """
    target, hidden = check_network(network).goal(target), network.named(hide)
    if holdout is None and any(variable.unknowns for variable in network.variables.values()):
        holdout = _HOLDOUT
    basis = "Not held out: optimistic if the network was fitted to, or tuned on, these users."
    unseen, learnt = bool(holdout) and not network.training, None
    with open_dataset(network, log, Room(memory, client, scratch), users, sessions) as dataset:
        network = dataset.network
        if holdout:
            known, dataset, words = split(dataset, target, holdout, seed)
            basis = (
                "Held out: "
                if unseen
                else "Not surely held out, as the network was fitted before: "
            )
            basis += words
            network = fit(network, known, seed=seed, on_impossible=on_impossible, threads=threads)
            learnt = np.sum(
                known.map(partial(_count_labels, network=network, target=target)), axis=0
            )
        network.check_fitted()
        job = _Job(network, target, hidden, bool(holdout), on_impossible, threads)
        tallies, columns = zip(*dataset.map(job.score), strict=True)
    tally = reduce(Tally.joined, tallies)
    if not tally.labels.any():
        raise unlabelled(dataset.name, target)
    about = {"target": target, "held_out": unseen, "basis": basis, "columns": columns[0]}
    return Scores.of(
        tally, tally.labels if learnt is None else learnt, network.states(target), **about
    )


class _Job(NamedTuple):
    network: Network
    target: str
    hidden: tuple[str, ...]
    lenient: bool
    on_impossible: str
    threads: int | None

    def score(self, part: Part) -> tuple[Tally, tuple[str, ...]]:
        """One group's tally, and the columns that it read."""
        network, target, log = self.network, self.target, part.load()
        truth, ahead = (
            _labels(network, log, target, self.lenient),
            network[target].role in EVIDENCE_ROLES,
        )
        column = network[target].column or target
        giving_away = [v.name for v in network.variables.values() if (v.column or v.name) == column]
        reader = Reader(
            network, log, [*self.hidden, *network.hindsight, *([] if ahead else giving_away)]
        )

        def tally(evidence: Evidence, rows: np.ndarray) -> Tally:
            marginals = Marginals(
                network, evidence, "predict" if ahead else "filter", [target], self.threads
            )
            labels, seen = truth[rows], _events_seen(network, evidence, target) - ahead
            judged, scored = _judge(marginals, network, labels), labels >= 0
            return Tally.of(
                labels[scored], network[target].size + 1, judged[:, scored], seen[scored]
            )

        evidence = encode(network, reader, self.threads)
        return on_possible(tally, network, reader, evidence, self.on_impossible)[0], reader.used


def _labels(network: Network, log: Log, target: str, lenient: bool) -> np.ndarray:
    """The target's states in the log. If `lenient`, an unknown label is one state past the last."""
    variable, reader = network[target], Reader(network, log, report=lambda error: None)
    if target not in reader.hard:
        raise unlabelled(log.name, target)
    if lenient and variable.otherwise is None and variable.bins is None:
        variable = replace(variable, states=(*network.states(target), _NEW), otherwise=_NEW)
    return code_variable(variable, reader)


def _count_labels(part: Part, network: Network, target: str) -> np.ndarray:
    labels = _labels(network, part.load(), target, lenient=True)
    return np.bincount(labels[labels >= 0], minlength=network[target].size + 1)


def _events_seen(network: Network, evidence: Evidence, target: str) -> np.ndarray:
    runs = by_user(evidence)
    if network[target].lasts != "user":
        runs = by_session(evidence, runs, network.session_gap)
    seen = np.empty(len(evidence), np.int64)
    seen[runs.rows] = runs.steps() + 1
    return seen


def _judge(marginals: Marginals, network: Network, labels: np.ndarray) -> np.ndarray:
    """Rows of the label's probability, its rank, the top one and its state. Ties go by order."""
    judged = np.empty((4, len(labels)))

    def consume(found: Beliefs) -> None:
        rows, _, (beliefs,) = found
        truth = labels[rows, None]
        states = np.arange(beliefs.shape[1])
        given = np.take_along_axis(beliefs, np.minimum(truth, states[-1]), 1) * (
            truth <= states[-1]
        )
        rank = np.count_nonzero(np.where(states < truth, beliefs >= given, beliefs > given), axis=1)
        rank[truth[:, 0] > states[-1]] = len(states) + 3
        judged[:, rows] = given[:, 0], rank, beliefs.max(axis=1), beliefs.argmax(axis=1)

    marginals.visit(network, consume)
    return judged
