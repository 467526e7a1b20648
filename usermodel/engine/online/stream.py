"""One event at a time, with the programs that a whole log would use."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from usermodel.engine.compiler.plan import Plan
from usermodel.engine.compiler.programs import ProgramSpec, Task
from usermodel.engine.kernels.advance import DOUBTFUL, FOREIGN, MALFORMED, advance
from usermodel.engine.kernels.instructions import (
    LOG_SUM_EXP,
    NEXT_OF_SESSION,
    NEXT_OF_USER,
    SUM_PRODUCT,
)
from usermodel.engine.kernels.memory import address_of, aligned_floats
from usermodel.engine.online.belief_format import BeliefFormat, damaged, tag_of
from usermodel.engine.online.runner import Runner
from usermodel.jit import without_dispatch
from usermodel.model.network import Network


class Foreign(Exception):
    """A belief was left under another layout."""


class Input(NamedTuple):
    """One step. `user` and `session` come from `BeliefFormat.sources`: one object if one event."""

    codes: bytes
    evidence: bytes
    time: float
    user: bytes
    session: bytes
    past: bytes = b""  # as the event leaves it


class Stream:
    """Runs a task on single events. One thread at a time may use it.

    `plan` may differ from that of the beliefs in its targets, and in what can be observed.
    """

    def __init__(
        self, form: BeliefFormat, network: Network, plan: Plan | None = None, task: Task = "filter"
    ) -> None:
        self.form, self.network, self.plan = form, network, plan or form.plan
        self._spec = ProgramSpec(
            self.plan, task, SUM_PRODUCT, overlapping=task == "smooth_step" and form.layered
        )
        self._plain = Runner(self._spec, network, form)
        self._advance = without_dispatch(advance, 0, b"", b"", 0.0, b"", b"")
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
    ) -> bytes:
        """The event's belief, which is empty if the event is impossible."""
        runner = self._plain
        length = self._advance(runner.address, codes, evidence, time, user, session)
        if length < 0:
            runner, length = self._run(runner, Input(codes, evidence, time, user, session))
        belief = runner.belief[:length].tobytes()
        if belief and runner is not self._plain:
            belief = self.form.plain_if_safe(belief)
        return belief + past if past and belief else belief

    def ask(self, given: Input) -> np.ndarray:
        """The event's output: its log-likelihood, then the targets."""
        return self._run(self._plain, given)[0].output.copy()

    def _run(self, runner: Runner, given: Input) -> tuple[Runner, int]:
        again = False
        while (length := self._advance(runner.address, *given[:5])) < 0:
            if length == FOREIGN:
                raise Foreign
            if length == MALFORMED or (length == DOUBTFUL and again):
                raise damaged()
            if length == DOUBTFUL:
                if any(
                    each and tag_of(each) != self.form.tag for each in (given.user, given.session)
                ):
                    raise Foreign  # the kernel stopped at the user's, before it saw the session's
                again = True
                runner, user = self._logs, self.form.in_logs(given.user)
                session = user if given.user is given.session else self.form.in_logs(given.session)
                given = given._replace(user=user, session=session)
            else:
                runner.plan()
        return runner, length

    def smooth_step(
        self, given: Input, later: Sequence[np.ndarray | None]
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """A step of smoothing, in logs: the output, and the messages for the two earlier events.

        `later` holds the messages from the user's and the session's next events, if any.
        """
        runner = self._logs
        for link, message in zip((NEXT_OF_USER, NEXT_OF_SESSION), later, strict=True):
            runner.links[link] = -1 if message is None else 0
            runner.aligned[link] = -1 if message is None else address_of(message)
        messages = [aligned_floats(len(belief) // 8) for belief in (given.user, given.session)]
        runner.workspace.set(user_message=messages[0], session_message=messages[1])
        return self._run(runner, given)[0].output.copy(), messages
