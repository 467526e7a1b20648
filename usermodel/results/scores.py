"""How well a network predicts one variable."""

from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

LEAST_PROBABILITY = 1e-15  # in the log-loss, so that one certain miss leaves it finite
_STAGES = np.array([1, 2, 3, 4, 5, 6, 11, 21, 51, 101])


class Outcomes(NamedTuple):
    """For each scored event: the true state's probability and rank from 0, the top probability,
    how many events had been seen, and the baseline's probability and hit."""

    probability: np.ndarray
    rank: np.ndarray
    confidence: np.ndarray
    seen: np.ndarray
    baseline_probability: np.ndarray
    baseline_hit: np.ndarray


class Bin(NamedTuple):
    confidence: float
    accuracy: float
    events: int


class Stage(NamedTuple):
    seen: str
    accuracy: float
    events: int


def _log_loss(probabilities: np.ndarray) -> float:
    return float(-np.log(np.clip(probabilities, LEAST_PROBABILITY, 1)).mean()) + 0.0


@dataclass(frozen=True, repr=False)
class Scores:
    """Scores over `events` labelled events.

    `calibration` has a bin for each tenth of confidence, and `calibration_error` is the mean gap
    between confidence and accuracy. `by_events_seen` counts within a session, or within a user if
    the target lasts that long. The baseline always gives the labels' overall shares. `held_out` is
    True only if the scored users were kept out of the fit; `basis` says so in words.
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
    held_out: bool
    basis: str
    columns: tuple[str, ...]

    @classmethod
    def of(cls, outcomes: Outcomes, **about: Any) -> "Scores":
        hit, confidence = outcomes.rank == 0, outcomes.confidence
        tenths = np.minimum((confidence * 10).astype(int), 9)
        bins = [
            Bin(float(confidence[some].mean()), float(hit[some].mean()), int(some.sum()))
            for some in (tenths == tenth for tenth in np.unique(tenths))
        ]
        stages = np.searchsorted(_STAGES, outcomes.seen, side="right")
        return cls(
            events=len(hit),
            accuracy=float(hit.mean()),
            top3=float((outcomes.rank < 3).mean()),
            log_loss=_log_loss(outcomes.probability),
            calibration_error=sum(abs(b.confidence - b.accuracy) * b.events for b in bins)
            / len(hit),
            baseline_accuracy=float(outcomes.baseline_hit.mean()),
            baseline_log_loss=_log_loss(outcomes.baseline_probability),
            calibration=tuple(bins),
            by_events_seen=tuple(
                Stage(_stage_name(n), float(hit[stages == n].mean()), int((stages == n).sum()))
                for n in np.unique(stages)
            ),
            **about,
        )

    def to_dict(self) -> dict[str, Any]:
        tables = ("calibration", "by_events_seen")
        return asdict(self) | {key: [row._asdict() for row in getattr(self, key)] for key in tables}

    def __repr__(self) -> str:
        stages = ", ".join(f"{stage.seen}: {stage.accuracy:.3f}" for stage in self.by_events_seen)
        return "\n".join(
            [
                f'Scores for "{self.target}" on {self.events:,} events',
                f"  {self.basis}",
                f"  columns used       {', '.join(self.columns) or 'none'}",
                f"  accuracy           {self.accuracy:.4f}"
                f"  (majority baseline {self.baseline_accuracy:.4f})",
                f"  top-3              {self.top3:.4f}",
                f"  log-loss           {self.log_loss:.4f}"
                f"  (baseline {self.baseline_log_loss:.4f})",
                f"  calibration error  {self.calibration_error:.4f}",
                f"  accuracy by events seen  {stages}",
            ]
        )


def _stage_name(number: int) -> str:
    if number == len(_STAGES):
        return f"{_STAGES[-1]}+"
    low, high = _STAGES[number - 1] if number else 0, _STAGES[number] - 1
    return str(low) if low == high else f"{low}-{high}"
