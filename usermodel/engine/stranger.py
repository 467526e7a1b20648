"""What a network expects of a stranger, against which an event's surprise is measured.

    surprise = ln q(event) - ln p(event | the user's earlier events)

q is a distribution over the same values as p. So under p the exponential of a surprise has a mean
of at most 1, however long or rare the event is. q is the network without its memory:

- Whatever lasts, and whatever has effects, takes each of its states with equal chance. A
  first-event table would not do, since it may rule out what comes later. A mixture has its overall
  shares, and a number with effects has the rows that it has with no inputs.
- Inputs that derive from the past are empty.
- The label of a lasting variable says nothing of the rest of its event, so that evidence which
  contradicts it is surprising. One that holds for a user's life counts at their first event alone,
  since p is certain of a repeat.
- A few events are wild, with any states and with numbers far afield, so that what fits no state at
  all is surprising too.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from usermodel.engine import inference
from usermodel.engine.conditionals.effects import table_of
from usermodel.engine.conditionals.mixture import Mixture
from usermodel.engine.derivation import derived_chunks
from usermodel.engine.evidence import Evidence
from usermodel.engine.timeline import by_user
from usermodel.model.kinds import leaf_kind
from usermodel.model.network import Network
from usermodel.model.variable import EVIDENCE_ROLES, Variable

_WILD = Variable(":wild", "context", states=("no", "yes"), table=np.array([0.95, 0.05]))
_WIDER, _SCALES = 10.0, ("sd", "rate")  # a wild event multiplies these parameters


class Alone(NamedTuple):
    """A variable that q takes apart from the rest. Its `logs` end with a 0, for an absent value."""

    name: str
    logs: np.ndarray
    once: bool  # it counts only at a user's first event

    def of_soft(self, likelihoods: np.ndarray) -> np.ndarray:
        return np.asarray(np.log(np.asarray(likelihoods) @ np.exp(self.logs[:-1])))


class Stranger(NamedTuple):
    """q in parts. `network` is shown the values of the variables in `read`, and of no others."""

    network: Network
    read: tuple[str, ...]
    alone: tuple[Alone, ...]
    waits: dict[str, float]  # the log-probability of any one bin of each

    @classmethod
    def of(cls, network: Network) -> "Stranger":
        variables = network.variables.values()
        once = {v.name for v in variables if v.unchanging and v.lasts == "user" and not v.per}
        labels = once | {v.name for v in variables if v.lasting and v.role not in EVIDENCE_ROLES}
        needed = {parent for v in variables if not _is_even(v) for parent in v.parents}
        modelled = [v for v in variables if not (v.is_input or v.waits)]
        alone = labels | {v.name for v in modelled if _is_even(v) and v.name not in needed}
        joint = {v.name for v in modelled if v.name not in alone}
        kept = [v for v in variables if v.name in joint or v.name in needed or v.bias]
        forgetful = [_forgetful(network, v, v.name in labels) for v in kept]
        forgetful += [_WILD] * any(_WILD.name in v.parents for v in forgetful)
        return cls(
            Network({v.name: v for v in forgetful}),
            tuple(v.name for v in kept if v.name in joint or (v.is_input and not v.past)),
            tuple(
                Alone(v.name, np.append(_weighed(v, _shares(network, v)), 0.0), v.name in once)
                for v in modelled
                if v.name in alone
            ),
            {v.name: float(_weighed(v, 1 / v.size)) for v in variables if v.waits},
        )


def _is_even(variable: Variable) -> bool:
    """Whether q gives it shares that depend on nothing."""
    return variable.discrete and bool(variable.lasting or variable.effects or variable.mixture)


def _shares(network: Network, variable: Variable) -> np.ndarray:
    if variable.mixture:
        return Mixture.of(variable, network.variables).overall
    return np.full(variable.size, 1 / variable.size)


def _weighed(variable: Variable, shares: np.ndarray | float) -> np.ndarray:
    return np.asarray(float(variable.weight or 0) * np.log(shares))


def _forgetful(network: Network, variable: Variable, is_label: bool) -> Variable:
    """The variable as q has it."""
    name, states, parents, table = variable.name, variable.states, variable.parents, variable.table
    if variable.is_input:
        return Variable(name, "input", states=states, shares=variable.shares)
    is_evidence = variable.role in EVIDENCE_ROLES and not is_label
    if _is_even(variable):
        parents, table = (), _shares(network, variable)
    elif variable.effects:
        blank = Evidence(np.zeros(1, np.int32), None, None, {}, {})
        table = table_of(variable, network.variables, blank).reshape(*network.shape(parents), -1)
    if (is_evidence or not variable.discrete) and not _is_even(variable):
        usual = np.asarray(table)
        if (wild := _wild_rows(variable, usual)) is not None:
            parents, table = (*parents, _WILD.name), np.stack([usual, wild], axis=-2)
    role = variable.role if is_evidence else _WILD.role
    if variable.discrete:
        plain = Variable(name, role, states=states, weight=variable.weight, bias=variable.bias)
    else:
        plain = replace(variable, derive=None, past=None, effects=(), coefficients=None)
    return replace(plain, role=role, parents=parents, table=table)


def _wild_rows(variable: Variable, table: np.ndarray) -> np.ndarray | None:
    if variable.discrete:
        return np.full(table.shape, 1 / variable.size)
    scales = np.isin(leaf_kind(variable.kind).parameters, _SCALES)
    return table * np.where(scales, _WIDER, 1.0) if scales.any() else None


def surprise(
    network: Network, evidence: Evidence, log_likelihood: np.ndarray, threads: int | None = None
) -> np.ndarray:
    """Each event's surprise in nats, given the `log_likelihood` that filtering found for it."""
    stranger, found = Stranger.of(network), np.zeros(len(evidence))
    first = np.zeros(len(evidence), bool)
    if stranger.waits or any(each.once for each in stranger.alone):
        first = (before := by_user(evidence).before()) < 0
        for name, log in stranger.waits.items():  # a wait counts at the event that ends it
            found += log * (evidence.present(network[name])[before] & ~first)
    chunks: Iterable[tuple[np.ndarray | slice, Evidence]] = [(slice(None), evidence)]
    if any(past.thins or not network[name].is_input for name, past in network.structure.pasts):
        chunks = derived_chunks(network, evidence)
    for rows, chunk in chunks:
        found[rows] += _log_likelihoods(stranger, chunk, first[rows], threads)
    return np.asarray(found - log_likelihood)


def _log_likelihoods(
    stranger: Stranger, evidence: Evidence, first: np.ndarray, threads: int | None
) -> np.ndarray:
    values, soft = (
        {name: columns[name] for name in stranger.read if name in columns}
        for columns in (evidence.values, evidence.soft)
    )
    found = np.zeros(len(evidence))
    if stranger.network.variables and len(evidence):
        apart = Evidence(np.arange(len(evidence), dtype=np.int32), None, None, values, soft)
        found = inference.filter(stranger.network, apart, (), threads).log_likelihood
    for each in stranger.alone:
        logs = np.zeros(len(evidence))
        if each.name in evidence.values:
            logs = each.logs[np.maximum(evidence.values[each.name], -1)] * (first | (not each.once))
        if each.name in evidence.soft:
            of_soft = each.of_soft(evidence.soft[each.name])
            logs = np.where(np.isnan(of_soft), logs, of_soft)
        found += logs
    return found
