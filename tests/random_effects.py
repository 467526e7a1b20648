"""The random networks and logs, grown with inputs, the past and effects."""

import numpy as np
from oracle import Unrolled, marginal
from oracle_inputs import factors_of, name_of, spelt_out
from random_networks import random_logs, random_network, some

WORDS = ["red", "fox", "ran"]
COLUMNS = {
    "item": {"role": "input"},
    "kind": {"role": "input", "states": ["s1", "s0", "other"], "shares": [0.2, 0.5, 0.3]},
    "size": {"role": "input", "bins": [1], "states": ["small", "large"]},
    "price": {"role": "input", "kind": "number", "centre": [1.0], "spread": [2.0]},
    "place": {"role": "input", "kind": "vector", "dimensions": 2},
    "text": {"role": "input", "kind": "words"},
}


def one_of(random, choices):
    return choices[random.integers(len(choices))]


def random_pasts(random):
    """Each rule at least once, on sources that come earlier."""
    variables, sources = {}, ["a", "a", "b", "v0", "kind", "size"]

    def add(name, rule, role="input", **keys):
        over = {"over": "user"} if random.random() < 0.3 else {}
        if name != "burst" and random.random() < 0.15:
            over["steps_on"] = some(random, ["a", "kind"], 2) or ["x"]
        variables[name] = {"role": role, "derive": rule | over, **keys}

    def perhaps(**keys):
        return {key: value for key, value in keys.items() if random.random() < 0.5}

    def count():
        counted = one_of(random, ["*", "x", "b", {"a": ["s0"]}, {"kind": ["s0", "other"]}])
        return {"count": counted} | perhaps(within=one_of(random, [3, "20s", "1m"]))

    def binned():
        return {
            "bins": one_of(random, [[1, 2], [0.5, 2.5], [2, 3]]),
            "states": ["no", "few", "lot"],
        }

    lag = int(random.integers(1, 4))
    add("before", {"lag": lag, "of": one_of(random, sources)}, **perhaps(missing="start"))
    add("opening", {"first": one_of(random, [*sources, "before"])})
    add("paid", one_of(random, [{"lag": 1, "of": "x"}, {"first": "price"}, {"repeats": "a"}]))
    if "repeats" not in variables["paid"]["derive"]:
        variables["paid"] |= {"centre": [2.0], "spread": [300.0]}
    fading = perhaps(keep=0.7, half_life="15s", cap=1.2)
    fading |= perhaps(size=int(random.integers(1, 3))) if "keep" in fading else {}
    add("lately", {"recent": one_of(random, [*sources, "before"])} | fading)
    add("often", count(), **binned())
    tally = count()
    add("tally", tally | (perhaps(size=2) if "within" in tally else {}))
    rules = [count(), count(), {"repeats": one_of(random, sources)} | perhaps(size=2)]
    add("burst", one_of(random, rules), "cue", **binned(), parents=["v0"], table=None)
    if random.random() < 0.5:
        rule = one_of(random, [{"first": "a"}, {"lag": 1, "of": "b"}, {"lag": 1, "of": "burst"}])
        add("echo", rule, "cue", parents=["v0"], table=None)
    return variables


def random_effects_network(seed, overlapping=False):
    """About half of the variables have effects, and some others have an input as a parent."""
    network, random = random_network(seed, overlapping), np.random.default_rng([seed, 1])
    variables = network["variables"] | COLUMNS | random_pasts(random)
    spelt = spelt_out(variables)
    inputs = [name for name, keys in variables.items() if keys["role"] == "input"]
    parents = [name for name in inputs if "states" in spelt[name]]

    def levels(name):
        keys = spelt[name]
        if name == "lately":
            return levels(keys["derive"]["recent"])
        tokens = [*WORDS, "red fox"]
        return {"item": ["s0", "s1", "i2"], "place": ["0", "1"], "text": tokens}.get(
            name, keys.get("states")
        )

    def weights(axes, scale):
        if not axes:
            return float(random.normal(0, scale))
        listed = [level for level in axes[0] if random.random() < 0.8]
        return {level: weights(axes[1:], scale) for level in listed}

    def effects(name):
        keys = variables[name]
        arcs = [{"previous": each} for each in keys.get("previous", [])] + keys["parents"]
        terms = [*arcs, *some(random, inputs, 4)] or ["price"]
        sames = [{"same": each} for each in ("lately", "before", "kind")] * bool(levels(name))
        for _ in range(random.integers(4)):
            term = some(random, inputs, 2) + [arc for arc in arcs if random.random() < 0.5]
            term += [one_of(random, sames)] if sames and random.random() < 0.5 else []
            terms += [[term[at] for at in random.permutation(len(term))]] if term else []
        terms = list({frozenset(factors_of(term)): term for term in terms}.values())
        coefficients = {}
        for term in ([], *terms):
            axes = [levels(other) for way, other in factors_of(term) if way != "same"]
            axes += [levels(name)] * all(way != "same" for way, _ in factors_of(term))
            scale = 0.1 if keys.get("kind") == "poisson" else 0.8
            coefficients[name_of(term)] = weights([axis for axis in axes if axis], scale)
        tabled = ("parents", "previous", "table", "transition")
        kept = {key: value for key, value in keys.items() if key not in tabled}
        sd = {"sd": 1.7} if keys.get("kind") in ("gaussian", "lognormal") else {}
        return kept | sd | {"effects": terms, "coefficients": coefficients}

    def tables(name):
        keys = variables[name] | {"parents": variables[name]["parents"] + some(random, parents, 1)}
        for part, arcs in (("table", []), ("transition", keys.get("previous"))):
            if part in keys:
                shape = [len(levels(each)) for each in arcs + keys["parents"]]
                if levels(name):
                    keys[part] = random.dirichlet(np.ones(len(levels(name))), shape).tolist()
                else:
                    keys[part] = random.uniform(0.3, 3, [*shape, np.shape(keys[part])[-1]]).tolist()
        return keys

    for name in [name for name in variables if name not in inputs]:
        way = random.random()
        if way < 0.55:
            variables[name] = effects(name)
        elif way < 0.85 or variables[name]["table"] is None:
            variables[name] = tables(name)
    order = map(str, random.permutation(list(variables)))
    return network | {"variables": {name: variables[name] for name in order}}


def random_effects_logs(network, seed, users=1, events=6, overlapping=False, outliers=False):
    """Each user's possible events. Inputs are sometimes empty, and sometimes new."""
    random, variables = np.random.default_rng([seed, 2]), network["variables"]
    modelled = {k: v for k, v in variables.items() if k not in COLUMNS and "derive" not in v}
    empty = {name: random.choice([0, 0.3]) for name in COLUMNS}

    def inputs():
        values = {
            "item": one_of(random, ["s0", "s1", "i2", "new"]),
            "kind": one_of(random, COLUMNS["kind"]["states"] * 2 + ["new"] * bool(empty["kind"])),
            "size": float(random.integers(3)),
            "price": float(random.normal(1, 2)),
            "place": random.normal(size=2).tolist(),
            "text": " ".join(random.choice([*WORDS, "Red", "new"], random.integers(1, 5))),
        }
        return {k: None if random.random() < empty[k] else value for k, value in values.items()}

    logs = []
    for drawn in random_logs(
        {"variables": modelled}, seed, users, events, overlapping, False, outliers
    ):
        logs.append(log := [])
        for event in drawn:
            log.append(event | inputs())
            if marginal(Unrolled(network, log).upto(None)) == -np.inf:
                log.pop()
    return [log for log in logs if log]
