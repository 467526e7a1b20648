"""The server beside a FastAPI route that echoes, and the PostgreSQL store beside bare statements.

The database is a cluster of its own on loopback, with PostgreSQL's default settings.
"""

import json
import selectors
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import psycopg
from fastapi import FastAPI
from harness import Report, in_turn

import usermodel as um

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from postgres_cluster import Cluster, free_port
from servers import Server

USERS, CONNECTIONS = 5000, 8
NETWORK = um.load("assistant")
echo = FastAPI()


@echo.post("/v1/events")
async def _echo(row: dict[str, Any]):
    return row


def rows_of(count, seed=0):
    random = np.random.default_rng(seed)
    actions, dwells = (
        random.choice(NETWORK.states("action"), count),
        random.lognormal(1.5, 1, count),
    )
    users = np.concatenate([random.permutation(USERS) for _ in range(count // USERS + 1)])
    return [
        {"user": f"user{user}", "action": str(action), "dwell": round(float(dwell), 2)}
        for user, action, dwell in zip(users, actions, dwells, strict=False)
    ]


def load(port, bodies, connections=CONNECTIONS):
    """The seconds that each request took, with one under way on each connection."""
    head = b"POST /v1/events HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    waiting = (head + b"Content-Length: %d\r\n\r\n%s" % (len(body), body) for body in bodies)
    selector, seconds = selectors.DefaultSelector(), []

    def send(connection, state):
        if request := next(waiting, None):
            state[:] = time.perf_counter(), b""
            connection.sendall(request)
        else:
            selector.unregister(connection)
            connection.close()

    for _ in range(connections):
        connection = socket.create_connection(("127.0.0.1", port))
        send(connection, selector.register(connection, selectors.EVENT_READ, []).data)
    while selector.get_map():
        for (connection, _, _, state), _ in selector.select():
            state[1] += connection.recv(1 << 20)
            top, _, body = state[1].partition(b"\r\n\r\n")
            if body and b"content-length: %d\r\n" % len(body) in top + b"\r\n":
                assert state[1].startswith(b"HTTP/1.1 200") and b"error" not in state[1]
                seconds.append(time.perf_counter() - state[0])
                send(connection, state)
    return seconds


def spread(seconds):
    return "median {:.0f}, p99 {:.0f} us".format(*np.percentile(seconds, [50, 99]) * 1e6)


def resident(process):
    return int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * 4096 / 1e6


def over_http(report, folder):
    bodies, port = [json.dumps(row).encode() for row in rows_of(USERS)], free_port()
    words = "-m", "uvicorn", "serving:echo", "--no-access-log", "--log-level", "error"
    peer = subprocess.Popen([sys.executable, *words, f"--port={port}"], cwd=Path(__file__).parent)
    try:
        with Server(folder, "assistant") as server:
            load(server.port, bodies)
            while socket.socket().connect_ex(("127.0.0.1", port)):
                time.sleep(0.1)
            ours, theirs = in_turn(*(partial(load, each, bodies) for each in (server.port, port)))
            detail = f"{USERS / ours:,.0f} a second; echo {USERS / theirs:,.0f}"
            report.ratio("one event a request", detail, theirs / ours, 0.6, 1)
            alone = (spread(load(each, bodies, 1)) for each in (server.port, port))
            print("    one client: {}; echo {}".format(*alone))
    finally:
        peer.terminate()


def memory(report, folder, url):
    rows, sizes = rows_of(100_000, 1), []
    batches = [json.dumps(rows[at : at + 1000]).encode() for at in range(0, len(rows), 1000)]
    with Server(folder, "assistant", "--store", url) as server:
        for _ in range(10):
            load(server.port, batches, 1)
            sizes.append(resident(server.process))
    detail = f"{sizes[0]:.0f} MB after 100,000 events, {sizes[-1]:.0f} after 1,000,000"
    report.ratio("memory of a server", detail, sizes[0] / sizes[-1], 0.95, 0.99)


def in_postgres(report, url):
    rows = rows_of(2 * USERS)
    with (
        um.Tracker(NETWORK, url) as tracker,
        closing(psycopg.connect(url, autocommit=True)) as bare,
    ):
        tracker.observe_many(rows)
        cursor = bare.cursor(binary=True)
        cursor.execute("CREATE TABLE bare (name text PRIMARY KEY, state bytea)")
        cursor.execute(
            "INSERT INTO bare SELECT convert_from(name, 'UTF8'), state FROM usermodel_users"
        )
        cursor.execute("ANALYZE")

        def read_and_update(row):
            query = "SELECT state FROM bare WHERE name = %s"
            (state,) = cursor.execute(query, (row["user"],)).fetchone()
            cursor.execute("UPDATE bare SET state = %b WHERE name = %s", (state[::-1], row["user"]))

        def in_batch(rows):
            with bare.transaction():
                query = "SELECT name, state FROM bare WHERE name = ANY(%b) ORDER BY 1 FOR UPDATE"
                found = cursor.execute(query, ([row["user"] for row in rows],)).fetchall()
                cursor.execute(
                    "UPDATE bare SET state = new.state FROM unnest(%b::text[], %b::bytea[]) "
                    "new(name, state) WHERE bare.name = new.name",
                    ([name for name, _ in found], [state[::-1] for _, state in found]),
                )

        batches = [rows[at : at + 1000] for at in range(0, len(rows), 1000)]
        for work, inputs, calls, targets in (
            (
                "observe",
                rows[:2000],
                (lambda r: tracker.observe(r["user"], r), read_and_update),
                (0.8, 0.9),
            ),
            ("batches of 1,000", batches, (tracker.observe_many, in_batch), (0.5, 0.7)),
        ):
            seconds = np.array(
                [in_turn(*(partial(call, each) for call in calls), rounds=1) for each in inputs * 5]
            )
            ours, theirs = (1000 if inputs is batches else 1) / seconds.mean(axis=0)
            report.ratio(work, f"{ours:,.0f} a second; bare {theirs:,.0f}", ours / theirs, *targets)
            print(f"    {spread(seconds[:, 0])}; bare {spread(seconds[:, 1])}")


if __name__ == "__main__":
    report = Report("The server and the PostgreSQL store")
    with tempfile.TemporaryDirectory() as scratch, Cluster() as cluster:
        over_http(report, Path(scratch))
        in_postgres(report, cluster.new_url())
        if "--quick" not in sys.argv:
            memory(report, Path(scratch), cluster.new_url())
    report.finish()
