"""A long user that is cut into windows gives what one pass over the user gives."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_fit, network_of
from random_networks import random_network

import usermodel as um
from usermodel.engine.runtime import windows
from usermodel.interop import to_hmmlearn


@pytest.fixture
def verdicts(monkeypatch):
    """Whether each block's seams agreed, for the blocks that had any."""
    found, agree = [], windows.agree

    def recorded(seams, waiting):
        verdict = agree(seams, waiting)
        found.extend([verdict] * bool(seams))
        return verdict

    monkeypatch.setattr(windows, "agree", recorded)
    return found


def forgetful(seed):
    """A random network in which nothing lasts for ever."""
    data = random_network(seed)
    for keys in data["variables"].values():
        if keys.get("lasts") == "session" and keys.get("previous"):
            keys["lasts"] = "user"  # so that it may follow what now changes
        if "lasts" in keys and not (keys.get("previous") and "steps_on" not in keys):
            keys["keep"] = 0.8
    return um.Network.from_dict(data)


def results(network, log):
    fitted = um.fit(network, log, iterations=2, restarts=1)
    beliefs = [um.replay(network, log, mode) for mode in ("filter", "smooth")]
    return beliefs, fitted, um.evaluate(network, log, "a").log_loss


@pytest.mark.parametrize("seed", range(24))
def test_windows_change_nothing(seed, monkeypatch):
    network, random = forgetful(seed), np.random.default_rng(seed)
    log = um.simulate(network, 2, 2000, sessions=seed % 3 * 20 + 1, seed=seed, hidden=True)[:2100]
    for name in (name for name in network.variables if name[0] == "v"):
        log[name] = log[name].where(random.random(len(log)) < random.choice([0, 0, 0.02, 1]))
    log.loc[random.integers(2000, size=seed % 2 * 2), "x"] = 900  # these windows go into logs
    beliefs, fitted, loss = results(network, log)
    monkeypatch.setattr(windows, "MARGIN", (2, 8, 48)[seed % 3])
    cut = results(network, log)
    for ours, whole in zip(cut[0], beliefs, strict=True):
        pd.testing.assert_frame_equal(
            ours.select_dtypes(float), whole.select_dtypes(float), rtol=1e-10, atol=1e-12
        )
    assert_same_fit(cut[1], fitted)
    assert cut[2] == pytest.approx(loss, rel=1e-10)


def chain(transition):
    goal = {"role": "goal", "states": 2, "lasts": "user", "previous": ["goal"], "table": [0.5, 0.5]}
    pulse = {"role": "cue", "kind": "gaussian", "parents": ["goal"], "table": [[0, 2], [1, 2]]}
    return network_of(goal=goal | {"transition": transition}, pulse=pulse)


@pytest.mark.parametrize(
    ("transition", "agreed"),
    [
        ([[0.9, 0.1], [0.2, 0.8]], {True}),
        ([[0.9995, 0.0005], [0.0005, 0.9995]], {False, True}),  # it needs wider margins
        ([[1, 0], [0, 1]], {False}),  # it never forgets
    ],
)
@pytest.mark.parametrize("mode", ["smooth", "path"])
def test_a_long_chain_against_hmmlearn(transition, agreed, mode, verdicts):
    network = chain(transition)
    log, peer = um.simulate(network, 1, 70_000), to_hmmlearn(network)
    beliefs = um.replay(network, log, mode)
    assert set(verdicts) == agreed
    assert beliefs["log_likelihood"].sum() == pytest.approx(peer.score(log[["pulse"]]), rel=1e-11)
    if mode == "path":
        assert list(beliefs["goal"].astype(int)) == list(peer.predict(log[["pulse"]]))
    else:
        expected = peer.predict_proba(log[["pulse"]])[:, 0]
        np.testing.assert_allclose(beliefs["goal:0"], expected, atol=1e-8)


def test_an_impossible_event_is_found_within_a_window():
    network = chain([[0.9, 0.1], [0.2, 0.8]])
    variables = network.to_dict()["variables"]
    sign = {"role": "cue", "states": ["a", "b"], "parents": ["goal"], "table": [[1, 0], [1, 0]]}
    log = um.simulate(network, 1, 20_000).assign(sign="a")
    log.loc[12_345, "sign"] = "b"
    with pytest.raises(um.ImpossibleEventError, match="row 12345"):
        um.replay(network_of(**variables, sign=sign), log, "smooth")
