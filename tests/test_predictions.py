"""Predictions in `replay`: from the earlier events and this event's inputs, and nothing else."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from helpers import MOOD, SIGN, as_frame, network_of
from past_networks import ACTIONS_ONLY, SHOP, catalogue
from random_effects import random_effects_logs, random_effects_network

import usermodel as um
from usermodel.engine.conditionals.mixture import Mixture
from usermodel.events.files import discovery
from usermodel.events.values import LogWarning

ALL = ["action", "goal", "errors", "dwell", "clicks"]
NEVER = {"role": "cue", "states": ["no", "yes"], "table": [1, 0]}


def predicted(network, log, names, mode="filter", **options):
    return um.replay(network, log, mode, predict=names, **options).filter(like="predicted:")


def assert_same(found, expected):
    numbers = [each.select_dtypes("number") for each in (found, expected)]
    assert list(found) == list(expected)
    np.testing.assert_allclose(*numbers, atol=1e-10)


@pytest.fixture(scope="module")
def log():
    return um.simulate(SHOP, 6, 12, sessions=2, hidden=True)


def test_by_hand():
    dwell = {"role": "cue", "kind": "gaussian", "parents": ["mood"], "table": [[1, 1], [3, 2]]}
    network = network_of(mood=MOOD, sign=SIGN, dwell=dwell)
    found = predicted(network, pd.DataFrame({"sign": ["b", "a"]}), ["sign", "mood", "dwell"])
    calm = np.array([0.6, (0.06 * 0.7 + 0.28 * 0.2) / 0.34])
    mean = 3 - 2 * calm
    expected = {
        "predicted:sign": ["a", "b"],
        "predicted:sign:a": 0.3 + 0.6 * calm,
        "predicted:sign:b": 0.7 - 0.6 * calm,
        "predicted:mood": ["calm", "tense"],
        "predicted:mood:calm": calm,
        "predicted:mood:tense": 1 - calm,
        "predicted:dwell": mean,
        "predicted:dwell:sd": np.sqrt(2 * calm + 13 * (1 - calm) - mean**2),
    }
    pd.testing.assert_frame_equal(found, pd.DataFrame(expected), check_dtype=False)


def test_a_number_is_predicted_from_an_input_that_is_its_parent():
    found = predicted(SHOP, pd.DataFrame({"time": 0, "item": ["i", "j", None, "new"]}), "clicks")
    np.testing.assert_allclose(found["predicted:clicks"], [1, 4, 3.1, 3.1])


@pytest.mark.parametrize("row", [0, 5, 6, 10])
def test_no_prediction_changes_with_its_own_event(log, row):
    log = log.assign(goal=log["goal"][::5])
    before = predicted(SHOP, log, ALL)
    for answers in (["a", "x", 40.0, 9], ["b", "y", -3.0, 0], [None] * 4):
        changed = log.astype({"clicks": float})
        changed.loc[row, ["action", "goal", "dwell", "clicks"]] = answers
        after = predicted(SHOP, changed, ALL)
        assert_same(after[: row + 1], before[: row + 1])
    if row != 5:  # which ends a session
        assert abs(after["predicted:dwell"] - before["predicted:dwell"])[row + 1] > 1e-3


def test_a_prediction_changes_with_its_inputs(log):
    change = predicted(SHOP, log.assign(item="i"), "action")["predicted:action:b"]
    change -= predicted(SHOP, log.assign(item="j"), "action")["predicted:action:b"]
    assert change.min() > 0.01


@pytest.mark.parametrize("seed", range(12))
def test_on_random_networks_a_last_event_is_predicted_alike_if_empty_or_impossible(seed):
    written = random_effects_network(seed, overlapping=seed % 2)
    events = random_effects_logs(written, seed, overlapping=seed % 2)[0]
    written["variables"]["never"] = NEVER
    network = um.Network.from_dict(written)
    variables = network.variables.values()
    stepped_on = {name for each in variables for name in each.steps_on}
    modelled = {each.name for each in variables if not (each.is_input or each.derive)}
    for name in ("a", "x", "v0"):
        emptied = events[-1] | dict.fromkeys(modelled - stepped_on | {name})
        given, empty, impossible = (
            as_frame([*events[:-1], last])
            for last in (events[-1], emptied, emptied | {"never": "yes"})
        )
        expected = predicted(network, given, name)
        assert_same(predicted(network, empty, name), expected)
        with pytest.warns(LogWarning, match="Skipped 1"):
            assert_same(predicted(network, impossible, name, on_impossible="skip"), expected)


def test_the_likelihood_is_the_predicted_probability_where_the_action_is_the_only_evidence():
    for network, name in ((ACTIONS_ONLY, "action"), (catalogue(30), "item")):
        log = um.simulate(network, 5, 20, sessions=2)
        for targets in (None, []):
            found = um.replay(network, log, predict=name, targets=targets)
            own = [found[f"predicted:{name}:{value}"][row] for row, value in log[name].items()]
            np.testing.assert_allclose(np.exp(found["log_likelihood"]), own, rtol=1e-10)


@pytest.mark.parametrize("mode", ["smooth", "path"])
def test_every_mode_predicts_alike_and_keeps_its_own_columns(log, mode):
    found = um.replay(SHOP, log, mode, predict=ALL, hide="goal")
    assert_same(found.filter(like="predicted:"), predicted(SHOP, log, ALL, hide="goal"))
    plain = um.replay(SHOP, log, mode, hide="goal")
    pd.testing.assert_frame_equal(found[list(plain)], plain)


@pytest.mark.parametrize("mode", ["filter", "smooth", "path"])
def test_hindsight_reaches_no_prediction(mode):
    network = network_of(mood=MOOD, sign=SIGN, outcome=SIGN | {"known": "afterwards"})
    log = pd.DataFrame({"sign": list("abab"), "outcome": "b"})
    names = ["sign", "outcome", "mood"]
    assert_same(predicted(network, log, names, mode), predicted(network, log[["sign"]], names))


def test_a_hidden_label_reaches_no_prediction(log):
    assert_same(
        predicted(SHOP, log, ALL, hide="goal"), predicted(SHOP, log.drop(columns="goal"), ALL)
    )


def test_a_repeat_has_its_originals_prediction(log):
    network, log = SHOP.with_log(id="id"), log.assign(id=range(len(log)))
    rows = [*range(len(log)), 3, 3, 20]
    repeated = log.iloc[rows].reset_index(drop=True)
    repeated.loc[len(log) :, "time"] += 100
    assert_same(predicted(network, repeated, ALL), predicted(network, log, ALL).iloc[rows])


@pytest.mark.parametrize("top", [None, 2])
def test_an_impossible_answer_is_predicted_as_any_other(log, top):
    shop, items = (
        network_of(**each.to_dict()["variables"], never=NEVER) for each in (SHOP, catalogue(30))
    )
    cases = (shop, log.drop(columns="goal"), ALL), (items, um.simulate(items, 3, 12), "item")
    for network, frame, names in cases:
        frame = frame.assign(never=np.where(frame.index.isin([0, 3, 4, 20]), "yes", "no"))
        with pytest.warns(LogWarning, match="Skipped 4"):
            found = predicted(network, frame, names, top=top, on_impossible="skip")
        for row in (0, 3, 4, 5, 20, 21):
            alone = frame[(frame["never"] == "no") | (frame.index == row)].assign(never="no")
            assert_same(found.loc[[row]], predicted(network, alone, names, top=top).loc[[row]])


@pytest.mark.parametrize("top", [1, 2, 99])
def test_the_top_few_are_the_largest_of_all(log, top):
    items = catalogue(30)
    for network, frame, name in ((SHOP, log, "action"), (items, um.simulate(items, 3, 9), "item")):
        every, few = (predicted(network, frame, name, top=each) for each in (None, top))
        heading, count = f"predicted:{name}", min(top, network[name].size)
        assert list(few)[:3] == [heading, f"{heading}:top1", f"{heading}:top1:probability"]
        assert few.shape[1] == 1 + 2 * count
        largest = -np.sort(-every.select_dtypes("number").to_numpy())[:, :count]
        np.testing.assert_allclose(few.select_dtypes("number"), largest, rtol=1e-12)
        own = [every[f"{heading}:{s}"][row] for row, s in few[f"{heading}:top{count}"].items()]
        np.testing.assert_allclose(own, largest[:, -1], rtol=1e-12)


def test_a_large_mixture_never_makes_dense_rows(monkeypatch):
    network, most_probable = catalogue(100_000), Mixture.most_probable

    def sparse_only(self, inputs, events, top, scratch=None):
        assert 0 < top <= 20
        return most_probable(self, inputs, events, top, scratch)

    monkeypatch.setattr(Mixture, "most_probable", sparse_only)
    log = um.simulate(network, 10, 200)
    log.loc[7, "item"] = None
    for mode in ("path", "smooth", "filter"):
        found = um.replay(network, log, mode, targets="item", predict="item")
        assert list(found["item"]) == list(log["item"].fillna(found["predicted:item"]))
    assert found.shape[1] == 3 + 11 + 11 + 1
    assert list(found.filter(regex="^item.*probability").loc[0]) == [1, 0, 0, 0, 0]
    assert um.evaluate(network, log, "item").hit_rate > 0.7
    tracemalloc.start()
    um.replay(network, log, predict="item", top=20)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 100_000 * 20  # one user's dense rows would take ten times that


def test_a_log_beyond_memory_is_predicted_and_scored_alike(tmp_path, monkeypatch):
    monkeypatch.setattr(discovery, "ROWS", 400)
    log = um.simulate(SHOP, 60, 25, sessions=2).sample(frac=1, random_state=0)
    log.to_parquet(path := tmp_path / "log.parquet", index=False, row_group_size=500)
    expected = um.replay(SHOP, path, predict=ALL, top=2)
    pd.testing.assert_frame_equal(um.replay(SHOP, path, predict=ALL, top=2, memory="1MB"), expected)
    for target in ("action", "errors", "dwell"):
        whole, parts = (um.evaluate(SHOP, path, target, memory=m) for m in ("2GB", "1MB"))
        for key in ("events", "auc", "rmse", "baseline_rmse", "macro_f1", "reciprocal_rank"):
            assert getattr(parts, key) == pytest.approx(getattr(whole, key))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"targets": "item"}, '"item" is an input'),
        ({"targets": "price"}, '"price" is an input'),
        ({"predict": "before"}, '"before" is an input'),
        ({"predict": "acton"}, 'Did you mean "action"'),
        ({"predict": "action", "top": 0}, "top must be a whole number"),
        ({"top": 3}, "Name a variable to predict"),
    ],
)
def test_what_cannot_be_asked_for(log, options, message):
    with pytest.raises(um.UserModelError, match=message):
        um.replay(SHOP, log, **options)


def test_text_and_an_input_that_gives_the_answer_away_are_refused():
    with pytest.raises(um.UserModelError, match="is text"):
        um.replay(um.load("assistant"), pd.DataFrame({"time": [0]}), predict="query")
    copy = {"role": "input", "column": "sign", "states": ["a", "b"]}
    network = network_of(copy=copy, sign=SIGN | {"parents": ["copy"]})
    with pytest.raises(um.UserModelError, match="its own answer"):
        um.replay(network, pd.DataFrame({"sign": ["a"]}), predict="sign")
