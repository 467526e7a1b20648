"""Whether a visit to a shop has ended after 300 s of silence, as a live tracker judges it.

Usage: python benchmarks/silence.py DATA, where DATA/logs has yoochoose.csv.gz.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Report
from prediction import score

import usermodel as um

SILENCE = 300  # seconds
WAIT = {"role": "cue", "derive": "wait", "bins": [10, 60, 300], "parents": ["leaving"]}
LEAVING = {"role": "context", "states": ["no", "yes"]}
CHAIN = LEAVING | {"lasts": "session", "previous": ["leaving"]}
BY_CLICKS = {
    "clicks": {"role": "input", "derive": {"count": "*"}, "bins": [1, 2, 3, 5, 9]},
    "leaving": LEAVING | {"parents": ["clicks"], "known": "afterwards"},
    "wait": WAIT,
}


def log_loss(variables, train, test):
    """Over the test clicks that a silence follows, each judged before any later one is seen."""
    tracker = um.Tracker(um.fit(um.Network.from_dict({"variables": variables}), train))
    silent = ~(-test.groupby("user")["time"].diff(-1) < SILENCE)
    chances = []
    for user, time, truth, asked in zip(
        test["user"], test["time"], test["leaving"], silent, strict=True
    ):
        tracker.observe(user, {"leaving": None}, time=time)
        if asked:
            chances.append(tracker.belief(user, at=time + SILENCE)["leaving"][truth])
    return -np.log(np.maximum(chances, 1e-15)).mean()


if __name__ == "__main__":
    report = Report(f"YooChoose: whether a visit has ended after {SILENCE} s of silence")
    log = pd.read_csv(Path(sys.argv[1]) / "logs" / "yoochoose.csv.gz")
    log = log.sort_values("time", kind="stable")
    log["leaving"] = np.where(log.duplicated("user", keep="last"), "no", "yes")
    sides = log[log["test"] == 0], log[log["test"] == 1]
    for work, variables in {
        "Log-loss, a chain and a wait": {"leaving": CHAIN, "wait": WAIT},
        "Log-loss, the clicks so far and a wait": BY_CLICKS,
    }.items():
        score(report, work, log_loss(variables, *sides), 0.40, 0.387)
    for work, variables in {
        "For comparison, the chain alone": {"leaving": CHAIN},
        "For comparison, the wait alone": {"leaving": LEAVING, "wait": WAIT},
    }.items():
        print(f"  {work:<40} {log_loss(variables, *sides):.4f}")
    report.finish()
