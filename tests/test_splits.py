"""Folds by user and splits by time, against fits and replays made by hand."""

import numpy as np
import pandas as pd
import pytest
from helpers import MOOD, SIGN, network_of
from sklearn import metrics

import usermodel as um
from usermodel.events.dataset import Room, open_dataset
from usermodel.learning.censoring import end_of_dataset
from usermodel.offline.evaluation.time_split import later_events

LOG = um.simulate(network_of(mood=MOOD, sign=SIGN), 5, 40, hidden=True)[["user", "mood", "sign"]]
TIMED = LOG.assign(time=LOG.index % 40 * 5.0 + LOG.index // 40)
BLANK = network_of(
    mood={"role": "affect", "lasts": "user", "previous": ["mood"]},
    sign={"role": "cue", "parents": ["mood"]},
)


def log_loss_by_hand(log, splits):
    found = pd.concat(
        um.replay(um.fit(BLANK, log[known]), log, hide="mood")[scored] for known, scored in splits
    )
    return metrics.log_loss(log["mood"][found.index], found[["mood:calm", "mood:tense"]])


def test_folds_score_each_user_once_by_a_fit_to_the_others():
    scores = um.evaluate(BLANK, LOG, "mood", folds=5, baseline=False)
    splits = [(LOG["user"] != user, LOG["user"] == user) for user in set(LOG["user"])]
    assert scores.log_loss == pytest.approx(log_loss_by_hand(LOG, splits))
    shares = [LOG["mood"][known].value_counts(normalize=True) for known, _ in splits]
    usual = [LOG["mood"][s].astype(str).map(p) for (_, s), p in zip(splits, shares, strict=True)]
    assert scores.baseline_log_loss == pytest.approx(-np.log(pd.concat(usual)).mean())
    assert (scores.held_out, [fold.events for fold in scores.by_fold]) == (True, [40] * 5)


def test_folds_that_lack_some_labels_are_pooled_by_name():
    log = pd.DataFrame({"user": np.repeat([0, 1, 2], 4), "goal": list("aaabbbccbbcc")})
    network = network_of(goal={"role": "goal"}, word={"role": "cue", "parents": ["goal"]})
    scores = um.evaluate(network, log.assign(word=log["goal"]), folds=3)
    found = {(true, best): events for true, best, events in scores.confusion}
    assert (found["b", "b"], found["c", "c"], scores.accuracy) == (5, 4, 0.75)
    true, best = np.repeat(list(found), list(found.values()), axis=0).T
    assert sorted(true) == sorted(log["goal"])
    assert scores.macro_f1 == pytest.approx(metrics.f1_score(true, best, average="macro"))


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("folds", "cuts"), [(None, [160]), (3, [50, 100, 150])])
def test_later_events_are_scored_with_their_history(folds, cuts, order):
    scores = um.evaluate(BLANK, TIMED[::order], "mood", split="time", folds=folds, baseline=False)
    time = TIMED["time"]
    spans = zip(cuts, [*cuts[1:], 200], strict=True)
    splits = [(time < start, time.between(start, stop - 1)) for start, stop in spans]
    assert scores.log_loss == pytest.approx(log_loss_by_hand(TIMED, splits))
    assert (scores.events, scores.held_out) == (200 - cuts[0], True)


def test_with_no_times_each_users_last_events_are_scored():
    scores = um.evaluate(BLANK, LOG, "mood", split="time", holdout=0.25)
    later = LOG.index % 40 >= 30
    assert scores.log_loss == pytest.approx(log_loss_by_hand(LOG, [(~later, later)]))
    assert "first 75% of each user's events" in scores.basis


def test_nothing_after_the_cut_reaches_the_fit_or_the_baseline():
    log = TIMED.assign(mood=TIMED["mood"].astype(str).mask(TIMED["time"] >= 160, "late"))
    scores = um.evaluate(BLANK, log, "mood", split="time")
    assert (scores.accuracy, scores.baseline_accuracy, scores.strong_baseline.accuracy) == (0, 0, 0)


def test_the_earlier_log_ends_at_the_cut_and_lacks_what_was_known_later():
    network = network_of(
        bought={"role": "goal", "lasts": "session", "known": "afterwards"},
        wait={"role": "cue", "derive": "wait", "bins": [10]},
    )
    log = pd.DataFrame({"user": [0] * 4 + [1] * 6, "time": np.arange(10.0), "bought": "yes"})
    with open_dataset(network, log, Room()) as dataset:
        (split,), _ = later_events(dataset, None, None, 0.2, None)
        assert end_of_dataset(split.known, ()) == 7
        assert split.known.parts[0].load().arrow("bought").to_pylist() == ["yes"] * 4 + [None] * 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "at least 2"),
        ({"folds": 6}, "5 users to score, too few for 6 folds"),
        ({"folds": 2, "holdout": 0.5}, "not both"),
        ({"split": "times"}, 'Did you mean "time"'),
        ({"split": "time", "holdout": 0}, "share of the events"),
        ({"split": "time", "folds": 50}, "too few different times"),
        ({"labels": "moods"}, 'no column "moods"'),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(um.UserModelError, match=message):
        um.evaluate(BLANK, LOG, "mood", **options)
