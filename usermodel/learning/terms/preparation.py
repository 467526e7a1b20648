"""What a fit counts before EM begins: inputs' shares, effects' supports, and whole mixtures."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from usermodel.engine import Evidence, by_branch, derived_chunks
from usermodel.learning.terms import mixture
from usermodel.learning.terms.support import distinct, seen_cells, widened, without_one_offs
from usermodel.model.network import Network
from usermodel.model.value_types import Numbers
from usermodel.model.variable import Variable

_WRITTEN = 10.0  # events that an input's written shares are worth
_FEATURE = 24  # bytes
_USUAL_BAG = {"recent": 8, "words": 20, "vector": 100}

OverLog = Callable[[Callable[[Evidence], Any]], Iterable[Any]]  # runs work on each part of a log


def has_terms(network: Network) -> bool:
    return any(v.is_input or v.effects or v.mixture for v in network.variables.values())


def bytes_an_event(network: Network) -> int:
    """About what one event's features take while effects are fitted."""
    terms = (term for variable in network.variables.values() for term in variable.effects)
    sizes = ([_USUAL_BAG.get(network[factor.name].kind, 1) for factor in term] for term in terms)
    return _FEATURE * int(sum(map(np.prod, sizes)))


def some_derived(network: Network, evidence: Evidence) -> Evidence:
    """The evidence; or if anything derives from the past, the first users' with that derived."""
    chunks = derived_chunks(network, evidence) if network.structure.pasts else ()
    return next((chunk for _, chunk in chunks), evidence)


def runnable(network: Network) -> Network:
    """The network with stand-ins for what is yet to be counted. They rule no event out."""
    changed = []
    for variable in network.variables.values():
        if variable.effects and not variable.coefficients:
            changed.append(replace(variable, coefficients=widened(network, variable, None)))
        elif variable.mixture:
            nothing = mixture.earlier_pairs(network, replace(variable, pairs={}), 0)
            changed.append(mixture.with_pairs(network, variable, nothing))
    return network.with_variables(changed)


@dataclass(frozen=True)
class _Tally:
    """By variable: an input's `states`, the `cells` of effects, and a mixture's `pairs`."""

    states: dict[str, np.ndarray]
    cells: dict[str, list[Any]]
    pairs: dict[str, mixture.Counts]

    @classmethod
    def of(cls, network: Network, derived: Evidence) -> "_Tally":
        variables, tally = network.variables.values(), cls({}, {}, {})
        parents = {name for variable in variables for name in variable.parents}
        branches = by_branch(network.structure, derived)
        for each in variables:
            if each.is_input and each.discrete and (each.name in parents or not each.derive):
                values = branches.values.get(each.name, np.empty(0, np.int32))
                tally.states[each.name] = np.bincount(values[values >= 0], minlength=each.size)
            elif each.effects and "effects" not in each.fixed:
                tally.cells[each.name] = seen_cells(network, each, branches)
            elif each.mixture:
                tally.pairs[each.name] = mixture.pairs_in(network, each, derived)
        return tally

    def __add__(self, other: "_Tally") -> "_Tally":
        return _Tally(
            {name: each + other.states[name] for name, each in self.states.items()},
            {
                name: list(map(distinct, zip(each, other.cells[name], strict=True)))
                for name, each in self.cells.items()
            },
            {
                name: {key: each + other.pairs[name][key] for key, each in counts.items()}
                for name, counts in self.pairs.items()
            },
        )


def _summed(tallies: Iterable[_Tally | None]) -> _Tally | None:
    """Sums of like size are added first, so that no count is copied more than a few times."""
    waiting = list[_Tally]()
    for count, tally in enumerate(filter(None, tallies), start=1):
        waiting.append(tally)
        for _ in range((count & -count).bit_length() - 1):
            waiting.append(waiting.pop() + waiting.pop())
    return reduce(_Tally.__add__, reversed(waiting)) if waiting else None


def _tally(evidence: Evidence, network: Network) -> _Tally | None:
    return _summed(_Tally.of(network, chunk) for _, chunk in derived_chunks(network, evidence))


def prepared(network: Network, sample: Evidence, over_log: OverLog, forget: float) -> Network:
    """The network with all that needs no E-step. New weights are 0."""
    if (tally := _summed(over_log(partial(_tally, network=network)))) is None:
        return runnable(network)
    worth = (network.training.events if network.training else _WRITTEN) * (1 - forget)
    inputs = [_with_shares(network[name], each, worth) for name, each in tally.states.items()]
    network = network.with_variables([*inputs, *_standardised(network, sample)])
    changed = []
    for name, cells in tally.cells.items():
        variable = network[name]
        if not all(each in sample.values or network[each].past for each in variable.parents):
            cells = without_one_offs(network, variable, cells)
        changed.append(replace(variable, coefficients=widened(network, variable, cells)))
    for name in list(tally.pairs):
        changed.append(
            mixture.fitted(network, network[name], tally.pairs.pop(name), sample, forget)
        )
    return network.with_variables(changed)


def _with_shares(variable: Variable, counts: np.ndarray, worth: float) -> Variable:
    if not variable.states:
        return variable
    earlier = 1 / variable.size if variable.shares is None else variable.shares * worth
    return replace(variable, shares=(counts + earlier) / (counts + earlier).sum())


def _standardised(network: Network, sample: Evidence) -> list[Variable]:
    """Numeric inputs with a centre and a spread. Those that weights already refer to stay."""
    weighed = {name for v in network.variables.values() if v.coefficients for name in v.inputs}
    numeric = [
        each
        for each in network.variables.values()
        if each.is_input and isinstance(each.value_type, Numbers)
        if not (each.spread or each.name in weighed)
    ]
    values, found = some_derived(network, sample).values if numeric else {}, []
    for variable in (each for each in numeric if each.name in values):
        column = values[variable.name]
        numbers = np.ma.masked_invalid(column.reshape(len(column), -1))
        centre, spread = numbers.mean(axis=0).filled(0), numbers.std(axis=0).filled(1)
        spread = np.where(spread > 1e-12 * abs(centre), spread, np.maximum(abs(centre), 1))
        centre = np.array(variable.centre) if any(variable.centre) else centre
        found.append(
            replace(variable, centre=tuple(centre.tolist()), spread=tuple(spread.tolist()))
        )
    return found
