"""One event at a time, with the programs that a whole log would use."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from struct import pack
from typing import Any, NamedTuple

import numpy as np

from usermodel import stand_ins
from usermodel.engine.compiler.observation_pattern import MOST_GENERAL, ObservationPattern
from usermodel.engine.compiler.plan import Plan
from usermodel.engine.compiler.programs import ProgramSpec, Task
from usermodel.engine.kernels.advance import (
    DOUBTFUL,
    FOREIGN,
    MALFORMED,
    USERS,
    advance,
    advance_many,
)
from usermodel.engine.kernels.instructions import LOG_SUM_EXP, SPACES, SUM_PRODUCT, USER_MESSAGE
from usermodel.engine.kernels.interpreter import interpreter
from usermodel.engine.kernels.memory import address_of, aligned_floats
from usermodel.engine.online.belief_format import BeliefFormat, damaged, tag_of
from usermodel.engine.online.runner import Runner
from usermodel.model.elimination import volume
from usermodel.model.network import Network

_FEW_KEYS, _WORTH_PLANNING, _MOST_RARE = 16, 100, 10_000  # keys; events of one; and keys counted


class Foreign(Exception):
    """A belief was left under another layout."""


class Input(NamedTuple):
    """One step. Its sources are as in `Moment`: any that is the user's is the same object."""

    codes: bytes
    evidence: bytes
    time: float
    user: bytes
    session: bytes
    past: bytes = b""  # as the event leaves it
    copies: tuple[bytes, ...] = ()

    @property
    def sources(self) -> tuple[bytes, ...]:
        return self.user, self.session, *self.copies

    def converted(self, convert: Callable[[bytes], bytes]) -> "Input":
        """With each source in another form."""
        user = convert(self.user)
        session, *copies = (user if b is self.user else convert(b) for b in self.sources[1:])
        return self._replace(user=user, session=session, copies=tuple(copies))


def _packed(copies: tuple[bytes, ...], user: bytes) -> bytes:
    """As `advance` takes them."""
    if len(copies) == 1:
        return b"" if copies[0] is user else pack("q", len(copies[0])) + copies[0]
    lengths = [USERS if belief is user else len(belief) for belief in copies]
    apart = [belief for belief in copies if belief is not user]
    return b"".join([pack(f"{len(copies)}q", *lengths), *apart])


class Stream:
    """Runs a task on single events. One thread at a time may use it.

    `plan` may differ from that of the beliefs in its targets, and in what can be observed.
    """

    def __init__(
        self, form: BeliefFormat, network: Network, plan: Plan | None = None, task: Task = "filter"
    ) -> None:
        self.form, self.network, self.plan = form, network, plan or form.plan
        resumed = self.plan.structure.paused_ages if task == "smooth_step" else ()
        self._spec = ProgramSpec(self.plan, task, SUM_PRODUCT, resumed)
        self._plain = Runner(self._spec, network, form)
        self._advance: Callable[..., int] = self._advance_until_compiled
        self._runners, self._rare = [self._plain], Counter[int]()
        self.parameters = self._plain.parameters

    @property
    def stands_in(self) -> bool:
        """Whether steps run as Python, for want of kernels."""
        is_new = self._advance == self._advance_until_compiled
        return (
            is_new
            and not (advance.is_ready() and interpreter.is_ready())
            and stand_ins.affordable()
        )

    def _advance_until_compiled(self, *given: Any) -> int:
        if self.stands_in:
            return int(advance.stand_in(*given))
        self._compile()
        return self._advance(*given)

    def _compile(self) -> None:
        for runner in self._runners:
            runner.workspace.compile()
        self._advance = advance.compiled()

    def _runner(self, spec: ProgramSpec) -> Runner:
        self._runners.append(runner := Runner(spec, self.network, self.form))
        if self._advance != self._advance_until_compiled:
            runner.workspace.compile()
        return runner

    @cached_property
    def _logs(self) -> Runner:
        return self._runner(self._spec._replace(mode=LOG_SUM_EXP))

    @cached_property
    def _general(self) -> Runner | None:
        """One program for every pattern of missing values within an event, unless it is huge."""
        plan, structure = self.plan, self.plan.structure
        hidden = {v for v in structure.inner if plan.patterns[v] != ObservationPattern.ALWAYS}
        general = frozenset(
            variable
            for variable in hidden - structure.carried
            if plan.patterns[variable] == ObservationPattern.SWITCHES
            if not structure.families[variable].input
        )
        if not general or sum(map(volume, structure.factors(hidden))) > MOST_GENERAL:
            return None
        return self._runner(self._spec._replace(plan=replace(plan, general=general)))

    def _for_new_key(self, runner: Runner) -> Runner:
        """Plan the key that a runner has just met; but of many, only those that keep coming."""
        if runner is self._plain and runner.plans >= _FEW_KEYS and self._general:
            if len(self._rare) > _MOST_RARE:
                self._rare.clear()
            self._rare[runner.digest] += 1
            if self._rare[runner.digest] < _WORTH_PLANNING:
                return self._general
        runner.plan()
        return runner

    def step(
        self,
        codes: bytes,
        evidence: bytes,
        time: float,
        user: bytes,
        session: bytes,
        past: bytes = b"",
        copies: tuple[bytes, ...] = (),
    ) -> bytes:
        """The event's belief, which is empty if the event is impossible."""
        runner, packed = self._plain, _packed(copies, user) if copies else b""
        length = self._advance(runner.address, codes, evidence, time, user, session, packed)
        if length < 0:
            runner, length = self._run(
                runner, Input(codes, evidence, time, user, session, past, copies)
            )
        belief = runner.belief[:length].tobytes()
        if runner is not self._plain and belief and runner.spec.mode == LOG_SUM_EXP:
            belief = self.form.plain_if_safe(belief)
        return belief + past if past and belief else belief

    def steps(
        self,
        codes: np.ndarray,
        evidence: np.ndarray,
        times: np.ndarray,
        follows: np.ndarray,
        beliefs: Sequence[bytes],
    ) -> tuple[list[bytes], np.ndarray]:
        """Many events, with no copies and no past: their beliefs, and their log-likelihoods.

        Each `follows` one of these beliefs by its number; or numbered on from those, an earlier
        event; or with -1 nothing. An event that needs more than a plain step leaves no belief, nor
        do those that follow it.
        """
        form, runner, known = self.form, self._plain, len(beliefs)
        width, sizes = form.most_bytes, np.zeros(known + len(codes), np.int64)
        rows = np.empty(len(sizes), f"V{width}")
        sizes[:known] = list(map(len, beliefs))
        if (sizes[:known] != width).any():
            sizes[sizes > width] = 0
            beliefs = [each[:width].ljust(width, b"\0") for each in beliefs]
        rows[:known] = np.frombuffer(b"".join(beliefs), rows.dtype)
        words, done = rows.view(float).reshape(len(rows), -1), 0
        gap = self.network.session_gap if form.apart or form.layered else np.inf
        self._compile()
        while done < len(codes):
            given = codes, evidence, times, follows, words, sizes, gap, form.apart
            done = advance_many(runner.address, *given, done)
            if done < len(codes) and self._for_new_key(runner) is not runner:
                done += 1
        found = rows[known:].tolist()
        for event in np.flatnonzero(sizes[known:] != width).tolist():
            found[event] = found[event][: max(sizes[known + event], 0)]
        return found, words[known:, form.output_start // 8].copy()

    def ask(self, given: Input) -> np.ndarray:
        """The event's output: its log-likelihood, then the targets."""
        return self._run(self._plain, given)[0].output.copy()

    def _run(self, runner: Runner, given: Input) -> tuple[Runner, int]:
        again = False
        while True:
            packed = _packed(given.copies, given.user)
            if (length := self._advance(runner.address, *given[:5], packed)) >= 0:
                return runner, length
            if length == FOREIGN:
                raise Foreign
            if length == MALFORMED or (length == DOUBTFUL and again):
                raise damaged()
            if length == DOUBTFUL:
                if any(each and tag_of(each) != self.form.tag for each in given.sources):
                    raise Foreign  # the kernel stopped at one source, before it saw the next
                again, runner, given = True, self._logs, given.converted(self.form.in_logs)
            else:
                runner = self._for_new_key(runner)

    def smooth_step(
        self, given: Input, later: Sequence[np.ndarray | None]
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """A step of smoothing, in logs: the output, and the message for each age's previous event.

        `later` holds the message from each age's next event, if that is not also the user's.
        """
        runner, ages = self._logs, self.plan.structure.ages
        for age, message in zip(ages, later, strict=True):
            runner.links[len(ages) + age] = -1 if message is None else 0
            runner.aligned[len(ages) + age] = -1 if message is None else address_of(message)
        size = max(map(len, given.sources)) // 8
        messages = [aligned_floats(size) for _ in ages]
        runner.workspace.set(**dict(zip(SPACES[USER_MESSAGE:], messages, strict=False)))
        return self._run(runner, given)[0].output.copy(), messages
