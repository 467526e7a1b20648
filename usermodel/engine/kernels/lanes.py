"""Moving numbers between lanes and the places that each lane's event chooses.

A batch runs one program for several events side by side. Its buffers have the lane as their
innermost axis. There is one lane, or a multiple of four.
"""

import numpy as np

from usermodel.engine.kernels.elementwise import copy
from usermodel.engine.kernels.instructions import (
    EVIDENCE,
    LAST_OF_USER,
    OUTPUT,
    Instruction,
    Run,
)
from usermodel.engine.kernels.memory import floats, ints, longs, octets
from usermodel.engine.kernels.vector import load, store, transpose
from usermodel.jit import inlined, part


@inlined
def _linked(run: Run, lane: int, link: int) -> int:
    return ints(run.links)[(1 + 2 * run.ages) * ints(run.events)[lane] + link]


@inlined
def _idle(run: Run, lane: int) -> bool:
    """Whether a lane is only padding, or its user will be run again in logs."""
    return lane >= run.active or octets(run.doubtful)[ints(run.events)[lane]] != 0


@inlined
def _code_address(run: Run, event: int, column: int) -> int:
    return run.codes + event * run.code_bytes + 4 * column


@part
def _locate(op: Instruction, run: Run, space: int, start: int) -> None:
    """Each lane's address. A term is (link, code column, stride, offset if the code is missing)."""
    addresses, events, lanes = longs(run.addresses), ints(run.events), run.lanes
    per_event = run.evidence_bytes * (space == EVIDENCE) + run.output_bytes * (space == OUTPUT)
    per_lane, links, width = op.y_step, ints(run.links), 1 + 2 * run.ages
    if per_event or per_lane or not op.terms:
        for lane in range(lanes):
            addresses[lane] = start + per_event * events[lane] + per_lane * lane
        start = 0
    for term in range(op.terms):
        pick = longs(op.term + 32 * term)
        link, stride, missing = pick[0], pick[2], pick[3]
        codes, code_bytes = _code_address(run, 0, pick[1]), run.code_bytes
        for lane in range(lanes):
            event = links[width * events[lane] + link] if link else events[lane]
            code = ints(codes + event * code_bytes)[0]
            addresses[lane] = (start or addresses[lane]) + (code * stride if code >= 0 else missing)
        start = 0


@part
def gather(op: Instruction, run: Run, x: int, out: int) -> int:
    """Copy each lane's slice of a table into a buffer, in `rows` stretches of `run` numbers.

    Returns where the numbers are. With a `pointer`, that is the one lane's one stretch.
    """
    _locate(op, run, op.x_space, x)
    addresses, lanes, length, pitch = longs(run.addresses), run.lanes, op.run, 8 * run.lanes
    if op.pointer:
        return addresses[0]
    for row in range(op.rows):
        start, into = longs(op.row)[3 * row], out + row * length * pitch
        if lanes == 1:
            copy(addresses[0] + start, into, length)
            continue
        for lane in range(0, lanes, 4):
            a0, a1 = addresses[lane] + start, addresses[lane + 1] + start
            a2, a3 = addresses[lane + 2] + start, addresses[lane + 3] + start
            for vector in range((length + 3) >> 2):
                at, left = 32 * vector, length - 4 * vector
                v0, v1, v2, v3 = transpose(
                    load(a0 + at), load(a1 + at), load(a2 + at), load(a3 + at)
                )
                first = into + 4 * vector * pitch + 8 * lane
                store(first, v0)
                if left > 1:
                    store(first + pitch, v1)
                if left > 2:
                    store(first + 2 * pitch, v2)
                if left > 3:
                    store(first + 3 * pitch, v3)
    return out


@inlined
def _add_four_lanes(source: int, pitch: int, addresses: int, start: int) -> None:
    vectors = transpose(
        load(source), load(source + pitch), load(source + 2 * pitch), load(source + 3 * pitch)
    )
    targets = longs(addresses)
    store(targets[0] + start, load(targets[0] + start) + vectors[0])
    store(targets[1] + start, load(targets[1] + start) + vectors[1])
    store(targets[2] + start, load(targets[2] + start) + vectors[2])
    store(targets[3] + start, load(targets[3] + start) + vectors[3])


@part
def scatter(op: Instruction, run: Run, x: int, out: int) -> None:
    """The reverse of `gather`, adding. With `mode` set, x is already a sum over the lanes."""
    _locate(op, run, op.out_space, out)
    lanes, active = (1, 1) if op.mode else (run.lanes, run.active)
    addresses, length, pitch = longs(run.addresses), op.run, 8 * lanes
    for row in range(op.rows):
        start, source = longs(op.row)[3 * row], x + row * length * pitch
        whole = length & -4
        if lanes == 1:
            for at in range(0, 8 * whole, 32):
                target = addresses[0] + start + at
                store(target, load(target) + load(source + at))
        for lane in range(0, active & -4, 4):
            for at in range(0, whole, 4):
                first = source + at * pitch + 8 * lane
                _add_four_lanes(first, pitch, run.addresses + 8 * lane, start + 8 * at)
        for position in range(0 if lanes > 1 and active & 3 else whole, length):
            numbers, at = floats(source + position * pitch), start + 8 * position
            done = 0 if position >= whole else active & -4
            for lane in range(done, active):
                floats(addresses[lane] + at)[0] += numbers[lane]


@part
def load_linked(op: Instruction, run: Run, out: int) -> int:
    """Copy part of a linked event's record or message, unless a `pointer` serves. Returns where.

    `mode` is the age, which is negative for a next event. Where no event follows, the message is
    `value`, certainty; in an idle lane it is impossibility.
    """
    backward, lanes, count = op.mode < 0, run.lanes, op.run
    link = run.ages - op.mode if backward else op.mode
    start = op.x + (run.messages - (op.mode + 1) * run.message_bytes if backward else run.tape)
    if longs(run.aligned)[link] >= 0:
        if op.pointer:
            return start + longs(run.aligned)[link]
        copy(start + longs(run.aligned)[link], out, count * lanes)
        return out
    places = longs(run.message_places if backward else run.record_places)
    for lane in range(lanes):
        event, into = _linked(run, lane, link), floats(out + 8 * lane)
        source, fill = floats(start + places[max(event, 0)]), op.value
        if backward and _idle(run, lane):
            event, fill = -1, 0.0 if op.value else -np.inf
        for position in range(0, count * lanes, lanes):
            into[position] = source[position] if event >= 0 else fill
    return out


@part
def close(op: Instruction, run: Run, x: int, out: int) -> None:
    """x at a user's last event, certainty (`value`) before it, and impossibility if idle."""
    certain, impossible = op.value, 0.0 if op.value else -np.inf
    source, into, lanes = floats(x), floats(out), run.lanes
    for lane in range(lanes):
        idle = _idle(run, lane)
        last = op.x_step and _linked(run, lane, run.ages + LAST_OF_USER) < 0
        for at in range(lane, op.run * lanes, lanes):
            into[at] = impossible if idle else source[at] if last else certain


@part
def choose(op: Instruction, run: Run, x: int) -> None:
    """Write the states of x's largest entry to a linked event's codes.

    A term is (code column, number of states), innermost axis first.
    """
    lanes = run.lanes
    for lane in range(run.active):
        scores, best = floats(x + 8 * lane), 0
        highest = scores[0]
        for position in range(1, op.run):
            score = scores[position * lanes]
            best, highest = (position, score) if score > highest else (best, highest)
        event = _linked(run, lane, op.mode)
        for term in range(op.terms):
            axis = longs(op.term + 16 * term)
            outer = best // axis[1] if best >= axis[1] else 0  # dividing is slow
            ints(_code_address(run, event, axis[0]))[0], best = best - outer * axis[1], outer
