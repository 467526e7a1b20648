"""What is particular to PostgreSQL: many writers, lost connections, and passwords."""

import os
import traceback
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psycopg
import pytest
from postgres_cluster import PASSWORD, free_port

import usermodel as um
from usermodel.tracking.stores import postgres_connections

ASSISTANT, MENU = um.load("assistant"), {"action": "menu"}


@pytest.fixture
def url(cluster):
    return cluster.new_url()


def counts(tracker):
    return {user: tracker.export(user)["events"] for user in tracker.users()}


def test_no_update_is_lost_among_trackers_threads_and_batches(url):
    with ThreadPoolExecutor(6) as threads:
        trackers = list(threads.map(partial(um.Tracker, ASSISTANT, history=2), [url] * 3))

        def work(number):
            for turn in range(30):
                trackers[number % 3].observe("a", MENU, session=turn % 3)
                trackers[number % 3].observe_many((u, MENU) for u in "abcd"[:: number % 2 or -1])

        list(threads.map(work, range(6)))
    assert counts(trackers[0]) == {"a": 360, "b": 180, "c": 180, "d": 180}


def test_one_user_who_waits_holds_up_no_other(url):
    tracker = um.Tracker(ASSISTANT, url)
    tracker.observe_many([("ann", MENU), ("bob", MENU)])
    with ThreadPoolExecutor(2) as threads, psycopg.connect(url) as other:
        other.execute("SELECT 1 FROM usermodel_users WHERE key = 'ann' FOR UPDATE")
        waiting = threads.submit(tracker.observe, "ann", MENU)
        for _ in range(20):
            threads.submit(tracker.observe, "bob", MENU).result(10)
        assert not waiting.done()
    assert counts(tracker) == {"ann": 2, "bob": 21}


def test_a_batch_takes_the_same_statements_however_large(url, monkeypatch):
    tracker, execute, statements = um.Tracker(ASSISTANT, url), psycopg.Cursor.execute, []
    tracker.observe_many((user, MENU | {"session": "x"}) for user in range(300))
    tracker.belief(0)  # which reads the layout, once
    monkeypatch.setattr(psycopg.Cursor, "execute", lambda *a: statements.append(a) or execute(*a))
    tracker.observe_many((user, MENU | {"session": "y"}) for user in range(100, 400))
    assert len(statements) == 5  # begin, states, paused sessions, write, commit


@pytest.mark.parametrize("lands", [False, True])
@pytest.mark.parametrize("users", [["ann"], ["new"], ["ann", "new"]])
@pytest.mark.parametrize("overtaken", [False, True])
def test_a_connection_lost_at_commit_counts_an_event_once(
    url, monkeypatch, users, lands, overtaken
):
    tracker, other = um.Tracker(ASSISTANT, url), um.Tracker(ASSISTANT, url)
    tracker.observe("ann", MENU)
    execute, last = psycopg.Cursor.execute, b"COMMIT" if len(users) > 1 else b"UPDATE usermodel_u"

    def breaking(cursor, query, *given):
        if last not in query.replace(b"FOR UPDATE", b""):
            return execute(cursor, query, *given)
        monkeypatch.undo()
        if lands:
            execute(cursor, query, *given)
        try:
            return execute(cursor, "SELECT pg_terminate_backend(pg_backend_pid())")
        finally:
            other.observe_many((user, MENU) for user in users * overtaken)

    monkeypatch.setattr(psycopg.Cursor, "execute", breaking)
    send = partial(tracker.observe_many, [(user, MENU) for user in users])
    if overtaken:
        with pytest.raises(um.StoreError, match="may or may not"):
            send()
    else:
        send()
    added = overtaken + (lands or not overtaken)
    assert counts(tracker) == {"ann": 1} | {user: (user == "ann") + added for user in users}


def test_a_restart_is_waited_for_and_an_absence_is_told(cluster, url, monkeypatch):
    tracker = um.Tracker(ASSISTANT, url)
    tracker.observe("ann", MENU)
    cluster.stop()
    with ThreadPoolExecutor(1) as thread:
        with monkeypatch.context() as patch, pytest.raises(um.StoreError, match="cannot open"):
            patch.setattr(postgres_connections, "_PATIENCE", 0)
            tracker.observe("ann", MENU)
        monkeypatch.setattr(postgres_connections, "_PATIENCE", 60)  # a busy machine starts slowly
        thread.submit(cluster.start)
        tracker.observe("ann", MENU)
    assert counts(tracker) == {"ann": 2}


def test_any_text_is_an_id_and_forget_leaves_no_row(url):
    users = ["'; DROP TABLE usermodel_users; --", "%s %b", "a\0b", "\N{SNOWMAN}" * 9000]
    tracker = um.Tracker(ASSISTANT, url, history=2)
    for session in users:
        tracker.observe_many((user, MENU | {"session": session}) for user in users)
    assert counts(tracker) == dict.fromkeys(users, 4)
    assert set(tracker.export(users[3])["sessions"]) == set(users)
    tracker.rename(users[0], users[1])
    for user in tracker.users():
        tracker.forget(user)
    with psycopg.connect(url) as connection:
        left = "SELECT key FROM usermodel_users UNION SELECT owner FROM usermodel_records"
        assert connection.execute(left).fetchall() == [(b"",)]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_child_makes_its_own_connection(url):
    tracker = um.Tracker(ASSISTANT, url)
    tracker.observe("ann", MENU)
    child = os.fork()
    try:
        for _ in range(50):
            tracker.observe("ann", MENU)
    finally:
        if not child:
            tracker.close()
            os._exit(0)
    os.waitpid(child, 0)
    assert counts(tracker) == {"ann": 101}


@pytest.mark.parametrize(
    "written",
    [
        "postgresql://tester:hunter2@127.0.0.1:{port}/postgres",
        "postgresql://tester:hunter2@127.0.0.1:{closed}/postgres",
        "postgresql://tester@127.0.0.1:{port}/postgres?password=hunter2",
        "postgresql://tester:a@hunter2@127.0.0.1:{port}/postgres",
        "postgresql://tester:hunter2/a@127.0.0.1:{port}/postgres",
        "postgresql://tester:hunter2%zz@127.0.0.1:{port}/postgres",
        "postgresql://tester:hunter2@[::1/postgres",
        "postgresql://tester:hunter2@127.0.0.1:{port}/postgres?colour=red",
        "postgresql:/tester:hunter2@127.0.0.1/postgres",
        "mysql://tester:hunter2@127.0.0.1/db",
        "host=127.0.0.1 password=hunter2",
    ],
)
def test_no_error_holds_the_password(cluster, written, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    store = written.format(port=cluster.port, closed=free_port())
    with pytest.raises(um.UserModelError) as caught:
        um.Tracker(ASSISTANT, store)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))
    assert not list(tmp_path.iterdir())


def test_a_later_format_is_refused(url):
    um.Tracker(ASSISTANT, url).close()
    with psycopg.connect(url) as connection:
        connection.execute("UPDATE usermodel_format SET format = 9")
    with pytest.raises(um.StoreError, match="format 9") as caught:
        um.Tracker(ASSISTANT, url)
    assert PASSWORD not in str(caught.value)
