"""The instruction set that plans are written in, and the state of a running pass."""

from typing import Any

import numpy as np

from usermodel.engine.kernels.memory import viewer

# What numbers mean: probabilities; their logs; or logs where the best path takes a sum's place.
SUM_PRODUCT, LOG_SUM_EXP, MAX_SUM = range(3)

# Operations. The first four are forms of one contraction, out = sum of x * y.
TILE, DOT, ZIP, REDUCE, ADD, MAP, GATHER, SCATTER, LOAD, CLOSE, GUARD, CHOOSE, STOP = range(13)

# Functions of MAP.
LOG, EXP, POSITIVE_EXP, RECIPROCAL, NEGATE = range(5)

# Where an operand lives. EVIDENCE and OUTPUT have a row for each event.
SPACES = (
    "constants",
    "tables",
    "counts",
    "work",
    "record",
    "user_message",
    "session_message",
    "evidence",
    "output",
)
CONSTANTS, TABLES, COUNTS, WORK, RECORD, USER_MESSAGE, SESSION_MESSAGE, EVIDENCE, OUTPUT = range(9)

# Further spaces, by which a GATHER or a LOAD may point to its numbers and spare a copy.
POINTERS = range(len(SPACES), len(SPACES) + 4)

# An event's links: itself, the previous events of its user and session, and the next ones.
SELF, LAST_OF_USER, LAST_OF_SESSION, NEXT_OF_USER, NEXT_OF_SESSION = range(5)
LINKS = 5

# Probabilities above TINY have lost nothing to underflow. Products stop at HUGE, which only the
# backward messages of impossible states reach.
TINY, HUGE = 1e-280, 1e290


def _record(longs: str, floats: str) -> np.dtype:
    fields = [(name, np.int64) for name in longs.split()]
    return np.dtype(fields + [(name, np.float64) for name in floats.split()], align=True)


# A contraction has four loops: `batch`, `row`, `column` and `term`. Each is the address of a table
# of (x, y, out) byte offsets, with its length in the plural. Within them runs a contiguous stretch
# of `run` numbers, along which x and y move by `x_step` and `y_step` bytes.
INSTRUCTION = _record(
    "op mode x_space x y_space y out_space out batch batches row rows column columns term terms "
    "run x_step y_step pointer",
    "value",
)

# The first fields are the addresses of the spaces. `events` lists the batch's events, one a lane,
# of which `active` are real. `aligned` gives, for each link, the place of a batch whose lanes
# match this one's, or -1. `floor` is the least that the tables can multiply a probability by.
# `addresses` is scratch space of 16 bytes a lane.
RUN = _record(
    " ".join([*SPACES, *(f"pointer{number}" for number in POINTERS)])
    + " evidence_bytes output_bytes codes code_bytes links doubtful "
    "tape record_places messages message_places message_bytes events active lanes aligned "
    "addresses interpreter",
    "floor",
)

instruction_at = viewer(INSTRUCTION)
run_at = viewer(RUN)
INSTRUCTION_BYTES = INSTRUCTION.itemsize

# Records, whose fields numba reads as attributes.
Instruction = Any
Run = Any
