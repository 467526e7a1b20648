"""What a newcomer waits for, in a fresh clone. Each step is a process of its own."""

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


def seconds(words, folder):
    start = time.perf_counter()
    subprocess.run(words, cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


if __name__ == "__main__":
    report = Report(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        seconds(["git", "clone", Path(__file__).parent.parent.absolute(), "."], folder)
        for step, words in (
            ("installing", ["make", ".venv/base"]),
            ("a first belief, compiling", BELIEF),
            ("a first belief, compiled", BELIEF),
            ("a small replay, compiling the rest", REPLAY),
            ("a small replay, compiled", REPLAY),
        ):
            print(f"  {step:<36} {seconds(words, folder):5.2f} s", flush=True)
        (helping,) = in_turn(lambda: seconds([".venv/bin/usermodel", "--help"], folder))
    report.ratio("usermodel --help", f"{helping:.2f} s, under 0.5", 0.5 / helping, 1, 1)
    report.finish()
