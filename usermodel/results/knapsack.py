"""The 0-1 knapsack problem, in whole numbers, so that no scale of values or costs is too wide.

Items are added in turn to every set that no cheaper set outdoes. A set is dropped once even the
fractional solution for the remaining items could not beat the best so far.
"""

from bisect import bisect_right
from collections.abc import Sequence
from fractions import Fraction
from itertools import accumulate

_MOST_SETS = 20_000  # past this, sets of nearly equal value are merged
_ROUNDING = 51  # costs may pass the budget by 2 ** -51 of it, so that 0.1 and 0.2 fit in 0.3


def _whole(numbers: Sequence[float]) -> list[int]:
    """The numbers, exactly, in a unit that makes all of them whole."""
    ratios = [float(number).as_integer_ratio() for number in numbers]
    unit = max(denominator for _, denominator in ratios)
    return [numerator * (unit // denominator) for numerator, denominator in ratios]


def knapsack(values: Sequence[float], costs: Sequence[float], budget: float) -> list[int]:
    """The items of the highest total value whose costs, none negative, fit the budget."""
    value_of, (*cost_of, room) = _whole(values), _whole([*costs, budget])
    room += room >> _ROUNDING
    useful = [item for item, cost in enumerate(cost_of) if value_of[item] > 0 and cost <= room]
    items = sorted(useful, key=lambda item: Fraction(cost_of[item], value_of[item]))
    spent = list(accumulate((cost_of[item] for item in items), initial=0))
    gained = list(accumulate((value_of[item] for item in items), initial=0))

    # A set is its cost, minus its value, and a bit for each position in `items` that it holds.
    sets, best_value, best = [(0, 0, 0)], 0, 0
    for position, item in enumerate(items):
        cost, value = cost_of[item], value_of[item]
        grown = [
            (c + cost, v - value, bits | 1 << position) for c, v, bits in sets if c + cost <= room
        ]
        candidates, sets, highest, rest = sorted(sets + grown), [], -1, position + 1
        step = 0 if len(candidates) <= _MOST_SETS else best_value // _MOST_SETS
        for own_cost, minus_value, bits in candidates:
            if -minus_value <= highest:
                continue
            highest = step - minus_value
            # Fill it up with the next items for as long as they fit.
            end = bisect_right(spent, spent[rest] + room - own_cost) - 1
            filled = gained[end] - gained[rest] - minus_value
            if filled > best_value:
                best_value, best = filled, bits | (1 << end) - (1 << rest)
            if end < len(items):
                left, split = room - own_cost - (spent[end] - spent[rest]), items[end]
                if filled + left * value_of[split] // cost_of[split] > best_value:
                    sets.append((own_cost, minus_value, bits))
    return sorted(item for position, item in enumerate(items) if best >> position & 1)
