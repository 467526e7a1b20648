"""Putting an affect recogniser into a network of goals."""

from collections.abc import Mapping
from typing import Any

from usermodel.errors import NetworkError, listing
from usermodel.model.network import Network, check_network


def join(
    network: Network, affect: Any, name: str = "affect", decisions: Mapping[str, Any] | None = None
) -> Network:
    """`network` with the variables of an affect model, or of its network, whose state is `name`.

    Each side steps only at events that carry one of its own variables. `decisions`, as in the
    network file, are added or replace their namesakes, and may depend on it.
    """
    affect = check_network(getattr(affect, "network", affect))
    state, data = affect.goal(), check_network(network).to_dict(arrays=True)
    added = affect.to_dict(arrays=True)["variables"]
    for keys in added.values():
        for key in keys.keys() & {"parents", "previous"}:
            keys[key] = [name if each == state else each for each in keys[key]]
    cues = [cue for cue, variable in affect.variables.items() if state in variable.parents]
    if name in cues:
        raise NetworkError(f"{listing([name])} is one of the cues. Give the state another name.")
    added = {name: added.pop(state) | {"steps_on": cues}} | added
    if taken := [each for each in added if each in network]:
        raise NetworkError(f"Both networks have {listing(taken)}. Rename them in one.")
    if silent := [cue for cue in cues if affect[cue].missing]:
        raise NetworkError(
            f"The absence of {listing(silent)} is evidence, so every click would count as a silent "
            "window. Give the cue an explicit value for silence instead."
        )
    own = [n for n, each in network.variables.items() if not (each.derive or each.missing)]
    for each in network.variables.values():
        if each.lasting and (each.previous or each.keep != 1) and not each.steps_on:
            data["variables"][each.name]["steps_on"] = own
    data["variables"] |= added
    data["decisions"] = data.get("decisions", {}) | dict(decisions or {})
    return Network.from_dict(data)
