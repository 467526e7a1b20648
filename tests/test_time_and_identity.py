"""Late events, ended sessions, told facts and merges, against replay and by hand."""

import numpy as np
import pandas as pd
import pytest
from helpers import MOOD, SIGN, as_frame, network_of
from random_networks import random_logs, random_network

import usermodel as um

MENU, NOON, DAY = {"action": "menu"}, 1.7e9, 86_400
ASSISTANT = um.load("assistant")
KIND = {"role": "profile", "states": ["x", "y"], "table": [0.5, 0.5], "lasts": "user"}
GOAL = {"role": "goal", "states": ["browse", "buy"], "table": [0.9, 0.1], "lasts": "session"}
BOTH = SIGN | {
    "parents": ["kind", "goal"],
    "table": [[[0.9, 0.1], [0.6, 0.4]], [[0.5, 0.5], [0.1, 0.9]]],
}


def with_gap(**variables):
    return um.Network.from_dict({"session_gap": "30m", "variables": variables})


def assert_same(belief, row, names):
    for name in names:
        expected = row.filter(like=f"{name}:").astype(float)
        np.testing.assert_allclose(belief.array(name), expected, atol=1e-9)


def test_events_a_month_late_inform_only_what_never_changes():
    whim = {"role": "context", "states": 2, "parents": ["kind"], "table": SIGN["table"]}
    hint = SIGN | {"parents": ["whim"]}
    goal = GOAL | {"keep": 0.8}
    network = with_gap(kind=KIND, goal=goal, whim=whim, sign=BOTH, hint=hint)
    today = [{"sign": "a", "hint": "b", "time": NOON + 30 * DAY + n} for n in range(2)]
    old = [{"sign": "b", "hint": "a", "time": NOON + n} for n in range(3)]
    tracker = um.Tracker(network, history=9)
    own = tracker.observe_many([("ann", event) for event in today + old])[-1]
    smoothed = um.replay(network, pd.DataFrame(today + old), mode="smooth")
    assert_same(tracker.belief("ann"), smoothed.iloc[1], network.reported)
    assert_same(own, smoothed.iloc[-1], network.reported)
    for event in range(5):
        assert_same(tracker.hindsight("ann", event), smoothed.iloc[event], network.reported)
    shorter = um.replay(network, pd.DataFrame(today + old[:-1]))
    gained = smoothed["log_likelihood"].sum() - shorter["log_likelihood"].sum()
    assert own.log_likelihood == pytest.approx(gained)
    following = {"sign": "b", "time": NOON + 30 * DAY + 9}
    expected = um.replay(network, pd.DataFrame([*today, *old, following])).iloc[-1]
    assert_same(tracker.observe("ann", following), expected, network.reported)


@pytest.mark.parametrize("lasts", ["user", "session"])
def test_a_late_event_goes_on_with_its_own_session_at_its_own_time(lasts):
    network = with_gap(kind=KIND | {"lasts": lasts}, goal=GOAL | {"half_life": "10m"}, sign=BOTH)
    rows = [("phone", 0, "b"), ("desk", 2400, "a"), ("phone", 1200, "b"), ("phone", 1500, "b")]
    rows += [("desk", 2500, "a"), ("phone", 2600, "a")]
    log = pd.DataFrame(rows, columns=["session", "time", "sign"])
    tracker = um.Tracker(network, history=9)
    for count, event in enumerate(log.to_dict("records"), 1):
        smoothed = um.replay(network, log[:count], mode="smooth")
        assert_same(tracker.observe("ann", event), smoothed.iloc[-1], network.reported)
        assert_same(tracker.belief("ann"), smoothed.loc[smoothed["time"].idxmax()], ["goal"])
    for event in range(len(log)):
        assert_same(tracker.hindsight("ann", event), smoothed.iloc[event], network.reported)


def test_a_late_event_derives_from_its_own_time():
    hour = {"role": "context", "derive": "hour", "bins": [12], "table": [0.5, 0.5]}
    tracker = um.Tracker(network_of(hour=hour, sign=SIGN | {"parents": ["hour"]}))
    tracker.observe("ann", {"sign": "a"}, time="2024-01-01 15:00")
    assert tracker.observe("ann", {"sign": "a"}, time="2024-01-01 09:00").array("hour")[0] == 1


def test_a_clock_set_ahead_does_not_make_the_present_late():
    tracker, now = um.Tracker(with_gap(goal=GOAL)), pd.Timestamp.now("UTC")
    tracker.observe("ann", {"goal": "browse"}, time=now + pd.Timedelta(hours=9))
    tracker.observe("ann", {"goal": "buy"}, time=now)
    assert tracker.belief("ann").best() == "buy"


def test_a_late_fact_fades_from_its_own_time():
    tracker = um.Tracker(ASSISTANT)
    tracker.observe("ann", {"dwell": None}, time=NOON)
    facts = {"place": "travelling", "expertise": "expert", "mood": "stuck"}
    belief = tracker.tell("ann", facts, time=NOON - 7200)
    assert belief["place"]["travelling"] == pytest.approx(0.5 + 0.5 * 0.2)
    assert (belief["expertise"]["expert"], belief["mood"]["stuck"]) == pytest.approx((1, 0.05))


def test_a_session_that_has_ended_gives_what_a_new_one_would():
    tracker = um.Tracker(ASSISTANT)
    tracker.observe_many([("ann", {"action": "preview", "time": NOON + n}) for n in range(3)])
    assert tracker.belief("ann", at=NOON + 1800).best() == "print"
    ended = tracker.belief("ann", at=NOON + 1803)
    opened = tracker.observe("ann", {"dwell": None}, time=NOON + 1803)
    np.testing.assert_allclose(ended.array(*ASSISTANT.reported), opened.array(*ASSISTANT.reported))


@pytest.mark.parametrize("seed", range(400, 406))
def test_suppose_gives_what_observe_would(seed):
    data = random_network(seed) | {"session_gap": 50}
    (events,) = random_logs(data, seed, events=9, overlapping=True, possible=False)
    tracker = um.Tracker(um.Network.from_dict(data))
    for event in np.random.default_rng(seed).permutation(events):
        before = tracker.export(0)
        try:
            supposed = tracker.suppose(0, event)
        except um.ImpossibleEventError:
            continue
        assert tracker.export(0) == before
        assert tracker.observe(0, event) == supposed


@pytest.mark.parametrize("lasts", ["user", "session"])
def test_a_fact_told_before_any_event_moves_by_its_transition(lasts):
    tracker = um.Tracker(network_of(kind=KIND, mood=MOOD | {"lasts": lasts}, sign=SIGN))
    tracker.tell("ann", {"mood": "tense"})
    assert tracker.predict("ann", "mood")["calm"] == pytest.approx(0.2)
    assert tracker.observe("ann", {"sign": "a"})["mood"]["calm"] == pytest.approx(0.18 / 0.42)


def test_every_session_goes_on_after_a_merge():
    tracker, alone = um.Tracker(ASSISTANT), um.Tracker(ASSISTANT)
    steps = [
        ("account", "novice", "phone"),
        ("account", None, "tablet"),
        ("visitor", "expert", "pc"),
    ]
    for user, expertise, session in steps:
        event = {"action": "preview", "expertise": expertise, "session": session, "time": NOON}
        tracker.observe(user, event), alone.observe("account", event)
    tracker.rename("visitor", "account")
    for session in ("phone", "tablet", "pc"):
        found, expected = (
            t.observe("account", MENU, session=session, time=NOON) for t in (tracker, alone)
        )
        assert found["expertise"]["expert"] == pytest.approx(1)
        assert found["goal"] == pytest.approx(expected["goal"], abs=0.05)


@pytest.mark.parametrize("told", ["visitor", "account"])
@pytest.mark.parametrize("first", [False, True])
def test_told_facts_survive_a_merge(told, first):
    """It equals telling one person, whichever of the two was told and whenever."""
    other = "account" if told == "visitor" else "visitor"
    tracker, alone = um.Tracker(ASSISTANT), um.Tracker(ASSISTANT)
    facts = {"place": "travelling", "expertise": "expert", "time": NOON + (-600 if first else 600)}
    calls = [("observe", other, {"power": "mains", "time": NOON}), ("tell", told, facts)]
    for call, user, given in calls[::-1] if first else calls:
        getattr(tracker, call)(user, given), getattr(alone, call)("account", given)
    tracker.rename("visitor", "account")
    for name in ("place", "expertise"):
        assert tracker.belief("account")[name] == pytest.approx(alone.belief("account")[name])


def test_the_newer_of_two_facts_stands_after_a_merge():
    tracker = um.Tracker(ASSISTANT)
    tracker.tell("account", {"expertise": "novice", "place": "desk"}, time=NOON)
    tracker.tell("visitor", {"expertise": "expert", "place": "travelling"}, time=NOON + 10)
    tracker.observe("account", MENU, time=NOON + 10)
    tracker.tell("account", {"place": "desk"}, time=NOON + 20)
    tracker.rename("visitor", "account")
    belief = tracker.observe("account", MENU, time=NOON + 30)
    assert (belief.best("expertise"), belief.best("place")) == ("expert", "desk")


def test_a_merge_keeps_both_histories_and_no_session_leaks_into_another():
    log = pd.DataFrame({"user": list("vavaa"), "sign": list("bbaba"), "time": range(5)})
    log["session"] = log["user"]
    for lasts in ("user", "session"):
        network = network_of(kind=KIND | {"lasts": lasts}, goal=GOAL, sign=BOTH)
        tracker = um.Tracker(network, history=4)
        tracker.observe_many(log.to_dict("records"))
        tracker.rename("v", "a")
        smoothed = um.replay(network, log.assign(user="a"), mode="smooth")
        assert_same(tracker.belief("a"), smoothed.iloc[-1], network.reported)
        assert (tracker.export("a")["events"], len(tracker.why("a"))) == (5, 4)
        for event in range(-4, 0):
            assert_same(tracker.hindsight("a", event), smoothed.iloc[event], network.reported)


@pytest.mark.filterwarnings("ignore::usermodel.LogWarning")
@pytest.mark.parametrize("seed", range(6))
def test_replay_skips_what_the_tracker_refuses(seed):
    """A refused event uses up no id, ends no gap and joins no calibration."""
    rows = {"parents": ["mood"], "role": "cue", "table": [[0.7, 0.3, 0], [0.2, 0.3, 0.5]]}
    network = network_of(
        mood=MOOD,
        pause=rows | {"derive": "gap", "bins": [2, 4]},
        pace=rows | {"bins": [0.3, 0.6], "calibrate": "user"},
        sign=SIGN | {"states": ["a", "b", "c"], "table": [[0.5, 0.5, 0], [0, 1, 0]]},
    ).with_log(id="id")
    random, events = np.random.default_rng(seed), []
    for number, time in enumerate(np.cumsum(random.integers(1, 4, 60)).tolist()):
        fresh = {"user": number % 2, "id": number, "pace": random.random() ** 3}
        fresh["sign"] = random.choice(["a", "b", "c"], p=[0.5, 0.4, 0.1])
        events.append(
            (events[-2] if number > 1 and random.random() < 0.3 else fresh) | {"time": time}
        )
    replayed = um.replay(network, as_frame(events), on_impossible="skip")
    tracker, started = um.Tracker(network), um.Tracker(network)
    for event, (_, row) in zip(events, replayed.iterrows(), strict=True):
        before = tracker.export(event["user"]).get("events")
        try:
            tracker.observe(event["user"], event)
        except um.ImpossibleEventError:
            assert row["event:skipped"]
        assert row["event:skipped"] == (tracker.export(event["user"]).get("events") == before)
        assert_same(tracker.belief(event["user"]), row, ["mood"])
    started.start_from(as_frame(events), on_impossible="skip")
    assert started.belief(1)["mood"] == pytest.approx(tracker.belief(1)["mood"])


def test_a_row_whose_time_has_another_name_is_refused():
    with pytest.raises(um.LogError, match="timestamp"):
        um.Tracker(ASSISTANT).observe_many([MENU | {"user": "ann", "timestamp": NOON}])


@pytest.mark.parametrize("paused", [False, True])
@pytest.mark.parametrize("keep", [1, 0.8])
@pytest.mark.parametrize("lasts", ["user", "session"])
def test_a_session_that_spans_the_login_keeps_its_evidence(lasts, keep, paused):
    network = with_gap(kind=KIND | {"lasts": lasts}, goal=GOAL | {"keep": keep}, sign=BOTH)
    rows = [("visitor", "tab", "b")] * 4 + [("ann", "tab", "a")] + [("ann", "new", None)] * paused
    log = pd.DataFrame(rows, columns=["user", "session", "sign"]).assign(time=range(len(rows)))
    tracker = um.Tracker(network)
    tracker.observe_many(log.to_dict("records"))
    tracker.rename("visitor", "ann")
    expected = um.replay(network, log.assign(user="ann")).iloc[4]
    found = tracker.belief("ann", session="tab")["goal"]["buy"]
    assert found == pytest.approx(
        expected["goal:buy"], abs=0.03 if paused and lasts == "user" else 1e-9
    )


def test_a_fact_shown_in_an_event_has_that_events_time():
    tracker = um.Tracker(ASSISTANT)
    tracker.tell("account", {"expertise": "novice"}, time=NOON)
    tracker.observe("visitor", MENU | {"expertise": "expert"}, time=NOON + DAY)
    tracker.observe("visitor", MENU, time=NOON + DAY + 1)
    tracker.rename("visitor", "account")
    tracker.tell("account", {"expertise": "novice"}, time=NOON + DAY - 60)
    assert tracker.belief("account").best("expertise") == "expert"


def test_facts_that_disagree_cost_no_other_evidence():
    sign = SIGN | {"parents": ["kind", "age"], "table": [SIGN["table"]] * 2}
    tracker = um.Tracker(with_gap(kind=KIND, age=KIND, sign=sign))
    tracker.observe("account", {"kind": "x", "sign": "a"}, time=NOON)
    tracker.observe("visitor", {"kind": "y"}, time=NOON + 1)
    tracker.rename("visitor", "account")
    tracker.observe("account", {"kind": "x", "sign": "a"}, time=NOON - DAY)
    assert tracker.belief("account").joint("kind", "age")["y", "x"] == pytest.approx(0.9)


def test_a_merged_fact_moves_only_over_the_events_after_it():
    tracker = um.Tracker(network_of(mood=MOOD, sign=SIGN))
    tracker.observe_many([("ann", {"sign": None, "time": time}) for time in range(31)])
    tracker.tell("visitor", {"mood": "calm"}, time=29.5)
    tracker.rename("visitor", "ann")
    assert tracker.belief("ann")["mood"]["calm"] == pytest.approx(0.7)


def test_a_merge_joins_the_calibrations():
    pace = SIGN | {"states": None, "bins": [0], "calibrate": "user"}
    tracker = um.Tracker(network_of(mood=MOOD, pace=pace))
    tracker.observe_many(
        [("ann", {"pace": 100 + n}) for n in range(200)] + [("visitor", {"pace": 1})]
    )
    tracker.rename("visitor", "ann")
    sketch = tracker.export("ann")["calibration"]["pace"]
    assert np.dot(sketch["values"], sketch["weights"]) == pytest.approx(sum(range(100, 300)) + 1)
    assert tracker.observe("ann", {"pace": 120}).array("pace")[0] == 1


@pytest.mark.parametrize("lasts", ["user", "session"])
def test_a_fact_that_is_a_little_late_fades_too(lasts):
    tracker = um.Tracker(with_gap(goal=GOAL | {"half_life": "10m", "lasts": lasts}))
    tracker.observe("ann", {"goal": None}, time=NOON)
    assert tracker.tell("ann", {"goal": "buy"}, time=NOON - 600)["goal"]["buy"] == pytest.approx(
        0.55
    )


def test_an_old_event_leaves_a_newer_fact_alone():
    tracker = um.Tracker(with_gap(kind=KIND, goal=GOAL, sign=BOTH))
    tracker.tell("ann", {"goal": "buy"}, time=NOON)
    assert tracker.observe("ann", {"sign": "a"}, time=NOON - DAY).best() == "browse"
    assert tracker.observe("ann", {"sign": "a"}, time=NOON + 1)["goal"]["buy"] == pytest.approx(1)


def test_old_events_do_not_draw_an_unchanging_variable_again():
    kind = KIND | {"parents": ["goal"], "table": [[0.9, 0.1], [0.1, 0.9]]}
    tracker = um.Tracker(with_gap(goal=GOAL, kind=kind))
    for days in range(4):
        tracker.observe("ann", {"goal": "browse"}, time=NOON - days * DAY)
    assert tracker.belief("ann")["kind"]["x"] == pytest.approx(0.9)
