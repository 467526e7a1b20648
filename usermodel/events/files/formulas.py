"""Keeping text as text in spreadsheets, which would run `=1+1`, by a leading apostrophe."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from usermodel.events.columns.text_bytes import may_start_with

# Apostrophes that are already there are guarded too, so that reading undoes writing exactly.
_RISKY = r"'*[\s\x00-\x1f]*[=+\-@＝＋－＠]|'*[\t\r]"  # noqa: RUF001
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def guarded(texts: pa.Array) -> pa.Array:
    risky = pc.match_substring_regex(texts, f"^({_RISKY})")
    if not pc.any(risky).as_py():
        return texts
    risky = pc.and_not(risky, pc.match_substring_regex(texts, _NUMBER))
    return pc.if_else(risky, pc.utf8_replace_slice(texts, 0, 0, "'"), texts)


def unguarded(texts: pa.Array) -> pa.Array:
    if not may_start_with(texts, "'"):
        return texts
    return pc.replace_substring_regex(texts, f"^'({_RISKY})", r"\1", max_replacements=1)


def over_text(table: pa.Table, change: Callable[[pa.Array], pa.Array]) -> pa.Table:
    """The table with its header and its text cells changed."""
    columns = [
        c.cast(c.type.value_type) if pa.types.is_dictionary(c.type) else c for c in table.columns
    ]
    columns = [change(c) if c.type in (pa.string(), pa.large_string()) else c for c in columns]
    return pa.table(columns, names=change(pa.array(table.column_names, pa.string())).to_pylist())
