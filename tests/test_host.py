"""A host keeps its signal handlers and its warnings, and a signal leaves no files behind."""

import os
import signal
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

import usermodel as um
from usermodel import progress
from usermodel.caught_warnings import caught_warnings
from usermodel.scratch import scratch_folder
from usermodel.threads import spread
from usermodel.workers import run_all

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals")

JOB = """
import faulthandler, os, signal, sys, threading, time
from usermodel.scratch import scratch_folder, uninterrupted
from usermodel.whole_files import whole_file, whole_folder

def job(wait=lambda: (print(flush=True), time.sleep(60))):
    with scratch_folder(".") as scratch, whole_file("old") as file, whole_folder("new") as folder:
        for path in (scratch / "part", file, folder / "part"):
            path.write_text("partial")
        wait()
        assert (scratch / "part").exists()
"""


def start(folder, *words):
    (folder / "old").write_text("precious")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([sys.executable, *words], cwd=folder, **pipes)


def contents(folder):
    return {path.name: path.is_file() and path.read_text() for path in folder.iterdir()}


@posix
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
@pytest.mark.parametrize(
    ("host", "code"),
    [
        ("job()", None),
        ("threading.Thread(target=job).start()", None),
        ("signal.signal(signal.{}, lambda *_: sys.exit(7)); job()", 7),
        ("signal.signal(signal.{}, lambda *_: os._exit(8)); job()", 8),
    ],
)
def test_a_signal_leaves_nothing_behind(tmp_path, name, host, code):
    default = f"signal.signal(signal.{name}, signal.SIG_DFL)\n"  # the tests may run under nohup
    process = start(tmp_path, "-c", JOB + default + host.format(name))
    process.stdout.readline()
    assert len(contents(tmp_path)) == 4
    process.send_signal(signal.Signals[name])
    assert process.communicate()[1] == b""
    assert process.returncode == (code or -signal.Signals[name])
    assert contents(tmp_path) == {"old": "precious"}


@posix
@pytest.mark.parametrize(
    "host",
    [
        "signal.signal(15, signal.SIG_IGN); job(lambda: signal.raise_signal(15))",
        "faulthandler.register(15); job(lambda: signal.raise_signal(15)); signal.raise_signal(15)",
        "job(lambda: os.wait() if os.fork() else signal.raise_signal(15))",
    ],
    ids=["ignored", "handled in C", "sent to a forked child"],
)
def test_a_signal_that_does_not_end_the_host_does_not_end_the_job(tmp_path, host):
    process = start(tmp_path, "-c", JOB + host)
    process.communicate()
    assert process.returncode == 0
    assert contents(tmp_path) == {"old": "partial", "new": False}


@posix
def test_a_signal_waits_for_a_step_that_must_be_whole(tmp_path):
    step = "with scratch_folder('.'), uninterrupted(): signal.raise_signal(15); os.mkdir('done')"
    process = start(tmp_path, "-c", JOB + step)
    process.communicate()
    assert process.returncode == -signal.SIGTERM
    assert contents(tmp_path).keys() == {"old", "done"}


@posix
def test_the_command_removes_its_copy_of_standard_input(tmp_path):
    process = start(tmp_path, "-m", "usermodel", "replay", "assistant", "-", "--scratch", ".")
    while len(contents(tmp_path)) == 1:
        assert process.poll() is None
        time.sleep(0.02)
    process.terminate()
    assert process.wait() == -signal.SIGTERM
    process.communicate()
    assert contents(tmp_path) == {"old": "precious"}


def test_handlers_are_put_back():
    before = signal.getsignal(signal.SIGTERM)
    with scratch_folder(), scratch_folder():
        pass
    assert signal.getsignal(signal.SIGTERM) == before


def test_threads_that_overlap_catch_only_their_own_warnings():
    first_in, second_in, host_warned, first_out = (threading.Event() for _ in range(4))

    def catch(text, entered, leave):
        with caught_warnings(UserWarning) as caught:
            entered.set()
            leave.wait()
            warnings.warn(text, stacklevel=1)
        return list(map(str, caught))

    with pytest.warns(UserWarning) as shown, ThreadPoolExecutor(2) as pool:
        before = list(warnings.filters), warnings.showwarning
        first = pool.submit(catch, "first", first_in, host_warned)
        first_in.wait()
        second = pool.submit(catch, "second", second_in, first_out)
        second_in.wait()
        warnings.warn("during", stacklevel=1)
        host_warned.set()
        caught = first.result()
        first_out.set()
        assert (caught, second.result()) == (["first"], ["second"])
        assert (warnings.filters, warnings.showwarning) == before
        warnings.warn("after", stacklevel=1)
    assert [str(each.message) for each in shown] == ["during", "after"]


def test_warnings_of_helping_threads_are_caught_too():
    both = threading.Barrier(2)
    with caught_warnings() as caught:
        list(spread(lambda text: (both.wait(), warnings.warn(text, stacklevel=1)), "ab", 2))
    assert sorted(map(str, caught)) == ["a", "b"]


def _warn_after(seconds):
    time.sleep(seconds)
    warnings.warn(f"waited {seconds}", um.LogWarning, stacklevel=1)


def test_warnings_are_shown_after_a_cluster_of_threads():
    from distributed import Client

    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        Client(
            processes=False, protocol="tcp://", n_workers=1, threads_per_worker=3, **options
        ) as client,
        pytest.warns(um.LogWarning) as shown,
    ):
        run_all(_warn_after, [0.1, 0.2, 0.3], client)
        _warn_after(0)
    heard = [str(each.message).split()[-1] for each in shown if each.category is um.LogWarning]
    assert heard == ["0.1", "0.2", "0.3", "0"]


def test_progress_bars_that_overlap_put_standard_error_back(monkeypatch):
    monkeypatch.setattr(stream := sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr(progress, "_PATIENCE", -1)
    bars = [progress.Progress(title) for title in "ab"]
    for bar in bars:
        bar(0.5)
    assert sys.stderr is not stream
    for bar in bars:
        bar.__exit__()
    assert sys.stderr is stream
