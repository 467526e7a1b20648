"""A draft that predicts one column, built on a ready network."""

from collections.abc import Mapping
from typing import Any

from usermodel.loading import ready_networks
from usermodel.model.file.yaml_file import read_yaml
from usermodel.offline.drafting.column_use import ColumnUse
from usermodel.offline.drafting.text import Namer, as_yaml, column_lines

_MOST_ACTIONS = 500  # beyond which a column is a catalogue
_MOST_OUTCOMES = 12  # values of a column, such as a mark, that follows from the rest of its row
_NAMING = ("of", "recent", "repeats", "same", "near", "two_steps", "effects", "mixture", "gates")

_FOR_NUMBERS: dict[str, Any] = {
    "last": {"role": "input", "derive": {"lag": 1, "of": "action", "over": "user"}},
    "second_last": {"role": "input", "derive": {"lag": 2, "of": "action", "over": "user"}},
    "third_last": {"role": "input", "derive": {"lag": 3, "of": "action", "over": "user"}},
    "action": {"effects": ["last", "second_last", "third_last"]},
}
_RECORD = {"role": "input", "derive": {"recent": "action", "keep": 0.9, "over": "user"}}


def prediction_lines(
    column: str, use: ColumnUse, acts: bool, uses: Mapping[str, ColumnUse]
) -> list[str]:
    """The draft's `target` and `variables`. `acts` says that the column is the log's action.

    The other columns of an action's row mostly describe it, so only their past is used. Those of an
    outcome's row are taken to be known before it.
    """
    outcome = not acts and use.size <= _MOST_OUTCOMES
    template = _template(use, outcome)
    named = Namer()
    names = {"action": named(column)}
    columns = {other: named(other) for other in uses}
    names |= {name: named(name) for name in template if name != "action"}
    inputs = {names[name]: _renamed(keys, names) for name, keys in template.items()}
    target = inputs.pop(names["action"])
    lines = [f"  {as_yaml(name)}: {as_yaml(keys)}" for name, keys in inputs.items()]
    for other, name in columns.items():
        own = uses[other]
        if own.keys is not None and "mixture" in target:
            own = ColumnUse(None, "a catalogue is predicted from its own past")
        elif own.words and not outcome:
            own = ColumnUse(None, "it comes with the action, and words have no lag")
        lines += column_lines(other, name, "input", own)
        if own.keys is None:
            continue
        if not outcome:
            derive, name = {"lag": 1, "of": name}, named(f"{name}_before")
            lines.append(f"  {as_yaml(name)}: {as_yaml({'role': 'input', 'derive': derive})}")
        target["effects"].append(name)
    key = "mixture" if "mixture" in target else "effects"
    advice = "Delete any input that is not known before it" if outcome else "Only the past is used"
    return [
        f"target: {as_yaml(names['action'])}  # {advice}.",
        "variables:",
        *column_lines(column, names["action"], "action", use),
        f"    {key}:",
        *(f"      - {as_yaml(term)}" for term in target[key]),
        *([f"    gates: {as_yaml(target['gates'])}"] if "gates" in target else []),
        *lines,
    ]


def _template(use: ColumnUse, outcome: bool) -> dict[str, Any]:
    """The variables of a network that predicts `action`."""
    if "kind" in (use.keys or {}):
        return _FOR_NUMBERS
    ready = ready_networks()["next_item" if use.size > _MOST_ACTIONS else "next_action"]
    variables = dict(read_yaml(ready)["variables"])
    if outcome:
        variables["record"] = _RECORD
        variables["action"]["effects"].append("record")
    return variables


def _renamed(value: Any, names: Mapping[str, str], naming: bool = False) -> Any:
    if isinstance(value, Mapping):
        return {key: _renamed(each, names, key in _NAMING) for key, each in value.items()}
    if isinstance(value, list):
        return [_renamed(each, names, naming) for each in value]
    return names[value] if naming else value
