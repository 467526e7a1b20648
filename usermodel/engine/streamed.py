"""Going through a log one event at a time, where some events must leave no mark on later ones."""

from collections import ChainMap
from collections.abc import Iterator
from itertools import groupby
from math import prod
from typing import NamedTuple

import numpy as np

from usermodel.engine.compiler.plan import WAIT_COLUMN
from usermodel.engine.derivation import derived_chunks
from usermodel.engine.evidence import ABSENT, SOFT, Evidence
from usermodel.engine.online.belief_format import BeliefFormat, apart
from usermodel.engine.online.stream import Input, Stream
from usermodel.engine.runtime.coded import Coded
from usermodel.engine.runtime.copies import branched, branches_of
from usermodel.engine.runtime.parameters import Parameters
from usermodel.engine.runtime.passes import plan_for
from usermodel.model.elimination import SESSION, USER
from usermodel.model.network import Network

_CHUNK = 1024


Slot = tuple[int, ...]  # an age, and the labels of the session or the copy


class _Branch(NamedTuple):
    """One branch of an event, and the slots that its belief goes to."""

    given: Input
    slots: list[Slot]


def streamed(
    stream: Stream,
    evidence: Evidence,
    counted: np.ndarray | None,
    only_counted_step: bool = False,
) -> Iterator[tuple[int, list[Input], bool]]:
    """Each row in order of time, with its branches' inputs, and whether it was taken.

    Only the `counted` rows join the past. The others are still tried, unless `only_counted_step`.
    A wait lasts until the next row that is taken.
    """
    network, current = stream.network, -1
    held, latest, opened = dict[Slot, bytes](), list[_Branch](), dict[int, int]()
    for row, branches in _coded_events(stream.parameters, evidence, counted):
        if evidence.users[row] != current:
            current, held, latest, opened = evidence.users[row], {}, [], {}
        label = 0 if evidence.sessions is None else int(evidence.sessions[row])
        time = 0.0 if evidence.times is None else float(evidence.times[row])
        closed = _left(stream, [_closed(stream, evidence, each, time) for each in latest])
        known = ChainMap(closed, held)
        last = known.get((USER,), b""), known.get((SESSION, label), b"")
        user, session = stream.form.sources(*last, time, network.session_gap)
        opening, ours = opened.get(label, row) if session else row, list[_Branch]()
        for codes, weights, named, leaves in branches:
            slots: list[Slot] = [
                (age, opening * per_session, named[key])
                for age, key, per_session in network.structure.copies
            ]
            copies = tuple(known.get(slot, b"") for slot in slots)
            if len(ours) + 1 < len(branches):  # a side branch's own copy is always a paused one
                copies = tuple(
                    apart(b) if own else b for b, own in zip(copies, leaves, strict=True)
                )
            left = [slot for slot, own in zip(slots, leaves, strict=True) if own and slot[-1] >= 0]
            ours.append(_Branch(Input(codes, weights, time, user, session, b"", copies), left))
        ours[-1].slots.extend([(USER,), (SESSION, label)])
        passed_over = only_counted_step and counted is not None and not counted[row]
        possible = not passed_over and all(_could_wait(stream, each) for each in closed.values())
        beliefs = _left(stream, ours) if possible else {}
        if taken := possible and all(beliefs.values()):
            held |= closed | beliefs
            opened[label], latest = opening, ours if network.structure.waits else []
        yield row, [each.given for each in ours], taken


def _left(stream: Stream, branches: list[_Branch]) -> dict[Slot, bytes]:
    beliefs = [stream.step(*each.given) for each in branches]
    return {slot: b for each, b in zip(branches, beliefs, strict=True) for slot in each.slots}


def _could_wait(stream: Stream, belief: bytes) -> bool:
    """Whether a belief's closed waits are possible. Their log-likelihood has its own column."""
    if not (belief and stream.plan.defers):
        return bool(belief)
    output = np.frombuffer(belief, float, stream.plan.output_size, stream.form.output_start)
    return bool(output[WAIT_COLUMN] > -np.inf)


def _closed(stream: Stream, evidence: Evidence, branch: _Branch, time: float) -> _Branch:
    """The branch with the waits that end at a time."""
    codes, variables = (
        np.frombuffer(branch.given.codes, np.int32).copy(),
        stream.parameters.variables,
    )
    for wait in stream.plan.structure.waits:
        if variables[wait].name in evidence.values:
            edges = np.asarray(variables[wait].bins)
            codes[wait] = np.searchsorted(edges, time - branch.given.time, side="right")
    return branch._replace(given=branch.given._replace(codes=codes.tobytes()))


def _coded_events(
    parameters: Parameters, evidence: Evidence, counted: np.ndarray | None
) -> Iterator[tuple[int, list[tuple[bytes, bytes, dict[str, int], list[bool]]]]]:
    """Each row; and its branches' codes, likelihoods and labels, and which copies they leave."""
    structure = parameters.plan.structure
    for rows, chunk in derived_chunks(parameters.network, evidence, counted):
        for low in range(0, len(rows), _CHUNK):
            part = np.arange(low, min(low + _CHUNK, len(rows)))
            branches = branches_of(structure, chunk, part)
            every = np.arange(len(branches.events))
            coded = Coded(parameters, branched(structure, chunk[part], branches), every)
            coded.codes[:, structure.waits] = ABSENT
            coded.weigh(parameters, logs := np.zeros((len(every), parameters.plan.evidence_size)))
            for event, some in groupby(every.tolist(), branches.events.__getitem__):
                yield (
                    rows[low + event],
                    [
                        (
                            coded.codes[at].tobytes(),
                            logs[at].tobytes(),
                            {key: int(labels[at]) for key, labels in branches.labels.items()},
                            [branches.leaves[each.key][at] for each in structure.copies],
                        )
                        for at in some
                    ],
                )


def streamed_predictions(
    network: Network,
    evidence: Evidence,
    name: str,
    joint: tuple[str, ...],
    counted: np.ndarray,
    asked: np.ndarray,
) -> np.ndarray:
    """The `joint` belief (row, state) before each `asked` row, given the earlier `counted` ones.

    For `steps_on`, a row is taken to carry the variable `name`.
    """
    found, places = np.ones((asked.sum(), prod(network.shape(joint)))), np.cumsum(asked) - 1
    if not joint:
        return found
    form, number = BeliefFormat(plan_for(network, evidence, [joint])), network.numbers[name]
    before = Stream(form, network, task="predict_only")
    for row, branches, _ in streamed(Stream(form, network), evidence, counted, True):
        if asked[row]:
            found[places[row]] = np.mean([_carrying(before, each, number) for each in branches], 0)
    return found


def _carrying(stream: Stream, given: Input, variable: int) -> np.ndarray:
    codes = np.frombuffer(given.codes, np.int32).copy()
    codes[variable] = SOFT if codes[variable] == ABSENT else codes[variable]
    (slab,) = stream.plan.marginals.values()
    return stream.ask(given._replace(codes=codes.tobytes()))[slab.span]
