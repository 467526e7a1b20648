"""Scoring a network against a log's labels."""

from collections.abc import Iterable
from typing import Literal

from usermodel.argument_types import DaskClient, FilePath, OnImpossible, TableSource
from usermodel.events.dataset import MEMORY, Room
from usermodel.model.network import Network
from usermodel.offline.evaluation.protocol import Protocol, target_of
from usermodel.results.scores import Scores


def evaluate(
    network: Network,
    log: TableSource,
    target: str | None = None,
    *,
    holdout: float | None = None,
    folds: int | None = None,
    split: Literal["user", "time"] = "user",
    labels: str | None = None,
    baseline: bool = True,
    hide: str | Iterable[str] | None = None,
    seed: int = 0,
    on_impossible: OnImpossible = "error",
    threads: int | None = None,
    users: TableSource | None = None,
    sessions: TableSource | None = None,
    memory: int | str = MEMORY,
    client: DaskClient | None = None,
    scratch: FilePath | None = None,
) -> Scores:
    """Hide a variable, and score its filtered belief against the log's labels.

    An action or a cue is scored by the prediction that `replay` gives: from the earlier events and
    this event's inputs. A label that the network has no state for is a miss. Each score has a 95%
    interval that resamples the users. In a log that names none, sessions stand for them; or else
    rows do, if no variable lasts or looks at other events.

    Parameters
    ----------
    network
        The network, from `load`, `Network.from_dict` or `fit`.
    log
        The events: a pandas, Polars or Arrow table; a file, folder or pattern; or "-" for standard
        input.
    target
        A discrete or numeric variable. By default it is the network's `target`, or its one goal.
    holdout
        The share of the users to score, after fitting to the others. By default it is 0.2 for a
        network that has no numbers yet; otherwise all are scored, with no fit. In a split by time
        it is the share of the labelled events, and 0.2 by default.
    folds
        Score every user once, in this many folds, each after a fit to the others. By time, score
        this many stretches, each after a fit to all before it.
    split
        Hold out whole users; or with "time", the later events, whose users' earlier events are
        still filtered as history.
    labels
        A column of labels to score latent states against. The fit does not read it.
    baseline
        Whether to fit a strong baseline too, wherever there is a training side.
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
    Scores
        Accuracy, log-loss, calibration and the other scores that apply, with their `intervals`,
        beside baselines.

    Raises
    ------
    LogError
        If the log cannot be read, has no labels, or has too few users to hold any out.
    ImpossibleEventError
        If an event has probability zero, and is not to be skipped.

    Examples
    --------
    >>> log = um.simulate(um.load("assistant"), users=10, events=20, hidden=True)
    >>> goal = {"role": "goal", "lasts": "session", "keep": 0.9}
    >>> action = {"role": "action", "parents": ["goal"]}
    >>> network = um.Network.from_dict({"variables": {"goal": goal, "action": action}})
    >>> um.evaluate(network, log, "goal", holdout=0.3).held_out
    True
    >>> scores = um.evaluate(network, log, "goal", folds=2)
    >>> low, high = scores.intervals["accuracy"]
    >>> scores.users, low < scores.accuracy < high
    (10, True)
    """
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
    )
    protocol.check()
    return protocol.run(network, log, target_of(network, target)).scores
