"""Finding the slices of a dynamic network in its variables' names, such as X_0 and X_1."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from usermodel.errors import NetworkError
from usermodel.interop.slices import Node, unchanging
from usermodel.interop.tables import Conditional

Tables = Mapping[str, Conditional]

_NUMBER = r"(?P<number>0|[1-9]\d{0,8})"
_OFFSET = rf"(?:[ _.]?(?:(?P<before>-|m|minus)|\+|p|plus)?[ _]?{_NUMBER})?"
_BEFORE = r"(?P<before>prev|previous|past|lag)"


class Naming(NamedTuple):
    """A way to mark time in a name.

    `pattern` has the variable's `stem`, and may have a `number` of steps, or a mark of the slice
    `before` or `after`. `evidence` is how surely the mark means time:

    - "time": it says so. The arcs tell which way it runs, and a variable may be in one slice alone.
    - "count": slices count up from 0, and other variables may stand outside them.
    - "weak": static networks are numbered so too, so it takes several variables, all in slices.
    """

    pattern: str
    evidence: str

    def place(self, name: str) -> Node | None:
        if not (found := re.fullmatch(self.pattern, name, re.IGNORECASE)):
            return None
        marks = found.groupdict()
        steps = int(marks.get("number") or bool(marks.get("before") or marks.get("after")))
        return marks["stem"], -steps if marks.get("before") else steps


NAMINGS = (
    Naming(rf"(?P<stem>.+)_{_NUMBER}", "count"),  # X_0, X_1
    Naming(rf"(?P<stem>.+)\[(?:{_NUMBER}|(?P<after>t))\]", "count"),  # X[0], X[1] or X[t]
    Naming(rf"\('(?P<stem>.+)', {_NUMBER}\)", "count"),  # the tuples of pgmpy
    Naming(r"(?P<stem>.+?)_?(?:0|(?P<after>t))", "count"),  # pyAgrum's X0, Xt
    Naming(rf"(?P<stem>.+?)[ _.]t{_OFFSET}", "time"),  # X_t-1, X_t; X_t1, X_t2; dbnR's X_t_1, X_t_0
    Naming(rf"(?P<stem>.+?)[ _]?[\[({{]t{_OFFSET}[\])}}]", "time"),  # X(t), X(t+1)
    Naming(rf"t{_NUMBER}[_.](?P<stem>.+)", "time"),  # t0_X, t1_X
    Naming(  # X_prev, X; X, X_next
        rf"(?P<stem>.+?)(?:[ _.](?:{_BEFORE}_?{_NUMBER}?|(?P<after>next)|now|curr|current))?",
        "time",
    ),
    Naming(rf"(?:(?:{_BEFORE}|(?P<after>next)|curr|current)_)?(?P<stem>.+)", "time"),  # prev_X, X
    Naming(rf"(?P<stem>.+?)(?:[ _.]t{_OFFSET})?", "time"),  # X_t-1, X
    Naming(r"(?P<before>T_)?(?P<stem>.+)", "weak"),  # Hugin's T_X, X
    Naming(r"(?P<stem>.+?)(?P<after>')?", "time"),  # X, X'
    Naming(rf"(?P<stem>.+?)(?:[ _.#]?[\[(]?{_NUMBER}[\])]?)?", "weak"),  # X1, X2; X, X_1
)


def in_slices(tables: Tables, dynamic: bool | None = None) -> dict[Node, Conditional]:
    """Nodes for tables by name: two slices if a naming fits, and otherwise one.

    That takes an arc between the slices, unless `dynamic` is True. If it is False, none is tried.
    """
    for naming in NAMINGS if dynamic is not False else ():
        for direction in (1, -1) if naming.evidence == "time" else (1,):
            places = _places(tables, naming, direction)
            nodes = _two_slices(tables, places) if places else None
            if nodes and (dynamic or _linked(tables, places)):
                return nodes
    if dynamic:
        raise NetworkError("no two slices were found. Name their variables as X_0 and X_1.")
    return {
        (name, 0): each._replace(parents=tuple((parent, 0) for parent in each.parents))
        for name, each in tables.items()
    }


def _places(tables: Tables, naming: Naming, direction: int) -> dict[str, Node]:
    """The variable and slice, from 0, of each name that is in a slice."""
    marked = {name: place for name in tables if (place := naming.place(name))}
    counts = Counter(stem for stem, _ in marked.values())
    times = [direction * time for stem, time in marked.values() if counts[stem] > 1]
    if not times or (naming.evidence == "count" and min(times) != 0):
        return {}
    first = min(times)
    places = {name: (stem, direction * time - first) for name, (stem, time) in marked.items()}
    taken = set(places.values())
    paired = {stem for stem, step in taken if step == 0 and (stem, 1) in taken}
    if not paired:
        return {}
    if naming.evidence == "time":
        outside = _ancestors(tables, {name for name, place in places.items() if place[1] == 0})
        unmarked = {name for name, (stem, _) in places.items() if name == stem not in paired}
        return {name: place for name, place in places.items() if name not in outside & unmarked}
    places = {name: place for name, place in places.items() if place[0] in paired}
    sure = naming.evidence == "count" or (len(paired) > 1 and len(places) == len(tables))
    return places if sure else {}


def _ancestors(tables: Tables, names: set[str]) -> set[str]:
    found: set[str] = set()
    while names := {parent for name in names for parent in tables[name].parents} - found:
        found |= names
    return found


def _linked(tables: Tables, places: Mapping[str, Node]) -> bool:
    return any(
        parent in places and places[parent][1] < step
        for name, (_, step) in places.items()
        for parent in tables[name].parents
    )


def _two_slices(tables: Tables, places: Mapping[str, Node]) -> dict[Node, Conditional] | None:
    """The first two slices, or None if they do not say all that the tables do."""
    outside = {name for name in tables if name not in places}
    nodes = {}
    for name, each in _with_states_alike(tables, places).items():
        stem, step = places.get(name, (name, 0))
        parents = tuple(places.get(parent, (parent, step)) for parent in each.parents)
        if step < 0 or any(not 0 <= step - time <= 1 for _, time in parents):
            return None
        if name in outside and not outside >= set(each.parents):
            return None
        nodes[stem, step] = each._replace(parents=parents)
    if len(nodes) < len(tables) or outside & {stem for stem, _ in places.values()}:
        return None
    kept: dict[Node, Conditional] = {}
    for stem in dict.fromkeys(stem for stem, _ in nodes):
        first, second = nodes.get((stem, 0)), nodes.get((stem, 1))
        first = first or (second and _shifted(second, -1))
        if first is None or any(time < 0 for _, time in first.parents):
            return None
        second = unchanging(first, stem) if stem in outside else second or _shifted(first, 1)
        if first.states != second.states:
            return None
        kept |= {(stem, 0): first, (stem, 1): second}
    later = ((stem, step, each) for (stem, step), each in nodes.items() if step > 1)
    repeated = all(
        (stem, step - 1) in nodes and _same(_shifted(each, 1 - step), kept[stem, 1])
        for stem, step, each in later
    )
    return kept if repeated else None


def _with_states_alike(tables: Tables, places: Mapping[str, Node]) -> dict[str, Conditional]:
    """The tables, with a variable's states in one order if its slices differ only in that."""
    firsts = {stem: tables[name].states for name, (stem, step) in places.items() if step == 0}
    orders = {}
    for name, (stem, _) in places.items():
        own = tables[name].states
        if (first := firsts.get(stem, own)) != own and sorted(first) == sorted(own):
            orders[name] = [own.index(state) for state in first]
    found = {}
    for name, (states, parents, table) in tables.items():
        for axis, each in enumerate((*parents, name)):
            table = table.take(orders[each], axis) if each in orders else table
        states = firsts[places[name][0]] if name in orders else states
        found[name] = Conditional(states, parents, table)
    return found


def _shifted(conditional: Conditional, steps: int) -> Conditional:
    parents = tuple((stem, step + steps) for stem, step in conditional.parents)
    return conditional._replace(parents=parents)


def _same(one: Conditional, other: Conditional) -> bool:
    if one.states != other.states or sorted(one.parents) != sorted(other.parents):
        return False
    axes = [one.parents.index(parent) for parent in other.parents]
    return np.array_equal(one.table.transpose(*axes, -1), other.table)
