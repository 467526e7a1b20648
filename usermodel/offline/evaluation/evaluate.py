"""Scoring a network against a log's labels."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple, cast

import numpy as np

from usermodel.argument_types import (
    DaskClient,
    FilePath,
    OnImpossible,
    TableSource,
)
from usermodel.engine import Beliefs, Evidence, Marginals, by_session, by_user
from usermodel.events.columns.encode import code_variable, encode
from usermodel.events.columns.reader import Reader
from usermodel.events.dataset import MEMORY, Part, Room, open_dataset
from usermodel.events.log import Log
from usermodel.events.skipped_events import on_possible
from usermodel.learning.fit import fit
from usermodel.model.network import Network, check_network
from usermodel.model.variable import EVIDENCE_ROLES
from usermodel.offline.evaluation.holdout import split, unlabelled
from usermodel.results.scores import Scores, scores_of
from usermodel.results.tally import Tally

_HOLDOUT = 0.2
_NEW = "\0new"  # stands for any label that only the held-out users have


def evaluate(
    network: Network,
    log: TableSource,
    target: str | None = None,
    *,
    holdout: float | None = None,
    hide: str | Iterable[str] | None = None,
    seed: int = 0,
    on_impossible: OnImpossible = "error",
    threads: int | None = None,
    users: TableSource | None = None,
    sessions: TableSource | None = None,
    memory: int | str = MEMORY,
    client: DaskClient | None = None,
    scratch: FilePath | None = None,
) -> Scores:
    """Hide a variable, and score its filtered belief against the log's labels.

    An action or a cue is scored by the prediction made before each event.

    Parameters
    ----------
    network
        The network, from `load`, `Network.from_dict` or `fit`.
    log
        The events: a pandas, Polars or Arrow table; a file, folder or pattern; or "-" for standard
        input.
    target
        A discrete variable. By default it is the one goal.
    holdout
        The share of the users to score, after fitting to the others. By default it is 0.2 for a
        network that has no numbers yet; otherwise all are scored, with no fit.
    hide
        Variables whose columns are not read when scoring. Any fit still reads them.
    seed
        The seed of every random choice.
    on_impossible
        An event of probability zero is an "error", or with "skip" is passed over with a warning.
    threads
        The number of threads, by default one a core. Results do not depend on it.
    users
        A table of known facts, with a row for each user.
    sessions
        A table of known facts, with a row for each session.
    memory
        What each process may take, in bytes or as text such as "500MB". Larger files are taken by
        groups of users.
    client
        A Dask client, over whose workers the groups of users are spread.
    scratch
        A folder for the groups of users, which any workers must share.

    Returns
    -------
    Scores
        Accuracy, log-loss and calibration, beside a baseline.

    Raises
    ------
    LogError
        If the log cannot be read, has no labels, or has too few users to hold any out.
    ImpossibleEventError
        If an event has probability zero, and is not to be skipped.

    Examples
    --------
    >>> log = um.simulate(um.load("assistant"), users=10, events=20, hidden=True)
    >>> goal = {"role": "goal", "lasts": "session", "keep": 0.9}
    >>> action = {"role": "action", "parents": ["goal"]}
    >>> network = um.Network.from_dict({"variables": {"goal": goal, "action": action}})
    >>> um.evaluate(network, log, "goal", holdout=0.3).held_out
    True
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
            network = fit(
                network,
                cast(TableSource, known),
                seed=seed,
                on_impossible=on_impossible,
                threads=threads,
            )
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
    return scores_of(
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
