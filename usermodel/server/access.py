"""Who may send events, and who may also read."""

from base64 import b64decode
from contextlib import suppress
from enum import Enum
from functools import lru_cache
from hmac import compare_digest
from typing import Any

from usermodel.server.bodies import Headers, Refusal
from usermodel.server.settings import Settings, is_loopback


class Access(Enum):
    NONE = "none"
    WRITE = "write"
    FULL = "full"


def access_of(settings: Settings, headers: Headers) -> Access:
    """With no token, the server is on loopback, and trusts all but web pages."""
    if not settings.token:
        _refuse_forgery(headers)
        return Access.FULL
    scheme, _, secret = headers.get(b"authorization", b"").partition(b" ")
    if scheme.lower() == b"basic":  # as Segment's clients send their key
        with suppress(ValueError):
            return access_by(settings, b64decode(secret).partition(b":")[0])
    return access_by(settings, secret.strip() if scheme.lower() == b"bearer" else b"")


def access_by(settings: Settings, secret: Any) -> Access:
    given = secret if isinstance(secret, bytes) else str(secret).encode(errors="replace")
    for known, access in ((settings.token, Access.FULL), (settings.write_key, Access.WRITE)):
        if known and compare_digest(given, known.encode()):
            return access
    return Access.NONE


def denial(access: Access) -> Refusal:
    if access is Access.WRITE:
        return Refusal(403, "The write key can only send events. Use the token.")
    return Refusal(401, "Give the token in the header Authorization: Bearer TOKEN.")


@lru_cache(64)
def _names_loopback(host: bytes) -> bool:
    name = host.decode("latin-1")
    return is_loopback(name.rpartition(":")[0] if name.rpartition(":")[2].isdigit() else name)


def _refuse_forgery(headers: Headers) -> None:
    """A page on another site names its origin; one that has rebound its name to us names that."""
    if not _names_loopback(headers.get(b"host", b"")):
        raise Refusal(
            403, "Without a token, only localhost is served. Behind a proxy, set a token."
        )
    if b"origin" in headers or headers.get(b"sec-fetch-site", b"none") not in (
        b"none",
        b"same-origin",
    ):
        raise Refusal(403, "Without a token, requests from web pages are refused.")
