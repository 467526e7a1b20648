"""The commands that learn from a log, and score what was learnt."""

import json
from typing import Annotated, Any, Literal, cast

from typer import Argument, Option

import usermodel as um
from usermodel.argument_types import AdaptationMethod
from usermodel.cli import options as opt
from usermodel.cli.arguments import Given, log_keys, network_of, running_with
from usermodel.cli.options import with_groups
from usermodel.cli.output import check_output, deliver

Target = Annotated[
    str | None, Option(help="The variable to score. Default: the network's target, or its goal.")
]
Split = Annotated[Literal["user", "time"], Option(help="Hold out whole users, or later events.")]
Labels = Annotated[str | None, Option(help="A column of labels to score latent states against.")]
Baseline = Annotated[bool, Option(help="Fit a strong baseline to the training side too.")]
AsJson = Annotated[bool, Option("--json", help="Print every figure as JSON.")]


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


@with_groups
def evaluate(
    network: opt.NetworkName,
    log: opt.LogPath,
    target: Target = None,
    holdout: Annotated[
        float | None,
        Option(
            help="Score this share of users, or of the latest events, after fitting to the rest. "
            "Default if unfitted: 0.2."
        ),
    ] = None,
    folds: Annotated[int | None, Option(help="Fit and score in this many folds.")] = None,
    split: Split = "user",
    labels: Labels = None,
    baseline: Baseline = True,
    hide: opt.Hide = None,
    by_user: Annotated[
        str | None, Option(help="Write each user's scores to this .csv or .parquet file.")
    ] = None,
    as_json: AsJson = False,
    seed: opt.Seed = 0,
    *,
    reading: Given,
    facts: Given,
    running: Given,
) -> None:
    """Score a network's beliefs or predictions against a log's labels, with 95% intervals."""
    check_output(by_user, network, log, *facts.values())
    with running_with(running, facts) as options:
        options |= {"holdout": holdout, "folds": folds, "split": split, "labels": labels}
        options |= {"baseline": baseline, "hide": hide, "seed": seed}
        scores = um.evaluate(network_of(network, reading, log), log, target, **options)
    print(json.dumps(scores.to_dict(), indent=2) if as_json else scores)
    if by_user and scores.by_user is not None:
        import pyarrow as pa

        deliver(pa.Table.from_pandas(scores.by_user.reset_index()), by_user)


@with_groups
def compare(
    networks: Annotated[
        list[str],
        Argument(metavar="NETWORKS...", help="Two or more files, or names of ready networks."),
    ],
    log: opt.LogPath,
    target: Target = None,
    score: Annotated[
        str | None, Option(help="The score that decides. Default: log_loss, or rmse for a number.")
    ] = None,
    holdout: Annotated[
        float | None, Option(help="Score this share of users, or of the latest events.")
    ] = None,
    folds: Annotated[
        int | None, Option(help="Fit and score in this many folds. Default if unfitted: 5.")
    ] = None,
    split: Split = "user",
    labels: Labels = None,
    baseline: Baseline = False,
    hide: opt.Hide = None,
    as_json: AsJson = False,
    seed: opt.Seed = 0,
    *,
    reading: Given,
    facts: Given,
    running: Given,
) -> None:
    """Say whether one network beats another, by a paired test over the same users."""
    if len(set(networks)) < 2:
        raise um.UserModelError("Name two or more different networks, and then the log.")
    loaded = {name: network_of(name, reading, log) for name in networks}
    with running_with(running, facts) as options:
        options |= {"holdout": holdout, "folds": folds, "split": split, "labels": labels}
        options |= {"score": score, "baseline": baseline, "hide": hide, "seed": seed}
        found = um.compare(loaded, log, target, **options)
    print(json.dumps(found.to_dict(), indent=2) if as_json else found)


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
    model: Any = um.load(network)
    if isinstance(model, um.Network):
        adapted = um.adapt(
            model.with_log(**log_keys(reading)),
            log,
            variable or None,
            method=cast(AdaptationMethod, method),
            seed=seed,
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
