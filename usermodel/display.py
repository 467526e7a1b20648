"""The hook by which a result shows itself in a notebook: the one import that points upward."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def shown_by(function: str) -> Callable[[Any], str]:
    """A `_repr_html_` method that calls this function of `views.notebook`."""

    def _repr_html_(self: Any) -> str:
        return str(getattr(import_module("usermodel.views.notebook"), function)(self))

    return _repr_html_
