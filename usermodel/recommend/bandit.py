"""Thompson sampling that notices when the context has changed."""

from collections import deque
from collections.abc import Hashable, Iterable, Mapping
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import betainc, betaincinv, xlogy

from usermodel.errors import UserModelError, check_count, quote, suggest
from usermodel.model.file.expect import expect, expect_array, expect_list
from usermodel.recommend.saved import Saved, plain_values, read_values

_WINDOW = 500  # of an option's latest rewards, in which a change is sought
_EXPLORE = (
    0.02  # the share of random choices, without which a neglected option's rise is never seen
)


def _fit(total: np.ndarray, count: np.ndarray) -> np.ndarray:
    """The log-likelihood of rewards under their own mean."""
    total = np.clip(total, 0, count)
    return xlogy(total, total / count) + xlogy(count - total, 1 - total / count)


def _chances_of_best(tallies: np.ndarray) -> np.ndarray:
    """Each stretch of the highest draw's distribution is shared by the options' rates there."""
    distinct, kinds, counts = np.unique(tallies, axis=0, return_inverse=True, return_counts=True)
    alphas, betas = distinct.T[..., None]
    lowest, highest = betaincinv(alphas, betas, [1e-9, 1 - 1e-9]).max(axis=0)
    grid = np.linspace(lowest, highest, 64)
    for _ in range(2):  # crowd the points where that distribution rises
        below = np.exp(counts @ np.log(np.maximum(betainc(alphas, betas, grid), 1e-300)))
        grid = np.union1d(grid, np.interp(np.linspace(0, 1, 128), below, grid))
    logs = np.log(np.maximum(betainc(alphas, betas, grid), 1e-300))
    rates = np.maximum(np.diff(logs), 1e-300)
    chances = (rates / (counts @ rates) @ np.maximum(np.diff(np.exp(counts @ logs)), 0))[
        kinds.ravel()
    ]
    return chances / chances.sum()


class Choice(NamedTuple):
    """An `option` that was drawn, and the `probability` that it would be."""

    option: Hashable
    probability: float


class Bandit(Saved):
    """Chooses among options by Thompson sampling, and notices when their rewards change.

    Parameters
    ----------
    options
        What there is to choose from.
    threshold
        When an option's rewards are better explained by two rates than by one, by this many nats,
        what came before the change is retracted for every option. None never retracts.
    seed
        The seed of every random choice. The same seed gives the same result.

    Attributes
    ----------
    changes
        The steps at which changes are thought to have come.

    Raises
    ------
    UserModelError
        If there are no options, or `seed` is not a whole number of 0 or more.

    Examples
    --------
    >>> from usermodel.recommend import Bandit
    >>> bandit = Bandit(["tips", "search"])
    >>> bandit.update(bandit.choose(), reward=1)
    """

    _KEY = "bandit"
    _FIELDS = ("options", "threshold", "changes", "step", "random", "tallies", "recent")

    def __init__(
        self, options: Iterable[Hashable], threshold: float | None = 9.0, seed: int = 0
    ) -> None:
        check_count("seed", seed, least=0)
        self.options, self.threshold = list(dict.fromkeys(options)), threshold
        if not self.options:
            raise UserModelError("A bandit needs some options.")
        self.changes: list[int] = []
        self._numbers = {option: number for number, option in enumerate(self.options)}
        self._random, self._step = np.random.default_rng(seed), 0
        self._tallies = np.ones((len(self.options), 2))
        self._recent = [deque[tuple[int, float]](maxlen=_WINDOW) for _ in self.options]

    def choose(self) -> Hashable:
        """Draw the option to try next.

        Returns
        -------
        Hashable
            One of the options, mostly by its chance of being the best.

        Examples
        --------
        >>> from usermodel.recommend import Bandit
        >>> bandit = Bandit(["tips", "search"])
        >>> bandit.choose() in bandit.options
        True
        """
        if self.threshold is not None and self._random.random() < _EXPLORE:
            return self.options[self._random.integers(len(self.options))]
        return self.options[np.argmax(self._random.beta(*self._tallies.T))]

    def probabilities(self) -> dict[Hashable, float]:
        """The chance that `choose` now gives each option, to about four decimals.

        Returns
        -------
        dict[Hashable, float]
            By option. Logged with the rewards, they let another policy be judged later.

        Examples
        --------
        >>> from usermodel.recommend import Bandit
        >>> round(Bandit(["tips", "search"]).probabilities()["tips"], 4)
        0.5
        """
        explore = 0.0 if self.threshold is None else _EXPLORE
        chances = (1 - explore) * _chances_of_best(self._tallies) + explore / len(self.options)
        return dict(zip(self.options, chances.tolist(), strict=True))

    def draw(self) -> Choice:
        """As `choose`, with the probability of that choice.

        Returns
        -------
        Choice
            The `option`, and its `probability`.

        Examples
        --------
        >>> from usermodel.recommend import Bandit
        >>> round(Bandit(["tips", "search"]).draw().probability, 4)
        0.5
        """
        return Choice(option := self.choose(), self.probabilities()[option])

    def update(self, option: Hashable, reward: float) -> None:
        """Learn from the reward that an option got.

        Parameters
        ----------
        option
            The option that was tried.
        reward
            How well it did, from 0 to 1.

        Raises
        ------
        UserModelError
            If the option is unknown, or the reward is out of range.

        Examples
        --------
        >>> from usermodel.recommend import Bandit
        >>> bandit = Bandit(["tips", "search"])
        >>> for reward in [1] * 20 + [0] * 20:
        ...     bandit.update("tips", reward)
        >>> bandit.changes
        [21]
        """
        if option not in self._numbers:
            raise UserModelError(
                f"{quote(option)} is not an option. {suggest(option, map(str, self.options))}"
            )
        if not isinstance(reward, Real | np.bool_) or not 0 <= float(reward) <= 1:
            raise UserModelError(f"A reward is from 0 to 1, not {reward!r}.")
        number, self._step = self._numbers[option], self._step + 1
        self._tallies[number] += reward, 1 - reward
        self._recent[number].append((self._step, float(reward)))
        if self.threshold is None or len(self._recent[number]) < 2:
            return
        steps, rewards = zip(*self._recent[number], strict=True)
        totals, counts = np.cumsum(rewards), np.arange(1, len(rewards) + 1)
        two = _fit(totals[:-1], counts[:-1]) + _fit(totals[-1] - totals[:-1], counts[-2::-1])
        if two.max() - _fit(totals[-1], counts[-1]) > self.threshold:
            self._retract(steps[two.argmax() + 1])

    def _retract(self, since: int) -> None:
        self.changes.append(since)
        for number, recent in enumerate(self._recent):
            while recent and recent[0][0] < since:
                recent.popleft()
            total = sum(reward for _, reward in recent)
            self._tallies[number] = 1 + total, 1 + len(recent) - total

    def _describe(self) -> list[Any]:
        threshold = None if self.threshold is None else float(self.threshold)
        state, recent = (
            self._random.bit_generator.state,
            [np.reshape(each, (-1, 2)) for each in self._recent],
        )
        words = [*state["state"].values(), state["has_uint32"], state["uinteger"]]
        options, changes = plain_values(self.options, "An option"), list(self.changes)
        return [options, threshold, changes, self._step, words, self._tallies.copy(), recent]

    @classmethod
    def _read(cls, keys: Mapping[str, Any]) -> Self:
        options, threshold, step = (
            read_values(keys["options"], "its options"),
            keys["threshold"],
            keys["step"],
        )
        expect(options and isinstance(threshold, int | float | None), "its settings")
        expect(isinstance(step, int) and 0 <= step < 2**53, "its settings")
        bandit, count = cls(options, threshold), len(options)
        bandit.changes, bandit._step = expect_list(keys["changes"], "its changes", int), step
        tallies = expect_array(keys["tallies"], "its rewards", np.float64, (count, 2), 0.99, 2**53)
        bandit._tallies = tallies.copy()
        for recent, written in zip(
            bandit._recent, expect_list(keys["recent"], "its rewards", length=count), strict=True
        ):
            rows = expect_array(
                written, "its rewards", np.float64, (None, 2), 0, np.array([step, 1])
            )
            recent.extend((int(when), reward) for when, reward in rows.tolist())
        words = expect_list(keys["random"], "its random state", int, 4)
        expect(
            all(0 <= w < 2**bits for w, bits in zip(words, (128, 128, 1, 32), strict=True)),
            "its random state",
        )
        state = {
            "state": dict(zip(("state", "inc"), words, strict=False)),
            "bit_generator": "PCG64",
        }
        bandit._random.bit_generator.state = state | {"has_uint32": words[2], "uinteger": words[3]}
        return bandit
