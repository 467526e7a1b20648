"""The likelihoods of a whole population of candidate tables."""

import numpy as np

from usermodel.jit import kernel


@kernel
def products(starts: np.ndarray, values: np.ndarray, table: np.ndarray, states: int) -> np.ndarray:
    """For each event, the product of its values' rows of the table, up to a factor a candidate.

    An event has `values[starts[event]:starts[event + 1]]`. A row is (candidate, state), flat.
    """
    found = np.ones((len(starts) - 1, table.shape[1]))
    for event in range(len(found)):
        row = found[event]
        for position in range(starts[event], starts[event + 1]):
            factors = table[values[position]]
            for column in range(len(row)):
                row[column] *= factors[column]
            if (position - starts[event]) % 16 == 15:  # many cues could take it to zero
                for first in range(0, len(row), states):
                    row[first : first + states] /= max(row[first : first + states].max(), 1e-300)
    return found
