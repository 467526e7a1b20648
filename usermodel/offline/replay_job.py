"""What a replay infers for one group of users."""

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

import numpy as np

from usermodel import engine
from usermodel.engine import (
    MOST_COLUMNS,
    TOP,
    Evidence,
    Inferred,
    Marginal,
    by_session,
    by_user,
)
from usermodel.errors import UserModelError, check_choice
from usermodel.events.columns.encode import encode
from usermodel.events.columns.reader import Reader
from usermodel.events.log import Log
from usermodel.events.skipped_events import on_possible
from usermodel.model.network import Network, check_network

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


class ReplayJob(NamedTuple):
    """What `replay` does to each group of users."""

    network: Network
    mode: Mode
    hidden: tuple[str, ...]
    wanted: tuple[str, ...]
    on_impossible: str = "error"
    threads: int | None = None

    @classmethod
    def of(
        cls, network: Network, mode: Mode, hide: Names, targets: Names, decisions: Names = None
    ) -> "ReplayJob":
        check_choice("mode", mode, ("filter", "smooth", "path"))
        check_network(network).check_fitted()
        hidden = network.named(hide) + (network.hindsight if mode == "filter" else ())
        wanted = network.reported if targets is None else network.named(targets)
        chosen = [decisions] if isinstance(decisions, str) else list(decisions or ())
        if chosen and mode == "path":
            raise UserModelError("Decisions need probabilities. Use the mode filter or smooth.")
        return cls(
            network,
            mode,
            hidden,
            wanted + tuple(dict.fromkeys(network.decision(name).name for name in chosen)),
        )

    def width(self) -> int:
        """About the bytes of one row's results."""
        sizes = (len(self.network.choices(name)) for name in self.wanted)
        return sum(24 + 8 * (size if size <= MOST_COLUMNS else 4 * TOP) for size in sizes)

    def run(self, log: Log, advance: Callable[[float], None] | None = None) -> Replayed:
        network, mode, hidden, wanted, on_impossible, threads = self
        reader = Reader(network, log, hidden)
        evidence = encode(network, reader, threads)

        def work(counted: Evidence, _: np.ndarray) -> Inferred:
            return _INFERENCE[mode](network, counted, wanted, threads, advance)

        inferred, rows = on_possible(work, network, reader, evidence, on_impossible)
        skipped = np.ones(len(evidence), bool)
        skipped[rows] = False
        if len(rows) < len(evidence):
            inferred = _with_skipped(network, evidence, inferred, skipped, mode)
        return Replayed(network, reader, evidence, inferred, skipped)


def _with_skipped(
    network: Network, evidence: Evidence, inferred: Inferred, skipped: np.ndarray, mode: Mode
) -> Inferred:
    """Results for all rows. A skipped row repeats the belief before it, or else has the prior."""
    blank = Evidence(np.zeros(1, np.int32), None, np.zeros(1), {}, {})
    users = by_user(evidence)
    sessions = by_session(evidence, users, network.session_gap)
    number = np.append(np.cumsum(~skipped) - 1, np.count_nonzero(~skipped))
    lasting = [name for name, variable in network.variables.items() if variable.lasts == "user"]
    before_any, targets = engine.viterbi if mode == "path" else engine.predict, {}
    for name, marginal in inferred.targets.items():
        before = (users if name in lasting else sessions).before(~skipped)
        rows = number[np.where(skipped, before, np.arange(len(skipped)))]
        prior = before_any(network, blank, [name]).targets[name]
        pairs = zip(marginal, prior, strict=True)
        targets[name] = Marginal(*(np.hstack(pair)[:, rows] for pair in pairs))
    log_likelihood = np.zeros(len(skipped))
    log_likelihood[~skipped] = inferred.log_likelihood
    return Inferred(log_likelihood, targets)
