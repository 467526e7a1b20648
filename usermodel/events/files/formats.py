"""Which format a file is in. Exporters often name none, so its first bytes count most."""

import re
from codecs import BOM_UTF8
from pathlib import Path
from zipfile import ZipFile

from usermodel.errors import LogError
from usermodel.events.files.snowplow import is_enriched
from usermodel.events.files.text import open_bytes, packing_of

PARQUET = (".parquet", ".pq")
_BY_SUFFIX = {
    **dict.fromkeys(PARQUET, "parquet"),
    **dict.fromkeys((".csv", ".tsv", ".tab"), "delimited"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "json"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"), "workbook"),
}
_NO_TABLES = {
    rb"SQLite format 3\0": "an SQLite database. Export one of its tables as CSV",
    rb".{8}DUCK.\0": "a DuckDB database. Export one of its tables as Parquet",
    rb"ARROW1\0": "an Arrow file. Save it as Parquet",
    rb"Obj\x01": "an Avro file. Export it as Parquet or JSON",
    rb"%PDF-": "a PDF document",
    rb"7z\xbc\xaf|Rar!\x1a|.{257}ustar[\0 ][\x000 ]": "an archive. Unpack it first",
}
_JSON = re.compile(r'\s*(\[\s*)*\{\s*["}]')
_PACKED = re.compile(r"\.(gz|gzip|bz2|xz|zst|br)$")
_START = 2**16  # bytes


def _suffix(path: Path) -> str:
    return Path(_PACKED.sub("", path.name.lower())).suffix


def _start(path: Path) -> tuple[bytes, str]:
    """The first bytes, and their ASCII characters, which are the same in each encoding."""
    with open_bytes(path) as file:
        start = file.read(_START)
    return start, start.decode("ascii", "ignore").replace("\0", "")


def format_of(path: Path, name: str) -> str:
    """One of "delimited", "json", "parquet", "workbook" and "zip"."""
    start, text = _start(path)
    for mark, what in _NO_TABLES.items():
        if re.match(mark, start, re.DOTALL):
            raise LogError(f"{name} is not a table: it is {what}.")
    if start.startswith((b"PK\3\4", b"PK\5\6")):
        with open_bytes(path) as file, ZipFile(file) as archive:
            inside = archive.namelist()
        is_book = any(each.startswith("xl/workbook.") or each == "content.xml" for each in inside)
        return "workbook" if is_book else "zip"
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        return "workbook"
    if start.startswith(b"PAR1\x15"):
        return "parquet"
    if _JSON.match(text):
        return "json"
    named = _BY_SUFFIX.get(_suffix(path), "delimited")
    return "delimited" if named == "workbook" else named  # some tools call their text .xls


def is_marker(path: Path) -> bool:
    """Whether a file only says that an export is complete, or lists its files."""
    name = path.name.lower()
    bare = not path.suffix and (name.startswith("_") or name in ("complete", "readme", "license"))
    return bare or name.endswith("manifest.json") or name.endswith("_$folder$")


def is_blank(path: Path) -> bool:
    start = _start(path)[0]
    return len(start) < _START and not start.removeprefix(BOM_UTF8).strip()


def is_table(path: Path) -> bool:
    """Whether a file that was found in a folder is part of the log."""
    suffix = _suffix(path)
    if suffix in _BY_SUFFIX:
        return True
    start, text = _start(path)
    if _JSON.match(text) or start.startswith(b"PAR1\x15") or is_enriched(text):
        return suffix not in (".bak", ".tmp", ".old", ".orig", ".part", ".ipynb")
    return bool(start and packing_of(path)) and not suffix[1:].isalpha()
