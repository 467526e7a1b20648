"""Simulating networks with copies, waits and `approximate`."""

import numpy as np
import pandas as pd
import pytest
from helpers import MOOD, SIGN, network_of
from oracle import Unrolled
from random_copies import random_copies_network
from test_simulated_inputs import assert_as_predicted

import usermodel as um

SKILL = {"role": "input", "states": ["sums", "signs", "roots"], "shares": [0.6, 0.3, 0.1]}
KNOWN = {"role": "profile", "states": ["no", "yes"], "table": [0.7, 0.3], "per": "skill"}
EDGES = [10, 60, 300]
WAITS = [[0.6, 0.3, 0.1, 0.0], [0.0, 0.2, 0.3, 0.5]]
WAIT = {"role": "cue", "derive": "wait", "bins": EDGES, "parents": ["mood"], "table": WAITS}


def waits_of(log):
    return -log.groupby("user")["time"].diff(-1)


def assert_shares(found, expected):
    """`found` are the states' numbers."""
    expected = np.asarray(expected)
    errors = np.bincount(found, minlength=len(expected)) - len(found) * expected
    assert (abs(errors) <= 4.5 * np.sqrt(len(found) * expected * (1 - expected)) + 1e-9).all()


@pytest.mark.parametrize("seed", range(8))
def test_random_networks_are_drawn_as_they_are_predicted(seed):
    network = um.Network.from_dict(random_copies_network(seed, wait=seed % 2 == 0))
    log = um.simulate(network, 1000, 8, sessions=2, hidden=True, seed=seed)
    returns = log.duplicated(["user", "skill"]) & (log["skill"] != log["skill"].shift())
    for name, variable in network.variables.items():
        if variable.lasting:
            assert_as_predicted(network, log, name, returns)


def test_a_copys_frequencies_are_the_oracles():
    known = KNOWN | {"lasts": "user", "previous": ["known"], "transition": [[0.5, 0.5], [0, 1]]}
    written = {"variables": {"skill": SKILL, "known": known}}
    log = um.simulate(um.Network.from_dict(written), 8000, 3, hidden=True)
    assert_shares(log["skill"].map(SKILL["states"].index), SKILL["shares"])
    skills = log["skill"].to_numpy(str).reshape(-1, 3)
    states = (log["known"] == "yes").to_numpy().reshape(-1, 3) @ [4, 2, 1]
    for order in np.unique(skills, axis=0)[::3]:
        joint = Unrolled(written, [{"skill": skill} for skill in order.tolist()]).posterior(
            [(event, "known") for event in range(3)]
        )
        assert_shares(states[(skills == order).all(axis=1)], joint.ravel())


@pytest.mark.parametrize("lasts", ["user", "session"])
def test_a_copy_fades_from_when_it_was_last_named(lasts):
    network = network_of(skill=SKILL, known=KNOWN | {"lasts": lasts, "half_life": 100})
    log = um.simulate(network, 1000, 20, sessions=2, gap=40, hidden=True)
    last = log.groupby(["user", "skill"]).shift()
    kept = (0.5 ** ((log["time"] - last["time"]) / 100)).fillna(0)
    chance = kept * (last["known"] == "yes") + (1 - kept) * 0.3
    for rows in (last["known"] == "yes", last["known"] == "no", last["known"].isna()):
        assert (log["known"] == "yes")[rows].mean() == pytest.approx(chance[rows].mean(), abs=0.02)


def test_a_sessions_copies_end_with_it():
    log = um.simulate(
        network_of(skill=SKILL, known=KNOWN | {"lasts": "session"}), 300, 8, sessions=2, hidden=True
    )
    assert log.groupby(["user", "session", "skill"])["known"].nunique().max() == 1
    assert log.groupby(["user", "skill"])["known"].nunique().max() == 2


def test_new_values_of_a_key_have_copies_and_an_empty_key_has_none():
    known = KNOWN | {"lasts": "user"}
    by_session = network_of(skill={"role": "input", "column": "session"}, known=known)
    log = um.simulate(by_session, 50, 6, sessions=2, hidden=True)
    assert log.groupby(["user", "session"])["known"].nunique().max() == 1
    log = um.simulate(network_of(skill={"role": "input"}, known=known), 1, 400, hidden=True)
    assert_shares((log["known"] == "yes").to_numpy(int), KNOWN["table"])


def test_tied_copies_are_drawn_exactly_under_approximate():
    known = KNOWN | {"lasts": "user", "parents": ["mood"], "table": [[0.9, 0.1], [0.2, 0.8]]}
    variables = {"skill": SKILL, "mood": MOOD, "known": known}
    log = um.simulate(
        um.Network.from_dict({"variables": variables, "approximate": True}), 2000, 5, hidden=True
    )
    assert log.groupby(["user", "skill"])["known"].nunique().max() == 1
    first = log.drop_duplicates(["user", "skill"])
    for mood, row in zip(MOOD["states"], known["table"], strict=True):
        assert_shares((first["known"] == "yes")[first["mood"] == mood].to_numpy(int), row)


def test_gaps_are_drawn_from_the_wait_across_sessions():
    log = um.simulate(network_of(mood=MOOD, wait=WAIT), 1000, 12, sessions=3, hidden=True)
    assert list(log) == ["user", "session", "time", "mood"]
    waits = waits_of(log).dropna()
    for mood, row in zip(MOOD["states"], WAITS, strict=True):
        assert_shares(np.digitize(waits[log["mood"] == mood], EDGES), row)
    assert_shares(np.digitize(waits[waits.between(10, 60)], [20, 50]), [0.2, 0.6, 0.2])
    assert waits[waits > 300].mean() == pytest.approx(600, rel=0.05)
    assert log.groupby("user")["time"].max().nunique() == 1


@pytest.mark.parametrize("derived", [{"derive": "gap", "bins": [30]}, {"derive": "hour"}])
def test_all_that_depends_on_time_sees_the_drawn_gaps(derived):
    by_hour = derived["derive"] == "hour"
    rows = [[1, 0], [0, 1]] * (12 if by_hour else 1)
    variables = {
        "mood": MOOD | {"half_life": 40},
        "wait": WAIT,
        "goal": {"role": "goal", "states": ["x", "y"], "table": [0.5, 0.5], "lasts": "session"},
        "timed": {"role": "input"} | derived,
        "echo": SIGN | {"parents": ["timed"], "table": rows},
        "busy": {"role": "input", "derive": {"count": "*", "within": 50}, "bins": [1]},
        "sign": SIGN | {"parents": ["busy"], "table": rows[:2]},
    }
    network = um.Network.from_dict({"variables": variables, "session_gap": 200})
    log = um.simulate(network, 500, 20, hidden=True)
    gaps = log.groupby("user")["time"].diff()
    hours = pd.to_datetime(log["time"], unit="s").dt.hour
    expected = hours % 2 == 1 if by_hour else gaps >= 30
    assert ((log["echo"] == "b") == expected)[gaps.notna()].all()
    assert ((log["sign"] == "b") == (gaps < 50)).all()
    changed = log["goal"] != log["goal"].shift()
    assert not changed[gaps <= 200].any()
    assert changed[gaps > 200].mean() == pytest.approx(0.5, abs=0.04)
    assert_as_predicted(network, log, "mood", gaps < 10, gaps > 100)


@pytest.mark.parametrize("unit", ["ms", "days"])
def test_a_wait_stays_in_its_bin_in_any_unit(unit):
    wait = WAIT | {"bins": [0.01, 0.02, 0.03], "table": [[0, 1, 0, 0], [0, 0, 0, 1]]}
    network = network_of(mood=MOOD, wait=wait).with_log(unit=unit)
    log = um.simulate(network, 100, 10, gap=0.01, hidden=True)
    assert np.isfinite(um.replay(network, log)["log_likelihood"]).all()


def test_fit_recovers_a_wait_and_a_copy():
    known = KNOWN | {"lasts": "user", "previous": ["known"], "transition": [[0.6, 0.4], [0.1, 0.9]]}
    variables = {"skill": SKILL, "known": known, "mood": MOOD, "wait": WAIT}
    truth = network_of(**variables)
    blank = {
        name: {key: each for key, each in keys.items() if key not in ("table", "transition")}
        for name, keys in variables.items()
    }
    fitted = um.fit(network_of(**blank), um.simulate(truth, 3000, 5, hidden=True))
    np.testing.assert_allclose(fitted["wait"].table, WAITS, atol=0.02)
    np.testing.assert_allclose(fitted["known"].transition, known["transition"], atol=0.02)


def test_two_waits_and_endless_ones_are_refused():
    with pytest.raises(um.NetworkError, match="Keep one wait"):
        um.simulate(network_of(mood=MOOD, wait=WAIT, other=WAIT))
    with pytest.raises(um.TooLargeError, match="3,000 years"):
        um.simulate(network_of(mood=MOOD, wait=WAIT | {"bins": [1, 2, 1e11]}))
