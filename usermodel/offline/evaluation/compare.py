"""Trying several networks on the same splits of a log."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from os.path import commonpath
from typing import Literal

import numpy as np

from usermodel.argument_types import DaskClient, FilePath, OnImpossible, TableSource
from usermodel.engine import linking_events
from usermodel.errors import UserModelError, check_choice, listing, quote
from usermodel.events.dataset import MEMORY, Room
from usermodel.events.source import files_of, is_path
from usermodel.model.network import Network, check_network
from usermodel.model.variable import EVIDENCE_ROLES
from usermodel.offline.evaluation.protocol import Protocol, needs_fit, target_of
from usermodel.offline.evaluation.repeated_warnings import once_each
from usermodel.offline.evaluation.summary import NO_AUC, Outcome
from usermodel.results.comparison import Comparison, comparison_of
from usermodel.results.measures import TITLES

_FOLDS = 5


def compare(
    networks: Sequence[Network] | Mapping[str, Network],
    log: TableSource,
    target: str | None = None,
    *,
    score: str | None = None,
    holdout: float | None = None,
    folds: int | None = None,
    split: Literal["user", "time"] = "user",
    labels: str | None = None,
    baseline: bool = False,
    hide: str | Iterable[str] | None = None,
    seed: int = 0,
    on_impossible: OnImpossible = "error",
    threads: int | None = None,
    users: TableSource | None = None,
    sessions: TableSource | None = None,
    memory: int | str = MEMORY,
    client: DaskClient | None = None,
    scratch: FilePath | None = None,
) -> Comparison:
    """Say whether one network beats another, by a paired test over the same users.

    Each is scored as by `evaluate`, on the same splits. If any has no numbers yet, all are fitted
    in five folds by default. Among more than two, the test allows for the number of pairs.

    Parameters
    ----------
    networks
        Two or more networks, in a list or by name. In a list, each goes by its own `name` if those
        differ, and otherwise by its place.
    log
        The events: a pandas, Polars or Arrow table; a file, folder or pattern; or "-" for standard
        input.
    target
        A variable of every network. By default it is their `target`, or their one goal.
    score
        The field of `Scores` that decides. By default it is "log_loss", or "rmse" for a number.
    holdout
        The share of the users, or of the latest events, to score in a single split.
    folds
        The number of folds.
    split
        Hold out whole users, or rows as `evaluate` does; or with "time", the later events.
    labels
        A column of labels to score latent states against. The fits do not read it.
    baseline
        Whether to fit a strong baseline beside each network.
    hide
        Variables whose columns are not read when scoring. Any fit still reads them.
    seed
        The seed of every random choice.
    on_impossible
        An event of probability zero is an "error", or with "skip" is passed over with a warning.
    threads
        The number of threads, by default one a core. Results do not depend on it.
    users
        A table of known facts, with a row for each user.
    sessions
        A table of known facts, with a row for each session.
    memory
        What each process may take, in bytes or as text such as "500MB". Larger files are taken by
        groups of users.
    client
        A Dask client, over whose workers the groups of users are spread.
    scratch
        A folder for the groups of users, which any workers must share.

    Returns
    -------
    Comparison
        The `verdict` in words, any clear `winner`, each pair's difference and each one's scores.

    Raises
    ------
    UserModelError
        If there are fewer than two networks, or they do not score the same labels in the same way.
    LogError
        If the log cannot be read, has no labels, or has too few users to hold any out.

    Examples
    --------
    >>> true = um.load("assistant")
    >>> log = um.simulate(true, users=30, events=20, hidden=True)
    >>> goal = {"role": "goal", "lasts": "session", "keep": 0.9}
    >>> action = {"role": "action", "parents": ["goal"]}
    >>> heeds = um.Network.from_dict({"variables": {"goal": goal, "action": action}})
    >>> deaf = um.Network.from_dict({"variables": {"goal": goal, "action": {"role": "action"}}})
    >>> um.compare({"heeds": heeds, "deaf": deaf}, log, "goal").winner
    'heeds'
    """
    named = _named(networks)
    targets = {target_of(network, target) for network in named.values()}
    if len(targets) > 1:
        raise UserModelError(f"The networks aim at {listing(sorted(targets))}. Name one `target`.")
    (target,) = targets
    _check_roles(named, target)
    if score is None:
        score = "log_loss" if next(iter(named.values()))[target].discrete else "rmse"
    check_choice("score", score, TITLES)
    if not (hide is None or isinstance(hide, str)):
        hide = tuple(hide)
    hidden = _hidden(named, hide)
    protocol = Protocol(
        holdout,
        folds,
        split,
        labels,
        baseline,
        hide,
        seed,
        on_impossible,
        threads,
        users,
        sessions,
        Room(memory, client, scratch),
        deciding=score,
        linked=any(map(linking_events, named.values())),
    )
    protocol.check()
    if (
        holdout is None
        and folds is None
        and split == "user"
        and any(map(needs_fit, named.values()))
    ):
        protocol = protocol._replace(folds=_FOLDS, exactly=False)
    with once_each(), ExitStack() as stack:
        if is_path(log):  # a pipe can be read only once
            files = stack.enter_context(files_of(log, scratch))
            if files.name == "standard input":
                log = commonpath([piece.path for piece in files.pieces])
        outcomes = {
            name: protocol._replace(hide=hidden[name]).run(network, log, target)
            for name, network in named.items()
        }
    _check_alike(outcomes)
    if score == "auc" and any(NO_AUC in each.scores.notes for each in outcomes.values()):
        raise UserModelError(f"{NO_AUC} Use another split, or another `score`.")
    shared = [name for name in TITLES if all(name in each.measured for each in outcomes.values())]
    check_choice("score", score, shared)
    _check_same_labels(outcomes)
    scores = {name: each.scores for name, each in outcomes.items()}
    return comparison_of(score, scores, {n: each.measured[score] for n, each in outcomes.items()})


def _named(networks: Sequence[Network] | Mapping[str, Network]) -> dict[str, Network]:
    if isinstance(networks, Network | str) or len(networks) < 2:
        raise UserModelError("compare takes two or more networks, in a list or by name.")
    if isinstance(networks, Mapping):
        return {str(name): check_network(network) for name, network in networks.items()}
    names = [check_network(network).name or "" for network in networks]
    if not all(names) or len(set(names)) < len(names):
        names = [f"network {number}" for number in range(1, len(names) + 1)]
    return dict(zip(names, networks, strict=True))


def _hidden(
    named: Mapping[str, Network], hide: str | tuple[str, ...] | None
) -> dict[str, list[str]]:
    """What each network hides. A variable need be in only one of them."""
    names = [hide] if isinstance(hide, str) else hide or ()
    networks = list(named.values())
    networks[0].named([name for name in names if not any(name in each for each in networks)])
    return {key: [name for name in names if name in each] for key, each in named.items()}


def _check_roles(named: Mapping[str, Network], target: str) -> None:
    by_view = {each[target].role in EVIDENCE_ROLES: name for name, each in named.items()}
    if len(by_view) > 1:
        raise UserModelError(
            f"{quote(by_view[True])} predicts {quote(target)} having seen its earlier labels, but "
            f"{quote(by_view[False])} infers it and sees none, so their scores cannot be compared. "
            "Give it the same `role` in each."
        )


def _check_same_labels(outcomes: Mapping[str, Outcome]) -> None:
    (first, one), *others = outcomes.items()
    for name, other in others:
        if one.marks != other.marks:
            raise UserModelError(
                f"{quote(first)} and {quote(name)} were scored against different labels of "
                f"{quote(one.scores.target)}, so their scores cannot be compared. They may read "
                "different columns, or have different `bins`, `calibrate`, `states` or "
                "`otherwise`."
            )


def _check_alike(outcomes: Mapping[str, Outcome]) -> None:
    (first, one), *others = outcomes.items()
    for name, other in others:
        pair = f"{quote(first)} and {quote(name)}"
        if bool(one.scores.states) != bool(other.scores.states):
            raise UserModelError(
                f"{pair} score {quote(one.scores.target)} one as states and one as a number, so "
                "their scores cannot be compared. Give it the same `kind` or `bins` in each."
            )
        if one.scores.events != other.scores.events or not np.array_equal(one.keys, other.keys):
            raise UserModelError(
                f"{pair} scored different users or events ({one.scores.events:,} and "
                f"{other.scores.events:,}), so they cannot be paired. Give them the same `log:` "
                "keys and labels, and mend any events that only one skips as impossible."
            )
