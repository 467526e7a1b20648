"""Faults that users of other libraries met, against answers computed over the full joint."""

import numpy as np
import pandas as pd
import pytest
from helpers import CASES, as_frame, read_case

import usermodel as um


@pytest.mark.parametrize("users", [1, 11])
@pytest.mark.parametrize("mode", ["filter", "smooth"])
@pytest.mark.parametrize("name", CASES)
def test_case(name, mode, users):
    case = read_case(name)
    one = as_frame(case["events"])
    log = pd.concat([one.assign(user=user) for user in range(users)])
    beliefs = um.replay(um.Network.from_dict(case["network"]), log, mode=mode)
    for column, expected in (case[mode] | {"log_likelihood": case["log_likelihood"]}).items():
        np.testing.assert_allclose(beliefs[column], expected * users, rtol=0, atol=1e-9)
