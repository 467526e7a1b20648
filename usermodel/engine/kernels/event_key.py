"""Which program an event needs, and how much each variable has forgotten since the last one.

An event's row of codes holds a state for each variable, then a memo for each variable that can be
corrected. A row is a function of the event and of the rows at its previous events, so that a log
and a live stream share these rules.
"""

import math
from typing import Any

import numpy as np

from usermodel.engine.evidence import ABSENT
from usermodel.engine.kernels.instructions import LAST_OF_SESSION, LAST_OF_USER
from usermodel.engine.kernels.memory import floats, ints, longs, start_of, viewer
from usermodel.jit import inlined, kernel
from usermodel.model.forgetting import log_kept

# A key is a row of 16-bit words. The first has two bits for each age after the user's, which say
# what the event follows: no event; none of that age; the user's last; or an earlier one.
FIRST, OPENS, CONTINUES, RESUMES = range(4)

# The bits of its other words, one word for each rule.
STALE = 1  # corrected since the session's previous event; shifted left for each further age
HELD = 32  # keeps its value, as when the event carries nothing that it steps on
FRESH = 64  # drawn from its table, as at a first event
CORRECTED = 128  # observed with another value than it was held to have
HIDDEN_NOW = 256  # shifted left by the age

# A forced code gives HELD or FRESH for its own event, and shifted by PENDING, for the next one.
PENDING = 8

# A memo: the last and first values observed, the corrections so far, and the value at the
# session's previous event if that is stale.
SEEN, FIRST_SEEN, CORRECTIONS, PINNED = range(4)
MEMO = 4

MOST_STEPS = 2**30 - 1  # a clock of steps goes round after these
_LEAST_DRIFT = -230.0  # as a log, so that a paused belief never rules out a user's state

# `link` is the previous event that the variable looks back to, or 0. `steps` is the address of the
# variables that it steps on. `forgetting` is where log w and log (1 - w) go in the evidence, and
# `drift` is where the like pair for each age after the user's goes. `clock` is the code column that
# counts a drifting variable's steps, and `pins` the first of those that are to copies as PINNED is
# to the session. `stepping` is like `forgetting`, with a w of 1 to step and 0 to hold. Each is
# -1 if there is none. `mask` has the bits of its word that choose the program: none, if it is idle.
_FIELDS = (
    "variable switches carried link memo forced lifelong has_transition steps step_count "
    "forgetting stepping drift clock pins mask"
)
_RATES = ("per_step", "per_second", "drift_per_step")
RULE = np.dtype(
    [(name, np.int64) for name in _FIELDS.split()] + [(name, float) for name in _RATES],
    align=True,
)
_RULE_BYTES = RULE.itemsize
_rule_at, _words = viewer(RULE), viewer(np.uint16)
_rule_of_forgetting = inlined(log_kept)


@inlined
def _held(rule: Any, row: int) -> bool:
    for step in range(rule.step_count):
        if ints(row)[longs(rule.steps)[step]] != ABSENT:
            return False
    return rule.step_count > 0


@inlined
def _forced(rule: Any, rows: Any) -> int:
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
def _update_memo(rule: Any, bits: int, rows: Any, ages: int, gap: float) -> int:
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
    for age in range(LAST_OF_SESSION, (ages + 1) * rule.lifelong):
        then = ints(rows[age] + 4 * rule.memo)
        if rows[age] and then[CORRECTIONS] != before[CORRECTIONS]:
            later = age - LAST_OF_SESSION
            column = rule.pins + later - 1 if later else rule.memo + PINNED
            ints(rows[0])[column] = then[SEEN] if then[SEEN] >= 0 else before[FIRST_SEEN]
            found |= STALE << later
    return found


@inlined
def _stirred(digest: int, byte: int) -> int:
    digest = (digest + byte + 1) * 0x2545F4914F6CDD1D & 0x7FFFFFFFFFFFFFFF
    return digest ^ digest >> 31


@inlined
def follows_on(rows: Any, age: int, apart: bool) -> int:
    """One age's bits of a key's first word. `apart` says that its event is not the user's last."""
    follows = OPENS if not rows[age] else RESUMES if apart else CONTINUES
    return (follows if rows[LAST_OF_USER] else FIRST) << 2 * (age - LAST_OF_SESSION)


@inlined
def _clock(rule: Any, row: int) -> int:
    return max(ints(row)[rule.clock], 0) if row else 0


@inlined
def write_key(
    rules: int, count: int, follows: int, rows: Any, gaps: Any, ages: int, key: int
) -> int:
    """Write an event's key, memos and clocks, and return the key's hash.

    `rows` and `gaps` are indexed by age; a row's address is 0 where there is no such event.
    """
    _words(key)[0], digest = follows, _stirred(0, follows)
    for number in range(count):
        rule = _rule_at(rules + number * _RULE_BYTES)
        if not rule.mask:
            _words(key)[number + 1] = 0
            continue
        bits = _forced(rule, rows) or HELD * _held(rule, rows[0])
        for age in range((ages + 1 if rule.carried else 1) * rule.switches):
            if rows[age] and ints(rows[age])[rule.variable] < 0:
                bits |= HIDDEN_NOW << age
        if rule.memo >= 0:
            bits |= _update_memo(rule, bits, rows, ages, gaps[rule.link])
        if rule.clock >= 0:
            steps = _clock(rule, rows[LAST_OF_USER]) + (bits & HELD == 0)
            ints(rows[0])[rule.clock] = steps & MOST_STEPS
        _words(key)[number + 1] = bits
        digest = _stirred(digest, bits & rule.mask)
    return digest


@inlined
def _write_pair(log_w: float, least: float, address: int) -> None:
    floats(address)[0] = log_w
    floats(address)[1] = max(np.log(-math.expm1(log_w)), least) if log_w else least


@inlined
def write_forgetting(
    rules: int, count: int, key: int, rows: Any, gaps: Any, ages: int, evidence: int
) -> None:
    """Write log w and log (1 - w) of each variable that forgets or drifts into a row of evidence.

    The w of a drift is the chance of no change from a paused event to the user's last.
    """
    for number in range(count):
        rule = _rule_at(rules + number * _RULE_BYTES)
        if rule.forgetting >= 0:
            log_w = _log_kept(rule, _words(key)[number + 1], gaps[rule.link])
            _write_pair(log_w, -np.inf, evidence + 8 * rule.forgetting)
        if rule.stepping >= 0:
            holds, pair = _words(key)[number + 1] & HELD, floats(evidence + 8 * rule.stepping)
            pair[0], pair[1] = (-np.inf, 0.0) if holds else (0.0, -np.inf)
        for later in range((ages - 1) * (rule.drift >= 0)):
            if _words(key)[0] >> 2 * later & 3 == RESUMES:
                age = LAST_OF_SESSION + later
                steps = _clock(rule, rows[LAST_OF_USER]) - _clock(rule, rows[age]) & MOST_STEPS
                by_steps = steps * rule.drift_per_step if steps else 0.0
                seconds = max(gaps[age] - gaps[LAST_OF_USER], 0.0)
                log_w = _rule_of_forgetting(by_steps, rule.per_second, seconds)
                _write_pair(log_w, _LEAST_DRIFT, evidence + 8 * (rule.drift + 2 * later))


@inlined
def _look_back(
    event: int, codes: np.ndarray, links: np.ndarray, gaps: np.ndarray, rows: Any, since: Any
) -> None:
    start, width = start_of(codes), codes.strides[0]
    for age in range(len(rows)):
        before = int(links[event, age])
        rows[age] = (start + width * before) * (before >= 0)
        since[age] = gaps[event, age - 1] if age and len(gaps) else 0.0


@kernel
def write_keys(
    rules: int, codes: np.ndarray, links: np.ndarray, gaps: np.ndarray, keys: np.ndarray
) -> np.ndarray:
    """`write_key` each event in turn, and return the hashes."""
    digests, ages = np.empty(len(codes), np.int64), links.shape[1] // 2
    rows, since = np.zeros(1 + ages, np.int64), np.zeros(1 + ages)
    for event in range(len(codes)):
        _look_back(event, codes, links, gaps, rows, since)
        follows = 0
        for age in range(LAST_OF_SESSION, ages + 1):
            before = links[event, age]
            apart = before != links[event, LAST_OF_USER] or links[before, ages + age] == event
            follows |= follows_on(rows, age, apart)
        key, count = start_of(keys) + event * keys.strides[0], keys.shape[1] - 1
        digests[event] = write_key(rules, count, follows, rows, since, ages, key)
    return digests


@kernel
def write_all_forgetting(
    rules: int,
    codes: np.ndarray,
    links: np.ndarray,
    gaps: np.ndarray,
    keys: np.ndarray,
    evidence: np.ndarray,
) -> None:
    ages = links.shape[1] // 2
    rows, since = np.zeros(1 + ages, np.int64), np.zeros(1 + ages)
    for event in range(len(keys)):
        _look_back(event, codes, links, gaps, rows, since)
        key = start_of(keys) + event * keys.strides[0]
        row = start_of(evidence) + event * evidence.strides[0]
        write_forgetting(rules, keys.shape[1] - 1, key, rows, since, ages, row)
