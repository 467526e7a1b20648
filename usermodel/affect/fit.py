"""Fitting an affect model's networks to known contexts."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from usermodel.affect import constants, general
from usermodel.affect.frame import LABEL, Recordings
from usermodel.engine import Evidence
from usermodel.errors import LogError
from usermodel.events.columns.encode import encode
from usermodel.events.columns.reader import Reader
from usermodel.learning.adaptation.adapt import with_own_edges
from usermodel.learning.adaptation.default_method import reestimated
from usermodel.learning.adaptation.tunable_leaves import Tuning
from usermodel.model.network import Network
from usermodel.model.variable import Variable

LONG_GAP = 10  # usual gaps, after which a new sequence starts


class Binning(NamedTuple):
    """The known contexts under one way of binning, end to end, with its counted model."""

    network: Network
    evidence: Evidence
    rows: list[np.ndarray]
    local: list[Network]  # with each context's own edges
    left_out: list[constants.Trial]


def without_lacking(network: Network, frame: Recordings) -> Network:
    """The network without the cues that the frame has no column for."""
    variables = network.variables.items()
    return replace(
        network,
        variables={k: v for k, v in variables if k == LABEL or frame.log.find(v.column or k)},
    )


def _joined(parts: Sequence[Evidence]) -> Evidence:
    """Logs end to end, with their users kept apart."""
    firsts = np.cumsum([0, *(part.users.max() + 1 for part in parts)])

    def join(arrays: list) -> np.ndarray | None:
        return None if arrays[0] is None else np.concatenate(arrays)

    ranks = [np.arange(len(part)) if part.tie_ranks is None else part.tie_ranks for part in parts]
    return Evidence(
        np.concatenate(
            [part.users + first for part, first in zip(parts, firsts, strict=False)]
        ).astype(np.int32),
        join([part.sessions for part in parts]),
        join([part.times for part in parts]),
        {name: join([part.values[name] for part in parts]) for name in parts[0].values},
        {},
        join(ranks) if any(part.tie_ranks is not None for part in parts) else None,
    )


def _binned(outline: Network, frames: Sequence[Recordings], seed: int) -> Binning:
    cues, local, parts = list(outline.variables)[1:], [], []
    for frame in frames:
        reader = Reader(frame.reading(outline), frame.log)
        local.append(with_own_edges(outline, reader, cues))
        parts.append(encode(local[-1], reader))
    evidence = _joined(parts)
    rows = np.split(np.arange(len(evidence)), np.cumsum([len(part) for part in parts])[:-1])
    gap = LONG_GAP * general.usual_gap(outline, evidence)
    network = general.with_transitions(replace(outline, session_gap=gap), evidence)
    return Binning(
        network, evidence, rows, local, constants.trials(network, evidence, rows, cues, seed)
    )


def train(
    frame: Recordings, contexts: dict[str, np.ndarray], absence: Collection[str], seed: int
) -> tuple[Network, dict[str, Network]]:
    """The general network, and one for each context."""
    frame.check_cues(absence)
    states = frame.labels()
    if len(states) < 2:
        raise LogError(f"{frame.log.name} needs a column `label` with at least two states.")
    cues = [cue for column in frame.cues if (cue := frame.cue(column, absence, relative=True))]
    if not cues:
        raise LogError(f"{frame.log.name} has no cues. Add a column for each.")
    label = Variable(LABEL, "affect", states=tuple(states), lasts="session", previous=(LABEL,))
    outline = Network({variable.name: variable for variable in (label, *cues)}, "affect")
    outline = Network.from_dict(outline.to_dict())  # checks the names
    frames, names = [frame[rows] for rows in contexts.values()], [cue.name for cue in cues]

    # Numbers are ranked within each context, unless their plain values carry over clearly better.
    binnings = [_binned(outline, frames, seed)]
    if any(cue.calibrate for cue in cues):
        unranked = outline.with_variables(replace(outline[n], calibrate=None) for n in names)
        binnings.append(_binned(unranked, frames, seed))
    losses = [min(constants.unadapted_losses(each.left_out)) for each in binnings]
    binning = binnings[constants.first_unless_beaten(losses)]
    temper, recipe = constants.choose(binning.network, binning.evidence, binning.left_out)
    shared = general.tempered(
        general.discriminative(binning.network, binning.evidence, names), temper
    )
    shared = replace(shared, recipe=recipe)

    networks = {}
    for name, rows, local in zip(contexts, binning.rows, binning.local, strict=True):
        start = shared.with_variables(
            replace(shared[n], bins=local[n].bins, calibrate=local[n].calibrate) for n in names
        )
        tuning = Tuning(start, binning.evidence[rows], names, LABEL, biased=True)
        clamped = np.ones((len(tuning.labelled), 1), bool)
        networks[name] = tuning.network_of(
            reestimated(tuning, tuning.candidate_of(start), recipe, clamped)
        )
    return shared, networks
