"""Deciding, from how often each variable is observed, whether it is an axis or an index."""

from collections.abc import Mapping
from enum import IntEnum

from usermodel.model.elimination import volume
from usermodel.model.structure import Structure

_CHEAP = 500  # numbers touched an event, below which one program for all events is the faster
_SLACK = 3
MOST_GENERAL = 2**22  # numbers touched an event, past which no program for all events is made


class ObservationPattern(IntEnum):
    NEVER = 0  # an axis; a leaf is left out
    SOMETIMES = 1  # an axis, multiplied by an indicator where it is observed
    SWITCHES = 2  # an index where it is observed and an axis where not, by separate programs
    ALWAYS = 3  # an index


def choose_patterns(
    structure: Structure, shares: Mapping[int, float], allowance: float = 0.0
) -> tuple[ObservationPattern, ...]:
    """Each variable's pattern, given the share of events at which it is observed.

    `allowance` is what planning a program for each pattern would cost, in numbers an event.
    """
    patterns = [ObservationPattern.NEVER] * len(structure.families)
    for variable, share in shares.items():
        if share > 0:
            patterns[variable] = (
                ObservationPattern.ALWAYS if share == 1 else ObservationPattern.SOMETIMES
            )
    partly = [v for v in structure.inner if patterns[v] == ObservationPattern.SOMETIMES]
    for variable in (v for v in partly if structure.families[v].input):
        patterns[variable] = ObservationPattern.SWITCHES  # where it is known, it has no factor
    partly = [v for v in partly if not structure.families[v].input]
    free = [v for v in partly if not structure.families[v].unchanging]
    hidden = {v for v in structure.inner if patterns[v] != ObservationPattern.ALWAYS} - set(free)

    def cost(variables: set[int]) -> int:
        return sum(map(volume, structure.factors(variables)))

    # An axis is worth having while it costs little more than the events that lack it would.
    budget = max(_CHEAP, _SLACK * cost(hidden), min(allowance, MOST_GENERAL)) if free else 0
    if not free or cost(hidden.union(free)) <= budget:
        return tuple(patterns)
    for variable in sorted(free, key=lambda v: (shares[v], structure.families[v].size)):
        if cost(hidden | {variable}) * shares[variable] <= budget:
            hidden.add(variable)
        else:
            patterns[variable] = ObservationPattern.SWITCHES
    return tuple(patterns)
