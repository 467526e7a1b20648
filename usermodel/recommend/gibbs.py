"""One sweep of Gibbs sampling over columns of parameters, each with a value for each level."""

import numpy as np

from usermodel.jit import kernel

EFFECT, PAIRWISE, PRODUCT = 0, 1, 2  # how a block's columns combine
_VAGUE = 0.01  # of the ratings' variance: the prior of each column's


@kernel
def sweep(
    blocks: np.ndarray,
    tables: np.ndarray,
    starts: np.ndarray,
    levels: np.ndarray,
    values: np.ndarray,
    means: np.ndarray,
    precisions: np.ndarray,
    errors: np.ndarray,
    weights: np.ndarray,
    random: np.random.Generator,
) -> None:
    """Redraw `values` and each column's `precisions`, and keep the rows' `errors` up to date.

    A block is (kind, first column, end). A column has the levels `levels[tables[column]]`, and its
    values begin at `starts[column]`. `means` gets the mean that each value was drawn around. In a
    product, columns after the second count as 1 more than their value.
    """
    count = len(errors)
    slopes, sums, most = np.ones(count), np.zeros(count), np.max(starts[1:] - starts[:-1]) + 1
    pulls, curves = np.zeros(most), np.zeros(most)
    for block in range(len(blocks)):
        kind, first, end = blocks[block, 0], blocks[block, 1], blocks[block, 2]
        if kind == PAIRWISE:
            sums[:] = 0
            for column in range(first, end):
                own, at = values[starts[column] :], levels[tables[column]]
                for row in range(count):
                    if at[row] >= 0:
                        sums[row] += own[at[row]]
        for column in range(first, end):
            own, at = values[starts[column] : starts[column + 1]], levels[tables[column]]
            pulls[: len(own)], curves[: len(own)] = 0, 0
            if kind == PRODUCT:
                slopes[:] = 1
                for other in range(first, end):
                    theirs, there = values[starts[other] :], levels[tables[other]]
                    for row in range(count if other != column else 0):
                        if there[row] >= 0:
                            slopes[row] *= theirs[there[row]] + (other > first + 1)
            for row in range(count):
                if at[row] >= 0:
                    level = np.uint32(at[row])
                    if kind == PAIRWISE:
                        slopes[row] = sums[row] - own[level]
                    slope = 1.0 if kind == EFFECT else slopes[row]
                    pulls[level] += weights[row] * slope * errors[row]
                    curves[level] += weights[row] * slope * slope
            squares = 0.0
            for number in range(len(own)):
                variance = 1 / (curves[number] + precisions[column])
                mean = (pulls[number] + curves[number] * own[number]) * variance
                drawn = mean + np.sqrt(variance) * random.standard_normal()
                pulls[number], own[number] = drawn - own[number], drawn
                means[starts[column] + number] = mean
                squares += drawn * drawn
            precisions[column] = random.gamma(1 + len(own) / 2, 1 / (_VAGUE + squares / 2))
            for row in range(count):
                if at[row] >= 0:
                    change = pulls[np.uint32(at[row])]
                    if kind == EFFECT:
                        errors[row] -= change
                    else:
                        errors[row] -= slopes[row] * change
                        sums[row] += change
