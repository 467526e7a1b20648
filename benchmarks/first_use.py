"""What a newcomer waits for, in a fresh clone. Each step is a process of its own."""

import fcntl
import os
import subprocess
import tempfile
import time
from pathlib import Path

from harness import Report, in_turn

REPLAY = [".venv/bin/usermodel", "replay", "assistant", "examples/editor_log.csv", "-o", "out.csv"]
OBSERVE = """
import usermodel as um
um.Tracker(um.load("assistant")).observe("ann", {"action": "menu", "dwell": 3}).best()
"""
BELIEF = [".venv/bin/python", "-c", OBSERVE]


def seconds(words, folder, **settings):
    environment = {
        name: value for name, value in os.environ.items() if name != "USERMODEL_STAND_IN"
    }
    start = time.perf_counter()
    subprocess.run(words, cwd=folder, check=True, capture_output=True, env=environment | settings)
    return time.perf_counter() - start


def from_empty_cache(words, folder):
    """Also waits until the process that it leaves compiling has finished."""
    with tempfile.TemporaryDirectory() as cache:
        first = seconds(words, folder, NUMBA_CACHE_DIR=cache)
        while not (locks := list(Path(cache).rglob("warming.lock"))):
            time.sleep(0.1)
        time.sleep(0.1)
        with locks[0].open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
        return first, seconds(words, folder, NUMBA_CACHE_DIR=cache)


if __name__ == "__main__":
    report = Report(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        seconds(["git", "clone", Path(__file__).parent.parent.absolute(), "."], folder)
        print(f"  installing: {seconds(['make', '.venv/base'], folder):.0f} s", flush=True)
        numba, helping = in_turn(
            lambda: seconds([".venv/bin/python", "-c", "import numba"], folder),
            lambda: seconds([".venv/bin/usermodel", "--help"], folder),
        )
        report.ratio("usermodel --help", f"{helping:.2f} s, under 0.5", 0.5 / helping, 1, 1)
        first, later = from_empty_cache(BELIEF, folder)
        detail = f"{first:.2f} s, later {later:.2f}; importing numba {numba:.2f}"
        report.ratio("a first belief", detail, numba / first, 0.1, 0.25)
        print("  a small replay: {:.2f} s, later {:.2f}".format(*from_empty_cache(REPLAY, folder)))
        warming = seconds([".venv/bin/usermodel", "warm"], folder, NUMBA_CACHE_DIR=folder)
        print(f"  usermodel warm: {warming:.0f} s")
    report.finish()
