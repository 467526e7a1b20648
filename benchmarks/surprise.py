"""Whether surprise finds what does not fit, and how often the tracker's alarm is false.

Usage: python benchmarks/surprise.py DATA, where DATA/logs has star.csv.gz and assist09.csv.gz.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from real_logs import dialogue_log
from sklearn.metrics import roc_auc_score

import usermodel as um
from usermodel.views.digest import worst_stretches

ALARM = 4  # which is false at most once in 10 ** ALARM events
LONG = 10  # words
FEWEST_ANSWERS = 60


def with_planted(log, random):
    """In every other dialogue, a long turn after the second gives way to one of another goal."""
    log = log.sort_values("time", kind="stable").reset_index(drop=True)
    is_long = log["text"].str.split().str.len() >= LONG
    places = is_long & (log.groupby("session").cumcount() >= 2)
    chosen = log[places].groupby("session").sample(1, random_state=random).index[::2]
    donors = log[is_long]
    texts = [random.choice(donors["text"][donors["goal"] != goal]) for goal in log["goal"][chosen]]
    log.loc[chosen, "text"] = texts
    return log.assign(planted=log.index.isin(chosen), compared=places)


def alarms(network, log):
    """Whether each user's alarm was ever raised."""
    tracker, raised = um.Tracker(network), dict.fromkeys(log["user"], False)
    for row in log.to_dict("records"):
        tracker.observe(row["user"], row)
        raised[row["user"]] |= tracker.surprise(row["user"]) > ALARM
    return np.array(list(raised.values()))


def false_alarms(what, network, log):
    """Whether they keep to the bound."""
    raised = alarms(network, log)
    most = np.minimum(log.groupby("user").size() / 10**ALARM, 1).sum()
    print(
        f"  {what}: {raised.sum()} of {len(raised)} raise the alarm in {len(log):,} events "
        f"(at most {most:.1f} are expected to)"
    )
    return raised.sum() <= most + 2 * np.sqrt(most)


def dialogues(train, test):
    network = um.fit(um.load("dialogue"), train)
    planted = with_planted(test, np.random.default_rng(0))
    found = um.replay(network, planted, hide="goal", surprise=True)
    compared, truth = planted["compared"], planted["planted"]
    scores = {"surprise": found["event:surprise"], "-log-likelihood": -found["log_likelihood"]}
    aucs = {name: roc_auc_score(truth[compared], each[compared]) for name, each in scores.items()}
    print(f"STAR: {truth.sum()} turns planted among {compared.sum():,} long ones")
    for name, each in scores.items():
        everywhere = roc_auc_score(truth, each)
        print(f"  {name}: AUC {aucs[name]:.3f}; against turns of any length {everywhere:.3f}")
    _, sessions = np.unique(planted["session"], return_inverse=True)
    ranks = worst_stretches(sessions, found["event:surprise"].to_numpy(), sessions.max() + 1)
    odd = np.bincount(sessions, truth) > 0
    print(f"  the report's order of sessions: AUC {roc_auc_score(odd, ranks):.3f}")

    test = test.sort_values("time", kind="stable")
    found = um.replay(network, test, hide="goal", surprise=True)
    _, sessions = np.unique(test["session"], return_inverse=True)
    ranks = worst_stretches(sessions, found["event:surprise"].to_numpy(), sessions.max() + 1)
    lengths = test["text"].str.split().str.len().groupby(sessions).mean()
    correlation = np.corrcoef(ranks, lengths)[0, 1]
    before = np.corrcoef(-found["log_likelihood"].groupby(sessions).mean(), lengths)[0, 1]
    print(
        f"  correlation of a session's surprise with its texts' mean length: {correlation:.2f}; "
        f"of its mean -log-likelihood: {before:.2f}"
    )
    print(
        f"  turns with a surprise over 3: {(found['event:surprise'] > 3).mean():.2%} (5% at most)"
    )
    calm = false_alarms("users", network, test[["user", "session", "time", "text"]])
    return aucs["surprise"] >= 0.95 and abs(correlation) < 0.3 and calm


def students(train, test):
    network, met = um.fit(um.load("tutor"), train), True
    simulated = um.simulate(network, users=300, events=200, seed=0)
    for name, log in (("assist09", test), ("Simulated students", simulated)):
        print(name)
        log = log[["user", "skill", "item", "correct"]].astype({"correct": int})
        met &= false_alarms("healthy", network, log)
        answers = log.groupby("user")["correct"].transform("size")
        share = (log.groupby("user").cumcount() / answers)[answers >= FEWEST_ANSWERS]
        log = log[answers >= FEWEST_ANSWERS]
        for when, since in (("throughout", 0), ("from halfway", 0.5)):
            raised = alarms(network, log.assign(correct=log["correct"] ^ (share >= since)))
            print(
                f"  inverted {when}: {raised.sum()} of the {len(raised)} with {FEWEST_ANSWERS} "
                f"answers or more ({raised.mean():.0%})"
            )
            met &= raised.mean() >= 0.6
    return met


if __name__ == "__main__":
    data = Path(sys.argv[1])
    star = dialogue_log(data, "star")
    met = dialogues(star[star["user"] % 5 != 0], star[star["user"] % 5 == 0])
    answers = pd.read_csv(data / "logs" / "assist09.csv.gz")
    held_out = answers.pop("test") == 1
    met &= students(answers[~held_out], answers[held_out])
    print("met" if met else "MISSED")
    raise SystemExit(not met)
