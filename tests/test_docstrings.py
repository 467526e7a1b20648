"""Every public call explains its arguments and result, and has an example that runs.

Examples may take `um`, `np` and `pd` as imported. Each runs in an empty folder of its own.
"""

import doctest
import inspect
import re
from importlib import import_module

import numpy as np
import pandas as pd
import pytest

import usermodel as um

PACKAGES = [
    "usermodel",
    "usermodel.affect",
    "usermodel.interop",
    "usermodel.recommend",
    "usermodel.retrieval",
    "usermodel.transfer",
    "usermodel.views",
]
RESULTS = {"Belief", "Diagnosis"}  # users are given these, and never call the class


def is_ours(thing):
    return getattr(thing, "__module__", "").startswith("usermodel.")


def public_calls():
    """Each exported function and class, and each method that we wrote, once."""
    found = {}
    for package in map(import_module, PACKAGES):
        for name in package.__all__:
            thing = getattr(package, name)
            if inspect.isclass(thing) and issubclass(thing, Exception):
                continue
            if callable(thing):
                found.setdefault(thing, f"{package.__name__}.{name}")
            for member, method in inspect.getmembers(thing) if inspect.isclass(thing) else ():
                if not member.startswith("_") and inspect.isroutine(method) and is_ours(method):
                    function = getattr(method, "__func__", method)
                    found.setdefault(function, f"{package.__name__}.{name}.{member}")
    return [pytest.param(call, id=name) for call, name in found.items()]


def sections_of(call):
    _, *parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(call) or "", flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def explained_in(section):
    """The names that head an entry with some indented text under it."""
    heads = re.findall(r"^(\S[^:\n]*?)(?: :.*)?\n {4}\S", section, flags=re.MULTILINE)
    return {name.strip("\\* ") for head in heads for name in head.split(",")}


@pytest.mark.parametrize("call", public_calls())
def test_a_public_call_explains_its_arguments_and_result(call):
    sections, signature = sections_of(call), inspect.signature(call)
    parameters = [p for p in signature.parameters.values() if p.name not in ("self", "cls")]
    names = set() if call.__name__ in RESULTS else {p.name for p in parameters}
    explained = explained_in(sections.get("Parameters", ""))
    assert explained <= names
    assert names <= explained | explained_in(sections.get("Attributes", ""))
    keywords = {p.name for p in parameters if p.kind is p.VAR_KEYWORD}
    assert keywords <= {"evidence"}  # those are the user's own variables, and not options
    if not inspect.isclass(call) and signature.return_annotation not in (None, "None"):
        assert sections.keys() & {"Returns", "Yields"}


@pytest.mark.parametrize("call", public_calls())
def test_a_public_call_has_an_example_that_runs(call, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    text, names = sections_of(call).get("Examples", ""), {"um": um, "np": np, "pd": pd}
    example = doctest.DocTestParser().get_doctest(text, names, call.__qualname__, None, 0)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    failures = []
    failed, attempted = runner.run(example, out=failures.append)
    assert attempted
    assert not failed, "".join(failures)
