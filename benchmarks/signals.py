"""From an Empatica E4 export to held-out errors, in a dozen lines of a user's code.

Usage: python benchmarks/signals.py DATA, where DATA/affect has e4_raw.zip with an intervals.csv.

Every fifth person is held out in turn. A recording is cut into twentieths; 25 rows of the even ones
are labelled, and the odd ones are scored, less two rows at each edge if it has 150 or more; then
the other way round. The protocol is written out here, so that it does not rest on `evaluate`.
"""

import io
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

from usermodel import affect

TARGET = 0.17


def errors_of(general, person, random):
    twentieth = np.arange(len(person)) * 20 // len(person)
    margin = 2 * (len(person) >= 150)
    edged = np.pad(twentieth, margin, constant_values=-1)
    inside = edged[: len(person)] == edged[2 * margin :]
    for side in (0, 1):
        given = random.permutation(person.index[twentieth % 2 == side])[:25]
        adapted = general.adapt(person.assign(label=person["label"][given]))
        wrong = adapted.predict(person.drop(columns="label")) != person["label"]
        yield wrong[inside & (twentieth % 2 != side)].mean()


if __name__ == "__main__":
    export = Path(sys.argv[1]) / "affect" / "e4_raw.zip"
    intervals = pd.read_csv(io.BytesIO(zipfile.ZipFile(export).read("intervals.csv")))
    frame = affect.windows(export, every="10s", length="30s", labels=intervals)
    frame = frame.dropna(subset="label")
    names, random, errors = sorted(set(frame["context"])), np.random.default_rng(0), []
    for fold in range(5):
        held = frame["context"].isin(names[fold::5])
        general = affect.AffectModel().fit(frame[~held])
        for _, person in frame[held].groupby("context"):
            errors.append(np.mean(list(errors_of(general, person, random))))
    print(f"{len(frame):,} windows of {len(names)} people: error {np.mean(errors):.3f}")
    raise SystemExit(int(np.mean(errors) > TARGET))
