"""Simulated users of the Wang collection, and the time of a round.

Usage: python benchmarks/retrieval.py DATA, where DATA/images has wang1000.zip.
"""

import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
from harness import Report, in_turn
from joblib import Parallel, delayed
from PIL import Image
from scipy.special import softmax

from usermodel.retrieval import Collection
from usermodel.retrieval.relevance_feedback import METHODS


def histogram(path):
    hsv = np.asarray(Image.open(path).convert("HSV")).reshape(-1, 3)
    counts = np.histogramdd(hsv, (16, 4, 4), [(0, 256)] * 3)[0].ravel()
    return np.sqrt(counts / counts.sum())


def displays(collection, seen, temperature, words=None):
    """The mean count of displays of four until the target is shown."""
    counts = []
    for target in range(0, len(seen), 5):
        random = np.random.default_rng(target)
        search, count = collection.search(words[target] if words else "", seed=target), 1
        while target not in (shown := search.display(4)):
            distances = np.linalg.norm(seen[shown] - seen[target], axis=1)
            search.pick([random.choice(shown, p=softmax(-distances / temperature))])
            count += 1
        counts.append(count)
    return np.mean(counts)


def precision(collection, kinds, method):
    found = []
    for query in range(0, len(kinds), 5):
        gathering = collection.gather(query, method=method)
        for _ in range(2):
            shown = np.array(gathering.display(20))
            gathering.mark(shown[kinds[shown] == kinds[query]], shown[kinds[shown] != kinds[query]])
        found.append(np.mean(kinds[gathering.display(20)] == kinds[query]))
    return np.mean(found)


if __name__ == "__main__":
    report = Report("Image retrieval.")
    large = Collection(np.random.default_rng(0).random((100_000, 256), np.float32))
    search, gathering = large.search(), large.gather(examples=[0])
    rounds = (
        lambda: search.pick(search.display(4)[:1]),
        lambda: gathering.mark(*np.split(np.array(gathering.display(20)), [8])),
    )
    for name, seconds in zip(("picks", "marks"), in_turn(*rounds, rounds=9), strict=True):
        detail = f"{seconds * 1e3:.0f} ms a round, under 100"
        report.ratio(f"100,000 images, {name}", detail, 0.1 / seconds, 1, 1)
    with tempfile.TemporaryDirectory() as folder:
        zipfile.ZipFile(Path(sys.argv[1], "images", "wang1000.zip")).extractall(folder)
        own = Collection.from_folder(folder)
        seen = np.array([histogram(Path(folder, name)) for name in own.names])
    kinds = [name.split("/")[0] for name in own.names]
    plain = Collection(seen, kinds)
    users = {"careful": (0.05, 6.8, 6), "sloppy": (0.15, 16, 13)}
    for name, (temperature, most, aim) in users.items():
        ways = [
            (plain, seen, temperature),
            (own, seen, temperature),
            (plain, seen, temperature, kinds),
        ]
        found, unknown, told = Parallel(-1)(delayed(displays)(*way) for way in ways)
        report.ratio(
            name, f"{found:.2f} displays, under {most}", most / found, 1, round(most / aim, 2)
        )
        print(f"    with our descriptors, {unknown:.2f}; with the kind as a keyword, {told:.2f}")
    scores = Parallel(-1)(delayed(precision)(own, np.array(kinds), m) for m in ("auto", *METHODS))
    report.ratio("precision at 20", f"{scores[0]:.3f}, over 0.9", scores[0] / 0.9, 1, 1)
    print(
        "   ", ", ".join(f"{m} {score:.3f}" for m, score in zip(METHODS, scores[1:], strict=True))
    )
    report.finish()
