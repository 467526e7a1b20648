"""A person's preferences in a context that they have never been in, from others who have."""

from typing import Any

import numpy as np
import pandas as pd

from usermodel.errors import UserModelError, check_choice, listing
from usermodel.learning.evolution import evolve

STRATEGIES = ("as_before", "majority", "shift", "similar", "evolved")
_MOST_PEOPLE = 300  # that the similarity is evolved on and the strategies are judged by


class PreferenceTransfer:
    """`fit` takes a community's settings `before` and `after`: a row a person, in the same order.

    Settings are numbers or text, and the two contexts may have different ones. "ensemble" gives
    each setting the strategy that best foretells it in the community; `chosen` says which.
    """

    def __init__(self, method: str = "ensemble", seed: int = 0) -> None:
        check_choice("method", method, ("ensemble", *STRATEGIES))
        self.method, self.seed, self.chosen = method, seed, dict[Any, str]()

    def _coded(self, frame: pd.DataFrame) -> dict[Any, np.ndarray]:
        """By setting: a column of numbers, or a column for each value."""
        if empty := list(frame.columns[frame.isna().any()]):
            raise UserModelError(f"{listing(empty)} have empty cells. Fill them, or drop the rows.")
        return {
            name: (frame[[name]].to_numpy(object) == self._values[name]) * 1.0
            if name in self._values
            else frame[[name]].to_numpy(float)
            for name in frame
        }

    def _gaps(self, people: dict[Any, np.ndarray]) -> np.ndarray:
        """Squared distances (person, member, setting), in each setting's own variance."""
        gaps = [
            ((people[name][:, None] - known) ** 2).sum(axis=2) / (known.var(axis=0).sum() or 1)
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
            steps = self._steps[name] * (way == "evolved")
            return self._like(gaps, 2 * np.exp(steps) / gaps.shape[2], others) @ after
        if way == "majority" or name not in people:
            return even @ after
        return people[name] + (even @ (after - self._before[name]) if way == "shift" else 0)

    def fit(self, before: Any, after: Any) -> "PreferenceTransfer":
        before, after = pd.DataFrame(before), pd.DataFrame(after)
        if len(before) != len(after) or len(before) < 2 or before.empty or after.empty:
            raise UserModelError("Give the same two or more people before and after.")
        both = pd.concat([before, after])
        texts = [n for n in both if not pd.api.types.is_any_real_numeric_dtype(both[n])]
        self._values = {name: both[name].dropna().unique().astype(object) for name in texts}
        self._before, self._after = self._coded(before), self._coded(after)
        self._steps: dict[Any, np.ndarray] = {}
        random, self.chosen = np.random.default_rng(self.seed), {}
        some = random.permutation(len(before))[:_MOST_PEOPLE]
        people = {name: each[some] for name, each in self._before.items()}
        gaps, others = self._gaps(people), some[:, None] != np.arange(len(before))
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

    def predict(self, before: Any) -> pd.DataFrame:
        """Each person's settings in the new context."""
        if not self.chosen:
            raise UserModelError("It is not fitted yet. Call fit first.")
        frame, found = pd.DataFrame(before), {}
        if lacking := [name for name in self._before if name not in frame]:
            raise UserModelError(f"The settings {listing(lacking)} are missing.")
        gaps = self._gaps(people := self._coded(frame[list(self._before)]))
        for name, way in self.chosen.items():
            guess = self._guess(way, name, people, gaps, np.ones(gaps.shape[:2], bool))
            text = name in self._values
            found[name] = self._values[name][guess.argmax(axis=1)] if text else guess[:, 0]
        return pd.DataFrame(found, frame.index)
