"""Choosing the events that are most worth a label."""

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from usermodel.argument_types import TableSource
from usermodel.engine import Evidence, Timeline, by_label, lifetimes
from usermodel.errors import UserModelError, check_count, quote
from usermodel.events.columns.reader import Reader
from usermodel.events.columns.tokens import Tokens
from usermodel.model.network import Network, check_network
from usermodel.model.variable import EVIDENCE_ROLES
from usermodel.offline.replay_job import ReplayJob

if TYPE_CHECKING:
    import pandas as pd
    from polars import DataFrame

_TYPICAL = 0.3  # of a state's events are less sure than the one that is worth most


def suggest_labels(
    network: Network,
    log: TableSource,
    target: str | None = None,
    *,
    count: int = 25,
    threads: int | None = None,
) -> "pd.DataFrame | DataFrame":
    """The unlabelled events whose labels should teach the network most.

    A label settles a stretch of events that seem to share a state. A stretch is worth most if it is
    long, and somewhat less sure than is usual for its state: the most doubtful events are mostly
    oddities, whose labels mislead. The states take turns, so that the labels cover them all. The
    log is read whole, in memory.

    Parameters
    ----------
    network
        A fitted network.
    log
        The events: a pandas, Polars or Arrow table; a file, folder or pattern; or "-" for standard
        input. Its labels count as evidence.
    target
        The variable to label. By default it is the network's target, or its goal.
    count
        The most events to give. No two are of one stretch, or have the same text.
    threads
        The number of threads, by default one a core. Results do not depend on it.

    Returns
    -------
    table
        Those rows of the log, the most useful first, with `event:row` (the position in the log,
        from 0), `event:guess` and `event:probability`. A pandas frame keeps its index.

    Raises
    ------
    NetworkError
        If the network has not been fitted.
    LogError
        If the log cannot be read, or does not suit the network.
    UserModelError
        If the target is an input or has no states.

    Examples
    --------
    >>> network = um.load("assistant")
    >>> log = um.simulate(network, users=10, events=20)
    >>> list(um.suggest_labels(network, log, count=3).columns[-3:])
    ['event:row', 'event:guess', 'event:probability']
    """
    check_count("count", count)
    name = check_network(network).goal(target)
    if network[name].derive:
        raise UserModelError(f"{quote(name)} is derived, so it takes no labels.")
    job = ReplayJob.of(network, "smooth", None, name)._replace(threads=threads)
    replayed = job.run(Reader(network, log).log)
    reader, evidence, skipped = replayed.reader, replayed.evidence, replayed.skipped
    guesses, probabilities = replayed.inferred.targets[name]
    guess, sure = guesses[0], probabilities.max(axis=0, initial=0)
    variable = network[name]
    stretches = _stretches(lifetimes(network, evidence, variable.lasts, variable.per), guess)
    stretches = stretches if variable.lasting else np.arange(len(guess))
    rows = np.flatnonzero(~(evidence.present(variable) | skipped) & (sure < 1))
    worth = np.bincount(stretches[rows], _worth(guess[rows], sure[rows]), len(guess) + 1)[stretches]
    telling, texts = _telling(network, reader, evidence)
    rows = rows[np.lexsort((-telling[rows], -worth[rows], telling[rows] == 0))]
    for kinds in (stretches, texts):
        rows = rows[np.sort(np.unique(kinds[rows], return_index=True)[1])]
    rows = rows[np.lexsort((_turns(guess[rows]), telling[rows] == 0))][:count]
    chosen = reader.log[rows]
    columns = {column: chosen.given(column) for column in chosen.frame.columns}
    return chosen.answer(
        columns
        | {
            "event:row": rows,
            "event:guess": pa.array(variable.states, pa.large_string()).take(guess[rows]),
            "event:probability": sure[rows],
        }
    )


def _worth(guess: np.ndarray, sure: np.ndarray) -> np.ndarray:
    """By each event's rank among those with its guess, as probabilities may be far too sure."""
    order, ranks = np.argsort(sure, kind="stable"), np.empty(len(guess))
    ranks[order] = (_turns(guess[order]) + 0.5) / np.bincount(guess)[guess[order]]
    return ranks ** (_TYPICAL / (1 - _TYPICAL)) * (1 - ranks)


def _stretches(lives: Timeline, guess: np.ndarray) -> np.ndarray:
    """Each event's number among the runs of one guess, within one life of the variable."""
    changes = np.diff(guess[lives.rows], prepend=-1) != 0
    return lives.by_row(np.cumsum((lives.steps() == 0) | changes))


def _telling(network: Network, reader: Reader, evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
    """How many values and tokens each event shows; and a number that those of one text share."""
    telling, texts = np.zeros(len(evidence)), np.arange(len(evidence))
    for variable in (network[name] for name, column in reader.hard.items() if column):
        if isinstance(raw := reader.raw(variable), Tokens):
            telling += np.diff(raw.starts)[raw.texts]
            texts = np.where(
                (texts >= 0) & (raw.worded() >= 0), texts.min(initial=0) - 1 - raw.texts, texts
            )
        elif variable.role in (*EVIDENCE_ROLES, "input"):
            telling += evidence.present(variable)
    return telling, texts


def _turns(states: np.ndarray) -> np.ndarray:
    """How many earlier entries have each one's state."""
    runs = by_label(states.astype(np.int32), int(states.max(initial=-1)) + 1)
    return runs.by_row(runs.steps())
