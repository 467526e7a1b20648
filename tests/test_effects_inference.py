"""Random networks with inputs, the past and effects, against the oracle."""

import os
from functools import cache

import numpy as np
import pandas as pd
import pytest
from helpers import as_frame
from oracle import Unrolled
from oracle_inputs import spelt_out
from random_effects import random_effects_logs, random_effects_network

import usermodel as um
from usermodel import engine
from usermodel.engine.compiler import observation_pattern
from usermodel.engine.kernels.instructions import LOG_SUM_EXP
from usermodel.engine.runtime import passes
from usermodel.events.columns.encode import encode
from usermodel.events.columns.reader import Reader

pytestmark = pytest.mark.filterwarnings("ignore::usermodel.LogWarning")

SEEDS = range(int(os.environ.get("USERMODEL_TEST_SEEDS", 20)))


@cache
def drawn(seed):
    network = random_effects_network(seed, overlapping := seed % 2 == 1)
    return network, random_effects_logs(network, seed, 2, 6, overlapping, outliers=seed % 5 == 0)


@pytest.fixture
def problem(seed, monkeypatch):
    """A network, two users' events, and a log with copies of them; the seed picks the route."""
    network, logs = drawn(seed)
    if seed % 3 == 0:  # an index wherever one can be
        monkeypatch.setattr(observation_pattern, "_CHEAP", 0)
        monkeypatch.setattr(observation_pattern, "_SLACK", 0)
    if seed % 7 == 0:
        monkeypatch.setattr(passes, "SUM_PRODUCT", LOG_SUM_EXP)
    copies = 1 if seed % 4 < 2 else 9
    events = [
        e | {"user": f"{e['user']}-{copy}"} for copy in range(copies) for log in logs for e in log
    ]
    return network, logs, as_frame(events), copies


def modelled(network):
    """The discrete variables that are not inputs."""
    variables = spelt_out(network["variables"]).items()
    return [name for name, keys in variables if "states" in keys and keys["role"] != "input"]


@pytest.mark.parametrize("mode", ["filter", "smooth"])
@pytest.mark.parametrize("seed", SEEDS)
def test_beliefs(problem, mode, seed):
    network, logs, log, copies = problem
    hide = [[], [], ["a"], ["kind", "v0"], ["before", "price"]][seed % 5] * (mode == "smooth")
    oracles = [Unrolled(network, events, hide) for events in logs]
    targets = [name for name in modelled(network) if seed % 3 == 1 or name[0] == "v"]
    beliefs = um.replay(um.Network.from_dict(network), log, mode, targets=targets, hide=hide)
    expected = np.concatenate([oracle.log_likelihoods() for oracle in oracles] * copies)
    np.testing.assert_allclose(beliefs["log_likelihood"], expected, rtol=1e-12, atol=1e-8)
    for name in targets:
        expected = [oracle.beliefs(name, mode == "smooth") for oracle in oracles] * copies
        found = beliefs.filter(regex=f"^{name}:")
        np.testing.assert_allclose(found, np.vstack(expected), atol=1e-8)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_path_is_the_most_probable(problem):
    network, logs, log, copies = problem
    oracles = [Unrolled(network, events) for events in logs]
    targets = [name for name in modelled(network) if not oracles[0].is_leaf(name)]
    path = um.replay(um.Network.from_dict(network), log, "path", targets=targets)
    for oracle in oracles:
        rows = path[path["user"] == f"{oracle.events[0]['user']}-{copies - 1}"]
        chosen = {(now, name): state for name in targets for now, state in enumerate(rows[name])}
        assert oracle.best(chosen) == pytest.approx(oracle.best(), abs=1e-8)


def mean_and_sd(oracle, now):
    """Of the number "x"."""
    keys = oracle.keys_at("x", now)
    rows = np.array(keys["table"])
    shares = oracle.posterior([(now, parent) for parent in keys.get("parents", [])])
    means, variances = rows[..., 0], rows[..., -1] ** (1 if keys["kind"] == "poisson" else 2)
    if keys["kind"] == "lognormal":
        scale = np.exp(means + variances / 2)
        means, variances = scale - 1, np.expm1(variances) * scale**2
    mean = (shares * means).sum()
    return mean, np.sqrt((shares * (variances + (means - mean) ** 2)).sum())


@pytest.mark.parametrize("seed", SEEDS)
def test_predictions_take_the_past_and_the_inputs_alone(problem):
    data, logs, log, copies = problem
    data = data | {"variables": {k: v | {} for k, v in data["variables"].items()}}
    for keys in data["variables"].values():
        keys.pop("steps_on", None)  # with which the event itself decides what steps
    before = [
        (now, Unrolled(data, events[: now + 1], predicting=True))
        for events in logs
        for now in range(len(events))
    ]
    network = um.Network.from_dict(data)
    found = engine.predict(network, evidence_of(network, log), [*modelled(data), "x"]).targets
    for name in modelled(data):
        expected = [oracle.posterior([(now, name)]) for now, oracle in before] * copies
        np.testing.assert_allclose(found[name].probabilities.T, expected, atol=1e-8)
    expected = [mean_and_sd(oracle, now) for now, oracle in before] * copies
    np.testing.assert_allclose(found["x"].probabilities.T, expected, rtol=1e-8, atol=1e-8)


def evidence_of(network, log):
    return encode(network, Reader(network, log))


@pytest.mark.parametrize("seed", SEEDS)
def test_live_beliefs(seed):
    network, logs = drawn(seed)
    tracker = um.Tracker(um.Network.from_dict(network))
    for events in logs:
        oracle, beliefs = Unrolled(network, events), tracker.observe_many(events)
        found = [belief.log_likelihood for belief in beliefs]
        np.testing.assert_allclose(found, oracle.log_likelihoods(), rtol=1e-12, atol=1e-8)
        found = [belief.array("v0") for belief in beliefs]
        np.testing.assert_allclose(found, oracle.beliefs("v0", False), atol=1e-8)


@pytest.mark.parametrize("suffix", [".yaml", ".npz"])
@pytest.mark.parametrize("seed", SEEDS)
def test_saving_changes_nothing(seed, suffix, tmp_path):
    data, logs = drawn(seed)
    network, path = um.Network.from_dict(data), tmp_path / f"network{suffix}"
    network.save(path)
    assert um.load(path) == network == um.Network.from_dict(network.to_dict())
    log = as_frame(logs[0])
    pd.testing.assert_frame_equal(
        um.replay(um.load(path), log), um.replay(network, log), check_exact=True
    )
