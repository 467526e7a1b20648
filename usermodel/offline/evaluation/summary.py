"""From the folds' sums to `Scores`, with their intervals and tables."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from usermodel.model.variable import CATCH_ALL
from usermodel.offline.evaluation.labels import numbers_among
from usermodel.offline.evaluation.scoring import TABLED, Job, Scored
from usermodel.offline.evaluation.units import ROW
from usermodel.results.bootstrap import effective_users, paired_test
from usermodel.results.measures import LOSSES, TITLES, Measured, estimates, mean_of, measure
from usermodel.results.scores import Baseline, Fold, Match, Scores, scores_of, scores_of_number
from usermodel.results.tally import Tally, total
from usermodel.results.user_sums import UserSums

if TYPE_CHECKING:
    import pandas as pd

_FEW = 10  # effective users
_UNSEEN = 0.5  # events, that the plain baseline counts for a state that its training side lacks
NO_AUC = "No AUC: it needs both labels among the events that one fit scores."


class Run(NamedTuple):
    """One fold: its job, its scores' sums, and the training labels' counts or moments, if any."""

    job: Job
    scored: Scored
    usual: Any

    @property
    def events(self) -> int:
        return int(self.scored.users["events"].sum())


class Outcome(NamedTuple):
    """The `scores`, each user's influence on them, and each fold's sorted `marks` of labels."""

    scores: Scores
    measured: dict[str, Measured]
    keys: np.ndarray
    marks: list[list[int]]


def gathered(parts: Sequence[Scored]) -> Scored:
    import pandas as pd

    tallies, sums, users, columns, marks = zip(*parts, strict=True)
    tables = [each for each in users if len(each)] or users[:1]
    return Scored(
        total(tallies),
        reduce(operator.add, sums),
        pd.concat(tables),
        columns[0],
        reduce(operator.add, marks),
    )


def outcome_of(runs: Sequence[Run], seed: int, **about: Any) -> Outcome:
    job, whole = runs[0].job, gathered([run.scored for run in runs])
    scores = _scores(job, whole, runs[0].usual, **about)
    if len(runs) > 1:
        scores = _with_folds(scores, [_scores(*run, **about) for run in runs if run.events])
        scores = replace(scores, auc=_auc_within(runs) if job.states else None)
    clusters = None if job.shares is None else (len(runs), *job.shares.shape)
    measured = measure(whole.sums, clusters)
    if clusters:
        ari, nmi = measured["ari"].value, measured["nmi"].value
        scores = replace(scores, ari=ari, nmi=nmi, matching=_matching(runs))
    own = {
        name: measured[name]._replace(value=value)
        for name in TITLES
        if (value := getattr(scores, name)) is not None
    }
    intervals = {name: each[1:] for name, each in estimates(own, whole.sums, seed).items()}
    table = _by_user(whole.users)
    method = next((run.job.rival.method for run in runs if run.job.rival), None)
    scores = replace(
        scores,
        intervals=intervals,
        users=len(table),
        unit=whole.unit,
        by_events_seen=() if whole.unit == ROW else scores.by_events_seen,
        resampled=_resampled(len(table), whole.unit, whole.sums),
        notes=_notes(scores, intervals, len(table), whole.unit),
        by_user=table,
        strong_baseline=_baseline(method, measured, whole.sums) if method else None,
    )
    marks = [sorted(run.scored.marks.values()) for run in runs]
    return Outcome(scores, own, whole.sums.keys, marks)


def _scores(job: Job, scored: Scored, usual: Any, **about: Any) -> Scores:
    tally: Any = scored.tally
    unseen, usual = (0, tally.labels) if usual is None else (_UNSEEN, usual)
    about |= {"target": job.target, "columns": scored.columns}
    if not job.states:
        return scores_of_number(tally, usual, **about)
    # The baseline has the states of this fit, and treats any other label as the network does.
    variable, new = job.network[job.target], np.ones(len(usual), bool)
    own = np.arange(len(job.states)) if job.labelling else numbers_among(variable, job.states)[:-1]
    new[own] = False
    counts, catch_all = np.where(new, 0.0, usual), None
    if variable.otherwise == CATCH_ALL and not job.labelling:
        counts[catch_all := own[variable.names.find(CATCH_ALL) or 0]] += usual[new].sum()
    counts[~new] = counts[~new].clip(unseen)
    shares = counts / max(counts.sum(), 1)
    shares[new] = 0 if catch_all is None else shares[catch_all]
    about["new_labels"] = int(tally.labels[new].sum())
    return scores_of(tally, usual, job.states, shares, **about)


def _auc_within(runs: Sequence[Run]) -> float | None:
    """A fold that has more of one label is scored by a fit to less of it, so pooling is biased."""
    ranked = [cast(Tally, run.scored.tally).ranked for run in runs]
    pairs = [each.counts.sum(axis=1, dtype=float).prod() for each in ranked]
    aucs = [each.auc() or 0 for each in ranked]
    return float(np.average(aucs, weights=pairs)) if any(pairs) else None


def _with_folds(scores: Scores, folds: list[Scores]) -> Scores:
    """Each fold's plain baseline goes by its own training side."""
    baselines: dict[str, Any] = {}
    for name in TABLED:
        field, power = f"baseline_{name}", 2 if name == "rmse" else 1
        if found := [(getattr(f, field), f.events) for f in folds if getattr(f, field) is not None]:
            values, events = np.array(found).T
            baselines[field] = float(np.average(values**power, weights=events) ** (1 / power))
    by_fold = tuple(Fold(each.events, each.accuracy, each.log_loss, each.rmse) for each in folds)
    new_labels = sum(each.new_labels for each in folds)
    return replace(scores, by_fold=by_fold, new_labels=new_labels, **baselines)


def _matching(runs: Sequence[Run]) -> tuple[Match, ...]:
    return tuple(
        Match(fold, state, job.states[label])
        for fold, (job, _, _) in enumerate(runs, 1)
        for state, label in zip(
            job.network.states(job.target), np.asarray(job.shares).argmax(axis=1), strict=True
        )
    )


def _by_user(sums: "pd.DataFrame") -> "pd.DataFrame":
    sums = sums.groupby(level=0, dropna=False).sum()
    with np.errstate(invalid="ignore"):
        scores = {
            name: mean_of(name, sums[[f"{name} events", name]].to_numpy())
            for name in TABLED
            if name in sums
        }
    return sums[["events"]].assign(**scores)


def _resampled(users: int, unit: str, sums: UserSums) -> str:
    if users == 1:
        return (
            f"No intervals: one {unit} was scored, which says nothing of how others would differ."
        )
    words = f"95% intervals resample the {users:,} scored {unit}s"
    words += f", in {len(sums.keys)} random groups" * sums.pooled
    effective = effective_users(sums.events("accuracy" if "accuracy" in sums.blocks else "rmse"))
    if effective < min(_FEW, users / 2) or effective < _FEW <= users:
        words += f". Some have more events than others, so they count as {effective:.1f}"
    words += ". They take the rows to be independent" * (unit == ROW)
    return f"{words}." + " So few give only a rough interval." * (effective < _FEW)


def _notes(scores: Scores, intervals: dict[str, Any], users: int, unit: str) -> tuple[str, ...]:
    notes = []
    if scores.new_labels:
        notes.append(
            f"{scores.new_labels:,} of the {scores.events:,} labels are new to the network, and "
            f"are misses. In log-loss, the baselines' too, they all count as {CATCH_ALL} if the "
            "network has that state, and otherwise as impossible."
        )
    if scores.states and scores.rmse is not None and scores.auc is None:
        notes.append(NO_AUC)
    notes += [
        f"No interval for {TITLES[name]}: without one of the {unit}s, there would be no such score."
        for name, (low, _) in intervals.items()
        if users > 1 and np.isnan(low)
    ]
    return tuple(notes)


def _baseline(method: str, measured: dict[str, Measured], sums: UserSums) -> Baseline | None:
    names = [name for name in TABLED if f"baseline {name}" in measured]
    if not (events := int(sums.events(f"baseline {names[0]}").sum())):
        return None
    values, gains = {}, {}
    for name in names:
        theirs, ours = measured[f"baseline {name}"], measured[f"network {name}"]
        gain = theirs.value - ours.value if name in LOSSES else ours.value - theirs.value
        values[name] = theirs.value
        gains[name] = paired_test(gain, ours.influences - theirs.influences, ours.effective)[0]
    return Baseline(method, events, gains, **values)
