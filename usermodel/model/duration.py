"""Durations such as `90s`, `10m`, `2h` and `7d`."""

import re
from datetime import timedelta

from usermodel.errors import UserModelError, quote

_SECONDS = {"ms": 0.001, "s": 1.0, "m": 60.0, "h": 3600.0, "d": 86400.0, "w": 604800.0}


def read_duration(value: object) -> float:
    """Seconds, from a positive number, a `timedelta` or text with a unit."""
    text = str(value.total_seconds() if isinstance(value, timedelta) else value).strip()
    unit = re.search(r"(ms|[smhdw])$", text)
    try:
        seconds = float(text[: unit.start()]) * _SECONDS[unit[0]] if unit else float(text)
    except ValueError:
        seconds = 0.0
    if not seconds > 0:
        raise UserModelError(
            f"{quote(value)} is not a positive duration. Write 90s, 10m, 2h, 7d, or seconds."
        )
    return seconds


def write_duration(seconds: float) -> str | float:
    """The shortest form that reads back as exactly these seconds."""
    for unit in "dhms":
        if seconds < 1e15 and seconds % _SECONDS[unit] == 0:
            return f"{int(seconds // _SECONDS[unit])}{unit}"
    return seconds
