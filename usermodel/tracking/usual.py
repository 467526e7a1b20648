"""The usual event by the shortest way: on time, in its user's latest session, and of no fact.

Any other is left to `updates`, to which the tests hold this equal.
"""

from time import time as wall_clock
from typing import Any

from usermodel.engine import Foreign
from usermodel.events.time_units import DAY_NUMBERS
from usermodel.tracking import ties
from usermodel.tracking.event_filter import EventFilter
from usermodel.tracking.surprise import noted
from usermodel.tracking.user_state import UserState

EARLIEST = DAY_NUMBERS[1]  # below which a number could be a date
_MOST_KNOWN = 10_000  # events whose codes are remembered
_LONGEST = 200  # characters of such an event's value


def suits(live: EventFilter, keeps: int) -> bool:
    """Whether a network's events can be usual."""
    prepares = live.reader.derived or live.calibrator.cues or live.open_inputs
    return live.is_plain and not (keeps or prepares)


def goes_on(state: UserState, label: str, time: float, gap: float) -> bool:
    """Whether an event of this session and time would change no record but the state."""
    return (
        label == state.session
        and not (state.tuned or state.kept or state.detached)
        and not state.oldest_pause < time - 3 * gap
    )


class Usual:
    def __init__(self, live: EventFilter) -> None:
        self.live, self._gap = live, live.network.session_gap
        self._known: dict[Any, tuple[bytes, Any, float]] = {}  # with a stranger's likelihood

    def observe(
        self, state: UserState, event: dict[str, Any], time: float | None, label: str
    ) -> UserState | None:
        """The new state, or None if the event is not usual. A `time` is in seconds."""
        live, clock, now = self.live, state.clock, wall_clock()
        if time is not None:
            if not EARLIEST < clock <= time <= now or state.told or live.network.log.unit:
                return None
            now = time
        elif now < clock:
            now = clock
        if not goes_on(state, label, now, self._gap):
            return None
        user = session = state.belief
        if live.has_sessions:
            user, session = live.form.sources(user, session, now, self._gap)
        try:
            codes, coded, expected = self._known[tuple(event.items())]
            belief = live.step(codes, b"", now, user, session)
        except Foreign:
            return None
        except (KeyError, TypeError):
            if not live.reader.is_direct(event):
                return None
            coded = live.coder.code(values := live.reader.silent | event)
            belief = live.try_usual(values, coded, now, user, session)
            expected = live.stranger.log_likelihood(belief, coded[1], not user) if belief else 0.0
            if belief and all(
                type(each) is str and len(each) < _LONGEST for each in event.values()
            ):
                self._remember(event, coded, expected)
        if not belief:
            return None
        tied, marks = 1, b"" if time is None else ties.mark_of(coded[0], coded[1], label)
        if now == clock:
            tied, marks = state.tied + 1, (state.marks + marks)[: ties.MOST_BYTES]
        watch = noted(state.watch, expected - live.log_likelihood_of(belief))
        return state.after(belief, now, time is None, watch, tied, marks, now)

    def _remember(self, event: dict[str, Any], coded: Any, expected: float) -> None:
        if len(self._known) >= _MOST_KNOWN:
            self._known.clear()
        if not coded[1]:
            self._known[tuple(event.items())] = self.live.usual_codes(coded[0]), coded, expected
