"""Paused sessions and copies stay linked to a user who can change."""

import numpy as np
import pytest
from helpers import MOOD, SIGN, as_frame, network_of
from oracle import Unrolled
from random_drift import drifting_log, drifting_network

import usermodel as um


def largest_error(change, seeds, mode, per):
    errors = []
    for seed in seeds:
        network = drifting_network(seed, change, per)
        events = drifting_log(network, seed, 7)
        exact = Unrolled(network, events)
        found = um.replay(um.Network.from_dict(network), as_frame(events), mode)
        for name in ("level", "mood", "goal"):
            expected = exact.beliefs(name, mode == "smooth")
            errors.append(np.abs(found.filter(like=f"{name}:").to_numpy() - expected).max())
    return max(errors)


@pytest.mark.parametrize("per", [False, True])
@pytest.mark.parametrize("mode", ["filter", "smooth"])
def test_the_error_goes_to_zero_as_the_change_does(mode, per):
    """The seeds change by `keep`, a transition, a half-life and effects, and some are observed."""
    errors = [largest_error(change, range(8), mode, per) for change in (1e-3, 1e-5, 1e-7)]
    assert errors[0] < 0.05
    assert errors[1] < 1e-3
    assert errors[2] < 1e-5


@pytest.mark.parametrize("per", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_the_path_is_the_best_when_the_user_hardly_changes(seed, per):
    network = drifting_network(seed, 1e-9, per)
    events = drifting_log(network, seed, 7)
    path, exact = (
        um.replay(um.Network.from_dict(network), as_frame(events), "path"),
        Unrolled(network, events),
    )
    chosen = {
        (now, k): state for k in ("level", "mood", "goal") for now, state in enumerate(path[k])
    }
    assert exact.best(chosen) == pytest.approx(exact.best(), abs=1e-6)


def test_a_quickly_changing_user_still_tells_of_a_paused_goal():
    goal = {"role": "goal", "states": 2, "lasts": "session", "parents": ["mood"]}
    network = network_of(mood=MOOD, sign=SIGN, goal=goal | {"table": [[0.9, 0.1], [0.2, 0.8]]})
    log = as_frame([{"session": s, "sign": sign} for s, sign in zip((1, 2, 1), "abb", strict=True)])
    filtered, smoothed = (um.replay(network, log, mode) for mode in ("filter", "smooth"))
    calm_at_first = 0.658218682114
    assert filtered["goal:0"][2] == pytest.approx(0.2 + 0.7 * calm_at_first, abs=1e-3)
    np.testing.assert_allclose(filtered["mood:calm"], [0.81818181818, 0.18206521739, 0.05539464156])
    np.testing.assert_allclose(smoothed["mood:calm"], [calm_at_first, 0.09703113686, 0.05539464156])
