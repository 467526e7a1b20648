"""Outputs go wherever people point them, whole or not at all."""

import os
import shutil
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

import usermodel as um
from usermodel.whole_files import whole_file, whole_folder

NETWORK = um.load("assistant")
LOG = pd.DataFrame({"user": ["a", "b"], "time": [0, 1], "action": ["menu", "menu"]})


@pytest.mark.parametrize("output", ["./", ".", Path(), "../link/"])
@pytest.mark.parametrize("memory", ["2GB", "1KB"])
def test_an_existing_folder_is_filled_and_stays_itself(tmp_path, monkeypatch, output, memory):
    LOG.to_csv(log := tmp_path / "log.csv", index=False)
    (folder := tmp_path / "out").mkdir(mode=0o700)
    (tmp_path / "link").symlink_to(folder)
    monkeypatch.chdir(folder)
    before = folder.stat()
    assert um.replay(NETWORK, log, output=output, memory=memory, scratch=folder) == 2
    assert [path.name for path in Path().iterdir()] == ["part-000000.parquet"]
    assert (folder.stat().st_ino, folder.stat().st_mode) == (before.st_ino, before.st_mode)


def test_a_folder_that_another_run_filled_meanwhile_is_left_alone(tmp_path):
    with pytest.raises(um.UserModelError, match="not empty"), whole_folder(tmp_path) as draft:
        (draft / "part").write_text("ours")
        (tmp_path / "part").write_text("theirs")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["theirs"]


def test_a_link_is_written_through(tmp_path):
    (link := tmp_path / "link.yaml").symlink_to(tmp_path / "target.yaml")
    for _ in ("dangling", "existing"):
        NETWORK.save(link)
        assert link.is_symlink()
        assert um.load(tmp_path / "target.yaml").to_dict() == NETWORK.to_dict()


@pytest.mark.skipif(os.name != "posix", reason="needs named pipes")
def test_a_named_pipe_is_written_to_and_stays_one(tmp_path):
    os.mkfifo(pipe := tmp_path / "out.csv")
    with ThreadPoolExecutor() as pool:
        received = pool.submit(pipe.read_text)
        with whole_file(pipe) as draft:
            draft.write_text("rows")
    assert received.result() == "rows"
    assert stat.S_ISFIFO(pipe.stat().st_mode)


MOUNTS = """
set -e
mkdir volume closed
mount -t tmpfs -o size=64k none volume
mount -t tmpfs none closed
mkdir volume/lost+found
echo "the old content" > volume/lost+found/file
touch mounted closed/mounted
mount -o remount,bind,ro closed
mount --bind volume/lost+found/file mounted
mount --bind volume/lost+found/file closed/mounted
exec "$0" -c "$1"
"""
WRITES = """
from pathlib import Path
import pytest
from usermodel import UserModelError
from usermodel.whole_files import check_destination, whole_file, whole_folder

check_destination("volume/", [])
with whole_folder("volume/") as draft:
    (draft / "part").write_text("rows")
assert sorted(path.name for path in Path("volume").iterdir()) == ["lost+found", "part"]

for name in ("mounted", "closed/mounted"):
    for text in ("short", name * 1000):
        with whole_file(name) as draft:
            draft.write_text(text)
        assert Path("volume/lost+found/file").read_text() == text
    with pytest.raises(UserModelError, match="No space"), whole_file(name) as draft:
        draft.write_text("x" * 100_000)
    assert Path(name).read_text() == text
"""


def test_mounted_folders_and_files(tmp_path):
    private = ["unshare", "--map-root-user", "--mount"]  # whose mounts end with the process
    if not shutil.which("unshare") or subprocess.run([*private, "true"]).returncode:
        pytest.skip("cannot make mounts here")
    subprocess.run([*private, "sh", "-c", MOUNTS, sys.executable, WRITES], cwd=tmp_path, check=True)
    assert {path.name for path in tmp_path.iterdir()} == {"volume", "closed", "mounted"}
