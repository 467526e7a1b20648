"""The examples, and the Python in the README and the manual, run."""

import pkgutil
import re
import runpy
from pathlib import Path

import pandas as pd
import pytest
import transcripts
from typer.testing import CliRunner

import usermodel as um
from usermodel import recommend, transfer
from usermodel.cli.app import app
from usermodel.learning.adaptation import published_methods
from usermodel.retrieval import relevance_feedback

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page, "python") and page not in transcripts.PAGES],
    ids=lambda page: page.name,
)
def test_python_in_the_docs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(blocks(page, "python")), page.name, "exec"), {})


def test_the_commands_in_the_readme(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log = um.simulate(um.load("assistant"), 20, 20, hidden=True)[["user", "time", "action", "goal"]]
    log.rename(columns={"goal": "intent"}).to_csv("events.csv", index=False)
    lines = re.findall(r"^usermodel (.*)", "".join(blocks(PAGES[0], "sh")), re.MULTILINE)
    for line in lines:
        assert CliRunner().invoke(app, line, catch_exceptions=False).exit_code == 0
    assert len(pd.read_parquet("beliefs.parquet")) == len(log)


def test_every_published_method_has_the_name_that_the_manual_gives():
    page = (ROOT / "docs" / "methods.md").read_text(encoding="utf-8")
    cells = re.findall(r"\| (`.*`) \|$", page, re.MULTILINE)
    names = {name for cell in cells for name in re.findall(r"`([\w.]+)`", cell)}
    assert all(pkgutil.resolve_name(f"usermodel.{name}") for name in names)
    assert {f"transfer.{name}" for name in transfer.__all__} - names == {
        "transfer.importance_weights"
    }
    options = {
        *recommend.METHODS,
        *published_methods.METHODS,
        *relevance_feedback.METHODS,
        "transfer_best",
    }
    assert set(re.findall(r'`"(\w+)"`', page)) == options - {"no_context"} | {"auto"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_network_in_the_manual_loads(tmp_path):
    (tmp_path / "helper.yaml").write_text(blocks(ROOT / "docs" / "networks.md", "yaml")[0])
    um.load(tmp_path / "helper.yaml").check_fitted()


def test_the_demo_prints_what_it_inferred(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(ROOT / "examples" / "demo.py", run_name="__main__")
    assert re.search(r"ann .* novice .* print .* stuck", capsys.readouterr().out)


def test_the_editors_helper_offers_help_only_to_who_is_stuck(capsys):
    runpy.run_path(ROOT / "examples" / "editor_helper.py", run_name="__main__")
    printed = capsys.readouterr().out
    assert "ann: Would you like help to print?" in printed
    assert "bob" not in printed


def test_silence_says_more_of_a_daily_reader_than_of_a_weekly_one(capsys):
    last = runpy.run_path(ROOT / "examples" / "who_has_left.py", run_name="__main__")["last"]
    assert "have probably left" in capsys.readouterr().out
    assert ((last["P(left)"] > 0.5) == last["has left"]).mean() > 0.9
    quiet = last[last["days silent"].between(4, 7)].groupby("habit")["P(left)"].mean()
    assert quiet["daily"] > 0.5 > quiet["weekly"]


@pytest.mark.parametrize("name", ["log_to_model", "adapting", "by_hand", "image_search"])
def test_the_notebooks_run_and_show_pictures(name, tmp_path):
    import nbclient
    import nbformat

    notebook = nbformat.read(ROOT / "examples" / f"{name}.ipynb", 4)
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=300)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
