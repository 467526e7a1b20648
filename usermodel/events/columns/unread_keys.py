"""Whether a column that looks like the user, session or time would change anything if read."""

from dataclasses import replace

import numpy as np

from usermodel.engine import Evidence, by_session, by_user
from usermodel.errors import LogError
from usermodel.events.columns.labels import as_text, matches, read_ids, read_labels
from usermodel.events.columns.times import read_times
from usermodel.events.log import Log
from usermodel.events.usual_names import FLAG
from usermodel.model.names import words_of
from usermodel.model.network import Network


def changes_results(network: Network, log: Log, skeleton: Evidence, key: str, column: str) -> bool:
    """Whether the events would be grouped or ordered otherwise, with this column as the key."""
    if not len(log) or _holds_flags(log, column):
        return False
    labels, empty = read_ids(log, column)
    if empty.all():
        return False
    if key == "user":
        return bool((labels != labels[0]).any())
    if key == "session":
        visits = skeleton.users.astype(np.int64) << 32 | labels
        if words_of(column)[-1] == "sequence" and len(np.unique(visits)) == len(log):
            return False  # it numbers each user's events
        other = replace(skeleton, sessions=labels)
    else:
        try:
            other = replace(skeleton, times=read_times(log, column, network.log))
        except LogError:  # words such as "morning" are no times at all
            return bool(matches(as_text(log.arrow(column)), r"\d").any())
        if not np.array_equal(by_user(other).rows, by_user(skeleton).rows):
            return True
    if not any(variable.needs_sessions for variable in network.variables.values()):
        return False
    ours, theirs = (
        by_session(each, by_user(each), network.session_gap) for each in (skeleton, other)
    )
    return len(ours.starts) != len(theirs.starts)


def _holds_flags(log: Log, column: str) -> bool:
    """Whether it says yes or no. So do 0 and 1 under a name such as `login`, but not `player`."""
    values = as_text(read_labels(log, column).distinct).drop_null()
    asks = words_of(column)[-1] in ("guest", "login", "match", "member", "subscriber")
    return bool(matches(values, FLAG).all() or (asks and matches(values, "^[01]$").all()))
