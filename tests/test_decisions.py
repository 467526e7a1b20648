"""Decisions, live and in replay."""

from fractions import Fraction
from itertools import combinations, product

import numpy as np
import pytest
from helpers import MOOD, SIGN

import usermodel as um


def with_decision(**keys):
    return um.Network.from_dict(
        {"variables": {"mood": MOOD, "sign": SIGN}, "decisions": {"help": keys}}
    )


def test_the_option_of_highest_expected_utility():
    network = with_decision(
        parents=["mood"], options={"wait": [0, 0], "offer": {"utility": [-1, 2]}}
    )
    choice = um.Tracker(network).observe("ann", {"sign": "b"}).decide("help")
    assert choice == "offer"
    assert choice.utilities == pytest.approx({"wait": 0, "offer": (2 * 0.28 - 0.06) / 0.34})


def test_replay_agrees_with_the_tracker():
    network = um.load("assistant")
    log = um.simulate(network, 5, 30)
    beliefs = um.Tracker(network).observe_many(log.to_dict("records"))
    found = um.replay(network, log, decisions=["help", "toolbar"])
    assert list(found["help"]) == [belief.decide("help") for belief in beliefs]
    np.testing.assert_allclose(
        found["help:offer"], [b.decide("help").utilities["offer"] for b in beliefs]
    )


@pytest.mark.parametrize("seed", range(8))
def test_the_best_set_within_a_budget(seed):
    random = np.random.default_rng(seed)
    utilities, costs = random.normal(1, 2, (8, 2)), random.integers(0, 6, 8)
    options = {f"o{n}": {"utility": utilities[n], "cost": costs[n]} for n in range(8)}
    chosen = (
        um.Tracker(with_decision(parents=["mood"], options=options))
        .belief("ann")
        .decide("help", budget=7)
    )
    sets = np.array(list(product([0, 1], repeat=8)))
    assert chosen.utility == pytest.approx((sets[sets @ costs <= 7] @ utilities @ [0.6, 0.4]).max())
    assert chosen.cost == sum(options[name]["cost"] for name in chosen.options) <= 7


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"parents": ["modo"], "options": {"a": 1}}, 'Did you mean "mood"'),
        ({"parents": ["mood"], "options": {"a": {"calm": 1}}}, 'option "a".*"tense"'),
        ({"options": {"a": {"utility": 1, "cost": -1}}}, "cost cannot be"),
    ],
)
def test_a_bad_decision_is_named(keys, message):
    with pytest.raises(um.NetworkError, match=message):
        with_decision(**keys)


@pytest.mark.parametrize("seed", range(30))
def test_a_budget_is_met_exactly_at_any_scale(seed):
    random = np.random.default_rng(seed)
    scales = 10.0 ** (random.integers(-9, 10, (2, 9)) * (seed % 3))
    utilities, costs = (random.integers([[-2], [1]], 9, (2, 9)) * scales).tolist()
    budget = float(np.median(costs) * random.uniform(0.5, 6))
    options = {
        str(n): {"utility": [utility], "cost": cost}
        for n, (utility, cost) in enumerate(zip(utilities, costs, strict=True))
    }
    variables = {"goal": {"role": "goal", "states": ["only"], "table": [1]}}
    decisions = {"show": {"parents": ["goal"], "options": options}}
    tracker = um.Tracker(um.Network.from_dict({"variables": variables, "decisions": decisions}))

    def total(numbers, chosen):
        return sum(Fraction(numbers[int(each)]) for each in chosen)

    sets = (some for size in range(10) for some in combinations(options, size))
    best = max(total(utilities, some) for some in sets if total(costs, some) <= budget)
    chosen = tracker.belief("ann").decide("show", budget=budget).options
    assert total(utilities, chosen) == best
    assert total(costs, chosen) <= budget
