"""A store's file is private, and what is forgotten leaves it."""

import random
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import usermodel as um
from usermodel.tracking.stores import sqlite_file

ASSISTANT, MENU = um.load("assistant"), {"action": "menu"}


def bytes_in(folder):
    return b"".join(path.read_bytes() for path in folder.iterdir())


def test_nothing_is_left_where_the_tree_was_rebalanced(tmp_path):
    draw, name = random.Random(0), "private{:03}@example.com".format
    with um.Tracker(ASSISTANT, tmp_path / "beliefs.db", history=6) as tracker:
        for number in range(3000):
            user = draw.randrange(200)
            event = MENU | {"query": f"private{user:03} " + "words " * draw.randrange(40)}
            session = f"private{user:03}-{draw.randrange(3)}"
            tracker.observe(name(user), event, id=number, session=session, time=number)
        for user in range(0, 200, 2):
            tracker.forget(name(user))
        held = bytes_in(tmp_path)
    assert [user for user in range(200) if b"private%03d" % user in held] == [*range(1, 200, 2)]


def test_forgetting_beside_a_backup_lets_writers_by(tmp_path, monkeypatch):
    tracker, other = (um.Tracker(ASSISTANT, tmp_path / "beliefs.db") for _ in range(2))
    tracker.observe("private", MENU)
    with ThreadPoolExecutor() as pool:
        with closing(sqlite3.connect(tmp_path / "beliefs.db")) as backup:
            backup.execute("BEGIN").execute("SELECT * FROM sqlite_master").fetchall()
            with monkeypatch.context() as patch, pytest.raises(um.StoreError, match="again"):
                patch.setattr(sqlite_file, "_READERS_PATIENCE", 0.1)
                tracker.forget("private")
            forgetting = pool.submit(tracker.forget, "private")
            for _ in range(5):
                time.sleep(0.05)
                other.observe("bob", MENU), tracker.observe("bob", MENU)
            assert not forgetting.done()
        forgetting.result()
    assert b"private" not in bytes_in(tmp_path)


def test_a_file_made_beforehand_becomes_private(tmp_path):
    (tmp_path / "beliefs.db").touch()
    (tmp_path / "beliefs.db").chmod(0o666)
    with um.Tracker(ASSISTANT, tmp_path / "beliefs.db") as tracker:
        tracker.observe("ann", MENU)
        assert [path.stat().st_mode & 0o777 for path in tmp_path.iterdir()] == [0o600] * 3


def test_too_old_an_sqlite_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 7, 17))
    with pytest.raises(um.StoreError, match=r"SQLite 3\.24"):
        um.Tracker(ASSISTANT, tmp_path / "beliefs.db")
