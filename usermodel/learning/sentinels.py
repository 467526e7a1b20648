"""Codes for "no value", such as -999, among an input's numbers, whose scale they would swamp."""

import warnings
from dataclasses import replace

import numpy as np

from usermodel.errors import quote
from usermodel.events.values import LogWarning
from usermodel.model.variable import Variable

_NINES = 10.0 ** np.arange(2, 16) - 1
_CODES = np.array([*_NINES, 2**15 - 1, 2**15, 2**16 - 1, 2**31 - 1, 2**31, 2**32 - 1])
_REACH = 5.0  # widths of the other numbers, beyond which a code is none of them
_TELLING = 10  # different numbers, from which their width says anything


def without_sentinels(variable: Variable, numbers: np.ndarray) -> Variable:
    """The input, with a `range` that ends halfway to any code that lies far from the rest."""
    distinct = np.unique(numbers[~np.isnan(numbers)])
    coded = np.isin(abs(distinct), _CODES)
    if len(rest := distinct[~coded]) < _TELLING:
        return variable
    low, high, reach = rest[0], rest[-1], _REACH * np.ptp(rest)
    below, above = distinct[distinct < low - reach], distinct[distinct > high + reach]
    if not (len(below) or len(above)):
        return variable
    lowest = (low + below[-1]) / 2 if len(below) else -1e100
    highest = (high + above[0]) / 2 if len(above) else 1e100
    codes = " and ".join(f"{code:.0f}" for code in (*below, *above))
    warnings.warn(
        f'{quote(variable.name)} has {codes}, far from its other values, as if for "no value". '
        f"Its `range` is now [{lowest:g}, {highest:g}], and values outside count as empty. To keep "
        "them, write a wider one.",
        LogWarning,
        stacklevel=2,
    )
    return replace(variable, range=(float(lowest), float(highest)))
