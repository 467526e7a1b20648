"""Simulated logs whose latent states are plain to see, with the networks behind them."""

import numpy as np

import usermodel as um


def rows_of(kind, size, random):
    """Keys of a cue whose rows lie well apart."""
    order = random.permutation(size)
    if kind == "discrete":
        table = np.kron(np.eye(size), [0.5, 0.25, 0.15])[order] + 0.1 / (3 * size)
        return {"states": 3 * size, "table": table}
    if kind == "words":
        table = np.kron(np.eye(size), np.full(10, 0.07))[order] + 0.03 / size
        return {"kind": kind, "table": table, "vocabulary": [f"w{n}" for n in range(10 * size)]}
    table = {
        "gaussian": np.column_stack([6.0 * order, random.uniform(0.6, 1.2, size)]),
        "lognormal": np.column_stack([2.0 + order, np.full(size, 0.15)]),
        "poisson": (1 + 3.0 * order[:, None]) ** 2,
        "noise": np.tile([0.0, 1.0], (size, 1)),
        "spread": np.column_stack([np.zeros(size), 6.0**order]),
    }[kind]
    return {"kind": kind if kind in ("lognormal", "poisson") else "gaussian", "table": table}


def truth_of(kinds, size, lasts, seed, unequal=False, second=None):
    """A latent `state` with a cue of each kind. `second` is how long a second parent lasts."""
    random = np.random.default_rng(seed)
    shares = np.geomspace(1, 0.08 if unequal else 1, size)
    shares /= shares.sum()
    state = {"role": "context", "states": size, "table": shares, "lasts": lasts}
    if lasts == "chain":
        moves = 0.9 * np.eye(size) + 0.1 * shares
        state |= {"lasts": "user", "previous": ["state"], "transition": moves}
    variables = {"state": state}
    if second:
        variables["other"] = {"role": "profile", "states": 2, "table": [0.5, 0.5], "lasts": second}
    for number, kind in enumerate(kinds):
        cue = rows_of(kind, size, random) | {"role": "cue", "parents": ["state"]}
        if second:
            shifted = cue["table"] + [2.5, 0] if kind == "gaussian" else cue["table"][:, ::-1]
            cue |= {"parents": ["other", "state"], "table": np.array([cue["table"], shifted])}
        variables[f"cue{number}"] = cue
    return um.Network.from_dict({"variables": variables})


def blank(network):
    """The network with no numbers."""
    data = network.to_dict()
    for keys in data["variables"].values():
        for key in ("table", "transition", "vocabulary"):
            keys.pop(key, None)
    return um.Network.from_dict(data)


def recovery(fitted, truth, log):
    """The share of the truth's accuracy, averaged over states, that the fit's clusters reach."""
    from scipy.optimize import linear_sum_assignment

    def accuracy(network):
        found = um.replay(network, log, "smooth", hide=truth.reported)["state"].astype(int)
        counts = np.zeros((truth["state"].size,) * 2)
        np.add.at(counts, (log["state"].astype(int), found), 1)
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        return shares[linear_sum_assignment(shares, maximize=True)].mean()

    return accuracy(fitted) / accuracy(truth)
