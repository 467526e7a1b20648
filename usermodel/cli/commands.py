"""The commands."""

import json
import os
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

import usermodel as um
from usermodel.cli import options as opt
from usermodel.cli.options import with_groups
from usermodel.cli.resolving import (
    Given,
    check_output,
    destination,
    log_keys,
    network_of,
    report,
    running_with,
)

NOWHERE = os.devnull

app = typer.Typer(
    name="usermodel",
    help="Infer people's goals, profiles and contexts from logs of their actions.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.command()
@with_groups
def init(
    log: opt.LogPath,
    output: Annotated[str | None, Option("--output", "-o", help="A new .yaml file.")] = None,
    goal: Annotated[str | None, Option(help="The column that labels the goal.")] = None,
    *,
    reading: Given,
) -> None:
    """Draft a commented network from a log's columns."""
    from usermodel.writing import whole_file

    if output and (
        Path(output).suffix.lower() not in (".yaml", ".yml") or Path(output).expanduser().exists()
    ):
        raise um.UserModelError(f"{output}: name a .yaml file that does not exist yet.")
    text = um.draft(log, goal, **log_keys(reading))
    if output is None:
        print(text, end="")
        return
    with whole_file(output) as draft:
        draft.write_text(text, encoding="utf-8")
    print(f"Wrote {output}. Next: usermodel fit {output} {log} -o model.npz")


@app.command()
@with_groups
def check(network: opt.NetworkName, log: opt.LogPath, *, reading: Given, facts: Given) -> None:
    """List every problem that a log has for a network, and how its columns are read."""
    findings = um.check(network_of(network, reading, log), log, **facts)
    print(findings)
    raise typer.Exit(0 if findings.ok else 1)


@app.command()
@with_groups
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
    *,
    reading: Given,
    facts: Given,
    running: Given,
) -> None:
    """Learn a network's numbers from a log, and save the fitted network."""
    check_output(output, network, log, *facts.values(), model=True)
    with running_with(running, facts) as options:
        options |= {"iterations": iterations, "tolerance": tolerance, "restarts": restarts}
        fitted = um.fit(
            network_of(network, reading, log), log, seed=seed, forget=forget, hide=hide, **options
        )
    fitted.save(output)
    print(f"{fitted.training}\nWrote {output}.")


@app.command()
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
        Option(
            "--target", "--targets", help="A variable to report. Default: all but actions and cues."
        ),
    ] = None,
    decide: Annotated[list[str] | None, Option(help="A decision to add as columns.")] = None,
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
    with running_with(running, facts) as options:
        options |= {"hide": hide, "targets": target or None, "decisions": decide}
        loaded, where = (
            network_of(network, reading, log),
            output or (NOWHERE if page else destination(output)),
        )
        if page:
            result = um.report(loaded, log, page, mode, output=where, **options)
            print(f"Wrote {page}.", file=sys.stderr)
        else:
            result = um.replay(loaded, log, mode, output=where, **options)
    if where != NOWHERE:
        report(result, where)


@app.command()
@with_groups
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
    *,
    reading: Given,
    facts: Given,
    running: Given,
) -> None:
    """Score a network's beliefs against a log's labels."""
    with running_with(running, facts) as options:
        scores = um.evaluate(
            network_of(network, reading, log),
            log,
            target,
            holdout=holdout,
            hide=hide,
            seed=seed,
            **options,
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
    import pyarrow as pa

    from usermodel.offline.gathering import write_one

    check_output(output, network)
    log = um.simulate(
        network_of(network, {}), users, events, sessions=sessions, gap=gap, seed=seed, hidden=hidden
    )
    where = destination(output)
    report(
        write_one(pa.Table.from_pandas(log, preserve_index=False), where) if where else log, where
    )


@app.command()
@with_groups
def affect(
    frame: Annotated[str, typer.Argument(help="A table with context, label and cue columns.")],
    output: opt.ModelOutput,
    absence: Annotated[list[str] | None, Option(help="A cue whose absence is evidence.")] = None,
    seed: opt.Seed = 0,
    *,
    reading: Given,
) -> None:
    """Fit an affect model to known contexts."""
    from usermodel.affect import AffectModel

    check_output(output, frame, model=True)
    model = AffectModel(seed, absence or (), log_keys(reading)).fit(frame)
    model.save(output)
    print(f"{model}\nWrote {output}.")


@app.command()
@with_groups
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
    *,
    reading: Given,
) -> None:
    """Tune a network, or add a context to an affect model, from a log with a few labels."""
    check_output(output, network, log, model=True)
    model = um.load(network)
    if isinstance(model, um.Network):
        adapted = um.adapt(
            model.with_log(**log_keys(reading)), log, variable or None, method=method, seed=seed
        )
    elif not hasattr(model, "adaptation"):  # a recommender
        model.adapt(log).save(output)
        print(f"Wrote {output}.")
        return
    elif variable:
        raise um.UserModelError("An affect model adapts all its cues. Drop --variable.")
    else:
        model.seed, model.log = seed, model.log | log_keys(reading)
        adapted = model.adapt(log, method)
    adapted.save(output)
    print(f"{adapted.adaptation}\nWrote {output}.")


@app.command()
@with_groups
def predict(
    model: Annotated[str, typer.Argument(help="An affect model.")],
    log: opt.LogPath,
    output: opt.TableOutput = None,
    mode: Literal["smooth", "filter", "path"] = "smooth",
    *,
    reading: Given,
) -> None:
    """Write an affect model's label for each row, by the row's context."""
    import pyarrow as pa

    from usermodel.events.files.output import write_tables

    check_output(output, model, log)
    loaded = um.load(model)
    if not hasattr(loaded, "predict_proba"):
        raise um.UserModelError(f"{model} is no affect model. Use `replay` or `recommend`.")
    loaded.log |= log_keys(reading)
    found, states = loaded.predict_proba(log, mode), loaded.states
    columns = {f"label:{state}": found[:, number] for number, state in enumerate(states)}
    table = pa.table({"label": pa.array(states).take(found.argmax(axis=1))} | columns)
    where = destination(output)
    report(write_tables([table], where) if where else table.to_pandas(), where)


@app.command()
def recommend(
    source: Annotated[str, typer.Argument(help="A table of ratings, or a saved recommender.")],
    user: Annotated[
        list[str] | None, Option(help="Whom to recommend to; several: a group.")
    ] = None,
    context: Annotated[list[str] | None, Option(help="NAME=VALUE, such as time=weekend.")] = None,
    count: Annotated[int, Option("--count", "-n", help="How many items.")] = 10,
    method: Annotated[str, Option(help="How to model the ratings.")] = "auto",
    output: Annotated[str | None, Option("--output", "-o", help="Save it as .npz.")] = None,
    seed: opt.Seed = 0,
) -> None:
    """List the best items for a user. With no user or output, score held-out ratings."""
    import pyarrow as pa

    from usermodel.events.files.output import write_tables
    from usermodel.recommend import Recommender, evaluate

    check_output(output, source, model=True)
    if not all("=" in each for each in context or ()):
        raise um.UserModelError("Write each --context as NAME=VALUE.")
    saved = source.lower().endswith(".npz")
    if not (user or output or saved):
        print(evaluate(source, method, seed=seed))
        return
    model = um.load(source) if saved else Recommender(method, seed=seed).fit(source)
    if not isinstance(model, Recommender):
        raise um.UserModelError(f"{source} is not a recommender.")
    if output:
        model.save(output)
    if not user:
        print(model)
        return
    top = model.top_for_group(user, dict(each.split("=", 1) for each in context or ()), count)
    columns = {"item": [each.item for each in top], "score": [round(each.score, 4) for each in top]}
    write_tables([pa.table(columns)], "-")


@app.command()
def show(network: opt.NetworkName) -> None:
    """Check a network, and print its variables and how it was fitted."""
    print(um.load(network))


@app.command()
def convert(
    network: opt.NetworkName,
    other: Annotated[str | None, typer.Argument(help="The same as --output.")] = None,
    output: Annotated[
        str | None, Option("--output", "-o", help="A .yaml, .npz, .bif, .xdsl or .bifxml file.")
    ] = None,
    drop: Annotated[
        list[str] | None, Option(help="A key or leaf to leave out, if the format cannot hold it.")
    ] = None,
) -> None:
    """Save a network in another format, or copy a ready one to edit."""
    from usermodel.interop.formats import FORMATS, export
    from usermodel.writing import check_destination

    if (path := output or other) is None:
        raise um.UserModelError("Name the file to write, with -o.")
    check_destination(path, [Path(network).expanduser()])
    if Path(path).suffix.lower() in FORMATS:
        export(network_of(network, {}), path, " ".join(drop or ()).split())
    else:
        um.load(network).save(path)


@app.command()
@with_groups
def suggest(
    network: opt.NetworkName,
    log: opt.LogPath,
    output: Annotated[
        str | None, Option("--output", "-o", help="Save the suggested network.")
    ] = None,
    states: Annotated[
        str | None, Option(help="Choose this latent variable's number of states.")
    ] = None,
    seed: opt.Seed = 0,
    *,
    reading: Given,
) -> None:
    """Suggest arcs among the variables that a log shows, or a number of latent states."""
    check_output(output, network, log, model=True)
    loaded = network_of(network, reading, log)
    found = (
        um.choose_states(loaded, log, states, seed=seed)
        if states
        else um.suggest_arcs(loaded, log, seed=seed)
    )
    print(found)
    if output:
        found.network.save(output)
