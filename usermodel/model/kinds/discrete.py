"""Variables with named states. The engine looks up their likelihoods and counts them itself."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from usermodel.errors import NetworkError, listing, quote
from usermodel.model.file.nested_tables import by_state, is_list, read_number
from usermodel.model.kinds.kind import Kind, Prior, RowPlace, divide_or
from usermodel.model.value_types import Categories
from usermodel.model.variable import Variable

EXACT, MENDABLE = 1e-9, 0.01 + 1e-12


class Proportions(Kind):
    """Rows that are learnt as shares of their counts."""

    def update(self, statistics: np.ndarray, table: np.ndarray, prior: Prior) -> Prior:
        counts = statistics + prior.table * prior.worth[..., None]
        total = (statistics.sum(axis=-1) + prior.worth)[..., None]
        return Prior(divide_or(counts, total, prior.table), total[..., 0])

    def log_prior(self, table: np.ndarray, prior: Prior) -> float:
        logs = np.log(table, out=np.zeros(table.shape), where=table > 0)
        return float(((logs * prior.table).sum(axis=-1) * prior.worth).sum())

    def shaken(self, table: np.ndarray, values: Any, random: np.random.Generator) -> np.ndarray:
        shaken = table * random.gamma(2.0, size=table.shape)
        return divide_or(shaken, shaken.sum(axis=-1, keepdims=True), table)


class Discrete(Proportions):
    value_type = Categories()
    vague_strength = 1.0
    table_label = "probability"

    def row_size(self, variable: Variable) -> int:
        return variable.size

    def read_row(self, variable: Variable, written: Any, where: str) -> Any:
        if isinstance(written, Mapping):
            listed = by_state(written, variable, where)
            rest = read_number(written.get("*", 0), where) / max(variable.size - len(listed), 1)
            row = np.full(variable.size, rest)
            row[list(listed)] = [read_number(value, where) for value in listed.values()]
            return row
        if is_list(written) and len(written) == variable.size and not is_list(written[0]):
            return [read_number(value, where) for value in written]
        found = f"{len(written)} entries" if is_list(written) else quote(written)
        if is_list(written) and len(written) and is_list(written[0]):
            found = "a further level of lists; is a parent missing?"
        raise NetworkError(
            f"{where}: wrong shape: expected {variable.size} probabilities, for "
            f"{listing(variable.states or ())}, but found {found.removesuffix('.')}"
            + "."
            * (not found.endswith("?"))
        )

    def checked(self, table: np.ndarray, place: RowPlace) -> np.ndarray:
        if (outside := ((table < 0) | (table > 2)).any(axis=-1)).any():
            raise NetworkError(f"{place(outside)}: probabilities must lie between 0 and 1.")
        total = table.sum(axis=-1, keepdims=True)
        if (wrong := abs(total[..., 0] - 1) > MENDABLE).any():
            raise NetworkError(
                f"{place(wrong)}: the probabilities sum to {total[wrong].flat[0]:.6g}. "
                "Make them sum to 1."
            )
        return np.where(abs(total - 1) > EXACT, table / total, table)

    def vague_row(self, variable: Variable, values: Any) -> np.ndarray:
        return np.full(variable.size, 1 / variable.size)
