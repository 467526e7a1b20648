"""Fitting networks that have a copy for each skill."""

from dataclasses import replace

import numpy as np
import pytest
from tracing import drawn, unwritten

import usermodel as um
from usermodel.learning.latent.orientation import _reordered


@pytest.mark.parametrize("seed", range(4))
def test_knowledge_tracing_needs_no_numbers(seed):
    fitted = um.fit(unwritten(), drawn(seed=seed), hide="known", seed=seed)
    np.testing.assert_allclose(fitted["known"].table, [0.7, 0.3], atol=0.06)
    np.testing.assert_allclose(fitted["known"].transition, [[0.85, 0.15], [0, 1]], atol=0.04)
    np.testing.assert_allclose(fitted["correct"].table[:, 1], [0.2, 0.9], atol=0.04)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("states", [["yes", "no"], ["novice", "adept"]])
@pytest.mark.parametrize("sign", [{"parents": ["known"]}, {"effects": ["known", "skill"]}])
def test_the_high_state_gives_the_right_answers(states, sign, seed):
    log = drawn(60, seed=seed).drop(columns="known")
    log["correct"] = np.where(log["correct"], "correct", "incorrect")
    known = {"states": states, "previous": ["known"]}
    network = unwritten(known=known, correct=sign | {"states": ["correct", "incorrect"]})
    fitted = um.fit(network, log, seed=seed, restarts=1, iterations=10)
    high = um.replay(fitted, log)["known:yes" if "yes" in states else "known:adept"]
    assert high[log["correct"] == "correct"].mean() > high.mean() + 0.1


def test_reordering_states_changes_only_their_names():
    known = {
        "states": 3,
        "effects": [{"previous": "known"}, "skill", ["skill", {"previous": "known"}]],
    }
    more = {"hint": {"role": "cue", "parents": ["skill", "known"]}}
    network = unwritten(known=known, correct={"effects": [["known", "skill"]]}, more=more)
    log = drawn(20).drop(columns="known").assign(hint=lambda log: log["correct"].shift(1))
    fitted = um.fit(network, log, iterations=3, restarts=1)
    moved = _reordered(fitted, "known", np.array([2, 0, 1]))
    before, after = (um.replay(each, log).filter(like="known:") for each in (fitted, moved))
    assert before.std().min() > 0.01
    np.testing.assert_allclose(after, before.to_numpy()[:, [2, 0, 1]], atol=1e-12)


def test_written_numbers_say_which_state_is_which():
    known = {"previous": ["known"], "table": [0.3, 0.7], "transition": [[1, 0], [0.2, 0.8]]}
    fitted = um.fit(unwritten(known=known), drawn(), hide="known")
    assert fitted["known"].transition[0].tolist() == [1, 0]
    np.testing.assert_allclose(fitted["correct"].table[:, 1], [0.9, 0.2], atol=0.05)


@pytest.mark.parametrize("hide", ["known", None])
def test_rare_skills_are_like_the_usual_one_and_common_ones_differ(hide):
    first, shares = [0.05, 0.7, *[0.3] * 80], [0.2, 0.2, *[0.18] * 3, *[0.06 / 77] * 77]
    log = drawn(300, first=first, shares=shares)
    fitted = um.fit(unwritten(by_skill=True), log, hide=hide)
    start, right = fitted["known"].table[:, 1], fitted["correct"].table[..., 1]
    assert start[0] < 0.2 and start[1] > 0.55
    assert abs(start[5:] - 0.33).mean() < 0.08
    assert abs(right[:, 5:] - [[0.2], [0.9]]).mean() < 0.05
    assert (right[1] > right[0] + 0.4).all()


def test_a_written_strength_is_what_the_shared_rows_are_worth():
    known = {"parents": ["skill"], "previous": ["known"], "strength": 4}
    log = drawn(10, 8)
    fitted = um.fit(unwritten(known=known), log)
    firsts = log.drop_duplicates(["user", "skill"]).assign(yes=lambda log: log["known"] == "yes")
    shared, own = (firsts["yes"].sum() + 0.5) / (len(firsts) + 1), firsts.groupby("skill")["yes"]
    expected = (own.sum() + 4 * shared) / (own.size() + 4)
    np.testing.assert_allclose(fitted["known"].table[:, 1], expected)


def test_a_number_by_skill_is_pooled_too():
    log = drawn(100, first=[0.3] * 30, shares=[0.97, *[0.03 / 29] * 29])
    log["speed"] = np.random.default_rng(0).normal(np.where(log["known"] == "yes", 5, 0))
    more = {"speed": {"role": "cue", "kind": "gaussian", "parents": ["known", "skill"]}}
    table = um.fit(unwritten(more=more), log, hide="known")["speed"].table
    assert abs(table - [[[0, 1]], [[5, 1]]]).max() < 0.5


def test_a_half_life_runs_from_when_the_copy_was_last_named():
    log = drawn(200, 60, [0.5] * 10, learn=0, half_life=400)
    fitted = um.fit(unwritten(known={"half_life": "auto"}), log, hide="known", restarts=1)
    assert fitted["known"].half_life == pytest.approx(400, rel=0.2)


def test_a_log_beyond_memory_keeps_its_lists_and_new_values(tmp_path):
    log = drawn(400, 50).drop(columns="known")
    log["skill"] = [[s, (s + 1) % 5] if n % 3 else [s] for n, s in enumerate(log["skill"])]
    log.to_parquet(path := tmp_path / "log.parquet", row_group_size=2000)
    start = um.fit(unwritten(True, approximate=True), log[log["skill"].map(max) < 3][:2000])
    start = replace(start, training=None)
    whole, parts = (um.fit(start, path, iterations=3, memory=m) for m in ("1GB", "1MB"))
    for name, part in (("known", "table"), ("known", "transition"), ("correct", "table")):
        np.testing.assert_allclose(getattr(parts[name], part), getattr(whole[name], part))
    one, other = (um.replay(whole, path, "smooth", memory=m) for m in ("1GB", "1MB"))
    np.testing.assert_allclose(other["known:yes"], one["known:yes"], atol=1e-12)
