"""A network as networkx graphs, and the independences that its arcs imply.

networkx is slow to import, so only the calls that need this module import it.
"""

from collections.abc import Collection, Mapping
from itertools import product

import networkx as nx

from usermodel.model.variable import Variable

# When a variable is taken: at this event, at any earlier one of its session, or of its user.
NOW, SESSION, USER = TIMES = "now", "session", "user"


def two_slice_graph(variables: Mapping[str, Variable]) -> nx.DiGraph:
    """Nodes are (name, 0) at the previous event and (name, 1) at this one."""
    graph = nx.DiGraph()
    for step, (name, variable) in product((0, 1), variables.items()):
        keys = {key: getattr(variable, key) for key in ("role", "kind", "states", "lasts")}
        graph.add_node((name, step), **keys)
    for name, variable in variables.items():
        for step, parent in product((0, 1), variable.parents):
            graph.add_edge((parent, step), (name, step), kind="parent")
        for source in variable.remembers:
            kind = "previous" if source in variable.previous else "kept"
            graph.add_edge((source, 0), (name, 1), kind=kind)
    return graph


def generations(variables: Mapping[str, Variable]) -> list[list[str]]:
    """The names by their depth within one event, and otherwise in the network's order."""
    children_first = nx.DiGraph({name: each.parents for name, each in variables.items()})
    levels = nx.topological_generations(children_first.reverse())
    return [sorted(level, key=list(variables).index) for level in levels]


def _folded_history(variables: Mapping[str, Variable]) -> nx.DiGraph:
    """The unrolled network, with a variable's earlier copies folded into two nodes."""
    graph = nx.DiGraph()
    for time, (name, variable) in product(TIMES, variables.items()):
        before = SESSION if variable.lasts == "session" and time != USER else USER
        graph.add_node((name, time))
        graph.add_edges_from(((parent, time), (name, time)) for parent in variable.parents)
        graph.add_edges_from(((source, before), (name, time)) for source in variable.remembers)
    return graph


def d_separated(
    variables: Mapping[str, Variable],
    first: Collection[str],
    second: Collection[str],
    given: Collection[str],
    throughout: bool,
) -> bool:
    """Whether `given` cuts every path in the moral graph of all the ancestors.

    Folding the history can join paths but never break one, so True holds for any history.
    """
    history = _folded_history(variables)
    known = set(product(given, TIMES if throughout else [NOW]))
    biased = [name for name, variable in variables.items() if variable.bias]  # it is soft evidence
    involved = {*product([*first, *second], [NOW]), *known, *product(biased, TIMES)}
    ancestral = involved.union(*(nx.ancestors(history, node) for node in involved))
    moral = nx.moral_graph(history.subgraph(ancestral))
    for name, variable in variables.items():
        if (name, SESSION) in moral and (name, USER) in moral:  # they may be the same event
            moral.add_edge((name, SESSION), (name, USER))
        if name in given and variable.unchanging:  # its value now is its value all along
            known |= {(name, SESSION), (name, variable.lasts)}
    moral.remove_nodes_from(known)
    return not any(nx.has_path(moral, (a, NOW), (b, NOW)) for a, b in product(first, second))
