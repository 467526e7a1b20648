"""What the plots of one user's events share: finding the user, the time axis and the title."""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

import numpy as np

from usermodel.argument_types import TableSource
from usermodel.errors import LogError, quote, suggest
from usermodel.events.columns.labels import as_text
from usermodel.events.columns.reader import Reader
from usermodel.events.log import Log
from usermodel.events.notation_survey import doubts_of, settled
from usermodel.events.values import text_of
from usermodel.model.network import Network, check_network
from usermodel.views.style import edge_labels, text
from usermodel.views.trace import EARLIEST_DATE, Trace

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def one_user(network: Network, log: TableSource, user: Any) -> tuple[Network, Log]:
    """The user's rows, and the network with what the whole log shows of how it is written."""
    reader = Reader(check_network(network), log)
    network = settled(network, doubts_of(network, reader.log))
    if not len(reader.log):
        raise LogError(f"{reader.log.name} has no rows to draw.")
    if "user" not in reader.key_columns:
        return network, reader.log
    users = (
        as_text(reader.log.arrow(reader.key_columns["user"]))
        .fill_null("")
        .to_numpy(zero_copy_only=False)
    )
    if not len(rows := np.flatnonzero(users == (users[0] if user is None else text_of(user)))):
        raise LogError(
            f"{reader.log.name} has no user {quote(user)}. {suggest(user, users[:1000])}"
        )
    return network, reader.log[rows]


def label_time(ax: Axes, trace: Trace, starts: np.ndarray, ends: np.ndarray) -> None:
    """Put the times, or else the numbers, of events that lie at these places on the x axis."""
    at = np.unique(np.searchsorted(starts, np.linspace(0, starts[-1], 7)))
    at = at[np.diff(starts[at], prepend=-np.inf) > starts[-1] / 12]  # or their labels would overlap
    names, title = list(map(str, at + 1)), "event"
    if trace.times is not None:
        times, zone = trace.times[trace.users.rows[at]], trace.network.log.timezone
        if is_elapsed(trace):
            names, title = _elapsed(times), "elapsed time"
        else:
            names, title = [_when(each, zone) for each in times], ""
    ax.set_xticks(starts[at], names, size=8)
    ax.set(xlim=(0, ends[-1]), xlabel=title)


def is_elapsed(trace: Trace) -> bool:
    """Whether the times count from some start of their own: as dates, they would be about 1970."""
    return trace.times is not None and bool(abs(trace.times).max(initial=0) < EARLIEST_DATE)


def _elapsed(times: np.ndarray) -> list[str]:
    if abs(times).max() < 120 or np.ptp(times) < 10:
        return [f"{each} s" for each in edge_labels(times.tolist())]
    return ["-" * (each < 0) + str(timedelta(seconds=round(abs(each)))) for each in times.tolist()]


def _when(seconds: float, zone: str) -> str:
    return datetime.fromtimestamp(max(seconds, -6e10), ZoneInfo(zone)).strftime(
        "%H:%M:%S\n%Y-%m-%d"
    )


def whose_events(trace: Trace) -> str:
    rows = trace.users.rows
    who = text(trace.ids("user", rows[:1])[0], 50)
    return f"{len(rows):,} event{'s' * (len(rows) != 1)}" + (f" of user {who}" if who else "")
