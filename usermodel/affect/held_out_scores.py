"""The scores of an affect model on held-out people, in which each person counts the same."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from usermodel.affect.frame import LABEL
from usermodel.display import shown_by
from usermodel.engine import Judged
from usermodel.model.variable import Variable
from usermodel.results.bootstrap import Estimate, over_users
from usermodel.results.scores import Scores, scores_of
from usermodel.results.tally import Tally, surprise

TITLES = {"error": "error", "macro_f1": "macro-F1", "log_loss": "log-loss", "rmse": "RMSE"}
Score = Callable[[np.ndarray], np.ndarray]
Measure = tuple[Score, dict[str, np.ndarray]]  # with each method's parts (person, ...)


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation:
    """How well an affect model did on held-out people, as `affect.evaluate` found.

    Each score is an `Estimate` with a `value`, and the `low` and `high` of a 95% interval that
    resamples people. `error`, `macro_f1`, `log_loss` and `rmse` give the model's own, or None.

    Attributes
    ----------
    scores
        By method ("model", and each baseline), the scores by name.
    differences
        By baseline, the model's scores less that baseline's, with paired intervals.
    by_person
        A row for each person: the `rows` scored, the most `labels` given, the model's scores, and
        the baselines', such as `logistic_error`.
    predictions
        Each scored `row` of the frame, from 0, with its `context`, its `label`, and what the model
        `predicted`; and for states, each one's probability.
    pooled
        For states, the scores of all those rows together, with their calibration and confusion.
    basis
        How the people were held out, in words.

    Examples
    --------
    >>> from usermodel import affect
    >>> frame = pd.DataFrame({"label": (["calm"] * 15 + ["tense"] * 15) * 4})
    >>> frame["context"] = ["ann"] * 60 + ["bob"] * 60
    >>> frame["voice"] = frame["label"].map({"calm": "soft", "tense": "loud"})
    >>> list(affect.evaluate(frame, labels=5).by_person.index)
    ['ann', 'bob']
    """

    scores: dict[str, dict[str, Estimate]]
    differences: dict[str, dict[str, Estimate]]
    by_person: pd.DataFrame
    predictions: pd.DataFrame
    pooled: Scores | None
    basis: str

    @property
    def error(self) -> Estimate | None:
        """The share of a person's rows whose likeliest state is wrong, averaged over people."""
        return self.scores["model"].get("error")

    @property
    def macro_f1(self) -> Estimate | None:
        """The mean F1 of the states, from a confusion matrix in which people count the same."""
        return self.scores["model"].get("macro_f1")

    @property
    def log_loss(self) -> Estimate | None:
        """The mean of minus the label's log-probability in nats, averaged over people."""
        return self.scores["model"].get("log_loss")

    @property
    def rmse(self) -> Estimate | None:
        """For ratings, the root of a person's mean squared error, averaged over people."""
        return self.scores["model"].get("rmse")

    _repr_html_ = shown_by("evaluation_html")

    def __repr__(self) -> str:
        names = list(self.scores["model"])
        rows = self.scores | {f"model - {k}": each for k, each in self.differences.items()}
        table = [("", [TITLES[name] for name in names])]
        table += [(method, [repr(row[name]) for name in names]) for method, row in rows.items()]
        worst = self.by_person[names[0]].nlargest(3)
        lines = [
            f"Scores on {len(self.predictions):,} rows of {len(self.by_person):,} people, with 95% "
            "intervals over people",
            self.basis,
            *(
                f"{method:18}{''.join(f'{cell:27}' for cell in cells)}".rstrip()
                for method, cells in table
            ),
            f"highest {TITLES[names[0]]}: " + ", ".join(f"{k} {v:.3f}" for k, v in worst.items()),
        ]
        return "\n  ".join(lines)


def scores_of_states(
    listed: pd.DataFrame,
    truth: np.ndarray,
    found: Mapping[str, np.ndarray],
    states: tuple[str, ...],
    basis: str,
    seed: int,
    certain: bool,
) -> Evaluation:
    """`found` has each method's probabilities (row, state). `certain` ones have no log-loss."""
    rows, one_hot = np.arange(len(truth)), np.eye(len(states), dtype=bool)
    best = {method: each.argmax(axis=1) for method, each in found.items()}
    measures: dict[str, Measure] = {
        "error": (np.asarray, {m: _by_person(listed, each != truth) for m, each in best.items()}),
        "macro_f1": (
            _macro_f1,
            {
                method: np.stack(
                    [
                        _by_person(listed, one_hot[each] & one_hot[truth]),
                        _by_person(listed, one_hot[each]) + _by_person(listed, one_hot[truth]),
                    ],
                    axis=1,
                )
                for method, each in best.items()
            },
        ),
    }
    if not certain:
        losses = {m: _by_person(listed, surprise(each[rows, truth])) for m, each in found.items()}
        measures["log_loss"] = np.asarray, losses
    names = np.array(states, object)
    columns = {LABEL: names[truth], "predicted": names[best["model"]]}
    columns |= {f"{LABEL}:{state}": found["model"][:, n] for n, state in enumerate(states)}
    pooled = _pooled(found["model"], truth, states, basis)
    return _evaluation(listed.assign(**columns), measures, pooled, basis, seed)


def scores_of_ratings(
    listed: pd.DataFrame, truth: np.ndarray, found: Mapping[str, np.ndarray], basis: str, seed: int
) -> Evaluation:
    """`found` has each method's numbers."""
    errors = {m: np.sqrt(_by_person(listed, (each - truth) ** 2)) for m, each in found.items()}
    listed = listed.assign(**{LABEL: truth, "predicted": found["model"]})
    return _evaluation(listed, {"rmse": (np.asarray, errors)}, None, basis, seed)


def _by_person(listed: pd.DataFrame, values: np.ndarray) -> np.ndarray:
    """Means (person, ...) of values (row, ...), with people in order of name."""
    means = pd.DataFrame(values).groupby(listed["context"]).mean().to_numpy()
    return np.asarray(means.reshape(-1, *values.shape[1:]))


def _macro_f1(parts: np.ndarray) -> np.ndarray:
    """From (resample, hits or else true and predicted rows together, state)."""
    hits, both = parts[:, 0], parts[:, 1]
    return np.asarray((2 * hits / np.where(both > 0, both, 1)).sum(axis=1) / (both > 0).sum(axis=1))


def _pooled(found: np.ndarray, truth: np.ndarray, states: tuple[str, ...], basis: str) -> Scores:
    ranked = np.argsort(-found, axis=1, kind="stable")
    judged = Judged(
        found[np.arange(len(truth)), truth],
        (ranked == truth[:, None]).argmax(axis=1),
        found.max(axis=1),
        ranked[:, 0],
        found[:, 1],
    )
    label = Variable(LABEL, "affect", states=states)
    tally = Tally.of(label, truth, judged, np.zeros(len(truth)), Counter())
    tally = tally._replace(by_stage=0 * tally.by_stage)
    return scores_of(tally, tally.labels, states, target=LABEL, held_out=True, basis=basis)


def _evaluation(
    listed: pd.DataFrame, measures: dict[str, Measure], pooled: Scores | None, basis: str, seed: int
) -> Evaluation:
    by_person = listed.groupby("context").agg(rows=("row", "size"), labels=("labels", "max"))
    scores: dict[str, dict[str, Estimate]] = {}
    differences: dict[str, dict[str, Estimate]] = {}
    for method in next(iter(measures.values()))[1]:
        for name, (score, parts) in measures.items():
            scores.setdefault(method, {})[name] = over_users(parts[method], score, seed)
            by_person[name if method == "model" else f"{method}_{name}"] = score(parts[method])
            if method != "model":
                pairs = np.stack([parts["model"], parts[method]], axis=1)
                differences.setdefault(method, {})[name] = over_users(pairs, _paired(score), seed)
    predictions = listed.drop(columns="labels").sort_values("row", ignore_index=True)
    return Evaluation(scores, differences, by_person, predictions, pooled, basis)


def _paired(score: Score) -> Score:
    return lambda pairs: score(pairs[:, 0]) - score(pairs[:, 1])
