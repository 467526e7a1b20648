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


def assert_holds(found, expected, **tolerance):
    """`found` has all that `expected` has, and may have more keys."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(found[key], value, **tolerance)
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_holds(*pair, **tolerance)
    else:
        near = pytest.approx(expected, **tolerance)
        assert found == (near if isinstance(expected, float) else expected)


def test_a_store_of_format_1_opens_whole(tmp_path):
    """It has paused sessions, a history, a calibration, event ids, soft evidence and a fact."""
    shutil.copytree(Path(__file__).parent / "stored/format-1", tmp_path, dirs_exist_ok=True)
    network, then = um.load(tmp_path / "busy.npz"), json.loads((tmp_path / "busy.json").read_text())
    um.Tracker(network, tmp_path / "busy.db").close()
    with um.Tracker(network, tmp_path / "busy.db", history=4) as tracker:
        for held in then["exports"].values():  # its alarm was on another scale, and starts afresh
            held["surprise"] = {"events": held["surprise"]["events"], "odds": 0.0}
        assert {tracker.surprise(user) for user in tracker.users()} == {0}
        assert_holds({user: tracker.export(user) for user in tracker.users()}, then["exports"])
        # What is worked out afresh keeps a link to `place` that format 1's release cut.
        assert_holds(tracker.hindsight("ann", 0).to_dict(), then["hindsight"], abs=0.03)
        tracker.observe("ann", {"action": "menu"}, time=0, id="e0")
        tracker.start_from(LOG.assign(user="ann", time=50), on_overlap="skip")
        belief = tracker.observe("ann", {"action": "menu", "pace": 1.0}, time=70, session="tab0")
        assert_holds(belief.to_dict(), then["next"], abs=0.01)
        tracker.forget("ann")
        held = b"".join(path.read_bytes() for path in tmp_path.glob("busy.db*"))
    assert b"print paper" not in held
    assert b"tab1" not in held
