"""The search for one image, by Bayes' rule over the whole history, as in PicHunter."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import softmax

from usermodel.errors import UserModelError, check_choice, check_count
from usermodel.results.ranking import largest
from usermodel.retrieval.displays import most_telling
from usermodel.retrieval.space import FeatureSpace

_TEMPERATURES = np.geomspace(0.02, 0.3, 6).astype(np.float32)  # in usual distances
_SLIP = 0.01  # the chance of a pick at random
_EXAMPLE = 0.1  # the distance over which an example's pull falls by e


class _State(NamedTuple):
    likelihood: np.ndarray  # of the history, up to a factor: (view, temperature, target)
    shown: np.ndarray
    accepted: int | None = None


class Search:
    """A probability for each image that it is the target, jointly with how the person picks.

    A pick is a soft choice of the shown image nearest the target, by one view, at one temperature.
    A display that is answered without `accept` did not hold the target.
    """

    def __init__(self, space: FeatureSpace, prior: np.ndarray, threshold: float, seed: int) -> None:
        check_count("seed", seed, least=0)
        if not (isinstance(threshold, int | float | np.floating) and 0 < threshold <= 1):
            raise UserModelError(f"threshold must be above 0 and at most 1, not {threshold}.")
        self.space, self.prior, self.threshold, self._seed = space, prior, threshold, seed
        shape = len(space.views), len(_TEMPERATURES), space.size
        self._states = [_State(np.ones(shape, np.float32), np.empty(0, int))]

    @property
    def probabilities(self) -> np.ndarray:
        """By image. They are all 0 once every image has been turned down."""
        state = self._states[-1]
        if state.accepted is not None:
            return 1.0 * (np.arange(self.space.size) == state.accepted)
        found = state.likelihood.sum(axis=(0, 1)) * self.prior
        return found / (found.sum() or 1)

    def _habits(self) -> np.ndarray:
        found = self._states[-1].likelihood @ self.prior.astype(np.float32) + 1e-37
        return found / found.sum()

    @property
    def goes_by(self) -> dict[str, float]:
        """The probability that the person compares images by each view."""
        return dict(zip(self.space.views, self._habits().sum(axis=1).tolist(), strict=True))

    @property
    def temperature(self) -> float:
        """How sloppy the person is, from 0.02 to 0.3 of the usual distance between images."""
        return float(np.exp(self._habits().sum(axis=0) @ np.log(_TEMPERATURES)))

    @property
    def accepted(self) -> int | None:
        """The image that ended the search, if any has."""
        return self._states[-1].accepted

    @property
    def found(self) -> int | None:
        """The accepted image, or one whose probability has reached the threshold."""
        chances = self.probabilities
        return int(chances.argmax()) if chances.max() >= self.threshold else None

    @property
    def done(self) -> bool:
        """Whether an image has been found, or every one turned down."""
        return self.found is not None or not self.probabilities.any()

    def ranking(self) -> np.ndarray:
        """Rank the images by their probability of being the target.

        Returns
        -------
        numpy.ndarray
            Every image, the most probable first.

        Examples
        --------
        >>> from usermodel.retrieval import Collection
        >>> pictures = Collection([[0], [1], [8], [9]], tags=["joust", "duel", "beach", "sea"])
        >>> int(pictures.search("beach").ranking()[0])
        2
        """
        return np.argsort(-self.probabilities, kind="stable")

    def display(
        self, count: int = 4, by: Literal["entropy", "probability"] = "entropy"
    ) -> list[int]:
        """Choose the images to show next, which `pick` then answers.

        Parameters
        ----------
        count
            How many to show, at most.
        by
            Whether to show those that cut the expected "entropy" most, or those of highest
            "probability".

        Returns
        -------
        list[int]
            Images that have not been ruled out.

        Raises
        ------
        UserModelError
            If `count` is below 1, or `by` is unknown.

        Examples
        --------
        >>> from usermodel.retrieval import Collection
        >>> pictures = Collection([[0], [1], [8], [9]], tags=["joust", "duel", "beach", "sea"])
        >>> search = pictures.search()
        >>> len(search.display(2))
        2
        """
        check_count("count", count)
        check_choice("by", by, ("entropy", "probability"))
        chances = self.probabilities
        if by == "entropy" and np.count_nonzero(chances) > count:
            start = np.random.default_rng([self._seed, len(self._states)]).random()
            views = self._habits().sum(axis=1)
            view = int(views.argmax()) if views.max() > 0.4 else -1
            shown = most_telling(self.space, chances, count, view, self.temperature, start)
        else:
            shown = largest(chances, count)
        self._states[-1] = self._states[-1]._replace(shown=shown[chances[shown] > 0])
        return self._states[-1].shown.tolist()

    def _step(self, state: _State) -> None:
        """Add to the history, which `undo` takes from."""
        if self.accepted is not None:
            raise UserModelError(f"The search ended with image {self.accepted}. To go on, undo.")
        self._states.append(state)

    def weigh(self, factors: np.ndarray, without: Iterable[int] = ()) -> None:
        """Take likelihoods of each image as a step of the history, and rule some images out.

        The display can still be answered, unless all of it is ruled out.

        Parameters
        ----------
        factors
            The likelihood of the evidence if each image in turn were the target.
        without
            The images to rule out.

        Raises
        ------
        UserModelError
            If an image is unknown, or the search has ended.

        Examples
        --------
        >>> from usermodel.retrieval import Collection
        >>> pictures = Collection([[0], [1], [8], [9]], tags=["joust", "duel", "beach", "sea"])
        >>> search = pictures.search()
        >>> search.weigh(np.array([1, 1, 2, 1]), without=[0])
        >>> search.probabilities.tolist()
        [0.0, 0.25, 0.5, 0.25]
        """
        last, rows = self._states[-1], self.space.rows(without)
        likelihood = np.maximum(last.likelihood * factors, 1e-30)
        likelihood[..., last.likelihood[0, 0] == 0] = 0
        likelihood[..., rows] = 0
        likelihood /= likelihood.max() or 1
        answered = not likelihood[0, 0, last.shown].any()
        self._step(_State(likelihood, last.shown[:0] if answered else last.shown))

    def pick(self, images: int | Iterable[int] = ()) -> None:
        """Answer the latest display. All of its images are then ruled out.

        Parameters
        ----------
        images
            The shown images that are most like the target: one, several or none.

        Raises
        ------
        UserModelError
            If an image is not in the latest display, or the search has ended.

        Examples
        --------
        >>> from usermodel.retrieval import Collection
        >>> pictures = Collection([[0], [1], [8], [9]], tags=["joust", "duel", "beach", "sea"])
        >>> search = pictures.search()
        >>> shown = search.display(2)
        >>> search.pick(shown[0])
        >>> search.probabilities[shown].tolist()
        [0.0, 0.0]
        """
        picked, shown = self.space.rows(images), self._states[-1].shown
        if not len(shown) or not np.isin(picked, shown).all():
            raise UserModelError(f"Pick from the latest display, which is {shown.tolist()}.")
        chosen, factors = np.isin(shown, picked), np.ones(1, np.float32)
        if chosen.any() and not chosen.all():
            distances = np.sqrt(self.space.squared(shown))[:, None]
            nearer = distances.min(axis=2, keepdims=True) - distances
            pulls = np.exp(np.maximum(nearer / _TEMPERATURES[:, None, None], -60))
            passed = pulls[:, :, ~chosen].sum(axis=2, keepdims=True)
            chances = pulls[:, :, chosen] / (pulls[:, :, chosen] + passed)
            factors = ((1 - _SLIP) * chances + _SLIP / len(shown)).prod(axis=2)
        self.weigh(factors, shown)

    def like(self, example: int) -> None:
        """Take an image as an example of the target, which it is not itself.

        Parameters
        ----------
        example
            The image's row number.

        Raises
        ------
        UserModelError
            If there is no such image, or the search has ended.

        Examples
        --------
        >>> from usermodel.retrieval import Collection
        >>> pictures = Collection([[0], [1], [8], [9]], tags=["joust", "duel", "beach", "sea"])
        >>> search = pictures.search()
        >>> search.like(3)
        >>> int(search.ranking()[0])
        2
        """
        if not len(rows := self.space.rows(example)):
            return
        distances = np.sqrt(self.space.squared(rows)).min(axis=1)
        distances[:, rows] = distances.max()
        self.weigh(floored(-distances / _EXAMPLE)[:, None], rows)

    def accept(self, image: int) -> None:
        """End the search with the image that was sought.

        Parameters
        ----------
        image
            The image's row number.

        Raises
        ------
        UserModelError
            If there is no such image, or the search has ended already.

        Examples
        --------
        >>> from usermodel.retrieval import Collection
        >>> pictures = Collection([[0], [1], [8], [9]], tags=["joust", "duel", "beach", "sea"])
        >>> search = pictures.search()
        >>> search.accept(2)
        >>> search.found
        2
        """
        (row,) = self.space.rows([image])
        self._step(self._states[-1]._replace(accepted=int(row)))

    def undo(self) -> None:
        """Take back the latest step, such as a pick, an example, objects or an acceptance.

        Raises
        ------
        UserModelError
            If there is nothing to undo.

        Examples
        --------
        >>> from usermodel.retrieval import Collection
        >>> pictures = Collection([[0], [1], [8], [9]], tags=["joust", "duel", "beach", "sea"])
        >>> search = pictures.search()
        >>> search.accept(2)
        >>> search.undo()
        >>> search.done
        False
        """
        if len(self._states) == 1:
            raise UserModelError("There is nothing to undo.")
        self._states.pop()


def floored(logs: np.ndarray) -> np.ndarray:
    """Likelihoods with a mean of 1, of which a twentieth is left to chance."""
    return (0.05 + 0.95 * logs.shape[-1] * softmax(logs, axis=-1)).astype(np.float32)
