"""Programs that some tests need, and the stores that the same tests run on."""

import os
import runpy
import shutil
import sys
from pathlib import Path

import postgres_cluster
import pytest

os.environ["USERMODEL_STAND_IN"] = "0"  # so that no result depends on what is compiled yet
PROGRAMS = {"PostgreSQL": postgres_cluster.programs, "Chromium": lambda: shutil.which("chromium")}
DictStore = runpy.run_path(Path(__file__).parents[1] / "examples" / "own_store.py")["DictStore"]


def installed(name):
    """Where REQUIRE_PROGRAMS is set, a program's absence is a failure."""
    absent = pytest.fail if os.environ.get("REQUIRE_PROGRAMS") else pytest.skip
    return PROGRAMS[name]() or absent(f"{name} is not installed.")


def pytest_terminal_summary(terminalreporter):
    if lacking := " and ".join(name for name, find in PROGRAMS.items() if not find()):
        terminalreporter.write_line(f"Not installed, so their tests were skipped: {lacking}.")


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture(scope="session")
def cluster():
    installed("PostgreSQL")
    with postgres_cluster.Cluster() as running:
        yield running


@pytest.fixture
def make_store(request, tmp_path_factory):
    """An empty store of a kind."""
    kinds = {
        "memory": lambda: None,
        "sqlite": lambda: tmp_path_factory.mktemp("store") / "beliefs.db",
        "postgres": lambda: request.getfixturevalue("cluster").new_url(),
        "own": DictStore,
    }
    return lambda kind: kinds[kind]()
