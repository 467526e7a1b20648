"""A choice that a host makes, with the utility of each option in each state of some variables."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from usermodel.errors import NetworkError, quote, suggest
from usermodel.model.file.nested_tables import read_nested, read_number, table_shape, write_nested
from usermodel.model.schema import DecisionKeys, OptionKeys, read_keys
from usermodel.model.validation import RESERVED
from usermodel.model.variable import Variable


@dataclass(frozen=True, eq=False, repr=False)
class Decision:
    """`utilities` has axes (option, *parents). `costs` count against a budget, not the utility."""

    name: str
    parents: tuple[str, ...]
    options: tuple[str, ...]
    utilities: np.ndarray
    costs: tuple[float, ...]

    def __post_init__(self) -> None:
        self.utilities.flags.writeable = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()  # a copied or unpickled array is writeable again

    def __repr__(self) -> str:
        return f"{self.name} (decision: {', '.join(self.options)}) given {', '.join(self.parents)}"

    def expected(self, beliefs: np.ndarray) -> np.ndarray:
        """The options' expected utilities. The last axis of `beliefs` is the parents' joint."""
        return np.einsum("...s,os->...o", beliefs, self.utilities.reshape(len(self.options), -1))


def read_decision(name: str, written: Any, variables: Mapping[str, Variable]) -> Decision:
    where = f"decision {quote(name)}"
    keys = read_keys(DecisionKeys, written, where)
    if name in variables or name in RESERVED or ":" in name:
        raise NetworkError(f'{where}: the name is taken, or holds ":". Rename it.')
    usable = [each for each, variable in variables.items() if variable.discrete]
    for number, parent in enumerate(keys.parents):
        if parent not in usable or parent in keys.parents[:number]:
            raise NetworkError(
                f"{where}: each parent must be another discrete variable, unlike {quote(parent)}. "
                f"{suggest(parent, usable)}"
            )
    given, tables, costs = [variables[parent] for parent in keys.parents], [], []
    table_shape(given, (len(keys.options),), where)
    for option, value in keys.options.items():
        place = f"{where}, option {quote(option)}"
        if isinstance(value, Mapping) and value.keys() & {"utility", "table", "cost"}:
            value = {"utility" if key == "table" else key: each for key, each in value.items()}
        else:
            value = {"utility": value}
        read = read_keys(OptionKeys, value, place)
        tables.append(read_nested(read.utility, given, (), read_number, place))
        costs.append(read.cost)
    return Decision(name, keys.parents, tuple(keys.options), np.array(tables), tuple(costs))


def describe_decision(
    decision: Decision, variables: Mapping[str, Variable], arrays: bool
) -> dict[str, Any]:
    given, options = [variables[parent] for parent in decision.parents], {}
    for option, table, cost in zip(
        decision.options, decision.utilities, decision.costs, strict=True
    ):
        utility = np.asarray(table) if arrays else write_nested(table, given, float)
        options[option] = {"utility": utility} | ({"cost": cost} if cost else {})
    return {"parents": list(decision.parents), "options": options}
