"""Running on a log's events without those that repeat an id or, if asked, are impossible."""

import warnings
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from usermodel.engine.evidence import Evidence
from usermodel.engine.impossible import Impossible, all_impossible, blame_row
from usermodel.errors import ImpossibleEventError, check_choice
from usermodel.events.reader import Reader
from usermodel.events.values import LogWarning, impossible_problem
from usermodel.model.network import Network

Result = TypeVar("Result")


def on_possible(
    work: Callable[[Evidence, np.ndarray], Result],
    network: Network,
    reader: Reader,
    evidence: Evidence,
    on_impossible: str,
) -> tuple[Result, np.ndarray]:
    """`work(evidence, its rows)` on the events that count, and the rows of those events."""
    check_choice("on_impossible", on_impossible, ("error", "skip"))
    rows = np.arange(len(evidence))
    if len(reader.repeats):
        rows = np.delete(rows, reader.repeats)
        evidence = evidence[rows]
    try:
        return work(evidence, rows), rows
    except Impossible as found:
        suspects = found.rows
    times = np.zeros(len(evidence)) if evidence.times is None else evidence.times
    first = min(suspects, key=lambda row: (times[row], row))
    name = blame_row(network, evidence, first)
    problem = f"{reader.log.place(rows[first])}: {impossible_problem(name)}"
    if on_impossible == "error":
        raise ImpossibleEventError(
            f'{problem} Mend the row or the zeros in the network, or use on_impossible="skip".'
        )
    refused = all_impossible(network, evidence, suspects)
    counted = f"{len(refused):,} impossible event{'s' * (len(refused) > 1)}"
    warnings.warn(f"Skipped {counted}. The first: {problem}", LogWarning, stacklevel=3)
    kept = np.delete(np.arange(len(rows)), refused)
    return work(evidence[kept], rows[kept]), rows[kept]
