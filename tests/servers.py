"""`usermodel serve` in a process of its own, on loopback."""

import os
import subprocess
import sys
import time

import httpx
from postgres_cluster import free_port


class Server:
    def __init__(self, folder, *words, **secrets):
        self.folder, self.port = folder, free_port()
        self.url, self.log = f"http://127.0.0.1:{self.port}", folder / f"{self.port}.log"
        self._command = [sys.executable, "-m", "usermodel", "serve", *map(str, words)]
        self._command += ["--port", str(self.port)]
        self._environment = os.environ | secrets
        self.client = httpx.Client(base_url=self.url, trust_env=False, timeout=60)
        self.start()

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                self._command, cwd=self.folder, env=self._environment, stdout=log, stderr=log
            )

    def ready(self):
        while self.process.poll() is None:
            try:
                if self.client.get("/health").is_success:
                    return self
            except httpx.TransportError:
                time.sleep(0.05)
        raise RuntimeError(self.log.read_text())

    def __enter__(self):
        return self.ready()

    def __exit__(self, *_):
        self.client.close()
        self.process.terminate()
        self.process.wait(60)
