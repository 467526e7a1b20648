"""Logs of unusual shapes at two sizes, beside a peer or NumPy by hand, on one core."""

import logging
import sys
from functools import partial

import by_hand
import numpy as np
import odd_logs
from harness import Report, pin_to_one_core

import usermodel as um

# The maker, its smaller size, the modes, and the peer with the most events that it is timed on.
SHAPES = [
    (odd_logs.one_long_user, 100_000, ("smooth", "path"), by_hand.with_hmmlearn, 10**6),
    (odd_logs.one_event_users, 100_000, ("smooth",), by_hand.with_hmmlearn, 10_000),
    (odd_logs.missing_cues, 50_000, ("smooth",), by_hand.summed_cues, 10**6),
    (odd_logs.many_goals, 500, ("filter",), by_hand.row_by_row, 1000),
    (odd_logs.large_vocabulary, 20_000, ("filter",), by_hand.naive_bayes, 10**6),
    (odd_logs.overlapping_sessions, 100_000, ("filter",), by_hand.row_by_row, 50_000),
]
ITERATIONS = 5


def answers(beliefs, mode):
    if mode == "path":
        return beliefs["goal"].astype(int)
    return beliefs.filter(regex=r"^goal:(\d+|top\d:probability)$")


def on_some(work, log, most):
    work(log[:most])
    return min(most / len(log), 1.0)


def replaying(report, network, logs, mode, peer, most):
    def ours(log):
        return um.replay(network, log, mode, hide="goal", targets="goal")

    some = logs[1][:most]
    np.testing.assert_allclose(answers(ours(some), mode), peer(network, some, mode), atol=1e-9)
    theirs = partial(peer, network, mode=mode)
    report.scaled(
        f"replay, {mode}",
        lambda size: ours(logs[size]),
        lambda size: on_some(theirs, logs[size], most),
        peer.__name__,
    )


def observing(report, network, logs):
    """A twentieth of each log, a row at a time, asking for the best goal."""
    rows = {
        k: log[: len(log) // 20].drop(columns="goal").to_dict("records") for k, log in logs.items()
    }

    states = network["goal"].states

    def ours(size):
        tracker = um.Tracker(network)  # to one that had seen them, the rows would all be late
        return [tracker.observe(row["user"], row).best() for row in rows[size]]

    def theirs(size):
        peer = by_hand.Filter(network)
        return [states[peer.observe(row).argmax()] for row in rows[size]]

    assert ours(1) == theirs(1)
    report.scaled(f"observe, {len(rows[10]):,} rows", ours, theirs, "NumPy")

    def one_by_one(size):
        return ours(size) and len(rows[size]) / len(logs[size])

    report.scaled(
        "start_from",
        lambda size: um.Tracker(network).start_from(logs[size], hide="goal"),
        one_by_one,
        "observe",
    )


def fitting(report, network, logs, peer, most):
    """EM without labels; for words, a fit to the labels."""
    if peer is by_hand.naive_bayes:
        text = {"role": "cue", "kind": "words", "parents": ["goal"], "weight": 1}
        blank = um.Network.from_dict({"variables": {"goal": {"role": "goal"}, "text": text}})
        ours, theirs = partial(um.fit, blank), by_hand.fit_naive_bayes
        report.scaled("fit", lambda k: ours(logs[k]), lambda k: theirs(logs[k]), "scikit-learn")
        return
    options = {"hide": "goal", "iterations": ITERATIONS, "tolerance": 0, "restarts": 1}
    name, theirs = "hmmlearn", partial(by_hand.fit_hmmlearn, network, iterations=ITERATIONS)
    if peer is not by_hand.with_hmmlearn:
        name, most = f"{ITERATIONS} replays", 10**6

        def theirs(log):
            for _ in range(ITERATIONS):
                um.replay(network, log, "smooth", hide="goal")

    report.scaled(
        f"fit, {ITERATIONS} iterations",
        lambda size: um.fit(network, logs[size], **options),
        lambda size: on_some(theirs, logs[size], most),
        name,
    )


if __name__ == "__main__":
    pin_to_one_core()
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    report = Report(__doc__)
    for make, events, modes, peer, most in SHAPES:
        if sys.argv[1:] and make.__name__ not in sys.argv:
            continue
        (network, small), (_, large) = make(events), make(10 * events)
        print(f"{make.__name__}: {len(small):,} and {len(large):,} events")
        logs = {1: small, 10: large}
        for mode in modes:
            replaying(report, network, logs, mode, peer, most)
        fitting(report, network, logs, peer, most)
        observing(report, network, logs)
    report.finish()
