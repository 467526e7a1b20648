"""Random networks with every kind of input and past, and logs for them, for the tracker's tests."""

import numpy as np
import pandas as pd

import usermodel as um

ACTIONS, ITEMS, WORDS = ["a", "b", "c"], ["i", "j", "k"], ["red", "big", "old"]
INPUTS = ("item", "device", "price", "title", "place")


def network_with_inputs(seed, session_gap="200s", **changes):
    """Even seeds have a lasting profile. The seed also decides which pasts are the user's."""
    random = np.random.default_rng(seed)

    def weights(*shape):
        return random.normal(size=shape).tolist()

    def table(*shape):
        return random.dirichlet(np.ones(shape[-1]), shape[:-1]).tolist()

    def past(role="input", **rule):
        over = random.choice(["session", "user"]) if seed % 4 != 3 else "session"
        return {"role": role, "derive": rule | {"over": str(over)}}

    profile, inner = seed % 2 == 0, seed % 3 == 0
    variables = {
        "item": {"role": "input", "states": ITEMS},
        "device": {"role": "input", "states": ["desk", "phone"], "shares": [0.3, 0.7]},
        "price": {"role": "input", "kind": "number"},
        "title": {"role": "input", "kind": "words", "vocabulary": WORDS},
        "place": {"role": "input", "kind": "vector", "dimensions": 2},
        "before": past(lag=1, of="action") | {"missing": "start"},
        "paid": past(lag=2, of="price"),
        "entry": past(first="item"),
        "lately": past(recent="action", keep=0.8, half_life="100s"),
        "viewed": past(recent="item", size=2),
        "chosen": past(lag=2, of="item", steps_on=["item"]),
        "liked": past(recent="action", keep=0.9, steps_on=["action"]),
        "again": past(repeats="action", size=3),
        "so_far": past(count="*") | {"bins": [1, 3]},
        "errors": past("cue", count={"action": "a"}, within="60s")
        | {"bins": [2], "parents": ["goal"], "table": table(2, 2)},
        "goal": {
            "role": "goal",
            "states": ["x", "y"],
            "lasts": "session",
            "half_life": "300s",
            "effects": [{"previous": "goal"}, "price", "viewed", [{"previous": "goal"}, "item"]],
            "coefficients": {
                "previous goal": weights(2, 2),
                "price": weights(2),
                "viewed": weights(3, 2),
                "previous goal, item": weights(2, 3, 2),
            },
        },
        "action": {
            "role": "action",
            "states": ACTIONS,
            "effects": ["goal", "item", "before", {"same": "lately"}, "title", "place", "entry"],
            "coefficients": {
                "goal": weights(2, 3),
                "item": weights(3, 3),
                "before": weights(4, 3),
                "same lately": 0.7,
                "title": weights(3, 3),
                "place": weights(2, 3),
                "entry": weights(3, 3),
            },
        },
        "dwell": {
            "role": "cue",
            "kind": "gaussian",
            "effects": ["goal", "paid", "again", "so_far", "chosen", "liked"],
            "coefficients": {
                "goal": weights(2),
                "paid": 0.4,
                "again": -0.3,
                "so_far": weights(3),
                "chosen": weights(3),
                "liked": weights(3),
            },
        },
    }
    if profile:
        variables["skill"] = {
            "role": "profile",
            "states": ["low", "high"],
            "lasts": "user",
            "table": table(2),
        }
        variables["action"]["effects"].append(["skill", "item"])
        variables["action"]["coefficients"]["skill, item"] = weights(2, 3, 3)
    if inner:
        variables["rush"] = {
            "role": "context",
            "states": ["no", "yes"],
            "effects": ["goal", "lately"],
            "coefficients": {"goal": weights(2, 2), "lately": weights(3, 2)},
        }
        parents = ["rush", "device", "so_far"]
        variables["slip"] = {"role": "cue", "states": 2, "parents": parents}
        variables["slip"]["table"] = table(2, 2, 3, 2)
    return um.Network.from_dict({"session_gap": session_gap, "variables": variables | changes})


def events_with_inputs(seed, count=40, users=("ann", "bob"), sessions=("s", "t")):
    """Rows in order of time, with overlapping sessions, long pauses, and empty and new values."""
    random, time, rows = np.random.default_rng(seed), 1e9, []
    for _ in range(count):
        time += float(random.choice([1, 5, 20, 250], p=[0.4, 0.3, 0.25, 0.05]))
        values = {
            "action": str(random.choice(ACTIONS)),
            "item": str(random.choice([*ITEMS, "new"])),
            "device": str(random.choice(["desk", "phone"])),
            "price": random.normal(),
            "title": " ".join(random.choice([*WORDS, "odd"], 2)),
            "place": random.normal(size=2).tolist(),
            "dwell": random.normal(),
            "slip": str(random.integers(2)),
        }
        keys = {"user": str(random.choice(users)), "session": str(random.choice(sessions))}
        kept = {name: each if random.random() < 0.85 else None for name, each in values.items()}
        rows.append(keys | {"time": time} | kept)
    return rows


def inputs_of(row):
    return {name: row[name] for name in INPUTS if row[name] is not None}


def catalogue(items, seed=0, clicks=600):
    """The ready network `next_item`, fitted to walks among some items, and its log."""
    random = np.random.default_rng(seed)
    walk = np.cumsum(random.choice([0, 1, 1, 2, -1], clicks)) % items
    log = pd.DataFrame({"user": np.arange(clicks) // 12, "action": [f"p{n}" for n in walk]})
    return um.fit(um.load("next_item"), log), log
