"""Deriving variables from a user's past, for a log and for one event alike."""

from array import array
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from math import inf, log, nan
from typing import Any

import numpy as np

from usermodel.engine.evidence import ABSENT, Evidence
from usermodel.engine.kernels import past as kernels
from usermodel.engine.kernels.forest import forest_outputs
from usermodel.model.forgetting import Rates
from usermodel.model.past import EVERY_EVENT, OF_TREES, Past
from usermodel.model.value_types import Bags
from usermodel.model.variable import Variable

_RULES = ("lag", "first", "recent", "count", "repeats", "mean", "every")
_KINDS = {rule: number for number, rule in enumerate(_RULES)}
NO_LINKS, _FIRST_ROW = np.empty((0, 2), np.int32), np.zeros(1, np.int64)


def _floats_for(past: Past) -> int:
    if past.rule in OF_TREES:
        return 0
    return kernels.floats_for(_KINDS[past.rule], past.size, past.within < inf, len(past.thins))


def spans_of(pasts: Sequence[tuple[str, Past]]) -> tuple[dict[str, slice], int, int]:
    """Each variable's floats in a past; and the length of the user's part, and of the whole."""
    spans, end, user_size = {}, 0, 0
    for name, past in sorted(pasts, key=lambda each: each[1].over != "user"):
        start, end = end, end + _floats_for(past)
        spans[name], user_size = slice(start, end), end if past.over == "user" else user_size
    return spans, user_size, end


def with_derived(pasts: Sequence[tuple[str, Past]], names: Collection[str]) -> set[str]:
    """These variables, and all that derive from them."""
    found = set(names)
    for name, past in pasts:
        if found.intersection(past.sources):
            found.add(name)
    return found


def carried_over(part: np.ndarray, past: Past, codes: np.ndarray) -> np.ndarray:
    """One variable's floats, with its source's new `codes`, which end with that of no state."""
    part = part.copy()
    values = part[1::2] if past.rule == "recent" else part
    new = codes[np.where((values >= 0) & (values < len(codes)), values, -1).astype(int)]
    values[:] = np.where(new >= 0, new, nan)
    if past.rule == "recent":
        places = part[1:].reshape(-1, 2)
        places[:] = places[np.argsort(np.isnan(values), kind="stable")]
    return part


def described(part: np.ndarray, past: Past, states: Sequence[str]) -> Any:
    """One variable's floats as plain data: values, latest first; counts by value; or times."""

    def value(number: float) -> Any:
        named = states and past.keeps_values and 0 <= number < len(states)
        return states[int(number)] if named else number if abs(number) < inf else None

    if past.rule == "recent":
        places = part[1:].reshape(-1, 2)
        return {str(value(code)): count for code, count in places.tolist() if count < inf}
    if past.rule == "mean":
        return value(float(part[1]))
    if past.rule == "count" and past.within < inf:
        return part[1:][np.isfinite(part[1:])].tolist()
    return list(map(value, part.tolist()))


class Pasts:
    """The rules of a network's variables that derive from the past, sources first."""

    def __init__(
        self, variables: Mapping[str, Variable], order: Sequence[tuple[str, Past]]
    ) -> None:
        self.variables, self.derived = variables, [variables[name] for name, _ in order]
        self.order = order
        spans, self.user_size, self.size = spans_of(order)
        named = (each for name, past in order for each in (*past.sources, *past.thins, name))
        self.columns = {name: column for column, name in enumerate(dict.fromkeys(named))}
        # After those comes a column for each `steps_on`, which says whether an event carries any.
        triggers = dict.fromkeys(past.steps_on for _, past in order if past.steps_on)
        self._triggers = {names: column for column, names in enumerate(triggers, len(self.columns))}
        self._steps = dict(self._triggers)
        for names in triggers:  # what `every` gives is such a column itself
            if paces := [name for name in names if variables[name].past]:
                self._steps[names] = self.columns[paces[0]]
        self._thinned = [variables[name] for _, past in order for name in past.thins]
        self._of_trees = [(variables[k], past) for k, past in order if past.rule in OF_TREES]
        self._tree_columns = {
            name: np.array([self.columns.get(each, -1) for each in past.among])
            for name, past in order
            if past.rule == "trees"
        }
        self.bags = [variable.name for variable in self.derived if variable.kind == "recent"]
        numbers: list[float] = []
        rules = [
            self._rule(variables[name], past, spans[name], numbers)
            for name, past in order
            if past.rule not in OF_TREES
        ]
        self._rules, self._numbers = np.array(rules, kernels.RULE), np.array(numbers, float)
        self.blank = np.full(self.size, nan).tobytes()
        place = {name: number for number, name in enumerate(variables)}
        self._read = [
            (column, place[name], variables[name].discrete)
            for name, column in self.columns.items()
            if not variables[name].past
        ]
        self._carriers = [[place[name] for name in names] for names in self._triggers]
        self._written = [(each, place[each.name], self.columns[each.name]) for each in self.derived]
        self._emptiable = [(place[each.name], self.columns[each.name]) for each in self._thinned]

    def _rule(self, variable: Variable, past: Past, span: slice, numbers: list[float]) -> tuple:
        source, start = self.variables.get(past.of), len(numbers)
        if source:
            found = map(source.names.find, past.counted)
            numbers += [-2 if code is None else code for code in found]  # -2 matches no value
        numbers += [self.columns[name] for name in past.thins]
        edges = len(numbers)
        numbers += variable.bins if isinstance(variable.bins, tuple) else ()
        missing = variable.names.find(variable.missing) if variable.missing is not None else None
        inherits = source and source.discrete and past.rule in ("lag", "first")
        return (
            _KINDS[past.rule],
            self.columns[variable.name],
            -1 if past.of == EVERY_EVENT else self.columns[past.of],
            self._steps.get(past.steps_on, -1),
            span.start,
            past.size,
            not variable.is_input and past.rule != "lag",
            variable.is_input,
            start,
            edges,
            len(numbers),
            variable.size - source.size if source and inherits else 0,
            self.bags.index(variable.name) if past.rule == "recent" else -1,
            nan if missing is None else missing,
            -log(past.keep),
            Rates.per_second_for(past.half_life),
            past.cap,
            past.within,
        )

    def _apply_trees(self, values: np.ndarray) -> None:
        """Fill the columns of `values` (event, column) that trees give, once the rest are known."""
        found: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        for variable, past in self._of_trees:
            if variable.forest:
                events = np.arange(len(values))
                if past.steps_on:
                    events = events[values[:, self._steps[past.steps_on]] > 0]
                columns = self._tree_columns[variable.name]
                read = np.where(columns >= 0, values[events[:, None], columns], nan)
                found[variable.name] = events, forest_outputs(variable.forest, read)
            events, outputs = found[variable.name if variable.forest else past.of]
            output = outputs[:, 0 if variable.forest else past.size]
            codes = np.searchsorted(np.asarray(variable.bins), output, side="right")
            values[events, self.columns[variable.name]] = codes

    def derive(
        self,
        evidence: Evidence,
        links: np.ndarray,
        pasts: np.ndarray | None = None,
        kept: np.ndarray | None = None,
        counted: np.ndarray | None = None,
    ) -> Evidence:
        """The evidence with the derived variables. The other arguments are those of `follow`."""
        if not self.derived:
            return evidence
        count = len(evidence)
        values = np.full((count, len(self.columns) + len(self._triggers)), nan)
        for names, column in self._triggers.items():
            carried = [evidence.present(self.variables[name]) for name in names]
            carried += [
                ~np.isnan(evidence.soft[name][:, 0]) for name in {*names} & {*evidence.soft}
            ]
            values[:, column] = np.any(carried, axis=0)
        for name, column in self.columns.items():
            if name in evidence.values and not self.variables[name].past:
                present = evidence.present(self.variables[name])
                values[:, column] = np.where(present, evidence.values[name], nan)
        offsets, levels, amounts = kernels.follow(
            self._rules,
            self._numbers,
            values,
            np.zeros(count) if evidence.times is None else np.ascontiguousarray(evidence.times),
            np.ascontiguousarray(links, np.int32),
            np.ones(count, bool) if counted is None else counted,
            self.user_size,
            np.empty((0, self.size)) if pasts is None else pasts,
            np.full(count, -1) if kept is None else kept,
        )
        self._apply_trees(values)
        found, emptied, step = (
            dict(evidence.values),
            with_derived(self.order, evidence.hidden),
            len(self.bags),
        )
        for variable in (each for each in self.derived if each.name not in emptied):
            found[variable.name] = numbers = values[:, self.columns[variable.name]]
            if variable.name in self.bags:
                bag = self.bags.index(variable.name)
                spans = offsets[bag:-1:step], offsets[bag + 1 :: step]
                found[variable.name] = Bags(*spans, levels, amounts)
            elif variable.discrete:
                known = (numbers >= 0) & (numbers < variable.size)
                found[variable.name] = np.where(known, numbers, ABSENT).astype(np.int32)
        for name in (each.name for each in self._thinned if each.name in found):
            found[name] = np.where(np.isnan(values[:, self.columns[name]]), ABSENT, found[name])
        return replace(evidence, values=found)

    def step(
        self,
        codes: "array[int]",
        others: dict[int, Any],
        time: float,
        user: bytes,
        session: bytes,
        emptied: Collection[str] = (),
        inputs_only: bool = False,
        counted: bool = True,
    ) -> bytes:
        """Add one event's derived values to its `codes` and `others`, and return its past.

        `user` and `session` are the pasts at the two previous events, or empty.
        """
        cut = 8 * self.user_size
        past = bytearray((user or self.blank)[:cut] + (session or self.blank)[cut:])
        row = [nan] * len(self.columns)
        for column, number, discrete in self._read:
            if codes[number] >= 0:
                row[column] = codes[number] if discrete else others[number]
        for carriers in self._carriers:  # an unseen event is taken to carry them
            row.append(inputs_only or any(codes[number] != ABSENT for number in carriers))
        values = np.array([row], float)
        offsets, levels, amounts = (
            each.tolist()
            for each in kernels.follow(
                self._rules,
                self._numbers,
                values,
                np.array([time], float),
                NO_LINKS,
                np.array([counted]),
                self.user_size,
                np.frombuffer(past).reshape(1, self.size),
                _FIRST_ROW,
            )
        )
        self._apply_trees(values)
        row, bag = values[0].tolist(), 0
        for number, column in self._emptiable:
            if codes[number] >= 0 and counted and row[column] != row[column]:
                codes[number] = ABSENT
        for variable, number, column in self._written:
            codes[number], value = ABSENT, row[column]
            if variable.kind == "recent":
                span, bag = slice(offsets[bag], offsets[bag + 1]), bag + 1
                value = levels[span], amounts[span]
            if variable.name in emptied or (inputs_only and not variable.is_input):
                continue
            if variable.discrete:
                codes[number] = int(value) if 0 <= value < variable.size else ABSENT
            elif value == value:
                codes[number], others[number] = 0, value
        return bytes(past)
