"""The model behind mixed effects, biased and tensor factorisation, CAMF and FMs.

A rating is a mean, plus an effect for each of some crosses of columns, plus products of factors.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from usermodel.recommend.attributes import Attribute
from usermodel.recommend.crosses import keys_of, levels_of, places_of, ranges
from usermodel.recommend.ratings import ITEM, USER, Ratings

_BATCH = 2**14


class Effect(NamedTuple):
    """`variance` is that of an unseen level's value, and `doubts` that of each seen one's."""

    columns: Sequence[int]
    keys: np.ndarray
    values: np.ndarray
    doubts: np.ndarray
    variance: float

    def at(self, codes: np.ndarray) -> np.ndarray:
        places = places_of(self.keys, codes, self.columns)
        return np.where(places >= 0, self.values[places], 0) if len(self.keys) else 0.0 * places

    def with_levels(self, codes: np.ndarray) -> "Effect":
        """A copy that has these rows' levels too."""
        new = levels_of(codes[places_of(self.keys, codes, self.columns) < 0], self.columns)[0]
        places = np.searchsorted(self.keys, new)
        return self._replace(
            keys=np.insert(self.keys, places, new),
            values=np.insert(self.values, places, 0),
            doubts=np.insert(self.doubts, places, self.variance),
        )

    def add_to(
        self, scores: np.ndarray, situations: np.ndarray, described: Sequence[Attribute]
    ) -> None:
        """Add to (situation, item). `described` are the items' attributes."""
        if attribute := next((each for each in described if each.column in self.columns), None):
            values, places = np.unique(attribute.values[:-1], return_inverse=True)
            codes = np.repeat(situations, len(values), axis=0)
            codes[:, attribute.column] = np.tile(values, len(situations))
            scores += self.at(codes).reshape(len(situations), -1)[:, places]
        elif ITEM not in self.columns:
            scores += self.at(situations)[:, None]
        else:
            at_first = np.where(np.arange(situations.shape[1]) == ITEM, 0, situations)
            firsts, there = keys_of(at_first, self.columns)
            starts, ends = np.searchsorted(self.keys, [firsts, firsts + scores.shape[1]])
            rows, places = ranges(starts, np.where(there, np.maximum(ends, starts), starts))
            scores[rows, self.keys[places] - firsts[rows]] += self.values[places]


class Factors(NamedTuple):
    """`vectors` holds, for the user, the item and any contexts, (level, factor of every kept draw).

    Its last level is zero, and stands for the unknown. Factors multiply in pairs, or all at once in
    a `tensor`. The sum of their products is multiplied by `scale`. `spread` is a factor's variance.
    """

    mean: float
    noise: float
    effects: Sequence[Effect]
    vectors: Sequence[np.ndarray]
    tensor: bool
    scale: float
    spread: float

    def _facing(self, codes: np.ndarray, column: int) -> tuple[np.ndarray, np.ndarray]:
        """What the user's or the item's vector is multiplied by, and the products without it."""
        places = [place for place in range(len(self.vectors)) if place != column]
        other, *contexts = (self.vectors[place][codes[:, place]] for place in places)
        rest = np.zeros(len(codes))
        for context in contexts:
            if self.tensor:
                other = other * (1 + context)
            else:
                rest, other = rest + np.einsum("rf,rf->r", other, context), other + context
        return self.scale * other, self.scale * rest

    def predict(self, codes: np.ndarray) -> np.ndarray:
        found = sum((each.at(codes) for each in self.effects), np.full(len(codes), self.mean))
        for start in range(0, len(codes), _BATCH):
            some = codes[start : start + _BATCH]
            facing, rest = self._facing(some, ITEM)
            items = self.vectors[ITEM][some[:, ITEM]]
            found[start : start + _BATCH] += np.einsum("rf,rf->r", facing, items) + rest
        return found

    def every_item(self, situations: np.ndarray, described: Sequence[Attribute]) -> np.ndarray:
        facing, rest = self._facing(situations, ITEM)
        scores = facing.astype(np.float32) @ self.vectors[ITEM][:-1].T + (self.mean + rest)[:, None]
        for effect in self.effects:
            effect.add_to(scores, situations, described)
        return scores

    def with_rows(self, new: Ratings, sizes: Sequence[int]) -> "Factors":
        """The model after these ratings too: each effect, and each new user's vector, moves as far
        as its doubt allows. It is one ridge regression on what the model gets wrong.
        """
        old_users = len(self.vectors[USER]) - 1
        padded = [
            np.pad(each, ((0, size + 1 - len(each)), (0, 0))) if size >= len(each) else each
            for each, size in zip(self.vectors, sizes, strict=False)
        ]
        model, rows = self._replace(vectors=padded), np.arange(len(new.values))
        if not len(rows):
            return model
        effects, designs, touched = [each.with_levels(new.codes) for each in self.effects], [], []
        for effect in effects:
            places = places_of(effect.keys, new.codes, effect.columns)
            there = places >= 0
            levels, columns = np.unique(places[there], return_inverse=True)
            cells = np.sqrt(effect.doubts[places[there]]), (rows[there], columns)
            designs.append(sparse.csr_array(cells, (len(rows), len(levels))))
            touched.append(levels)
        fresh, width = new.codes[:, USER] >= old_users, padded[USER].shape[1]
        spread, users = np.sqrt(self.spread / self.scale), new.codes[fresh, USER] - old_users
        places = users[:, None] * width + np.arange(width)
        facing = spread * model._facing(new.codes[fresh], USER)[0]
        cells = facing.ravel(), (np.repeat(rows[fresh], width), places.ravel())
        designs.append(sparse.csr_array(cells, (len(rows), (sizes[USER] - old_users) * width)))
        design, wrong = sparse.hstack(designs, "csr"), new.values - model.predict(new.codes)
        steps = lsqr(design, wrong, np.sqrt(self.noise))[0]
        *moves, moved = np.split(steps, np.cumsum([len(levels) for levels in touched]))
        if fresh.any():
            padded[USER][old_users:-1] = spread * moved.reshape(-1, width)
        for effect, levels, move in zip(effects, touched, moves, strict=True):
            effect.values[levels] += np.sqrt(effect.doubts[levels]) * move
        return model._replace(effects=effects)
