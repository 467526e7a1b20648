"""Hard clusterings of a latent variable's events: a first one, and splits and merges of any.

Clusterings are compared by their classification likelihood, which needs no pass of EM: that of
the children given the labels, times that of each label given the one before.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy import sparse
from scipy.cluster.vq import vq
from scipy.special import xlogy

from usermodel.learning.latent.features import Features, one_hot

_LLOYD_ITERATIONS = 8
_SEEDING_TRIALS = 4
_MOST_POINTS = 4000  # that k-means sees
_MOST_CUTS = 8  # numeric children along which a cluster is cut
_IMAGINED = 0.01  # events with the clusters' usual variance, so that a heap's is not zero
_OFFERED = 3  # the best merges and the best splits, of which moves are made


def k_means(points: np.ndarray, size: int, random: np.random.Generator) -> np.ndarray:
    """Each point's cluster, by Lloyd's algorithm from greedy k-means++ seeds."""
    some = points[random.permutation(len(points))[:_MOST_POINTS]]
    seeds, nearest = [0], vq(some, some[:1])[1] ** 2
    while len(seeds) < size and nearest.any():
        trials = random.choice(len(some), _SEEDING_TRIALS, p=nearest / nearest.sum())
        after = [np.minimum(nearest, ((some - some[each]) ** 2).sum(axis=1)) for each in trials]
        best = np.argmin(np.sum(after, axis=1))
        seeds, nearest = [*seeds, trials[best]], after[best]
    centres = some[seeds]
    for _ in range(_LLOYD_ITERATIONS):
        members = one_hot(vq(some, centres)[0]).T
        sizes = members.sum(axis=1)
        centres = (members @ some)[sizes > 0] / sizes[sizes > 0, None]
    return vq(points, centres)[0]


class Clusters:
    """The sufficient statistics of each cluster. An event with a negative label is in none."""

    def __init__(self, features: Features, labels: np.ndarray, size: int) -> None:
        members = one_hot(labels, size).T.tocsr()
        self.sizes = members.sum(axis=1)
        numbers = np.nan_to_num(features.numbers)
        self._seen = members @ (~np.isnan(features.numbers)).astype(float)
        self._sums, self._squares = members @ numbers, members @ numbers**2
        self._counts, self._contexts = [], []
        for each in features.counts:
            self._counts.append((members @ each.values).toarray())
            lengths = sparse.diags_array(each.values.sum(axis=1))
            self._contexts.append((members @ lengths @ each.contexts).toarray())
        earlier = np.where(features.before >= 0, labels[features.before], -1)
        pairs = (earlier * size + labels)[(earlier >= 0) & (labels >= 0)]
        self._moves = np.bincount(pairs, minlength=size * size).reshape(size, size)
        scatter = self._squares - self._sums**2 / np.maximum(self._seen, 1)
        self._usual = scatter.sum(axis=0) / np.maximum(self._seen.sum(axis=0), 1) + 1e-12

    def _log_likelihood(self, *together: np.ndarray) -> np.ndarray:
        """Of the children, in each union of one cluster from each of these arrays."""

        def total(statistic: np.ndarray) -> np.ndarray:
            return np.sum([statistic[each] for each in together], axis=0)

        seen = total(self._seen)
        scatter = np.maximum(total(self._squares) - total(self._sums) ** 2 / np.maximum(seen, 1), 0)
        variance = (scatter + _IMAGINED * self._usual) / (seen + _IMAGINED)
        found = -0.5 * (seen * np.log(variance)).sum(axis=-1)
        for counts, contexts in zip(self._counts, self._contexts, strict=True):
            found += _x_log_x(total(counts)).sum(axis=-1) - _x_log_x(total(contexts)).sum(axis=-1)
        return found

    def separation(self, one: int, others: np.ndarray) -> np.ndarray:
        """What the likelihood gains by keeping a cluster apart from each of some others."""
        own, moves = np.full(len(others), one), self._moves
        gain = self._log_likelihood(own[:1]) + self._log_likelihood(others)
        gain -= self._log_likelihood(own, others)
        arrivals = np.array([self.sizes[own], self.sizes[others]])
        from_own = np.array([moves[own, own], moves[own, others]])
        from_other = np.array([moves[others, own], moves[others, others]])
        for sides in (from_own, from_other, arrivals - from_own - from_other):
            gain += _x_log_x(sides).sum(axis=0) - _x_log_x(sides.sum(axis=0))
        return gain

    def separations(self) -> np.ndarray:
        """The separation of each pair, above the diagonal; infinite elsewhere."""
        size = len(self.sizes)
        found = np.full((size, size), np.inf)
        for one in range(size - 1):
            found[one, one + 1 :] = self.separation(one, np.arange(one + 1, size))
        return found

    def merge(self, kept: int, gone: int) -> None:
        by_cluster = (self.sizes, self._seen, self._sums, self._squares, self._moves, self._moves.T)
        for statistic in (*by_cluster, *self._counts, *self._contexts):
            statistic[kept] += statistic[gone]
            statistic[gone] = 0


def _x_log_x(counts: np.ndarray) -> np.ndarray:
    return xlogy(counts, counts)


def cluster(features: Features, size: int, view: int, random: np.random.Generator) -> np.ndarray:
    """A label below `size` for each event: k-means with clusters to spare, and then merging.

    The spare ones let a small state get a cluster while a large or wide one takes several.
    """
    labels = k_means(features.views[view % len(features.views)], 2 * size + 2, random)
    left = np.arange(labels.max() + 1)
    clusters = Clusters(features, labels, len(left))
    costs = clusters.separations()
    while len(left) > size:
        kept, gone = map(int, np.unravel_index(costs.argmin(), costs.shape))
        clusters.merge(kept, gone)
        labels[labels == gone], left = kept, left[left != gone]
        costs[gone] = costs[:, gone] = np.inf
        others = left[left != kept]
        costs[np.minimum(kept, others), np.maximum(kept, others)] = clusters.separation(
            kept, others
        )
    return np.searchsorted(left, labels)


def _cuts(
    features: Features, events: np.ndarray, random: np.random.Generator
) -> Iterator[np.ndarray]:
    """Projections of some events, along each of which they may fall into two groups."""
    columns = random.permutation(features.numbers.shape[1])[:_MOST_CUTS]
    for view in features.views:
        points = view[events] - view[events].mean(axis=0)
        yield from points[:, columns].T
        if points.shape[1] > 1 or not len(columns):
            yield points @ np.linalg.eigh(points.T @ points).eigenvectors[:, -1]
    if len(columns):  # states may differ only in their spread
        points, spread = np.nan_to_num(features.numbers[events]), np.zeros(len(features.before))
        distances = abs(points - np.median(points, axis=0))
        spread[events] = np.log(distances + 0.1 * distances.mean(axis=0) + 1e-12).sum(axis=1)
        inside = np.bincount(events, minlength=len(spread)).astype(float)
        yield features.averaged(spread)[events] / features.averaged(inside)[events]


def _upper_group(projection: np.ndarray) -> np.ndarray:
    """Which values lie above the threshold that leaves the least variance (Otsu's method)."""
    ordered = np.sort(projection)
    below = np.arange(1, len(ordered))
    between = np.cumsum(ordered - ordered.mean())[:-1] ** 2 / (below * below[::-1])
    return projection > ordered[between.argmax()]


def _best_split(
    features: Features, inside: np.ndarray, random: np.random.Generator
) -> tuple[float, np.ndarray]:
    """The gain of the best split of these events, and the events that would leave."""
    events = np.flatnonzero(inside)
    best = -np.inf, events[:0]
    for projection in _cuts(features, events, random) if len(events) > 1 else ():
        leaving = events[_upper_group(projection)]
        sides = inside - 1
        sides[leaving] = 1
        gain = float(Clusters(features, sides, 2).separation(0, np.array([1]))[0])
        if len(leaving) and gain > best[0]:
            best = gain, leaving
    return best


def split_merge_moves(
    features: Features, labels: np.ndarray, size: int, random: np.random.Generator
) -> Iterator[np.ndarray]:
    """Labels in which two clusters are merged and one is split, the most promising first."""
    costs = Clusters(features, labels, size).separations()
    splits = [_best_split(features, labels == state, random) for state in range(size)]
    cheapest = np.argsort(costs, axis=None, kind="stable")[: min(_OFFERED, size * (size - 1) // 2)]
    pairs = list(zip(*np.unravel_index(cheapest, costs.shape), strict=True))
    moves = [
        (gain - costs[pair], pair, leaving)
        for pair, (state, (gain, leaving)) in product(pairs, enumerate(splits))
        if state not in pair
    ]
    for pair in pairs:  # two states may also share their events out afresh
        gain, leaving = _best_split(features, np.isin(labels, pair), random)
        same = np.mean(labels[leaving] == pair[0]) if len(leaving) else 0.0
        if gain > costs[pair] + 1 or 0.1 < same < 0.9:
            moves.append((gain - costs[pair], pair, leaving))
    tried: list[np.ndarray] = []
    for _, (kept, freed), leaving in sorted(moves, key=lambda move: -move[0]):
        if len(leaving) and sum(leaving is each for each in tried) < 2:
            tried.append(leaving)
            moved = np.where(labels == freed, kept, labels)
            moved[leaving] = freed
            yield moved
