"""Drawing a log from a network."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from usermodel.engine import Evidence, sample, sample_stepwise
from usermodel.errors import NetworkError, TooLargeError, check_count, quote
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

if TYPE_CHECKING:
    import pandas as pd

_START = 1_700_000_000.0
_BREAK = 6 * 3600.0  # the mean seconds between sessions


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

    Each input is drawn afresh at each event, from its shares, or its centre and spread.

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
        The mean of the exponential gaps between events, in seconds or as text such as "2m".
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
        If the network has not been fitted.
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
    if users * events >= 2**31 or read_duration(gap) * events > 1e11:
        raise TooLargeError("The log would pass 2**31 events, or 3,000 years. Ask for less.")
    lacking: dict[str, Any] = {key: key for key in KEYS if getattr(network.log, key) == NO_COLUMN}
    network = network.with_log(**lacking)
    random, keys = np.random.default_rng(seed), network.log
    session = np.tile(np.arange(events) * min(sessions, events) // events, (users, 1))
    opens = np.diff(session, prepend=-1) > 0
    gaps = random.exponential(np.where(opens, _BREAK, read_duration(gap)))
    times = (_START + np.cumsum(gaps, axis=1)).round(3)
    gaps = np.diff(times, prepend=-np.inf).ravel()
    columns: dict[str, Any] = {
        keys.users[0]: np.repeat(np.arange(1, users + 1), events),
        keys.session: session.ravel() + 1,
        keys.time: in_unit(times.ravel(), keys.unit),
    }
    if keys.id:
        columns[keys.id] = np.arange(1, users * events + 1)
    keyed, opens = list(columns), opens.ravel() | (gaps > network.session_gap)
    variables = network.variables.values()
    for variable in (each for each in variables if each.is_input and not each.derive):
        _refuse_shared_column(network, variable)
        if (column := variable.column or variable.name) not in columns:
            columns[column] = draw_input(variable, len(gaps), random)
    known = {
        each.name: code_variable(
            each, Reader(network, pa.table(columns), {*network.variables} - {each.name})
        )
        for each in variables
        if (each.is_input or each.derive) and not each.past
    }
    stepwise = any(each.is_input or each.past or each.effects or each.mixture for each in variables)
    if stepwise:
        drawn = sample_stepwise(network, times, opens.reshape(times.shape), known, random)
    else:
        states = {name: values for name, values in known.items() if network[name].discrete}
        drawn = sample(network, gaps, opens, states, random)
    stepping = {name for variable in variables for name in variable.steps_on}
    for variable in (each for each in variables if not (each.derive or each.is_input)):
        values, name = _values(network, variable, drawn, len(gaps), random), variable.name
        if hidden or variable.role in EVIDENCE_ROLES or variable.missing or name in stepping:
            columns.setdefault(variable.column or name, values)
    if hidden and stepwise:
        owners = np.repeat(np.arange(users, dtype=np.int32), events)
        labels = session.ravel().astype(np.int32)
        evidence = Evidence(owners, labels, times.ravel(), drawn | known, {})
        columns = derived_columns(network, evidence) | columns
    if stepwise:
        order = [*keyed, *(each.column or each.name for each in variables)]
        columns = {name: columns[name] for name in order if name in columns}
    return pa.table(columns).to_pandas()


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
