"""How well an affect model does on people that it has not seen, given a few of their labels."""

from collections.abc import Iterator
from copy import copy
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from usermodel.affect import baselines
from usermodel.affect.contexts import METHODS
from usermodel.affect.frame import LABEL, Recordings
from usermodel.affect.held_out_scores import Evaluation, scores_of_ratings, scores_of_states
from usermodel.affect.model import AffectModel, Method
from usermodel.argument_types import TableSource
from usermodel.errors import LogError, UserModelError, check_choice, check_count, listing
from usermodel.events.columns.numbers import read_numbers
from usermodel.events.log import Log
from usermodel.model.names import Names
from usermodel.offline.replay_job import Mode

_STRETCHES, _LEAST_MARGIN, _LEAST_SCORED = 20, 2, 3


class Turn(NamedTuple):
    """Positions among one person's rows."""

    given: np.ndarray
    scored: np.ndarray


def turns(
    labelled: np.ndarray, budget: int, margin: int | None, random: np.random.Generator
) -> Iterator[Turn]:
    """Labels from alternate stretches, and scores on the insides of the others; then the reverse.

    `labelled` says which rows have a label, in order of time.
    """
    rows = len(labelled)
    if margin is None:
        margin = max(_LEAST_MARGIN, rows // (10 * _STRETCHES))
    count = int(np.clip(rows // (2 * margin + _LEAST_SCORED), 2, _STRETCHES))
    places = np.arange(rows)
    stretch = places * count // rows
    edged = np.pad(stretch, margin, mode="edge")
    inside = edged[:rows] == edged[2 * margin :]
    for side in (0, 1):
        pool = places[labelled & (stretch % 2 == side)]
        if len(scored := places[labelled & inside & (stretch % 2 != side)]):
            yield Turn(random.permutation(pool)[:budget], scored)


def evaluate(
    frame: TableSource,
    labels: int = 25,
    *,
    model: AffectModel | None = None,
    method: Method | None = "auto",
    mode: Mode = "smooth",
    folds: int | None = None,
    margin: int | None = None,
    seed: int = 0,
) -> Evaluation:
    """Hold each person out, adapt to them with a few labels, and score their other rows.

    A held-out recording is cut into twenty stretches. The labels are drawn from every second one,
    and the insides of the others are scored; then the two change places.

    Parameters
    ----------
    frame
        The rows of two or more contexts, as for `AffectModel.fit`.
    labels
        How many of a held-out person's labels the model adapts with.
    model
        A model with the options to try, such as ``AffectModel(ratings=True)``. Copies of it are
        fitted, and it stays as it is.
    method
        As in `AffectModel.adapt`, or None for the general model with no adapting.
    mode
        As in `AffectModel.predict`. Adapting sees the whole recording's cues in any mode.
    folds
        Deal the people, sorted by name, into this many groups, and fit once for each. By default
        each person is held out alone.
    margin
        The rows at each edge of a stretch that are not scored: by default a tenth of the stretch,
        and at least 2. It should cover the rows whose windows overlap.
    seed
        The seed of the labels' draw and of the intervals, and of the model if none is given.

    Returns
    -------
    Evaluation
        The scores, with intervals and by person, beside two baselines.

    Raises
    ------
    UserModelError
        If the frame is unreadable, has under two people with labels, or an option is wrong.

    Examples
    --------
    >>> from usermodel import affect
    >>> frame = pd.DataFrame({"label": (["calm"] * 15 + ["tense"] * 15) * 4})
    >>> frame["context"] = ["ann"] * 60 + ["bob"] * 60
    >>> frame["voice"] = frame["label"].map({"calm": "soft", "tense": "loud"})
    >>> affect.evaluate(frame, labels=5).error
    0.000 (0.000 to 0.000)
    """
    check_count("labels", labels, least=0)
    check_count("seed", seed, least=0)
    check_count("folds", 2 if folds is None else folds, least=2)
    check_count("margin", 0 if margin is None else margin, least=0)
    check_choice("method", "auto" if method is None else method, METHODS)
    check_choice("mode", mode, ("smooth", "filter", "path"))
    model = AffectModel(seed) if model is None else model
    if not isinstance(model, AffectModel):
        raise UserModelError(f"model must be an AffectModel, not {type(model).__name__}.")
    known = Recordings(frame, model.log)
    people, log = _people_in_order(known), known.log
    task = (_Ratings if model.ratings else _States)(known, baselines.design(known, people))
    random, budget = np.random.default_rng(seed), labels if method else 0
    plans = {
        name: list(turns(task.labelled[people[name]], budget, margin, random))
        for name in sorted(people)
    }
    if not (names := [name for name in plans if plans[name]]):
        raise LogError(f"{log.name} has no labelled row inside the margins. Lower `margin`.")
    count, listings, guesses = min(folds or len(names), len(names)), [], []
    for fold in range(count):
        held, training = names[fold::count], np.ones(len(log), bool)
        training[np.concatenate([people[name] for name in held])] = False
        try:
            general = copy(model).fit(log[np.flatnonzero(training)])
        except UserModelError as error:
            raise LogError(f"Fitting without {listing(held, 3)}: {error}") from error
        baseline = task.baselines(training & task.labelled)
        for name in held:
            rows, own = people[name], log[people[name]]
            cues = _with_only(own, known.keys[LABEL], rows[:0])
            for given, scored in plans[name]:
                told = _with_only(own, known.keys[LABEL], given)
                found = task.predicted(
                    general.adapt(told, method) if method else general, cues, mode
                )
                guesses.append({"model": found[scored]} | baseline(rows[given], rows[scored]))
                listings.append(
                    pd.DataFrame({"row": rows[scored], "context": name, "labels": len(given)})
                )
    how = "one at a time" if count == len(names) else f"in {count} folds"
    adapting = f"adapted by {method} with up to {labels} labels" if method else "not adapted"
    basis = f"held out {how}; {adapting}; mode {mode}"
    listed = pd.concat(listings, ignore_index=True)
    truth = task.truth[listed["row"]]
    joined = {key: np.concatenate([each[key] for each in guesses]) for key in guesses[0]}
    if isinstance(task, _Ratings):
        return scores_of_ratings(listed, truth, joined, basis, seed)
    return scores_of_states(listed, truth, joined, task.states, basis, seed, certain=mode == "path")


class _States:
    """Labels that are classes. A guess is probabilities (row, state)."""

    def __init__(self, frame: Recordings, design: np.ndarray) -> None:
        self.states, self.design = tuple(frame.labels()), design
        self.truth = frame.state_numbers(self.states)
        self.labelled = self.truth >= 0

    def baselines(self, training: np.ndarray) -> baselines.Guesses:
        return baselines.of_states(self.design, self.truth, training, len(self.states))

    def predicted(self, model: AffectModel, cues: Log, mode: Mode) -> np.ndarray:
        """A state that only the held-out people have gets 0."""
        found, names = np.zeros((len(cues), len(self.states))), Names(self.states)
        places = [names.candidates(state)[0] for state in model.states]
        found[:, places] = model.predict_proba(cues, mode)
        return found


class _Ratings:
    """Labels that are numbers, as are the guesses."""

    def __init__(self, frame: Recordings, design: np.ndarray) -> None:
        self.truth = read_numbers(frame.log, frame.keys[LABEL], frame.options.get("decimal"))
        self.labelled, self.design = ~np.isnan(self.truth), design

    def baselines(self, training: np.ndarray) -> baselines.Guesses:
        return baselines.of_ratings(self.design, self.truth, training)

    def predicted(self, model: AffectModel, cues: Log, mode: Mode) -> np.ndarray:
        return model.predict(cues, mode)


def _people_in_order(frame: Recordings) -> dict[str, np.ndarray]:
    """Each context's rows, in order of time within each sequence."""
    people, log = frame.contexts("default"), frame.log
    if LABEL not in frame.keys or len(people) < 2:
        raise LogError(
            f"{log.name} needs a column `label`, and two or more people in `context` or `user`."
        )
    order = frame.order()
    ranks = np.argsort(order)
    return {name: order[np.sort(ranks[rows])] for name, rows in people.items()}


def _with_only(log: Log, column: str, rows: np.ndarray) -> Log:
    """The log with no labels but those of some rows."""
    places = np.arange(len(log))
    kept = log.arrow(column).take(pa.array(places, mask=~np.isin(places, rows)))
    return log.with_columns({column: kept})
