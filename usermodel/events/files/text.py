"""Opening a text file, compressed or not, in whatever encoding it was saved."""

import bz2
import codecs
import gzip
import io
import lzma
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from usermodel.model.schema import LogKeys

# A byte that does not decode becomes this noncharacter, and is refused if its column is used.
BAD_BYTE = "\ufdd0"
UNDECODABLE = (
    "has bytes that are not text in the file's encoding. Name its `encoding`, or save it as UTF-8."
)
_MARKING = "usermodel.mark"
codecs.register_error(_MARKING, lambda error: (BAD_BYTE, error.end))

_SAMPLE = 2**22  # bytes that the encoding is told from
_BY_CHANCE = 50  # bad bytes, among which one UTF-8 character may be an accident
_PACKINGS = {b"\x1f\x8b": "gzip", b"BZh91AY": "bz2", b"\xfd7zXZ": "xz", b"\x28\xb5\x2f\xfd": "zstd"}
_OPENERS: dict[str, Any] = {"gzip": gzip.open, "bz2": bz2.open, "xz": lzma.open}


def packing_of(path: Path) -> str | None:
    """How a file is compressed. Only Brotli has no first bytes to tell it by."""
    with path.open("rb") as file:
        start = file.read(8)
    named = {".br": "brotli", ".bz2": "bz2"}.get(path.suffix.lower())
    return next((name for mark, name in _PACKINGS.items() if start.startswith(mark)), named)


def open_bytes(path: Path) -> Any:
    if (packing := packing_of(path)) is None:
        return path.open("rb")
    if packing in _OPENERS:
        return _OPENERS[packing](path)
    return io.BufferedReader(pa.input_stream(path, compression=packing))


def encoding_of(path: Path, keys: LogKeys) -> str:
    """UTF-8, UTF-16 or Windows-1252. A few bad bytes do not change what the rest is."""
    if keys.encoding:
        return keys.encoding
    with open_bytes(path) as file:
        sample = file.read(_SAMPLE)
        if wide := wide_encoding(sample):
            return wide
        while sample.isascii() and (more := file.read(_SAMPLE)):
            sample = more  # plain ASCII fits several encodings
        sample += file.readline(_SAMPLE)  # end on a whole character
    text = sample.decode("utf-8", _MARKING)
    bad = text.count(BAD_BYTE)
    good = len(text) - len(text.encode("ascii", "ignore")) - bad
    return "utf_8" if bad <= _BY_CHANCE * good else "cp1252"


def wide_encoding(start: bytes) -> str | None:
    """UTF-16, by its byte-order mark or by the zero beside each letter of the header."""
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf_16"
    even, odd = start[:8:2], start[1:8:2]
    if len(start) >= 8 and all(even) and not any(odd):
        return "utf_16_le"
    return "utf_16_be" if len(start) >= 8 and all(odd) and not any(even) else None


def open_text(path: Path, encoding: str) -> IO[str]:
    """Every kind of line end reads as one, and a byte-order mark is dropped."""
    codec = "utf-8-sig" if encoding == "utf_8" else encoding
    return io.TextIOWrapper(open_bytes(path), codec, _MARKING)


def open_as_utf8(path: Path, encoding: str) -> pa.NativeFile:
    """The text as valid UTF-8, for Arrow, which would refuse a whole file for one bad byte."""
    decoder = codecs.getincrementaldecoder(encoding)(_MARKING)

    def recoded(block: pa.Buffer) -> bytes:
        return decoder.decode(block.to_pybytes(), final=not len(block)).encode()

    return pa.TransformInputStream(pa.PythonFile(open_bytes(path), "r"), recoded)
