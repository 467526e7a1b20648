"""The known contexts' rows as periods, end to end, under each way of ranking their numbers."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from usermodel.affect import outline
from usermodel.affect.frame import LABEL, Recordings
from usermodel.affect.general import usual_gap
from usermodel.affect.pace import find_pace, repeats_in, usual_stay
from usermodel.engine import Evidence, independent_runs
from usermodel.errors import LogError
from usermodel.events.columns.encode import encode
from usermodel.events.columns.parsers import usable_numbers
from usermodel.events.columns.reader import Reader
from usermodel.learning.adaptation.adapt import own_edges
from usermodel.learning.adaptation.periods import Periods, by_period
from usermodel.model.network import Network
from usermodel.model.variable import Variable

_STRETCHES = 3  # of a recording, each of which is also ranked on its own


class Known(NamedTuple):
    """`network` is paced, and has the cues and their levels, with no tables yet.

    Numbers are ranked among a context's `own`, among its earlier ones as they are `live`, and
    among those of a `stretch`, which may well hold one state alone.
    """

    network: Network
    own: Periods
    live: Periods
    stretch: Periods
    contexts: list[np.ndarray]  # the periods of each
    edges: list[dict[str, tuple[float, ...]]]  # each context's own, by cue
    rows: np.ndarray  # (period,): the frame's row with which it begins

    @property
    def labels(self) -> np.ndarray:
        return self.own.evidence.values[LABEL]


def _outline(frame: Recordings, absence: Collection[str]) -> Network:
    frame.check_cues(absence)
    states = frame.labels()
    if len(states) < 2:
        raise LogError(f"{frame.log.name} needs a column `label` with at least two states.")
    cues = [cue for column in frame.cues if (cue := frame.cue(column, absence, relative=True))]
    if not cues:
        raise LogError(f"{frame.log.name} has no cues. Add a column for each.")
    label = Variable(LABEL, "affect", states=tuple(states), lasts="session", previous=(LABEL,))
    network = Network({variable.name: variable for variable in (label, *cues)}, "affect")
    return Network.from_dict(network.to_dict())  # checks the names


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


def _ranked(
    states: np.ndarray, numbers: np.ndarray, groups: Sequence[np.ndarray], bins: int
) -> np.ndarray:
    """The states, with the numbers of each group of rows that has enough ranked among it."""
    states = states.copy()
    for rows in groups:
        rows = rows[~np.isnan(numbers[rows])]
        if edges := own_edges(numbers[rows], bins):
            states[rows] = np.searchsorted(edges, numbers[rows], side="right")
    return states


def _slow_step(network: Network, evidence: Evidence, contexts: Sequence[np.ndarray]) -> float:
    """The time between the rows of the slower contexts, since the quicker can be thinned to it."""
    gaps = [gap for rows in contexts if (gap := usual_gap(network, evidence[rows])) < np.inf]
    return float(np.quantile(gaps, 0.75, method="higher")) if gaps else np.inf


def read_known(
    frame: Recordings, contexts: Sequence[np.ndarray], absence: Collection[str]
) -> Known:
    network = _outline(frame, absence)
    ranked = {name: each for name, each in network.variables.items() if each.calibrate}
    readers = [Reader((part := frame[rows]).reading(network), part.log) for rows in contexts]
    live = _joined([encode(network, reader) for reader in readers])
    groups = np.split(np.arange(len(live)), np.cumsum([len(rows) for rows in contexts])[:-1])

    step = _slow_step(network, live, groups)
    network = replace(network, session_gap=outline.LONG_GAP * step)
    runs = independent_runs(network, live)
    in_order = np.argsort(runs.rows)
    stretches = [
        part
        for rows in groups
        for part in np.array_split(rows[np.argsort(in_order[rows])], _STRETCHES)
    ]
    levels, own, stretch = {}, {}, {}
    edges: list[dict[str, tuple[float, ...]]] = [{} for _ in contexts]
    for name, cue in ranked.items():
        numbers = np.concatenate([usable_numbers(cue, reader) for reader in readers])
        bins = np.size(np.asarray(cue.bins)) + 1
        plain = np.searchsorted(np.asarray(cue.bins), numbers, side="right")
        levels[outline.level_of(cue).name] = np.where(np.isnan(numbers), -1, plain).astype(np.int32)
        own[name] = _ranked(live.values[name], numbers, groups, bins)
        stretch[name] = _ranked(live.values[name], numbers, stretches, bins)
        for rows, found in zip(groups, edges, strict=True):
            found |= {name: each} if (each := own_edges(numbers[rows], bins)) else {}

    live = replace(live, values={**live.values, **levels})
    within_contexts = replace(live, values={**live.values, **own})
    cues = outline.cues_of(network)
    repeats = repeats_in(frame, [network[name] for name in cues])
    stay = usual_stay(live.values[LABEL], runs)
    pace = find_pace(within_contexts, runs, cues, stay, repeats).no_quicker_than(step)
    network = outline.paced(network, *pace).with_variables(map(outline.level_of, ranked.values()))
    network = replace(network, session_gap=network.session_gap * pace.rows)
    times = {outline.TIME: live.times} if pace.seconds else {}
    views = [
        by_period(network, replace(live, values={**live.values, **times, **codes}))
        for codes in (own, {}, stretch)
    ]
    periods = [np.unique(views[0].of_row[rows]) for rows in groups]
    return Known(
        network,
        views[0],
        views[1],
        views[2],
        periods,
        edges,
        np.concatenate(contexts)[views[0].firsts],
    )
