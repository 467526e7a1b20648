"""Going through a log one event at a time, where some events must leave no mark on later ones."""

from collections.abc import Iterator
from math import prod

import numpy as np

from usermodel.engine.derivation import derived_chunks
from usermodel.engine.evidence import ABSENT, SOFT, Evidence
from usermodel.engine.online.belief_format import BeliefFormat
from usermodel.engine.online.stream import Input, Stream
from usermodel.engine.runtime.coded import Coded
from usermodel.engine.runtime.parameters import Parameters
from usermodel.engine.runtime.passes import plan_for
from usermodel.model.network import Network

_CHUNK = 1024


def streamed(
    stream: Stream,
    evidence: Evidence,
    counted: np.ndarray | None,
    only_counted_step: bool = False,
) -> Iterator[tuple[int, Input, bytes]]:
    """Each row in order of time, with its step's input, and its belief unless it has none.

    Only the `counted` rows join the past. The others are still tried, unless `only_counted_step`.
    """
    network, current, last, sessions = stream.network, -1, b"", dict[int, bytes]()
    for some, coded in _coded_parts(stream.parameters, evidence, counted):
        logs = np.zeros((len(some), stream.plan.evidence_size))
        coded.weigh(stream.parameters, logs)
        for row, codes, weights in zip(some, coded.codes, logs, strict=True):
            if evidence.users[row] != current:
                current, last, sessions = evidence.users[row], b"", {}
            label = 0 if evidence.sessions is None else evidence.sessions[row]
            time = 0.0 if evidence.times is None else evidence.times[row]
            sources = stream.form.sources(last, sessions.get(label, b""), time, network.session_gap)
            given = Input(codes.tobytes(), weights.tobytes(), time, *sources)
            passed_over = only_counted_step and counted is not None and not counted[row]
            if belief := b"" if passed_over else stream.step(*given):
                last = sessions[label] = belief
            yield row, given, belief


def _coded_parts(
    parameters: Parameters, evidence: Evidence, counted: np.ndarray | None
) -> Iterator[tuple[np.ndarray, Coded]]:
    for rows, chunk in derived_chunks(parameters.network, evidence, counted):
        for low in range(0, len(rows), _CHUNK):
            part = np.arange(low, min(low + _CHUNK, len(rows)))
            yield rows[part], Coded(parameters, chunk, part)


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
    for row, given, _ in streamed(Stream(form, network), evidence, counted, only_counted_step=True):
        if asked[row]:
            codes = np.frombuffer(given.codes, np.int32).copy()
            codes[number] = SOFT if codes[number] == ABSENT else codes[number]
            found[places[row]] = before.ask(given._replace(codes=codes.tobytes()))[1:]
    return found
