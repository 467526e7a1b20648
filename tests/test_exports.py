"""Made-up exports in the layouts of well-known tools go through `draft`, `fit` and `replay`."""

import json
import re
from datetime import UTC, datetime
from typing import NamedTuple
from uuid import UUID

import numpy as np
import pandas as pd
import pytest

import usermodel as um

PEOPLE, VISITS, STEPS = 12, 2, ["open", "search", "view", "add", "pay", "leave"]
SECRET = re.compile(r"Given\d|Family\d|mail\.example|192\.0\.2|60\.17|device-\d")


class Event(NamedTuple):
    number: int
    person: int
    visit: int
    step: str
    time: int

    def __getattr__(self, name):
        stamp, person = datetime.fromtimestamp(self.time, UTC), self.person
        return {
            "known": f"member-{person}" if person % 3 else None,
            "device": f"device-{person}",
            "name": f"Given{person % 4} Family{person}",
            "email": f"p{person}@mail.example",
            "ip": f"192.0.2.{person // 4}",
            "latitude": 60.17 + person / 1e4,
            "uuid": str(UUID(int=self.number * 7919 + 2**100)),
            "session": 1_741_000_000 + 10_000 * self.visit,
            "system": ["Android", "iOS"][person % 2],
            "stamp": stamp,
            "iso": f"{stamp:%Y-%m-%dT%H:%M:%S}.000Z",
            "sql": f"{stamp:%Y-%m-%d %H:%M:%S}.000",
        }[name]


def happenings():
    for number, (visit, person, step) in enumerate(np.ndindex(VISITS, PEOPLE, len(STEPS))):
        time = 1_741_600_000 + 86_400 * visit + 600 * person + 20 * step
        yield Event(number, person, visit, STEPS[step], time)


def segment(e):
    return {
        "anonymousId": e.device,
        "userId": e.known,
        "messageId": e.uuid,
        "type": "track",
        "event": e.step,
        "receivedAt": "2025-03-20T00:00:00.000Z",
        "timestamp": e.iso,
        "properties": {"label": "ab"[e.number % 2]},
        "context": {"ip": e.ip, "os": {"name": e.system}, "traits": {"name": e.name}},
    }


def amplitude(e):
    return {
        "$insert_id": e.uuid,
        "amplitude_id": 9_000_000 + e.person,
        "device_id": e.device,
        "user_id": e.known,
        "event_id": e.number % 6,
        "event_time": e.sql + "000",
        "event_type": e.step,
        "session_id": 1000 * e.session if e.person % 4 else -1,
        "ip_address": e.ip,
        "location_lat": e.latitude,
        "os_name": e.system,
        "user_properties": {"email": e.email, "first_name": e.name.split()[0]},
    }


def mixpanel(e):
    properties = {"time": e.time, "distinct_id": e.known or f"$device:{e.device}"}
    properties |= {"$insert_id": e.uuid, "$device_id": e.device, "$os": e.system}
    properties |= {"$user_id": e.known} if e.known else {}
    return {"event": e.step, "properties": properties | {"mp_processing_time_ms": 1742 * 10**9}}


def posthog(e):
    properties = {"$session_id": f"s{e.person}-{e.visit}", "$ip": e.ip, "$os": e.system}
    return {
        "uuid": e.uuid,
        "event": e.step,
        "properties": json.dumps(properties | {"$set": {"email": e.email}}),
        "distinct_id": e.email if e.known else e.device,
        "created_at": "2025-03-20T00:00:00Z",
        "timestamp": e.iso,
    }


def ga4(e):
    return {
        "event_date": f"{e.stamp:%Y%m%d}",
        "event_timestamp": str(e.time * 10**6),
        "event_name": e.step,
        "event_params": [
            {"key": "ga_session_id", "value": {"int_value": str(e.session)}},
            {"key": "page_title", "value": {"string_value": e.step.title()}},
        ],
        "user_id": e.known,
        "user_pseudo_id": f"{1_000_000 + e.person}.1741000000",
        "device": {"operating_system": e.system, "advertising_id": e.device},
        "items": [],
    }


def snowplow(e):
    """The enriched format has 131 cells a row, no header and no quoting."""
    contexts = {"schema": "iglu:a/b/jsonschema/1-0-0", "data": [{"data": {"who": e.name}}]}
    return dict.fromkeys(range(131)) | {
        0: "shop",
        1: "web",
        2: "2025-03-20 00:00:00.000",
        3: e.sql,
        5: "unstruct",
        6: e.uuid,
        12: e.known,
        13: e.ip,
        15: e.device,
        22: e.latitude,
        30: f'"{e.step}" at the shop, 12" wide',
        52: json.dumps(contexts),
        98: e.system,
        123: f"s{e.person}-{e.visit}",
        124: e.sql,
        126: e.step,
    }


def xapi(e):
    actor = [
        {"mbox": f"mailto:{e.email}"},
        {"mbox_sha1sum": f"{e.person:040x}"},
        {"openid": f"https://id.example/{e.device}"},
        {"account": {"homePage": f"https://{e.person}.example", "name": f"pupil{e.person % 8}"}},
    ][e.person % 4]
    return {
        "id": e.uuid,
        "actor": {"objectType": "Agent", "name": e.name} | actor,
        "verb": {"id": f"https://verbs.example/{e.step}", "display": {"en-US": e.step}},
        "object": {"id": f"https://course.example/{e.number % 5}"},
        "context": {"instructor": {"name": f"Given{e.visit}"}},
        "timestamp": e.iso,
        "stored": "2025-03-20T00:00:00.000Z",
    }


def moodle(e):
    return {
        "Time": f"{e.stamp:%d/%m/%y, %H:%M}",
        "User full name": e._replace(person=e.person % 11).name,  # the last has a namesake
        "Affected user": "Given1 Family1" if e.step == "view" else "-",
        "Event context": "Course: Sums",
        "Component": "System",
        "Event name": e.step,
        "Description": f"The user with id '{e.person}' viewed the course with id '2'.",
        "Origin": "web",
        "IP address": e.ip,
    }


def written(tool, events, folder):
    rows = list(map(tool, events))
    if tool is snowplow:
        lines = ("\t".join(str(cell or "") for cell in row.values()) for row in rows)
        (path := folder / "part-00000.tsv").write_text("\n".join(lines) + "\n")
    elif tool in (moodle, posthog):
        pd.DataFrame(rows).to_csv(path := folder / "export.csv", index=False)
    else:
        (path := folder / "export.json").write_text("\n".join(map(json.dumps, rows)))
    return path


@pytest.mark.parametrize(
    "tool", [segment, amplitude, mixpanel, posthog, ga4, snowplow, xapi, moodle]
)
def test_an_export_goes_through_unedited(tool, tmp_path):
    events = list(happenings())
    retries = [] if tool in (ga4, moodle) else events[5::20]
    events = (events + retries)[:: -1 if tool is moodle else 1]
    path = written(tool, events, tmp_path)
    (tmp_path / "draft.yaml").write_text(text := um.draft(path), encoding="utf-8")
    network = um.load(tmp_path / "draft.yaml")
    assert um.check(network, path).ok
    model = um.fit(network, path, iterations=2)
    assert not SECRET.search(text + json.dumps(model.to_dict()))
    (action,) = (v for v in model.variables.values() if v.role == "action")
    assert {state.split("/")[-1] for state in action.states} == {*STEPS, "(other)"}
    assert not [name for name in model.variables if re.search("display|date", name)]
    if tool in (amplitude, posthog, ga4, snowplow):
        assert "session" in network.log.session.lower()
    assert (network.session_gap == 1800) == (tool not in (posthog, ga4, snowplow))

    # In a chain of the actions, each step is followed by the next, if the order is right.
    chain = {"role": "action", "column": action.column or action.name, "lasts": "user"}
    chain |= {"states": action.states, "previous": ["step"]}
    chain = um.Network.from_dict({"log": model.to_dict()["log"], "variables": {"step": chain}})
    followers = um.fit(chain, path)["step"].transition.argmax(axis=1)
    names = [state.split("/")[-1] for state in action.states]
    assert [names[followers[names.index(step)]] for step in STEPS[:-1]] == STEPS[1:]

    for memory in ("2GB", "1KB"):
        beliefs = um.replay(model, path, memory=memory)
        pairs = set(zip(beliefs["user"], (event.person for event in events), strict=True))
        assert len(pairs) == beliefs["user"].nunique() == PEOPLE
        assert sum(beliefs.get("event:skipped", [])) == len(retries)


def moodle_json(e):
    return {name.lower().replace(" ", ""): value for name, value in moodle(e).items()}


def learning_locker(e):
    return {"statement": xapi(e), "stored": e.iso}


def flagged(e):
    """The properties are JSON text, as in a warehouse, and one is a list that seldom changes."""
    properties = {"$session_id": e.session, "page": e.step, "flags": ["ab"[e.person % 2], "c"]}
    return {"distinct_id": e.device, "event": e.step, "timestamp": e.iso} | {
        "properties": json.dumps(properties)
    }


def drafted(rows, folder):
    (path := folder / "export.json").write_text(json.dumps(rows))
    (folder / "draft.yaml").write_text(um.draft(path), encoding="utf-8")
    return um.fit(um.load(folder / "draft.yaml"), path, iterations=2), path


@pytest.mark.parametrize("tool", [xapi, learning_locker, moodle, moodle_json, flagged])
def test_live_events_of_an_export_give_what_replay_does(tool, tmp_path):
    rows = list(map(tool, happenings()))
    model, path = drafted(rows, tmp_path)
    beliefs, tracker = um.replay(model, path), um.Tracker(model)
    state = model["goal"].states[0]
    live = [belief["goal"][state] for belief in tracker.observe_many(rows)]
    assert np.allclose(live, beliefs[f"goal:{state}"], rtol=0, atol=1e-9)
    assert set(tracker.users()) == set(beliefs["user"])
    assert beliefs["user"].nunique() == PEOPLE
    assert not SECRET.search(json.dumps(model.to_dict()))


def test_a_profile_that_several_people_view_is_no_state(tmp_path):
    contexts = {"view": "User: Given1 Family1", "pay": "Quiz: Sums"}
    rows = [moodle(e) | {"Event context": contexts.get(e.step, "Course")} for e in happenings()]
    model, _ = drafted(rows, tmp_path)
    assert set(model["event_context"].states) == {"Quiz: Sums", "Course", "(other)"}


def test_a_batch_is_read_as_it_was_sent(tmp_path):
    rows = list(map(segment, happenings()))
    model, path = drafted({"writeKey": "k", "batch": rows, "sentAt": "2025-03-20"}, tmp_path)
    assert len(um.replay(model, path)) == len(rows)
