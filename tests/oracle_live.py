"""The oracle, for moments that are no events: told facts, and questions about a later time."""

from copy import deepcopy
from itertools import pairwise

import numpy as np
from oracle import Unrolled


class Held(Unrolled):
    """Nothing steps at an entry that is `held`, which closes no wait and has none of its own.

    If the last entry is `silent`, the open waits are known to last beyond its time.
    """

    def __init__(self, network, entries):
        network = deepcopy(network)
        for keys in network["variables"].values():
            if "lasts" in keys:
                keys.setdefault("steps_on", ["tick"])
        network["variables"]["tick"] = {"role": "input", "states": ["on"]}
        super().__init__(network, [e | {"tick": None if e.get("held") else "on"} for e in entries])

    def value(self, name, now):
        keys, entry, last = self.variables[name], self.events[now], self.events[-1]
        if keys.get("derive") != "wait":
            return super().value(name, now)
        later = [each["time"] for each in self.events[now + 1 :] if not each.get("held")]
        if entry.get("held") or not (later or last.get("silent")):
            return None
        if later:
            return sum(later[0] - entry["time"] >= edge for edge in keys["bins"])
        passed, bins = last["time"] - entry["time"], pairwise([0, *keys["bins"]])
        return [float(np.interp(passed, edges, [1, 0])) for edges in bins] + [1.0]


def copy_at(network, entries, name, value, at=None):
    """One copy of a variable after these entries, in the latest session."""
    last, key = entries[-1], network["variables"][name]["per"]
    probe = {"time": last["time"] if at is None else at, "session": last.get("session"), key: value}
    oracle = Held(network, [*entries, probe | {"held": True, "silent": at is not None}])
    return oracle.posterior([(len(entries), name)])
