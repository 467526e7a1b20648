"""A block of users: their events coded, linked and keyed, ready to be swept many times."""

from typing import NamedTuple

import numpy as np

from usermodel.engine.compiler.observation_pattern import ObservationPattern
from usermodel.engine.compiler.plan import WAIT_COLUMN
from usermodel.engine.compiler.programs import ProgramSpec, step_graph
from usermodel.engine.conditionals.past import Pasts
from usermodel.engine.evidence import Evidence
from usermodel.engine.kernels import event_key, ordering
from usermodel.engine.kernels.delivery import take_rows
from usermodel.engine.kernels.instructions import LAST_OF_USER, SUM_PRODUCT
from usermodel.engine.runtime import copies
from usermodel.engine.runtime.coded import Coded
from usermodel.engine.runtime.parameters import Parameters
from usermodel.engine.runtime.schedule import Schedule
from usermodel.engine.runtime.windows import Runs, Seam
from usermodel.engine.runtime.workspace import Workspace
from usermodel.errors import TooLargeError
from usermodel.model.elimination import volume
from usermodel.model.limits import MAX_USER_BYTES


class OrderedLog(NamedTuple):
    """A log in timeline order. `back` is as `ordering.link` takes it.

    If only some rows need an answer, `asked` marks them.
    """

    evidence: Evidence
    rows: np.ndarray
    back: np.ndarray
    asked: np.ndarray | None


class Block:
    """Some runs, longest first. `core` lists the events that it answers for, unless that is all.

    Where events name copies, its events are their `branches`, and it answers for the main ones.
    """

    def __init__(
        self, spec: ProgramSpec, parameters: Parameters, source: OrderedLog, runs: Runs
    ) -> None:
        self.spec, self.runs, structure = spec, runs, spec.plan.structure
        self.starts = np.append(0, np.cumsum(runs.lengths))
        positions, links = ordering.link(runs.firsts, self.starts, source.back, len(structure.ages))
        self.rows = source.rows[positions]
        decoded = (1 + len(structure.ages)) * len(parameters.variables) * (spec.task == "viterbi")
        evidence, rows, network = source.evidence, self.rows, parameters.network
        if network.structure.pasts:
            rules = Pasts(network.variables, network.structure.pasts)
            evidence, rows = rules.derive(evidence[rows], links[:, 1:3]), np.arange(len(rows))
        self.branches = None
        if structure.copies:
            self.branches = branches = copies.branches_of(structure, evidence, rows)
            self.starts, links = copies.link_copies(structure, self.starts, links, branches)
            if branches.any_side:
                evidence = copies.branched(structure, evidence[rows], branches)
                self.rows, rows = self.rows[branches.events], np.arange(len(links))
        self.links, self.lengths = links, np.diff(self.starts)
        self.coded = Coded(parameters, evidence, rows, decoded)
        self.codes, self.gaps = self.coded.codes, np.empty((0, 2))
        fading = any(variable.half_life != np.inf for variable in parameters.variables)
        if fading and source.evidence.times is not None:
            times = source.evidence.times[self.rows]
            self.gaps = np.maximum(times[:, None] - times[links[:, structure.ages]], 0.0)
        self.keys = np.empty((len(self.rows), len(spec.plan.ruled) + 1), np.uint16)
        digests = event_key.write_keys(parameters.rules, self.codes, links, self.gaps, self.keys)
        lows, highs = self.starts[:-1] + runs.leads, self.starts[1:] - runs.trails
        self._seams = np.append(lows[runs.leads > 0], highs[runs.joined]) - 1
        muted, self.core = np.zeros(len(digests), bool), None
        if len(self._seams):
            spans = np.column_stack([runs.leads, highs - lows, runs.trails]).ravel()
            muted = np.repeat(np.tile([True, False, True], len(lows)), spans)
        if source.asked is not None:
            muted |= ~source.asked[self.rows]
        if muted.any():
            digests, self.core = digests ^ muted, np.flatnonzero(~muted)
        if self.branches and self.branches.any_side:
            self.core = np.flatnonzero(self.branches.main & ~muted)
        changes = np.flatnonzero(np.append(True, digests[1:] != digests[:-1]))
        _, examples, numbers = np.unique(digests[changes], return_index=True, return_inverse=True)
        step_graphs = [
            step_graph(
                spec._replace(muted=bool(muted[event])),
                (self.keys[event] & spec.plan.key_mask).tobytes(),
            )
            for event in changes[examples]
        ]
        numbers = np.repeat(numbers, np.diff(changes, append=len(digests)))
        self.schedule = Schedule(spec, self.starts, links, step_graphs, numbers, self._seams)

    def seams(self, workspace: Workspace, doubtful: np.ndarray) -> list[Seam]:
        """What the last sweep left at each event where two windows meet, unless it is doubtful."""
        if not len(events := self._seams[~doubtful[self._seams]]):
            return []
        plan, structure = self.spec.plan, self.spec.plan.structure
        parts = plan.record(
            v for v in structure.carried if plan.patterns[v] != ObservationPattern.ALWAYS
        )[0]
        axes = [[structure.axis(v) for v in held.variables] for held in parts]
        cells = np.concatenate(
            [np.empty(0, np.int64)]
            + [held.belief + np.arange(volume(a)) for held, a in zip(parts, axes, strict=True) if a]
        )
        found = np.hstack(self.schedule.left(workspace, events, cells))
        if self.spec.task == "viterbi":
            chosen = self.codes[events][:, [plan.decoded_column(a) for each in axes for a in each]]
            found = np.hstack([found, chosen])
        with np.errstate(divide="ignore", invalid="ignore"):
            logs = np.log(found) if self.spec.mode == SUM_PRODUCT else found
        return list(map(Seam, self.rows[events].tolist(), logs))

    def sweep(
        self, workspace: Workspace, parameters: Parameters, width: int, supplied: np.ndarray | None
    ) -> tuple[np.ndarray, ...]:
        """The output, `width` wide; the counts; the records; and which events are doubtful."""
        plan, count = self.spec.plan, len(self.rows)
        if (needed := 8 * int(self.lengths[0]) * (plan.evidence_size + width)) > MAX_USER_BYTES:
            raise TooLargeError(
                f"A user's {self.lengths[0]:,} events need {needed / 2**30:.0f} GiB of evidence "
                f"and results, and the limit is {MAX_USER_BYTES // 2**30} GiB. Ask for less."
            )
        evidence = workspace.rows("evidence", count, plan.evidence_size)
        if supplied is not None:
            take_rows(supplied, self.rows, evidence)
        self.coded.weigh(parameters, evidence)
        if (
            plan.drifting
            or plan.blended
            or any(family.forgets for family in plan.structure.families)
        ):
            keyed = self.codes, self.links, self.gaps, self.keys
            event_key.write_all_forgetting(parameters.rules, *keyed, evidence)
        output, doubtful = workspace.rows("output", count, width), np.zeros(count, np.bool_)
        counts = np.zeros(plan.table_size * (self.spec.task == "expected_counts"))
        workspace.use(parameters)
        workspace.set(counts=counts, doubtful=doubtful)
        workspace.set(codes=self.codes, code_bytes=self.codes.strides[0])
        tape = self.schedule.run(workspace)
        if self.spec.defers:
            before = self.links[:, LAST_OF_USER]
            output[:, 0] += np.where(before >= 0, output[before, WAIT_COLUMN], 0.0)
        if self.branches and self.branches.any_side:
            predicted = self.spec.task in ("predict", "predict_only")
            copies.join_branches(plan, output, self.branches.main, predicted)
        return output, counts, tape, doubtful
