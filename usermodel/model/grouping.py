"""Which variables a belief holds together, and which of them a paused belief stays linked to."""

import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

from usermodel.errors import NetworkError, listing, quote, suggest
from usermodel.model.elimination import NOW, USER
from usermodel.model.structure import Structure
from usermodel.model.validation import refuse
from usermodel.model.variable import Variable

# False for exact inference, True for a group for each variable, or the groups by name.
Approximation = bool | tuple[tuple[str, ...], ...]


def read_approximation(written: Any, variables: Collection[str]) -> Approximation:
    """The value of the key `approximate`, checked."""
    if isinstance(written, bool | str) and str(written).lower() in ("true", "false"):
        return str(written).lower() == "true"
    listed = written if isinstance(written, list | tuple) else []
    if not listed or not all(isinstance(group, list | tuple) and group for group in listed):
        raise NetworkError(
            "approximate: expected true, or a list of groups such as [[goal, place], [mood]], "
            f"not {quote(written)}."
        )
    groups, seen = tuple(tuple(map(str, group)) for group in listed), set[str]()
    for name in (name for group in groups for name in group):
        if name not in variables:
            raise NetworkError(
                f"approximate: {quote(name)} is not a variable. {suggest(name, variables)}"
            )
        if name in seen:
            raise NetworkError(f"approximate: {quote(name)} is listed twice. Give it one group.")
        seen.add(name)
    return groups


def structure_of(variables: Mapping[str, Variable], approximation: Approximation) -> Structure:
    """The arcs by number, with each variable's cluster and whether it drifts."""
    structure = Structure.of(variables)
    drifting, clusters = _drifting(structure), _clusters(structure, approximation)
    families = (
        family._replace(drifts=number in drifting, cluster=clusters.get(number, 0))
        for number, family in enumerate(structure.families)
    )
    return replace(structure, families=tuple(families))


def _drifting(structure: Structure) -> set[int]:
    """The user's variables that can change while something that depends on them is paused."""
    families = structure.families
    if not structure.paused_ages:
        return set()
    modelled = [v for v in structure.inner - structure.lifelong if not families[v].input]
    return {
        variable
        for group in structure.groups(modelled)
        if any(families[v].looks_back > USER for v in group)
        for variable in group
        if families[variable].looks_back == USER and not families[variable].unchanging
        if variable in structure.carried
    }


def _clusters(structure: Structure, approximation: Approximation) -> dict[int, int]:
    """A number above 0 for each variable, which it shares with those that are held with it."""
    if not approximation:
        return {}
    families = structure.families
    numbers = {family.name: number for number, family in enumerate(families)}
    together: list[Iterable[int]] = [family.parents for family in families if family.waits]
    if isinstance(approximation, tuple):
        together += [map(numbers.__getitem__, group) for group in approximation]
    else:
        together += [_with_user(structure, v) for v, family in enumerate(families) if family.per]
    cluster = {number: number + 1 for number in numbers.values()}
    for members in together:
        joined = {cluster[member] for member in members}
        cluster |= {v: min(joined) for v, old in cluster.items() if old in joined}
    return cluster


def _with_user(structure: Structure, copied: int) -> set[int]:
    """A variable that has copies, and the user's variables that it meets within one event."""
    families = structure.families
    passing = {v for v in structure.usually_hidden if families[v].looks_back == NOW}
    near = next(group for group in structure.groups({copied, *passing}) if copied in group)
    met = {v for scope in structure.scopes if not scope.isdisjoint(near) for v in scope}
    return {copied} | {v for v in met & structure.usually_hidden if families[v].looks_back == USER}


def check_copies_apart(structure: Structure) -> None:
    """Refuse copies that something other than the user's unchanging variables ties together."""
    families = structure.families
    for group in structure.groups(structure.usually_hidden - structure.lifelong):
        for copied in (families[v] for v in group if families[v].per):
            other_ages = [age for age in structure.ages if age != copied.looks_back]
            elsewhere = set().union(*map(structure.remembered, other_ages))
            ties = [
                families[v].name
                for v in group
                if v in elsewhere or families[v].looks_back not in (NOW, copied.looks_back)
            ]
            if ties:
                refuse(
                    copied.name,
                    f"its copies are tied to each other through {listing(ties)}, which can change "
                    "or is carried from one copy to the next, so they cannot be exact. Add "
                    f"`approximate: {_one_group(structure)}` to the network, which approximates "
                    "only the copies, or remove the arcs that tie them.",
                )


def _one_group(structure: Structure) -> str:
    """The `approximate`, as it is written, that parts no lasting variable from another."""
    lasting = [
        each.name for each in structure.families if each.looks_back != NOW and not each.input
    ]
    return json.dumps([lasting], ensure_ascii=False)
