"""What a replay infers for one group of users."""

from collections.abc import Callable, Iterable
from math import prod
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from usermodel import engine
from usermodel.caught_warnings import caught_warnings
from usermodel.engine import Evidence, Inferred, Marginal, lifetimes, ranks_given
from usermodel.errors import UserModelError, check_choice, check_count
from usermodel.events.columns.encode import encode
from usermodel.events.columns.identity import before_joins
from usermodel.events.columns.reader import Reader
from usermodel.events.log import Log
from usermodel.events.messages import joining_columns
from usermodel.events.skipped_events import on_counted
from usermodel.events.values import LogWarning
from usermodel.model.network import Network, check_network
from usermodel.offline.predicting import check_predictable, for_every_row, refuse_input

Mode = Literal["filter", "smooth", "path"]
_INFERENCE = {"filter": engine.filter, "smooth": engine.smooth, "path": engine.viterbi}
Names = str | Iterable[str] | None


class Replayed(NamedTuple):
    """A log of whole users, with what was inferred at each of its rows."""

    network: Network
    reader: Reader
    evidence: Evidence
    inferred: Inferred
    skipped: np.ndarray
    predictions: dict[str, Marginal]
    surprise: np.ndarray | None = None  # if the job asked for it

    def surprises(self, threads: int | None = None) -> np.ndarray:
        """Each row's surprise, whether or not the job asked for it. That of a skipped row is 0."""
        if self.surprise is not None:
            return self.surprise
        found, rows = np.zeros(len(self.skipped)), np.flatnonzero(~self.skipped)
        counted = self.evidence[rows] if len(rows) < len(found) else self.evidence
        log_likelihood = self.inferred.log_likelihood[rows]
        found[rows] = engine.surprise(self.network, counted, log_likelihood, threads)
        return found


class ReplayJob(NamedTuple):
    """What `replay` does to each group of users."""

    network: Network
    mode: Mode
    hidden: tuple[str, ...]
    wanted: tuple[str, ...]
    on_impossible: str = "error"
    threads: int | None = None
    predicted: tuple[str, ...] = ()
    top: int | None = None
    surprise: bool = False

    @classmethod
    def of(
        cls, network: Network, mode: Mode, hide: Names, targets: Names, decisions: Names = None
    ) -> "ReplayJob":
        check_choice("mode", mode, ("filter", "smooth", "path"))
        check_network(network).check_fitted()
        hidden = network.named(hide) + (network.hindsight if mode == "filter" else ())
        wanted = network.reported if targets is None else network.named(targets)
        for name in wanted:
            refuse_input(network, name, "report")
        chosen = [decisions] if isinstance(decisions, str) else list(decisions or ())
        if chosen and mode == "path":
            raise UserModelError("Decisions need probabilities. Use the mode filter or smooth.")
        return cls(
            network,
            mode,
            hidden,
            wanted + tuple(dict.fromkeys(network.decision(name).name for name in chosen)),
        )

    def predicting(self, names: Names, top: int | None) -> "ReplayJob":
        """The same job, which also predicts these variables before each event."""
        predicted = self.network.named(names)
        for name in predicted:
            check_predictable(self.network, name)
        if top is not None:
            check_count("top", top)
            if not any(self.network[name].discrete for name in predicted):
                raise UserModelError("`top` is for predicted states. Name a variable to predict.")
        return self._replace(predicted=predicted, top=top and int(top))

    def width(self) -> int:
        """About the bytes of one row's results."""
        network = self.network
        sizes = (len(network.choices(name)) for name in self.wanted)
        floats = sum(3 + (4 * ranks_given(size) or size) for size in sizes)
        for variable in (network[name] for name in self.predicted):
            if variable.discrete:
                floats += 3 + (4 * ranks_given(variable.size, self.top) or variable.size)
            else:
                floats += 2 + prod(network.shape(variable.parents))
        return 8 * (floats + 4 * self.surprise)

    def run(self, log: Log, advance: Callable[[float], None] | None = None) -> Replayed:
        network, mode, hidden, _, _, _, predicted, _, _ = self
        joins_early = mode != "filter" and joining_columns(network.log)
        if predicted and (joins_early or not set(network.hindsight) <= set(hidden)):
            # Hindsight must reach no prediction, not even by deciding which events are skipped.
            live = self._replace(mode="filter", hidden=hidden + network.hindsight, wanted=())
            live = live._replace(surprise=False)
            replayed = self._replace(predicted=()).run(log, advance)
            return replayed._replace(predictions=live.run(log).predictions)
        replayed = self._run(log, advance)
        if mode == "filter":
            self._keep_apart(replayed)
        return replayed

    def _keep_apart(self, replayed: Replayed) -> None:
        """Answer again the rows at which a visitor had not yet joined a known account."""
        log, keys = replayed.reader.log, self.network.log
        if not (people := list(before_joins(log, keys))):
            return
        rows, early = map(np.concatenate, zip(*people, strict=True))
        users = np.repeat(np.arange(len(people)), [len(own) for own, _ in people])
        with caught_warnings(LogWarning):  # the whole log has warned
            apart = self._run(
                log[rows].with_columns({str(log.find(keys.users[0])): pa.array(users)})
            )
        for ours, theirs in zip(_results(replayed), _results(apart), strict=True):
            ours[..., rows[early]] = theirs[..., early]

    def _run(self, log: Log, advance: Callable[[float], None] | None = None) -> Replayed:
        network, mode, hidden, wanted, on_impossible, threads, predicted, top, surprise = self
        reader = Reader(network, log, hidden)

        def work(counted: Evidence, _: np.ndarray) -> tuple[Inferred, dict[str, Marginal]]:
            if predicted and not wanted:  # predicting gives the log-likelihoods too
                ahead = engine.predict(network, counted, predicted, threads, advance, top)
                return ahead._replace(targets={}), ahead.targets
            inferred = _INFERENCE[mode](network, counted, wanted, threads, advance)
            if not predicted:
                return inferred, {}
            return inferred, engine.predict(network, counted, predicted, threads, top=top).targets

        (inferred, predictions), rows, reader, evidence = on_counted(
            work, network, reader, encode(network, reader, threads), on_impossible
        )
        skipped = np.ones(len(evidence), bool)
        skipped[rows] = False
        if len(rows) < len(evidence):
            inferred = _with_skipped(network, evidence, inferred, skipped, mode)
        predictions = for_every_row(network, reader, evidence, predictions, skipped, top)
        replayed = Replayed(network, reader, evidence, inferred, skipped, predictions)
        return replayed._replace(surprise=replayed.surprises(threads)) if surprise else replayed


def _results(replayed: Replayed) -> list[np.ndarray]:
    """Every array that has an entry for each row, on its last axis."""
    marginals = *replayed.inferred.targets.values(), *replayed.predictions.values()
    found = [replayed.inferred.log_likelihood, *(array for each in marginals for array in each)]
    return found if replayed.surprise is None else [*found, replayed.surprise]


def _with_skipped(
    network: Network, evidence: Evidence, inferred: Inferred, skipped: np.ndarray, mode: Mode
) -> Inferred:
    """Results for all rows. A skipped row repeats the belief before it, or else has the prior.

    For a variable with copies, both are of the copies that the row names.
    """
    number, counted = np.cumsum(~skipped) - 1, np.count_nonzero(~skipped)
    before_any, targets = engine.viterbi if mode == "path" else engine.predict, {}
    befores: dict[tuple[str, str | None], np.ndarray] = {}
    for name, marginal in inferred.targets.items():
        lasts, per = lifetime = _lifetime(network, name)
        if lifetime not in befores:
            befores[lifetime] = lifetimes(network, evidence, lasts, per).before(~skipped)
        sources = np.where(skipped, befores[lifetime], np.arange(len(skipped)))
        rows, firsts = number[sources], np.flatnonzero(sources < 0)
        blank = Evidence(np.zeros(1, np.int32), None, np.zeros(1), {}, {})
        rows[firsts] = counted
        if per in evidence.named and len(firsts):
            blank = _only_key(evidence[firsts], str(per))
            rows[firsts] += blank.users
        prior = before_any(network, blank, [name]).targets[name]
        pairs = zip(marginal, prior, strict=True)
        targets[name] = Marginal(*(np.hstack(pair)[:, rows] for pair in pairs))
    log_likelihood = np.zeros(len(skipped))
    log_likelihood[~skipped] = inferred.log_likelihood
    return Inferred(log_likelihood, targets)


def _lifetime(network: Network, name: str) -> tuple[str, str | None]:
    """A target's `lasts` and `per`. A decision is about the copies of any parent that has them."""
    if name in network:
        return network[name].lasts, network[name].per
    parents = (network[each] for each in network.decisions[name].parents)
    return next(((each.lasts, each.per) for each in parents if each.per), ("session", None))


def _only_key(evidence: Evidence, key: str) -> Evidence:
    """Each event as a user's first, with nothing but the copies that it names."""
    users, values = np.arange(len(evidence), dtype=np.int32), {key: evidence.values[key]}
    return Evidence(users, None, np.zeros(len(users)), values, {}, named={key: evidence.named[key]})
