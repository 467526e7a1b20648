"""Putting an affect recogniser into a network of goals."""

from collections.abc import Mapping
from typing import Any

from usermodel.affect.model import AffectModel
from usermodel.errors import NetworkError, listing
from usermodel.model.network import Network, check_network


def join(
    network: Network,
    affect: AffectModel | Network,
    name: str = "affect",
    decisions: Mapping[str, Any] | None = None,
) -> Network:
    """Put an affect recogniser into a network of goals.

    Each side steps only at events that carry one of its own variables.

    Parameters
    ----------
    network
        The network of goals.
    affect
        An affect model, whose latest context is used, or one of its networks.
    name
        What the affective state is called in the result.
    decisions
        Decisions as in the network file, which may depend on that state. They are added, or replace
        their namesakes.

    Returns
    -------
    Network
        A network with the variables of both.

    Raises
    ------
    NetworkError
        If the two share a name, or the absence of a cue is evidence.

    Examples
    --------
    >>> from usermodel.affect import join
    >>> from usermodel.affect import AffectModel
    >>> frame = pd.DataFrame({"context": "ann", "label": ["calm"] * 20 + ["tense"] * 20})
    >>> frame["voice"] = ["soft"] * 20 + ["loud"] * 20
    >>> model = AffectModel().fit(frame)
    >>> join(um.load("assistant"), model, "stress").states("stress")
    ('calm', 'tense')
    """
    recogniser = check_network(getattr(affect, "network", affect))
    state, data = recogniser.goal(), check_network(network).to_dict(arrays=True)
    added = recogniser.to_dict(arrays=True)["variables"]
    for keys in added.values():
        for key in keys.keys() & {"parents", "previous"}:
            keys[key] = [name if each == state else each for each in keys[key]]
    cues = [cue for cue, variable in recogniser.variables.items() if state in variable.parents]
    if name in cues:
        raise NetworkError(f"{listing([name])} is one of the cues. Give the state another name.")
    added = {name: added.pop(state) | {"steps_on": cues}} | added
    if taken := [each for each in added if each in network]:
        raise NetworkError(f"Both networks have {listing(taken)}. Rename them in one.")
    if silent := [cue for cue in cues if recogniser[cue].missing]:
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
