"""Every problem that a log has for a network, at once."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyarrow.compute as pc

from usermodel import engine
from usermodel.argument_types import (
    TableSource,
)
from usermodel.caught_warnings import caught_warnings
from usermodel.engine import Impossible, blame_row, impossible_problem, with_derived
from usermodel.errors import LogError, UserModelError, quote
from usermodel.events.columns.copies import read_key
from usermodel.events.columns.encode import code_variable, encode
from usermodel.events.columns.labels import read_users, undictionaried
from usermodel.events.columns.parsers import usable_numbers
from usermodel.events.columns.preparation import prepared, side_tables
from usermodel.events.columns.reader import Reader
from usermodel.events.columns.times import read_times
from usermodel.events.files.discovery import find_files
from usermodel.events.log import Log, reading_for
from usermodel.events.notation_survey import doubts_of, settled
from usermodel.events.skipped_events import refusals
from usermodel.events.source import is_path
from usermodel.events.usual_names import lookalike_problem
from usermodel.events.values import LogWarning
from usermodel.learning.completion import complete, seen_states
from usermodel.learning.survey import Survey, spellings
from usermodel.model.network import Network, check_network
from usermodel.model.variable import Variable
from usermodel.results.findings import Findings, Problem

_KINDS = 20  # of problem listed for one column
_EXAMPLES = 3


def check(
    network: Network,
    log: TableSource,
    *,
    users: TableSource | None = None,
    sessions: TableSource | None = None,
) -> Findings:
    """Read a log as `replay` or `fit` would, and list all that would stop them, with notes.

    Parameters
    ----------
    network
        The network, from `load`, `Network.from_dict` or `fit`.
    log
        The events: a pandas, Polars or Arrow table; a file, folder or pattern; or "-" for standard
        input.
    users
        A table of known facts, with a row for each user.
    sessions
        A table of known facts, with a row for each session.

    Returns
    -------
    Findings
        The problems, the notes, and which columns were matched.

    Raises
    ------
    LogError
        If there is no such log. A log's own problems are returned, not raised.

    Examples
    --------
    >>> network = um.load("assistant")
    >>> log = um.simulate(network, users=10, events=20, hidden=True)
    >>> um.check(network, log).ok
    True
    """
    unread: list[LogError] = []
    reading = reading_for(check_network(network))._replace(report=unread.append)
    try:
        table = prepared(network, Log.of(log, reading))
    except LogError as error:
        if not is_path(log) or not (log == "-" or find_files(log)):
            raise
        return Findings(str(log), 0, {}, (), (), (Problem(str(error), 0, ()),), ())
    for side in side_tables(network, users, sessions):
        table = side.fill(table)
    checker = _Checker(settled(network, doubts_of(network, table)), table)
    if unread:
        places = tuple(str(error).split(": ")[0] for error in unread[:_EXAMPLES])
        checker.problems.append(Problem(str(unread[0]).split(": ", 1)[1], len(unread), places))
    with caught_warnings(LogWarning) as caught:
        checker.run()
    notes = [*checker.notes, *map(str, caught)]
    used = {*checker.matched.values(), *filter(None, map(table.find, network.log.users))}
    return Findings(
        table.name,
        len(table),
        checker.matched,
        tuple(c for c in table.columns if not any(c == u or u.startswith(f"{c}.") for u in used)),
        tuple(name for name in network.variables if name not in checker.shown),
        tuple(checker.problems),
        tuple(dict.fromkeys(notes)),
    )


class _Checker:
    """Runs each reader until it passes, taking the cells that it refuses out of the log."""

    def __init__(self, network: Network, log: Log) -> None:
        self.network, self.log = network, log
        self.problems: list[Problem] = []
        self.notes: list[str] = []
        self.matched: dict[str, str] = {}
        self.shown: set[str] = set()
        self.broken = np.zeros(len(log), bool)  # rows with no user or time

    def attempt(
        self, read: Callable[[Log], Any], columns: list[str], required: bool = False
    ) -> bool:
        """Whether the reader passes in the end. Rows that lack a `required` cell are set aside."""
        for _ in range(_KINDS):
            rows = np.flatnonzero(~self.broken) if required else np.arange(len(self.log))
            try:
                read(self.log[rows] if required else self.log)
                return True
            except UserModelError as error:
                if getattr(error, "rows", None) is None:
                    self.problems.append(Problem(str(error), 0, ()))
                    return False
                wrong = np.isin(np.arange(len(self.log)), rows[error.rows])  # type: ignore[attr-defined]
                self.add(error.problem, wrong)  # type: ignore[attr-defined]
            if required:
                self.broken |= wrong
            elif not columns:  # a derived variable has no cells to take out
                return False
            else:
                blanked = {
                    c: pc.if_else(wrong, None, undictionaried(self.log.with_lists(c)))
                    for c in columns
                }
                self.log = self.log.with_columns(blanked)
        self.problems.append(Problem(f"{quote(columns[0])} has further problems.", 0, ()))
        return False

    def add(self, problem: str, wrong: np.ndarray) -> None:
        places = tuple(self.log.place(row) for row in np.flatnonzero(wrong)[:_EXAMPLES])
        self.problems.append(Problem(problem, int(wrong.sum()), places))

    def run(self) -> None:
        network, failed = self.network, set[str]()
        reader = Reader(
            network, self.log, report=lambda error: self.problems.append(Problem(str(error), 0, ()))
        )
        structural = bool(self.problems and not self.problems[-1].rows)
        self.matched, self.shown = dict(reader.key_columns), {*reader.hard, *reader.soft}
        self.matched |= {name: column for name, column in reader.hard.items() if column}
        self.matched |= {column: column for columns in reader.soft.values() for column in columns}
        self.follow_inputs()
        if user := reader.key_columns.get("user"):
            structural |= not self.attempt(partial(read_users, column=user), [user], required=True)
        if time := reader.key_columns.get("time"):
            structural |= not self.attempt(
                lambda log: read_times(log, time, network.log), [time], required=True
            )
        if not structural and not self.broken.all():
            structural = not self.keys_hold(self.log[np.flatnonzero(~self.broken)])
        for name, column in reader.hard.items():
            if column and not self.attempt(partial(self.values, name=name), [column]):
                failed.add(name)
        self.log = self.log[np.flatnonzero(~self.broken)]
        if not (structural or failed) and len(self.log):
            soft = [column for columns in reader.soft.values() for column in columns]
            self.attempt(self.together, soft)

    def follow_inputs(self) -> None:
        """Count what the past derives as shown, and note what of that is always empty."""
        variables = self.network.variables.values()
        unshown = [each.name for each in variables if not (each.past or each.name in self.shown)]
        empty = with_derived(self.network.structure.pasts, unshown)
        self.shown |= {each.name for each in variables if each.past and each.name not in empty}
        for each in (variable for variable in variables if variable.name in empty):
            if each.past:
                self.notes.append(
                    f"{quote(each.name)} derives from {quote(each.past.of)}, which this log does "
                    "not show."
                )

    def keys_hold(self, log: Log) -> bool:
        """Whether no user, session or time is overlooked, and the event ids are unique."""
        found: list[LogError] = []
        reader = Reader(self.network, log, report=found.append)
        try:
            skeleton, repeats = reader.skeleton, len(reader.repeats)
        except LogError as error:
            rows = () if error.rows is None else error.rows
            places = tuple(map(log.place, rows[:_EXAMPLES]))
            self.problems.append(Problem(error.problem or str(error), len(rows), places))
            return False
        if repeats:
            self.notes.append(f"{repeats:,} rows repeat an event id, and count once.")
        if skeleton.tie_ranks is not None:
            self.notes.append("Rows run newest first, so equal times are taken from the bottom up.")
        self.problems += [Problem(str(error), 0, ()) for error in found]
        for key, (column, *_) in () if found else reader.unread_keys.items():
            self.notes.append(f"{lookalike_problem(key, column)} Here it would change no belief.")
        return not found

    def values(self, log: Log, name: str) -> None:
        variable, reader = self.network[name], Reader(self.network, log, report=lambda error: None)
        if name in self.network.copy_keys:
            self.key(variable, reader)
        elif variable.value_type.numeric:
            usable_numbers(variable, reader)
        elif variable.discrete and variable.states:
            code_variable(variable, reader)
            counts = spellings(reader.raw(variable))
            if (variable.otherwise or variable.is_input) and (
                new := [s for s in seen_states(counts) if not variable.names.candidates(s)]
            ):
                total = sum(
                    count for text, count in counts.items() if not variable.names.candidates(text)
                )
                taken = (
                    quote(variable.otherwise) if variable.otherwise else "empty, being new to it"
                )
                self.notes.append(
                    f"{total:,} values of {quote(name)}, such as {quote(new[0])}, count as {taken}."
                )
        else:
            reader.raw(variable)

    def key(self, variable: Variable, reader: Reader) -> None:
        names = read_key(variable, reader, bool(self.network.approximate)).names
        if variable.states and (new := names[variable.size :]):
            self.notes.append(
                f"{len(new):,} values of {quote(variable.name)}, such as {quote(new[0])}, are new "
                "to it. Each has a copy of its own, but counts as empty in tables and effects."
            )

    def together(self, log: Log) -> None:
        """What takes all the columns: soft evidence, repeats, and impossible events."""
        network, reader = self.network, Reader(self.network, log)
        if any(variable.unknowns for variable in network.variables.values()):
            encode(complete(network, reader, Survey.of(network, reader)), reader)
            return
        rows, evidence = np.flatnonzero(reader.counted()), encode(network, reader)
        try:
            engine.filter(network, evidence[rows])
        except Impossible as found:
            refused = refusals(network, reader, evidence, rows[found.rows])[0]
            self.add(
                impossible_problem(blame_row(network, evidence[rows], min(found.rows))),
                np.isin(np.arange(len(log)), refused),
            )
