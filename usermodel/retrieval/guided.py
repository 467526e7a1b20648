"""A search that a user model drives."""

from __future__ import annotations

import re
import secrets
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from usermodel.argument_types import Id
from usermodel.errors import UserModelError
from usermodel.results.belief import Belief
from usermodel.retrieval.collection import Collection
from usermodel.retrieval.search import Search
from usermodel.retrieval.tags import phrase, stem
from usermodel.tracking import undo

if TYPE_CHECKING:
    from usermodel.tracking.tracker import Tracker

_OWN_WORDS = 0.7  # the share of the prior that the person's own words get, if they match any tag
_SUBJECTS = "about_goal"


class _Told(NamedTuple):
    """How things stood before a step went to the tracker."""

    receipt: undo.Receipt
    belief: Belief
    said: str
    prior: np.ndarray


class GuidedSearch(Search):
    """A search for one image, as one session of a tracker's user.

    The belief in the goal sets the prior over images, through each goal's keywords and the tags.

    Parameters
    ----------
    collection
        The images, with their tags.
    tracker
        A tracker whose network is `image_search`, or has its variables' names.
    user
        The user's id.
    words
        What the person says that they seek.
    goal
        The goal, if the person has stated it.
    threshold
        The probability at which an image counts as `found`.
    seed
        The seed of every random choice. The same seed gives the same result.

    Attributes
    ----------
    belief
        The tracker's belief after the latest step.

    Raises
    ------
    UserModelError
        If the network lacks those variables, or `goal` or `threshold` is not valid.

    Examples
    --------
    >>> from usermodel.retrieval import Collection, GuidedSearch
    >>> pictures = Collection([[0], [1], [8], [9]], tags=["joust", "duel", "beach", "sea"])
    >>> search = GuidedSearch(pictures, um.Tracker(um.load("image_search")), "ann")
    >>> len(search.display(2))
    2
    """

    def __init__(
        self,
        collection: Collection,
        tracker: Tracker,
        user: Id,
        words: str = "",
        *,
        goal: str | None = None,
        threshold: float = 0.95,
        seed: int = 0,
    ) -> None:
        super().__init__(collection.space, collection.tags.prior({"": 1}), threshold, seed)
        self._tags, self._tracker, self._user = collection.tags, tracker, user
        self._session, self._said = secrets.token_hex(8), ""
        subjects, self._goal = tracker.network[_SUBJECTS], goal
        if subjects.kind != "words" or subjects.parents != ("goal",):
            raise UserModelError(f"`{_SUBJECTS}` must be words whose one parent is `goal`.")
        self._keywords, table = {}, np.asarray(subjects.table)
        for state, row in zip(
            tracker.network.states("goal"), table / table.min(axis=0), strict=True
        ):
            best = np.argsort(-row[: len(subjects.vocabulary)], kind="stable")[:8]
            self._keywords[state] = " ".join(subjects.vocabulary[n] for n in best if row[n] > 2)
        variables = tracker.network.variables.values()
        known = [word for each in variables for word in each.vocabulary]
        self._spellings = {stem(word): word for word in known} | {word: word for word in known}
        self._told: dict[int, _Told] = {}
        words = phrase(words)
        self.belief: Belief = self._observe("say" if words else None, words=words)[0]
        self._add_words(words)

    def _spelt(self, text: str) -> str:
        """With each word in the singular or the plural, whichever the network knows."""
        find = self._spellings.get
        return re.sub(r"\w+", lambda w: find(w[0]) or find(stem(w[0]), w[0]), text.casefold())

    def _observe(self, action: str | None, **texts: str) -> tuple[Belief, undo.Receipt]:
        event = {name: self._spelt(text) or None for name, text in texts.items()}
        event |= {"action": action, "goal": self._goal}
        return undo.observe(self._tracker, self._user, event, self._session)

    def _report(self, action: str | None, **texts: str) -> None:
        """Tell the tracker of the step just taken. If it refuses, the step is not taken."""
        try:
            belief, receipt = self._observe(action, **texts)
        except BaseException:
            super().undo()
            raise
        self._told[len(self._states)] = _Told(receipt, self.belief, self._said, self.prior)
        self.belief = belief

    def say(self, words: str) -> None:
        """Take more of the person's words.

        Picks count in the search itself, so only words and the belief at that moment set the prior.

        Parameters
        ----------
        words
            What the person said.

        Raises
        ------
        UserModelError
            If the search has ended.

        Examples
        --------
        >>> from usermodel.retrieval import Collection, GuidedSearch
        >>> pictures = Collection([[0], [1], [8], [9]], tags=["joust", "duel", "beach", "sea"])
        >>> search = GuidedSearch(pictures, um.Tracker(um.load("image_search")), "ann")
        >>> search.say("beach")
        >>> search.query[0]
        'beach'
        """
        words = phrase(words)
        self._step(self._states[-1])
        self._report("say" if words else None, words=words)
        self._add_words(words)

    def _add_words(self, words: str) -> None:
        self._said, queries = f"{self._said} {words}".strip(), dict[str, float]()
        own = _OWN_WORDS * bool(np.ptp(self._tags.matching(self._said)))
        for goal, chance in self.belief["goal"].items():
            queries[self._keywords[goal]] = (
                queries.get(self._keywords[goal], 0) + (1 - own) * chance
            )
        queries[self._said] = queries.get(self._said, 0) + own
        self.prior = self._tags.prior(queries)

    @property
    def query(self) -> list[str]:
        """The person's words, and those of their goal if it is more likely than not."""
        added = self._keywords.get(self.belief.confident("goal", 0.5) or "", "")
        return list(dict.fromkeys(f"{self._said} {added}".split()))

    @property
    def presentation(self) -> str:
        """How to show the images: the best option of the network's decision of that name."""
        return self.belief.decide("presentation")

    def pick(self, images: int | Iterable[int] = ()) -> None:
        """Answer the latest display, and tell the tracker the tags of what was picked.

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
        >>> from usermodel.retrieval import Collection, GuidedSearch
        >>> pictures = Collection([[0], [1], [8], [9]], tags=["joust", "duel", "beach", "sea"])
        >>> search = GuidedSearch(pictures, um.Tracker(um.load("image_search")), "ann")
        >>> search.pick(search.display(2)[0])
        """
        rows = self.space.rows(images)
        super().pick(rows)
        tags = phrase(self._tags.texts[row] for row in rows)
        self._report("pick" if len(rows) else "pass", picked=tags)

    def accept(self, image: int) -> None:
        """End the search with the image that was sought, and tell the tracker its tags.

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
        >>> from usermodel.retrieval import Collection, GuidedSearch
        >>> pictures = Collection([[0], [1], [8], [9]], tags=["joust", "duel", "beach", "sea"])
        >>> search = GuidedSearch(pictures, um.Tracker(um.load("image_search")), "ann")
        >>> search.accept(2)
        >>> search.found
        2
        """
        super().accept(image)
        self._report("accept", picked=self._tags.texts[image])

    def undo(self) -> None:
        """Take back the latest step, which may be words.

        The tracker forgets it too, unless something else has changed its user since.

        Raises
        ------
        UserModelError
            If there is nothing to undo.

        Examples
        --------
        >>> from usermodel.retrieval import Collection, GuidedSearch
        >>> pictures = Collection([[0], [1], [8], [9]], tags=["joust", "duel", "beach", "sea"])
        >>> search = GuidedSearch(pictures, um.Tracker(um.load("image_search")), "ann")
        >>> search.say("beach")
        >>> search.undo()
        >>> "beach" in search.query
        False
        """
        if told := self._told.get(len(self._states)):
            undo.retract(self._tracker, told.receipt)
            _, self.belief, self._said, self.prior = self._told.pop(len(self._states))
        super().undo()
