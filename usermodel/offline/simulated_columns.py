"""A simulated log's columns: inputs drawn from what `fit` saved, states, and what is derived."""

import json
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from usermodel.engine import Evidence, derived_chunks
from usermodel.model.kinds import leaf_kind
from usermodel.model.network import Network
from usermodel.model.variable import Variable


def draw_input(variable: Variable, count: int, random: np.random.Generator) -> Any:
    """Independent values, as a log would hold them. An input that knows no values is empty."""
    if variable.kind in ("number", "vector"):
        shape = count, max(len(variable.centre), 1)
        numbers = random.normal(variable.centre or 0.0, variable.spread or 1.0, shape)
        if variable.kind == "number":
            return numbers[:, 0].clip(*variable.range or (-np.inf, np.inf))
        if variable.centre:
            return pa.FixedSizeListArray.from_arrays(numbers.ravel(), shape[1])
    if not (levels := variable.levels) or isinstance(variable.bins, int):
        return pa.nulls(count, pa.large_string())
    shares = np.full(len(levels), 1 / len(levels)) if variable.shares is None else variable.shares
    if not variable.discrete:
        with_row = replace(variable, table=shares)
        return leaf_kind(variable.kind).sample(with_row, np.zeros(count, np.int64), random)
    return state_column(variable, random.choice(len(levels), count, p=shares), random)


def state_column(variable: Variable, states: np.ndarray, random: np.random.Generator) -> Any:
    """The states' names, or numbers within their bins."""
    if variable.bins is None:
        return _names(variable, states)
    edges = np.asarray(variable.bins).clip(-1e300, 1e300)  # so that their differences are finite
    low, high = variable.range or (-np.inf, np.inf)
    width = np.diff(edges).mean() if len(edges) > 1 else max(abs(edges[0]), 1)
    lowest = max(edges[0] - width, low, 0 if edges[0] > 0 else -np.inf)
    bounds = np.minimum([lowest, *edges, edges[-1] + width, np.nan], high)
    return bounds[states] + (bounds[states + 1] - bounds[states]) * random.random(len(states))


def _names(variable: Variable, states: np.ndarray) -> pa.Array:
    return pa.array(variable.states or (), pa.large_string()).take(
        pa.array(states, mask=states < 0)
    )


def derived_columns(network: Network, evidence: Evidence) -> dict[str, Any]:
    """What derives from the past, and the inputs that derive from the time."""
    shown = [v for v in network.variables.values() if v.past or (v.derive and v.is_input)]
    # A drawn event carries every variable, so no rule passes over it.
    network = network.with_variables(
        replace(each, past=each.past._replace(steps_on=())) for each in shown if each.past
    )
    parts: dict[str, list[pa.Array]] = {variable.name: [] for variable in shown}
    orders = []
    for rows, chunk in derived_chunks(network, evidence):
        orders.append(rows)
        for variable in shown:
            parts[variable.name].append(_as_column(variable, chunk.values[variable.name]))
    places = np.argsort(np.concatenate(orders))
    return {name: pa.concat_arrays(each).take(places) for name, each in parts.items()}


def _as_column(variable: Variable, values: Any) -> pa.Array:
    """Fading counts become JSON text, such as {"menu": 1.8, "type": 0.64}."""
    if variable.kind != "recent":
        return _names(variable, values) if variable.discrete else pa.array(np.array(values))
    lengths, levels, counts = variable.value_type.as_bags(variable, values)
    keys = pa.array([json.dumps(each, ensure_ascii=False) for each in variable.levels], pa.string())
    entries = pc.binary_join_element_wise(keys.take(levels), pa.array(counts).cast("string"), ": ")
    bags = pa.LargeListArray.from_arrays(np.append(0, np.cumsum(lengths)), entries)
    return pc.binary_join_element_wise("{", pc.binary_join(bags, ", "), "}", "")
