"""The loops of ranking. Sparse rows come as `starts`, `indices` and `values`."""

import numpy as np

from usermodel.jit import borrowing, kernel

_MOST_ITEMS = 500  # of one user, that count towards an item's neighbours


@borrowing
def _replace_least(places: np.ndarray, scores: np.ndarray, place: int, score: float) -> None:
    """In a heap whose root is the least score, and of equal ones the last place."""
    at = 0
    while 2 * at + 1 < len(scores):
        child, right = 2 * at + 1, 2 * at + 2
        if right < len(scores) and (
            scores[right] < scores[child]
            or (scores[right] == scores[child] and places[right] > places[child])
        ):
            child = right
        if scores[child] >= score:
            break
        places[at], scores[at], at = places[child], scores[child], child
    places[at], scores[at] = place, score


@kernel
def keep_best(scores: np.ndarray, places: np.ndarray, kept: np.ndarray) -> None:
    """Each row's best, in no order. `kept` starts at the score that must be passed."""
    for row in range(len(scores)):
        own, heap, heaped = scores[row], places[row], kept[row]
        least = heaped[0]
        for place in range(len(own)):
            if own[place] > least:
                _replace_least(heap, heaped, place, own[place])
                least = heaped[0]


@kernel
def find_neighbours(
    first: int, by_item: tuple, by_user: tuple, places: np.ndarray, kept: np.ndarray
) -> None:
    """For items from the `first`, the others with the largest products. `kept` starts at zero."""
    (item_starts, users, shares), (starts, items, values) = by_item, by_user
    sums, met = np.zeros(len(item_starts), np.float32), np.zeros(len(item_starts) + 1, np.uint32)
    for row in range(len(kept)):
        item, count = first + row, 0
        for use in range(item_starts[item], item_starts[item + 1]):
            start, end = starts[users[use]], starts[users[use] + 1]
            step = (end - start) // _MOST_ITEMS + 1
            share = shares[use] * np.float32(step)
            for at in range(start + item % step, end, step):
                met[count] = other = np.uint32(items[np.uint32(at)])
                count += sums[other] == 0
                sums[other] += share * values[np.uint32(at)]
        heap, heaped = places[row], kept[row]
        for other in met[:count]:
            if sums[other] > heaped[0] and other != item:
                _replace_least(heap, heaped, other, sums[other])
            sums[other] = 0


@kernel
def add_products(first: int, by_item: tuple, by_user: tuple, rows: np.ndarray) -> None:
    """Rows of the items' Gram matrix from the `first`, up to its diagonal."""
    (item_starts, users, shares), (starts, items, values) = by_item, by_user
    for item in range(first, first + len(rows)):
        row = rows[item - first]
        for use in range(item_starts[item], item_starts[item + 1]):
            for at in range(np.uint64(starts[users[use]]), np.uint64(starts[users[use] + 1])):
                if items[at] > item:
                    break
                row[np.uint32(items[at])] += shares[use] * values[at]


@kernel
def sum_rows(rows: tuple, places: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
    """The product of sparse rows and a table, in which an index has a row at its place, or -1."""
    starts, indices, values = rows
    for row in range(len(out)):
        total = out[row]
        for at in range(starts[row], starts[row + 1]):
            if indices[at] < len(places) and places[indices[at]] >= 0:
                source, value = table[places[indices[at]]], values[at]
                for column in range(len(total)):
                    total[column] += value * source[column]


@kernel
def add_columns(source: np.ndarray, columns: np.ndarray, weight: float, out: np.ndarray) -> None:
    for row in range(len(out)):
        for place in range(len(columns)):
            out[row, np.uint32(columns[place])] += weight * source[row, place]


@kernel
def add_neighbours(
    rows: tuple, neighbours: np.ndarray, nearness: np.ndarray, weight: float, out: np.ndarray
) -> None:
    starts, indices, values = rows
    for row in range(len(out)):
        for at in range(starts[row], starts[row + 1]):
            item, value = indices[at], weight * values[at]
            if item < len(neighbours):
                for rank in range(neighbours.shape[1]):
                    out[row, np.uint32(neighbours[item, rank])] += value * nearness[item, rank]


def best_of(scores: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's best places and scores, best first. A score of minus infinity fills no rank."""
    places = np.zeros((len(scores), min(int(count), scores.shape[1])), np.int32)
    keep_best(scores, places, kept := np.full(places.shape, -np.inf, scores.dtype))
    order = np.lexsort([places, -kept])
    return np.take_along_axis(places, order, 1), np.take_along_axis(kept, order, 1)
