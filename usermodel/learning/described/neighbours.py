"""The texts that lie nearest to each text."""

import numpy as np
from scipy.sparse import csr_array

from usermodel.events.encoders.encoder import unit

_POOL = 4096  # texts, among which each one's neighbours are sought


def neighbours(embeddings: np.ndarray, count: int) -> csr_array:
    """A matrix (text, text) that averages over each text's `count` nearest others, by cosine."""
    size = len(embeddings)
    nearest, pools = np.empty((size, count), np.intp), -(-size // _POOL)
    for first in range(pools):
        members = np.arange(first, size, pools)
        directions = unit(embeddings[members])
        cosines = directions @ directions.T
        np.fill_diagonal(cosines, -np.inf)
        nearest[members] = members[np.argpartition(cosines, -count, axis=1)[:, -count:]]
    shares = np.full(nearest.size, 1 / count)
    return csr_array((shares, nearest.ravel(), count * np.arange(size + 1)), (size, size))
