"""The bytes of a column of text, for checks that Arrow would make a cell at a time."""

import numpy as np
import pyarrow as pa


def bytes_of(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Its bytes, not copied; and where each cell starts in them, then where the last one ends."""
    _, offsets, data = texts.buffers()
    kind = np.int64 if pa.types.is_large_string(texts.type) else np.int32
    starts = np.frombuffer(offsets or bytes(8), kind, len(texts) + 1, texts.offset * kind().nbytes)
    return np.frombuffer(data or b"", np.uint8), starts


def with_bytes(texts: pa.Array, data: np.ndarray) -> pa.Array:
    """Cells of the same lengths, from other bytes."""
    buffers = [*texts.buffers()[:2], pa.py_buffer(data)]
    return pa.Array.from_buffers(texts.type, len(texts), buffers, offset=texts.offset)


def swapped(texts: pa.Array, one: str, other: str) -> pa.Array:
    """With each of two ASCII characters in the other's place."""
    data, _ = bytes_of(texts)
    either = (data == ord(one)) | (data == ord(other))
    return with_bytes(texts, data ^ either.view(np.uint8) * np.uint8(ord(one) ^ ord(other)))


def may_start_with(texts: pa.Array | pa.ChunkedArray, character: str) -> bool:
    """False if no cell starts with this ASCII character."""
    for chunk in texts.chunks if isinstance(texts, pa.ChunkedArray) else [texts]:
        data, starts = bytes_of(chunk)
        if len(data) and ord(character) in data.take(starts[:-1], mode="clip"):
            return True
    return False
