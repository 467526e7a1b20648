"""A network made ready for single events: it runs moments, and reads the frames that they leave."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from struct import Struct
from threading import RLock
from typing import Any

import numpy as np

from usermodel.engine.frames import active_at, float_at, tag_of, time_of, with_idle
from usermodel.engine.impossible import blame
from usermodel.engine.kernels.advance import CODES
from usermodel.engine.kernels.situation import ABSENT, SOFT
from usermodel.engine.programs import Task
from usermodel.engine.sight import Sight
from usermodel.engine.stream import Foreign, Input, Stream
from usermodel.errors import ImpossibleEventError, LogError
from usermodel.events.coding import EventCoder, read_value
from usermodel.events.event import EventReader
from usermodel.events.values import impossible_problem
from usermodel.events.weighing import Weigher
from usermodel.model.network import Network
from usermodel.tracking.calibrating import Calibrator
from usermodel.tracking.carrying import Carrier
from usermodel.tracking.holding import hold
from usermodel.tracking.layout import Layout, layouts_of
from usermodel.tracking.person import Moment, Person

Targets = tuple[tuple[int, ...], ...]
_NONE: frozenset[int] = frozenset()
_SOFT_CODE = np.int32(SOFT).tobytes()
_SOON = 1.0  # seconds within which an answer still belongs to its event
_STREAMS = 64  # kept for different questions and kinds of evidence


class Live:
    """`carrier(tag, layout)` says how to bring a frame of another layout to one of ours.

    Whoever runs a moment holds `lock`.
    """

    def __init__(
        self,
        network: Network,
        lock: RLock,
        carrier: Callable[[int, Layout], Carrier],
        layouts: tuple[Layout, ...] | None = None,
    ) -> None:
        self.network, self.lock, self.carrier = network, lock, carrier
        self.layouts = layouts or layouts_of(network)
        self.frames, structure = self.layouts[0].frames, network.structure
        self._widens = len(self.layouts) > 1
        self._frames = {layout.tag: layout.frames for layout in self.layouts}
        self.reader, self.coder = (
            EventReader(network),
            EventCoder(network, self.frames.plan.code_size),
        )
        self._readers = {
            structure.families[target].name: Struct(
                f"={self.frames.output_start + 8 * slab.offset}x{slab.axes[0].size}d"
            ).unpack_from
            for (target,), slab in self.frames.plan.marginals.items()
        }
        # A frame says nothing of how variables that last one event go with the others.
        self.keeps_moments = not structure.inner <= structure.carried
        self._stepped_on = {v for family in structure.families for v in family.steps_on}
        self._codes_end = CODES + 4 * len(structure.families)
        self.calibrator = Calibrator(network)
        self._new_variable = cache(
            lambda v: (np.asarray(network[structure.families[v].name].table), self.prior(v))
        )
        self._stream = lru_cache(_STREAMS)(self._new_stream)

        # The usual event shows none of the hidden variables, and runs without their indicators.
        rare = {
            v for v in structure.usually_hidden if not network[structure.families[v].name].derive
        }
        self._rare = {structure.families[v].name for v in rare}
        sights = tuple(
            Sight.NEVER if v in rare else s for v, s in enumerate(self.frames.plan.sights)
        )
        self._usual = Stream(
            self.frames, network, replace(self.frames.plan, sights=sights, biased=network.biased)
        )
        self._weigher = Weigher(self._usual.parameters)

    def _new_stream(
        self, layout: Layout, soft: frozenset[int], targets: Targets, task: Task
    ) -> tuple[Stream, Weigher]:
        plan = replace(layout.plan, soft=soft, targets=targets, biased=self.network.biased)
        for slab in plan.marginals.values():
            plan.structure.check_size(slab.axes)
        stream = Stream(layout.frames, self.network, plan, task)
        return stream, Weigher(stream.parameters)

    def try_usual(self, values: dict[str, Any], time: float, user: bytes, session: bytes) -> bytes:
        """The frame of the usual kind of event, by the shortest way. Any other gives nothing."""
        codes, others = self.coder.code(values)
        if self._widens or not self._rare.isdisjoint(values) or (others and SOFT in codes):
            return b""
        evidence = self._weigher.weigh(codes, others) if others else b""
        try:
            return self._usual.step(codes.tobytes(), evidence, time, user, session)
        except Foreign:
            return b""

    def run(self, moment: Moment) -> bytes:
        """The frame of any moment. It is an error if that is impossible."""
        if frame := self.attempt(moment):
            return frame

        def possible(names: list[str]) -> bool:
            values = {name: value for name, value in moment.values.items() if name not in names}
            return bool(self.attempt(moment._replace(values=values)))

        raise ImpossibleEventError(impossible_problem(blame(self.network, moment.values, possible)))

    def attempt(self, moment: Moment) -> bytes:
        """The frame of a moment, which is empty if that is impossible."""
        stream, given = self.prepare(moment, self.frames.plan.targets, "filter")
        frame = stream.step(*given)
        if frame and moment.told and moment.session:
            return with_idle(frame, moment.time - active_at(moment.session))
        return frame

    def ask(self, moment: Moment, variables: tuple[int, ...], task: Task = "filter") -> np.ndarray:
        """The joint belief about some variables at a moment, or with "foresee", before it."""
        stream, given = self.prepare(moment, (variables,), task)
        return stream.ask(given)[1:].reshape(
            [self.network.structure.families[v].size for v in variables]
        )

    def prior(self, *variables: int) -> np.ndarray:
        """The joint belief about some variables before a user's first event."""
        return self.ask(Moment({}, 0.0, b"", b""), variables, "foresee")

    def prepare(
        self, moment: Moment, targets: Targets, task: Task, widest: bool = False
    ) -> tuple[Stream, Input]:
        """A stream for the moment, in the narrowest layout that holds it, and its input."""
        sources = (moment.user,) if moment.user is moment.session else (moment.user, moment.session)
        widest = widest or self.layouts[-1].tag in map(tag_of, filter(None, sources))
        for layout in self.layouts[-1:] if widest else self.layouts:
            ours = [frame and self.native(frame, layout) for frame in sources]
            if None in ours:
                continue
            moved = moment._replace(user=ours[0] or b"", session=ours[-1] or b"")
            codes, others = self.coder.code(moment.values)
            soft = frozenset(number for number in others if codes[number] == SOFT)
            if moment.told:
                hold(self.network, layout.frames, moved, codes)
            elif moment.unseen:
                for variable in self._stepped_on:  # an unseen event is taken to carry them
                    codes[variable] = codes[variable] if codes[variable] >= 0 else SOFT
            always = (v for v, sight in enumerate(layout.plan.sights) if sight == Sight.ALWAYS)
            if task == "foresee" or all(codes[v] >= 0 for v in always):
                break
        stream, weigher = self._stream(layout, soft or _NONE, targets, task)
        evidence = weigher.weigh(codes, others) if others else b""
        return stream, Input(codes.tobytes(), evidence, moved.time, moved.user, moved.session)

    def native(self, frame: bytes, layout: Layout) -> bytes | None:
        """The frame in one of our layouts, if that can hold it."""
        if tag_of(frame) == layout.tag:
            return frame
        return self.carrier(tag_of(frame), layout).carry(frame, self._new_variable)

    def own(self, frame: bytes) -> bytes:
        """The frame in the narrowest of our layouts that holds it."""
        if tag_of(frame) in self._frames:
            return frame
        return next(filter(None, (self.native(frame, layout) for layout in self.layouts)))

    def readable(self, moment: Moment) -> Moment:
        """A kept moment, without any values that only an earlier network could take."""

        def fits(name: str, value: Any) -> bool:
            try:
                return (
                    name in self.network
                    and read_value(self.network[name], value)[0] < self.network[name].size
                )
            except LogError:
                return False

        return moment._replace(values={k: v for k, v in moment.values.items() if fits(k, v)})

    def needs_moment(self, frame: bytes) -> bool:
        """Whether some question about this frame can only be answered from its moment."""
        return self.keeps_moments or _SOFT_CODE in frame[CODES : self._codes_end]

    def fades(self, seconds: float) -> bool:
        """Whether this much time changes any belief, or ends a session."""
        timed = any(variable.half_life != np.inf for variable in self.network.variables.values())
        return seconds > (_SOON if timed else self.network.session_gap)

    def still(self, frame: bytes) -> Moment:
        """A moment at which nothing happens to a frame."""
        return Moment({}, time_of(frame), frame, frame, told=True)

    def codes(self, frame: bytes) -> np.ndarray:
        if not frame:
            return np.full(self.frames.plan.code_size, ABSENT)
        return self._frames[tag_of(frame)].codes(frame)

    def log_likelihood(self, person: Person) -> float:
        return float(float_at(person.frame, self.frames.output_start)[0]) if person.frame else 0.0

    def marginal(self, person: Person, name: str) -> Sequence[float]:
        if person.frame and name in self._readers:
            found = self._readers[name](person.frame)
            if max(found) <= 1:  # carrying a frame over leaves what it cannot fill as NaN
                return found
        return self.joint(person, (name,)).tolist()

    def joint(self, person: Person, names: tuple[str, ...]) -> np.ndarray:
        """The joint belief that goes with a person's frame, which is in one of our layouts."""
        if len(names) == 1 and names[0] in self._readers and person.frame:
            slab = self.frames.plan.marginals[self.network.numbers[names[0]],]
            found = self.frames.output(person.frame)[slab.span]
            if not np.isnan(found[0]):
                return np.minimum(found, 1.0)
        sizes = self.network.shape(names)
        numbers, codes = [self.network.numbers[name] for name in names], self.codes(person.frame)
        unseen = tuple(number for number in numbers if codes[number] < 0)
        joint = np.zeros(sizes)
        with self.lock:
            if not unseen:
                found = np.ones(())
            elif person.frame:
                carried = self.network.structure.carried.issuperset(unseen)
                moment = None if carried else person.moment
                found = self.ask(moment or self.still(person.frame), unseen)
            else:
                found = self.prior(*unseen)
        joint[tuple(slice(None) if n in unseen else codes[n] for n in numbers)] = found
        return np.minimum(joint, 1.0)
