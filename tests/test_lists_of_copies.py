"""Events that name several copies, against knowledge tracing worked out by hand."""

import numpy as np
import pandas as pd
import pytest
from tracing import FIRST, LEARN, RIGHT, SKILLS, listed_log, written

import usermodel as um
from usermodel import engine
from usermodel.events.columns.encode import encode
from usermodel.events.columns.reader import Reader

ABILITY = {"role": "profile", "states": 2, "lasts": "user", "keep": 0.95, "table": [0.5, 0.5]}
HINT = {"role": "cue", "states": 2, "parents": ["ability", "known"]}
HINT["table"] = [[[0.2, 0.8], [0.5, 0.5]], [[0.6, 0.4], [0.9, 0.1]]]
MODES = ["filter", "smooth", "path"]


def tied():
    return written(more={"ability": ABILITY, "hint": HINT}, approximate=True)


def by_hand(log):
    """For each row and skill that it names: the chance of a right answer, and then of mastery."""
    held, found = {}, []
    for user, skills, correct in zip(log["user"], log["skill"], log["correct"], strict=True):
        found.append({})
        for skill in map(SKILLS.index, skills):
            old = held.get((user, skill))
            known = FIRST[skill] if old is None else 0.98 * old + LEARN[skill] * (1 - old)
            right = known * RIGHT[1][skill] + (1 - known) * RIGHT[0][skill]
            if correct:
                held[user, skill] = known * RIGHT[1][skill] / right
            else:
                held[user, skill] = known * (1 - RIGHT[1][skill]) / (1 - right)
            found[-1][skill] = right, held[user, skill]
    return found


@pytest.mark.parametrize("users", [1, 70])
def test_each_named_copy_moves_and_results_are_their_mean(users):
    network, log = written(approximate=True), listed_log(users)
    expected = by_hand(log)
    right, known = np.transpose([np.mean(list(each.values()), axis=0) for each in expected])
    found = um.replay(network, log, predict="correct")
    np.testing.assert_allclose(found["known:yes"], known)
    np.testing.assert_allclose(found["predicted:correct:1"], right)
    np.testing.assert_allclose(np.exp(found["log_likelihood"]), abs(1 - log["correct"] - right))
    own = engine.each_copy(network, encode(network, Reader(network, log)), "filter", "known", 1)
    assert len(own.rows) == sum(map(len, expected))
    by_copy = [expected[row][label][1] for row, label in zip(own.rows, own.labels, strict=True)]
    np.testing.assert_allclose(own.probabilities, by_copy)


@pytest.mark.parametrize("mode", MODES)
def test_the_order_of_a_list_does_not_matter(mode):
    log = listed_log(5)
    turned = log.assign(skill=[each[::-1] + each for each in log["skill"]])
    assert um.replay(tied(), turned, mode).equals(um.replay(tied(), log, mode))


@pytest.mark.parametrize("mode", MODES)
def test_a_list_of_one_is_the_plain_value(mode):
    log = listed_log(5, most=1)
    plain = log.assign(skill=[each[0] for each in log["skill"]])
    assert um.replay(written(), log, mode).equals(um.replay(written(), plain, mode))


@pytest.mark.parametrize("mode", MODES)
def test_users_in_lanes_are_as_they_are_alone(mode):
    log = listed_log(40)
    log = log[np.random.default_rng(0).random(len(log)) < 0.8]
    together = um.replay(tied(), log, mode)
    for user in (0, 17, 39):
        alone = um.replay(tied(), log[log["user"] == user], mode)
        pd.testing.assert_frame_equal(together[log["user"] == user], alone, atol=1e-12)


@pytest.mark.parametrize("row", [0, 4, 9])
def test_a_prediction_sees_nothing_of_its_own_event(row):
    log = listed_log(1).assign(skill=[SKILLS] * 12)
    other = log.copy()
    other.loc[row, ["correct", "hint"]] = 1 - log.loc[row, ["correct", "hint"]]
    asked = ["correct", "ability", "known"]
    one, two = (
        um.replay(tied(), each, predict=asked).filter(regex="ed:.*:") for each in (log, other)
    )
    np.testing.assert_allclose(one[: row + 1], two[: row + 1], atol=1e-14)
    assert abs(one.iloc[row + 1] - two.iloc[row + 1]).min() > 1e-4


def test_two_keys_each_keep_their_own_copies():
    likes = {"role": "profile", "states": 2, "lasts": "user", "per": "topic", "table": [0.5, 0.5]}
    hint = {"role": "cue", "states": 2, "parents": ["likes"], "table": [[0.8, 0.2], [0.3, 0.7]]}
    more = {"topic": {"role": "input"}, "likes": likes, "hint": hint}
    network, log = written(more=more, approximate=True), listed_log(10)
    log["topic"] = listed_log(10, seed=1)["skill"]
    found, evidence = {}, encode(network, Reader(network, log))
    for name, hidden in (("known", ["topic", "hint"]), ("likes", ["skill", "correct"])):
        for seen in (evidence, evidence.without(hidden)):
            rows, labels, chances = engine.each_copy(network, seen, "smooth", name, 1)
            np.testing.assert_allclose(
                found.setdefault(name, ordered := chances[np.lexsort((labels, rows))]), ordered
            )
        assert found[name].std() > 0.1


@pytest.mark.parametrize("mode", MODES)
def test_an_event_that_one_copy_rules_out_is_skipped_whole(mode):
    data = tied().to_dict(arrays=True)
    table = np.array(data["variables"]["correct"]["table"])
    table[:, 0] = [1, 0]  # nobody can add
    data["variables"]["correct"]["table"] = table
    network, log = um.Network.from_dict(data), listed_log(3)
    impossible = (log["correct"] == 1) & log["skill"].map(lambda skills: "add" in skills)
    with pytest.raises(um.ImpossibleEventError, match='"correct"'):
        um.replay(network, log, mode)
    with pytest.warns(um.LogWarning, match=f"Skipped {impossible.sum()} "):
        found = um.replay(network, log, mode, predict="correct", on_impossible="skip")
    assert found.pop("event:skipped").equals(impossible)
    clean = um.replay(network, log[~impossible], mode, predict="correct")
    pd.testing.assert_frame_equal(found[~impossible], clean, atol=1e-12)


def test_what_cannot_take_a_list_says_so():
    log = listed_log(8).assign(speed=lambda log: log["hint"] + log.index % 3)
    speed = {"role": "cue", "kind": "gaussian", "effects": ["known", "skill"]}
    fitted = um.fit(written(more={"speed": speed}, approximate=True), log, iterations=2)
    with pytest.raises(um.UserModelError, match=r'"speed" cannot be predicted where "skill"'):
        um.replay(fitted, log, predict="speed")
    more = {"hint": {"role": "action", "mixture": ["skill"]}}
    with pytest.raises(um.LogError, match=r'row \d+ .*the `mixture` of "hint"'):
        um.fit(written(more=more, approximate=True), log)
