"""What the plots of one user's events share: finding the user, the time axis and the title."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

import numpy as np

from usermodel.argument_types import TableSource
from usermodel.errors import LogError, quote, suggest
from usermodel.events.columns.labels import as_text
from usermodel.events.columns.reader import Reader
from usermodel.events.log import Log
from usermodel.events.values import text_of
from usermodel.model.network import Network, check_network
from usermodel.views.style import text
from usermodel.views.trace import Trace

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def one_user(network: Network, log: TableSource, user: Any) -> Log:
    reader = Reader(check_network(network), log)
    if not len(reader.log):
        raise LogError(f"{reader.log.name} has no rows to draw.")
    if "user" not in reader.key_columns:
        return reader.log
    users = (
        as_text(reader.log.arrow(reader.key_columns["user"]))
        .fill_null("")
        .to_numpy(zero_copy_only=False)
    )
    if not len(rows := np.flatnonzero(users == (users[0] if user is None else text_of(user)))):
        raise LogError(
            f"{reader.log.name} has no user {quote(user)}. {suggest(user, users[:1000])}"
        )
    return reader.log[rows]


def label_time(ax: Axes, trace: Trace, starts: np.ndarray, ends: np.ndarray) -> None:
    """Put the times, or else the numbers, of events that lie at these places on the x axis."""
    at = np.unique(np.searchsorted(starts, np.linspace(0, starts[-1], 7)))
    if trace.times is None:
        ax.set_xticks(starts[at], at + 1, size=8)
    else:
        times, zone = trace.times[trace.users.rows[at]], trace.network.log.timezone
        ax.set_xticks(starts[at], [_when(each, zone) for each in times], size=8)
    ax.set(xlim=(0, ends[-1]), xlabel="event" if trace.times is None else "")


def _when(seconds: float, zone: str) -> str:
    return datetime.fromtimestamp(max(seconds, -6e10), ZoneInfo(zone)).strftime(
        "%H:%M:%S\n%Y-%m-%d"
    )


def whose_events(trace: Trace) -> str:
    rows = trace.users.rows
    who = text(trace.ids("user", rows[:1])[0], 50)
    return f"{len(rows):,} events" + (f" of user {who}" if who else "")
