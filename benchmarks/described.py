"""Goals that are described only by their names, with 0, 1 and 5 labelled turns for each.

Usage: python benchmarks/described.py DATA, where DATA/logs has star.csv.gz and sgd.csv.gz.
It downloads the encoder, of 90 MB.
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
from real_logs import dialogue_log
from sklearn.linear_model import LogisticRegression

import usermodel as um
from usermodel.events.encoders.encoder import opened
from usermodel.events.encoders.finding import find
from usermodel.model.descriptions import name_in_words

ENCODER = "Xenova/all-MiniLM-L6-v2"
# The log, the goal's `keep`, and the least accuracy with no labels.
TARGETS = [("star", 1.0, 0.82), ("sgd", 0.85, 0.65)]
DRAWS = 3  # of the labelled turns


def network_for(goals, encoder, **memory):
    goal = {"role": "goal", "describe": goals} | memory
    text = {"role": "cue", "kind": "words", "parents": ["goal"], "encoder": encoder}
    return um.Network.from_dict({"variables": {"goal": goal, "text": text}})


def labelled(log, rows):
    return log.assign(goal=log["goal"].where(log.index.isin(rows)))


def timed(call, *given, **options):
    start = time.perf_counter()
    return call(*given, **options), time.perf_counter() - start


def split(log):
    return sorted(log["goal"].unique()), log[log["user"] % 5 != 0], log[log["user"] % 5 == 0]


def curve(name, keep, least):
    goals, train, test = split(dialogue_log(Path(sys.argv[1]), name))
    unlabelled = labelled(train, [])
    encoded, light = (
        network_for(goals, each, lasts="session", keep=keep) for each in (ENCODER, "none")
    )
    um.fetch_encoders(encoded)
    first, seconds = timed(um.fit, encoded, unlabelled)
    print(f"{name}: {len(train):,} turns fitted in {seconds:.0f} s;", end=" ")
    print(f"light in {timed(um.fit, light, unlabelled)[1]:.1f} s")
    for form, network in (("encoder", first), ("light", first.with_encoder(None))):
        tracker, some = um.Tracker(network), test.drop_duplicates("text")["text"][-1000:]
        live = np.median([timed(tracker.observe, "ann", {"text": text})[1] for text in some])
        seconds = timed(um.replay, network, test, hide="goal")[1]
        print(f"  {form}: {live * 1e3:.2f} ms a live turn; {len(test) / seconds:,.0f}/s in replay")

    def scores(rows):
        fitted = um.fit(encoded, labelled(train, rows))
        forms = fitted, fitted.with_encoder(None), um.fit(light, labelled(train, rows))
        return [(s.accuracy, s.log_loss) for s in (um.evaluate(each, test) for each in forms)]

    def show(title, draws):
        found = np.mean([scores(rows) for rows in draws], axis=0)
        print(f"  {title}:", " | ".join(f"{accuracy:.3f}, {loss:.2f}" for accuracy, loss in found))
        return found[:, 0]

    print("  accuracy and log-loss with the encoder | dropped after the fit | never used")
    shuffled = [train.sample(frac=1, random_state=seed) for seed in range(DRAWS)]
    found = [show("no labels", [[]])]
    for count in (1, 5):
        found.append(
            show(f"{count} a goal", [s.groupby("goal").head(count).index for s in shuffled])
        )
    found.append(show("all labels", [train.index]))
    count = 3 * len(goals)
    show(f"{count} at random", [each.index[:count] for each in shuffled])
    show(f"{count} suggested", [um.suggest_labels(first, unlabelled, count=count).index])
    met = found[0][0] >= least and all(each[0] >= each[2] for each in found)
    print(f"  at least {least}, and never worse than with no encoder: {'met' if met else 'MISSED'}")
    return met


def mostly(goal, log):
    """The rows of this goal, and a quarter as many of the others."""
    own = log["goal"] == goal
    return log.loc[[*log.index[own], *log[~own].sample(own.sum() // 4, random_state=0).index]]


def single_questions():
    """SGD's turns that state an intent, beside logistic regression on the same embeddings."""
    log = dialogue_log(Path(sys.argv[1]), "sgd").query("action == 'INFORM_INTENT'")
    goals, train, test = split(log[["user", "text", "goal"]])
    embed, names = opened(find(ENCODER)).embed, [name_in_words(goal) for goal in goals]
    networks, unlabelled = [network_for(goals, e) for e in (ENCODER, "none")], labelled(train, [])
    embed(list(train["text"]))
    first, seconds = timed(um.fit, networks[0], unlabelled)
    print(f"single questions: {len(train):,} fitted in {seconds:.1f} s, once they are encoded")
    print("  accuracy with the encoder | with none | of logistic regression")

    def scores(rows, train, test):
        known = train.loc[rows]
        peer = LogisticRegression(C=100, max_iter=1000)
        peer.fit(embed([*names, *known["text"]]), [*goals, *known["goal"]])
        ours = [um.evaluate(um.fit(each, labelled(train, rows)), test) for each in networks]
        return [each.accuracy for each in ours] + [peer.score(embed([*test["text"]]), test["goal"])]

    def show(title, draws, sides=(train, test)):
        found = np.mean([scores(rows, *sides) for rows in draws], axis=0)
        print(f"  {title}:", " | ".join(f"{each:.3f}" for each in found))
        return found[0] >= found[1]

    shuffled, met = [train.sample(frac=1, random_state=seed) for seed in range(DRAWS)], True
    for count in (0, 1, 5, len(train)):
        met &= show(
            f"up to {count} a goal", [s.groupby("goal").head(count).index for s in shuffled]
        )
    count = 3 * len(goals)
    show(f"{count} at random", [each.index[:count] for each in shuffled])
    show(f"{count} suggested", [um.suggest_labels(first, unlabelled, count=count).index])
    uneven = [mostly(train["goal"].mode()[0], each) for each in (train, test)]
    few = [uneven[0].sample(count, random_state=seed).index for seed in range(DRAWS)]
    show("one goal has 80%, no labels", [[]], uneven)
    return met & show(f"one goal has 80%, {count} at random", few, uneven)


if __name__ == "__main__":
    warnings.filterwarnings(
        "ignore", "The number of unique classes"
    )  # the peer's, with names alone
    results = [*(curve(*each) for each in TARGETS), single_questions()]
    raise SystemExit(not all(results))
