"""One step of a live stream, from the beliefs at two previous events to a new belief.

A belief's bytes are a time, the seconds that its session had then been idle (0 at an event), a
semiring, the format's version, a layout's tag, and the codes, output and record, end to end.
"""

from typing import Any

import numpy as np

from usermodel.engine.kernels.event_key import write_forgetting, write_key
from usermodel.engine.kernels.instructions import LAST_OF_SESSION, LAST_OF_USER, run_at
from usermodel.engine.kernels.memory import call, floats, ints, longs, octets, start_of, viewer
from usermodel.jit import brief_kernel, inlined

TIME, IDLE, MODE, VERSION, TAG, CODES = 0, 8, 16, 20, 24, 32  # byte offsets in a belief
FORMAT_VERSION = 1  # raise it, and convert in `online/migration`, if any offset or meaning moves
IMPOSSIBLE, UNPLANNED, DOUBTFUL, FOREIGN, MALFORMED = 0, -1, -2, -3, -4  # in place of a length

# `programs` points to `program_count` rows, sorted by the first of: a key's hash, its program, and
# the bytes in the new belief, the user's last and the session's last. `bounds` points to the least
# and the greatest code of each column.
_FIELDS = (
    "run rules rule_count key digest programs program_count belief record_start mode tag bounds"
)
STREAM = np.dtype([(name, np.int64) for name in _FIELDS.split()], align=True)
_stream_at = viewer(STREAM)
_ROW = 5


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
def _find(stream: Any) -> int:
    low, high = 0, stream.program_count
    while low < high:
        middle = (low + high) >> 1
        digest = longs(stream.programs)[_ROW * middle]
        if digest == stream.digest:
            return stream.programs + 8 * _ROW * middle
        low, high = (middle + 1, high) if digest < stream.digest else (low, middle)
    return 0


@brief_kernel
def advance(
    address: int, codes: bytes, evidence: bytes, time: float, user: bytes, session: bytes
) -> int:
    """Write the event's belief and return its length. An absent belief or evidence is empty.

    Every code and length is checked before it is used as an offset.
    """
    stream = _stream_at(address)
    run = run_at(stream.run)
    beliefs, lengths = (0, _address(user), _address(session)), (0, len(user), len(session))
    width = run.code_bytes
    if len(codes) != width or (len(evidence) != 0 and len(evidence) != run.evidence_bytes):
        return MALFORMED
    if not _copy_codes(_address(codes), run.codes, width >> 2, stream.bounds):
        return MALFORMED
    for link in (LAST_OF_USER, LAST_OF_SESSION):
        belief = beliefs[link]
        if belief != 0:
            if lengths[link] < CODES or ints(belief + VERSION)[0] != FORMAT_VERSION:
                return MALFORMED
            if longs(belief + TAG)[0] != stream.tag:
                return FOREIGN
            if lengths[link] < stream.record_start:
                return MALFORMED
            if not _copy_codes(belief + CODES, run.codes + link * width, width >> 2, stream.bounds):
                return MALFORMED
            if ints(belief + MODE)[0] != stream.mode:
                return DOUBTFUL
            longs(run.aligned)[link] = belief + stream.record_start
    user_row = (run.codes + width) * (beliefs[1] != 0)
    session_row = (run.codes + 2 * width) * (beliefs[2] != 0)
    session_row = user_row if beliefs[1] == beliefs[2] else session_row
    gaps = (
        0.0,
        time - floats(beliefs[1] + TIME)[0] if beliefs[1] else 0.0,
        time - floats(beliefs[2] + TIME)[0] if beliefs[2] else 0.0,
    )
    rows = (run.codes, user_row, session_row)
    stream.digest = write_key(stream.rules, stream.rule_count, rows, gaps, stream.key)
    found = _find(stream)
    if not found:
        return UNPLANNED
    if lengths[1] < longs(found)[3] or lengths[2] < longs(found)[4]:
        return MALFORMED

    given = _address(evidence)
    for position in range(run.evidence_bytes >> 3):
        floats(run.evidence)[position] = floats(given)[position] if given else 0.0
    write_forgetting(stream.rules, stream.rule_count, stream.key, gaps, run.evidence)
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
