"""Settling what a variable's keys leave to other variables: a lag's states, and a term's arcs."""

from collections.abc import Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from math import prod

from usermodel.errors import listing, quote, suggest
from usermodel.model.limits import MAX_PARENTS, MAX_SHARES
from usermodel.model.past import OF_TREES
from usermodel.model.terms import PREVIOUS, SAME, Factor
from usermodel.model.validation import refuse
from usermodel.model.value_types import Categories, Numbers
from usermodel.model.variable import Variable

Variables = Mapping[str, Variable]


def sources_first(variables: Variables) -> list[str]:
    """The variables that derive from the past, each after any that it derives from."""
    graph = {
        name: (*each.past.sources, *(other for other in each.past.steps_on if other != name))
        for name, each in variables.items()
        if each.past
    }
    try:
        return [name for name in TopologicalSorter(graph).static_order() if name in graph]
    except CycleError as error:
        refuse(error.args[1][0], "it derives from itself. Derive it from a column.")


def with_inherited_states(variables: Variables) -> dict[str, Variable]:
    """A lag, a first value and fading counts have the states of their source.

    A lag's `missing` state comes first, so that it stays in place when the source gains states.
    """
    found = dict(variables)
    for name in sources_first(variables):
        variable, past = found[name], variables[name].past
        assert past
        for other in (*past.sources, *past.steps_on, *past.thins):
            if other not in variables:
                refuse(name, f"{quote(other)} is not a variable. {suggest(other, variables)}")
        # A rule can step on `every`, which is all that is empty by design.
        allowed = (None,) if past.rule == "every" else (None, "every")
        rules = {
            other: variables[other].past and variables[other].derive for other in past.steps_on
        }
        if "every" in rules.values() and len(rules) > 1:
            refuse(name, "a rule that steps on what `every` gives can step on nothing else.")
        if derived := [other for other, rule in rules.items() if rule not in allowed]:
            refuse(name, f"`steps_on` names what events carry, unlike {listing(derived)}.")
        for other in past.sources:
            _check_source(variable, found[other])
        _check_pace(variable, variables)
        if past.rule in OF_TREES and (variable.is_input or variable.bins is None):
            refuse(name, "trees give a cue with `bins`, since they read the event itself.")
        source = found.get(past.of)
        if source and source.discrete and past.rule in ("lag", "first", "recent"):
            states = source.states
            if states is not None and variable.missing not in (None, *states):
                states = (str(variable.missing), *states)
            found[name] = replace(variable, states=states)
        elif variable.discrete and variable.bins is None:
            found[name] = _as_number(variable)
    return found


def _as_number(variable: Variable) -> Variable:
    if not variable.is_input or variable.missing:
        refuse(variable.name, "it derives a number. Add `bins`, or a numeric `kind`.")
    return replace(variable, kind="number")


def _check_pace(variable: Variable, variables: Variables) -> None:
    past = variable.past
    if not past or past.rule != "every":
        return
    if not variable.is_input or variable.bins is not None:
        refuse(variable.name, "`every` gives an input, with no `bins`.")
    for other in (variables[name] for name in past.thins):
        if other.derive or other.lasting or not other.discrete:
            problem = "takes what is discrete, read from the log and lasts one event"
            refuse(variable.name, f"`thins` {problem}, unlike {quote(other.name)}.")


def _check_source(variable: Variable, source: Variable) -> None:
    name, past = variable.name, variable.past
    assert past
    if past.rule == "output":
        if not source.forest or past.size >= source.forest.outputs.shape[1]:
            refuse(name, f"{quote(source.name)} has no trees with an output {past.size}.")
    elif source.derive in OF_TREES:
        refuse(name, f"only `output` can read {quote(source.name)}, which trees give.")
    if source.known:
        refuse(name, f"{quote(source.name)} is known only afterwards, so it has no past to read.")
    takes = (
        Categories if past.rule in ("recent", "repeats") or past.counted else Categories | Numbers
    )
    if not isinstance(source.value_type, takes) or source.kind == "vector":
        held = source.value_type.name
        refuse(name, f"`{past.rule}` cannot read {quote(source.name)}, which holds {held}.")
    copies = past.rule in ("lag", "first") and source.discrete
    if copies and (variable.bins is not None or not variable.discrete):
        refuse(name, f"it has the states of {quote(source.name)}. Drop `bins` and `kind`.")
    any_number = variable.kind in ("discrete", "number", "gaussian", source.kind)
    if past.rule in ("lag", "first") and not any_number:
        refuse(
            name,
            f"a {variable.kind} variable cannot take every value of {quote(source.name)}. "
            "Make it gaussian, or add `bins`.",
        )
    for state in past.counted if source.states and source.otherwise is None else ():
        if source.names.find(state) is None and not source.is_input:
            hint = suggest(state, source.states or ())
            refuse(name, f"{quote(state)} is not a state of {quote(source.name)}. {hint}")


def with_arcs(variable: Variable, variables: Variables) -> Variable:
    """The variable with the `parents` and `previous` that its terms amount to."""
    factors = dict.fromkeys(
        each for term in (*variable.effects, *variable.mixture) for each in term
    )
    for factor in (*factors, *map(Factor, variable.gates)):
        if factor.name not in variables:
            problem = f"{quote(factor.name)} is not a variable. {suggest(factor.name, variables)}"
            refuse(variable.name, problem)
    (_check_mixture if variable.mixture else _check_effects)(variable, variables)
    modelled = [each for each in factors if not variables[each.name].is_input]
    if len(modelled) > MAX_PARENTS:
        refuse(variable.name, f"the limit is {MAX_PARENTS} variables in terms, other than inputs.")
    return replace(
        variable,
        parents=tuple(each.name for each in modelled if each.way != PREVIOUS),
        previous=tuple(each.name for each in modelled if each.way == PREVIOUS),
    )


def _has_states(variable: Variable) -> bool:
    return variable.is_input and variable.kind in ("discrete", "recent")


def _check_effects(variable: Variable, variables: Variables) -> None:
    name = variable.name
    for term in variable.effects:
        if sum(factor.way == SAME for factor in term) > 1:
            refuse(name, "a term can have only one `same`.")
        if prod(max(len(variables[factor.name].levels), 1) for factor in term) >= 2**62:
            refuse(name, f"the term {listing(term)} has too many combinations. Split it.")
        for factor in term:
            other, shown = variables[factor.name], quote(factor.name)
            if factor.way == SAME and not (_has_states(other) and variable.discrete):
                refuse(
                    name, f"`same` is for a discrete variable, and an input with states: {shown}."
                )
            if factor.way == PREVIOUS and other.is_input:
                refuse(name, f"{shown} is an input, so derive its lag instead of `previous`.")
            if factor.way == PREVIOUS and not variable.lasting:
                refuse(name, f"`previous` needs `lasts`. Add that, or derive a lag of {shown}.")
            if not (other.is_input or other.discrete):
                refuse(name, f"{shown} is {other.kind}. Make it an input, or cut it into `bins`.")


def _check_mixture(variable: Variable, variables: Variables) -> None:
    name = variable.name
    if any(len(term) > 1 for term in variable.mixture):
        refuse(name, "each term of a `mixture` is one input.")
    for (factor,) in variable.mixture:
        if not _has_states(variables[factor.name]):
            refuse(name, f"a `mixture` takes inputs with states, unlike {quote(factor.name)}.")
    if len(set(variable.gates)) < len(variable.gates):
        refuse(name, "`gates` names an input twice. Remove one.")
    for gate in (variables[each] for each in variable.gates):
        if not (gate.is_input and gate.discrete):
            refuse(name, f"`gates` are discrete inputs, unlike {quote(gate.name)}.")
    if prod(variable.mixture_shape(variables)) > MAX_SHARES:
        refuse(name, f"its `gates` have too many joint states; the limit is {MAX_SHARES:,} shares.")
