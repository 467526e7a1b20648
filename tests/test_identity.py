"""A visitor joins an account alike in the tracker, in a log and over both."""

import json
import random

import numpy as np
import pandas as pd
import pytest
from helpers import network_of

import usermodel as um

KIND = {"role": "profile", "states": ["x", "y"], "lasts": "user", "table": [0.5, 0.5]}
SIGN = {"role": "action", "states": ["a", "b"], "parents": ["kind"], "column": ["event", "name"]}
SIGN["table"] = [[0.8, 0.2], [0.2, 0.8]]
PLAN = {"role": "cue", "states": ["free", "pro"], "parents": ["kind"], "column": "traits.plan"}
PLAN["table"] = [[0.6, 0.4], [0.3, 0.7]]
KEYS = {"user": ["userId", "anonymousId"], "time": "timestamp", "id": "messageId"}
NETWORK = network_of(kind=KIND, sign=SIGN, plan=PLAN).with_log(**KEYS)


def stamped(*messages):
    return [
        each | {"timestamp": 1.7e9 + n, "messageId": f"m{n}"} for n, each in enumerate(messages)
    ]


def track(sign, **who):
    return {"type": "track", "event": sign, **who}


def identify(visitor, user, **others):
    return {"type": "identify", "anonymousId": visitor, "userId": user, **others}


def chance_of_x(tracker, user):
    return tracker.belief(user)["kind"]["x"]


def random_messages(seed, count=120):
    draw, found = random.Random(seed), []
    for _ in range(count):
        visitor, (user, other) = f"v{draw.randrange(12)}", draw.sample("ABCDEF", 2)
        sign = draw.choice("ab")
        choices = [
            track(sign, anonymousId=visitor),
            track(sign, userId=user, anonymousId=visitor),
            {"type": "page", "name": sign, "anonymousId": visitor},
            {"type": "group", "userId": user},
            identify(visitor, user),
            identify(visitor, user, traits={"plan": "pro"}),
            {"type": "alias", "previousId": draw.choice([visitor, other]), "userId": user},
        ]
        found += draw.choices(choices, [8, 4, 3, 0.5, 2, 0.5, 0.5])
    return stamped(*found)


def test_a_visitors_evidence_reaches_the_account_and_so_does_a_late_event():
    messages = stamped(
        track("a", anonymousId="v"),
        track("a", anonymousId="v"),
        identify("v", "ann"),
        track("a", userId="ann"),
        track("b", anonymousId="v"),
    )
    expected = [4 / 5, 16 / 17, 16 / 17, 64 / 65, 16 / 17]
    tracker, replayed = um.Tracker(NETWORK), um.replay(NETWORK, pd.DataFrame(messages))
    assert [b["kind"]["x"] for b in tracker.observe_many(messages)] == pytest.approx(expected)
    assert replayed["kind:x"].tolist() == pytest.approx(expected)
    assert replayed["event:skipped"].tolist() == [False, False, True, False, False]
    assert (set(replayed["user"]), tracker.users()) == ({"ann"}, ["ann"])
    assert (tracker.export("ann")["events"], tracker.export("ann")["aliases"]) == (4, ["v"])


@pytest.mark.parametrize("seed", range(8))
def test_live_equals_replay_at_every_message(seed, make_store):
    messages = random_messages(seed)
    replayed = um.replay(NETWORK, pd.DataFrame(messages), predict="sign")
    with um.Tracker(NETWORK, make_store(["memory", "sqlite", "postgres", "own"][seed % 4])) as live:
        if seed < 4:
            beliefs = live.observe_many(messages)
        else:
            beliefs = [live.observe(m.get("userId") or m["anonymousId"], m) for m in messages]
        assert [b["kind"]["x"] for b in beliefs] == pytest.approx(replayed["kind:x"].tolist())
        assert set(live.users()) == set(replayed["user"])
        before = {user: live.export(user)["events"] for user in live.users()}
        live.observe_many(messages)
        assert {user: live.export(user)["events"] for user in live.users()} == before
    signs = ~replayed["event:skipped"] & (replayed["log_likelihood"] < -1e-9)
    signs &= pd.DataFrame(messages)["type"] != "identify"
    either = replayed[["predicted:sign:a", "predicted:sign:b"]][signs].to_numpy()
    seen = np.exp(replayed["log_likelihood"][signs].to_numpy())
    assert np.isclose(either, seen[:, None]).any(axis=1).all()


@pytest.mark.parametrize("seed", range(3))
def test_a_log_on_disk_or_in_any_order_or_in_parts_gives_the_same(seed, tmp_path):
    messages = random_messages(seed, 200)
    expected = um.replay(NETWORK, pd.DataFrame(messages))["kind:x"].to_numpy()
    order = np.random.default_rng(seed).permutation(len(messages))
    (path := tmp_path / "log.jsonl").write_text("\n".join(json.dumps(messages[n]) for n in order))
    for memory in ("2GB", "20KB"):
        found = um.replay(NETWORK, path, memory=memory)["kind:x"]
        assert found.to_numpy() == pytest.approx(expected[order])
    live, bulk = um.Tracker(NETWORK), um.Tracker(NETWORK)
    live.observe_many(messages)
    for part in (messages[:70], messages[70:]):
        bulk.start_from(pd.DataFrame(part))
    assert sorted(bulk.users()) == sorted(live.users())
    for user in {each.get("anonymousId", "A") for each in messages}:
        assert bulk.account(user) == live.account(user)
        assert chance_of_x(bulk, user) == pytest.approx(chance_of_x(live, user))


def test_a_shared_device_does_not_merge_its_two_people():
    messages = stamped(track("a", anonymousId="v"), identify("v", "ann"), identify("v", "bob"))
    tracker = um.Tracker(NETWORK)
    tracker.observe_many(messages)
    tracker.observe("v", {"event": "b"})
    tracker.observe("v", {"event": "a"}, time=1.7e9 + 1.5)
    assert chance_of_x(tracker, "ann") == pytest.approx(16 / 17)
    assert chance_of_x(tracker, "bob") == chance_of_x(tracker, "v") == pytest.approx(1 / 5)


def test_forgetting_an_old_id_only_frees_it_and_an_account_takes_its_ids_along(tmp_path):
    with um.Tracker(NETWORK, tmp_path / "beliefs.db") as tracker:
        for visitor in ("secret-one", "secret-two"):
            tracker.observe(visitor, {"event": "a"})
            tracker.rename(visitor, "ann")
        tracker.forget("secret-one")
        assert tracker.account("secret-one") == "secret-one"
        assert tracker.export("ann")["aliases"] == ["secret-two"]
        tracker.forget("ann")
        assert not any(b"secret" in path.read_bytes() for path in tmp_path.iterdir())


def test_fallback_columns_are_saved_and_read_alike(tmp_path):
    dwell = {"role": "cue", "bins": [5], "parents": ["kind"], "column": ["ms", "more.ms"]}
    network = network_of(kind=KIND, sign=SIGN, dwell=dwell | {"table": SIGN["table"]})
    network.save(tmp_path / "network.yaml")
    network = um.load(tmp_path / "network.yaml")
    rows = [
        {"event": "a", "name": "b"},
        {"event": " ", "name": "a", "ms": 1.0},
        {"Name": "b", "ms": np.nan, "more": {"ms": 9}},
    ]
    tracker, expected = um.Tracker(network), [4 / 5, 64 / 65, 4 / 5]
    assert [tracker.observe("ann", row)["kind"]["x"] for row in rows] == pytest.approx(expected)
    rows[2]["name"] = rows[2].pop("Name")
    assert um.replay(network, pd.DataFrame(rows))["kind:x"].tolist() == pytest.approx(expected)
    assert um.replay(network, pd.DataFrame({"name": ["a"]}))["kind:x"][0] == pytest.approx(0.8)
    with pytest.raises(um.NetworkError, match="same list"):
        network_of(kind=KIND, sign=SIGN, other=SIGN | {"column": "event"})
