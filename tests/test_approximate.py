"""`approximate`, against the method's definition and against exact inference."""

import numpy as np
import pytest
from oracle_projected import Projected
from random_networks import random_logs, random_network
from rings import ring, sensed
from routes import by_some_route
from test_inference import SEEDS, discrete

import usermodel as um
from usermodel import engine
from usermodel.events.columns.encode import encode
from usermodel.events.columns.reader import Reader


@pytest.fixture
def problem(seed, monkeypatch):
    network = random_network(seed + 1000)
    hidden = [name for name in network["variables"] if name[0] == "v"]
    network["approximate"] = [hidden[:2]] if seed % 2 and len(hidden) > 2 else True
    logs = random_logs(network, seed, users=2, outliers=seed % 5 == 0)
    oracles = [Projected(network, log) for log in logs]
    return network, oracles, logs, *by_some_route(logs, seed, monkeypatch)


@pytest.mark.parametrize("mode", ["filter", "smooth"])
@pytest.mark.parametrize("seed", SEEDS)
def test_beliefs_follow_the_definition(problem, mode, seed):
    network, oracles, _, log, repeats = problem
    targets = [name for name in discrete(network) if name[0] == "v"]
    beliefs = um.replay(um.Network.from_dict(network), log, mode, targets=targets)
    expected = np.concatenate([oracle.log_likelihoods for oracle in oracles] * repeats)
    np.testing.assert_allclose(beliefs["log_likelihood"], expected, rtol=1e-12, atol=1e-8)
    for name in targets:
        expected = np.vstack([oracle.of(name, mode == "smooth") for oracle in oracles] * repeats)
        np.testing.assert_allclose(beliefs.filter(like=f"{name}:"), expected, atol=1e-8)


@pytest.mark.parametrize("seed", SEEDS)
def test_expected_counts_follow_the_definition(problem):
    written, oracles, _, log, repeats = problem
    network = um.Network.from_dict(written)
    found = engine.ExpectedCounts(network, encode(network, Reader(network, log))).under(network)
    for name in (name for name in written["variables"] if name[0] == "v"):
        if oracles[0].exact.is_leaf(name):
            continue
        counts = 0 * network[name].table
        for oracle in oracles:
            for now in range(len(oracle.steps)):
                nodes, kept, redrawn = oracle.exact.rules[now, name]
                share = oracle.posterior(nodes, now, True) / np.maximum(kept + redrawn, 1e-300)
                counts += repeats * (share * redrawn).reshape(-1, *redrawn.shape).sum(0)
        np.testing.assert_allclose(found.parts[name, "table"], counts, atol=1e-7)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_tracker_follows_the_definition(problem):
    written, (oracle, *_), (events, *_), _, _ = problem
    tracker = um.Tracker(um.Network.from_dict(written))
    for now, event in enumerate(events):
        belief = tracker.observe("ann", event)
        assert belief.log_likelihood == pytest.approx(oracle.log_likelihoods[now], abs=1e-8)
        for name in (name for name in written["variables"] if name[0] == "v"):
            if not oracle.exact.is_leaf(name):
                expected = oracle.posterior([(now, name)], now, False)
                assert list(belief[name].values()) == pytest.approx(expected, abs=1e-8)


def test_a_ring_is_near_exact_in_every_mode():
    exact, factored = ring(10), ring(10, approximate=True)
    log = sensed(exact, 8, 60)
    for mode in ("filter", "smooth"):
        ours, theirs = (um.replay(each, log, mode).filter(like=":1") for each in (factored, exact))
        assert 0 < np.abs(ours - theirs).to_numpy().mean() < 0.03
    ours, theirs = (um.replay(each, log, "path").filter(like="x") for each in (factored, exact))
    assert (ours == theirs).to_numpy().mean() > 0.9


def test_one_group_is_exact():
    exact, whole = ring(5), ring(5, approximate=[[f"x{at}" for at in range(5)]])
    log = sensed(exact, 3, 20)
    assert um.replay(whole, log, "smooth").equals(um.replay(exact, log, "smooth"))


def test_too_large_a_belief_names_the_way_out_and_then_runs():
    with pytest.raises(um.TooLargeError, match="Add `approximate: true`"):
        ring(40)
    network = ring(40, approximate=True)
    log = um.simulate(network, 4, 50, seed=1, hidden=True)
    found = um.replay(network, log.filter(regex="^(user|y)"), "smooth")
    assert np.mean([found[f"x{at}"] == log[f"x{at}"] for at in range(40)]) > 0.82  # a sensor: 0.8


def test_em_recovers_the_sensors():
    true = ring(6, approximate=True)
    start = true.to_dict()
    for at in range(6):
        start["variables"][f"x{at}"]["fixed"] = True
        start["variables"][f"y{at}"]["table"] = [[0.6, 0.4], [0.4, 0.6]]
    fitted = um.fit(um.Network.from_dict(start), sensed(true, 100, 100), restarts=1)
    assert fitted.approximate is True
    for at in range(6):
        np.testing.assert_allclose(fitted[f"y{at}"].table, true[f"y{at}"].table, atol=0.04)


@pytest.mark.parametrize("approximate", [True, [["x0", "x1"], ["x2"]]])
@pytest.mark.parametrize("suffix", ["yaml", "npz"])
def test_it_is_saved(approximate, suffix, tmp_path):
    network = ring(3, approximate=approximate)
    network.save(tmp_path / f"ring.{suffix}")
    assert um.load(tmp_path / f"ring.{suffix}").approximate == network.approximate


@pytest.mark.parametrize(
    ("approximate", "problem"),
    [
        (["x0", "x1"], "a list of groups"),
        ("maybe", "expected true"),
        ([["x0", "x7"]], '"x7" is not a variable'),
        ([["x0", "x1"], ["x1"]], "listed twice"),
    ],
)
def test_bad_groups_are_refused(approximate, problem):
    with pytest.raises(um.NetworkError, match=problem):
        ring(3, approximate=approximate)


@pytest.mark.parametrize("mode", ["filter", "smooth"])
def test_the_error_is_that_against_exact_inference(mode):
    exact, factored = ring(6), ring(6, approximate=True)
    log = sensed(exact, 4, 30)
    ours, theirs = (um.replay(each, log, mode).filter(like=":1") for each in (factored, exact))
    errors = um.approximation_error(factored, log, mode=mode)
    np.testing.assert_allclose(errors["mean"], (ours - theirs).abs().mean())
    np.testing.assert_allclose(errors["largest"], (ours - theirs).abs().max())
    np.testing.assert_allclose(errors["same_best"], ((ours > 0.5) == (theirs > 0.5)).mean())


def test_the_error_of_a_large_network_is_seen_on_a_part():
    network = ring(30, approximate=True)
    log = sensed(network, 2, 30)
    with pytest.raises(um.TooLargeError, match="Name fewer in `part`"):
        um.approximation_error(network, log)
    errors = um.approximation_error(network, log, [f"x{at}" for at in range(5)])
    assert len(errors) == 5
    assert errors["mean"].between(0.001, 0.03).all()
    with pytest.raises(um.UserModelError, match="exact"):
        um.approximation_error(ring(3), log)
    with pytest.raises(um.UserModelError, match="compared with itself"):
        um.approximation_error(network, log, "x0")
