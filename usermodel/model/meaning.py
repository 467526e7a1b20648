"""What a text says of its parent's states beyond the counts of its tokens.

A text scores for a state by the description's keywords that it has, by how near its embedding lies
to the state's anchor, and by a linear discriminant of that embedding. The scores are added to the
log-likelihoods of its tokens, under the same `weight`.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from usermodel.errors import NetworkError
from usermodel.model.keywords import Keywords
from usermodel.model.schema import MeaningKeys, read_keys

_NEAR, _SHARPNESS = 0.15, 20.0  # the cosine at which nearness starts to count, and how abruptly
_LARGEST = 1e6
_OF_EMBEDDINGS = ("anchors", "scales", "slopes", "intercepts", "probe")


@dataclass(frozen=True, eq=False, repr=False)
class Meaning:
    """With no encoder, an embedding has no dimensions."""

    keywords: tuple[str, ...]
    keyword_scores: np.ndarray  # (keyword, state)
    base: np.ndarray  # (state,) the score of any text, which only a catch-all has
    anchors: np.ndarray  # (state, dimension)
    scales: np.ndarray  # (state,) of the nearness to an anchor
    slopes: np.ndarray  # (state, dimension)
    intercepts: np.ndarray  # (state,)
    probe: np.ndarray  # the embedding of a set sentence, by which the encoder is known
    events: float = 0.0  # that it was learnt from
    described: str = ""  # a digest of the descriptions
    revision: str | None = None  # of an encoder from the hub

    def __post_init__(self) -> None:
        for each in vars(self).values():
            if isinstance(each, np.ndarray):
                each.flags.writeable = False

    @cached_property
    def matcher(self) -> Keywords:
        return Keywords(self.keywords)

    def of_embeddings(self, embeddings: np.ndarray) -> np.ndarray:
        """That part of the scores (text, state), for unit vectors (text, dimension)."""
        linear = embeddings @ self.slopes.T + self.intercepts
        return linear + self.scales * nearness(embeddings @ self.anchors.T)

    def without_embeddings(self) -> "Meaning":
        none = np.zeros((len(self.base), 0))
        zeros = {"scales": none.sum(axis=1), "intercepts": none.sum(axis=1), "probe": none[0]}
        return replace(self, anchors=none, slopes=none, revision=None, **zeros)


def nearness(cosines: np.ndarray) -> np.ndarray:
    """Among texts that are far from an anchor, the distance says nothing."""
    return np.logaddexp(0, _SHARPNESS * (cosines - _NEAR)) / _SHARPNESS


def describe_meaning(meaning: Meaning, arrays: bool) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    for field in fields(Meaning):
        value = getattr(meaning, field.name)
        if value is not None and (len(meaning.probe) or field.name not in _OF_EMBEDDINGS):
            keys[field.name] = value.tolist() if hasattr(value, "tolist") and not arrays else value
    return keys | {"keywords": list(meaning.keywords)}


def read_meaning(written: Any, states: int, where: str) -> Meaning:
    keys = dict(read_keys(MeaningKeys, written, where))
    damaged = NetworkError(
        f"{where}: its numbers are damaged, or are not for {states} states. If you changed the "
        "states, fit the network that has no numbers."
    )
    try:
        length = 0 if keys["probe"] is None else len(keys["probe"])
        shapes = {"keyword_scores": (len(keys["keywords"]), states), "probe": (length,)}
        shapes |= dict.fromkeys(("base", "scales", "intercepts"), (states,))
        shapes |= dict.fromkeys(("anchors", "slopes"), (states, length))
        for key, shape in shapes.items():
            absent = 0 in shape or (key in _OF_EMBEDDINGS and not length)
            keys[key] = np.zeros(shape) if absent else np.array(keys[key], float)
            if keys[key].shape != shape or not (abs(keys[key]) <= _LARGEST).all():
                raise damaged
    except (TypeError, ValueError, OverflowError):
        raise damaged from None
    return Meaning(**keys)
