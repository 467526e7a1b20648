"""What the plots share: their axes, their labels, and the heat map."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from usermodel.extras import need
from usermodel.model.variable import Variable

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def axes_for(ax: Axes | None, width: float, height: float) -> Axes:
    """The given axes, or new ones of this size in inches."""
    if ax is None:
        ax = need("matplotlib.pyplot", "plots").subplots(
            figsize=(width, height), layout="constrained"
        )[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def text(value: object, limit: int = 28) -> str:
    """A user's text as a label: on one line, cut in the middle, and never read as mathematics."""
    shown = "".join(c if c.isprintable() else " " for c in str(value))
    if len(shown) > limit:
        shown = shown[: limit // 2] + "\N{HORIZONTAL ELLIPSIS}" + shown[-(limit // 2 - 1) :]
    return shown.replace("$", r"\$")


def edge_labels(edges: Sequence[float]) -> list[str]:
    """With three digits, or as many more as tell the edges apart."""
    for digits in range(3, 17):
        labels = [f"{float(f'{edge:.{digits}g}'):.12g}" for edge in edges]
        if len(set(labels)) == len(set(edges)):
            break
    return labels


def state_labels(variable: Variable) -> list[str]:
    """The states' names. A bin whose name does not say its range has that too."""
    names = list(variable.levels)
    if not isinstance(variable.bins, tuple) or names[0].startswith("below "):
        return names
    edges = edge_labels(variable.bins)
    ranges = [f"below {edges[0]}", *map(" to ".join, pairwise(edges)), f"from {edges[-1]}"]
    return [f"{name}: {span}" for name, span in zip(names, ranges, strict=False)] + names[
        len(ranges) :
    ]


def share_scale(highest: float) -> Any:
    """From shares to colours, such that small ones still show."""
    return need("matplotlib.colors", "plots").PowerNorm(0.6, 0, max(highest, 1e-12))


def heat_map(
    ax: Axes | None, values: np.ndarray, rows: Sequence[str], columns: Sequence[str], what: str
) -> Axes:
    """Shares from 0 up, with their numbers where there is room."""
    height, width = values.shape
    cell = 0.45 if values.size <= 200 and width <= 16 else 0.17
    ax = axes_for(ax, 3.8 + cell * width, 2 + min(cell, 0.3) * height)
    scale = share_scale(values.max())
    image = ax.imshow(values, cmap="Blues", norm=scale, aspect="auto", interpolation="nearest")
    size = 9 if cell > 0.2 else 7.5
    ax.set_xticks(
        range(width),
        list(map(text, columns)),
        rotation=90 if width > 16 else 40,
        ha="center" if width > 16 else "right",
        size=size,
    )
    ax.set_yticks(range(height), [text(row, 44) for row in rows], size=size)
    for (row, column), value in np.ndenumerate(values) if cell > 0.2 else ():
        colour = "white" if scale(value) > 0.6 else "black"
        ax.text(column, row, f"{value:.2f}", ha="center", va="center", size=8, color=colour)
    ax.figure.colorbar(image, ax=ax, label=what, shrink=min(1, 12 / height), aspect=15)
    return ax
