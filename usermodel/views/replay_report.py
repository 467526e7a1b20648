"""Replaying a log and writing its report, in one pass."""

import os
from typing import Any

from usermodel.errors import UserModelError
from usermodel.events.log import Table
from usermodel.events.source import inputs_among, is_path
from usermodel.model.network import Network
from usermodel.offline.replay import Observer, replay
from usermodel.offline.replay_job import Mode
from usermodel.views.digest import Digest
from usermodel.views.report import page
from usermodel.whole_files import check_destination, whole_file


def report(
    network: Network,
    log: Table,
    path: str | os.PathLike[str],
    mode: Mode = "filter",
    **options: Any,
) -> Table:
    """Replay the log, with `replay`'s options and result, and write an HTML page about it."""
    if not os.fspath(path).lower().endswith((".html", ".htm")):
        raise UserModelError(f"{path}: a report is written as .html. Change the name.")
    check_destination(path, inputs_among([log, options.get("users"), options.get("sessions")]))
    observer = Observer(Digest.of, [])
    result = replay(network, log, mode, observer=observer, **options)
    html = page(observer.found, network, os.fspath(log) if is_path(log) else "A log", mode)
    with whole_file(path) as draft:
        draft.write_text(html, encoding="utf-8", newline="\n")
    return result
