"""From the folds' sums to `Scores`, with their intervals and tables."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from usermodel.offline.evaluation.scoring import TABLED, Job, Scored
from usermodel.results.bootstrap import paired_test
from usermodel.results.measures import LOSSES, TITLES, Measured, estimates, mean_of, measure
from usermodel.results.scores import Baseline, Fold, Match, Scores, scores_of, scores_of_number
from usermodel.results.tally import total
from usermodel.results.user_sums import UserSums

if TYPE_CHECKING:
    import pandas as pd

_FEW = 10  # users


class Run(NamedTuple):
    """One fold: its job, its scores' sums, and the training labels' counts or moments, if any."""

    job: Job
    scored: Scored
    usual: Any

    @property
    def events(self) -> int:
        return int(self.scored.users["events"].sum())


class Outcome(NamedTuple):
    """The `scores`, each user's influence on them, and what the labels were in each fold."""

    scores: Scores
    measured: dict[str, Measured]
    keys: np.ndarray
    bins: list[Any]


def gathered(parts: Sequence[Scored]) -> Scored:
    import pandas as pd

    tallies, sums, users, columns = zip(*parts, strict=True)
    tables = [each for each in users if len(each)] or users[:1]
    return Scored(total(tallies), reduce(operator.add, sums), pd.concat(tables), columns[0])


def outcome_of(runs: Sequence[Run], seed: int, **about: Any) -> Outcome:
    job, whole = runs[0].job, gathered([run.scored for run in runs])
    scores = _scores(job, whole, runs[0].usual, **about)
    if len(runs) > 1:
        scores = _with_folds(scores, [_scores(*run, **about) for run in runs if run.events])
    clusters = None if job.shares is None else (len(runs), *job.shares.shape)
    measured = measure(whole.sums, clusters)
    if clusters:
        ari, nmi = measured["ari"].value, measured["nmi"].value
        scores = replace(scores, ari=ari, nmi=nmi, matching=_matching(runs))
    own = {
        name: Measured(value, measured[name].influences)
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
        unit=table.index.name,
        resampled=_resampled(len(table), table.index.name, whole.sums),
        by_user=table,
        strong_baseline=_baseline(method, measured, whole.sums) if method else None,
    )
    bins = [run.job.network[job.target].bins for run in runs]
    return Outcome(scores, own, whole.sums.keys, bins)


def _scores(job: Job, scored: Scored, usual: Any, **about: Any) -> Scores:
    tally: Any = scored.tally
    usual = tally.labels if usual is None else usual
    about |= {"target": job.target, "columns": scored.columns}
    if job.states:
        return scores_of(tally, usual, job.states, **about)
    return scores_of_number(tally, usual, **about)


def _with_folds(scores: Scores, folds: list[Scores]) -> Scores:
    """Each fold's plain baseline goes by its own training side."""
    baselines: dict[str, Any] = {}
    for name in TABLED:
        field, power = f"baseline_{name}", 2 if name == "rmse" else 1
        if found := [(getattr(f, field), f.events) for f in folds if getattr(f, field) is not None]:
            values, events = np.array(found).T
            baselines[field] = float(np.average(values**power, weights=events) ** (1 / power))
    by_fold = tuple(Fold(each.events, each.accuracy, each.log_loss, each.rmse) for each in folds)
    return replace(scores, by_fold=by_fold, **baselines)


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
    return f"{words}." + " So few give only a rough interval." * (users < _FEW)


def _baseline(method: str, measured: dict[str, Measured], sums: UserSums) -> Baseline | None:
    names = [name for name in TABLED if f"baseline {name}" in measured]
    if not (events := int(sums.blocks[f"baseline {names[0]}"].sum(axis=0)[0])):
        return None
    values, gains = {}, {}
    for name in names:
        theirs, ours = measured[f"baseline {name}"], measured[f"network {name}"]
        gain = theirs.value - ours.value if name in LOSSES else ours.value - theirs.value
        values[name] = theirs.value
        gains[name] = paired_test(gain, ours.influences - theirs.influences)[0]
    return Baseline(method, events, gains, **values)
