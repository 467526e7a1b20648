"""A log whose times are seconds into a day, with users who each have a machine of their own."""

import re

import numpy as np
import pandas as pd
import pytest
from test_report import shown

import usermodel as um
from usermodel import views


def shifts(users=30, events=40):
    random, user = np.random.default_rng(0), np.repeat(np.arange(users), events)
    time = 2000.0 * user + np.tile(np.cumsum(random.uniform(1, 30, events)), users)
    phase = np.where(random.random(len(user)) < 0.05, random.integers(3, size=len(user)), user % 3)
    columns = {"user": user, "time": time, "machine": [f"m{n}" for n in user]}
    return pd.DataFrame(columns | {"phase": np.array(list("abc"))[phase], "noise": "a"})


def network(column="phase"):
    goal = {"role": "goal", "column": column, "effects": ["machine"]}
    return um.Network.from_dict({"variables": {"machine": {"role": "input"}, "goal": goal}})


def test_a_part_of_a_log_keeps_the_unit_of_the_whole():
    log = shifts()
    assert 33_000 < log.loc[log["user"] == 20, "time"].min() < 50_000  # which could be days
    ax = views.plot_timeline(um.fit(network(), log), log, 20)
    assert ax.get_xticklabels()[0].get_text().startswith("11:0")
    assert um.evaluate(network(), log, folds=30, baseline=False).events == len(log)


def test_by_time_the_strong_baseline_learns_what_goes_with_a_user():
    log = shifts().assign(time=lambda log: log["time"] % 2000)
    scores = um.evaluate(network(), log, split="time")
    assert scores.strong_baseline.accuracy == pytest.approx(scores.accuracy, abs=0.02)
    assert scores.accuracy > 0.9


def test_networks_with_different_labels_are_not_compared():
    with pytest.raises(um.UserModelError, match="different columns"):
        um.compare([network(), network("noise")], shifts(), folds=2)


def test_a_draft_takes_no_clock_for_a_cue():
    draft = um.draft(
        shifts().rename(columns={"time": "elapsed_s"}).assign(key=["x", "y"] * 600), "phase"
    )
    assert "elapsed_s is left out: it only rises" in draft


def test_the_report_has_no_1970_and_ranks_no_rounding(tmp_path):
    log = shifts(6)
    um.report(um.fit(network(), log), log, tmp_path / "page.html", hide="goal")
    page = shown(tmp_path / "page.html")
    assert "1970-" not in page and re.search(r"<td>0\d:\d\d:\d\d</td>", page)
    assert '<tbody id="surprising"></tbody>' in page and '<p id="unsurprised">' in page
