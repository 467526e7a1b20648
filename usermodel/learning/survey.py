"""What a log shows of the variables whose states, edges or vocabulary are open. Surveys add up."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from usermodel.events.columns import Labels
from usermodel.events.reader import Reader
from usermodel.events.values import is_empty
from usermodel.model.network import Network
from usermodel.model.variable import CATCH_ALL


@dataclass(frozen=True)
class Survey:
    """By variable: `counts` has the events with each spelling, and `tokens` with each token."""

    rows: int
    counts: dict[str, Counter[str]]
    tokens: dict[str, pa.Table]

    def __add__(self, other: "Survey") -> "Survey":
        counts = {name: each + other.counts[name] for name, each in self.counts.items()}
        tokens = {name: _summed(each, other.tokens[name]) for name, each in self.tokens.items()}
        return Survey(self.rows + other.rows, counts, tokens)

    @classmethod
    def of(cls, network: Network, reader: Reader) -> "Survey":
        counts, tokens = {}, {}
        for variable in (network[name] for name in reader.hard):
            if variable.kind == "words" and not variable.fixed:
                tokens[variable.name] = reader.raw(variable).counts()
            elif (
                variable.discrete
                and variable.bins is None
                and (variable.states is None or variable.otherwise == CATCH_ALL)
            ):
                counts[variable.name] = spellings(reader.raw(variable))
        return cls(len(reader.log), counts, tokens)


def spellings(labels: Labels) -> Counter[str]:
    found = Counter[str]()
    for value, count in zip(labels.values(), np.bincount(labels.numbers).tolist(), strict=False):
        if count and not is_empty(value):
            found[
                str(value).removesuffix(".0") if isinstance(value, float) else str(value).strip()
            ] += count
    return found


def _summed(*counts: pa.Table) -> pa.Table:
    totals = pa.concat_tables(counts).group_by("token").aggregate([("events", "sum")])
    return pa.table({"token": totals["token"], "events": totals["events_sum"]})
