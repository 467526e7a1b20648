"""One self-contained page about a replayed log."""

import gzip
import json
from base64 import b64encode
from collections.abc import Sequence
from functools import reduce
from hashlib import sha256
from importlib import resources
from pathlib import Path

from usermodel.model.network import Network
from usermodel.views.digest import Digest
from usermodel.views.palette import COLOURS
from usermodel.views.trace import EARLIEST_DATE

_MOST_NAMES = 1000


def _state_names(digest: Digest, network: Network) -> list[tuple[str, list[str]]]:
    """Each variable's states. Of a large one, only those that the page shows have their names."""
    shown = {name: {0, *+events} for name, events in digest.likeliest.items()}
    for line in (*digest.timelines, *(each["listed"] for each in digest.surprising)):
        for name, (ranks, _) in line["beliefs"].items():
            shown[name].update(*ranks)
        for name, labels in line.get("truth", {}).items():
            shown[name].update(labels)
        if digest.action and "actions" in line:
            shown.setdefault(digest.action, {0}).update(line["actions"])
    found = []
    for name, numbers in shown.items():
        states = network.states(name)
        if len(states) > _MOST_NAMES:
            needed = enumerate(states[: max(numbers) + 1])
            states = tuple(state if number in numbers else "" for number, state in needed)
        found.append((name, list(states)))
    return found


def page(digests: Sequence[Digest], network: Network, source: str, mode: str) -> str:
    """Users' text goes in only as packed data, which the page's script sets as text."""
    digest = reduce(Digest.__add__, digests)
    data = {
        "title": f"{Path(source).name} through {network.name}",
        "mode": mode,
        "zone": network.log.timezone,
        "earliestDate": EARLIEST_DATE,
        "colours": COLOURS,
        "states": _state_names(digest, network),
        "per": [[name, key] for name in digest.likeliest if (key := network[name].per)],
        "likeliest": [[name, each.most_common(5)] for name, each in digest.likeliest.items()],
        "labelled": [[name, n, digest.matched[name]] for name, n in digest.labelled.items()],
        "overTime": [[*key, events] for key, events in digest.over_time.items()],
    } | {
        key: getattr(digest, key)
        for key in (
            "counts",
            "log_likelihood",
            "step",
            "surprising",
            "timelines",
            "action",
            "timed",
            "columns",
            "has_surprise",
        )
    }
    packed = b64encode(gzip.compress(json.dumps(data, separators=(",", ":")).encode(), 6, mtime=0))
    html, script = (
        resources.files("usermodel.views").joinpath(f"report.{kind}").read_text("utf-8")
        for kind in ("html", "js")
    )
    digest_of_script = b64encode(sha256(script.encode()).digest()).decode()
    return (
        html.replace("@HASH@", digest_of_script)
        .replace("@SCRIPT@", script)
        .replace("@DATA@", packed.decode())
    )
