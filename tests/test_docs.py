"""The examples, and the Python in the README and the manual, run."""

import re
import runpy
from pathlib import Path

import pytest

import usermodel as um

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_in_the_docs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(blocks(page, "python")), page.name, "exec"), {})


def test_the_network_in_the_manual_loads(tmp_path):
    (tmp_path / "helper.yaml").write_text(blocks(ROOT / "docs" / "networks.md", "yaml")[0])
    um.load(tmp_path / "helper.yaml").check_fitted()


def test_the_demo_prints_what_it_inferred(capsys):
    runpy.run_path(ROOT / "examples" / "demo.py", run_name="__main__")
    assert re.search(r"ann .* novice .* print .* stuck", capsys.readouterr().out)
