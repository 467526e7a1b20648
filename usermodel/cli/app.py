"""The commands, in the order and the groups that `--help` shows."""

from collections.abc import Callable

import typer

from usermodel.cli import affect, fit, logs, models, recommend, replay, serving

_PANELS: dict[str, list[Callable[..., None]]] = {
    "From a log to beliefs": [
        logs.init,
        logs.check,
        fit.fit,
        fit.evaluate,
        fit.compare,
        replay.replay,
        logs.suggest_labels,
    ],
    "Serving": [serving.serve, serving.expire, serving.purge, serving.copy_store, serving.warm],
    "Networks": [models.show, models.convert, models.fetch, fit.suggest, logs.simulate],
    "Adapting to people and contexts": [
        affect.windows,
        affect.affect,
        affect.evaluate_affect,
        fit.adapt,
        affect.predict,
        recommend.recommend,
    ],
}

app = typer.Typer(
    name="usermodel",
    help="Infer people's goals, profiles and contexts from logs of their actions.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for panel, commands in _PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)
