"""Each person's running quantiles of the cues that calibrate themselves."""

from dataclasses import replace
from zlib import crc32

import numpy as np

from usermodel.events.calibration import KNOTS, SKETCH, merged, rank, rank_run
from usermodel.events.rows.encode import Ranked, number_of, read_value
from usermodel.events.rows.fields import Values
from usermodel.model.network import Network


class Calibrator:
    """A person's sketches are rows of floats, each headed by a digest of its cue's name."""

    def __init__(self, network: Network) -> None:
        self.cues = [replace(v, missing=None) for v in network.variables.values() if v.calibrate]
        self._blank = np.zeros((len(self.cues), 1 + SKETCH))
        self._blank[:, 0] = [_digest(cue.name) for cue in self.cues]

    def apply(self, values: Values, held: bytes) -> bytes:
        """Bin these cues' values in place, and return the sketches that include them."""
        sketches = np.frombuffer(bytearray(held)).reshape(-1, 1 + SKETCH)
        if sketches[: len(self.cues), 0].tolist() != self._blank[:, 0].tolist():
            rows = {row[0]: row for row in (*self._blank, *sketches)}
            sketches = np.array(list(rows.values()))
        for cue, sketch in zip(self.cues, sketches, strict=False):
            if (usual := read_value(cue, values.get(cue.name))[0]) >= 0:
                number = number_of(cue, values[cue.name])
                bins = len(np.asarray(cue.bins)) + 1
                values[cue.name] = Ranked(number, rank(sketch[1:], number, usual, bins))
        return sketches.tobytes()

    def of_numbers(self, numbers: dict[str, np.ndarray]) -> bytes:
        """The sketches after these numbers of each cue."""
        sketches = self._blank.copy()
        for cue, sketch in zip(self.cues, sketches, strict=True):
            if cue.name in numbers:
                rank_run(
                    sketch[1:], numbers[cue.name], np.zeros(len(numbers[cue.name]), np.int32), 1
                )
        return sketches.tobytes()


def merged_sketches(first: bytes, second: bytes) -> bytes:
    """The sketches of two people's numbers together."""
    rows = {row[0]: row for row in np.frombuffer(bytearray(first)).reshape(-1, 1 + SKETCH)}
    for row in np.frombuffer(second).reshape(-1, 1 + SKETCH):
        if row[0] in rows:
            rows[row[0]][1:] = merged(rows[row[0]][1:], row[1:])
        rows.setdefault(row[0], row)
    return b"".join(row.tobytes() for row in rows.values())


def check_sketches(held: bytes) -> None:
    """Raise ValueError for stored bytes that the kernel could not safely take as sketches."""
    sketches = np.frombuffer(held).reshape(-1, 1 + SKETCH)
    counts, weights = sketches[:, 1], sketches[:, 2 + KNOTS :]
    if not (np.isfinite(sketches).all() and 0 <= counts.min() <= counts.max() < KNOTS):
        raise ValueError("A sketch has an impossible count.")
    if weights.min() < 0:
        raise ValueError("A sketch has a negative weight.")


def _digest(name: str) -> int:
    return crc32(name.encode(errors="replace"))


def described(held: bytes, names: list[str]) -> dict[str, dict[str, list[float]]]:
    """Each sketch's values and weights, by its cue's name where that is among `names`."""
    known, found = {_digest(name): name for name in names}, {}
    for digest, count, *knots in np.frombuffer(held).reshape(-1, 1 + SKETCH).tolist():
        values, weights = knots[: int(count)], knots[KNOTS : KNOTS + int(count)]
        found[known.get(int(digest), str(int(digest)))] = {"values": values, "weights": weights}
    return found
