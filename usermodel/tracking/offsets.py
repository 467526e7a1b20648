"""What adapting to a person adds to the terms that name no input.

Offsets are small beside a term over items, and still apply after the shared weights are refitted.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from usermodel.model.file.coefficients import weights_of
from usermodel.model.term_shapes import TermShape
from usermodel.model.terms import Sparsity, Support, term_name
from usermodel.model.variable import Variable

Variables = Mapping[str, Variable]


def offsets_of(tuned: Variable, shared: Variable, variables: Variables) -> dict[str, Any]:
    """By term, the offsets (joint state of its factors, value), as lists."""
    found = {}
    for new, old in zip(weights_of(tuned, variables), weights_of(shared, variables), strict=True):
        shape = new[0]
        if not (shape.inputs or shape.same or np.array_equal(new[2], old[2])):
            offsets = _dense(*new, shared.size) - _dense(*old, shared.size)
            found[term_name(shape.term)] = offsets.tolist()
    return found


def with_offsets(shared: Variable, offsets: Mapping[str, Any], variables: Variables) -> Variable:
    """The reverse. Offsets of the wrong shape raise ValueError."""
    assert shared.coefficients
    supports, parts, width = [], [], shared.size
    for shape, support, weights in weights_of(shared, variables):
        if (name := term_name(shape.term)) in offsets and not (shape.inputs or shape.same):
            rows = shape.rows_per_key
            added = np.array(offsets[name], float).reshape(rows, width)
            weights = (_dense(shape, support, weights, width) + added).ravel()
            support = Support.full(rows, width)
        supports.append(support)
        parts.append(weights)
    sparsity, weights = Sparsity(tuple(supports)), np.concatenate(parts)
    tuned = replace(shared.coefficients, sparsity=sparsity, weights=weights, information=None)
    return replace(shared, coefficients=tuned)


def _dense(shape: TermShape, support: Support, weights: np.ndarray, width: int) -> np.ndarray:
    found = np.zeros((shape.rows_per_key, width))
    found[support.rows, support.columns] = weights
    return found
