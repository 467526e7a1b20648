"""Opening a text file, gzipped or not, in whatever encoding it was saved."""

import gzip
import io
from pathlib import Path
from typing import IO, Any

from usermodel.errors import LogError
from usermodel.model.schema import LogKeys

_SAMPLE = 2**22  # bytes that the encoding is told from
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def open_bytes(path: Path) -> Any:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def encoding_of(path: Path, keys: LogKeys, source: str) -> str:
    if keys.encoding:
        return keys.encoding
    from charset_normalizer import from_bytes

    with open_bytes(path) as file:
        sample = file.read(_SAMPLE)
        while sample.isascii() and b"\0" not in sample and (more := file.read(_SAMPLE)):
            sample = more  # plain ASCII fits several encodings
    if len(sample) == _SAMPLE:  # end on a whole character
        sample = sample[: next((n for n in range(_SAMPLE - 2, 0, -2) if sample[n] < 128), 0)]
    found = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=1e3, preemptive_behaviour=False)
    fitting = {name for match in found for name in match.could_be_from_charset}
    if not fitting:
        raise undecodable(source)
    return min(fitting, key=_ENCODINGS.index)


def open_text(path: Path, encoding: str) -> IO[str]:
    """Every kind of line end reads as one, and a byte-order mark is dropped."""
    return io.TextIOWrapper(open_bytes(path), "utf-8-sig" if encoding == "utf_8" else encoding)


def undecodable(source: str) -> LogError:
    return LogError(
        f"{source} is not text in one of UTF-8, UTF-16 and Windows-1252 throughout. "
        "Name its `encoding`, or save it as UTF-8."
    )
