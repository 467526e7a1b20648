"""Knowledge tracing: a small network with a copy for each skill, and logs drawn in plain NumPy."""

import numpy as np
import pandas as pd

import usermodel as um

SKILLS = ["add", "mul", "sub"]
FIRST, LEARN, RIGHT = [0.2, 0.5, 0.7], [0.3, 0.1, 0.2], [[0.2, 0.1, 0.3], [0.9, 0.8, 0.95]]


def written(skills=SKILLS, known=None, more=None, **keys):
    """The network with numbers that differ by skill."""
    variables = {
        "skill": {"role": "input", "states": skills},
        "known": {"role": "profile", "states": ["no", "yes"], "lasts": "user", "per": "skill"},
        "correct": {"role": "action", "states": [0, 1], "parents": ["known", "skill"]},
    }
    variables["known"] |= {
        "parents": ["skill"],
        "previous": ["known"],
        "table": [[1 - p, p] for p in FIRST],
        "transition": [[[1 - p, p] for p in LEARN], [[0.02, 0.98]] * 3],
    } | (known or {})
    variables["correct"]["table"] = [[[1 - p, p] for p in row] for row in RIGHT]
    return um.Network.from_dict({"variables": variables | (more or {})} | keys)


def unwritten(by_skill=False, known=None, correct=None, more=None, **keys):
    own = ["skill"] * by_skill
    variables = {
        "skill": {"role": "input"},
        "known": {"role": "profile", "states": ["no", "yes"], "lasts": "user", "per": "skill"}
        | ({"parents": own, "previous": ["known"]} if known is None else known),
        "correct": {"role": "action", "states": [0, 1]}
        | ({"parents": ["known", *own]} if correct is None else correct),
    }
    return um.Network.from_dict({"variables": variables | (more or {})} | keys)


def drawn(users=200, events=30, first=(0.3,) * 5, learn=0.15, seed=0, shares=None, half_life=None):
    """Students who guess right 20% of the time, and slip 10%. `known` holds the truth."""
    random, first = np.random.default_rng(seed), np.array(first)
    skills = random.choice(len(first), (users, events), p=shares)
    state, everyone = random.random((users, len(first))) < first, np.arange(users)
    known, last = np.empty((users, events), bool), np.zeros(state.shape)
    for now, skill in enumerate(skills.T):
        if half_life:
            lost = random.random(users) > 0.5 ** ((10 * now - last[everyone, skill]) / half_life)
            state[everyone[lost], skill[lost]] = (random.random(users) < first[skill])[lost]
        known[:, now], last[everyone, skill] = state[everyone, skill], 10 * now
        state[everyone, skill] |= random.random(users) < learn
    right = random.random(known.shape) < np.where(known, 0.9, 0.2)
    columns = {"user": everyone.repeat(events), "time": np.tile(10 * np.arange(events), users)}
    columns |= {"skill": skills.ravel(), "correct": right.ravel().astype(int)}
    return pd.DataFrame(columns | {"known": np.where(known, "yes", "no").ravel()})


def listed_log(users, most=3, seed=0):
    """Twelve random events a user, each of which names up to `most` skills."""
    random, rows = np.random.default_rng(seed), 12 * users
    skills = [random.permutation(SKILLS)[: random.integers(most) + 1].tolist() for _ in range(rows)]
    log = pd.DataFrame({"user": np.tile(range(users), 12), "time": range(rows), "skill": skills})
    return log.assign(correct=random.integers(2, size=rows), hint=random.integers(2, size=rows))
