"""The oracle's inputs, past and effects. Each value is worked out afresh from the whole history."""

import math
import re
from itertools import pairwise, product

import numpy as np


def seconds(duration):
    units = {"s": 1, "m": 60, "h": 3600, "d": 86400}
    return float(duration[:-1]) * units[duration[-1]] if isinstance(duration, str) else duration


def source_of(rule):
    named = next(rule[key] for key in ("of", "first", "recent", "count", "repeats") if key in rule)
    return next(iter(named)) if isinstance(named, dict) else named


def factors_of(term):
    """Pairs of a way, such as "previous" or "", and a variable."""
    listed = term if isinstance(term, list) else [term]
    return [next(iter(each.items())) if isinstance(each, dict) else ("", each) for each in listed]


def name_of(term):
    return ", ".join(f"{way} {name}".strip() for way, name in factors_of(term)) or "intercept"


def spelt_out(variables):
    """With the states that a lag takes from its source, and the arcs that terms amount to."""

    def states(name):
        keys = variables[name]
        rule = keys.get("derive", {})
        if "states" in keys or not {"lag", "first"} & set(rule):
            return keys.get("states")
        inherited = states(source_of(rule))
        return inherited and ([keys["missing"]] if "missing" in keys else []) + inherited

    found = {}
    for name, keys in variables.items():
        found[name] = keys | ({"states": states(name)} if states(name) else {})
        named = dict.fromkeys(each for term in keys.get("effects", []) for each in factors_of(term))
        for key, way in (("parents", ""), ("previous", "previous")):
            if arcs := [n for w, n in named if w == way and variables[n]["role"] != "input"]:
                found[name][key] = arcs
    return found


def session_links(network, events):
    """Each event's previous one in its session, or None."""
    longest, last_of, links = seconds(network.get("session_gap", math.inf)), {}, []
    for now, event in enumerate(events):
        before = last_of.get(event.get("session"))
        idle = before is not None and event.get("time", 0) - events[before].get("time", 0) > longest
        links.append(None if idle else before)
        last_of[event.get("session")] = now
    return links


def with_past(network, events, hide=()):
    """The events with their derived and binned values. What is hidden is None."""
    variables, links = spelt_out(network["variables"]), session_links(network, events)

    def is_hidden(name):
        rule = variables.get(name, {}).get("derive")
        return name in hide or bool(isinstance(rule, dict) and is_hidden(source_of(rule)))

    def earlier(now, over):
        before = (now - 1 if now else None) if over == "user" else links[now]
        return [] if before is None else [*earlier(before, over), before]

    def plain(name, now):
        """What the past holds of a variable. Soft evidence is no value."""
        found = "an event" if name == "*" else value(name, now)
        return None if isinstance(found, dict) else found

    def steps(rule, now):
        carried = (n not in hide and value(n, now) is not None for n in rule.get("steps_on", []))
        return "steps_on" not in rule or any(carried)

    def value(name, now):
        keys, found = variables[name], events[now].get(name)
        if keys.get("derive") == "wait":
            later = events[now + 1 : now + 2]
            found = later[0]["time"] - events[now]["time"] if later else None
        elif rule := keys.get("derive"):
            if keys["role"] != "input" and not steps(rule, now):
                return None
            sees_now = keys["role"] != "input" and "lag" not in rule
            seen = earlier(now, rule.get("over")) + [now] * sees_now
            seen = [then for then in seen if steps(rule, then)]
            history = [(events[then].get("time", 0), plain(source_of(rule), then)) for then in seen]
            found = derived(rule, history, events[now].get("time", 0))
        if found is not None and "bins" in keys:
            return keys["states"][sum(found >= edge for edge in keys["bins"])]
        if found is None:
            return keys.get("missing")
        is_new = keys["role"] == "input" and "states" in keys and found not in keys["states"]
        return keys.get("otherwise") if is_new else found

    return [
        event | {name: None if is_hidden(name) else value(name, now) for name in variables}
        for now, event in enumerate(events)
    ]


def derived(rule, history, now):
    """From the times and values that the rule sees, oldest first."""
    values = [value for _, value in history]
    if "lag" in rule:
        return values[-rule["lag"]] if len(values) >= rule["lag"] else None
    if "first" in rule:
        return next((value for value in values if value is not None), None)
    if "repeats" in rule:
        *before, latest = values[-rule.get("size", 20) - 1 :] or [None]
        return 0 if latest is None else before.count(latest)
    if "recent" in rule:
        return fading_counts(rule, history, now)
    within, written = seconds(rule.get("within", math.inf)), rule["count"]
    inside = [value for time, value in history if value is not None and now - time < within]
    if isinstance(written, dict):
        inside = [value for value in inside if value in written[source_of(rule)]]
    return min(len(inside), rule.get("size", math.inf))


def fading_counts(rule, history, now):
    keep, half_life = rule.get("keep", 1), seconds(rule.get("half_life", math.inf))

    def count(turns, turn, time):
        return sum(keep ** (turn - t) * 0.5 ** ((time - history[t][0]) / half_life) for t in turns)

    turns_of = {}
    for turn, (time, value) in enumerate(history):
        if value is not None:
            if value not in turns_of and len(turns_of) == rule.get("size", 32):
                del turns_of[min((count(t, turn, time), v) for v, t in turns_of.items())[1]]
            turns_of.setdefault(value, []).append(turn)
    cap, last = rule.get("cap", math.inf), len(history) - 1
    return {value: min(count(turns, last, now), cap) for value, turns in turns_of.items()}


def amounts(keys, value):
    """How much of each level an input has. A number's one level is None."""
    if value is None or isinstance(value, dict):
        return value or {}
    if keys.get("kind") == "words":
        words = re.findall(r"\w+", value.casefold())
        return dict.fromkeys([*words, *map(" ".join, pairwise(words))], 1.0)
    if isinstance(value, str):
        return {value: 1.0}
    numbers = (np.array(value, float) - keys.get("centre", 0)) / keys.get("spread", 1)
    if keys.get("kind") == "vector":
        return {str(place): number for place, number in enumerate(numbers)}
    return {None: numbers.item()}


def sum_of_effects(variables, name, event, given, state):
    """For a `state` of a variable, or None for a number. `given` has the modelled factors' states.

    A term that names a modelled factor which is not given has no part.
    """
    keys, total = variables[name], 0.0
    for term in ([], *keys["effects"]):
        bags, scale, own = [], 1.0, [state]
        for way, other in factors_of(term):
            if way == "same":
                scale, own = amounts(variables[other], event[other]).get(state, 0.0), []
            elif variables[other]["role"] == "input":
                bags.append(amounts(variables[other], event[other]))
            else:
                bags.append({given[way, other]: 1.0} if (way, other) in given else {})
        for chosen in product(*(bag.items() for bag in bags)):
            weight = keys["coefficients"].get(name_of(term), {})
            for level in [level for level, _ in chosen] + own:
                weight = weight if level is None else weight.get(level, {})
            total += scale * math.prod(amount for _, amount in chosen) * (weight or 0.0)
    return total


def with_tables(variables, name, event):
    """A variable's keys, with the tables that its effects amount to at an event."""
    keys = variables[name]

    def row(given):
        if "states" in keys:
            odds = np.exp(
                [sum_of_effects(variables, name, event, given, s) for s in keys["states"]]
            )
            return odds / odds.sum()
        total = sum_of_effects(variables, name, event, given, None)
        return [math.exp(total)] if keys["kind"] == "poisson" else [total, keys.get("sd", 1.0)]

    def table(axes):
        states = [variables[other]["states"] for _, other in axes]
        rows = [row(dict(zip(axes, joint, strict=True))) for joint in product(*states)]
        return np.reshape(rows, [*map(len, states), -1]).tolist()

    parents = [("", other) for other in keys.get("parents", [])]
    previous = [("previous", other) for other in keys.get("previous", [])]
    transition = {"transition": table(previous + parents)} if previous else {}
    return keys | {"table": table(parents)} | transition
