"""The learning curve, the confusion matrix and calibration."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from usermodel.affect.held_out_scores import Evaluation
from usermodel.errors import UserModelError, quote
from usermodel.model.network import Network
from usermodel.model.training import Training
from usermodel.results.scores import Scores
from usermodel.views.palette import BLUE, GREY
from usermodel.views.style import axes_for, heat_map, text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_STATES = 50


def plot_curve(fitted: Network | Training, ax: Axes | None = None) -> Axes:
    """Draw the learning curve: the objective an event, at the start of each iteration.

    Parameters
    ----------
    fitted
        A network that `usermodel.fit` gave, or its `training`.
    ax
        The matplotlib axes to draw on. By default a new figure is made.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Raises
    ------
    UserModelError
        If the network has not been fitted to a log.

    Examples
    --------
    >>> from usermodel import views
    >>> network = um.load("assistant")
    >>> log = um.simulate(network, users=4, events=20, hidden=True)
    >>> views.plot_curve(um.fit(network, log)).get_xlabel()
    'iteration'
    """
    training = fitted.training if isinstance(fitted, Network) else fitted
    if training is None:
        raise UserModelError("The network has not been fitted, so it has no learning curve.")
    ax, curve = axes_for(ax, 5, 3), np.array(training.curve) / max(training.events, 1)
    ax.plot(np.arange(len(curve)) + 1, curve, "o-" if len(curve) < 40 else "-", color=BLUE, ms=3)
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    ax.set(
        xlabel="iteration",
        ylabel="objective an event",
        title="Converged" if training.converged else "Not converged",
    )
    return ax


def _of_states(given: Scores | Evaluation) -> Scores:
    scores = given.pooled if isinstance(given, Evaluation) else given
    if scores is None or not scores.confusion:
        target = scores.target if scores else "label"
        raise UserModelError(f"{quote(target)} is a number, so it has no states to draw.")
    return scores


def plot_confusion(scores: Scores | Evaluation, ax: Axes | None = None) -> Axes:
    """For each of the 50 commonest true states, the share of its events given to each state.

    Parameters
    ----------
    scores
        What `usermodel.evaluate` or `usermodel.affect.evaluate` gave.
    ax
        The matplotlib axes to draw on. By default a new figure is made.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from usermodel import views
    >>> network = um.load("assistant")
    >>> log = um.simulate(network, users=4, events=20, hidden=True)
    >>> views.plot_confusion(um.evaluate(network, log)).get_xlabel()
    'predicted'
    """
    scores = _of_states(scores)
    totals: dict[str, int] = {}
    for true, _, events in scores.confusion:
        totals[true] = totals.get(true, 0) + events
    commonest = set(sorted(totals, key=lambda state: -totals[state])[:_MOST_STATES])
    rows = [state for state in totals if state in commonest]
    given = [cell.predicted for cell in scores.confusion if cell.true in commonest]
    columns = list(dict.fromkeys([*rows, *given]))[: _MOST_STATES + 10]
    shares = np.zeros((len(rows), len(columns)))
    for true, predicted, events in scores.confusion:
        if true in commonest and predicted in columns:
            shares[rows.index(true), columns.index(predicted)] = events / totals[true]
    ax = heat_map(ax, shares, rows, columns, "share of the row")
    cut = f" (the commonest {len(rows)} of {len(totals):,})" if len(rows) < len(totals) else ""
    ax.set(
        xlabel="predicted",
        ylabel="true" + cut,
        title=f"{text(scores.target)}: accuracy {scores.estimate('accuracy').in_words()}",
    )
    return ax


def plot_calibration(scores: Scores | Evaluation, ax: Axes | None = None) -> Axes:
    """Draw accuracy against confidence. A dot's area follows its events.

    Parameters
    ----------
    scores
        What `usermodel.evaluate` or `usermodel.affect.evaluate` gave.
    ax
        The matplotlib axes to draw on. By default a new figure is made.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from usermodel import views
    >>> network = um.load("assistant")
    >>> log = um.simulate(network, users=4, events=20, hidden=True)
    >>> views.plot_calibration(um.evaluate(network, log)).get_xlabel()
    'confidence'
    """
    scores = _of_states(scores)
    ax, (confidence, accuracy, events) = axes_for(ax, 3.6, 3.6), np.array(scores.calibration).T
    ax.plot([0, 1], [0, 1], "--", color=GREY, lw=1)
    ax.plot(confidence, accuracy, color=BLUE, lw=1)
    ax.scatter(confidence, accuracy, 10 + 250 * events / events.sum(), color=BLUE, clip_on=False)
    ax.set(xlim=(0, 1), ylim=(0, 1), xlabel="confidence", ylabel="accuracy")
    ax.set_title(f"Calibration error {scores.estimate('calibration_error').rounded()}", pad=12)
    return ax
