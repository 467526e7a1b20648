"""The ready networks and `init`'s draft on three public logs, beside scikit-learn.

Usage: python benchmarks/prediction.py DATA, where DATA/logs has star.csv.gz, yoochoose.csv.gz and
wikispeedia.csv.gz.
"""

import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Report
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import usermodel as um
from usermodel.engine import ExpectedCounts
from usermodel.events.columns.encode import encode
from usermodel.events.columns.reader import Reader


def timed(call, *arguments):
    start = time.perf_counter()
    return call(*arguments), time.perf_counter() - start


def score(report, work, value, least, aim):
    """A figure beside its targets. Lower is better if the aim is the lower of them."""
    sign = np.sign(aim - least)
    met = sign * value >= sign * least
    report.missed += not met
    verdict = "aim met" if sign * value >= sign * aim else "met" if met else "MISSED"
    print(f"  {work:<40} {value:.4f}  (target {least}, aim {aim}: {verdict})", flush=True)


def features_of(network, log):
    """The features of the action's terms, other than `same`, as a sparse matrix."""
    counts = ExpectedCounts(network, encode(network, Reader(network, log)))
    events, columns, amounts = [], [], []
    for examples in counts.under(network).parts["action", "effects"]:
        offsets, rows, sizes, _, same = examples.features
        events.append(np.repeat(examples.rows, np.diff(offsets))[same < 0])
        columns.append(rows[same < 0])
        amounts.append(sizes[same < 0])
    places = (np.concatenate(each, dtype=np.int32) for each in (events, columns))
    return sparse.csr_array((np.concatenate(amounts), tuple(places)))


def star(report, logs):
    log = pd.read_csv(logs / "star.csv.gz", usecols=["user", "session", "time", "action"])
    test = (log["user"] % 5 == 0).to_numpy()
    um.fit(um.load("next_action"), log[:6000], iterations=1)  # loads the kernels
    fitted, seconds = timed(um.fit, um.load("next_action"), log[~test])
    scores = um.evaluate(fitted, log[test])
    score(report, f"STAR, log-loss (accuracy {scores.accuracy:.3f})", scores.log_loss, 1.059, 1.0)

    features, actions = features_of(fitted, log), log["action"].to_numpy(str)
    with warnings.catch_warnings(action="ignore"):  # it stops at its default of 100 iterations
        peer, theirs = timed(LogisticRegression().fit, features[~test], actions[~test])
    own = actions[test, None] == peer.classes_
    loss = -np.log(peer.predict_proba(features[test])[own]).mean()
    detail = f"{seconds:.1f} s; scikit-learn {theirs:.1f} s, log-loss {loss:.3f}"
    report.ratio("Fitting STAR", detail, theirs / seconds, 1, 5)


def yoochoose(report, logs):
    log = pd.read_csv(logs / "yoochoose.csv.gz")
    test = log.pop("test") == 1
    fitted, seconds = timed(um.fit, um.load("next_item"), log[~test])
    found = um.replay(fitted, log[test], predict="action", top=20)
    lists = found[[f"predicted:action:top{rank}" for rank in range(1, 21)]].to_numpy(str)
    hits = (lists == log[test]["action"].to_numpy(str)[:, None])[log[test]["user"].duplicated()]
    score(report, f"YooChoose, hit rate (fit in {seconds:.1f} s)", hits.sum(1).mean(), 0.70, 0.73)
    score(report, "YooChoose, reciprocal rank", (hits / np.arange(1, 21)).sum(1).mean(), 0.38, 0.4)


def wikispeedia(report, logs):
    log = pd.read_csv(logs / "wikispeedia.csv.gz")
    test = log.pop("test") == 1
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "draft.yaml").write_text(um.draft(log[~test], "goal"), "utf-8")
        fitted, seconds = timed(um.fit, um.load(path), log[~test])
    scores = um.evaluate(fitted, log[test])
    work = f"Wikispeedia (accuracy {scores.accuracy:.3f}, {seconds:.1f} s)"
    score(report, work, scores.log_loss, 1.81, 1.76)


if __name__ == "__main__":
    report = Report("Predictions, with default settings")
    for each in (yoochoose, wikispeedia, star):
        each(report, Path(sys.argv[1]) / "logs")
    report.finish()
