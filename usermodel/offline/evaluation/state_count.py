"""Choosing the number of a latent variable's states, by the likelihood of held-out users."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from usermodel.argument_types import (
    TableSource,
)
from usermodel.engine import linking_events, with_derived
from usermodel.errors import UserModelError, check_count, listing, quote
from usermodel.events.columns.reader import Reader
from usermodel.events.dataset import Dataset, Room, open_dataset
from usermodel.learning.fit import fit
from usermodel.model.network import Network, check_network
from usermodel.model.variable import EVIDENCE_ROLES
from usermodel.offline.evaluation.holdout import Dealing, held_out_users
from usermodel.offline.evaluation.units import unit_of, units_among
from usermodel.offline.predicting import refuse_input
from usermodel.offline.replay import replay
from usermodel.results.bootstrap import standard_error


@dataclass(frozen=True, repr=False)
class StateCounts:
    """The held-out log-likelihood an event for each count, and a `network` of the `best`, to fit.

    `difference` is each score less the highest. Its standard error is paired, so it has lost
    what the scores share. Both errors come from how the held-out users differ, and are NaN if there
    is only one. The best is the smallest count whose difference is within one standard error.
    """

    best: int
    log_likelihood: dict[int, float]
    network: Network
    standard_error: dict[int, float]
    difference: dict[int, float]
    difference_error: dict[int, float]

    def __repr__(self) -> str:
        lines = []
        for n, score in self.log_likelihood.items():
            behind = (
                f"{self.difference[n]:+.4f} (se {self.difference_error[n]:.4f}) from the highest"
            )
            lines.append(
                f"{n:3} states: {score:.4f} an event (se {self.standard_error[n]:.4f}), "
                + (behind if self.difference[n] else "the highest")
                + "  <- best" * (n == self.best)
            )
        return "\n".join(lines)


def _standard_error(scores: np.ndarray, units: np.ndarray) -> float:
    """Of the mean of some events' scores, where only the `units`, from 0 up, are independent."""
    residuals = np.bincount(units, scores - scores.mean())
    return float(standard_error(residuals * len(residuals) / len(scores)))


def _units(held: Dataset, hidden: str, independent: bool) -> tuple[np.ndarray, np.ndarray]:
    """Which rows count; and for each of those a number for its user, or what stands for one."""
    counted, found, first = [], [], 0
    for part in held.parts:
        reader = Reader(held.network, part.load(), [hidden])
        counted.append(reader.counted())
        labels = units_among(reader, unit_of(reader, independent), np.flatnonzero(counted[-1]))[0]
        distinct, numbers = np.unique(labels, return_inverse=True)
        found.append(numbers + first)
        first += len(distinct)
    return np.concatenate(counted), np.concatenate(found)


def with_count(network: Network, name: str, count: int) -> Network:
    """The network with this many latent states, and without the tables that went with the old."""
    if users := [each.name for each in network.decisions.values() if name in each.parents]:
        raise UserModelError(
            f"The decisions {listing(users)} need the states of {quote(name)} as they are."
        )
    blank: dict[str, Any] = {
        "table": None,
        "transition": None,
        "counts": {},
        "fixed": (),
        "vocabulary": (),
        "coefficients": None,
        "pairs": {},
        "shares": None,
    }
    changed = with_derived(network.structure.pasts, [name])
    touched = [
        replace(v, **blank)
        for v in network.variables.values()
        if changed.intersection((v.name, *v.parents, *v.previous, *v.inputs))
    ]
    own = replace(
        network[name], **blank, states=tuple(map(str, range(count))), lineage=None, bias=None
    )
    drafted = replace(network.with_variables([*touched, own]), training=None, adaptation=None)
    if network.target == name:  # latent states have no labels to be fitted for
        drafted = replace(drafted, target=None)
    return Network.from_dict(drafted.to_dict(arrays=True))


def choose_states(
    network: Network,
    log: TableSource,
    variable: str | None = None,
    counts: Iterable[int] = range(1, 9),
    *,
    holdout: float = 0.25,
    seed: int = 0,
) -> StateCounts:
    """Fit each count of a variable's latent states, and score it on held-out users.

    Parameters
    ----------
    network
        The network, from `load`, `Network.from_dict` or `fit`.
    log
        The events: a pandas, Polars or Arrow table; a file, folder or pattern; or "-" for standard
        input.
    variable
        A discrete variable. By default it is the one goal.
    counts
        The numbers of states to try.
    holdout
        The share of the users to score.
    seed
        The seed of every random choice.

    Returns
    -------
    StateCounts
        Each count's `log_likelihood` an event, the `best` count, and a `network` with it, to fit.
        Each score has its `standard_error` over users, its `difference` from the highest, and that
        one's paired `difference_error`. The best is the smallest within one such error.

    Raises
    ------
    LogError
        If the log cannot be read, or does not suit the network.
    UserModelError
        If a count is not valid, or a decision depends on the variable.

    Examples
    --------
    >>> log = um.simulate(um.load("assistant"), users=10, events=20, hidden=True)
    >>> goal = {"role": "goal", "lasts": "session", "keep": 0.9}
    >>> action = {"role": "action", "parents": ["goal"]}
    >>> network = um.Network.from_dict({"variables": {"goal": goal, "action": action}})
    >>> found = um.choose_states(network, log, "goal", counts=[1, 2])
    >>> list(found.log_likelihood)
    [1, 2]
    """
    aim = check_network(network).target
    acts = aim is not None and network[aim].role in EVIDENCE_ROLES
    name = (replace(network, target=None) if acts else network).goal(variable)
    refuse_input(network, name, "cluster")
    if not isinstance(counts, Iterable):
        raise UserModelError(
            f"counts is a list of the counts to try, such as [2, 3], not {counts}."
        )
    counts = sorted(set(counts))
    for count in counts or [0]:
        check_count("a count of states", count)
    scores = {}
    with open_dataset(network, log, Room()) as dataset:
        independent = not linking_events(network)
        (split,), _ = held_out_users(dataset, Dealing(None, None, seed, independent), holdout)
        known, held = split.known, split.scored
        for count in counts:
            fitted = fit(
                with_count(dataset.network, name, count),
                cast(TableSource, known),
                hide=name,
                seed=seed,
                tolerance=1e-5,
            )
            found: list[Any] = [
                replay(fitted, part.load(), hide=name, targets=[]) for part in held.parts
            ]
            scores[count] = np.concatenate([np.asarray(each["log_likelihood"]) for each in found])
        counted, units = _units(held, name, independent)
    scores = {count: each[counted] for count, each in scores.items()}
    top = max(scores.values(), key=np.sum)
    differences = {n: float((each - top).mean()) for n, each in scores.items()}
    errors = {n: _standard_error(each - top, units) for n, each in scores.items()}
    # One user shows no spread between users, so the choice then goes by that between events.
    margins = (
        errors if units.any() else {n: (s - top).std() / len(s) ** 0.5 for n, s in scores.items()}
    )
    best = min(n for n in counts if -differences[n] <= margins[n])
    return StateCounts(
        best,
        {n: float(each.mean()) for n, each in scores.items()},
        with_count(network, name, best),
        {n: _standard_error(each, units) for n, each in scores.items()},
        differences,
        errors,
    )
