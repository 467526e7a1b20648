"""The instruction set that plans are written in, and the state of a running pass."""

from typing import Any

import numpy as np

from usermodel.engine.kernels.memory import viewer
from usermodel.model.limits import MAX_KEYS

# What numbers mean: probabilities; their logs; or logs where the best path takes a sum's place.
SUM_PRODUCT, LOG_SUM_EXP, MAX_SUM = range(3)

# Operations. The first four are forms of one contraction, out = sum of x * y.
TILE, DOT, ZIP, REDUCE, ADD, MAP, GATHER, SCATTER, LOAD, CLOSE, GUARD, CHOOSE, STOP = range(13)

# Functions of MAP.
LOG, EXP, POSITIVE_EXP, RECIPROCAL, NEGATE = range(5)

# Where an operand lives. EVIDENCE and OUTPUT have a row for each event. The messages for the
# previous events of each age follow on from USER_MESSAGE.
SPACES = (
    "constants",
    "tables",
    "counts",
    "work",
    "record",
    "evidence",
    "output",
    "user_message",
    "session_message",
    *(f"copy_message{number}" for number in range(MAX_KEYS)),
)
CONSTANTS, TABLES, COUNTS, WORK, RECORD, EVIDENCE, OUTPUT, USER_MESSAGE = range(8)

# Further spaces, by which a GATHER or a LOAD may point to its numbers and spare a copy.
POINTERS = range(len(SPACES), len(SPACES) + 4)

# An event's links: itself, its previous event of each age, and then its next one of each age. Where
# that next one is also the user's, the user's message covers it and it has no link.
SELF, LAST_OF_USER, LAST_OF_SESSION = range(3)

# Probabilities above TINY have lost nothing to underflow. Products stop at HUGE, which only the
# backward messages of impossible states reach.
TINY, HUGE = 1e-280, 1e290


def _record(longs: str, floats: str) -> np.dtype:
    fields = [(name, np.int64) for name in longs.split()]
    return np.dtype(fields + [(name, np.float64) for name in floats.split()], align=True)


# A contraction has four loops: `batch`, `row`, `column` and `term`. Each is the address of a table
# of (x, y, out) byte offsets, with its length in the plural. Within them runs a contiguous stretch
# of `run` numbers, along which x and y move by `x_step` and `y_step` bytes. If it is `wide`, so
# are its vectors.
INSTRUCTION = _record(
    "op mode x_space x y_space y out_space out batch batches row rows column columns term terms "
    "run x_step y_step pointer wide",
    "value",
)

# The first fields are the addresses of the spaces. `events` lists the batch's events, one a lane,
# of which `active` are real. `aligned` gives, for each link, the place of a batch whose lanes
# match this one's, or -1. `floor` is the least that the tables can multiply a probability by.
# `addresses` is scratch space of 16 bytes a lane.
RUN = _record(
    " ".join([*SPACES, *(f"pointer{number}" for number in POINTERS)])
    + " evidence_bytes output_bytes codes code_bytes links ages doubtful "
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
