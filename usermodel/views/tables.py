"""Tables as heat maps, and what each state stands for."""

from __future__ import annotations

from itertools import product
from typing import TYPE_CHECKING, Literal

import numpy as np

from usermodel.errors import UserModelError, check_choice, check_count, quote
from usermodel.model.kinds import KINDS
from usermodel.model.kinds.numeric import Numeric
from usermodel.model.variable import Variable
from usermodel.views.effects import plot_effects
from usermodel.views.marks import marks_of
from usermodel.views.palette import BLUE
from usermodel.views.style import axes_for, heat_map, state_labels, text
from usermodel.views.subjects import Drawable, network_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_ROWS, _MOST_COLUMNS = 60, 60
_WIDEST = 400  # characters across a table of top values


def plot_table(
    network: Drawable,
    variable: str,
    part: Literal["table", "transition"] = "table",
    ax: Axes | None = None,
) -> Axes:
    """Draw a variable's table, with a row for each state of its parents.

    Of a large one it shows the first rows and the columns that vary most, and says so. A variable
    with terms is drawn as by `plot_effects`, and an input by its commonest values' shares.

    Parameters
    ----------
    network
        A network with all its tables.
    variable
        The variable's name.
    part
        Which of its tables to draw.
    ax
        The matplotlib axes to draw on. By default a new figure is made.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Raises
    ------
    UserModelError
        If the network is not fitted, or has no such variable or part.

    Examples
    --------
    >>> from usermodel import views
    >>> views.plot_table(um.load("assistant"), "goal").get_title()
    'goal: table'
    """
    network = network_of(network)
    network.check_fitted()
    own = network[variable]
    check_choice("part", part, own.parts or ("table", "transition")[: 1 + bool(own.previous)])
    if own.effects or own.mixture:
        return plot_effects(network, variable, ax=ax)
    if own.is_input:
        return _plot_input(own, ax)
    given, table = own.given(part), getattr(own, part)
    table = table.reshape(-1, table.shape[-1])
    combinations = zip(
        range(_MOST_ROWS), product(*(state_labels(network[name]) for name in given)), strict=False
    )
    rows = [", ".join(states) for _, states in combinations]
    kind = KINDS[own.kind]
    names = state_labels(own) or list(kind.write_row(own, table[0]))
    interest = table[: len(rows)].std(axis=0) + 1e-9 * table[0]  # ties go to the likelier
    shown = np.sort(np.argsort(-interest, kind="stable")[:_MOST_COLUMNS])
    values = table[: len(rows), shown]
    if isinstance(kind, Numeric):
        ax = axes_for(ax, 6, 1.2 + 0.25 * len(rows))
        centre, spread = kind.error_bars(values)
        ax.errorbar(centre, range(len(rows)), xerr=spread, fmt="o", color=BLUE)
        ax.set_yticks(range(len(rows)), [text(row, 44) for row in rows])
        ax.set(ylim=(len(rows) - 0.5, -0.5), xlabel=kind.table_label)
    else:
        ax = heat_map(ax, values, rows, [names[n] for n in shown], kind.table_label)
        ax.set_xlabel(text(variable, 60))
    cut = [
        f"{a} of {b:,} {what}"
        for a, b, what in zip(values.shape, table.shape, ("rows", "columns"), strict=True)
        if a < b
    ]
    note = f" ({', '.join(cut)})" if cut else ""
    ax.set_title(f"{text(variable)}: {part}{note}")
    previous = given[: len(given) - len(own.parents)]
    labels = [*(f"previous {name}" for name in previous), *own.parents]
    ax.set_ylabel(text(", ".join(labels), 60))
    return ax


def _plot_input(own: Variable, ax: Axes | None) -> Axes:
    if own.shares is None:
        raise UserModelError(f"{quote(own.name)} is an input with no shares, so it has no table.")
    shown = np.sort(np.argsort(-own.shares, kind="stable")[:_MOST_COLUMNS])
    names = state_labels(own)
    ax = heat_map(ax, own.shares[None, shown], [""], [names[n] for n in shown], "share")
    note = f" (the commonest {len(shown)} of {len(own.shares):,})" * (len(shown) < len(own.shares))
    ax.set_title(f"{text(own.name)}: shares{note}")
    return ax


def top_values(
    network: Drawable, variable: str | None = None, count: int = 5
) -> dict[str, dict[str, list[str]]]:
    """The words or states of a variable's children that most mark out each of its states.

    A child's other parents are averaged over, by the events behind each row if it was fitted.
    If the variable has terms itself, each gives the inputs' values that most raise the state.

    Parameters
    ----------
    network
        A network with all its tables.
    variable
        The variable whose states are described; by default, the goal.
    count
        How many values to list for each state and child, at most.

    Returns
    -------
    dict[str, dict[str, list[str]]]
        By state and then by child or term, the values, the most telling first.

    Raises
    ------
    UserModelError
        If the network is not fitted, or the variable has no child with states or words.

    Examples
    --------
    >>> from usermodel import views
    >>> views.top_values(um.load("assistant"), count=1)["write"]["action"]
    ['type']
    """
    return _top_values(network, variable, count, None)


def _top_values(
    network: Drawable, variable: str | None, count: int, rows: int | None
) -> dict[str, dict[str, list[str]]]:
    network = network_of(network)
    name = network.goal(variable)
    network.check_fitted()
    check_count("count", count)
    states = network.states(name)[:rows]
    marks = dict(marks_of(network, name, count, len(states)))
    if not marks:
        raise UserModelError(f"{quote(name)} has no child with states or words.")
    return {state: {key: each[n] for key, each in marks.items()} for n, state in enumerate(states)}


def plot_top(
    network: Drawable, variable: str | None = None, count: int = 5, ax: Axes | None = None
) -> Axes:
    """Draw `top_values` as a table: the top words, actions and outcomes of each state.

    Parameters
    ----------
    network
        A network with all its tables.
    variable
        The variable whose states are described; by default, the goal.
    count
        How many values to list for each state and child, at most.
    ax
        The matplotlib axes to draw on. By default a new figure is made.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Raises
    ------
    UserModelError
        If the network is not fitted, or the variable has no child with states or words.

    Examples
    --------
    >>> from usermodel import views
    >>> ax = views.plot_top(um.load("assistant"), "mood", count=2)
    """
    network = network_of(network)
    found = _top_values(network, variable, count, _MOST_ROWS)
    children = list(next(iter(found.values())))
    between = {child: "; " if ", " in child else ", " for child in children}  # a term's levels
    cells = [
        [between[child].join(text(each, 24) for each in row[child]) for child in children]
        for row in found.values()
    ]
    widths = np.array(
        [max(len(child), *(len(row[n]) for row in cells)) + 4 for n, child in enumerate(children)]
    )
    columns = max(1, int(np.searchsorted(np.cumsum(widths), _WIDEST, side="right")))
    sizes = (len(found), network[network.goal(variable)].size), (columns, len(children))
    cut = [
        f"{a} of {b:,} {what}"
        for (a, b), what in zip(sizes, ("states", "columns"), strict=True)
        if a < b
    ]
    children, widths = children[:columns], widths[:columns]
    ax = axes_for(ax, 2.2 + 0.062 * widths.sum(), 0.9 + 0.23 * len(found))
    lefts = np.cumsum(widths) - widths
    for down, row in enumerate(cells):
        ax.axhspan(down - 0.5, down + 0.5, color="#F2F2F2" if down % 2 else "white", lw=0)
        for left, cell in zip(lefts, row, strict=False):
            ax.text(left + 1, down, cell, va="center", size=8)
    ax.set_yticks(range(len(found)), list(map(text, found)), size=8.5)
    ax.set_xticks(lefts + 1, list(map(text, children)), ha="left", weight="bold")
    ax.set(xlim=(0, widths.sum()), ylim=(len(found) - 0.5, -0.5))
    ax.tick_params(length=0, labeltop=True, labelbottom=False)
    ax.spines[:].set_visible(False)
    if cut:
        ax.set_title(f"The first {' and '.join(cut)}")
    return ax
