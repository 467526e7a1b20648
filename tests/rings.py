"""Rings of coupled binary variables, whose joint belief doubles with each."""

import usermodel as um


def ring(length, **keys):
    """Each variable follows itself and its neighbour, and has a noisy sensor."""
    transition = [[[0.9, 0.1], [0.6, 0.4]], [[0.4, 0.6], [0.1, 0.9]]]
    variables = {}
    for at in range(length):
        previous = [f"x{at}", f"x{(at - 1) % length}"]
        variables[f"x{at}"] = {"role": "context", "states": 2, "lasts": "user", "table": [0.5, 0.5]}
        variables[f"x{at}"] |= {"previous": previous, "transition": transition}
        sensor = {"role": "cue", "states": 2, "table": [[0.8, 0.2], [0.2, 0.8]]}
        variables[f"y{at}"] = sensor | {"parents": [f"x{at}"]}
    return um.Network.from_dict({"variables": variables} | keys)


def sensed(network, users, events):
    return um.simulate(network, users, events, seed=1).filter(regex="^(user|y)")
