"""Recognisers of affect and arousal that adapt to a new context from a few labels."""

from typing import TYPE_CHECKING

from usermodel.affect.join import join
from usermodel.affect.model import AffectModel
from usermodel.affect.ratings.model import RatingsModel
from usermodel.lazy import lazily

if TYPE_CHECKING:
    from usermodel.affect.evaluation import evaluate as evaluate
    from usermodel.affect.held_out_scores import Evaluation as Evaluation
    from usermodel.affect.signals.e4 import read_e4 as read_e4
    from usermodel.affect.signals.e4 import read_e4_tags as read_e4_tags
    from usermodel.affect.signals.live import LiveWindows as LiveWindows
    from usermodel.affect.signals.recorded import windows as windows

# These are imported on first use, since a host that only tracks needs no pandas.
_HOMES = {
    "Evaluation": "held_out_scores",
    "LiveWindows": "signals.live",
    "evaluate": "evaluation",
    "read_e4": "signals.e4",
    "read_e4_tags": "signals.e4",
    "windows": "signals.recorded",
}
__all__ = ["AffectModel", "RatingsModel", "join", *_HOMES]
__getattr__, __dir__ = lazily(__name__, _HOMES)
