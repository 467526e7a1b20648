"""The report, as headless Chromium shows it."""

import html
import os
import re
import subprocess
import sys

from conftest import installed
from helpers import MOOD, SIGN, network_of

import usermodel as um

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
    assert "<i id" not in page


def test_the_command_reports_on_a_log_without_users_or_times(tmp_path):
    (tmp_path / "log.csv").write_text("sign\na\nb\na\n")
    network_of(mood=MOOD, sign=SIGN).save(tmp_path / "moods.yaml")
    page = tmp_path / "report.html"
    command = ["replay", tmp_path / "moods.yaml", tmp_path / "log.csv", "--report", page]
    subprocess.run([sys.executable, "-m", "usermodel", *command], check=True)
    assert not re.search(r"https?:", page.read_text(encoding="utf-8"))
    assert "the user (3 events)" in shown(page)
