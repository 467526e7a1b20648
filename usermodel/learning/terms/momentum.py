"""Momentum for EM on effects, which otherwise creeps where hidden variables leave much untold.

Each iteration starts from beyond where the last one ended, along its step. If the objective has
fallen there, it starts from that end after all, and the momentum builds up again from nothing.
"""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import NamedTuple

from usermodel.engine import Statistics
from usermodel.model.network import Network

_INERTIA = 3  # iterations in a row, after which a start lies half a step beyond


class Start(NamedTuple):
    """Where an iteration starts, and what the E-step found there."""

    network: Network
    statistics: Statistics
    objective: float


class Momentum:
    """For one run. Only the effects on the `moving` variables have any."""

    def __init__(self, e_step: Callable[[Network], Start], moving: Collection[str]) -> None:
        self._e_step, self._moving = e_step, moving
        self._last: tuple[Network, float] | None = None  # the end before, and the objective
        self._streak = 0

    def start_after(self, end: Network) -> Start:
        """The start of the iteration that follows the one which ended here."""
        start = None
        if self._moving and self._last and self._streak:
            before, reached = self._last
            start = self._e_step(self._beyond(before, end))
            if not start.objective >= reached:
                start, self._streak = None, 0
        start = start or self._e_step(end)
        self._streak += self._last is not None
        self._last = end, start.objective
        return start

    def _beyond(self, before: Network, end: Network) -> Network:
        share, moved = self._streak / (self._streak + _INERTIA), []
        for name in self._moving:
            if (old := before[name].coefficients) and (new := end[name].coefficients):
                weights = new.weights + share * (new.weights - old.weights)
                moved.append(replace(end[name], coefficients=replace(new, weights=weights)))
        return end.with_variables(moved)
