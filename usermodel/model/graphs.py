"""A network as networkx graphs, and the independences that its arcs imply.

networkx is slow to import, so only the calls that need this module import it.
"""

from collections.abc import Collection, Mapping
from itertools import product

import networkx as nx

from usermodel.model.variable import Variable

# When a variable is taken: at this event, at any earlier one of its session, or of its user.
NOW, SESSION, USER = TIMES = "now", "session", "user"
_OUTSIDE = (":inputs", NOW)  # whatever sets the inputs, of which the network says nothing


def sources_now(variable: Variable) -> tuple[str, ...]:
    """What a variable derives from at its own event. An input or a lag sees only earlier ones."""
    past = variable.past
    return past.sources if past and past.rule != "lag" and not variable.is_input else ()


def above(variable: Variable) -> tuple[str, ...]:
    """A variable's parents, the inputs of its terms, and the key that picks its copy."""
    return (*variable.parents, *variable.inputs, *filter(None, [variable.per]))


def two_slice_graph(variables: Mapping[str, Variable]) -> nx.DiGraph:
    """Nodes are (name, 0) at the previous event and (name, 1) at this one."""
    graph = nx.DiGraph()
    for step, (name, variable) in product((0, 1), variables.items()):
        keys = {key: getattr(variable, key) or "" for key in ("role", "kind", "lasts", "per")}
        graph.add_node((name, step), size=len(variable.states or ()), **keys)
    for name, variable in variables.items():
        for step in (0, 1) if variable.per else ():
            graph.add_edge((variable.per, step), (name, step), kind="per")
        for step, parent in product((0, 1), variable.parents):
            graph.add_edge((parent, step), (name, step), kind="parent")
        for step, source in product((0, 1), variable.inputs):
            graph.add_edge((source, step), (name, step), kind="input")
        for source in variable.past.sources if variable.past else ():
            graph.add_edge((source, 0), (name, 1), kind="past")
        for source in variable.remembers:
            kind = "previous" if source in variable.previous else "kept"
            graph.add_edge((source, 0), (name, 1), kind=kind)
    for step, (name, variable) in product((0, 1), variables.items()):
        for source in sources_now(variable):
            arc = (source, step), (name, step)
            if not (graph.has_edge(*arc) or nx.has_path(graph, *arc[::-1])):
                graph.add_edge(*arc, kind="past")
    return graph


def generations(variables: Mapping[str, Variable]) -> list[list[str]]:
    """The names by their depth within one event, and otherwise in the network's order."""
    children_first = nx.DiGraph({name: above(each) for name, each in variables.items()})
    levels = nx.topological_generations(children_first.reverse())
    return [sorted(level, key=list(variables).index) for level in levels]


def _folded_history(variables: Mapping[str, Variable]) -> nx.DiGraph:
    """The unrolled network, with a variable's earlier values folded into two nodes."""
    graph, waits = nx.DiGraph(), [name for name, each in variables.items() if each.waits]
    for time, (name, variable) in product(TIMES, variables.items()):
        now = (*above(variable), *sources_now(variable))
        earlier = variable.past.sources if variable.past else variable.remembers
        lifetime = variable.past.over if variable.past else variable.lasts
        before = SESSION if lifetime == "session" and time != USER else USER
        graph.add_node((name, time))
        graph.add_edges_from(((source, time), (name, time)) for source in now)
        graph.add_edges_from(((source, before), (name, time)) for source in earlier)
        if variable.per:  # the earlier keys decide which event it follows on from
            graph.add_edge((variable.per, before), (name, time))
        timed = variable.past.needs_time if variable.past else variable.from_time
        if timed and not variable.waits:  # the earlier waits add up to this event's time
            graph.add_edges_from(((wait, USER), (name, time)) for wait in waits)
        if variable.is_input and not variable.derive:
            graph.add_edge(_OUTSIDE, (name, time))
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
    # A bias is soft evidence, and a derived cue is evidence whether or not it is given.
    felt = [name for name, v in variables.items() if v.bias or (v.derive and not v.is_input)]
    involved = {*product([*first, *second], [NOW]), *known, *product(felt, TIMES)}
    ancestral = involved.union(*(nx.ancestors(history, node) for node in involved))
    moral = nx.moral_graph(history.subgraph(ancestral))
    for name, variable in variables.items():
        if (name, SESSION) in moral and (name, USER) in moral:  # they may be the same event
            moral.add_edge((name, SESSION), (name, USER))
        if name in given and variable.unchanging and not variable.per:  # it was so all along
            known |= {(name, SESSION), (name, variable.lasts)}
    moral.remove_nodes_from(known)
    return not any(nx.has_path(moral, (a, NOW), (b, NOW)) for a, b in product(first, second))
