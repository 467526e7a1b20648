"""Every transfer method on images and on new people's sensors, and an adaptive SVM's speed.

python benchmarks/transfer.py DATA [SPLITS]
python benchmarks/transfer.py DATA people     for the affect sets alone
"""

import re
import sys
import warnings
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Report, in_turn
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.svm import SVC
from sklearn.utils import get_tags
from threadpoolctl import threadpool_limits

from usermodel import transfer as t

DOMAINS = ("amazon", "caltech", "dslr", "webcam")
COMPONENTS = 20
GROUPS = np.arange(COMPONENTS).reshape(2, -1, order="F").tolist()
METHODS = [
    t.Adapter(),
    *(t.AdaptiveSVC(), t.ProjectiveSVC(), t.DeformableSVC(), t.CrossDomainSVC()),
    *(t.AggregateSVC(), t.EnsembleSVC(), t.TunedModel(), t.ModelPerCueSet(), t.ErrorWeighting()),
    *(t.ImportanceWeighting(), t.ContextFeature(), t.GradientSteps(), t.EvolvedParameters()),
    *(t.CascadedTraining(), t.WeightedEnsemble(groups=GROUPS), t.DiversityEnsemble()),
    *(t.BoostedPool(), t.DynamicSelection(), t.Specialists(groups=GROUPS)),
    *(t.SampleSelecting(), t.StackedEnsemble()),
]
SENSORS = {  # a pattern for the cues of each
    "e4": ["^(eda|phasic|scr)", "^temp", "^(hr|bvp|beats|ibi|sdnn|rmssd)", "^a(cc|x|y|z)_"],
    "swell": [
        "^(hr|rmssd|skin)",
        "^(mouse|left|wheel|key|error|app)",
        "^(face|head|gaze|brow|lid)",
        "^(body|lean)",
    ],
    "watch": ["_[0126]$|corr_[12]", "_[3457]$|corr_(43|53|54)", "corr_[345][012]"],
}
DEVELOPED_ON = (0, 1)  # the fifths of the people on whom choices of method were scored
LABELS, ROWS_A_PERSON = 25, 100


def office(folder, count):
    """The published splits, with rows normalised and each domain standardised."""
    data, splits = (np.load(folder / f"office_caltech{part}.npz") for part in ("", ".splits"))
    X = {d: StandardScaler().fit_transform(normalize(data[f"X_{d}"] * 1.0)) for d in DOMAINS}
    for old, new in permutations(DOMAINS, 2):
        sources, targets = (splits[f"{old}_{new}_{part}"][:count] for part in ("source", "target"))
        for known, few in zip(sources, targets, strict=True):
            yield X[old][known], data[f"y_{old}"][known], X[new], data[f"y_{new}"], few


def digits(folder, old, new, count):
    """Every source row, and three target labels a class."""
    data = dict(np.load(folder / "usps_mnist.npz"))
    for seed in range(count):
        random, y = np.random.default_rng(seed), data[f"y_{new}"]
        few = np.concatenate([random.permutation(np.flatnonzero(y == k))[:3] for k in set(y)])
        yield data[f"X_{old}"] / 255, data[f"y_{old}"], data[f"X_{new}"] / 255, y, few


def accuracies(X, y, X_new, y_new, few, every):
    """`Adapter` and the baselines on all cues; with `every`, each method after PCA."""
    warnings.simplefilter("ignore")
    rest = np.setdiff1d(np.arange(len(y_new)), few)

    def adapted(method):
        new = method.fit(X, y).adapt(X_new[few], y_new[few], unlabelled=X_new[rest])
        return new.score(X_new[rest], y_new[rest])

    def baselines(suffix):
        rows = {"source only": (X, y), "target only": (X_new[few], y_new[few])}
        rows["pooled"] = np.vstack([X, X_new[few]]), np.append(y, y_new[few])
        fitted = {name: LogisticRegression(max_iter=1000).fit(*each) for name, each in rows.items()}
        return {n + suffix: each.score(X_new[rest], y_new[rest]) for n, each in fitted.items()}

    if not every:
        return {"Adapter": adapted(t.Adapter())} | baselines("")
    pca = PCA(COMPONENTS, random_state=0).fit(np.vstack([X, X_new]))
    X, X_new = pca.transform(X), pca.transform(X_new)
    return baselines("") | {type(method).__name__: adapted(method) for method in METHODS}


def table(folder, office_splits, digit_splits, every):
    tasks = {
        "Office-Caltech": office(folder, office_splits),
        "USPS to MNIST": digits(folder, "usps", "mnist", digit_splits),
        "MNIST to USPS": digits(folder, "mnist", "usps", digit_splits),
    }
    return pd.DataFrame(
        {
            name: pd.DataFrame(Parallel(-1)(delayed(accuracies)(*s, every) for s in splits)).mean()
            for name, splits in tasks.items()
        }
    )


def halves(size):
    """Rows to label in the even twentieths with the odd ones to score, and then the reverse."""
    random, sides = np.random.default_rng(size), np.arange(size) * 20 // size % 2
    for side in (0, 1):
        scored = sides != side
        if size >= 150:
            scored &= np.roll(scored, 2) & np.roll(scored, -2)
        yield random.choice(np.flatnonzero(sides == side), LABELS, replace=False), scored


def in_fifth(folder, name, number, methods):
    """Each method's accuracy, before and after adapting, for every fifth person."""
    warnings.simplefilter("ignore")
    data = pd.read_csv(folder / f"{name}.csv.gz")
    cues = data.drop(columns=["context", "time", "label", "rating"], errors="ignore")
    groups = [np.flatnonzero([bool(re.search(p, c)) for c in cues]).tolist() for p in SENSORS[name]]
    y, who = data["label"].to_numpy(), data["context"].to_numpy()
    held = sorted(set(who))[number::5]
    others = data[~data["context"].isin(held)].sample(frac=1, random_state=0)
    known = others.groupby("context").head(ROWS_A_PERSON).index
    gappy = StandardScaler().fit(cues.loc[known]).transform(cues)
    filled, found = np.nan_to_num(gappy), []
    plain = LogisticRegression(max_iter=1000).fit(filled[known], y[known])
    for method in map(clone, methods):
        X = gappy if get_tags(method).input_tags.allow_nan else filled
        if "groups" in method.get_params():
            method.set_params(groups=groups)
        method.fit(X[known], y[known], context=who[known])
        for person in held:
            rows = np.flatnonzero(who == person)
            for few, scored in halves(len(rows)):
                few, test = rows[few], rows[scored]
                adapted = method.adapt(X[few], y[few], unlabelled=X[rows])
                found.append(
                    {"set": name, "fifth": number, "method": type(method).__name__}
                    | {"logistic": plain.score(filled[test], y[test])}
                    | {"before": method.score(X[test], y[test])}
                    | {"after": adapted.score(X[test], y[test])}
                )
    return pd.DataFrame(found)


def people(folder):
    """The other people are the known contexts, and the sensors are the groups of cues."""
    tasks = [(folder, name, number, METHODS) for name in SENSORS for number in range(5)]
    found = pd.concat(Parallel(-1)(delayed(in_fifth)(*task) for task in tasks))
    for developed, rows in found.groupby(found["fifth"].isin(DEVELOPED_ON)):
        means = rows.groupby(["method", "set"], sort=False)[["before", "after"]].mean()
        print("People on whom methods were developed:" if developed else "The other people:")
        print(means.unstack(sort=False).round(3).to_string())
        print("No adaptation:", rows.groupby("set")["logistic"].mean().round(3).to_dict())


def speed(folder, report):
    """From USPS, and a copy of it moved by a pixel, to MNIST with 100 labels."""
    data = np.load(folder / "usps_mnist.npz")
    X, y = data["X_usps"] / 255, data["y_usps"]
    shifted = np.roll(X.reshape(-1, 16, 16), 1, axis=2).reshape(X.shape)
    X, y = np.vstack([X, shifted]), np.tile(y, 2)
    X_new, y_new = data["X_mnist"] / 255, data["y_mnist"]
    few = np.random.default_rng(0).permutation(len(y_new)) < 100
    svm, both = t.AdaptiveSVC().fit(X, y), (np.vstack([X, X_new[few]]), np.append(y, y_new[few]))
    calls = lambda: svm.adapt(X_new[few], y_new[few]), lambda: SVC(C=3).fit(*both)
    with threadpool_limits(1):
        ours, theirs = in_turn(*calls)
    scores = [call().score(X_new[~few], y_new[~few]) for call in calls]
    detail = f"{ours * 1e3:.0f} ms at {scores[0]:.3f}; SVC {theirs * 1e3:.0f} ms at {scores[1]:.3f}"
    report.ratio(f"adapting, {len(y):,} rows", detail, theirs / ours, 15, 15)


def alarm(seed, shift):
    """On samples whose response is the same, and whose cues differ by `shift`."""
    random, samples = np.random.default_rng(seed), []
    for centre in (0, shift):
        X = random.normal(centre, 1, (random.choice([30, 100, 400]), 4))
        samples += [X, X[:, 0] + X[:, 1] ** 2 + random.logistic(size=len(X)) > 1]
    return t.diagnose_shift(*samples).kind not in ("none", "covariate" if shift else "none")


if __name__ == "__main__":
    if sys.argv[2:] == ["people"]:
        people(Path(sys.argv[1], "affect"))
        raise SystemExit
    folder, count = Path(sys.argv[1], "transfer"), int(sys.argv[2]) if sys.argv[2:] else 5
    report = Report("Transfer: accuracy on the target's other rows.")
    speed(folder, report)
    full = table(folder, 20, 5, every=False)
    print(f"All cues, all 20 splits:\n{full.round(3)}", flush=True)
    report.ratio("Adapter", "Office-Caltech, over 0.57", full.iloc[0, 0] / 0.57, 1, 1.053)
    for name in full.columns[1:]:
        bar = full.loc[["source only", "target only"], name].max() - 0.01
        report.ratio("Adapter", f"{name}, over {bar:.3f}", full.loc["Adapter", name] / bar, 1, 1)
    if count:
        for shift in (0, 0.7):
            rate = np.mean(Parallel(-1)(delayed(alarm)(seed, shift) for seed in range(200)))
            print(f"False alarms at alpha 0.05, with cues moved by {shift}: {rate:.3f}")
        print(f"After PCA, {count} splits:\n{table(folder, count, count, every=True).round(3)}")
        people(Path(sys.argv[1], "affect"))
    report.finish()
