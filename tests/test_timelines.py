"""What a timeline and a heat map show of labels, numbers, times and bins."""

import matplotlib
import numpy as np
import pandas as pd
import pytest

import usermodel as um
from usermodel import views

matplotlib.use("Agg")
MOOD = {"role": "affect", "states": ["calm", "tense"], "table": [0.5, 0.5]}
PULSE = {"role": "cue", "parents": ["mood"], "bins": [72.25], "states": ["low", "high"]}
NETWORK = um.Network.from_dict(
    {"variables": {"mood": MOOD, "pulse": PULSE | {"table": [[0.9, 0.1], [0.2, 0.8]]}}}
)
LOG = pd.DataFrame(
    {
        "time": [0, 600, 1200, 1800, 2400],
        "pulse": [60, 90, 95, 61, 62],
        "mood": ["calm", "calm", "tense", "calm", None],
        "steps": [0, 4, 8, 2, 1],
    }
)


def texts(labels):
    return [label.get_text() for label in labels]


def test_hidden_labels_are_drawn_with_the_errors():
    ax = views.plot_timeline(NETWORK, LOG, hide="mood")
    assert "wrong: 25%" in texts(ax.get_yticklabels())
    bars = [each for each in ax.collections if np.allclose(each.get_facecolor()[:, :3], 1 / 15)]
    starts = [[path.vertices[:, 0].min() for path in each.get_paths()] for each in bars[:2]]
    assert starts == [[0, 600, 1800], [1200]]
    assert "wrong" not in " ".join(texts(views.plot_timeline(NETWORK, LOG).get_yticklabels()))


def test_inputs_are_drawn_where_no_action_is_modelled_and_have_no_surprise():
    mood = MOOD | {"parents": ["room"], "table": [[0.9, 0.1], [0.2, 0.8]]}
    variables = {"room": {"role": "input", "states": ["hall", "study"]}, "mood": mood}
    log = LOG.assign(room="study", steps=LOG["steps"] * 357)
    network = um.Network.from_dict({"variables": variables})
    ax = views.plot_timeline(network, log, hide="mood", signals="steps")
    assert texts(ax.get_yticklabels())[3:] == ["steps\n0 to 2860", "study", "a session starts"]


def test_numbers_are_lines():
    assert "pulse\n60 to 95" in texts(views.plot_timeline(NETWORK, LOG).get_yticklabels())
    assert "steps\n0 to 8" in texts(
        views.plot_timeline(NETWORK, LOG, signals="steps").get_yticklabels()
    )
    with pytest.raises(um.UserModelError, match='"steps"'):
        views.plot_timeline(NETWORK, LOG, signals=["stepz"])


@pytest.mark.parametrize(
    ("times", "last"),
    [
        (LOG["time"], "0:40:00"),
        (LOG["time"] / 1000, "2.4 s"),
        (LOG["time"] + 1.7e9, "22:53:20\n2023-11-14"),
    ],
)
def test_elapsed_seconds_are_no_dates(times, last):
    assert texts(views.plot_timeline(NETWORK, LOG.assign(time=times)).get_xticklabels())[-1] == last


def test_heat_maps_name_their_bins_and_have_a_scale():
    ax = views.plot_table(NETWORK, "pulse")
    assert texts(ax.get_xticklabels()) == ["low: below 72.2", "high: from 72.2"]
    ax = views.plot_contexts({"one": NETWORK, "other": NETWORK})
    assert texts(ax.texts).count("72.2") == 2
    assert ax.figure.axes[1].get_ylabel() == "probability"
    assert ax.figure.axes[1].get_ylim() == (0, 0.9)
