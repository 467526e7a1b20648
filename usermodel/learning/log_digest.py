"""A checksum of a coded log, by which a fitted network knows that log again.

It covers each event's time and values, its place in its history, and which events share a user or
a session. Sums make it free of the order of the rows, of the ids, and of how users are grouped on
disk. An empty cell adds nothing, so a hidden column, an empty one and a missing one are alike.
"""

from collections.abc import Iterable
from dataclasses import replace
from hashlib import shake_128
from typing import Any

import numpy as np

from usermodel.engine import Evidence, linked_runs, linking_events
from usermodel.model.network import Network
from usermodel.model.text import Texts

NO_LOG = 0  # the digest of a network whose numbers have left those of its fit
_MODULUS = 2**52  # so that any reader of JSON keeps it exact
_ODD = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)
_OFF_ROUND = np.uint64(0x9E3779B9)  # keeps round numbers away from the edges of a step


def digest_of(evidence: Evidence, network: Network) -> int:
    """Of some whole users. What is derived follows from the rest, unless it is hidden."""
    events = np.full(len(evidence), _ODD)
    if evidence.times is not None:
        events += _weighed("time", evidence.times)
    for name, variable in network.variables.items():
        if variable.derive:
            events += _factors(name, 1) * np.uint64(name in evidence.hidden)
        elif copies := evidence.named.get(name):  # whose new values are numbered as they come
            known = np.minimum(copies.labels, variable.size)
            events += _weighed(name, Texts(copies.starts, copies.ends, known))
        elif name in evidence.values:
            events += _weighed(name, evidence.values[name])
        if name in evidence.soft and not variable.derive:
            events += _weighed(f"{name}:", evidence.soft[name])
    runs, distances = linked_runs(network, evidence)
    events, firsts = events[runs.rows], runs.starts[:-1]
    if linking_events(network):
        events += _weighed("step", runs.steps())
    if len(distances):
        events += _weighed("session", distances)
    users = np.zeros(evidence.users.max(initial=-1) + 1, np.uint64)
    sums = np.add.reduceat(_mixed(events), firsts)
    np.add.at(users, evidence.users[runs.rows[firsts]], _mixed(sums))
    return int(_mixed(users).sum()) % _MODULUS


def joined(digests: Iterable[int]) -> int:
    """The digest of a log, from those of its groups of users."""
    return sum(digests) % _MODULUS


def with_digest(network: Network, digest: int) -> Network:
    training = network.training and replace(network.training, digest=digest)
    return replace(network, training=training)


def _weighed(name: str, column: Any) -> np.ndarray:
    """A number for each event, which is 0 where it has no value."""
    if isinstance(column, Texts):
        sums = np.append(np.uint64(0), np.cumsum(_mixed(column.numbers.astype(np.uint64) + _ODD)))
        codes = sums[column.ends] - sums[column.starts]
    elif column.dtype.kind == "f":  # to about six digits, since parsers differ in the last
        codes = np.add(column, 0.0, dtype=np.float64).view(np.uint64)  # which makes -0.0 plain
        codes += _OFF_ROUND + (np.uint64(1) << _HALF)
        codes >>= _HALF
        codes[np.isnan(column)] = 0
    else:
        codes = (column + 1).astype(np.uint64)
    return codes @ _factors(name, codes.shape[1]) if codes.ndim > 1 else codes * _factors(name, 1)


def _factors(name: str, count: int) -> np.ndarray:
    """Odd numbers that look random, and are the same on every machine."""
    drawn = shake_128(name.encode(errors="backslashreplace")).digest(8 * count)
    return np.frombuffer(drawn, "<u8") | np.uint64(1)


def _mixed(numbers: np.ndarray) -> np.ndarray:
    """Scrambled in place, so that a sum shows which values went together. Zero stays zero."""
    for _ in range(2):
        numbers *= _ODD
        numbers ^= numbers >> _HALF
    return numbers
