"""An affect model as plain data: the general network and each context's, in one file."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from usermodel.affect.contexts import Context
from usermodel.affect.frame import LABEL
from usermodel.errors import NetworkError, quote
from usermodel.events.values import text_of
from usermodel.model.network import Network
from usermodel.model.saving import check_format
from usermodel.model.schema import FORMAT, Keys, Name, NameList, read_keys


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


def _descriptor(value: Any) -> float | str:
    return (
        float(value)
        if isinstance(value, int | float | np.number) and not isinstance(value, bool)
        else str(value)
    )


def describe(saved: Saved, arrays: bool) -> dict[str, Any]:
    contexts = {
        name: {
            "network": network.to_dict(arrays),
            "profile": profile,
            "descriptors": {str(key): _descriptor(value) for key, value in descriptors.items()},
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
    general, contexts = Network.from_dict(keys.general), {}
    if next(iter(general.variables)) != LABEL or general[LABEL].transition is None:
        raise NetworkError(
            f"affect: the general network must start with the variable {quote(LABEL)}."
        )
    for name, written in keys.contexts.items():
        each = read_keys(_ContextKeys, written, f"context {quote(name)}")
        network = Network.from_dict(each.network)
        shared = np.asarray(general[LABEL].transition)
        if LABEL not in network or not np.array_equal(
            np.asarray(network[LABEL].transition), shared
        ):
            raise NetworkError(f"context {quote(name)}: its transitions are not the shared ones.")
        contexts[name] = Context(network, each.profile, each.descriptors)
    return Saved(keys.seed, keys.absence, keys.latest, general, contexts, keys.log)
