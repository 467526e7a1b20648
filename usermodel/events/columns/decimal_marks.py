"""Which decimal mark a column of text shows."""

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from usermodel.events import notation
from usermodel.events.columns.casts import is_text

SAMPLE = 1000  # cells


def bare(texts: pa.Array) -> pa.Array:
    """Numbers without outer spaces and a sign of currency, and null where they are missing."""
    texts = pc.utf8_trim_whitespace(texts)
    missing = pc.is_in(pc.utf8_lower(texts), pa.array(notation.NOT_A_NUMBER, texts.type))
    texts = pc.replace_substring(pc.if_else(missing, None, texts), "\N{MINUS SIGN}", "-")
    return pc.replace_substring_regex(texts, notation.SPACED_SIGN, "", max_replacements=1)


def fits(numbers: pa.Array) -> dict[str, int]:
    """How many of the bare numbers each decimal mark would suit."""
    return {
        mark: pc.sum(pc.match_substring_regex(numbers, notation.pattern(mark))).as_py() or 0
        for mark in notation.MARKS
    }


def marks_shown(columns: Iterable[pa.Array]) -> set[str]:
    """Each mark that alone suits the first cells of some column of numbers."""
    shown = set()
    for column in filter(is_text, columns):
        sample = (column.drop_null() if column.null_count else column)[:SAMPLE]
        if pc.any(pc.match_substring_regex(sample, r"^\W*\d[\d\s.,]*[.,]\d+\W*$")).as_py():
            counts = fits(numbers := bare(sample))
            best = max(counts, key=counts.__getitem__)
            mostly_numbers = counts[best] >= 0.9 * (len(numbers) - numbers.null_count)
            if mostly_numbers and counts[best] > min(counts.values()):
                shown.add(best)
    return shown
