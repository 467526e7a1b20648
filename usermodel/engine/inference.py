"""Each event's log-likelihood, and its targets' probabilities or most probable states."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from usermodel.engine.evidence import Evidence
from usermodel.engine.impossible import check_possible, first_impossible
from usermodel.engine.kernels.delivery import deliver_all, deliver_top
from usermodel.engine.passes import Passes, Swept
from usermodel.engine.programs import Task
from usermodel.model.network import Network

MOST_COLUMNS, TOP = 1000, 5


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


def visit(
    passes: Passes,
    network: Network,
    consume: Callable[[Swept], None],
    advance: Callable[[float], None] | None = None,
    again: bool = False,
) -> None:
    """Show each block to `consume`. Raises `Impossible` if any event is."""

    def checked(swept: Swept) -> np.ndarray:
        if not len(impossible := first_impossible(swept)):
            consume(swept)
        return impossible

    check_possible(passes.run(network, checked, again, advance=advance))


def _room(count: int, size: int, task: Task) -> Marginal:
    ranks, columns = (1, 0) if task == "path" else (TOP, TOP) if size > MOST_COLUMNS else (1, size)
    return Marginal(np.empty((ranks, count), np.int32), np.empty((columns, count)))


def choices_of(network: Network, name: str) -> tuple[str, ...]:
    """The states of a variable, or the options of a decision."""
    return network.decisions[name].options if name in network.decisions else network.states(name)


def infer(
    network: Network,
    evidence: Evidence,
    task: Task,
    targets: Sequence[str],
    threads: int | None = None,
    advance: Callable[[float], None] | None = None,
) -> Inferred:
    """Filter, smooth, predict or find the path. `advance` hears of each share of the work done.

    A target may be a decision, whose options then have expected utilities as their probabilities.
    """
    count, decisions = len(evidence), network.decisions
    rooms = [_room(count, len(choices_of(network, name)), task) for name in targets]
    inferred = Inferred(np.empty(count), dict(zip(targets, rooms, strict=True)))
    joints = [decisions[name].parents if name in decisions else (name,) for name in targets]

    def take_marginals(swept: Swept) -> None:
        rows, output = swept.answers()
        inferred.log_likelihood[rows] = output[:, 0]
        for name, joint, into in zip(targets, joints, rooms, strict=True):
            slab = passes.plan.marginals.get(tuple(network.numbers[each] for each in joint))
            beliefs = output[:, slab.span] if slab else np.ones((len(output), 1))
            values = decisions[name].expected(beliefs) if name in decisions else beliefs
            deliver = deliver_all if len(into.states) == 1 else deliver_top
            deliver(values, np.inf if name in decisions else 1.0, rows, *into)

    def take_path(swept: Swept) -> None:
        for name, into in inferred.targets.items():
            into.states[0, swept.own(swept.block.rows)] = swept.own(_on_path(network, swept, name))

    if task == "path":
        inferred.log_likelihood[:] = infer(network, evidence, "filter", (), threads).log_likelihood
    wanted = [] if task == "path" else [joint for joint in dict.fromkeys(joints) if joint]
    passes = Passes(network, evidence, task, wanted, threads)
    visit(passes, network, take_path if task == "path" else take_marginals, advance)
    return inferred


def _on_path(network: Network, swept: Swept, name: str) -> np.ndarray:
    """A variable's observed or chosen states. An unobserved leaf follows its parents' states."""
    number, plan, block = network.numbers[name], swept.parameters.plan, swept.block
    if number in plan.structure.inner:
        chosen = block.codes[:, plan.decoded_column(plan.structure.axis(number))]
    else:
        rows = tuple(_on_path(network, swept, parent) for parent in network[name].parents)
        with np.errstate(divide="ignore"):
            logs = np.log(np.asarray(network[name].table))
        soft = block.coded.soft.get(number)
        chosen = logs.argmax(axis=-1)[rows] if soft is None else (logs[rows] + soft).argmax(axis=-1)
    return np.where(block.codes[:, number] >= 0, block.codes[:, number], chosen)
