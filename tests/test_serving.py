"""Servers as they are run: in processes, on one database, killed, reloaded and drained."""

import json
import re
import shutil
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from postgres_cluster import PASSWORD
from segment.analytics import Client
from servers import Server

import usermodel as um

ASSISTANT = um.load("assistant").with_log(id="id")


def rows_of(log):
    return json.loads(log.to_json(orient="records", double_precision=15))


def test_two_servers_equal_replay_through_a_kill_and_a_crash_of_the_database(cluster, tmp_path):
    ASSISTANT.save(tmp_path / "network.yaml")
    log = um.simulate(ASSISTANT.with_log(id="none"), users=12, events=60, sessions=3)
    log = log.assign(id=range(len(log)), time=1.7e9 + 20.0 * log.groupby("user").cumcount())
    expected, rows = um.replay(ASSISTANT, log)["goal:print"], rows_of(log)
    words = "network.yaml", "--store", cluster.new_url()
    one, other = Server(tmp_path, *words), Server(tmp_path, *words)
    answers, failures = {}, []

    def send(body, turn):
        while True:
            try:
                response = (one, other)[turn % 2].client.post("/v1/events", json=body)
                if response.status_code != 503:
                    return response.raise_for_status().json()
            except httpx.TransportError as error:
                failures.append(error)
            turn += 1

    def feed(first):
        own = [row for row in rows if int(row["user"]) % 4 == first]
        for turn, start in enumerate(range(0, len(own), 5)):
            found = [send(own[start], turn), *send(own[start + 1 : start + 5], turn + 1)]
            answers.update(zip((row["id"] for row in own[start:]), found, strict=False))
            time.sleep(0.06 * (first > 0))  # so as to be at work through both
            send({"user": "shared", "action": "type", "id": f"{first} {turn}"}, turn)
            if first == 0 and turn == 8:
                one.process.kill()
                one.process.wait()
                one.start()
                one.ready()
            elif first == 0 and turn == 12:
                cluster.stop()
                cluster.start()

    with one, other:
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(feed, range(4)))
        found = [answers[id]["belief"]["goal"]["print"] for id in log["id"]]
        # The answer to a batch that was sent again is the belief after all of it.
        assert sum(abs(found - expected) > 1e-9) <= 4 * 4 * 2
        for user, last in expected.groupby(log["user"]).last().items():
            held = one.ready().client.get(f"/v1/users/{user}/export").json()
            assert (held["events"], held["belief"]["goal"]["print"]) == (60, pytest.approx(last))
        assert other.client.get("/v1/users/shared/export").json()["events"] == 4 * 36
    assert failures
    assert PASSWORD not in one.log.read_text() + other.log.read_text()


@pytest.mark.parametrize("workers", [1, 2])
def test_segments_client_a_reload_under_load_and_a_drain(workers, tmp_path):
    ASSISTANT.save(path := tmp_path / "network.yaml")
    secrets = {"USERMODEL_TOKEN": "reads", "USERMODEL_WRITE_KEY": "writes"}
    with Server(tmp_path, path, "--workers", workers, **secrets) as server:
        client, alone, errors = server.client, um.Tracker(ASSISTANT), []
        client.headers["authorization"] = "Bearer reads"
        analytics = Client("writes", server.url, gzip=True, on_error=lambda *a: errors.append(a))
        analytics.track(anonymous_id="v", event="preview", properties={"dwell": 9})
        analytics.identify("ann", {"email": "ann@example.org"}, anonymous_id="v")
        analytics.alias("ann", "account-1")
        analytics.page(anonymous_id="v", name="menu")
        analytics.shutdown()
        alone.observe_many([(1, {"action": "preview", "dwell": 9}), (1, {"action": "menu"})])
        found = client.get("/v1/users/account-1").json()["belief"]["goal"]
        assert (found, errors) == (pytest.approx(alone.belief(1)["goal"], abs=1e-4), [])

        def post(_=None):
            event, fresh = {"user": "bob", "action": "type"}, {"connection": "close"}
            return client.post("/v1/events", json=event, headers=fresh).raise_for_status().json()

        with ThreadPoolExecutor(3) as threads:
            posted = threads.map(post, range(200))
            path.write_text("variables: 7")
            assert client.post("/v1/reload").status_code == 422
            um.Network.from_dict(ASSISTANT.to_dict() | {"decisions": {}}).save(path)
            if workers == 1:
                server.process.send_signal(signal.SIGHUP)
            else:
                client.post("/v1/reload").raise_for_status()
            assert len(list(posted)) == 200
        deadline = time.monotonic() + 60
        while not re.search(rf'taken"}} {workers}\.0', client.get("/metrics").text):
            assert time.monotonic() < deadline
            time.sleep(0.1)
        assert not any(post()["decisions"] for _ in range(10))

        body = b'{"user": "bob", "action": "type"}'
        with socket.create_connection(("127.0.0.1", server.port)) as slow:
            slow.sendall(
                b"POST /v1/events HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer reads\r\n"
                b"Expect: 100-continue\r\nContent-Type: application/json\r\n"
                b"Content-Length: %d\r\n\r\n" % len(body)
            )
            assert b"100 Continue" in slow.recv(1000)
            server.process.terminate()
            time.sleep(0.8)
            slow.sendall(body)
            assert b"200 OK" in slow.recv(1000)
        assert server.process.wait(60) == 0
    with um.Tracker(ASSISTANT, tmp_path / "beliefs.db") as tracker:
        assert tracker.export("bob")["events"] == 211
    assert "bob" not in server.log.read_text()


def test_the_manuals_calls_from_curl_and_node(tmp_path):
    page = (Path(__file__).parents[1] / "docs" / "serving.md").read_text(encoding="utf-8")
    calls = {
        "curl": ["sh", "-c", re.search(r"^curl .*?(?<!\\)$", page, re.DOTALL | re.MULTILINE)[0]],
        "node": ["node", "--input-type=module", "-e", re.search("```js\n(.*?)```", page, re.S)[1]],
    }
    if not (commands := [each for name, each in calls.items() if shutil.which(name)]):
        pytest.skip("Neither curl nor Node is installed.")
    with Server(tmp_path, "assistant") as server:
        for *words, script in commands:
            script = script.replace("8000", str(server.port))
            assert "offer" in subprocess.check_output([*words, script], text=True)
