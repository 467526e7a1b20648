"""How people write a number: decimal and thousands marks, and a sign of currency or percent."""

import re
from contextlib import suppress

from usermodel.errors import LogError, quote

NOT_A_NUMBER = ("", "na", "n/a", "nan", "null", "none", "#n/a")
MARKS = {".": ",", ",": "."}  # a decimal mark, and the thousands mark that goes with it
_SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"

# These patterns mean the same to Python and to Arrow.
SIGN = "[%$€£¥₹₩₽₺₪]"
SPACED_SIGN = f"[{_SPACES}]*{SIGN}[{_SPACES}]*"
EITHER = r"^[+-]?\d+,\d+$"  # a fraction or thousands, if it fits both marks
POINTED = r"^[+-]?[1-9]\d{0,2}\.\d{3}$"  # a fraction, but thousands where commas are decimal


def separators(decimal: str) -> str:
    """What may set off thousands."""
    return f"[{MARKS[decimal]}{_SPACES}]"


def pattern(decimal: str) -> str:
    """A number with this decimal mark."""
    whole = rf"(\d+|[1-9]\d{{0,2}}({separators(decimal)}\d{{3}})+)"
    return rf"(?i)^[+-]?(({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[+-]?\d+)?|inf(inity)?)$"


def ambiguous(text: object, name: str) -> str:
    return (
        f"{quote(text)} in the column {quote(name)} could be a fraction or thousands. "
        'Set `decimal` to "," or ".".'
    )


def unreadable(text: object, name: str, decimal: str) -> str:
    return (
        f"{quote(text)} in the column {quote(name)} is not a number. "
        f"Write it as in 1234{decimal}5, or leave it empty."
    )


def number_in(text: str, name: str, decimal: str | None = None) -> float:
    """One text, as a column that held nothing else would be read. It is NaN if it is empty."""
    if decimal != "," and text.isascii() and "_" not in text:
        with suppress(ValueError):
            return float(text)
    if text.strip().lower() in NOT_A_NUMBER:
        return float("nan")
    bare = re.sub(SPACED_SIGN, "", text.strip(), count=1).replace("\N{MINUS SIGN}", "-")
    marks = [mark for mark in decimal or MARKS if re.match(pattern(mark), bare, re.ASCII)]
    if not marks:
        raise LogError(unreadable(text, name, decimal or "."))
    if len(marks) > 1 and re.match(EITHER, bare):
        raise LogError(ambiguous(text, name))
    number = float(re.sub(separators(marks[0]), "", bare).replace(",", "."))
    return number / 100 if "%" in text else number
