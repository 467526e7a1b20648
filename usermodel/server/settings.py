"""How a server is to run, checked before it starts."""

import re
from dataclasses import dataclass, field
from ipaddress import ip_address
from typing import Any

from usermodel.errors import UserModelError, check_count, quote
from usermodel.loading import load
from usermodel.model.network import Network
from usermodel.tracking.tracker import Tracker

_SECRET = re.compile(r"[!-9;-~]+")  # what both Bearer and Basic can carry


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@dataclass(frozen=True)
class Settings:
    """`network` is a file or a ready network's name, and `log` has keys of its `log:`.

    `shared` is a folder through which several workers tell one another to reload.
    """

    network: str
    store: str = field(default="beliefs.db", repr=False)
    host: str = "127.0.0.1"
    port: int = 8000
    workers: int = 1
    history: int = 0
    drop_changed: bool = False
    token: str | None = field(default=None, repr=False)
    write_key: str | None = field(default=None, repr=False)
    log: dict[str, Any] = field(default_factory=dict)
    shared: str | None = None

    def __post_init__(self) -> None:
        check_count("workers", self.workers)
        if not (self.token or is_loopback(self.host)):
            raise UserModelError(
                f"Other machines could reach {quote(self.host)}, and read what is believed of "
                "anyone. Set USERMODEL_TOKEN to a long random text, or give --token."
            )
        if self.write_key and self.token in (None, "", self.write_key):
            raise UserModelError(
                "A write key keeps its holder from reading only if reading takes another secret. "
                "Set USERMODEL_TOKEN too, to something else."
            )
        if not all(map(_SECRET.fullmatch, filter(None, (self.token, self.write_key)))):
            raise UserModelError("A token or a write key is ASCII, with no spaces and no colon.")
        if self.store == ":memory:" and self.workers > 1:
            raise UserModelError("Workers cannot share memory. Give --store a file or a URL.")

    def read_network(self) -> Network:
        """The network; or of an affect model, that of its latest context."""
        loaded: Any = load(self.network)
        if not isinstance(network := getattr(loaded, "network", loaded), Network):
            raise UserModelError(f"{self.network} is no network, so it cannot be served.")
        return network.with_log(**self.log)

    def open_tracker(self) -> Tracker:
        network = self.read_network()
        return Tracker(network, self.store, history=self.history, drop_changed=self.drop_changed)
