"""Users, sessions and event ids as text."""

from hashlib import blake2b
from typing import Any

from usermodel.errors import LogError, quote
from usermodel.events.values import check_size, text_of


def label_of(label: Any) -> str:
    if type(label) is not int or not -(2**64) < label < 2**64:
        check_size(label, "an id")
    text = text_of(label)
    if not text.isascii() and text.encode(errors="replace").decode() != text:
        raise LogError(f"the id {quote(text)} is not valid Unicode. Mend it.")
    return text


def user_of(user: Any) -> str:
    if text := label_of(user):
        return text
    raise LogError("the user is empty. Give every event a user.")


def digest_of(event_id: Any) -> bytes:
    """Eight bytes, or none for an empty id."""
    check_size(event_id, "an id")
    text = text_of(event_id)
    return blake2b(text.encode(errors="backslashreplace"), digest_size=8).digest() if text else b""
