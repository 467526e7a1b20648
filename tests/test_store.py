"""Stored beliefs: crashes, sharing, erasure and changes of network."""

import json
import random
import sqlite3
import subprocess
import sys
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from helpers import MOOD, SIGN, network_of

import usermodel as um

KIND = {"role": "profile", "states": ["early", "late"], "table": [0.5, 0.5], "lasts": "user"}
# Each event adds the same log-odds, so the belief counts the events that were kept.
COUNTER = network_of(
    kind=KIND, sign=SIGN | {"parents": ["kind"], "table": [[0.5001, 0.4999], [0.5, 0.5]]}
)
WRITER = """
import os, sys, usermodel as um
tracker = um.Tracker(um.load(sys.argv[1]), sys.argv[2])
for turn in range(int(sys.argv[3])):
    tracker.observe("ann", {"sign": "a"})
    os.write(1, b".")
"""


def counted(tracker):
    early, late = tracker.belief("ann").array("kind")
    return round(np.log(early / late) / np.log(0.5001 / 0.5))


@pytest.fixture
def store(tmp_path):
    return tmp_path / "beliefs.db"


@pytest.fixture
def writer(store, tmp_path):
    COUNTER.save(tmp_path / "counter.yaml")
    command = [sys.executable, "-c", WRITER, tmp_path / "counter.yaml", store]
    return lambda events: subprocess.Popen(
        [*command, str(events)], stdout=subprocess.PIPE, bufsize=0
    )


def test_an_acknowledged_event_survives_a_kill(store, writer):
    chance, kept = random.Random(0), 0
    for _ in range(5):
        with writer(50_000) as process:
            acknowledged = len(process.stdout.read(1))
            time.sleep(chance.uniform(0, 0.2))
            process.kill()
            acknowledged += len(process.stdout.read())
        with um.Tracker(COUNTER, store) as tracker:
            assert 0 < acknowledged <= counted(tracker) - kept <= acknowledged + 1
            kept = counted(tracker)


def test_two_processes_lose_no_update(store, writer):
    with writer(4000) as first, writer(4000) as second:
        assert (first.wait(), second.wait()) == (0, 0)
    assert counted(um.Tracker(COUNTER, store)) == 8000


@pytest.mark.parametrize("stored", [False, True])
def test_eight_threads_lose_no_update(store, stored):
    tracker = um.Tracker(COUNTER, store if stored else None)

    def work(turn):
        return tracker.observe("ann", {"sign": "a"}).array("kind", "sign").sum()

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            np.testing.assert_allclose(list(pool.map(work, range(4000))), 1)
    finally:
        sys.setswitchinterval(interval)
    assert counted(tracker) == 4000


def test_memory_stays_bounded_and_nothing_is_lost(store):
    tracker = um.Tracker(network_of(mood=MOOD | {"lasts": "session"}, sign=SIGN), store)
    for label in (0, 0, 1):
        tracker.observe("warm", {"sign": "a"}, session=label)
    tracemalloc.start()
    for number in range(3000):
        tracker.observe(number % 500, {"sign": "a"}, session=number)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 150_000
    assert tracker.observe(0, {"sign": "b"}, session=0)["mood"]["calm"] == pytest.approx(
        0.182065217391
    )


def test_forgetting_leaves_no_bytes_behind(store):
    tracker = um.Tracker(um.load("assistant"), store, history=3)
    for turn in range(40):
        tracker.observe(
            "private-name", {"query": "private words"}, session=f"private-{turn % 4}", id=turn
        )
        tracker.observe("bob", {"action": "type"})
    held = tracker.export("private-name")
    assert len(held["sessions"]) == 4
    assert "private words" in json.dumps(held, allow_nan=False)
    tracker.forget("private-name")
    assert (tracker.export("private-name"), tracker.users()) == ({}, ["bob"])
    assert not any(b"private" in path.read_bytes() for path in store.parent.iterdir())
    assert store.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ("PRAGMA user_version = 3", "format 3"),
        ("PRAGMA application_id = 5", "other database"),
        ("UPDATE records SET row = substr(row, 1, 1090) WHERE kind = 'state'", "damaged"),
    ],
)
def test_a_store_that_cannot_be_trusted_is_refused(store, damage, message):
    with um.Tracker(COUNTER, store) as tracker:
        tracker.observe("ann", {"sign": "a"})
    with closing(sqlite3.connect(store, isolation_level=None)) as connection:
        connection.execute(damage)
    with pytest.raises(um.StoreError, match=message):
        um.Tracker(COUNTER, store).belief("ann")


def test_a_file_that_is_no_database_is_left_alone(store):
    store.write_text("precious " * 200)
    with pytest.raises(um.StoreError, match="not a database"):
        um.Tracker(COUNTER, store)
    assert store.read_text() == "precious " * 200


BOTH = SIGN | {
    "parents": ["kind", "mood"],
    "table": [[[0.9, 0.1], [0.6, 0.4]], [[0.5, 0.5], [0.1, 0.9]]],
}


def tracked(store=None):
    tracker = um.Tracker(network_of(kind=KIND, mood=MOOD, sign=BOTH), store)
    tracker.observe_many([("ann", {"sign": sign}) for sign in "aab"])
    return tracker


def test_a_rearranged_network_takes_the_beliefs_over_by_name(store):
    flipped = KIND | {"states": ["late", "early"]}
    place = KIND | {"states": 3, "table": [0.2, 0.3, 0.5]}
    network = network_of(
        sign=BOTH | {"table": BOTH["table"][::-1]}, place=place, mood=MOOD, kind=flipped
    )
    tracked(store).close()
    old, new = tracked(), um.Tracker(network, store)
    assert new.belief("ann")["place"] == pytest.approx({"0": 0.2, "1": 0.3, "2": 0.5})
    for _ in range(2):
        assert new.belief("ann").joint("kind", "mood") == pytest.approx(
            old.belief("ann").joint("kind", "mood")
        )
        new.observe("ann", {"sign": "b"}), old.observe("ann", {"sign": "b"})


@pytest.mark.parametrize(
    "change", [{"lasts": "session"}, {"states": ["calm", "cross"]}, {"bins": [1]}]
)
def test_a_change_of_meaning_is_refused_or_dropped_by_name(store, change):
    network = network_of(kind=KIND, mood=MOOD | change, sign=BOTH)
    tracker = tracked(store)
    before = tracker.belief("ann")
    with pytest.raises(um.StoreError, match='"mood"'):
        tracker.swap(network)
    assert tracker.belief("ann") == before
    um.Tracker(network, store, drop_changed=True).close()
    after = um.Tracker(network, store).belief("ann")
    assert after["kind"] == pytest.approx(before["kind"])
    np.testing.assert_allclose(after.array("mood"), [0.6, 0.4])


def test_clusters_carry_over_only_along_one_line_of_fits(tmp_path):
    blank = network_of(
        mood=MOOD | {"states": 2, "table": None, "transition": None}, sign=SIGN | {"table": None}
    )
    logs = [um.simulate(network_of(mood=MOOD, sign=SIGN), 20, 20, seed=seed) for seed in (0, 1)]
    first = um.fit(blank, logs[0], iterations=5)
    tracker = um.Tracker(first)
    before = tracker.observe("ann", {"sign": "a"}).array("mood")
    with pytest.raises(um.StoreError, match="unrelated fit"):
        tracker.swap(um.fit(blank, logs[1], iterations=5))
    first.save(tmp_path / "first.yaml")
    tracker.swap(
        um.fit(um.load(tmp_path / "first.yaml"), logs[1], iterations=5).rename("mood", {0: "x"})
    )
    assert tracker.belief("ann")["mood"]["x"] == pytest.approx(before[0])


def test_learning_on_with_forgetting():
    start = network_of(
        sign={"role": "cue", "states": ["a", "b"], "table": [0.5, 0.5], "strength": 1e-9}
    )
    log = um.simulate(start, 1, 100)
    first = um.fit(start, log.assign(sign="a"))
    np.testing.assert_allclose(um.fit(first, log.assign(sign="b"))["sign"].table, [0.5, 0.5])
    np.testing.assert_allclose(
        um.fit(first, log.assign(sign="b"), forget=0.75)["sign"].table, [0.2, 0.8]
    )


def test_a_forked_child_loses_nothing_when_its_parent_closes(store, tmp_path):
    COUNTER.save(tmp_path / "counter.yaml")
    program = """
import os, sys, usermodel as um
tracker = um.Tracker(um.load(sys.argv[1]), sys.argv[2])
tracker.observe("ann", {"sign": "a"})
(started, start), (closed, close) = os.pipe(), os.pipe()
if os.fork():
    os.read(started, 1), tracker.close(), os.write(close, b"."), os.wait()
else:
    tracker.observe("ann", {"sign": "a"}), os.write(start, b"."), os.read(closed, 1)
    tracker.observe("ann", {"sign": "a"}), os._exit(0)
"""
    subprocess.run(
        [sys.executable, "-c", program, tmp_path / "counter.yaml", store], check=True, timeout=120
    )
    assert counted(um.Tracker(COUNTER, store)) == 3


def test_a_fork_made_in_c_loses_nothing(store, tmp_path):
    """uWSGI forks so, and runs none of Python's hooks. Each child starts after the parent has
    closed the file, and leaves its events in the journal for the next to find.
    """
    COUNTER.save(tmp_path / "counter.yaml")
    program = """
import ctypes, os, sys, usermodel as um
trackers = [um.Tracker(um.load(sys.argv[1]), sys.argv[2]) for _ in range(2)]
for tracker in trackers:
    tracker.observe("ann", {"sign": "a"})
starts = []
for works in (True, False, True):
    started, start = os.pipe()
    if not ctypes.PyDLL(None).fork():
        os.read(started, 1)
        if not works:
            sys.exit()
        for tracker in trackers:
            tracker.observe("ann", {"sign": "a"})
        os._exit(0)
    starts.append(start)
for tracker in trackers:
    tracker.close()
for start in starts:
    os.write(start, b".")
    assert os.wait()[1] == 0
"""
    subprocess.run(
        [sys.executable, "-c", program, tmp_path / "counter.yaml", store], check=True, timeout=120
    )
    assert counted(um.Tracker(COUNTER, store)) == 6


def test_two_networks_on_one_store_never_overwrite_each_other(store):
    first = um.Tracker(COUNTER, store)
    second = um.Tracker(COUNTER.rename("kind", {"late": "never"}), store)
    first.tell("ann", {"kind": "late"})
    with pytest.raises(um.StoreError, match='"kind"'):
        second.observe("ann", {"sign": "a"})


def test_a_new_variable_starts_from_its_table_given_its_parents():
    tracker = tracked()
    copy = KIND | {"parents": ["kind"], "table": [[1, 0], [0, 1]]}
    tracker.swap(network_of(kind=KIND, mood=MOOD, sign=BOTH, copy=copy))
    np.testing.assert_allclose(
        tracker.belief("ann").array("kind", "copy"), np.diag(tracked().belief("ann").array("kind"))
    )


def test_a_history_with_a_hole_in_it_is_not_used(store):
    for history in (5, 0, 5):
        with um.Tracker(COUNTER, store, history=history) as tracker:
            tracker.observe("ann", {"sign": "a"})
    assert len(um.Tracker(COUNTER, store, history=5).why("ann")) == 1
