"""A ratings model as plain data. Its networks are built again from these few numbers."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from usermodel.affect.ratings.chain import SHOWN, Chain
from usermodel.affect.ratings.recogniser import Rater, Recogniser, Regression
from usermodel.affect.ratings.recording import Timing
from usermodel.errors import NetworkError, quote
from usermodel.model.file.save import check_format
from usermodel.model.network import Network
from usermodel.model.schema import (
    FORMAT,
    Adaptation,
    Finite,
    Keys,
    LogKeys,
    Name,
    NameList,
    read_keys,
)

_Positive = Annotated[float, Field(gt=0, le=1e12)]


class Context(Keys):
    """A context without a `rater` has the general one. A blend has no `profile`.

    `lean` is how far a described context's ratings lie above the general model's.
    """

    rater: Rater | None = None
    lean: Annotated[float, Field(ge=-1e13, le=1e13)] = 0.0
    profile: dict[Name, list[Annotated[int, Field(ge=0, le=2**53)]]] = Field(default_factory=dict)
    descriptors: dict[Name, float | str] = Field(default_factory=dict)
    adaptation: Adaptation | None = None


class Saved(NamedTuple):
    seed: int
    absence: tuple[str, ...]
    log: dict[str, Any]
    ends: tuple[float, float] | None
    recogniser: Recogniser
    general: Rater
    contexts: dict[str, Context]
    latest: str | None


class _SharedKeys(Keys):
    levels: Annotated[list[Annotated[float, Field(ge=-1e13, le=1e13)]], Field(min_length=2)]
    ends: tuple[Finite, Finite] | None = None
    cues: Any  # a network without the cues' tables
    step: _Positive | None = None
    repeats: Annotated[int, Field(ge=1, le=10**6)] = 1
    rate: _Positive
    jumps: Annotated[float, Field(ge=0, le=1)]
    precision: _Positive
    plain: Regression
    ranked: Regression | None = None


class _ModelKeys(Keys):
    seed: Annotated[int, Field(ge=0)] = 0
    absence: NameList = ()
    log: dict[str, Any] = Field(default_factory=dict)
    ratings: _SharedKeys
    general: Rater
    contexts: dict[Name, Context]
    latest: Name | None = None


def describe(saved: Saved) -> dict[str, Any]:
    shared = saved.recogniser
    variables = {each.name: each for each in (SHOWN.variable(shared.chain), *shared.cues)}
    variables[SHOWN.name] = replace(variables[SHOWN.name], table=None, transition=None)
    ratings = _SharedKeys(
        levels=shared.levels.tolist(),
        ends=saved.ends,
        cues=Network(variables, session_gap=shared.timing.session_gap).to_dict(),
        step=shared.timing.step,
        repeats=shared.timing.repeats,
        rate=shared.chain.rate,
        jumps=shared.chain.jumps,
        precision=shared.precision,
        plain=shared.plain,
        ranked=shared.ranked,
    )
    keys = _ModelKeys(
        seed=saved.seed,
        absence=saved.absence,
        ratings=ratings,
        general=saved.general,
        contexts=saved.contexts,
        latest=saved.latest,
    )
    written = keys.model_dump(mode="json", exclude_none=True)
    return {"format": FORMAT, "affect": written | {"log": saved.log}}


def read(data: Mapping[str, Any]) -> Saved:
    check_format(data)
    keys = read_keys(_ModelKeys, data.get("affect"), "affect")
    read_keys(LogKeys, keys.log, "affect, log")
    if keys.latest is not None and keys.latest not in keys.contexts:
        raise NetworkError(f"affect: the latest context, {quote(keys.latest)}, is missing.")
    shared = _read_shared(keys.ratings)
    for name, context in [("general", Context(rater=keys.general)), *keys.contexts.items()]:
        _check_context(name, context, shared)
    ends, general = keys.ratings.ends, keys.general
    return Saved(
        keys.seed, keys.absence, keys.log, ends, shared, general, keys.contexts, keys.latest
    )


def _rises(numbers: Any) -> bool:
    return all(low < high for low, high in pairwise(numbers))


def _read_shared(keys: _SharedKeys) -> Recogniser:
    outline = Network.from_dict(keys.cues)
    cues = tuple(each for each in outline.variables.values() if each.name != SHOWN.name)
    if not cues or not _rises(keys.levels):
        raise NetworkError("affect, ratings: there must be cues, and the levels must rise.")
    for cue in cues:
        if cue.role != "cue" or cue.parents != (SHOWN.name,) or isinstance(cue.bins, int):
            raise NetworkError(f"affect, ratings: {quote(cue.name)} is not a cue of the level.")
        for regression in filter(None, (keys.plain, keys.ranked)):
            if not 1 < len(cue.states or ()) == len(regression.effects.get(cue.name, ())):
                raise NetworkError(f"affect, ratings: {quote(cue.name)} needs an effect a state.")
    timing = Timing(keys.step, outline.session_gap, keys.repeats)
    chain = Chain(keys.rate, keys.jumps)
    levels = np.array(keys.levels)
    return Recogniser(cues, levels, timing, chain, keys.precision, keys.plain, keys.ranked)


def _check_context(name: str, context: Context, shared: Recogniser) -> None:
    cues = {cue.name: cue for cue in shared.cues}
    for cue, counts in context.profile.items():
        if cue not in cues or len(counts) != cues[cue].size:
            raise NetworkError(f"context {quote(name)}: its profile does not suit {quote(cue)}.")
    for cue, edges in context.rater.edges.items() if context.rater else ():
        usual = np.size(cues[cue].bins or ()) if cue in cues and shared.ranked else None
        if len(edges) != usual or not _rises(edges):
            raise NetworkError(f"context {quote(name)}: its edges do not suit {quote(cue)}.")
