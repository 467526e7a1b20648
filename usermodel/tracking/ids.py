"""Users, sessions and event ids as text."""

from hashlib import blake2b
from typing import Any

from usermodel.errors import LogError, quote
from usermodel.events.values import check_size, text_of

_SHORT = 1000


def _check(label: Any) -> None:
    check_size(label, "an id")
    if isinstance(label, dict | list):
        raise LogError(f"an id is text or a number, not {quote(label)}.")


def label_of(label: Any) -> str:
    if type(label) is str and label.isascii() and len(label) < _SHORT and not label.isspace():
        return label
    if type(label) is not int or not -(2**64) < label < 2**64:
        _check(label)
    text = text_of(label)
    if not text.isascii() and text.encode(errors="replace").decode() != text:
        raise LogError(f"the id {quote(text)} is not valid Unicode. Mend it.")
    return text


def user_of(user: Any) -> str:
    if type(user) is bool:
        raise LogError(f"the user is text or a number, not {user}.")
    if text := label_of(user):
        return text
    raise LogError("the user is empty. Give every event a user.")


def digest_of(event_id: Any) -> bytes:
    """Eight bytes, or none for an empty id."""
    _check(event_id)
    text = text_of(event_id)
    return blake2b(text.encode(errors="backslashreplace"), digest_size=8).digest() if text else b""
