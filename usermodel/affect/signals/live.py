"""Windows of samples that arrive one at a time, or in pieces."""

import warnings
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from math import isfinite
from numbers import Real
from typing import Any

import numpy as np

from usermodel.affect.signals.clock import Clock, span
from usermodel.affect.signals.features import Beats, Duration, Features, Windowing
from usermodel.affect.signals.recorded import Signals
from usermodel.affect.signals.samples import Samples, SignalReader
from usermodel.errors import LogError, quote
from usermodel.events.values import LogWarning, is_empty, text_of

_NEVER = -(2**62)
_NO_SIGNALS = ("context", "user", "label", "sequence", "session")
_Arrivals = list[tuple[str, list[int], list[float]]]  # signals, with finite samples in any order


@dataclass
class _Buffer:
    """One user's samples that an open window may need."""

    samples: dict[str, tuple[list[int], list[float]]] = field(default_factory=dict)
    newest: dict[str, int] = field(default_factory=dict)  # each signal's latest time
    first: int = -_NEVER
    closed: int = _NEVER  # the windows that end up to here have been given


class LiveWindows:
    """Gives the rows of `windows` as the samples arrive, for any number of users.

    A window closes once every signal has passed its time, or one has passed it by `wait`. Only the
    samples that open windows need are kept. Use it from one thread at a time.

    Parameters
    ----------
    every, length, features, beats, log
        As in `windows`.
    wait
        How long to wait for a signal that lags or has fallen silent; by default, `every`.

    Raises
    ------
    UserModelError
        If a duration is not positive, or `features` holds no functions.

    Examples
    --------
    >>> from usermodel import affect
    >>> live = affect.LiveWindows(every="10s", length="30s")
    >>> rows = [row for n in range(45) for row in live.observe("ann", {"time": n, "pulse": n})]
    >>> [(row["time"], row["pulse_mean"]) for row in rows]
    [(30.0, 15.5), (40.0, 25.5)]
    """

    def __init__(
        self,
        every: Duration = "10s",
        length: Duration = "30s",
        *,
        features: Features = None,
        beats: Beats = None,
        wait: Duration | None = None,
        log: Mapping[str, Any] | None = None,
    ) -> None:
        self._windowing = Windowing(every, length, features, beats, Clock(log))
        self._wait = 0 if wait == 0 else span("wait", every if wait is None else wait)
        self._buffers: dict[str, _Buffer] = {}

    def observe(self, user: Hashable, samples: Signals) -> list[dict[str, Any]]:
        """Take one user's next samples.

        Parameters
        ----------
        user
            Whose they are.
        samples
            One moment's, such as ``{"time": 12.25, "eda": 0.4}``, or pieces of signals in a form
            that `windows` takes. An array comes as (values, rate, start).

        Returns
        -------
        list[dict[str, Any]]
            The windows that have now closed, oldest first, each an event for `Tracker.observe`.

        Raises
        ------
        UserModelError
            If the samples cannot be read, and then none is taken; or if a feature function fails,
            and then its window stays open.

        Examples
        --------
        >>> from usermodel import affect
        >>> live = affect.LiveWindows(every="10s", length="10s")
        >>> [row["time"] for row in live.observe("ann", {"eda": (np.ones(100), 4, 0)})]
        [10.0, 20.0]
        """
        arrivals = self._arrivals(samples)
        buffer = self._buffers.get(text_of(user)) or _Buffer()
        for name, times, _ in arrivals:
            if times and self._windowing.end_after(min(times)) <= buffer.closed:
                warnings.warn(
                    f"Samples of {quote(name)} came after their window had closed, and count only "
                    "in later ones. Lengthen `wait`, or give all signals in one call.",
                    LogWarning,
                    stacklevel=2,
                )
        self._buffers[text_of(user)] = buffer
        for name, times, values in arrivals:
            kept_times, kept_values = buffer.samples.setdefault(name, ([], []))
            if times and max(times) > buffer.closed - self._windowing.length:
                kept_times += times
                kept_values += values
                buffer.first = min(buffer.first, *times)
                buffer.newest[name] = max(buffer.newest.get(name, _NEVER), *times)
        if not (newest := buffer.newest.values()):
            return []
        return self._close(buffer, max(min(newest), max(newest) - self._wait) - 1)

    def close(self, user: Hashable) -> list[dict[str, Any]]:
        """End a user's recording, and forget their samples.

        Parameters
        ----------
        user
            Whose recording has ended.

        Returns
        -------
        list[dict[str, Any]]
            The windows that were still open, up to the last sample.

        Examples
        --------
        >>> from usermodel import affect
        >>> live = affect.LiveWindows(every="10s", length="10s")
        >>> live.observe("ann", {"eda": (np.ones(41), 4, 0)})
        []
        >>> [row["time"] for row in live.close("ann")]
        [10.0]
        """
        buffer = self._buffers.get(text_of(user))
        rows = self._close(buffer, max(buffer.newest.values())) if buffer and buffer.newest else []
        self._buffers.pop(text_of(user), None)
        return rows

    def _arrivals(self, samples: Any) -> _Arrivals:
        clock = self._windowing.clock
        time = samples.get(clock.keys.time) if isinstance(samples, Mapping) else None
        if time is not None and (isinstance(time, Real) or np.ndim(time) == 0):
            return self._of_one_moment(samples, clock.moment(time, "the samples"))
        named = samples.values() if isinstance(samples, Mapping) else ()
        if time is None and any(isinstance(each, Real) for each in named):
            raise LogError(f"The samples have no {quote(clock.keys.time)}. Add it.")
        pieces = list(SignalReader(clock, self._windowing.is_beats, live=True).pieces(samples, {}))
        if any(owner != pieces[0][0] for owner, _, _ in pieces):
            raise LogError("These samples are of several people or sequences. Give one's a call.")
        joined = ((name, Samples.joined([each])) for _, name, each in pieces)
        return [(name, each.times.tolist(), each.values.tolist()) for name, each in joined]

    def _of_one_moment(self, samples: Mapping[str, Any], time: int) -> _Arrivals:
        keys, arrivals = self._windowing.clock.keys, _Arrivals()
        for name, value in samples.items():
            if name in _NO_SIGNALS or name in (keys.time, keys.session, *keys.users):
                continue
            try:
                number = np.nan if is_empty(value) else float(value)
            except (TypeError, ValueError, OverflowError):
                raise LogError(f"{quote(name)} must be a number, not {quote(value)}.") from None
            arrivals.append((name, [time], [number]) if isfinite(number) else (name, [], []))
        return arrivals

    def _close(self, buffer: _Buffer, until: int) -> list[dict[str, Any]]:
        """The rows of the open windows that end up to a time."""
        windowing = self._windowing
        earliest = windowing.end_after(max(buffer.closed + 1, buffer.first + windowing.length))
        if until < earliest:
            return []
        signals = {
            name: Samples.joined([Samples(np.array(times, np.int64), np.array(values, float))])
            for name, (times, values) in buffer.samples.items()
        }
        ends = windowing.ends(signals.values(), earliest, until)
        columns = {"time": windowing.clock.written(ends)} | windowing.columns(signals, ends)
        buffer.closed = until
        for name, (times, values) in signals.items():
            needed = times > until - windowing.length
            buffer.samples[name] = times[needed].tolist(), values[needed].tolist()
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in rows]
