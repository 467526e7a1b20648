"""Copies, waits and approximate beliefs in replay, evaluate, check, adapt and the searches."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from rings import ring, sensed
from tracing import FIRST, SKILLS, drawn, listed_log, unwritten, written

import usermodel as um

PAUSE = {"role": "cue", "derive": "wait", "bins": [10, 60], "parents": ["known"]}
PAUSE["table"] = [[0.2, 0.3, 0.5], [0.8, 0.15, 0.05]]


def skills_log(users=60, **keys):
    log = drawn(users, first=FIRST, **keys)
    return log.assign(skill=np.array(SKILLS)[log["skill"]])


def test_a_repeat_shows_the_belief_about_its_own_copy():
    decision = {"parents": ["known"], "options": {"drill": [1, 0], "skip": [0, 1]}}
    network = written(decisions={"next": decision}).with_log(id="id")
    log = pd.DataFrame({"id": [1, 2, 1], "skill": ["add", "mul", "add"], "correct": [1, 0, 1]})
    found = um.replay(network, log, decisions="next")
    assert found["event:skipped"].tolist() == [False, False, True]
    assert found["known:yes"][2] == found["known:yes"][0] != found["known:yes"][1]
    np.testing.assert_allclose(found["next:skip"], found["known:yes"])


@pytest.mark.filterwarnings("ignore::usermodel.LogWarning")
def test_a_skipped_row_has_its_copys_own_prior():
    never = {"role": "cue", "states": 2, "table": [1, 0]}
    log = pd.DataFrame({"skill": ["add", "sub", "mul"], "correct": 1, "never": [0, 1, 1]})
    found = um.replay(written(more={"never": never}), log, on_impossible="skip")
    np.testing.assert_allclose(found["known:yes"][1:], [FIRST[2], FIRST[1]])


def test_an_impossible_wait_is_blamed_on_the_row_that_ends_it():
    network = written(more={"pause": PAUSE | {"table": [[0, 0.5, 0.5]] * 2}})
    log = pd.DataFrame({"time": [0, 20, 25], "skill": "add", "correct": 1})
    with pytest.raises(um.ImpossibleEventError, match=r'row 2 .*"pause"'):
        um.replay(network, log)


@pytest.mark.parametrize("log", [skills_log().drop(columns="known"), listed_log(30)])
def test_an_action_is_scored_by_its_prediction(log):
    network = written(approximate=True)
    right = um.replay(network, log, predict="correct")["predicted:correct:1"]
    expected = -np.log(abs(1 - log["correct"] - right)).mean()
    assert um.evaluate(network, log, "correct").log_loss == pytest.approx(expected)


def test_a_copy_is_scored_by_the_events_that_named_it():
    log, network = skills_log(), written()
    hits = um.replay(network, log, hide="known")["known"] == log["known"]
    scores = um.evaluate(network, log, "known")
    assert scores.accuracy == pytest.approx(hits.mean())
    firsts = ~log.duplicated(["user", "skill"])
    assert scores.by_events_seen[0].accuracy == pytest.approx(hits[firsts].mean())


@pytest.mark.parametrize("row", [0, 5])
def test_no_belief_or_prediction_sees_the_next_events_time(row):
    network, log = written(more={"pause": PAUSE}, approximate=True), listed_log(1)
    later = log.assign(time=log["time"] + 100 * (log.index > row))
    one, two = (
        um.replay(network, each, targets=["known", "pause"], predict=["pause", "correct"])
        .select_dtypes(float)
        .to_numpy()
        for each in (log, later)
    )
    np.testing.assert_allclose(one[: row + 1], two[: row + 1], atol=1e-14)
    assert abs(one[row + 1 :] - two[row + 1 :]).max() > 0.1


def test_a_wait_is_scored_where_the_log_could_show_any_and_silence_counts():
    network = written(more={"pause": PAUSE})
    log = pd.DataFrame({"user": list("aaabbb"), "time": [0, 5, 30, 0, 100, 104], "correct": 1})
    log["skill"] = "add"
    chances = um.replay(network, log, predict="pause").filter(like="predicted:pause:").to_numpy()
    expected = -np.log(chances[range(4), [0, 1, 2, 2]]).mean()
    assert um.evaluate(network, log, "pause").log_loss == pytest.approx(expected)
    with pytest.raises(um.LogError, match="ends too soon"):
        um.evaluate(network, log[:3], "pause")


@pytest.mark.parametrize("as_text", [False, True])
def test_check_counts_lists_and_notes_new_values(as_text):
    log = listed_log(5)
    log.at[3, "skill"] = ["div"]
    several = int((log["skill"].map(len) > 1).sum())
    log["skill"] = log["skill"].map(json.dumps) if as_text else log["skill"]
    for network in (written(), unwritten()):
        (problem,) = um.check(network, log).problems
        assert "several copies" in problem.problem and problem.rows == several
    found = um.check(written(approximate=True), log)
    assert found.ok and 'such as "div", are new to it' in "".join(found.notes)


@pytest.mark.parametrize("method", ["auto", "map"])
@pytest.mark.parametrize("lists", [False, True])
def test_adapting_learns_from_copies(method, lists):
    log = skills_log(100)
    log["known"] = log["known"].where(log.index % 10 == 0)
    log["correct"] = log["correct"].where(log.index % 3 > 0, 0)  # a third more go wrong
    if lists:
        log["skill"] = [[s, "new"] if n % 5 == 1 else [s] for n, s in enumerate(log["skill"])]
    adapted = um.adapt(written(approximate=lists), log, method=method)
    assert adapted["known"].per == "skill" and adapted.approximate == lists
    np.testing.assert_allclose(adapted["correct"].table[1, :, 1], 0.6, atol=0.12)


def test_adapting_counts_those_who_never_came_back():
    pause = {"role": "cue", "derive": "wait", "bins": [60], "parents": ["known"]}
    network = written(more={"pause": pause | {"table": [[0.9, 0.1]] * 2}})
    log = skills_log(400, events=2).assign(time=lambda log: log["time"] + 100 * log["user"])
    assert um.adapt(network, log, "pause")["pause"].table[:, 1].mean() == pytest.approx(
        0.5, abs=0.1
    )


def test_the_number_of_a_copys_states_is_found():
    log = drawn(150).drop(columns="known")
    found = um.choose_states(unwritten(), log, "known", [1, 2])
    assert found.best == 2 and found.network["known"].per == "skill"


def test_arcs_across_events_follow_the_copy():
    log = drawn(100, 60, first=[0.3] * 12)
    network = unwritten(
        known={"keep": 0.9}, more={"pause": {"role": "cue", "derive": "wait", "bins": [5]}}
    )
    arcs = um.suggest_arcs(network, log)
    assert arcs.across == (("known", "known"),) and ("known", "correct") in arcs.within
    assert (arcs.network["known"].per, arcs.network["known"].previous) == ("skill", ("known",))


def test_a_few_labels_anchor_a_target_with_copies():
    log = drawn(80)
    some = log.assign(known=log["known"].where(log.index % 20 == 0))
    fitted = um.fit(unwritten(by_skill=True, target="known"), some)
    assert um.evaluate(fitted, drawn(80, seed=1)).accuracy > 0.85


def test_em_on_a_long_ring_stops_near_the_truth():
    true = ring(100, approximate=True)
    fitted = um.fit(true, sensed(true, 8, 25), tolerance=1e-4)
    assert fitted.training.converged and len(fitted.training.curve) < 40
    sensors = np.mean([fitted[f"y{at}"].table for at in range(100)], axis=0)
    np.testing.assert_allclose(sensors, true["y0"].table, atol=0.02)


def test_the_commands_take_lists(tmp_path):
    log, path, model = listed_log(20), tmp_path / "log.jsonl", tmp_path / "fitted.yaml"
    log.to_json(path, orient="records", lines=True)
    unwritten(by_skill=True, approximate=True).save(tmp_path / "draft.yaml")
    for command in (
        ["fit", tmp_path / "draft.yaml", path, "-o", model],
        ["replay", model, path, "--predict", "correct", "-o", tmp_path / "out.csv"],
    ):
        subprocess.run([sys.executable, "-m", "usermodel", *command], check=True)
    expected = um.replay(um.load(model), log, predict="correct")["predicted:correct:1"]
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out.csv")[expected.name], expected)
