"""The structure behind simulated logs is found again."""

import numpy as np
import pytest
from helpers import MOOD, SIGN, network_of

import usermodel as um


def test_arcs_within_and_across_events_are_recovered():
    goal = {"role": "goal", "states": ["x", "y"], "table": [0.5, 0.5], "lasts": "user"}
    goal |= {"previous": ["goal", "mood"]}
    goal["transition"] = [[[0.95, 0.05], [0.6, 0.4]], [[0.3, 0.7], [0.05, 0.95]]]
    action = SIGN | {"role": "action", "parents": ["goal"]}
    noise = {"role": "cue", "states": ["a", "b"], "table": [0.4, 0.6]}
    true = network_of(mood=MOOD, goal=goal, sign=SIGN, action=action, noise=noise)
    log = um.simulate(true, users=100, events=80, hidden=True)
    arcs = um.suggest_arcs(network_of(**{n: {"role": true[n].role} for n in true.variables}), log)
    assert set(arcs.within) == {("mood", "sign"), ("goal", "action")}
    assert set(arcs.across) == {("mood", "mood"), ("goal", "goal"), ("mood", "goal")}
    np.testing.assert_allclose(
        um.fit(arcs.network, log)["mood"].transition, MOOD["transition"], atol=0.03
    )


def test_arcs_need_observed_variables():
    network = network_of(mood=MOOD, sign=SIGN)
    with pytest.raises(um.LogError, match="mood"):
        um.suggest_arcs(network, um.simulate(network, 5, 50), ["mood", "sign"])


@pytest.mark.parametrize("count", [1, 3])
def test_the_number_of_latent_states_is_recovered(count):
    goal = {"role": "goal", "states": count, "lasts": "user", "keep": 0.9}
    rows = np.full((count, 6), 0.05) + 0.35 * (np.arange(6) // 2 == np.arange(count)[:, None])
    action = {"role": "action", "states": list("abcdef"), "parents": ["goal"]}
    true = network_of(goal=goal | {"table": [1 / count] * count}, action=action | {"table": rows})
    log = um.simulate(true, users=80, events=50)
    found = um.choose_states(network_of(goal=goal, action=action), log, counts=[1, 2, 3, 5])
    assert found.best == count == found.network["goal"].size
