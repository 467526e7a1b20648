"""Where a command's results go. Imports wait, so that help is quick."""

import sys
from typing import Any


def check_output(output: str | None, *inputs: str, model: bool = False) -> None:
    from usermodel.events.files.output import check_output as check_table
    from usermodel.events.source import inputs_among
    from usermodel.model.file.save import check_suffix
    from usermodel.whole_files import check_destination

    if output:
        (check_suffix if model else check_table)(output)
        check_destination(output, inputs_among(inputs))


def destination(output: str | None) -> str | None:
    """Where a table goes: None is the terminal, which shows only some of it."""
    return output or (None if sys.stdout.isatty() else "-")


def report(result: Any, output: str | None) -> None:
    """Say how many rows were written, or show a frame that was not."""
    if output is None:
        print(result.to_string(max_rows=20, max_cols=10, float_format="{:.3f}".format))
        print(f"{len(result):,} rows of {len(result.columns)} columns. Use -o FILE to save them.")
    elif output != "-":
        print(f"Wrote {result:,} rows to {output}.", file=sys.stderr)


def deliver(table: Any, output: str | None) -> None:
    """Write an Arrow table, or show it on the terminal."""
    from usermodel.events.files.output import write_table

    where = destination(output)
    report(write_table(table, where) if where else table.to_pandas(), where)
