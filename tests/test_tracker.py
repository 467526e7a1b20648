"""The tracker against replay and the oracle, and its rules for single events."""

import os
import subprocess
import sys
import time
from datetime import UTC, datetime

import numpy as np
import pytest
from helpers import CASES, MOOD, SIGN, as_frame, network_of, read_case
from oracle import Unrolled
from random_networks import random_logs, random_network

import usermodel as um
from usermodel.engine.compiler import observation_pattern
from usermodel.engine.online import layout

SEEDS = range(400, 400 + int(os.environ.get("USERMODEL_TEST_SEEDS", 24)))
PLAIN = network_of(mood=MOOD | {"half_life": "1m"}, sign=SIGN)
KIND = {"role": "profile", "states": ["early", "late"], "table": [0.5, 0.5], "lasts": "user"}


@pytest.fixture(autouse=True)
def route(request, monkeypatch):
    """Every third seed makes an index of whatever can be one, and keeps groups apart."""
    if (
        getattr(request.node, "callspec", None)
        and request.node.callspec.params.get("seed", 1) % 3 == 0
    ):
        for module, name in (
            (observation_pattern, "_CHEAP"),
            (observation_pattern, "_SLACK"),
            (layout, "_SMALL"),
            (layout, "_GAIN"),
        ):
            monkeypatch.setattr(module, name, 0)


def discrete(network):
    return [name for name, keys in network["variables"].items() if "states" in keys]


def assert_same(belief, row, names):
    assert belief.log_likelihood == pytest.approx(row["log_likelihood"], abs=1e-8, rel=1e-12)
    for name in names:
        np.testing.assert_allclose(
            belief.array(name), row.filter(like=f"{name}:").astype(float), atol=1e-9
        )


@pytest.mark.parametrize("name", CASES)
def test_case(name):
    case = read_case(name)
    tracker = um.Tracker(um.Network.from_dict(case["network"]))
    beliefs = [tracker.observe("ann", event) for event in case["events"]]
    np.testing.assert_allclose(
        [b.log_likelihood for b in beliefs], case["log_likelihood"], atol=1e-9
    )
    for column, expected in case["filter"].items():
        variable, state = column.split(":")
        np.testing.assert_allclose([b[variable][state] for b in beliefs], expected, atol=1e-9)


@pytest.mark.filterwarnings("ignore::usermodel.LogWarning")
@pytest.mark.parametrize("seed", SEEDS)
def test_it_equals_replay_across_restarts_and_from_a_log(seed, tmp_path):
    data = random_network(seed)  # with overlap this is approximate, and the two must still agree
    network, names = um.Network.from_dict(data), discrete(data)
    logs = random_logs(data, seed, 4, 8, overlapping=True, possible=False, outliers=seed % 4 == 0)
    events = sorted((event for log in logs for event in log), key=lambda event: event["time"])
    expected = um.replay(network, as_frame(events), targets=names, on_impossible="skip")
    cut, started = len(events) // 2, um.Tracker(network)
    started.start_from(as_frame(events[:cut]), on_impossible="skip")
    for turn, (event, (_, row)) in enumerate(zip(events, expected.iterrows(), strict=True)):
        with um.Tracker(network, tmp_path / "beliefs.db") as restarted:
            for tracker in [restarted, started][: 1 + (turn >= cut)]:
                if row["event:skipped"]:
                    with pytest.raises(um.ImpossibleEventError):
                        tracker.observe(event["user"], event)
                else:
                    tracker.observe(event["user"], event)
                    assert_same(tracker.belief(event["user"]), row, names)
            for user in restarted.users() if turn == cut - 1 else ():
                np.testing.assert_allclose(
                    started.belief(user).array(*names),
                    restarted.belief(user).array(*names),
                    atol=1e-9,
                )


@pytest.mark.parametrize("seed", SEEDS)
def test_questions_equal_the_oracle(seed):
    data = random_network(seed, overlapping=seed % 2)
    (events,) = random_logs(data, seed, overlapping=seed % 2)
    tracker, oracle = um.Tracker(um.Network.from_dict(data), history=4), Unrolled(data, events)
    tracker.observe_many(events)
    names, last, before = discrete(data)[:3], len(events) - 1, tracker.export(0)

    joint = oracle.posterior([(last, name) for name in names])
    np.testing.assert_allclose(tracker.belief(0).array(*names), joint, atol=1e-9)
    for back in range(1, min(4, len(events)) + 1):
        expected = oracle.posterior([(len(events) - back, name) for name in names[:2]])
        np.testing.assert_allclose(
            tracker.hindsight(0, -back).array(*names[:2]), expected, atol=1e-9
        )
    if not any("steps_on" in keys for keys in data["variables"].values()):
        blank = {"session": events[-1]["session"], "time": events[-1]["time"] + 20}
        for steps, name in enumerate(names, start=1):
            expected = Unrolled(data, events + [blank] * steps).posterior([(last + steps, name)])
            found = tracker.predict(0, name, steps, at=blank["time"])
            np.testing.assert_allclose(list(found.values()), expected, atol=1e-9)
    tracker.what_to_ask(0, names[0]), tracker.why(0, names[0]), tracker.belief(0, at=5000)
    assert tracker.export(0) == before


@pytest.mark.parametrize("seed", SEEDS)
def test_telling_a_fact_equals_having_seen_it(seed):
    data = random_network(seed, overlapping=seed % 2)
    (events,) = random_logs(data, seed, overlapping=seed % 2)
    network, turn = um.Network.from_dict(data), len(events) // 2
    steps_on = {name for variable in network.variables.values() for name in variable.steps_on}
    earlier = {
        name for event in events[:turn] for name, value in event.items() if value is not None
    }
    corrects = {name for name in earlier & set(network.variables) if network[name].lasting}
    facts = {name: events[turn][name] for name in set(network.variables) - steps_on - corrects}
    seen, told = um.Tracker(network), um.Tracker(network)
    for number, event in enumerate(events):
        expected = seen.observe(0, event)
        found = told.observe(0, event | dict.fromkeys(facts if number == turn else ()))
        for name, value in facts.items() if number == turn else ():
            found = found if value is None else told.tell(0, {name: value})
        for name in network.reported:
            np.testing.assert_allclose(found.array(name), expected.array(name), atol=1e-9)


def test_a_fact_before_the_first_event_takes_no_step():
    network = network_of(kind=KIND, mood=MOOD, sign=SIGN)
    tracker = um.Tracker(network)
    assert tracker.tell("ann", {"kind": "late"})["kind"] == {"early": 0, "late": 1}
    assert tracker.predict("ann", "sign")["a"] == pytest.approx(0.66)
    belief = tracker.observe("ann", {"sign": "a"}, time=10)
    assert belief["mood"]["calm"] == pytest.approx(0.54 / 0.66)
    assert belief.log_likelihood == pytest.approx(np.log(0.66))
    assert tracker.tell("ann", {"kind": "early"}).best("kind") == "early"
    tracker.tell("bob", {"mood": "tense"})
    assert tracker.tell("bob", {"mood": "calm"})["mood"]["calm"] == 1


def test_a_fact_fades_from_when_it_was_told():
    tracker = um.Tracker(PLAIN)
    tracker.observe("ann", {"sign": "a"}, time=0)
    tracker.tell("ann", {"mood": "tense"}, time=1000)
    assert tracker.belief("ann", at=1060)["mood"]["tense"] == pytest.approx(0.5 + 0.5 * 0.4)
    assert tracker.belief("ann")["mood"]["tense"] == 1


@pytest.mark.parametrize(
    ("event", "options", "message"),
    [
        ({"sign": "aa"}, {}, 'Did you mean "a"'),
        ({"sing": "a"}, {}, 'no known variable.*Did you mean "sign"'),
        ({}, {}, "no known variable"),
        ("a", {}, "mapping"),
        ({"sign": ["a"]}, {}, "one value"),
        ({"sign": {"a": 1}}, {}, "some states only"),
        ({"sign": "a", "sign:a": 1}, {}, "twice"),
        ({"pulse": float("inf")}, {}, "finite"),
        ({"pulse": "fast"}, {}, "not a number"),
        ({"kind": "late"}, {}, '"kind" has probability zero'),
        ({"sign": "a"}, {"time": time.time() + 1e6}, "future"),
        ({"sign": "a"}, {"time": float("nan")}, "cannot read the time"),
    ],
)
def test_a_refused_event_changes_nothing(event, options, message, tmp_path):
    pulse = {"role": "cue", "kind": "gaussian", "table": [0, 1]}
    network = network_of(mood=MOOD, sign=SIGN, pulse=pulse, kind=KIND | {"table": [1, 0]})
    for store in (None, tmp_path / "beliefs.db"):
        tracker = um.Tracker(network, store, history=2)
        tracker.observe("ann", {"sign": "a"}, time=5)
        before = tracker.export("ann")
        for user in ("ann", "bob"):
            with pytest.raises(um.LogError, match=message):
                tracker.observe(user, event, session="new", id=7, **options)
        assert (tracker.export("ann"), tracker.users()) == (before, ["ann"])


def test_the_clock_never_goes_back():
    late, level = um.Tracker(PLAIN), um.Tracker(PLAIN)
    for given, counted in ((100, 100), (40, 100), (130, 130)):
        stamp = datetime.fromtimestamp(given, UTC)
        assert late.observe(1, {"sign": "b"}, time=stamp) == level.observe(
            "1", {"sign": "b"}, time=counted
        )


def test_an_id_counts_once_and_beliefs_are_snapshots():
    tracker = um.Tracker(PLAIN)
    first = tracker.observe("ann", {"sign": "a"}, id="e1")
    first["mood"]["calm"] = 0
    second = tracker.observe("ann", {"sign": "b"}, id="e2")
    assert tracker.observe("ann", {"sign": "a"}, id="e1") == second
    assert first["mood"]["calm"] == pytest.approx(0.54 / 0.66)


def test_a_batch_stops_at_a_refused_event(tmp_path):
    tracker = um.Tracker(PLAIN, tmp_path / "beliefs.db")
    with pytest.raises(um.LogError, match="event 1 "):
        tracker.observe_many(
            [("ann", {"sign": "a"}), ("bob", {"sign": "?"}), ("cy", {"sign": "a"})]
        )
    assert tracker.users() == ["ann"]


def test_login_merges_the_evidence_about_the_profile(tmp_path):
    case = read_case("overlapping-sessions")
    network, events = um.Network.from_dict(case["network"]), case["events"]
    for store in (None, tmp_path / "beliefs.db"):
        tracker = um.Tracker(network, store)
        for event in events[:-1]:
            tracker.observe("visitor" if event["session"] == "s1" else "ann", event)
        tracker.rename("visitor", "ann")
        tracker.rename("ann", "anne")
        assert tracker.users() == ["anne"]
        for belief, turn in (
            (tracker.belief("anne", session="s0"), -2),
            (tracker.observe("anne", events[-1]), -1),
        ):
            for column, expected in case["filter"].items():
                variable, state = column.split(":")
                assert belief[variable][state] == pytest.approx(expected[turn], abs=1e-9)


def test_why_and_what_to_ask():
    noise = SIGN | {"table": [[0.5, 0.5], [0.5, 0.5]]}
    tracker = um.Tracker(network_of(mood=MOOD, noise=noise, sign=SIGN), history=5)
    questions = tracker.what_to_ask("ann")
    joint = np.array([[0.54, 0.06], [0.12, 0.28]])
    bits = (joint * np.log2(joint / np.outer([0.6, 0.4], [0.66, 0.34]))).sum()
    assert questions == [("sign", pytest.approx(bits)), ("noise", pytest.approx(0))]
    tracker.observe("ann", {"noise": "a", "sign": "b"})
    first, second = tracker.why("ann")
    assert (first.variable, first.value, first.state) == ("sign", "b", "tense")
    assert (first.before, first.after, second.shift) == pytest.approx((0.4, 0.28 / 0.34, 0))
    assert tracker.belief("ann").confident(threshold=0.8) == "tense"
    assert tracker.belief("ann").confident(threshold=0.9) is None


def test_a_number_is_predicted_by_its_moments():
    pulse = {"role": "cue", "kind": "gaussian", "parents": ["mood"], "table": [[0, 1], [10, 1]]}
    found = um.Tracker(network_of(mood=MOOD, pulse=pulse)).predict("ann", "pulse")
    assert found == pytest.approx({"mean": 4, "sd": 5})


def test_surprise_marks_a_change_of_context_and_little_else():
    network = um.load("assistant")
    tracker, alarms = um.Tracker(network), []
    for row in um.simulate(network, 20, 150).drop(columns="query").to_dict("records"):
        tracker.observe(row["user"], row)
        alarms.append(tracker.surprise(row["user"]) > 4)
    assert np.mean(alarms) < 0.01
    for _ in range(4):
        tracker.observe(1, {"action": "other", "dwell": 200})
    assert tracker.surprise(1) > 4


def test_many_independent_skills_stay_cheap():
    skill = MOOD | {"parents": ["topic"], "table": [[0.6, 0.4]] * 2}
    skill["transition"] = [[[0.7, 0.3], [1, 0]], [[0.2, 0.8], [0, 1]]]
    skills = {f"s{n}": skill | {"previous": [f"s{n}"]} for n in range(40)}
    tracker = um.Tracker(
        network_of(topic={"role": "action", "states": 2, "table": [0.5, 0.5]}, **skills)
    )
    assert tracker.belief("new")["s0"]["calm"] == pytest.approx(0.6)
    tracker.observe_many([("ann", {"topic": 0, "s0": "calm"}), ("ann", {"topic": 0})])
    belief = tracker.tell("ann", {"s1": "tense"})
    assert belief.joint("s0", "s39")["calm", "calm"] == pytest.approx(0.7 * 0.5)
    assert tracker.predict("ann", "s1")["tense"] == pytest.approx(0.9)


def test_a_host_imports_no_heavy_library(tmp_path):
    program = f"""
import sys, usermodel as um
tracker = um.Tracker(um.load("assistant"), {str(tmp_path / "beliefs.db")!r})
tracker.observe("ann", {{"action": "menu", "dwell": 3, "query": "print"}}).decide("help")
heavy = "pgmpy hmmlearn sklearn pandas duckdb matplotlib pyarrow polars".split()
sys.exit(" ".join(name for name in heavy if name in sys.modules) or 0)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_facts_move_no_clock_and_keep_no_session_alive():
    network = um.load("assistant")
    told, plain = um.Tracker(network), um.Tracker(network)
    for _ in range(2):
        told.tell("ann", {"expertise": "novice"})
    for tracker in (told, plain):
        tracker.observe(
            "ann", {"action": "preview", "power": "battery", "expertise": "novice"}, time=0
        )
    for minutes in (20, 40, 60):
        told.tell("ann", {"expertise": "novice", "time": 60 * minutes})
    ahead = {name: told.predict("ann", name, at=4800) for name in network.reported}
    blank = plain.observe("ann", {"dwell": None}, time=4800)
    for name in network.reported:
        assert ahead[name] == pytest.approx(blank[name])


def test_a_later_time_fades_joint_beliefs_too():
    goal = KIND | {"role": "goal", "half_life": 60}
    mood = {
        "role": "affect",
        "states": ["calm", "tense"],
        "parents": ["goal"],
        "table": SIGN["table"],
    }
    tracker = um.Tracker(network_of(goal=goal, mood=mood, sign=SIGN))
    now = tracker.observe("ann", {"sign": "b"}, time=0).array("goal", "mood")
    later = tracker.belief("ann", at=60)
    np.testing.assert_allclose(later.array("goal", "mood"), now / 2 + now.sum(axis=0) / 4)
    assert later["sign"]["b"] == 1


def test_a_prediction_heeds_the_hour():
    hour = {"role": "context", "derive": "hour", "bins": [12], "table": [0.5, 0.5]}
    tracker = um.Tracker(network_of(hour=hour, sign=SIGN | {"parents": ["hour"]}))
    assert tracker.predict("ann", "sign", at="2024-01-01 15:00")["b"] == pytest.approx(0.7)
