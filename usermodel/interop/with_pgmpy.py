"""To and from pgmpy. Parents and states are always matched by name."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from usermodel.errors import NetworkError, check_count, listing, quote
from usermodel.extras import need
from usermodel.interop.losses import refuse_losses
from usermodel.interop.namings import in_slices
from usermodel.interop.slices import Node, at_slice, network_from, node_name
from usermodel.interop.tables import Conditional
from usermodel.model.network import Network

if TYPE_CHECKING:
    from pgmpy.models import DiscreteBayesianNetwork, DynamicBayesianNetwork


def to_pgmpy(
    network: Network, steps: int | None = None, *, drop: Iterable[str] | None = None
) -> DiscreteBayesianNetwork | DynamicBayesianNetwork:
    """Convert a network to one of pgmpy. It needs the extra `pgmpy`.

    Parameters
    ----------
    network
        A network with all its tables.
    steps
        The number of events to unroll, as variables named goal_0, goal_1 and so on.
    drop
        The keys, such as "half_life", and the leaves to convert without. Anything else that would
        be lost is refused.

    Returns
    -------
    DiscreteBayesianNetwork | DynamicBayesianNetwork
        The dynamic kind if a variable lasts and there are no `steps`, and otherwise the static
        kind. Variables keep their own names unless they are unrolled.

    Raises
    ------
    UserModelError
        If `steps` is below 1, or something would be lost that is not named in `drop`.

    Examples
    --------
    >>> from usermodel.interop import to_pgmpy
    >>> rain = {"role": "context", "states": ["no", "yes"], "table": [0.8, 0.2]}
    >>> network = um.Network.from_dict({"variables": {"rain": rain}})
    >>> to_pgmpy(network).get_cpds("rain").values.tolist()
    [0.8, 0.2]
    """
    network = refuse_losses(network, "pgmpy", drop, ["discrete"])
    models = need("pgmpy.models", "pgmpy")
    dynamic = steps is None and any(variable.lasting for variable in network.variables.values())
    check_count("steps", 1 if steps is None else steps)
    slices = 2 if dynamic else steps or 1
    nodes = {
        (name, step): at_slice(network, variable, step)
        for step in range(slices)
        for name, variable in network.variables.items()
    }
    if dynamic:
        return _filled(models.DynamicBayesianNetwork(), nodes, lambda node: node)
    return _filled(models.DiscreteBayesianNetwork(), nodes, lambda node: node_name(node, steps))


def _filled(model: Any, nodes: Mapping[Node, Conditional], label: Callable[[Node], Any]) -> Any:
    import networkx

    factors = need("pgmpy.factors.discrete", "pgmpy")
    wrap = need("pgmpy.models.DynamicBayesianNetwork", "pgmpy").DynamicNode
    for node in map(label, nodes):  # the dynamic model's own method adds only first slices
        networkx.DiGraph.add_node(model, wrap(*node) if isinstance(node, tuple) else node)
    for node, (states, parents, table) in nodes.items():
        for parent in parents:
            model.add_edge(label(parent), label(node))
        names = {label(each): list(nodes[each].states) for each in (node, *parents)}
        columns, given = table.reshape(-1, len(states)).T, list(map(label, parents))
        model.add_cpds(
            factors.TabularCPD(label(node), len(states), columns, given, table.shape[:-1], names)
        )
    return model


def from_pgmpy(
    model: DiscreteBayesianNetwork | DynamicBayesianNetwork,
    roles: Mapping[str, str] | None = None,
    *,
    dynamic: bool | None = None,
    approximate: bool = False,
) -> Network:
    """Convert a network of pgmpy. Its slices are the events of one user.

    Parameters
    ----------
    model
        A Bayesian network with a `TabularCPD` for every variable.
    roles
        The role, such as "goal" or "action", of each variable that should have one.
    dynamic
        Whether names in pairs, such as X_0 and X_1, are two slices of one variable. By default the
        names decide.
    approximate
        Whether to give the network `approximate: true`, which one with too large a belief needs.

    Returns
    -------
    Network
        The network, with its tables.

    Raises
    ------
    NetworkError
        If the model is of another kind, lacks a table, or its tables disagree on the states.

    Examples
    --------
    >>> from usermodel.interop import from_pgmpy, to_pgmpy
    >>> rain = {"role": "context", "states": ["no", "yes"], "table": [0.8, 0.2]}
    >>> network = um.Network.from_dict({"variables": {"rain": rain}})
    >>> from_pgmpy(to_pgmpy(network), roles={"rain": "goal"}).states("rain")
    ('no', 'yes')
    """
    sliced = isinstance(model, need("pgmpy.models", "pgmpy").DynamicBayesianNetwork)
    tabular = need("pgmpy.factors.discrete", "pgmpy").TabularCPD
    if not hasattr(model, "cpds") or not all(isinstance(cpd, tabular) for cpd in model.cpds):
        raise NetworkError(
            f"only Bayesian networks of TabularCPDs convert, not this {type(model).__name__}."
        )

    def node(label: Any) -> Any:
        return (str(label[0]), int(label[1])) if sliced else str(label)

    states = {
        node(cpd.variable): list(map(str, cpd.state_names[cpd.variable])) for cpd in model.cpds
    }
    wanted = {(node(each)[0], 0) if sliced else node(each) for each in model.nodes}
    if lacking := sorted(wanted - set(states)):
        raise NetworkError(f"{listing(lacking)} have no table. Add their CPDs.")
    tables = {}
    for cpd in model.cpds:
        table, parents = np.moveaxis(np.asarray(cpd.values, float), 0, -1), cpd.variables[1:]
        for axis, parent in enumerate(parents):
            own = states.get(node(parent)) or states[node(parent)[0], 0]
            listed = list(map(str, cpd.state_names[parent]))
            if sorted(listed) == sorted(own):
                table = table.take([listed.index(state) for state in own], axis)
            elif listed != list(map(str, range(len(own)))):
                raise NetworkError(
                    f"the table of {quote(cpd.variable)} has unknown states of {quote(parent)}."
                )
        tables[node(cpd.variable)] = Conditional(
            tuple(states[node(cpd.variable)]), tuple(map(node, parents)), table
        )
    return network_from(
        tables if sliced else in_slices(tables, dynamic),
        model.name or "network",
        roles,
        approximate,
    )
