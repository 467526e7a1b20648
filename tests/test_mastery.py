"""Variables with copies are drawn copy by copy."""

import matplotlib
import numpy as np
import pandas as pd
import pytest
from test_report import MARKUP, shown
from tracing import drawn, listed_log, written

import usermodel as um
from usermodel import views

matplotlib.use("Agg")

LOG = pd.DataFrame({"skill": ["mul", "add", "mul", "$new$"], "correct": [1, 0, 0, 1]})


def cells(ax, events):
    """The picture's value (copy, event), in the middle of each of some evenly spaced events."""
    image = ax.images[0].get_array().filled(np.nan)
    return image[:, ((np.arange(events) + 0.5) * image.shape[1] / events).astype(int)]


def labels(ax):
    ax.figure.canvas.draw()
    return [each.get_text() for each in ax.get_yticklabels()]


@pytest.mark.parametrize("mode", ["filter", "smooth", "path"])
def test_each_row_holds_its_copys_belief_until_it_is_named_again(mode):
    found = um.replay(written(), LOG, mode)
    a, b, c, d = found["known"] == "yes" if mode == "path" else found["known:yes"]
    ax = views.plot_mastery(written(), LOG, mode=mode)
    assert labels(ax) == ["mul", "add", r"\$new\$"]
    expected = [[a, a, c, c], [np.nan, b, b, b], [np.nan, np.nan, np.nan, d]]
    np.testing.assert_allclose(cells(ax, 4), expected)


def test_a_sessions_copy_ends_with_it():
    network, log = written(known={"lasts": "session"}), LOG.assign(session=[1, 2, 2, 1])
    a, _, c, _ = um.replay(network, log)["known:no"]
    np.testing.assert_allclose(
        cells(views.plot_mastery(network, log, state="no"), 4)[0], [a, np.nan, c, a]
    )


def test_the_copies_of_a_list_are_drawn_apart():
    network, log = written(approximate=True), LOG[:1].assign(skill=[["add", "sub"]])
    alone = [um.replay(network, log.assign(skill=each))["known:yes"] for each in ("add", "sub")]
    np.testing.assert_allclose(cells(views.plot_mastery(network, log), 1), alone)


def test_a_hundred_skills_have_labels_that_do_not_touch_and_more_are_cut():
    log = drawn(1, 1500, first=[0.3] * 100).drop(columns="known")
    ax = views.plot_mastery(written(), log)
    assert len(labels(ax)) == 100
    boxes = [each.get_window_extent() for each in ax.get_yticklabels()]
    assert not any(map(type(boxes[0]).overlaps, boxes, boxes[1:]))
    ax = views.plot_mastery(written(), log, count=5)
    assert "the 5 most named of 100" in ax.get_title()
    counts = log["skill"].value_counts()
    assert sorted(counts[list(map(int, labels(ax)))]) == sorted(counts[:5])


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"variable": "correct"}, 'no `per`. Name "known"'),
        ({"state": "yess"}, 'Did you mean "yes"'),
        ({"hide": "skill"}, 'names a "skill"'),
        ({"network": um.load("assistant")}, "Use `plot_timeline`"),
    ],
)
def test_what_cannot_be_drawn_says_why(options, problem):
    with pytest.raises(um.UserModelError, match=problem):
        views.plot_mastery(**{"network": written(), "log": LOG} | options)


def test_a_timeline_has_a_band_for_each_copy():
    found = labels(views.plot_timeline(written(), LOG))
    assert found[:3] == ["mul", "add", r"\$new\$"] and "yes" not in found
    assert "mul" not in labels(views.plot_timeline(written(), LOG, hide="skill"))


def test_the_graph_shows_copies_waits_and_groups():
    pause = {"role": "cue", "derive": "wait", "bins": [10], "parents": ["known", "mood"]}
    more = {"mood": {"role": "affect", "states": 2, "lasts": "user"}, "pause": pause}
    ax = views.plot_network(written(more=more, approximate=True))
    words = "\n".join(each.get_text() for each in ax.texts)
    assert "per skill" in words and "wait for next event" in words and words.count("group 1") == 2


@pytest.mark.parametrize("memory", ["1GB", "20KB"])
def test_the_report_says_whose_belief_it_shows(memory, tmp_path):
    log = listed_log(20)
    log.at[0, "skill"] = [MARKUP]
    log.to_parquet(path := tmp_path / "log.parquet")
    um.report(written(approximate=True), path, tmp_path / "report.html", memory=memory)
    page = shown(tmp_path / "report.html")
    assert "known (of the event's skill) over time" in page and "<i id" not in page


def test_what_if_is_about_the_copy_that_is_set():
    pause = {"role": "cue", "derive": "wait", "bins": [10], "parents": ["known"]}
    network = written(more={"pause": pause | {"table": [[0.5, 0.5], [0.9, 0.1]]}})
    log = LOG[:3].assign(time=0)
    what_if = views.WhatIf(network, log[:2].to_dict("records"), skill="mul", correct=0)
    known = um.replay(network, log)["known:yes"][2]
    assert what_if.beliefs["known"]["yes"] == pytest.approx(known)
    after = 0.1 * known / (0.1 * known + 0.5 * (1 - known))
    assert what_if.set(pause=60).beliefs["known"]["yes"] == pytest.approx(after)
