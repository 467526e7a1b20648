"""Contexts side by side, and the progress of their evolution."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from usermodel.errors import UserModelError, check_choice
from usermodel.model.network import Network
from usermodel.model.variable import Variable
from usermodel.views.palette import BLUE
from usermodel.views.style import axes_for, edge_labels, share_scale, text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from usermodel.affect.model import AffectModel

_MOST_CUES, _MOST_CONTEXTS, _MOST_CELLS = 10, 5, 12
_MOST_NAMES = 7  # in a line under one cue
_BETWEEN = 2.2  # rows


def _networks(model: Any, contexts: Iterable[str] | None) -> dict[str, Network]:
    if isinstance(model, Mapping):
        return dict(model)
    latest = [name for name in model.contexts if model.network_for(name) is model.network]
    names = list(contexts or latest or model.contexts[: _MOST_CONTEXTS - 1])
    for name in names:
        check_choice("a context", name, model.contexts)
    return {"(general)": model.general} | {name: model.network_for(name) for name in names}


def plot_contexts(
    model: AffectModel | Mapping[str, Network],
    contexts: Iterable[str] | None = None,
    cues: Iterable[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Observation probabilities before and after adapting: a column a context, and a band a cue.

    Parameters
    ----------
    model
        An affect model, whose general network is shown first, or a mapping from titles to networks.
    contexts
        The affect model's contexts to show: by default the latest adapted, or else the first four.
    cues
        The cues to show: by default the ten that differ most.
    ax
        The matplotlib axes to draw on. By default a new figure is made.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Raises
    ------
    UserModelError
        If a context or cue is unknown, or there is no discrete action or cue.

    Examples
    --------
    >>> from usermodel import views
    >>> network = um.load("assistant")
    >>> log = um.simulate(network, users=4, events=20, hidden=True)
    >>> ax = views.plot_contexts({"before": network, "after": um.fit(network, log)})
    """
    networks = _networks(model, contexts)
    tables: dict[str, dict[str, Any]] = {}
    for title, network in networks.items():
        for name, variable in network.variables.items():
            if variable.discrete and variable.parents and variable.role in ("action", "cue"):
                tables.setdefault(name, {})[title] = np.reshape(
                    np.asarray(variable.table), (-1, variable.size)
                )
    cues = list(cues or ())
    for name in cues:
        check_choice("a cue", name, tables)
    if not tables:
        raise UserModelError("These networks have no discrete actions or cues to compare.")
    shown = (
        cues
        or sorted(tables, key=lambda name: -_difference(list(tables[name].values())))[:_MOST_CUES]
    )
    heights = [min(max(len(each) for each in tables[name].values()), _MOST_CELLS) for name in shown]
    ax = axes_for(ax, 4.4 + 2.6 * len(networks), 1 + 0.2 * (sum(heights) + _BETWEEN * len(shown)))
    top, labels = 0.0, {}
    highest = max(each.max() for name in shown for each in tables[name].values())
    scale = share_scale(highest)
    for name, height in zip(shown, heights, strict=True):
        for left, title in enumerate(networks):
            if title in tables[name]:
                extent = (left + 0.03, left + 0.97, top + height, top)
                image = ax.imshow(
                    tables[name][title][:height],
                    cmap="Blues",
                    norm=scale,
                    extent=extent,
                    aspect="auto",
                    interpolation="nearest",
                )
                _name_columns(ax, networks[title][name], left + 0.03, top + height)
                ax.text(
                    left + 0.97,
                    top - 0.1,
                    f"weight {networks[title][name].weight:.2f}",
                    size=6.5,
                    ha="right",
                )
        network = networks[next(iter(tables[name]))]
        for row, states in zip(
            range(height), product(*map(network.states, network[name].parents)), strict=False
        ):
            labels[top + row + 0.5] = f"{text(name, 22)} | {text(', '.join(states), 22)}"
        top += height + _BETWEEN
    ax.figure.colorbar(image, ax=ax, label="probability", shrink=min(1, 20 / top), aspect=15)
    ax.set_yticks(list(labels), list(labels.values()), size=8)
    ax.set_xticks(np.arange(len(networks)) + 0.5, list(map(text, networks)))
    ax.set(
        xlim=(0, len(networks)),
        ylim=(top - 0.9, -1),
        xlabel="under each cue are its states, or the edges between its bins",
    )
    ax.tick_params(length=0, labeltop=True, labelbottom=False)
    ax.spines[:].set_visible(False)
    return ax


def _name_columns(ax: Axes, cue: Variable, left: float, bottom: float) -> None:
    """A state's name stands under it, and an edge where two bins meet."""
    binned = isinstance(cue.bins, tuple)
    names = edge_labels(cue.bins) if isinstance(cue.bins, tuple) else cue.levels
    every = -(-len(names) // (_MOST_NAMES * (1 if binned else 2)))
    staggered = not binned and len(names) > _MOST_NAMES // 2
    for number in range(0, len(names), every):
        place = left + 0.94 * (number + (1 if binned else 0.5)) / cue.size
        label = text(names[number], max(44 * every * (1 + staggered) // cue.size, 8))
        down = 0.1 + 0.55 * staggered * (number // every % 2)
        ax.text(place, bottom + down, label, size=6.5, ha="center", va="top")


def _difference(tables: list[np.ndarray]) -> float:
    alike = [table for table in tables if table.shape == tables[0].shape]
    return float(np.ptp(alike, axis=0).sum(axis=1).mean()) if len(alike) > 1 else np.inf


def plot_evolution(adapted: AffectModel | Network, ax: Axes | None = None) -> Axes:
    """Draw the best loss in each generation of an adaptation.

    Parameters
    ----------
    adapted
        What `AffectModel.adapt` or `usermodel.adapt` gave.
    ax
        The matplotlib axes to draw on. By default a new figure is made.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Raises
    ------
    UserModelError
        If nothing was evolved, which takes labels and a method that evolves.

    Examples
    --------
    >>> from usermodel import views
    >>> from usermodel.affect import AffectModel
    >>> frame = pd.DataFrame({"context": "ann", "label": ["calm"] * 20 + ["tense"] * 20})
    >>> frame["voice"] = ["soft"] * 20 + ["loud"] * 20
    >>> model = AffectModel().fit(frame)
    >>> views.plot_evolution(model.adapt(frame, "transfer", context="bob")).get_xlabel()
    'generation'
    """
    adaptation = adapted.adaptation
    if adaptation is None or not adaptation.progress:
        raise UserModelError(
            "Nothing was evolved in adapting. This plot is of a model from `adapt`, with labels "
            "and a method that evolves."
        )
    ax = axes_for(ax, 5, 3)
    ax.step(range(len(adaptation.progress)), adaptation.progress, where="post", color=BLUE)
    ax.ticklabel_format(axis="y", useOffset=False)
    ax.set(xlabel="generation", ylabel="best loss on the labels", title=text(adaptation.chosen))
    return ax
