"""One step of a live stream, from the frames of two previous events to a new frame.

A frame is a time, the seconds that its session had then been idle (0 at an event), a mode, a
layout's tag, and the codes, output and record, end to end.
"""

from typing import Any

import numpy as np

from usermodel.compiling import brief_kernel, inlined
from usermodel.engine.kernels.instructions import LAST_OF_SESSION, LAST_OF_USER, run_at
from usermodel.engine.kernels.memory import call, floats, ints, longs, octets, start_of, viewer
from usermodel.engine.kernels.situation import forget, situate

TIME, IDLE, MODE, TAG, CODES = 0, 8, 16, 24, 32  # byte offsets in a frame
IMPOSSIBLE, UNPLANNED, DOUBTFUL, FOREIGN = 0, -1, -2, -3  # returned in place of a length

# `programs` points to `program_count` sorted rows of (key's hash, program, frame's length).
_FIELDS = "run rules rule_count key digest programs program_count frame record_start mode tag"
STREAM = np.dtype([(name, np.int64) for name in _FIELDS.split()], align=True)
_stream_at = viewer(STREAM)


@inlined
def _address(buffer: bytes) -> int:
    return start_of(np.frombuffer(buffer, np.uint8)) if len(buffer) else 0


@inlined
def _copy_codes(source: int, into: int, count: int) -> None:
    for column in range(count):
        ints(into)[column] = ints(source)[column]


@inlined
def _find(stream: Any) -> int:
    low, high = 0, stream.program_count
    while low < high:
        middle = (low + high) >> 1
        digest = longs(stream.programs)[3 * middle]
        if digest == stream.digest:
            return stream.programs + 24 * middle
        low, high = (middle + 1, high) if digest < stream.digest else (low, middle)
    return 0


@brief_kernel
def advance(
    address: int, codes: bytes, evidence: bytes, time: float, user: bytes, session: bytes
) -> int:
    """Write the event's frame and return its length. An absent frame or evidence is empty."""
    stream = _stream_at(address)
    run = run_at(stream.run)
    frames, width = (0, _address(user), _address(session)), run.code_bytes
    _copy_codes(_address(codes), run.codes, len(codes) >> 2)
    for link in (LAST_OF_USER, LAST_OF_SESSION):
        if frames[link]:
            if longs(frames[link] + TAG)[0] != stream.tag:
                return FOREIGN
            if longs(frames[link] + MODE)[0] != stream.mode:
                return DOUBTFUL
            _copy_codes(frames[link] + CODES, run.codes + link * width, width >> 2)
            longs(run.aligned)[link] = frames[link] + stream.record_start
    user_row = (run.codes + width) * (frames[1] != 0)
    session_row = user_row if frames[1] == frames[2] else (run.codes + 2 * width) * (frames[2] != 0)
    gaps = (
        0.0,
        time - floats(frames[1] + TIME)[0] if frames[1] else 0.0,
        time - floats(frames[2] + TIME)[0] if frames[2] else 0.0,
    )
    rows = (run.codes, user_row, session_row)
    stream.digest = situate(stream.rules, stream.rule_count, rows, gaps, stream.key)
    found = _find(stream)
    if not found:
        return UNPLANNED

    given = _address(evidence)
    for position in range(run.evidence_bytes >> 3):
        floats(run.evidence)[position] = floats(given)[position] if given else 0.0
    forget(stream.rules, stream.rule_count, stream.key, gaps, run.evidence)
    for position in range(run.output_bytes >> 3):
        floats(run.output)[position] = 0.0
    octets(run.doubtful)[0] = 0
    call(run.interpreter, longs(found)[1], stream.run)
    if octets(run.doubtful)[0]:
        return DOUBTFUL
    floats(stream.frame + TIME)[0], longs(stream.frame + MODE)[0] = time, stream.mode
    longs(stream.frame + TAG)[0] = stream.tag
    _copy_codes(run.codes, stream.frame + CODES, width >> 2)
    return longs(found)[2] if floats(run.output)[0] > -np.inf else IMPOSSIBLE
