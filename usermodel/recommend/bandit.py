"""Thompson sampling that notices when the context has changed."""

from collections import deque
from collections.abc import Hashable, Iterable
from numbers import Real

import numpy as np
from scipy.special import xlogy

from usermodel.errors import UserModelError, check_count, quote, suggest

_WINDOW = 500  # of an option's latest rewards, in which a change is sought
_EXPLORE = (
    0.02  # the share of random choices, without which a neglected option's rise is never seen
)


def _fit(total: np.ndarray, count: np.ndarray) -> np.ndarray:
    """The log-likelihood of rewards under their own mean."""
    total = np.clip(total, 0, count)
    return xlogy(total, total / count) + xlogy(count - total, 1 - total / count)


class Bandit:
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
