"""What a context's few labels may change, and what they may not."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax

import usermodel as um
from usermodel.engine import Evidence
from usermodel.learning.adaptation import corrections, default_method
from usermodel.learning.adaptation.tunable_leaves import Tuning


def test_corrections_are_a_penalised_regression_with_an_offset(monkeypatch):
    monkeypatch.setattr(corrections, "_STEPS", 5000)
    random, names = np.random.default_rng(0), ["a", "b", "c", "d"]
    cue = {"role": "cue", "bins": [1, 2, 3], "parents": ["label"], "table": [[0.25] * 4] * 3}
    label = {"role": "affect", "states": ["x", "y", "z"], "table": [0.5, 0.25, 0.25]}
    network = um.Network.from_dict({"variables": {"label": label} | dict.fromkeys(names, cue)})
    codes, labels = random.integers(0, 4, (60, 4), np.int32), np.full(60, -1, np.int32)
    labels[:12] = random.integers(0, 3, 12)
    values = {"label": labels} | dict(zip(names, codes.T.copy(), strict=True))
    evidence = Evidence(np.zeros(60, np.int32), None, None, values, {})
    tuning, offsets = Tuning(network, evidence, names, "label", True), random.normal(size=(12, 3))
    counted = np.arange(12) != 5
    logs = corrections.corrections(tuning, np.ones(4, bool), offsets, counted[:, None])[0]

    standard = (codes - codes.mean(axis=0)) / codes.std(axis=0)

    def loss(weights):
        found = log_softmax(offsets + standard[:12] @ weights.reshape(4, 3), axis=1)
        return weights @ weights / (2 * 100 / 4) - found[np.arange(12), labels[:12]][counted].sum()

    expected = standard @ minimize(loss, np.zeros(12), tol=1e-10).x.reshape(4, 3)
    assert tuning.one_hot[:, :-1] @ logs == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("stays", "general", "chosen"),
    [
        (2, "misses one state", "recalibrated"),  # any cue that drifts tells two stays apart
        (2, "reversed", "relearnt"),
        (10, "misses one state", "relearnt"),
        (10, "right", "general"),
    ],
)
def test_cues_are_relearnt_only_where_labels_can_show_it(stays, general, chosen):
    truth = np.eye(2)[np.arange(20) * stays // 20 % 2]
    missing = np.tile([1.0, 0.0], (20, 1))
    beliefs = {
        "recalibrated": missing,
        "general": {"misses one state": missing, "reversed": 1 - truth, "right": truth}[general],
        "relearnt": truth,
    }
    assert default_method.best(beliefs, truth, np.arange(20) // 2, "recalibrated")[0] == chosen
