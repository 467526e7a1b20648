"""Pictures of networks, beliefs and fits. Each plot takes and returns matplotlib axes."""

from importlib import import_module
from typing import Any

# Each is imported on first use, since the report and the tables need no matplotlib.
_HOMES = {
    "plot_network": "graph",
    "plot_table": "tables",
    "plot_top": "tables",
    "top_values": "tables",
    "plot_timeline": "timeline",
    "plot_why": "timeline",
    "plot_curve": "fits",
    "plot_confusion": "fits",
    "plot_calibration": "fits",
    "plot_contexts": "contexts",
    "plot_evolution": "contexts",
    "WhatIf": "what_if",
    "browse": "browsing",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'usermodel.views' has no attribute {name!r}")
    return getattr(import_module(f"usermodel.views.{_HOMES[name]}"), name)
