"""Each event's log-likelihood, and its targets' probabilities or most probable states.

A target is a discrete variable, or a decision, whose options have expected utilities in place of
probabilities. `advance` hears of each share of the work done. Each call raises `Impossible` if an
event has probability zero.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from usermodel.engine.compiler.observation_pattern import ObservationPattern
from usermodel.engine.conditionals.effects import table_of
from usermodel.engine.conditionals.inputs import input_bags
from usermodel.engine.conditionals.mixture import Mixture
from usermodel.engine.derivation import derived_chunks
from usermodel.engine.evidence import ABSENT, Evidence
from usermodel.engine.kernels.delivery import deliver_all, deliver_top
from usermodel.engine.marginals import Beliefs, Given, Marginals
from usermodel.engine.predictions import number_given, predict_number, top_of_mixture
from usermodel.engine.runtime.passes import BlockResult, Passes, plan_for
from usermodel.engine.streamed import streamed_predictions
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
    return _marginals("predict", network, evidence, targets, threads, advance, top)


def predict_rows(
    network: Network,
    evidence: Evidence,
    name: str,
    counted: np.ndarray,
    asked: np.ndarray,
    top: int | None = None,
) -> Marginal:
    """`predict` for the `asked` rows, given only the earlier rows that are `counted`.

    For `steps_on`, an asked row is taken to carry the variable. This goes one event at a time, so
    it is for the few rows that `predict` cannot answer for.
    """
    variable, places, count = network[name], np.cumsum(asked) - 1, int(asked.sum())
    chunks = (
        (places[rows[asked[rows]]], chunk[np.flatnonzero(asked[rows])])
        for rows, chunk in derived_chunks(network, evidence, counted)
    )
    if variable.mixture and (ranks := ranks_given(variable.size, top)):
        unlabelled = np.full(count, ABSENT, np.int32)
        return Marginal(*top_of_mixture(network, chunks, name, ranks, unlabelled, 1)[:2])
    joint = (name,) if variable.discrete else variable.parents
    beliefs = streamed_predictions(network, evidence, name, joint, counted, asked)
    if not variable.discrete:
        return _of_number(number_given(network, chunks, name, beliefs))
    found = _empty(variable.size, count, top)
    _deliver(beliefs, 1.0, np.arange(count), found)
    return found


def ranks_given(size: int, top: int | None = None) -> int:
    """How many of the most probable states a `Marginal` has, or 0 if it has all in their order."""
    return min(top or TOP, size) if top or size > MOST_COLUMNS else 0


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
    """The targets on the most probable path. The log-likelihoods are those of filtering.

    The path is over all variables but leaves and inputs, which are summed out where empty.
    """
    log_likelihood, count = filter(network, evidence, (), threads).log_likelihood, len(evidence)
    found = {
        name: Marginal(np.empty((1, count), np.int32), np.empty((0, count))) for name in targets
    }

    def take(result: BlockResult) -> None:
        for name, into in found.items():
            states = on_path(network, result, name)
            into.states[0, result.own(result.block.rows)] = result.own(states)

    plan, families = plan_for(network, evidence), network.structure.families
    gappy = {v for v, each in enumerate(plan.patterns) if each != ObservationPattern.ALWAYS}
    leaves = [  # whose parents may have no state to follow
        each.name
        for each in families
        if each.leaf and each.name in found
        if any(families[parent].input for parent in gappy.intersection(each.parents))
    ]
    passes = Passes(network, evidence, "viterbi", leaves or plan, threads)
    passes.visit(network, take, advance)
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
    apart = {name: _apart(given, network, evidence, name, threads, top) for name in targets}
    stepped = {
        name: _empty(len(network.choices(name)), count, top) for name in targets if not apart[name]
    }
    log_likelihood = np.empty(count)

    def take(beliefs: Beliefs) -> None:
        log_likelihood[beliefs.rows] = beliefs.log_likelihood
        for (name, into), found in zip(stepped.items(), beliefs.probabilities, strict=True):
            values = decisions[name].expected(found) if name in decisions else found
            _deliver(values, np.inf if name in decisions else 1.0, beliefs.rows, into)

    joints = [decisions[name].parents if name in decisions else name for name in stepped]
    Marginals(network, evidence, given, joints, threads).visit(network, take, advance)
    return Inferred(log_likelihood, {name: apart[name] or stepped[name] for name in targets})


def _empty(size: int, count: int, top: int | None) -> Marginal:
    ranks = ranks_given(size, top)
    return Marginal(np.empty((ranks or 1, count), np.int32), np.empty((ranks or size, count)))


def _deliver(values: np.ndarray, most: float, rows: np.ndarray, into: Marginal) -> None:
    deliver = deliver_top if len(into.states) == len(into.probabilities) else deliver_all
    deliver(values, most, rows, *into)


def _of_number(moments: np.ndarray) -> Marginal:
    return Marginal(np.empty((0, moments.shape[1]), np.int32), moments)


def _apart(
    given: Given,
    network: Network,
    evidence: Evidence,
    name: str,
    threads: int | None,
    top: int | None,
) -> Marginal | None:
    """A target that no step need give: a predicted number, or the top of a mixture."""
    if name not in network:
        return None
    variable, ranks = network[name], ranks_given(network[name].size, top)
    if given == "predict" and not variable.discrete:
        return _of_number(predict_number(network, evidence, name, threads))
    if not (variable.mixture and ranks) or (given != "predict" and name in evidence.soft):
        return None
    unlabelled, chunks = np.full(len(evidence), ABSENT, np.int32), derived_chunks(network, evidence)
    states, probabilities, _ = top_of_mixture(network, chunks, name, ranks, unlabelled, threads)
    if given != "predict" and (seen := evidence.present(variable)).any():
        values, others = evidence.values[name][seen], np.arange(ranks - 1)[:, None]
        states[:, seen] = np.vstack([values, others + (others >= values)])
        probabilities[:, seen] = np.eye(ranks, 1)
    return Marginal(states, probabilities)


def on_path(network: Network, result: BlockResult, name: str) -> np.ndarray:
    """A variable's observed or chosen states. An unobserved leaf follows its parents' states."""
    number, plan, block = network.numbers[name], result.parameters.plan, result.block
    if number in plan.structure.inner or (number,) in plan.targets:
        chosen = block.codes[:, plan.decoded_column(plan.structure.axis(number))]
    else:
        variable, state = network[name], np.zeros(len(block.rows), np.int64)
        for parent in variable.parents:
            state = state * network[parent].size + on_path(network, result, parent)
        soft = block.coded.soft.get(number)
        if variable.mixture:
            mixture = Mixture.of(variable, network.variables)
            given = input_bags(mixture.inputs, block.coded.evidence)
            best, table = mixture.most_probable(given, len(state), int(soft is None))
            chosen = best[:, 0] if soft is None else (table * np.exp(soft)).argmax(axis=-1)
        else:
            table = table_of(variable, network.variables, block.coded.evidence)
            events = np.arange(len(state)) % len(table)
            if soft is None:
                chosen = table.argmax(axis=-1)[events, state]
            else:
                chosen = (table[events, state] * np.exp(soft)).argmax(axis=-1)
    return np.where(block.codes[:, number] >= 0, block.codes[:, number], chosen)
