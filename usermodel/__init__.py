"""Exact, fast inference of a person's goal, profile and context from their actions."""

from typing import TYPE_CHECKING

from usermodel.errors import (
    ImpossibleEventError,
    LogError,
    NetworkError,
    StoreError,
    TooLargeError,
    UserModelError,
)
from usermodel.lazy import lazily

if TYPE_CHECKING:
    from usermodel.events.encoders.fetching import fetch_encoders as fetch_encoders
    from usermodel.events.values import LogWarning as LogWarning
    from usermodel.learning.adaptation.adapt import adapt as adapt
    from usermodel.learning.fit import fit as fit
    from usermodel.learning.structure_search import suggest_arcs as suggest_arcs
    from usermodel.loading import load as load
    from usermodel.model.network import Network as Network
    from usermodel.offline.check import check as check
    from usermodel.offline.diagnostics.diagnose import Diagnosis as Diagnosis
    from usermodel.offline.diagnostics.diagnose import diagnose as diagnose
    from usermodel.offline.drafting.draft import draft as draft
    from usermodel.offline.evaluation.approximation import (
        approximation_error as approximation_error,
    )
    from usermodel.offline.evaluation.compare import compare as compare
    from usermodel.offline.evaluation.evaluate import evaluate as evaluate
    from usermodel.offline.evaluation.state_count import choose_states as choose_states
    from usermodel.offline.labelling import suggest_labels as suggest_labels
    from usermodel.offline.replay import replay as replay
    from usermodel.offline.simulate import simulate as simulate
    from usermodel.results.belief import Belief as Belief
    from usermodel.results.comparison import Comparison as Comparison
    from usermodel.results.findings import Findings as Findings
    from usermodel.results.scores import Scores as Scores
    from usermodel.tracking.stores.copying import copy_store as copy_store
    from usermodel.tracking.tracker import Tracker as Tracker
    from usermodel.views.replay_report import report as report

__version__ = "0.1.0"

# Each name is imported on first use, so that a host pays only for what it calls.
_HOMES = {
    "Belief": "results.belief",
    "Comparison": "results.comparison",
    "Findings": "results.findings",
    "LogWarning": "events.values",
    "Network": "model.network",
    "Scores": "results.scores",
    "Tracker": "tracking.tracker",
    "adapt": "learning.adaptation.adapt",
    "approximation_error": "offline.evaluation.approximation",
    "check": "offline.check",
    "choose_states": "offline.evaluation.state_count",
    "compare": "offline.evaluation.compare",
    "report": "views.replay_report",
    "suggest_arcs": "learning.structure_search",
    "copy_store": "tracking.stores.copying",
    "Diagnosis": "offline.diagnostics.diagnose",
    "diagnose": "offline.diagnostics.diagnose",
    "draft": "offline.drafting.draft",
    "evaluate": "offline.evaluation.evaluate",
    "fetch_encoders": "events.encoders.fetching",
    "suggest_labels": "offline.labelling",
    "fit": "learning.fit",
    "load": "loading",
    "replay": "offline.replay",
    "simulate": "offline.simulate",
}
__all__ = [
    "ImpossibleEventError",
    "LogError",
    "NetworkError",
    "StoreError",
    "TooLargeError",
    "UserModelError",
]
__all__ += list(_HOMES)


if not TYPE_CHECKING:  # a type checker that saw this would accept any misspelt name
    __getattr__, __dir__ = lazily(__name__, _HOMES)
