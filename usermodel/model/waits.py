"""What the time that has passed says of a wait that is still open."""

import numpy as np
from numpy.typing import ArrayLike

from usermodel.model.variable import Variable


def still_waiting(variable: Variable, seconds: ArrayLike) -> np.ndarray:
    """The share of each bin's waits that last beyond so many seconds, with axes (..., state).

    Within a bin the share falls linearly. The first bin starts at 0, and the last includes never.
    """
    ends = np.asarray(variable.bins, float)
    widths = np.diff(ends, prepend=0.0)
    passed = np.asarray(seconds, float)[..., None]
    shares = np.clip((ends - passed) / widths, 0.0, 1.0)
    return np.concatenate([shares, np.ones_like(passed)], axis=-1)
