"""The commands that look at a log, or make one up."""

import re
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import usermodel as um
from usermodel.cli import options as opt
from usermodel.cli.arguments import Given, log_keys, network_of
from usermodel.cli.options import with_groups
from usermodel.cli.output import check_output, deliver


@with_groups
def init(
    log: opt.LogPath,
    output: Annotated[str | None, Option("--output", "-o", help="A new .yaml file.")] = None,
    goal: Annotated[str | None, Option(help="The column that labels the goal.")] = None,
    predict: Annotated[str | None, Option(help="A column to predict, in place of a goal.")] = None,
    describe: Annotated[
        list[str] | None,
        Option(help='A goal as "name: description", or only its name; repeat it. Or a YAML file.'),
    ] = None,
    encoder: Annotated[
        str | None, Option(help="A Hugging Face model or a folder, to read the texts; or none.")
    ] = None,
    text: Annotated[
        list[str] | None,
        Option(help="A column of text, for descriptions or an encoder; repeat it."),
    ] = None,
    *,
    reading: Given,
) -> None:
    """Draft a commented network from a log's columns."""
    from usermodel.whole_files import whole_file

    if output and Path(output).suffix.lower() not in (".yaml", ".yml"):
        raise um.UserModelError(f"{output}: a draft is written as .yaml. Change the name.")
    if output and Path(output).expanduser().exists():
        raise um.UserModelError(f"{output} exists, and may hold your edits. Name a new file.")
    described = _descriptions(describe) if describe else None
    drafted = um.draft(
        log,
        goal,
        predict=predict,
        describe=described,
        encoder=encoder,
        text=text,
        **log_keys(reading),
    )
    if output is None:
        print(drafted, end="")
        return
    with whole_file(output) as draft:
        draft.write_text(drafted, encoding="utf-8")
    print(f"Wrote {output}. Next: usermodel fit {output} {log} -o model.npz")


def _descriptions(given: list[str]) -> str | dict[str, list[str]]:
    """A goal that is named again gains an example."""
    if (
        len(given) == 1
        and (Path(given[0]).suffix or Path(given[0]).exists())
        and ": " not in given[0]
    ):
        return given[0]
    found: dict[str, list[str]] = {}
    for each in given:
        name, *text = map(str.strip, re.split("[:=]", each, maxsplit=1))
        found.setdefault(name, []).extend(filter(None, text))
    return found


@with_groups
def suggest_labels(
    network: opt.NetworkName,
    log: opt.LogPath,
    output: opt.TableOutput = None,
    target: Annotated[str | None, Option(help="The variable to label. Default: the goal.")] = None,
    count: Annotated[int, Option(help="The most events to list.")] = 25,
    *,
    reading: Given,
) -> None:
    """List the unlabelled events whose labels should teach a fitted network most."""
    import pyarrow as pa

    check_output(output, network, log)
    found = um.suggest_labels(network_of(network, reading, log), log, target, count=count)
    deliver(pa.Table.from_pandas(found, preserve_index=False), output)


@with_groups
def check(network: opt.NetworkName, log: opt.LogPath, *, reading: Given, facts: Given) -> None:
    """List every problem that a log has for a network, and how its columns are read."""
    findings = um.check(network_of(network, reading, log), log, **facts)
    print(findings)
    raise typer.Exit(0 if findings.ok else 1)


def simulate(
    network: opt.NetworkName,
    output: opt.TableOutput = None,
    users: Annotated[int, Option(help="How many users.")] = 100,
    events: Annotated[int, Option(help="Events for each user.")] = 50,
    sessions: Annotated[int, Option(help="Sessions for each user.")] = 1,
    gap: Annotated[str, Option(help="The mean time between events.")] = "30s",
    hidden: Annotated[bool, Option("--hidden", help="Add the true hidden values.")] = False,
    seed: opt.Seed = 0,
) -> None:
    """Draw a log from a network."""
    import pyarrow as pa

    check_output(output, network)
    log = um.simulate(
        network_of(network, {}), users, events, sessions=sessions, gap=gap, seed=seed, hidden=hidden
    )
    deliver(pa.Table.from_pandas(log, preserve_index=False), output)
