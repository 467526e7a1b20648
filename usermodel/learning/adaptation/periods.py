"""A paced network's log with one event for each period, and nothing left to derive."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from usermodel.engine import ABSENT, Evidence, derived_chunks, independent_runs
from usermodel.model.network import Network


class Periods(NamedTuple):
    """A plain network and its evidence, which give the beliefs at the periods' ends."""

    network: Network
    evidence: Evidence
    inputs: dict[str, np.ndarray]  # by name, the value at each period's first row
    firsts: np.ndarray  # (period,): that row of the log
    of_row: np.ndarray  # (row,): its period

    def restored(self, tuned: Network, paced: Network) -> Network:
        """The paced network, with the numbers that were tuned in the plain one."""
        if tuned is self.network:
            return paced
        changed = (each for name, each in tuned.variables.items() if each is not self.network[name])
        kept = ("steps_on", "past", "derive", "forest")
        return replace(paced, recipe=tuned.recipe).with_variables(
            replace(each, **{key: getattr(paced[each.name], key) for key in kept})
            for each in changed
        )


def pace_of(network: Network) -> str | None:
    """The input that marks the start of each period, if there is one."""
    return next((name for name, past in network.structure.pasts if past.rule == "every"), None)


def with_derived_values(network: Network, evidence: Evidence) -> Evidence:
    """The evidence as the engine sees it: thinned, and with the numbers and states it derives."""
    values: dict[str, np.ndarray] = {}
    for rows, chunk in derived_chunks(network, evidence):
        for name, column in chunk.values.items():
            if isinstance(column, np.ndarray) and column.ndim == 1:
                values.setdefault(name, np.empty(len(evidence), column.dtype))[rows] = column
    return replace(evidence, values={**evidence.values, **values})


def _all_paced(network: Network, pace: str) -> bool:
    """Whether nothing moves within a period, and each cue counts once in it."""
    past = network[pace].past
    assert past
    return all(
        each.steps_on == (pace,) and each.half_life == np.inf and not (each.parents or each.effects)
        if each.lasting
        else each.name in past.thins or (each.past and each.past.steps_on == (pace,))
        for each in network.variables.values()
        if not each.is_input
    ) and not any(
        each.effects or any(network[parent].is_input for parent in each.parents)
        for each in network.variables.values()
    )


def by_period(network: Network, evidence: Evidence) -> Periods:
    """The periods of a log; or its events as they are, unless the whole network has one pace."""
    pace = pace_of(network)
    if pace is None or evidence.soft or not _all_paced(network, pace):
        return Periods(network, evidence, {}, *[np.arange(len(evidence))] * 2)
    derived, (order, starts) = (
        with_derived_values(network, evidence),
        independent_runs(network, evidence),
    )
    begins = derived.present(network[pace])[order]
    begins[starts[:-1]] = True
    firsts, of_row = order[begins], np.empty(len(order), np.int64)
    of_row[order] = np.cumsum(begins) - 1
    runs = np.repeat(np.arange(len(starts) - 1, dtype=np.int32), np.diff(starts))[begins]

    plain = {
        name: replace(each, steps_on=(), past=None, derive=None, forest=None)
        for name, each in network.variables.items()
        if not each.is_input
    }
    inputs, values = {}, {}
    for name, column in derived.values.items():
        if name not in plain:
            inputs[name] = column[firsts]
            continue
        values[name] = np.full(len(firsts), ABSENT, np.int32)
        seen = order[column[order] >= 0]
        periods, places = np.unique(of_row[seen], return_index=True)
        values[name][periods] = column[seen[places]]
    flat = Evidence(runs, None, None, values, {})
    return Periods(replace(network, variables=plain, decisions={}), flat, inputs, firsts, of_row)
