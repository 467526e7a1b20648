"""Whether a column that looks like the user, session or time would change anything if read."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from usermodel.engine.evidence import Evidence
from usermodel.engine.timeline import by_session, by_user
from usermodel.errors import LogError
from usermodel.events.columns import as_text, matches, read_ids
from usermodel.events.log import Log
from usermodel.events.times import read_times
from usermodel.model.network import Network


def changes_results(network: Network, log: Log, skeleton: Evidence, key: str, column: str) -> bool:
    """Whether the events would be grouped or ordered otherwise, with this column as the key."""
    if not len(log) or pa.types.is_boolean(log.arrow(column).type):
        return False
    labels, empty = read_ids(log, column)
    if empty.all():
        return False
    if key == "user":
        return bool((labels != labels[0]).any())
    if key == "session":
        other = replace(skeleton, sessions=labels)
    else:
        try:
            other = replace(skeleton, times=read_times(log, column, network.log))
        except LogError:  # words such as "morning" are no times at all
            return bool(matches(as_text(log.arrow(column)), r"\d").any())
        if not np.array_equal(by_user(other).rows, by_user(skeleton).rows):
            return True
    if all(variable.lasts != "session" for variable in network.variables.values()):
        return False
    ours, theirs = (
        by_session(each, by_user(each), network.session_gap) for each in (skeleton, other)
    )
    return len(ours.starts) != len(theirs.starts)
