"""The order in which a block's events run, in how many lanes, and where each leaves what."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from usermodel import stand_ins
from usermodel.engine.compiler.programs import ONE_WAY, ProgramSpec, StepGraph
from usermodel.engine.kernels import batching, placement
from usermodel.engine.kernels.instructions import LAST_OF_SESSION, LAST_OF_USER
from usermodel.engine.kernels.interpreter import interpreter
from usermodel.engine.kernels.sweep import BACKWARD, FORWARD, FORWARD_AGAIN, SPREAD_DOUBT, sweep
from usermodel.engine.runtime.workspace import Workspace
from usermodel.jit import INTERPRETED

_MOST_LANES = 128
_CACHED = 4096  # floats in the largest tensor, over all lanes, that stay near the core
_WIDEST = 16384  # floats in one lane's tensor, past which its own axes fill the vectors
_MOVES = 40  # gathered numbers an operation, past which crossing into lanes costs too much
_LEAST_FILL = 2.5
_TAPE = 2**25  # floats that a cohort's records may take, before it is cut down


def lanes_for(usual: StepGraph) -> int:
    """The most lanes that are worth having."""
    return min(max(_CACHED // usual.largest // 8, 1) * 8, _MOST_LANES)


class Schedule:
    """For runs that begin at `starts`, longest first. `numbers` gives each event's step graph.

    What the events at `seams` hold can be read after a sweep, as can a live plan's `closing` ones.
    """

    def __init__(
        self,
        spec: ProgramSpec,
        starts: np.ndarray,
        links: np.ndarray,
        step_graphs: list[StepGraph],
        numbers: np.ndarray,
        seams: np.ndarray,
    ) -> None:
        self.spec, self.links, self.lengths = spec, links, np.diff(starts)
        self._starts, self._ages = starts, links.shape[1] // 2
        lanes = self._choose_lanes(step_graphs, step_graphs[np.bincount(numbers).argmax()])
        cohort = lanes * (4 if len(step_graphs) > 2 and lanes > 1 else 1)
        self.batches = batching.pack(starts, numbers, lanes, cohort)
        if lanes > 1 and len(numbers) < len(self.batches.programs) * max(_LEAST_FILL, lanes / 10):
            lanes, self.batches = 1, batching.pack(starts, numbers, 1, 1)
        self.lanes, self.programs = lanes, [each.programs(lanes) for each in step_graphs]
        self.addresses = np.array([[p.address for p in each] for each in self.programs]).T.copy()

        sizes = np.array([8 * lanes * each.record_size for each in step_graphs])
        self._sizes, self._numbers = sizes // (8 * lanes), numbers
        self.slot, one_way = int(sizes.max()), self.spec.task in ONE_WAY
        self.aligned = np.empty((len(self.batches.programs), links.shape[1]), np.int64)
        pinned, read = (
            np.append(self._plan_legs(sizes), seams),
            max(spec.resumed, default=LAST_OF_USER),
        )
        kept = np.array([self.slot]) if one_way else np.append(sizes, 0)
        self.record_places, self.tape = placement.place(
            self.batches, links, LAST_OF_USER, read, kept, self.aligned, pinned
        )
        self.message_places, self.messages = self.record_places, 0
        if not one_way:
            slot = np.array([self.slot * read])
            self.message_places, self.messages = placement.place(
                self.batches, links, self._ages + LAST_OF_USER, read, slot, self.aligned, seams + 1
            )

    def _choose_lanes(self, step_graphs: list[StepGraph], usual: StepGraph) -> int:
        largest, users = max(each.largest for each in step_graphs), len(self.lengths)
        if largest > _WIDEST or usual.moved > _MOVES * usual.operations or users < _LEAST_FILL:
            return 1
        most = lanes_for(usual)
        lanes = -(-users // (8 * -(-users // most))) * 8  # the fewest that keep the cohorts few
        held = lanes * self.lengths[0] * usual.record_size * (self.spec.task not in ONE_WAY)
        return lanes if held <= _TAPE else 1

    def _plan_legs(self, sizes: np.ndarray) -> np.ndarray:
        """Set the order of the passes, and return the events whose records must outlast theirs.

        A user too long to hold is cut into segments. Going back, each is run forward again from
        the few records that cross into it.
        """
        cohorts, pinned = self.batches.cohorts, np.empty(0, np.int64)
        actions = [FORWARD, SPREAD_DOUBT, BACKWARD][: 2 if self.spec.task in ONE_WAY else 3]
        if BACKWARD not in actions or self.lanes > 1 or self.lengths[0] * self.slot <= 8 * _TAPE:
            spans = np.repeat(np.column_stack([cohorts[:-1], cohorts[1:]]), len(actions), axis=0)
            self.legs = np.column_stack([spans, np.tile(actions, len(cohorts) - 1)])
            ages = range(LAST_OF_SESSION, self._ages + 1) if self.spec.plan.live else ()
            return np.concatenate([pinned, *map(self.closing, ages)])
        segments = np.cumsum(sizes[self._numbers]) // (8 * _TAPE)
        cuts, count = np.flatnonzero(np.diff(segments, prepend=-1, append=-1)), len(segments)
        self.batches = self.batches._replace(cohorts=cuts)
        back = [
            (*span, action)
            for span in list(pairwise(cuts))[::-1]
            for action in (FORWARD_AGAIN, BACKWARD)
        ]
        self.legs = np.array([(0, count, FORWARD), (0, count, SPREAD_DOUBT), *back[1:]], np.int64)
        sources = self.links[:, 1 : 1 + self._ages]
        return np.unique(sources[(sources >= 0) & (segments[sources] < segments[:, None])])

    def closing(self, age: int) -> np.ndarray:
        """The events that no later event of their session, or of their copy, follows."""
        followed = np.zeros(len(self.links) + 1, bool)
        followed[self.links[:, age]] = True
        return np.flatnonzero(~followed[:-1])

    def records(self, tape: np.ndarray, events: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        """Some events by the size of their records, and those records (event, number)."""
        sizes = self._sizes[self._numbers[events]]
        for size in np.unique(sizes):
            some = events[sizes == size]
            yield some, tape[self.record_places[some, None] // 8 + self.lanes * np.arange(size)]

    def run(self, workspace: Workspace) -> np.ndarray:
        """Sweep, on a workspace that has been given the events. Returns the records."""
        workspace.room("work", max(program.work for each in self.programs for program in each))
        workspace.room("addresses", 2 * self.lanes)
        tape = workspace.room("tape", self.tape // 8)
        workspace.room("messages", self.messages // 8)
        workspace.set(lanes=self.lanes, message_bytes=self.slot, links=self.links, ages=self._ages)
        workspace.set(record_places=self.record_places, message_places=self.message_places)
        if stand_ins.allowed() and not (INTERPRETED or interpreter.is_ready()):
            run = stand_ins.instead_of(sweep)
        else:
            run = sweep
            workspace.compile()
        run(workspace.address, self._starts, self.batches, self.addresses, self.aligned, self.legs)
        return tape

    def left(self, workspace: Workspace, events: np.ndarray, cells: np.ndarray) -> list[np.ndarray]:
        """Cells of the records of some seams, and of any messages that they were sent."""
        found = [("tape", self.tape, self.record_places[events])]
        if self.spec.task in ("smooth", "expected_counts"):
            found.append(("messages", self.messages, self.message_places[events + 1]))
        return [
            workspace.room(name, size // 8)[places[:, None] // 8 + self.lanes * cells]
            for name, size, places in found
        ]
