"""Cached machine code is used when it is current and whole, and at no other time."""

import importlib
import os
import pkgutil
import subprocess
import sys
from pathlib import Path

import llvmlite
import numba
import numpy as np
import pytest

import usermodel
from usermodel import kernel_cache

FILES = {
    "__init__": "",
    "constants": "import numpy as np\nSCALE = 2\nTABLE = np.arange(3)\nUNUSED = 0",
    "between": "from toy.constants import SCALE as FACTOR",
    "records": "from collections import namedtuple\nPair = namedtuple('Pair', 'first second')",
    "callee": """
from toy import constants
from toy.between import FACTOR
from usermodel.jit import inlined

@inlined
def scaled(x):
    return FACTOR * x + constants.TABLE[1]
""",
    "caller": """
from toy.callee import scaled
from usermodel.jit import kernel

@kernel
def run(pair):
    return scaled(pair.first)
""",
}


class Toy:
    """A package whose kernel takes a callee, constants and a record from other files."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        for name, text in FILES.items():
            (folder / f"{name}.py").write_text(text)

    def edit(self, name, old, new):
        path = self.folder / f"{name}.py"
        before = path.stat()
        path.write_text(path.read_text().replace(old, new))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def unload(self):
        for name in [name for name in sys.modules if name.partition(".")[0] == "toy"]:
            del sys.modules[name]
        sys.modules["usermodel.fingerprint"]._file_digest.cache_clear()
        importlib.invalidate_caches()

    def load(self, module="caller"):
        self.unload()
        return importlib.import_module(f"toy.{module}").run

    def run(self, kernel=None):
        """The answer, as a new process would get it, and whether it took compiling."""
        kernel = kernel or self.load()
        answer = kernel(importlib.import_module("toy.records").Pair(10, 20))
        return answer, bool(kernel.stats.cache_misses)

    def entries(self):
        return sorted(self.folder.parent.rglob("*.nb[ci]"))


@pytest.fixture
def toy(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    numba.config.reload_config()
    monkeypatch.setattr(kernel_cache.AppDirs, "user_cache_dir", str(tmp_path / "home"))
    yield (made := Toy(tmp_path / "toy"))
    made.unload()
    monkeypatch.undo()
    numba.config.reload_config()


@pytest.mark.parametrize(
    ("file", "old", "new", "answer"),
    [
        ("callee", "x +", "x -", 19),
        ("constants", "SCALE = 2", "SCALE = 3", 31),
        ("constants", "arange(3)", "arange(5, 8)", 26),
        ("records", "first second", "second first", 41),
    ],
)
def test_an_edit_to_anything_that_a_kernel_uses_is_seen(toy, file, old, new, answer):
    assert toy.run() == (21, True)
    toy.edit(file, old, new)
    assert toy.run() == (answer, True)
    assert toy.run() == (answer, False)


def test_other_edits_compile_nothing(toy):
    toy.run()
    toy.edit("constants", "UNUSED = 0", "UNUSED = 1")
    toy.edit("between", "from", "# A remark.\nfrom")
    assert toy.run() == (21, False)


def test_a_process_that_outlives_an_upgrade_leaves_no_old_code_for_the_next(toy):
    running = toy.load()
    toy.edit("callee", "x +", "x -")
    assert toy.run(running) == (21, True)
    assert toy.run() == (19, True)


def test_another_compiler_compiles_again_and_replaces_the_entry(toy, monkeypatch):
    toy.run()
    for library in (numba, llvmlite, np):
        monkeypatch.setattr(library, "__version__", library.__version__ + ".1")
        assert toy.run() == (21, True)
    monkeypatch.setenv("NUMBA_BOUNDSCHECK", "1")
    numba.config.reload_config()
    assert toy.run() == (21, True)
    assert len(toy.entries()) == 1


def test_two_processors_share_a_folder(toy, monkeypatch):
    toy.run()
    with monkeypatch.context() as patch:
        patch.setattr(type(toy.load().targetctx.codegen()), "magic_tuple", lambda _: ("other",))
        assert toy.run() == (21, True)
    assert toy.run() == (21, False)


def test_a_damaged_entry_is_rebuilt(toy):
    toy.run()
    (entry,) = toy.entries()
    whole = entry.read_bytes()
    damaged = [b"", whole[: len(whole) // 2], bytes(len(whole))]
    for place in (0, len(whole) // 3, len(whole) - 1):
        damaged.append(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
    for content in damaged:
        entry.write_bytes(content)
        assert toy.run() == (21, True)
    assert toy.run() == (21, False)


def test_entries_do_not_pile_up(toy):
    toy.run()
    (first,) = toy.entries()
    (toy.folder / "__pycache__" / "caller.run-5.py311.nbi").touch()
    (unread := first.with_name("callee-gone-a-b-c.nbc")).touch()
    os.utime(unread, (0, 0))
    (toy.folder / "caller.py").rename(toy.folder / "moved.py")
    assert toy.run(toy.load("moved")) == (21, True)
    assert [entry.name.split("-")[0] for entry in toy.entries()] == ["moved"]


def test_a_package_that_cannot_be_written_uses_the_home_folder(toy):
    (toy.folder / "__pycache__").touch()  # a file in the way stops even the superuser
    assert [toy.run(), toy.run()] == [(21, True), (21, False)]


def test_a_full_disk_only_costs_compiling(toy, monkeypatch):
    def no_space(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", no_space)
    assert [toy.run(), toy.run()] == [(21, True), (21, True)]
    assert not toy.entries() and not list(toy.folder.parent.rglob("*.draft"))


def python(code, *folders, **environment):
    path = os.pathsep.join(map(str, [Path(usermodel.__file__).parent.parent, *folders]))
    environment = {**os.environ, "PYTHONPATH": path, **environment}
    command = [sys.executable, "-c", code]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


def test_first_runs_at_the_same_time_keep_their_entries_apart(toy):
    code = "from toy.caller import run; from toy.records import Pair; print(run(Pair({0}, {0})))"
    runs = [python(code.format(value), toy.folder.parent) for value in (10, 0.25)]
    assert [run.communicate()[0] for run in runs] == ["21\n", "1.5\n"]
    assert len(toy.entries()) == 2
    assert toy.run() == (21, False)


def fingerprints():
    """Of every compiled function in the package."""
    root, found = Path(usermodel.__file__).parent, []
    for path in sorted(root.rglob("*.py")):
        if "from usermodel.jit import" in path.read_text(encoding="utf-8"):
            name = ".".join(path.relative_to(root.parent).with_suffix("").parts)
            values = vars(pkgutil.resolve_name(name)).values()
            found += [value.py_func for value in values if numba.extending.is_jitted(value)]
    return [kernel_cache.fingerprint(function, {}) for function in found]


def test_the_real_kernels_have_the_same_keys_in_another_process():
    code = "from test_kernel_cache import fingerprints; print(*fingerprints())"
    other = python(code, Path(__file__).parent, PYTHONHASHSEED="7")
    assert other.communicate()[0].split() == fingerprints() != []
