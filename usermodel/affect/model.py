"""The affect model: one HMM for each context, over shared transitions."""

import os
import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping
from copy import copy
from functools import update_wrapper
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from usermodel.affect import file, similar_contexts
from usermodel.affect.classifier import Fitted, check_classifier
from usermodel.affect.contexts import (
    METHODS,
    Context,
    adapted_context,
    beliefs,
    filled,
    network_reading,
    rows_to_label,
)
from usermodel.affect.fit import train
from usermodel.affect.frame import LABEL, UNNAMED, Recordings
from usermodel.affect.measure import OwnMeasure, check_measure, own_measure
from usermodel.affect.outline import cues_of, scores_of
from usermodel.affect.ratings.scale import check_classes
from usermodel.argument_types import (
    AdaptationMethod,
    TableSource,
)
from usermodel.display import shown_by
from usermodel.errors import (
    LogError,
    UserModelError,
    check_choice,
    check_count,
    listing,
    quote,
    suggest,
)
from usermodel.events.values import LogWarning, text_of
from usermodel.model.file.save import save_data
from usermodel.model.network import Network
from usermodel.model.schema import Adaptation
from usermodel.offline.replay_job import Mode

Descriptors = Mapping[str, Any]
Method = Literal[AdaptationMethod, "transfer_best"]


class AffectModel:
    """Recognises a state such as arousal from cues, and adapts to a context from a few labels.

    A frame has the columns `context` and `label`, and may have `sequence` and `time`. Every other
    column is a cue.

    Parameters
    ----------
    seed
        The seed of every random choice. The same seed gives the same result.
    absence
        The cues for which an empty cell is evidence. For the others it is unobserved.
    log
        Keys of a network's `log:`, such as `dates`, for reading frames.
    ratings
        True if the labels are numbers on a scale, or that scale's two ends. The model is then a
        `RatingsModel`.
    classifier
        A scikit-learn classifier to supply observation probabilities, in place of the model's own
        trees. Copies of it are trained, out of fold, and it stays as it is.
    measure
        What evolution tunes for: "log_loss", "error", "macro_f1", or costs by pairs of a true and a
        predicted label, such as ``{("calm", "stress"): 5}``, where any other error costs 1.

    Raises
    ------
    UserModelError
        If `seed` is not a whole number of 0 or more, or `classifier` or `measure` is none.

    Examples
    --------
    >>> from usermodel.affect import AffectModel
    >>> frame = pd.DataFrame({"context": "ann", "label": ["calm"] * 20 + ["tense"] * 20})
    >>> frame["voice"] = ["soft"] * 20 + ["loud"] * 20
    >>> AffectModel().fit(frame).states
    ('calm', 'tense')
    """

    ratings = False

    def __init__(
        self,
        seed: int = 0,
        absence: str | Iterable[str] = (),
        log: Mapping[str, Any] | None = None,
        *,
        ratings: bool | tuple[float, float] = False,
        classifier: Any = None,
        measure: OwnMeasure = "log_loss",
    ) -> None:
        check_count("seed", seed, least=0)
        check_measure(measure)
        if classifier is not None:
            check_classifier(classifier)
        self.classifier, self.measure = classifier, measure
        self.fitted_classifier: Fitted | None = None
        self.seed, self.absence = seed, (absence,) if isinstance(absence, str) else tuple(absence)
        self.log = dict(log or {})
        self._general: Network | None = None
        self._contexts: dict[str, Context] = {}
        self._latest: str | None = None
        self._adapted_on: tuple[Recordings, Method] | None = None

    def __new__(cls, *_: Any, ratings: Any = False, **others: Any) -> "AffectModel":
        from usermodel.affect.ratings.model import RatingsModel

        if ratings and (unfit := sorted({"classifier", "measure"} & others.keys())):
            raise UserModelError(f"{quote(unfit[0])} is for states, and not for ratings. Drop it.")
        return super().__new__(cls if ratings is False or ratings is None else RatingsModel)

    update_wrapper(__new__, __init__)  # so that help shows the real signature

    def fit(
        self, frame: TableSource, descriptors: Mapping[str, Descriptors] | None = None
    ) -> "AffectModel":
        """Learn the transitions, the general model and each known context.

        Parameters
        ----------
        frame
            The known contexts' rows, with their labels and cues.
        descriptors
            What each context is like, by its name, such as ``{"ann": {"age": 30}}``. Only `blend`
            uses them.

        Returns
        -------
        AffectModel
            This model, now fitted.

        Raises
        ------
        UserModelError
            If the frame cannot be read or learnt from, or a described context is not in it.

        Examples
        --------
        >>> from usermodel.affect import AffectModel
        >>> frame = pd.DataFrame({"context": "ann", "label": ["calm"] * 20 + ["tense"] * 20})
        >>> frame["voice"] = ["soft"] * 20 + ["loud"] * 20
        >>> AffectModel().fit(frame).contexts
        ('ann',)
        """
        known = Recordings(frame, self.log)
        rows = known.contexts(UNNAMED)
        described = similar_contexts.checked_descriptors(descriptors, rows)
        check_classes(known)
        general, networks, self.fitted_classifier = train(
            known, rows, self.absence, self.seed, self.classifier, self.measure
        )
        self._general, self._latest, self._adapted_on = general, None, None
        self._contexts = {
            name: Context(
                network,
                similar_contexts.profile_of(general, known[rows[name]]),
                described.get(name, {}),
            )
            for name, network in networks.items()
        }
        return self

    def adapt(
        self,
        frame: TableSource,
        method: Method = "auto",
        *,
        context: str | None = None,
        descriptors: Descriptors | None = None,
    ) -> "AffectModel":
        """A new model that also knows the frame's contexts.

        Each context starts from the general model, so adapting it again counts nothing twice.

        Parameters
        ----------
        frame
            The new contexts' rows. Most of them may lack a label.
        method
            "auto", or one of the published methods that it is compared with.
        context
            A name for all the rows, in place of their `context` column.
        descriptors
            What the new context is like, for `blend`.

        Returns
        -------
        AffectModel
            The adapted model. This one stays as it is.

        Raises
        ------
        UserModelError
            If the model is not fitted, the method is unknown, or the frame is empty or unreadable.

        Examples
        --------
        >>> from usermodel.affect import AffectModel
        >>> frame = pd.DataFrame({"context": "ann", "label": ["calm"] * 20 + ["tense"] * 20})
        >>> frame["voice"] = ["soft"] * 20 + ["loud"] * 20
        >>> model = AffectModel().fit(frame)
        >>> model.adapt(frame.drop(columns="label"), context="bob").contexts
        ('ann', 'bob')
        """
        check_choice("method", method, METHODS)
        new, adapted = self._rows(frame), self._copy()
        if not len(new.log):
            raise LogError(f"{new.log.name} has no rows to adapt to.")
        found = (
            new.contexts(UNNAMED)
            if context is None
            else {text_of(context): np.arange(len(new.log))}
        )
        for name, rows in found.items():
            others = {k: each.network for k, each in self._contexts.items() if k != name}
            network = adapted_context(
                self.general, others, new[rows], method, self.absence, self.seed
            )
            described = descriptors or (
                self._contexts[name].descriptors if name in self._contexts else {}
            )
            adapted._contexts[name] = Context(
                network, similar_contexts.profile_of(self.general, new[rows]), dict(described)
            )
            adapted._latest, adapted._adapted_on = name, (new[rows], method)
        return adapted

    def correct(self, row: int, label: Hashable) -> "AffectModel":
        """Adapt the latest context again, with one label added or changed.

        Parameters
        ----------
        row
            The position, from 0, among the rows that the context was adapted on.
        label
            The true state at that row.

        Returns
        -------
        AffectModel
            The corrected model. This one stays as it is.

        Raises
        ------
        UserModelError
            If there is no such row, or `adapt` has not been called since fitting or loading.

        Examples
        --------
        >>> from usermodel.affect import AffectModel
        >>> frame = pd.DataFrame({"context": "ann", "label": ["calm"] * 20 + ["tense"] * 20})
        >>> frame["voice"] = ["soft"] * 20 + ["loud"] * 20
        >>> model = AffectModel().fit(frame)
        >>> adapted = model.adapt(frame.drop(columns="label"), context="bob")
        >>> adapted.correct(0, "calm").contexts
        ('ann', 'bob')
        """
        if self._adapted_on is None:
            raise UserModelError(
                "There are no rows to correct: they are not saved. Call adapt first."
            )
        frame, method = self._adapted_on
        check_count("row", row, least=0)
        if row >= len(frame.log):
            raise UserModelError(f"There is no row {row}: the context has {len(frame.log):,}.")
        columns = {name: frame.log.arrow(name) for name in frame.log.columns}
        old = (
            columns.pop(frame.keys[LABEL]).to_pylist()
            if LABEL in frame.keys
            else [None] * len(frame.log)
        )
        columns[LABEL] = pa.array(
            [text_of(label if n == row else each) for n, each in enumerate(old)]
        )
        return self.adapt(pa.table(columns), method, context=self._latest)

    def blend(self, context: str, descriptors: Descriptors) -> "AffectModel":
        """A new model with a context that has no data, mixed from those with like descriptors.

        Parameters
        ----------
        context
            The new context's name.
        descriptors
            What it is like, in the terms that describe the known contexts.

        Returns
        -------
        AffectModel
            The model with the blend as its latest context. This one stays as it is.

        Raises
        ------
        UserModelError
            If either side has no descriptors, or the name is that of a fitted context.

        Examples
        --------
        >>> from usermodel.affect import AffectModel
        >>> frame = pd.DataFrame({"context": "ann", "label": ["calm"] * 20 + ["tense"] * 20})
        >>> frame["voice"] = ["soft"] * 20 + ["loud"] * 20
        >>> model = AffectModel().fit(frame, descriptors={"ann": {"age": 30}})
        >>> model.blend("bob", {"age": 35}).contexts
        ('ann', 'bob')
        """
        described = self._described(context, descriptors)
        weights = similar_contexts.similarities(descriptors, described)
        network = similar_contexts.blended(
            self.general, [self.network_for(name) for name in described], weights
        )
        blended = self._copy()
        blended._latest, blended._adapted_on = text_of(context), None
        blended._contexts[text_of(context)] = Context(network, {}, dict(descriptors))
        return blended

    def _described(self, context: str, descriptors: Descriptors) -> Mapping[str, Descriptors]:
        """The descriptors of the contexts from which a new one may be blended."""
        described = {k: each.descriptors for k, each in self._contexts.items() if each.descriptors}
        if not (described and descriptors):
            raise UserModelError("Blending needs descriptors, of this context and of known ones.")
        if text_of(context) in self._contexts and self._contexts[text_of(context)].profile:
            raise UserModelError(f"{quote(context)} is already fitted. Give the blend a new name.")
        return described

    def _rows(self, frame: TableSource) -> Recordings:
        """The frame's rows, with the scores of the user's own classifier if the model has one."""
        rows = Recordings(frame, self.log)
        if not self._is_fed:
            return rows
        if self.fitted_classifier is None:
            raise UserModelError(
                "This model was saved without its classifier. Set `fitted_classifier` to that of "
                "the model that was saved, or fit it again."
            )
        return self.fitted_classifier.scored(self.general, rows)

    @property
    def _is_fed(self) -> bool:
        """Whether its scores come from outside the network."""
        return any(not self.general[name].past for name in scores_of(self.general))

    def scored(self, frame: TableSource) -> Any:
        """The frame with the columns through which a classifier of your own feeds the network.

        Parameters
        ----------
        frame
            Rows of cues, each context's from its start, since a number's rank depends on the past.

        Returns
        -------
        pandas.DataFrame
            The rows to give to `replay` or a `Tracker`. Without a classifier, no column is added.

        Raises
        ------
        UserModelError
            If the model is not fitted or lacks its classifier, or the frame is unreadable.

        Examples
        --------
        >>> from sklearn.linear_model import LogisticRegression
        >>> from usermodel.affect import AffectModel
        >>> frame = pd.DataFrame({"context": "ann", "label": ["calm"] * 20 + ["tense"] * 20})
        >>> frame["voice"] = ["soft"] * 20 + ["loud"] * 20
        >>> AffectModel(classifier=LogisticRegression()).fit(frame).scored(frame).columns[-1]
        '(score 1)'
        """
        log = self._rows(frame).log
        return pa.table({name: log.arrow(name) for name in log.columns}).to_pandas()

    def _copy(self) -> "AffectModel":
        other = copy(self)
        other._contexts = dict(self._contexts)
        return other

    @property
    def general(self) -> Network:
        """The network for a context that the model does not know."""
        if self._general is None:
            raise UserModelError("The model is not fitted yet. Call fit on known contexts first.")
        return self._general

    @property
    def network(self) -> Network:
        """The network of the context last adapted, or else the general one."""
        return self.network_for(self._latest)

    def network_for(self, context: Hashable) -> Network:
        """A context's network, or the general one for an unknown context.

        Parameters
        ----------
        context
            The context's name.

        Returns
        -------
        Network
            An ordinary network, whose state is the variable `label`.

        Raises
        ------
        UserModelError
            If the model is not fitted.

        Examples
        --------
        >>> from usermodel.affect import AffectModel
        >>> frame = pd.DataFrame({"context": "ann", "label": ["calm"] * 20 + ["tense"] * 20})
        >>> frame["voice"] = ["soft"] * 20 + ["loud"] * 20
        >>> model = AffectModel().fit(frame)
        >>> model.network_for("a stranger") is model.general
        True
        """
        known = self._contexts.get(text_of(context))
        return known.network if known else self.general

    def reading(self, frame: TableSource) -> Network:
        """The network with which `replay` answers as `predict` does, for one context's frame.

        Parameters
        ----------
        frame
            The rows of one context.

        Returns
        -------
        Network
            That context's network, set up to read this frame's columns and sequences.

        Raises
        ------
        UserModelError
            If the model is not fitted, or the frame does not hold exactly one context.

        Examples
        --------
        >>> from usermodel.affect import AffectModel
        >>> frame = pd.DataFrame({"context": "ann", "label": ["calm"] * 20 + ["tense"] * 20})
        >>> frame["voice"] = ["soft"] * 20 + ["loud"] * 20
        >>> model = AffectModel().fit(frame)
        >>> model.reading(frame).states("label")
        ('calm', 'tense')
        """
        rows = Recordings(frame, self.log)
        return network_reading(self.network_for(self._only_context(rows)), rows)

    def _only_context(self, rows: Recordings) -> str:
        parts = list(self._chosen(rows, None))
        if len(parts) != 1:
            raise UserModelError(
                f"{rows.log.name} has {len(parts)} contexts, each with its own network. Give the "
                "rows of one, or use `predict`."
            )
        return parts[0][1]

    @property
    def contexts(self) -> tuple[str, ...]:
        """The names of the fitted, adapted and blended contexts."""
        return tuple(self._contexts)

    @property
    def states(self) -> tuple[str, ...]:
        """The labels as text, in the order of the columns of `predict_proba`."""
        return self.general.states(LABEL)

    @property
    def transitions(self) -> np.ndarray:
        """P(next state | state), shared by every context."""
        return np.asarray(self.general[LABEL].transition)

    @property
    def adaptation(self) -> Adaptation | None:
        """How adapting the latest context went."""
        return self.network.adaptation

    def recognise(self, frame: TableSource) -> dict[str, float]:
        """Tell from their cues which known context some rows are from.

        Parameters
        ----------
        frame
            The rows of one context. They need no labels.

        Returns
        -------
        dict[str, float]
            The probability of each context that has data, highest first.

        Raises
        ------
        UserModelError
            If the model is not fitted, or the frame cannot be read.

        Examples
        --------
        >>> from usermodel.affect import AffectModel
        >>> frame = pd.DataFrame({"context": "ann", "label": ["calm"] * 20 + ["tense"] * 20})
        >>> frame["voice"] = ["soft"] * 20 + ["loud"] * 20
        >>> model = AffectModel().fit(frame)
        >>> model.recognise(frame)
        {'ann': 1.0}
        """
        known = {name: each.profile for name, each in self._contexts.items() if each.profile}
        return similar_contexts.likeness(
            similar_contexts.profile_of(self.general, Recordings(frame, self.log)), known
        )

    def _chosen(self, frame: Recordings, context: str | None) -> Iterable[tuple[np.ndarray, str]]:
        """The rows of each of the frame's contexts, and the context by which to read them."""
        if context is not None and text_of(context) not in (*self._contexts, "auto"):
            raise UserModelError(
                f"{quote(context)} is not a known context. {suggest(context, self._contexts)}"
            )
        found = frame.contexts(self._latest or UNNAMED)
        if context is None and self._latest and not found.keys() & self._contexts.keys():
            problem = f"{listing(found)} are unknown contexts, and get the general model."
            warnings.warn(f"{problem} To use the adapted one, name it in `context`.", LogWarning, 4)
        for name, rows in found.items():
            chosen = context or name
            if context == "auto" and context not in self._contexts:
                chosen = next(iter(self.recognise(frame.log[rows])))  # the likeliest
            yield rows, text_of(chosen)

    def predict_proba(
        self, frame: TableSource, mode: Mode = "smooth", *, context: str | None = None
    ) -> np.ndarray:
        """The probability of each state at each row.

        Parameters
        ----------
        frame
            Rows of cues. The column `label` is ignored.
        mode
            "smooth" uses the whole sequence, "filter" only the rows so far, and "path" gives the
            likeliest sequence of states (Viterbi).
        context
            The context to use for every row, or "auto" to recognise it from the cues. By default
            each row goes by its `context` column, or else by the context last adapted.

        Returns
        -------
        numpy.ndarray
            Probabilities (row, state), in the order of `states`.

        Raises
        ------
        UserModelError
            If the model is not fitted, `mode` or `context` is unknown, or the frame is unreadable.

        Examples
        --------
        >>> from usermodel.affect import AffectModel
        >>> frame = pd.DataFrame({"context": "ann", "label": ["calm"] * 20 + ["tense"] * 20})
        >>> frame["voice"] = ["soft"] * 20 + ["loud"] * 20
        >>> model = AffectModel().fit(frame)
        >>> model.predict_proba(frame, "filter").shape
        (40, 2)
        """
        check_choice("mode", mode, ("smooth", "filter", "path"))
        return self._inferred(
            frame, context, lambda name, rows: beliefs(self.network_for(name), rows, mode)
        )

    def _inferred(
        self,
        frame: TableSource,
        context: str | None,
        infer: Callable[[str, Recordings], np.ndarray],
    ) -> np.ndarray:
        rows = self._rows(frame)
        found = np.empty((len(rows.log), len(self.states)))
        if len(found):
            for some, name in self._chosen(rows, context):
                found[some] = infer(name, rows[some])
        return found

    def predict(
        self, frame: TableSource, mode: Mode = "smooth", *, context: str | None = None
    ) -> np.ndarray:
        """A label for each row, by default by maximum posterior marginal.

        Parameters
        ----------
        frame
            Rows of cues. The column `label` is ignored.
        mode
            "smooth" uses the whole sequence, "filter" only the rows so far, and "path" gives the
            likeliest sequence of states (Viterbi).
        context
            The context to use for every row, or "auto" to recognise it from the cues. By default
            each row goes by its `context` column, or else by the context last adapted.

        Returns
        -------
        numpy.ndarray
            The likeliest label of each row.

        Raises
        ------
        UserModelError
            If the model is not fitted, `mode` or `context` is unknown, or the frame is unreadable.

        Examples
        --------
        >>> from usermodel.affect import AffectModel
        >>> frame = pd.DataFrame({"context": "ann", "label": ["calm"] * 20 + ["tense"] * 20})
        >>> frame["voice"] = ["soft"] * 20 + ["loud"] * 20
        >>> model = AffectModel().fit(frame)
        >>> model.predict(frame)[[0, -1]].tolist()
        ['calm', 'tense']
        """
        likeliest = self.predict_proba(frame, mode, context=context).argmax(axis=1)
        return file.labels_of(self.states)[likeliest]

    def fill_proba(self, frame: TableSource, *, context: str | None = None) -> np.ndarray:
        """The probability of each state at each row, with the frame's labels as evidence.

        Parameters
        ----------
        frame
            Rows of cues, some of which have a label, such as a self-report.
        context
            As in `predict`.

        Returns
        -------
        numpy.ndarray
            Probabilities (row, state), in the order of `states`. A labelled row has 0 or 1.

        Raises
        ------
        UserModelError
            If the model is not fitted, `context` or a label is unknown, or the frame is unreadable.

        Examples
        --------
        >>> from usermodel.affect import AffectModel
        >>> frame = pd.DataFrame({"context": "ann", "label": ["calm"] * 20 + ["tense"] * 20})
        >>> frame["voice"] = ["soft"] * 20 + ["loud"] * 20
        >>> AffectModel().fit(frame).fill_proba(frame)[0].tolist()
        [1.0, 0.0]
        """
        if self.ratings:
            raise UserModelError("fill_proba is for states. For ratings, use fill.")
        return self._inferred(frame, context, self._filled)

    def _filled(self, context: str, rows: Recordings) -> np.ndarray:
        """The labels also adapt a context that the model has no data of."""
        network = self.network_for(context)
        if not rows.labels():
            return beliefs(network, rows, "smooth")
        if context not in self._contexts:
            network = adapted_context(network, {}, rows, "auto", self.absence, self.seed)
        return filled(network, rows)

    def fill(self, frame: TableSource, *, context: str | None = None) -> np.ndarray:
        """A label for each row: the frame's own where it has one, and else the likeliest given all.

        Parameters
        ----------
        frame
            Rows of cues, some of which have a label, such as a self-report.
        context
            As in `predict`.

        Returns
        -------
        numpy.ndarray
            The label of each row.

        Raises
        ------
        UserModelError
            If the model is not fitted, `context` or a label is unknown, or the frame is unreadable.

        Examples
        --------
        >>> from usermodel.affect import AffectModel
        >>> frame = pd.DataFrame({"context": "ann", "label": ["calm"] * 20 + ["tense"] * 20})
        >>> frame["voice"] = ["soft"] * 20 + ["loud"] * 20
        >>> model = AffectModel().fit(frame)
        >>> model.fill(frame.assign(label=frame["label"][::10]))[[1, -1]].tolist()
        ['calm', 'tense']
        """
        return file.labels_of(self.states)[self.fill_proba(frame, context=context).argmax(axis=1)]

    def suggest(self, frame: TableSource, count: int = 25) -> list[int]:
        """The unlabelled rows that are most worth labelling: in doubt, and far from any label.

        Parameters
        ----------
        frame
            The rows of one context.
        count
            How many rows to suggest, at most.

        Returns
        -------
        list[int]
            The rows' positions, from 0.

        Raises
        ------
        UserModelError
            If the model is not fitted, `count` is below 1, or the frame has several contexts.

        Examples
        --------
        >>> from usermodel.affect import AffectModel
        >>> frame = pd.DataFrame({"context": "ann", "label": ["calm"] * 20 + ["tense"] * 20})
        >>> frame["voice"] = ["soft"] * 20 + ["loud"] * 20
        >>> model = AffectModel().fit(frame)
        >>> len(model.suggest(frame.drop(columns="label"), count=3))
        3
        """
        check_count("count", count)
        rows = self._rows(frame)
        return rows_to_label(self.reading(rows.log), rows, count)

    _repr_html_ = shown_by("affect_html")

    def __repr__(self) -> str:
        if self._general is None:
            return "AffectModel (not fitted)"
        cues = len(cues_of(self.general))
        states, count = ", ".join(self.states), len(self._contexts)
        head = f"AffectModel of {states} from {cues} cues, in {count} contexts"
        return head + (f"\n{self._latest}: {self.adaptation}" if self.adaptation else "")

    def to_dict(self, arrays: bool = False) -> dict[str, Any]:
        """The model as the data that its file holds.

        Parameters
        ----------
        arrays
            Whether tables stay NumPy arrays, which is faster, or become plain Python values.

        Returns
        -------
        dict[str, Any]
            What `from_dict` takes.

        Raises
        ------
        UserModelError
            If the model is not fitted.

        Examples
        --------
        >>> from usermodel.affect import AffectModel
        >>> frame = pd.DataFrame({"context": "ann", "label": ["calm"] * 20 + ["tense"] * 20})
        >>> frame["voice"] = ["soft"] * 20 + ["loud"] * 20
        >>> model = AffectModel().fit(frame)
        >>> list(model.to_dict()["affect"]["contexts"])
        ['ann']
        """
        saved = file.Saved(
            self.seed, self.absence, self._latest, self.general, self._contexts, self.log
        )
        return file.describe(saved, arrays)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "AffectModel":
        """A model from the data that its file holds.

        Parameters
        ----------
        data
            What `to_dict` gave.

        Returns
        -------
        AffectModel
            The model, with every context.

        Raises
        ------
        UserModelError
            If the data is damaged, or of a later format.

        Examples
        --------
        >>> from usermodel.affect import AffectModel
        >>> frame = pd.DataFrame({"context": "ann", "label": ["calm"] * 20 + ["tense"] * 20})
        >>> frame["voice"] = ["soft"] * 20 + ["loud"] * 20
        >>> model = AffectModel().fit(frame)
        >>> AffectModel.from_dict(model.to_dict()).contexts
        ('ann',)
        """
        if isinstance(data.get("affect"), Mapping) and "ratings" in data["affect"]:
            from usermodel.affect.ratings.model import RatingsModel

            return RatingsModel._read(data)
        saved = file.read(data)
        model = cls(saved.seed, saved.absence, saved.log)
        model._latest, model._general, model._contexts = saved.latest, saved.general, saved.contexts
        if pool := saved.general.recipe.pool:
            model.measure = own_measure(pool.measure, model.states)
        return model

    def save(self, path: str | os.PathLike[str], *, without_classifier: bool = False) -> None:
        """Write every context to one file, which `usermodel.load` opens.

        Parameters
        ----------
        path
            A name that ends in `.yaml` or `.npz`. A file that is there is replaced.
        without_classifier
            A classifier of your own is code, which no file of ours holds. True saves the rest;
            keep `fitted_classifier` yourself, and set it on the loaded model.

        Raises
        ------
        UserModelError
            If the model is not fitted, the suffix is another, or a classifier would be lost.

        Examples
        --------
        >>> from usermodel.affect import AffectModel
        >>> frame = pd.DataFrame({"context": "ann", "label": ["calm"] * 20 + ["tense"] * 20})
        >>> frame["voice"] = ["soft"] * 20 + ["loud"] * 20
        >>> model = AffectModel().fit(frame)
        >>> model.save("affect.npz")
        """
        if self.fitted_classifier is not None and not without_classifier:
            raise UserModelError(
                "The model has a classifier of your own, which only pickle could store, and "
                "loading a pickle runs code. Pass without_classifier=True, store "
                "`fitted_classifier` yourself, and set it again on the loaded model."
            )
        save_data(self.to_dict, path)
