"""Scoring a network against a log's labels."""

import operator
from collections.abc import Iterable
from dataclasses import replace
from functools import partial, reduce
from typing import Any, Literal, NamedTuple, cast

import numpy as np

from usermodel.argument_types import (
    DaskClient,
    FilePath,
    OnImpossible,
    TableSource,
)
from usermodel.engine import (
    MOST_RANKS,
    Evidence,
    Judged,
    judge,
    lifetimes,
    predict_number,
)
from usermodel.events.columns.encode import encode
from usermodel.events.columns.reader import Reader
from usermodel.events.dataset import MEMORY, Part, Room, open_dataset
from usermodel.events.skipped_events import on_possible
from usermodel.learning.censoring import end_of_dataset
from usermodel.learning.fit import fit
from usermodel.model.network import Network, check_network
from usermodel.model.variable import CATCH_ALL, EVIDENCE_ROLES
from usermodel.offline.evaluation.holdout import split
from usermodel.offline.evaluation.labels import Truth, meets_new_labels, too_brief, unlabelled
from usermodel.offline.predicting import check_predictable, check_scorable, sharing_column
from usermodel.results.scores import Scores, scores_of, scores_of_number
from usermodel.results.tally import Moments, NumberTally, Tally, total

_HOLDOUT = 0.2
_RANK_BYTES = 12  # that a mixture takes for each rank of each event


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

    An action or a cue is scored by the prediction that `replay` gives: from the earlier events and
    this event's inputs. A label that the network has no state for is a miss.

    Parameters
    ----------
    network
        The network, from `load`, `Network.from_dict` or `fit`.
    log
        The events: a pandas, Polars or Arrow table; a file, folder or pattern; or "-" for standard
        input.
    target
        A discrete or numeric variable. By default it is the network's `target`, or its one goal.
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
        Accuracy, log-loss, calibration and the other scores that apply, beside a baseline.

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
    if target is None:
        target = check_network(network).target or network.goal()
    hidden, ahead = check_network(network).named(hide), network[target].role in EVIDENCE_ROLES
    (check_predictable if ahead else check_scorable)(network, target)
    width = _RANK_BYTES * MOST_RANKS * bool(network[target].mixture)
    if holdout is None and any(variable.unknowns for variable in network.variables.values()):
        holdout = _HOLDOUT
    basis = "Not held out: optimistic if the network was fitted to, or tuned on, these users."
    unseen, learnt = bool(holdout) and not network.training, None
    room = Room(memory, client, scratch)
    with open_dataset(network, log, room, users, sessions, width) as dataset:
        network = dataset.network
        end = end_of_dataset(dataset, ()) if network[target].waits else np.inf
        if holdout:
            labelled = None if network[target].derive else target
            known, dataset, words = split(dataset, labelled, holdout, seed)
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
            counts = known.map(partial(_count_labels, network=network, target=target, end=end))
            learnt = reduce(operator.add, counts)
        network.check_fitted()
        job = _Job(network, target, hidden, bool(holdout), on_impossible, threads, end)
        tallies, columns = zip(*dataset.map(job.score), strict=True)
    tally, discrete = total(tallies), network[target].discrete
    if not (tally.labels.any() if discrete else tally.labels.count):
        raise (too_brief if network[target].waits else unlabelled)(dataset.name, target)
    about = {"target": target, "held_out": unseen, "basis": basis, "columns": columns[0]}
    usual: Any = tally.labels if learnt is None else learnt
    if not discrete:
        return scores_of_number(tally, usual, **about)
    return scores_of(tally, usual, network.states(target), **about)


class _Job(NamedTuple):
    network: Network
    target: str
    hidden: tuple[str, ...]
    held_out: bool  # in which case new labels are to be expected
    on_impossible: str
    threads: int | None
    end: float  # of the whole log

    @property
    def ahead(self) -> bool:
        """Whether the target is predicted before each event, rather than hidden."""
        return self.network[self.target].role in EVIDENCE_ROLES

    @property
    def given(self) -> Literal["predict", "filter"]:
        return "predict" if self.ahead else "filter"

    def score(self, part: Part) -> tuple[Tally | NumberTally, tuple[str, ...]]:
        """One group's tally, and the columns that it read."""
        network, variable, log = self.network, self.network[self.target], part.load()
        truth = Truth.of(network, log, self.target, self.end)
        if not self.held_out:
            truth.report_misspelt()
        giving_away = [] if self.ahead else [v.name for v in sharing_column(network, self.target)]
        reader = Reader(network, log, [*self.hidden, *network.hindsight, *giving_away])
        read_as = network
        if meets_new_labels(variable):  # as evidence they count as empty, just as an input's do
            read_as = network.with_variables([replace(variable, role="input")])
        evidence = encode(read_as, reader, self.threads)
        tally: Any = partial(self._of_states if variable.discrete else self._of_number, truth)
        return on_possible(tally, network, reader, evidence, self.on_impossible)[0], reader.used

    def _of_number(self, truth: Truth, evidence: Evidence, rows: np.ndarray) -> NumberTally:
        means = predict_number(self.network, evidence, self.target, self.threads, self.given)[0]
        scored = ~np.isnan(labels := truth.values[rows])
        return NumberTally.of(labels[scored], means[scored])

    def _of_states(self, truth: Truth, evidence: Evidence, rows: np.ndarray) -> Tally:
        network, variable, labels = self.network, truth.variable, truth.values[rows]
        new, scored = labels == variable.size, labels >= 0
        # A new label is never a hit, but the catch-all does say how probable one was.
        catch_all = variable.names.find(CATCH_ALL) if variable.otherwise == CATCH_ALL else None
        states = labels if catch_all is None else np.where(new, catch_all, labels)
        judged = judge(network, evidence, self.given, self.target, states, self.threads)
        judged.rank[new] = MOST_RANKS
        seen = _events_seen(network, evidence, self.target) - self.ahead
        own = Judged(*(each[scored] for each in judged))
        return Tally.of(variable, labels[scored], own, seen[scored], truth.new_labels(rows))


def _count_labels(part: Part, network: Network, target: str, end: float) -> np.ndarray | Moments:
    labels = Truth.of(network, part.load(), target, end).values
    if not network[target].discrete:
        return Moments.of(labels[~np.isnan(labels)])
    return np.bincount(labels[labels >= 0], minlength=network[target].size + 1)


def _events_seen(network: Network, evidence: Evidence, target: str) -> np.ndarray:
    runs = lifetimes(network, evidence, network[target].lasts, network[target].per)
    seen = np.empty(len(evidence), np.int64)
    seen[runs.rows] = runs.steps() + 1
    return seen
