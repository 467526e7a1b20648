"""A network as a graph, and its independences against the unrolled network's numbers."""

import subprocess
import sys
from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from oracle import Unrolled
from random_networks import random_network, some

import usermodel as um


def dependence(data, first, second, given, throughout, sessions):
    """How far the last event's joint is from the product of its marginals, given first states."""
    seen = {name: data["variables"][name]["states"][0] for name in given}
    events = [{"session": session, "time": 5 * n} for n, session in enumerate(sessions)]
    for event in events if throughout else events[-1:]:
        event |= seen
    last = len(events) - 1
    with np.errstate(invalid="ignore"):  # impossible evidence gives NaN
        joint = Unrolled(data, events).posterior([(last, first), (last, second)])
    return np.nan_to_num(abs(joint - np.outer(joint.sum(axis=1), joint.sum(axis=0)))).max()


@pytest.mark.parametrize("throughout", [False, True])
def test_variables_called_independent_are_so_in_the_unrolled_network(throughout):
    checked = 0
    for seed in range(40):
        data, random = random_network(seed), np.random.default_rng(seed)
        network, names = um.Network.from_dict(data), sorted(data["variables"].keys() - {"x"})
        for pair in combinations(names, 2):
            given = some(random, [name for name in names if name not in pair], 3)
            if network.independent(*pair, given, throughout=throughout):
                assert dependence(data, *pair, given, throughout, [0, 1, 0]) < 1e-10, (seed, pair)
                checked += 1
    assert checked > 30


@pytest.mark.parametrize(
    ("cause", "throughout", "expected"),
    [
        ({"lasts": "user"}, False, True),
        ({"lasts": "user", "keep": 0.5}, False, False),
        ({"lasts": "user", "keep": 0.5}, True, True),
        ({"lasts": "session"}, False, False),
        ({}, False, False),
    ],
)
def test_a_common_cause_separates_only_if_its_past_is_known(cause, throughout, expected):
    cause = {"role": "context", "states": ["a", "b"], "table": [0.5, 0.5], **cause}
    effect = {"role": "goal", "states": ["a", "b"], "parents": ["cause"], "lasts": "user"}
    effect |= {"keep": 0.7, "table": [[0.9, 0.1], [0.2, 0.8]]}
    data = {"variables": {"cause": cause, "one": effect, "two": effect}}
    network = um.Network.from_dict(data)
    assert network.independent("one", "two", "cause", throughout=throughout) == expected
    assert (dependence(data, "one", "two", ["cause"], throughout, [0, 1, 1]) < 1e-10) == expected


def test_a_bias_ties_its_variables_parents_as_evidence_does():
    root = {"role": "goal", "states": ["a", "b"]}
    for bias, expected in (({}, True), ({"bias": [0, 1]}, False)):
        variables = {"one": root, "two": root, "child": root | {"parents": ["one", "two"]} | bias}
        assert um.Network.from_dict({"variables": variables}).independent("one", "two") == expected


def test_a_question_names_known_variables_once():
    for names, problem in ((("goal", "mood", "goal"), "only one"), (("gaol", "mood"), "Did you")):
        with pytest.raises(um.UserModelError, match=problem):
            um.load("assistant").independent(*names)


def test_the_graph_has_both_events_and_no_cycle():
    graph = um.load("assistant").to_networkx()
    assert nx.is_directed_acyclic_graph(graph) and len(graph) == 16
    assert graph.edges[("goal", 0), ("goal", 1)] == {"kind": "kept"}
    assert graph.nodes["mood", 1]["size"] == 2


def test_a_host_does_not_import_networkx():
    code = "import sys, usermodel as um; um.Tracker(um.load('assistant')); print(*sys.modules)"
    assert "networkx" not in subprocess.check_output([sys.executable, "-c", code], text=True)


@pytest.mark.parametrize("throughout", [False, True])
def test_independence_holds_with_inputs_and_lags_written_as_tables(throughout):
    checked, states = 0, ["a", "b"]
    for seed in range(12):
        random = np.random.default_rng(seed)
        lag = {"lag": 1, "of": f"v{random.integers(4)}", "over": random.choice(["user", "session"])}
        ours = {name: {"role": "input", "states": states} for name in ("item", "page")}
        ours["before"] = {"role": "input", "derive": lag}
        # The same for the oracle: the inputs have a common cause, and the lag is a copy.
        root = {"role": "context", "states": states, "parents": [], "table": [0.5, 0.5]}
        plain = {"cause": root | {"lasts": "user"}}
        for name in ("item", "page"):
            plain[name] = root | {"parents": ["cause"], "table": [[0.9, 0.1], [0.2, 0.8]]}
        copied = {"lasts": lag["over"], "previous": [lag["of"]], "transition": [[1, 0], [0, 1]]}
        plain["before"] = root | copied
        for name in ("v0", "v1", "v2", "v3"):
            parents = some(random, list(ours), 2)
            keys = {"role": "context", "states": states, "lasts": random.choice(["event", "user"])}
            keys |= {"keep": 0.7} if keys["lasts"] == "user" else {}
            table = random.dirichlet([1, 1], [2] * len(parents)).tolist()
            plain[name] = keys | {"parents": parents, "table": table}
            ours[name] = keys | ({"effects": parents} if parents else {})
        network = um.Network.from_dict({"variables": ours})
        for pair in combinations(ours, 2):
            given = some(random, [name for name in ours if name not in pair], 2)
            if network.independent(*pair, given, throughout=throughout):
                gap = dependence({"variables": plain}, *pair, given, throughout, [0, 1, 0])
                assert gap < 1e-10, (seed, pair)
                checked += 1
    assert checked > 50
