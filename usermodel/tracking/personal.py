"""Observation probabilities that are tuned to one person, as a patch on the shared network."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from hashlib import blake2b
from typing import Any

import numpy as np

from usermodel.argument_types import AdaptationMethod
from usermodel.engine import Copy, Moment, damaged
from usermodel.errors import UserModelError
from usermodel.events.rows.encode import raw
from usermodel.events.time_units import in_unit
from usermodel.events.values import text_of
from usermodel.model.network import Network
from usermodel.model.variable import Variable
from usermodel.tracking.event_filter import EventFilter
from usermodel.tracking.offsets import offsets_of, with_offsets

_READY = 512  # people whose tuned networks are kept ready to run
_MOST_WEIGHTS = 2**25  # in all of those, as each has its own copy of the effects that it tunes


def read_patch(patch: bytes) -> dict[str, Any]:
    try:
        return {name: dict(keys) for name, keys in json.loads(patch or "{}").items()}
    except (ValueError, TypeError, AttributeError):
        raise damaged() from None


class Personal:
    """Makes patches on one network, and runs them.

    A variable's patch applies only while it and its parents mean what they did.
    """

    def __init__(self, shared: EventFilter) -> None:
        self.shared, self.network = shared, shared.network
        variables = self.network.variables.values()
        weights = sum(len(each.coefficients.weights) for each in variables if each.coefficients)
        self.live = lru_cache(min(_READY, 1 + _MOST_WEIGHTS // max(weights, 1)))(self._patched)

    def _meaning(self, name: str) -> str:
        variable, meanings = self.network[name], self.shared.meanings
        parents = [(parent, meanings[self.network.numbers[parent]]) for parent in variable.parents]
        own = [variable.kind, variable.states, variable.vocabulary, variable.lineage]
        own += ["effects"] * bool(variable.effects) + ["mixture"] * bool(variable.mixture)
        own += ["input"] * variable.is_input
        return blake2b(json.dumps([own, parents]).encode(), digest_size=8).hexdigest()

    def patch(self, tuned: Network) -> bytes:
        changes: dict[str, Any] = {}
        for name, new in tuned.variables.items():
            if new is not self.network[name]:
                leaf: dict[str, Any] = (
                    {"offsets": offsets_of(new, self.network[name], self.network.variables)}
                    if new.effects
                    else {"table": np.asarray(new.table).tolist()}
                )
                leaf |= {"weight": new.weight, "bins": new.bins, "calibrate": new.calibrate}
                changes[name] = ({"bias": new.bias} if new.bias else leaf) | {
                    "of": self._meaning(name)
                }
        return json.dumps(changes).encode() if changes else b""

    def _patched(self, patch: bytes) -> EventFilter:
        network, shared = self.network, self.shared
        variables = [
            _with_keys(network[name], keys, network)
            for name, keys in read_patch(patch).items()
            if name in network and keys.pop("of", None) == self._meaning(name)
        ]
        patched = network.with_variables(variables)
        if patched.structure != network.structure:
            return shared
        return EventFilter(patched, shared.lock, shared.migrations, like=shared)

    def tune(
        self, frame: Any, history: Sequence[Moment], method: AdaptationMethod, seed: int
    ) -> Network:
        """The network with its leaves adapted to a frame, or else to a history."""
        from usermodel.events.log import Log, reading_for
        from usermodel.learning.adaptation.adapt import adapt, is_shown

        network, log = (
            self.network,
            Log.of(self._table(history) if frame is None else frame, reading_for(self.network)),
        )
        reading = network.with_log(
            unit=(network.log.unit or "s") if frame is None else None,
            session=None if log.find(network.log.session) else log.find("sequence"),
        )

        def shown(variable: Variable) -> bool:
            return is_shown(
                variable, network, lambda each: bool(log.find(each.column or each.name))
            )

        families = zip(network.variables.values(), network.structure.families, strict=True)
        leaves = [
            variable
            for variable, family in families
            if family.leaf and not family.input and shown(variable)
            if {"table", "effects"}.isdisjoint(variable.fixed)
        ]
        # Mixtures are named only if they are all that there is, for `adapt` to say why not.
        names = [each.name for each in [each for each in leaves if not each.mixture] or leaves]
        return replace(adapt(reading, log, names, method=method, seed=seed), log=network.log)

    def _table(self, history: Sequence[Moment]) -> Any:
        """Kept events as a log. What was told goes with the event before it, if of its copies."""
        import pyarrow as pa

        network, rows = self.network, list[dict[str, str]]()
        named: tuple[Copy, ...] = ()
        for moment in history:
            values = {k: raw(v) for k, v in moment.values.items() if not isinstance(v, dict)}
            row = {network[k].column or k: text_of(v) for k, v in values.items()}
            if moment.told and rows and moment.named == named:
                rows[-1] |= row
            elif not moment.told:
                keys, named = network.log, moment.named
                time = in_unit(moment.time, keys.unit)
                keyed = {keys.users[0]: "user", keys.session: moment.label, keys.time: repr(time)}
                rows.append(row | keyed | ({keys.id: ""} if keys.id else {}))
        if not rows:
            raise UserModelError("No events of this user are kept to adapt to. Give a frame.")
        names = dict.fromkeys(name for row in rows for name in row)
        clocks = [each.name for each in network.variables.values() if each.derive == "time"]
        timed = any(each.needs_time for each in network.variables.values())
        if clocks and not timed and not any(row.get(clocks[0]) for row in rows):
            del names[network.log.time]  # the events stated none, so they have no pace
        return pa.table(
            {name: pa.array([row.get(name) for row in rows], pa.string()) for name in names}
        )


def _with_keys(variable: Variable, keys: dict[str, Any], network: Network) -> Variable:
    """The variable with a stored patch, whose arrays must have the shapes that kernels expect."""
    try:
        if "bias" in keys:
            bias = np.array(keys["bias"], float).reshape(variable.size)
            return replace(variable, bias=tuple(bias.tolist()))
        if variable.effects:
            variable = with_offsets(variable, keys["offsets"], network.variables)
        else:
            shape = np.shape(np.asarray(variable.table))
            variable = replace(variable, table=np.array(keys["table"], float).reshape(shape))
        bins = keys["bins"] and tuple(map(float, keys["bins"]))
        if len(bins or ()) != np.size(np.asarray(variable.bins or ())):
            raise damaged()
        calibrate = keys["calibrate"] if bins else None
        return replace(variable, weight=float(keys["weight"]), bins=bins, calibrate=calibrate)
    except (ValueError, TypeError, KeyError):
        raise damaged() from None
