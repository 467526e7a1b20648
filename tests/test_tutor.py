"""The ready network `tutor`, on simulated classes."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import usermodel as um
from usermodel.learning.terms import momentum

SKILLS, ITEMS = 4, 5


def simulated_class(students=200, answers=40, seed=0):
    """With the true `able` and `knows`, which no variable reads."""
    random, users, steps = np.random.default_rng(seed), np.arange(students), []
    able, ease = random.normal(0, 0.8, students), random.normal(0, 0.8, SKILLS * ITEMS)
    knows = random.random((students, SKILLS)) < 0.3
    for _ in range(answers):
        item = random.integers(SKILLS * ITEMS, size=students)
        now = knows[users, item // ITEMS]
        correct = random.logistic(size=students) < able + ease[item] + 3 * now - 1.2
        step = {"user": users, "skill": item // ITEMS, "item": item, "correct": correct * 1}
        steps.append(pd.DataFrame(step | {"able": able, "knows": now}))
        knows[users, item // ITEMS] |= random.random(students) < 0.1
    return pd.concat(steps, ignore_index=True)


def chances(network, log, **options):
    return um.replay(network, log, predict=["correct"], **options)["predicted:correct:1"]


def odds_by_state(network, name, term):
    weights = network.effects(name).query("term == @term")
    return np.diff(weights["weight"].to_numpy().reshape(-1, 2)).ravel()


def assert_meanings_hold(network):
    assert np.diff(odds_by_state(network, "correct", "known")) > 1.9
    for name in ("known", "correct"):
        assert (np.diff(odds_by_state(network, name, "ability")) > 0.5).all()


@pytest.fixture(scope="module")
def split():
    log = simulated_class()
    return log[log["user"] % 4 > 0], log[log["user"] % 4 == 0]


@pytest.fixture(scope="module")
def fitted(split):
    return um.fit(um.load("tutor"), split[0])


def test_it_beats_the_items_rates_with_the_students_own(fitted, split):
    train, test = split
    rates = test["item"].map(train.groupby("item")["correct"].mean())
    surprise = test["correct"] - rates
    before = surprise.groupby(test["user"])
    baseline = rates + (before.cumsum() - surprise) / (before.cumcount() + 5)
    ours = roc_auc_score(test["correct"], chances(fitted, test))
    assert ours > roc_auc_score(test["correct"], baseline) + 0.02
    assert um.evaluate(fitted, test).auc == pytest.approx(ours)


def test_it_finds_who_knows_what_and_who_is_able(fitted, split):
    beliefs, test = um.replay(fitted, split[1]), split[1]
    assert roc_auc_score(test["knows"], beliefs["known:yes"]) > 0.85
    levels = beliefs[[f"ability:{state}" for state in fitted.states("ability")]] @ np.arange(7)
    assert np.corrcoef(levels[-50:], test["able"][-50:])[0, 1] > 0.6


def test_it_is_exact_with_one_skill_at_each_event(fitted, split):
    exact = um.Network.from_dict(fitted.to_dict() | {"approximate": False})
    np.testing.assert_allclose(chances(fitted, split[1]), chances(exact, split[1]), atol=1e-12)


def test_momentum_never_loses_ground_and_beats_twice_the_iterations(fitted, split, monkeypatch):
    curve = fitted.training.curve
    assert (np.diff(curve) >= 0).all()
    monkeypatch.setattr(momentum, "_INERTIA", np.inf)
    assert (
        um.fit(um.load("tutor"), split[0], iterations=2 * len(curve)).training.curve[-1] < curve[-1]
    )


ODD_ANSWERS = {
    "all right": lambda log, random: 1,
    "all wrong": lambda log, random: 0,
    "noise": lambda log, random: random.integers(2, size=len(log)),
    "by the item alone": lambda log, random: random.random(len(log)) < 0.2 + 0.03 * log["item"],
    "ever worse": lambda log, random: 1 - log["correct"],
    "in turn": lambda log, random: log.groupby(["user", "skill"]).cumcount() % 2,
    "true or false": lambda log, random: log["correct"] == 1,
}


@pytest.mark.parametrize("answers", ODD_ANSWERS)
@pytest.mark.parametrize("students", [1, 60])
def test_the_states_keep_their_meanings(answers, students):
    log = simulated_class(students)
    log["correct"] = ODD_ANSWERS[answers](log, np.random.default_rng(1))
    assert_meanings_hold(um.fit(um.load("tutor"), log))


def test_a_later_fit_takes_in_new_skills_and_keeps_the_levels_of_ability(fitted):
    later = simulated_class(30, seed=1).eval("skill = skill + 2").eval("item = item + 10")
    again = um.fit(fitted, later, forget=0.9)
    assert len(again.states("skill")) == SKILLS + 2
    ours, written = (odds_by_state(each, "correct", "ability") for each in (again, fitted))
    np.testing.assert_allclose(ours, written, atol=1e-4)


def test_it_needs_no_items(split, tmp_path):
    train, test = (each.drop(columns="item") for each in split)
    with pytest.warns(um.LogWarning, match='no column for the input "item"'):
        um.fit(um.load("tutor"), train).save(tmp_path / "tutor.yaml")
    network = um.load(tmp_path / "tutor.yaml")
    found = chances(network, test)
    assert roc_auc_score(test["correct"], found) > 0.72
    tracker, own = um.Tracker(network), test["user"] == 0
    for row, chance in zip(test[own][:5].itertuples(), found[own], strict=False):
        given = {"skill": row.skill}
        assert tracker.predict(0, "correct", given=given)["1"] == pytest.approx(chance)
        tracker.observe(0, given | {"correct": row.correct})
    assert len(um.fit(network, split[0], iterations=1).states("item")) == SKILLS * ITEMS


def test_an_event_may_list_several_skills(split):
    log = split[1].assign(skill=[sorted({str(each), "0"}) for each in split[1]["skill"]])
    assert um.evaluate(um.fit(um.load("tutor"), log), log, holdout=0).auc > 0.72


def test_the_example_ends_when_every_skill_is_mastered(capsys):
    example = Path(__file__).parent.parent / "examples" / "next_exercise.py"
    runpy.run_path(example, run_name="__main__")
    *exercises, last = capsys.readouterr().out.splitlines()
    assert last == "Ann has mastered decimals, fractions, ratios"
    assert sum("decimals" in line for line in exercises) < len(exercises) / 3
