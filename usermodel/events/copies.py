"""Which copies a value of a `per` key names. A log and a live event share these rules."""

import json
import re
from ast import literal_eval
from contextlib import suppress
from typing import Any
from unicodedata import normalize

import numpy as np

from usermodel.errors import LogError, quote
from usermodel.events.values import as_python, is_empty, state_of, text_of
from usermodel.model.limits import MAX_NAMED
from usermodel.model.names import FLAGS
from usermodel.model.variable import Variable

# A member of a list or an array as Python prints it, which is how pandas writes one to a CSV file.
_PRINTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|-?\d+(?:\.\d*)?|None|nan"""
_PRINTED_LIST = re.compile(rf"\s*\[\s*(?:{_PRINTED})(?:[,\s]+(?:{_PRINTED}))*\s*\]\s*")
_WHOLE = re.compile(r"-?\d+\.0")


def listed(value: Any) -> list[Any] | None:
    """The members of a list, or of its text in JSON or as Python prints it; else None."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        with suppress(ValueError, RecursionError):
            return list(json.loads(value))
        if _PRINTED_LIST.fullmatch(value):
            with suppress(ValueError, SyntaxError):
                return [literal_eval(m) for m in re.findall(_PRINTED, value) if m != "nan"]
    if isinstance(value, np.ndarray):
        return list(value) if value.ndim else [value.item()]
    return list(value) if isinstance(value, list | tuple | set) else None


def members_of(key: Variable, value: Any) -> list[Any]:
    """The values that a cell gives for a key. A state that looks like a list is one value."""
    is_state = isinstance(value, str) and value in key.names.exact
    members = None if is_state else listed(value)
    return [value] if members is None else members


def copies_named(key: Variable, value: Any, approximate: bool) -> list[str]:
    """Each copy's name, which is its state or else its text. Their order is not the list's."""
    names = {name_of(key, each) for each in members_of(key, value)} - {""}
    if len(names) > 1 and not approximate:
        raise LogError(
            f"{quote(key.name)} names several copies at once, which cannot be exact. Add "
            "`approximate: true` to the network, or give each event one value."
        )
    if len(names) > MAX_NAMED:
        raise LogError(
            f"{quote(key.name)} names {len(names):,} copies, and the limit is {MAX_NAMED}."
        )
    return sorted(names)


def name_of(key: Variable, value: Any) -> str:
    """The state of an input that one value spells, or else its text, which may be empty."""
    if isinstance(value, dict | list | tuple | set | np.ndarray):
        raise LogError(f"{quote(key.name)} takes a value or a list of values, not {quote(value)}.")
    if is_empty(value):
        return ""
    value = as_python(value)
    if key.states and (state := state_of(key, value)) >= 0:
        return key.states[state]
    text = normalize("NFKC", text_of(value)).strip()
    if text.casefold() in FLAGS[1]:  # a flag or a number is the same, whoever wrote it as text
        return text.casefold()
    return text.removesuffix(".0") if _WHOLE.fullmatch(text) else text
