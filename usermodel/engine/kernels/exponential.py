"""exp and log of vectors, good to a few units in the last place."""

import math

import numpy as np

from usermodel.compiling import part
from usermodel.engine.kernels.vector import (
    Vector,
    if_less,
    larger,
    low_bits_as_exponent,
    multiply_add,
    split_float,
    spread,
)

_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_ROUNDER = 1.5 * 2**52 + 1023  # adding it leaves a rounded, biased exponent in the low bits
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(13, -1, -1))
_ATANH_SERIES = tuple(2 / power for power in range(21, 0, -2))


@part
def exp(x: Vector) -> Vector:
    """For x below 709; results too small for a normal float are 0."""
    bounded = larger(x, spread(-708.0))
    biased = multiply_add(bounded, spread(1 / math.log(2)), spread(_ROUNDER))
    twos = biased - spread(_ROUNDER)
    rest = multiply_add(twos, spread(-_LN2_LOW), multiply_add(twos, spread(-_LN2_HIGH), bounded))
    total = spread(0.0)
    for coefficient in _EXP_SERIES:
        total = multiply_add(total, rest, spread(coefficient))
    return if_less(x, spread(-708.0), spread(0.0), total * low_bits_as_exponent(biased))


@part
def log(x: Vector) -> Vector:
    """For finite x; minus infinity for what is too small for a normal float."""
    biased, mantissa = split_float(x)
    twos = biased - spread(2.0**52 + 1023)
    twos = if_less(mantissa, spread(math.sqrt(2)), twos, twos + spread(1.0))
    mantissa = if_less(mantissa, spread(math.sqrt(2)), mantissa, mantissa * spread(0.5))
    ratio = (mantissa - spread(1.0)) / (mantissa + spread(1.0))
    total = spread(0.0)
    for coefficient in _ATANH_SERIES:
        total = multiply_add(total, ratio * ratio, spread(coefficient))
    small = multiply_add(twos, spread(_LN2_LOW), total * ratio)
    result = multiply_add(twos, spread(_LN2_HIGH), small)
    return if_less(x, spread(2.0**-1022), spread(-np.inf), result)
