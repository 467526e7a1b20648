"""The entry point: it runs a command, and turns errors and warnings into a line or two."""

import atexit
import gc
import io
import os
import re
import sys
import warnings

from usermodel.cli.app import app
from usermodel.cli.options import READING
from usermodel.errors import UserModelError


def _in_options(message: str) -> str:
    """A message with Python's names for options as the command line has them."""
    options = [*READING, "drop", "target", "goal", "text", "holdout", "folds", "score"]
    message = re.sub(rf"`({'|'.join(options)})`", r"--\1", message)
    message = re.sub(r"\b(overwrite|drop_changed)=True", lambda m: f"--{m[1]}", message)
    message = message.replace("--drop_changed", "--drop-changed").replace("`columns`", "--column")
    message = message.replace('split="time"', "--split time").replace("`split`", "--split")
    return message.replace('on_impossible="skip"', "--on-impossible skip")


def main() -> None:
    # Searching the libraries' objects for cycles, as they load and at exit, slows a short command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    warnings.formatwarning = lambda message, *_, **__: f"warning: {_in_options(str(message))}\n"
    if isinstance(sys.stdout, io.TextIOWrapper):  # a locale may lack a name's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except UserModelError as error:
        sys.exit("error: " + _in_options(str(error)))
    except MemoryError:
        sys.exit("error: out of memory. Use a smaller log or network.")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except OSError as error:
        sys.exit(f"error: {error.strerror or error}.")
