"""Seeded random networks with copies and waits, on which inference is exact, and logs for them.

A network is a few strands of variables, which only the user's unchanging variables tie together.
"""

import numpy as np
from oracle import Unrolled, marginal
from random_networks import random_logs, some

KEYS = {"skill": ["s0", "s1", "s2"], "topic": ["t0", "t1"]}
LIFETIMES = [
    {"lasts": "user", "per": "skill"},
    {"lasts": "user", "per": "topic"},
    {"lasts": "session", "per": "skill"},
    {"lasts": "session"},
    {"lasts": "user"},
]


def random_copies_network(seed, copies=True, wait=None):
    """With no `copies`, there are only sessions and a user. `wait` is by default left to chance."""
    random = np.random.default_rng([seed, 3])
    variables = {key: {"role": "input", "states": states} for key, states in KEYS.items()}
    sparse = random.random() < 0.25

    def table(given, size):
        numbers = random.gamma(0.8, size=[*(len(variables[k]["states"]) for k in given), size])
        numbers += 0.01
        if sparse:
            numbers *= (random.random(numbers.shape) > 0.2) | (
                numbers == numbers.max(-1, keepdims=True)
            )
        return (numbers / numbers.sum(-1, keepdims=True)).tolist()

    def add(name, role, parents, size=None, **keys):
        size = size or int(random.choice([2, 2, 3]))
        states = [f"s{state}" for state in range(size)]
        variables[name] = {"role": role, "states": states, "parents": parents} | keys
        variables[name]["table"] = table(parents, size)
        return name

    lifelong = []
    for number in range(random.choice([0, 1, 1, 2])):
        lifelong.append(add(f"vl{number}", "profile", some(random, lifelong, 1), lasts="user"))
    chosen = [int(random.integers(3)), *random.permutation(5)[: random.integers(3)].tolist()]
    free_keys, strands = list(KEYS), []
    for number in dict.fromkeys(chosen if copies else [3, 4][: random.integers(1, 3)]):
        lifetime, strand = LIFETIMES[number], []
        # An empty key is summed out, so it would tie two strands that both had it as a parent.
        shared = lifelong + [key for key in free_keys if key == lifetime.get("per")]
        free_keys = [key for key in free_keys if key not in shared]
        for turn in range(random.integers(1, 3)):
            parents = some(random, shared, 2) + some(random, strand, 1)
            strand.append(add(f"v{number}{turn}", "goal", parents, **lifetime))
        sign = add(f"a{number}", "action", [strand[-1], *some(random, shared, 2)])
        unchanging = lifelong if lifetime["lasts"] == "user" or "per" not in lifetime else []
        for keys in (variables[name] for name in strand):
            if previous := some(random, [*strand, *strand, sign, *unchanging], 2):
                keys["previous"] = previous = list(dict.fromkeys(previous))
                keys["transition"] = table(previous + keys["parents"], len(keys["states"]))
            keys |= {"keep": float(random.uniform(0.3, 0.99))} if random.random() < 0.3 else {}
            keys |= {"half_life": float(random.uniform(5, 100))} if random.random() < 0.4 else {}
            keys |= {"steps_on": [sign]} if random.random() < 0.1 else {}
        strands.append((strand, shared))
    strand, shared = strands[random.integers(len(strands))]
    parents = [strand[0], *some(random, lifelong, 1)]
    rows = random.uniform(0.3, 3, [*(len(variables[k]["states"]) for k in parents), 2]).tolist()
    variables["x"] = {"role": "cue", "kind": "gaussian", "parents": parents, "table": rows}
    if random.random() < 0.4 if wait is None else wait:
        strand, shared = strands[random.integers(len(strands))]
        parents = some(random, strand, 1) + some(random, shared, 1)
        if random.random() < 0.4:
            parents = [add("vleaving", "context", parents)]
        add("wait", "cue", parents, 3, derive="wait", bins=[2, 30])
    order = map(str, random.permutation(list(variables)))
    network = {"variables": {name: variables[name] for name in order}}
    return network | ({"session_gap": 50} if random.random() < 0.25 else {})


def random_copies_logs(network, seed, users=1, events=7, possible=True, new=("new", "newer")):
    """Each user's events, in overlapping sessions. Keys are sometimes empty or `new`."""
    random, variables = np.random.default_rng([seed, 4]), network["variables"]
    modelled = {k: v for k, v in variables.items() if k not in KEYS and "derive" not in v}
    odd = {key: [None, *new] * (random.random() < 0.5) for key in KEYS}
    logs, outliers = [], seed % 5 == 0
    for drawn in random_logs({"variables": modelled}, seed, users, events, True, False, outliers):
        logs.append(log := [])
        for event in drawn:
            values = {key: states * 2 + odd[key] for key, states in KEYS.items()}
            log.append(event | {k: each[random.integers(len(each))] for k, each in values.items()})
            if possible and marginal(Unrolled(network, log).upto(None)) == -np.inf:
                log.pop()
    return [log for log in logs if log]
