"""The network over two events, coloured by role."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from usermodel.extras import need
from usermodel.model.graphs import above, generations, two_slice_graph
from usermodel.model.network import Network
from usermodel.model.variable import Variable
from usermodel.views.palette import BLUE, BY_ROLE, GREY, VERMILION
from usermodel.views.style import axes_for, text
from usermodel.views.subjects import Drawable, network_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ROW = 7  # variables side by side, at most
_LOOKS = {  # by the kind of arc
    "parent": (GREY, "-"),
    "input": (GREY, "-"),
    "per": (GREY, ":"),
    "previous": (VERMILION, "-"),
    "kept": (VERMILION, "--"),
    "past": (BLUE, ":"),
}


def _places(network: Network) -> dict[str, tuple[float, float]]:
    """(Across, down) for each variable: below its parents, and near them."""
    levels = generations(network.variables)
    places: dict[str, tuple[float, float]] = {}
    widest, down = min(max(map(len, levels)), _ROW), 0.0
    for names in levels:
        names.sort(
            key=lambda name: np.mean([places[each][0] for each in above(network[name])] or [0])
        )
        for row in np.array_split(np.array(names, object), -(-len(names) // _ROW)):
            places |= {name: ((n + 0.5) * widest / len(row), down) for n, name in enumerate(row)}
            down += 1
    return places


def _detail(variable: Variable) -> str:
    if variable.past:
        return text(variable.past, 18)
    if variable.waits:
        return "wait for next event"
    if variable.states:
        return f"{variable.size:,} states"
    return "states open" if variable.discrete else variable.kind


def _lines(network: Network, variable: Variable, in_full: bool) -> list[str]:
    role = f"{variable.role}, per {text(variable.per, 12)}" if variable.per else variable.role
    if not in_full:
        return [text(variable.name, 15), role]
    groups = enumerate(network.held_together, start=1)
    group = "".join(f", group {number}" for number, names in groups if variable.name in names)
    return [text(variable.name, 15), role, _detail(variable) + group]


def plot_network(network: Drawable, ax: Axes | None = None) -> Axes:
    """Draw the network over two events, with its variables coloured by role.

    Arcs within an event are grey. Those from the previous are red, and dashed if only kept.
    Inputs are white. A dotted blue arc leads to what derives from a variable's past.
    A variable with `per` has a shadow. Those that `approximate` holds together name their group.

    Parameters
    ----------
    network
        The network, which need not be fitted.
    ax
        The matplotlib axes to draw on. By default a new figure is made.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Raises
    ------
    UserModelError
        If `network` is not a `Network`.

    Examples
    --------
    >>> from usermodel import views
    >>> views.plot_network(um.load("assistant")).get_title()
    'assistant'
    """
    network = network_of(network)
    places = _places(network)
    width, height = np.max(list(places.values()), axis=0) + np.array([0.9, 1])
    steps = 2 if any(each.lasting or each.past for each in network.variables.values()) else 1
    ax, boxes = axes_for(ax, min(max(1.2 * width * steps, 5.5), 17), 0.9 + 0.85 * height), {}
    for step in range(steps):
        for name, (across, down) in places.items():
            variable = network[name]
            box: dict[str, Any] = {
                "boxstyle": "round,pad=0.3",
                "fc": BY_ROLE[variable.role],
                "ec": "black",
                "lw": 0.6,
            }
            if variable.per:  # a pile of cards
                shadow = need("matplotlib.patheffects", "plots").withSimplePatchShadow
                box["path_effects"] = [shadow((3, -3), "#555555", 0.6)]
            label = "\n".join(_lines(network, variable, in_full=step == steps - 1))
            boxes[name, step] = ax.text(
                across + step * width,
                down,
                label,
                ha="center",
                va="center",
                size=7.5,
                bbox=box,
                zorder=3,
            )

    def arrow(
        source: tuple[str, int], target: tuple[str, int], bend: float, colour: str, style: str
    ) -> None:
        ends = {"patchA": boxes[source].get_bbox_patch(), "patchB": boxes[target].get_bbox_patch()}
        look = {
            "arrowstyle": "-|>",
            "color": colour,
            "ls": style,
            "lw": 1,
            "connectionstyle": f"arc3,rad={bend}",
        }
        ax.annotate(
            "",
            boxes[target].get_position(),
            boxes[source].get_position(),
            arrowprops=look | ends,
            zorder=2,
        )

    for source, target, kind in two_slice_graph(network.variables).edges(data="kind"):
        held_between_steps = kind == "kept" and network[target[0]].previous
        if target in boxes and not held_between_steps:
            adjacent = places[target[0]][1] - places[source[0]][1] == 1
            bend = -0.6 / width if source[1] < target[1] else 0.25 * (not adjacent)
            arrow(source, target, bend, *_LOOKS[kind])
    for step, title in enumerate(("previous event", "this event") if steps == 2 else ()):
        ax.text((step + 0.5) * width - 0.2, -0.85, title, ha="center", size=9, color="#444444")
    ax.set(xlim=(-0.1, steps * width - 0.3), ylim=(height - 0.4, -1.1 if steps == 2 else -0.6))
    ax.set_title(text(network.name, 60) + " (approximate)" * bool(network.approximate))
    ax.set_axis_off()
    return ax
