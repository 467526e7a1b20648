"""Networks as plain conditional tables over nodes (variable, slice), and back."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from usermodel.errors import NetworkError, quote
from usermodel.interop.tables import Conditional
from usermodel.model.file.nested_tables import table_shape
from usermodel.model.forgetting import with_redrawing
from usermodel.model.network import Network
from usermodel.model.variable import Variable

Node = tuple[str, int]


def node_name(node: Node, steps: int | None) -> str:
    """A node's name in a network that is unrolled over some `steps`, or else static."""
    return f"{node[0]}_{node[1]}" if steps else node[0]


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
        with_redrawing(transition, table, keep),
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
    nodes: Mapping[Node, Conditional],
    name: str,
    roles: Mapping[str, str] | None = None,
    approximate: bool = False,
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
    network = Network.from_dict({"name": name, "variables": variables, "approximate": approximate})
    network.named(roles)
    return network


def unchanging(conditional: Conditional, name: str) -> Conditional:
    """The second slice of a variable that keeps its first value."""
    return Conditional(conditional.states, ((name, 0),), np.eye(len(conditional.states)))
