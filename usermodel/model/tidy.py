"""The cells of a variable's table as the rows of a tidy frame."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from usermodel.model.terms import Factor
from usermodel.model.variable import Variable


def given_columns(
    given: Sequence[Factor], variables: Mapping[str, Variable], width: int, taken: Collection[str]
) -> dict[str, np.ndarray]:
    """Each factor's state at every cell of an array with axes (*given, width).

    A column whose name is `taken` has "given" before it.
    """
    sizes = [variables[factor.name].size for factor in given]
    positions = np.indices((*sizes, width)).reshape(len(given) + 1, -1)
    return {
        "given " * (str(factor) in taken) + str(factor): np.array(
            variables[factor.name].levels, object
        )[at]
        for factor, at in zip(given, positions, strict=False)
    }
