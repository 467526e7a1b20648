"""Unix times of any unit as seconds."""

from typing import Any

import numpy as np

_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
LATEST = 2.5e11  # about the year 9892, so that any time has a date


def unix_seconds(times: Any, unit: str | None) -> Any:
    """Seconds from a number or an array. Without a unit, each time's size tells it."""
    if unit:
        return times / _PER_SECOND[unit]
    size = abs(times)
    return times / 1000.0 ** (np.int8(1) * (size > 1e11) + (size > 1e14) + (size > 1e17))
