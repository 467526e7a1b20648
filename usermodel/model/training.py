"""What a fitted network remembers about its fit."""

from collections.abc import Mapping
from dataclasses import dataclass

from usermodel.display import shown_by
from usermodel.model.frozen import FrozenDict


@dataclass(frozen=True, repr=False)
class Training:
    """How the fit went.

    `curve` is the objective (log-likelihood plus log prior) at the start of each iteration of the
    best run. `unlabelled` names the variables that never had a label: their states are clusters,
    not known goals. `agreement` gives, for each, the share of events on which the other restarts
    chose the same cluster as the best one. `collapsed` names the cues that have a state with no
    spread, because all its values are equal. `log_likelihood` is the mean over some of the
    log's events as a live host would see them, without labels. `digest` is a checksum of the coded
    log, by which `diagnose` knows it again.
    """

    events: int
    curve: tuple[float, ...]
    converged: bool
    restarts: int
    unlabelled: tuple[str, ...]
    agreement: Mapping[str, float]
    collapsed: tuple[str, ...] = ()
    log_likelihood: float | None = None
    digest: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "agreement", FrozenDict(self.agreement))

    _repr_html_ = shown_by("training_html")

    def __repr__(self) -> str:
        passes = f"{len(self.curve)} iteration{'s' * (len(self.curve) != 1)}"
        outcome = "converged" if self.converged else "did not converge"
        runs = f", best of {self.restarts} restarts" if self.restarts > 1 else ""
        lines = [f"Fitted to {self.events:,} events: {outcome} in {passes}{runs}."]
        for name in self.unlabelled:
            line = f'"{name}" never had a label, so its states are clusters'
            if name in self.agreement:
                line += f"; restarts agree on {self.agreement[name]:.0%} of events"
            lines.append(line + ".")
        for name in self.collapsed:
            lines.append(f'"{name}" has a state that collapsed onto a heap of equal values.')
        return "\n".join(lines)
