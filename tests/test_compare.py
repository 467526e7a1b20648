"""Whether one network beats another."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
from helpers import MOOD, SIGN, network_of
from scipy import stats
from typer.testing import CliRunner

import usermodel as um
from usermodel.cli.app import app
from usermodel.events.dataset import Room
from usermodel.offline.evaluation.protocol import Protocol
from usermodel.results.comparison import comparison_of, holm
from usermodel.results.measures import measure
from usermodel.results.user_sums import UserSums

TRUE = network_of(mood=MOOD, sign=SIGN)
VAGUE = network_of(mood=MOOD, sign=SIGN | {"table": [[0.6, 0.4], [0.5, 0.5]]})
LOG = um.simulate(TRUE, 20, 30, hidden=True)


def test_with_equal_users_it_is_the_paired_t_test():
    found = um.compare([VAGUE, TRUE], LOG, "mood")
    expected = stats.ttest_rel(*(each.by_user["log_loss"] for each in found.scores.values()))
    (difference,) = found.differences
    assert (difference.low, difference.high) == pytest.approx(expected.confidence_interval())
    assert difference.p_value == pytest.approx(max(expected.pvalue, 0.5**19))
    assert found.winner == "network 2"
    assert found.verdict.startswith('"network 2" is better than "network 1"')


def test_among_three_a_tie_at_the_top_has_no_winner():
    found = um.compare({"<a>": TRUE, "b": TRUE, "c": VAGUE}, LOG, "mood", score="accuracy")
    assert (found.winner, [each.clear for each in found.differences]) == (None, [False, True, True])
    assert 'no clear difference in accuracy between "<a>" and "b"' in found.verdict
    assert "<a>" not in found._repr_html_()
    assert holm(np.array([0.04, 0.01, 0.03])) == pytest.approx([0.06, 0.03, 0.06])


@pytest.mark.parametrize("users", [1, 3, 5])
def test_a_few_users_prove_nothing(users):
    found = um.compare([VAGUE, TRUE], LOG[: 30 * users], "mood")
    assert (found.winner, found.verdict[:16]) == (None, "No test can tell")
    json.dumps(found.to_dict(), allow_nan=False)


@pytest.mark.parametrize(("networks", "least"), [(2, 0.02), (3, 0.01)])
def test_networks_that_are_as_good_are_seldom_told_apart(networks, least):
    """Each suits some users better than the others do, and users differ in their events."""
    random, users, found = np.random.default_rng(0), np.arange(25), []
    scores = dict.fromkeys("abc"[:networks], um.evaluate(TRUE, LOG, "mood"))
    for _ in range(400):
        events, measured = np.ceil(random.lognormal(3, 0.8, 25)), {}
        for name in scores:
            losses = random.gamma(events, random.lognormal(0, 0.3, 25))
            totals = {"log_loss": np.column_stack([events, losses])}
            sums = UserSums.of(users.astype(np.uint64), users, totals, {})
            measured[name] = measure(sums)["log_loss"]
        found.append(any(d.clear for d in comparison_of("log_loss", scores, measured).differences))
    assert least < np.mean(found) < 0.08


def test_networks_with_no_numbers_are_fitted_in_the_same_folds():
    mood = {"role": "affect", "lasts": "user", "keep": 0.7}
    heeds = network_of(mood=mood, sign={"role": "cue", "parents": ["mood"]})
    found = um.compare([heeds, network_of(mood=mood, sign={"role": "cue"})], LOG, "mood")
    assert found.winner == "network 1"
    assert found.scores["network 1"] == um.evaluate(heeds, LOG, "mood", folds=5, baseline=False)


def test_what_cannot_be_paired_is_refused():
    log = LOG.assign(level=np.arange(600) % 10)
    coarse, fine = (network_of(level={"role": "cue", "bins": b}) for b in ([5], [3, 6]))
    with pytest.raises(um.UserModelError, match="different `bins`"):
        um.compare([coarse, fine], log, "level", folds=2)
    with pytest.raises(um.UserModelError, match="cannot be paired"):
        um.compare([TRUE, TRUE.with_log(user="level")], log, "mood")
    with pytest.raises(um.UserModelError, match="two or more"):
        um.compare([TRUE], log, "mood")


GOALS = pd.DataFrame({"user": np.arange(400) % 20, "goal": list("abcdabca") * 50, "sign": "a"})


def goal_of(**keys):
    return network_of(goal={"role": "goal"} | keys, sign={"role": "cue"})


def test_networks_with_different_tasks_are_refused():
    coarse, other = ({"states": [s, "rest"], "otherwise": "rest"} for s in "bc")
    for pair in [({}, coarse), (coarse, other)]:  # the second's labels have equal counts
        with pytest.raises(um.UserModelError, match="different labels"):
            um.compare([goal_of(**each) for each in pair], GOALS, folds=2)
    with pytest.raises(um.UserModelError, match="same `role`"):
        um.compare([goal_of(), goal_of(role="action")], GOALS, "goal")
    log = GOALS.assign(level=np.random.default_rng(0).normal(GOALS["user"]), twice=GOALS.index * 2)
    for keys, change in [
        ({"bins": [5, 10]}, {"calibrate": "user"}),
        ({"kind": "gaussian"}, {"column": "twice"}),
    ]:
        pair = [network_of(level={"role": "cue"} | keys | each) for each in ({}, change)]
        with pytest.raises(um.UserModelError, match="different labels"):
            um.compare(pair, log, "level", folds=2)


@pytest.mark.parametrize("states", [list("dcba"), list("abcde"), 2])
def test_the_same_labels_are_compared_whatever_the_states(states):
    found = um.compare([goal_of(), goal_of(states=states)], GOALS, folds=2)
    assert [each.events for each in found.scores.values()] == [400, 400]


def test_labels_that_a_network_lacks_are_its_misses():
    fitted = [um.fit(goal_of(), log) for log in (GOALS[GOALS["goal"] < "c"], GOALS)]
    with pytest.warns(um.LogWarning, match="a miss"):
        found = um.compare(fitted, GOALS)
    assert found.winner == "network 2"
    assert '"network 1": 150 of the 400 labels are new' in repr(found)


def test_a_catch_all_must_hold_the_same_values_only_for_log_loss():
    few, turned, more = (
        goal_of(role="action", states=[*states, "(other)"], otherwise="(other)")
        for states in ("ab", "ba", "abc")
    )
    assert um.compare([few, turned], GOALS, "goal", folds=2).winner is None
    assert um.compare([few, more], GOALS, "goal", folds=2, score="top3").winner == "network 2"
    with pytest.raises(um.UserModelError, match="different labels"):
        um.compare([few, more], GOALS, "goal", folds=2)


def test_labels_are_known_again_however_the_log_is_grouped(tmp_path):
    um.simulate(TRUE, 100, 20, hidden=True).to_parquet(path := tmp_path / "log.parquet")
    options = None, None, "user", None, False, None, 0, "error", None, None, None
    whole, parts = (
        Protocol(*options, Room(memory), deciding="log_loss").run(TRUE, path, "mood").marks
        for memory in ("2GB", "2MB")
    )
    assert (whole, len(whole[0])) == (parts, 2)


@pytest.mark.parametrize("split", ["user", "time"])
def test_values_outside_a_range_are_counted_once_over_the_whole_log(split):
    level = {"role": "cue", "kind": "gaussian", "range": [0, 89]}
    goal, log = {"role": "goal"}, GOALS.assign(x1=GOALS.index % 100, x2=GOALS.index % 200)
    pair = [network_of(goal=goal, x1=level | {"parents": p}, x2=level) for p in ([], ["goal"])]
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always")
        um.compare(pair, log, folds=3, split=split)
    assert [str(each.message).split(" are ")[0] for each in heard] == [
        '40 values of "x1"',
        '220 values of "x2"',
    ]


def test_a_few_users_with_most_events_seldom_give_a_false_winner():
    random, users, found = np.random.default_rng(0), np.arange(30), []
    scores = dict.fromkeys("ab", um.evaluate(TRUE, LOG, "mood"))
    for _ in range(1000):
        events, measured = np.ceil(random.lognormal(2.5, 2, 30)), {}
        for name in scores:
            totals = {"accuracy": np.column_stack([events, events * random.beta(8, 2, 30)])}
            measured[name] = measure(UserSums.of(users.astype(np.uint64), users, totals, {}))[
                "accuracy"
            ]
        found.append(comparison_of("accuracy", scores, measured).winner is not None)
    assert 0.01 < np.mean(found) < 0.065


def test_the_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TRUE.save("true.yaml")
    VAGUE.save("vague.yaml")
    LOG.to_csv("log.csv", index=False)

    def run(line, piped=None):
        return (
            CliRunner().invoke(app, f"{line} --target mood", piped, catch_exceptions=False).stdout
        )

    found = json.loads(run("compare vague.yaml true.yaml - --json", LOG.to_csv(index=False)))
    assert found["winner"] == "true.yaml"
    assert "in 2 folds" in run("evaluate true.yaml log.csv --folds 2 --by-user users.csv")
    assert pd.read_csv("users.csv")["events"].tolist() == [30] * 20
    found = json.loads(run("evaluate true.yaml log.csv --split time --json"))
    assert found["intervals"]["accuracy"][0] < found["accuracy"]
    assert found["strong_baseline"]["gains"]["log_loss"].keys() == {"value", "low", "high"}
