"""The likelihood of single events for a stranger, which `engine/stranger` defines."""

from array import array
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from struct import Struct
from typing import Any

import numpy as np

from usermodel.engine.compiler.observation_pattern import ObservationPattern, choose_patterns
from usermodel.engine.compiler.plan import Plan
from usermodel.engine.evidence import ABSENT, SOFT
from usermodel.engine.kernels.advance import CODES
from usermodel.engine.online.belief_format import BeliefFormat, float_at
from usermodel.engine.online.layout import USUALLY
from usermodel.engine.online.likelihoods import EventLikelihoods
from usermodel.engine.online.stream import Stream
from usermodel.engine.stranger import Stranger
from usermodel.model.network import Network

_KNOWN = 4096  # rows of codes whose answers are remembered
_STREAMS = 16  # kept for different sets of soft evidence
_NONE: frozenset[int] = frozenset()


class LiveStranger:
    """One thread at a time may use it. Variables are numbered as in the whole network."""

    def __init__(self, network: Network) -> None:
        self._network, read, alone, self.waits = Stranger.of(network)
        numbers, own = network.numbers, self._network.numbers
        columns = sorted({numbers[name] for name in (*read, *(each.name for each in alone))})
        place = {number: place for place, number in enumerate(columns)}
        layout = "".join("i" if v in place else "4x" for v in range(len(numbers)))
        self._columns, self._codes_of = columns, Struct(f"={CODES}x{layout}").unpack_from
        self._own = {numbers[name]: own[name] for name in read}
        self._read = [(place[number], column) for number, column in self._own.items()]
        self._alone = [(place[numbers[each.name]], numbers[each.name], each) for each in alone]
        # Whether some of its numbers derive from the past, so that the event's own lack them.
        self.reads_past = any(network[k].past and not network[k].discrete for k in read)
        self._stream = lru_cache(_STREAMS)(self._new_stream)
        self._known = lru_cache(_KNOWN)(lambda codes, first: self._of_codes(codes, {}, first))
        structure, shown = self._network.structure, set(self._own.values())
        usual = shown & structure.inner - structure.usually_hidden
        patterns = tuple(
            max(pattern, ObservationPattern.SOMETIMES) if v in shown else ObservationPattern.NEVER
            for v, pattern in enumerate(choose_patterns(structure, dict.fromkeys(usual, USUALLY)))
        )
        self._form = None
        if own:
            self._form = BeliefFormat(Plan(structure, patterns, _NONE, (), live=True))
            self._blank = array("i", [ABSENT]) * self._form.plan.code_size

    def _new_stream(self, soft: frozenset[int]) -> tuple[Stream, EventLikelihoods]:
        assert self._form
        plan = replace(self._form.plan, soft=soft, biased=self._network.biased)
        stream = Stream(self._form, self._network, plan)
        return stream, EventLikelihoods(stream.parameters)

    def log_likelihood(self, belief: bytes, others: Mapping[int, Any], first: bool) -> float:
        """Of the event that left a belief, but for its waits; and if it is its user's `first`.

        `others` are its values that are not one state.
        """
        if others:
            return self._of_codes(self._codes_of(belief), others, first)
        return self._known(self._codes_of(belief), first)

    def _of_codes(self, codes: tuple[int, ...], others: Mapping[int, Any], first: bool) -> float:
        found = 0.0
        if self._form:
            own, numbers = self._blank[:], self._own
            for place, column in self._read:
                own[column] = codes[place]
            given = {
                numbers[v]: value
                for v, value in others.items()
                if v in numbers and own[numbers[v]] != ABSENT  # or else a pace has thinned it out
            }
            soft = frozenset(v for v in given if own[v] == SOFT) if SOFT in codes else _NONE
            stream, likelihoods = self._stream(soft)
            evidence = likelihoods.row(own, given) if given else b""
            belief = stream.step(own.tobytes(), evidence, 0.0, b"", b"")
            found = float_at(belief, self._form.output_start)[0]
        for place, number, each in self._alone:
            if (code := codes[place]) == SOFT:
                found += float(each.of_soft(others[number]))
            elif code >= 0 and (first or not each.once):
                found += each.logs.item(code)
        return found

    def log_likelihoods(self, codes: np.ndarray, numbers: Mapping[int, np.ndarray]) -> np.ndarray:
        """Of events that show no fact and no soft evidence, as `OnlineFilter.steps` takes them."""
        codes, found = codes[:, self._columns], np.zeros(len(codes))
        numbers = {v: each for v, each in numbers.items() if v in self._own}
        unfinished: list[int] = []
        if self._form and len(codes):
            own = np.full((len(codes), len(self._blank)), ABSENT, np.int32)
            for place, column in self._read:
                own[:, column] = codes[:, place]
            stream, likelihoods = self._stream(_NONE)
            evidence = likelihoods.rows(own, {self._own[v]: each for v, each in numbers.items()})
            beliefs, found = stream.steps(own, evidence, found, np.full(len(own), -1), [])
            if not all(beliefs):
                unfinished = [event for event, belief in enumerate(beliefs) if not belief]
        for place, _, each in self._alone:
            found += each.logs[codes[:, place]]
        for event in unfinished:
            others = {v: each.item(event) for v, each in numbers.items()}
            found[event] = self._of_codes(tuple(codes[event].tolist()), others, False)
        return found
