"""A PostgreSQL cluster of our own, in a temporary folder and on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from itertools import count
from pathlib import Path

PASSWORD = "s3cret-pw"


def programs():
    """The folder of the server's programs, if they are installed."""
    on_path = shutil.which("initdb")
    debians = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return Path(on_path or debians[-1]).resolve().parent if on_path or debians else None


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        return listening.getsockname()[1]


class Cluster:
    def __init__(self):
        self.folder, self.port, self._numbers = Path(tempfile.mkdtemp()), free_port(), count()
        self._owner = "nobody" if os.geteuid() == 0 else None  # it does not run as root
        (self.folder / "password").write_text(PASSWORD)
        if self._owner:
            shutil.chown(self.folder, self._owner)
        self._run("initdb", "-U", "tester", "-A", "password", "--pwfile", "password", "--no-sync")
        self.start()

    def _run(self, program, *words):
        command = [programs() / program, "-D", self.folder / "data", *words]
        subprocess.run(command, cwd=self.folder, user=self._owner, check=True, capture_output=True)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k {self.folder}"
        self._run("pg_ctl", "start", "-l", "log", "-o", options)

    def stop(self):
        """As in a crash."""
        self._run("pg_ctl", "stop", "-m", "immediate")

    def new_url(self):
        """Of an empty schema."""
        import psycopg

        url = f"postgresql://tester:{PASSWORD}@127.0.0.1:{self.port}/postgres"
        schema = f"store_{next(self._numbers)}"
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {schema}")
        return f"{url}?options=-csearch_path%3D{schema}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)
