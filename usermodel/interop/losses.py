"""Refusing, by name, what another library or format cannot hold."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from usermodel.errors import UserModelError, check_choice, listing
from usermodel.model.network import Network, check_network
from usermodel.model.variable import Variable

_KEYS: dict[str, Any] = {"half_life": np.inf, "steps_on": (), "weight": 1, "bias": None}
_KEYS |= dict.fromkeys(("otherwise", "missing", "per"))
_KEYS |= dict.fromkeys(("bins", "calibrate", "range", "column", "derive", "known"))
_OTHER_KEYS = ("lasts", "decisions", "session_gap", "approximate")


def _foreign(variable: Variable, kinds: Collection[str]) -> str:
    """Words for a variable that the other side cannot hold at all, or else none."""
    if variable.is_input:
        return "the input"
    if variable.effects or variable.mixture:
        return "the `effects` of" if variable.effects else "the `mixture` of"
    return "" if variable.kind in kinds else f"the {variable.kind} variable"


def refuse_losses(
    network: Network, target: str, drop: Iterable[str] | None, kinds: Collection[str]
) -> Network:
    """The network without the keys and leaves named in `drop`, if `target` can hold the rest.

    Others hold one sequence of states. Roles, and how a network was fitted, are not part of that.
    """
    check_network(network).check_fitted()
    dropped = {drop} if isinstance(drop, str) else set(drop or ())
    for name in sorted(dropped, key=str):
        check_choice("`drop`", name, [*network.variables, *_KEYS, *_OTHER_KEYS])
    variables = [v for v in network.variables.values() if v.name not in dropped]
    held = [v for v in variables if not _foreign(v, kinds)]
    lost = {key: [v.name for v in held if getattr(v, key) != usual] for key, usual in _KEYS.items()}
    if {"session", "user"} <= {variable.lasts for variable in variables}:
        lost["lasts"] = [v.name for v in variables if v.lasts == "session"]
    lost["decisions"] = list(network.decisions)
    found = {key: f"`{key}` of {listing(names)}" for key, names in lost.items() if names}
    found |= {
        v.name: f"{what} {listing([v.name])}" for v in variables if (what := _foreign(v, kinds))
    }
    found |= {"session_gap": "`session_gap`"} if network.session_gap != np.inf else {}
    found |= {"approximate": "`approximate`"} if network.approximate else {}
    if refused := {key: words for key, words in found.items() if key not in dropped}:
        raise UserModelError(
            f"{target} cannot hold {'; '.join(refused.values())}. To convert without them, give "
            f"`drop` these: {' '.join(refused)}"
        )
    needed = {name for variable in variables for name in variable.parents + variable.previous}
    if inner := dropped & needed:
        raise UserModelError(f"Only leaves can be dropped, unlike {listing(sorted(inner))}.")
    if not variables:
        raise UserModelError("`drop` names every variable, so nothing is left to convert.")
    plain = [replace(variable, past=None, **_KEYS) for variable in variables]
    if "lasts" in lost:
        plain = [replace(each, lasts="user") if each.lasting else each for each in plain]
    return Network({variable.name: variable for variable in plain}, network.name)
