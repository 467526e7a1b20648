"""What a newcomer meets: the wait for kernels, and features whose extra is not installed."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
from affect_data import few_labels, people, person
from helpers import MOOD, SIGN, network_of
from PIL import Image

import usermodel as um
from usermodel import interop, jit, views, workers
from usermodel.affect import AffectModel
from usermodel.retrieval import Collection

NETWORK = network_of(mood=MOOD, sign=SIGN)
PROJECT = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())["project"]


@pytest.mark.parametrize("terminal", [True, False])
def test_a_terminal_is_told_once_that_kernels_compile(terminal, monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setattr(jit._Notice, "said", False)
    for function in (lambda x: x + 1, lambda x: x + 2):
        function.__module__ = "usermodel.new_kernel"
        assert jit.numba.njit(function)(1) == function(1)
    assert capsys.readouterr().err.count("compiling") == terminal


NEWCOMER = """
import json
import usermodel as um
from usermodel import stand_ins
from usermodel.engine.kernels.interpreter import interpreter

stand_ins._compile_elsewhere = lambda: None
network, event = um.load("assistant"), {"action": "menu", "dwell": 3, "query": "print"}
tracker = um.Tracker(network)
found = [tracker.observe("ann", event)["goal"]["print"] for _ in range(3)]
found += [each["goal"]["print"] for each in tracker.observe_many([("bob", event)] * 30)]
for mode in ("filter", "smooth"):
    found += um.replay(network, "examples/editor_log.csv", mode)["goal:print"].tolist()
print(json.dumps([found, interpreter.is_ready()]))
"""


def run_python(code, **settings):
    root = Path(__file__).parent.parent
    words, environment = [sys.executable, "-c", code], os.environ | settings
    return subprocess.check_output(words, text=True, cwd=root, env=environment, timeout=120)


def test_first_answers_need_no_kernel_and_equal_the_compiled_ones(tmp_path):
    cold = run_python(NEWCOMER, NUMBA_CACHE_DIR=str(tmp_path), USERMODEL_STAND_IN="1")
    (found, ready), (expected, compiled) = map(json.loads, (cold, run_python(NEWCOMER)))
    assert compiled and not ready and not list(tmp_path.rglob("*.nbc"))
    np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_a_child_that_is_forked_while_a_thread_compiles_can_compile():
    code = """
import os, signal, threading, time
import numba
from numba.core.compiler_lock import global_compiler_lock
import usermodel.jit

held = threading.Event()

def compiling():
    with global_compiler_lock:
        held.set()
        time.sleep(0.5)

threading.Thread(target=compiling).start()
held.wait()
if not os.fork():
    signal.alarm(30)
    os._exit(numba.njit(lambda x: x + 1)(6))
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    assert run_python(code) == "7\n"


def test_help_loads_no_heavy_library():
    code = "import sys, usermodel.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "numba", "pyarrow", "pandas"} & {*loaded}


def with_hmmlearn(_):
    AffectModel().fit(people(3, rows=60)).adapt(few_labels(person(9)), "hmmlearn")


@pytest.mark.parametrize(
    ("library", "extra", "call"),
    [
        ("pgmpy", "pgmpy", lambda _: interop.to_pgmpy(NETWORK)),
        ("pgmpy", "pgmpy", lambda folder: interop.export(NETWORK, folder / "some.xdsl")),
        ("pgmpy", "pgmpy", lambda _: um.suggest_arcs(NETWORK, um.simulate(NETWORK, hidden=True))),
        ("hmmlearn", "hmmlearn", lambda _: interop.to_hmmlearn(NETWORK)),
        ("hmmlearn", "hmmlearn", with_hmmlearn),
        ("matplotlib", "plots", lambda _: views.plot_network(NETWORK)),
        ("matplotlib", "plots", lambda _: views.plot_table(NETWORK, "sign")),
        (
            "ipywidgets",
            "notebook",
            lambda _: views.browse(five := Collection(np.eye(5)), five.search()),
        ),
        ("distributed", "cluster", lambda _: workers.connect("unused")),
        ("PIL", "images", Collection.from_folder),
        ("skimage", "images", Collection.from_folder),
    ],
)
def test_a_missing_extra_names_itself(library, extra, call, monkeypatch, tmp_path):
    Image.new("RGB", (40, 40)).save(tmp_path / "picture.png")
    for name in [library, *(each for each in sys.modules if each.startswith(f"{library}."))]:
        monkeypatch.setitem(sys.modules, name, None)
    assert extra in PROJECT["optional-dependencies"]
    with pytest.raises(um.UserModelError, match=f"the extra `{extra}`"):
        call(tmp_path)
