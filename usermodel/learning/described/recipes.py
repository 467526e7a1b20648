"""How much each part of a text's score counts, by the company that the texts have.

Scores are on the scale of a token's log-likelihood, as the cue's weight applies to them all.
"""

from typing import NamedTuple

import numpy as np


class Trust(NamedTuple):
    """The cue's weight, and factors on the scores of the descriptions and of the discriminant."""

    weight: float
    described: float
    linear: float


class Recipe(NamedTuple):
    keyword: float  # the score of a rare keyword
    catch_all: float = 0.3  # of the usual score of the best description, is the catch-all's score
    smoothing: float = 1.0  # imagined occurrences, in each state, of a token of the mean frequency
    guess: float = 1.0  # of a label, is what a guess counts for the tokens
    sharpness: float = 1.4  # a factor on all the scores, when guessing
    nearness: float = 0.0  # the score of a cosine with an anchor, as far as it is high
    alignment: float = 0.0  # and of any cosine, less that of the log's centre
    example: float = 0.4  # of a description, is what a lone labelled text counts in an anchor
    discriminant: float = 0.28
    imagined: float = 6.0  # texts at the log's centre, in each state
    plain: float = 4.0  # how many times as common as the others a state must seem, for its prior
    heavy: float = 2.0  # and for its texts to weigh less
    weight: float = 0.25  # these three are the trust, until labels say more
    described: float = 0.7
    linear: float = 1.8

    @property
    def trust(self) -> Trust:
        return Trust(self.weight, self.described, self.linear)


_CHANGING = Recipe(
    keyword=10.0,
    smoothing=0.3,
    sharpness=1.0,
    nearness=40.0,
    example=0.5,
    discriminant=1 / 3,
    imagined=2.0,
    heavy=6.0,
)
_CHANGING_LIGHT = _CHANGING._replace(keyword=13.0)
# A text that stands alone has to be placed even if it is far from every description. Among many,
# such a text is small talk, and the slight bias of an anchor would add up.
_ALONE = Recipe(keyword=3.0, catch_all=0.5, alignment=40.0)
_AMONG_MANY = Recipe(
    keyword=9.0, guess=0.4, nearness=15.0, example=0.1, discriminant=0.35, weight=0.2
)
_ALONE_LIGHT = Recipe(
    keyword=6.5,
    catch_all=0.25,
    smoothing=0.25,
    guess=0.25,
    sharpness=1.7,
    plain=6.0,
    weight=0.45,
    described=1,
)
_AMONG_MANY_LIGHT = _ALONE_LIGHT._replace(keyword=11.0, catch_all=0.3, weight=0.25)


def recipe_for(changing: bool, run: float, encoded: bool) -> Recipe:
    """`run` is the usual count of events in a life of the variable."""
    if changing:
        return _CHANGING if encoded else _CHANGING_LIGHT
    one, many = np.array((_ALONE, _AMONG_MANY) if encoded else (_ALONE_LIGHT, _AMONG_MANY_LIGHT))
    return Recipe(*(many + (one - many) / max(run, 1)).round(3).tolist())
