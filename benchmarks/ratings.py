"""Errors and coverage of predicted ratings for held-out people, beside two baselines.

Usage: python benchmarks/ratings.py DATA, where DATA/affect has e4.csv.gz. Every third person is
held out in turn. A recording is cut into twentieths; 25 random rows of the even ones are labelled
and the odd ones are scored, less two rows at each edge if it has 150; then the other way round.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV

from usermodel.affect import AffectModel

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from rated_people import rated_people

FOLDS, LABELS = 3, 25
SIMULATED = {
    "1 to 5": {"ends": (1, 5), "step": 1},
    "-3 to 3 by halves, sensors differ": {"ends": (-3, 3), "step": 0.5, "baselines": 3},
    "a trace from 0 to 100": {"ends": (0, 100), "smooth": True},
    "a trace with clear cues": {"ends": (0, 1), "smooth": True, "noise": 0.3, "unshown": 0.15},
}


def splits(count, random):
    """The rows to label, in random order, and those to score."""
    parts, edge = np.array_split(np.arange(count), 20), 2 * (count >= 150)
    for side in (0, 1):
        scored = [part[edge : len(part) - edge] for part in parts[1 - side :: 2]]
        yield random.permutation(np.concatenate(parts[side::2]))[:LABELS], np.concatenate(scored)


def standardised(frame):
    cues = frame.drop(columns=["context", "time", "label"])
    by_person = cues.groupby(frame["context"])
    return ((cues - by_person.transform("mean")) / by_person.transform("std")).fillna(0)


def scores_of(general, ridge, frame, random):
    truth, cues = frame["label"].to_numpy(), frame.drop(columns="label")
    by_ridge = ridge.predict(standardised(frame))

    def only(rows):
        return frame.assign(label=frame["label"].where(np.isin(np.arange(len(frame)), rows)))

    def rmse(found, rows):
        return np.sqrt(np.mean((found - truth)[rows] ** 2))

    for labelled, scored in splits(len(frame), random):
        row = {
            "RMSE, mean of the labels": rmse(truth[labelled].mean(), scored),
            "RMSE, ridge and offset": rmse(by_ridge + (truth - by_ridge)[labelled].mean(), scored),
        }
        for count in (0, 1, 5, LABELS):
            model = general.adapt(only(labelled[:count]))
            row[f"RMSE, {count} labels"] = rmse(model.predict(cues), scored)
            for coverage in (0.5, 0.9):
                low, high = model.predict_interval(cues, coverage).T
                inside = (low <= truth) & (truth <= high)
                row[f"in the {coverage:.0%} interval, {count} labels"] = inside[scored].mean()
        row["RMSE, live"] = rmse(model.predict(cues, "filter"), scored)

        given = np.sort(random.permutation(len(frame))[:LABELS])
        others = np.setdiff1d(np.arange(len(frame)), given)
        lines = np.interp(np.arange(len(frame)), given, truth[given])
        row["fill: RMSE"] = rmse(general.fill(only(given)), others)
        row["fill: RMSE of straight lines"] = rmse(lines, others)
        yield row


def scores(data, folds=range(FOLDS)):
    people, random, rows = sorted(set(data["context"])), np.random.default_rng(0), []
    for fold in folds:
        held = data["context"].isin(people[fold::FOLDS])
        known = data[~held]
        general = AffectModel(ratings=True).fit(known)
        ridge = RidgeCV(np.logspace(0, 5, 6)).fit(standardised(known), known["label"])
        for _, frame in data[held].groupby("context"):
            rows += scores_of(general, ridge, frame, random)
    return pd.DataFrame(rows).mean().sort_index()


def e4(folder):
    data = pd.read_csv(Path(folder) / "affect" / "e4.csv.gz")
    return data.drop(columns="label").rename(columns={"rating": "label"}).dropna(subset="label")


if __name__ == "__main__":
    sets = {"e4": e4(sys.argv[1])}
    sets |= {name: rated_people(30, 400, seed=1, **keys) for name, keys in SIMULATED.items()}
    table = pd.DataFrame({name: scores(data) for name, data in sets.items()})
    print(table.round(3).to_string())
    raise SystemExit(int(table["e4"][f"RMSE, {LABELS} labels"] > 1.03))
