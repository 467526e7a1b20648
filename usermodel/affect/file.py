"""An affect model as plain data: the general network and each context's, in one file."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from usermodel.affect.contexts import Context
from usermodel.affect.frame import LABEL
from usermodel.affect.outline import cues_of
from usermodel.errors import NetworkError, quote
from usermodel.events.values import text_of
from usermodel.model.file.save import check_format
from usermodel.model.network import Network
from usermodel.model.past import OF_TREES
from usermodel.model.schema import FORMAT, Keys, LogKeys, Name, NameList, read_keys


class Saved(NamedTuple):
    seed: int
    absence: tuple[str, ...]
    latest: str | None
    general: Network
    contexts: dict[str, Context]
    log: dict[str, Any]


class _ModelKeys(Keys):
    seed: Annotated[int, Field(ge=0)] = 0
    absence: NameList = ()
    latest: Name | None = None
    log: dict[str, Any] = Field(default_factory=dict)
    general: Any
    contexts: dict[Name, Any]


class _ContextKeys(Keys):
    network: Any
    profile: dict[Name, list[Annotated[int, Field(ge=0, le=2**53)]]]
    descriptors: dict[Name, float | str]


def labels_of(states: Sequence[str]) -> np.ndarray:
    """The states as labels: booleans or numbers if that is what they all are, and else text."""
    if set(states) <= {"False", "True"}:
        return np.array(states) == "True"
    for kind in (np.int64, np.float64):
        with suppress(ValueError, OverflowError):
            numbers = np.array([kind(state) for state in states])
            if list(map(text_of, numbers.tolist())) == list(states):
                return numbers
    return np.array(states, object)


def plain_descriptors(descriptors: Mapping[str, Any]) -> dict[str, float | str]:
    return {str(key): _descriptor(value) for key, value in descriptors.items()}


def _descriptor(value: Any) -> float | str:
    return (
        float(value)
        if isinstance(value, int | float | np.number) and not isinstance(value, bool)
        else str(value)
    )


def _without_forests(network: Network, general: Network, arrays: bool) -> dict[str, Any]:
    """A context's network as data. It shares the general one's trees, which are written once."""
    shared = (each for each in network.variables.values() if each.forest and each.name in general)
    return network.with_variables(replace(each, forest=None) for each in shared).to_dict(arrays)


def _with_forests(written: Any, general: Network) -> Any:
    variables = written.get("variables") if isinstance(written, Mapping) else None
    if not isinstance(variables, Mapping):
        return written
    forests = {
        name: {**variables[name], "forest": each.forest._asdict()}
        for name, each in general.variables.items()
        if each.forest and isinstance(variables.get(name), Mapping)
    }
    return {**written, "variables": {**variables, **forests}}


def describe(saved: Saved, arrays: bool) -> dict[str, Any]:
    contexts = {
        name: {
            "network": _without_forests(network, saved.general, arrays),
            "profile": profile,
            "descriptors": plain_descriptors(descriptors),
        }
        for name, (network, profile, descriptors) in saved.contexts.items()
    }
    keys = {"seed": saved.seed, "absence": list(saved.absence), "log": saved.log} | (
        {"latest": saved.latest} if saved.latest else {}
    )
    return {
        "format": FORMAT,
        "affect": keys | {"general": saved.general.to_dict(arrays), "contexts": contexts},
    }


def read(data: Mapping[str, Any]) -> Saved:
    check_format(data)
    keys = read_keys(_ModelKeys, data.get("affect"), "affect")
    general = _read_network(keys.general, "the general network")
    contexts = {name: _read_context(name, each, general) for name, each in keys.contexts.items()}
    if keys.latest is not None and keys.latest not in contexts:
        raise NetworkError(f"affect: the latest context, {quote(keys.latest)}, is missing.")
    read_keys(LogKeys, keys.log, "affect, log")
    return Saved(keys.seed, keys.absence, keys.latest, general, contexts, keys.log)


def _read_network(written: Any, where: str) -> Network:
    """A fitted network with the label first, and then its cues."""
    try:
        network = Network.from_dict(written)
        network.check_fitted()
    except NetworkError as error:
        raise NetworkError(f"{where}: {error}") from None
    label, *cues = network.variables.values()
    if label.name != LABEL or label.transition is None:
        raise NetworkError(f"{where} must start with the variable {quote(LABEL)}.")
    modelled = [each for each in (label, *cues) if not each.is_input]
    if odd := [v.name for v in modelled if not v.parts or (v.past and v.derive not in OF_TREES)]:
        raise NetworkError(f"{where}: {quote(odd[0])} must have a table, and a column of its own.")
    if not cues_of(network):
        raise NetworkError(f"{where} has no cues.")
    return network


def _read_context(name: str, written: Any, general: Network) -> Context:
    where = f"context {quote(name)}"
    keys = read_keys(_ContextKeys, written, where)
    network = _read_network(_with_forests(keys.network, general), where)
    own, shared = network[LABEL], general[LABEL]
    alike = np.array_equal(np.asarray(own.transition), np.asarray(shared.transition))
    if not alike or own.states != shared.states:
        raise NetworkError(f"{where}: its states and transitions are not the shared ones.")
    for cue, counts in keys.profile.items():
        if cue not in general or len(counts) != general[cue].size:
            raise NetworkError(f"{where}: its profile of {quote(cue)} does not suit that cue.")
    return Context(network, keys.profile, keys.descriptors)
