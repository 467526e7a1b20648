"""Running one task over a whole log: users in blocks, and blocks spread over threads."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cache, reduce
from queue import Empty, SimpleQueue
from typing import NamedTuple, TypeVar

import numpy as np

from usermodel.engine import windows
from usermodel.engine.block import Block, Source
from usermodel.engine.evidence import Evidence
from usermodel.engine.kernels.instructions import BEST, LOGS, PLAIN
from usermodel.engine.kernels.situation import CONTINUES
from usermodel.engine.machine import Machine
from usermodel.engine.parameters import Parameters
from usermodel.engine.plan import Plan
from usermodel.engine.programs import ONE_WAY, Job, Task, outline
from usermodel.engine.sight import choose_sights
from usermodel.engine.timeline import Timeline, by_session, by_user, session_distances
from usermodel.engine.windows import Seam
from usermodel.model.elimination import SESSION
from usermodel.model.network import Network
from usermodel.threads import spread, thread_count

_BLOCKS = 16  # fixed, so that sums and results do not depend on the number of threads
_LEAST_WORK = 16_000_000  # multiplications in a block, to outweigh the Python around it
_MOST_EVENTS, _MOST_FLOATS = 2**16, 2**22
_NARROW = 2000  # multiplications an event, below which lanes must be many

Result = TypeVar("Result")
Targets = Sequence[str | tuple[str, ...]]  # a tuple is a joint belief


class Swept(NamedTuple):
    """A block after its pass. The arrays are reused once the consumer returns."""

    block: Block
    parameters: Parameters
    output: np.ndarray  # (event, column); the first column is the log-likelihood
    counts: np.ndarray
    tape: np.ndarray  # the records, where the block's schedule placed them
    void: np.ndarray  # which of its users will come again, in logs

    def own(self, values: np.ndarray) -> np.ndarray:
        """Values by event, for only the events that the block answers for."""
        return values if self.block.core is None else values.take(self.block.core, axis=0)

    def answers(self) -> tuple[np.ndarray, np.ndarray]:
        """The log's rows that the block answers for, and their output."""
        return self.own(self.block.rows), self.own(self.output)


def plan_for(network: Network, evidence: Evidence, targets: Targets = ()) -> Plan:
    """The plan that suits how often each variable is observed in this evidence."""
    shares, numbers = {}, network.numbers
    for name in evidence.values:
        seen = evidence.present(network[name])
        shares[numbers[name]] = np.count_nonzero(seen) / max(len(evidence), 1)
    soft = [name for name, rows in evidence.soft.items() if not np.isnan(rows[:, 0]).all()]
    sights = choose_sights(network.structure, shares)
    wanted = tuple(tuple(numbers[name] for name in network.named(each)) for each in targets)
    return Plan(
        network.structure,
        sights,
        frozenset(numbers[name] for name in soft),
        wanted,
        biased=network.biased,
    )


def runs_of(network: Network, evidence: Evidence) -> tuple[Timeline, np.ndarray]:
    """The runs of events that are independent of each other, and the distances within sessions."""
    users, none = by_user(evidence), np.empty(0, np.int64)
    if network.structure.sessions_apart:
        return by_session(evidence, users, network.session_gap), none
    if all(family.looks_back != SESSION for family in network.structure.families):
        return users, none
    return users, session_distances(users, by_session(evidence, users, network.session_gap))


class Passes:
    """One task on one log, to be run with any numbers for the network's structure.

    In place of targets it takes a ready plan. A live one keeps the last record of each session.
    `asked` marks the rows to answer for, if not all.
    """

    def __init__(
        self,
        network: Network,
        evidence: Evidence,
        task: Task,
        targets: Targets | Plan = (),
        threads: int | None = None,
        asked: np.ndarray | None = None,
    ) -> None:
        plan = targets if isinstance(targets, Plan) else plan_for(network, evidence, targets)
        self.plan = plan
        self.threads = thread_count(threads)
        timeline, back = runs_of(network, evidence)
        self._source = Source(evidence, timeline.rows, back, asked)
        self.overlapping = bool((back > 1).any())
        self._job = Job(plan, task, BEST if task == "path" else PLAIN, self.overlapping)
        self._width = 1 + plan.evidence_size if task == "count" else plan.output_size
        usual = outline(self._job, bytes([CONTINUES] + [0] * len(plan.ruled)))
        self._starts, self._work = timeline.starts, max(usual.work + 10 * usual.operations, 1)
        self._divide(windows.MARGIN * (not self.overlapping and windows.may_forget(plan, network)))
        self._packed: tuple[Network, Parameters] | None = None
        self._machines: SimpleQueue[Machine] = SimpleQueue()

    def _divide(self, margin: int) -> None:
        runs = windows.cut(
            self._starts, margin, self._job.task not in ONE_WAY, self._work < _NARROW
        )
        order = np.argsort(-runs.lengths, kind="stable")
        self._margin = margin
        self._shares = [runs.take(some) for some in self._cut(order, runs.lengths)]
        self._blocks: dict[int, Block] = {}

    def _cut(self, order: np.ndarray, lengths: np.ndarray) -> list[np.ndarray]:
        """Users in blocks of about equal work, in whole sets of lanes where there are many."""
        total, plan = int(lengths.sum()), self.plan
        events = max(total // _BLOCKS, _LEAST_WORK // self._work)
        events = max(
            1, min(events, _MOST_EVENTS, _MOST_FLOATS // (self._width + plan.evidence_size))
        )
        ends, cuts = np.cumsum(lengths[order]), [0]
        while cuts[-1] < len(order):
            start = ends[cuts[-1] - 1] if cuts[-1] else 0
            users = max(1, int(np.searchsorted(ends, start + events, side="right")) - cuts[-1])
            whole = users >= 8 or (users > 1 and len(order) >= 32)
            cuts.append(cuts[-1] + users + whole * (-users % 8))
        return np.split(order, cuts[1:-1]) if total else []

    def run(
        self,
        network: Network,
        consume: Callable[[Swept], Result],
        again: bool = False,
        supplied: np.ndarray | None = None,
        advance: Callable[[float], None] | None = None,
        merge: Callable[[Result, Result], Result] | None = None,
    ) -> list[Result]:
        """What `consume` makes of each block, in a worker thread. `again` keeps the blocks.

        `supplied` (row, joint state) is the likelihood that the plan expects, if it does.
        `advance` hears of each share of the work done. `merge` makes one result of two.
        Users whose beliefs may have underflowed give zeros, and then come a second time, in logs.
        If windows disagree, `consume` sees the log again, and its earlier results are dropped.
        """
        if self._packed is None or self._packed[0] is not network:
            self._packed = network, Parameters(self.plan, network, self._job.mode)
        first = self._packed[1]
        in_logs = cache(lambda: Parameters(self.plan, network, LOGS))

        def work(number: int) -> tuple[list[Result], list[Seam]]:
            block = self._blocks.get(number) or Block(
                self._job, first, self._source, self._shares[number]
            )
            if again:
                self._blocks[number] = block
            try:
                machine = self._machines.get_nowait()
            except Empty:
                machine = Machine()
            output, counts, tape, doubtful = block.sweep(machine, first, self._width, supplied)
            redo, seams = doubtful[block.starts[:-1]], block.seams(machine, doubtful)
            if redo.any():
                output[doubtful] = 0.0
            results = [consume(Swept(block, first, output, counts, tape, redo))]
            if redo.any():
                job, logs = self._job._replace(mode=LOGS), in_logs()
                block = Block(job, logs, self._source, block.runs.take(redo))
                output, counts, tape, doubtful = block.sweep(machine, logs, self._width, supplied)
                seams += block.seams(machine, doubtful)
                results.append(consume(Swept(block, logs, output, counts, tape, ~redo[redo])))
            self._machines.put(machine)
            return results, seams

        while True:
            found, waiting = list[Result](), dict[int, np.ndarray]()
            with closing(spread(work, range(len(self._shares)), self.threads)) as blocks:
                for results, seams in blocks:
                    if not windows.agree(seams, waiting):
                        break
                    found += results
                    found = [reduce(merge, found)] if merge else found
                    if advance:
                        advance(1 / len(self._shares))
                else:
                    return found
            self._divide(self._margin * windows.WIDENING)
