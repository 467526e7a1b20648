"""Simulating and checking logs for networks with inputs, a past, effects and mixtures."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from helpers import MOOD, SIGN, network_of
from past_networks import ACTIONS_ONLY, SHOP, catalogue
from random_networks import random_network

import usermodel as um
from usermodel.cli.output import deliver

KEYS = ["user", "session", "time"]
EVERY_KIND = network_of(
    who={"role": "input", "column": "user", "states": ["1", "2"]},
    size={"role": "input", "bins": [1, 5], "shares": [0.2, 0.3, 0.5]},
    place={"role": "input", "kind": "vector", "centre": [1, -1], "spread": [1, 3]},
    text={"role": "input", "kind": "words", "vocabulary": ["buy", "sell"]},
    pause={"role": "input", "derive": "gap", "bins": [30]},
    unknown={"role": "input"},
    action={
        "role": "action",
        "states": ["a", "b"],
        "effects": ["who", "size", "place", "text", "pause"],
        "coefficients": {
            "who": {"1": {"a": 1}},
            "size": {"from 5": {"a": 1}},
            "place": [{"a": 1}, {"b": 0.5}],
            "text": {"buy": {"b": 0.3}},
            "pause": {"from 30": {"b": 1}},
        },
    },
)


def assert_as_predicted(network, log, name, *groups):
    """Each state comes as often as it was predicted, overall and where it was thought likelier."""
    found = um.replay(network, log, predict=name)
    for state in network.states(name):
        chance = found[f"predicted:{name}:{state}"]
        for rows in (chance >= 0, chance > chance.median(), *groups):
            error = ((log[name] == state) - chance)[rows].sum()
            assert abs(error) <= 4.5 * (chance * (1 - chance))[rows].sum() ** 0.5 + 1e-9


def test_inputs_are_columns_and_what_is_derived_is_hidden():
    log, whole = (um.simulate(SHOP, 3, 4, seed=1, hidden=each) for each in (False, True))
    assert list(log) == [*KEYS, "item", "price", "action", "dwell", "clicks"]
    assert list(whole) == [*KEYS, *SHOP.variables]
    assert log.equals(whole[list(log)])
    assert not log.equals(um.simulate(SHOP, 3, 4, seed=2))
    assert log["clicks"].dtype == np.int64


def test_derived_columns_follow_from_the_others():
    log = um.simulate(SHOP, 5, 12, sessions=2, hidden=True)
    for _, session in log.groupby(["user", "session"]):
        assert list(session["before"].fillna("")) == ["", *session["action"][:-1]]
        np.testing.assert_array_equal(session["waited"], session["dwell"].shift())
        ages = session["time"].to_numpy()[:, None] - session["time"].to_numpy()
        errors = ((ages >= 0) & (ages < 60)) @ (session["action"] == "a").to_numpy(int)
        assert list(session["errors"] == "from 2") == list(errors >= 2)
        faded = pd.Series(0.8 ** np.arange(5)[::-1]).groupby(list(session["action"][:-1])).sum()
        assert json.loads(session["lately"].iloc[-1]) == pytest.approx(faded.to_dict())
        assert session["lately"].iloc[0] == "{}"


def test_frequencies_match_the_inputs_and_the_predictions():
    log = um.simulate(SHOP, 2000, 10, sessions=2, hidden=True)
    assert (log["item"] == "i").mean() == pytest.approx(0.3, abs=0.015)
    assert (log["price"].mean(), log["price"].std()) == pytest.approx((10, 2), abs=0.06)
    assert list(log.groupby("item")["clicks"].mean()) == pytest.approx([1, 4], abs=0.07)
    sums = 2 * (log["goal"] == "x") - (log["action"] == "b") + 0.3 * log["waited"].fillna(0)
    errors = log["dwell"] - sums
    assert (errors.mean(), errors.std()) == pytest.approx((0, 0.5), abs=0.015)
    first = log["before"].isna()
    assert_as_predicted(ACTIONS_ONLY, log, "goal", first, log["price"] > 11)
    assert_as_predicted(ACTIONS_ONLY, log.drop(columns="goal"), "action", first)


def test_a_mixture_is_drawn_as_it_is_predicted():
    network = catalogue(8)
    assert_as_predicted(network, um.simulate(network, 3000, 6), "item")


def test_an_empty_parent_is_drawn_for_its_table_and_adds_nothing_to_effects():
    network = network_of(
        before={"role": "input", "derive": {"lag": 1, "of": "sign"}},
        sign=SIGN | {"parents": ["before"]},
        other={"role": "cue", "states": ["a", "b"], "effects": ["before", "sign"]}
        | {"coefficients": {"before": {"a": {"a": 3}, "b": {"a": 3}}}},
    )
    log = um.simulate(network, 4000, 1, hidden=True)
    assert log["before"].isna().all()
    assert list((log[["sign", "other"]] == "a").mean()) == pytest.approx([0.6, 0.5], abs=0.03)


@pytest.mark.parametrize("seed", range(6))
def test_random_networks_are_drawn_step_by_step_as_they_are_predicted(seed):
    written = random_network(seed)
    written["variables"]["spare"] = {"role": "input", "states": ["on"]}
    written["variables"]["b"].pop("weight", None)
    network = um.Network.from_dict(written)
    log = um.simulate(network, 1500, 6, sessions=2, hidden=True)
    assert_as_predicted(network, log, "a")


def test_every_kind_of_input_is_drawn_and_survives_a_csv_file(tmp_path):
    log = um.simulate(EVERY_KIND, 3, 700)
    assert list(log) == [*KEYS, "size", "place", "text", "unknown", "action"]
    assert (log["size"] >= 5).mean() == pytest.approx(0.5, abs=0.04)
    np.testing.assert_allclose(np.stack(log["place"]).std(axis=0), [1, 3], rtol=0.06)
    assert_as_predicted(EVERY_KIND, log, "action", log["user"] == 1, log["time"].diff() > 30)
    deliver(pa.Table.from_pandas(log), path := str(tmp_path / "log.csv"))
    read, given = (um.replay(EVERY_KIND, each)["log_likelihood"] for each in (path, log))
    np.testing.assert_allclose(read, given)


def test_an_input_on_a_drawn_column_is_refused():
    network = network_of(mood=MOOD, sign=SIGN, copy={"role": "input", "column": "sign"})
    with pytest.raises(um.NetworkError, match="cannot be simulated"):
        um.simulate(network)


def test_check_notes_empty_inputs_and_new_values():
    log = um.simulate(SHOP, 3, 10)
    clean = um.check(SHOP, log)
    assert (clean.ok, clean.notes, clean.unobserved) == (True, (), ("goal",))
    log.loc[:3, "item"] = "k"
    found = um.check(SHOP, log.drop(columns=["price", "dwell"]))
    assert (found.ok, found.unobserved) == (True, ("price", "goal", "waited", "dwell"))
    assert found.notes == (
        '"waited" derives from "dwell", which this log does not show.',
        '4 values of "item", such as "k", count as empty, being new to it.',
        'the log has no column for the input "price", which counts as empty. Add it, or hide it.',
    )
    assert "time column" in um.check(SHOP, log.drop(columns="time")).problems[0].problem


def test_check_lists_each_bad_input():
    log = um.simulate(EVERY_KIND, 2, 5).astype({"size": str})
    log.loc[2, "size"] = "large"
    log["place"] = [[1.0, 2.0]] * 7 + [[1.0], [1.0, 2.0], [1.0, 2.0, 3.0]]
    problems = um.check(EVERY_KIND, log).problems
    assert [each.places[0][:5] for each in problems] == ["row 2", "row 7", "row 9"]


@pytest.mark.parametrize("name", ["next_action", "next_item"])
def test_a_ready_network_is_checked_fitted_scored_and_simulated(name):
    log = um.simulate(catalogue(12), 30, 12).rename(columns={"item": "action"})
    assert um.check(um.load(name), log).ok
    scores = um.evaluate(um.load(name), log)
    assert scores.log_loss < scores.baseline_log_loss
    fitted = um.fit(um.load(name), log)
    assert_as_predicted(fitted, um.simulate(fitted, 500, 8), "action")


def test_a_derived_number_in_a_term_takes_no_level_from_its_coefficients():
    action = {"role": "action", "states": ["a", "b"], "effects": [["clicks", "item"]]}
    network = network_of(
        item={"role": "input"},
        clicks={"role": "input", "derive": {"count": "*"}},
        action=action | {"coefficients": {"clicks, item": {"i": {"a": 1}}}},
    )
    assert network.states("item") == ("i",)
