"""Colour, texture and shape of an image, and of its regions."""

from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from usermodel.caught_warnings import caught_warnings
from usermodel.errors import TooLargeError, UserModelError
from usermodel.extras import need

Box = tuple[float, float, float, float]  # left, top, right, bottom, as shares of the image
MOST_PIXELS, _SIDE = 100_000_000, 128
REGIONS = [(0, 0, 1, 1), *((x, y, x + 0.5, y + 0.5) for x, y in product((0, 0.25, 0.5), repeat=2))]
_COLOURS, _PATTERNS = 72, 59  # the codes of each that a pixel can have
REGION_FEATURES = _COLOURS + _PATTERNS


def _eight_bits(grey: np.ndarray) -> np.ndarray:
    """Deep greys, which Pillow would cut off at 255. In 32 bits, white has no set value."""
    values = np.nan_to_num(grey.astype(np.float32), posinf=0).clip(0)
    whites = [65535] if grey.itemsize == 2 else [1, 255, 65535]
    white = next((each for each in whites if values.max() <= 1.5 * each), values.max())
    return np.round(values.clip(0, white) * (255 / white)).astype(np.uint8)


def opened(path: Path, side: int = 4 * _SIDE) -> Any:
    """Upright, in colour, on white, and at most `side` long."""
    pillow, operations = need("PIL.Image", "images"), need("PIL.ImageOps", "images")
    try:
        with caught_warnings(), pillow.open(path) as file:
            if file.width * file.height > MOST_PIXELS:
                raise pillow.DecompressionBombError
            file.draft("RGB", (side, side))
            image = operations.exif_transpose(file)
            if image.mode[0] in "IF":
                image = pillow.fromarray(_eight_bits(np.asarray(image)))
            image = image.convert("RGBA")
    except pillow.DecompressionBombError:
        raise TooLargeError(
            f"{path} has over {MOST_PIXELS:,} pixels, which is the limit."
        ) from None
    except Exception as error:  # each of Pillow's decoders meets damage with its own kind
        raise UserModelError(f"{path} cannot be read as an image: {error}") from None
    image.thumbnail((side, side))
    return pillow.alpha_composite(pillow.new("RGBA", image.size, "white"), image).convert("RGB")


def _roots(codes: np.ndarray, size: int, weights: np.ndarray | None = None) -> np.ndarray:
    """Square roots of a histogram, between which the usual distance is Hellinger's."""
    counts = np.bincount(codes.ravel(), None if weights is None else weights.ravel(), size)
    return np.sqrt(counts / max(counts.sum(), 1e-9))


def _colours(hsv: np.ndarray, hues: int, others: int) -> np.ndarray:
    bins = np.moveaxis(hsv.astype(int) * [hues, others, others] // 256, -1, 0)
    return np.ravel_multi_index(tuple(bins), (hues, others, others))


def _patterns(grey: np.ndarray, radius: int = 1) -> np.ndarray:
    feature = need("skimage.feature", "images")
    return feature.local_binary_pattern(grey, 8, radius, "nri_uniform").astype(int)


def _cut(array: np.ndarray, box: Box) -> np.ndarray:
    height, width = array.shape
    left, top, right, bottom = np.multiply(box, [width, height] * 2).astype(int)
    return array[top : max(bottom, top + 1), left : max(right, left + 1)]


class Square(NamedTuple):
    """An image at a standard size: each pixel's grey, and codes of its colour and pattern."""

    grey: Any
    colours: np.ndarray
    patterns: np.ndarray

    @classmethod
    def of(cls, image: Any) -> "Square":
        square = image.resize((_SIDE, _SIDE))
        grey, hsv = square.convert("L"), np.asarray(square.convert("HSV"))
        return cls(grey, _colours(hsv, 8, 3), _patterns(np.asarray(grey)))

    def regions(self, boxes: list[Any]) -> np.ndarray:
        """Coarse colour and texture, for each box."""
        codes = (self.colours, _COLOURS), (self.patterns, _PATTERNS)
        found = [np.hstack([_roots(_cut(each, b), size) for each, size in codes]) for b in boxes]
        return np.array(found, np.float16)


def _describe(image: Any, square: Square) -> dict[str, np.ndarray]:
    filters, small = need("skimage.filters", "images"), image.copy()
    small.thumbnail((2 * _SIDE, 2 * _SIDE))
    grey, half = np.asarray(square.grey), np.asarray(square.grey.reduce(2))
    patterns = [square.patterns, _patterns(grey, 2), _patterns(half), _patterns(half, 2)]
    parts = [(0, 0, 1, 0.33), (0, 0.67, 1, 1), (0.25, 0.25, 0.75, 0.75)]
    across, down = filters.sobel_v(grey), filters.sobel_h(grey)
    edges, angles = np.hypot(across, down), np.arctan2(down, across)
    directions = np.round(angles / np.pi * 12).astype(int) % 12
    strengths = np.digitize(edges, np.geomspace(0.004, 0.5, 7))
    thirds = np.arange(_SIDE) * 3 // _SIDE
    cells = 3 * thirds[:, None] + thirds
    return {
        "colour": _roots(_colours(np.asarray(small.convert("HSV")), 16, 4), 256),
        "layout": np.concatenate([_roots(_cut(square.colours, box), _COLOURS) for box in parts]),
        "texture": np.concatenate([_roots(each, _PATTERNS) for each in patterns]),
        "shape": np.concatenate(
            [
                _roots(8 * directions + strengths, 96),
                _roots(12 * cells + directions, 108, edges) * 0.7,
                _roots(8 * cells + strengths, 72) * 0.7,
            ]
        ),
    }


def index_file(path: Path) -> tuple[dict[str, np.ndarray], np.ndarray] | str:
    """The image's descriptors and its regions', or the reason that it has none."""
    try:
        image = opened(path)
    except ImportError:
        raise
    except UserModelError as error:
        return str(error)
    square = Square.of(image)
    return _describe(image, square), square.regions(REGIONS)
