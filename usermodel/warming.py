"""Filling the cache of compiled kernels ahead of use, by running small jobs."""

import os
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import usermodel as um
from usermodel.kernel_cache import folders_of
from usermodel.recommend import Recommender
from usermodel.stand_ins import SETTING


def warm(briefly: bool = False) -> Path | None:
    """Return the cache's folder, or None if there is none that can be written.

    `briefly` stops after live events and replay, and gives way to another process that is at it.
    """
    os.environ[SETTING] = "0"
    with ExitStack() as stack:
        for folder in folders_of(Path(um.__file__).parent):
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                lock = stack.enter_context((folder / "warming.lock").open("w"))
                break
        else:
            return None
        if briefly and not _take(lock.fileno()):
            return folder
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        for _ in _jobs():
            if briefly:
                break
    return folder


def _take(file: int) -> bool:
    """Lock a file, if no other process has. Some systems have no such locks."""
    try:
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (ImportError, OSError) as error:
        return not isinstance(error, BlockingIOError)
    return True


def _jobs() -> Iterator[None]:
    assistant = um.load("assistant")
    tracker, event = um.Tracker(assistant), {"action": "menu", "dwell": 3}
    tracker.observe("anyone", event | {"query": "print"})
    log = um.simulate(assistant, users=8, events=12, sessions=2)
    for mode in ("filter", "smooth", "path"):
        um.replay(assistant, log, mode)
    tracker.observe_many((user, event) for user in range(100))
    yield
    um.Tracker(assistant).start_from(log)
    um.fit(assistant, log, iterations=2)
    answers = log.assign(skill=log["action"], item=log["session"], correct=log.index % 3 % 2)
    for name, target in (("next_action", "action"), ("next_item", "action"), ("tutor", "correct")):
        fitted = um.fit(um.load(name), answers, iterations=2)
        um.replay(fitted, answers, predict=target)
        tracker = um.Tracker(fitted)
        tracker.observe_many(answers.drop(columns="time")[:3].to_dict("records"))
        tracker.predict(answers["user"][0], target, top=2)
    uses = answers[["user", "skill"]].rename(columns={"skill": "item"})
    for table in (uses, uses.assign(rating=answers["correct"])):
        Recommender().fit(table).top_for_all()
