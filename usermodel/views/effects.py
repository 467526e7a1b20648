"""What each term of a variable does: the weights of effects, and the shares of a mixture."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from usermodel.errors import UserModelError, check_choice, check_count, quote
from usermodel.model.network import Network
from usermodel.model.terms import INTERCEPT, term_name
from usermodel.model.variable import Variable
from usermodel.views.palette import BLUE, GREY, VERMILION
from usermodel.views.style import axes_for, edge_labels, heat_map, text
from usermodel.views.subjects import Drawable, network_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BARS, _MOST_TERMS, _MOST_ROWS = 90, 30, 60
_SCALES = {"discrete": "log-odds", "gaussian": "mean", "poisson": "log rate"}


def plot_effects(
    network: Drawable,
    variable: str | None = None,
    term: str | None = None,
    count: int = 6,
    ax: Axes | None = None,
) -> Axes:
    """Draw the largest weights of each term of a variable's effects, or the shares of its mixture.

    Parameters
    ----------
    network
        A network with all its numbers.
    variable
        The variable's name. By default it is the one with terms, or else the network's target.
    term
        The one term of the effects to draw, such as "skill, known". By default all are drawn.
    count
        How many weights to draw of each term, at most. The whole plot has 90 at most.
    ax
        The matplotlib axes to draw on. By default a new figure is made.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Raises
    ------
    UserModelError
        If the network is not fitted, or the variable has no terms or not that one.

    Examples
    --------
    >>> from usermodel import views
    >>> correct = {"role": "action", "states": ["no", "yes"], "effects": ["item"]}
    >>> correct["coefficients"] = {"item": {"sums": {"yes": 1.5}, "roots": {"yes": -2}}}
    >>> variables = {"item": {"role": "input"}, "correct": correct}
    >>> views.plot_effects(um.Network.from_dict({"variables": variables})).get_title()
    'correct: effects'
    """
    network = network_of(network)
    network.check_fitted()
    check_count("count", count)
    own = network[_with_terms(network) if variable is None else variable]
    if own.mixture:
        if term is not None:
            raise UserModelError(f"{quote(own.name)} is a mixture, which is drawn whole.")
        return _plot_shares(network, own, ax)
    names = list(map(term_name, (INTERCEPT, *own.effects)))
    most = _MOST_BARS // (min(len(names), _MOST_TERMS) if term is None else 1)
    by_term = dict(list(network.effects(own.name, top=min(count, most)).groupby("term")))
    check_choice("term", names[0] if term is None else term, names)
    assert own.coefficients
    sizes = dict(zip(names, np.diff(own.coefficients.sparsity.bounds), strict=True))
    shown = names if term is None else [term]
    if cut := len(shown) > _MOST_TERMS:
        largest = {name: rows["weight"].abs().max() for name, rows in by_term.items()}
        shown = sorted(names, key=lambda name: -largest.get(name, 0))[:_MOST_TERMS]
    lines = sum(1.3 + len(by_term.get(name, ())) for name in shown)
    ax, down, labels = axes_for(ax, 8, 1.2 + 0.2 * lines), 0.0, {}
    for name in shown:
        rows, down = by_term.get(name), down + 1.3
        heading = _heading(name, rows, int(sizes[name]), network)
        place: dict[str, Any] = {"transform": ax.get_yaxis_transform(), "backgroundcolor": "white"}
        ax.text(0.01, down, heading, va="center", size=8, weight="bold", **place)
        for row in () if rows is None else rows.itertuples():
            down += 1
            ax.barh(down, row.weight, 0.7, color=BLUE if row.weight >= 0 else VERMILION, zorder=4)
            parts = (text(each, 32) for each in (row.levels, row.state) if each)
            labels[down] = " \N{RIGHTWARDS ARROW} ".join(parts)
    ax.axvline(0, color=GREY, lw=0.8)
    ax.set_yticks(list(labels), list(labels.values()), size=8)
    ax.set(ylim=(down + 0.8, 0.4), xlabel=f"added to the {_SCALES.get(own.kind, 'sum')}")
    note = f" (the largest {len(shown)} of {len(names):,} terms)" * cut
    ax.set_title(f"{text(own.name)}: effects{note}")
    return ax


def _with_terms(network: Network) -> str:
    names = [name for name, each in network.variables.items() if each.effects or each.mixture]
    if len(names) == 1:
        return names[0]
    if network.target is None or network.target not in names:
        raise UserModelError("The network has no single variable with terms. Name the variable.")
    return network.target


def _heading(name: str, rows: Any, size: int, network: Network) -> str:
    if rows is None:
        return f"{text(name, 40)}: no weights"
    first, notes = rows.iloc[0], []
    if first["per"]:
        notes.append(f"per {text(first['per'], 40)}")
    if name in network and len(spread := network[name].spread) == 1:
        notes[-1] += f", which is {edge_labels(spread[:1])[0]}"
    if len(rows) < size:
        notes.append(f"the largest {len(rows)} of {size:,}")
    if not np.isnan(first["shrinkage"]):
        notes.append(f"shrinkage {edge_labels([first['shrinkage']])[0]}")
    return text(name, 40) + f" ({'; '.join(notes)})" * bool(notes)


def _plot_shares(network: Network, own: Variable, ax: Axes | None) -> Axes:
    frame, width = network.mixture(own.name), len(own.mixture) + 1
    shares = frame["share"].to_numpy().reshape(-1, width)
    # Gates that no event had keep their even shares, which would only hide the rest.
    uneven = np.flatnonzero(np.ptp(shares, axis=1) > 1e-9)
    shown = (uneven if len(uneven) else np.arange(len(shares)))[:_MOST_ROWS]
    contexts = frame.iloc[shown * width]
    rows = [" | ".join(filter(None, each)) for each in contexts[["gates", "support"]].to_numpy()]
    ax = heat_map(ax, shares[shown], rows, list(frame["term"][:width]), "share")
    axes = [", ".join(own.gates), "pairs seen" * bool(frame["support"][0])]
    ax.set_ylabel(text(" | ".join(filter(None, axes)), 60))
    note = f" ({len(rows)} of {len(shares):,} rows)" * (len(rows) < len(shares))
    ax.set_title(f"{text(own.name)}: mixture{note}")
    return ax
