"""Extremely randomised trees on each cue's rank, its level and their rolling means.

They find what a table for each cue cannot: interactions, trends, and a recording that is calm
throughout. They are grown by scikit-learn, and then held as data and run by the engine.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from usermodel.affect import outline
from usermodel.affect.frame import LABEL
from usermodel.affect.known import Known
from usermodel.engine import forest_outputs
from usermodel.learning.adaptation.periods import Periods, with_derived_values
from usermodel.model.forest import LEAF, Forest
from usermodel.model.past import EVERY_EVENT, Past
from usermodel.model.variable import Variable

_TREES, _LEAVES, _LEAST_IN_LEAF = 40, 128, 5
_MOST_CUES, _MOST_ROWS = 32, 10_000


class Trees:
    """A `Scorer`. `stay` is in periods, and so many as `redundancy` are worth one row."""

    def __init__(self, known: Known, stay: float, redundancy: float, seed: int) -> None:
        self.known, self.redundancy, self.seed = known, redundancy, seed
        cues = [known.network[name] for name in outline.cues_of(known.network)]
        if len(cues) > _MOST_CUES:
            cues = self._most_telling(cues)
        levels = [outline.level_of(cue) for cue in cues if cue.calibrate]
        self.inputs = [*levels, *(mean for cue in cues for mean in outline.means_of(cue, stay))]
        self.names = [each.name for each in (*cues, *self.inputs)]
        self._views = known.own, known.live, known.stretch
        self._features = {
            id(view): self._table(view, self.inputs, self.names) for view in self._views
        }

    @staticmethod
    def _table(view: Periods, inputs: list[Variable], names: list[str]) -> np.ndarray:
        """Values (period, variable), with NaN for an empty one."""
        given = {each.name: view.inputs[each.name] for each in inputs if not each.past}
        evidence = replace(view.evidence, values={**view.evidence.values, **given})
        values = with_derived_values(view.network.with_variables(inputs), evidence).values
        table = np.column_stack([values[name].astype(np.float32) for name in names])
        return np.where(table >= 0, table, np.nan)

    def _most_telling(self, cues: list[Variable]) -> list[Variable]:
        labels, levels = self.known.labels, [outline.level_of(cue) for cue in cues if cue.calibrate]
        table = self._table(self.known.own, levels, [each.name for each in (*cues, *levels)])
        found = self._grown(table[labels >= 0], labels[labels >= 0]).feature_importances_
        importances = found[: len(cues)]
        importances[[bool(cue.calibrate) for cue in cues]] += found[len(cues) :]
        return [cues[number] for number in np.sort(np.argsort(-importances)[:_MOST_CUES])]

    def _grown(self, table: np.ndarray, labels: np.ndarray) -> Any:
        from sklearn.ensemble import ExtraTreesClassifier

        random = np.random.default_rng(self.seed)
        rows = random.permutation(len(labels))[:_MOST_ROWS]
        least = max(
            round(_LEAST_IN_LEAF * self.redundancy * len(rows) / len(labels)), _LEAST_IN_LEAF
        )
        table = table[rows]
        for column in table.T:  # an empty value must tell nothing, so it is drawn from the others
            empty = np.isnan(column)
            column[empty] = 0 if empty.all() else random.choice(column[~empty], empty.sum())
        trees = ExtraTreesClassifier(
            _TREES,
            max_leaf_nodes=_LEAVES,
            min_samples_leaf=least,
            random_state=random.integers(2**32),
        )
        return trees.fit(table, labels[rows])

    def fit(self, periods: np.ndarray) -> None:
        table = np.vstack([self._features[id(view)][periods] for view in self._views])
        grown = self._grown(table, np.tile(self.known.labels[periods], len(self._views)))
        self.forest = as_data(grown, self.known.network[LABEL].size)

    def probabilities(self, view: Periods, periods: np.ndarray) -> np.ndarray:
        return forest_outputs(self.forest, self._features[id(view)][periods])

    def variables(self, leaves: list[Variable]) -> list[Variable]:
        first, *others = leaves
        past = Past("trees", EVERY_EVENT, "session", 1, among=tuple(self.names))
        fed = [replace(first, derive="trees", past=past, forest=self.forest)]
        fed += [
            replace(leaf, derive="output", past=Past("output", first.name, "session", number))
            for number, leaf in enumerate(others, 1)
        ]
        return outline.on_pace([*fed, *self.inputs])


def as_data(grown: Any, states: int) -> Forest:
    trees = [each.tree_ for each in grown.estimators_]
    sizes = [tree.node_count for tree in trees]
    roots = np.cumsum(sizes) - sizes

    def joined(key: str) -> np.ndarray:
        return np.concatenate([getattr(tree, key) for tree in trees])

    splits, rows = joined("children_left") >= 0, joined("n_node_samples")
    left, right = (
        joined(key) + np.repeat(roots, sizes) for key in ("children_left", "children_right")
    )
    outputs = np.zeros((np.count_nonzero(~splits), states))
    outputs[:, grown.classes_] = joined("value")[~splits, 0]
    return Forest(
        roots.astype(np.int64),
        np.where(splits, joined("feature"), LEAF).astype(np.int64),
        np.where(splits, left, np.cumsum(~splits) - 1).astype(np.int64),
        np.where(splits, right, 0).astype(np.int64),
        np.where(splits, joined("threshold"), 0).round(4),
        np.where(splits, rows[left] / rows, 0).round(4),
        outputs.round(4),
    )
