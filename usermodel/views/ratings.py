"""How each context of a ratings model uses the scale."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from usermodel.affect.frame import LABEL
from usermodel.affect.ratings.chain import SHOWN, UNSHOWN
from usermodel.affect.ratings.scale import quantiles
from usermodel.views.palette import BLUE
from usermodel.views.style import axes_for, text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from usermodel.affect import RatingsModel

_MOST_CONTEXTS = 50


def plot_scales(model: RatingsModel, ax: Axes | None = None) -> Axes:
    """The expected rating by the level shown: each context's, and the latest's 90% interval."""
    ax, levels = axes_for(ax, 5.5, 3.5), model.levels
    for name in model.contexts[:_MOST_CONTEXTS]:
        chances = UNSHOWN.shares @ np.asarray(model.network_for(name)[LABEL].table)
        ax.plot(SHOWN.values, chances @ levels, color="0.75", linewidth=0.7)
    latest = [name for name in model.contexts if model.network_for(name) is model.network]
    chances = UNSHOWN.shares @ np.asarray(model.network[LABEL].table)
    low, high = (quantiles(chances, levels, share) for share in (0.05, 0.95))
    ax.fill_between(SHOWN.values, low, high, color=BLUE, alpha=0.15, linewidth=0)
    ax.plot(SHOWN.values, chances @ levels, color=BLUE, linewidth=2)
    ax.set_title(f"{text(latest[0]) if latest else 'A stranger'}, among the known contexts")
    ax.set(xlabel="level that the cues show (standard deviations)", ylabel="rating")
    return ax
