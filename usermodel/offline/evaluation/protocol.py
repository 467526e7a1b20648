"""How a network is tried: split the log, fit to each training side, and score the other."""

import operator
from collections.abc import Iterable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple, cast

import numpy as np

from usermodel.argument_types import OnImpossible, TableSource
from usermodel.caught_warnings import caught_warnings
from usermodel.engine import MOST_RANKS, linking_events
from usermodel.errors import LogError, UserModelError, check_choice, check_count
from usermodel.events.dataset import Dataset, Room, open_dataset
from usermodel.events.values import LogWarning
from usermodel.learning.censoring import end_of_dataset
from usermodel.learning.fit import fit
from usermodel.model.names import loosen
from usermodel.model.network import Network, check_network
from usermodel.model.variable import CATCH_ALL, EVIDENCE_ROLES
from usermodel.offline.evaluation.baseline import MOST_SCORED
from usermodel.offline.evaluation.clusters import (
    Labelling,
    label_shares,
    labelling_of,
    reading_labels,
)
from usermodel.offline.evaluation.holdout import (
    Dealing,
    OneUserError,
    Split,
    folds_of_users,
    held_out_users,
)
from usermodel.offline.evaluation.labels import too_brief, unlabelled
from usermodel.offline.evaluation.repeated_warnings import kind_of, once_each, with_whole_counts
from usermodel.offline.evaluation.scoring import Job
from usermodel.offline.evaluation.summary import Outcome, Run, gathered, outcome_of
from usermodel.offline.evaluation.time_split import later_events
from usermodel.offline.evaluation.units import ROW
from usermodel.offline.predicting import check_predictable, check_scorable, sharing_column
from usermodel.results.measures import finer_steps
from usermodel.results.tally import Tally

HOLDOUT = 0.2
_RANK_BYTES = 12  # that a mixture takes for each rank of each event


def needs_fit(network: Network) -> bool:
    return any(variable.unknowns for variable in check_network(network).variables.values())


def target_of(network: Network, target: str | None) -> str:
    """The variable to score, once it is known that it can be."""
    check_network(network)
    target = network.target or network.goal() if target is None else target
    (check_predictable if network[target].role in EVIDENCE_ROLES else check_scorable)(
        network, target
    )
    return target


class Protocol(NamedTuple):
    """The options of `evaluate`. Unless there are to be `exactly` so many folds, fewer will do."""

    holdout: float | None
    folds: int | None
    split: str
    labels: str | None
    baseline: bool
    hide: str | Iterable[str] | None
    seed: int
    on_impossible: OnImpossible
    threads: int | None
    users: TableSource | None
    sessions: TableSource | None
    room: Room
    exactly: bool = True
    deciding: str | None = None  # the score by which networks are to be compared, if they are
    linked: bool = False  # whether any of those networks links its events

    def check(self) -> None:
        check_choice("split", self.split, ("user", "time"))
        check_count("seed", self.seed, least=0)
        if self.folds is not None:
            check_count("folds", self.folds, least=2)
            if self.holdout is not None:
                raise UserModelError(
                    "Give `holdout` for one split or `folds` for several, not both."
                )

    def run(self, network: Network, log: TableSource, target: str) -> Outcome:
        hidden, fitted_before = network.named(self.hide), bool(network.training)
        independent = not (self.linked or linking_events(network))
        if self.labels is not None:
            network = reading_labels(network, target, self.labels)
        width = _RANK_BYTES * MOST_RANKS * bool(network[target].mixture)
        with (
            once_each(kind_of) as heard,
            open_dataset(network, log, self.room, self.users, self.sessions, width) as dataset,
        ):
            labelling = labelling_of(dataset, target, self.labels is not None)
            splits, words = self._splits(dataset, target, labelling, independent)
            networks = [self._fit(dataset.network, each, target, labelling) for each in splits]
            states = labelling.names if labelling else _all_states(networks, target)
            job = Job(
                network,
                target,
                states,
                hidden,
                bool(words),
                self.on_impossible,
                self.threads,
                _end(dataset, target),
                labelling,
                sample=MOST_SCORED / max(sum(each.scored_events for each in splits), 1),
                deciding=self.deciding,
                independent=independent,
            )
            runs = [
                self._fold(
                    job._replace(network=own, fold=(n, len(splits)), window=each.window), each
                )
                for n, (own, each) in enumerate(zip(networks, splits, strict=True))
            ]
            if words:
                heard[:] = with_whole_counts(heard, dataset, networks[0])
        if not any(run.events for run in runs):
            raise (too_brief if network[target].waits else unlabelled)(dataset.name, target)
        held_out = bool(words) and not fitted_before
        basis = _basis(words, held_out, labelling, runs[0].scored.unit)
        return outcome_of(
            runs, self.seed, held_out=held_out, basis=basis, fitted_before=fitted_before
        )

    def _splits(
        self, dataset: Dataset, target: str, labelling: Labelling | None, independent: bool
    ) -> tuple[list[Split], str]:
        labelled = None if dataset.network[target].derive else target
        column = labelling.column if labelling else None
        holdout = HOLDOUT if self.holdout is None else self.holdout
        if self.split == "time":
            return later_events(dataset, labelled, column, holdout, self.folds)
        dealing = Dealing(labelled, column, self.seed, independent)
        try:
            if self.folds:
                return folds_of_users(dataset, dealing, self.folds, self.exactly)
            if self.holdout or (self.holdout is None and needs_fit(dataset.network)):
                return held_out_users(dataset, dealing, holdout)
        except OneUserError as error:
            raise LogError(f'{error} To score later events instead, use split="time".') from None
        return [Split(None, dataset)], ""

    def _fit(
        self, network: Network, split: Split, target: str, labelling: Labelling | None
    ) -> Network:
        if split.known:
            network = fit(
                network,
                cast(TableSource, split.known),
                seed=self.seed,
                hide=[v.name for v in sharing_column(network, target)] if labelling else None,
                on_impossible=self.on_impossible,
                threads=self.threads,
            )
        network.check_fitted()
        return network

    def _fold(self, job: Job, split: Split) -> Run:
        usual: Any = None
        with caught_warnings(LogWarning):  # the fit or the scoring warns
            if job.labelling:
                counts = (split.known or split.scored).map(job.count_clusters)
                job = job._replace(shares=label_shares(np.sum(counts, axis=0)))
            if split.known:
                learner = job._replace(end=_end(split.known, job.target))
                events = split.known_events if self.baseline else None
                counted, rivals, examples, units = zip(
                    *split.known.map(partial(learner.learn, events=events)), strict=True
                )
                usual = reduce(operator.add, counted)
                same_users = bool(split.window) and units[0] != ROW
                job = job._replace(rival=rivals[0] and rivals[0].fitted(examples, same_users))
        scored = gathered(split.scored.map(job.score))
        if (
            isinstance(tally := scored.tally, Tally)
            and (stretch := finer_steps(scored.sums, tally.ranked)) is not None
        ):
            scored = gathered(split.scored.map(job._replace(stretch=stretch).score))
        return Run(job, scored, usual)


def _end(dataset: Dataset, target: str) -> float:
    return end_of_dataset(dataset, ()) if dataset.network[target].waits else np.inf


def _all_states(networks: Sequence[Network], target: str) -> tuple[str, ...]:
    """The states of every fit, since a fold may lack a rare label. A number has none."""
    if not networks[0][target].discrete:
        return ()
    fullest, *others = sorted((each.states(target) for each in networks), key=len, reverse=True)
    known = set(map(loosen, fullest))
    more = {loosen(s): s for each in others for s in each if loosen(s) not in known}
    if not more:
        return fullest
    return tuple(sorted([*fullest, *more.values()], key=lambda state: state == CATCH_ALL))


def _basis(words: str, held_out: bool, labelling: Labelling | None, unit: str) -> str:
    if not words:
        these = "rows" if unit == ROW else "users"
        basis = (
            f"Not held out: optimistic if the network was fitted to, or tuned on, these {these}."
        )
        return basis + " The clusters were matched to labels on these same events." * bool(
            labelling
        )
    basis = "Held out: " if held_out else "Not surely held out, as the network was fitted before: "
    return (
        basis + words + " Clusters were matched to labels on the training side." * bool(labelling)
    )
