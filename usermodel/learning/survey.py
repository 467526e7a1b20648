"""What a log shows of the variables whose states, edges or vocabulary are open. Surveys add up."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from usermodel.events.columns import Labels, Tokens
from usermodel.events.reader import Reader
from usermodel.events.values import is_empty
from usermodel.model.network import Network
from usermodel.model.variable import CATCH_ALL


@dataclass(frozen=True)
class Survey:
    """`counts` holds, by variable, the events with each spelling or token."""

    rows: int
    counts: dict[str, Counter[str]]

    def __add__(self, other: "Survey") -> "Survey":
        counts = {name: each + other.counts[name] for name, each in self.counts.items()}
        return Survey(self.rows + other.rows, counts)

    @classmethod
    def of(cls, network: Network, reader: Reader) -> "Survey":
        counts = {}
        for variable in (network[name] for name in reader.hard):
            if variable.kind == "words" and not variable.fixed:
                counts[variable.name] = _token_counts(reader.raw(variable))
            elif (
                variable.discrete
                and variable.bins is None
                and (variable.states is None or variable.otherwise == CATCH_ALL)
            ):
                counts[variable.name] = spellings(reader.raw(variable))
        return cls(len(reader.log), counts)


def spellings(labels: Labels) -> Counter[str]:
    found = Counter[str]()
    for value, count in zip(labels.values(), np.bincount(labels.numbers).tolist(), strict=False):
        if count and not is_empty(value):
            found[
                str(value).removesuffix(".0") if isinstance(value, float) else str(value).strip()
            ] += count
    return found


def _token_counts(tokens: Tokens) -> Counter[str]:
    uses = np.bincount(tokens.texts, minlength=len(tokens.starts) - 1)
    counts = np.bincount(tokens.numbers, np.repeat(uses, np.diff(tokens.starts)), len(tokens.words))
    return +Counter(dict(zip(tokens.words, counts.astype(int).tolist(), strict=True)))
