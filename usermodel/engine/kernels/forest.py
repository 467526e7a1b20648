"""The mean outputs of decision trees, with empty values summed out."""

import numpy as np

from usermodel.jit import kernel
from usermodel.model.forest import LEAF, Forest


def forest_outputs(forest: Forest, values: np.ndarray) -> np.ndarray:
    """Outputs (event, output) from values (event, source), in which NaN is empty."""
    return _descend(*forest, np.ascontiguousarray(values, float))


@kernel
def _descend(
    roots: np.ndarray,
    source: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    threshold: np.ndarray,
    share: np.ndarray,
    outputs: np.ndarray,
    values: np.ndarray,
) -> np.ndarray:
    found = np.zeros((len(values), outputs.shape[1]))
    put_off, masses = np.empty(len(source), np.int64), np.empty(len(source))
    for event in range(len(values)):
        for root in roots:
            put_off[0], masses[0], waiting = root, 1 / len(roots), 1
            while waiting:
                waiting -= 1
                node, mass = put_off[waiting], masses[waiting]
                while source[node] != LEAF:
                    value = values[event, source[node]]
                    if np.isnan(value):
                        put_off[waiting], masses[waiting] = right[node], mass * (1 - share[node])
                        waiting += 1
                        mass *= share[node]
                    node = right[node] if value > threshold[node] else left[node]
                for output in range(outputs.shape[1]):
                    found[event, output] += mass * outputs[left[node], output]
    return found
