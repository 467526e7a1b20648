"""Linking events to the last ones that named their copies.

An event that names several copies runs as a branch for each, all from the same earlier beliefs.
Each leaves its own copy. The last is the main branch, from which the user and the session go on.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from usermodel.engine.compiler.plan import Plan
from usermodel.engine.evidence import Evidence, Named
from usermodel.engine.kernels import ordering
from usermodel.engine.kernels.instructions import SELF
from usermodel.engine.timeline import Timeline, by_label
from usermodel.model.elimination import FIRST_COPY, NOW
from usermodel.model.structure import Structure


class Branches(NamedTuple):
    """Some events' branches, in order: each one's event, and by key the copy that it names."""

    events: np.ndarray
    main: np.ndarray
    labels: dict[str, np.ndarray]
    leaves: dict[str, np.ndarray]  # whether it is the branch that leaves that copy

    @property
    def any_side(self) -> bool:
        return not self.main.all()


def runs_apart(structure: Structure, evidence: Evidence, runs: Timeline) -> Timeline | None:
    """A run for each copy of each of these runs, if nothing at all joins one copy to another.

    None is then ever paused, and the many short runs fill the lanes.
    """
    if len(structure.copies) != 1 or structure.pasts or structure.waits or structure.layered:
        return None
    ((age, key, _),) = structure.copies
    named = evidence.copies(key, runs.rows)
    if named.several or any(each.looks_back not in (NOW, age) for each in structure.families):
        return None
    labels = named.last() + 1
    order, ends = by_label(labels, int(labels.max(initial=0)) + 1)
    owners = np.repeat(np.arange(len(runs.starts) - 1), np.diff(runs.starts))[order]
    return Timeline(runs.rows[order], np.union1d(ends, np.flatnonzero(np.diff(owners)) + 1))


def _sides(named: Named) -> np.ndarray:
    return np.asarray(np.maximum(named.ends - named.starts - 1, 0))


def branch_counts(structure: Structure, evidence: Evidence, rows: np.ndarray) -> np.ndarray:
    sides = (_sides(evidence.copies(key, rows)) for key in structure.copy_keys)
    return sum(sides, np.ones(len(rows), np.int64))


def branches_of(structure: Structure, evidence: Evidence, rows: np.ndarray) -> Branches:
    counts = branch_counts(structure, evidence, rows)
    events, ends = np.repeat(np.arange(len(counts)), counts), np.cumsum(counts)
    main, turn = np.zeros(len(events), bool), np.arange(len(events)) - (ends - counts)[events]
    main[ends - 1] = True
    found = Branches(events, main, {}, {})
    for key in structure.copy_keys:
        named = evidence.copies(key, rows)
        sides = _sides(named)[events]
        own = (turn >= 0) & (turn < sides)
        found.labels[key], found.leaves[key] = named.last()[events], own | main
        found.labels[key][own] = named.labels[(named.starts[events] + turn)[own]]
        turn = turn - sides
    return found


def branched(structure: Structure, evidence: Evidence, branches: Branches) -> Evidence:
    """The evidence with a row for each branch, whose keys have the values that it names."""
    evidence = evidence[branches.events]
    for family in (each for each in structure.families if each.name in evidence.named):
        labels = branches.labels[family.name]
        side = branches.leaves[family.name] & ~branches.main
        evidence.values[family.name][side] = np.where(labels < family.size, labels, -1)[side]
    return evidence


def by_branch(structure: Structure, evidence: Evidence) -> Evidence:
    """The evidence with a row for each copy that an event names, for counting a key's values."""
    if not any(each.several for each in evidence.named.values()):
        return evidence
    return branched(structure, evidence, branches_of(structure, evidence, np.arange(len(evidence))))


def link_copies(
    structure: Structure, starts: np.ndarray, links: np.ndarray, branches: Branches
) -> tuple[np.ndarray, np.ndarray]:
    """The starts of the runs and the links of their events, as those of the branches."""
    sessions = None
    if any(each.per_session for each in structure.copies) and not structure.sessions_apart:
        sessions = ordering.first_of_sessions(links)[branches.events]
    if branches.any_side:
        mains = np.append(np.flatnonzero(branches.main), -1).astype(np.int32)
        starts, links = mains[starts - 1] + np.int64(1), mains[links[branches.events]]
        links[:, SELF] = np.arange(len(links))
        links[~branches.main, 1 + len(structure.ages) :] = -1
    for age, key, per_session in structure.copies:
        labels = branches.labels[key].astype(np.int64)
        if per_session and sessions is not None:
            pairs = sessions * (labels.max(initial=0) + 1) + labels
            labels = np.where(labels >= 0, np.unique(pairs, return_inverse=True)[1], -1)
        last = np.full(labels.max(initial=0) + 1, -1)
        ordering.link_copies(starts, labels, branches.leaves[key], branches.main, age, last, links)
    return starts, links


def is_averaged(structure: Structure, variables: Iterable[int]) -> bool:
    """Whether a belief is about a copy or the event alone, and so is the mean over branches."""
    ages = (structure.families[variable].looks_back for variable in variables)
    return any(age == NOW or age >= FIRST_COPY for age in ages)


def join_branches(plan: Plan, output: np.ndarray, main: np.ndarray, predicted: bool) -> None:
    """Give each main branch's row of output its event's, and the others a log-likelihood of 0.

    An event's likelihood is the mean of its branches', unless one is impossible. So is a belief
    that is `predicted`, or is about a copy or the event alone.
    """
    mains = np.flatnonzero(main)
    firsts = np.append(0, mains[:-1] + 1)
    counts, logs = mains + 1 - firsts, output[:, 0]
    with np.errstate(invalid="ignore"):
        mean = np.logaddexp.reduceat(logs, firsts) - np.log(counts)
    joined = np.where(np.minimum.reduceat(logs, firsts) == -np.inf, -np.inf, mean)
    output[:, 0] = 0.0
    output[mains, 0] = joined
    for target, slab in plan.marginals.items():
        if predicted or is_averaged(plan.structure, target):
            output[mains, slab.span] = (
                np.add.reduceat(output[:, slab.span], firsts) / counts[:, None]
            )
