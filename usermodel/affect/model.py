"""The affect model: one HMM for each context, over shared transitions."""

import os
import warnings
from collections.abc import Iterable, Mapping
from copy import copy
from typing import Any

import numpy as np
import pyarrow as pa

from usermodel.affect import file, similar_contexts
from usermodel.affect.contexts import (
    METHODS,
    Context,
    adapted_context,
    beliefs,
    network_reading,
    rows_to_label,
)
from usermodel.affect.fit import train
from usermodel.affect.frame import LABEL, Recordings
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
from usermodel.events.log import Table
from usermodel.events.values import LogWarning, text_of
from usermodel.model.file.save import save_data
from usermodel.model.network import Network
from usermodel.model.schema import Adaptation

Descriptors = Mapping[str, Any]
_UNNAMED = "default"


class AffectModel:
    """Recognises a state such as arousal from cues, and adapts to a context from a few labels.

    A frame has the columns `context` and `label`, and may have `sequence` and `time`; every other
    column is a cue. For the cues in `absence`, an empty cell is evidence. `log` holds keys of
    a network's `log:`, such as `dates`, for reading frames.
    """

    def __init__(
        self, seed: int = 0, absence: str | Iterable[str] = (), log: Mapping[str, Any] | None = None
    ) -> None:
        check_count("seed", seed, least=0)
        self.seed, self.absence = seed, (absence,) if isinstance(absence, str) else tuple(absence)
        self.log = dict(log or {})
        self._general: Network | None = None
        self._contexts: dict[str, Context] = {}
        self._latest: str | None = None
        self._adapted_on: tuple[Recordings, str] | None = None

    def fit(
        self, frame: Table, descriptors: Mapping[str, Descriptors] | None = None
    ) -> "AffectModel":
        """Learn the transitions, the general model and each known context, and return this model.

        `descriptors` says, by context, what each is like, for `blend`.
        """
        known = Recordings(frame, self.log)
        rows = known.contexts(_UNNAMED)
        for name, each in (descriptors or {}).items():
            check_choice("a described context", text_of(name), rows)
            if not isinstance(each, Mapping):
                raise UserModelError(f"Describe {quote(name)} by a mapping, such as {{'age': 30}}.")
        described = {text_of(name): dict(each) for name, each in (descriptors or {}).items()}
        general, networks = train(known, rows, self.absence, self.seed)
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
        frame: Table,
        method: str = "auto",
        *,
        context: str | None = None,
        descriptors: Descriptors | None = None,
    ) -> "AffectModel":
        """A new model that also knows the frame's contexts, or the one named `context`.

        Most rows may lack a label. Each context starts from the general model, so adapting it
        again counts nothing twice.
        """
        check_choice("method", method, METHODS)
        new, adapted = Recordings(frame, self.log), self._copy()
        if not len(new.log):
            raise LogError(f"{new.log.name} has no rows to adapt to.")
        found = (
            new.contexts(_UNNAMED)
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

    def correct(self, row: int, label: Any) -> "AffectModel":
        """Adapt the latest context again, with this label at this position among its rows."""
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
        """A new model with a context that has no data, mixed from those with like descriptors."""
        described = {name: each for name, each in self._contexts.items() if each.descriptors}
        if not (described and descriptors):
            raise UserModelError("Blending needs descriptors, of this context and of known ones.")
        if text_of(context) in self._contexts and self._contexts[text_of(context)].profile:
            raise UserModelError(f"{quote(context)} is already fitted. Give the blend a new name.")
        weights = similar_contexts.similarities(
            descriptors, {k: v.descriptors for k, v in described.items()}
        )
        network = similar_contexts.blended(
            self.general, [each.network for each in described.values()], weights
        )
        blended = self._copy()
        blended._latest, blended._adapted_on = text_of(context), None
        blended._contexts[text_of(context)] = Context(network, {}, dict(descriptors))
        return blended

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

    def network_for(self, context: Any) -> Network:
        """A context's network, or the general one for an unknown context."""
        known = self._contexts.get(text_of(context))
        return known.network if known else self.general

    def reading(self, frame: Table) -> Network:
        """The network with which `replay` answers as `predict` does, for one context's frame."""
        rows = Recordings(frame, self.log)
        parts = list(self._parts(rows, None))
        if len(parts) != 1:
            raise UserModelError(
                f"{rows.log.name} has {len(parts)} contexts, each with its own network. Give the "
                "rows of one, or use `predict`."
            )
        return network_reading(parts[0][1], rows)

    @property
    def contexts(self) -> tuple[str, ...]:
        return tuple(self._contexts)

    @property
    def states(self) -> tuple[str, ...]:
        return self.general.states(LABEL)

    @property
    def transitions(self) -> np.ndarray:
        """P(next state | state), shared by every context."""
        return np.asarray(self.general[LABEL].transition)

    @property
    def adaptation(self) -> Adaptation | None:
        """How adapting the latest context went."""
        return self.network.adaptation

    def recognise(self, frame: Table) -> dict[str, float]:
        """The probability that these rows are from each known context, highest first."""
        known = {name: each.profile for name, each in self._contexts.items() if each.profile}
        return similar_contexts.likeness(
            similar_contexts.profile_of(self.general, Recordings(frame, self.log)), known
        )

    def _parts(
        self, frame: Recordings, context: str | None
    ) -> Iterable[tuple[np.ndarray, Network]]:
        if context is not None and text_of(context) not in (*self._contexts, "auto"):
            raise UserModelError(
                f"{quote(context)} is not a known context. {suggest(context, self._contexts)}"
            )
        found = frame.contexts(self._latest or _UNNAMED)
        if context is None and self._latest and not found.keys() & self._contexts.keys():
            problem = f"{listing(found)} are unknown contexts, and get the general model."
            warnings.warn(f"{problem} To use the adapted one, name it in `context`.", LogWarning, 3)
        for name, rows in found.items():
            recognised = context == "auto" and context not in self._contexts
            name = next(iter(self.recognise(frame.log[rows]))) if recognised else context or name
            yield rows, self.network_for(name)

    def predict_proba(
        self, frame: Table, mode: str = "smooth", *, context: str | None = None
    ) -> np.ndarray:
        """Probabilities (row, state), in the order of `states`. The column `label` is ignored.

        `mode` is "smooth", "filter" (causal) or "path" (Viterbi). Each row goes by its `context`
        column, or else by the context last adapted. `context` names another, or is "auto" to
        recognise it from the cues.
        """
        check_choice("mode", mode, ("smooth", "filter", "path"))
        rows = Recordings(frame, self.log)
        found = np.empty((len(rows.log), len(self.states)))
        for some, network in self._parts(rows, context) if len(found) else ():
            found[some] = beliefs(network, rows[some], mode)
        return found

    def predict(
        self, frame: Table, mode: str = "smooth", *, context: str | None = None
    ) -> np.ndarray:
        """A label for each row, by default by maximum posterior marginal. See `predict_proba`."""
        return file.labels_of(self.states)[
            self.predict_proba(frame, mode, context=context).argmax(axis=1)
        ]

    def suggest(self, frame: Table, count: int = 25) -> list[int]:
        """The positions of the unlabelled rows of one context that are most worth labelling."""
        check_count("count", count)
        rows = Recordings(frame, self.log)
        return rows_to_label(self.reading(rows.log), rows, count)

    _repr_html_ = shown_by("affect_html")

    def __repr__(self) -> str:
        if self._general is None:
            return "AffectModel (not fitted)"
        cues = len(self.general.variables) - 1
        states, count = ", ".join(self.states), len(self._contexts)
        head = f"AffectModel of {states} from {cues} cues, in {count} contexts"
        return head + (f"\n{self._latest}: {self.adaptation}" if self.adaptation else "")

    def to_dict(self, arrays: bool = False) -> dict[str, Any]:
        saved = file.Saved(
            self.seed, self.absence, self._latest, self.general, self._contexts, self.log
        )
        return file.describe(saved, arrays)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "AffectModel":
        saved = file.read(data)
        model = cls(saved.seed, saved.absence, saved.log)
        model._latest, model._general, model._contexts = saved.latest, saved.general, saved.contexts
        return model

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write every context to one `.yaml` or `.npz` file, which `usermodel.load` opens."""
        save_data(self.to_dict, path)
