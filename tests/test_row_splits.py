"""Logs that name no users, whose rows are held out and resampled if no variable links them."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import network_of
from scipy import stats
from sklearn import metrics

import usermodel as um

GOAL, TEXT = {"role": "goal"}, {"role": "cue", "kind": "words", "parents": ["goal"]}
HEEDS = network_of(goal=GOAL, text=TEXT)
DEAF = network_of(goal=GOAL, text={"role": "cue", "kind": "words"})
LASTING = network_of(goal=GOAL | {"lasts": "session", "keep": 0.5}, text=TEXT)


def questions(rows=200):
    """Sorted by goal, as such files often are. A quarter of the texts are the other goal's."""
    goals = np.arange(rows) * 2 // rows
    said = goals ^ (np.random.default_rng(0).random(rows) < 0.25)
    texts = np.array(["pay my bill", "track my parcel"])[said]
    return pd.DataFrame({"text": texts, "goal": np.array(["pay", "track"])[goals]})


LOG = questions()


def test_rows_are_scored_by_a_fit_to_the_other_rows():
    scores = um.evaluate(HEEDS, LOG)
    held = LOG.loc[scores.by_user.index]
    found = um.replay(um.fit(HEEDS, LOG.drop(held.index)), held, hide="goal")
    expected = metrics.log_loss(held["goal"], found[["goal:pay", "goal:track"]])
    assert scores.log_loss == pytest.approx(expected)
    assert (scores.unit, scores.users, scores.events, scores.held_out) == ("row", 40, 40, True)
    assert "fitted to 160 rows and scored on 40 others" in scores.basis
    assert 10 < (held["goal"] == "pay").sum() < 30
    assert len(um.evaluate(HEEDS, LOG, seed=1).by_user.index.intersection(held.index)) < 20


@pytest.mark.parametrize("options", [{}, {"folds": 5}, {"holdout": 0.5}, {"split": "time"}])
def test_intervals_resample_rows(options):
    log = LOG.sample(frac=1, random_state=0)
    scores = um.evaluate(HEEDS if options else um.fit(HEEDS, log), log, **options)
    hits = scores.by_user["accuracy"]
    expected = stats.t.interval(0.95, len(hits) - 1, hits.mean(), hits.sem())
    assert scores.intervals["accuracy"] == pytest.approx(expected, abs=0.02)
    assert (len(hits), scores.by_events_seen) == (scores.events, ())
    assert "events seen" not in repr(scores)


def test_the_baseline_does_not_read_a_sorted_files_goal_from_the_rows_above():
    scores = um.evaluate(HEEDS, LOG, folds=4)
    assert scores.strong_baseline.accuracy == scores.accuracy < 0.85


def test_files_give_the_same_however_they_are_held(tmp_path):
    log = questions(3000)
    log.to_csv(tmp_path / "log.csv", index=False)
    expected = um.evaluate(HEEDS, log, folds=2)
    for memory in ("2GB", "1MB"):
        found = um.evaluate(HEEDS, tmp_path / "log.csv", folds=2, memory=memory)
        assert found.intervals["log_loss"] == pytest.approx(expected.intervals["log_loss"])
        assert found.by_user.index.tolist() == list(range(3000))
    log.to_csv(tmp_path / "more.csv", index=False)
    both = um.evaluate(HEEDS, tmp_path, folds=2, baseline=False)
    assert (both.users, sum(both.by_user.index.str.endswith("more.csv, row 1"))) == (6000, 1)


def test_a_retried_row_is_never_on_both_sides():
    log = pd.concat([LOG.assign(event=LOG.index.where(LOG.index >= 10))] * 2)
    assert um.evaluate(HEEDS.with_log(id="event"), log, folds=4).events == 210


def test_networks_are_compared_row_by_row_only_if_none_links_them():
    found = um.compare({"heeds": HEEDS, "deaf": DEAF}, LOG)
    assert (found.winner, found.scores["deaf"].unit) == ("heeds", "row")
    with pytest.raises(um.LogError, match="another network links"):
        um.compare([HEEDS, LASTING], LOG)
    assert "on 1 user" in um.compare([HEEDS, LASTING], LOG, split="time").verdict


def test_states_are_counted_on_held_out_rows():
    random = np.random.default_rng(0)
    log = pd.DataFrame({"x": random.normal(size=300) + 8 * random.integers(2, size=300)})
    cue = {"role": "cue", "kind": "gaussian", "parents": ["goal"]}
    found = um.choose_states(network_of(goal=GOAL, x=cue), log, counts=[1, 2])
    assert found.best == 2
    assert 0 < found.difference_error[1] < 0.2
    with pytest.raises(
        um.LogError, match=r"name it as the `user` or `session`\.$"
    ):  # it has no `split`
        um.choose_states(LASTING, LOG)


@pytest.mark.parametrize(
    "link",
    [
        {"role": "context", "states": 2, "lasts": "user"},
        {"role": "input", "derive": {"of": "word", "lag": 1}},
        {"role": "cue", "derive": "gap", "bins": [1]},
        {"role": "cue", "derive": "wait", "bins": [1]},
        {"role": "cue", "column": "size", "bins": 2, "calibrate": "user"},
    ],
)
def test_rows_that_a_variable_links_are_not_held_out(link):
    network = network_of(goal=GOAL, word={"role": "cue", "column": "text"}, link=link)
    with pytest.raises(um.LogError, match=r'Nor can its rows, since "link" .* split="time"'):
        um.evaluate(network, LOG.assign(time=LOG.index * 1.0, size=LOG.index))


def test_columns_of_people_or_visits_come_before_rows():
    assert um.evaluate(HEEDS, LOG.assign(session=LOG.index % 20)).unit == "session"
    with pytest.raises(um.LogError, match=r"one user, so none can be held out\. If"):
        um.evaluate(HEEDS, LOG.assign(user="ann"))
    unread = LOG.assign(session_id=LOG.index % 20)
    with pytest.raises(um.LogError, match="session_id"):
        um.evaluate(HEEDS, unread)
    assert um.evaluate(um.fit(HEEDS, LOG), unread).users == 1


def test_the_command_gives_its_advice_as_options(tmp_path):
    LOG.to_csv(tmp_path / "log.csv", index=False)
    LASTING.save(tmp_path / "network.yaml")
    command = [sys.executable, "-m", "usermodel", "evaluate", "network.yaml", "log.csv"]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False).stderr
    assert said.endswith("--user or --session. To score later events instead, use --split time.\n")


def test_sessions_that_a_gap_ends_stand_for_users_as_named_ones_do():
    lengths = np.random.default_rng(0).integers(2, 9, 60)
    sessions = np.repeat(np.arange(60), lengths)[: len(LOG)]
    log = LOG.assign(time=LOG.index + 1e4 * sessions).sample(frac=1, random_state=0)
    gapped = um.Network.from_dict(LASTING.to_dict() | {"session_gap": "1h"})
    scores = um.evaluate(gapped, log, folds=3)
    assert (scores.unit, scores.events) == ("session", len(log))
    firsts = log.index[scores.by_user.index]
    assert list(scores.by_user["events"]) == list(np.bincount(sessions)[sessions[firsts]])
    assert sorted(firsts) == list(np.unique(sessions, return_index=True)[1])
    by_gap, by_column = (
        um.diagnose(um.fit(gapped, each), each).intervals("text")
        for each in (log, log.assign(session=sessions[log.index]))
    )
    pd.testing.assert_frame_equal(by_gap, by_column, rtol=0.2)


def test_rows_that_stand_alone_give_a_share_its_binomial_error():
    log = pd.DataFrame({"goal": np.random.default_rng(0).choice(["a", "b"], 4000, p=[0.3, 0.7])})
    found = um.diagnose(um.fit(network_of(goal=GOAL), log), log).intervals("goal")
    assert found["standard_error"][0] == pytest.approx((0.21 / 4000) ** 0.5, rel=0.15)


def test_sessions_that_a_gap_ends_are_dealt_alike_in_any_row_order():
    log = LOG.assign(time=LOG.index + 1e4 * (LOG.index // 5))
    gapped = um.Network.from_dict(LASTING.to_dict() | {"session_gap": "1h"})
    one, other = (um.evaluate(gapped, each, folds=3).log_loss for each in (log, log[::-1]))
    assert one == pytest.approx(other)


def test_a_retried_event_counts_once_when_states_are_counted():
    log = pd.DataFrame({"x": np.random.default_rng(0).normal(size=100), "id": range(100)})
    cue = {"role": "cue", "kind": "gaussian", "parents": ["goal"]}
    network = network_of(goal=GOAL, x=cue).with_log(id="id")
    once = um.choose_states(network, log, counts=[1, 2])
    twice = um.choose_states(network, pd.concat([log, log]), counts=[1, 2])
    assert twice.difference_error == pytest.approx(once.difference_error)
    assert str(twice) == str(once)
