"""Running on a log's events without those that repeat an id or, if asked, are impossible."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from usermodel.engine import Evidence, Impossible, all_impossible, blame_row, impossible_problem
from usermodel.errors import ImpossibleEventError, check_choice
from usermodel.events.columns.encode import code_variable
from usermodel.events.columns.reader import Reader
from usermodel.events.values import ABSENT, LogWarning
from usermodel.model.network import Network

Result = TypeVar("Result")


def on_possible(
    work: Callable[[Evidence, np.ndarray], Result],
    network: Network,
    reader: Reader,
    evidence: Evidence,
    on_impossible: str,
    among: np.ndarray | None = None,
) -> tuple[Result, np.ndarray]:
    """`work(evidence, its rows)` on the events that count, and the rows of those events.

    `among` lists, in order, the rows of some whole users, to leave the others out.
    """
    result, rows, _, _ = on_counted(work, network, reader, evidence, on_impossible, among)
    return result, rows


def on_counted(
    work: Callable[[Evidence, np.ndarray], Result],
    network: Network,
    reader: Reader,
    evidence: Evidence,
    on_impossible: str,
    among: np.ndarray | None = None,
) -> tuple[Result, np.ndarray, Reader, Evidence]:
    """As `on_possible`, and then the whole log as any refused events leave it."""
    check_choice("on_impossible", on_impossible, ("error", "skip"))
    rows, counted = _counted(reader, evidence, among)
    try:
        return work(counted, rows), rows, reader, evidence
    except Impossible as found:
        suspects = rows[found.rows]
    times = np.zeros(len(evidence)) if evidence.times is None else evidence.times
    first = min(suspects, key=lambda row: (times[row], row))
    name = blame_row(network, counted, int(np.searchsorted(rows, first)))
    problem = f"{reader.log.place(first)}: {impossible_problem(name)}"
    if on_impossible == "error":
        raise ImpossibleEventError(
            f'{problem} Mend the row or the zeros in the network, or use on_impossible="skip".'
        )
    refused, reader, evidence = refusals(network, reader, evidence, suspects)
    number = f"{len(refused):,} impossible event{'s' * (len(refused) > 1)}"
    warnings.warn(f"Skipped {number}. The first: {problem}", LogWarning, stacklevel=4)
    rows, counted = _counted(reader, evidence, among)
    return work(counted, rows), rows, reader, evidence


def _counted(
    reader: Reader, evidence: Evidence, among: np.ndarray | None
) -> tuple[np.ndarray, Evidence]:
    counted = reader.counted()
    rows = np.flatnonzero(counted) if among is None else among[counted[among]]
    return rows, evidence[rows] if len(rows) < len(evidence) else evidence


def refusals(
    network: Network, reader: Reader, evidence: Evidence, suspects: np.ndarray
) -> tuple[np.ndarray, Reader, Evidence]:
    """The rows that a tracker would refuse among the users of some, and the log as they leave it.

    A refused event uses up no id, ends no gap, and joins no calibration or past.
    That changes the events
    after it, and so perhaps which are refused. Each round settles at least one more of each user's.
    """
    theirs = np.isin(evidence.users, evidence.users[suspects])
    variables = [network[name] for name in evidence.values if name in reader.hard]
    of_the_past = [each for each in variables if each.calibrate or each.derive in ("gap", "wait")]
    refused = np.empty(0, np.int64)
    while True:
        tried = np.setdiff1d(np.flatnonzero(theirs & ~reader.bare_joins), reader.repeats)
        found = tried[all_impossible(network, evidence[tried], ~np.isin(tried, refused))]
        if np.array_equal(found, refused):
            return refused, reader, evidence
        refused, had_repeats, reader = found, len(reader.repeats), reader.refusing(found)
        if not (of_the_past or had_repeats or network.structure.pasts):
            return refused, reader, evidence
        values = dict(evidence.values)
        for variable in of_the_past:
            codes = values[variable.name] = code_variable(variable, reader)
            if (soft := evidence.soft.get(variable.name)) is not None:
                codes[~np.isnan(soft[:, 0])] = ABSENT
        evidence = replace(evidence, values=values)
