"""Finding `keep` and `half_life` from how often values were kept and how often redrawn."""

from dataclasses import replace

import numpy as np

from usermodel.engine import forgetting_buckets
from usermodel.model.forgetting import Rates, log_kept
from usermodel.model.variable import Variable

# Outcomes are rows of (gap, whether the variable stepped, events kept, events redrawn).

_IMAGINED = 0.5  # events each way, which keep the estimate strictly inside its range
_START = 0.9  # w at the usual gap
_BOUNDS = [(-25.0, 4.0), (-35.0, 20.0)]  # of log(-log keep), and of log(decay a second)


def learns_forgetting(variable: Variable) -> bool:
    return "keep" in variable.auto or "half_life" in variable.auto


def started(variable: Variable, usual_gap: float) -> Variable:
    """The variable with a first guess for each `auto` that has none."""
    half_life = Rates(0.0, -np.log(_START) / usual_gap).half_life
    return replace(
        variable,
        keep=_START if variable.keep is None else variable.keep,
        half_life=float(half_life) if variable.half_life is None else variable.half_life,
    )


def prior_outcomes(variable: Variable, usual_gap: float) -> np.ndarray:
    """The outcomes of earlier fits, or else a few imagined ones."""
    gap = usual_gap if variable.half_life != np.inf else 0.0
    return variable.counts.get("forgetting", np.array([[gap, 1.0, _IMAGINED, _IMAGINED]]))


def _score(rates: np.ndarray, outcomes: np.ndarray) -> tuple[float, np.ndarray]:
    """The log-likelihood of the outcomes, and its gradient."""
    features, kept, redrawn = outcomes[:, 1::-1], outcomes[:, 2], outcomes[:, 3]
    (per_step, per_second), (stepped, gaps) = np.minimum(rates, 1e3), features.T
    lost = np.maximum(-log_kept(per_step * stepped, per_second, gaps), 1e-200)
    gone = -np.expm1(-lost)
    slope = redrawn * np.exp(-lost) / gone - kept
    return float(redrawn @ np.log(gone) - kept @ lost), slope @ features


def log_prior(variable: Variable, prior: np.ndarray) -> float:
    return _score(np.array(Rates.of(variable)), prior)[0]


def updated(variable: Variable, buckets: np.ndarray, prior: np.ndarray) -> Variable:
    """The variable with the best values of its `auto` settings, and the outcomes behind them."""
    from scipy.optimize import minimize

    counts, gaps = buckets + forgetting_buckets(prior[:, 0], prior[:, 1], prior[:, 2:])
    redrawn, stepped, _ = where = np.nonzero(counts > 1e-12)
    events = counts[where]
    outcomes = np.column_stack(
        [gaps[where] / events, stepped, events * (1 - redrawn), events * redrawn]
    )
    free, rates = (
        np.array(["keep" in variable.auto, "half_life" in variable.auto]),
        np.array(Rates.of(variable)),
    )

    def loss(logs: np.ndarray) -> tuple[float, np.ndarray]:
        rates[free] = np.exp(logs)
        score, gradient = _score(rates, outcomes)
        return -score / events.sum(), -(gradient[free] * rates[free]) / events.sum()

    bounds = np.array(_BOUNDS)[free]
    start = np.log(np.clip(rates[free], *np.exp(bounds.T)))
    options = {"ftol": 1e-14, "gtol": 1e-11}
    rates[free] = np.exp(minimize(loss, start, jac=True, bounds=bounds, options=options).x)
    return replace(
        variable,
        keep=Rates(*rates.tolist()).keep if free[0] else variable.keep,
        half_life=Rates(*rates.tolist()).half_life if free[1] else variable.half_life,
        counts={**variable.counts, "forgetting": outcomes},
    )
