"""How well a network predicts one variable."""

from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from usermodel.display import shown_by
from usermodel.results.tally import STAGES, Tally, surprise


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
    calibration
        A bin for each tenth of confidence.
    by_events_seen
        Accuracy by the events so far in the session, or in the user's life if the target lasts that
        long.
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
    accuracy: float
    top3: float
    log_loss: float
    calibration_error: float
    baseline_accuracy: float
    baseline_log_loss: float
    calibration: tuple[Bin, ...]
    by_events_seen: tuple[Stage, ...]
    confusion: tuple[Cell, ...]
    held_out: bool
    basis: str
    columns: tuple[str, ...]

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

    _repr_html_ = shown_by("scores_html")

    def __repr__(self) -> str:
        stages = ", ".join(f"{stage.seen}: {stage.accuracy:.3f}" for stage in self.by_events_seen)
        return "\n".join(
            [
                f'Scores for "{self.target}" on {self.events:,} events',
                f"  {self.basis}",
                f"  columns used       {', '.join(self.columns) or 'none'}",
                f"  accuracy           {self.accuracy:.4f}"
                f"  (baseline {self.baseline_accuracy:.4f}, by the commonest known label)",
                f"  top-3              {self.top3:.4f}",
                f"  log-loss           {self.log_loss:.4f}"
                f"  (baseline {self.baseline_log_loss:.4f})",
                f"  calibration error  {self.calibration_error:.4f}",
                f"  accuracy by events seen  {stages}",
            ]
        )


def scores_of(tally: Tally, learnt: np.ndarray, states: tuple[str, ...], **about: Any) -> Scores:
    """`learnt` counts the labels that the baseline goes by."""
    events, (_, hits, confidence) = int(tally.labels.sum()), tally.by_confidence
    names = (*states, "(new)")
    return Scores(
        events=events,
        accuracy=float(hits.sum() / events),
        top3=float(tally.totals[0] / events),
        log_loss=float(tally.totals[1] / events),
        calibration_error=float(abs(confidence - hits).sum() / events),
        baseline_accuracy=float(tally.labels[learnt.argmax()] / events),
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
        **about,
    )


def _stage_name(number: int) -> str:
    if number == len(STAGES):
        return f"{STAGES[-1]}+"
    low, high = STAGES[number - 1] if number else 0, STAGES[number] - 1
    return str(low) if low == high else f"{low}-{high}"
