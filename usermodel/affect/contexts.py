"""One context of an affect model: adapting to it, and reading its rows."""

import warnings
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from usermodel import engine
from usermodel.affect.frame import LABEL, Recordings
from usermodel.affect.general import usual_gap
from usermodel.affect.outline import (
    LONG_GAP,
    PACE,
    TIME,
    cues_of,
    leaves_of,
    with_leaves,
    without,
    without_lacking,
)
from usermodel.affect.pace import at_pace_of
from usermodel.affect.similar_contexts import Profile
from usermodel.argument_types import AdaptationMethod
from usermodel.engine import independent_runs
from usermodel.errors import LogError, listing, quote
from usermodel.events.columns.encode import encode
from usermodel.events.columns.reader import Reader
from usermodel.events.skipped_events import on_possible
from usermodel.events.values import LogWarning
from usermodel.learning.adaptation import published_methods
from usermodel.learning.adaptation.adapt import adapt, with_own_edges
from usermodel.learning.adaptation.periods import by_period
from usermodel.learning.adaptation.tunable_leaves import Tuning
from usermodel.model.network import Network
from usermodel.model.variable import Variable

METHODS = ("auto", *published_methods.METHODS, "transfer_best")
_PLAIN_WEIGHT = 0.5
_SPARSE = 2.5  # periods between rows, which no jitter gives
_TELLING = 10  # rows, whose usual gap is then the frame's rate and no pause


class Context(NamedTuple):
    network: Network
    profile: Profile
    descriptors: dict[str, Any]


def _with_states_of(own: Variable, old: Variable) -> Variable:
    """A known cue with this context's new values too, which say nothing yet."""
    new = [state for state in own.states or () if not old.names.candidates(state)]
    if not new:
        return old
    table = np.pad(np.asarray(old.table), ((0, 0), (0, len(new))), constant_values=1 / old.size)
    table /= table.sum(axis=1, keepdims=True)
    return replace(old, states=(*(old.states or ()), *new), table=table, counts={})


def _start(general: Network, frame: Recordings, absence: Collection[str]) -> Network:
    """The general network with this frame's cues, of which a new one says nothing yet."""
    network = without_lacking(general, frame)
    known = {
        frame.log.find(v.column or v.name): v for v in map(network.__getitem__, leaves_of(network))
    }
    weight = np.mean([general[name].weight or 0 for name in cues_of(general)])
    for column in frame.cues:
        old = known.get(column)
        if (old and old.bins is not None) or not (cue := frame.cue(column, absence, False)):
            continue
        if old and cue.bins is None:
            cue = _with_states_of(cue, old)
        else:
            table = np.full((general[LABEL].size, cue.size), 1 / cue.size)
            cue = replace(cue, name=(old or cue).name, table=table, weight=float(weight))
        if cue is not old:
            network = without(network, [cue.name])  # trees know it only as it was
        network = with_leaves(network, [cue])
    return replace(network, session_gap=max(network.session_gap, LONG_GAP * _step(network, frame)))


def _step(network: Network, frame: Recordings) -> float:
    """The usual time between the frame's rows, or 0 if there is none."""
    gap = usual_gap(network, Reader(frame.reading(network), frame.log).skeleton)
    return gap if gap < np.inf else 0.0


def _tables_alone(network: Network) -> Network:
    """The plain HMM from which the published methods start: a table for each cue, and no scores."""
    if not (pool := network.recipe.pool):
        return network
    weight, kept = _PLAIN_WEIGHT * pool.scale, (LABEL, *cues_of(network), TIME, PACE)
    variables = {name: each for name, each in network.variables.items() if name in kept}
    label = replace(network[LABEL], bias=tuple(weight * each for each in pool.offsets[0]))
    cues = (replace(network[name], weight=weight) for name in cues_of(network))
    return with_leaves(replace(network, variables=variables), [label, *cues])


def _best_match(start: Network, others: Collection[Network], frame: Recordings) -> Network:
    """The start with the tables of the known context that errs least on the labels."""
    reader, cues = Reader(frame.reading(start), frame.log), leaves_of(start)
    local = with_own_edges(start, reader, cues)
    periods = by_period(local, encode(local, reader))
    tuning, best, least = (
        Tuning(periods.network, periods.evidence, cues, LABEL, biased=True),
        start,
        np.inf,
    )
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
    frame: Recordings,
    method: str,
    absence: Collection[str],
    seed: int,
) -> Network:
    for column in frame.cues if LABEL not in frame.keys else ():
        states = set(general.states(LABEL))
        is_binary = states == {"0", "1"}  # as many a cue is
        if column not in general and set(frame.labels(column)) == states and not is_binary:
            raise LogError(f"{quote(column)} holds labels. Name it `label`.")
    start = _start(general, frame, absence)
    if method != "auto":
        start = _tables_alone(start)
    if method == "transfer_best":
        start = _best_match(start, others.values(), frame)
    network = adapt(
        frame.reading(at_pace_of(start, frame)),
        frame.log,
        method=cast(AdaptationMethod, method.removesuffix("_best")),
        target=LABEL,
        seed=seed,
    )
    network = network.with_variables([start[PACE]] if PACE in start else [])
    report = network.adaptation and network.adaptation.model_copy(update={"method": method})
    return replace(network, log=general.log, adaptation=report)


def network_reading(network: Network, frame: Recordings) -> Network:
    """The network with the cues that the frame has. A cue under another name is not passed over."""
    kept = without_lacking(network, frame)
    used = {frame.log.find(v.column or v.name) for v in kept.variables.values()}
    lacking, unused = set(cues_of(network)) - set(kept.variables), set(frame.cues) - used
    problem = f"{frame.log.name} lacks the cues {listing(sorted(lacking))}"
    if not cues_of(kept):
        raise LogError(f"{problem}, so there is nothing to go by.")
    if lacking and unused:
        warnings.warn(f"{problem}, and {listing(sorted(unused))} are unused.", LogWarning, 2)
    step = _step(kept, frame) if len(frame.log) >= _TELLING else 0.0
    if step > kept.session_gap:
        kept = replace(kept, session_gap=LONG_GAP * step)  # or each row would begin a sequence
    return frame.reading(_over_steps(at_pace_of(kept, frame), step))


def _over_steps(network: Network, step: float) -> Network:
    """The network whose label moves between rows as it would over the periods that they span."""
    past = network[PACE].past if PACE in network else None
    if not (past and past.sources and step >= _SPARSE * past.within):
        return network
    label, periods = network[LABEL], round(step / past.within)
    moves = np.linalg.matrix_power(np.asarray(label.transition), periods)
    keep = float(label.keep or 0) ** periods
    return network.with_variables([replace(label, transition=moves, keep=keep)])


def beliefs(network: Network, frame: Recordings, mode: Any) -> np.ndarray:
    """Probabilities (row, state) from the cues alone; on a path, 0 or 1."""
    network = network_reading(network, frame)
    reader = Reader(network, frame.log, hide=[LABEL])
    infer = {"filter": engine.filter, "smooth": engine.smooth, "path": engine.viterbi}[mode]
    inferred, _ = on_possible(
        lambda evidence, _: infer(network, evidence, [LABEL]),
        network,
        reader,
        encode(network, reader),
        "error",
    )
    found = inferred.targets[LABEL]
    return np.eye(network[LABEL].size)[found.states[0]] if mode == "path" else found.probabilities.T


def filled(network: Network, frame: Recordings) -> np.ndarray:
    """Probabilities (row, state) from the cues and the labels; at a label, 0 or 1."""
    network = network_reading(network, frame)
    if network.recipe.fill:
        (keep, power), label = network.recipe.fill, network[LABEL]
        bias = tuple(power * each for each in label.bias or ()) or None
        leaves = (
            replace(network[k], weight=power * (network[k].weight or 0)) for k in leaves_of(network)
        )
        network = network.with_variables([replace(label, keep=keep, bias=bias), *leaves])
    evidence = encode(network, Reader(network, frame.log))
    periods = by_period(network, evidence)
    found = engine.smooth(periods.network, periods.evidence, [LABEL]).targets[LABEL].probabilities
    found, labelled = found.T[periods.of_row], evidence.present(network[LABEL])
    if labelled.any():
        found[labelled] = np.eye(found.shape[1])[evidence.values[LABEL][labelled]]
    return found


def rows_to_label(network: Network, frame: Recordings, count: int) -> list[int]:
    """Rows that are in doubt and far from any label, chosen one after another."""
    evidence = encode(network, Reader(network, frame.log))
    found = engine.smooth(network, evidence, [LABEL]).targets[LABEL].probabilities
    order = independent_runs(network, evidence).rows
    doubt, places = 0.25 + 1 - found.max(axis=0)[order], np.arange(len(order))
    labelled = evidence.present(network[LABEL])[order]
    distance = 2 * np.minimum(places + 1, places[::-1] + 1)  # to a label; an end counts double
    chosen = []
    for place in np.flatnonzero(labelled):
        distance = np.minimum(distance, abs(places - place))
    for _ in range(min(count, int((~labelled).sum()))):
        place = np.argmax(doubt * distance)
        distance = np.minimum(distance, abs(places - place))
        chosen.append(int(order[place]))
    return chosen
