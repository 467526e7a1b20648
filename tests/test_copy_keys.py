"""What a network may say with `per`, `derive: wait` and `approximate`, and how it is then held."""

import networkx as nx
import numpy as np
import pytest
from oracle import Unrolled
from random_copies import KEYS, random_copies_network
from random_networks import some
from rings import ring
from tracing import unwritten, written

import usermodel as um
from usermodel.interop import export, from_file, from_pgmpy, to_hmmlearn, to_pgmpy

COPIED = {"role": "profile", "states": 2, "lasts": "user", "per": "skill"}
MOOD = {"role": "affect", "states": 2, "lasts": "user", "keep": 0.9}
WAIT = {"role": "cue", "derive": "wait", "bins": [10]}
FIVE = {f"k{n}": {"role": "input"} for n in range(4)}
FIVE |= {f"c{n}": COPIED | {"per": f"k{n}"} for n in range(4)}


@pytest.mark.parametrize(
    ("more", "problem"),
    [
        ({"x": COPIED | {"per": "skil"}}, 'not a variable. Did you mean "skill"'),
        ({"x": COPIED | {"per": ["skill"]}}, "per"),
        ({"x": COPIED | {"lasts": "event"}}, "`per`.*lasts"),
        ({"x": COPIED | {"per": "correct"}}, "takes a discrete input"),
        ({"x": COPIED | {"per": "x"}}, "takes a discrete input"),
        ({"k": {"role": "input", "kind": "number"}, "x": COPIED | {"per": "k"}}, "discrete input"),
        ({"k": {"role": "input", "bins": [1]}, "x": COPIED | {"per": "k"}}, "no `bins`"),
        ({"k": {"role": "input", "derive": "hour"}, "x": COPIED | {"per": "k"}}, "or `derive`"),
        ({"x": {"role": "input", "per": "skill"}}, "`per`"),
        (FIVE, "the limit is 4 pairs"),
        ({"mood": MOOD, "x": COPIED | {"previous": ["mood"]}}, "changes between that copy's"),
        ({"mood": MOOD, "x": COPIED | {"parents": ["mood"]}}, 'through "mood".*approximate: '),
        ({"x": MOOD | {"parents": ["known"]}}, 'through "x".*approximate: '),
        ({"x": MOOD | {"previous": ["known"]}}, "tied to each other"),
        ({"x": WAIT | {"role": "input"}}, "a wait is a cue"),
        ({"x": {"role": "cue", "derive": "wait"}}, "a wait needs `bins`"),
        ({"x": WAIT | {"bins": [0, 10]}}, "in seconds above 0"),
        ({"x": WAIT | {"effects": ["known"]}}, "not for a wait"),
        ({"x": WAIT | {"lasts": "user"}}, "no effect on a wait"),
        ({"w": WAIT, "x": MOOD | {"parents": ["w"]}}, "not known until the next event"),
        ({"w": WAIT, "x": MOOD | {"previous": ["w"]}}, "not known until the next event"),
        ({"w": WAIT, "x": {"role": "cue", "effects": ["w"]}}, "not known until the next event"),
        ({"w": WAIT, "x": {"role": "input", "derive": {"lag": 1, "of": "w"}}}, "not known until"),
    ],
)
def test_a_mistake_is_named(more, problem):
    with pytest.raises(um.NetworkError, match=f'variable "\\w+".*{problem}'):
        unwritten(more=more)


def test_a_network_shows_its_copies_waits_and_groups():
    more = {"mood": MOOD | {"parents": ["known"]}, "pause": WAIT | {"parents": ["mood"]}}
    network = unwritten(more=more, approximate=True)
    for words in ("per skill", "a wait", "Beliefs are approximate. Held together: known, mood."):
        assert words in repr(network)
    graph = network.to_networkx()
    assert nx.is_directed_acyclic_graph(graph) and graph.nodes["known", 1]["per"] == "skill"
    assert graph.edges[("skill", 1), ("known", 1)] == {"kind": "per"}


@pytest.mark.parametrize("suffix", ["yaml", "npz"])
def test_renaming_and_saving_keep_the_keys(suffix, tmp_path):
    pause = WAIT | {"parents": ["known"], "table": [[0.5, 0.5], [0.9, 0.1]]}
    network = written(more={"pause": pause}, approximate=True).rename("skill", {"add": "sum"})
    network.rename("known", {"yes": "mastered"}).save(tmp_path / f"model.{suffix}")
    loaded = um.load(tmp_path / f"model.{suffix}")
    assert (loaded["known"].per, loaded["pause"].waits, loaded.approximate) == ("skill", True, True)
    assert loaded.rename("known", {"mastered": "yes"}) == network


def test_the_key_picks_the_copy_and_one_copy_says_nothing_of_the_others():
    assert not unwritten().independent("skill", "known")
    lifelong = {"role": "profile", "states": 2, "lasts": "user"}
    for per, expected in (({}, True), ({"per": "skill"}, False)):
        effect = MOOD | {"parents": ["cause"]}
        variables = {"skill": {"role": "input"}, "cause": lifelong | per, "a": effect, "b": effect}
        network = um.Network.from_dict({"variables": variables, "approximate": True})
        assert network.independent("a", "b", "cause") == expected


def test_a_gap_is_the_wait_before_it():
    gap = {"role": "input", "derive": "gap", "bins": [10]}
    for more, expected in (({}, True), ({"pause": WAIT | {"parents": ["mood"]}}, False)):
        network = um.Network.from_dict({"variables": {"mood": MOOD, "gap": gap} | more})
        assert network.independent("gap", "mood") == expected


@pytest.mark.parametrize("throughout", [False, True])
def test_variables_called_independent_are_so_with_all_copies_enumerated(throughout):
    checked = 0
    for seed in range(25):
        data, random = random_copies_network(seed), np.random.default_rng(seed)
        network = um.Network.from_dict(data)
        names = [name for name in data["variables"] if name[0] in "va"]
        for _ in range(8):
            first, second, *rest = map(str, random.permutation(names))
            given = some(random, rest, 3)
            if not network.independent(first, second, given, throughout=throughout):
                continue
            events = [
                {"session": n % 2, "time": 5 * n} | {k: each[n % 2] for k, each in KEYS.items()}
                for n in range(3)
            ]
            for event in events if throughout else events[-1:]:
                event |= dict.fromkeys(given, "s0")
            with np.errstate(invalid="ignore"):
                joint = Unrolled(data, events).posterior([(2, first), (2, second)])
            gap = abs(joint - np.outer(joint.sum(axis=1), joint.sum(axis=0)))
            assert np.nan_to_num(gap).max() < 1e-10, (seed, first, second)
            checked += 1
    assert checked > 15


def test_exchange_refuses_each_key_by_name(tmp_path):
    known = COPIED | {"table": [0.6, 0.4], "keep": 0.9}
    pause = WAIT | {"parents": ["known"], "table": [[0.5, 0.5], [0.9, 0.1]]}
    variables = {"skill": {"role": "input"}, "known": known, "pause": pause}
    network = um.Network.from_dict({"variables": variables, "approximate": True})
    for convert in (to_hmmlearn, to_pgmpy, lambda each: export(each, tmp_path / "a.bifxml")):
        with pytest.raises(um.UserModelError, match=r'`per` of "known".*`derive` of.*`approx'):
            convert(network)
    with pytest.raises(um.UserModelError, match=r"`drop` these: per$"):
        to_hmmlearn(network, drop=["skill", "approximate", "bins", "derive"])
    chain = to_hmmlearn(network, drop=["skill", "approximate", "bins", "derive", "per"])
    np.testing.assert_allclose(chain.transmat_, [[0.96, 0.04], [0.06, 0.94]])
    export(ring(40, approximate=True), tmp_path / "ring.bifxml", drop="approximate")
    read = from_file(tmp_path / "ring.bifxml", approximate=True)
    assert read.approximate and read["x7"].previous == ("x7", "x6")
    assert from_pgmpy(to_pgmpy(read, drop="approximate"), approximate=True).approximate
