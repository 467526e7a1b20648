"""The report, as headless Chromium shows it."""

import base64
import gzip
import html
import json
import os
import re
import subprocess
import sys

import pandas as pd
import pytest
from conftest import installed
from helpers import MOOD, SIGN, network_of

import usermodel as um
from usermodel.views import digest, listing

FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    *("--virtual-time-budget=20000", "--dump-dom"),
]
MARKUP = "</script><i id=injected>@SCRIPT@"


def shown(page):
    browser = installed("Chromium")
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [browser, *FLAGS, *as_root, f"--user-data-dir={page.parent / 'profile'}"]
    done = subprocess.run([*command, page.as_uri()], capture_output=True, timeout=120, check=True)
    assert b'data-ready="yes"' in done.stdout
    return done.stdout.decode()


def data_of(page):
    packed = re.search(r'octet-stream">(.*?)<', page.read_text("utf-8"))[1]
    return json.loads(gzip.decompress(base64.b64decode(packed)))


def test_the_page_sums_up_the_log_and_finds_the_odd_session(tmp_path):
    sign = SIGN | {"role": "action", "states": ["a", "b", MARKUP]}
    sign["table"] = [[0.9, 0.1 - 1e-6, 1e-6], [0.3, 0.7 - 1e-6, 1e-6]]
    network = network_of(mood=MOOD | {"role": "goal", "states": [MARKUP, "tense"]}, sign=sign)
    log = um.simulate(network, users=30, events=40, sessions=4).astype({"user": str})
    log.loc[log["user"] == "7", ["user", "sign"]] = MARKUP
    beliefs = um.report(network, log, tmp_path / "report.html")
    page = shown(tmp_path / "report.html")
    assert "<b>1,200</b>events" in page
    assert "<b>30</b>users" in page
    assert f"<b>{round(beliefs['log_likelihood'].mean(), 3)}</b>" in page
    assert f'id="surprising"><tr><td>{html.escape(MARKUP)}</td>' in page
    assert f">{html.escape(MARKUP)}</td>" in page.partition('id="events"')[2]
    assert "<i id" not in page


def test_the_command_reports_on_a_log_without_users_or_times(tmp_path):
    (tmp_path / "log.csv").write_text("sign\na\nb\na\n")
    network_of(mood=MOOD, sign=SIGN).save(tmp_path / "moods.yaml")
    page = tmp_path / "report.html"
    command = ["replay", tmp_path / "moods.yaml", tmp_path / "log.csv", "--report", page]
    subprocess.run([sys.executable, "-m", "usermodel", *command], check=True)
    assert not re.search(r"https?:", page.read_text(encoding="utf-8"))
    assert "the user (3 events)" in shown(page)


def talks(users, times=1):
    """Each user keeps to one topic, the higher their number the more wordily; but user 0 strays."""
    texts = {"trains": "ticket platform", "food": "table menu"}
    rows = [
        {"user": user, "goal": goal, "text": f"{texts[goal]} " * (1 + user) * times}
        for user in range(users)
        for goal in [list(texts)[user % 2]] * 6
    ]
    rows[4]["text"] = f"table menu {MARKUP}"
    goal = {"role": "goal", "states": list(texts), "table": [0.5, 0.5], "lasts": "session"}
    log = pd.DataFrame(rows)
    text = {"role": "cue", "kind": "words", "parents": ["goal"], "weight": 0.5}
    return um.fit(network_of(goal=goal, text=text), log[6:]), log


def test_a_stray_turn_ranks_above_wordy_ones_and_is_listed_with_its_label(tmp_path):
    network, log = talks(12)
    log.to_csv(tmp_path / "log.csv", index=False)
    page = tmp_path / "report.html"
    found = um.report(network, tmp_path / "log.csv", page, hide="goal", surprise=True)
    page = shown(page)
    assert 'id="surprising"><tr><td>0</td>' in page
    (odd,) = re.findall(r'<tr class="odd">(.*?)</tr>', page)
    event, text, label, belief, surprise = re.findall(r"<td[^>]*>(.*?)</td>", odd)
    assert (event, text, label) == ("event 5", html.escape(log["text"][4]), "trains")
    assert belief == f"trains ({100 * found['goal:trains'][4]:.0f}%)"
    assert float(surprise) == pytest.approx(found["event:surprise"][4], abs=0.05)


def test_the_listed_values_are_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(digest, "MOST_LETTERS", 5000)
    um.report(*talks(40, times=30), tmp_path / "report.html")
    data = data_of(tmp_path / "report.html")
    held = [text for line in data["timelines"] for each in line["values"] or () for text in each]
    assert 2500 < sum(map(len, held)) <= 5000
    assert max(map(len, held)) == listing.LONGEST
    assert [len(each["listed"]["values"][0]) for each in data["surprising"]] == [6] * 20


def test_a_goal_with_only_inputs_is_scored_by_its_labels_and_has_no_surprise(tmp_path):
    sensor = {"role": "input", "states": ["bed", "stove"]}
    goal = {"role": "goal", "states": 2, "parents": ["sensor"], "table": [[0.9, 0.1], [0.2, 0.8]]}
    network = network_of(sensor=sensor, power={"role": "input", "bins": [100]}, goal=goal)
    log = pd.DataFrame({"sensor": ["bed", "stove", "stove", "bed"], "goal": ["0", "1", "0", None]})
    log["power"] = [58.32143095948321, 1234567.123456789, 52.520008, 3]
    um.report(network, log, tmp_path / "report.html", hide="goal")
    page = shown(tmp_path / "report.html").partition("<script")[0]
    assert "<b>67%</b>right, of 3 hidden labels of goal" in page
    assert "0 (50%), 1 (50%)" in page
    assert "log-likelihood" not in page
    assert '<section id="surprises" hidden' in page
    rows = re.findall(r"<tr[^>]*>(.*?)</tr>", page.partition('id="events"')[2])
    assert [re.findall(r"<td[^>]*>(.*?)</td>", row)[1:] for row in rows[:3]] == [
        ["bed", "58.3214", "0", "0 (90%)"],
        ["stove", "1234567", "1", "1 (80%)"],
        ["stove", "52.520008", "0", "1 (80%)"],
    ]
    (line,) = (data := data_of(tmp_path / "report.html"))["timelines"]
    assert (data["action"], line["actions"]) == ("sensor", [0, 1, 1, 0])
    assert line["truth"] == {"goal": [0, 1, 0, -1]}
    assert line["numbers"] == [["power, 3 to 1230000", [8, 100, 8, 8]]]
