"""A person's preferences in a context that they have never been in, from others who have."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, Self, get_args, overload

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype, is_any_real_numeric_dtype
from scipy.spatial.distance import cdist

from usermodel.argument_types import DataFrame, FilePath, SameFrame, TableSource
from usermodel.errors import UserModelError, check_choice, check_count, listing, quote
from usermodel.events.columns.labels import as_text, is_text
from usermodel.events.columns.numbers import numbers_if_any, read_numbers
from usermodel.events.log import Log
from usermodel.events.values import text_of
from usermodel.learning.adaptation.evolution import evolve
from usermodel.model.file.expect import expect, expect_array, expect_list
from usermodel.recommend.headers import ROW_NUMBERS
from usermodel.recommend.saved import Saved, plain_values, read_values

Strategy = Literal["as_before", "majority", "shift", "similar", "evolved"]
STRATEGIES = get_args(Strategy)
_MOST_PEOPLE = 300  # that the similarity is evolved on and the strategies are judged by
_MOST_GAPS = 2**22  # that are held at once in predicting


def _settings(log: Log, columns: Iterable[str]) -> pd.DataFrame:
    """A file's columns come as text, so its numbers are found here."""
    found = {}
    for name in columns:
        cells = log.arrow(name)
        numbers = numbers_if_any(log, name, None) if log.files and is_text(cells) else None
        cells = as_text(cells) if is_text(cells) else cells
        found[name] = column = cells.to_pandas() if numbers is None else pd.Series(numbers)
        if (wrong := (column.isna() | column.isin([np.inf, -np.inf])).to_numpy()).any():
            raise log.error(wrong, f"{quote(name)} is empty or infinite. Fill it, or drop the row.")
    return pd.DataFrame(found)


def _community(table: TableSource) -> pd.DataFrame:
    """Every column but an index."""
    log = Log.of(table)
    names = map(str, table.columns) if isinstance(table, pd.DataFrame) else log.columns
    return _settings(log, [name for name in names if not name.startswith(ROW_NUMBERS)])


def _column(cells: np.ndarray) -> pa.Array:
    """A setting that is a number for some and a word for others comes back as text."""
    return pa.array(list(map(text_of, cells)) if infer_dtype(cells).startswith("mixed") else cells)


class PreferenceTransfer(Saved):
    """Foretells a person's settings in a new context, from people who have been in both.

    Parameters
    ----------
    method
        Settings stay "as_before", follow the "majority", move by the mean "shift", or follow
        "similar" people, by a plain or an "evolved" measure. "ensemble" gives each setting the
        strategy that best foretells it in the community.
    seed
        The seed of every random choice. The same seed gives the same result.

    Attributes
    ----------
    chosen
        The strategy of each setting, after `fit`.

    Raises
    ------
    UserModelError
        If the method is unknown, or `seed` is not a whole number of 0 or more.

    Examples
    --------
    >>> from usermodel.recommend import PreferenceTransfer
    >>> desktop = pd.DataFrame({"font": [10, 12, 14]})
    >>> phone = desktop + 4
    >>> PreferenceTransfer().fit(desktop, phone).chosen
    {'font': 'shift'}
    """

    _KEY = "preference_transfer"
    _FIELDS = ("method", "seed", "chosen", "values", "before", "after", "steps")

    def __init__(self, method: Literal["ensemble"] | Strategy = "ensemble", seed: int = 0) -> None:
        check_choice("method", method, ("ensemble", *STRATEGIES))
        check_count("seed", seed, least=0)
        self.method, self.seed, self.chosen = method, seed, dict[Any, str]()

    def _coded(self, frame: pd.DataFrame) -> dict[Any, np.ndarray]:
        """By setting: a column of numbers, or a column for each value."""
        return {
            name: (frame[[name]].to_numpy(object) == self._values[name]) * 1.0
            if name in self._values
            else frame[[name]].to_numpy(float)
            for name in frame
        }

    def _gaps(self, people: dict[Any, np.ndarray]) -> np.ndarray:
        """Squared distances (person, member, setting), in each setting's own variance."""
        gaps = [
            cdist(people[name], known, "sqeuclidean") / (known.var(axis=0).sum() or 1)
            for name, known in self._before.items()
        ]
        return np.stack(gaps, axis=2)

    @staticmethod
    def _like(gaps: np.ndarray, weights: np.ndarray, others: np.ndarray) -> np.ndarray:
        distances = np.where(others, gaps @ weights, np.inf)
        near = np.exp(distances.min(axis=1, keepdims=True) - distances)
        return near / near.sum(axis=1, keepdims=True)

    def _guess(
        self, way: str, name: Any, people: dict, gaps: np.ndarray, others: np.ndarray
    ) -> Any:
        after, even = self._after[name], others / others.sum(axis=1, keepdims=True)
        if way in ("similar", "evolved"):
            steps = self._steps[name] if way == "evolved" else np.zeros(gaps.shape[2])
            return self._like(gaps, 2 * np.exp(steps) / gaps.shape[2], others) @ after
        if way == "majority" or name not in people:
            return even @ after
        return people[name] + (even @ (after - self._before[name]) if way == "shift" else 0)

    def fit(self, before: TableSource, after: TableSource) -> "PreferenceTransfer":
        """Learn from a community's settings, which are numbers or text.

        Parameters
        ----------
        before
            The settings in the old context: a row a person, and a column a setting.
        after
            The same people in the same order, in the new context. It may have other settings.

        Returns
        -------
        PreferenceTransfer
            This object, now fitted.

        Raises
        ------
        UserModelError
            If the tables differ in length, have under two people, or have an empty cell.

        Examples
        --------
        >>> from usermodel.recommend import PreferenceTransfer
        >>> desktop = pd.DataFrame({"font": [10, 12, 14]})
        >>> phone = desktop + 4
        >>> PreferenceTransfer("majority").fit(desktop, phone).chosen
        {'font': 'majority'}
        """
        old, new = _community(before), _community(after)
        if len(old) != len(new) or len(old) < 2 or old.empty or new.empty:
            raise UserModelError("Give the same two or more people before and after.")
        both = pd.concat([old, new])
        texts = [n for n in both if not is_any_real_numeric_dtype(both[n])]
        self._values = {name: np.asarray(both[name].dropna().unique(), object) for name in texts}
        self._before, self._after = self._coded(old), self._coded(new)
        self._steps: dict[Any, np.ndarray] = {}
        random, self.chosen = np.random.default_rng(self.seed), {}
        some = random.permutation(len(old))[:_MOST_PEOPLE]
        people = {name: each[some] for name, each in self._before.items()}
        gaps, others = self._gaps(people), some[:, None] != np.arange(len(old))
        for name, known in self._after.items():

            def error(way: str, steps: Any, name: Any = name, known: Any = known) -> float:
                self._steps[name] = steps
                wrong = self._guess(way, name, people, gaps, others) - known[some]
                return float((wrong**2).sum() / (known.var(axis=0).sum() or 1))

            def losses(population: np.ndarray, error: Any = error) -> np.ndarray:
                return np.array([error("evolved", s) + 0.2 * s @ s for s in population])

            steps = np.zeros(gaps.shape[2])
            if self.method in ("evolved", "ensemble"):
                steps = evolve(losses, steps + 1, 15, random)[0]
            errors = {way: round(error(way, steps), 9) for way in STRATEGIES}
            errors["evolved"] += 1 + 0.2 * float(steps @ steps)  # it was tuned on these people
            best = min(errors, key=errors.__getitem__)
            self.chosen[name] = best if self.method == "ensemble" else self.method
        return self

    def _foretold(self, frame: pd.DataFrame) -> dict[str, np.ndarray]:
        people = self._coded(frame)
        gaps, found = self._gaps(people), {}
        for name, way in self.chosen.items():
            guess = self._guess(way, name, people, gaps, np.ones(gaps.shape[:2], bool))
            text = name in self._values
            found[name] = self._values[name][guess.argmax(axis=1)] if text else guess[:, 0]
            if text and name in people and way in ("as_before", "shift"):  # keep a value nobody had
                found[name] = np.where(people[name].any(axis=1), found[name], frame[name])
        return found

    @overload
    def predict(self, before: SameFrame) -> SameFrame: ...
    @overload
    def predict(self, before: FilePath) -> pd.DataFrame: ...

    def predict(self, before: TableSource) -> DataFrame:
        """Foretell each person's settings in the new context.

        Parameters
        ----------
        before
            Their settings in the old context, a row a person.

        Returns
        -------
        DataFrame
            The new settings, in the kind of table that was given.

        Raises
        ------
        UserModelError
            If it is not fitted, or a setting is missing or empty.

        Examples
        --------
        >>> from usermodel.recommend import PreferenceTransfer
        >>> desktop = pd.DataFrame({"font": [10, 12, 14]})
        >>> phone = desktop + 4
        >>> transfer = PreferenceTransfer().fit(desktop, phone)
        >>> transfer.predict(pd.DataFrame({"font": [20]}))["font"].tolist()
        [24.0]
        """
        self._check_fitted()
        log = Log.of(before)
        if lacking := [name for name in self._before if name not in log.columns]:
            raise UserModelError(f"The settings {listing(lacking)} are missing.")
        frame = _settings(log, self._before)
        for name in self._before.keys() - self._values.keys():
            frame[name] = read_numbers(log, name)
        step = _MOST_GAPS // sum(map(len, self._before.values())) + 1
        parts = [self._foretold(frame[n : n + step]) for n in range(0, len(frame) or 1, step)]
        found = {name: np.concatenate([part[name] for part in parts]) for name in self.chosen}
        return log.answer({name: _column(each) for name, each in found.items()})

    def _check_fitted(self) -> None:
        if not self.chosen:
            raise UserModelError("It is not fitted yet. Call fit first.")

    def _describe(self) -> list[Any]:
        """Settings are listed in pairs with their names, which could be any text."""
        self._check_fitted()
        values = {name: plain_values(each, "A setting") for name, each in self._values.items()}
        parts = self.chosen, values, self._before, self._after, self._steps
        return [self.method, int(self.seed), *(list(part.items()) for part in parts)]

    @classmethod
    def _read(cls, keys: Mapping[str, Any]) -> Self:
        part, transfer = "its settings", cls(keys["method"], keys["seed"])
        pairs = (
            [expect_list(pair, part, length=2) for pair in expect_list(keys[k], part)]
            for k in cls._FIELDS[2:]
        )
        named = [{expect_list(pair[:1], part, str)[0]: pair[1] for pair in each} for each in pairs]
        transfer.chosen, values, before, after, steps = named
        expect(before and after and transfer.chosen.keys() == after.keys() == steps.keys(), part)
        expect(
            all(isinstance(way, str) and way in STRATEGIES for way in transfer.chosen.values()),
            part,
        )
        transfer._values = {
            n: np.array(read_values(each, part), object) for n, each in values.items()
        }
        people = len(expect_array(next(iter(before.values())), part, np.float64, (None, None)))
        expect(people and all(values.values()), part)
        transfer._before, transfer._after = (
            {
                name: expect_array(
                    each, part, np.float64, (people, len(values.get(name, [0]))), -1e150, 1e150
                )
                for name, each in side.items()
            }
            for side in (before, after)
        )
        transfer._steps = {
            n: expect_array(s, part, np.float64, (len(before),), -99, 99) for n, s in steps.items()
        }
        return transfer
