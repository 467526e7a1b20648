"""Hand-written networks with inputs, a past, effects and a mixture."""

import numpy as np
from helpers import network_of

GOAL = {
    "role": "goal",
    "states": ["x", "y"],
    "lasts": "session",
    "effects": [{"previous": "goal"}, "price"],
    "coefficients": {"previous goal": {"x": {"x": 2}, "y": {"y": 2}}, "price": {"x": 0.3}},
}
INPUTS = {
    "item": {"role": "input", "states": ["i", "j"], "shares": [0.3, 0.7]},
    "price": {"role": "input", "kind": "number", "centre": [10], "spread": [2]},
    "before": {"role": "input", "derive": {"lag": 1, "of": "action"}},
    "lately": {"role": "input", "derive": {"recent": "action", "keep": 0.8}},
}
ACTION = {
    "role": "action",
    "states": ["a", "b", "c"],
    "effects": ["goal", "item", "before", {"same": "lately"}],
    "coefficients": {
        "goal": {"x": {"a": 1}},
        "item": {"i": {"b": 1}, "j": {"c": 0.5}},
        "before": {"a": {"b": 0.5}},
        "same lately": 0.4,
    },
}
CUES = {
    "errors": {
        "role": "cue",
        "derive": {"count": {"action": "a"}, "within": "60s"},
        "bins": [2],
        "parents": ["goal"],
        "table": [[0.7, 0.3], [0.4, 0.6]],
    },
    "waited": {"role": "input", "derive": {"lag": 1, "of": "dwell"}},
    "dwell": {
        "role": "cue",
        "kind": "gaussian",
        "effects": ["goal", "action", "waited"],
        "coefficients": {"goal": {"x": 2}, "action": {"b": -1}, "waited": 0.3},
        "sd": 0.5,
    },
    "clicks": {"role": "cue", "kind": "poisson", "parents": ["item"], "table": [[1], [4]]},
}
ACTIONS_ONLY = network_of(**INPUTS, goal=GOAL, action=ACTION)
SHOP = network_of(**INPUTS, goal=GOAL, action=ACTION, **CUES)


def catalogue(size):
    """A click is by overall shares, or a recent item again, or the next or third after the last."""
    items = np.arange(size)
    follows = np.sort(np.column_stack([items + 1, items + 3]) % size)
    pairs = {
        ":overall": {"starts": [0, size], "columns": items, "values": 1.0 + items % 7},
        "last": {
            "starts": 2 * np.arange(size + 1),
            "columns": follows.ravel(),
            "values": np.tile([3.0, 1.0], size),
        },
    }
    return network_of(
        last={"role": "input", "derive": {"lag": 1, "of": "item"}},
        lately={"role": "input", "derive": {"recent": "item", "keep": 0.7}},
        item={
            "role": "action",
            "states": [f"p{item}" for item in items],
            "mixture": ["last", {"same": "lately"}],
            "pairs": pairs,
            "shares": np.tile([0.2, 0.5, 0.3], (4, 1)),
        },
    )
