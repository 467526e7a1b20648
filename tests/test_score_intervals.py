"""Scores' intervals, tables, baselines and clusters, against independent answers."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import MOOD, SIGN, network_of
from scipy import stats
from sklearn import metrics

import usermodel as um
from usermodel.engine import Judged
from usermodel.offline.evaluation import baseline, protocol
from usermodel.offline.evaluation.markov_baseline import MarkovChain
from usermodel.results import bootstrap, user_sums
from usermodel.results.bootstrap import Estimate
from usermodel.results.measures import entries_of, estimates, measure, terms_of
from usermodel.results.user_sums import UserSums

TRUE = network_of(mood=MOOD, sign=SIGN)
LOG = um.simulate(TRUE, 12, 30, hidden=True)
BELIEFS = um.replay(TRUE, LOG, hide="mood")
BLANK = network_of(
    mood={"role": "affect", "lasts": "user", "keep": 0.7},
    sign={"role": "cue", "parents": ["mood"]},
)


def test_scores_by_user_equal_scikit_learns():
    table = um.evaluate(TRUE, LOG, "mood").by_user
    assert (table.index.name, len(table)) == ("user", 12)
    for user, own in LOG.groupby("user"):
        found = BELIEFS.loc[own.index]
        assert table.loc[user].tolist() == pytest.approx(
            [
                30,
                metrics.accuracy_score(own["mood"], found["mood"]),
                metrics.log_loss(own["mood"], found[["mood:calm", "mood:tense"]]),
                metrics.brier_score_loss(own["mood"] == "tense", found["mood:tense"]) ** 0.5,
            ]
        )


@pytest.mark.parametrize(
    ("name", "score"),
    [
        ("accuracy", lambda truth, p: metrics.accuracy_score(truth, p > 0.5)),
        ("macro_f1", lambda truth, p: metrics.f1_score(truth, p > 0.5, average="macro")),
        ("log_loss", metrics.log_loss),
        ("auc", metrics.roc_auc_score),
    ],
)
def test_an_interval_is_about_that_of_leaving_each_user_out(name, score):
    truth, found = LOG["mood"] == "tense", BELIEFS["mood:tense"]
    without = [score(truth[LOG["user"] != u], found[LOG["user"] != u]) for u in set(LOG["user"])]
    reach = 2.201 * np.sqrt(11) * np.std(without)  # Student's, for 11 degrees of freedom
    value, low, high = um.evaluate(TRUE, LOG, "mood").estimate(name)
    assert (value - low, high - value) == pytest.approx((reach, reach), rel=0.15)


def drawn(random, users):
    """Sums for users who differ in how many events they have and how well they are predicted."""
    owners = np.repeat(np.arange(users), random.integers(5, 60, users))
    labels = random.integers(2, size=len(owners))
    odds = random.normal(1, 1, users)[owners] * (2 * labels - 1) + random.normal(size=len(owners))
    second = 1 / (1 + np.exp(-odds))
    best, own = (second > 0.5).astype(int), np.where(labels, second, 1 - second)
    judged = Judged(own, 1 * (best != labels), np.maximum(second, 1 - second), best, second)
    totals = {
        name: np.column_stack([np.bincount(owners), np.bincount(owners, terms_of(judged)[name])])
        for name in ("accuracy", "log_loss")
    }
    hashes = random.integers(2**63, size=users).astype(np.uint64)
    return UserSums.of(hashes, owners, totals, entries_of(labels, judged, 2, True))


def test_intervals_cover_the_score_of_all_users(monkeypatch):
    monkeypatch.setattr(bootstrap, "_RESAMPLES", 300)
    random, covered = np.random.default_rng(0), []
    truth = measure(drawn(random, 20_000))
    for _ in range(200):
        found = estimates(measure(sums := drawn(random, 15)), sums, 0)
        covered.append([found[n].low <= truth[n].value <= found[n].high for n in truth])
    shares = dict(zip(truth, np.mean(covered, axis=0), strict=True))
    assert shares.pop("calibration_error") > 0.88
    assert all(0.88 < share < 0.99 for share in shares.values()), shares


def test_repeating_each_users_events_does_not_narrow_an_interval():
    network = network_of(sign={"role": "cue", "states": ["a", "b"], "table": [0.7, 0.3]})
    log = LOG[["user", "sign"]]
    once, often = (um.evaluate(network, each, "sign") for each in (log, pd.concat([log] * 5)))
    assert often.intervals["accuracy"] == pytest.approx(once.intervals["accuracy"])


def test_few_users_are_owned_up_to():
    one = um.evaluate(TRUE, LOG[:30], "mood")
    assert np.isnan(one.intervals["accuracy"]).all()
    assert "No intervals" in repr(one)
    assert json.loads(json.dumps(one.to_dict(), allow_nan=False))["intervals"]["auc"] == [None] * 2
    two = um.evaluate(TRUE, LOG[:60], "mood")
    assert "rough" in repr(two)
    assert two.intervals["log_loss"][1] > two.by_user["log_loss"].max()
    assert two.intervals["top3"] == pytest.approx((0.025**0.5, 1))
    sessions = um.evaluate(TRUE, LOG.assign(session=LOG["user"]).drop(columns="user"), "mood")
    assert "12 scored sessions" in sessions.resampled


def test_an_interval_goes_by_the_effective_number_of_users():
    log = pd.concat([LOG, *[LOG[:30]] * 5])  # 17² / (36 + 11) = 6.1 effective users
    scores = um.evaluate(TRUE, log, "mood")
    table = scores.by_user
    rests = (table.drop(user) for user in table.index)
    without = [np.average(each["log_loss"], weights=each["events"]) for each in rests]
    reach = stats.t.ppf(0.975, 17**2 / 47 - 1) * np.sqrt(11) * np.std(without)
    assert np.ptp(scores.intervals["log_loss"]) == pytest.approx(2 * reach, rel=0.05)
    assert "count as 6.1. So few give only a rough interval" in scores.resampled


@pytest.mark.parametrize("strength", [0.3, 1e-4])
def test_auc_and_its_interval_are_over_the_pairs_within_a_fold(strength):
    """With a tiny `strength`, all the probabilities are nearly alike."""
    table = [[0.5 + strength, 0.5 - strength], [0.5 - strength, 0.5 + strength]]
    mood = {"role": "affect", "states": ["calm", "tense"], "table": [0.6, 0.4], "fixed": True}
    network = network_of(mood=mood, sign=SIGN | {"table": table, "fixed": True})
    log = LOG.assign(time=LOG.index % 30)
    later = log[log["time"] >= 10].assign(fold=log["time"] // 10, p=1 * (log["sign"] == "b"))

    def auc(events):
        folds = [(own["mood"] == "tense", own["p"]) for _, own in events.groupby("fold")]
        pairs = [truth.sum() * (~truth).sum() for truth, _ in folds]
        return np.average([metrics.roc_auc_score(*each) for each in folds], weights=pairs)

    without = [auc(later[later["user"] != user]) for user in set(log["user"])]
    scores = um.evaluate(network, log, "mood", split="time", folds=2, baseline=False)
    value, low, high = scores.estimate("auc")
    assert value == pytest.approx(auc(later))
    assert high - low == pytest.approx(2 * 2.201 * np.sqrt(11) * np.std(without), rel=0.1)


def test_a_guess_has_an_auc_of_a_half_in_folds_and_a_lack_of_one_is_explained():
    deaf = network_of(goal={"role": "goal", "lasts": "user"}, sign={"role": "cue"})
    users = np.arange(120) // 10
    log = pd.DataFrame({"user": users, "goal": users % 2, "sign": "a"})
    assert um.evaluate(deaf, log, folds=3, baseline=False).auc == 0.5
    alone = um.evaluate(deaf, log[:40], folds=4, baseline=False)
    assert (alone.auc, "No AUC" in repr(alone)) == (None, True)
    with pytest.raises(um.UserModelError, match="No AUC"):
        um.compare([deaf, deaf], log[:40], score="auc")
    rare = LOG.assign(mood=np.where(LOG.index < 5, "tense", "calm"))
    assert "No interval for AUC" in repr(um.evaluate(TRUE, rare, "mood"))


@pytest.mark.parametrize(("role", "new"), [("action", 0.5 / 8.5), ("goal", 1e-15)])
def test_the_baseline_treats_a_new_label_as_the_network_does(role, new):
    log = pd.DataFrame({"time": range(12), "item": list("aaaaaabbacdc"), "sign": "a"})
    network = network_of(item={"role": role}, sign={"role": "cue"})
    scores = um.evaluate(network, log, "item", split="time", holdout=1 / 3)
    known = 6 / (8.5 if role == "action" else 8)
    assert scores.baseline_log_loss == pytest.approx(-np.log([known, new, new, new]).mean())
    assert (scores.new_labels, "3 of the 4 labels are new" in repr(scores)) == (3, True)
    # The last stretch's fit has met "c", but not "d".
    assert um.evaluate(network, log, "item", split="time", folds=5).new_labels == 2 + 1 + 1


@pytest.mark.parametrize(
    ("estimate", "words"),
    [
        ((0.34567, 0.2612, 0.4391), "0.35 (0.26 to 0.44)"),
        ((0.78123, 0.7741, 0.7889), "0.781 (0.774 to 0.789)"),
        ((12345.6, 11000, 13900), "12300 (11000 to 13900)"),
        ((0.34567, np.nan, np.nan), "0.35"),
    ],
)
def test_decimals_follow_the_interval(estimate, words):
    assert Estimate(*estimate).in_words() == words


@pytest.mark.parametrize("options", [{"folds": 2}, {"split": "time"}])
def test_a_log_on_disk_gives_the_same_even_when_sampled(options, tmp_path, monkeypatch):
    monkeypatch.setattr(user_sums, "MOST_GROUPS", 16)
    monkeypatch.setattr(protocol, "MOST_SCORED", 200)
    monkeypatch.setattr(baseline, "_MOST", 500)
    um.simulate(TRUE, 100, 20, hidden=True).to_parquet(path := tmp_path / "log.parquet")
    whole, parts = (um.evaluate(BLANK, path, "mood", memory=m, **options) for m in ("2GB", "2MB"))
    assert "random groups" in parts.resampled
    assert parts.basis == whole.basis
    assert parts.strong_baseline.events == whole.strong_baseline.events < whole.events
    assert parts.strong_baseline.log_loss == pytest.approx(whole.strong_baseline.log_loss, rel=1e-4)
    for name, ends in whole.intervals.items():
        assert parts.intervals[name] == pytest.approx(ends, rel=1e-4)
    pd.testing.assert_frame_equal(parts.by_user, whole.by_user, rtol=1e-4)


def test_the_baseline_finds_what_a_network_overlooks_and_never_sees_the_answer():
    random = np.random.default_rng(0)
    log = pd.DataFrame({"user": np.arange(3000) // 100, "noise": random.integers(3, size=3000)})
    log = log.assign(page=log.index % 25, turn=log.index % 3, level=np.sin(log.index / 5))
    log["goal"], log["many"] = log["noise"], random.integers(30, size=3000)
    actions = {name: {"role": "action"} for name in ("noise", "page", "turn", "many")}
    deaf = network_of(goal={"role": "goal"}, level={"role": "cue", "kind": "gaussian"}, **actions)
    for target, method in [("goal", "logistic"), ("turn", "logistic"), ("page", "Markov")]:
        strong = um.evaluate(deaf, log, target).strong_baseline
        assert (method in strong.method, strong.accuracy > 0.95) == (True, True)
        assert strong.gains["log_loss"].high < -0.8
    assert um.evaluate(deaf, log, "level").strong_baseline.rmse < 0.2
    assert um.evaluate(deaf, log, "noise").strong_baseline.accuracy < 0.4
    assert um.evaluate(deaf, log, "many").strong_baseline.accuracy < 0.07
    assert um.evaluate(deaf, log, "goal", hide="noise").strong_baseline.accuracy < 0.4
    assert um.evaluate(deaf, log, "goal", baseline=False).strong_baseline is None


def test_the_markov_chain_is_a_distribution_whose_best_is_its_mode():
    random = np.random.default_rng(0)
    chain = MarkovChain.fit(random.integers(1, 9, size=40), random.integers(7, size=40), 8)
    chances, best = chain.judge(*np.divmod(np.arange(72), 8))
    table = chances.reshape(9, 8)
    assert table.sum(axis=1) == pytest.approx(1)
    assert table[np.arange(9), best[::8]] == pytest.approx(table.max(axis=1))


def test_clusters_are_scored_as_scikit_learn_scores_them():
    network = network_of(mood=MOOD | {"states": 2}, sign=SIGN)
    log = LOG.assign(mood=LOG["mood"].mask(LOG.index % 7 == 0, "asleep"))
    scores = um.evaluate(network, log, "mood")
    assert scores.ari == pytest.approx(metrics.adjusted_rand_score(log["mood"], BELIEFS["mood"]))
    expected = metrics.normalized_mutual_info_score(log["mood"], BELIEFS["mood"])
    assert scores.nmi == pytest.approx(expected)
    assert scores.accuracy == pytest.approx(metrics.accuracy_score(log["mood"], BELIEFS["mood"]))
    assert [each.label for each in scores.matching] == ["calm", "tense"]
    named = um.evaluate(TRUE, log.rename(columns={"mood": "truth"}), "mood", labels="truth")
    assert named.intervals == scores.intervals


def test_clusters_are_matched_on_the_training_side_alone():
    network = network_of(mood=MOOD | {"states": 2}, sign=SIGN)
    first = um.evaluate(network, LOG, "mood", holdout=0.3, baseline=False)
    swapped = LOG["mood"].astype(str).map({"calm": "tense", "tense": "calm"})
    log = LOG.assign(mood=LOG["mood"].mask(LOG["user"].isin(first.by_user.index), swapped))
    second = um.evaluate(network, log, "mood", holdout=0.3, baseline=False)
    assert (second.matching, second.ari) == (first.matching, pytest.approx(first.ari))
    assert second.accuracy == pytest.approx(1 - first.accuracy)
    assert first.accuracy > 0.6
