"""One user's beliefs over time, and what moved a belief."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from usermodel.affect.model import AffectModel
from usermodel.argument_types import Id, TableSource
from usermodel.errors import UserModelError, check_choice
from usermodel.events.columns.numbers import read_numbers
from usermodel.model.network import Network
from usermodel.offline.replay_job import Mode, Names, ReplayJob
from usermodel.tracking.reasons import Reason
from usermodel.views.affect import affect_timeline
from usermodel.views.bands import Rows
from usermodel.views.copies import CopyTrace
from usermodel.views.one_user import label_time, one_user, whose_events
from usermodel.views.palette import BLUE, COLOURS, GREY, VERMILION
from usermodel.views.style import axes_for, state_labels, text
from usermodel.views.trace import Trace, first_seen, places

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BANDS, _MOST_ACTIONS = 12, 8
_NOTABLE = 3.0  # nats of surprise, so that a calm log's band stays low


def plot_timeline(
    network: Network | AffectModel,
    log: TableSource,
    user: Id | None = None,
    *,
    mode: Mode = "filter",
    hide: Names = None,
    targets: Names = None,
    signals: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw one user's beliefs over time, with their actions, sessions and surprise.

    Each state's probability is a band. A variable with `per` has one for each copy, as in
    `plot_mastery`. Time is real, but long pauses are cut short. Where the log has a target's
    labels, a bar underlines the true state; `hide` the target to see the belief without them, and
    its errors. For an affect model, one context's labels and signals are drawn under the belief.

    Parameters
    ----------
    network
        A network with all its tables, or an affect model.
    log
        The events to replay, or an affect model's frame.
    user
        The user's id, or the context; by default, the log's first.
    mode
        "filter" uses the events so far, "smooth" all of them, and "path" the likeliest sequence.
    hide
        Variables whose columns are not read.
    targets
        The variables to draw, as in `usermodel.replay`.
    signals
        The numeric variables or columns to draw as lines; by default, up to four variables. An
        affect model also takes signals as `affect.windows` does.
    ax
        The matplotlib axes to draw on. By default a new figure is made.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Raises
    ------
    UserModelError
        If the log is empty, unreadable or lacks the user, or a name or the mode is unknown.

    Examples
    --------
    >>> from usermodel import views
    >>> network = um.load("assistant")
    >>> log = um.simulate(network, users=4, events=20, hidden=True)
    >>> ax = views.plot_timeline(network, log, hide="goal", targets="goal")
    """
    if isinstance(network, AffectModel):
        if hide or targets:
            raise UserModelError("An affect model takes no `hide` or `targets`. Drop the columns.")
        return affect_timeline(network, log, user, mode, signals, ax)
    network, events = one_user(network, log, user)
    job = ReplayJob.of(network, mode, hide, targets)
    replayed = job.run(events)
    trace = Trace.of(replayed)
    rows, lines = trace.users.rows, _numbers(trace, signals)
    times = None if trace.times is None else trace.times[rows]
    starts, ends = places(times, len(rows))
    copies = {name: CopyTrace.of(replayed, mode, name, rows) for name in trace.copied}
    series = {
        name: each.series(rows, trace.sessions[rows], _MOST_BANDS) for name, each in copies.items()
    }
    sizes = (
        len(series[name].names) if name in series else network[name].size for name in trace.targets
    )
    bands = sum(min(size, _MOST_BANDS) + 1.5 for size in sizes) + 1.8 * len(lines) + bool(lines)
    ax = axes_for(
        ax,
        11,
        1.3 + 0.21 * (bands + 4 + 0.7 * min(len(np.unique(trace.actions)), _MOST_ACTIONS + 1)),
    )
    stack = Rows(ax, starts, ends)
    for number, name in enumerate(trace.targets):
        if name in series:
            title = f"{text(name)}: {text(copies[name].state)}, by {text(network[name].per)}"
            stack.copies(title, series[name], COLOURS[number % 6])
            continue
        truth = trace.labels(name)[rows]
        _draw_belief(stack, trace, name, truth, name in job.hidden, COLOURS[number % 6])
    if lines:
        stack.heading("numbers")
    for name, values in lines.items():
        stack.line(text(name), starts, values[rows])
    if trace.action:
        actions = trace.actions[rows]
        stack.heading(text(trace.action))
        for action in (shown := _commonest(actions[actions >= 0], _MOST_ACTIONS)):
            stack.ticks(text(network.states(trace.action)[action]), actions == action, "#333333")
        if (others := (actions >= 0) & ~np.isin(actions, shown)).any():
            stack.ticks(f"{len(np.unique(actions[others]))} others", others, GREY)
    surprise, sessions = np.maximum(trace.surprise[rows], 0), trace.sessions[rows]
    highest = max(surprise.max(), _NOTABLE)
    stack.heading("events")
    if trace.has_surprise:
        stack.band(f"surprise, 0 to {highest:.1f} nats", surprise / highest, "#555555", peaks=True)
    stack.ticks("a session starts", np.unique(sessions, return_index=True)[1], VERMILION)
    label_time(ax, trace, starts, ends)
    stack.finish(whose_events(trace))
    return ax


def _draw_belief(
    stack: Rows, trace: Trace, name: str, truth: np.ndarray, hidden: bool, colour: str
) -> None:
    """A band for each of the likeliest states, and for those that are true."""
    variable, labelled = trace.network[name], truth >= 0
    states, probabilities = trace.top(name, trace.users.rows, _MOST_BANDS)
    true = truth[labelled & (truth < variable.size)]
    weights = np.append(probabilities, np.full(len(true), 2.0))
    shown = _commonest(np.append(states, true), _MOST_BANDS, weights)
    notes = [f"the likeliest {len(shown)} of {variable.size:,}"] * (
        len(shown) == _MOST_BANDS < variable.size
    )
    if labelled.any():
        notes.append("bars mark the true state" if hidden else "bars mark where it was given")
    stack.heading(text(name) + f" ({'; '.join(notes)})" * bool(notes))
    names = state_labels(variable)
    for state in sorted(shown):
        stack.band(text(names[state]), (probabilities * (states == state)).sum(axis=0), colour)
        stack.underline(truth == state)
    if hidden and labelled.any():
        stack.errors(states[0], truth)


def _numbers(trace: Trace, signals: Any) -> dict[str, np.ndarray]:
    """By the log's row, the values of the named variables or columns, or of the first cues."""
    reader, numeric = trace.reader, trace.numbers()
    if signals is None:
        return {name: numeric[name] for name in first_seen(numeric, trace.users.rows)}
    names = [signals] if isinstance(signals, str) else signals
    if not isinstance(names, list | tuple):
        raise UserModelError("`signals` takes names. Raw signals are for an affect model.")
    for name in names:
        check_choice("a signal", name, [*numeric, *reader.log.columns])
    return {
        name: numeric[name]
        if name in numeric
        else read_numbers(reader.log, name, reader.keys.decimal)
        for name in names
    }


def _commonest(values: np.ndarray, count: int, weights: np.ndarray | None = None) -> list[int]:
    distinct, numbers = np.unique(values, return_inverse=True)
    return distinct[np.argsort(-np.bincount(numbers, weights), kind="stable")[:count]].tolist()


def plot_why(
    reasons: Iterable[Reason], event: int | None = None, count: int = 12, ax: Axes | None = None
) -> Axes:
    """Draw an arrow for each piece of evidence, from the belief without it to that with it.

    Parameters
    ----------
    reasons
        What `Tracker.why` gave.
    event
        The one event to draw, such as -1 for the latest. By default all are drawn.
    count
        How many arrows to draw, at most.
    ax
        The matplotlib axes to draw on. By default a new figure is made.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Raises
    ------
    UserModelError
        If there is no evidence to draw.

    Examples
    --------
    >>> from usermodel import views
    >>> tracker = um.Tracker(um.load("assistant"), history=10)
    >>> belief = tracker.observe("ann", {"action": "preview"})
    >>> ax = views.plot_why(tracker.why("ann"))
    """
    shown: Sequence[Reason] = [each for each in reasons if event in (None, each.event)][:count]
    if not shown:
        raise UserModelError("There is no kept evidence to draw.")
    ax = axes_for(ax, 7.5, 1.1 + 0.3 * len(shown))
    for down, reason in enumerate(shown):
        colour, head = (BLUE, ">") if reason.shift >= 0 else (VERMILION, "<")
        ax.plot([reason.before, reason.after], [down, down], color=colour, lw=2.5)
        ax.plot(reason.after, down, head, color=colour, ms=8)
        ax.text(1.03, down, f"{reason.shift:+.2f}", va="center", size=9)
    labels = [text(r.label, 60) + (f"  (event {r.event})" if event is None else "") for r in shown]
    ax.set_yticks(range(len(shown)), labels, size=9)
    ax.set(xlim=(-0.02, 1.12), ylim=(len(shown) - 0.5, -0.5), xticks=np.linspace(0, 1, 6))
    ax.set_xlabel(f"P({text(shown[0].state)}), without the evidence and with it")
    return ax
