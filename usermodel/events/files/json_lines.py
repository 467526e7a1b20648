"""JSON Lines, and JSON arrays of objects. Nested fields become text columns with dotted names."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from usermodel.errors import LogError, quote
from usermodel.events.columns.decimal_marks import SAMPLE
from usermodel.events.columns.json_text import JsonParser, starting
from usermodel.events.columns.nested import Flattener
from usermodel.events.files.chunk import Chunk, Reading
from usermodel.events.files.plausibility import check_text
from usermodel.events.files.text import encoding_of, open_text

_BLOCK = 2**24  # characters at a time
_TEXT = pa.large_string()
_QUOTED_NUMBER = r'"\W?\d{1,3}\.\d{3}\W{0,2}"'  # whose point, unlike JSON's own, may mark thousands

# An envelope holds a list of events under one of these keys, and otherwise only paging.
_LISTS = ("statements", "events", "results", "batch", "data", "records")
_SENDING = ("sentAt", "writeKey", "api_key")
_PAGING = ("more", "next", "previous", "count", "total", "hasMore", "meta", "links", *_SENDING)
_ENVELOPE = rf'\{{\s*"({"|".join(_LISTS + _PAGING)})"'
_LISTED = (
    f"CASE WHEN json_type(text) = 'ARRAY' THEN text "
    f"WHEN list_has_all({list(_LISTS + _PAGING)}, json_keys(text)) "
    f"AND len(list_intersect({list(_LISTS)}, json_keys(text))) = 1 THEN coalesce("
    + ", ".join(f"json_extract(text, '$.{key}')::VARCHAR" for key in _LISTS)
    + ") END"
)
_NESTING = 3  # Moodle writes an array of sheets, each an array of events


def read_json_lines(path: Path, source: str, reading: Reading) -> Iterator[Chunk]:
    parser, first, empty = JsonParser(), 0, True
    with open_text(path, encoding_of(path, reading.keys)) as file:
        for written in _documents(file, parser, source):
            texts, written = _unwrapped(parser.valid(written), written, parser)
            good = starting(texts, r"\{").to_numpy(zero_copy_only=False)
            for row in np.flatnonzero(~good):
                if text := written[row].as_py():
                    problem = f"{quote(text)} is not a JSON object. Give one a line, or one array."
                    reading.report(LogError(f"{source}, row {first + row + 1}: {problem}"))
            columns = Flattener(reading, parser).records(texts.filter(good))
            if good.sum() == 1 and columns and all(re.search(r"\.\d+$", name) for name in columns):
                raise LogError(
                    f"{source} holds columns, not events. From pandas, save it with "
                    'orient="records".'
                )
            table = pa.table(columns or {"(column 1)": pa.nulls(good.sum())})
            quoted = pc.match_substring_regex(texts[:SAMPLE], _QUOTED_NUMBER).true_count
            yield Chunk(table, first + np.flatnonzero(good), None if quoted else ".")
            first, empty = first + len(texts), False
    if empty:
        raise LogError(f"{source} is empty. It needs a JSON object for each event.")


def _documents(file: IO[str], parser: JsonParser, source: str) -> Iterator[pa.Array]:
    """A block of lines at a time; or the whole text, if it is one document of many lines."""
    lines = file.readlines(_BLOCK)
    if opening := next((line.strip() for line in lines if line.strip()), ""):
        check_text(opening, source)
    may_go_on = re.match(rf"\[|\{{$|{_ENVELOPE}", opening)
    if may_go_on and parser.valid(pa.array([opening], _TEXT)).null_count:
        whole = parser.valid(pa.array(["".join(lines) + file.read()], _TEXT))
        if whole.null_count:
            raise LogError(f"{source} is neither a JSON array nor one JSON object a line.")
        yield whole
        return
    for block in filter(None, chain([lines], iter(lambda: file.readlines(_BLOCK), []))):
        yield pc.utf8_trim_whitespace(pa.array(block, _TEXT))


def _unwrapped(texts: pa.Array, written: pa.Array, parser: JsonParser) -> tuple[pa.Array, pa.Array]:
    """Valid texts with each array or envelope replaced by its items, and those as written."""
    for _ in range(_NESTING):
        if not (wrapped := starting(texts, rf"\[|{_ENVELOPE}")).true_count:
            break
        (lists,) = parser.select(pc.if_else(wrapped, texts, None), _LISTED)
        of_events = starting(lists, r"\[\s*[\[{\]]")
        (items,) = parser.select(
            pc.if_else(of_events, lists, None), "json_extract(text, '$[*]')::VARCHAR[]"
        )
        kept = np.flatnonzero(items.is_null().to_numpy(zero_copy_only=False))
        order = np.argsort(np.append(kept, pc.list_parent_indices(items)), kind="stable")
        texts, written = (
            pa.concat_arrays([each.take(kept), items.flatten()]).take(order)
            for each in (texts, written)
        )
    return texts, written
