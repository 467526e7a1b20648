"""Sending a log down each of the engine's routes."""

from helpers import as_frame

from usermodel.engine.compiler import observation_pattern
from usermodel.engine.kernels.instructions import LOG_SUM_EXP
from usermodel.engine.runtime import passes


def by_some_route(logs, seed, monkeypatch):
    """A log with copies of these users, and the number of copies. The seed picks the route."""
    if seed % 3 == 0:  # an index wherever one can be
        monkeypatch.setattr(observation_pattern, "_CHEAP", 0)
        monkeypatch.setattr(observation_pattern, "_SLACK", 0)
    if seed % 7 == 0:
        monkeypatch.setattr(passes, "SUM_PRODUCT", LOG_SUM_EXP)
    copies = 1 if seed % 4 < 2 else 9
    events = [
        e | {"user": f"{e['user']}-{copy}"} for copy in range(copies) for log in logs for e in log
    ]
    return as_frame(events), copies
