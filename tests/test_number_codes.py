"""States that are numbers are found however a file writes those numbers."""

import numpy as np
import pandas as pd
import pytest
from helpers import network_of

import usermodel as um
from usermodel.model.names import Names

GOAL = {"role": "goal", "states": ["a", "b"], "table": [0.5, 0.5]}
CODE = {
    "role": "cue",
    "parents": ["goal"],
    "states": ["1", "2", "2.5", "rest"],
    "otherwise": "rest",
}
NETWORK = network_of(goal=GOAL, code=CODE | {"table": [[0.6, 0.1, 0.2, 0.1], [0.2, 0.4, 0.3, 0.1]]})


@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}])
def test_codes_with_a_gap_among_them_keep_their_states_in_a_file(options, tmp_path):
    log = pd.DataFrame({"user": range(4), "code": [1, 2, np.nan, 2.5]})
    log.to_csv(tmp_path / "log.csv", index=False, **options)
    found = um.replay(NETWORK, tmp_path / "log.csv")
    assert list(found["goal:a"]) == pytest.approx([0.75, 0.2, 0.5, 0.4])


@pytest.mark.parametrize(
    ("value", "state"),
    [("1,0", "1"), ("1.00", "1"), ("-0,0", "0"), ("0,125", "0.125"), ("1,2", "1,2")]
    + [(each, None) for each in ("1,000", "1.000", "1,234", "3.10", "1,0,0")],
)
def test_only_what_is_surely_the_same_number_matches(value, state):
    names = Names(["0", "1", "0.125", "1.234", "3.1", "1.2", "1,2"])
    assert names.find(value) == names.exact.get(state)
