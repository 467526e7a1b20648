"""Learning: counts, priors, recovery of the truth, and what the fit reports."""

import numpy as np
import pandas as pd
import pytest
from helpers import MOOD, SIGN, as_frame, network_of
from random_networks import random_logs, random_network

import usermodel as um
from usermodel.learning.completion import quantile_edges

STICKY = MOOD | {"transition": [[0.9, 0.1], [0.15, 0.85]]}
BLANK = {"table": None, "transition": None}


def test_a_labelled_log_takes_one_pass_and_adds_to_the_prior():
    mood = MOOD | {"states": ["calm", "tense", "odd"], "table": [0.5, 0.5, 0], "transition": None}
    sign = SIGN | {"table": [[0.9, 0.1], [0.3, 0.7], [0.2, 0.8]], "strength": 2}
    start = network_of(mood=mood, sign=sign)
    fitted = um.fit(start, pd.DataFrame({"mood": ["calm", "calm", "tense"], "sign": list("bba")}))
    assert len(fitted.training.curve) == 1
    assert fitted.training.converged
    np.testing.assert_allclose(fitted["mood"].table, [6 / 11, 5 / 11, 0])
    np.testing.assert_allclose(fitted["mood"].transition[0], [4 / 9, 4 / 9, 1 / 9])
    np.testing.assert_allclose(fitted["sign"].table, [[0.45, 0.55], [1.6 / 3, 1.4 / 3], [0.2, 0.8]])
    assert start["mood"].transition is None


def test_fitting_in_two_goes_equals_fitting_at_once():
    start = um.load("assistant")
    data = start.to_dict()
    del data["variables"]["query"]
    for name in ("place", "goal", "mood"):
        data["variables"][name] |= {"lasts": "event", "keep": None, "half_life": None}
    start = um.Network.from_dict(data)
    log = um.simulate(start, 20, 20, hidden=True)
    whole, halves = um.fit(start, log), um.fit(um.fit(start, log[:200]), log[200:])
    for name in start.variables:
        np.testing.assert_allclose(halves[name].table, whole[name].table, rtol=1e-12)


def test_fixed_tables_stay():
    start = network_of(mood=MOOD | {"fixed": ["table"]}, sign=SIGN | {"fixed": True})
    fitted = um.fit(start, um.simulate(network_of(mood=STICKY, sign=SIGN), 20, 50))
    assert fitted["sign"].table is start["sign"].table
    assert fitted["mood"].table is start["mood"].table
    assert fitted["mood"].transition[0, 0] > 0.8


@pytest.mark.parametrize("seed", range(300, 316))
def test_the_objective_never_falls(seed):
    network = random_network(seed, overlapping=seed % 2)
    for keys in network["variables"].values():
        if "keep" in keys and "previous" not in keys:
            keys["keep"] = "auto"
    logs = random_logs(random_network(seed, seed % 2), seed, users=4, overlapping=seed % 2)
    log = as_frame([event for each in logs for event in each])
    curve = um.fit(um.Network.from_dict(network), log, iterations=12, tolerance=0).training.curve
    assert len(curve) in (1, 12)
    assert (np.diff(curve) > -1e-9).all()


def test_restarts_find_unlabelled_states_and_say_so():
    log = um.simulate(network_of(mood=STICKY, sign=SIGN), 200, 100)
    fitted = um.fit(network_of(mood=MOOD | BLANK | {"states": 2}, sign=SIGN | BLANK), log)
    order = np.argsort(-fitted["sign"].table[:, 0])
    np.testing.assert_allclose(fitted["sign"].table[order], SIGN["table"], atol=0.03)
    np.testing.assert_allclose(
        fitted["mood"].transition[order][:, order], STICKY["transition"], atol=0.03
    )
    assert fitted.training.unlabelled == ("mood",)
    assert fitted.training.agreement["mood"] > 0.97
    assert "clusters" in repr(fitted)


def test_a_few_labels_name_the_states():
    log = um.simulate(network_of(mood=STICKY, sign=SIGN), 100, 100, hidden=True)
    log.loc[np.arange(len(log)) % 50 > 0, "mood"] = None
    fitted = um.fit(network_of(mood=MOOD | BLANK, sign=SIGN | BLANK), log)
    np.testing.assert_allclose(fitted["sign"].table, SIGN["table"], atol=0.04)
    assert fitted.training.unlabelled == ()


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize(
    "truth", [{"keep": 0.7}, {"half_life": 40}, {"keep": 0.8, "half_life": 60}]
)
def test_forgetting_is_recovered(truth, labelled):
    mood = {key: MOOD[key] for key in ("role", "states", "table", "lasts")} | {"fixed": True}
    sign = SIGN | {"table": [[0.97, 0.03], [0.03, 0.97]], "fixed": True}
    log = um.simulate(network_of(mood=mood | truth, sign=sign), 300, 100, hidden=labelled)
    fitted = um.fit(network_of(mood=mood | dict.fromkeys(truth, "auto"), sign=sign), log)
    for key, value in truth.items():
        assert getattr(fitted["mood"], key) == pytest.approx(value, rel=0.1)
    assert um.Network.from_dict(fitted.to_dict())["mood"].auto == tuple(truth)


@pytest.mark.parametrize(
    ("kind", "table"),
    [
        ("gaussian", [[1e9, 1], [1e9 + 4, 2]]),
        ("lognormal", [[1, 0.3], [3, 1]]),
        ("poisson", [[0.5], [6]]),
    ],
)
def test_numeric_leaves_are_recovered(kind, table):
    leaf = {"role": "cue", "kind": kind, "parents": ["mood"]}
    log = um.simulate(network_of(mood=STICKY, x=leaf | {"table": table}), 100, 100)
    found = um.fit(network_of(mood=MOOD | BLANK, x=leaf), log)["x"].table
    np.testing.assert_allclose(found[np.argsort(found[:, 0])], table, rtol=0, atol=0.12)


def test_states_come_from_the_log_with_a_catch_all():
    log = pd.DataFrame({"goal": ["b", "a", "B ", "b"], "action": [10.0, 9.0, None, 10.0]})
    network = network_of(goal={"role": "goal"}, action={"role": "action", "parents": ["goal"]})
    fitted = um.fit(network, log)
    assert fitted["goal"].states == ("a", "b")
    assert fitted["action"].states == ("9", "10", "(other)")
    assert np.isfinite(um.replay(fitted, pd.DataFrame({"action": ["new"]}))["log_likelihood"][0])
    with pytest.raises(um.LogError, match='no values of "goal"'):
        um.fit(network, log, hide="goal")
    with pytest.raises(um.NetworkError, match="Run fit"):
        um.replay(network, log)


def test_quantile_edges_give_a_heap_its_own_bin():
    assert quantile_edges(np.arange(9.0), 4) == (2, 4, 6)
    assert quantile_edges(np.array([0.0] * 90 + [1, 2, 3, 4]), 3) == (1, 3)
    assert quantile_edges(np.zeros(5), 3) == (1, 2)


def test_an_auto_weight_undoes_double_counting():
    random = np.random.default_rng(0)
    goals = random.integers(2, size=1500)
    heard = np.where(random.random(1500) < 0.8, goals, 1 - goals)
    texts = np.array(["a b c", "d e f"])[heard]  # five tokens that all say one thing
    log = pd.DataFrame({"user": np.arange(1500), "goal": goals, "text": texts})
    assert um.fit(um.load("dialogue"), log)["text"].weight == pytest.approx(0.2, abs=0.03)
    unlabelled = network_of(
        goal={"role": "goal", "states": 2},
        text={"role": "cue", "kind": "words", "parents": ["goal"]},
    )
    assert um.fit(unlabelled, log, hide="goal", iterations=3)["text"].weight == 1


def test_the_seed_decides_the_fit():
    start = network_of(mood=MOOD | BLANK, sign=SIGN | BLANK)
    log = um.simulate(network_of(mood=STICKY, sign=SIGN), 10, 20)
    fits = [um.fit(start, log, seed=seed, iterations=3, restarts=1) for seed in (1, 1, 2)]
    assert fits[0] == fits[1] != fits[2]


def test_written_keywords_keep_their_ratios_and_other_words_stay_neutral():
    goal = {"role": "goal", "states": ["a", "b"], "table": [0.5, 0.5], "fixed": True}
    text = {"role": "cue", "kind": "words", "parents": ["goal"], "table": [{"print": 20}, {}]}
    fitted = um.fit(
        network_of(goal=goal, text=text), pd.DataFrame({"goal": ["a", "b"], "text": "hi"})
    )
    beliefs = um.replay(fitted, pd.DataFrame({"text": ["print", "hi"]}))
    np.testing.assert_allclose(beliefs["goal:a"], [20 / 21, 0.5])


@pytest.mark.filterwarnings("ignore:.*heap")
def test_a_spread_is_neither_blurred_by_the_prior_nor_finer_than_the_data():
    leaf = {"role": "cue", "kind": "gaussian", "parents": ["goal"]}
    network, goals = network_of(goal={"role": "goal"}, x=leaf), np.arange(200) < 150

    def spreads(x):
        return um.fit(network, pd.DataFrame({"goal": goals, "x": x}))["x"].table[:, 1]

    np.testing.assert_allclose(spreads(1000 * goals + np.resize([-1, 1], 200)), 1, atol=0.01)
    np.testing.assert_allclose(spreads(0.1), 1)
    np.testing.assert_allclose(spreads(goals * np.resize([0, 1], 200))[0], 12**-0.5)


def test_one_labelled_conversation_a_goal_is_enough_to_start_from():
    random, goals = np.random.default_rng(0), np.repeat(np.arange(300) % 6, 5)
    words = np.where(random.random((1500, 6)) < 0.4, goals[:, None] * 8, 48) + random.integers(
        8, size=(1500, 6)
    )
    log = pd.DataFrame(
        {"user": np.arange(1500) // 5, "text": [" ".join(map(str, w)) for w in words]}
    )
    fitted = um.fit(um.load("dialogue"), log.assign(goal=np.where(log["user"] < 6, goals, np.nan)))
    assert um.evaluate(fitted, log.assign(goal=goals)).accuracy > 0.9


def test_a_leaf_with_neither_numbers_nor_a_column_is_refused():
    with pytest.raises(um.LogError, match='no values of "sign"'):
        um.fit(
            network_of(mood=MOOD, sign=SIGN | BLANK), pd.DataFrame({"mood": ["calm"], "sing": "a"})
        )


def test_empty_soft_labels_leave_the_states_unlabelled():
    log = um.simulate(network_of(mood=STICKY, sign=SIGN), 5, 9).assign(
        **{"mood:calm": 1, "mood:tense": 1}
    )
    training = um.fit(network_of(mood=MOOD | BLANK, sign=SIGN | BLANK), log, iterations=2).training
    assert (training.unlabelled, training.restarts) == (("mood",), 4)
