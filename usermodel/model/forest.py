"""Decision trees held as data, whose mean outputs `derive: {trees: ...}` gives."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from usermodel.errors import NetworkError, listing

LEAF = -1  # in place of a node's source


class Forest(NamedTuple):
    """The nodes of all the trees, each before its children.

    A value goes `left` if it is at most the `threshold`. An empty one goes both ways, with the
    `share` of the training rows that went left.
    """

    roots: np.ndarray  # (tree,)
    source: np.ndarray  # (node,): a place in the rule's list of variables, or `LEAF`
    left: np.ndarray
    right: np.ndarray
    threshold: np.ndarray
    share: np.ndarray
    outputs: np.ndarray  # (leaf, output); a leaf's `left` is its row


def read_forest(written: Any, sources: int, where: str) -> Forest:
    """A forest over so many sources, with every index that the kernel follows checked."""
    if not isinstance(written, Mapping) or set(written) != set(Forest._fields):
        raise NetworkError(f"{where}: expected a mapping with {listing(Forest._fields)}.")
    try:
        arrays = [np.array(written[key], float, order="C") for key in Forest._fields]
    except (TypeError, ValueError, OverflowError):
        raise NetworkError(f"{where}: expected lists of numbers.") from None
    roots, *by_node, outputs = arrays
    shaped = roots.ndim == 1 and outputs.ndim == 2 and roots.size and outputs.size
    if not shaped or {each.shape for each in by_node} != {(by_node[0].size,)}:
        raise NetworkError(f"{where}: it needs roots, outputs, and each other key for every node.")
    if not all((np.abs(each) < 1e100).all() for each in arrays):
        raise NetworkError(f"{where}: its numbers must be finite.")
    indexes = [np.clip(each, -2, 2**40).astype(np.int64) for each in arrays[:4]]
    forest = Forest(*indexes, *arrays[4:])
    if not _is_sound(forest, sources):
        raise NetworkError(f"{where}: its nodes do not form trees over the variables named.")
    for array in forest:
        array.flags.writeable = False
    return forest


def _is_sound(forest: Forest, sources: int) -> bool:
    splits, nodes = forest.source != LEAF, np.arange(len(forest.source))
    reached = np.concatenate([forest.roots, forest.left[splits], forest.right[splits]])
    rows = forest.left[~splits]
    return bool(
        np.array_equal(np.sort(reached), nodes)
        and (np.minimum(forest.left, forest.right) > nodes)[splits].all()
        and ((forest.source >= LEAF) & (forest.source < sources)).all()
        and ((rows >= 0) & (rows < len(forest.outputs))).all()
        and ((forest.share >= 0) & (forest.share <= 1)).all()
    )
