"""Which program an event needs, and how much each variable has forgotten since the last one.

An event's row of codes holds a state for each variable, then a memo for each variable that can be
corrected. A row is a function of the event and of the rows at its two previous events, so that a
log and a live stream share these rules.
"""

import math
from typing import Any

import numpy as np

from usermodel.engine.evidence import ABSENT
from usermodel.engine.kernels.instructions import LAST_OF_SESSION, LAST_OF_USER
from usermodel.engine.kernels.memory import floats, ints, longs, octets, start_of, viewer
from usermodel.jit import inlined, kernel
from usermodel.model.forgetting import log_kept

# A key's first byte: how the event follows on from earlier ones.
FIRST, OPENS, CONTINUES, RESUMES = range(4)

# The bits of its other bytes, one byte for each rule.
HIDDEN_NOW, HIDDEN_FOR_USER, HIDDEN_FOR_SESSION = 1, 2, 4  # shifted left by the link
CORRECTED = 8  # observed with another value than it was held to have
STALE = 16  # corrected since the session's previous event
HELD = 32  # keeps its value, as when the event carries nothing that it steps on
FRESH = 64  # drawn from its table, as at a first event

# A forced code gives HELD or FRESH for its own event, and shifted by PENDING, for the next one.
PENDING = 8

# A memo: the last and first values observed, the corrections so far, and the value at the
# session's previous event if that is stale.
SEEN, FIRST_SEEN, CORRECTIONS, PINNED = range(4)
MEMO = 4

# `link` is the previous event that the variable looks back to, or 0. `steps` is the address of the
# variables that it steps on. `forgetting` is where log w and log (1 - w) go in the evidence, or -1.
_FIELDS = (
    "variable switches carried link memo forced lifelong has_transition steps step_count forgetting"
)
RULE = np.dtype(
    [(name, np.int64) for name in _FIELDS.split()] + [("per_step", float), ("per_second", float)],
    align=True,
)
_RULE_BYTES = RULE.itemsize
_rule_at = viewer(RULE)
_rule_of_forgetting = inlined(log_kept)


@inlined
def _held(rule: Any, row: int) -> bool:
    for step in range(rule.step_count):
        if ints(row)[longs(rule.steps)[step]] != ABSENT:
            return False
    return rule.step_count > 0


@inlined
def _forced(rule: Any, rows: tuple) -> int:
    if rule.forced < 0:
        return 0
    own = ints(rows[0])[rule.forced]
    if own > 0 or not (rule.link and rows[rule.link]):
        return max(own, 0) & (1 << PENDING) - 1
    return max(ints(rows[rule.link])[rule.forced], 0) >> PENDING


@inlined
def _log_kept(rule: Any, bits: int, gap: float) -> float:
    per_step = 0.0 if bits & HELD else rule.per_step
    return _rule_of_forgetting(per_step, rule.per_second, gap if gap > 0 else 0.0)


@inlined
def _update_memo(rule: Any, bits: int, rows: tuple, gap: float) -> int:
    """Write this event's memo, and return the CORRECTED and STALE bits."""
    value, memo = ints(rows[0])[rule.variable], ints(rows[0] + 4 * rule.memo)
    memo[SEEN] = memo[FIRST_SEEN] = max(value, ABSENT)
    memo[CORRECTIONS] = memo[PINNED] = found = 0
    if not rows[rule.link]:
        return 0
    before = ints(rows[rule.link] + 4 * rule.memo)
    certain = _log_kept(rule, bits, gap) == 0 and (bits & HELD != 0 or not rule.has_transition)
    if certain and value >= 0 and before[SEEN] >= 0 and before[SEEN] != value:
        found = CORRECTED
    memo[SEEN] = value if value >= 0 else before[SEEN]
    memo[FIRST_SEEN] = before[FIRST_SEEN] if before[FIRST_SEEN] >= 0 else memo[SEEN]
    memo[CORRECTIONS] = before[CORRECTIONS] + (found != 0)
    if rule.lifelong and rows[LAST_OF_SESSION]:
        then = ints(rows[LAST_OF_SESSION] + 4 * rule.memo)
        if then[CORRECTIONS] != before[CORRECTIONS]:
            memo[PINNED] = then[SEEN] if then[SEEN] >= 0 else before[FIRST_SEEN]
            found |= STALE
    return found


@inlined
def _stirred(digest: int, byte: int) -> int:
    digest = (digest + byte + 1) * 0x2545F4914F6CDD1D & 0x7FFFFFFFFFFFFFFF
    return digest ^ digest >> 31


@inlined
def write_key(rules: int, count: int, rows: tuple, gaps: tuple, key: int) -> int:
    """Write an event's key and memos, and return the key's hash.

    `rows` and `gaps` are indexed by link; a row's address is 0 where there is no such event.
    """
    follows = CONTINUES if rows[LAST_OF_SESSION] == rows[LAST_OF_USER] else RESUMES
    follows = FIRST if not rows[LAST_OF_USER] else follows if rows[LAST_OF_SESSION] else OPENS
    octets(key)[0], digest = follows, _stirred(0, follows)
    for number in range(count):
        rule = _rule_at(rules + number * _RULE_BYTES)
        bits = _forced(rule, rows) or HELD * _held(rule, rows[0])
        for link in range((3 if rule.carried else 1) * rule.switches):
            if rows[link] and ints(rows[link])[rule.variable] < 0:
                bits |= HIDDEN_NOW << link
        if rule.memo >= 0:
            bits |= _update_memo(rule, bits, rows, gaps[rule.link])
        octets(key)[number + 1] = bits
        digest = _stirred(digest, bits)
    return digest


@inlined
def write_forgetting(rules: int, count: int, key: int, gaps: tuple, evidence: int) -> None:
    """Write log w and log (1 - w) of each variable that forgets into a row of evidence."""
    for number in range(count):
        rule = _rule_at(rules + number * _RULE_BYTES)
        if rule.forgetting >= 0:
            log_w = _log_kept(rule, octets(key)[number + 1], gaps[rule.link])
            floats(evidence)[rule.forgetting] = log_w
            floats(evidence)[rule.forgetting + 1] = np.log(-math.expm1(log_w)) if log_w else -np.inf


@kernel
def write_keys(
    rules: int, codes: np.ndarray, links: np.ndarray, gaps: np.ndarray, keys: np.ndarray
) -> np.ndarray:
    """`write_key` each event in turn, and return the hashes."""
    start, width = start_of(codes), codes.strides[0]
    digests = np.empty(len(codes), np.int64)
    for event in range(len(codes)):
        user, session = int(links[event, LAST_OF_USER]), int(links[event, LAST_OF_SESSION])
        rows = (
            start + width * event,
            (start + width * user) * (user >= 0),
            (start + width * session) * (session >= 0),
        )
        since = (0.0, gaps[event, 0], gaps[event, 1]) if len(gaps) else (0.0, 0.0, 0.0)
        key = start_of(keys) + event * keys.shape[1]
        digests[event] = write_key(rules, keys.shape[1] - 1, rows, since, key)
    return digests


@kernel
def write_all_forgetting(
    rules: int, keys: np.ndarray, gaps: np.ndarray, evidence: np.ndarray
) -> None:
    for event in range(len(keys)):
        key = start_of(keys) + event * keys.shape[1]
        since = (0.0, gaps[event, 0], gaps[event, 1]) if len(gaps) else (0.0, 0.0, 0.0)
        row = start_of(evidence) + event * evidence.strides[0]
        write_forgetting(rules, keys.shape[1] - 1, key, since, row)
