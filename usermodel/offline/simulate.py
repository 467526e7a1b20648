"""Drawing a log from a network."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from usermodel.engine import Evidence, Upcoming, sample, sample_stepwise
from usermodel.errors import NetworkError, check_count, quote
from usermodel.events.columns.copies import read_key
from usermodel.events.columns.encode import code_variable
from usermodel.events.columns.reader import Reader
from usermodel.events.time_units import in_unit
from usermodel.events.usual_names import KEYS
from usermodel.model.duration import read_duration
from usermodel.model.kinds import leaf_kind
from usermodel.model.network import Network, check_network
from usermodel.model.schema import NO_COLUMN
from usermodel.model.variable import EVIDENCE_ROLES, Variable
from usermodel.offline.predicting import sharing_column
from usermodel.offline.simulated_columns import derived_columns, draw_input, state_column
from usermodel.offline.simulated_times import Clock, check_extent

if TYPE_CHECKING:
    import pandas as pd


def simulate(
    network: Network,
    users: int = 100,
    events: int = 50,
    *,
    sessions: int = 1,
    gap: float | str = "30s",
    seed: int = 0,
    hidden: bool = False,
) -> "pd.DataFrame":
    """Draw a log from a network.

    Each input is drawn afresh at each event, from its shares, or its centre and spread. If the
    network has a wait, every gap is drawn from that, and all users' last events end the log.

    Parameters
    ----------
    network
        The network, from `load`, `Network.from_dict` or `fit`.
    users
        The number of users.
    events
        The number of events for each user.
    sessions
        The number of sessions among which a user's events are shared, in turn.
    gap
        The mean of the exponential gaps between events, in seconds or as text such as "2m". With a
        wait, it is only the least mean by which a gap in the last bin passes that bin's edge.
    seed
        The seed of every random choice.
    hidden
        Whether the log also has the true values of the hidden variables, and of those that derive
        from the past.

    Returns
    -------
    pandas.DataFrame
        A row for each event, with its user, session, time, inputs, actions and cues.

    Raises
    ------
    NetworkError
        If the network has not been fitted, or has more than one wait.
    TooLargeError
        If the log would pass 2**31 events, or 3,000 years.

    Examples
    --------
    >>> len(um.simulate(um.load("assistant"), users=3, events=5))
    15
    """
    for option, value in (("users", users), ("events", events), ("sessions", sessions)):
        check_count(option, value)
    check_count("seed", seed, least=0)
    check_network(network).check_fitted()
    check_extent(users * events, read_duration(gap) * events)
    lacking: dict[str, Any] = {key: key for key in KEYS if getattr(network.log, key) == NO_COLUMN}
    network = network.with_log(**lacking)
    random, keys, count = np.random.default_rng(seed), network.log, users * events
    session = np.tile(np.arange(events) * min(sessions, events) // events, (users, 1))
    clock = Clock(network, session, read_duration(gap), random)
    columns: dict[str, Any] = {
        keys.users[0]: np.repeat(np.arange(1, users + 1), events),
        keys.session: session.ravel() + 1,
        keys.time: in_unit(clock.times.ravel(), keys.unit),
    }
    if keys.id:
        columns[keys.id] = np.arange(1, count + 1)
    keyed, variables = dict(columns), network.variables.values()
    drawable = [each for each in variables if not _only_feeds_trees(network, each)]
    for variable in (each for each in drawable if each.is_input and not each.derive):
        _refuse_shared_column(network, variable)
        if (column := variable.column or variable.name) not in columns:
            columns[column] = draw_input(variable, count, random)
    given = [v for v in drawable if (v.is_input or v.derive) and not (v.past or v.waits)]
    known = _coded(network, given, columns)
    stepwise = any(v.is_input or v.past or v.effects or v.mixture or v.waits for v in variables)
    if stepwise:
        timed = [v for v in given if clock.wait and (v.derive or v.column == keys.time)]
        upcoming = partial(_upcoming, network, clock, keyed, known, timed)
        named = _named(network, columns, events)
        drawn = sample_stepwise(network, (users, events), upcoming, named, random)
        if clock.wait:
            if all(each.derive == "gap" for each in timed):  # the hour must stay as it was drawn
                clock.end_together()
            columns[keys.time] = in_unit(clock.times.ravel(), keys.unit)
            known |= _coded(network, timed, columns)
    else:
        states = {name: values for name, values in known.items() if network[name].discrete}
        gaps = clock.gaps()
        drawn = sample(network, gaps.ravel(), clock.opens_session(gaps).ravel(), states, random)
    stepping = {name for variable in variables for name in variable.steps_on}
    for variable in (each for each in variables if not (each.derive or each.is_input)):
        values, name = _values(network, variable, drawn, count, random), variable.name
        if hidden or variable.role in EVIDENCE_ROLES or variable.missing or name in stepping:
            columns.setdefault(variable.column or name, values)
    if hidden and stepwise:
        owners = np.repeat(np.arange(users, dtype=np.int32), events)
        labels = session.ravel().astype(np.int32)
        evidence = Evidence(owners, labels, clock.times.ravel(), drawn | known, {})
        columns = derived_columns(network, evidence) | columns
    if stepwise:
        order = [*keyed, *(each.column or each.name for each in variables)]
        columns = {name: columns[name] for name in order if name in columns}
    return pa.table(columns).to_pandas()


def _reader(network: Network, name: str, columns: Mapping[str, Any]) -> Reader:
    return Reader(network, pa.table(columns), {*network.variables} - {name})


def _coded(
    network: Network, variables: Iterable[Variable], columns: Mapping[str, Any]
) -> dict[str, Any]:
    """These variables, as a replay of these columns would see them."""
    return {v.name: code_variable(v, _reader(network, v.name, columns)) for v in variables}


def _named(network: Network, columns: Mapping[str, Any], events: int) -> dict[str, np.ndarray]:
    """By key, the label (user, event) of the copy that each event names."""
    keys = network.copy_keys
    read = {key: read_key(network[key], _reader(network, key, columns), False) for key in keys}
    return {key: column.named.last().reshape(-1, events) for key, column in read.items()}


def _upcoming(
    network: Network,
    clock: Clock,
    keyed: Mapping[str, np.ndarray],
    known: Mapping[str, Any],
    timed: list[Variable],
    event: int,
    last: Mapping[str, np.ndarray],
) -> Upcoming:
    """Every user's next event. After a wait, the `timed` variables are read from its new time."""
    users, events = clock.times.shape
    rows, before = np.arange(users) * events + event, max(event - 1, 0)
    values = {name: column[rows] for name, column in known.items()}
    if clock.wait and event:
        clock.wait_for(event, last[clock.wait.name])
    if timed and event:
        both = np.column_stack([rows - 1, rows]).ravel()
        columns = {name: column[both] for name, column in keyed.items()}
        columns[network.log.time] = in_unit(clock.times.ravel()[both], network.log.unit)
        values |= {name: codes[1::2] for name, codes in _coded(network, timed, columns).items()}
    times = clock.times[:, event]
    return Upcoming(times, clock.opens_session(times - clock.times[:, before], event), values)


def _only_feeds_trees(network: Network, variable: Variable) -> bool:
    """Whether it is a second reading of a cue's column, which no drawn variable needs."""
    variables = network.variables.values()
    in_trees = any(
        each.forest and each.past and variable.name in each.past.among for each in variables
    )
    needed = any(variable.name in (*each.parents, *each.inputs) for each in variables)
    second = any(not each.is_input for each in sharing_column(network, variable.name))
    return variable.is_input and in_trees and second and not needed


def _refuse_shared_column(network: Network, variable: Variable) -> None:
    for other in sharing_column(network, variable.name):
        if not (other.is_input or other.derive):
            raise NetworkError(
                f"{quote(other.name)} cannot be simulated, as the input {quote(variable.name)} is "
                "read from its column, and would be known before it is drawn. Drop that input."
            )


def _values(
    network: Network,
    variable: Variable,
    drawn: dict[str, np.ndarray],
    count: int,
    random: np.random.Generator,
) -> Any:
    """The variable's column, as a log would hold it."""
    if variable.discrete:
        return state_column(variable, drawn[variable.name], random)
    if variable.name in drawn:
        return drawn[variable.name]
    rows = np.zeros(count, np.int64)
    for parent in variable.parents:
        rows = rows * network[parent].size + drawn[parent]
    return leaf_kind(variable.kind).sample(variable, rows, random)
