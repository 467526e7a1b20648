"""One step of a live stream, from the beliefs at its previous events to a new belief.

A belief's bytes are a time, the seconds that its session had then been idle (0 at an event), a
semiring, the format's version, a layout's tag, and the codes, output and record, end to end.
"""

from typing import Any

import numpy as np
from numba import float64, int64

from usermodel.engine.kernels.byte_strings import BYTES, ByteString
from usermodel.engine.kernels.event_key import follows_on, write_forgetting, write_key
from usermodel.engine.kernels.instructions import LAST_OF_SESSION, LAST_OF_USER, run_at
from usermodel.engine.kernels.memory import call, floats, ints, longs, octets, start_of, viewer
from usermodel.jit import BriefKernel, inlined, kernel, part

TIME, IDLE, MODE, VERSION, TAG, CODES = 0, 8, 16, 20, 24, 32  # byte offsets in a belief
FORMAT_VERSION = 1  # raise it, and convert in `online/migration`, if any offset or meaning moves
IMPOSSIBLE, UNPLANNED, DOUBTFUL, FOREIGN, MALFORMED = 0, -1, -2, -3, -4  # in place of a length

# `programs` points to `program_count` rows, sorted by the first of: a key's hash, its program, the
# bytes in the new belief and in the last of each age, and the address of its `StepGraph.padding`.
# `bounds` points to the least and the greatest code of each column. `beliefs`, `lengths`, `rows`
# and `gaps` are scratch space, by age.
_FIELDS = (
    "run rules rule_count key digest programs program_count belief record_start mode tag bounds "
    "beliefs lengths rows gaps"
)
STREAM = np.dtype([(name, np.int64) for name in _FIELDS.split()], align=True)
_stream_at = viewer(STREAM)
USERS = -1  # in place of a copy's length, where its last event is the user's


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
def _locate_copies(stream: Any, ages: int, start: int, size: int) -> bool:
    """Note the address and length of each copy's belief, and say whether the bytes hold them."""
    beliefs, lengths = longs(stream.beliefs), longs(stream.lengths)
    count = ages - LAST_OF_SESSION
    end = 8 * count * (start != 0)
    for number in range(count * (end <= size)):
        age, length = LAST_OF_SESSION + 1 + number, longs(start)[number] if start else USERS
        if length == USERS or not lengths[LAST_OF_USER]:
            beliefs[age], lengths[age] = beliefs[LAST_OF_USER], lengths[LAST_OF_USER]
        else:
            beliefs[age], lengths[age] = (start + end) * (length > 0), length
        end += max(length, 0)
    return end == size


def _advance(
    address: int,
    codes: ByteString,
    evidence: ByteString,
    time: float,
    user: ByteString,
    session: ByteString,
    copies: ByteString,
) -> int:
    """Write the event's belief and return its length. An absent belief or evidence is empty.

    `copies` is the length of each copy's belief, and then those beliefs; or is empty if they are
    all the user's. Every code and length is checked before it is used as an offset.
    """
    stream = _stream_at(address)
    run, beliefs, lengths = run_at(stream.run), longs(stream.beliefs), longs(stream.lengths)
    beliefs[LAST_OF_USER], lengths[LAST_OF_USER] = user.address, user.size
    beliefs[LAST_OF_SESSION], lengths[LAST_OF_SESSION] = session.address, session.size
    if codes.size != run.code_bytes or (evidence.size != 0 and evidence.size != run.evidence_bytes):
        return MALFORMED
    if not _locate_copies(stream, run.ages, copies.address, copies.size):
        return MALFORMED
    return _step(stream, codes.address, evidence.address, time)


advance = BriefKernel(_advance, (int64, BYTES, BYTES, float64, BYTES, BYTES, BYTES), ByteString.of)


@kernel
def advance_many(
    address: int,
    codes: np.ndarray,
    evidence: np.ndarray,
    times: np.ndarray,
    follows: np.ndarray,
    rows: np.ndarray,
    sizes: np.ndarray,
    longest_gap: float,
    apart: bool,
    first: int,
) -> int:
    """`advance` each event from the `first`, and return the number of any that needs a plan.

    The last `rows` take the events' beliefs, and `sizes` their lengths or what went wrong. An event
    `follows` an earlier row in its session, or with -1 is its user's first. If `apart`, the end of
    a session is the end of all.
    """
    stream, known = _stream_at(address), len(rows) - len(codes)
    beliefs, lengths = longs(stream.beliefs), longs(stream.lengths)
    for event in range(first, len(codes)):
        source, size, before = 0, 0, follows[event]
        if before >= 0:
            source, size = start_of(rows) + before * rows.strides[0], sizes[before]
            if size <= 0:
                continue
        ended = size and times[event] - (floats(source)[0] - floats(source + IDLE)[0]) > longest_gap
        for age in (LAST_OF_USER, LAST_OF_SESSION):
            gone = ended and (apart or age == LAST_OF_SESSION)
            beliefs[age], lengths[age] = (0, 0) if gone else (source, size)
        given = (start_of(evidence) + event * evidence.strides[0]) * (evidence.size > 0)
        size = _step(stream, start_of(codes) + event * codes.strides[0], given, times[event])
        if size == UNPLANNED:
            return event
        sizes[known + event] = size
        into = longs(start_of(rows) + (known + event) * rows.strides[0])
        for word in range(size >> 3):
            into[word] = longs(stream.belief)[word]
    return len(codes)


@part
def _step(stream: Any, codes: int, given: int, time: float) -> int:
    """From the beliefs that the stream has noted, and the addresses of codes and any evidence."""
    run = run_at(stream.run)
    width, ages = run.code_bytes, run.ages
    beliefs, lengths = longs(stream.beliefs), longs(stream.lengths)
    rows, gaps = longs(stream.rows), floats(stream.gaps)
    if not _copy_codes(codes, run.codes, width >> 2, stream.bounds):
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
    found = _find(stream, 4 + ages)
    if not found:
        return UNPLANNED
    for age in range(LAST_OF_USER, ages + 1):
        if lengths[age] < longs(found)[2 + age]:
            return MALFORMED

    for position in range(run.evidence_bytes >> 3):
        floats(run.evidence)[position] = floats(given)[position] if given else 0.0
    write_forgetting(rules, count, stream.key, rows, gaps, ages, run.evidence)
    for position in range(run.output_bytes >> 3):
        floats(run.output)[position] = 0.0
    octets(run.doubtful)[0] = 0
    call(run.interpreter, longs(found)[1], stream.run)
    if octets(run.doubtful)[0]:
        return DOUBTFUL
    padding = longs(longs(found)[3 + ages])  # which may hold numbers of another user's event
    for place in range(padding[0]):
        floats(run.record)[padding[1 + place]] = 0.0
    floats(stream.belief + TIME)[0] = time
    ints(stream.belief + MODE)[0], ints(stream.belief + VERSION)[0] = stream.mode, FORMAT_VERSION
    longs(stream.belief + TAG)[0] = stream.tag
    _copy_codes(run.codes, stream.belief + CODES, width >> 2, stream.bounds)
    return longs(found)[2] if floats(run.output)[0] > -np.inf else IMPOSSIBLE
