"""A good order in which to sum variables out of a product of factors."""

from collections.abc import Collection, Iterable, Iterator
from math import prod
from typing import NamedTuple

NOW, USER, SESSION, FIRST_COPY = range(4)  # the ages; each key of `per` has one, from the last on


class Axis(NamedTuple):
    """A variable at this event, or at the previous one of its user, session or copy."""

    size: int
    variable: int
    age: int = NOW


def in_memory_order(axes: Iterable[Axis]) -> tuple[Axis, ...]:
    """Axes from outermost to innermost. The longest is innermost, where vector loops run."""
    return tuple(sorted(set(axes), key=lambda axis: (axis.size, axis.variable, -axis.age)))


def volume(axes: Iterable[Axis]) -> int:
    return prod(axis.size for axis in axes)


def elimination_order(
    scopes: Iterable[Collection[Axis]], keep: Collection[Axis]
) -> Iterator[tuple[Axis, set[Axis]]]:
    """Each axis to sum out, with the axes of the factor that this leaves; smallest factor first."""
    neighbours: dict[Axis, set[Axis]] = {}
    for scope in scopes:
        for axis in scope:
            neighbours.setdefault(axis, set()).update(other for other in scope if other != axis)
    cost = {axis: volume(near) for axis, near in neighbours.items() if axis not in keep}
    while cost:
        axis = min(cost, key=lambda each: (cost[each], each))
        del cost[axis]
        left = neighbours.pop(axis)
        yield axis, left
        for other in left:
            neighbours[other] = (neighbours[other] | left) - {axis, other}
            if other in cost:
                cost[other] = volume(neighbours[other])
