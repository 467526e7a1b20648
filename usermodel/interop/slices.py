"""Networks as plain conditional tables over nodes (variable, slice), and back."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from usermodel.errors import NetworkError, quote
from usermodel.model.nesting import table_shape
from usermodel.model.network import Network
from usermodel.model.variable import Variable

Node = tuple[str, int]

# How tools mark a variable's two slices in its name.
_MARKS = (("_0", "_1"), ("[0]", "[1]"), ("0", "t"), ("_t0", "_t1"), ("_t", "_t+1"), ("_t-1", "_t"))


class Conditional(NamedTuple):
    """`table` has axes (*parents, own states)."""

    states: tuple[str, ...]
    parents: tuple[Any, ...]
    table: np.ndarray


def at_slice(network: Network, variable: Variable, step: int) -> Conditional:
    """A variable's distribution at one event, with `keep` worked into its transition."""
    states, table = variable.states or (), np.asarray(variable.table)
    parents = tuple((name, step) for name in variable.parents)
    if step == 0 or not variable.lasting:
        return Conditional(states, parents, table)
    previous = variable.previous or (variable.name,)
    table_shape(
        [network[name] for name in previous], table.shape, f"variable {quote(variable.name)}"
    )
    transition = variable.transition
    if transition is None:
        transition = np.eye(variable.size).reshape(-1, *[1] * len(parents), variable.size)
    keep = float(variable.keep or 0)
    return Conditional(
        states,
        (*((name, step - 1) for name in previous), *parents),
        keep * transition + (1 - keep) * table,
    )


def _spread(conditional: Conditional, parents: Sequence[Any], sizes: Sequence[int]) -> np.ndarray:
    """The table over these parents, which include its own."""
    own = [conditional.parents.index(parent) for parent in parents if parent in conditional.parents]
    index = tuple(slice(None) if parent in conditional.parents else None for parent in parents)
    return np.broadcast_to(
        conditional.table.transpose(*own, -1)[index], (*sizes, len(conditional.states))
    )


def _keys(name: str, nodes: Mapping[Node, Conditional]) -> dict[str, Any]:
    """A variable's keys, from its tables at the first slice and, if it has one, the second."""
    first, later = nodes[name, 0], nodes.get((name, 1))
    given = [*first.parents, *(later.parents if later else ())]
    if any(step for _, step in first.parents) or (later and later.states != first.states):
        raise NetworkError(
            f"{quote(name)} depends on a later slice, or changes its states between slices."
        )
    previous = [parent for parent, step in later.parents if step == 0] if later else []
    parents = list(
        dict.fromkeys(
            parent for n, (parent, step) in enumerate(given) if step or n < len(first.parents)
        )
    )
    sizes = [len(nodes[parent, 0].states) for parent in parents]
    table = _spread(first, [(parent, 0) for parent in parents], sizes)
    keys = {"states": list(first.states), "parents": parents, "table": table}
    if later is None:
        return keys
    now = [(parent, 1) for parent in parents]
    if not previous and np.array_equal(_spread(later, now, sizes), table):
        return keys
    previous = previous or [name]  # only to tell the first event from the others
    before = [len(nodes[parent, 0].states) for parent in previous]
    transition = _spread(later, [*((parent, 0) for parent in previous), *now], [*before, *sizes])
    stays = previous == [name] and (np.einsum("i...i->i...", transition) == 1).all()
    return (
        keys
        | {"lasts": "user"}
        | ({} if stays else {"previous": previous, "transition": transition})
    )


def network_from(
    nodes: Mapping[Node, Conditional], name: str, roles: Mapping[str, str] | None = None
) -> Network:
    """By default every variable is a context, except that a dynamic network's leaves are cues."""
    variables = {variable: _keys(variable, nodes) for variable, step in nodes if step == 0}
    needed = {
        each
        for keys in variables.values()
        for each in (*keys["parents"], *keys.get("previous", ()))
    }
    dynamic = any("lasts" in keys for keys in variables.values())
    for variable, keys in variables.items():
        leaf = dynamic and variable not in needed and "lasts" not in keys
        keys["role"] = (roles or {}).get(variable, "cue" if leaf else "context")
    network = Network.from_dict({"name": name, "variables": variables})
    network.named(roles)
    return network


def unchanging(conditional: Conditional, name: str) -> Conditional:
    """The second slice of a variable that keeps its first value."""
    return Conditional(conditional.states, ((name, 0),), np.eye(len(conditional.states)))


def _folded(named: Mapping[str, Conditional]) -> Mapping[str, Conditional]:
    """Without X_2, X_3 and so on, if each of those slices repeats the one before."""

    def earlier(name: str) -> str:
        return re.sub(r"(?<=_)[1-9]\d{0,8}$", lambda step: str(int(step[0]) - 1), name)

    def repeats(name: str) -> bool:
        own, before = named[name], named.get(earlier(name))
        return (
            before is not None
            and (own.states, tuple(map(earlier, own.parents))) == before[:2]
            and np.array_equal(own.table, before.table)
        )

    later = {name for name in named if earlier(earlier(name)) != earlier(name)}
    kept = {name: each for name, each in named.items() if name not in later}
    whole = all(parent in kept for each in kept.values() for parent in each.parents)
    return kept if whole and all(map(repeats, later)) else named


def in_slices(
    tables: Mapping[str, Conditional], dynamic: bool | None = None
) -> dict[Node, Conditional]:
    """Nodes for tables by name. Names in pairs such as X_0 and X_1 are two slices of one variable.

    That takes an arc between the slices, and no unpaired variable that depends on a pair.
    """
    named = _folded(tables)
    for first, second in _MARKS if dynamic is not False else ():
        stems = [n.removesuffix(first) for n in named if n.endswith(first) and n != first]
        stems = [stem for stem in stems if stem + second in named and stem not in named]
        paired = {
            stem + mark: (stem, step) for stem in stems for step, mark in enumerate((first, second))
        }
        alone = [name for name in named if name not in paired]
        steps = {
            (paired[p][1], step)
            for n, (_, step) in paired.items()
            for p in named[n].parents
            if p in paired
        }
        if len(named) < len(tables) and first != "_0":
            continue
        if (1, 0) in steps or any(p in paired for name in alone for p in named[name].parents):
            continue
        if any(
            re.fullmatch(rf"{re.escape(stem)}[_\[]t?\d+\]?", name)
            for stem in stems
            for name in alone
        ):
            continue  # a third slice
        if (0, 1) in steps or (dynamic and paired):
            nodes = {}
            for name, each in named.items():
                step = paired.get(name, (name, 0))[1]
                parents = tuple(paired.get(parent, (parent, step)) for parent in each.parents)
                nodes[paired.get(name, (name, 0))] = each._replace(parents=parents)
            return nodes | {(name, 1): unchanging(named[name], name) for name in alone}
    if dynamic:
        raise NetworkError("no two slices were found. Name their variables as X_0 and X_1.")
    return {
        (name, 0): each._replace(parents=tuple((p, 0) for p in each.parents))
        for name, each in tables.items()
    }
