"""Whatever a caller sends or a store holds, each call works or raises `UserModelError`."""

import json
import random
import shutil
import sqlite3
import struct
import zlib
from contextlib import closing, suppress
from functools import reduce
from pathlib import Path

import numpy as np
import pytest
from input_networks import network_with_inputs

import usermodel as um

STORED = Path(__file__).parent / "stored/format-1"
NETWORK = um.load(STORED / "busy.npz").with_log(id="id")
WORDS = [*NETWORK.variables, "time", "session", "id", "user", "menu", "novice", "expert", "mains"]
WORDS += ["battery", "power:mains", "\0ranked", "\0none", "key", "value", "2024-01-01", "1,5", ""]
DEEP = reduce(lambda inner, _: [inner], range(5000), [])

SCALARS = [None, True, False, 0, 1, -1, 0.5, 2_000_000_000, -(2**63), 10**400, 10**5000, 1e308]
SCALARS += [5e-324, float("nan"), float("inf"), "\ud83d", " ", "\0", 1.7e9, 20240101, "9" * 5000]


def any_json(draw, depth=0, words=WORDS):
    kind = draw.randrange(2 if depth > 2 else 5)
    if kind < 2:
        return draw.choice([SCALARS, words][kind])
    if kind == 2:
        return draw.choice([DEEP, ["\0ranked", 0, 2_000_000_000], [{"key": "time", "value": 1}]])
    inner = [any_json(draw, depth + 1, words) for _ in range(draw.randrange(3))]
    return inner if kind == 3 else {draw.choice(words): each for each in inner}


def ask_everything(tracker, user):
    questions = (
        lambda: tracker.belief(user).decide("toolbar", budget=3),
        lambda: tracker.belief(user, session="tab1", at=1e4).array("goal", "rush"),
        lambda: tracker.predict(user, "action", 2),
        lambda: tracker.hindsight(user).to_dict(),
        lambda: tracker.why(user),
        lambda: tracker.surprise(user),
        lambda: json.dumps(tracker.export(user)),
    )
    for question in questions:
        with suppress(um.UserModelError):
            question()


@pytest.mark.parametrize("stored", [False, True])
def test_any_json_as_an_event_a_fact_an_id_or_a_time(stored, tmp_path):
    tracker = um.Tracker(NETWORK, tmp_path / "beliefs.db" if stored else None, history=2)

    def attempt(user, event, time, session, id):
        calls = (
            lambda: tracker.observe(user, event, time=time, session=session, id=id),
            lambda: tracker.observe("ann", event),
            lambda: tracker.tell(user, event, time=time, session=session),
            lambda: tracker.suppose(user, event, time=time, session=session),
            lambda: tracker.observe_many([event, (user, event)])[0],
            lambda: tracker.belief(user, at=time, session=session),
        )
        for call in calls:
            with suppress(um.UserModelError):
                assert call().array("goal", "mood").sum() == pytest.approx(1)
        others = (
            lambda: tracker.predict("ann", session, id, at=time),
            lambda: tracker.belief("ann").decide(time, id),
            lambda: tracker.belief("ann").confident(time, id),
            lambda: tracker.belief("ann").get(id),
            lambda: tracker.what_to_ask("ann", time, among=id),
            lambda: tracker.why("ann", time, id),
            lambda: tracker.hindsight("ann", id),
            lambda: tracker.rename(user, session),
            lambda: user in tracker,
        )
        for call in others:
            with suppress(um.UserModelError):
                call()
        json.dumps(tracker.export("ann"), allow_nan=False)

    draw = random.Random(stored)
    for _ in range(600):
        event = {draw.choice(WORDS): any_json(draw) for _ in range(2)}
        usual = ["ann", draw.choice([event, {"action": "menu"}]), None, None, None]
        attempt(*(any_json(draw) if draw.random() < 0.2 else each for each in usual))
    assert tracker.observe("new", {"action": "help"}).best("expertise") == "novice"


@pytest.mark.parametrize("stored", [False, True])
def test_any_json_as_an_input(stored, tmp_path):
    network = network_with_inputs(0)
    tracker = um.Tracker(network, tmp_path / "beliefs.db" if stored else None, history=2)
    words = [*network.variables, "i", "phone", "red old", "[1, 2]", "[1e99, NaN]", "item:i", "time"]
    draw, answered = random.Random(stored), 0

    def value():
        numbers = [draw.choice([1e100, -1e100, 1e30, 1, None, float("nan")]) for _ in range(2)]
        return draw.choice([any_json(draw, 0, words), numbers, numbers[0]])

    def attempt(given, top):
        calls = (
            lambda: tracker.predict("ann", given=given),
            lambda: tracker.predict("ann", "goal", given=given, top=top),
            lambda: tracker.observe("ann", given)["action"],
            lambda: tracker.tell("ann", given | {"action": "a"})["goal"],
            lambda: tracker.observe("ann", given | {"action": "b"})["goal"],
            lambda: tracker.belief("ann", at=4e9)["action"],
            lambda: tracker.hindsight("ann")["goal"],
        )
        found = []
        for call in calls:
            with suppress(um.UserModelError):
                found.append(sum(call().values()))
        assert all(0 <= total <= 1 + 1e-9 for total in found)
        assert found[-1] == pytest.approx(1)
        with suppress(um.UserModelError):
            json.dumps(tracker.predict("ann", "dwell", given=given), allow_nan=False)
        with suppress(um.UserModelError):
            tracker.predict("ann", given=top)
        json.dumps([tracker.export("ann"), list(map(str, tracker.why("ann")))], allow_nan=False)
        return len(found) == len(calls)

    tracker.observe("ann", {"action": "a"})
    for _ in range(150):
        given = {draw.choice(words[:5] if draw.random() < 0.8 else words): value()}
        answered += attempt(given, draw.choice([None, None, 2, any_json(draw)]))
    assert 10 < answered < 150


def damage(blob, draw):
    """The blob with a few bytes changed, or cut short."""
    changed, at = bytearray(blob), draw.randrange(max(len(blob) - 8, 1))
    kind = draw.randrange(4)
    if kind == 0:
        return bytes(changed[:at])
    number = draw.choice([2**31 - 1, -(2**31), -3, 9, 0, 1])
    patch = [struct.pack("i", number), struct.pack("d", np.nan), draw.randbytes(1)][kind - 1]
    changed[at : at + len(patch)] = patch
    return bytes(changed)


def use(path):
    with suppress(um.UserModelError), um.Tracker(NETWORK, path, history=4) as tracker:
        ask_everything(tracker, "ann")
        for session in ("tab2", "tab1", "new"):
            with suppress(um.UserModelError):
                tracker.observe("ann", {"action": "menu", "pace": 1}, session=session, time=70)
        with suppress(um.UserModelError):
            tracker.rename("told", "ann")
        tracker.forget("ann")
        return tracker.observe("ann", {"action": "help"}).best("expertise")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("seed", range(40))
def test_records_that_are_damaged_under_a_right_checksum(seed, tmp_path):
    draw, path = random.Random(seed), shutil.copy(STORED / "busy.db", tmp_path)
    table, column = draw.choice(
        [("people", "person")] * 2 + [("sessions", "frame"), ("history", "moment")]
    )
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        for rowid, blob in connection.execute(f"SELECT rowid, {column} FROM {table}").fetchall():
            start = draw.choice([200, len(blob)])  # the header and the codes matter most
            body = damage(blob[4:start], draw) + blob[start:]
            sealed = zlib.crc32(body).to_bytes(4) + body
            connection.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", (sealed, rowid))
    assert use(path) == "novice"  # a damaged user can always be forgotten


def test_a_file_that_is_damaged_anywhere(tmp_path):
    path, draw, outcomes = Path(shutil.copy(STORED / "busy.db", tmp_path)), random.Random(0), set()
    um.Tracker(NETWORK, path).close()
    sound = path.read_bytes()
    for trial in range(30):
        (path := tmp_path / f"{trial}.db").write_bytes(reduce(damage, [draw] * 3, sound))
        outcomes.add(use(path))
    assert outcomes == {None, "novice"}
