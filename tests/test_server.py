"""The routes of the server, its guards and its metrics, in this process."""

import gzip
import json
from contextlib import ExitStack
from urllib.parse import quote

import pytest
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families
from test_identity import NETWORK, random_messages
from test_live_copies_rules import TUTOR

import usermodel as um
from usermodel.server.app import make_app
from usermodel.server.settings import Settings

ASSISTANT, JSON = um.load("assistant"), {"content-type": "application/json"}
EVENT = {"user": "ann", "action": "help", "dwell": 20, "time": 1.7e9}
SECRETS = {"token": "reads", "write_key": "writes"}


@pytest.fixture
def serve(tmp_path):
    def start(network=ASSISTANT, **options):
        network.save(tmp_path / "network.yaml")
        settings = Settings(str(tmp_path / "network.yaml"), str(tmp_path / "beliefs.db"), **options)
        return stack.enter_context(TestClient(make_app(settings), "http://localhost:8000"))

    with ExitStack() as stack:
        yield start


def bearing(secret):
    return {"authorization": f"Bearer {secret}"}


def samples(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {(s.name, *s.labels.values()): s.value for each in families for s in each.samples}


def test_every_call_answers_as_the_tracker_does(serve):
    client, tracker = serve(history=5), um.Tracker(ASSISTANT, history=5)
    belief = tracker.observe("ann", EVENT)
    whole = {"user": "ann", "belief": belief, "decisions": {"help": "offer", "toolbar": "spelling"}}
    assert client.post("/v1/events", json=EVENT).json() == whole
    chosen = belief.decide("toolbar", 3)
    for path, expected in {
        "": whole,
        "/predict?steps=2&top=3": tracker.predict("ann", steps=2, top=3),
        "/decide/help": {"option": "offer", "utilities": belief.decide("help").utilities},
        "/decide/toolbar?budget=3": chosen._asdict() | {"options": list(chosen.options)},
        "/confident?variable=mood&threshold=0.5": {"state": "stuck"},
        "/surprise": {"surprise": tracker.surprise("ann")},
        "/what_to_ask": [each._asdict() for each in tracker.what_to_ask("ann")],
        "/export": tracker.export("ann"),
    }.items():
        assert client.get(f"/v1/users/ann{path}").json() == expected

    def call(path, body=None):
        return client.request("POST" if body else "GET", f"/v1/users/ann{path}", json=body).json()

    joint = call("/joint?variable=goal&variable=mood")
    assert [each["probability"] for each in joint] == list(belief.joint("goal", "mood").values())
    assert [each["text"] for each in call("/why")] == list(map(str, tracker.why("ann")))
    assert call("?at=1700000600")["belief"] == tracker.belief("ann", at=1700000600)
    assert call("/hindsight")["belief"] == tracker.hindsight("ann")
    for name, row in (("suppose", {"action": "type"}), ("tell", {"expertise": "expert"})):
        assert call(f"/{name}", row)["belief"] == getattr(tracker, name)("ann", row)
    assert call("/correct", {"label": "print"})["belief"] == tracker.correct("ann", "print")
    assert call("/adapt", {"events": [EVENT] * 3, "method": "map"})["method"] == "map"
    exported = call("/export")
    assert call("/rename", {"new": "bob"})["user"] == call("")["user"] == "bob"
    assert client.delete("/v1/users/bob").is_success
    assert client.get("/v1/users").json() == []
    assert client.put("/v1/users/ann/export", json=exported).json()["belief"] == exported["belief"]
    assert client.post("/v1/purge").json() == {"users": 0}
    assert client.post("/v1/expire?idle=30d").json() == {"users": 1, "sessions": 0}
    assert all(
        path in client.get("/docs").text for path in client.get("/openapi.json").json()["paths"]
    )


def test_copies_and_inputs(serve):
    client, tracker = serve(network := um.Network.from_dict(TUTOR)), um.Tracker(network)
    rows = [{"user": 7, "skill": skill, "correct": "y"} for skill in ("sums", "roots")]
    client.post("/v1/events", json=rows)
    assert client.get("/v1/users/7/per/known").json() == tracker.observe_many(rows)[1].per("known")
    asked = {"variable": "correct", "given": {"skill": "sums"}}
    assert client.post("/v1/users/7/predict", json=asked).json() == tracker.predict(7, **asked)


def test_one_bad_event_does_not_stop_its_batch_and_a_key_makes_a_retry_safe(serve):
    client, rows = serve(), [EVENT, EVENT | {"power": "steam"}, ["ann", EVENT], {"dwell": 1}, EVENT]
    for _ in range(2):
        found = client.post("/v1/events", json=rows, headers={"idempotency-key": "k"}).json()
        assert ["error" in each for each in found] == [False, True, True, True, False]
    assert client.get("/v1/users/ann/export").json()["events"] == 2
    assert client.post("/v1/events", json=rows[1]).status_code == 422


@pytest.mark.parametrize("user", ["a/b", "a/export", "50% <b>", "a%2Fb", "\N{SNOWMAN}?#", "007"])
def test_any_text_is_an_id(serve, user):
    client = serve()
    sent = client.post("/v1/events", json=EVENT | {"user": user}).json()
    assert client.get(f"/v1/users/{quote(user, safe='')}").json() == sent
    assert sent["user"] == user


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        (b"{", {}, 400),
        (b"\xff", {}, 400),
        (b"1" * 5000, {}, 400),
        (b"[" * 33 + b"]" * 33, {}, 400),
        (b"[" * 100_000, {}, 400),
        (b" " * (4 * 2**20 + 1), {}, 413),
        (gzip.compress(b" " * 2**23), {"content-encoding": "gzip"}, 413),
        (b"{}", {"content-encoding": "gzip"}, 400),
        (json.dumps([{}] * 10_001), {}, 413),
        (b'{"user": "\\ud800", "action": "type"}', {}, 422),
        (b'{"user": "ann", "dwell": Infinity}', {}, 422),
        (json.dumps(EVENT), {"content-type": "text/plain"}, 415),
        (json.dumps(EVENT), {"origin": "https://shop.example"}, 403),
        (json.dumps(EVENT), {"sec-fetch-site": "same-site"}, 403),
        (json.dumps(EVENT), {"host": "localhost.shop.example:8000"}, 403),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_is_refused(serve, body, headers, status):
    client = serve()
    response = client.post("/v1/events", content=body, headers=JSON | headers)
    assert (response.status_code, list(response.json())) == (status, ["error"])
    assert client.get("/v1/users").json() == []
    assert client.get("/v1/users", headers=headers).is_success == (status != 403)


@pytest.mark.parametrize(
    "options", [{"host": "0.0.0.0"}, {"write_key": "w"}, {"token": "t", "write_key": "t"}]
)
def test_unsafe_settings_do_not_start(options):
    with pytest.raises(um.UserModelError, match="USERMODEL_TOKEN"):
        Settings("assistant", **options)


def test_the_write_key_reads_nothing_and_no_key_does_nothing(serve):
    client, fact = serve(**SECRETS), {"user": "ann", "expertise": "expert"}
    paths = client.get("/openapi.json").json()["paths"]
    for path, method in ((p, m) for p in paths.keys() - {"/health"} for m in paths[p]):
        for secret in ("", "wrong", "writes"):
            found = client.request(method, path, json={}, headers=bearing(secret)).status_code
            takes_events = path in ("/v1/events", "/v1/batch")
            assert found in (
                (401,) if secret != "writes" else (400, 422) if takes_events else (403,)
            )
    rows = [fact, fact | {"expertise": "novice"}, EVENT | {"power": "main"}]
    found = client.post("/v1/events", json=rows, headers=bearing("writes")).json()
    assert found == [{"accepted": True}] * 2 + [{"error": '"main" is not a state of "power".'}]
    batch = {"batch": [{"type": "track", "userId": "bob", "event": "type"}]}
    for key, status in (("wrong", 401), ("writes", 200)):
        assert client.post("/v1/batch", json=batch | {"writeKey": key}).status_code == status
    assert client.get("/v1/users", headers=bearing("reads")).json() == ["ann", "bob"]


def test_segments_batches_equal_the_tracker(serve):
    client, tracker, messages = serve(NETWORK), um.Tracker(NETWORK), random_messages(0)
    tracker.observe_many(messages)
    found = client.post("/v1/batch", json={"batch": [{"type": "trak"}, *messages]}).json()
    assert [each["index"] for each in found["refused"]] == [0]
    for user in tracker.users():
        assert client.get(f"/v1/users/{user}").json()["belief"] == tracker.belief(user)


def test_metrics_show_drift_and_hold_no_id(serve):
    log = um.simulate(ASSISTANT, users=50, events=20, hidden=True)
    fitted = um.fit(ASSISTANT, log, iterations=2)
    unlabelled = log.drop(columns=list(fitted.reported)).assign(place=log["place"])
    expected = um.replay(fitted, unlabelled)
    client = serve(fitted)
    rows = json.loads(
        unlabelled.assign(user="secret" + log["user"].astype(str)).to_json(
            orient="records", double_precision=15, date_unit="us", date_format="iso"
        )
    )
    client.post("/v1/events", json=[*rows, {"user": "secret", "power": "secret"}])
    client.get("/v1/users/secret1")
    client.get("/secret")
    found = samples(client)
    assert "secret" not in client.get("/metrics").text
    assert found["usermodel_events_total", "counted"] == 1000
    assert found["usermodel_refusals_total", "invalid"] == 1
    assert found["usermodel_request_seconds_count", "/v1/users/{user}", "200"] == 1
    assert found["usermodel_belief_total", "print", "goal"] == pytest.approx(
        expected["goal:print"].sum()
    )
    at_fitting = found["usermodel_log_likelihood", "fitting"]
    assert at_fitting == pytest.approx(expected["log_likelihood"].mean())
    assert found["usermodel_log_likelihood", "recent"] == pytest.approx(at_fitting, abs=0.2)
    client.post("/v1/events", json=[{"user": n, "dwell": 1e5} for n in range(1000)])
    assert samples(client)["usermodel_log_likelihood", "recent"] < at_fitting - 2


def test_odd_ids_and_misspelt_arguments_are_refused_and_a_property_is_no_time(serve):
    client = serve()
    rows = [EVENT | odd for odd in ({"user": {}}, {"user": False}, {"session": [1]})]
    assert all("error" in each for each in client.post("/v1/events", json=rows).json())
    assert client.post("/v1/expire?age=1s").status_code == 422
    message = {"type": "track", "userId": "ann", "event": "type", "properties": {"time": 12}}
    client.post("/v1/batch", json={"batch": [message]})
    assert client.get("/v1/users/ann/export").json()["time"] > 1.7e9
