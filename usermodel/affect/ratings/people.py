"""How people use the scale: a linear mixed model with an error that lasts.

rating = offset + scale * shown level + a part that the cues miss. Ratings that are close in time
share that last part, so they count for less than ratings far apart, at any rate of rows.
"""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field
from scipy.optimize import minimize
from scipy.special import ndtr

from usermodel.affect.ratings.chain import SHOWN, UNSHOWN
from usermodel.affect.ratings.score import changes, unexplained
from usermodel.model.schema import Keys

_Number = Annotated[float, Field(ge=-1e50, le=1e50)]
_Positive = Annotated[float, Field(gt=0, le=1e50)]
_MOST_PEOPLE, _RATINGS_EACH, _MOST_ROWS = 60, 40, 250
_USUAL_ERROR_WORTH = 8.0  # independent ratings, against a person's own size of error
_STEADYING = 0.1  # of the usual movement, added so that a still recording gives no wild slope
_DOUBT = 0.1  # the prior's precision on the log of each variance


class Span(NamedTuple):
    """A whole recording: its length in the known contexts' rows, and an even sample of its rows."""

    length: float
    places: np.ndarray
    shown: np.ndarray


def evenly(count: int) -> np.ndarray:
    """As many of these positions as a covariance matrix can afford."""
    return np.linspace(0, count - 1, min(count, _MOST_ROWS)).astype(int)


class Rated(NamedTuple):
    """One person's rated rows: their places in time, the level shown, and the rating."""

    places: np.ndarray
    shown: np.ndarray
    ratings: np.ndarray
    span: Span

    @property
    def usually_shown(self) -> float:
        return float(self.span.shown.mean())

    def take(self, rows: np.ndarray) -> "Rated":
        return Rated(self.places[rows], self.shown[rows], self.ratings[rows], self.span)

    def design(self, shown: np.ndarray) -> np.ndarray:
        """(row, 2), for a line's height at the usual level and its slope."""
        return np.column_stack([np.ones(len(shown)), shown - self.usually_shown])


class Person(Keys):
    """A person's line from level to rating, its covariance, and the variances about it."""

    offset: _Number
    scale: _Number
    covariance: tuple[tuple[_Number, _Number], tuple[_Number, _Number]]
    lasting: _Positive
    passing: _Positive

    def table(self, levels: np.ndarray) -> np.ndarray:
        """P(rating | shown, unshown). The ends of the scale take all that lies beyond them."""
        line = np.column_stack([np.ones_like(SHOWN.values), SHOWN.values])
        lasting = self.lasting + np.maximum(((line @ self.covariance) * line).sum(axis=1), 0)
        # Rounding to a level adds a variance of its own; and the noise must bridge UNSHOWN's steps.
        total = lasting + self.passing
        rounding = np.minimum((levels[1] - levels[0]) ** 2 / 12, total / 2)
        total = total - rounding
        passing = np.clip(self.passing - rounding, total * UNSHOWN.spacing**2 / 4, total * 0.99)
        means = (self.offset + self.scale * SHOWN.values)[:, None]
        means = means + np.outer(np.sqrt(total - passing), UNSHOWN.values)
        edges = np.concatenate([[-np.inf], (levels[:-1] + levels[1:]) / 2, [np.inf]])
        below = ndtr((edges - means[..., None]) / np.sqrt(passing)[:, None, None])
        table = np.diff(below) + 1e-6 / len(levels)  # no rating is impossible
        return table / table.sum(axis=-1, keepdims=True)


class Population(Keys):
    """What the known people say of a new one.

    The line for a person whose level is usually u passes through (u, mean + between * u) and has
    the slope `scale`, give or take these variances. `rate` is that at which an error fades.
    """

    mean: _Number
    between: _Number
    scale: _Number
    offset_variance: _Positive
    scale_variance: _Positive
    lasting: _Positive
    passing: _Positive
    rate: _Positive
    length: _Positive  # in rows, of a recording that is long enough to be typical
    movement: _Positive  # the usual variance of the level within one
    counted: Annotated[float, Field(ge=0, le=1e50)]  # variance that the level's own doubt supplies

    def residuals(self, person: Rated) -> np.ndarray:
        expected = self.mean + self.between * person.usually_shown
        return person.ratings - expected - self.scale * (person.shown - person.usually_shown)

    def _shared(self, places: np.ndarray, others: np.ndarray) -> np.ndarray:
        """The covariance of the lasting errors at these places with those at others."""
        return self.lasting * np.exp(-self.rate * np.abs(places[:, None] - others))

    def errors(self, person: Rated) -> np.ndarray:
        """The covariance of the ratings about the person's long-run line."""
        passing = self.passing * np.eye(len(person.places))
        return self._shared(person.places, person.places) + passing

    def deviance(self, person: Rated) -> float:
        """Twice the negative log-likelihood of a new person's ratings, up to a constant."""
        moves, residuals = person.shown - person.usually_shown, self.residuals(person)
        covariance = self.errors(person) + self.offset_variance
        covariance += self.scale_variance * np.outer(moves, moves)
        misfit = residuals @ np.linalg.solve(covariance, residuals)
        return float(misfit + np.linalg.slogdet(covariance)[1])

    def _projection(self, person: Rated) -> tuple[np.ndarray, np.ndarray]:
        """What takes errors over the span to the line that fits them; and the design's moments.

        A short recording counts as part of one of `length`, whose rest is unseen. So a passing
        mood does not become the person's offset.
        """
        design, seen = person.design(person.span.shown), min(person.span.length / self.length, 1)
        weighted = seen * design.T / len(design)
        moments = weighted @ design + np.diag([1 - seen, (1 - seen + _STEADYING) * self.movement])
        return np.linalg.solve(moments, weighted), moments

    def adapted(self, person: Rated) -> Person:
        """The posterior of the line that best fits this person's recording (block kriging).

        Their size of error is their own too, shrunk towards the usual one.
        """
        person, span = person.take(evenly(len(person.ratings))), person.span
        design, errors, residuals = (
            person.design(person.shown),
            self.errors(person),
            self.residuals(person),
        )
        prior = np.diag([self.offset_variance, self.scale_variance])
        projection, moments = self._projection(person)
        absorbed = projection @ self._shared(span.places, span.places) @ projection.T
        with_ratings = prior @ design.T + projection @ self._shared(span.places, person.places)
        overall = errors + design @ prior @ design.T
        gain = np.linalg.solve(overall, with_ratings.T).T
        # Ratings that all agree may be of one quiet spell, so they set the offset alone.
        varied = np.ptp(person.ratings) > 0
        gain[1] *= varied
        explained = gain @ with_ratings.T
        covariance = prior + absorbed - explained - explained.T + gain @ overall @ gain.T
        shift = gain @ residuals

        lasting = max(self.lasting - np.trace(moments @ absorbed), self.lasting / 100)
        usual = lasting + self.passing
        left = np.mean((residuals - design @ shift) ** 2)
        # What the model expects of these squares, and how many independent ones they are worth.
        remainder = np.eye(len(design)) - design @ gain
        expected = remainder @ overall @ remainder.T
        worth = np.sum(np.minimum(np.linalg.eigvalsh(expected) / usual, 1))
        worth = min(worth, np.trace(expected) ** 2 / max(np.sum(expected**2), 1e-300))
        own = left / max(np.diagonal(expected).mean(), 1e-300)
        worth *= varied
        size = (_USUAL_ERROR_WORTH + worth * own) / (_USUAL_ERROR_WORTH + worth)

        to_zero = np.array([[1, -person.usually_shown], [0, 1]])
        centre = np.array([self.mean + self.between * person.usually_shown, self.scale])
        offset, scale = to_zero @ (centre + shift)
        kept = size * max(1 - self.counted / usual, 0.25)
        return Person(
            offset=offset,
            scale=scale,
            covariance=(to_zero @ covariance @ to_zero.T).tolist(),
            lasting=lasting * kept,
            passing=self.passing * kept,
        )


def _joined(people: Sequence[Rated]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The person, level and rating of each rated row."""
    return (
        np.repeat(np.arange(len(people)), [len(each.ratings) for each in people]),
        np.concatenate([each.shown for each in people]),
        np.concatenate([each.ratings for each in people]),
    )


def fit_population(
    people: Sequence[Rated], doubt: float, random: np.random.Generator
) -> Population:
    """The variances of greatest likelihood. `doubt` is the level's usual posterior variance."""
    numbers, shown, ratings = _joined(people)
    scale, variance = unexplained(changes(shown, numbers), changes(ratings, numbers))
    overall = float(ratings.var())
    variance = max(variance, 1e-4 * overall)
    usually = np.array([each.usually_shown for each in people])
    offsets = np.array([each.ratings.mean() - scale * each.shown.mean() for each in people])
    means = offsets + scale * usually
    centred = usually - usually.mean()
    between = centred @ means / (centred @ centred + 2 * centred.var() + 1e-9)
    between = float(np.clip(between, 0, scale))
    mean = float(np.mean(means - between * usually))

    sample = [
        each.take(np.sort(random.permutation(len(each.ratings))[:_RATINGS_EACH]))
        for each in (people[n] for n in random.permutation(len(people))[:_MOST_PEOPLE])
    ]
    gaps = np.concatenate([np.diff(each.places) for each in sample])
    gap = float(np.median(gaps[gaps < 1e9])) if (gaps < 1e9).any() else 1.0
    start = {
        "offset_variance": np.var(means - between * usually) + variance / 10,
        "scale_variance": (scale**2 + variance / 10) / 4,
        "lasting": variance / 2,
        "passing": variance / 2,
        "rate": 0.2 / gap,
    }

    usual = {
        "length": np.median([each.span.length for each in people]) / 2,
        "movement": np.mean([each.span.shown.var() for each in people]) + 1e-6,
    }

    def population(logs: np.ndarray) -> Population:
        found = dict(zip(start, np.exp(logs) * list(start.values()), strict=True))
        return Population(mean=mean, between=between, scale=scale, counted=0, **usual, **found)

    def loss(logs: np.ndarray) -> float:
        return sum(map(population(logs).deviance, sample)) + _DOUBT * float(logs @ logs)

    bounds, options = [(-4, 4)] * len(start), {"maxiter": 30, "ftol": 1e-5}
    best = minimize(loss, np.zeros(len(start)), method="L-BFGS-B", bounds=bounds, options=options)
    found = population(best.x)
    # The likelihood heeds quick changes most, but a spread must match the errors' whole size.
    whole = np.mean([np.var(found.residuals(each)) for each in sample])
    expected = np.mean([_variance_expected(found, each) for each in sample])
    size = max(whole / expected, 1e-3) if expected > 1e-9 * overall else 1.0
    return found.model_copy(
        update={
            "offset_variance": found.offset_variance + overall / len(people) ** 2,
            "lasting": float(found.lasting * size),
            "passing": float(found.passing * size),
            "counted": scale**2 * doubt,
        }
    )


def _variance_expected(population: Population, person: Rated) -> float:
    """The variance that a person's residuals should have about their own mean."""
    errors = population.errors(person)
    return float(errors[0, 0] - errors.mean() + population.scale_variance * person.shown.var())


def stranger(people: Sequence[Rated], population: Population, doubt: float) -> Person:
    """The line for someone who has given no ratings, with the errors of held-out people."""
    _, shown, ratings = _joined(people)
    scale, variance = unexplained(shown - shown.mean(), ratings - ratings.mean())
    variance = max(variance - scale**2 * doubt, variance / 4, 1e-4 * ratings.var())
    # The line was fitted to these same people, and a few show little of how people differ.
    variance = variance * (1 + 3 / len(people)) + ratings.var() / len(people) ** 2
    passing = min(population.passing, variance / 2)
    return Person(
        offset=ratings.mean() - scale * shown.mean(),
        scale=scale,
        covariance=((0, 0), (0, 0)),
        lasting=variance - passing,
        passing=passing,
    )
