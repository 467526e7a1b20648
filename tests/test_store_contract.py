"""What every store must do alike: no acknowledged event is lost, and none counts twice."""

import json
import random
import signal

import numpy as np
import pandas as pd
import pytest
from helpers import MOOD, SIGN, network_of

import usermodel as um
from usermodel.tracking import event_ids, undo

MENU, NOON = {"action": "menu"}, 1.7e9
ASSISTANT = um.load("assistant").with_log(id="id")
STORES = ["memory", "sqlite", "postgres", "own"]


@pytest.fixture(params=STORES)
def track(request, make_store):
    made = []

    def make(network=ASSISTANT, **options):
        made.append(um.Tracker(network, make_store(request.param), **options))
        return made[-1]

    yield make
    for tracker in made:
        tracker.close()


def everything(tracker):
    return {user: tracker.export(user) for user in tracker.users()}


def events_of(tracker, user="ann"):
    return tracker.export(user)["events"]


@pytest.mark.parametrize("kind", STORES[1:])
@pytest.mark.parametrize("seed", range(4))
def test_any_run_of_calls_leaves_every_store_alike(seed, kind, make_store):
    trackers = [um.Tracker(ASSISTANT, store, history=3) for store in (None, make_store(kind))]
    draw, now = random.Random(seed), NOON

    def event():
        late = draw.choice([0, 0, 0, 60, 86_400])
        keys = {"time": now - late, "session": draw.choice("xyz"), "id": draw.randrange(300)}
        return keys | {"action": draw.choice(["menu", "type"]), "power": draw.choice(POWERS)}

    for _ in range(150):
        now, user, other = now + draw.choice([0, 10, 2000]), *draw.sample("abc", 2)
        fact = draw.choice([{"expertise": "novice"}, {"expertise": "expert"}, {"place": "desk"}])
        name, *given = draw.choices(
            [
                ("observe", user, event()),
                ("observe_many", [(user, event()), (other, event()), (user, event())]),
                ("tell", user, fact | {"time": event()["time"]}),
                ("rename", user, other),
                ("forget", user),
            ],
            [10, 4, 3, 2, 0.3],
        )[0]
        outcomes = set()
        for tracker in trackers:
            try:
                outcomes.add(repr(getattr(tracker, name)(*given)))
            except um.LogError as error:
                assert "solar" in str(error)
                outcomes.add(str(error))
            if user in tracker:
                assert tracker.hindsight(user).array("goal", "expertise").sum() == pytest.approx(1)
        assert len(outcomes) == 1
    first, *others = map(everything, trackers)
    trackers[1].close()
    assert all(json.dumps(first, allow_nan=False) and first == each for each in others)


POWERS = ["mains", "battery", None] * 5 + ["solar"]


@pytest.mark.parametrize("bad", [{"power": "solar"}, {"query": "x" * 1_000_001}, 7])
def test_a_refused_event_keeps_those_before_it(track, bad):
    tracker = track()
    with pytest.raises(um.LogError, match="event 1 "):
        tracker.observe_many([("ann", MENU | {"id": 1}), ("bob", bad), ("cy", MENU)])
    tracker.observe("ann", MENU, id=1)
    assert (tracker.users(), events_of(tracker)) == (["ann"], 1)


def test_a_failed_start_from_changes_nothing(track):
    kind = {"role": "profile", "states": ["x", "y"], "table": [0.5, 0.5], "lasts": "user"}
    tracker = track(network_of(kind=kind, sign=SIGN | {"parents": ["kind"], "table": np.eye(2)}))
    tracker.observe("known", {"sign": "a"})
    before = everything(tracker)
    log = pd.DataFrame({"user": ["new", "known", "known"], "sign": ["a", "a", "b"]})
    with pytest.raises(um.ImpossibleEventError, match="row 2"):
        tracker.start_from(log)
    assert everything(tracker) == before


def test_a_retried_batch_counts_once_however_long(track, monkeypatch):
    monkeypatch.setattr(event_ids, "HORIZON", 300)
    tracker = track()
    batch = [MENU | {"user": "ann", "id": n, "time": NOON + n} for n in range(1000)]
    tracker.observe_many(batch + batch[:10])
    for n in range(300):
        tracker.observe("ann", MENU, id=f"later {n}", time=NOON + 1000)
    tracker.observe_many(batch)
    assert events_of(tracker) == 1300
    for n in range(600):
        tracker.observe("ann", MENU, id=f"much later {n}", time=NOON + 1000)
    assert 300 <= len(tracker.export("ann")["event_id_digests"]) <= 300 + 2 * 129


def test_ids_outlast_a_merge_and_a_log(track):
    tracker = track()
    log = pd.DataFrame(MENU | {"user": ["visitor", "ann"] * 300, "id": range(600), "time": NOON})
    tracker.start_from(log)
    tracker.start_from(log)
    tracker.rename("visitor", "ann")
    tracker.observe_many(log.assign(user="ann").to_dict("records"))
    assert events_of(tracker) == 600


@pytest.mark.parametrize("history", [0, 2])
@pytest.mark.parametrize("ids", [False, True])
@pytest.mark.parametrize("cut", [1, 2, 3, 5])
def test_start_from_tells_tied_events_apart(track, cut, ids, history):
    network = ASSISTANT if ids else um.load("assistant")
    actions = ["type", "menu", "menu", "help", "undo"]
    log = pd.DataFrame({"action": actions, "time": [0, 9, 9, 9, 9], "id": list("vwxyz")})
    whole, overlapping = um.Tracker(network), track(network, history=history)
    whole.start_from(log)
    overlapping.start_from(log[:cut])
    for _ in range(2):
        overlapping.start_from(log, on_overlap="skip")
    assert events_of(overlapping, "user") == 5
    assert overlapping.belief("user")["goal"] == pytest.approx(whole.belief("user")["goal"])


def test_a_log_that_may_repeat_tied_events_is_refused(track):
    tracker, log = (
        track(um.load("assistant")),
        pd.DataFrame({"action": ["menu", "help"], "time": 5}),
    )
    tracker.observe_many(log.assign(user="user").to_dict("records"))
    with pytest.raises(um.LogError, match="on_overlap"):
        tracker.start_from(log)
    tracker.start_from(log, on_overlap="keep")
    tracker.start_from(log.assign(action="undo"))
    assert events_of(tracker, "user") == 6


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize("differs", [{"dwell": 2.5}, {"query": "bold font"}, {"session": "y"}])
def test_tied_events_are_known_by_all_their_values(track, differs, live):
    tracker, first = track(um.load("assistant")), {"user": "ann", "time": 5, "session": "x"}
    first |= {"dwell": 2, "query": "print paper", "power:mains": 0.2, "power:battery": 0.7}
    tracker.observe("ann", first) if live else tracker.start_from(pd.DataFrame([first]))
    tracker.start_from(pd.DataFrame([first | differs]))
    for event in (first, first | differs):
        tracker.start_from(pd.DataFrame([event]), on_overlap="skip")
    assert events_of(tracker) == 2


def test_an_undo_restores_everything_and_the_history_still_fills(track):
    tracker = track(history=5)
    for session in "xy":
        tracker.observe("ann", MENU, session=session)
    before = everything(tracker)
    for user in ("ann", "new"):
        undo.retract(tracker, undo.observe(tracker, user, MENU, "x")[1])
    assert everything(tracker) == before
    tracker.observe_many([("ann", MENU)] * 6)
    assert len(tracker.export("ann")["history"]) == 5


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs timers")
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_an_interrupt_leaves_an_event_whole_or_undone(track):
    def interrupt(*_):
        raise KeyboardInterrupt

    network = network_of(mood=MOOD | {"lasts": "session"}, sign=SIGN)
    tracker, calm, draw = (
        track(network, history=2),
        um.Tracker(network, history=2),
        random.Random(0),
    )
    events = [{"sign": "ab"[n % 2], "session": n % 3, "time": n} for n in range(100_000)]
    calm.observe("ann", events[0], id=0)
    before, turn = signal.signal(signal.SIGALRM, interrupt), 0
    try:
        for _ in range(400):
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, draw.uniform(1e-4, 1e-3), 0.05)
                try:
                    while True:
                        tracker.observe("ann", events[turn], id=turn)  # retried if cut short
                        turn += 1
                finally:
                    signal.setitimer(signal.ITIMER_REAL, 0)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    tracker.observe("ann", events[turn], id=turn)
    for number in range(turn + 1):
        calm.observe("ann", events[number], id=number)
    assert everything(tracker) == everything(calm)
