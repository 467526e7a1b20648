"""Some events as the kernels read them: a row of codes and a row of log-likelihoods each."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from usermodel.engine.conditionals.inputs import input_bags
from usermodel.engine.conditionals.slabs import Conditional
from usermodel.engine.evidence import ABSENT, SOFT, Evidence
from usermodel.engine.runtime.parameters import Leaf, Parameters
from usermodel.model.variable import Variable


def write_codes(
    variables: Sequence[Variable], evidence: Evidence, rows: np.ndarray, codes: np.ndarray
) -> dict[str, Any]:
    """Fill a column of `codes` for each variable, and return the values that are not states.

    A present number or text has the code 0.
    """
    others = {}
    for number, variable in enumerate(variables):
        column: Any = ABSENT
        if variable.name in evidence.values:
            column = evidence.values[variable.name][rows]
            if not variable.discrete:
                others[variable.name] = column
                column = variable.value_type.present(column) - 1
        codes[:, number] = column
        if variable.name in evidence.soft:
            codes[~np.isnan(evidence.soft[variable.name][rows, 0]), number] = SOFT
    return others


class Coded:
    """These rows of the evidence, with `spare` more code columns."""

    def __init__(
        self, parameters: Parameters, evidence: Evidence, rows: np.ndarray, spare: int = 0
    ) -> None:
        self.plan = plan = parameters.plan
        self.codes = np.full((len(rows), plan.code_size + spare), ABSENT, np.int32)
        self.values, self.soft = write_codes(parameters.variables, evidence, rows, self.codes), {}
        for number in plan.soft:
            if (name := parameters.variables[number].name) in evidence.soft:
                with np.errstate(divide="ignore"):
                    self.soft[number] = np.log(np.nan_to_num(evidence.soft[name][rows], nan=1.0))
        self._source, self._read = (evidence, rows), dict[int, tuple[object, Any]]()

    @cached_property
    def evidence(self) -> Evidence:
        """These events alone."""
        return self._source[0][self._source[1]]

    def read_for(self, conditional: Conditional) -> tuple[Any, np.ndarray, Any]:
        """What a conditional takes of these events: its inputs as it reads them, codes, values."""
        number, variable = conditional.number, conditional.variable
        if number not in self._read or self._read[number][0] != conditional.reads:
            given = input_bags(conditional.inputs, self.evidence)
            self._read[number] = conditional.reads, conditional.read(given, len(self.codes))
        missing = np.full(len(self.codes), np.nan)
        values = (
            self.codes[:, number] if variable.discrete else self.values.get(variable.name, missing)
        )
        return self._read[number][1], self.codes, values

    def slots(self, leaf: Leaf) -> np.ndarray:
        return leaf.slots(self.plan, self.codes)

    def weigh(self, parameters: Parameters, rows: np.ndarray) -> None:
        """Write the log-likelihoods of leaves and of soft evidence into rows of zeros."""
        for leaf in parameters.leaves:
            if leaf.name in self.values:
                values, out = self.values[leaf.name], rows[:, leaf.span]
                leaf.kind.add_log_likelihood(
                    values, self.slots(leaf), leaf.prepared, leaf.weight, out
                )
        for conditional in parameters.conditionals:
            conditional.write(*self.read_for(conditional), rows)
        for variable, logs in self.soft.items():
            rows[:, self.plan.evidence["soft", variable].span] = logs
