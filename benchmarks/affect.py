"""Affect models on seven public sets, always scored on contexts that they were not fitted to.

Usage: python benchmarks/affect.py DATA [PART ...], where DATA/affect has NAME.csv.gz, and for the
sets with fixed splits NAME.splits.csv.gz. The parts are:

  fifths     e4, sleep and watch with 25 labels; `fill`; and false alarms in a calm stretch
  rate       mean confidence at ten times the sampling rate
  evolution  the gain from evolution, with paired intervals
  splits     the sets with fixed splits, smoothed and live, and the published methods
"""

import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.stats import ttest_1samp
from sklearn.metrics import f1_score

from usermodel.affect import AffectModel
from usermodel.affect.contexts import METHODS

FIFTHS, STRESS, WEAK = ["e4", "sleep", "watch"], ["drivedb", "stress_predict", "swell"], "again"
UNTOUCHED = 3  # the fifth of the contexts on which no choice of method was scored
TARGETS = {
    ("e4", "error"): 0.150,
    ("e4", "log-loss"): 0.33,
    ("sleep", "error"): 0.385,
    ("sleep", "log-loss"): 0.90,
    ("watch", "error"): 0.028,
    ("watch", "log-loss"): 0.15,
    ("e4", "fill"): 0.115,
    ("sleep", "fill"): 0.28,
    ("e4", "false alarms, 0 labels"): 0.07,
    ("e4", "false alarms, 5 labels"): 0.04,
    ("three", "error"): 0.142,
    ("three", "live, past labels"): 0.204,
    ("e4", "change of confidence"): 0.04,
    ("e4", "seconds to adapt 500 rows"): 1.0,
}


@cache
def read(name):
    table = pd.read_csv(Path(sys.argv[1]) / "affect" / f"{name}.csv.gz")
    return table.drop(columns="rating", errors="ignore")


def contexts_of(name):
    return sorted(set(read(name)["context"]))


def fifth(name, number):
    """The known contexts' rows, and the frame of each context that is held out."""
    data = read(name)
    held = data["context"].isin(contexts_of(name)[number::5])
    return data[~held], [frame for _, frame in data[held].groupby("context")]


def labelled_at(frame, rows):
    return frame.assign(label=frame["label"].where(np.isin(np.arange(len(frame)), rows)))


def scores(model, frame, scored):
    found = model.predict_proba(frame.drop(columns="label"))[scored]
    truth = np.array([model.states.index(label) for label in frame["label"][scored]])
    said = found.argmax(axis=1)
    return {
        "error": np.mean(said != truth),
        "log-loss": -np.log(found[np.arange(len(truth)), truth]).mean(),
        "macro-F1": f1_score(truth, said, labels=np.unique(truth), average="macro"),
        "confidence": found.max(axis=1).mean(),
    }


def by_twentieths(general, frame):
    """Adapt on 25 labels in the even twentieths and score the odd ones, and then the reverse."""
    random, found = np.random.default_rng(len(frame)), []
    sides = np.arange(len(frame)) * 20 // len(frame) % 2
    for side in (0, 1):
        scored = sides != side
        if len(frame) >= 150:
            scored &= np.roll(scored, 2) & np.roll(scored, -2)
        rows = random.choice(np.flatnonzero(sides == side), 25, replace=False)
        found.append(scores(general.adapt(labelled_at(frame, rows)), frame, scored))
    return pd.DataFrame(found).mean().to_dict()


def false_alarms(general, frame, random):
    ends = np.flatnonzero(np.r_[True, frame["label"] != "calm", True])
    longest = np.diff(ends).argmax()
    calm, found = frame[ends[longest] : ends[longest + 1] - 1], {}
    for count in (0, 5):
        adapted = general.adapt(labelled_at(calm, random.permutation(len(calm))[:count]))
        found[f"false alarms, {count} labels"] = np.mean(adapted.predict(calm) != "calm")
    return found


def in_fifth(task):
    name, number = task
    known, frames = fifth(name, number)
    general, random, rows = AffectModel().fit(known), np.random.default_rng(number), []
    for frame in frames:
        found = by_twentieths(general, frame)
        unadapted = scores(general, frame, np.ones(len(frame), bool))
        found |= {f"{key}, not adapted": value for key, value in unadapted.items()}
        reported = labelled_at(frame, random.choice(len(frame), 25, replace=False))
        found["fill"] = (general.fill(reported) != frame["label"])[reported["label"].isna()].mean()
        found |= false_alarms(general, frame, random) if name == "e4" else {}
        rows.append(found | {"set": name, "untouched": number == UNTOUCHED})
    return rows


def summary(rows):
    """Means by set, over all contexts and over the untouched ones."""
    untouched = rows[rows["untouched"]].assign(set=lambda each: each["set"] + ", untouched")
    return pd.concat([rows, untouched]).drop(columns="untouched").groupby("set").mean().T


def in_parallel(work, tasks):
    with ProcessPoolExecutor() as pool:
        return pd.DataFrame([row for rows in pool.map(work, tasks) for row in rows])


@cache
def by_context():
    return in_parallel(in_fifth, [(name, number) for name in FIFTHS for number in range(5)])


def fifths():
    return summary(by_context())


def denser(frame):
    """Each window ten times, a second apart."""
    dense = frame.loc[frame.index.repeat(10)].reset_index(drop=True)
    return dense.assign(time=dense["time"] + np.arange(len(dense)) % 10)


def rate():
    known, frames = fifth("e4", UNTOUCHED)
    new, general = pd.concat(frames), AffectModel().fit(known)
    dense, untimed = denser(new), denser(new).drop(columns="time")
    cases = {
        "as recorded": (general, new),
        "new rows denser": (general, dense),
        "new rows denser, no time": (general, untimed),
        "all rows denser": (AffectModel().fit(denser(known)), dense),
        "all rows denser, no time": (
            AffectModel().fit(denser(known).drop(columns="time")),
            untimed,
        ),
    }
    found = {
        f"{mode}, {case}": model.predict_proba(frame, mode).max(axis=1).mean()
        for mode in ("smooth", "filter")
        for case, (model, frame) in cases.items()
    }
    by_mode = np.reshape(list(found.values()), (2, -1))
    found["change of confidence"] = abs(by_mode - by_mode[:, :1]).max()
    long = new[:500].assign(context="new", time=np.arange(500) * 10)
    start = time.perf_counter()
    general.adapt(labelled_at(long, np.arange(0, 500, 20)))
    return pd.DataFrame({"e4": found | {"seconds to adapt 500 rows": time.perf_counter() - start}})


def in_variant(task):
    """The same fifth with evolution left out, or with macro-F1 as its measure."""
    name, number, variant = task
    known, frames = fifth(name, number)
    with ExitStack() as stack:
        for module in ("affect.left_out", "learning.adaptation.pooled_method"):
            if variant == "none":  # the grids over `keep` and the temper still calibrate it
                stack.enter_context(patch(f"usermodel.{module}.evolve", no_change))
        general = AffectModel(measure="log_loss" if variant == "none" else variant).fit(known)
        return [by_twentieths(general, frame) for frame in frames]


def no_change(losses, spread, generations, random, elite=1):
    return np.zeros(len(spread)), ()


def evolution():
    usual, found = by_context(), {}
    without, for_f1 = (
        in_parallel(in_variant, [(name, number, variant) for name in FIFTHS for number in range(5)])
        for variant in ("none", "macro_f1")
    )
    gains = {key: without[key] - usual[key] for key in ("error", "log-loss")}
    gains["macro-F1 as the measure"] = for_f1["macro-F1"] - without["macro-F1"]
    groups = {name: usual["set"] == name for name in FIFTHS}
    for name, rows in (groups | {"all": usual.index, "untouched": usual["untouched"]}).items():
        for key, gain in gains.items():
            low, high = ttest_1samp(gain[rows], 0).confidence_interval()
            found.setdefault(name, {})[f"gain in {key}"] = (
                f"{gain[rows].mean():.3f} ({low:.3f} to {high:.3f})"
            )
    return pd.DataFrame(found)


def live(general, labelled):
    """Causal predictions of a host that adapts after each tenth, to the rows and labels so far."""
    cues, found = labelled.drop(columns="label"), []
    for rows in np.array_split(np.arange(len(labelled)), 10):
        model = general.adapt(labelled[: rows[0]]) if rows[0] else general
        found.append(model.predict(cues[: rows[-1] + 1], "filter")[rows])
    return np.concatenate(found)


def in_splits(task):
    """One context under its four splits. What is slow takes one of them, each in its turn."""
    name, number = task
    data, splits = read(name), read(f"{name}.splits").drop(columns="context")
    held = data["context"] == contexts_of(name)[number]
    general, frame, rows = AffectModel().fit(data[~held]), data[held], []
    cues = frame.drop(columns="label")
    unlabelled = {
        "not adapted": general.predict(cues),
        "no labels": general.adapt(cues).predict(cues),
        "live, no labels": general.predict(cues, "filter"),
    }
    for turn, split in enumerate(splits[held].to_numpy().T):
        labelled, scored = labelled_at(frame, np.flatnonzero(split == "label")), split == "test"
        found, said = scores(general.adapt(labelled), frame, scored), dict(unlabelled)
        if turn == number % 4:
            said["live, past labels"] = live(general, labelled)
            said |= {f"one split: {m}": general.adapt(labelled, m).predict(cues) for m in METHODS}
        found |= {key: (labels != frame["label"])[scored].mean() for key, labels in said.items()}
        rows.append(found | {"set": name, "untouched": number % 5 == UNTOUCHED})
    return rows


def splits():
    tasks = [(name, number) for name in (*STRESS, WEAK) for number in range(len(contexts_of(name)))]
    table = summary(in_parallel(in_splits, tasks))
    table["three, untouched"] = table[[f"{name}, untouched" for name in STRESS]].mean(axis=1)
    return table.assign(three=table[STRESS].mean(axis=1))[
        [*STRESS, "three", "three, untouched", WEAK]
    ]


if __name__ == "__main__":
    parts, missed = {part.__name__: part for part in (fifths, rate, evolution, splits)}, []
    for part in sys.argv[2:] or parts:
        table = parts[part]()
        print(table.round(3).to_string(), end="\n\n", flush=True)
        missed += [
            f"Missed: {name}, {key}: {table[name][key]:.3f}, against {most}."
            for (name, key), most in TARGETS.items()
            if name in table and key in table.index and not table[name][key] <= most
        ]
    raise SystemExit("\n".join(missed) or 0)
