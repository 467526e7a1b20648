"""Each event's log-likelihood, and its targets' probabilities or most probable states.

A target is a discrete variable, or a decision, whose options have expected utilities in place of
probabilities. `advance` hears of each share of the work done. Each call raises `Impossible` if an
event has probability zero.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from usermodel.engine.conditionals.effects import table_of
from usermodel.engine.conditionals.inputs import input_bags
from usermodel.engine.conditionals.mixture import Mixture
from usermodel.engine.evidence import Evidence
from usermodel.engine.kernels.delivery import deliver_all, deliver_top
from usermodel.engine.marginals import Beliefs, Given, Marginals
from usermodel.engine.predictions import predict_number, top_of_mixture
from usermodel.engine.runtime.passes import BlockResult, Passes
from usermodel.model.network import Network

MOST_COLUMNS, TOP = 1000, 5
Advance = Callable[[float], None] | None


class Marginal(NamedTuple):
    """One target at each event. `states` (rank, event) are its most probable states.

    `probabilities` is (state, event); or (rank, event) for a target of more than MOST_COLUMNS
    states; or has no rows, on a path.
    """

    states: np.ndarray
    probabilities: np.ndarray


class Inferred(NamedTuple):
    log_likelihood: np.ndarray
    targets: dict[str, Marginal]


def predict(
    network: Network,
    evidence: Evidence,
    targets: Sequence[str] = (),
    threads: int | None = None,
    advance: Advance = None,
    top: int | None = None,
) -> Inferred:
    """The targets at each event, given the events before it and its inputs.

    With `top`, only that many of the most probable states are given. A number has no states, and
    its mean and sd in place of probabilities.
    """
    apart = {}
    for name, variable in ((name, network[name]) for name in targets if name in network):
        if not variable.discrete:
            moments = predict_number(network, evidence, name, threads)
            apart[name] = Marginal(np.empty((0, len(evidence)), np.int32), moments)
        elif variable.mixture and (top or variable.size > MOST_COLUMNS):
            apart[name] = Marginal(
                *top_of_mixture(network, evidence, name, top or TOP, threads)[:2]
            )
    rest = [name for name in targets if name not in apart]
    log_likelihood, found = _marginals("predict", network, evidence, rest, threads, advance, top)
    return Inferred(log_likelihood, {name: (found | apart)[name] for name in targets})


def filter(
    network: Network,
    evidence: Evidence,
    targets: Sequence[str] = (),
    threads: int | None = None,
    advance: Advance = None,
) -> Inferred:
    """The targets at each event, given the events up to it: the forward algorithm."""
    return _marginals("filter", network, evidence, targets, threads, advance)


def smooth(
    network: Network,
    evidence: Evidence,
    targets: Sequence[str] = (),
    threads: int | None = None,
    advance: Advance = None,
) -> Inferred:
    """The targets at each event, given all the user's events: forward-backward."""
    return _marginals("smooth", network, evidence, targets, threads, advance)


def viterbi(
    network: Network,
    evidence: Evidence,
    targets: Sequence[str] = (),
    threads: int | None = None,
    advance: Advance = None,
) -> Inferred:
    """The targets on the most probable path. The log-likelihoods are those of filtering."""
    log_likelihood, count = filter(network, evidence, (), threads).log_likelihood, len(evidence)
    found = {
        name: Marginal(np.empty((1, count), np.int32), np.empty((0, count))) for name in targets
    }

    def take(result: BlockResult) -> None:
        for name, into in found.items():
            states = _on_path(network, result, name)
            into.states[0, result.own(result.block.rows)] = result.own(states)

    Passes(network, evidence, "viterbi", (), threads).visit(network, take, advance)
    return Inferred(log_likelihood, found)


def _marginals(
    given: Given,
    network: Network,
    evidence: Evidence,
    targets: Sequence[str],
    threads: int | None,
    advance: Advance,
    top: int | None = None,
) -> Inferred:
    count, decisions = len(evidence), network.decisions
    inferred = Inferred(np.empty(count), {})
    for name in targets:
        size = len(network.choices(name))
        ranked = min(top or TOP, size) if top or size > MOST_COLUMNS else 0
        ranks, columns = (ranked, ranked) if ranked else (1, size)
        states = np.empty((ranks, count), np.int32)
        inferred.targets[name] = Marginal(states, np.empty((columns, count)))

    def take(beliefs: Beliefs) -> None:
        inferred.log_likelihood[beliefs.rows] = beliefs.log_likelihood
        for name, found in zip(targets, beliefs.probabilities, strict=True):
            into = inferred.targets[name]
            values = decisions[name].expected(found) if name in decisions else found
            deliver = deliver_top if len(into.states) == len(into.probabilities) else deliver_all
            deliver(values, np.inf if name in decisions else 1.0, beliefs.rows, *into)

    joints = [decisions[name].parents if name in decisions else name for name in targets]
    Marginals(network, evidence, given, joints, threads).visit(network, take, advance)
    return inferred


def _on_path(network: Network, result: BlockResult, name: str) -> np.ndarray:
    """A variable's observed or chosen states. An unobserved leaf follows its parents' states."""
    number, plan, block = network.numbers[name], result.parameters.plan, result.block
    if number in plan.structure.inner:
        chosen = block.codes[:, plan.decoded_column(plan.structure.axis(number))]
    else:
        variable, state = network[name], np.zeros(len(block.rows), np.int64)
        for parent in variable.parents:
            state = state * network[parent].size + _on_path(network, result, parent)
        soft = block.coded.soft.get(number)
        if variable.mixture:
            mixture = Mixture.of(variable, network.variables)
            given = input_bags(mixture.inputs, block.coded.evidence)
            table = mixture.most_probable(given, len(state), 0)[1][:, None]
        else:
            table = table_of(variable, network.variables, block.coded.evidence)
        events = np.arange(len(state)) % len(table)
        if soft is None:
            chosen = table.argmax(axis=-1)[events, state]
        else:
            chosen = (table[events, state] * np.exp(soft)).argmax(axis=-1)
    return np.where(block.codes[:, number] >= 0, block.codes[:, number], chosen)
