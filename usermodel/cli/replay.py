"""The command that writes a log's beliefs."""

import os
import sys
from typing import Annotated, Literal

from typer import Option

import usermodel as um
from usermodel.cli import options as opt
from usermodel.cli.arguments import Given, network_of, running_with
from usermodel.cli.options import with_groups
from usermodel.cli.output import check_output, destination, report


@with_groups
def replay(
    network: opt.NetworkName,
    log: opt.LogPath,
    output: opt.TableOutput = None,
    mode: Annotated[
        Literal["filter", "smooth", "path"],
        Option(help="Given the events so far, given all of them, or the most probable path."),
    ] = "filter",
    hide: opt.Hide = None,
    target: Annotated[
        list[str] | None,
        Option("--target", "--targets", help="A variable to report. Default: the hidden ones."),
    ] = None,
    decide: Annotated[list[str] | None, Option(help="A decision to add as columns.")] = None,
    predict: Annotated[
        list[str] | None,
        Option(help="A variable to predict before each event, as columns. Repeat for more."),
    ] = None,
    top: Annotated[
        int | None, Option(help="Give only this many of the most probable predicted states.")
    ] = None,
    surprise: Annotated[
        bool, Option("--surprise", help="Add a column for how ill each event fits its user.")
    ] = False,
    page: Annotated[
        str | None, Option("--report", help="An .html page about the log to write.")
    ] = None,
    *,
    reading: Given,
    facts: Given,
    running: Given,
) -> None:
    """Write the beliefs at every event of a log."""
    check_output(output, network)
    if page and (predict or top is not None):
        raise um.UserModelError("A report shows no predictions. Run --predict without --report.")
    with running_with(running, facts) as options:
        options |= {"hide": hide, "targets": target or None, "decisions": decide}
        options["surprise"] = surprise
        loaded, where = (
            network_of(network, reading, log),
            output or (os.devnull if page else destination(output)),
        )
        if page:
            result = um.report(loaded, log, page, mode, output=where, **options)
            print(f"Wrote {page}.", file=sys.stderr)
        else:
            result = um.replay(loaded, log, mode, output=where, predict=predict, top=top, **options)
    if where != os.devnull:
        report(result, where)
