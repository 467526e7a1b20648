"""An affect model's beliefs beside the truth, and its scores by person."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from usermodel.affect.frame import LABEL, Recordings
from usermodel.affect.held_out_scores import TITLES, Evaluation
from usermodel.affect.model import AffectModel
from usermodel.affect.ratings.model import RatingsModel
from usermodel.affect.signals.clock import SECOND, Clock
from usermodel.affect.signals.samples import Samples, SignalReader
from usermodel.argument_types import Id, TableSource
from usermodel.errors import LogError, UserModelError, check_choice
from usermodel.events.values import text_of
from usermodel.offline.replay_job import Mode
from usermodel.views.bands import Rows
from usermodel.views.palette import BLUE, COLOURS, GREY, ORANGE
from usermodel.views.style import axes_for, text
from usermodel.views.trace import places

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_CUES, _MOST_PEOPLE = 4, 60
Line = tuple[np.ndarray, np.ndarray]  # places on the x axis, and values


def affect_timeline(
    model: AffectModel,
    frame: TableSource,
    context: Id | None,
    mode: Mode,
    signals: Any,
    ax: Axes | None,
) -> Axes:
    whole = Recordings(frame, model.log)
    if not len(whole.log):
        raise LogError(f"{whole.log.name} has no rows to draw.")
    people = whole.contexts("")
    name = next(iter(people)) if context is None else text_of(context)
    check_choice("user", name, people)
    own = whole[people[name]]
    own = own[own.order()]
    beliefs = model.predict_proba(own.log, mode)
    clock = Clock(model.log)
    times = clock.column(own.log, own.keys["time"], "the frame") if "time" in own.keys else None
    rising = None if times is None else np.append(0, np.cumsum(abs(np.diff(times)))) / SECOND
    starts, ends = places(rising, len(beliefs))
    if signals is None or isinstance(signals, list | tuple) or _is_cue(signals, own):
        lines = _cue_lines(own, signals, beliefs, starts)
    else:
        lines = _raw_lines(signals, name, clock, times, starts)

    height = (5 if model.ratings else 1.7 * len(model.states)) + 1.8 * len(lines) + 4
    stack = Rows(ax := axes_for(ax, 11, 1.1 + 0.24 * height), starts, ends)
    if isinstance(model, RatingsModel):
        truth = own.numbers(own.keys[LABEL]) if LABEL in own.keys else None
        stack.heading(
            f"rating ({mode}), within one standard deviation"
            + "; dots are true" * (truth is not None)
        )
        means, spreads = model.predict(own.log, mode), model.predict_spread(own.log, mode)
        stack.number(means, spreads, np.full(len(means), np.nan) if truth is None else truth)
    else:
        stack.heading(f"belief ({mode})")
        _draw_states(stack, model.states, beliefs, own.state_numbers(model.states))
    if lines:
        stack.heading("signals")
    for title, line in lines.items():
        stack.line(text(title), *line)
    at = np.unique(np.searchsorted(starts, np.linspace(0, starts[-1], 7)))
    written: Any = at + 1 if times is None else clock.written(times[at])
    dated = hasattr(written, "strftime")
    ticks = written.strftime("%H:%M:%S\n%Y-%m-%d") if dated else [f"{n:.12g}" for n in written]
    ax.set_xticks(starts[at], ticks, size=8)
    ax.set(xlim=(0, ends[-1]), xlabel="" if dated else "row" if times is None else "seconds")
    stack.finish(f"{len(beliefs):,} rows" + f" of {text(name, 50)}" * bool(name))
    return ax


def _draw_states(
    stack: Rows, states: tuple[str, ...], beliefs: np.ndarray, truth: np.ndarray
) -> None:
    for number, state in enumerate(states):
        stack.band(text(state), beliefs[:, number], COLOURS[number % 6])
    if (truth >= 0).any():
        stack.heading("true label")
        for number, state in enumerate(states):
            stack.marks(text(state), truth == number, COLOURS[number % 6])
        stack.errors(beliefs.argmax(axis=1), truth)


def _is_cue(signals: Any, frame: Recordings) -> bool:
    return isinstance(signals, str) and signals in frame.cues


def _cue_lines(
    frame: Recordings, names: Iterable[str] | None, beliefs: np.ndarray, starts: np.ndarray
) -> dict[str, Line]:
    """The named cues, or those of different signals whose ranks go most with the belief."""
    numbers = {cue: each for cue in frame.cues if (each := frame.numbers(cue)) is not None}
    if names is None:
        by_signal: dict[str, str] = {}
        for cue in sorted(numbers, key=lambda cue: -_agreement(numbers[cue], beliefs)):
            by_signal.setdefault(cue.split("_")[0], cue)
        names = list(by_signal.values())[:_MOST_CUES]
    names = [names] if isinstance(names, str) else list(names)
    for name in names:
        check_choice("a signal", name, numbers)
    return {name: (starts, numbers[name]) for name in names}


def _agreement(numbers: np.ndarray, beliefs: np.ndarray) -> float:
    from scipy.stats import rankdata

    seen = np.isfinite(numbers)
    ranks = rankdata(numbers[seen]) - (seen.sum() + 1) / 2
    return float(np.linalg.norm(ranks @ beliefs[seen]) / (np.linalg.norm(ranks) or 1))


def _raw_lines(
    signals: Mapping[str, Any],
    context: str,
    clock: Clock,
    times: np.ndarray | None,
    starts: np.ndarray,
) -> dict[str, Line]:
    if times is None or (np.diff(times) < 0).any():
        raise UserModelError("Raw signals need a frame whose `time` is on one clock. Name cues.")
    pieces: dict[str, list[Samples]] = {}
    for owner, name, samples in SignalReader(clock, lambda name: name.lower() == "ibi").pieces(
        signals, {}
    ):
        if not context or text_of(owner.get("context", context)) == context:
            pieces.setdefault(name, []).append(samples)
    lines = {}
    for name, each in pieces.items():
        at, values = Samples.joined(each)
        if (shown := (at >= times[0]) & (at <= times[-1])).any():
            lines[name] = np.interp(at[shown], times, starts), values[shown]
    if not lines:
        raise UserModelError("The signals have no samples of this person at the frame's times.")
    return lines


def plot_people(evaluation: Evaluation, score: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw each held-out person's score beside the baselines', and the mean with its interval.

    Parameters
    ----------
    evaluation
        What `usermodel.affect.evaluate` gave.
    score
        "error", "macro_f1", "log_loss" or "rmse"; by default the first that it has.
    ax
        The matplotlib axes to draw on. By default a new figure is made.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Raises
    ------
    UserModelError
        If the evaluation has no such score.

    Examples
    --------
    >>> from usermodel import affect, views
    >>> frame = pd.DataFrame({"label": (["calm"] * 15 + ["tense"] * 15) * 4})
    >>> frame["context"] = ["ann"] * 60 + ["bob"] * 60
    >>> frame["voice"] = frame["label"].map({"calm": "soft", "tense": "loud"})
    >>> views.plot_people(affect.evaluate(frame, labels=5)).get_ylabel()
    'error'
    """
    if not isinstance(evaluation, Evaluation):
        raise UserModelError(
            f"Expected what affect.evaluate gave, not {type(evaluation).__name__}."
        )
    score = score or next(iter(evaluation.scores["model"]))
    check_choice("score", score, evaluation.scores["model"])
    table = evaluation.by_person.sort_values(score)
    people, named = np.arange(len(table)), len(table) <= _MOST_PEOPLE
    ax = axes_for(ax, 4 + 0.16 * min(len(table), _MOST_PEOPLE), 3.6)
    step = max(0.35, len(table) / 60)
    styles = zip(evaluation.scores, (BLUE, ORANGE, GREY), "o^x", strict=False)
    for number, (method, colour, marker) in enumerate(styles):
        column = score if method == "model" else f"{method}_{score}"
        style: dict[str, Any] = {"color": colour, "marker": marker, "ms": 5, "zorder": 5 - number}
        ax.plot(people, table[column], ls="", label=method, clip_on=False, **style)
        mean, place = evaluation.scores[method][score], len(table) + (number + 1) * step
        ax.plot([place, place], [mean.low, mean.high], color=colour)
        ax.plot(place, mean.value, **style)
    names = [text(name, 16) for name in table.index] if named else []
    ax.set_xticks(
        [*people[: len(names)], len(table) + 2 * step], [*names, "all"], rotation=90, size=8
    )
    ax.set(ylabel=TITLES[score], ylim=(0, None))
    ax.legend(frameon=False, ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1))
    return ax
