"""What a log shows of the variables whose states, edges or vocabulary are open. Surveys add up."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from usermodel.events.columns.labels import Labels
from usermodel.events.columns.reader import Reader
from usermodel.events.columns.tokens import Tokens
from usermodel.events.copies import members_of
from usermodel.events.values import is_empty
from usermodel.model.network import Network
from usermodel.model.variable import Variable


@dataclass(frozen=True)
class Survey:
    """By variable: `counts` has the events with each spelling, and `tokens` with each token.

    `tokens` also has the `users` of each, up to two for each part of the log. No two parts share
    a user. The survey's own `users` are counted only if it has tokens.
    """

    rows: int
    users: int
    counts: dict[str, Counter[str]]
    tokens: dict[str, pa.Table]

    def __add__(self, other: "Survey") -> "Survey":
        counts = {name: each + other.counts[name] for name, each in self.counts.items()}
        tokens = {name: _summed(each, other.tokens[name]) for name, each in self.tokens.items()}
        return Survey(self.rows + other.rows, self.users + other.users, counts, tokens)

    @classmethod
    def of(cls, network: Network, reader: Reader) -> "Survey":
        counts, tokens = {}, {}
        for variable in (network[name] for name in reader.hard):
            if not variable.value_type.surveyed(variable):
                continue
            if isinstance(raw := reader.raw(variable), Tokens):
                tokens[variable.name] = _token_counts(raw, reader.skeleton.users)
            else:
                is_key = variable.name in network.copy_keys
                counts[variable.name] = spellings(raw, variable if is_key else None)
        users = np.count_nonzero(np.bincount(reader.skeleton.users)) if tokens else 0
        return cls(len(reader.log), int(users), counts, tokens)


def spellings(labels: Labels, key: Variable | None = None) -> Counter[str]:
    """The events with each value. Those of a `per` key are the members of its lists."""
    found = Counter[str]()
    for value, count in zip(labels.values(), np.bincount(labels.numbers).tolist(), strict=False):
        for member in () if not count else members_of(key, value) if key else [value]:
            if not is_empty(member):
                text = str(member).strip()
                found[text.removesuffix(".0") if isinstance(member, float) else text] += count
    return found


def _token_counts(tokens: Tokens, users: np.ndarray) -> pa.Table:
    """Each `token`, with its `events`, and 1 or 2 as its `users`: a token's first and last."""
    lengths = np.diff(tokens.starts)
    extremes = []
    for extreme, start in ((np.minimum, np.iinfo(np.int32).max), (np.maximum, -1)):
        of_text = np.full(len(lengths), start, users.dtype)
        extreme.at(of_text, tokens.texts, users)
        of_token = np.full(len(tokens.words), start, users.dtype)
        extreme.at(of_token, tokens.numbers, np.repeat(of_text, lengths))
        extremes.append(of_token)
    first, last = extremes
    return tokens.counts().append_column("users", pa.array(1 + (first < last)[first <= last]))


def _summed(*counts: pa.Table) -> pa.Table:
    sums = [("events", "sum"), ("users", "sum")]
    totals = pa.concat_tables(counts).group_by("token").aggregate(sums)
    return pa.table({"token": totals["token"]} | {key: totals[f"{key}_sum"] for key, _ in sums})
