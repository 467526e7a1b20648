"""Predictions that no step's output holds: of numbers, and of the top of a large mixture."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from usermodel.engine.conditionals.effects import table_of
from usermodel.engine.conditionals.inputs import input_bags
from usermodel.engine.conditionals.mixture import Mixture
from usermodel.engine.derivation import derived_chunks
from usermodel.engine.evidence import ABSENT, Evidence
from usermodel.engine.marginals import Beliefs, Given, Marginals
from usermodel.errors import UserModelError, quote
from usermodel.model.kinds import leaf_kind
from usermodel.model.network import Network
from usermodel.model.variable import Variable
from usermodel.threads import spread, thread_count

MOST_RANKS = 20  # a mixture's labels are ranked this far
_PIECE = 5000  # events that one thread ranks at a time

Chunks = Iterable[tuple[np.ndarray, Evidence]]  # rows, and their derived evidence


def mean_and_sd(variable: Variable, table: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Of a number (2, event), from its rows and their shares, both by (event, parents' state)."""
    moments = leaf_kind(variable.kind).moments(table)
    if moments is None:
        raise UserModelError(
            f"{quote(variable.name)} is text, which cannot be predicted. Try its parents."
        )
    mean = (shares * moments[0]).sum(axis=1)
    variance = (shares * (moments[1] + (moments[0] - mean[:, None]) ** 2)).sum(axis=1)
    return np.array([mean, np.sqrt(variance)])


def predict_number(
    network: Network,
    evidence: Evidence,
    name: str,
    threads: int | None = None,
    given: Given = "predict",
) -> np.ndarray:
    """The mean and the sd (2, event) of an unseen number, by default before each event."""
    variable = network[name]
    shares = np.empty((len(evidence), int(np.prod(network.shape(variable.parents)))))

    def take(beliefs: Beliefs) -> None:
        shares[beliefs.rows] = beliefs.probabilities[0]

    Marginals(network, evidence, given, [variable.parents], threads).visit(network, take)
    return number_given(network, derived_chunks(network, evidence), name, shares)


def number_given(network: Network, chunks: Chunks, name: str, shares: np.ndarray) -> np.ndarray:
    """A number's mean and sd (2, event), from its parents' `shares` (event, joint state)."""
    variable, found = network[name], np.empty((2, len(shares)))
    for rows, chunk in chunks:
        if lists := [k for k in variable.inputs if k in chunk.named and chunk.named[k].several]:
            raise UserModelError(
                f"{quote(name)} cannot be predicted where {quote(lists[0])} is a list, since it is "
                "a number with that among its `effects`. Give it `parents` instead."
            )
        table = table_of(variable, network.variables, chunk)
        found[:, rows] = mean_and_sd(variable, table, shares[rows])
    return found


def top_of_mixture(
    network: Network,
    chunks: Chunks,
    name: str,
    top: int,
    labels: np.ndarray,
    threads: int | None = None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The `top` values and their probabilities (rank, event); and that of each label, or else 1."""
    mixture, count = Mixture.of(network[name], network.variables), len(labels)
    top = min(top, mixture.size)
    states, found, own = np.empty((top, count), np.int32), np.empty((top, count)), np.empty(count)

    def work(part: tuple[np.ndarray, Evidence]) -> None:
        rows, given = part[0], input_bags(mixture.inputs, part[1])
        states[:, rows], found[:, rows] = (
            a.T for a in mixture.most_probable(given, len(rows), top)
        )
        own[rows] = np.exp(mixture.log_likelihoods(given, labels[rows]))

    for rows, chunk in chunks:
        pieces = np.split(np.arange(len(rows)), range(_PIECE, len(rows), _PIECE))
        parts = [(rows[piece], chunk[piece]) for piece in pieces]
        list(spread(work, parts, thread_count(threads)))
    return states, found, own


class Judged(NamedTuple):
    """At each event: the label's probability and rank from 0, and the best state and its own.

    Ties go by the order of the states. A mixture's ranks stop at `MOST_RANKS`. `second` is the
    probability of the second state, by which a variable of two ranks its events.
    """

    probability: np.ndarray
    rank: np.ndarray
    confidence: np.ndarray
    best: np.ndarray
    second: np.ndarray


def judge(
    network: Network,
    evidence: Evidence,
    given: Given,
    name: str,
    labels: np.ndarray,
    threads: int | None = None,
) -> Judged:
    """How a variable's beliefs fare against `labels`. One past its last state is never right."""
    size = network[name].size
    if network[name].mixture and given == "predict":
        known = np.where(labels < size, labels, ABSENT).astype(np.int32)
        chunks = derived_chunks(network, evidence)
        states, top, own = top_of_mixture(network, chunks, name, MOST_RANKS, known, threads)
        hits = states == labels
        rank = np.where(hits.any(axis=0), hits.argmax(axis=0), max(size, MOST_RANKS))
        second = top.sum(axis=0, where=states == 1)
        return Judged(own * (labels < size), rank, top[0], states[0], second)
    judged = np.empty((5, len(labels)))

    def take(found: Beliefs) -> None:
        rows, _, (beliefs,) = found
        truth, states = labels[rows, None], np.arange(size)
        own = np.take_along_axis(beliefs, np.minimum(truth, size - 1), 1) * (truth < size)
        rank = np.count_nonzero(np.where(states < truth, beliefs >= own, beliefs > own), axis=1)
        rank[truth[:, 0] >= size] = max(size, MOST_RANKS)
        judged[:4, rows] = own[:, 0], rank, beliefs.max(axis=1), beliefs.argmax(axis=1)
        judged[4, rows] = beliefs[:, min(1, size - 1)]

    Marginals(network, evidence, given, [name], threads).visit(network, take)
    return Judged(*judged)
