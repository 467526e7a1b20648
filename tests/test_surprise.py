"""Surprise is one number in replay and live, and its alarm keeps to its stated rate."""

import itertools

import numpy as np
import pandas as pd
import pytest
from helpers import MOOD, SIGN, as_frame, network_of
from input_networks import events_with_inputs, network_with_inputs
from random_copies import random_copies_logs, random_copies_network
from random_effects import random_effects_logs, random_effects_network
from random_networks import random_logs, random_network
from typer.testing import CliRunner

import usermodel as um
from usermodel.cli.app import app

STEADY = MOOD | {"transition": [[0.99, 0.01], [0.01, 0.99]]}


def surprises(network, log, *given, **options):
    return um.replay(network, log, *given, surprise=True, **options)["event:surprise"].to_numpy()


def test_it_is_the_ratio_worked_out_by_hand():
    network, log = network_of(mood=MOOD, sign=SIGN), pd.DataFrame({"sign": ["a", "b"]})
    stranger = 0.95 * np.array([0.6, 0.4]) + 0.05 * 0.5
    calm = (0.54 * 0.7 + 0.12 * 0.2) / 0.66
    expected = np.log(stranger / [0.66, 0.1 * calm + 0.7 * (1 - calm)])
    for mode in ("filter", "smooth", "path"):
        np.testing.assert_allclose(surprises(network, log, mode), expected)
    assert "event:surprise" not in um.replay(network, log)


LAG = {"role": "input", "derive": {"lag": 1, "of": "sign", "over": "user"}, "missing": "start"}
WAIT = {"role": "cue", "derive": "wait", "bins": [10], "parents": ["mood"]}
SHAPES = {
    "a chain": {"mood": MOOD, "sign": SIGN},
    "a start that rules a state out": {
        "mood": MOOD | {"table": [1, 0]},
        "sign": SIGN | {"table": [[1, 0], [0.3, 0.7]]},
    },
    "a lag": {
        "last": LAG,
        "sign": SIGN | {"parents": ["last"], "table": {"*": [0.2, 0.8], "a": [0.9, 0.1]}},
    },
    "effects": {
        "last": LAG,
        "mood": MOOD,
        "sign": {"role": "cue", "states": ["a", "b"], "effects": ["last", "mood"]}
        | {"coefficients": {"last": {"a": {"a": 2}}, "mood": {"tense": {"b": 1}}}},
    },
    "a wait": {"mood": MOOD, "sign": SIGN, "wait": WAIT | {"table": [[0.9, 0.1], [0.2, 0.8]]}},
}


@pytest.mark.filterwarnings("ignore:Skipped")
@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_its_exponential_has_a_mean_of_one_over_every_next_event(shape, labelled):
    network = network_of(**SHAPES[shape])
    moods = ["calm", "tense"] if labelled and "mood" in network else [None]
    nexts = itertools.product("ab", moods, [5, 50] if "wait" in network else [5])
    rows = [
        {"user": user, "time": time, "sign": sign, "mood": mood}
        for user, last in enumerate(nexts)
        for sign, mood, time in [("a", None, 0), last]
    ]
    found = um.replay(network, pd.DataFrame(rows), surprise=True, on_impossible="skip")[1::2]
    found = found[~found["event:skipped"]]
    assert np.exp(found["log_likelihood"]).sum() == pytest.approx(1)
    mean = np.exp(found["log_likelihood"] + found["event:surprise"]).sum()
    assert mean == pytest.approx(1) if len(found) == len(rows) / 2 else 0.5 < mean < 1


def drawn(kind, seed):
    if kind == "inputs":
        return network_with_inputs(seed), events_with_inputs(seed, 16)
    make, logs = {
        "tables": (random_network, random_logs),
        "effects": (random_effects_network, random_effects_logs),
        "copies": (random_copies_network, random_copies_logs),
    }[kind]
    written = make(seed)
    return um.Network.from_dict(written), [e for log in logs(written, seed, 2, 4) for e in log]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("kind", ["tables", "effects", "copies", "inputs"])
def test_replay_a_tracker_and_a_bulk_start_agree(kind, seed):
    network, rows = drawn(kind, seed)
    expected, live, bulk = surprises(network, as_frame(rows)), *map(um.Tracker, [network] * 2)
    kept = um.Tracker(network, history=2)
    assert np.isfinite(expected).all()
    for row, surprise in zip(rows, expected, strict=True):
        near = pytest.approx(surprise, abs=1e-7, rel=1e-9)
        assert live.observe(row["user"], row).surprise == near
        assert live.belief(row["user"], at=row["time"] + 1).surprise == near
        kept.observe(row["user"], row)
        assert kept.hindsight(row["user"], -1).surprise == near
    bulk.start_from(as_frame(rows))
    for user in live.users():
        assert bulk.export(user)["surprise"] == pytest.approx(live.export(user)["surprise"])


def test_a_late_event_has_its_own_and_a_skipped_one_has_none():
    network = network_of(mood=STEADY, sign=SIGN)
    expected, tracker = surprises(network, pd.DataFrame({"sign": [*"aab"]})), um.Tracker(network)
    found = [
        tracker.observe("ann", {"sign": s}, time=t) for s, t in zip("aab", [1, 3, 2], strict=True)
    ]
    np.testing.assert_allclose([each.surprise for each in found], expected)
    twice = pd.DataFrame({"sign": [*"aaab"], "id": [1, 2, 2, 3]})
    np.testing.assert_allclose(
        surprises(network.with_log(id="id"), twice), np.insert(expected, 2, 0)
    )


def test_an_answer_that_is_told_counts_as_one_that_is_observed():
    told, observed = (um.Tracker(network_of(**SHAPES["effects"])) for _ in range(2))
    told.observe("ann", {"mood": "calm"})
    expected = observed.observe("ann", {"mood": "calm", "sign": "b"}).surprise
    assert told.tell("ann", {"sign": "b"}).surprise == pytest.approx(expected)
    assert told.export("ann")["surprise"] == pytest.approx(observed.export("ann")["surprise"])


def test_a_fact_on_every_row_neither_surprises_nor_hides_a_change():
    age = {"role": "profile", "states": 5, "table": [0.2] * 5, "lasts": "user"}
    network, log = network_of(mood=MOOD, sign=SIGN, age=age), pd.DataFrame({"sign": [*"aab"]})
    found = surprises(network, log.assign(age=network.states("age")[0]))
    np.testing.assert_allclose(found, surprises(network, log), atol=1e-12)


def peaks(network, log):
    tracker, found = um.Tracker(network), {}
    for row in log.to_dict("records"):
        tracker.observe(row["user"], row)
        found[row["user"]] = max(found.get(row["user"], 0), tracker.surprise(row["user"]))
    return np.array(list(found.values()))


def test_false_alarms_keep_to_the_bound_and_inverted_answers_raise_true_ones():
    ability = {"role": "profile", "states": ["low", "high"], "table": [0.5, 0.5], "lasts": "user"}
    correct = {"role": "action", "states": [0, 1], "effects": ["ability", "item"]}
    correct["coefficients"] = {"ability": [[0, 0], [0, 1]], "item": [[0, 1.5], [0, -2]]}
    item = {"role": "input", "states": ["easy", "hard"]}
    network = network_of(item=item, ability=ability, correct=correct)
    log = um.simulate(network, users=150, events=40, seed=0)[["user", "item", "correct"]]
    healthy = peaks(network, log)
    assert 0 < (healthy > 2).mean() <= 40 / 100
    assert (healthy > 3).mean() <= 40 / 1000
    assert (peaks(network, log.assign(correct=1 - log["correct"].astype(int))) > 4).mean() > 0.95


def test_one_outlier_raises_no_alarm_and_an_alarm_ends():
    pulse = {"role": "cue", "kind": "gaussian", "parents": ["mood"], "table": [[0, 1], [10, 1]]}
    tracker, alarms = um.Tracker(network_of(mood=STEADY, pulse=pulse)), []
    for value in [0.0] * 20 + [-1e6] * 9 + [0.0] * 20:
        assert tracker.observe("ann", {"pulse": value}).surprise > 100 or not value
        alarms.append(tracker.surprise("ann") > 4)
    assert not any(alarms[:22])
    assert all(alarms[23:29])
    assert not alarms[-1]


def test_the_command_adds_the_column(tmp_path):
    network, log = network_of(mood=MOOD, sign=SIGN), pd.DataFrame({"sign": [*"aab"]})
    network.save(tmp_path / "moods.yaml")
    log.to_csv(tmp_path / "log.csv", index=False)
    files = [str(tmp_path / name) for name in ("moods.yaml", "log.csv", "out.csv")]
    CliRunner().invoke(app, ["replay", *files[:2], "--surprise", "-o", files[2]])
    np.testing.assert_allclose(pd.read_csv(files[2])["event:surprise"], surprises(network, log))
