"""How well a network predicts one variable."""

from dataclasses import asdict, dataclass
from math import sqrt
from typing import Any, NamedTuple

import numpy as np

from usermodel.display import shown_by
from usermodel.engine import MOST_RANKS
from usermodel.model.names import loosen
from usermodel.results.tally import STAGES, Moments, NumberTally, Tally, surprise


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
        For two states, the area under the ROC curve.
    rmse, baseline_rmse
        The root mean squared error of a number's mean, or for two states, of the second's
        probability; and that of always giving the labels' mean.
    states
        The number of the target's states, or 0 for a number.
    calibration
        A bin for each tenth of confidence.
    by_events_seen
        Accuracy by the events so far in the session, or in the user's life if the target lasts that
        long. With `per`, it is by those that named the same copies.
    confusion
        The count of each pair of true and predicted states.
    held_out, basis
        Whether the scored users were surely kept out of the fit, and that in words.
    columns
        The columns that were read as evidence.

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

    def to_dict(self) -> dict[str, Any]:
        """The scores as plain data, ready for JSON.

        Returns
        -------
        dict
            Each field by name, with the tables as lists of dicts.

        Examples
        --------
        >>> network = um.load("assistant")
        >>> log = um.simulate(network, users=10, events=20, hidden=True)
        >>> um.evaluate(network, log).to_dict()["events"]
        200
        """
        tables = ("calibration", "by_events_seen", "confusion")
        return asdict(self) | {key: [row._asdict() for row in getattr(self, key)] for key in tables}

    _with_plots = shown_by("scores_html")

    def _repr_html_(self) -> Any:
        """A number's scores have nothing to plot, so they are shown as text."""
        return self._with_plots() if self.states else None

    def __repr__(self) -> str:
        many = self.states > MOST_RANKS
        figures = (
            ("accuracy", self.accuracy, self.baseline_accuracy, ", by the commonest known label"),
            ("top-3", self.top3, None, ""),
            (f"hit rate at {MOST_RANKS}", self.hit_rate if many else None, None, ""),
            ("reciprocal rank", self.reciprocal_rank if self.states > 2 else None, None, ""),
            ("macro-F1", self.macro_f1, None, ""),
            ("AUC", self.auc, None, ""),
            ("RMSE", self.rmse, self.baseline_rmse, ", by the mean"),
            ("log-loss", self.log_loss, self.baseline_log_loss, ""),
            ("calibration error", self.calibration_error, None, ""),
        )
        lines = [
            f'Scores for "{self.target}" on {self.events:,} events',
            self.basis,
            f"columns used       {', '.join(self.columns) or 'none'}",
        ]
        for name, figure, baseline, how in figures:
            if figure is not None:
                beside = "" if baseline is None else f"  (baseline {baseline:.4f}{how})"
                lines.append(f"{name:19}{figure:.4f}{beside}")
        if stages := [f"{stage.seen}: {stage.accuracy:.3f}" for stage in self.by_events_seen]:
            lines.append(f"accuracy by events seen  {', '.join(stages)}")
        return "\n  ".join(lines)


def scores_of_number(tally: NumberTally, learnt: Moments, **about: Any) -> Scores:
    """`learnt` is of the labels that the baseline goes by."""
    return Scores(
        events=tally.labels.count,
        rmse=sqrt(tally.squared_error / tally.labels.count),
        baseline_rmse=tally.labels.rms_from(learnt.mean),
        **about,
    )


def scores_of(tally: Tally, learnt: np.ndarray, states: tuple[str, ...], **about: Any) -> Scores:
    """`learnt` counts the labels that the baseline goes by."""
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
        baseline_log_loss=float(tally.labels @ surprise(learnt / learnt.sum()) / events),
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
