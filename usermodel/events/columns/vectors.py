"""A column of vectors: lists of numbers, or their JSON text."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from usermodel.errors import LogError
from usermodel.events import values as rules
from usermodel.events.log import Log
from usermodel.model.variable import Variable


def read_vectors(log: Log, column: str, variable: Variable) -> np.ndarray:
    """Floats (event, position), with NaN for no value. Without a length, the first row gives it."""
    cells = log.with_lists(column)
    if (found := _as_matrix(cells, variable)) is not None:
        return found
    length, vectors = len(variable.centre), {}
    for number, cell in enumerate(cells.to_pylist()):
        try:
            if (vector := rules.vector_of(variable, cell, length)) is not None:
                length, vectors[number] = len(vector), vector
        except LogError as error:
            raise log.error(np.array([number]), error) from None
    found = np.full((len(cells), length), np.nan)
    if vectors:
        found[list(vectors)] = list(vectors.values())
    return found


def _as_matrix(cells: pa.Array, variable: Variable) -> np.ndarray | None:
    """Sound lists of floats, all of one length, with no loop over them. None for anything else."""
    if not pa.types.is_floating(getattr(cells.type, "value_type", pa.null())):
        return None
    if not pa.types.is_nested(cells.type):
        return None
    lengths = pc.list_value_length(cells).fill_null(0).to_numpy()
    length = len(variable.centre) or int(lengths.max(initial=0))
    flat = pc.list_flatten(cells).to_numpy(zero_copy_only=False).astype(float)
    if (
        not (length and np.isin(lengths, (0, length)).all())
        or variable.value_type.refuses(flat).any()
    ):
        return None
    found = np.full((len(cells), length), np.nan)
    found[lengths > 0] = flat.reshape(-1, length)
    return found
