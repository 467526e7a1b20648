"""Stepping through the text of a BIF or NET file, so that an error can name its line."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from charset_normalizer import from_bytes

from usermodel.errors import NetworkError, quote

_SPACE = re.compile(r"\s*")
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # the first that fits is taken


class Scanner:
    """A place in a file's text, from which the comments outside strings have been removed."""

    def __init__(self, content: bytes, string: str, comment: str) -> None:
        """`string` and `comment` are the format's patterns for them."""
        matches = from_bytes(
            content, cp_isolation=_ENCODINGS, threshold=1e3, preemptive_behaviour=False
        )
        if not matches:
            raise NetworkError("not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
        decoded = min(matches, key=lambda match: _ENCODINGS.index(match.encoding))
        text = re.sub(r"\r\n?", "\n", str(decoded).removeprefix("\ufeff"))
        self.text = re.sub(
            f"({string})|{comment}",
            lambda found: found[1] or " " + "\n" * found[0].count("\n"),
            text,
        )
        self.place = 0

    def skip_space(self) -> int:
        """The place of the next word."""
        space = _SPACE.match(self.text, self.place)
        self.place = space.end() if space else self.place
        return self.place

    def more(self) -> bool:
        return self.skip_space() < len(self.text)

    def take(self, pattern: str) -> re.Match[str] | None:
        """Step over this pattern, if it comes next."""
        found = re.compile(pattern, re.IGNORECASE).match(self.text, self.skip_space())
        self.place = found.end() if found else self.place
        return found

    def expect(self, pattern: str, what: str) -> re.Match[str]:
        if found := self.take(pattern):
            return found
        rest = self.text[self.place : self.place + 80].partition("\n")[0]
        with self.at(self.place):
            raise NetworkError(f"expected {what}, but found {quote(rest) if rest else 'the end'}.")

    @contextmanager
    def at(self, place: int) -> Iterator[None]:
        """Give an error the line of this place."""
        try:
            yield
        except NetworkError as error:
            line = self.text.count("\n", 0, place) + 1
            raise NetworkError(f"line {line}: {error}") from None
