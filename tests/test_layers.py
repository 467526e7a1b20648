"""Imports point down the layers."""

import ast
from pathlib import Path

import usermodel

LAYERS = "model interop engine events results learning offline tracking"
LAYERS += " affect transfer recommend retrieval views cli"


def test_no_layer_imports_a_higher_one():
    root, layers = Path(usermodel.__file__).parent, LAYERS.split()
    assert {path.parent.name for path in root.glob("*/__init__.py")} == set(layers)
    upward = []
    for number, layer in enumerate(layers):
        for path in (root / layer).rglob("*.py"):
            nodes = ast.walk(ast.parse(path.read_text(encoding="utf-8")))
            for node in (node for node in nodes if isinstance(node, ast.ImportFrom)):
                package, imported, *_ = f"{node.module}.{node.names[0].name}".split(".")
                if package == "usermodel" and imported in layers[number + 1 :]:
                    upward.append(f"{path.relative_to(root)} imports {node.module}")
    assert not upward
