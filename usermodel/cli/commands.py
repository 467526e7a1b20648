"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Option

import usermodel as um
from usermodel.cli import options as opt

app = typer.Typer(
    name="usermodel",
    help="Infer people's goals, profiles and contexts from logs of their actions.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _check_table_output(output: Path | None, *inputs: str) -> None:
    from usermodel.events.files import check_output

    opt.check_destination(output, *inputs)
    if output:
        check_output(output)


def _check_model_output(output: Path, *inputs: str) -> None:
    from usermodel.model.network import check_suffix

    check_suffix(output)
    opt.check_destination(output, *inputs)


def _network(source: str) -> Any:
    """A network, or that of an affect model's latest context."""
    loaded = um.load(source)
    return getattr(loaded, "network", loaded)


def _write(frame: Any, output: Path | None) -> None:
    import pyarrow as pa

    from usermodel.events.files import write_csv, write_file

    table = pa.Table.from_pandas(frame, preserve_index=False)
    if output:
        write_file(table, output)
        print(f"Wrote {len(table):,} rows to {output}.", file=sys.stderr)
    elif sys.stdout.isatty():
        print(frame.to_string(max_rows=20, max_cols=10, float_format="{:.3f}".format))
        print(f"{len(table):,} rows of {table.num_columns} columns. Use -o FILE to save them.")
    else:
        write_csv(table, sys.stdout.buffer)


@app.command()
def fit(
    network: opt.NetworkName,
    log: opt.LogPath,
    output: opt.ModelOutput,
    iterations: Annotated[int, Option(help="The most iterations of one run.")] = 200,
    tolerance: Annotated[
        float, Option(help="Stop below this gain an event; 0 never stops.")
    ] = 1e-6,
    restarts: Annotated[int | None, Option(help="Runs. Default: 4 for clusters, else 1.")] = None,
    forget: Annotated[float, Option(help="The share of earlier fits' weight to drop.")] = 0.0,
    hide: opt.Hide = None,
    seed: opt.Seed = 0,
    on_impossible: opt.OnImpossible = "error",
    threads: opt.Threads = None,
    user: opt.UserColumn = None,
    session: opt.SessionColumn = None,
    time: opt.TimeColumn = None,
    timezone: opt.Timezone = None,
) -> None:
    """Learn a network's numbers from a log, and save the fitted network."""
    _check_model_output(output, network, log)
    fitted = um.fit(
        _network(network).with_log(user=user, session=session, time=time, timezone=timezone),
        log,
        seed=seed,
        iterations=iterations,
        tolerance=tolerance,
        restarts=restarts,
        forget=forget,
        hide=hide,
        on_impossible=on_impossible,
        threads=threads,
    )
    fitted.save(output)
    print(f"{fitted.training}\nWrote {output}.")


@app.command()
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
        Option(
            "--target",
            "--targets",
            help="A variable to report. Repeat for more. Default: all but actions and cues.",
        ),
    ] = None,
    decide: Annotated[list[str] | None, Option(help="A decision to add as columns.")] = None,
    on_impossible: opt.OnImpossible = "error",
    threads: opt.Threads = None,
    user: opt.UserColumn = None,
    session: opt.SessionColumn = None,
    time: opt.TimeColumn = None,
    timezone: opt.Timezone = None,
) -> None:
    """Write the beliefs at every event of a log."""
    _check_table_output(output, network, log)
    beliefs = um.replay(
        _network(network).with_log(user=user, session=session, time=time, timezone=timezone),
        log,
        mode,
        hide=hide,
        targets=target or None,
        decisions=decide,
        on_impossible=on_impossible,
        threads=threads,
    )
    _write(beliefs, output)


@app.command()
def evaluate(
    network: opt.NetworkName,
    log: opt.LogPath,
    target: Annotated[str | None, Option(help="The variable to score. Default: the goal.")] = None,
    holdout: Annotated[
        float | None,
        Option(
            help="Score this share of users, after fitting to the rest. Default if unfitted: 0.2."
        ),
    ] = None,
    hide: opt.Hide = None,
    as_json: Annotated[bool, Option("--json", help="Print every figure as JSON.")] = False,
    seed: opt.Seed = 0,
    on_impossible: opt.OnImpossible = "error",
    threads: opt.Threads = None,
    user: opt.UserColumn = None,
    session: opt.SessionColumn = None,
    time: opt.TimeColumn = None,
    timezone: opt.Timezone = None,
) -> None:
    """Score a network's beliefs against a log's labels."""
    scores = um.evaluate(
        _network(network).with_log(user=user, session=session, time=time, timezone=timezone),
        log,
        target,
        holdout=holdout,
        hide=hide,
        seed=seed,
        on_impossible=on_impossible,
        threads=threads,
    )
    print(json.dumps(scores.to_dict(), indent=2) if as_json else scores)


@app.command()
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
    _check_table_output(output, network)
    loaded = _network(network)
    _write(
        um.simulate(loaded, users, events, sessions=sessions, gap=gap, seed=seed, hidden=hidden),
        output,
    )


@app.command()
def adapt(
    network: opt.NetworkName,
    log: opt.LogPath,
    output: opt.ModelOutput,
    variable: Annotated[
        list[str] | None,
        Option("--variable", "--variables", help="A variable to tune. Default: actions and cues."),
    ] = None,
    method: Annotated[str, Option(help="auto, or one of the published methods.")] = "auto",
    seed: opt.Seed = 0,
) -> None:
    """Tune a network, or add a context to an affect model, from a log with a few labels."""
    _check_model_output(output, network, log)
    model = um.load(network)
    if isinstance(model, um.Network):
        adapted = um.adapt(model, log, variable or None, method=method, seed=seed)
    elif variable:
        raise um.UserModelError("An affect model adapts all its cues. Drop --variable.")
    else:
        model.seed = seed
        adapted = model.adapt(log, method)
    adapted.save(output)
    print(f"{adapted.adaptation}\nWrote {output}.")


@app.command()
def affect(
    frame: Annotated[str, typer.Argument(help="A table with context, label and cue columns.")],
    output: opt.ModelOutput,
    absence: Annotated[list[str] | None, Option(help="A cue whose absence is evidence.")] = None,
    seed: opt.Seed = 0,
) -> None:
    """Fit an affect model to known contexts."""
    from usermodel.affect import AffectModel

    _check_model_output(output, frame)
    model = AffectModel(seed, absence or ()).fit(frame)
    model.save(output)
    print(f"{model}\nWrote {output}.")


@app.command()
def show(network: opt.NetworkName) -> None:
    """Check a network, and print its variables and how it was fitted."""
    print(um.load(network))


@app.command()
def convert(
    network: opt.NetworkName,
    destination: Annotated[Path | None, typer.Argument(help="The same as --output.")] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="A .yaml or .npz file.")] = None,
) -> None:
    """Save a network in another format, or copy a ready one to edit."""
    if (path := output or destination) is None:
        raise um.UserModelError("Name the file to write, with -o.")
    opt.check_destination(path, network)
    um.load(network).save(path)
