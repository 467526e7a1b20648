"""Exact inference on coded arrays. This is the only door: nothing outside imports further in.

| For | Call |
|---|---|
| A whole log | `filter`, `smooth`, `predict` and `viterbi`; or `Marginals`, a block at a time |
| What does not fit | `surprise`, from the log-likelihoods of any of those |
| Learning | `ExpectedCounts`, and `CandidateSmoother` for a population of likelihoods |
| Drawing a log | `sample` |
| One event at a time | `OnlineFilter`, whose beliefs are opaque bytes, and `Migrations` |

A log is given as `Evidence`, which is range-checked before any kernel sees it.
"""

from usermodel.engine.blame import all_impossible, blame_row
from usermodel.engine.candidates import CandidateSmoother
from usermodel.engine.conditionals.effects import Examples, keys_at_events
from usermodel.engine.conditionals.inputs import input_bags
from usermodel.engine.conditionals.mixture import Mixture, matrix_of
from usermodel.engine.conditionals.past import with_derived
from usermodel.engine.derivation import derived_chunks
from usermodel.engine.each_copy import CopyBeliefs, each_copy
from usermodel.engine.evidence import ABSENT, SOFT, Evidence, Named
from usermodel.engine.expected_counts import ExpectedCounts, Statistics, forgetting_buckets
from usermodel.engine.impossible import Impossible, impossible_problem
from usermodel.engine.inference import (
    MOST_COLUMNS,
    TOP,
    Inferred,
    Marginal,
    filter,
    predict,
    predict_rows,
    ranks_given,
    smooth,
    viterbi,
)
from usermodel.engine.kernels.forest import forest_outputs
from usermodel.engine.lifetimes import lifetimes
from usermodel.engine.marginals import Beliefs, Marginals
from usermodel.engine.online.belief_format import (
    active_at,
    apart,
    damaged,
    from_unversioned,
    tag_of,
    time_of,
    with_times,
)
from usermodel.engine.online.bulk import LastBeliefs, coded_events, last_beliefs
from usermodel.engine.online.filter import OnlineFilter
from usermodel.engine.online.fixed_lag import as_left, as_paused, smooth_at
from usermodel.engine.online.migration import Migrations
from usermodel.engine.online.moment import Copy, Moment, Side
from usermodel.engine.online.paused_copies import ask_copies
from usermodel.engine.online.stream import Foreign
from usermodel.engine.predictions import MOST_RANKS, Judged, judge, predict_number
from usermodel.engine.runtime.copies import by_branch, is_averaged
from usermodel.engine.sampling import sample
from usermodel.engine.stepwise_sampling import Upcoming, sample_stepwise
from usermodel.engine.stranger import surprise
from usermodel.engine.timeline import (
    Timeline,
    by_label,
    by_session,
    by_user,
    independent_runs,
    linked_runs,
    linking_events,
    median_gap,
)

__all__ = [
    "ABSENT",
    "MOST_COLUMNS",
    "MOST_RANKS",
    "SOFT",
    "TOP",
    "Beliefs",
    "CandidateSmoother",
    "Copy",
    "CopyBeliefs",
    "Evidence",
    "Examples",
    "ExpectedCounts",
    "Foreign",
    "Impossible",
    "Inferred",
    "Judged",
    "LastBeliefs",
    "Marginal",
    "Marginals",
    "Migrations",
    "Mixture",
    "Moment",
    "Named",
    "OnlineFilter",
    "Side",
    "Statistics",
    "Timeline",
    "Upcoming",
    "active_at",
    "all_impossible",
    "apart",
    "as_left",
    "as_paused",
    "ask_copies",
    "blame_row",
    "by_branch",
    "by_label",
    "by_session",
    "by_user",
    "coded_events",
    "damaged",
    "derived_chunks",
    "each_copy",
    "filter",
    "forest_outputs",
    "forgetting_buckets",
    "from_unversioned",
    "impossible_problem",
    "independent_runs",
    "input_bags",
    "is_averaged",
    "judge",
    "keys_at_events",
    "last_beliefs",
    "lifetimes",
    "linked_runs",
    "linking_events",
    "matrix_of",
    "median_gap",
    "predict",
    "predict_number",
    "predict_rows",
    "ranks_given",
    "sample",
    "sample_stepwise",
    "smooth",
    "smooth_at",
    "surprise",
    "tag_of",
    "time_of",
    "viterbi",
    "with_derived",
    "with_times",
]
