"""Standard errors that allow for hidden states, and for a user's events being alike.

The observed information, which is the score's derivative, has lost what hidden states do not tell.
The sandwich estimate sets the spread of users' own scores between two inverses of it. No fit is run
again, so latent states cannot change places.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from usermodel.engine import Evidence, ExpectedCounts, Statistics, by_label
from usermodel.model.network import Network
from usermodel.offline.diagnostics.coordinates import Coordinates, Shares
from usermodel.progress import Progress

_GROUPS = 100  # of users; more would hardly narrow Student's interval
_STEP = 1e-6


class Spread(NamedTuple):
    """For each of a part's values, its standard error, and how far the log alone would move it."""

    error: np.ndarray
    shift: np.ndarray


class Sandwich:
    """One network on one log, whose independent `units` are labelled at each event."""

    def __init__(
        self, network: Network, evidence: Evidence, units: np.ndarray, threads: int | None
    ) -> None:
        self._network, self._evidence, self._threads = network, evidence, threads
        self._whole = ExpectedCounts(network, evidence, threads)
        _, numbers, sizes = np.unique(units, return_inverse=True, return_counts=True)
        self.groups = min(len(sizes), _GROUPS)
        ranks = np.argsort(np.argsort(-sizes, kind="stable"))  # dealt in turn, to even the groups
        self._labels = (ranks % self.groups)[numbers].astype(np.int32)

    @cached_property
    def statistics(self) -> Statistics:
        return self._whole.under(self._network)

    @property
    def freedom(self) -> float:
        """Degrees of freedom, which are fewer where a few users have most of the events."""
        sizes = np.bincount(self._labels).astype(float)
        return max(float(sizes.sum() ** 2 / (sizes**2).sum()) - 1, 1.0)

    def _by_group(self) -> Iterator[Statistics]:
        rows, starts = by_label(self._labels, self.groups)
        for own in np.split(rows, starts[1:-1]):
            counts = ExpectedCounts(self._network, self._evidence[own], self._threads)
            yield counts.under(self._network, again=False)

    def of_counts(self, part: Shares) -> Spread:
        """The closed form, of any size, for a table with nothing hidden about it."""
        shares = part.shares

        def counts_in(statistics: Statistics) -> np.ndarray:
            return np.reshape(statistics.parts.get(part.key, 0 * shares), shares.shape)

        counts, squares = counts_in(self.statistics), np.zeros(shares.shape)
        events = counts.sum(axis=1, keepdims=True)
        seen = (counts + shares) / (events + 1)
        for own in map(counts_in, self._by_group()):
            total = own.sum(axis=1, keepdims=True)
            # The jackknife's change, which stays right where one group has much of a row.
            squares += ((own - total * seen) / (events + 1 - total)) ** 2
        squares *= (self.groups - 1) / self.groups
        variances = np.maximum(squares, shares * (1 - shares) / (events + 1))
        return Spread(np.sqrt(variances).ravel(), (seen - part.table).ravel())

    def of_parts(self, parts: Sequence[Coordinates]) -> list[Spread]:
        """For parts that bear on each other. It takes a pass over the log for each coordinate."""
        from scipy.linalg import block_diag

        def score(network: Network, statistics: Statistics) -> np.ndarray:
            return np.concatenate([p.score(network[p.variable.name], statistics) for p in parts])

        here, slopes = score(self._network, self.statistics), []
        with Progress("Finding intervals") as advance:
            for part in parts:
                for step in _STEP * np.eye(part.size):
                    moved = self._network.with_variables([part.moved(step)])
                    slopes.append((here - score(moved, self._whole.under(moved))) / _STEP)
                    advance(1 / len(here))
        root = _inverse_root(np.array(slopes), block_diag(*(part.prior() for part in parts)))
        scores = np.column_stack([score(self._network, each) for each in self._by_group()])
        moves = root @ (root.T @ scores)
        newton = moves.sum(axis=1, keepdims=True)
        moves -= newton * np.bincount(self._labels) / len(self._labels)
        moves *= np.sqrt(self.groups / (self.groups - 1))
        found, ends = [], np.cumsum([part.size for part in parts])
        for part, end in zip(parts, ends, strict=True):
            own = slice(end - part.size, end)
            # Users may agree by chance, so no error is less than if the model were the truth.
            errors = (np.linalg.norm(part.changes(each[own]), axis=1) for each in (moves, root))
            found.append(Spread(np.maximum(*errors), part.changes(newton[own])[:, 0]))
        return found


def _inverse_root(information: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """R, for which R R' inverts their sum. Negative curvature counts as no information."""
    scales = np.sqrt(abs(np.diag(information)) + np.diag(prior))
    both = np.outer(scales, scales)
    sizes, vectors = np.linalg.eigh((information + information.T) / 2 / both)
    sizes, vectors = np.linalg.eigh((vectors * np.maximum(sizes, 0)) @ vectors.T + prior / both)
    return np.asarray(vectors / np.sqrt(np.maximum(sizes, 1e-14)) / scales[:, None])
