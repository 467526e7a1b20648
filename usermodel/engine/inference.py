"""Each event's log-likelihood, and its targets' probabilities or most probable states.

A target is a discrete variable, or a decision, whose options have expected utilities in place of
probabilities. `advance` hears of each share of the work done. Each call raises `Impossible` if an
event has probability zero.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from usermodel.engine.evidence import Evidence
from usermodel.engine.kernels.delivery import deliver_all, deliver_top
from usermodel.engine.marginals import Beliefs, Given, Marginals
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
) -> Inferred:
    """The targets at each event, given the events before it."""
    return _marginals("predict", network, evidence, targets, threads, advance)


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
) -> Inferred:
    count, decisions = len(evidence), network.decisions
    inferred = Inferred(np.empty(count), {})
    for name in targets:
        size = len(network.choices(name))
        ranks, columns = (TOP, TOP) if size > MOST_COLUMNS else (1, size)
        states = np.empty((ranks, count), np.int32)
        inferred.targets[name] = Marginal(states, np.empty((columns, count)))

    def take(beliefs: Beliefs) -> None:
        inferred.log_likelihood[beliefs.rows] = beliefs.log_likelihood
        for name, found in zip(targets, beliefs.probabilities, strict=True):
            into = inferred.targets[name]
            values = decisions[name].expected(found) if name in decisions else found
            deliver = deliver_all if len(into.states) == 1 else deliver_top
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
        rows = tuple(_on_path(network, result, parent) for parent in network[name].parents)
        with np.errstate(divide="ignore"):
            logs = np.log(np.asarray(network[name].table))
        soft = block.coded.soft.get(number)
        chosen = logs.argmax(axis=-1)[rows] if soft is None else (logs[rows] + soft).argmax(axis=-1)
    return np.where(block.codes[:, number] >= 0, block.codes[:, number], chosen)
