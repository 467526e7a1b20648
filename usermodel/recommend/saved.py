"""Saving a small model as plain data."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Self

import numpy as np

from usermodel.errors import UserModelError, quote
from usermodel.model.file.expect import expect, expect_list
from usermodel.model.file.save import check_format, save_arrays
from usermodel.model.schema import FORMAT

_PLAIN = (str, int, float, type(None))


def plain_values(values: Iterable[Any], what: str) -> list[Any]:
    """Values that come back from a file as they went in."""
    found = [each.item() if isinstance(each, np.generic) else each for each in values]
    for each in found:
        if not isinstance(each, _PLAIN):
            raise UserModelError(f"{what} is saved as text or a number, unlike {quote(each)}.")
    return found


def read_values(written: Any, part: str) -> list[Any]:
    values = expect_list(written, part)
    expect(all(isinstance(each, _PLAIN) for each in values) and len({*values}) == len(values), part)
    return values


class Saved:
    """A file holds a model's `_FIELDS` under its `_KEY`."""

    _KEY: ClassVar[str]
    _FIELDS: ClassVar[tuple[str, ...]]

    def _describe(self) -> list[Any]:
        raise NotImplementedError

    @classmethod
    def _read(cls, keys: Mapping[str, Any]) -> Self:
        raise NotImplementedError

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file, with all that has been learnt, which `usermodel.load` opens.

        Parameters
        ----------
        path
            A name that ends in `.npz`. A file that is there is replaced.

        Raises
        ------
        UserModelError
            If the name has another suffix, or `to_dict` fails.

        Examples
        --------
        >>> from usermodel.recommend import Bandit
        >>> Bandit(["tips", "search"]).save("bandit.npz")
        """
        save_arrays(self.to_dict(), path, self._KEY.replace("_", " "))

    def to_dict(self) -> dict[str, Any]:
        """The data that its file holds.

        Returns
        -------
        dict[str, Any]
            Plain values and NumPy arrays, which `from_dict` takes.

        Raises
        ------
        UserModelError
            If it has yet to be fitted, or an option or a setting is neither text nor a number.

        Examples
        --------
        >>> from usermodel.recommend import Bandit
        >>> Bandit(["tips", "search"]).to_dict()["bandit"]["options"]
        ['tips', 'search']
        """
        return {"format": FORMAT, self._KEY: dict(zip(self._FIELDS, self._describe(), strict=True))}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """The model from the data that its file holds.

        Parameters
        ----------
        data
            What `to_dict` gave.

        Returns
        -------
        Self
            A model that goes on as the saved one would have.

        Raises
        ------
        UserModelError
            If the data is damaged, or of a later format.

        Examples
        --------
        >>> from usermodel.recommend import Bandit
        >>> Bandit.from_dict(Bandit(["tips", "search"]).to_dict()).options
        ['tips', 'search']
        """
        check_format(data)
        keys: Any = data.get(cls._KEY)
        expect(isinstance(keys, Mapping) and keys.keys() >= set(cls._FIELDS), "its keys")
        return cls._read(keys)
