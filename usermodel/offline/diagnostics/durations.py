"""How long a variable's states last in a log, beside how long the model expects.

A mean duration is the time spent in a state, over the number of exits from it. A lifetime's last
event has no next one, so it adds to neither, and a run that is cut off still counts for as long as
it was seen. Hidden states are averaged over all paths, since the best one leaves out brief visits.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from usermodel.engine import Beliefs, Evidence, Marginals, lifetimes
from usermodel.model.forgetting import Rates, log_kept, with_redrawing
from usermodel.model.network import Network
from usermodel.model.variable import Variable

_BEGAN, _BY_TABLE, _BY_TRANSITION = ":began", ":table", ":transition"


def durations_of(
    network: Network,
    evidence: Evidence,
    variable: Variable,
    present: dict[str, np.ndarray],
    threads: int | None,
) -> dict[str, Any]:
    """The columns of one variable's rows, which are its states."""
    before = lifetimes(network, evidence, variable.lasts, variable.per).before()
    times = np.zeros(len(evidence)) if evidence.times is None else evidence.times
    gaps = np.where(before >= 0, times - times[before], 0.0)
    steps = np.full(len(evidence), not variable.steps_on)
    for name in variable.steps_on:
        steps |= present[name]
        if name in evidence.soft:
            steps |= ~np.isnan(evidence.soft[name][:, 0])
    rates = Rates.of(variable)
    kept = np.exp(log_kept(np.where(steps, rates.per_step, 0.0), rates.per_second, gaps))

    # By event, and by whether the run had just begun: the state at the last event, leaving it, and
    # the model's chance of that.
    size = variable.size
    found = np.zeros((len(evidence), 3, 2, size))

    def take(beliefs: Beliefs) -> None:
        rows = beliefs.rows
        joints = [each.reshape(len(rows), 2, size, size) for each in beliefs.probabilities]
        left, by_table, *by_transition = (
            np.einsum("ebsn,sn->ebs", each, 1 - np.eye(size)) for each in joints
        )
        follows = by_transition[0] * steps[rows, None, None] if by_transition else 0.0
        found[rows, 0], found[rows, 1] = joints[0].sum(axis=-1), left
        found[rows, 2] = with_redrawing(follows, by_table, kept[rows, None, None])

    watched, last = _watching(network, variable), (f"{_BEGAN}:before", f"{variable.name}:before")
    nexts = [variable.name, _BY_TABLE] + [_BY_TRANSITION] * bool(variable.previous)
    targets = [(*last, name) for name in nexts]
    Marginals(watched, evidence, "smooth", targets, threads).visit(watched, take)
    found[before < 0] = 0
    totals = found.sum(axis=0)
    (spent, exits, expected), (begun, brief, expected_brief) = totals.sum(axis=1), totals[:, 1]
    seconds = gaps @ found[:, 0].sum(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        timed = {"seconds": seconds / exits, "expected_seconds": seconds / expected}
        return {
            "variable": variable.name,
            "state": variable.levels,
            "exits": exits,
            "events": spent / exits,
            "expected_events": spent / expected,
            **(timed if evidence.times is not None else {}),
            "brief": brief / begun,
            "expected_brief": expected_brief / begun,
        }


def _watching(network: Network, variable: Variable) -> Network:
    """The network with more variables, none of which changes a belief about the others.

    They say whether the variable's run has just begun, and hold that and its value for an event.
    Two more are drawn as it would be, by its table and by its transition, and are never seen.
    """
    lasting: dict[str, Any] = {"role": "context", "lasts": variable.lasts, "per": variable.per}
    same = np.eye(variable.size)
    began = Variable(
        _BEGAN,
        states=("no", "yes"),
        parents=(variable.name,),
        table=np.tile([0.0, 1.0], (variable.size, 1)),
        previous=(variable.name,),
        transition=np.stack([same, 1 - same], axis=-1),
        **lasting,
    )
    added = [began] + [
        Variable(
            f"{each.name}:before",
            states=each.states,
            table=np.eye(each.size)[0],
            previous=(each.name,),
            transition=np.eye(each.size),
            **lasting,
        )
        for each in (began, variable)
    ]
    twin = replace(variable, keep=1.0, half_life=np.inf, steps_on=(), auto=(), bias=None, past=None)
    if variable.previous:
        added += [replace(twin, name=_BY_TRANSITION), replace(twin, name=_BY_TABLE, keep=0.0)]
    else:
        added.append(replace(twin, name=_BY_TABLE, role="context", lasts="event", per=None))
    watched = network.with_variables(added)
    if not network.approximate:
        return watched
    groups = network.held_together
    own = next((group for group in groups if variable.name in group), (variable.name,))
    others = (group for group in groups if group != own)
    return replace(watched, approximate=(*others, (*own, *(each.name for each in added))))
