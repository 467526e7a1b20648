"""Columns of JSON text, taken apart by DuckDB a level at a time."""

import re
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

_HALF = r"\\u[dD][89a-fA-F][0-9a-fA-F]{2}"
_WHOLE = r"\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}"
_ESCAPES = re.compile(rf"(\\\\|{_WHOLE})|{_HALF}")


class JsonParser:
    """DuckDB is started when it is first needed."""

    @cached_property
    def _connection(self) -> Any:
        import duckdb

        return duckdb.connect(config={"arrow_large_buffer_size": True})

    def select(self, texts: pa.Array, *expressions: str) -> list[pa.Array]:
        """A column for each expression in `text`. No name from a file is ever part of one."""
        self._connection.register("texts", pa.table({"text": texts}))
        found = self._connection.sql(f"SELECT {', '.join(expressions)} FROM texts")
        return [column.combine_chunks() for column in found.to_arrow_table().columns]

    def valid(self, texts: pa.Array) -> pa.Array:
        """The texts, with null for those that are not JSON.

        Text that was cut inside an emoji holds half of a surrogate pair. That becomes `?`.
        """
        (good,) = self.select(texts, "coalesce(json_valid(text), true)")
        if not good.false_count:
            return texts
        cut = pc.and_not(pc.match_substring_regex(texts, _HALF).fill_null(False), good)
        if cut.true_count:
            mended = [_ESCAPES.sub(lambda m: m[1] or "?", t) for t in texts.filter(cut).to_pylist()]
            texts = pc.replace_with_mask(texts, cut, pa.array(mended, texts.type))
            (good,) = self.select(texts, "coalesce(json_valid(text), true)")
        return pc.if_else(good, texts, None)


def starting(texts: pa.Array, pattern: str) -> pa.Array:
    """Whether each text starts with the pattern, after any spaces."""
    return pc.match_substring_regex(texts, rf"^\s*(?:{pattern})").fill_null(False)
