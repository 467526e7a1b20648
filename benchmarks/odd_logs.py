"""Networks and logs of unusual shapes. Each maker takes a number of events, and has a `goal`."""

import numpy as np
import pandas as pd
from harness import random_table

import usermodel as um


def _chain(random, states, lasts="user"):
    """A goal that tends to stay."""
    stay = 0.8 * np.eye(states) + 0.2 * random_table(random, states, states)
    keys = {"role": "goal", "states": states, "lasts": lasts, "previous": ["goal"]}
    return keys | {"table": random_table(random, states), "transition": stay}


def _leaf(random, states, parents, role="action"):
    keys = {"role": role, "states": states, "parents": list(parents)}
    return keys | {"table": random_table(random, *parents.values(), states)}


def _network(**variables):
    return um.Network.from_dict({"variables": variables})


def _hmm():
    random = np.random.default_rng(0)
    return _network(goal=_chain(random, 8), action=_leaf(random, 30, {"goal": 8}))


def one_long_user(events):
    network = _hmm()
    return network, um.simulate(network, 1, events, hidden=True)


def one_event_users(events):
    network = _hmm()
    log = um.simulate(network, events, 1, hidden=True)
    return network, log.assign(user="visitor-" + log["user"].astype(str))


def missing_cues(events):
    """Twenty categories and twenty numbers, each absent from a third of the events."""
    random = np.random.default_rng(0)
    cues = {f"sign{n}": _leaf(random, 6, {"goal": 8}, "cue") for n in range(20)}
    for number in range(20):
        table = np.column_stack([random.normal(size=8), random.uniform(1, 2, 8)])
        keys = {"role": "cue", "kind": "gaussian", "parents": ["goal"], "table": table}
        cues[f"level{number}"] = keys
    network = _network(goal=_chain(random, 8), **cues)
    log = um.simulate(network, events // 100, 100, hidden=True)
    for name in cues:
        log[name] = log[name].mask(random.random(len(log)) < 1 / 3)
    return network, log


def many_goals(events, goals=100_000):
    random = np.random.default_rng(0)
    goal = {"role": "goal", "states": goals, "lasts": "user", "keep": 0.95}
    goal["table"] = random_table(random, goals)
    network = _network(goal=goal, action=_leaf(random, 50, {"goal": goals}))
    return network, um.simulate(network, events // 50, 50, hidden=True)


def large_vocabulary(events, words=50_000, goals=20):
    """Texts of twelve words, whose frequencies follow Zipf's law in another order for each goal."""
    random = np.random.default_rng(0)
    vocabulary = np.array([f"w{number}" for number in range(words)], object)
    shares = 1 / np.arange(10, words + 10)
    table = np.array([random.permutation(shares / shares.sum()) for _ in range(goals)])
    goal = {"role": "goal", "states": goals, "lasts": "user", "table": np.full(goals, 1 / goals)}
    text = {"role": "cue", "kind": "words", "parents": ["goal"], "weight": 1}
    network = _network(goal=goal, text=text | {"vocabulary": list(vocabulary), "table": table})
    users, drawn = np.arange(events) // 10, np.empty((events, 12), np.int64)
    for state in range(goals):
        rows = users % goals == state
        drawn[rows] = random.choice(words, (rows.sum(), 12), p=table[state])
    texts = list(map(" ".join, vocabulary[drawn]))
    return network, pd.DataFrame(
        {"user": users, "goal": (users % goals).astype(str), "text": texts}
    )


def overlapping_sessions(events):
    """Users of 1,000 events, each of which belongs to any of their 50 sessions."""
    random = np.random.default_rng(0)
    profile = {"role": "profile", "states": 4, "lasts": "user", "table": random_table(random, 4)}
    network = _network(
        profile=profile,
        goal=_chain(random, 8, "session"),
        action=_leaf(random, 30, {"profile": 4, "goal": 8}),
    )
    log = um.simulate(network, events // 1000, 1000, sessions=50, hidden=True)
    times = np.sort(random.uniform(0, 1e5, (len(log) // 20, 20)), axis=1)
    log = log.assign(time=1.7e9 + times.ravel()).drop(columns="profile")
    return network, log.sort_values("time", ignore_index=True)
