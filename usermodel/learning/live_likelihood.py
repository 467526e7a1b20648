"""The log-likelihood that a live host may expect of an event, against which drift shows."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from usermodel import engine
from usermodel.engine import Evidence, Impossible, by_user
from usermodel.errors import TooLargeError
from usermodel.model.elimination import volume
from usermodel.model.network import Network

_MOST_EVENTS, _MOST_NUMBERS = 10_000, 2e7  # the latter over all their beliefs


def with_live_likelihood(network: Network, evidence: Evidence, threads: int | None) -> Network:
    """The fitted network, with that of some users spread over its log in its `training`."""
    structure = network.structure
    largest = max(map(volume, structure.factors(structure.usually_hidden)), default=1)
    most = int(min(_MOST_EVENTS, _MOST_NUMBERS // largest))
    if len(evidence) > most:
        every = -(-len(evidence) // max(most, 1))
        some = evidence[np.flatnonzero(evidence.users % every == evidence.users[0] % every)]
        evidence = some[np.sort(by_user(some).rows[:most])]
    labels = {name for name in network.reported if network[name].role != "context"}
    labels = {name for name in labels if not network[name].derive} | set(network.hindsight)
    if network.training and len(evidence):
        with suppress(TooLargeError, Impossible):
            found = engine.filter(network, evidence.without(labels), (), threads).log_likelihood
            training = replace(network.training, log_likelihood=float(found.mean()))
            return replace(network, training=training)
    return network
