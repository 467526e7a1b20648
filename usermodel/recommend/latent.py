"""Hidden contexts, learnt from sequences of actions."""

from __future__ import annotations

from typing import TYPE_CHECKING

from usermodel.argument_types import Id, TableSource
from usermodel.errors import check_count
from usermodel.learning.fit import fit
from usermodel.model.network import Network
from usermodel.model.variable import CATCH_ALL
from usermodel.recommend.recommender import Recommendation

if TYPE_CHECKING:
    from usermodel.tracking.tracker import Tracker


def latent_contexts(
    log: TableSource,
    contexts: int = 8,
    item: str = "action",
    *,
    seed: int = 0,
    iterations: int = 40,
) -> Network:
    """Fit a network in which each item depends on the one before and on a hidden `context`.

    The context lasts a session, and may change within it.

    Parameters
    ----------
    log
        The users' events.
    contexts
        The number of hidden contexts.
    item
        The column that holds the actions or items.
    seed
        The seed of every random choice. The same seed gives the same result.
    iterations
        The most iterations of EM to run.

    Returns
    -------
    Network
        The fitted network, for a `Tracker` and `next_items`.

    Raises
    ------
    UserModelError
        If a count is below 1, or the log cannot be read.

    Examples
    --------
    >>> from usermodel.recommend import latent_contexts
    >>> log = pd.DataFrame({"user": "ann", "action": ["open", "save"] * 20})
    >>> len(latent_contexts(log, contexts=2).states("context"))
    2
    """
    check_count("contexts", contexts)
    context = {"role": "context", "states": contexts, "lasts": "session", "keep": 0.95}
    action = {"role": "action", "parents": ["context"], "lasts": "session", "previous": [item]}
    network = Network.from_dict({"name": "latent", "variables": {"context": context, item: action}})
    return fit(network, log, seed=seed, iterations=iterations, restarts=1, hide="context")


def next_items(tracker: Tracker, user: Id, n: int = 10) -> list[Recommendation]:
    """The likeliest next actions under a tracker's live belief.

    Parameters
    ----------
    tracker
        A tracker whose network has an action, such as one from `latent_contexts`.
    user
        The user's id.
    n
        How many items to list, at most.

    Returns
    -------
    list[Recommendation]
        Actions with their probabilities, the likeliest first.

    Raises
    ------
    UserModelError
        If `n` is below 1, or the network has no action to predict.

    Examples
    --------
    >>> from usermodel.recommend import next_items
    >>> next_items(um.Tracker(um.load("assistant")), "ann", n=1)[0].item
    'type'
    """
    check_count("n", n)
    chances = sorted(tracker.predict(user).items(), key=lambda pair: -pair[1])
    return [Recommendation(*pair) for pair in chances if pair[0] != CATCH_ALL][:n]
