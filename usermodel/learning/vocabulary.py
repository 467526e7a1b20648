"""Which of a log's tokens a `words` variable keeps. One person's own words are not among them."""

from dataclasses import replace
from itertools import compress

import numpy as np
import pyarrow as pa

from usermodel.model.kinds.kind import divide_or
from usermodel.model.variable import Variable

_SMALL = 500  # up to here, a log of few users also gives the tokens seen only once
_CROWD = 20  # users, from which on a token must come from two of them


def with_vocabulary(variable: Variable, counts: pa.Table, users: int) -> Variable:
    """The variable with the tokens that it has and may keep, and then the log's new ones.

    `counts` has each `token` of a log of so many users, with its `events` and its `users`.
    """
    users = max(users, variable.users)
    if users >= _CROWD:
        found = set(counts["token"].filter(counts["users"].to_numpy() > 1).to_pylist())
        variable = _without_provisional(variable, found)
    else:
        least = 1 if len(variable.vocabulary) + len(counts) <= _SMALL else 2
        found = set(counts["token"].filter(counts["events"].to_numpy() >= least).to_pylist())
    new = sorted(found - set(variable.vocabulary))
    provisional = min(variable.provisional, len(variable.vocabulary)) + len(new)
    return replace(
        variable,
        vocabulary=(*variable.vocabulary, *new),
        provisional=provisional if users < _CROWD else 0,
        users=users,
    )


def _without_provisional(variable: Variable, shared: set[str]) -> Variable:
    """Drop the tokens that came from a log of few users, unless they have proved to be shared."""
    certain = len(variable.vocabulary) - variable.provisional
    kept = np.array([n < certain or token in shared for n, token in enumerate(variable.vocabulary)])
    if kept.all():
        return variable
    variable = replace(variable, vocabulary=tuple(compress(variable.vocabulary, kept)))
    if variable.table is None:
        return variable
    table = variable.table[..., kept]
    if "table" not in variable.counts:
        return replace(variable, table=table)
    left = np.maximum(1 - variable.table[..., ~kept].sum(axis=-1), table.sum(axis=-1))
    counts = {**variable.counts, "table": np.asarray(variable.counts["table"] * left)}
    return replace(
        variable, table=divide_or(table, np.asarray(left)[..., None], 0.0), counts=counts
    )
