"""Slow, obvious answers, straight from the definition of the network file.

It unrolls one user's events into a factor for each variable at each event, in logs, and shares no
code with the package. Tables must be written as nested lists, and coefficients as mappings.
"""

import math
from collections import defaultdict
from functools import reduce

import numpy as np
from oracle_inputs import seconds, session_links, spelt_out, with_past, with_tables
from scipy import stats


def log(numbers):
    with np.errstate(divide="ignore"):
        return np.log(np.asarray(numbers, float))


def logsumexp(logs, axis=None):
    return np.logaddexp.reduce(logs, axis=axis)  # SciPy's is far slower on so few numbers


def times(first, second):
    nodes = list(dict.fromkeys(first[0] + second[0]))

    def spread(factor):
        own, numbers = factor
        moved = numbers.transpose([own.index(node) for node in nodes if node in own])
        return moved[tuple(slice(None) if node in own else None for node in nodes)]

    return nodes, spread(first) + spread(second)


def enumerate_joint(factors, keep, combine=logsumexp):
    """Multiply out the whole joint, then sum it."""
    nodes, joint = reduce(times, factors, ([], np.zeros(())))
    joint = combine(joint, axis=tuple(i for i, node in enumerate(nodes) if node not in keep))
    joint = joint if keep else np.reshape(joint, ())
    return np.transpose(joint, [[n for n in nodes if n in keep].index(node) for node in keep])


def marginal(factors, keep=(), combine=logsumexp):
    """The same as `enumerate_joint`, summing a node at a time so that longer logs fit."""
    near = defaultdict(set)
    for nodes, _ in factors:
        for node in nodes:
            near[node].update(nodes)
    others = sorted(set(near) - set(keep))
    while others:
        others.remove(node := min(others, key=lambda other: len(near[other])))
        nodes, joint = reduce(times, [factor for factor in factors if node in factor[0]])
        summed = ([n for n in nodes if n != node], np.asarray(combine(joint, nodes.index(node))))
        factors = [factor for factor in factors if node not in factor[0]] + [summed]
        for other in summed[0]:
            near[other] = near[other].union(nodes) - {node}
    return enumerate_joint(factors, keep, combine)


class Unrolled:
    """With `predicting`, the last event has only its inputs."""

    def __init__(self, network, events, hide=(), predicting=False):
        self.variables, self.events = spelt_out(network["variables"]), events
        self.hide = hide
        self.values = with_past(network, events, hide)
        for name, keys in self.variables.items():
            if predicting and keys["role"] != "input":
                self.values[-1][name] = None
        self.needed = {
            name
            for keys in self.variables.values()
            for name in keys.get("parents", []) + keys.get("previous", [])
        }
        self.factors, self.rules = [], {}
        seen, links = {}, session_links(network, events)
        self.waits = [name for name, keys in self.variables.items() if keys.get("derive") == "wait"]
        self.waited = []  # each event's factors for its waits, which count from the next one
        for now in range(len(events)):
            self.factors.append(list(self.waited[-1]) if now else [])
            self.waited.append([])
            for name, keys in self.variables.items():
                if keys["role"] == "input":
                    self.factors[-1] += self.stand_in(name, now) if name in self.needed else []
                    continue
                then = self.follows(keys, now, links)
                last = seen.get((then, name))
                value = self.value(name, now)
                seen[now, name] = value if isinstance(value, int) else last
                into = self.waited if name in self.waits else self.factors
                into[-1] += self.family(name, now, then, value, last)

    def follows(self, keys, now, links):
        """The previous event of a variable's lifetime; with `per`, that names the same copy."""
        if keys.get("lasts", "event") == "event":
            return None
        then = (now - 1 if now else None) if keys["lasts"] == "user" else links[now]
        if "per" not in keys:
            return then
        copy = self.copy(keys["per"], now)
        while then is not None and (copy is None or self.copy(keys["per"], then) != copy):
            then = (then - 1 if then else None) if keys["lasts"] == "user" else links[then]
        return then

    def copy(self, key, now):
        return None if key in self.hide else self.events[now].get(key)

    def gap(self, then, now):
        return self.events[now].get("time", 0) - self.events[then].get("time", 0)

    def value(self, name, now):
        keys, value = self.variables[name], self.values[now][name]
        if "states" not in keys:
            return None if value is None else float(value)
        if isinstance(value, dict):
            return [value[state] for state in keys["states"]]
        if value is None:
            return None
        return keys["states"].index(value if value in keys["states"] else keys["otherwise"])

    def is_leaf(self, name):
        keys = self.variables[name]
        return name not in self.needed and "lasts" not in keys and keys["role"] in ("action", "cue")

    def stand_in(self, name, now):
        """An input that is a parent has its value for certain, or else its shares."""
        size, value = len(self.variables[name]["states"]), self.value(name, now)
        shares = self.variables[name].get("shares", [1 / size] * size)
        return [([(now, name)], log(shares if value is None else np.eye(size)[value]))]

    def keys_at(self, name, now):
        keys = self.variables[name]
        return with_tables(self.variables, name, self.values[now]) if "effects" in keys else keys

    def family(self, name, now, then, value, last):
        keys = self.keys_at(name, now)
        parents = [(now, parent) for parent in keys.get("parents", [])]
        if "states" not in keys:
            return (
                [] if value is None else [(parents, keys.get("weight", 1) * density(keys, value))]
            )
        table, size = np.array(keys["table"], float), len(keys["states"])
        evidence = np.ones(size) if value is None else value
        evidence = np.eye(size)[value] if isinstance(value, int) else np.array(evidence)
        if self.is_leaf(name):
            total = table @ evidence
            with np.errstate(invalid="ignore"):
                given = log(np.nan_to_num(table * evidence / total[..., None]))
            return [(parents, keys.get("weight", 1) * log(total)), ([*parents, (now, name)], given)]
        w, previous, transition = 0.0, [], table
        if then is not None:
            steps = "steps_on" not in keys or any(
                self.values[now][other] is not None for other in keys["steps_on"]
            )
            fading = 0.5 ** (self.gap(then, now) / seconds(keys.get("half_life", math.inf)))
            w = fading * (keys.get("keep", 1) if steps else 1)
            if steps and "transition" in keys:
                previous, transition = keys["previous"], np.array(keys["transition"], float)
            else:
                previous, transition = [name], np.eye(size).reshape(size, *[1] * len(parents), size)
                if w == 1 and isinstance(value, int) and last not in (None, value):
                    w = 0.0
        nodes = [*((then, other) for other in previous), *parents, (now, name)]
        self.rules[now, name] = nodes, w * transition, (1 - w) * table
        return [(nodes, log(w * transition + (1 - w) * table)), ([(now, name)], log(evidence))]

    def upto(self, count):
        return [factor for factors in self.factors[:count] for factor in factors]

    def open_wait(self, name, now):
        """A wait's factors at its own event, before anything is known of it."""
        return self.family(name, now, None, None, None)

    def posterior(self, nodes, count=None):
        latest = len(self.events[:count]) - 1
        still_open = [each for name in self.waits for each in self.open_wait(name, latest)]
        logs = marginal(self.upto(count) + still_open, nodes)
        return np.exp(logs - logsumexp(logs))

    def beliefs(self, name, smooth):
        count = len(self.events)
        return np.array(
            [self.posterior([(now, name)], None if smooth else now + 1) for now in range(count)]
        )

    def log_likelihoods(self):
        return np.diff([0, *(marginal(self.upto(now + 1)) for now in range(len(self.events)))])

    def best(self, chosen=None):
        """The log-probability of the best path, among those with the chosen states by node.

        Inputs are summed out first.
        """
        leaves = {name for name in self.variables if self.is_leaf(name)}
        factors = [f for f in self.upto(None) if leaves.isdisjoint(node[1] for node in f[0])]
        nodes = {node for own, _ in factors for node in own}
        for node in sorted(each for each in nodes if self.variables[each[1]]["role"] == "input"):
            own, joint = reduce(times, [factor for factor in factors if node in factor[0]])
            summed = [n for n in own if n != node], np.asarray(logsumexp(joint, own.index(node)))
            factors = [factor for factor in factors if node not in factor[0]] + [summed]
        for (now, name), state in (chosen or {}).items():
            states = self.variables[name]["states"]
            factors.append(([(now, name)], log([each == state for each in states])))
        return marginal(factors, combine=np.max)


def density(keys, value):
    def as_lists(table):
        if isinstance(table, dict | list):
            return [
                as_lists(each) for each in (table.values() if isinstance(table, dict) else table)
            ]
        return table

    table = np.array(as_lists(keys["table"]), float)
    if keys["kind"] == "poisson":
        return np.asarray(stats.poisson.logpmf(value, table[..., 0]))
    if keys["kind"] == "lognormal":
        return np.asarray(
            stats.lognorm.logpdf(1 + value, table[..., 1], scale=np.exp(table[..., 0]))
        )
    return np.asarray(stats.norm.logpdf(value, table[..., 0], table[..., 1]))
