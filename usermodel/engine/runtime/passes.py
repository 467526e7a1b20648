"""Running one task over a whole log: users in blocks, and blocks spread over threads."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache, reduce
from typing import NamedTuple, TypeVar
from weakref import finalize

import numpy as np

from usermodel.engine.compiler.observation_pattern import choose_patterns
from usermodel.engine.compiler.plan import Plan
from usermodel.engine.compiler.programs import ONE_WAY, ProgramSpec, Task, step_graph
from usermodel.engine.compiler.step import usual_key
from usermodel.engine.conditionals.past import with_derived
from usermodel.engine.evidence import Evidence
from usermodel.engine.impossible import Impossible
from usermodel.engine.kernels.instructions import LOG_SUM_EXP, MAX_SUM, SUM_PRODUCT
from usermodel.engine.runtime import copies, windows
from usermodel.engine.runtime.block import Block, OrderedLog
from usermodel.engine.runtime.parameters import Parameters
from usermodel.engine.runtime.schedule import lanes_for
from usermodel.engine.runtime.windows import Seam
from usermodel.engine.runtime.workspace import Workspace, borrow, give_back
from usermodel.engine.timeline import linked_runs
from usermodel.model.elimination import SESSION
from usermodel.model.network import Network
from usermodel.threads import spread, thread_count

_BLOCKS = 16  # fixed, so that sums and results do not depend on the number of threads
_LEAST_WORK = 64_000_000  # multiplications in a block, to outweigh the Python around it
_MOST_EVENTS, _MOST_FLOATS = 2**16, 2**22
_ENOUGH_LANES = 32  # more would leave too few blocks for the threads
_SEVERAL, _PLANNING = 3, 100_000  # variables partly observed; and numbers a variable, to plan it
_MOSTLY = 0.9  # the share of events that a lag is taken to be known at
_NARROW = 2000  # multiplications an event, below which lanes must be many

Result = TypeVar("Result")
Targets = Sequence[str | tuple[str, ...]]  # a tuple is a joint belief


class BlockResult(NamedTuple):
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

    def first_impossible(self) -> np.ndarray:
        """The log's row of the first impossible event of each run in the block."""
        events = np.flatnonzero(self.output[:, 0] == -np.inf)
        if len(events):
            runs = np.searchsorted(self.block.starts, events, side="right")
            events = events[np.unique(runs, return_index=True)[1]]
        return self.block.rows[events]


def _planning(network: Network, evidence: Evidence, shares: Mapping[int, float]) -> float:
    """What a program for each pattern of missing values would cost an event, in numbers touched."""
    structure, variables = network.structure, list(network.variables.values())
    partly = [v for v in structure.inner if 0 < shares.get(v, 0) < 1]
    partly = [v for v in partly if variables[v].name in evidence.values]
    if len(partly) < _SEVERAL:
        return 0.0
    seen = np.packbits([evidence.present(variables[v]) for v in partly], axis=0)
    patterns = len(np.unique(np.ascontiguousarray(seen.T).view(f"V{len(seen)}")))
    keys = patterns if structure.carried.isdisjoint(partly) else patterns**2
    return _PLANNING * len(structure.inner) * min(keys / len(evidence), 1.0)


def plan_for(network: Network, evidence: Evidence, targets: Targets = ()) -> Plan:
    """The plan that suits how often each variable is observed in this evidence."""
    shares, numbers = dict[int, float](), network.numbers
    for name in evidence.values:
        seen = evidence.present(network[name])
        shares[numbers[name]] = int(np.count_nonzero(seen)) / max(len(evidence), 1)
    for name, named in evidence.named.items():
        known = named.labels < network[name].size
        if known.any() and not known.all():  # whichever of them the events name last
            shares[numbers[name]] = min(max(shares[numbers[name]], 1 - _MOSTLY), _MOSTLY)
    emptied = with_derived(network.structure.pasts, evidence.hidden)
    for name, past in network.structure.pasts:
        always = past.rule in ("count", "repeats") or network[name].missing is not None
        always &= network[name].is_input or not past.steps_on
        shares[numbers[name]] = 0.0 if name in emptied else 1.0 if always else _MOSTLY
        for thinned in (numbers[each] for each in past.thins if each in evidence.values):
            shares[thinned] = min(shares[thinned], _MOSTLY)
    soft = [name for name, rows in evidence.soft.items() if not np.isnan(rows[:, 0]).all()]
    patterns = choose_patterns(network.structure, shares, _planning(network, evidence, shares))
    wanted = tuple(tuple(numbers[name] for name in network.named(each)) for each in targets)
    return Plan(
        network.structure,
        patterns,
        frozenset(numbers[name] for name in soft),
        wanted,
        biased=network.biased,
    )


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
        evidence.check(network)
        plan = targets if isinstance(targets, Plan) else plan_for(network, evidence, targets)
        self.threads = thread_count(threads)
        timeline, back = linked_runs(network, evidence)
        paused = network.structure.paused_ages
        if not plan.live and (apart := copies.runs_apart(plan.structure, evidence, timeline)):
            timeline, paused = apart, ()
        self._source = OrderedLog(evidence, timeline.rows, back, asked)
        resumed = tuple(age for age in paused if age != SESSION or (back > 1).any())
        self.overlapping = bool(resumed)
        self.plan = plan = plan if plan.live else replace(plan, resumes=self.overlapping)
        self._spec = ProgramSpec(plan, task, MAX_SUM if task == "viterbi" else SUM_PRODUCT, resumed)
        self._width = 1 + plan.evidence_size if task == "expected_counts" else plan.output_size
        usual = step_graph(self._spec, usual_key(plan))
        self._starts, self._work = timeline.starts, max(usual.work + 10 * usual.operations, 1)
        self._lanes = min(lanes_for(usual), _ENOUGH_LANES)
        self._divide(windows.MARGIN * (not self.overlapping and windows.may_forget(plan, network)))
        self._packed: tuple[Network, Parameters] | None = None
        self._workspaces: list[Workspace] = []
        finalize(self, give_back, self._workspaces)

    def _divide(self, margin: int) -> None:
        runs = windows.cut(
            self._starts, margin, self._spec.task not in ONE_WAY, self._work < _NARROW
        )
        lengths, structure = runs.lengths, self.plan.structure
        if structure.copies and len(lengths):
            branches = copies.branch_counts(structure, self._source.evidence, self._source.rows)
            lengths = np.add.reduceat(branches, runs.firsts)
        order = np.argsort(-lengths, kind="stable")
        self._margin = margin
        self._shares = [runs.take(some) for some in self._cut(order, lengths)]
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
            cuts.append(cuts[-1] + users + whole * (-users % self._lanes))
        return np.split(order, cuts[1:-1]) if total else []

    def visit(
        self,
        network: Network,
        consume: Callable[[BlockResult], None],
        advance: Callable[[float], None] | None = None,
        again: bool = False,
    ) -> None:
        """`run`, for a consumer that returns nothing. Raises `Impossible` if any event is."""

        def checked(result: BlockResult) -> np.ndarray:
            if not len(impossible := result.first_impossible()):
                consume(result)
            return impossible

        if any(map(len, found := self.run(network, checked, again, advance=advance))):
            raise Impossible(np.concatenate(found))

    def run(
        self,
        network: Network,
        consume: Callable[[BlockResult], Result],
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
            self._packed = network, Parameters(self.plan, network, self._spec.mode)
        first = self._packed[1]
        in_logs = cache(lambda: Parameters(self.plan, network, LOG_SUM_EXP))

        def work(number: int) -> tuple[list[Result], list[Seam]]:
            block = self._blocks.get(number) or Block(
                self._spec, first, self._source, self._shares[number]
            )
            if again:
                self._blocks[number] = block
            try:
                workspace = self._workspaces.pop()
            except IndexError:
                workspace = borrow()
            output, counts, tape, doubtful = block.sweep(workspace, first, self._width, supplied)
            redo, seams = doubtful[block.starts[:-1]], block.seams(workspace, doubtful)
            if redo.any():
                output[doubtful] = 0.0
            results = [consume(BlockResult(block, first, output, counts, tape, redo))]
            if redo.any():
                spec, logs = self._spec._replace(mode=LOG_SUM_EXP), in_logs()
                block = Block(spec, logs, self._source, block.runs.take(redo))
                output, counts, tape, doubtful = block.sweep(workspace, logs, self._width, supplied)
                seams += block.seams(workspace, doubtful)
                results.append(consume(BlockResult(block, logs, output, counts, tape, ~redo[redo])))
            self._workspaces.append(workspace)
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
