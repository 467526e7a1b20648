"""Some events as the kernels read them: a row of codes and a row of log-likelihoods each."""

import numpy as np

from usermodel.engine.evidence import Evidence
from usermodel.engine.kernels.situation import ABSENT, SOFT
from usermodel.engine.parameters import Leaf, Parameters
from usermodel.model.kinds import LEAF_KINDS


class Coded:
    """These rows of the evidence, with `spare` more code columns. A present number or text is 0."""

    def __init__(
        self, parameters: Parameters, evidence: Evidence, rows: np.ndarray, spare: int = 0
    ) -> None:
        self.plan = plan = parameters.plan
        self.codes = np.full((len(rows), plan.code_size + spare), ABSENT, np.int32)
        self.values, self.soft = {}, {}
        for number, variable in enumerate(parameters.variables):
            if variable.name in evidence.values:
                values = evidence.values[variable.name][rows]
                if not variable.discrete:
                    self.values[variable.name] = values
                    values = LEAF_KINDS[variable.kind].present(values) - 1
                self.codes[:, number] = values
            if number in plan.soft and variable.name in evidence.soft:
                likelihoods = evidence.soft[variable.name][rows]
                self.codes[~np.isnan(likelihoods[:, 0]), number] = SOFT
                with np.errstate(divide="ignore"):
                    self.soft[number] = np.log(np.nan_to_num(likelihoods, nan=1.0))

    def slots(self, leaf: Leaf) -> np.ndarray:
        """For each event, the joint state of the leaf's parents that are always observed."""
        slots = np.zeros(len(self.codes), np.int64)
        for parent in leaf.indexes:
            slots = slots * self.plan.structure.families[parent].size + self.codes[:, parent]
        return slots

    def weigh(self, parameters: Parameters, rows: np.ndarray) -> None:
        """Write the log-likelihoods of leaves and of soft evidence into rows of zeros."""
        for leaf in parameters.leaves:
            if leaf.name in self.values:
                values, out = self.values[leaf.name], rows[:, leaf.span]
                leaf.kind.add_log_likelihood(
                    values, self.slots(leaf), leaf.prepared, leaf.weight, out
                )
        for variable, logs in self.soft.items():
            rows[:, self.plan.evidence["soft", variable].span] = logs
