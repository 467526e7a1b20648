"""Requests' bodies within their limits, and answers as JSON."""

import json
import zlib
from typing import Any

from starlette.types import Receive, Send

MOST_BYTES = 4 * 2**20  # of a body, also once it is decompressed
MOST_EVENTS = 10_000
MOST_LEVELS = 32
Headers = dict[bytes, bytes]

_ENCODER = json.JSONEncoder(separators=(",", ":"), allow_nan=False, check_circular=False)
_HEADERS = [
    (b"content-type", b"application/json"),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
]


class Refusal(Exception):
    """A request that is answered with an error."""

    def __init__(self, status: int, problem: str) -> None:
        self.status, self.problem = status, problem


def _too_large() -> Refusal:
    return Refusal(413, f"The body is over the limit of {MOST_BYTES:,} bytes. Send it in parts.")


async def read_body(headers: Headers, receive: Receive) -> bytes:
    if int(headers.get(b"content-length", 0)) > MOST_BYTES:
        raise _too_large()
    body, more = bytearray(), True
    while more:
        message = await receive()
        if message["type"] != "http.request":
            raise Refusal(400, "The body was cut short.")
        body += message["body"]
        more = message.get("more_body", False)
        if len(body) > MOST_BYTES:
            raise _too_large()
    if (encoding := headers.get(b"content-encoding", b"identity").lower()) == b"identity":
        return bytes(body)
    if encoding != b"gzip":
        raise Refusal(415, "A body may be compressed only with gzip.")
    try:
        plain = zlib.decompressobj(wbits=31).decompress(body, MOST_BYTES + 1)
    except zlib.error:
        raise Refusal(400, "The body is not gzip, though Content-Encoding says so.") from None
    if len(plain) > MOST_BYTES:
        raise _too_large()
    return plain


def parse(headers: Headers, body: bytes) -> Any:
    """No web page can send this content type to another site without asking first."""
    if headers.get(b"content-type", b"").partition(b";")[0].strip().lower() != b"application/json":
        raise Refusal(415, "Send JSON, with the header Content-Type: application/json.")
    try:
        found = json.loads(body)
        if body.count(b"[") + body.count(b"{") <= MOST_LEVELS or _is_shallow(found):
            return found
    except RecursionError:
        pass
    except ValueError as error:
        raise Refusal(400, f"The body is not JSON: {error}.") from None
    raise Refusal(400, f"The body is nested over the limit of {MOST_LEVELS} levels.")


def _is_shallow(value: Any) -> bool:
    level = [value] if type(value) in (dict, list) else []
    for _ in range(MOST_LEVELS):
        members = (each.values() if type(each) is dict else each for each in level)
        if not (level := [each for some in members for each in some if type(each) in (dict, list)]):
            return True
    return False


def check_batch(events: list[Any]) -> None:
    if len(events) > MOST_EVENTS:
        raise Refusal(
            413, f"A batch may have {MOST_EVENTS:,} events, and this has {len(events):,}."
        )


def as_json(value: Any) -> bytes:
    """Infinite numbers, which JSON lacks, become null."""
    try:
        return _ENCODER.encode(value).encode()
    except ValueError:
        return as_json(json.loads(json.dumps(value), parse_constant=lambda _: None))


async def respond(send: Send, status: int, body: bytes) -> None:
    headers = [*_HEADERS, (b"content-length", b"%d" % len(body))]
    if status == 401:
        headers.append((b"www-authenticate", b"Bearer"))
    elif status == 503:
        headers.append((b"retry-after", b"1"))
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
