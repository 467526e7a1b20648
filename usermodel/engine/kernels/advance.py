"""One step of a live stream, from the beliefs at its previous events to a new belief.

A belief's bytes are a time, the seconds that its session had then been idle (0 at an event), a
semiring, the format's version, a layout's tag, and the codes, output and record, end to end.
"""

from typing import Any

import numpy as np

from usermodel.engine.kernels.event_key import follows_on, write_forgetting, write_key
from usermodel.engine.kernels.instructions import LAST_OF_SESSION, LAST_OF_USER, run_at
from usermodel.engine.kernels.memory import call, floats, ints, longs, octets, start_of, viewer
from usermodel.jit import brief_kernel, inlined

TIME, IDLE, MODE, VERSION, TAG, CODES = 0, 8, 16, 20, 24, 32  # byte offsets in a belief
FORMAT_VERSION = 1  # raise it, and convert in `online/migration`, if any offset or meaning moves
IMPOSSIBLE, UNPLANNED, DOUBTFUL, FOREIGN, MALFORMED = 0, -1, -2, -3, -4  # in place of a length

# `programs` points to `program_count` rows, sorted by the first of: a key's hash, its program, and
# the bytes in the new belief and in the last of each age. `bounds` points to the least and the
# greatest code of each column. `beliefs`, `lengths`, `rows` and `gaps` are scratch space, by age.
_FIELDS = (
    "run rules rule_count key digest programs program_count belief record_start mode tag bounds "
    "beliefs lengths rows gaps"
)
STREAM = np.dtype([(name, np.int64) for name in _FIELDS.split()], align=True)
_stream_at = viewer(STREAM)
USERS = -1  # in place of a copy's length, where its last event is the user's


@inlined
def _address(buffer: bytes) -> int:
    return start_of(np.frombuffer(buffer, np.uint8)) if len(buffer) else 0


@inlined
def _copy_codes(source: int, into: int, count: int, bounds: int) -> bool:
    """Copy a row of codes, and say whether they are all within their bounds."""
    within = True
    for column in range(count):
        code = ints(source)[column]
        ints(into)[column] = code
        within &= (ints(bounds)[2 * column] <= code) & (code <= ints(bounds)[2 * column + 1])
    return within


@inlined
def _find(stream: Any, width: int) -> int:
    low, high = 0, stream.program_count
    while low < high:
        middle = (low + high) >> 1
        digest = longs(stream.programs)[width * middle]
        if digest == stream.digest:
            return stream.programs + 8 * width * middle
        low, high = (middle + 1, high) if digest < stream.digest else (low, middle)
    return 0


@inlined
def _locate(stream: Any, ages: int, user: bytes, session: bytes, copies: bytes) -> bool:
    """Note the address and length of each age's belief, and say whether `copies` holds them."""
    beliefs, lengths = longs(stream.beliefs), longs(stream.lengths)
    beliefs[LAST_OF_USER], lengths[LAST_OF_USER] = _address(user), len(user)
    beliefs[LAST_OF_SESSION], lengths[LAST_OF_SESSION] = _address(session), len(session)
    count, start = ages - LAST_OF_SESSION, _address(copies)
    end = 8 * count * (start != 0)
    for number in range(count * (end <= len(copies))):
        age, length = LAST_OF_SESSION + 1 + number, longs(start)[number] if start else USERS
        if length == USERS or not len(user):
            beliefs[age], lengths[age] = beliefs[LAST_OF_USER], len(user)
        else:
            beliefs[age], lengths[age] = (start + end) * (length > 0), length
        end += max(length, 0)
    return end == len(copies)


@brief_kernel
def advance(
    address: int,
    codes: bytes,
    evidence: bytes,
    time: float,
    user: bytes,
    session: bytes,
    copies: bytes,
) -> int:
    """Write the event's belief and return its length. An absent belief or evidence is empty.

    `copies` is the length of each copy's belief, and then those beliefs; or is empty if they are
    all the user's. Every code and length is checked before it is used as an offset.
    """
    stream = _stream_at(address)
    run = run_at(stream.run)
    width, ages = run.code_bytes, run.ages
    beliefs, lengths = longs(stream.beliefs), longs(stream.lengths)
    rows, gaps = longs(stream.rows), floats(stream.gaps)
    if len(codes) != width or (len(evidence) != 0 and len(evidence) != run.evidence_bytes):
        return MALFORMED
    if not _copy_codes(_address(codes), run.codes, width >> 2, stream.bounds):
        return MALFORMED
    if not _locate(stream, ages, user, session, copies):
        return MALFORMED
    rows[0], follows = run.codes, 0
    for age in range(LAST_OF_USER, ages + 1):
        belief, rows[age], gaps[age] = beliefs[age], 0, 0.0
        if belief != 0:
            if lengths[age] < CODES or ints(belief + VERSION)[0] != FORMAT_VERSION:
                return MALFORMED
            if longs(belief + TAG)[0] != stream.tag:
                return FOREIGN
            if lengths[age] < stream.record_start:
                return MALFORMED
            rows[age], gaps[age] = run.codes + age * width, time - floats(belief + TIME)[0]
            if not _copy_codes(belief + CODES, rows[age], width >> 2, stream.bounds):
                return MALFORMED
            if ints(belief + MODE)[0] != stream.mode:
                return DOUBTFUL
            longs(run.aligned)[age] = belief + stream.record_start
        if age > LAST_OF_USER:
            follows |= follows_on(rows, age, belief != beliefs[LAST_OF_USER])
    rules, count = stream.rules, stream.rule_count
    stream.digest = write_key(rules, count, follows, rows, gaps, ages, stream.key)
    found = _find(stream, 3 + ages)
    if not found:
        return UNPLANNED
    for age in range(LAST_OF_USER, ages + 1):
        if lengths[age] < longs(found)[2 + age]:
            return MALFORMED

    given = _address(evidence)
    for position in range(run.evidence_bytes >> 3):
        floats(run.evidence)[position] = floats(given)[position] if given else 0.0
    write_forgetting(rules, count, stream.key, rows, gaps, ages, run.evidence)
    for position in range(run.output_bytes >> 3):
        floats(run.output)[position] = 0.0
    octets(run.doubtful)[0] = 0
    call(run.interpreter, longs(found)[1], stream.run)
    if octets(run.doubtful)[0]:
        return DOUBTFUL
    floats(stream.belief + TIME)[0] = time
    ints(stream.belief + MODE)[0], ints(stream.belief + VERSION)[0] = stream.mode, FORMAT_VERSION
    longs(stream.belief + TAG)[0] = stream.tag
    _copy_codes(run.codes, stream.belief + CODES, width >> 2, stream.bounds)
    return longs(found)[2] if floats(run.output)[0] > -np.inf else IMPOSSIBLE
