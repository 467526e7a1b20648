"""One fit's work on a group of users: what it learns beside the network, and its scores' sums."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa

from usermodel.engine import MOST_RANKS, Evidence, Judged, judge, lifetimes, predict_number
from usermodel.events.columns.encode import encode
from usermodel.events.columns.reader import Reader
from usermodel.events.dataset import Part
from usermodel.events.log import Log
from usermodel.events.skipped_events import on_possible
from usermodel.model.network import Network
from usermodel.model.variable import CATCH_ALL, EVIDENCE_ROLES, Variable
from usermodel.offline.evaluation.baseline import Examples, Rival, readable, sampled
from usermodel.offline.evaluation.clusters import Labelling, judged_by
from usermodel.offline.evaluation.labels import Truth, meets_new_labels, numbers_among
from usermodel.offline.evaluation.marks import marks_of
from usermodel.offline.evaluation.units import ROW, unit_hashes, unit_of, units_among
from usermodel.offline.predicting import sharing_column
from usermodel.results.measures import entries_of, terms_of
from usermodel.results.tally import Moments, NumberTally, Tally, has_two_states, surprise
from usermodel.results.user_sums import Entries, UserSums

if TYPE_CHECKING:
    import pandas as pd

TABLED = ("accuracy", "log_loss", "rmse")  # the scores of each user


class Lesson(NamedTuple):
    """From the training side: the labels' counts or moments, and the baseline's examples."""

    usual: Any
    rival: Rival | None
    examples: Examples | None
    unit: str | None = None


class Scored(NamedTuple):
    """`users` has each one's events, and for the `TABLED` scores their counts and totals."""

    tally: Tally | NumberTally
    sums: UserSums
    users: "pd.DataFrame"
    columns: tuple[str, ...]
    marks: Counter[int | str]

    @property
    def unit(self) -> str:
        return str(self.users.index.name)


class _Terms(NamedTuple):
    """Of the scored events. Each of the `means` has the events that it is over, and their terms."""

    tally: Tally | NumberTally
    means: dict[str, tuple[Any, np.ndarray]]
    entries: dict[str, Entries]


class Job(NamedTuple):
    """`states` are those of the labels in every fold, and `fold` is (which, of how many)."""

    network: Network
    target: str
    states: tuple[str, ...]
    hidden: tuple[str, ...]
    held_out: bool  # in which case new labels are to be expected
    on_impossible: str
    threads: int | None
    end: float  # of the whole log
    labelling: Labelling | None = None
    fold: tuple[int, int] = (0, 1)
    window: Callable[[Evidence], np.ndarray] | None = None
    shares: np.ndarray | None = None  # of the labels in each cluster
    rival: Rival | None = None
    sample: float = 1.0  # the share of the events that the baseline is given
    stretch: np.ndarray | None = None  # of the steps for the AUC's interval
    deciding: str | None = None  # the score by which networks are to be compared, if they are
    independent: bool = False  # whether rows may stand for users, in a log that names none

    @property
    def ahead(self) -> bool:
        """Whether the target is predicted before each event, rather than hidden."""
        return self.network[self.target].role in EVIDENCE_ROLES

    @property
    def given(self) -> Literal["predict", "filter"]:
        return "predict" if self.ahead else "filter"

    def _read(self, log: Log) -> tuple[Reader, Evidence]:
        network, variable = self.network, self.network[self.target]
        giving_away = [] if self.ahead else [v.name for v in sharing_column(network, self.target)]
        reader = Reader(network, log, [*self.hidden, *network.hindsight, *giving_away])
        if meets_new_labels(variable):  # as evidence they count as empty, just as an input's do
            network = network.with_variables([replace(variable, role="input")])
        evidence = encode(network, reader, self.threads)
        if unit_of(reader, self.independent) == ROW:  # so that no baseline looks at the rows above
            evidence = replace(evidence, users=np.arange(len(log), dtype=np.int32))
        return reader, evidence

    def _truth(self, log: Log) -> Truth:
        if not self.labelling:
            return Truth.of(self.network, log, self.target, self.end)
        variable = Variable(self.target, "goal", states=self.states)
        return Truth(variable, Reader(self.network, log, [self.target]), self.labelling.codes(log))

    def _states(self, truth: Truth) -> np.ndarray:
        """A new label is never a hit, but the catch-all does say how probable one was."""
        variable, labels = truth.variable, truth.values
        if variable.otherwise != CATCH_ALL:
            return labels
        return np.where(labels == variable.size, variable.names.find(CATCH_ALL) or 0, labels)

    def learn(self, part: Part, events: int | None) -> Lesson:
        """What the baselines take from a group. The strong one needs all groups' `events`."""
        truth = self._truth(log := part.load())
        variable, labels = truth.variable, truth.values
        if variable.discrete:
            common = truth.among(self.states).values
            usual: Any = np.bincount(common[common >= 0], minlength=len(self.states) + 1)
            labels = self._states(truth)
            labelled = (labels >= 0) & (labels < variable.size)
        else:
            usual = Moments.of(labels[labelled := ~np.isnan(labels)])
        if not events:
            return Lesson(usual, None, None)
        reader, evidence = self._read(log)
        hashes = unit_hashes(reader, unit := unit_of(reader, self.independent), 0)
        if not (counted := reader.counted()).all():
            evidence = evidence[np.flatnonzero(counted)]
            hashes, labels, labelled = hashes[counted], labels[counted], labelled[counted]
        size = variable.size * variable.discrete
        rival = Rival(self.network, self.target, size, readable(self.network, evidence))
        rows = sampled(evidence, hashes, labelled, rival.most_events / events)
        return Lesson(usual, rival, rival.examples(evidence, hashes, labels, rows), unit)

    def count_clusters(self, part: Part) -> np.ndarray:
        """The events (cluster, label) of a group."""
        labels = self._truth(log := part.load()).values
        reader, evidence = self._read(log)
        clusters, rows = on_possible(
            lambda counted, _: self._clusters(counted),
            self.network,
            reader,
            evidence,
            self.on_impossible,
        )
        counts, labelled = (
            np.zeros((self.network[self.target].size, len(self.states))),
            labels[rows] >= 0,
        )
        np.add.at(counts, (clusters[labelled], labels[rows][labelled]), 1)
        return counts

    def _clusters(self, evidence: Evidence) -> np.ndarray:
        any_labels = np.zeros(len(evidence), np.int32)
        found = judge(self.network, evidence, "filter", self.target, any_labels, self.threads)
        return found.best.astype(int)

    def score(self, part: Part) -> Scored:
        """One group's sums."""
        truth = self._truth(log := part.load())
        if not (self.held_out or self.labelling):
            truth.report_misspelt()
        reader, evidence = self._read(log)
        wanted = truth.values >= 0 if truth.variable.discrete else ~np.isnan(truth.values)
        if self.window:
            wanted &= self.window(reader.skeleton)
        hashes = unit_hashes(reader, unit := unit_of(reader, self.independent), 0)
        work = partial(self._terms, truth, wanted, hashes)
        terms, rows = on_possible(work, self.network, reader, evidence, self.on_impossible)
        rows = rows[wanted[rows]]
        marks = self._marks(truth, evidence.users, hashes, rows)
        return _by_user(terms, reader, unit, hashes, rows, marks)

    def _marks(
        self, truth: Truth, users: np.ndarray, hashes: np.ndarray, rows: np.ndarray
    ) -> Counter[int | str]:
        """Of the labels as the deciding score sees them. Only log-loss credits the catch-all."""
        if not self.deciding:
            return Counter()
        labels = self._states(truth) if self.deciding == "log_loss" else truth.values
        if truth.variable.discrete and self.deciding in ("auc", "rmse"):
            rows = rows[truth.among(self.states).values[rows] < 2]
        return marks_of(truth, labels, users, hashes, rows)

    def _terms(
        self,
        truth: Truth,
        wanted: np.ndarray,
        hashes: np.ndarray,
        evidence: Evidence,
        rows: np.ndarray,
    ) -> _Terms:
        scored, discrete = wanted[rows], truth.variable.discrete
        terms = (self._of_states if discrete else self._of_number)(truth, evidence, rows, scored)
        if not self.rival:
            return terms
        chosen = sampled(evidence, hashes[rows], scored, self.sample)
        found = self.rival.predict(evidence, chosen, self._states(truth)[rows])
        labels, among = truth.values[rows[chosen]], np.searchsorted(np.flatnonzero(scored), chosen)
        theirs = (
            {"accuracy": found[1] == labels, "log_loss": surprise(found[0])}
            if discrete
            else {"rmse": np.square(found[0] - labels)}
        )
        for name, each in theirs.items():
            terms.means[f"baseline {name}"] = among, each
            terms.means[f"network {name}"] = among, terms.means[name][1][among]
        return terms

    def _of_number(
        self, truth: Truth, evidence: Evidence, rows: np.ndarray, scored: np.ndarray
    ) -> _Terms:
        means = predict_number(self.network, evidence, self.target, self.threads, self.given)[0]
        labels, means = truth.values[rows[scored]], means[scored]
        errors = np.square(means - labels)
        return _Terms(NumberTally.of(labels, means), {"rmse": (slice(None), errors)}, {})

    def _of_states(
        self, truth: Truth, evidence: Evidence, rows: np.ndarray, scored: np.ndarray
    ) -> _Terms:
        common, entries = truth.among(self.states), {}
        labels, new = common.values[rows[scored]], Counter[str]()
        if self.shares is None:
            judged, new = (
                self._judged(truth, evidence, rows, scored),
                common.new_labels(rows[scored]),
            )
        else:
            clusters, (fold, folds) = self._clusters(evidence)[scored], self.fold
            judged = judged_by(self.shares, clusters, labels)
            cells = fold * self.shares.size + clusters * len(self.states) + labels
            entries["clusters"] = Entries(folds * self.shares.size, cells)
        seen = _events_seen(self.network, evidence, self.target)[scored] - self.ahead
        means: dict[str, Any] = {
            name: (slice(None), each) for name, each in terms_of(judged).items()
        }
        if two := has_two_states(common.variable):
            either = np.flatnonzero(labels < 2)
            means["rmse"] = either, np.square(judged.second[either] - labels[either])
        entries |= entries_of(labels, judged, len(self.states), two, self.fold, self.stretch)
        return _Terms(Tally.of(common.variable, labels, judged, seen, new), means, entries)

    def _judged(
        self, truth: Truth, evidence: Evidence, rows: np.ndarray, scored: np.ndarray
    ) -> Judged:
        variable, states = truth.variable, self._states(truth)[rows]
        judged = judge(self.network, evidence, self.given, self.target, states, self.threads)
        judged.rank[truth.values[rows] == variable.size] = MOST_RANKS
        if not scored.all():
            judged = Judged(*(each[scored] for each in judged))
        if variable.states == self.states:
            return judged
        numbers = numbers_among(variable, self.states)
        best = numbers[judged.best.astype(int)]
        if numbers[1] == 1:
            return judged._replace(best=best)
        return judged._replace(best=best, second=judged.confidence * (best == 1))  # it met only one


def _by_user(
    terms: _Terms,
    reader: Reader,
    unit: str,
    hashes: np.ndarray,
    rows: np.ndarray,
    marks: Counter[int | str],
) -> Scored:
    """`rows` are the log's rows of the scored events."""
    import pandas as pd

    numbers, ids = units_among(reader, unit, rows)
    events = np.bincount(numbers)
    present = np.flatnonzero(events)
    users, own = (np.cumsum(events > 0) - 1)[numbers], np.empty(len(present), np.uint64)
    own[users] = hashes[rows]
    totals = {}
    for name, (among, each) in terms.means.items():
        whole = isinstance(among, slice)
        counts = events[present] if whole else np.bincount(users[among], minlength=len(own))
        totals[name] = np.column_stack([counts, np.bincount(users[among], each, len(own))])
    table = {"events": events[present]}
    for name in filter(totals.__contains__, TABLED):
        table[f"{name} events"], table[name] = totals[name].T
    index = pd.Index(ids.take(pa.array(present, mask=present >= len(ids))).to_pandas(), name=unit)
    sums = UserSums.of(own, users, totals, terms.entries)
    return Scored(terms.tally, sums, pd.DataFrame(table, index), reader.used, marks)


def _events_seen(network: Network, evidence: Evidence, target: str) -> np.ndarray:
    runs = lifetimes(network, evidence, network[target].lasts, network[target].per)
    return runs.by_row(runs.steps() + 1)
