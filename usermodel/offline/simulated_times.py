"""When a simulated log's events happen: after exponential gaps, or as the network's wait says."""

import numpy as np

from usermodel.errors import NetworkError, TooLargeError, listing
from usermodel.model.network import Network

_START = 1_700_000_000.0
_BREAK = 6 * 3600.0  # the mean seconds between sessions
_LONGEST = 1e11  # seconds
_MARGIN = 0.002  # seconds between a wait and its bin's edges, so that no rounding takes it across


def check_extent(events: int, seconds: float) -> None:
    if events >= 2**31 or seconds > _LONGEST:
        raise TooLargeError("The log would pass 2**31 events, or 3,000 years. Ask for less.")


class Clock:
    """`sessions` and `times` are (user, event). With a `wait`, each time is set in its turn."""

    def __init__(
        self, network: Network, sessions: np.ndarray, gap: float, random: np.random.Generator
    ) -> None:
        waits = [each for each in network.variables.values() if each.waits]
        if len(waits) > 1:
            raise NetworkError(
                f"{listing(each.name for each in waits)} cannot be simulated together, as each "
                "would give the same gap another length. Keep one wait."
            )
        self.wait = waits[0] if waits else None
        self._gap, self._session_gap, self._random = gap, network.session_gap, random
        self._new_label = np.diff(sessions, prepend=-1) > 0
        gaps = random.exponential(np.where(self._new_label, _BREAK, gap))
        self.times = (_START + np.cumsum(gaps, axis=1)).round(3)

    def gaps(self) -> np.ndarray:
        """The seconds before each event, which are infinite at a user's first."""
        return np.diff(self.times, prepend=-np.inf)

    def opens_session(self, gaps: np.ndarray, events: int | slice = slice(None)) -> np.ndarray:
        """Whether these events, after these gaps, are the first of a session."""
        return np.asarray(self._new_label[:, events] | (gaps > self._session_gap))

    def wait_for(self, event: int, bins: np.ndarray) -> None:
        """Set an event's times, from the bins that the waits of the one before fell in."""
        assert self.wait
        edges, count = np.append(0.0, np.asarray(self.wait.bins)), len(bins)
        beyond = self._random.exponential(max(edges[-1], self._gap), count)
        widths = np.append(np.diff(edges), 0.0)[bins]
        margins = np.minimum(_MARGIN, widths / 2)
        within = self._random.uniform(margins, widths - margins)
        gaps = edges[bins] + np.where(bins == len(edges) - 1, _MARGIN + beyond, within)
        self.times[:, event] = self.times[:, event - 1] + gaps
        check_extent(count, self.times[:, event].max() - _START)

    def end_together(self) -> None:
        """Move each user's events so that the last is at the end of the log.

        `fit` takes the time from a user's last event to that end for a silence. These users stop
        only because they have had their number of events.
        """
        last = self.times[:, -1:]
        self.times = last.max() - (last - self.times)
