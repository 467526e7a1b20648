"""Opening a text file, compressed or not, in whatever encoding it was saved."""

import bz2
import codecs
import gzip
import io
import lzma
from pathlib import Path
from typing import IO, Any

import numpy as np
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
_MOST_GROWTH = 4  # bytes of UTF-8 that one byte of a file can become
_OTHERS = ["utf_16", "cp1252"]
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
    if keys.encoding:
        return keys.encoding
    with open_bytes(path) as file:
        sample = file.read(_SAMPLE)
        while sample.isascii() and (more := file.read(_SAMPLE)):
            sample = more  # plain ASCII fits several encodings
    if sample.isascii() or _is_mostly_utf8(sample):
        return "utf_8"
    from charset_normalizer import from_bytes

    if len(sample) == _SAMPLE:  # end on a whole character
        sample = sample[: next((n for n in range(_SAMPLE - 2, 0, -2) if sample[n] < 128), 0)]
    found = from_bytes(sample, cp_isolation=_OTHERS, threshold=1e3, preemptive_behaviour=False)
    fitting = {name for match in found for name in match.could_be_from_charset}
    return min(fitting, key=_OTHERS.index, default=_OTHERS[-1])


def _is_mostly_utf8(sample: bytes) -> bool:
    """Detectors rule UTF-8 out for one cut emoji, and every accent would then be garbled."""
    text = codecs.getincrementaldecoder("utf-8")(_MARKING).decode(sample)
    bad = text.count(BAD_BYTE)
    good = len(text) - len(text.encode("ascii", "ignore")) - bad
    return bad <= _BY_CHANCE * good and not text.startswith(2 * BAD_BYTE)  # UTF-16's mark


def open_text(path: Path, encoding: str) -> IO[str]:
    """Every kind of line end reads as one, and a byte-order mark is dropped."""
    codec = "utf-8-sig" if encoding == "utf_8" else encoding
    return io.TextIOWrapper(open_bytes(path), codec, _MARKING)


def open_as_utf8(path: Path, encoding: str) -> pa.NativeFile:
    """The text as valid UTF-8, for Arrow, which would refuse a whole file for one bad byte."""
    decoder = codecs.getincrementaldecoder(encoding)(_MARKING)

    def recoded(block: pa.Buffer) -> bytes | pa.Buffer:
        is_ascii = np.frombuffer(block, np.uint8).max(initial=0) < 128
        if is_ascii and encoding == "utf_8" and not decoder.getstate()[0]:
            return block
        return decoder.decode(block.to_pybytes(), final=not len(block)).encode()

    stream = pa.TransformInputStream(pa.PythonFile(open_bytes(path), "r"), recoded)
    if (size := path.stat().st_size) > _SAMPLE or packing_of(path):
        return stream
    # An Arrow thread that lets go of a Python file as the interpreter exits aborts the process.
    with stream:
        return pa.BufferReader(stream.read_buffer(_MOST_GROWTH * size + 1))
