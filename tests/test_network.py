"""Reading, checking, saving and loading networks."""

import numpy as np
import pandas as pd
import pytest
from helpers import MOOD, SIGN, network_of
from random_networks import random_network

import usermodel as um
from usermodel.loading import ready_networks

STILL = {"role": "profile", "states": 2, "lasts": "user"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"mood": {"parents": ["sign"]}}, "cycle: .*mood.*sign"),
        ({"sign": {"parents": ["modo"]}}, '"sign".*"modo".*Did you mean "mood"'),
        ({"sign": {"parent": ["mood"]}}, 'unknown key "parent". Did you mean "parents"'),
        ({"sign": {"table": [[0.9, 0.1], [0.5, 0.7]]}}, '"sign", table, row mood=tense.*1.2'),
        ({"sign": {"table": [[0.9, 0.1], [1.5, -0.5]]}}, "mood=tense.*between 0 and 1"),
        ({"sign": {"table": [[0.9, 0.1], [0.2, 0.3, 0.5]]}}, "mood=tense.*2 probabilities.*3"),
        ({"sign": {"table": [[0.9, 0.1], [0.5, "x"]]}}, '"x" is not a finite number'),
        ({"sign": {"table": {"calm": [0.9, 0.1]}}}, 'nothing is given for "tense"'),
        ({"sign": {"table": {"clam": [1, 0], "*": [1, 0]}}}, 'Did you mean "calm"'),
        ({"sign": {"previous": ["sign"]}}, "no effect.*Add `lasts"),
        ({"sign": {"half_life": "2h"}}, "no effect"),
        ({"mood": {"keep": 0}}, "no effect"),
        ({"mood": {"keep": 1.5}}, "keep cannot be"),
        ({"mood": {"keep": "auto"}}, "cannot be told apart"),
        ({"mood": {"half_life": "soon"}}, "not a positive duration"),
        ({"mood": {"weight": 0.5}}, "leaves"),
        ({"mood": {"role": "feeling"}}, "goal"),
        ({"mood": {"states": ["calm", "calm"]}}, "listed twice"),
        ({"mood": {"previous": None}}, "needs `previous`"),
        ({"sign": {"otherwise": "c"}}, "not a state"),
        ({"sign": {"bins": [1, 2]}}, "makes 3 states"),
        ({"time": STILL}, "Rename it"),
        ({"a:b": STILL}, "Rename it"),
        ({"goal": STILL | {"lasts": "session", "previous": ["mood"]}}, "may not name"),
        ({"x": {"role": "cue", "kind": "gaussian", "table": {"mean": 0, "sd": 0}}}, "above zero"),
        ({"x": {"role": "cue", "kind": "poisson"}, "y": STILL | {"parents": ["x"]}}, "bins"),
        ({"x": {"role": "cue", "kind": "words", "table": {"a b c": 2}}}, "never match"),
        ({"x": STILL | {"fixed": True}}, "not written"),
    ],
)
def test_a_fault_is_named(changes, message):
    variables = {"mood": MOOD, "sign": SIGN}
    variables |= {name: variables.get(name, {}) | keys for name, keys in changes.items()}
    with pytest.raises(um.NetworkError, match=message):
        network_of(**variables)


def test_a_newer_format_is_refused_before_its_keys_are():
    with pytest.raises(um.NetworkError, match=r"format 2.*Upgrade"):
        um.Network.from_dict({"format": 2, "novelty": 1})


def test_stars_and_nearly_right_rows():
    table = {"calm": {"a": 0.6, "*": 0.4}, "*": [0.333, 0.333, 0.333]}
    sign = network_of(mood=MOOD, sign=SIGN | {"states": ["a", "b", "c"], "table": table})["sign"]
    np.testing.assert_allclose(sign.table, [[0.6, 0.2, 0.2], [1 / 3] * 3], rtol=1e-15)


def test_names_in_yaml_are_text(tmp_path):
    names = [
        "yes",
        "no",
        "off",
        "None",
        "null",
        "true",
        "007",
        "7",
        "1.50",
        "2024-01-01",
        "é",
        "<<",
    ]
    path = tmp_path / "names.yaml"
    text = f"variables:\n  on: {{role: goal, states: [{', '.join(names)}], table: {{'*': 1}}}}"
    text += "\n  x: {role: cue, kind: poisson, parents: [on], table: {'*': 1}}"
    path.write_text(text, encoding="utf-8-sig")
    um.load(path).save(path)
    assert um.load(path)["on"].states == tuple(names)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "one YAML document"),
        ("name: a\nname: b", 'line 2: the key "name" is given twice'),
        ("variables: [", "not valid YAML"),
        ("name: !!python/object/apply:os.getcwd []", "not allowed"),
        ("a: " + "[" * 5000, "nesting"),
        (
            "a0: &a0 [x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30)),
            "alias",
        ),
    ],
    ids=range(6),
)
def test_bad_yaml(tmp_path, text, message):
    (tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(um.UserModelError, match=f"bad.yaml: .*{message}"):
        um.load(tmp_path / "bad.yaml")


def test_an_npz_with_a_pickle_is_refused(tmp_path):
    np.savez(tmp_path / "bad.npz", network=np.array([{}], dtype=object))
    with pytest.raises(um.NetworkError, match="not a network"):
        um.load(tmp_path / "bad.npz")


def fitted_with_everything():
    network = network_of(
        goal={"role": "goal", "lasts": "user", "keep": "auto", "half_life": "auto"},
        query={"role": "cue", "kind": "words", "parents": ["goal"]},
        dwell={"role": "cue", "bins": 3, "parents": ["goal"], "missing": "none"},
        action={"role": "action", "parents": ["goal"]},
    )
    return um.fit(network, um.simulate(um.load("assistant"), 20, 20, hidden=True), iterations=3)


@pytest.mark.parametrize("suffix", [".yaml", ".npz"])
def test_saving_is_exact(tmp_path, suffix):
    networks = [um.Network.from_dict(random_network(seed)) for seed in range(15)]
    for network in [*networks, *map(um.load, ready_networks()), fitted_with_everything()]:
        network.save(tmp_path / f"model{suffix}")
        loaded = um.load(tmp_path / f"model{suffix}")
        for name, variable in network.variables.items():
            for key in variable.__dataclass_fields__.keys() - {"coefficients"}:
                np.testing.assert_equal(getattr(loaded[name], key), getattr(variable, key))
        assert loaded == network
        assert (loaded.training, loaded.session_gap) == (network.training, network.session_gap)
    assert [path.name for path in tmp_path.iterdir()] == [f"model{suffix}"]


def test_a_belief_past_the_limit_is_refused_by_name():
    big = {"role": "context", "states": 300, "lasts": "user", "keep": 0.5}
    pairs = {f"{a}{b}": {"role": "cue", "states": 2, "parents": [a, b]} for a, b in ("ab", "bc")}
    with pytest.raises(um.TooLargeError, match=r'"a", "b", "c".*27,000,000'):
        network_of(a=big, b=big, c=big, **pairs)
    network_of(a=big, b=big, c=big)  # apart, they are small


def test_an_observed_parent_keeps_chains_apart_until_it_is_missing():
    skill = MOOD | {"parents": ["topic"], "table": [[0.6, 0.4]] * 2}
    skill["transition"] = [[[0.7, 0.3], [1, 0]], [[0.2, 0.8], [0, 1]]]
    skills = {f"s{n}": skill | {"previous": [f"s{n}"]} for n in range(40)}
    network = network_of(topic={"role": "action", "states": 2, "table": [0.5, 0.5]}, **skills)
    beliefs = um.replay(network, pd.DataFrame({"topic": [0, 0, 1]}))
    np.testing.assert_allclose(beliefs["s39:calm"], [0.6, 0.5, 0.5])
    with pytest.raises(um.TooLargeError, match='"s0", "s1"'):
        um.replay(network, pd.DataFrame({"topic": [0, None]}))


def test_renaming_states():
    renamed = network_of(mood=MOOD, sign=SIGN | {"otherwise": "b"}).rename("sign", {"b": "rest"})
    assert (renamed["sign"].states, renamed["sign"].otherwise) == (("a", "rest"), "rest")
