"""Small things that several test files share."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import usermodel as um

CASES = {path.stem: path for path in sorted((Path(__file__).parent / "cases").glob("*.json"))}


def read_case(name):
    return json.loads(CASES[name].read_text())


def as_frame(events):
    """Events as a log, with each mapping of soft evidence spread over columns."""
    rows = []
    for event in events:
        row = {key: value for key, value in event.items() if not isinstance(value, dict)}
        for name, value in event.items():
            if isinstance(value, dict):
                row |= {f"{name}:{state}": likelihood for state, likelihood in value.items()}
        rows.append(row)
    return pd.DataFrame(rows)


def network_of(**variables):
    return um.Network.from_dict({"variables": variables})


MOOD = {
    "role": "affect",
    "states": ["calm", "tense"],
    "table": [0.6, 0.4],
    "lasts": "user",
    "previous": ["mood"],
    "transition": [[0.7, 0.3], [0.2, 0.8]],
}
SIGN = {"role": "cue", "states": ["a", "b"], "parents": ["mood"], "table": [[0.9, 0.1], [0.3, 0.7]]}


def assert_same_fit(found, expected):
    np.testing.assert_allclose(found.training.curve, expected.training.curve, rtol=1e-9)
    for name, variable in expected.variables.items():
        assert (found[name].states, found[name].bins, found[name].weight) == (
            variable.states,
            variable.bins,
            variable.weight,
        )
        np.testing.assert_allclose(found[name].table, variable.table, atol=1e-9)
