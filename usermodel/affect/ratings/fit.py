"""Fitting a ratings model. Every choice and every spread comes from people who were left out."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from usermodel import engine
from usermodel.affect.frame import Recordings
from usermodel.affect.ratings.chain import SHOWN, UNSHOWN, Chain
from usermodel.affect.ratings.people import Person, Rated, fit_population, stranger
from usermodel.affect.ratings.recogniser import Recogniser, Regression, rated_rows
from usermodel.affect.ratings.recording import (
    Recording,
    Timing,
    end_to_end,
    recording_of,
    timing_of,
)
from usermodel.affect.ratings.scale import check_ends, levels_of, ratings_in
from usermodel.affect.ratings.score import (
    Score,
    changes,
    cues_of,
    fit_score,
    own_edges,
    unexplained,
)
from usermodel.errors import LogError, listing
from usermodel.model.network import Network

_CLEAR = 0.95  # of the plain values' error, which ranks must get below
_MOST_PRECISION = 12.0
_DOUBT_COST = 0.2  # keeps the level's own doubt a small part of a rating's spread


class Smoothing(NamedTuple):
    """The HMM averages the score over about `window` rows each way, and is left with `doubt`."""

    window: float
    jumps: float = 0.01
    doubt: float = 0.05

    @property
    def precision(self) -> float:
        return min(1 / (2 * self.doubt * self.window), _MOST_PRECISION)

    @property
    def chain(self) -> Chain:
        return Chain(1 / (2 * self.precision * self.window**2), self.jumps)


class Known:
    """The rated contexts under one way of binning, with each row's held-out score."""

    def __init__(self, recordings: Sequence[Recording], score: Score) -> None:
        self.recordings, self.score, self.sequences = recordings, score, end_to_end(recordings)
        self.lengths = [len(each.rows) for each in recordings]
        ratings = np.concatenate([each.ratings for each in recordings])
        self.rated = ~np.isnan(ratings)
        self.people = np.repeat(np.arange(len(recordings)), self.lengths)[self.rated]
        self.target = changes(ratings[self.rated], self.people)

    def shown(self, smoothing: Smoothing) -> tuple[np.ndarray, float]:
        """Each row's expected level, and the mean variance about it."""
        logs = -smoothing.precision * (self.score.held_out[:, None] - SHOWN.values) ** 2 / 2
        soft = {SHOWN.name: np.exp(logs - logs.max(axis=1, keepdims=True))}
        network = Network({SHOWN.name: SHOWN.variable(smoothing.chain)})
        found = engine.smooth(network, replace(self.sequences, soft=soft), [SHOWN.name])
        chances = found.targets[SHOWN.name].probabilities
        means = SHOWN.values @ chances
        return means, float(np.mean(SHOWN.values**2 @ chances - means**2))

    def loss(self, smoothing: Smoothing) -> float:
        shown, doubt = self.shown(smoothing)
        slope, error = unexplained(changes(shown[self.rated], self.people), self.target)
        return error + _DOUBT_COST * slope**2 * doubt

    def best_smoothing(self) -> Smoothing:
        """The window first, then the kind of change, and then the window more finely."""
        loss, longest = cache(self.loss), np.median(np.bincount(self.sequences.users)) / 8
        windows = [0.3 * 3**n for n in range(12) if n == 0 or 0.3 * 3**n <= longest]
        best = min(map(Smoothing, windows), key=loss)
        best = min([best, best._replace(jumps=0.5), Smoothing(best.window, 0.5, 0.2)], key=loss)
        return min((best._replace(window=best.window * by) for by in (1, 0.6, 1.6)), key=loss)

    def rated_people(self, smoothing: Smoothing) -> tuple[list[Rated], float]:
        shown, doubt = self.shown(smoothing)
        parts = zip(self.recordings, np.split(shown, np.cumsum(self.lengths)[:-1]), strict=True)
        return [rated_rows(recording, each, 1.0) for recording, each in parts], doubt


def _usual_timing(outline: Network, frames: Sequence[Recordings]) -> Timing:
    found = [timing_of(outline, frame) for frame in frames]
    timed = np.array([each[:2] for each in found if each.step])
    step, gap = np.median(timed, axis=0).tolist() if len(timed) else (None, np.inf)
    return Timing(step, gap, int(np.median([each.repeats for each in found])))


def train(
    frame: Recordings,
    contexts: dict[str, np.ndarray],
    absence: Collection[str],
    ends: tuple[float, float] | None,
    seed: int,
) -> tuple[Recogniser, Person]:
    """What all contexts share, and the line for a stranger."""
    frame.check_cues(absence)
    ratings = ratings_in(frame)
    if len(np.unique(seen := ratings[~np.isnan(ratings)])) < 2:
        raise LogError(f"{frame.log.name} needs a column `label` with at least two ratings.")
    levels = levels_of(seen, ends)
    check_ends(frame, ratings, ends, levels)
    if not (cues := cues_of(frame, absence)):
        raise LogError(f"{frame.log.name} has no cues. Add a column for each.")
    if taken := {SHOWN.name, UNSHOWN.name} & {cue.name for cue in cues}:
        raise LogError(f"The model keeps the name {listing(taken)} for itself. Rename the column.")
    outline = Network({each.name: each for each in (SHOWN.variable(Chain(1, 1)), *cues)})
    Network.from_dict(outline.to_dict())  # checks the names

    rated = [rows for rows in contexts.values() if not np.isnan(ratings[rows]).all()]
    frames = [frame[rows] for rows in rated]
    timing = _usual_timing(outline, frames)
    outline = replace(outline, session_gap=timing.session_gap)

    def known(ranked: bool) -> Known:
        recordings = []
        for rows, each in zip(rated, frames, strict=True):
            edges = own_edges(cues, each) if ranked else {}
            own = outline.with_variables(replace(outline[n], bins=edges[n]) for n in edges)
            recordings.append(recording_of(own, each, ratings[rows]))
        return Known(recordings, fit_score(cues, recordings))

    plain, ranked = known(False), known(True)
    use_ranks = ranked.score.error < _CLEAR * plain.score.error
    smoothing = (ranked if use_ranks else plain).best_smoothing()

    def regression(each: Known) -> tuple[Regression, Person]:
        people, doubt = each.rated_people(smoothing)
        population = fit_population(people, doubt, np.random.default_rng(seed))
        effects = {name: values.tolist() for name, values in each.score.effects.items()}
        found = Regression(effects=effects, population=population)
        return found, stranger(people, population, doubt)

    by_values, anyone = regression(plain)
    by_ranks = regression(ranked)[0] if use_ranks else None
    chain, precision = smoothing.chain, smoothing.precision
    return Recogniser(tuple(cues), levels, timing, chain, precision, by_values, by_ranks), anyone
