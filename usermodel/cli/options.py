"""Arguments and options that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, Literal

from typer import Argument, Option

NetworkName = Annotated[
    str, Argument(metavar="NETWORK", help="A .yaml or .npz file, or a ready network's name.")
]
LogPath = Annotated[
    str,
    Argument(
        metavar="LOG",
        help="A CSV, TSV, JSON Lines, Parquet or Excel file; a folder or pattern; or - for input.",
    ),
]
TableOutput = Annotated[
    str | None,
    Option(
        "--output",
        "-o",
        help="A .csv, .csv.gz or .parquet file, or a new folder/. Default: standard output.",
    ),
]
ModelOutput = Annotated[str, Option("--output", "-o", help="A .yaml or .npz file.")]
Hide = Annotated[
    list[str] | None, Option(help="A variable whose columns are not read. Repeat for more.")
]
Seed = Annotated[int, Option(help="The seed of every random choice.")]

Group = dict[str, tuple[Any, str]]  # each option's type and help

READING: Group = {
    "user": (list[str], "The user's column, or none. Repeat for columns to fall back on."),
    "session": (str, "The session's column, or none."),
    "time": (str, "The time's column, or none."),
    "id": (str, "A column of event ids, whose repeats count once; or none."),
    "order": (
        Literal["oldest-first", "newest-first"],
        "Of rows with equal times. Default: the way that the other times run.",
    ),
    "unit": (Literal["s", "ms", "us", "ns", "days"], "Of numeric times; days are a spreadsheet's."),
    "timezone": (str, "The zone of times that name none. Default: UTC."),
    "dates": (
        Literal["day-first", "month-first", "year-first"],
        "The order in dates such as 01/02/2024.",
    ),
    "decimal": (Literal[".", ","], "The decimal mark."),
    "delimiter": (str, "What separates a row's cells, such as ; or tab."),
    "encoding": (str, "Of a text file that is not UTF-8, UTF-16 or Windows-1252."),
    "sheet": (str, "The workbook's sheet."),
}
FACTS: Group = {
    "users": (str, "A table of known facts, a row a user."),
    "sessions": (str, "A table of known facts, a row a session."),
}
RUNNING: Group = {
    "on_impossible": (
        Literal["error", "skip"],
        "For an event of probability zero. Default: error.",
    ),
    "threads": (int, "Default: one for each core."),
    "memory": (str, "What each process may take, such as 500MB. Default: 2GB."),
    "scratch": (str, "A folder for a large log's parts, which any workers must share."),
    "scheduler": (str, "The address of a Dask scheduler to run on."),
}
_GROUPS = {
    "reading": (READING, "Reading the log"),
    "facts": (FACTS, "Side tables"),
    "running": (RUNNING, "Running"),
}


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Spell out a command's parameters `reading`, `facts` and `running` as their groups' options.

    Each then receives a mapping of the options that were given.
    """
    own = inspect.signature(command).parameters
    groups = {name: group for name, group in _GROUPS.items() if name in own}

    @wraps(command)
    def run(**given: Any) -> None:
        for name, (options, _) in groups.items():
            values = {key: given.pop(key) for key in options}
            given[name] = {key: value for key, value in values.items() if value not in (None, [])}
        command(**given)

    parameters = [parameter for name, parameter in own.items() if name not in groups]
    for options, panel in groups.values():
        for key, (kind, text) in options.items():
            annotation = Annotated[kind | None, Option(help=text, rich_help_panel=panel)]  # type: ignore[valid-type]
            parameters.append(
                inspect.Parameter(
                    key, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
                )
            )
    vars(run)["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
