"""Seeded random networks in which sessions or copies depend on a user who changes, and logs."""

import numpy as np
from oracle import Unrolled


def drifting_network(seed, change, per=False):
    """`level` changes at about `change` of the events, by the means that the seed picks.

    `mood` changes quickly, but the goal does not depend on it. `per` gives the goal copies.
    """
    random = np.random.default_rng([seed, 5])
    sizes = dict(zip(("level", "goal"), random.integers(2, 4, 2).tolist(), strict=True))
    sizes |= {"mood": 2, "action": 4, "sign": 3}

    def table(*names):
        *given, own = (sizes[name] for name in names)
        return random.dirichlet(np.full(own, 0.7), given)

    def variable(name, role, *parents, **keys):
        states = [f"s{state}" for state in range(sizes[name])]
        written = {"parents": list(parents), "table": table(*parents, name).tolist()}
        return {"role": role, "states": states} | written | keys

    level = variable("level", "profile", lasts="user")
    moves = (1 - change) * np.eye(sizes["level"]) + change * table("level", "level")
    if seed % 4 == 3:
        rows = [dict(zip(level["states"], row, strict=True)) for row in np.log(moves).tolist()]
        weights = {"previous level": dict(zip(level["states"], rows, strict=True))}
        level = {key: level[key] for key in ("role", "states", "lasts")}
        level |= {"effects": [{"previous": "level"}], "coefficients": weights}
    else:
        level |= [
            {"keep": 1 - change},
            {"previous": ["level"], "transition": moves.tolist()},
            {"half_life": float(10 * np.log(2) / change)},
        ][seed % 4]
    lifetime = {"lasts": "user", "per": "skill"} if per else {"lasts": "session"}
    variables = {
        "level": level,
        "mood": variable("mood", "affect", "level", lasts="user", keep=0.5),
        "goal": variable("goal", "goal", "level", **lifetime),
        "action": variable("action", "action", "level", "goal"),
        "sign": variable("sign", "cue", "level", "mood"),
    }
    if not per:
        return {"variables": variables}
    skill = {"role": "input", "states": ["k0", "k1", "k2"]}
    return {"approximate": [["level", "mood", "goal"]], "variables": variables | {"skill": skill}}


def drifting_log(network, seed, events):
    """Drawn from the network, ten seconds apart, in three sessions or skills at random."""
    random, log = np.random.default_rng([seed, 6]), []
    for now in range(events):
        turn = int(random.integers(3))
        log.append({"user": "ann", "time": 10.0 * now})
        log[-1] |= {"skill": f"k{turn}"} if "skill" in network["variables"] else {"session": turn}
        shown = ["action", "sign"] + ["level"] * (seed % 8 > 3 and now == events // 2)
        joint = Unrolled(network, log).posterior([(now, name) for name in shown])
        drawn = np.unravel_index(random.choice(joint.size, p=joint.ravel()), joint.shape)
        log[-1] |= {name: f"s{state}" for name, state in zip(shown, drawn, strict=True)}
    return log
