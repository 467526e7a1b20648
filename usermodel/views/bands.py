"""The rows of a timeline: bands, ticks and lines over one axis of time."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from usermodel.views.copies import Series
from usermodel.views.palette import BLUE, VERMILION
from usermodel.views.style import edge_labels, text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_STEPS = 2000


class Rows:
    """Stacks labelled rows of height 1 down the axes."""

    def __init__(self, ax: Axes, starts: np.ndarray, ends: np.ndarray) -> None:
        """Events that are too close to tell apart share a step, which has their mean."""
        self.ax, self.starts = ax, starts
        self.cells = (starts / (ends[-1] or 1) * _MOST_STEPS).astype(int)
        self.firsts = np.flatnonzero(np.diff(self.cells, prepend=-1))
        lasts = np.maximum.reduceat(ends, self.firsts)
        self.edges = np.column_stack([starts[self.firsts], lasts, lasts]).ravel()
        self.labels: dict[float, str] = {}
        self.down = 0.0

    def heading(self, title: str) -> None:
        self.down += 1.1
        self.ax.text(0, self.down - 0.25, title, size=8.5, weight="bold")

    def band(self, label: str, heights: np.ndarray, colour: str, peaks: bool = False) -> None:
        """The band begins at the first height that is not NaN."""
        known, heights = ~np.isnan(heights), np.nan_to_num(heights)
        counts = np.maximum(np.add.reduceat(known, self.firsts), 1)
        means = np.add.reduceat(heights, self.firsts) / counts
        heights = np.maximum.reduceat(heights, self.firsts) if peaks else means
        floor, steps = self.down + 0.95, np.column_stack([heights, heights, 0 * heights]).ravel()
        since = self.starts[known.argmax()] / self.edges[-1]
        self.ax.axhspan(floor - 0.9, floor, since, color="#F2F2F2", lw=0, zorder=0)
        self.ax.fill_between(
            self.edges, floor, floor - 0.9 * steps, color=colour, lw=0, step="post"
        )
        self._label(label, 1)

    def underline(self, at: np.ndarray) -> None:
        """A dark bar along the foot of the last band, at the chosen events."""
        self._bars(at, self.down - 0.2, 0.2, "#111111")

    def copies(self, title: str, series: Series, colour: str) -> None:
        shown, total = len(series.names), series.total
        self.heading(title + f" (the {shown} most named of {total:,})" * (shown < total))
        for name, heights in zip(series.names, series.probabilities, strict=True):
            self.band(text(name), heights, colour)

    def ticks(self, label: str, at: np.ndarray, colour: str) -> None:
        shown = self.starts[at][np.unique(self.cells[at], return_index=True)[1]]
        self.ax.vlines(shown, self.down + 0.1, self.down + 0.6, color=colour, lw=0.8)
        self._label(label, 0.7)

    def marks(self, label: str, at: np.ndarray, colour: str) -> None:
        """A bar over each chosen event, which stays in sight however brief it is."""
        self._bars(at, self.down + 0.1, 0.5, colour)
        self._label(label, 0.7)

    def _bars(self, at: np.ndarray, top: float, height: float, colour: str) -> None:
        edges = self.edges.reshape(-1, 3)[np.maximum.reduceat(at, self.firsts)]
        spans = list(zip(edges[:, 0], edges[:, 1] - edges[:, 0], strict=True))
        self.ax.broken_barh(spans, (top, height), color=colour, lw=0.5)

    def errors(self, guesses: np.ndarray, truth: np.ndarray) -> None:
        """A row that marks the labelled events at which the likeliest state is another."""
        wrong = (truth >= 0) & (guesses != truth)
        self.marks(f"wrong: {wrong.sum() / (truth >= 0).sum():.0%}", wrong, "#333333")

    def line(self, label: str, places: np.ndarray, values: np.ndarray) -> None:
        """Values scaled to the row, whose range is written beside it."""
        values, height = np.where(np.isfinite(values), values, np.nan), 1.8
        self.ax.axhspan(
            self.down + 0.05, self.down + height - 0.05, color="#F2F2F2", lw=0, zorder=0
        )
        if not np.isnan(values).all():
            low, high = np.nanmin(values), np.nanmax(values)
            shares = (values - low) / (high - low or 1)
            floor = self.down + height - 0.15
            gaps = np.pad(np.isnan(values), 1, constant_values=True)
            downs, alone = floor - (height - 0.3) * shares, list(gaps[:-2] & gaps[2:])
            self.ax.plot(places, downs, ".-", color="#333333", lw=0.7, ms=2, markevery=alone)
            label += "\n" + " to ".join(edge_labels(sorted({low, high})))
        self._label(label, height)

    def number(self, means: np.ndarray, spreads: np.ndarray, truth: np.ndarray) -> None:
        """An estimate as a line within its spread, and a dot at each true value."""
        height, reach = 5, np.concatenate([means - spreads, means + spreads, truth])
        low, high = np.nanmin(reach), np.nanmax(reach)

        def down(values: np.ndarray) -> np.ndarray:
            return np.asarray(
                self.down + 0.2 + (height - 0.4) * (high - values) / (high - low or 1)
            )

        self.ax.axhspan(self.down, self.down + height, color="#F2F2F2", lw=0, zorder=0)
        self.ax.fill_between(
            self.starts, down(means - spreads), down(means + spreads), color=BLUE, alpha=0.25, lw=0
        )
        self.ax.plot(self.starts, down(means), color=BLUE)
        self.ax.plot(self.starts, down(truth), ".", color=VERMILION, ms=4)
        marked = np.linspace(low, high, 3)
        self.labels |= dict(zip(down(marked), edge_labels(marked.tolist()), strict=True))
        self.down += height

    def finish(self, title: str) -> None:
        self.ax.set_yticks(list(self.labels), list(self.labels.values()), size=8)
        self.ax.set_ylim(self.down + 0.2, 0)
        self.ax.tick_params(axis="y", length=0)
        self.ax.spines["left"].set_visible(False)
        self.ax.set_title(title)

    def _label(self, label: str, height: float) -> None:
        self.labels[self.down + height / 2], self.down = label, self.down + height
