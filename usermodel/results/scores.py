"""How well a network predicts one variable."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import isfinite, nan, sqrt
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from usermodel.display import shown_by
from usermodel.engine import MOST_RANKS
from usermodel.errors import check_choice
from usermodel.model.names import loosen
from usermodel.results.bootstrap import Estimate
from usermodel.results.measures import TITLES
from usermodel.results.tally import STAGES, Moments, NumberTally, Tally, surprise

if TYPE_CHECKING:
    import pandas as pd

_SHOWN = 20  # users in a notebook, and clusters in print


class Bin(NamedTuple):
    confidence: float
    accuracy: float
    events: int


class Cell(NamedTuple):
    true: str
    predicted: str
    events: int


class Stage(NamedTuple):
    seen: str
    accuracy: float
    events: int


class Fold(NamedTuple):
    events: int
    accuracy: float | None
    log_loss: float | None
    rmse: float | None


class Match(NamedTuple):
    fold: int
    state: str
    label: str


class Baseline(NamedTuple):
    """A simple model's scores on so many `events`, and the network's `gains` over it on those."""

    method: str
    events: int
    gains: Mapping[str, Estimate]
    accuracy: float | None = None
    log_loss: float | None = None
    rmse: float | None = None


@dataclass(frozen=True, repr=False)
class Scores:
    """How well a network predicted one variable, as `evaluate` found.

    A score that does not apply to the target is None, and a number has only its `rmse`.

    Attributes
    ----------
    target
        The variable that was scored.
    events
        The number of labelled events.
    accuracy, top3
        The share of labels that were the most probable state, or among the first three.
    log_loss
        The mean of minus the label's log-probability, in nats.
    calibration_error
        The mean gap between confidence and accuracy.
    baseline_accuracy, baseline_log_loss
        The scores of always giving the labels' overall shares.
    macro_f1
        The mean F1 score of the states that were true or predicted at some event.
    hit_rate, reciprocal_rank
        The share of labels among the first 20 states, and the mean of 1 / rank, with 0 past those.
    auc
        For two states, the area under the ROC curve, over the pairs of events within a fold.
    rmse, baseline_rmse
        The root mean squared error of a number's mean, or for two states, of the second's
        probability; and that of always giving the labels' mean.
    states
        The number of the target's states, or 0 for a number.
    calibration
        A bin for each tenth of confidence.
    by_events_seen
        Accuracy by the events so far in the session, or in the user's life if the target lasts that
        long. With `per`, it is by those that named the same copies. It is empty if the `unit`
        is the row.
    confusion
        The count of each pair of true and predicted states.
    held_out, basis
        Whether the scored users were surely kept out of the fit, and that in words.
    columns
        The columns that were read as evidence.
    intervals
        Each score's 95% interval by the score's name, as (low, high). One user gives NaN.
    users, unit, resampled
        How many were scored, whether each is a "user", a "session" or a "row", and what the
        intervals resample, in words.
    by_user
        A pandas table of each user's events and scores.
    by_fold
        Each fold's events and scores, if there are several.
    strong_baseline
        A simple model that was fitted beside the network: its `method`, its `accuracy` and
        `log_loss` or its `rmse` on so many `events`, and the network's paired `gains` over it.
    ari, nmi
        For clusters, the adjusted Rand index and the normalised mutual information with the labels.
    matching
        For clusters, the label that each state stands for in each fold.
    fitted_before
        Whether the network had been fitted before it was given, perhaps to these events.
    new_labels
        The number of scored events whose label the network had no state for.
    notes
        In words, any new labels, and why there is no AUC or a score has no interval.

    Examples
    --------
    >>> network = um.load("assistant")
    >>> log = um.simulate(network, users=10, events=20, hidden=True)
    >>> scores = um.evaluate(network, log)
    >>> scores.target, scores.events, scores.held_out
    ('goal', 200, False)
    """

    target: str
    events: int
    accuracy: float | None = None
    top3: float | None = None
    log_loss: float | None = None
    calibration_error: float | None = None
    baseline_accuracy: float | None = None
    baseline_log_loss: float | None = None
    calibration: tuple[Bin, ...] = ()
    by_events_seen: tuple[Stage, ...] = ()
    confusion: tuple[Cell, ...] = ()
    held_out: bool = False
    basis: str = ""
    columns: tuple[str, ...] = ()
    macro_f1: float | None = None
    hit_rate: float | None = None
    reciprocal_rank: float | None = None
    auc: float | None = None
    rmse: float | None = None
    baseline_rmse: float | None = None
    states: int = 0
    intervals: Mapping[str, tuple[float, float]] = field(default_factory=dict, hash=False)
    users: int = 0
    unit: str = "user"
    resampled: str = ""
    by_user: "pd.DataFrame | None" = field(default=None, compare=False)
    by_fold: tuple[Fold, ...] = ()
    strong_baseline: Baseline | None = field(default=None, hash=False)
    ari: float | None = None
    nmi: float | None = None
    matching: tuple[Match, ...] = ()
    fitted_before: bool = False
    new_labels: int = 0
    notes: tuple[str, ...] = ()

    def estimate(self, name: str) -> Estimate:
        """One score with its interval.

        Parameters
        ----------
        name
            The score's field, such as "accuracy".

        Returns
        -------
        Estimate
            Its `value`, `low` and `high`. `in_words()` rounds them as the interval justifies.

        Examples
        --------
        >>> network = um.load("assistant")
        >>> log = um.simulate(network, users=10, events=20, hidden=True)
        >>> value, low, high = um.evaluate(network, log).estimate("log_loss")
        >>> low < value < high
        True
        """
        check_choice("name", name, (each for each in TITLES if getattr(self, each) is not None))
        return Estimate(getattr(self, name), *self.intervals.get(name, (nan, nan)))

    def to_dict(self) -> dict[str, Any]:
        """The scores as plain data, ready for JSON.

        Returns
        -------
        dict
            Each field by name, with the tables as lists of dicts, and None in place of NaN.

        Examples
        --------
        >>> network = um.load("assistant")
        >>> log = um.simulate(network, users=10, events=20, hidden=True)
        >>> um.evaluate(network, log).to_dict()["events"]
        200
        """
        rows = [] if self.by_user is None else self.by_user.reset_index().to_dict("records")
        return dict(plain(vars(self) | {"by_user": rows})) | {"columns": self.columns}

    _with_plots = shown_by("scores_html")

    def _repr_html_(self) -> Any:
        """A number's scores have nothing to plot, so they are shown as text."""
        if not self.states:
            return None
        if self.by_user is None:
            return self._with_plots()
        table = self.by_user.to_html(max_rows=_SHOWN, float_format="{:.2f}".format, border=0)
        return f"{self._with_plots()}<details><summary>By {self.unit}</summary>{table}</details>"

    def __repr__(self) -> str:
        lines = [f'Scores for "{self.target}" on {self.events:,} events', self.basis]
        lines += [
            self.resampled,
            *self.notes,
            f"columns used       {', '.join(self.columns) or 'none'}",
        ]
        usual = {"accuracy": ", by the commonest known label", "rmse": ", by the mean"}
        idle = {"hit_rate": self.states <= MOST_RANKS, "reciprocal_rank": self.states <= 2}
        for name, title in TITLES.items():
            if getattr(self, name) is not None and not idle.get(name):
                estimate, beside = self.estimate(name), ""
                if (baseline := getattr(self, f"baseline_{name}", None)) is not None:
                    beside = f"  (baseline {estimate.rounded(baseline)}{usual.get(name, '')})"
                lines.append(f"{title:19}{estimate.in_words()}{beside}")
        return "\n  ".join(filter(None, [*lines, *self._baseline_lines(), *self._table_lines()]))

    def _baseline_lines(self) -> list[str]:
        if not (strong := self.strong_baseline):
            return []
        sample = f", on a sample of {strong.events:,} events" * (strong.events < self.events)
        return [f"strong baseline    {strong.method}{sample}"] + [
            f"  {TITLES[name]:17}{self.estimate(name).rounded(getattr(strong, name))}"
            f"  (the network gains {gain.in_words()})"
            for name, gain in strong.gains.items()
        ]

    def _table_lines(self) -> list[str]:
        main = "accuracy" if self.states else "rmse"
        rounded = self.estimate(main).rounded
        matches = [f"{each.state}: {each.label}" for each in self.matching if each.fold == 1]
        tables = {
            f"{TITLES[main]} by fold": [rounded(getattr(fold, main)) for fold in self.by_fold],
            "accuracy by events seen": [f"{s.seen}: {s.accuracy:.2f}" for s in self.by_events_seen],
            "states stand for" + " (first fold)" * bool(self.by_fold): matches[:_SHOWN]
            + ["..."] * (len(matches) > _SHOWN),
        }
        return [f"{title}  {', '.join(cells)}" for title, cells in tables.items() if cells]


def plain(given: Any) -> Any:
    """Results as the dicts, lists, text, numbers and None that JSON has."""
    if isinstance(given, float):
        return given if isfinite(given) else None
    if given is None or isinstance(given, str | int):
        return given
    if isinstance(given, Scores):
        return given.to_dict()
    if isinstance(given, Mapping):
        return {key: plain(each) for key, each in given.items()}
    if hasattr(given, "_asdict"):
        return plain(given._asdict())
    return [plain(each) for each in given] if isinstance(given, list | tuple) else str(given)


def scores_of_number(tally: NumberTally, learnt: Moments, **about: Any) -> Scores:
    """`learnt` is of the labels that the baseline goes by."""
    return Scores(
        events=tally.labels.count,
        rmse=sqrt(tally.squared_error / tally.labels.count),
        baseline_rmse=tally.labels.rms_from(learnt.mean),
        **about,
    )


def scores_of(
    tally: Tally,
    learnt: np.ndarray,
    states: tuple[str, ...],
    shares: np.ndarray | None = None,
    **about: Any,
) -> Scores:
    """`learnt` counts the labels that the baseline goes by. It gives them their `shares`."""
    shares = learnt / learnt.sum() if shares is None else shares
    events, (_, hits, confidence) = int(tally.labels.sum()), tally.by_confidence
    names, ranks = (*states, "(new)"), tally.by_rank / events
    return Scores(
        events=events,
        states=len(states),
        accuracy=float(hits.sum() / events),
        top3=float(tally.by_rank[:3].sum() / events),
        hit_rate=float(tally.by_rank.sum() / events),
        reciprocal_rank=float(ranks @ (1 / np.arange(1, len(ranks) + 1))),
        macro_f1=_macro_f1(tally),
        log_loss=tally.log_loss / events,
        calibration_error=float(abs(confidence - hits).sum() / events),
        baseline_accuracy=float(tally.labels[learnt[:-1].argmax()] / events),
        baseline_log_loss=float(tally.labels @ surprise(shares) / events),
        calibration=tuple(
            Bin(c / n, h / n, int(n)) for n, h, c in tally.by_confidence.T.tolist() if n
        ),
        by_events_seen=tuple(
            Stage(_stage_name(stage), h / n, int(n))
            for stage, (n, h) in enumerate(tally.by_stage.T.tolist())
            if n
        ),
        confusion=tuple(
            Cell(names[a], names[b], n) for (a, b), n in sorted(tally.confusion.items())
        ),
        **_of_two_states(tally, learnt),
        **about,
    )


def _macro_f1(tally: Tally) -> float:
    """Each different new label is a class of its own, with a score of 0."""
    true, predicted = np.array(list(tally.confusion)).T
    events, size = np.array(list(tally.confusion.values())), len(tally.labels) - 1
    hits = np.bincount(predicted, events * (true == predicted), size)
    both = tally.labels[:-1] + np.bincount(predicted, events, size)
    scores = 2 * hits[both > 0] / both[both > 0]
    return float(scores.sum() / (len(scores) + len(set(map(loosen, tally.new)))))


def _of_two_states(tally: Tally, learnt: np.ndarray) -> dict[str, Any]:
    first, second = tally.ranked.counts.sum(axis=1).tolist()
    if not (events := first + second):
        return {}
    share = learnt[1] / max(learnt[:2].sum(), 1)
    return {
        "auc": tally.ranked.auc(),
        "rmse": sqrt(tally.squared_error / events),
        "baseline_rmse": sqrt((first * share**2 + second * (1 - share) ** 2) / events),
    }


def _stage_name(number: int) -> str:
    if number == len(STAGES):
        return f"{STAGES[-1]}+"
    low, high = STAGES[number - 1] if number else 0, STAGES[number] - 1
    return str(low) if low == high else f"{low}-{high}"
