"""What all the contexts of a ratings model share, and the network that it gives each of them."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field
from scipy.special import softmax

from usermodel import engine
from usermodel.affect.frame import LABEL, Recordings
from usermodel.affect.ratings.chain import SHOWN, UNSHOWN, Chain
from usermodel.affect.ratings.people import Person, Population, Rated, Span, evenly
from usermodel.affect.ratings.recording import Recording, Timing, recording_of, timing_of
from usermodel.affect.ratings.score import own_edges, table_of
from usermodel.errors import LogError, listing
from usermodel.events.columns.encode import encode
from usermodel.events.columns.reader import Reader
from usermodel.events.values import LogWarning, text_of
from usermodel.model.network import Network
from usermodel.model.schema import Finite, Keys, Name
from usermodel.model.variable import Variable

_LEAST_TO_RANK = 100  # rows
_UNSHOWN_JUMPS = 0.5


class Regression(Keys):
    """The effect of each state of each cue on the score, and how people rate by that score."""

    effects: dict[Name, list[Annotated[float, Field(ge=-1e6, le=1e6)]]]
    population: Population


class Rater(Keys):
    """One context. With `edges`, its numbers are ranked among its own."""

    person: Person
    edges: dict[Name, tuple[Finite, ...]] = Field(default_factory=dict)


class Recogniser(NamedTuple):
    """`ranked` is there only if ranks within a person did clearly better than plain values."""

    cues: tuple[Variable, ...]
    levels: np.ndarray
    timing: Timing
    chain: Chain
    precision: float  # of one row's score
    plain: Regression
    ranked: Regression | None

    def _regression(self, edges: dict[str, Any]) -> Regression:
        return self.ranked if edges and self.ranked else self.plain

    def _shown(self, edges: dict[str, Any], cues: Iterable[Variable], pace: float) -> Network:
        """The HMM of the level and these cues. Quicker rows each say less, as they repeat."""
        precision, effects = self.precision * min(pace, 1.0), self._regression(edges).effects
        bias = tuple((-precision * SHOWN.values**2 / 2).tolist())
        variables = [replace(SHOWN.variable(self.chain, pace), bias=bias)]
        for cue in cues:
            table = table_of(np.array(effects[cue.name]), precision)
            bins = edges.get(cue.name, cue.bins)
            variables.append(replace(cue, bins=bins, table=table, fixed=("table",)))
        named = {each.name: each for each in variables}
        return Network(named, "affect", session_gap=self.timing.session_gap)

    def _with_rating(self, shown: Network, rater: Rater, pace: float) -> Network:
        rating = Variable(
            LABEL,
            "affect",
            states=tuple(text_of(level) for level in self.levels.tolist()),
            parents=(SHOWN.name, UNSHOWN.name),
            table=rater.person.table(self.levels),
            bins=tuple(((self.levels[:-1] + self.levels[1:]) / 2).tolist()),
            fixed=("table",),
        )
        chain = Chain(self.plain.population.rate, _UNSHOWN_JUMPS)
        added = {LABEL: rating, UNSHOWN.name: UNSHOWN.variable(chain, pace)}
        return replace(shown, variables={**added, **shown.variables}, target=LABEL)

    def network(self, rater: Rater) -> Network:
        """A context's whole network, for rows at the known contexts' rate."""
        return self._with_rating(self._shown(rater.edges, self.cues, 1.0), rater, 1.0)

    def _shown_reading(self, edges: dict[str, Any], frame: Recordings) -> tuple[Network, float]:
        """The HMM for a frame's cues and rate of rows, and that pace."""
        columns = {cue.name: frame.log.find(cue.column or cue.name) for cue in self.cues}
        cues = [cue for cue in self.cues if columns[cue.name]]
        lacking = [name for name, column in columns.items() if not column]
        problem = f"{frame.log.name} lacks the cues {listing(lacking)}"
        if not cues:
            raise LogError(f"{problem}, so there is nothing to go by.")
        if lacking and (unused := set(frame.cues) - set(columns.values())):
            warnings.warn(f"{problem}, and {listing(sorted(unused))} are unused.", LogWarning, 2)
        network = self._shown(edges, cues, 1.0)
        timing = timing_of(network, frame)
        if (pace := timing.pace(self.timing)) != 1:
            network = self._shown(edges, cues, pace)
        if pace > 1:
            network = replace(network, session_gap=max(network.session_gap, timing.session_gap))
        return frame.reading(network), pace

    def reading(self, rater: Rater, frame: Recordings) -> Network:
        """A context's whole network, for this frame's columns, sequences and rate of rows."""
        shown, pace = self._shown_reading(rater.edges, frame)
        return self._with_rating(shown, rater, pace)

    def chances(self, rater: Rater, frame: Recordings, mode: str) -> np.ndarray:
        """P(rating | cues) as (row, level). With no rating seen, `UNSHOWN` sums out row by row."""
        network, _ = self._shown_reading(rater.edges, frame)
        by_level = UNSHOWN.shares @ rater.person.table(self.levels)
        return _beliefs(network, frame, SHOWN.name, mode) @ by_level

    def given_ratings(self, rater: Rater, frame: Recordings) -> np.ndarray:
        """P(rating | cues, and the frame's ratings) as (row, level)."""
        return _beliefs(self.reading(rater, frame), frame, LABEL, "smooth")

    def adapted(self, frame: Recordings, ratings: np.ndarray) -> Rater | None:
        """A context, from its rows and their ratings; or None if it has no rating."""
        seen = ratings[~np.isnan(ratings)]
        # Ranks would blow up the noise of a recording in which nothing happens.
        eventful = len(ratings) >= _LEAST_TO_RANK and len(np.unique(seen)) > 1
        edges = own_edges(self.cues, frame) if self.ranked and eventful else {}
        network, pace = self._shown_reading(edges, frame)
        recording = recording_of(network, frame, ratings)
        if not len(seen):
            return None
        shown = _beliefs(network, frame, SHOWN.name, "smooth") @ SHOWN.values
        rated = rated_rows(recording, shown[recording.rows], pace)
        return Rater(person=self._regression(edges).population.adapted(rated), edges=edges)


def rated_rows(recording: Recording, shown: np.ndarray, pace: float) -> Rated:
    places, sample = recording.places(pace), evenly(len(shown))
    span = Span(len(shown) * pace, places[sample], shown[sample])
    return Rated(places, shown, recording.ratings, span).take(~np.isnan(recording.ratings))


def _beliefs(network: Network, frame: Recordings, name: str, mode: str) -> np.ndarray:
    """Probabilities (row, state); on a path, about it by as much as it is likely to be off."""
    evidence = encode(network, Reader(network, frame.log))
    infer = engine.filter if mode == "filter" else engine.smooth
    chances = infer(network, evidence, [name]).targets[name].probabilities.T
    if mode != "path":
        return chances
    path = engine.viterbi(network, evidence, [name]).targets[name].states[0]
    squares = (np.arange(network[name].size) - path[:, None]) ** 2
    variance = (chances * squares).sum(axis=1, keepdims=True)
    return softmax(-squares / (2 * variance + 1e-9), axis=1)
