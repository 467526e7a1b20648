"""The types of the public calls' arguments. Naming them imports no heavy library."""

import os
from collections.abc import Mapping
from datetime import date
from typing import Any, Literal, Protocol, SupportsFloat, SupportsIndex, TypeVar
from uuid import UUID


class DataFrame(Protocol):
    """A pandas, Polars or Arrow table."""

    @property
    def columns(self) -> Any: ...


class DaskClient(Protocol):
    """A `distributed.Client`."""

    def submit(self, func: Any, *args: Any, **kwargs: Any) -> Any: ...
    def cancel(self, futures: Any) -> Any: ...
    def nthreads(self) -> Any: ...


SameFrame = TypeVar("SameFrame", bound=DataFrame)
FilePath = str | os.PathLike[str]
TableSource = FilePath | DataFrame  # a path may be a folder, a pattern, or "-" for standard input

Id = str | SupportsIndex | UUID  # of a user, a session or an event
Time = SupportsFloat | str | date  # Unix time, text or a datetime
Event = Mapping[str, Any]

OnImpossible = Literal["error", "skip"]
OnOverlap = Literal["error", "skip", "keep"]
AdaptationMethod = Literal[
    "auto", "baum_welch", "hmmlearn", "cascaded", "transfer", "map", "accuracy", "entropy"
]
RowOrder = Literal["oldest-first", "newest-first"]
TimeUnit = Literal["s", "ms", "us", "ns", "days"]
DateOrder = Literal["day-first", "month-first", "year-first"]
DecimalMark = Literal[".", ","]
