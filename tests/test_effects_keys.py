"""Writing inputs, the past, effects and mixtures by hand."""

import numpy as np
import pandas as pd
import pytest
from helpers import network_of
from random_mixtures import random_mixture
from scipy.special import log_expit

import usermodel as um

ACTION = {"role": "action", "states": ["a", "b"], "table": [0.5, 0.5]}
NUMBER = {"role": "input", "kind": "number"}
ITEM = {"role": "input"}


def derived(**rule):
    return {"role": "input", "derive": rule}


def effects(terms, coefficients=None, **keys):
    return {
        "role": "cue",
        "states": ["a", "b"],
        "effects": terms,
        "coefficients": coefficients,
    } | keys


def mixture(terms, **keys):
    return {"role": "action", "mixture": terms} | keys


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"x": derived(lag=0, of="action")}, '"x", derive: lag cannot be "0"'),
        ({"x": derived(lag=1)}, "whose lag"),
        ({"x": derived(lga=1, of="action")}, 'Did you mean "lag"'),
        ({"x": derived(lag=1, of="actoin")}, 'Did you mean "action"'),
        ({"x": derived(first="y"), "y": derived(first="x")}, "derives from itself"),
        ({"x": derived(first="action", recent="action")}, "exactly one"),
        ({"x": derived(recent="*")}, "Name a variable"),
        ({"x": derived(count={"*": "a"})}, "Name a variable"),
        ({"x": derived(recent="action", within="3s")}, '"within" has no effect on `recent`'),
        ({"x": derived(count="action", size=3)}, "no effect without `within`"),
        ({"x": derived(count={"action": "c"})}, '"c" is not a state of "action"'),
        ({"x": derived(count="*", within=9) | {"bins": [1e6]}}, "up to 10,000"),
        ({"x": derived(count="*") | {"bins": 3}}, "as edges"),
        ({"x": derived(count="*") | {"role": "cue"}}, "Add `bins`"),
        ({"x": derived(recent="y"), "y": NUMBER}, "holds numbers"),
        ({"x": derived(first="y"), "y": ITEM | {"kind": "vector"}}, "holds vectors"),
        ({"x": derived(first="y") | {"role": "cue", "kind": "lognormal"}, "y": NUMBER}, "every"),
        ({"x": derived(recent="action"), "y": {"role": "cue", "parents": "x"}}, "in `effects`"),
        ({"x": ITEM | {"table": [1]}}, "never modelled"),
        ({"x": ITEM | {"kind": "gaussian"}}, "`kind: number`"),
        ({"x": ITEM | {"shares": [1]}}, "lists no states"),
        ({"x": ITEM | {"states": 2, "shares": [0.5, 0.7]}}, "sum to 1.2"),
        ({"x": NUMBER | {"role": "cue"}}, "is for inputs"),
        ({"y": effects([])}, "no terms"),
        ({"y": effects(["action", "action"])}, "there twice"),
        ({"y": effects(["actoin"])}, 'Did you mean "action"'),
        ({"y": effects([{"last": "action"}])}, "previous: "),
        ({"y": effects([{"previous": "y"}])}, "needs `lasts`"),
        ({"y": effects([{"same": "action"}])}, "an input with states"),
        ({"y": effects(["action"], parents=["action"])}, "cannot stand beside"),
        ({"y": effects(["action"], {"actoin": {}})}, 'not a term. Did you mean "action"'),
        ({"y": effects(["action"], {"action": {"c": {}}})}, 'of action: "c" is not a value'),
        ({"y": effects(["action"], {"action": {"a": 1}})}, 'a mapping by "y", or a list of 2'),
        ({"y": effects(["action"], {"intercept": [0, np.inf]})}, "not a finite number"),
        ({"y": effects(["action"], {}, sd=2)}, "no parameter"),
        ({"y": effects(["x"], {"x": {"*": [0, 1]}}), "x": ITEM}, "cannot be one"),
        ({"y": effects(["x"], {"x": {"": [0, 1]}}), "x": ITEM}, "empty value"),
        ({"y": effects(["x"], {"x": [[0, 1]]}), "x": ITEM | {"kind": "vector"}}, "`dimensions`"),
        ({"y": mixture(["action"])}, "takes inputs"),
        ({"y": mixture(["x"], role="goal"), "x": ITEM}, "action or cue"),
        ({"y": mixture(["x"], gates=["z"]), "x": ITEM, "z": NUMBER}, "discrete inputs"),
        ({"y": mixture(["x"], gates=["x", "x"]), "x": ITEM}, "twice"),
    ],
)
def test_a_fault_is_named(variables, message):
    with pytest.raises(um.NetworkError, match=message):
        network_of(action=ACTION, **variables)


@pytest.mark.parametrize(
    ("keys", "term", "weights", "log_odds"),
    [
        ({}, "x", {"a": np.array([2.0, 0])}, [2, 2, 0, 0]),
        ({}, {"same": "x"}, 3, [3, 3, -3, 0]),
        ({"z": derived(count={"x": "a"})}, "z", {"a": 1}, [0, 1, 2, 2]),
        (
            {"w": derived(lag=1, of="x"), "z": derived(lag=1, of="w")},
            "z",
            {"a": [1, 0]},
            [0, 0, 1, 1],
        ),
    ],
)
def test_an_input_without_states_has_those_that_the_network_names(keys, term, weights, log_odds):
    name = term if isinstance(term, str) else "same x"
    network = network_of(x=ITEM, y=effects([term], {name: weights}), **keys)
    log = pd.DataFrame({"x": [*"aabc"], "y": "a"})
    np.testing.assert_allclose(um.replay(network, log)["log_likelihood"], log_expit(log_odds))
    assert um.Network.from_dict(network.to_dict()) == network


def test_shares_by_name():
    network = network_of(x=ITEM | {"states": [*"abc"], "shares": {"c": 0.25, "a": 0.75}})
    assert list(network["x"].shares) == [0.75, 0, 0.25]


def test_a_network_does_not_share_the_arrays_that_it_was_given():
    data = random_mixture(0)[0]
    network, keys = um.Network.from_dict(data), data["variables"]["item"]
    before = network.to_dict()
    for array in (keys["shares"], *keys["pairs"][":overall"].values()):
        array[...] = -1
    assert network.to_dict() == before
