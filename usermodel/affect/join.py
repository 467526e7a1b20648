"""Putting an affect recogniser into a network of goals."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from usermodel.affect.model import AffectModel
from usermodel.errors import NetworkError, listing
from usermodel.model.network import Network, check_network
from usermodel.model.variable import Variable


def join(
    network: Network,
    affect: AffectModel | Network,
    name: str = "affect",
    decisions: Mapping[str, Any] | None = None,
) -> Network:
    """Put an affect recogniser into a network of goals.

    Each side steps only at events that carry one of its own variables. So does what it
    derives from the past: a lag of an action passes over the sensors' windows.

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
    # A rating does not last: the levels behind it do.
    hidden = (state,) if recogniser[state].lasting else recogniser[state].parents or (state,)
    cues = [
        cue
        for cue, variable in recogniser.variables.items()
        if cue != state and set(hidden) & set(variable.parents)
    ]
    if name != state and name in recogniser:
        raise NetworkError(f"{listing([name])} is one of the cues. Give the state another name.")
    renamed = (_renamed(each, state, name) for each in recogniser.variables.values())
    added = Network({each.name: each for each in renamed}).to_dict(arrays=True)["variables"]
    windows = _carried(recogniser, but=state)
    steps_on = [*cues, *(each for each in windows if recogniser[each].is_input)]
    for chain in hidden:
        added[name if chain == state else chain].setdefault("steps_on", steps_on)
    added = {name: added.pop(name)} | added
    if taken := [each for each in added if each in network]:
        raise NetworkError(f"Both networks have {listing(taken)}. Rename them in one.")
    if silent := [cue for cue in cues if recogniser[cue].missing]:
        raise NetworkError(
            f"The absence of {listing(silent)} is evidence, so every click would count as a silent "
            "window. Give the cue an explicit value for silence instead."
        )
    own = _carried(network)
    for each in network.variables.values():
        if each.lasting and (each.previous or each.keep != 1) and not each.steps_on:
            data["variables"][each.name]["steps_on"] = own
    for side, steps_on in ((data["variables"], own), (added, windows)):
        for keys in side.values():
            if isinstance(keys.get("derive"), dict):
                keys["derive"].setdefault("steps_on", steps_on)
    data["variables"] |= added
    data["decisions"] = data.get("decisions", {}) | dict(decisions or {})
    return Network.from_dict(data)


def _carried(network: Network, but: str = "") -> list[str]:
    """The variables by which an event is known to be one of this network's."""
    variables = network.variables.values()
    return [
        each.name for each in variables if not (each.derive or each.missing or each.name == but)
    ]


def _renamed(variable: Variable, old: str, new: str) -> Variable:
    """The variable, with one name changed wherever it has it."""

    def name_of(name: str) -> str:
        return new if name == old else name

    past = variable.past
    return replace(
        variable,
        name=name_of(variable.name),
        parents=tuple(map(name_of, variable.parents)),
        previous=tuple(map(name_of, variable.previous)),
        steps_on=tuple(map(name_of, variable.steps_on)),
        effects=tuple(
            tuple(factor._replace(name=name_of(factor.name)) for factor in term)
            for term in variable.effects
        ),
        past=past
        and past._replace(of=name_of(past.of), steps_on=tuple(map(name_of, past.steps_on))),
    )
