"""The commands of affect models."""

from typing import Annotated, Any, Literal

import typer
from typer import Option

import usermodel as um
from usermodel.cli import options as opt
from usermodel.cli.arguments import Given, log_keys
from usermodel.cli.options import with_groups
from usermodel.cli.output import check_output, deliver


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

    check_output(output, model, log)
    loaded: Any = um.load(model)
    if not hasattr(loaded, "predict_proba"):
        raise um.UserModelError(f"{model} is no affect model. Use `replay` or `recommend`.")
    loaded.log |= log_keys(reading)
    found, states = loaded.predict_proba(log, mode), loaded.states
    columns = {f"label:{state}": found[:, number] for number, state in enumerate(states)}
    table = pa.table({"label": pa.array(states).take(found.argmax(axis=1))} | columns)
    deliver(table, output)
