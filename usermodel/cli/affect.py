"""The commands of affect models."""

import sys
from typing import Annotated, Any, Literal

import typer
from typer import Option

import usermodel as um
from usermodel.cli import options as opt
from usermodel.cli.arguments import Given, log_keys
from usermodel.cli.options import with_groups
from usermodel.cli.output import check_output, deliver


@with_groups
def windows(
    signals: Annotated[str, typer.Argument(help="A table of samples, or an Empatica E4 export.")],
    output: opt.TableOutput = None,
    every: Annotated[str, Option(help="The time between windows.")] = "10s",
    length: Annotated[str, Option(help="How far back a window reaches.")] = "30s",
    labels: Annotated[
        str | None, Option(help="A table of start, end and label, or of time and label.")
    ] = None,
    beats: Annotated[list[str] | None, Option(help="A signal of heartbeat intervals.")] = None,
    *,
    reading: Given,
) -> None:
    """Turn raw signals into the table that an affect model takes."""
    import pyarrow as pa

    from usermodel.affect import windows

    check_output(output, signals, *filter(None, [labels]))
    frame = windows(signals, every, length, labels, beats=beats or None, log=log_keys(reading))
    deliver(pa.Table.from_pandas(frame), output)


@with_groups
def affect(
    frame: Annotated[str, typer.Argument(help="A table with context, label and cue columns.")],
    output: opt.ModelOutput,
    absence: Annotated[list[str] | None, Option(help="A cue whose absence is evidence.")] = None,
    seed: opt.Seed = 0,
    ratings: Annotated[bool, Option("--ratings", help="Labels are numbers on a scale.")] = False,
    *,
    reading: Given,
) -> None:
    """Fit an affect model to known contexts."""
    from usermodel.affect import AffectModel

    check_output(output, frame, model=True)
    model = AffectModel(seed, absence or (), log_keys(reading), ratings=ratings).fit(frame)
    model.save(output)
    print(f"{model}\nWrote {output}.")


@with_groups
def evaluate_affect(
    frame: Annotated[str, typer.Argument(help="A table with context, label and cue columns.")],
    output: Annotated[
        str | None, Option("--output", "-o", help="Where to write the scores by person.")
    ] = None,
    labels: Annotated[int, Option(help="How many labels a held-out person gives.")] = 25,
    folds: Annotated[int | None, Option(help="Hold people out in this many groups.")] = None,
    method: Annotated[str, Option(help="A method of adapting, or none.")] = "auto",
    mode: Literal["smooth", "filter", "path"] = "smooth",
    absence: Annotated[list[str] | None, Option(help="A cue whose absence is evidence.")] = None,
    seed: opt.Seed = 0,
    ratings: Annotated[bool, Option("--ratings", help="Labels are numbers on a scale.")] = False,
    *,
    reading: Given,
) -> None:
    """Score an affect model on held-out people, beside two baselines."""
    import pyarrow as pa

    from usermodel.affect import AffectModel, evaluate

    check_output(output, frame)
    model = AffectModel(seed, absence or (), log_keys(reading), ratings=ratings)
    adapting: Any = None if method == "none" else method
    found = evaluate(frame, labels, model=model, method=adapting, mode=mode, folds=folds, seed=seed)
    print(found, file=sys.stderr if output == "-" else sys.stdout)
    if output:
        deliver(pa.Table.from_pandas(found.by_person.reset_index()), output)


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

    from usermodel.affect.ratings.scale import summary

    check_output(output, model, log)
    loaded: Any = um.load(model)
    if not hasattr(loaded, "predict_proba"):
        raise um.UserModelError(f"{model} is no affect model. Use `replay` or `recommend`.")
    loaded.log |= log_keys(reading)
    if loaded.ratings:
        chances = loaded.predict_proba(log, mode)
        deliver(pa.table(summary(chances, loaded.levels)), output)
        return
    found, states = loaded.predict_proba(log, mode), loaded.states
    columns = {f"label:{state}": found[:, number] for number, state in enumerate(states)}
    table = pa.table({"label": pa.array(states).take(found.argmax(axis=1))} | columns)
    deliver(table, output)
