"""One user's mastery of each skill over time: a row for each copy of a variable."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from usermodel.argument_types import Id, TableSource
from usermodel.errors import LogError, UserModelError, check_count, listing, quote, suggest
from usermodel.model.network import Network, check_network
from usermodel.model.variable import Variable
from usermodel.offline.replay_job import Mode, Names, ReplayJob
from usermodel.views.copies import CopyTrace
from usermodel.views.one_user import label_time, one_user, whose_events
from usermodel.views.style import axes_for, text
from usermodel.views.trace import Trace, places

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLUMNS = 1500  # of the picture
_MOST_COUNT = 1000


def plot_mastery(
    network: Network,
    log: TableSource,
    user: Id | None = None,
    variable: str | None = None,
    *,
    state: str | None = None,
    mode: Mode = "filter",
    hide: Names = None,
    count: int = 120,
    ax: Axes | None = None,
) -> Axes:
    """Draw one user's mastery of each skill over time, or any other variable that has `per`.

    Each copy is a row, in the order in which they were first named. Its colour is the probability
    of one state when it was last named, and the latest is given on the right. A tick marks each
    event that names it. Time is real, but long pauses are cut short.

    Parameters
    ----------
    network
        A network with all its tables.
    log
        The events to replay.
    user
        The user's id; by default, the log's first.
    variable
        A variable with `per`. By default it is the first that is not an action or a cue.
    state
        The state whose probability is drawn. By default it is the last, or one such as "yes".
    mode
        "filter" uses the events so far, "smooth" all of them, and "path" the likeliest sequence.
    hide
        Variables whose columns are not read.
    count
        How many copies to draw, at most: those that are named most often. The limit is 1,000.
    ax
        The matplotlib axes to draw on. By default a new figure is made.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Raises
    ------
    UserModelError
        If the log lacks the user, their events name no copy, or the variable has no `per`.

    Examples
    --------
    >>> from usermodel import views
    >>> known = {"role": "profile", "states": ["no", "yes"], "table": [0.6, 0.4], "lasts": "user"}
    >>> correct = {"role": "action", "states": [0, 1], "table": [[0.8, 0.2], [0.1, 0.9]]}
    >>> variables = {"skill": {"role": "input"}, "known": known | {"per": "skill"}}
    >>> variables["correct"] = correct | {"parents": ["known"]}
    >>> log = pd.DataFrame({"user": "ann", "skill": ["sums", "roots", "sums"], "correct": 1})
    >>> ax = views.plot_mastery(um.Network.from_dict({"variables": variables}), log)
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['sums', 'roots']
    """
    check_count("count", count)
    copied = _copied(check_network(network), variable)
    number = None if state is None else copied.names.find(state)
    if state is not None and number is None:
        hint = suggest(state, network.states(copied.name))
        raise UserModelError(f"{quote(state)} is not a state of {quote(copied.name)}. {hint}")
    network, own = one_user(network, log, user)
    replayed = ReplayJob.of(network, mode, hide, ()).run(own)
    trace = Trace.of(replayed)
    rows = trace.users.rows
    copies = CopyTrace.of(replayed, mode, copied.name, rows, number)
    names, probabilities, named, total = copies.series(
        rows, trace.sessions[rows], min(count, _MOST_COUNT)
    )
    if not names:
        raise LogError(f"None of this user's events names a {quote(copied.per)}.")
    starts, ends = places(None if trace.times is None else trace.times[rows], len(rows))
    height, size = (0.25, 9) if len(names) <= 30 else (0.135, 7)
    ax = axes_for(ax, 11, 1.3 + height * max(len(names), 4))
    columns = np.searchsorted(starts, np.linspace(0, ends[-1], _COLUMNS), side="right") - 1
    image = ax.imshow(
        probabilities[:, columns],
        cmap="cividis_r",
        vmin=0,
        vmax=1,
        extent=(0, ends[-1], len(names) - 0.5, -0.5),
        aspect="auto",
        interpolation="nearest",
    )
    down, events = np.nonzero(named)
    cells = (starts[events] / ends[-1] * _COLUMNS).astype(int)
    apart = np.unique(down * (_COLUMNS + 1) + cells, return_index=True)[1]
    down, events = down[apart], events[apart]
    colours = np.where(probabilities[down, events] > 0.5, "white", "black").tolist()
    ax.vlines((starts + ends)[events] / 2, down + 0.05, down + 0.4, colors=colours, lw=0.6)
    ax.hlines(np.arange(len(names) + 1) - 0.5, 0, ends[-1], color="white", lw=1)
    ax.set_yticks(range(len(names)), [text(name, 36) for name in names], size=size)
    ax.set_ylim(len(names) - 0.5, -0.5)
    latest = [f"{row[at][-1]:.2f}" for row, at in zip(probabilities, named, strict=True)]
    right = ax.secondary_yaxis("right")
    right.set_yticks(range(len(names)), latest, size=size)
    for side, axes in (("left", ax), ("right", right)):
        axes.tick_params(axis="y", length=0)
        axes.spines[side].set_visible(False)
    label_time(ax, trace, starts, ends)
    what = f"P({text(copies.state)})"
    ax.figure.colorbar(
        image, ax=ax, label=what, shrink=min(1, 15 / len(names)), aspect=15, pad=0.02
    )
    cut = f" (the {len(names)} most named of {total:,})" * (len(names) < total)
    ax.set_title(f"{text(copied.name)} by {text(copied.per)}{cut}: {whose_events(trace)}")
    return ax


def _copied(network: Network, name: str | None) -> Variable:
    names = [each for each in (*network.reported, *network.variables) if network[each].per]
    if not names:
        raise UserModelError("No variable of the network has `per`. Use `plot_timeline`.")
    if name is not None and not network[name].per:
        raise UserModelError(f"{quote(name)} has no `per`. Name {listing(dict.fromkeys(names))}.")
    return network[name or names[0]]
