"""A block of users: their events coded, linked and batched, ready to be swept many times."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from usermodel.engine.coded import Coded
from usermodel.engine.evidence import Evidence
from usermodel.engine.kernels import batching, ordering, placing, situation
from usermodel.engine.kernels.delivery import take_rows
from usermodel.engine.kernels.instructions import (
    LAST_OF_SESSION,
    LAST_OF_USER,
    LINKS,
    NEXT_OF_SESSION,
    NEXT_OF_USER,
    PLAIN,
)
from usermodel.engine.kernels.sweep import BACKWARD, FORWARD, FORWARD_AGAIN, SPREAD_DOUBT, sweep
from usermodel.engine.machine import Machine
from usermodel.engine.parameters import Parameters
from usermodel.engine.programs import ONE_WAY, Job, Outline, outline
from usermodel.engine.sight import Sight
from usermodel.engine.windows import Runs, Seam
from usermodel.errors import TooLargeError
from usermodel.model.elimination import volume
from usermodel.model.limits import MAX_USER_BYTES

_MOST_LANES = 128
_CACHED = 4096  # floats in the largest tensor, over all lanes, that stay near the core
_WIDEST = 16384  # floats in one lane's tensor, past which its own axes fill the vectors
_MOVES = 40  # gathered numbers an operation, past which crossing into lanes costs too much
_LEAST_FILL = 2.5
_TAPE = 2**25  # floats that a cohort's records may take, before it is cut down


class Source(NamedTuple):
    """A log in timeline order. `back` is as `ordering.link` takes it.

    If only some rows need an answer, `asked` marks them.
    """

    evidence: Evidence
    rows: np.ndarray
    back: np.ndarray
    asked: np.ndarray | None


class Block:
    """Some runs, longest first. `core` lists the events that it answers for, unless that is all."""

    def __init__(self, job: Job, parameters: Parameters, source: Source, runs: Runs) -> None:
        self.job, self.runs, self.lengths = job, runs, runs.lengths
        self.starts = np.append(0, np.cumsum(runs.lengths))
        positions, self.links = ordering.link(runs.firsts, self.starts, source.back)
        self.rows = source.rows[positions]
        decoded = 3 * len(parameters.variables) * (job.task == "path")
        self.coded = Coded(parameters, source.evidence, self.rows, decoded)
        self.codes, self.gaps = self.coded.codes, np.empty((0, 2))
        fading = any(variable.half_life != np.inf for variable in parameters.variables)
        if fading and source.evidence.times is not None:
            times = source.evidence.times[self.rows]
            self.gaps = np.maximum(times[:, None] - times[self.links[:, 1:3]], 0.0)
        self.keys = np.empty((len(self.rows), len(job.plan.ruled) + 1), np.uint8)
        digests = situation.situate_all(
            parameters.rules, self.codes, self.links, self.gaps, self.keys
        )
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
        changes = np.flatnonzero(np.append(True, digests[1:] != digests[:-1]))
        _, examples, numbers = np.unique(digests[changes], return_index=True, return_inverse=True)
        outlines = [
            outline(job._replace(muted=bool(muted[event])), self.keys[event].tobytes())
            for event in changes[examples]
        ]
        self._schedule(outlines, np.repeat(numbers, np.diff(changes, append=len(digests))))

    def _choose_lanes(self, outlines: list[Outline], usual: Outline) -> int:
        largest, users = max(each.largest for each in outlines), len(self.lengths)
        if largest > _WIDEST or usual.moved > _MOVES * usual.operations or users < _LEAST_FILL:
            return 1
        most = min(max(_CACHED // usual.largest // 8, 1) * 8, _MOST_LANES)
        lanes = -(-users // (8 * -(-users // most))) * 8  # the fewest that keep the cohorts few
        held = lanes * self.lengths[0] * usual.record_size * (self.job.task not in ONE_WAY)
        return lanes if held <= _TAPE else 1

    def _schedule(self, outlines: list[Outline], numbers: np.ndarray) -> None:
        lanes = self._choose_lanes(outlines, outlines[np.bincount(numbers).argmax()])
        cohort = lanes * (4 if len(outlines) > 2 and lanes > 1 else 1)
        self.batches = batching.pack(self.starts, numbers, lanes, cohort)
        if lanes > 1 and len(numbers) < len(self.batches.programs) * max(_LEAST_FILL, lanes / 10):
            lanes, self.batches = 1, batching.pack(self.starts, numbers, 1, 1)
        self.lanes, self.programs = lanes, [each.programs(lanes) for each in outlines]
        self.addresses = np.array([[p.address for p in each] for each in self.programs]).T.copy()

        sizes = np.array([8 * lanes * each.record_size for each in outlines])
        self._sizes, self._numbers = sizes // (8 * lanes), numbers
        self.slot, one_way = int(sizes.max()), self.job.task in ONE_WAY
        self.aligned = np.empty((len(self.batches.programs), LINKS), np.int64)
        pinned, links = np.append(self._plan_legs(sizes), self._seams), 1 + self.job.overlapping
        kept = np.array([self.slot]) if one_way else np.append(sizes, 0)
        self.record_places, self.tape = placing.place(
            self.batches, self.links, LAST_OF_USER, links, kept, self.aligned, pinned
        )
        self.message_places, self.mail = self.record_places, 0
        if not one_way:
            slot = np.array([self.slot * links])
            self.message_places, self.mail = placing.place(
                self.batches, self.links, NEXT_OF_USER, links, slot, self.aligned, self._seams + 1
            )

    def _plan_legs(self, sizes: np.ndarray) -> np.ndarray:
        """Set the order of the passes, and return the events whose records must outlast theirs.

        A user too long to hold is cut into segments. Going back, each is run forward again from
        the few records that cross into it.
        """
        cohorts, pinned = self.batches.cohorts, np.empty(0, np.int64)
        actions = [FORWARD, SPREAD_DOUBT, BACKWARD][: 2 if self.job.task in ONE_WAY else 3]
        if BACKWARD not in actions or self.lanes > 1 or self.lengths[0] * self.slot <= 8 * _TAPE:
            spans = np.repeat(np.column_stack([cohorts[:-1], cohorts[1:]]), len(actions), axis=0)
            self.legs = np.column_stack([spans, np.tile(actions, len(cohorts) - 1)])
            return self.closing() if self.job.plan.live else pinned
        segments = np.cumsum(sizes[self._numbers]) // (8 * _TAPE)
        cuts, count = np.flatnonzero(np.diff(segments, prepend=-1, append=-1)), len(segments)
        self.batches = self.batches._replace(cohorts=cuts)
        back = [
            (*span, action)
            for span in list(pairwise(cuts))[::-1]
            for action in (FORWARD_AGAIN, BACKWARD)
        ]
        self.legs = np.array([(0, count, FORWARD), (0, count, SPREAD_DOUBT), *back[1:]], np.int64)
        return np.flatnonzero(
            segments[self.links[:, [0, NEXT_OF_USER, NEXT_OF_SESSION]].max(axis=1)] > segments
        )

    def seams(self, machine: Machine, doubtful: np.ndarray) -> list[Seam]:
        """What the last sweep left at each event where two windows meet, unless it is doubtful."""
        if not len(events := self._seams[~doubtful[self._seams]]):
            return []
        plan, structure = self.job.plan, self.job.plan.structure
        parts = plan.record(v for v in structure.carried if plan.sights[v] != Sight.ALWAYS)[0]
        axes = [[structure.axis(v) for v in held.variables] for held in parts]
        cells = self.lanes * np.concatenate(
            [np.empty(0, np.int64)]
            + [held.belief + np.arange(volume(a)) for held, a in zip(parts, axes, strict=True) if a]
        )
        found = machine.room("tape", self.tape // 8)[self.record_places[events, None] // 8 + cells]
        if self.job.task == "path":
            chosen = self.codes[events][:, [plan.decoded_column(a) for each in axes for a in each]]
            found = np.hstack([found, chosen])
        elif self.job.task not in ONE_WAY:
            mail = machine.room("mail", self.mail // 8)
            found = np.hstack([found, mail[self.message_places[events + 1, None] // 8 + cells]])
        with np.errstate(divide="ignore", invalid="ignore"):
            logs = np.log(found) if self.job.mode == PLAIN else found
        return list(map(Seam, self.rows[events].tolist(), logs))

    def records(self, tape: np.ndarray, events: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        """Some pinned events by the size of their records, and those records (event, number)."""
        sizes = self._sizes[self._numbers[events]]
        for size in np.unique(sizes):
            some = events[sizes == size]
            yield some, tape[self.record_places[some, None] // 8 + self.lanes * np.arange(size)]

    def closing(self) -> np.ndarray:
        """The events that no later event of their session follows."""
        followed = np.zeros(len(self.rows) + 1, bool)
        followed[self.links[:, LAST_OF_SESSION]] = True
        return np.flatnonzero(~followed[:-1])

    def sweep(
        self, machine: Machine, parameters: Parameters, width: int, supplied: np.ndarray | None
    ) -> tuple[np.ndarray, ...]:
        """The output, `width` wide; the counts; the records; and which events are doubtful."""
        plan, count = self.job.plan, len(self.rows)
        if (needed := 8 * int(self.lengths[0]) * (plan.evidence_size + width)) > MAX_USER_BYTES:
            raise TooLargeError(
                f"A user's {self.lengths[0]:,} events need {needed / 2**30:.0f} GiB of evidence "
                f"and results, and the limit is {MAX_USER_BYTES // 2**30} GiB. Ask for less."
            )
        evidence = machine.rows("evidence", count, plan.evidence_size)
        if supplied is not None:
            take_rows(supplied, self.rows, evidence)
        self.coded.weigh(parameters, evidence)
        if any(family.forgets for family in plan.structure.families):
            situation.forget_all(parameters.rules, self.keys, self.gaps, evidence)
        output, doubtful = machine.rows("output", count, width), np.zeros(count, np.bool_)
        counts = np.zeros(plan.table_size * (self.job.task == "count"))
        machine.room("work", max(program.work for each in self.programs for program in each))
        machine.room("addresses", 2 * self.lanes)
        tape = machine.room("tape", self.tape // 8)
        machine.room("mail", self.mail // 8)
        machine.use(parameters)
        machine.set(counts=counts, doubtful=doubtful, lanes=self.lanes, message_bytes=self.slot)
        machine.set(codes=self.codes, code_bytes=self.codes.strides[0], links=self.links)
        machine.set(record_places=self.record_places, message_places=self.message_places)
        sweep(machine.address, self.batches, self.addresses, self.aligned, self.legs)
        return output, counts, tape, doubtful
