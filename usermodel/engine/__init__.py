"""Exact inference on coded arrays."""

from usermodel.engine.evidence import Evidence
from usermodel.engine.impossible import Impossible
from usermodel.engine.inference import infer
from usermodel.engine.online.belief_format import (
    active_at,
    damaged,
    float_at,
    from_unversioned,
    time_of,
    with_times,
)
from usermodel.engine.online.bulk import checksums, last_beliefs
from usermodel.engine.online.filter import OnlineFilter
from usermodel.engine.online.fixed_lag import smooth_first
from usermodel.engine.online.migration import Migrations
from usermodel.engine.online.moment import Moment
from usermodel.engine.timeline import by_user

__all__ = [
    "Evidence",
    "Impossible",
    "Migrations",
    "Moment",
    "OnlineFilter",
    "active_at",
    "by_user",
    "checksums",
    "damaged",
    "float_at",
    "from_unversioned",
    "infer",
    "last_beliefs",
    "smooth_first",
    "time_of",
    "with_times",
]
