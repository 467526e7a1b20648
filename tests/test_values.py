"""Networks cannot be changed, beliefs are mappings, and `load` gives the kind asked for."""

import copy
import pickle
from dataclasses import is_dataclass
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from pydantic import BaseModel

import usermodel as um
from usermodel.argument_types import AdaptationMethod
from usermodel.learning.adaptation.published_methods import METHODS


def assert_frozen(value):
    assert not isinstance(value, list | set)
    if isinstance(value, np.ndarray):
        assert not value.flags.writeable
    elif isinstance(value, dict):
        with pytest.raises(TypeError, match="cannot be changed"):
            value["new"] = 1
        assert_frozen(tuple(value.values()))
    elif isinstance(value, tuple):
        for member in value:
            assert_frozen(member)
    elif is_dataclass(value) or isinstance(value, BaseModel):
        public = {name: each for name, each in vars(value).items() if not name.startswith("_")}
        with pytest.raises((AttributeError, ValueError)):
            setattr(value, next(iter(public)), None)
        assert_frozen(tuple(public.values()))


def test_a_network_and_its_copies_are_frozen_all_the_way_down():
    log = um.simulate(um.load("assistant"), users=5, events=20, hidden=True)
    network = um.adapt(um.fit(um.load("assistant"), log, iterations=2), log, "action")
    assert network.numbers and network["goal"].counts and network.adaptation.held_out
    reread = um.Network.from_dict(network.to_dict())
    for each in (network, reread, copy.deepcopy(network), pickle.loads(pickle.dumps(network))):
        assert each == network
        assert_frozen(each)


def test_a_network_does_not_share_the_callers_array():
    table = np.array([0.5, 0.5])
    goal = {"role": "goal", "states": 2, "table": table}
    network = um.Network.from_dict({"variables": {"goal": goal}})
    table[0] = 0
    assert network["goal"].table[0] == 0.5


@pytest.mark.parametrize("key", ["gaol", "dwell", 3, None])
def test_a_belief_is_a_mapping(key):
    belief = um.Tracker(um.load("assistant")).belief("ann")
    with pytest.raises(KeyError) as caught:
        belief[key]
    assert isinstance(caught.value, um.UserModelError) and str(caught.value).startswith('"')
    assert key not in belief and belief.get(key, 7) == 7 and (key, {}) not in belief.items()
    assert belief == dict(belief) and belief != {}


def test_load_checks_the_kind():
    assert um.load("assistant", um.Network) == um.load("assistant")
    with pytest.raises(um.NetworkError, match="Network, not Tracker"):
        um.load("assistant", um.Tracker)


def test_the_type_of_a_method_lists_them_all():
    assert set(get_args(AdaptationMethod)) == {"auto", *METHODS}


def test_zero_has_no_sign():
    flag = {"role": "cue", "states": ["0", "other"], "otherwise": "other", "table": [0.5, 0.5]}
    network = um.Network.from_dict({"variables": {"flag": flag}})
    assert um.Tracker(network).observe("ann", {"flag": -0.0}).best("flag") == "0"
    assert um.replay(network, pd.DataFrame({"flag": [-0.0]}), targets="flag")["flag:0"][0] == 1
