"""Groups of users on disk, and on a cluster, give the results of one process in memory."""

import os
import signal
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from helpers import as_frame, assert_same_fit
from random_networks import random_logs, random_network

import usermodel as um
from usermodel.engine.runtime import schedule
from usermodel.events.dataset import Room
from usermodel.events.files import discovery

ASSISTANT = um.load("assistant")
BLANK = um.Network.from_dict(
    {
        "variables": {
            "goal": {"role": "goal", "lasts": "session", "keep": "auto"},
            "action": {"role": "action", "parents": ["goal"]},
            "dwell": {"role": "cue", "bins": 3, "parents": ["goal"]},
            "query": {"role": "cue", "kind": "words", "parents": ["goal"]},
        }
    }
)


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    frame = um.simulate(ASSISTANT, 120, 25, sessions=2, hidden=True).sample(frac=1, random_state=0)
    frame = frame.drop(columns=["mood", "place", "expertise"]).assign(goal=frame["goal"][::3])
    frame.to_parquet(
        path := tmp_path_factory.mktemp("log") / "log.parquet", index=False, row_group_size=500
    )
    return path


@pytest.fixture(scope="module")
def client():
    from distributed import Client

    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with Client(n_workers=2, threads_per_worker=1, **options) as client:
        yield client


@pytest.fixture(params=["disk", "cluster"])
def room(request, monkeypatch, tmp_path):
    monkeypatch.setattr(discovery, "ROWS", 400)
    monkeypatch.setattr(discovery, "_PIECE", 1000)
    (scratch := tmp_path / "scratch").mkdir()
    cluster = request.param == "cluster"
    yield {"scratch": scratch} | (
        {"client": request.getfixturevalue("client")} if cluster else {"memory": "4MB"}
    )
    assert not list(scratch.iterdir())


def test_replay(log, room, tmp_path):
    expected = um.replay(ASSISTANT, log, "smooth")
    pd.testing.assert_frame_equal(um.replay(ASSISTANT, log, "smooth", **room), expected, rtol=1e-9)
    for output in (str(tmp_path / "out.parquet"), f"{tmp_path}/parts/"):
        assert um.replay(ASSISTANT, log, "smooth", output=output, **room) == 3000
        pd.testing.assert_frame_equal(pd.read_parquet(output), expected, rtol=1e-9)


def test_fit_and_evaluate(log, room):
    assert_same_fit(um.fit(BLANK, log, iterations=4, **room), um.fit(BLANK, log, iterations=4))
    found, expected = um.evaluate(BLANK, log, **room), um.evaluate(BLANK, log)
    assert (found.events, found.basis, found.accuracy) == (
        expected.events,
        expected.basis,
        expected.accuracy,
    )
    assert found.log_loss == pytest.approx(expected.log_loss, rel=1e-6)


def test_a_bad_row_is_named_and_nothing_is_written(log, room, tmp_path):
    frame = pd.read_parquet(log)
    frame.loc[2222, "power"] = "steam"
    frame.to_parquet(tmp_path / "bad.parquet", row_group_size=500)
    with pytest.raises(um.LogError, match=r"bad\.parquet, row 2223"):
        um.replay(ASSISTANT, tmp_path / "bad.parquet", output=tmp_path / "out.csv", **room)
    assert {path.name for path in tmp_path.iterdir()} == {"bad.parquet", "scratch"}


def test_a_worker_that_is_killed_midway_changes_nothing(log, client, tmp_path):
    from distributed import WorkerPlugin

    class Killer(WorkerPlugin):
        """Kills its process once, as that finishes its third task and before it can say so."""

        finished = 0

        def __init__(self, mark):
            self.mark = mark

        def transition(self, key, start, finish, **_):
            self.finished += (start, finish) == ("executing", "memory")
            if self.finished == 3 and not self.mark.exists():
                self.mark.touch()
                os.kill(os.getpid(), signal.SIGKILL)

    client.register_plugin(Killer(tmp_path / "first"), name="killer")
    found = um.replay(ASSISTANT, log, "smooth", client=client)
    pd.testing.assert_frame_equal(found, um.replay(ASSISTANT, log, "smooth"), rtol=1e-9)
    client.wait_for_workers(2)
    client.register_plugin(Killer(tmp_path / "second"), name="killer")
    assert_same_fit(
        um.fit(BLANK, log, iterations=4, client=client), um.fit(BLANK, log, iterations=4)
    )
    assert {path.name for path in tmp_path.iterdir()} == {"first", "second"}


@pytest.mark.filterwarnings("ignore::usermodel.LogWarning")
@pytest.mark.parametrize("seed", range(500, 510))
def test_smoothing_by_segments_changes_nothing(seed, monkeypatch):
    data = random_network(seed)
    logs = random_logs(data, seed, 2, 14, overlapping=True, possible=False, outliers=seed % 2)
    network, log = um.Network.from_dict(data), as_frame([event for each in logs for event in each])

    def results():
        options = {"on_impossible": "skip"}
        fitted = um.fit(network, log, iterations=2, **options)
        return [um.replay(network, log, mode, **options) for mode in ("smooth", "path")], fitted

    whole = results()
    monkeypatch.setattr(schedule, "_TAPE", 40)
    cut = results()
    for ours, theirs in zip(cut[0], whole[0], strict=True):
        pd.testing.assert_frame_equal(ours, theirs, rtol=1e-10, atol=1e-12)
    assert_same_fit(cut[1], whole[1])


def test_a_long_user_is_smoothed_within_the_budget(monkeypatch):
    random = np.random.default_rng(0)
    goal = {"role": "goal", "states": 2000, "table": {"*": 1}, "lasts": "user", "keep": 0.9}
    sign = {
        "role": "cue",
        "states": 3,
        "parents": ["goal"],
        "table": random.dirichlet([1] * 3, 2000),
    }
    network = um.Network.from_dict({"variables": {"goal": goal, "sign": sign}})
    log = um.simulate(network, 1, 5000)
    um.replay(network, log[:5], "smooth", targets="sign")
    monkeypatch.setattr(schedule, "_TAPE", 2**19)
    tracemalloc.start()
    um.replay(network, log, "smooth", targets="sign")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6  # all its beliefs would take 80 MB


def test_a_memory_limit_is_read_whole():
    assert Room("2Gi").bytes() == Room("2 GiB").bytes() == Room(2**31).bytes()
    assert Room("1.5GB").bytes() == Room("1500mb").bytes() == Room(1_500_000_000).bytes()
    for memory in ("1,5GB", "2GB x", "0MB"):
        with pytest.raises(um.UserModelError, match="memory cannot be"):
            Room(memory).bytes()
