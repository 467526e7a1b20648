"""What each text would score if it had not helped to learn the scores, with no refit for each.

`own` (text, state) is what each text added to each state's count, and is now taken back.
"""

import numpy as np
from scipy.sparse import csr_array

_BLOCK = 2048  # texts


def discriminant_scores(
    products: np.ndarray,
    mean_norms: np.ndarray,
    text_norms: np.ndarray,
    sizes: np.ndarray,
    own: np.ndarray,
) -> np.ndarray:
    """`x·m - m·m / 2`, where a state's mean `m` has become `(size * m - own * x) / (size - own)`.

    `products` is `x·m`, and the norms are `m·m` and `x·x`, all under the discriminant's metric.
    """
    rest, selves = sizes - own, own * text_norms[:, None]
    norms = sizes**2 * mean_norms - 2 * sizes * own * products + own * selves
    return (sizes * products - selves) / rest - norms / rest**2 / 2


def token_scores(
    tokens: csr_array, counts: np.ndarray, seen: np.ndarray, own: np.ndarray
) -> np.ndarray:
    """The log-likelihood of each text's `tokens`, by the `counts` (token, state) with their prior.

    `seen` is each token's count in the log. One that is left with none is unknown, and skipped.
    """
    scores, totals = np.empty(own.shape), counts.sum(axis=0)
    for first in range(0, len(own), _BLOCK):
        block = slice(first, first + _BLOCK)
        some, lengths = tokens[block], np.diff(tokens.indptr[first : first + _BLOCK + 1])
        taken = np.repeat(own[block], lengths, axis=0)
        known = (seen[some.indices] > taken.sum(axis=1) + 1e-9).astype(float)
        sums = csr_array((known, np.arange(some.nnz), some.indptr), (len(lengths), some.nnz))
        scores[block] = sums @ log(counts[some.indices] - taken)
        scores[block] -= sums.sum(axis=1)[:, None] * log(totals - lengths[:, None] * own[block])
    return scores


def log(values: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(values, 1e-300))
