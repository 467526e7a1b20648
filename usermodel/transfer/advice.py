"""Which way of adapting suits a task.

The traits are Table 1, and the rules section 5, of "Lightweight Adaptation of Classifiers to Users
and Contexts: Trends of the Emerging Domain". The points that turn them into a ranking are ours.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, get_args

from usermodel.errors import check_choice

TRAITS = (
    *("dissimilar contexts", "many problems", "lightest", "few assumptions"),
    *("trains classifiers", "trains selection"),
    *("uses context", "uses other rows", "uses other models", "uses unlabelled rows"),
)
_MARKS = {"X": "yes", "A": "depends", "M": "multiclass only", "U": "preferences only", "-": "no"}
_TABLE = """
XXAAXXA--- transfer.WeightedEnsemble    Contextual weighting
X---AAA--A Belief                       Optimising a utility function
X--XX----A transfer.TunedModel          Tuning classifiers for small data
XX-XX----X transfer.CascadedTraining    Cascaded training
XMXX-X---A transfer.ConceptRelations    Relations between classifiers' outputs
XX-XXX-AX- transfer.EvolvedParameters   Evolving parameters
AX-AX--AX- transfer.GradientSteps       Gradient descent on parameters
A--XX--AXA transfer.AdaptiveSVC         Shifting a decision boundary
XXX-XX-AX- adapt                        Adapting only selected parameters
-X--XX-XA- transfer.ErrorWeighting      Error weighting
A---X---X- transfer.CrossDomainSVC      Model parameters as training data
XUXXX--X-A recommend.PreferenceTransfer Vector modification
XUAAX--AAA recommend.PreferenceTransfer Modifying a similarity measure
XUA-XXAA-A -                            Combining cues from other contexts
X-XX-X---A transfer.WeightedEnsemble    Factor ensembles
XX-XX----A transfer.DiversityEnsemble   Diversity-based ensembles
-XXX-X--X- transfer.BoostedPool         A pool of other contexts' classifiers
--X--XX-X- recommend.Recommender        Ensembles of generalisers
XXXX-XAXAA transfer.Adapter             Knowledge transfer ensembles
XXX--X---- transfer.StackedEnsemble     Stacked ensembles
XXAX-XAA-- transfer.DynamicSelection    Dynamic selection
XX-AX--XAA transfer.SampleSelecting     Sample-selecting ensembles
X---X-XX-A Network                      Context as nodes of a graphical model
X---X-AX-A affect.AffectModel           Earlier states as nodes of a graphical model
XX-XXXXX-A transfer.ContextFeature      Context as an input feature
X-X--XXX-A recommend.Recommender        Contextual similarity in a distance
"""
_COPE_WITH_GAPS = ("transfer.WeightedEnsemble", "Network", "affect.AffectModel", "adapt")
_NARROW = ("Belief", "transfer.ConceptRelations", "recommend.")  # they learn no classifier
Change = Literal["meaning", "availability", "influence", "accuracy"]
CHANGES = get_args(Change)


@dataclass(frozen=True)
class Method:
    """`path` is the dotted name to import, or None for a method that is not implemented."""

    name: str
    path: str | None
    traits: dict[str, str]


@dataclass(frozen=True, repr=False)
class Advice:
    name: str
    path: str
    score: float
    reason: str

    def __repr__(self) -> str:
        return f"{self.name} ({self.path}): {self.reason}"


METHODS = tuple(
    Method(
        name,
        None if path == "-" else f"usermodel.{path}",
        dict(zip(TRAITS, map(_MARKS.__getitem__, marks), strict=True)),
    )
    for marks, path, name in (line.split(maxsplit=2) for line in _TABLE.strip().splitlines())
)


def _points(
    method: Method, changes: set[str], feedback: str, situations: str, time: str
) -> Iterator[tuple[float, str]]:
    has = {k: {"yes": 1.0, "no": 0.0}.get(mark, 0.5) for k, mark in method.traits.items()}
    path, retrains = str(method.path).removeprefix("usermodel."), has["trains classifiers"]
    yield 0.5 * has["many problems"], "suits many kinds of problem"
    yield -3 * path.startswith(_NARROW), "learns no classifier"
    if "meaning" in changes:
        yield 3 * has["dissimilar contexts"], "suits dissimilar contexts"
        yield -2 * (not has["dissimilar contexts"]), "needs similar contexts"
        relearns = retrains or path == "transfer.Adapter"
        yield 2 * bool(relearns), "can relearn what a cue means"
        yield -3 * (path == "transfer.WeightedEnsemble"), "cannot reverse a cue"
    if "availability" in changes:
        yield 3 * (path in _COPE_WITH_GAPS), "takes missing cues without retraining"
    if changes & {"influence", "accuracy"}:
        yield has["trains selection"], "reweighs cues or members"
        yield has["uses other models"] * ("meaning" not in changes), "builds on known models"
    if feedback == "explicit":
        yield has["lightest"], "needs few labels"
        yield has["uses unlabelled rows"], "can use unlabelled rows"
    else:
        yield retrains * (1 - has["uses other rows"]), "can learn from plentiful implicit feedback"
    if situations == "indefinable":
        yield 2 * has["few assumptions"], "assumes little about a new context"
        yield -2 * (has["uses context"] == 1), "needs the context described"
    elif situations == "few":
        yield 1.5 * has["uses context"], "can use the context's description"
    if time == "instant":
        yield 2 * has["lightest"], "is among the lightest"
        yield -2 * retrains, "trains when the context appears"
    elif time == "quick":
        yield has["lightest"], "is among the lightest"
    else:
        yield retrains, "keeps improving with more data"


def advise(
    changes: Change | Iterable[Change] = "influence",
    feedback: Literal["explicit", "implicit"] = "explicit",
    situations: Literal["few", "many", "indefinable"] = "indefinable",
    time: Literal["instant", "quick", "long"] = "quick",
) -> list[Advice]:
    """Rank the ways of adapting by how well they suit a task.

    Parameters
    ----------
    changes
        How the cues are expected to change: in "meaning", "availability", "influence" or
        "accuracy".
    feedback
        Whether labels are "explicit" and few, or "implicit" and plentiful.
    situations
        Whether the contexts are "few", "many", or "indefinable" in advance.
    time
        Whether adapting must be "instant" or "quick", or may take "long".

    Returns
    -------
    list[Advice]
        Each method that can be imported, best first, with its `name`, `path`, `score` and `reason`.

    Raises
    ------
    UserModelError
        If an argument is not one of its choices.

    Examples
    --------
    >>> from usermodel.transfer import advise
    >>> advise("meaning")[0].path
    'usermodel.transfer.Adapter'
    """
    expected: set[str] = {changes} if isinstance(changes, str) else set(changes)
    for change in expected:
        check_choice("a change", change, CHANGES)
    check_choice("feedback", feedback, ("explicit", "implicit"))
    check_choice("situations", situations, ("few", "many", "indefinable"))
    check_choice("time", time, ("instant", "quick", "long"))
    found = []
    for method in (method for method in METHODS if method.path):
        points = sorted(_points(method, expected, feedback, situations, time), reverse=True)
        good = "; ".join([words for score, words in points if score > 0][:3]) or "is possible"
        bad = "".join(f" But it {words}." for score, words in points if score < 0)
        total = sum(score for score, _ in points)
        found.append(Advice(method.name, str(method.path), total, f"It {good}.{bad}"))
    return sorted(found, key=lambda advice: -advice.score)
