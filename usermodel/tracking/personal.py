"""Observation probabilities that are tuned to one person, as a patch on the shared network."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from hashlib import blake2b
from typing import Any

import numpy as np

from usermodel.errors import UserModelError
from usermodel.events.clock import in_unit
from usermodel.events.coding import raw
from usermodel.events.values import text_of
from usermodel.model.network import Network
from usermodel.tracking.live import Live
from usermodel.tracking.person import Moment

_READY = 512  # people whose tuned networks are kept ready to run


class Personal:
    """Makes patches on one network, and runs them.

    A variable's patch applies only while it and its parents mean what they did.
    """

    def __init__(self, shared: Live) -> None:
        self.shared, self.network = shared, shared.network
        self.live = lru_cache(_READY)(self._patched)

    def _meaning(self, name: str) -> str:
        variable, meanings = self.network[name], self.shared.layouts[0].meanings
        parents = [(parent, meanings[self.network.numbers[parent]]) for parent in variable.parents]
        own = [variable.kind, variable.states, variable.vocabulary, variable.lineage]
        return blake2b(json.dumps([own, parents]).encode(), digest_size=8).hexdigest()

    def patch(self, tuned: Network) -> bytes:
        changes: dict[str, Any] = {}
        for name, new in tuned.variables.items():
            if new is not self.network[name]:
                leaf = {"table": np.asarray(new.table).tolist(), "weight": new.weight}
                leaf |= {"bins": new.bins, "calibrate": new.calibrate}
                changes[name] = ({"bias": new.bias} if new.bias else leaf) | {
                    "of": self._meaning(name)
                }
        return json.dumps(changes).encode() if changes else b""

    def _patched(self, patch: bytes) -> Live:
        variables, network = [], self.network
        for name, keys in json.loads(patch).items():
            if name in network and keys.pop("of") == self._meaning(name):
                fields: dict[str, Any] = {
                    k: tuple(v) if isinstance(v, list) else v for k, v in keys.items()
                }
                fields |= {"table": np.array(keys["table"], float)} if "table" in keys else {}
                variables.append(replace(network[name], **fields))
        patched = network.with_variables(variables)
        if patched.structure != network.structure:
            return self.shared
        return Live(patched, self.shared.lock, self.shared.carrier, self.shared.layouts)

    def tune(self, frame: Any, history: Sequence[Moment], method: str, seed: int) -> Network:
        """The network with its leaves adapted to a frame, or else to a history."""
        from usermodel.events.log import Log, reading_for
        from usermodel.learning.adapting import adapt

        network, log = (
            self.network,
            Log.of(self._table(history) if frame is None else frame, reading_for(self.network)),
        )
        reading = network.with_log(
            session=None if log.find(network.log.session) else log.find("sequence")
        )
        leaves = [
            variable.name
            for variable, family in zip(
                network.variables.values(), network.structure.families, strict=True
            )
            if family.leaf and not variable.fixed and log.find(variable.column or variable.name)
        ]
        return replace(adapt(reading, log, leaves, method=method, seed=seed), log=network.log)

    def _table(self, history: Sequence[Moment]) -> Any:
        """Kept events as a log. What was told goes with the event before it."""
        import pyarrow as pa

        network, rows = self.network, list[dict[str, str]]()
        for moment in history:
            values = {k: raw(v) for k, v in moment.values.items() if not isinstance(v, dict)}
            row = {network[k].column or k: text_of(v) for k, v in values.items()}
            if moment.told and rows:
                rows[-1] |= row
            elif not moment.told:
                keys = network.log
                time = in_unit(moment.time, keys.unit)
                keyed = {keys.users[0]: "user", keys.session: moment.label, keys.time: repr(time)}
                rows.append(row | keyed | ({keys.id: ""} if keys.id else {}))
        if not rows:
            raise UserModelError("No events of this user are kept to adapt to. Give a frame.")
        names = dict.fromkeys(name for row in rows for name in row)
        return pa.table(
            {name: pa.array([row.get(name) for row in rows], pa.string()) for name in names}
        )
