"""Drawing a log from a network."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from usermodel.engine import sample
from usermodel.errors import TooLargeError, check_count
from usermodel.events.columns.encode import code_variable
from usermodel.events.columns.reader import Reader
from usermodel.events.time_units import in_unit
from usermodel.events.usual_names import KEYS
from usermodel.model.duration import read_duration
from usermodel.model.kinds import leaf_kind
from usermodel.model.network import Network, check_network
from usermodel.model.schema import NO_COLUMN
from usermodel.model.variable import EVIDENCE_ROLES, Variable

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
        Whether the log also has the true values of all the other variables.

    Returns
    -------
    pandas.DataFrame
        A row for each event, with its user, session, time, actions and cues.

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
    derived = {
        name: code_variable(
            variable, Reader(network, pa.table(columns), {*network.variables} - {name})
        )
        for name, variable in network.variables.items()
        if variable.derive and variable.discrete
    }
    states = sample(network, gaps, opens.ravel() | (gaps > network.session_gap), derived, random)
    stepping = {name for variable in network.variables.values() for name in variable.steps_on}
    for name, variable in network.variables.items():
        if not variable.derive:
            values = _values(network, variable, states, len(gaps), random)
            if hidden or variable.role in EVIDENCE_ROLES or variable.missing or name in stepping:
                columns.setdefault(variable.column or name, values)
    return pa.table(columns).to_pandas()


def _values(
    network: Network,
    variable: Variable,
    states: dict[str, np.ndarray],
    count: int,
    random: np.random.Generator,
) -> Any:
    """The variable's column, as a log would hold it."""
    if variable.bins is not None:
        return _within_bins(variable, states[variable.name], random)
    if variable.discrete:
        return pa.array(variable.states, pa.large_string()).take(states[variable.name])
    rows = np.zeros(count, np.int64)
    for parent in variable.parents:
        rows = rows * network[parent].size + states[parent]
    return leaf_kind(variable.kind).sample(variable, rows, random)


def _within_bins(variable: Variable, states: np.ndarray, random: np.random.Generator) -> np.ndarray:
    edges = np.asarray(variable.bins).clip(-1e300, 1e300)  # so that their differences are finite
    low, high = variable.range or (-np.inf, np.inf)
    width = np.diff(edges).mean() if len(edges) > 1 else max(abs(edges[0]), 1)
    lowest = max(edges[0] - width, low, 0 if edges[0] > 0 else -np.inf)
    bounds = np.minimum([lowest, *edges, edges[-1] + width, np.nan], high)
    return bounds[states] + (bounds[states + 1] - bounds[states]) * random.random(len(states))
