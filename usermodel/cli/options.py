"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from usermodel.errors import UserModelError

NetworkName = Annotated[
    str, Argument(metavar="NETWORK", help="A .yaml or .npz file, or a ready network's name.")
]
LogPath = Annotated[str, Argument(metavar="LOG", help="A CSV or Parquet file, one row an event.")]
TableOutput = Annotated[
    Path | None,
    Option("--output", "-o", help="A .csv, .csv.gz or .parquet file. Default: standard output."),
]
ModelOutput = Annotated[Path, Option("--output", "-o", help="A .yaml or .npz file.")]
Hide = Annotated[
    list[str] | None, Option(help="A variable whose columns are not read. Repeat for more.")
]
OnImpossible = Annotated[
    Literal["error", "skip"], Option(help="What to do with an event of probability zero.")
]
Seed = Annotated[int, Option(help="The seed of every random choice.")]
Threads = Annotated[int | None, Option(help="Default: one for each core.")]

_PANEL = "Reading the log"
UserColumn = Annotated[
    str | None, Option("--user", help="The user's column.", rich_help_panel=_PANEL)
]
SessionColumn = Annotated[
    str | None, Option("--session", help="The session's column.", rich_help_panel=_PANEL)
]
TimeColumn = Annotated[
    str | None, Option("--time", help="The time's column.", rich_help_panel=_PANEL)
]
Timezone = Annotated[
    str | None,
    Option(help="The zone of times that name none. Default: UTC.", rich_help_panel=_PANEL),
]


def check_destination(output: Path | None, *inputs: str) -> None:
    """Refuse, before any work, an output that cannot be written or that is an input."""
    if output is None:
        return
    output = output.expanduser()
    if not output.parent.is_dir():
        raise UserModelError(f"{output}: the folder does not exist. Make it first.")
    for source in (Path(each).expanduser() for each in inputs):
        if output.exists() and source.exists() and output.samefile(source):
            raise UserModelError(f"{output} is also an input. Write to another file.")
