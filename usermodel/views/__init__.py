"""Pictures of networks, beliefs and fits. Each plot takes and returns matplotlib axes."""

from typing import TYPE_CHECKING

from usermodel.lazy import lazily

if TYPE_CHECKING:
    from usermodel.views.affect import plot_people as plot_people
    from usermodel.views.contexts import plot_contexts as plot_contexts
    from usermodel.views.contexts import plot_evolution as plot_evolution
    from usermodel.views.effects import plot_effects as plot_effects
    from usermodel.views.fits import plot_calibration as plot_calibration
    from usermodel.views.fits import plot_confusion as plot_confusion
    from usermodel.views.fits import plot_curve as plot_curve
    from usermodel.views.graph import plot_network as plot_network
    from usermodel.views.mastery import plot_mastery as plot_mastery
    from usermodel.views.search_widget import browse as browse
    from usermodel.views.tables import plot_table as plot_table
    from usermodel.views.tables import plot_top as plot_top
    from usermodel.views.tables import top_values as top_values
    from usermodel.views.timeline import plot_timeline as plot_timeline
    from usermodel.views.timeline import plot_why as plot_why
    from usermodel.views.what_if import WhatIf as WhatIf

# Each is imported on first use, since the report and the tables need no matplotlib.
_HOMES = {
    "plot_network": "graph",
    "plot_table": "tables",
    "plot_effects": "effects",
    "plot_top": "tables",
    "top_values": "tables",
    "plot_timeline": "timeline",
    "plot_mastery": "mastery",
    "plot_why": "timeline",
    "plot_curve": "fits",
    "plot_confusion": "fits",
    "plot_calibration": "fits",
    "plot_contexts": "contexts",
    "plot_evolution": "contexts",
    "plot_people": "affect",
    "WhatIf": "what_if",
    "browse": "search_widget",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = lazily(__name__, _HOMES)
