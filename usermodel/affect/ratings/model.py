"""The affect model for ratings."""

import warnings
from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from usermodel.affect import similar_contexts
from usermodel.affect.file import plain_descriptors
from usermodel.affect.frame import LABEL, UNNAMED, Recordings
from usermodel.affect.model import AffectModel, Descriptors, Method
from usermodel.affect.ratings import file
from usermodel.affect.ratings.chain import SHOWN
from usermodel.affect.ratings.file import Context
from usermodel.affect.ratings.fit import train
from usermodel.affect.ratings.recogniser import Rater, Recogniser
from usermodel.affect.ratings.scale import check_ends, ends_of, quantiles, ratings_in, spreads
from usermodel.argument_types import TableSource
from usermodel.display import shown_by
from usermodel.errors import LogError, UserModelError, check_choice, listing, quote
from usermodel.events.values import LogWarning, text_of
from usermodel.model.network import Network
from usermodel.model.schema import Adaptation
from usermodel.offline.replay_job import Mode

_ENOUGH_TO_TEST = 5  # described contexts, to tell whether their descriptors say anything


class RatingsModel(AffectModel):
    """An affect model whose labels are numbers on a scale: what `AffectModel(ratings=True)` gives.

    `predict` and `fill` give numbers, and `states` are the scale's levels.

    Parameters
    ----------
    seed
        The seed of every random choice. The same seed gives the same result.
    absence
        The cues for which an empty cell is evidence. For the others it is unobserved.
    log
        Keys of a network's `log:`, such as `dates`, for reading frames.
    ratings
        The scale's two ends, or True to take them from the known ratings.

    Raises
    ------
    UserModelError
        If `seed` is not a whole number of 0 or more, or the ends are not two rising numbers.

    Examples
    --------
    >>> from usermodel.affect import AffectModel
    >>> frame = pd.DataFrame({"context": "ann", "label": ([1] * 10 + [4] * 10) * 5})
    >>> frame["voice"] = (["soft"] * 10 + ["loud"] * 10) * 5
    >>> AffectModel(ratings=(1, 5)).fit(frame).states
    ('1', '2', '3', '4', '5')
    """

    def __init__(
        self,
        seed: int = 0,
        absence: str | Iterable[str] = (),
        log: Mapping[str, Any] | None = None,
        *,
        ratings: bool | tuple[float, float] = True,
    ) -> None:
        super().__init__(seed, absence, log)
        self.ratings, self._ends = True, ends_of(ratings)
        self._fitted: tuple[Recogniser, Rater] | None = None
        self._contexts: dict[str, Any] = {}
        self._networks: dict[str, Network] = {}  # of the contexts, as they are asked for

    @property
    def _recogniser(self) -> Recogniser:
        if self._fitted is None:
            raise UserModelError("The model is not fitted yet. Call fit on known contexts first.")
        return self._fitted[0]

    def _rater(self, context: Hashable = None) -> Rater:
        assert self._recogniser and self._fitted
        known = self._contexts.get(text_of(context))
        return (known and known.rater) or self._fitted[1]

    def _start(self, recogniser: Recogniser, general: Rater) -> None:
        self._fitted, self._general = (recogniser, general), recogniser.network(general)
        self._contexts, self._networks, self._latest, self._adapted_on = {}, {}, None, None

    def _with(self, name: str, context: Context) -> "RatingsModel":
        other = self._copy()
        assert isinstance(other, RatingsModel)
        other._contexts[name], other._latest, other._adapted_on = context, name, None
        other._networks = {}
        return other

    def _context(self, frame: Recordings, descriptors: Descriptors) -> Context:
        recogniser, ratings = self._recogniser, ratings_in(frame)
        check_ends(frame, ratings, self._ends, recogniser.levels)
        rater, lean = recogniser.adapted(frame, ratings), 0.0
        if rater and descriptors:
            own, usual = (recogniser.chances(r, frame, "smooth") for r in (rater, self._rater()))
            lean = float(np.mean((own - usual) @ recogniser.levels))
        chosen, count = "personal" if rater else "unrated", int((~np.isnan(ratings)).sum())
        profile = similar_contexts.profile_of(self.general, frame)
        return Context(
            rater=rater,
            lean=lean,
            profile={cue.name: profile[cue.name] for cue in recogniser.cues if cue.name in profile},
            descriptors=plain_descriptors(descriptors),
            adaptation=Adaptation(method="auto", chosen=chosen, labels=count),
        )

    def fit(
        self, frame: TableSource, descriptors: Mapping[str, Descriptors] | None = None
    ) -> "RatingsModel":
        known = Recordings(frame, self.log)
        rows = known.contexts(UNNAMED)
        described = similar_contexts.checked_descriptors(descriptors, rows)
        recogniser, anyone = train(known, rows, self.absence, self._ends, self.seed)
        self._start(recogniser, Rater(person=anyone))
        for name, some in rows.items():
            context = self._context(known[some], described.get(name, {}))
            self._contexts[name] = context.model_copy(update={"adaptation": None})
        return self

    def adapt(
        self,
        frame: TableSource,
        method: Method = "auto",
        *,
        context: str | None = None,
        descriptors: Descriptors | None = None,
    ) -> "RatingsModel":
        if method != "auto":
            raise UserModelError(f'The method {quote(method)} is not for ratings. Use "auto".')
        new, adapted = Recordings(frame, self.log), self
        if not len(new.log):
            raise LogError(f"{new.log.name} has no rows to adapt to.")
        used = {new.log.find(cue.column or cue.name) for cue in self._recogniser.cues}
        if LABEL not in new.keys and (unused := [c for c in new.cues if c not in used]):
            problem = f"{new.log.name} has no column `label`, and {listing(unused)} are unused."
            warnings.warn(f"{problem} If one holds the ratings, name it `label`.", LogWarning, 2)
        whole = {text_of(context): np.arange(len(new.log))}
        for name, rows in (new.contexts(UNNAMED) if context is None else whole).items():
            before = self._contexts.get(name, Context()).descriptors
            adapted = adapted._with(name, self._context(new[rows], descriptors or before))
            adapted._adapted_on = new[rows], method
        return adapted

    def blend(self, context: str, descriptors: Descriptors) -> "RatingsModel":
        described = self._described(context, descriptors)
        leans = np.array([self._contexts[name].lean for name in described])
        weights = similar_contexts.similarities(descriptors, described)
        lean = _trust(described, leans) * float(weights @ leans)
        person = self._rater().person
        rater = Rater(person=person.model_copy(update={"offset": person.offset + lean}))
        blended = Context(rater=rater, lean=lean, descriptors=plain_descriptors(descriptors))
        return self._with(text_of(context), blended)

    def network_for(self, context: Hashable) -> Network:
        name = text_of(context)
        if name not in self._contexts:
            return self.general
        if name not in self._networks:
            network = self._recogniser.network(self._rater(name))
            self._networks[name] = replace(network, adaptation=self._contexts[name].adaptation)
        return self._networks[name]

    def reading(self, frame: TableSource) -> Network:
        rows = Recordings(frame, self.log)
        return self._recogniser.reading(self._rater(self._only_context(rows)), rows)

    @property
    def levels(self) -> np.ndarray:
        """The `states` as numbers."""
        return self._recogniser.levels.copy()

    @property
    def transitions(self) -> np.ndarray:
        """P(next level | level) for the level that the cues show, shared by every context."""
        return np.asarray(self.general[SHOWN.name].transition)

    def predict_proba(
        self, frame: TableSource, mode: Mode = "smooth", *, context: str | None = None
    ) -> np.ndarray:
        check_choice("mode", mode, ("smooth", "filter", "path"))
        rows = Recordings(frame, self.log)
        found = np.empty((len(rows.log), len(self.levels)))
        for some, name in self._chosen(rows, context) if len(found) else ():
            found[some] = self._recogniser.chances(self._rater(name), rows[some], mode)
        return found

    def predict(
        self, frame: TableSource, mode: Mode = "smooth", *, context: str | None = None
    ) -> np.ndarray:
        """The expected rating at each row.

        Parameters
        ----------
        frame
            Rows of cues. The column `label` is ignored.
        mode
            "smooth" uses the whole sequence, "filter" only the rows so far, and "path" takes the
            likeliest sequence of levels (Viterbi).
        context
            The context to use for every row, or "auto" to recognise it from the cues. By default
            each row goes by its `context` column, or else by the context last adapted.

        Returns
        -------
        numpy.ndarray
            A number for each row, which may lie between two levels.

        Examples
        --------
        >>> from usermodel.affect import AffectModel
        >>> frame = pd.DataFrame({"context": "ann", "label": ([1] * 10 + [4] * 10) * 5})
        >>> frame["voice"] = (["soft"] * 10 + ["loud"] * 10) * 5
        >>> AffectModel(ratings=True).fit(frame).predict(frame)[[0, -1]].round().tolist()
        [1.0, 4.0]
        """
        return self.predict_proba(frame, mode, context=context) @ self.levels

    def predict_spread(
        self, frame: TableSource, mode: Mode = "smooth", *, context: str | None = None
    ) -> np.ndarray:
        """The standard deviation of each row's rating about what `predict` gives.

        Parameters
        ----------
        frame, mode, context
            As for `predict`.

        Returns
        -------
        numpy.ndarray
            A number for each row, in the ratings' units.

        Examples
        --------
        >>> from usermodel.affect import AffectModel
        >>> frame = pd.DataFrame({"context": "ann", "label": ([1] * 10 + [4] * 10) * 5})
        >>> frame["voice"] = (["soft"] * 10 + ["loud"] * 10) * 5
        >>> AffectModel(ratings=True).fit(frame).predict_spread(frame).shape
        (100,)
        """
        return spreads(self.predict_proba(frame, mode, context=context), self.levels)

    def predict_interval(
        self,
        frame: TableSource,
        coverage: float = 0.9,
        mode: Mode = "smooth",
        *,
        context: str | None = None,
    ) -> np.ndarray:
        """The central interval in which each row's rating should lie.

        Parameters
        ----------
        frame, mode, context
            As for `predict`.
        coverage
            The share of ratings that the intervals should hold, between 0 and 1.

        Returns
        -------
        numpy.ndarray
            The lower and upper ends, as (row, 2).

        Examples
        --------
        >>> from usermodel.affect import AffectModel
        >>> frame = pd.DataFrame({"context": "ann", "label": ([1] * 10 + [4] * 10) * 5})
        >>> frame["voice"] = (["soft"] * 10 + ["loud"] * 10) * 5
        >>> AffectModel(ratings=True).fit(frame).predict_interval(frame, 0.5).shape
        (100, 2)
        """
        if not (isinstance(coverage, Real) and 0 < coverage < 1):
            raise UserModelError(f"`coverage` must lie between 0 and 1, not {coverage!r}.")
        chances = self.predict_proba(frame, mode, context=context)
        shares = (1 - coverage) / 2, (1 + coverage) / 2
        return np.column_stack([quantiles(chances, self.levels, share) for share in shares])

    def fill(self, frame: TableSource, *, context: str | None = None) -> np.ndarray:
        """Each row's rating: the frame's own where it has one, and else inferred from them too.

        Parameters
        ----------
        frame
            Rows of cues, some with a rating. A context that has none in the model is first adapted.
        context
            The context to use for every row, as for `predict`.

        Returns
        -------
        numpy.ndarray
            A number for each row.

        Examples
        --------
        >>> from usermodel.affect import AffectModel
        >>> frame = pd.DataFrame({"context": "ann", "label": ([1] * 10 + [4] * 10) * 5})
        >>> frame["voice"] = (["soft"] * 10 + ["loud"] * 10) * 5
        >>> model = AffectModel(ratings=True).fit(frame)
        >>> model.fill(frame.assign(label=frame["label"][::7]))[:3].round().tolist()
        [1.0, 1.0, 1.0]
        """
        rows, recogniser = Recordings(frame, self.log), self._recogniser
        found = ratings_in(rows).copy()
        check_ends(rows, found, self._ends, recogniser.levels)
        for some, name in self._chosen(rows, context) if len(found) else ():
            known, given = self._contexts.get(name, Context()), found[some]
            own = known.rater if known.profile else None
            rater = own or recogniser.adapted(rows[some], given) or self._rater(name)
            inferred = recogniser.given_ratings(rater, rows[some]) @ recogniser.levels
            found[some] = np.where(np.isnan(given), inferred, given)
        return found

    _repr_html_ = shown_by("ratings_html")

    def __repr__(self) -> str:
        if self._fitted is None:
            return "AffectModel of ratings (not fitted)"
        head = (
            f"AffectModel of ratings from {self.states[0]} to {self.states[-1]}, "
            f"from {len(self._recogniser.cues)} cues, in {len(self._contexts)} contexts"
        )
        return head + (f"\n{self._latest}: {self.adaptation}" if self.adaptation else "")

    def to_dict(self, arrays: bool = False) -> dict[str, Any]:
        settings = self.seed, self.absence, self.log, self._ends
        fitted = self._recogniser, self._rater(), self._contexts, self._latest
        return file.describe(file.Saved(*settings, *fitted))

    @classmethod
    def _read(cls, data: Mapping[str, Any]) -> "RatingsModel":
        saved = file.read(data)
        model = cls(saved.seed, saved.absence, saved.log, ratings=saved.ends or True)
        model._start(saved.recogniser, saved.general)
        model._contexts, model._latest = saved.contexts, saved.latest
        return model


def _number_if_any(value: Any) -> Any:
    """A YAML file gives a descriptor back as text."""
    with suppress(ValueError):
        return float(value)
    return value


def _trust(described: Mapping[str, Descriptors], leans: np.ndarray) -> float:
    """How much of a blend's lean to believe, from blending each context out of the others."""
    if len(described) < _ENOUGH_TO_TEST:
        return 1.0
    blended = np.zeros(len(leans))
    for number, (name, own) in enumerate(described.items()):
        others = {other: each for other, each in described.items() if other != name}
        wanted = {key: _number_if_any(value) for key, value in own.items()}
        with suppress(UserModelError):  # a descriptor that only this context has
            blended[number] = similar_contexts.similarities(wanted, others) @ np.delete(
                leans, number
            )
    return float(np.clip(blended @ leans / max(blended @ blended, 1e-300), 0, 1))
