"""One event at a time, with the programs that a whole log would use."""

from collections.abc import Callable, Sequence
from functools import cached_property
from struct import pack
from typing import NamedTuple

import numpy as np

from usermodel.engine.compiler.plan import Plan
from usermodel.engine.compiler.programs import ProgramSpec, Task
from usermodel.engine.kernels.advance import DOUBTFUL, FOREIGN, MALFORMED, USERS, advance
from usermodel.engine.kernels.instructions import LOG_SUM_EXP, SPACES, SUM_PRODUCT, USER_MESSAGE
from usermodel.engine.kernels.memory import address_of, aligned_floats
from usermodel.engine.online.belief_format import BeliefFormat, damaged, tag_of
from usermodel.engine.online.runner import Runner
from usermodel.jit import without_dispatch
from usermodel.model.network import Network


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
        self._advance = without_dispatch(advance, 0, b"", b"", 0.0, b"", b"", b"")
        self.parameters = self._plain.parameters

    @cached_property
    def _logs(self) -> Runner:
        return Runner(self._spec._replace(mode=LOG_SUM_EXP), self.network, self.form)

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
        if belief and runner is not self._plain:
            belief = self.form.plain_if_safe(belief)
        return belief + past if past and belief else belief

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
                runner.plan()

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
