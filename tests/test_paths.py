"""Paths where inputs are empty or new, against enumeration."""

import numpy as np
import pandas as pd
import pytest
from helpers import as_frame, network_of
from oracle import Unrolled, log, logsumexp, marginal

import usermodel as um

pytestmark = pytest.mark.filterwarnings("ignore::usermodel.LogWarning")

LEVEL = {"role": "input", "states": ["a", "b", "c"], "shares": [0.4, 0.3, 0.3]}
BY_LEVEL = {"states": ["no", "yes"], "parents": ["level"]}
BY_LEVEL["table"] = [[0.9, 0.1], [0.1, 0.9], [0.1, 0.9]]
CHAIN = {"lasts": "user", "previous": ["first"]}
LIFETIMES = {
    "event": {},
    "for ever": {"lasts": "user"},
    "forgetting": {"lasts": "user", "keep": 0.6},
    "chain": CHAIN,
    "forgetting chain": CHAIN | {"keep": 0.6},
    "stepping": CHAIN | {"steps_on": ["sign"]},
    "copies": CHAIN | {"per": "level"},
    "wait": CHAIN,
}


@pytest.mark.parametrize("role", ["goal", "action"])
@pytest.mark.parametrize("level", ["new", None])
def test_the_likeliest_value_of_an_input_does_not_decide_for_the_others(level, role):
    network = network_of(level=LEVEL, choice=BY_LEVEL | {"role": role})
    events = pd.DataFrame({"user": ["ann", "bob"], "level": [level, "a"]})
    assert list(um.replay(network, events, "path", targets="choice")["choice"]) == ["yes", "no"]
    if role == "goal":
        assert list(um.diagnose(network, events).paths["probability"]) == pytest.approx([0.58, 0.9])


def with_inputs_as_parents(lifetime, random):
    """Two inputs share three hidden children, of which one is an action, and two leaves."""
    variables = {
        "level": LEVEL,
        "before": {"role": "input", "derive": {"lag": 1, "of": "sign"}},
        "first": {"role": "profile", "parents": ["level"]} | LIFETIMES[lifetime],
        "second": {"role": "context", "parents": ["level", "before"]},
        "move": {"role": "action", "parents": ["first", "before"]},
        "sign": {"role": "cue", "parents": ["level", "second", "move"]},
    }
    if lifetime == "wait":
        variables["pause"] = {"role": "cue", "derive": "wait", "bins": [2]}
        variables["pause"]["parents"] = ["first", "level"]
    for keys in (each for each in variables.values() if "parents" in each):
        shape = [3 if parent == "level" else 2 for parent in keys["parents"]]
        keys |= {"states": ["no", "yes"], "table": random.dirichlet([0.7] * 2, shape).tolist()}
        if "previous" in keys:
            keys["transition"] = random.dirichlet([0.7] * 2, [2, *shape]).tolist()
    return {"variables": variables}


@pytest.mark.parametrize("lifetime", LIFETIMES)
def test_the_path_has_the_greatest_probability_and_diagnose_gives_that(lifetime):
    random = np.random.default_rng(list(LIFETIMES).index(lifetime))
    keys, hidden = with_inputs_as_parents(lifetime, random), ["first", "second", "move"]
    cells = {"level": ["a", "new", "new", None], "sign": ["no", "yes", None], "move": ["no", None]}
    users = [
        [
            {"user": user, "time": int(time)} | {n: random.choice(c) for n, c in cells.items()}
            for time in random.integers(1, 4, 3).cumsum()
        ]
        for user in range(12)
    ]
    network, events = um.Network.from_dict(keys), as_frame([e for own in users for e in own])
    path = um.replay(network, events, "path", targets=[*hidden, "sign"])
    found = um.diagnose(network, events).paths["log_probability"]
    nodes = [(now, name) for now in range(3) for name in hidden]
    for user, own in enumerate(users):
        factors, states = Unrolled(keys, own).upto(None), path[3 * user :][:3]
        chosen = [int(states[name].iloc[now] == "yes") for now, name in nodes]
        joint = marginal(factors, nodes)
        assert joint[tuple(chosen)] == pytest.approx(joint.max())
        assert found[user] == pytest.approx(joint.max() - logsumexp(joint))
        factors += [([n], log(np.eye(2)[state])) for n, state in zip(nodes, chosen, strict=True)]
        signs = [marginal(factors, [(now, "sign")]).argmax() for now in range(3)]
        assert list(states["sign"] == "yes") == signs


def test_an_input_that_ties_too_many_chains_is_refused_unless_inference_is_approximate():
    chain = BY_LEVEL | {"role": "context", "lasts": "user", "keep": 0.5}
    variables = {"level": LEVEL} | {f"chain{number}": chain for number in range(14)}
    events = pd.DataFrame({"user": "ann", "level": ["b", None]})
    with pytest.raises(um.TooLargeError, match="approximate: true"):
        um.replay(um.Network.from_dict({"variables": variables}), events, "path")
    network = um.Network.from_dict({"variables": variables, "approximate": True})
    assert list(um.replay(network, events, "path")["chain0"]) == ["yes", "yes"]
