"""Steps at which no variable moves: for told facts, and for questions about later times."""

from array import array
from itertools import chain, repeat

from usermodel.engine.compiler.observation_pattern import ObservationPattern
from usermodel.engine.compiler.plan import Plan
from usermodel.engine.evidence import ABSENT
from usermodel.engine.kernels.event_key import FRESH, HELD, PENDING
from usermodel.engine.online.belief_format import BeliefFormat
from usermodel.engine.online.moment import Moment
from usermodel.model.elimination import NOW
from usermodel.model.network import Network


def hold(network: Network, form: BeliefFormat, moment: Moment, codes: "array[int]") -> None:
    """Force the codes of a told moment, so that each variable keeps the value that it had.

    A told variable steps on from the fact at the next event. Any other whose lifetime has had no
    event yet must still meet its first one as such: it then holds if the facts bear on it, and is
    otherwise drawn afresh.
    """
    plan, variables = form.plan, list(network.variables.values())
    structure = plan.structure
    sources = zip(structure.ages, chain(moment.sources, repeat(moment.user)), strict=False)
    rows = {age: form.codes(belief).tolist() if belief else None for age, belief in sources}
    told = {number for number in range(len(variables)) if codes[number] != ABSENT}
    keys = network.copy_keys.intersection(moment.values)
    informed = structure.with_ancestors(told)
    for number, column in plan.forced.items():
        family, row = structure.families[number], rows[structure.held_from(number)]
        was = row[number] if row else ABSENT
        if was >= 0 and family.name in keys:
            continue  # a new value has no code, and yet is not that of the last event
        if family.looks_back == NOW and (
            number in told or (was < 0 and number not in structure.carried)
        ):
            continue
        forced = HELD
        if number not in told:
            repeats = (
                plan.patterns[number] >= ObservationPattern.SWITCHES
                or number not in structure.carried
            )
            codes[number] = (
                was
                if repeats and was >= 0 and variables[number].half_life == float("inf")
                else ABSENT
            )
        elif moment.overrides and not family.unchanging:
            forced = FRESH
        pending = max(row[column], 0) >> PENDING if row else FRESH
        if family.looks_back != NOW and pending and number not in told:
            forced |= (HELD if number in informed else pending) << PENDING
        codes[column] = forced


def hold_lasting(plan: Plan, codes: "array[int]") -> None:
    """Force an unseen event's codes, so that only the passing time changes what lasts."""
    for number, column in plan.forced.items():
        if plan.structure.families[number].looks_back != NOW:
            codes[column] = HELD


def start_afresh(plan: Plan, codes: "array[int]") -> None:
    """Force an event's codes, so that only the user's unchanging variables and copies follow on."""
    for number, column in plan.forced.items():
        family = plan.structure.families[number]
        follows = number in plan.structure.lifelong or (family.per and not family.per_session)
        if family.looks_back != NOW and not follows:
            codes[column] = FRESH
