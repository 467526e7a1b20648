"""Runs the steps of a page of the manual, to check or to rewrite the output that it shows.

A step is a `python` or `sh` block. A `text` block straight after it holds what it prints.

    python tests/transcripts.py                     # rewrite the output on every such page
    python tests/transcripts.py docs/tutorial.md    # or on some
"""

import argparse
import contextlib
import io
import math
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from servers import Server
from typer.testing import CliRunner

from usermodel.cli.app import app

DOCS = Path(__file__).resolve().parent.parent / "docs"
NAMES = ["tutorial", "transfer", "recommend", "retrieval", "affect", "ratings", "learning"]
PAGES = [DOCS / f"{name}.md" for name in NAMES]
STEP = re.compile(r"^```(python|sh)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.S | re.M)
DECIMAL = re.compile(r"(-?\d+(?:\.\d+(?:e[-+]?\d+)?|e[-+]?\d+))")


class Reader:
    """Someone who follows a page from the top, in the current folder."""

    def __init__(self, cleanup):
        self.cleanup, self.names, self.server = cleanup, {}, None

    def python(self, code):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(code, self.names)
        return printed.getvalue()

    def sh(self, code):
        if not code.startswith(("usermodel ", "curl ")):
            return subprocess.check_output(["sh", "-e"], input=code, text=True)
        commands = [shlex.split(line) for line in code.replace("\\\n", "").splitlines()]
        return "".join(getattr(self, program)(words) for program, *words in commands)

    def usermodel(self, words):
        if words[0] == "serve":  # on a free port, to which `curl` then goes
            self.server = self.cleanup.enter_context(Server(Path.cwd(), *words[1:]))
            return ""
        result = CliRunner().invoke(app, words, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output

    def curl(self, words):
        parser = argparse.ArgumentParser()
        parser.add_argument("url")
        parser.add_argument("-s", action="store_true")
        parser.add_argument("-H", action="append", default=[])
        parser.add_argument("-d")
        call = parser.parse_args(words)
        path = re.fullmatch(r"http://127\.0\.0\.1:8000(/.*)", call.url)[1]
        headers = dict(header.split(": ") for header in call.H)
        method = "POST" if call.d else "GET"
        response = self.server.client.request(method, path, headers=headers, content=call.d)
        return response.raise_for_status().text + "\n"


def run(page):
    """Each step's match in the page, and what it prints."""
    with contextlib.ExitStack() as cleanup:
        reader = Reader(cleanup)
        steps = STEP.finditer(page.read_text(encoding="utf-8"))
        return [(step, getattr(reader, step[1])(step[2])) for step in steps]


def agree(shown, printed):
    """Whether two outputs are the same, but for spacing and the last digits of decimals."""
    ours, theirs = DECIMAL.split(shown), DECIMAL.split(printed)
    if [part.split() for part in ours[::2]] != [part.split() for part in theirs[::2]]:
        return False
    pairs = zip(map(float, ours[1::2]), map(float, theirs[1::2]), strict=True)
    return all(math.isclose(*pair, rel_tol=0.01, abs_tol=0.011) for pair in pairs)


def rewrite(page):
    text = page.read_text(encoding="utf-8")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        steps = run(page)
    for step, printed in reversed(steps):
        if step[3] is not None:
            text = text[: step.start(3)] + re.sub(r" +\n", "\n", printed) + text[step.end(3) :]
    page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    for each in sys.argv[1:] or PAGES:
        rewrite(Path(each).resolve())
