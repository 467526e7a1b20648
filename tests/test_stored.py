"""Files that a release wrote keep opening, with the answers that they gave then."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import usermodel as um

LOG = pd.DataFrame({"time": [0, 30], "action": ["menu", "help"], "query": [None, "print"]})
CUES = pd.DataFrame(np.arange(12).reshape(3, 4) / 2 - 3).add_prefix("cue")
ASKED = pd.DataFrame({"user": [0, "ann"], "item": [1, 2], "place": "out", "company": "kids"})


def resumed(path):
    with um.Tracker(um.load(path.with_name("network.npz")), store=path, history=2) as tracker:
        return [*tracker.observe("ann", {"action": "help"}, time=60)["goal"].values()]


ANSWERS = {
    "network.npz": lambda path: um.replay(um.load(path), LOG)["log_likelihood"],
    "network.yaml": lambda path: um.replay(um.load(path), LOG)["log_likelihood"],
    "affect.npz": lambda path: um.load(path).predict_proba(CUES),
    "recommender.npz": lambda path: um.load(path).predict(ASKED),
    "collection.npz": lambda path: um.load(path).search("cat", example=0).probabilities,
    "beliefs.db": resumed,
}


@pytest.mark.parametrize("name", ANSWERS)
@pytest.mark.parametrize("folder", sorted((Path(__file__).parent / "stored").iterdir()))
def test_it_opens_and_answers_as_before(folder, name, tmp_path):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    expected = json.loads((folder / "answers.json").read_text())[name]
    np.testing.assert_allclose(ANSWERS[name](tmp_path / name), expected, atol=1e-5)
