"""Checks on a network's structure. Each error names the variable and the mend."""

from collections import Counter
from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import NoReturn

from usermodel.errors import NetworkError, listing, quote, suggest
from usermodel.model.kinds import INPUT_KINDS, KINDS, value_type_of
from usermodel.model.kinds.numeric import Numeric
from usermodel.model.limits import MAX_KEYS, MAX_PARENTS
from usermodel.model.names import loosen
from usermodel.model.schema import VariableKeys
from usermodel.model.value_types import Text
from usermodel.model.variable import EVIDENCE_ROLES, Variable

RESERVED = ("user", "session", "time", "log_likelihood")
_MEMORY_KEYS = ("per", "previous", "transition", "keep", "half_life", "steps_on")
_TABLE_KEYS = ("parents", "table", "previous", "transition", "strength")
_MODEL_KEYS = (*_TABLE_KEYS, "effects", "mixture", "lasts", "weight", "bias", "known", "fixed")
_DISCRETE_KEYS = ("states", "otherwise", "missing", "bins", "bias")


def place_of(name: str) -> str:
    return f"variable {quote(name)}"


def refuse(name: str, problem: str) -> NoReturn:
    raise NetworkError(f"{place_of(name)}: {problem}")


def _repeated(names: Iterable[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if count > 1), None)


def check_keys(name: str, keys: VariableKeys) -> None:
    """Refuse keys that contradict each other, or that could have no effect."""
    given = keys.model_fields_set
    if name in RESERVED or ":" in name:
        refuse(name, f'a name may not hold ":" or be one of {", ".join(RESERVED)}. Rename it.')
    for key in _MEMORY_KEYS:
        if keys.lasts == "event" and (
            (key in given and getattr(keys, key) not in ((), None)) or key in keys.auto
        ):
            refuse(
                name,
                f"`{key}` has no effect on a variable that lasts one event. "
                "Add `lasts: session` or `lasts: user`.",
            )
    if keys.transition is not None and not keys.previous:
        refuse(name, f"`transition` needs `previous`. Add `previous: [{name}]`.")
    if keys.previous and keys.keep == 0:
        refuse(name, "`previous` has no effect with `keep: 0`. Raise `keep` or drop `previous`.")
    if len(keys.previous) + len(keys.parents) > MAX_PARENTS:
        refuse(name, f"the limit is {MAX_PARENTS} parents, counting those in `previous`.")
    _check_terms(name, keys)
    _check_input(name, keys)
    _check_wait(name, keys)
    _check_fixed(name, keys)
    _check_kind(name, keys)


def _refuse_keys(name: str, keys: VariableKeys, unwanted: Iterable[str], why: str) -> None:
    for key in unwanted:
        if key in keys.model_fields_set:
            refuse(name, f"`{key}` {why}. Drop it.")


def _check_terms(name: str, keys: VariableKeys) -> None:
    if keys.effects is None:
        _refuse_keys(name, keys, ("coefficients", "shrinkage", "sd"), "goes with `effects`")
    else:
        _refuse_keys(name, keys, (*_TABLE_KEYS, "mixture"), "cannot stand beside `effects`")
        kind = KINDS.get(keys.kind)
        has_link = isinstance(kind, Numeric) and type(kind).rows_for is not Numeric.rows_for
        if not (keys.kind == "discrete" or has_link):
            refuse(name, f"a {keys.kind} variable takes no `effects`. Give it `parents`.")
        if not (kind and "sd" in kind.parameters):
            _refuse_keys(name, keys, ["sd"], f"is no parameter of a {keys.kind} variable")
    if keys.mixture is None:
        _refuse_keys(name, keys, ("gates", "pairs"), "goes with `mixture`")
    else:
        _refuse_keys(name, keys, (*_TABLE_KEYS, "lasts", "bias"), "cannot stand beside `mixture`")
        if keys.kind != "discrete" or keys.role not in EVIDENCE_ROLES:
            refuse(name, "a `mixture` is for a discrete action or cue.")
    if keys.effects in ([], ()) or keys.mixture in ([], ()):
        refuse(name, "it lists no terms. Add some, or drop the key.")


def _check_input(name: str, keys: VariableKeys) -> None:
    if keys.role == "input":
        _refuse_keys(name, keys, _MODEL_KEYS, "has no effect on an input, which is never modelled")
        if keys.kind not in ("discrete", "words", *INPUT_KINDS):
            refuse(
                name, f"an input has no distribution. For {keys.kind} values, use `kind: number`."
            )
    elif keys.kind in INPUT_KINDS:
        refuse(name, f"`{keys.kind}` is for inputs. Give it `role: input`, or another kind.")
    elif keys.mixture is None:
        _refuse_keys(name, keys, ["shares"], "is for inputs and mixtures")
    if keys.kind not in ("number", "vector") and not isinstance(keys.derive, dict):
        _refuse_keys(name, keys, ("centre", "spread"), "is for numbers and vectors")
    if keys.kind != "vector":
        _refuse_keys(name, keys, ["dimensions"], "is for `kind: vector`")
    size = keys.dimensions or (len(keys.centre) if keys.kind == "vector" else 1)
    if {len(keys.centre), len(keys.spread)} - {0, size}:
        refuse(name, f"`centre` and `spread` must each have {size} numbers.")
    if isinstance(keys.derive, dict):
        unwanted = ("lasts", "otherwise", "range", "known")
        _refuse_keys(name, keys, unwanted, "has no effect on what derives from the past")
        if isinstance(keys.bins, int):
            refuse(name, "what derives from the past needs its `bins` as edges, such as [1, 3].")
        if keys.bins is None:
            _refuse_keys(name, keys, ["states"], "come from what it derives from")


def _check_wait(name: str, keys: VariableKeys) -> None:
    if keys.derive != "wait":
        return
    if keys.role != "cue":
        refuse(name, "a wait is a cue. For the time before an event, use `derive: gap`.")
    if keys.bins is None or (isinstance(keys.bins, tuple) and keys.bins[0] <= 0):
        refuse(name, "a wait needs `bins`, in seconds above 0, such as [10, 60, 300].")
    _refuse_keys(name, keys, ["effects", "mixture"], "is not for a wait, which takes `parents`")
    unwanted = ("lasts", "missing", "otherwise", "range", "known", "bias")
    _refuse_keys(name, keys, unwanted, "has no effect on a wait")


def _check_fixed(name: str, keys: VariableKeys) -> None:
    parameters = KINDS[keys.kind].parameters if keys.kind in KINDS else ()
    written = dict.fromkeys(("table", *parameters), keys.table is not None)
    written["transition"] = keys.transition is not None
    written["effects"] = keys.coefficients is not None
    written["all"] = any(written.values())
    for held in keys.fixed:
        if held not in written:
            refuse(
                name,
                f"`fixed` names {quote(held)}, which a {keys.kind} row does not have. "
                f"Choose from {listing(('table', *parameters))}.",
            )
        if not written[held]:
            refuse(name, "`fixed` holds numbers that are not written. Write them, or drop it.")


def _check_kind(name: str, keys: VariableKeys) -> None:
    if keys.kind != "discrete":
        for key in _DISCRETE_KEYS:
            if key in keys.model_fields_set:
                refuse(name, f"`{key}` is for discrete variables, not {keys.kind}. Drop one.")
        if keys.lasts != "event":
            refuse(name, f"a {keys.kind} variable lasts one event. Drop `lasts`, or use `bins`.")
    value_type = value_type_of(keys.kind, keys.bins is not None)
    numeric, text = value_type.numeric, isinstance(value_type, Text)
    if (keys.vocabulary or keys.split) and not text:
        refuse(name, f"`{'split' if keys.split else 'vocabulary'}` is for `kind: words`.")
    if keys.kind != "words" or keys.role == "input":
        _refuse_keys(name, keys, ("encoder", "meaning"), "is for a cue with `kind: words`")
    if keys.kind != "discrete" or keys.role == "input" or keys.derive or keys.bins:
        _refuse_keys(name, keys, ["describe"], "is for a goal, or another variable with states")
    if keys.range is not None and not numeric:
        refuse(name, "`range` is for numbers. Add `bins` or a numeric `kind`.")
    if keys.range is not None and not keys.range[0] <= keys.range[1]:
        refuse(name, "`range` must be [lowest, highest].")
    if keys.derive and (text or keys.kind == "vector" or (keys.derive == "gap" and not numeric)):
        refuse(name, "`derive` gives a number. Add `bins` or a numeric `kind`.")
    if keys.derive == "time" and (keys.role, keys.kind) != ("input", "number"):
        refuse(name, "the time is for an input. Give it `role: input` and `kind: number`.")
    if (keys.forest is not None) != (isinstance(keys.derive, dict) and "trees" in keys.derive):
        refuse(name, "`forest` and `derive: {trees: ...}` go together.")
    if keys.calibrate and (keys.bins is None or keys.derive):
        refuse(name, "`calibrate` moves the edges of `bins`, for a column. Add `bins`.")
    if keys.derive and keys.column:
        refuse(name, "it is read from `column` or made by `derive`, not both. Drop one.")
    if isinstance(keys.bins, tuple) and any(low >= high for low, high in pairwise(keys.bins)):
        refuse(name, "the edges in `bins` must rise. Sort them and drop repeats.")


def check_states(variable: Variable) -> None:
    """Refuse repeated states, and keys that name a state which is not there."""
    name, states = variable.name, variable.states
    if (twice := _repeated(variable.vocabulary)) is not None:
        refuse(name, f"{quote(twice)} is in the vocabulary twice. Remove one.")
    if states is None:
        return
    if (twice := _repeated(states)) is not None:
        refuse(name, f"the state {quote(twice)} is listed twice. Remove one.")
    if "*" in states:
        refuse(name, '"*" stands for all unlisted states, so it cannot be one. Rename it.')
    for key in ("otherwise", "missing"):
        state = getattr(variable, key)
        if state is not None and variable.names.find(state) is None:
            refuse(name, f"`{key}` names {quote(state)}, not a state. {suggest(state, states)}")
    if variable.bins is not None:
        count = variable.bins if isinstance(variable.bins, int) else len(variable.bins) + 1
        if len(states) != count and states[count:] != (variable.missing,):
            refuse(
                name,
                f"`bins` makes {count} states, but {len(states)} are listed. "
                "List one for each bin, and then the `missing` state if it is not among them.",
            )


def check_arcs(variables: Mapping[str, Variable]) -> None:
    """Refuse unknown or unfit parents, and cycles."""
    needed = {name for each in variables.values() for name in (*each.parents, *each.previous)}
    for name, variable in variables.items():
        for key in ("parents", "previous", "steps_on"):
            _check_named(variable, key, variables)
        if variable.mixture and name in needed:
            refuse(name, "a `mixture` is for a leaf. Let others depend on its lag instead.")
        if variable.per:
            _check_per(variable, variables)
        read = (*variable.parents, *variable.previous, *variable.steps_on)
        read += variable.past.sources + variable.past.steps_on if variable.past else ()
        if waits := [other for other in read if other in variables and variables[other].waits]:
            refuse(
                name,
                f"{quote(waits[0])} is not known until the next event, so nothing can depend on "
                "it. For the time before an event, use `derive: gap`.",
            )
        if variable.weight != 1 and (name in needed or variable.lasting):
            refuse(name, "`weight` is for leaves that last one event. Drop it.")
        if variable.weight != 1 and variable.bias:
            refuse(name, "`bias` is for a hidden variable, and `weight` for a leaf. Drop one.")
        learnt = name in variable.previous and {"transition", "effects"}.isdisjoint(variable.fixed)
        if "keep" in variable.auto and learnt:
            refuse(
                name,
                "`keep: auto` cannot be told apart from a transition that fit also learns. "
                "Drop `keep`, give it a number, or write the transition and mark it `fixed`.",
            )
        for source in (variables[other] for other in variable.previous):
            if source.is_input:
                refuse(
                    name, f"{quote(source.name)} is an input. Derive its lag as a parent instead."
                )
            if variable.per:
                _check_previous_of_copy(variable, source)
            elif variable.lasts == "session" and source.lasts == "user" and not source.unchanging:
                refuse(
                    name,
                    f"it lasts a session, so `previous` may not name {quote(source.name)}, which "
                    "changes over the user's other sessions. Name that in `parents` instead.",
                )
    parents_first(variables)


def _check_per(variable: Variable, variables: Mapping[str, Variable]) -> None:
    name, key = variable.name, variables.get(str(variable.per))
    if key is None:
        hint = suggest(variable.per, variables)
        refuse(name, f"`per` names {quote(variable.per)}, which is not a variable. {hint}")
    if not (key.is_input and key.discrete) or key.derive or key.bins is not None:
        refuse(
            name,
            f"`per` names {quote(key.name)}, but it takes a discrete input that is read from the "
            "log, with no `bins` or `derive`.",
        )
    if len({(each.per, each.lasts) for each in variables.values() if each.per}) > MAX_KEYS:
        refuse(name, f"the limit is {MAX_KEYS} pairs of `per` and `lasts` in a network.")


def _check_previous_of_copy(variable: Variable, source: Variable) -> None:
    same_copy = (source.per, source.lasts) == (variable.per, variable.lasts)
    lifelong = source.unchanging and not source.per and source.lasts in ("user", variable.lasts)
    if source.lasting and not (same_copy or lifelong):
        refuse(
            variable.name,
            f"it has a copy for each {quote(variable.per)}, so `previous` may not name "
            f"{quote(source.name)}, which changes between that copy's events. Name that in "
            "`parents` instead.",
        )


def _check_named(variable: Variable, key: str, variables: Mapping[str, Variable]) -> None:
    names = getattr(variable, key)
    if (twice := _repeated(names)) is not None:
        refuse(variable.name, f"`{key}` names {quote(twice)} twice. Remove one.")
    for name in names:
        if name not in variables:
            problem = f"`{key}` names {quote(name)}, which is not a variable."
            refuse(variable.name, f"{problem} {suggest(name, variables)}")
        if key != "steps_on" and variables[name].kind in ("recent", "vector"):
            refuse(variable.name, f"{quote(name)} cannot be a parent. Name it in `effects`.")
        if key != "steps_on" and not variables[name].discrete:
            refuse(
                variable.name,
                f"`{key}` names {quote(name)}, which is {variables[name].kind}, but only discrete "
                "variables can be parents. Cut it into states with `bins`.",
            )


def parents_first(variables: Mapping[str, Variable]) -> tuple[str, ...]:
    """The names in an order that puts each variable after its parents."""
    sorter = TopologicalSorter({name: each.parents for name, each in variables.items()})
    try:
        return tuple(sorter.static_order())
    except CycleError as error:
        cycle = error.args[1]
        refuse(
            cycle[0],
            f"its parents form a cycle: {' -> '.join(cycle)}. "
            "Remove an arc, or move it to `previous`.",
        )


def check_fallbacks(variables: Mapping[str, Variable]) -> None:
    """A column that has fallbacks is filled from them, so all that read it must mean the same."""
    for filled in (each for each in variables.values() if each.fallbacks):
        for other in (each for each in variables.values() if not each.derive):
            columns = [loosen(each) for each in (other.column or other.name, *other.fallbacks)]
            own = [loosen(each) for each in (str(filled.column), *filled.fallbacks)]
            if own[0] in columns and own != columns:
                refuse(
                    other.name,
                    f"it reads {quote(filled.column)}, which {quote(filled.name)} fills from "
                    f"{listing(filled.fallbacks)}. Give both the same list as their `column`.",
                )
