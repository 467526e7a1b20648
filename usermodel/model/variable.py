"""One variable of a network."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from usermodel.model.forest import Forest
from usermodel.model.frozen import FrozenDict
from usermodel.model.meaning import Meaning
from usermodel.model.names import Names
from usermodel.model.past import Past
from usermodel.model.schema import NO_ENCODER
from usermodel.model.terms import SUPPORT_EDGES, Coefficients, SparseRows, Term
from usermodel.model.text import SCRIPT, is_phrase
from usermodel.model.value_types import CATCH_ALL as CATCH_ALL
from usermodel.model.value_types import ValueType

REPORTED_ROLES = ("goal", "profile", "context", "affect")
EVIDENCE_ROLES = ("action", "cue")
OVERALL = ":overall"  # among a mixture's pairs, the one row that counts every value
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


@dataclass(frozen=True, eq=False, repr=False)
class Variable:
    """A variable, with one field for each key of the network file.

    `table` has axes (*parents, row) and `transition` has (*previous, *parents, row); a row holds
    the states' probabilities, or the parameters of another kind. What `fit` has yet to find is
    None. `auto` names the settings that `fit` finds, and `counts` holds the events behind each
    row of a fitted table. `lineage` tells one fit's clusters from another's. `users` is the most
    that a log behind `vocabulary` had, and its last `provisional` tokens may be one person's.
    Where `column` is a list, `fallbacks` holds all but its first. A text's `meaning` is what `fit`
    made of its parent's descriptions and of its `encoder`.

    A variable with `effects` has `coefficients` in place of tables, and its `parents` and
    `previous` are the modelled variables in its terms. One with a `mixture` has counts of `pairs`
    and its terms' `shares`. An input has no distribution, only its values' `shares`, or the
    `centre` and `spread` by which its numbers are standardised.
    """

    name: str
    role: str
    kind: str = "discrete"
    states: tuple[str, ...] | None = None
    parents: tuple[str, ...] = ()
    table: np.ndarray | None = None
    lasts: str = "event"
    per: str | None = None
    previous: tuple[str, ...] = ()
    transition: np.ndarray | None = None
    keep: float | None = 1.0
    half_life: float | None = np.inf
    steps_on: tuple[str, ...] = ()
    weight: float | None = 1.0
    auto: tuple[str, ...] = ()
    otherwise: str | None = None
    missing: str | None = None
    bins: tuple[float, ...] | int | None = None
    calibrate: str | None = None
    bias: tuple[float, ...] | None = None
    range: tuple[float, float] | None = None
    column: str | None = None
    fallbacks: tuple[str, ...] = ()
    derive: str | None = None
    known: str | None = None
    strength: float | None = None
    fixed: tuple[str, ...] = ()
    describe: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    encoder: str | None = None
    split: str = SCRIPT
    vocabulary: tuple[str, ...] = ()
    provisional: int = 0
    users: int = 0
    lineage: str | None = None
    counts: Mapping[str, np.ndarray] = field(default_factory=dict)
    past: Past | None = None
    effects: tuple[Term, ...] = ()
    coefficients: Coefficients | None = None
    mixture: tuple[Term, ...] = ()
    gates: tuple[str, ...] = ()
    pairs: Mapping[str, SparseRows] = field(default_factory=dict)
    shares: np.ndarray | None = None
    centre: tuple[float, ...] = ()
    spread: tuple[float, ...] = ()
    forest: Forest | None = None
    meaning: Meaning | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "counts", FrozenDict(self.counts))
        object.__setattr__(self, "describe", FrozenDict(self.describe))
        object.__setattr__(self, "pairs", FrozenDict(self.pairs))
        sparse = (array for rows in self.pairs.values() for array in rows)
        tables = (self.table, self.transition, self.shares, *self.counts.values())
        for array in (*tables, *sparse, *(self.forest or ())):
            if array is not None:
                array.flags.writeable = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()  # a copied or unpickled array is writeable again

    def __repr__(self) -> str:
        size = f"{self.size} states" if self.states else self.kind
        given = [*(f"previous {name}" for name in self.previous), *self.parents, *self.inputs]
        lasts = f", lasts a {self.lasts}" if self.lasting else ""
        lasts += f", per {self.per}" if self.per else ""
        size += ", described" * bool(self.describe)
        size += f", encoded by {self.encoder}" * bool(self.encoder_name)
        derived = f", {self.past}" if self.past else ", a wait" * self.waits
        link = "effects of" if self.effects else "a mixture of" if self.mixture else "given"
        if terms := self.effects or self.mixture:
            given = [" \N{MULTIPLICATION SIGN} ".join(map(str, term)) for term in terms]
            given += [f"gated by {' and '.join(self.gates)}"] * bool(self.gates)
        return f"{self.name} ({self.role}, {size}{lasts}{derived})" + (
            f" {link} {', '.join(given)}" if given else ""
        )

    @property
    def discrete(self) -> bool:
        return self.kind == "discrete"

    @property
    def is_input(self) -> bool:
        return self.role == "input"

    @property
    def encoder_name(self) -> str | None:
        """The `encoder`, unless there is none or the light form was chosen."""
        return None if self.encoder == NO_ENCODER else self.encoder

    @property
    def from_time(self) -> bool:
        """Whether it derives from the event's time, rather than from the past or from nothing."""
        return bool(self.derive) and not self.past

    @property
    def waits(self) -> bool:
        """Whether it is the time until the user's next event, which is known only then."""
        return self.derive == "wait"

    @property
    def needs_time(self) -> bool:
        timed = self.from_time and self.derive != "time"  # which is empty if there is none
        return timed or self.half_life != np.inf or bool(self.past and self.past.needs_time)

    @property
    def needs_sessions(self) -> bool:
        return self.lasts == "session" or bool(self.past and self.past.over == "session")

    @property
    def inputs(self) -> tuple[str, ...]:
        """The inputs that its terms and gates name."""
        named = (factor.name for term in (*self.effects, *self.mixture) for factor in term)
        modelled = (*self.parents, *self.previous)
        return tuple(name for name in dict.fromkeys((*named, *self.gates)) if name not in modelled)

    @cached_property
    def levels(self) -> tuple[str, ...]:
        """What has weights in a term: states, tokens, or a vector's places. A number has none."""
        if self.kind == "vector":
            return tuple(map(str, range(len(self.centre))))
        return self.states or self.vocabulary

    @property
    def table_or_shares(self) -> np.ndarray | None:
        """The table; or what stands in for an input that is empty, which at first is uniform."""
        if not self.is_input:
            return self.table
        return np.full(self.size, 1 / self.size) if self.shares is None else self.shares

    def mixture_shape(self, variables: Mapping[str, "Variable"]) -> tuple[int, int]:
        """The contexts and the terms of a mixture's `shares`. Each gate may also be empty."""
        gated = prod(variables[gate].size + 1 for gate in self.gates)
        return gated * (len(SUPPORT_EDGES) + 1), len(self.mixture) + 1

    @property
    def size(self) -> int:
        """The number of states; 1 while they are unknown."""
        return len(self.states) if self.states else 1

    @property
    def lasting(self) -> bool:
        return self.lasts != "event"

    @property
    def forgets(self) -> bool:
        """Whether the value can be drawn afresh from `table` during its lifetime."""
        learnt = "keep" in self.auto or "half_life" in self.auto
        return learnt or self.keep != 1 or self.half_life != np.inf

    @property
    def unchanging(self) -> bool:
        return self.lasting and not self.previous and not self.forgets

    @property
    def remembers(self) -> tuple[str, ...]:
        """The variables whose values at the previous event this one may need."""
        if not self.lasting:
            return ()
        holds = not self.previous or bool(self.steps_on or self.per)
        return tuple(dict.fromkeys(self.previous + (self.name,) * holds))

    @property
    def parts(self) -> tuple[str, ...]:
        """The names of the tables that this variable has."""
        if self.effects or self.mixture or self.is_input:
            return ()
        return ("table", "transition") if self.previous else ("table",)

    def given(self, part: str) -> tuple[str, ...]:
        """The variables that index the rows of `table` or `transition`."""
        return self.previous + self.parents if part == "transition" else self.parents

    @property
    def has_numbers(self) -> bool:
        """Whether its distribution, or an input's shares, were written or fitted."""
        return any(each is not None for each in (self.table, self.coefficients, self.shares))

    @property
    def unknowns(self) -> list[str]:
        """The keys that `fit` must fill before the variable can be used."""
        keys = [*self.parts, "keep", "half_life", "weight"]
        keys += ["coefficients"] * bool(self.effects) + ["shares"] * bool(self.mixture)
        found = [key for key in keys if getattr(self, key) is None]
        encoded = self.meaning and len(self.meaning.probe)
        found += ["meaning"] * bool(self.encoder_name and not encoded)
        return found + ["bins"] * isinstance(self.bins, int)

    @cached_property
    def value_type(self) -> ValueType:
        """What the values are, whatever their distribution."""
        from usermodel.model.kinds import value_type_of  # the kinds import this module

        return value_type_of(self.kind, self.bins is not None)

    @cached_property
    def names(self) -> Names:
        return Names(self.states or ())

    @cached_property
    def word_numbers(self) -> Mapping[str, int]:
        return FrozenDict({word: number for number, word in enumerate(self.vocabulary)})

    @cached_property
    def phrases(self) -> tuple[str, ...]:
        return tuple(filter(is_phrase, self.vocabulary))
