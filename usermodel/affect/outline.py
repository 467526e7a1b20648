"""The variables of an affect network: the label, its cues, their pace, and what scores them."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from usermodel.affect.frame import LABEL, Recordings
from usermodel.model.network import Network
from usermodel.model.past import EVERY_EVENT, LACKING, Past
from usermodel.model.variable import Variable

TIME, PACE = "(time)", "(period)"
LONG_GAP = 10  # periods, after which a new sequence starts
# The half-lives of the rolling means of a cue's rank and of its level, in usual stays.
_OF_RANKS, _OF_LEVEL = {"lately": 1 / 8, "for long": 1 / 2}, {"level lately": 1 / 4}


def scores_of(network: Network) -> tuple[str, ...]:
    """The leaves through which trees or a classifier give their evidence."""
    return tuple(name for name in network.variables if name.startswith("(score "))


def cues_of(network: Network) -> list[str]:
    """The leaves that stand for a frame's columns."""
    scores = scores_of(network)
    return [k for k, each in network.variables.items() if each.parents and k not in scores]


def leaves_of(network: Network) -> list[str]:
    return [*cues_of(network), *scores_of(network)]


def derived(name: str, past: Past) -> Variable:
    return Variable(name, "input", "number", derive=past.rule, past=past)


def paced(network: Network, seconds: float | None, rows: int) -> Network:
    """The network with one step in so many seconds, or in so many rows that have no time."""
    past = Past("every", TIME if seconds else EVERY_EVENT, "session", rows, within=seconds or 1.0)
    clock = [Variable(TIME, "input", "number", derive="time")] * bool(seconds)
    label = replace(network[LABEL], steps_on=(PACE,))
    return with_leaves(network.with_variables([label, *clock, derived(PACE, past)]), [])


def with_leaves(network: Network, leaves: Iterable[Variable]) -> Network:
    """The network with these leaves, each of which counts once a period."""
    network = network.with_variables(leaves)
    if PACE not in network or not (past := network[PACE].past):
        return network
    thinned = tuple(name for name in leaves_of(network) if not network[name].past)
    return network.with_variables([replace(network[PACE], past=past._replace(among=thinned))])


def level_of(cue: Variable) -> Variable:
    """An input that bins the cue's number as it is, and not by its rank."""
    bins = np.size(np.asarray(cue.bins)) + 1
    column, states = cue.column or cue.name, (cue.states or ())[:bins]
    name = f"{cue.name} (level)"
    return Variable(name, "input", states=states, bins=cue.bins, column=column, range=cue.range)


def means_of(cue: Variable, stay: float) -> list[Variable]:
    """Rolling means over the earlier periods, for a label that stays for so many."""
    half_lives = {(cue.name, word): each for word, each in _OF_RANKS.items()}
    if cue.calibrate:
        half_lives |= {(level_of(cue).name, word): each for word, each in _OF_LEVEL.items()}
    elif cue.size > 3:  # the mean of unordered states says nothing
        return []
    return [
        derived(
            f"{cue.name} ({word})", Past("mean", source, "session", 1, 0.5 ** (1 / (stays * stay)))
        )
        for (source, word), stays in half_lives.items()
    ]


def on_pace(variables: Sequence[Variable]) -> list[Variable]:
    return [
        replace(each, past=each.past._replace(steps_on=(PACE,))) if each.past else each
        for each in variables
    ]


def without(network: Network, cues: Collection[str]) -> Network:
    """The network without these cues, their levels and their means. Trees take them as empty."""
    if not cues:
        return network
    gone = {*cues, *(f"{name} (level)" for name in cues)}
    gone |= {name for name, past in network.structure.pasts if past.of in gone}
    kept = {name: each for name, each in network.variables.items() if name not in gone}
    for name, each in kept.items():
        if each.past and each.forest:
            among = tuple(LACKING if source in gone else source for source in each.past.among)
            kept[name] = replace(each, past=each.past._replace(among=among))
    return with_leaves(replace(network, variables=kept), [])


def without_lacking(network: Network, frame: Recordings) -> Network:
    """The network without the cues that the frame has no column for."""
    lacking = [k for k in cues_of(network) if not frame.log.find(network[k].column or k)]
    return without(network, lacking)
