"""Hidden contexts, learnt from sequences of actions."""

from typing import Any

from usermodel.errors import check_count
from usermodel.events.log import Table
from usermodel.learning.fit import fit
from usermodel.model.network import Network
from usermodel.model.variable import CATCH_ALL
from usermodel.recommend.recommender import Recommendation


def latent_contexts(
    log: Table, contexts: int = 8, item: str = "action", *, seed: int = 0, iterations: int = 40
) -> Network:
    """A fitted network in which each `item` depends on the one before and on a hidden `context`.

    The context lasts a session, and may change within it.
    """
    check_count("contexts", contexts)
    context = {"role": "context", "states": contexts, "lasts": "session", "keep": 0.95}
    action = {"role": "action", "parents": ["context"], "lasts": "session", "previous": [item]}
    network = Network.from_dict({"name": "latent", "variables": {"context": context, item: action}})
    return fit(network, log, seed=seed, iterations=iterations, restarts=1, hide="context")


def next_items(tracker: Any, user: Any, n: int = 10) -> list[Recommendation]:
    """The likeliest next actions under a tracker's live belief, with their probabilities."""
    check_count("n", n)
    chances = sorted(tracker.predict(user).items(), key=lambda pair: -pair[1])
    return [Recommendation(*pair) for pair in chances if pair[0] != CATCH_ALL][:n]
