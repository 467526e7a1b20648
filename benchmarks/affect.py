"""Errors of every method of adaptation on four public sets, holding each context out in turn.

Usage: python benchmarks/affect.py DATA, where DATA/affect has NAME.csv.gz and NAME.splits.csv.gz.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from usermodel.affect import AffectModel
from usermodel.affect.contexts import METHODS

STRESS, WEAK = ["drivedb", "stress_predict", "swell"], "again"
COUNTS = (0, 5, 10, 50, 100)


def with_labels(frame, split, count=25):
    """The split's own 25 labels, or fewer of them, or more from its other unscored rows."""
    random = np.random.default_rng(0)
    pools = (random.permutation(np.flatnonzero(rows)) for rows in (split == "label", split.isna()))
    chosen = np.concatenate(list(pools))[:count]
    return frame.assign(label=frame["label"].where(np.isin(np.arange(len(frame)), chosen)))


def live(general, labelled):
    """Causal predictions of a host that adapts after each tenth, to the rows and labels so far."""
    cues, found = labelled.drop(columns="label"), []
    for rows in np.array_split(np.arange(len(labelled)), 10):
        model = general.adapt(labelled[: rows[0]]) if rows[0] else general
        found.append(model.predict(cues[: rows[-1] + 1], "filter")[rows])
    return np.concatenate(found)


def errors_in(task):
    name, number, context = task
    data, splits = (
        pd.read_csv(Path(sys.argv[1]) / "affect" / f"{name}{end}.csv.gz") for end in ("", ".splits")
    )
    held = data["context"] == context
    general, frame, rows = AffectModel(seed=0).fit(data[~held]), data[held], []
    cues = frame.drop(columns="label")
    for _, split in splits[held].drop(columns="context").items():
        labelled = with_labels(frame, split)
        found = {"general, not adapted": general.predict(cues)}
        found |= {method: general.adapt(labelled, method).predict(cues) for method in METHODS}
        found |= {
            f"auto, {n} labels": general.adapt(with_labels(frame, split, n)).predict(cues)
            for n in COUNTS
        }
        found |= {
            "live, no labels": general.predict(cues, "filter"),
            "live, past labels": live(general, labelled),
        }
        wrong = {
            key: (labels != frame["label"])[split == "test"].mean() for key, labels in found.items()
        }
        rows.append(wrong | {"set": name, "odd": number % 2 == 1})
    return rows


if __name__ == "__main__":
    tasks = [
        (name, number, context)
        for name in (*STRESS, WEAK)
        for number, context in enumerate(
            sorted(set(pd.read_csv(Path(sys.argv[1]) / "affect" / f"{name}.csv.gz")["context"]))
        )
    ]
    with ProcessPoolExecutor() as pool:
        errors = pd.DataFrame([row for rows in pool.map(errors_in, tasks) for row in rows])
    table = errors.drop(columns="odd").groupby("set").mean().T
    table.loc["auto, odd contexts only"] = errors[errors["odd"]].groupby("set")["auto"].mean()
    table = table[STRESS].assign(mean=table[STRESS].mean(axis=1), again=table[WEAK])
    print(table.round(3).to_string())
    raise SystemExit(int(table["mean"]["auto"] > 0.18 or table[WEAK]["auto"] > 0.445))
