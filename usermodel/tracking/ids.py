"""Users, sessions and event ids as text, and the memory of a user's latest event ids."""

from hashlib import blake2b
from typing import Any

from usermodel.errors import LogError, quote
from usermodel.events.values import text_of

REMEMBERED = 128  # event ids a user


def label_of(label: Any) -> str:
    plain = type(label) is int or (type(label) is str and not label.isspace())
    text = str(label) if plain else text_of(label)
    if not text.isascii() and text.encode(errors="replace").decode() != text:
        raise LogError(f"the id {quote(text)} is not valid Unicode. Mend it.")
    return text


def user_of(user: Any) -> str:
    if text := label_of(user):
        return text
    raise LogError("the user is empty. Give every event a user.")


def digest_of(event_id: Any) -> bytes:
    """Eight bytes, or none for an empty id."""
    text = text_of(event_id)
    return blake2b(text.encode(errors="backslashreplace"), digest_size=8).digest() if text else b""


def with_id(ids: bytes, digest: bytes) -> bytes:
    return (ids + digest)[-8 * REMEMBERED :]
