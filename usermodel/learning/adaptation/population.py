"""The likelihoods of a whole population of candidate tables."""

import numpy as np

from usermodel.jit import kernel

FLOOR = -25.0  # the log of the least ratio between two likelihoods, so that a label outweighs it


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


def pooled_likelihoods(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Likelihoods (event, candidate, state), each at most 1, from scores (event, expert, state).

    A candidate's `weights` are one for each expert, and then a bias for each state.
    """
    logs = _pooled_logs(np.ascontiguousarray(scores), np.ascontiguousarray(weights.T))
    return np.exp(logs, out=logs)


@kernel
def _pooled_logs(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    events, experts, states = scores.shape
    candidates = weights.shape[1]
    found = np.empty((events, candidates, states))
    sums, highest = np.empty((states, candidates)), np.empty(candidates)
    for event in range(events):
        highest[:] = -np.inf
        for state in range(states):
            for candidate in range(candidates):
                sums[state, candidate] = weights[experts + state, candidate]
            for expert in range(experts):
                score = scores[event, expert, state]
                for candidate in range(candidates):
                    sums[state, candidate] += score * weights[expert, candidate]
            for candidate in range(candidates):
                highest[candidate] = max(highest[candidate], sums[state, candidate])
        for candidate in range(candidates):
            for state in range(states):
                below = sums[state, candidate] - highest[candidate]
                found[event, candidate, state] = max(below, FLOOR)
    return found
