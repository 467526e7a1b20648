"""Simulating logs and scoring networks on them."""

import numpy as np
import pandas as pd
import pytest
from helpers import MOOD, SIGN, network_of
from sklearn import metrics

import usermodel as um

ASSISTANT = um.load("assistant")


def test_simulated_logs_are_seeded_and_hide_what_is_hidden():
    log = um.simulate(ASSISTANT, 3, 4, seed=1)
    assert list(log) == ["user", "session", "time", "action", "dwell", "power", "query"]
    assert log.equals(um.simulate(ASSISTANT, 3, 4, seed=1, hidden=True)[list(log)])
    assert not log.equals(um.simulate(ASSISTANT, 3, 4, seed=2))


def test_beliefs_about_a_simulated_log_are_calibrated():
    log = um.simulate(ASSISTANT, 3000, 20, sessions=2, gap="5m", hidden=True).drop(columns="query")
    for target in ASSISTANT.reported:
        assert (
            um.evaluate(ASSISTANT, log, target, hide=ASSISTANT.reported).calibration_error < 0.012
        )


def test_scores_equal_scikit_learns():
    log = um.simulate(ASSISTANT, 30, 30, sessions=3, hidden=True).drop(columns="query")
    log.loc[::7, "goal"] = None
    scores = um.evaluate(ASSISTANT, log, "goal", hide="mood")
    beliefs, truth = (
        um.replay(ASSISTANT, log, hide=["goal", "mood"])[log["goal"].notna()],
        log["goal"].dropna(),
    )
    probabilities = beliefs.filter(like="goal:").sort_index(axis=1)
    assert scores.accuracy == pytest.approx(metrics.accuracy_score(truth, beliefs["goal"]))
    assert scores.log_loss == pytest.approx(metrics.log_loss(truth, probabilities))
    assert scores.baseline_accuracy == pytest.approx(truth.value_counts(normalize=True).max())
    first = (log.groupby(["user", "session"]).cumcount() == 0)[truth.index]
    assert scores.by_events_seen[0] == ("1", (beliefs["goal"] == truth)[first].mean(), first.sum())
    assert scores.columns == ("expertise", "place", "action", "dwell", "power")
    assert not scores.held_out
    assert "Not held out" in repr(scores)


def test_an_action_is_scored_before_it_is_seen():
    network = network_of(mood=MOOD, sign=SIGN | {"role": "action", "missing": "b"})
    scores = um.evaluate(network, pd.DataFrame({"sign": ["b"], "mood": ["tense"]}), "sign")
    assert (scores.accuracy, scores.log_loss) == (0, pytest.approx(-np.log(0.34)))


def test_held_out_users_are_not_learnt_from():
    log = pd.DataFrame({"user": np.repeat(np.arange(19), 5)})  # 20 would keep no private word
    log = log.assign(goal="g" + log["user"].astype(str), text="w" + log["user"].astype(str))
    network = um.load("dialogue")
    scores = um.evaluate(network, log)
    assert (scores.held_out, scores.events, scores.accuracy, scores.top3) == (True, 20, 0, 0)
    assert um.evaluate(um.fit(network, log), log).accuracy == 1
