"""The scores of predictions, against scikit-learn's on the columns of `replay`."""

import json
import operator
from functools import reduce

import numpy as np
import pandas as pd
import pytest
from helpers import MOOD, SIGN, network_of
from past_networks import ACTIONS_ONLY, SHOP, catalogue
from sklearn import metrics

import usermodel as um
from usermodel.events.values import LogWarning
from usermodel.results import ranked_counts
from usermodel.results.ranked_counts import RankedCounts


@pytest.fixture(scope="module")
def log():
    return um.simulate(SHOP, 20, 20, sessions=2, hidden=True)


def test_an_action_is_scored_by_its_prediction(log):
    scores = um.evaluate(SHOP, log, "action", hide="goal")
    found = um.replay(SHOP, log, predict="action", hide="goal")
    truth, best = log["action"], found["predicted:action"]
    assert scores.accuracy == pytest.approx(metrics.accuracy_score(truth, best))
    assert scores.macro_f1 == pytest.approx(metrics.f1_score(truth, best, average="macro"))
    probabilities = found.filter(like="predicted:action:")
    assert scores.log_loss == pytest.approx(metrics.log_loss(truth, probabilities))
    assert (scores.auc, scores.rmse) == (None, None)


@pytest.mark.parametrize(("target", "column"), [("goal", "goal"), ("errors", "predicted:errors")])
def test_two_states_have_an_auc(log, target, column):
    scores, second = um.evaluate(SHOP, log, target, hide="goal"), SHOP.states(target)[1]
    found = um.replay(SHOP, log, predict="errors", hide="goal")[f"{column}:{second}"]
    truth = log[target] == second
    assert scores.auc == pytest.approx(metrics.roc_auc_score(truth, found), abs=1e-12)
    assert scores.rmse == pytest.approx(metrics.brier_score_loss(truth, found) ** 0.5)
    assert scores.baseline_rmse == pytest.approx(truth.std(ddof=0))
    assert f"AUC                {scores.estimate('auc').in_words()}" in repr(scores)


def test_a_fitted_action_of_two_values_has_an_auc_with_ties():
    random = np.random.default_rng(0)
    log = pd.DataFrame({"user": np.arange(300) // 10, "item": random.integers(4, size=300)})
    log["correct"] = (random.random(300) < (log["item"] + 1) / 5).astype(int)
    variables = {"item": {"role": "input"}, "correct": {"role": "action", "effects": ["item"]}}
    blank = um.Network.from_dict({"target": "correct", "variables": variables})
    fitted = um.fit(blank, log)
    found = um.replay(fitted, log, predict="correct")["predicted:correct:1"]
    assert um.evaluate(fitted, log).auc == pytest.approx(
        metrics.roc_auc_score(log["correct"], found)
    )
    held = um.evaluate(blank, log)
    assert (held.target, held.held_out, held.events) == ("correct", True, 60)
    assert um.evaluate(fitted, log.assign(correct=1)).auc is None


def test_a_number_has_an_rmse(log):
    log = log.assign(dwell=log["dwell"].where(log.index % 9 > 0))
    scores, given = um.evaluate(SHOP, log, "dwell"), log["dwell"].notna()
    found = um.replay(SHOP, log, predict="dwell")["predicted:dwell"]
    expected = metrics.mean_squared_error(log["dwell"][given], found[given]) ** 0.5
    assert (scores.events, scores.rmse) == (given.sum(), pytest.approx(expected))
    assert scores.baseline_rmse == pytest.approx(log["dwell"].std(ddof=0))
    assert json.loads(json.dumps(scores.to_dict(), allow_nan=False))["accuracy"] is None
    assert "RMSE" in repr(scores)
    assert scores._repr_html_() is None


def test_a_hidden_number_is_scored_by_its_filtered_mean():
    level = {"role": "affect", "kind": "gaussian", "parents": ["mood"], "table": [[0, 1], [1, 1]]}
    network = network_of(mood=MOOD, sign=SIGN, level=level)
    scores = um.evaluate(network, pd.DataFrame({"sign": ["b"], "level": [2.0]}), "level")
    assert scores.rmse == pytest.approx(2 - 0.28 / 0.34)


@pytest.mark.parametrize("hide", [None, "item"])
def test_hit_rate_and_reciprocal_rank(hide):
    network = catalogue(200)
    log = um.simulate(network, 20, 20)
    scores = um.evaluate(network, log, "item", hide=hide)
    found = um.replay(network, log, predict="item", hide=hide).filter(like="predicted:item:")
    found, truth = found.to_numpy(), log["item"].str[1:].astype(int).to_numpy()
    ranks = 1 + (np.argsort(-found, kind="stable") == truth[:, None]).argmax(axis=1)
    untied, labels = found - 1e-13 * np.arange(200), np.arange(200)
    hit_rate = metrics.top_k_accuracy_score(truth, untied, k=20, labels=labels)
    assert scores.hit_rate == pytest.approx(hit_rate)
    assert scores.reciprocal_rank == pytest.approx(np.mean((ranks <= 20) / ranks))
    assert scores.log_loss == pytest.approx(metrics.log_loss(truth, found, labels=labels))
    assert "hit rate at 20" in repr(scores)


def test_a_label_with_no_state_is_a_miss_even_if_the_catch_all_was_predicted():
    states = {"states": ["a", "b", "(other)"], "otherwise": "(other)", "table": [0.3, 0.1, 0.6]}
    network = network_of(action={"role": "action"} | states)
    scores = um.evaluate(network, pd.DataFrame({"action": ["a", "new", "newer"]}), "action")
    assert (scores.accuracy, scores.top3, scores.hit_rate) == (0, 1 / 3, 1 / 3)
    assert scores.reciprocal_rank == pytest.approx(1 / 6)
    assert scores.log_loss == pytest.approx(-np.log([0.3, 0.6, 0.6]).mean())


@pytest.mark.parametrize(("target", "column"), [("action", "predicted:action"), ("goal", "goal")])
def test_a_label_that_replay_would_refuse_is_a_miss_and_is_named(log, target, column):
    log = log.copy()
    log.loc[[3, 4, 9], target] = ["zz", "zz", "qq"]
    with pytest.warns(LogWarning, match=r'row 3 .* "zz" is not a state .* a miss'):
        scores = um.evaluate(ACTIONS_ONLY, log, target, hide="goal")
    known = log.assign(**{target: log[target].drop([3, 4, 9])})
    best = um.replay(ACTIONS_ONLY, known, predict="action", hide="goal")[column]
    assert scores.accuracy == pytest.approx(metrics.accuracy_score(log[target], best))
    assert scores.macro_f1 == pytest.approx(metrics.f1_score(log[target], best, average="macro"))


def test_an_input_is_not_scored(log):
    with pytest.raises(um.UserModelError, match='"item" is an input'):
        um.evaluate(SHOP, log, "item")


def test_past_its_limit_the_auc_stays_close_and_ignores_how_the_log_is_split(monkeypatch):
    monkeypatch.setattr(ranked_counts, "MOST_LEVELS", 512)
    random = np.random.default_rng(0)
    scores = random.beta(8, 0.5, 20_000)
    positive, whole = random.random(20_000) < scores, np.arange(20_000)
    found = [
        reduce(operator.add, (RankedCounts.of(scores[p], positive[p]) for p in parts))
        for parts in ([whole], np.split(whole, [0, 10, 700, 9000]))
    ]
    assert len(found[0].levels) <= 512
    assert found[0].auc() == found[1].auc()
    assert found[0].auc() == pytest.approx(metrics.roc_auc_score(positive, scores), abs=1e-3)


def test_states_are_counted_for_a_network_with_effects():
    goal = {"role": "goal", "states": ["x", "y"], "lasts": "session", "table": [0.5, 0.5]}
    before = {"role": "input", "derive": {"lag": 1, "of": "action"}}
    action = {"role": "action", "states": ["a", "b"], "effects": ["goal", "before"]}
    action["coefficients"] = {"goal": {"x": {"a": 2}, "y": {"b": 2}}}
    variables = {"goal": goal, "before": before, "action": action}
    for target in ("action", "goal"):
        network = um.Network.from_dict({"target": target, "variables": variables})
        found = um.choose_states(network, um.simulate(network, 40, 15), counts=[1, 2])
        assert (found.best, found.network["goal"].size) == (2, 2)
        assert found.network["action"].unknowns == ["coefficients"]
