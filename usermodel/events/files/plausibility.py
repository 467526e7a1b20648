"""Refusing text that a lenient parser would take for a table, though it is none."""

import re
from collections.abc import Callable, Sequence
from statistics import median

from usermodel.errors import LogError, quote
from usermodel.events.files.chunk import Reading
from usermodel.events.files.text import BAD_BYTE

_CONTROL = re.compile(f"[\0-\x08\x0e-\x19\x1c-\x1e{BAD_BYTE}]")
_MARKUP = re.compile(r"\s*<(\?xml|!doctype|!--|[a-z][\w:-]*(\s[^<>]*)?>\s*(<|[^\n,;\t]*</))", re.I)
_MOMENT = re.compile(r"\d:\d\d:\d\d|\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|^\s*\d{9,}(\.\d+)?\s*$")
_NUMBER = re.compile(r"\s*[-+]?\d+(\.\d+)?\s*")
_NAME = re.compile(r"[\w$][\w ./()%:-]*(?<![.:])")
NAME_WORDS = 3  # beyond which a header's cell may be prose


def check_text(sample: str, source: str) -> None:
    """Refuse binary data and markup."""
    first_line = sample.lstrip().partition("\n")[0][:1000]
    if len(_CONTROL.findall(first_line)) > len(first_line) / 20:
        raise LogError(
            f"{source} is not a table: it is binary data. If it is text, name its `encoding`."
        )
    if _MARKUP.match(sample[:2000]):
        raise LogError(f"{source} is not a table: it is HTML or XML. Export it as CSV or JSON.")


def check_header(
    header: Sequence[str], rows: Sequence[Sequence[str]], reading: Reading, source: str
) -> None:
    """Refuse a header that is a row like those below it, or a line of free text."""
    if sum(map(reading.is_named, header)) >= min(2, len(header)):
        return
    rows = [row for row in rows if row != header and any(cell.strip() for cell in row)]
    full = [row for row in rows if len(row) == len(header)]
    named = any(map(reading.leads_to, header))
    line = quote(",".join(header))
    if not named and _is_free_text(header, rows, full):
        raise LogError(
            f"{source} is not a table: {line} is a line of text, and no header. Give CSV or JSON "
            "with a column for each field, or name the `delimiter`."
        )
    columns = [[row[number] for row in full] for number in range(len(header))]
    if _is_event(header, columns, named):
        raise LogError(
            f"{source} is not a table with a header: {line} is a row like those below it. "
            "Give CSV whose first row names the columns, or JSON."
        )


def _is_free_text(
    header: Sequence[str], rows: Sequence[Sequence[str]], full: Sequence[Sequence[str]]
) -> bool:
    words = [len(cell.split()) for cell in header]
    if len(header) == 1:
        is_name = _NAME.fullmatch(header[0].strip()) and words[0] <= NAME_WORDS
        spaced = words[0] > 1 and full and all(len(row[0].split()) == words[0] for row in full)
        return not is_name or bool(spaced) or len(full) < len(rows)
    if len(rows) > 2 and len(full) < len(rows) / 2:
        return not all(cell.isidentifier() for cell in header)
    if sum(cell.count("(") != cell.count(")") for cell in header) > 1:  # as in SQL
        return True
    # Prose has a space after each comma.
    return median(words) > NAME_WORDS and all(cell.startswith(" ") for cell in header[1:])


def _is_event(header: Sequence[str], columns: Sequence[Sequence[str]], named: bool) -> bool:
    def alike(pattern: Callable[[str], object]) -> list[str]:
        """The header's cells that fit a pattern, as do most of the cells below them."""
        return [
            cell
            for cell, below in zip(header, columns, strict=True)
            if pattern(cell) and 2 * sum(bool(pattern(each)) for each in below) > len(below)
        ]

    if alike(_MOMENT.search):
        return True
    if named:
        return False
    numbers = [float(cell) for cell in alike(_NUMBER.fullmatch)]
    counts_columns = len(numbers) > 1 and numbers == sorted(set(numbers))  # or years
    repeated = sum(
        bool(cell.strip()) and cell in below for cell, below in zip(header, columns, strict=True)
    )
    return not counts_columns and (bool(numbers) or repeated >= max(len(header) / 2, 2))
