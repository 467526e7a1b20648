"""What a log shows of one latent variable, as features by which its events can be clustered."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from usermodel.engine import Evidence, lifetimes
from usermodel.learning.latent.outliers import fences
from usermodel.model.kinds import KINDS
from usermodel.model.kinds.numeric import Numeric
from usermodel.model.network import Network
from usermodel.model.text import Texts
from usermodel.model.variable import Variable

_MOST_COLUMNS = 2000  # the commonest values or tokens of one child
_EVENTS_A_CONTEXT = 30  # with fewer, a child's other parents are ignored
_POWER_ITERATIONS = 4


class Counts(NamedTuple):
    """A child with discrete values or words. A context is a joint state of its other parents."""

    values: Any  # sparse (event, pair of a context and a value)
    contexts: Any  # sparse and one-hot (event, context)


class Features:
    """The children of a latent variable, and the order of its events.

    `numbers` (event, numeric child) are standardised, and NaN where absent. `views` are the dense
    arrays (event, feature) to cluster: one of single events, one of averages over the events that
    are likely to share a state, or both. `before` is each event's previous one, or -1.
    """

    def __init__(
        self,
        network: Network,
        evidence: Evidence,
        name: str,
        labels: Mapping[str, np.ndarray],
        random: np.random.Generator,
    ) -> None:
        """`labels` holds the states that other latent variables are taken to have."""
        variable, values = network[name], {**evidence.values, **labels}
        self.before, self._averaging = _neighbours(network, evidence, variable)
        self.counts: list[Counts] = []
        numbers = []
        for child in network.variables.values():
            if name not in child.parents or child.name not in values or child.weight == 0:
                continue
            contexts, kind = _contexts(network, evidence, child, name, values), KINDS[child.kind]
            if isinstance(kind, Numeric):
                numbers.append(_standardised(kind.stabilised(values[child.name]), contexts))
            else:
                self.counts.append(_counts(values[child.name], contexts))
        self.numbers = np.reshape(numbers, (-1, len(evidence))).T
        single = np.hstack([np.nan_to_num(self.numbers), self._embedded(variable.size, random)])
        self.views = [self.averaged(single)] if variable.lasting else []
        self.views += [] if variable.unchanging else [single]
        self.empty = not single.any()

    def averaged(self, features: np.ndarray) -> np.ndarray:
        """The mean of each column over each event's neighbours."""
        for matrix in self._averaging:
            features = matrix @ features
        return features

    def _embedded(self, size: int, random: np.random.Generator) -> np.ndarray:
        """The counts' principal components in the chi-squared metric, by subspace iteration."""
        events = len(self.before)
        if not self.counts:
            return np.empty((events, 0))
        values = sparse.hstack([each.values for each in self.counts], format="csr")
        contexts = sparse.hstack([each.contexts for each in self.counts], format="csr")
        means = sparse.block_diag(
            [_row_shares(each.contexts.T) @ each.values for each in self.counts], format="csr"
        )
        scale = np.sqrt(events / (values.sum(axis=0) + 1))[:, None]

        def project(basis: np.ndarray) -> np.ndarray:
            return values @ (scale * basis) - contexts @ (means @ (scale * basis))

        basis = random.standard_normal((len(scale), min(size + 1, len(scale))))
        for _ in range(_POWER_ITERATIONS):
            scores = self.averaged(project(basis))
            basis = np.linalg.qr(scale * (values.T @ scores - means.T @ (contexts.T @ scores))).Q
        return project(basis)


def one_hot(labels: np.ndarray, size: int | None = None) -> Any:
    """A sparse array (event, label). The row of a negative label is empty."""
    events = np.flatnonzero(labels >= 0)
    shape = len(labels), size or labels.max(initial=0) + 1
    return sparse.csr_array((np.ones(len(events)), (events, labels[events])), shape)


def _row_shares(matrix: Any) -> Any:
    return sparse.diags_array(1 / np.maximum(matrix.sum(axis=1), 1)) @ matrix


def _before(network: Network, evidence: Evidence, variable: Variable) -> np.ndarray:
    if not variable.lasting:
        return np.full(len(evidence), -1)
    return lifetimes(network, evidence, variable.lasts, variable.per).before()


def _neighbours(
    network: Network, evidence: Evidence, variable: Variable
) -> tuple[np.ndarray, list[Any]]:
    """Each event's previous one, and the sparse factors of the average over its neighbours."""
    before = _before(network, evidence, variable)
    if not variable.lasting:
        return before, []
    step = one_hot(before, len(before))
    if variable.unchanging:
        runs = one_hot(connected_components(step, directed=False)[1])
        return before, [_row_shares(runs.T), runs]
    earlier = step + step @ step  # a window of two events on each side
    return before, [_row_shares(sparse.eye_array(len(before)) + earlier + earlier.T)]


def _contexts(
    network: Network, evidence: Evidence, child: Variable, name: str, values: Mapping[str, Any]
) -> np.ndarray:
    """A number for each joint state of the child's other parents, as far as they are known."""
    known = [values[each] for each in child.parents if each != name and each in values]
    before = _before(network, evidence, child)
    for each in child.previous:
        if each != name and each in values:
            known.append(np.where(before >= 0, values[each][before], -1))
    contexts = np.zeros(len(evidence), np.int64)
    for states in known:
        joint = np.unique(contexts * (int(states.max()) + 2) + states + 1, return_inverse=True)[1]
        if (joint.max() + 1) * _EVENTS_A_CONTEXT <= len(evidence):
            contexts = joint
    return contexts


def _standardised(numbers: np.ndarray, contexts: np.ndarray) -> np.ndarray:
    """Distances from each context's mean, in sds, with far outliers drawn in."""
    present = ~np.isnan(numbers)
    if not present.any():
        return numbers
    numbers = np.clip(numbers, *fences(numbers[present], reach=1.0))
    totals = np.bincount(contexts, np.nan_to_num(numbers))
    numbers = numbers - (totals / np.maximum(np.bincount(contexts, present), 1))[contexts]
    return numbers / (numbers[present].std() or 1.0)


def _counts(values: np.ndarray | Texts, contexts: np.ndarray) -> Counts:
    if isinstance(values, Texts):
        lengths = values.ends - values.starts
        events = np.repeat(np.arange(len(lengths)), lengths)
        offsets = values.starts - (np.cumsum(lengths) - lengths)
        codes = values.numbers[np.arange(len(events)) + offsets[events]]
    else:
        events = np.flatnonzero(values >= 0)
        codes = values[events]
    pairs = contexts[events] * (int(codes.max(initial=0)) + 1) + codes
    _, columns, uses = np.unique(pairs, return_inverse=True, return_counts=True)
    shape = len(contexts), max(len(uses), 1)
    matrix = sparse.csr_array((np.ones(len(events)), (events, columns)), shape)
    if len(uses) > _MOST_COLUMNS:
        matrix = matrix[:, np.argsort(-uses, kind="stable")[:_MOST_COLUMNS]]
    return Counts(matrix, one_hot(np.where(matrix.sum(axis=1) > 0, contexts, -1)))
