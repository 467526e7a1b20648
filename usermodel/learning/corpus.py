"""The coded log that EM passes over: in memory, or as groups of users on disk."""

from collections.abc import Callable, Mapping
from functools import partial, reduce
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from usermodel import engine
from usermodel.engine import Evidence, ExpectedCounts, Named, Statistics
from usermodel.events.columns.encode import encode
from usermodel.events.columns.reader import Reader
from usermodel.events.dataset import Dataset, Part
from usermodel.events.skipped_events import on_possible
from usermodel.learning.censoring import Censor
from usermodel.model.network import Network
from usermodel.whole_files import whole_file

_NAMED = ("starts", "ends", "labels")


class LogSummary(NamedTuple):
    """What EM must know of a whole log. `labelled` says, by variable, which states have a label."""

    events: int
    complete: bool  # nothing is hidden
    overlapping: bool
    labelled: Mapping[str, np.ndarray]

    def joined(self, other: "LogSummary") -> "LogSummary":
        labelled = {name: each | other.labelled[name] for name, each in self.labelled.items()}
        both = (self.complete and other.complete, self.overlapping or other.overlapping)
        return LogSummary(self.events + other.events, *both, labelled)


def _labelled(network: Network, evidence: Evidence, name: str) -> np.ndarray:
    size, soft = network[name].size, evidence.soft.get(name)
    seen = np.bincount(evidence.values.get(name, np.array([-1])) + 1, minlength=size + 1)
    informed = soft is not None and (np.ptp(soft, axis=1) > 0).any()
    return (seen[1:] > 0) | (seen[0] == 0) | informed  # a state that is never hidden needs no label


class InMemory:
    """The log is planned and batched once, however many passes follow."""

    def __init__(self, network: Network, evidence: Evidence, threads: int | None) -> None:
        self._counts = counts = ExpectedCounts(network, evidence, threads)
        inner = [network.structure.families[v].name for v in network.structure.inner]
        labelled = {name: _labelled(network, evidence, name) for name in inner}
        self.summary = LogSummary(len(evidence), counts.complete, counts.overlapping, labelled)

    def count(self, network: Network) -> Statistics:
        mixed = any(variable.mixture for variable in network.variables.values())
        return self._counts.under(network, again=not (mixed and self.summary.complete))


class OnDisk:
    """Each group is coded once. A pass adds up the statistics of all of them."""

    def __init__(
        self,
        dataset: Dataset,
        network: Network,
        hidden: tuple[str, ...],
        censor: Censor,
        threads: int | None,
    ) -> None:
        assert dataset.folder
        self._dataset, self._threads, self._folder = dataset, threads, dataset.folder
        options = {"hidden": hidden, "censor": censor, "threads": threads}
        found = dataset.map(partial(_code, network=network, folder=self._folder, **options))  # type: ignore[arg-type]
        self.summary = reduce(LogSummary.joined, (each for each in found if each.events))
        self._network, self._hidden = network, hidden

    def map(self, work: Callable[[Evidence], Any]) -> list[Any]:
        """The work's result on each group."""
        coded = {"network": self._network, "folder": self._folder, "hidden": self._hidden}
        return self._dataset.map(partial(_on_group, work=work, **coded))  # type: ignore[arg-type]

    def count(self, network: Network) -> Statistics:
        work = partial(
            _count, network=network, folder=self._folder, hidden=self._hidden, threads=self._threads
        )
        return reduce(Statistics.__add__, self._dataset.map(work))


def possible(
    network: Network, reader: Reader, evidence: Evidence, censor: Censor, threads: int | None
) -> tuple[Evidence, np.ndarray]:
    """The events that count, censored, and their rows."""

    def checked(counted: Evidence, rows: np.ndarray) -> tuple[Evidence, np.ndarray]:
        engine.filter(network, counted, (), threads)
        return censor(network, reader, counted, rows), rows

    return on_possible(checked, network, reader, evidence, censor.on_impossible)[0]


def _code(
    part: Part,
    network: Network,
    folder: Path,
    hidden: tuple[str, ...],
    censor: Censor,
    threads: int | None,
) -> LogSummary:
    reader = Reader(network, part.load(), hidden)
    evidence, _ = possible(network, reader, encode(network, reader, threads), censor, threads)
    arrays: dict[str, Any] = {
        "users": evidence.users,
        "sessions": evidence.sessions,
        "times": evidence.times,
        "tie_ranks": evidence.tie_ranks,
    }
    for number, (name, variable) in enumerate(network.variables.items()):
        if name in evidence.values:
            plain = variable.value_type.to_arrays(evidence.values[name])
            arrays |= {f"{number}.{key}": each for key, each in plain.items()}
        arrays[f"soft{number}"] = evidence.soft.get(name)
        if name in evidence.named:
            arrays |= {f"{key}{number}": getattr(evidence.named[name], key) for key in _NAMED}
    _write(folder / f"coded-{part.number}.npz", arrays)
    return InMemory(network, evidence, threads).summary


def _write(path: Path, arrays: Mapping[str, Any]) -> Path:
    with whole_file(path, durable=False) as draft, draft.open("wb") as file:
        np.savez(file, **{key: each for key, each in arrays.items() if each is not None})
    return path


def _on_group(part: Part, work: Callable[[Evidence], Any], **coded: Any) -> Any:
    return work(_load(part, **coded))


def _count(
    part: Part, network: Network, folder: Path, hidden: tuple[str, ...], threads: int | None
) -> Statistics:
    """The examples of effects wait on disk, and their paths stand in for them."""
    counts = ExpectedCounts(network, _load(part, network, folder, hidden), threads)
    statistics = counts.under(network, again=False)
    for (name, kind), found in statistics.parts.items():
        for turn, examples in enumerate(found if kind == "effects" else ()):
            path = folder / f"examples-{part.number}-{network.numbers[name]}-{turn}.npz"
            found[turn] = _write(path, examples.to_arrays())
    return statistics


def _load(part: Part, network: Network, folder: Path, hidden: tuple[str, ...]) -> Evidence:
    with np.load(folder / f"coded-{part.number}.npz") as file:
        arrays, values, soft, named = dict(file), dict[str, Any](), {}, {}
    for number, (name, variable) in enumerate(network.variables.items()):
        prefix = f"{number}."
        if own := {
            key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)
        }:
            values[name] = variable.value_type.from_arrays(own)
        if f"soft{number}" in arrays:
            soft[name] = arrays[f"soft{number}"]
        if f"labels{number}" in arrays:
            named[name] = Named(*(arrays[f"{key}{number}"] for key in _NAMED))
    sessions, times, tie_ranks = map(arrays.get, ("sessions", "times", "tie_ranks"))
    return Evidence(
        arrays["users"], sessions, times, values, soft, tie_ranks, frozenset(hidden), named
    )
