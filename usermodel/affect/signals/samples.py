"""Signals in the forms that people hold them, as samples by recording and name."""

from collections.abc import Callable, Iterator, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from usermodel.affect.signals import e4
from usermodel.affect.signals.clock import Clock, microseconds
from usermodel.affect.signals.tables import Owner, groups, owner_columns, table_of, unread
from usermodel.errors import LogError, listing, quote
from usermodel.events.columns.numbers import read_numbers
from usermodel.events.log import Log
from usermodel.events.source import is_path
from usermodel.events.usual_names import usual
from usermodel.events.values import text_of

_NAME_COLUMNS = ("signal", "channel", "sensor", "variable", "name")  # of a long table
_PLAIN_COLUMNS = {"value", "values", "x", "y", "z", "0", "1", "2"}  # these name no signal
_LONGEST_BEAT = 10  # in seconds: a larger interval is in milliseconds


class Samples(NamedTuple):
    times: np.ndarray  # microseconds
    values: np.ndarray

    @classmethod
    def joined(cls, pieces: "list[Samples]") -> "Samples":
        """The finite samples of some pieces, in order of time."""
        times, values = map(np.concatenate, zip(*pieces, strict=True))
        if not (finite := np.isfinite(values)).all():
            times, values = times[finite], values[finite]
        if (times[1:] < times[:-1]).any():
            order = np.argsort(times, kind="stable")
            times, values = times[order], values[order]
        return cls(times, values)


Piece = tuple[Owner, str, Samples]  # with its signal's name


def beat_seconds(intervals: np.ndarray) -> np.ndarray:
    return np.where(intervals > _LONGEST_BEAT, intervals / 1000, intervals)


class SignalReader:
    """With `live`, every piece must say when it starts, since 0 would be right only once."""

    def __init__(self, clock: Clock, is_beats: Callable[[str], bool], live: bool = False) -> None:
        self.clock, self.is_beats, self.live = clock, is_beats, live
        self.labelled: list[tuple[Owner, Log]] = []  # the tables that have a `label` column

    def pieces(self, signals: Any, owner: Owner) -> Iterator[Piece]:
        if is_path(signals) and e4.is_export(signals):
            people = e4.read_e4(signals)
            signals = next(iter(people.values())) if owner and len(people) == 1 else people
        if not isinstance(signals, Mapping):
            yield from self._table(table_of(signals, self.clock.keys), None, owner)
            return
        if self.clock.keys.time in signals:  # columns of one table
            yield from self._table(Log(pd.DataFrame(signals)), None, owner)
            return
        self._refuse_people_as_signals(signals)
        for key, each in signals.items():
            if isinstance(each, Mapping) or (is_path(each) and e4.is_export(each)):
                if "sequence" in owner:
                    raise LogError("Signals nest by person, then by sequence, and no deeper.")
                yield from self.pieces(each, owner | {"sequence" if owner else "context": key})
            elif isinstance(each, tuple | list | np.ndarray):
                yield from self._array(each, text_of(key), owner)
            else:
                yield from self._table(table_of(each, self.clock.keys), text_of(key), owner)

    def _refuse_people_as_signals(self, signals: Mapping[Any, Any]) -> None:
        if len(signals) < 2 or not all(hasattr(each, "columns") for each in signals.values()):
            return
        logs = [table_of(each, self.clock.keys) for each in signals.values()]
        first, *others = ({name.lower() for name in self._signal_columns(log)} for log in logs)
        if first - _PLAIN_COLUMNS and all(first == other for other in others):
            raise LogError(
                f"{listing(signals)} have the same columns, so they could be people or sensors. "
                "For people, give pd.concat(signals, names=['context']). For sensors, give their "
                "columns different names."
            )

    def _signal_columns(self, log: Log) -> list[str]:
        keys = self.clock.keys
        taken = {log.find(keys.time), log.find("label"), *owner_columns(log, keys).values()}
        return [c for c in log.columns if c not in taken and not c.startswith(("(col", "Unnamed:"))]

    def _table(self, log: Log, name: str | None, owner: Owner) -> Iterator[Piece]:
        keys, source = self.clock.keys, quote(name) if name else "the signals"
        if not (time := log.find(keys.time)):
            if alike := usual("time", log.columns):
                raise unread(log, "time", alike[0])
            raise LogError(
                f"There are no times for {source}. Give a `time` column, an index of times, or "
                "(values, rate)."
            )
        times, owners = self.clock.column(log, time, source), owner_columns(log, keys)
        if log.find("label"):
            self.labelled.append((owner, log))
        value, names = log.find("value"), next(filter(None, map(log.find, _NAME_COLUMNS)), None)
        if value and names:
            values = read_numbers(log, value, keys.decimal)
            for own, rows in groups(log, owners | {"signal": names}):
                signal = "_".join(filter(None, (name, text_of(own.pop("signal")))))
                yield owner | own, signal, Samples(times[rows], values[rows])
            return
        columns, parts = self._signal_columns(log), list(groups(log, owners))
        for column in columns:
            values = read_numbers(log, column, keys.decimal)
            signal = column.strip()
            if name:
                signal = name if len(columns) == 1 else f"{name}_{signal}"
            for own, rows in parts:
                yield owner | own, signal, Samples(times[rows], values[rows])

    def _array(self, given: Any, name: str, owner: Owner) -> Iterator[Piece]:
        rated = isinstance(given, tuple) and len(given) in (2, 3) and np.ndim(given[0]) > 0
        raw, rate, *start = given if rated else (given, None)
        if self.live and not start:
            raise LogError(f"{quote(name)} has no times. Give (values, rate, start), or a Series.")
        try:
            values = np.asarray(raw, float)
        except (TypeError, ValueError) as error:
            raise LogError(f"{quote(name)} must hold numbers: {error}.") from None
        if not rated and self.is_beats(name) and values.ndim == 1:
            if not (np.isfinite(values) & (values > 0)).all():
                raise LogError(f"{quote(name)} lacks some intervals. Give each beat its time.")
            seconds = np.cumsum(beat_seconds(values))
        elif isinstance(rate, Real) and 0 < float(rate) < np.inf:
            seconds = np.arange(len(values)) / float(rate)
        else:
            raise LogError(f"{quote(name)} needs its samples a second. Give (values, rate).")
        if values.ndim > 2 or (values.ndim == 2 and values.shape[1] > max(len(values), 256)):
            raise LogError(f"{quote(name)} has the shape {values.shape}. Give (sample, channel).")
        times = self.clock.moment(start[0] if start else 0, quote(name)) + microseconds(seconds)
        channels = values.T if values.ndim == 2 else [values]
        for column, channel in zip(
            getattr(raw, "columns", range(len(channels))), channels, strict=True
        ):
            yield owner, name if len(channels) == 1 else f"{name}_{column}", Samples(times, channel)
