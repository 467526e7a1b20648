"""Intervals, against statsmodels, numerical derivatives, and how often they hold the truth."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import MOOD, SIGN, network_of

import usermodel as um
from usermodel.offline.diagnostics.diagnose import diagnose

X = {"role": "input", "kind": "number", "centre": [0], "spread": [1]}


def holds(intervals, truth):
    return ((intervals["low"] <= truth) & (truth <= intervals["high"])).to_numpy()


def test_intervals_hold_the_truth_where_a_users_events_are_alike():
    network, ours, by_counts = network_of(y={"role": "action", "states": [0, 1]}), [], []
    for random in map(np.random.default_rng, range(40)):
        chances = np.repeat(random.beta(1.5, 3.5, 20), 50)
        log = pd.DataFrame({"user": np.arange(1000) // 50, "y": random.binomial(1, chances)})
        found = diagnose(um.fit(network, log), log).intervals("y")
        ours.append(holds(found, 0.3)[1])
        by_counts.append(abs(found["estimate"][1] - 0.3) < 1.96 * (0.21 / 1000) ** 0.5)
    assert np.mean(ours) >= 0.875
    assert np.mean(by_counts) < 0.6


def test_intervals_hold_the_truth_where_states_are_hidden():
    mood = MOOD | {"transition": [[0.9, 0.1], [0.2, 0.8]]}
    truth, ours, by_counts = network_of(mood=mood, sign=SIGN), [], []
    start = network_of(mood=mood | {"strength": 1}, sign=SIGN | {"strength": 1})
    for seed in range(30):
        log = um.simulate(truth, 20, 100, seed=seed)
        fitted, table = um.fit(start, log, restarts=1), truth["sign"].table
        ours.append(holds(diagnose(fitted, log).intervals("sign"), table.ravel()))
        errors = np.sqrt(table * (1 - table) / fitted["sign"].counts["table"][:, None])
        by_counts.append(abs(fitted["sign"].table - table) < 1.96 * errors)
    assert np.mean(ours) >= 0.875
    assert np.mean(by_counts) < 0.85


@pytest.mark.parametrize("kind", ["discrete", "gaussian", "poisson"])
def test_the_error_of_an_effect_is_statsmodels_by_cluster(kind):
    import statsmodels.api as sm

    random, users = np.random.default_rng(0), np.arange(2000) // 50
    x = random.normal(size=40)[users]
    sums = 0.5 * x + random.normal(size=40)[users] * 0.7
    y, family = {
        "discrete": (random.binomial(1, 1 / (1 + np.exp(-sums))), sm.families.Binomial()),
        "gaussian": (random.normal(sums) * 30, sm.families.Gaussian()),
        "poisson": (random.poisson(np.exp(sums)), sm.families.Poisson()),
    }[kind]
    log = pd.DataFrame({"user": users, "x": x, "y": y})
    keys = {
        "role": "action",
        "kind": kind,
        "effects": ["x"],
        "coefficients": {},
        "shrinkage": {"x": 0.01},
    }
    keys |= {"states": [0, 1]} if kind == "discrete" else {}
    found = diagnose(um.fit(network_of(x=X, y=keys), log, tolerance=1e-10), log).intervals("y")
    peer = sm.GLM(y, sm.add_constant(x), family).fit(cov_type="cluster", cov_kwds={"groups": users})
    slope, halves = found[found["term"] == "x"].iloc[-1], 1 + (kind == "discrete")
    assert halves * slope["standard_error"] == pytest.approx(peer.bse[1], rel=0.01)
    ends = peer.params[1] + 2.023 * peer.bse[1] * np.array([-1, 1])  # Student's, for 40 users
    assert halves * slope[["low", "high"]].to_numpy() == pytest.approx(ends, rel=0.03)


def test_errors_with_hidden_states_and_forgetting_are_those_of_numerical_derivatives():
    mood = {"role": "affect", "states": 2, "lasts": "user", "table": [0.6, 0.4], "fixed": ["table"]}
    size = {"role": "cue", "kind": "gaussian", "parents": ["mood"], "table": [[0, 1], [2, 0.7]]}
    log = um.simulate(network_of(mood=mood | {"keep": 0.9, "half_life": 200}, size=size), 30, 200)
    start = network_of(mood=mood | {"keep": "auto", "half_life": "auto"}, size=size)
    fitted = um.fit(start, log, restarts=1, tolerance=1e-9, iterations=1000)
    found = diagnose(fitted, log)
    rows = pd.concat([found.intervals("mood"), found.intervals("size")])
    at = rows["estimate"].to_numpy()

    def by_user(numbers):
        network = fitted.with_variables(
            [
                replace(fitted["mood"], keep=numbers[0], half_life=numbers[1]),
                replace(fitted["size"], table=numbers[2:].reshape(2, 2)),
            ]
        )
        return um.replay(network, log)["log_likelihood"].to_numpy().reshape(30, -1).sum(axis=1)

    steps = np.diag(rows["standard_error"] / 100)

    def scores(numbers):
        return np.array([by_user(numbers + step) - by_user(numbers - step) for step in steps]) / 2

    own = scores(at)
    inverse = np.linalg.inv([(own - scores(at + step)).sum(axis=1) for step in steps])
    variances = np.maximum(np.diag(inverse), 30 * (inverse @ own).var(axis=1, ddof=1))
    assert np.sqrt(variances) == pytest.approx(100, rel=0.05)


def test_what_the_log_cannot_tell_gets_a_wide_interval():
    mood = {"role": "affect", "states": 2, "table": [0.6, 0.4]}  # one cue cannot part two states
    network = network_of(mood=mood, sign=SIGN)
    log = um.simulate(network, 20, 200)
    found = diagnose(um.fit(network, log, restarts=1), log).intervals("mood")
    assert (found["high"] - found["low"] > 0.5).all()


def test_unseen_cells_unseen_rows_and_zeros():
    place = {"role": "context", "states": ["home", "work"]}
    y = {"role": "action", "states": list("abc"), "parents": ["place"], "strength": 1}
    log = pd.DataFrame({"user": range(100), "place": "home", "y": "a"})
    fitted = um.fit(network_of(place=place, y=y | {"table": [[0.5, 0.5, 0]] * 2}), log)
    found = diagnose(fitted, log).intervals("y").set_index(["place", "state"])
    assert 0.03 < found["high"]["home", "b"] < 0.06  # about the rule of three
    assert found["high"]["home", "c"] == 0
    assert found["high"]["work", "a"] - found["low"]["work", "a"] > 0.85


def test_a_term_that_is_shrunk_away_is_not_sure_to_be_zero():
    random = np.random.default_rng(0)
    x = random.normal(size=400)
    log = pd.DataFrame({"user": np.arange(400) // 20, "x": x, "y": random.normal(0.3 * x)})
    y = {
        "role": "cue",
        "kind": "gaussian",
        "effects": ["x"],
        "coefficients": {},
        "shrinkage": {"x": 1e9},
    }
    found = diagnose(um.fit(network_of(x=X, y=y), log), log).intervals("y")
    assert list(found["term"]) == ["intercept", "x", "sd"]
    assert abs(found["estimate"][1]) < 1e-6
    assert holds(found, [0, 0.3, 1]).all()


def test_a_term_that_is_held_as_written_has_no_interval():
    log = pd.DataFrame({"user": range(50), "x": np.arange(50) % 7, "y": np.arange(50) % 5})
    y = {"role": "cue", "kind": "gaussian", "effects": ["x"], "coefficients": {"x": 2}}
    found = diagnose(um.fit(network_of(x=X, y=y | {"shrinkage": {"x": 1e9}}), log), log)
    assert (list(found.intervals("y")["term"]), found.parameters) == (["intercept", "sd"], 2)


def test_intervals_that_would_mislead_are_refused():
    network = network_of(mood=MOOD, sign=SIGN | {"fixed": True})
    log = um.simulate(network, 4, 10)
    fitted, alone = um.fit(network, log), log.assign(user=1)
    with pytest.raises(um.UserModelError, match="not fitted to these 40 events"):
        diagnose(network, log).intervals("mood")
    with pytest.raises(um.LogError, match="only one"):
        diagnose(um.fit(network, alone), alone).intervals("mood")
    with pytest.raises(um.UserModelError, match="no free numbers"):
        diagnose(fitted, log).intervals("sign")
    assert list(diagnose(fitted, log).intervals("mood"))[:3] == ["part", "previous mood", "state"]
    with pytest.raises(um.UserModelError, match="between 0 and 1"):
        diagnose(fitted, log).intervals("mood", 95)
