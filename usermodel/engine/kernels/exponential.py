"""exp and log of vectors, good to a few units in the last place."""

import math

import numpy as np

from usermodel.engine.kernels.vector import (
    Vector,
    if_less,
    larger,
    low_bits_as_exponent,
    multiply_add,
    split_float,
    spread_like,
)
from usermodel.jit import inlined

LOWEST = -1e308  # stands in for a maximum of minus infinity, so that no difference is NaN

_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_ROUNDER = 1.5 * 2**52 + 1023  # adding it leaves a rounded, biased exponent in the low bits
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(14))
_ATANH_SERIES = tuple(2 / power for power in range(1, 20, 2))


@inlined
def _series(coefficients: tuple, x: Vector) -> Vector:
    """A polynomial, with its even and odd powers summed side by side."""
    last, square = len(coefficients) - 1, x * x
    even, odd = spread_like(x, coefficients[last - 1]), spread_like(x, coefficients[last])
    for pair in range(1, len(coefficients) // 2):
        even = multiply_add(even, square, spread_like(x, coefficients[last - 1 - 2 * pair]))
        odd = multiply_add(odd, square, spread_like(x, coefficients[last - 2 * pair]))
    return multiply_add(odd, x, even)


@inlined
def exp(x: Vector) -> Vector:
    """For x below 709; results too small for a normal float are 0."""
    bounded = larger(x, spread_like(x, -708.0))
    biased = multiply_add(bounded, spread_like(x, 1 / math.log(2)), spread_like(x, _ROUNDER))
    twos = biased - spread_like(x, _ROUNDER)
    rest = multiply_add(
        twos, spread_like(x, -_LN2_LOW), multiply_add(twos, spread_like(x, -_LN2_HIGH), bounded)
    )
    total = _series(_EXP_SERIES, rest)
    return if_less(
        x, spread_like(x, -708.0), spread_like(x, 0.0), total * low_bits_as_exponent(biased)
    )


@inlined
def log(x: Vector) -> Vector:
    """For finite x; minus infinity for what is too small for a normal float."""
    biased, mantissa = split_float(x)
    twos = biased - spread_like(x, 2.0**52 + 1023)
    twos = if_less(mantissa, spread_like(x, math.sqrt(2)), twos, twos + spread_like(x, 1.0))
    mantissa = if_less(
        mantissa, spread_like(x, math.sqrt(2)), mantissa, mantissa * spread_like(x, 0.5)
    )
    ratio = (mantissa - spread_like(x, 1.0)) / (mantissa + spread_like(x, 1.0))
    total = _series(_ATANH_SERIES, ratio * ratio)
    small = multiply_add(twos, spread_like(x, _LN2_LOW), total * ratio)
    result = multiply_add(twos, spread_like(x, _LN2_HIGH), small)
    return if_less(x, spread_like(x, 2.0**-1022), spread_like(x, -np.inf), result)
