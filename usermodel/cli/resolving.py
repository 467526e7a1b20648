"""From a command's words to networks, clients and outputs. Imports wait, so that help is quick."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import usermodel as um

Given = dict[str, Any]


def log_keys(reading: Given) -> Given:
    """One `--user` is a name, and several are a list."""
    users = reading.get("user", ())
    return reading | ({"user": users[0]} if len(users) == 1 else {})


def network_of(source: str, reading: Given, log: str | None = None) -> Any:
    """A network, or that of an affect model for the one context in `log`, or else its latest."""
    loaded = um.load(source)
    if isinstance(loaded, um.Network):
        return loaded.with_log(**log_keys(reading))
    if not hasattr(loaded, "reading"):
        raise um.UserModelError(f"{source} is a {type(loaded).__name__.lower()}, not a network.")
    if log is None:
        return loaded.network.with_log(**log_keys(reading))
    if log == "-":
        raise um.UserModelError("An affect model reads a file. Use `usermodel predict` in a pipe.")
    loaded.log |= log_keys(reading)
    return loaded.reading(log)


@contextmanager
def running_with(running: Given, facts: Given) -> Iterator[Given]:
    """The keyword arguments of `replay`, `fit` and `evaluate`, with any client asked for."""
    from usermodel.workers import connect

    options = running | facts
    address = options.pop("scheduler", None)
    with connect(address) if address else nullcontext() as client:
        yield options | {"client": client}


def check_output(output: str | None, *inputs: str, model: bool = False) -> None:
    from usermodel.events.files.output import check_output as check_table
    from usermodel.events.source import inputs_among
    from usermodel.model.network import check_suffix
    from usermodel.writing import check_destination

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
