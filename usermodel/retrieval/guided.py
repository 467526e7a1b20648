"""A search that a user model drives."""

import secrets
from collections.abc import Iterable
from typing import Any

import numpy as np

from usermodel.errors import UserModelError
from usermodel.results.belief import Belief
from usermodel.retrieval.collection import Collection
from usermodel.retrieval.search import Search

_OWN_WORDS = 0.7  # the share of the prior that the person's own words get, if they match any tag
_SUBJECTS = "about_goal"


class GuidedSearch(Search):
    """One session of a user of a `Tracker`, whose network is `image_search` or has its names.

    The belief in the goal sets the prior over images, through each goal's keywords and the tags.
    `undo` takes a pick back from the search, but not from the tracker.
    """

    def __init__(
        self,
        collection: Collection,
        tracker: Any,
        user: Any,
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
        self.say(words)

    def _observe(self, **event: Any) -> None:
        event |= {"goal": self._goal}
        self.belief: Belief = self._tracker.observe(self._user, event, session=self._session)

    def say(self, words: str) -> None:
        """Take more of the person's words. Picks count in the search itself, so only words and the
        belief at that moment set the prior.
        """
        self._observe(action="say" if words else None, words=words or None)
        self._said, queries = f"{self._said} {words}".strip(), dict[str, float]()
        own = _OWN_WORDS * bool(np.ptp(self._tags.matching([self._said])))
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
        return self.belief.decide("presentation")

    def pick(self, images: int | Iterable[int] = ()) -> None:
        rows = self._space.rows(images)
        super().pick(rows)
        tags = " ".join(self._tags.texts[row] for row in rows).strip()
        self._observe(action="pick" if len(rows) else "pass", picked=tags or None)

    def accept(self, image: int) -> None:
        super().accept(image)
        self._observe(action="accept", picked=self._tags.texts[image] or None)
