"""Seeded random networks and logs that use every key of the network file."""

import numpy as np
from oracle import Unrolled, marginal


def some(random, names, most):
    count = random.integers(0, min(most, len(names)) + 1)
    return [str(name) for name in random.permutation(names)[:count]]


def random_network(seed, overlapping=False):
    """With `overlapping`, nothing that lasts a user changes, so overlapping sessions are exact."""
    random = np.random.default_rng(seed)
    names = [f"v{number}" for number in range(random.integers(1, 5))]
    sizes = {name: int(random.choice([2, 2, 3, 5])) for name in [*names, "a", "b"]}
    sparse = random.random() < 0.3

    def table(given, name):
        numbers = random.gamma(0.8, size=[sizes[each] for each in [*given, name]]) + 0.01
        if sparse:
            numbers *= (random.random(numbers.shape) > 0.25) | (
                numbers == numbers.max(-1)[..., None]
            )
        return (numbers / numbers.sum(-1, keepdims=True)).tolist()

    def discrete(name, role, parents):
        states = [f"s{state}" for state in range(sizes[name])]
        return {"role": role, "states": states, "parents": parents, "table": table(parents, name)}

    variables = {}
    for number, name in enumerate(names):
        role = str(random.choice(["goal", "profile", "context", "action"]))
        variables[name] = keys = discrete(name, role, some(random, names[:number], 2))
        if random.random() < 0.8:
            keys["lasts"] = str(random.choice(["session", "user"]))
    changes = {
        name: "lasts" in keys
        and random.random() < 0.7
        and not (overlapping and keys["lasts"] == "user")
        for name, keys in variables.items()
    }
    for name in (name for name in names if changes[name]):
        keys = variables[name]
        allowed = [
            other
            for other in names
            if keys["lasts"] == "user"
            or variables[other].get("lasts") != "user"
            or not changes[other]
        ]
        previous = (
            some(random, allowed, 2) if random.random() < 0.5 else [name] * (random.random() < 0.5)
        )
        if previous:
            keys |= {"previous": previous, "transition": table(previous + keys["parents"], name)}
        if random.random() < 0.4:
            keys["keep"] = float(random.uniform(0.3, 0.99))
        if random.random() < 0.4:
            keys["half_life"] = float(random.uniform(5, 100))
        if random.random() < 0.15:
            keys["steps_on"] = [str(random.choice(["a", "x"]))]
    for name in "ab":
        variables[name] = discrete(name, "cue", some(random, names, 2) or names[-1:])
    if random.random() < 0.4:
        variables["b"]["weight"] = float(random.uniform(0.2, 1.5))
    parents, kind = some(random, names, 2), str(random.choice(["gaussian", "lognormal", "poisson"]))
    shape = [sizes[parent] for parent in parents] + [1 if kind == "poisson" else 2]
    rows = random.uniform(0.3, 3, shape).tolist()
    variables["x"] = {"role": "cue", "kind": kind, "parents": parents, "table": rows}
    network = {
        "variables": {str(name): variables[name] for name in random.permutation(list(variables))}
    }
    return network | ({"session_gap": 50} if random.random() < 0.2 else {})


def random_logs(network, seed, users=1, events=6, overlapping=False, possible=True, outliers=False):
    """Each user's events. Variables are seen never, sometimes or always, and some softly."""
    random, variables = np.random.default_rng(seed + 1), network["variables"]
    shares = {
        name: random.choice([0, 0, 0.3, 0.8, 1] if name[0] == "v" else [0.7, 1])
        for name in variables
    }
    soft = {name for name in variables if random.random() < 0.15}

    def value(name):
        keys = variables[name]
        if random.random() >= shares[name]:
            return None
        if "states" not in keys:
            far = 400 if outliers and random.random() < 0.3 else 1
            return float(
                far * (random.poisson(2) if keys["kind"] == "poisson" else random.uniform(0, 4))
            )
        if name in soft and random.random() < 0.5:
            return {state: float(random.uniform(0, 3)) for state in keys["states"]}
        return str(random.choice(keys["states"]))

    logs = []
    for user in range(users):
        log, time, session = [], 1000.0, 0
        for _ in range(random.integers(max(1, events - 3), events + 1)):
            time += float(random.choice([0, 3, 20, 60]))
            session = int(random.integers(3) if overlapping else session + (random.random() < 0.3))
            for _ in range(30):
                event = {"user": user, "session": session, "time": time}
                event |= {name: value(name) for name in variables}
                if not possible or marginal(Unrolled(network, [*log, event]).upto(None)) > -np.inf:
                    log.append(event)
                    break
        logs.append(log)
    return [log for log in logs if log]
