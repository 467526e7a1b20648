"""Some discrete leaves of a network, as arrays in which a whole population can be scored."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from usermodel.engine import CandidateSmoother, Evidence, independent_runs
from usermodel.learning.adaptation.periods import pace_of, with_derived_values
from usermodel.learning.adaptation.population import products
from usermodel.model.kinds.discrete import Discrete
from usermodel.model.kinds.kind import Prior
from usermodel.model.network import Network

RULED_OUT = 1e-13  # the likelihood of a state that a label contradicts


class Candidates(NamedTuple):
    """Values of the leaves lie end to end. A joint state is one of the `Tuning`'s scope."""

    logs: np.ndarray  # (candidate, value, joint state): log-probabilities
    weights: np.ndarray  # (candidate, leaf)
    bias: np.ndarray  # (candidate, state of the target)

    def take(self, numbers: Sequence[int] | np.ndarray) -> "Candidates":
        return Candidates(*(each[numbers] for each in self))


class Tuning:
    """The leaves to tune, and the `target` whose labels judge them.

    The scope is the target and the leaves' parents. `biased` says if the target's bias may change.
    """

    def __init__(
        self, network: Network, evidence: Evidence, leaves: Sequence[str], target: str, biased: bool
    ) -> None:
        self.network, self.evidence, self.leaves, self.target = network, evidence, leaves, target
        self.biased, self.states = biased, network[target].size
        self.scope = scope_of(network, leaves, target)
        self._shape = network.shape(self.scope)
        self.sizes = np.array([network[name].size for name in leaves])
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.leaf_of = np.repeat(np.arange(len(leaves)), self.sizes)
        # For each size of leaf, the places (leaf, value) of the values of the leaves of that size.
        self._values_by_size = [
            self.starts[self.sizes == size, None] + np.arange(size) for size in set(self.sizes)
        ]
        self.labels = evidence.values.get(target, np.full(len(evidence), -1, np.int32))
        self.labelled, self.tenths = labelled_events(network, evidence, self.labels)

        # A row for each event: its leaves' values, and then whether the bias applies.
        seen = with_derived_values(network, evidence) if pace_of(network) else evidence
        codes = np.column_stack([*(seen.values[name] for name in leaves), self._stepping(seen)])
        events, columns = np.nonzero(codes >= 0)
        values = codes[events, columns] + np.append(self.starts, self.sizes.sum())[columns]
        self.one_hot = sparse.csr_array(
            (np.ones(len(events)), (events, values)), shape=(len(codes), self.sizes.sum() + 1)
        )
        self._one_hot_by_value = self.one_hot[:, :-1].T.tocsr()
        self.presence = (codes[:, :-1] >= 0).sum(axis=0) / max((codes[:, -1] >= 0).sum(), 1)

        plain = network.with_variables([replace(network[target], bias=None)])
        # A leaf that others step on or derive from stays in the evidence, but weighs nothing.
        steps_on = {name for variable in network.variables.values() for name in variable.steps_on}
        sources = {
            name for _, past in network.structure.pasts for name in (*past.sources, *past.steps_on)
        }
        read = steps_on | sources.intersection(leaves)
        plain = plain.with_variables(
            replace(network[name], weight=0.0) for name in read & {*leaves}
        )
        rest = evidence.without({target, *leaves} - read)
        self._population = cache(lambda size: CandidateSmoother(plain, rest, self.scope, size))
        self._at_labels = cache(
            lambda size: CandidateSmoother(plain, rest, self.scope, size, self.labelled)
        )

    def _stepping(self, evidence: Evidence) -> np.ndarray:
        sources = self.network[self.target].steps_on
        present = [evidence.present(self.network[name]) for name in sources]
        return np.any(present, axis=0) - 1 if sources else np.zeros(len(self.evidence), int)

    def only_labelled_runs(self) -> "Tuning":
        """The same problem without the users or sessions that have no label."""
        runs = independent_runs(self.network, self.evidence)
        labelled = np.maximum.reduceat(self.labels[runs.rows], runs.starts[:-1]) >= 0
        if labelled.all():
            return self
        rows = np.sort(runs.rows[np.repeat(labelled, np.diff(runs.starts))])
        return Tuning(self.network, self.evidence[rows], self.leaves, self.target, self.biased)

    def _axes(self, name: str) -> tuple[list[int], tuple[int, ...]]:
        """Where a leaf's parents are in the scope, and the axes that it lacks."""
        ours = [self.scope.index(parent) for parent in self.network[name].parents]
        return ours, tuple(axis for axis in range(len(self.scope)) if axis not in ours)

    def candidate_of(self, network: Network) -> Candidates:
        """A network's own numbers, as a population of one."""
        logs = []
        for name in self.leaves:
            ours, others = self._axes(name)
            table = np.asarray(network[name].table)
            in_scope_order = table.transpose(*np.argsort(ours), -1)
            over_scope = np.broadcast_to(
                np.expand_dims(in_scope_order, others), (*self._shape, table.shape[-1])
            )
            logs.append(over_scope.reshape(-1, table.shape[-1]).T)
        weights = [max(network[name].weight or 0, 1e-9) for name in self.leaves]
        bias = network[self.target].bias or np.zeros(self.states)
        with np.errstate(divide="ignore"):
            return Candidates(np.log(np.vstack(logs))[None], np.array([weights]), np.array([bias]))

    def network_of(self, candidate: Candidates) -> Network:
        """The network with the numbers of a population's first candidate."""
        variables, tables = [], np.split(np.exp(candidate.logs[0]), self.starts[1:])
        for name, table, weight in zip(
            self.leaves, tables, candidate.weights[0].tolist(), strict=True
        ):
            ours, others = self._axes(name)
            over_scope = table.T.reshape(*self._shape, -1).transpose(*others, *ours, -1)
            table = over_scope[(0,) * len(others)]  # it is the same along the axes that it lacks
            variables.append(
                replace(self.network[name], table=table.copy(), weight=weight, counts={})
            )
        if self.biased:
            bias = np.maximum(candidate.bias[0] - candidate.bias[0].max(), -100)
            variables.append(replace(self.network[self.target], bias=tuple(bias.tolist())))
        return self.network.with_variables(variables)

    def tied_sums(self, amounts: np.ndarray) -> np.ndarray:
        """Amounts (candidate, value, joint state), summed over the states that share a row."""
        shaped = amounts.reshape(*amounts.shape[:2], *self._shape).copy()
        for name, start, size in zip(self.leaves, self.starts, self.sizes, strict=True):
            if others := self._axes(name)[1]:
                some = shaped[:, start : start + size]
                some[...] = some.sum(axis=tuple(axis + 2 for axis in others), keepdims=True)
        return shaped.reshape(amounts.shape)

    def normalised(self, logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Log-probabilities from logs of any scale; and the log total (candidate, leaf, state)."""
        totals = np.log(np.add.reduceat(np.exp(logs), self.starts, axis=1))
        return logs - totals[:, self.leaf_of], totals

    def likelihoods(self, candidates: Candidates) -> np.ndarray:
        """Axes (event, candidate, joint state); each is at most 1."""
        logs, weights, bias = candidates
        per_state = logs.shape[-1] // self.states  # joint states
        bias = np.repeat(bias - bias.max(axis=1, keepdims=True), per_state, axis=1)
        weighted = logs * weights[:, self.leaf_of, None]
        table = np.exp(np.concatenate([weighted, bias[:, None]], axis=1))
        flat = np.ascontiguousarray(table.transpose(1, 0, 2)).reshape(table.shape[1], -1)
        found = products(self.one_hot.indptr, self.one_hot.indices, flat, logs.shape[-1])
        return found.reshape(-1, len(logs), logs.shape[-1])

    def smooth(self, likelihoods: np.ndarray, clamped: np.ndarray | None = None) -> np.ndarray:
        """Posteriors from likelihoods, with the target held at some of its labels.

        `clamped` (label, candidate) says which labels each candidate is given.
        """
        if clamped is not None:
            width, likelihoods = likelihoods.shape[-1], likelihoods.copy()
            target_state = np.arange(width) * self.states // width  # of each joint state
            contradicted = target_state != self.labels[self.labelled, None]
            ruled_out = clamped[:, :, None] & contradicted[:, None]
            likelihoods[self.labelled] *= np.where(ruled_out, RULED_OUT, 1)
        return self._population(likelihoods.shape[1]).smooth(likelihoods)

    def target_marginal(self, posterior: np.ndarray) -> np.ndarray:
        return posterior.reshape(*posterior.shape[:-1], self.states, -1).sum(axis=-1)

    def at_labels(self, candidates: Candidates) -> np.ndarray:
        """The target's beliefs (label, candidate, state) from the cues alone."""
        return self.given_at_labels(self.likelihoods(candidates))

    def given_at_labels(self, likelihoods: np.ndarray) -> np.ndarray:
        """The same from likelihoods (event, candidate, joint state)."""
        return self.target_marginal(self._at_labels(likelihoods.shape[1]).smooth(likelihoods))

    def expected_counts(self, posterior: np.ndarray) -> np.ndarray:
        """Expected counts (candidate, value, joint state), each of its whole row."""
        flat = self._one_hot_by_value @ posterior.reshape(len(posterior), -1)
        return self.tied_sums(flat.reshape(-1, *posterior.shape[1:]).transpose(1, 0, 2))

    def e_step(self, candidates: Candidates, clamped: np.ndarray) -> np.ndarray:
        """The expected counts under each candidate, with all of them smoothed in one pass."""
        return self.expected_counts(self.smooth(self.likelihoods(candidates), clamped))

    def map_estimate(self, counts: np.ndarray, pseudo_counts: np.ndarray | float) -> np.ndarray:
        """Log-probabilities (candidate, value, joint state), by the M-step that fitting uses."""
        pseudo_counts = np.broadcast_to(pseudo_counts, counts.shape)
        tables = np.empty(counts.shape)
        for values in self._values_by_size:
            # A kind wants a row on the last axis: (candidate, leaf, joint state, value).
            observed = counts[:, values].swapaxes(-1, -2)
            imagined = pseudo_counts[:, values].swapaxes(-1, -2)
            worth = imagined.sum(axis=-1)
            prior = Prior(imagined / worth[..., None], worth)
            estimate = Discrete().update(observed, prior.table, prior)
            tables[:, values] = estimate.table.swapaxes(-1, -2)
        with np.errstate(divide="ignore"):
            return np.log(tables)

    def m_step(
        self, candidates: Candidates, counts: np.ndarray, pseudo_counts: np.ndarray
    ) -> Candidates:
        """The candidates with new tables, and the same weights and biases."""
        return candidates._replace(logs=self.map_estimate(counts, pseudo_counts))


def labelled_events(
    network: Network, evidence: Evidence, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The events that have a label, in time order, and which tenth of the log each is in."""
    order = independent_runs(network, evidence).rows
    places = np.flatnonzero(labels[order] >= 0)
    return order[places], places * 10 // max(len(order), 1)


def scope_of(network: Network, leaves: Sequence[str], target: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys([target, *(p for name in leaves for p in network[name].parents)]))
