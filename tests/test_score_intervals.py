"""Scores' intervals, tables, baselines and clusters, against independent answers."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import MOOD, SIGN, network_of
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
