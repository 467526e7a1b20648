"""One context of an affect model: adapting to it, and reading its rows."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from usermodel.affect.frame import LABEL, Frame
from usermodel.affect.general import usual_gap
from usermodel.affect.matching import Profile
from usermodel.affect.training import LONG_GAP, without_lacking
from usermodel.engine.inference import infer
from usermodel.engine.passes import runs_of
from usermodel.events.encoding import encode
from usermodel.events.reader import Reader
from usermodel.events.skipping import on_possible
from usermodel.learning import published_methods
from usermodel.learning.adapting import adapt, with_own_edges
from usermodel.learning.tuning import Tuning
from usermodel.model.network import Network

METHODS = ("auto", *published_methods.METHODS, "transfer_best")


class Context(NamedTuple):
    network: Network
    profile: Profile
    descriptors: dict[str, Any]


def _start(general: Network, frame: Frame, absence: Collection[str]) -> Network:
    """The general network with this frame's cues, of which a new one says nothing yet."""
    network = without_lacking(general, frame)
    known = {
        frame.log.find(variable.column or name) for name, variable in network.variables.items()
    }
    weight = np.mean([general[name].weight or 0 for name in list(general.variables)[1:]])
    for column in (column for column in frame.cues if column not in known):
        if cue := frame.cue(column, absence, relative=False):
            table = np.full((general[LABEL].size, cue.size), 1 / cue.size)
            network = network.with_variables([replace(cue, table=table, weight=float(weight))])
    gap = LONG_GAP * usual_gap(network, Reader(frame.reading(network), frame.log).skeleton)
    return replace(
        network, session_gap=max(network.session_gap, gap) if gap < np.inf else network.session_gap
    )


def _best_match(start: Network, others: Collection[Network], frame: Frame) -> Network:
    """The start with the tables of the known context that errs least on the labels."""
    reader, cues = Reader(frame.reading(start), frame.log), list(start.variables)[1:]
    local = with_own_edges(start, reader, cues)
    evidence = encode(local, reader)
    tuning, best, least = Tuning(local, evidence, cues, LABEL, biased=True), start, np.inf
    for other in others if len(tuning.labelled) else ():
        alike = [
            name for name in cues if name in other and other[name].states == start[name].states
        ]
        borrowed = [
            replace(start[name], table=other[name].table, weight=other[name].weight)
            for name in alike
        ]
        network = start.with_variables([*borrowed, other[LABEL]])
        found = tuning.at_labels(tuning.candidate_of(network))[:, 0]
        error = -found[np.arange(len(found)), tuning.labels[tuning.labelled]].sum()
        best, least = (network, error) if error < least else (best, least)
    return best


def adapted_context(
    general: Network,
    others: Mapping[str, Network],
    frame: Frame,
    method: str,
    absence: Collection[str],
    seed: int,
) -> Network:
    start = _start(general, frame, absence)
    if method == "transfer_best":
        start = _best_match(start, others.values(), frame)
    network = adapt(
        frame.reading(start),
        frame.log,
        method=method.removesuffix("_best"),
        target=LABEL,
        seed=seed,
    )
    report = network.adaptation and network.adaptation.model_copy(update={"method": method})
    return replace(network, log=general.log, adaptation=report)


def beliefs(network: Network, frame: Frame, mode: Any) -> np.ndarray:
    """Probabilities (row, state) from the cues alone; on a path, 0 or 1."""
    network = frame.reading(without_lacking(network, frame) if frame.cues else network)
    reader = Reader(network, frame.log, hide=[LABEL])
    inferred, _ = on_possible(
        lambda evidence, _: infer(network, evidence, mode, [LABEL]),
        network,
        reader,
        encode(network, reader),
        "error",
    )
    found = inferred.targets[LABEL]
    return np.eye(network[LABEL].size)[found.states[0]] if mode == "path" else found.probabilities.T


def rows_to_label(network: Network, frame: Frame, count: int) -> list[int]:
    """Rows that are in doubt and far from any label, chosen one after another."""
    network = frame.reading(without_lacking(network, frame))
    evidence = encode(network, Reader(network, frame.log))
    found = infer(network, evidence, "smooth", [LABEL]).targets[LABEL].probabilities
    order = runs_of(network, evidence)[0].rows
    doubt, places = 0.25 + 1 - found.max(axis=0)[order], np.arange(len(order))
    labelled, distance = (
        evidence.present(network[LABEL])[order],
        np.minimum(places + 1, places[::-1] + 1) * 2,
    )
    chosen = []
    for place in np.flatnonzero(labelled):
        distance = np.minimum(distance, abs(places - place))
    for _ in range(min(count, int((~labelled).sum()))):
        place = np.argmax(doubt * distance)
        distance = np.minimum(distance, abs(places - place))
        chosen.append(int(order[place]))
    return chosen
