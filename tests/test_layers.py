"""Imports point down the layers, and reach the engine only by its door."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import usermodel
from usermodel import engine

ROOT = Path(usermodel.__file__).parent
LAYERS = "model interop engine events results learning offline tracking"
LAYERS += " affect transfer recommend retrieval views server cli"


def imported_by(path):
    """The dotted name of everything that a file imports, or reads from `engine`."""
    package = ".".join(path.relative_to(ROOT.parent).parent.parts)
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "engine":
            yield f"usermodel.engine.{node.attr}"


def test_no_layer_imports_a_higher_one():
    layers = LAYERS.split()
    assert {path.parent.name for path in ROOT.glob("*/__init__.py")} == set(layers)
    upward = [
        f"{path.relative_to(ROOT)} imports {name}"
        for number, layer in enumerate(layers)
        for path in (ROOT / layer).rglob("*.py")
        for name in imported_by(path)
        if name.startswith("usermodel.") and name.split(".")[1] in layers[number + 1 :]
    ]
    assert not upward


def test_nothing_outside_the_engine_reaches_past_its_door():
    past = [
        f"{path.relative_to(ROOT)} imports {name}"
        for path in ROOT.rglob("*.py")
        if not path.is_relative_to(ROOT / "engine")
        for name in imported_by(path)
        if name.startswith("usermodel.engine.")
        if name.removeprefix("usermodel.engine.") not in engine.__all__
    ]
    assert not past
