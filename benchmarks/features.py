"""Every other feature at a usual size and at ten times that, beside a plain way to a like result.

The baselines do less: they are a yardstick for time, and their answers are not compared.
"""

import io
import sys
import tempfile
from functools import cache
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
from harness import Report
from matplotlib import pyplot
from PIL import Image
from scipy import sparse, stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pairwise_distances
from sklearn.svm import SVC

import usermodel as um
from usermodel import views
from usermodel.affect import AffectModel
from usermodel.recommend import Recommender
from usermodel.retrieval import Collection
from usermodel.transfer import Adapter, diagnose_shift

ASSISTANT, RANDOM = um.load("assistant"), np.random.default_rng(0)


def affect(report):
    @cache
    def frame(contexts, rows):
        states = np.cumsum(RANDOM.random(contexts * rows) < 0.02) % 2
        offsets = np.repeat(RANDOM.normal(size=(contexts, 12)), rows, axis=0)
        cues = RANDOM.normal(size=(len(states), 12)) + 0.3 * states[:, None] + offsets
        return (
            pd.DataFrame(cues)
            .add_prefix("cue")
            .assign(context=np.arange(len(states)) // rows, label=states)
        )

    def regression(rows):
        return LogisticRegression().fit(rows.filter(like="cue"), rows["label"])

    def new(size):
        rows = frame(1, 500 * size)
        return rows.assign(context="new", label=rows["label"][:: 20 * size])

    general = AffectModel().fit(frame(8, 500))
    for work, ours, contexts, rows in (
        ("affect fit, 8 x 5,000 rows", lambda k: AffectModel().fit(frame(8, 500 * k)), 8, 500),
        ("affect fit, 80 x 500 rows", lambda k: AffectModel().fit(frame(8 * k, 500)), 8, 500),
        ("affect adapt, 5,000 rows", lambda k: general.adapt(new(k)), 1, 500),
        ("affect predict, 400,000 rows", lambda k: general.predict(frame(8, 5000 * k)), 8, 5000),
    ):
        report.scaled(
            work, ours, lambda k, c=contexts, r=rows: regression(frame(c, r * k)), "a regression"
        )


def transfer(report):
    @cache
    def rows(count, wide=False, shift=0.0):
        labels = RANDOM.integers(4, size=count)
        if wide:
            rates = 0.01 * (1 + 3 * (np.arange(2000) % 4 == labels[:, None]))
            return sparse.csr_array(RANDOM.poisson(rates).astype(float)), labels
        return RANDOM.normal(np.eye(4, 50)[labels] * 2 + shift), labels

    for wide, what in ((False, "50 cues"), (True, "2,000 words")):

        def both(size, wide=wide):
            return *rows(1000 * size, wide), *rows(1000 * size, wide, 0.3)

        def adapted(size, both=both):
            known, labels, new, truth = both(size)
            return (
                Adapter()
                .fit(known, labels)
                .adapt(new[:25], truth[:25], unlabelled=new)
                .predict(new)
            )

        def dense(size, both=both):
            return [each.toarray() if sparse.issparse(each) else each for each in both(size)]

        report.scaled(
            f"Adapter, 10,000 rows, {what}",
            adapted,
            lambda k, dense=dense: (
                SVC().fit(*(each[:2000] for each in dense(k)[:2])).predict(dense(k)[2])
            ),
            "an SVC on 2,000",
        )
        report.scaled(
            f"diagnose_shift, {what}",
            lambda k, both=both: diagnose_shift(*both(k)),
            lambda k, dense=dense: stats.ks_2samp(*dense(k)[::2], method="asymp"),
            "KS tests",
        )


def recommend(report):
    @cache
    def ratings(size):
        count = 20_000 * size
        ids = {"user": count // 40, "item": count // 100, "place": 4, "company": 3, "rating": 5}
        return pd.DataFrame({name: RANDOM.integers(most, size=count) for name, most in ids.items()})

    def means(size):
        return [
            ratings(size).groupby([key, "place"])["rating"].transform("mean")
            for key in ("user", "item")
        ]

    fitted = cache(lambda size: Recommender().fit(ratings(size)))
    for work, ours in (
        ("fit, 200,000 ratings", lambda k: Recommender().fit(ratings(k))),
        ("predict them", lambda k: fitted(k).predict(ratings(k))),
        ("adapt to 20 more", lambda k: fitted(k).adapt(ratings(1)[:20].assign(user="new"))),
    ):
        report.scaled(f"Recommender {work}", ours, means, "group means")


def retrieval(report):
    features = cache(lambda size: RANDOM.normal(size=(10_000 * size, 256)).astype(np.float32))
    collection = cache(lambda size: Collection(features(size)))

    def searching(size):
        search = collection(size).search()
        for _ in range(5):
            search.pick(search.display(4)[:1])

    def gathering(size):
        found = collection(size).gather(examples=[0])
        for _ in range(5):
            shown = found.display(20)
            found.mark(relevant=shown[:8], irrelevant=shown[8:])

    for work, ours, shown in (("picks", searching, 4), ("marks", gathering, 20)):
        report.scaled(
            f"5 rounds of {work}, 100,000 images",
            ours,
            lambda k, n=shown: [pairwise_distances(features(k), features(k)[:n]) for _ in range(5)],
            "distances",
        )
    with tempfile.TemporaryDirectory() as name:
        for number in range(440):
            path = Path(name, "1" if number < 40 else "10", f"{number}.jpg")
            path.parent.mkdir(exist_ok=True)
            Image.fromarray(RANDOM.integers(256, size=(24, 32, 3), dtype="u1")).resize(
                (1600, 1200)
            ).save(path)
        report.scaled(
            "from_folder, 400 photos",
            lambda k: Collection.from_folder(Path(name, str(k))),
            lambda k: [
                Image.open(path).resize((128, 128)) for path in Path(name, str(k)).iterdir()
            ],
            "thumbnails",
        )


def questions(report):
    @cache
    def log(size):
        return um.simulate(ASSISTANT, 1, 20 * size)

    @cache
    def tracker(size):
        made = um.Tracker(ASSISTANT, history=20 * size)
        made.start_from(log(size))
        return made

    for work, ours in (
        ("why, 200 kept events", lambda k: tracker(k).why(1)),
        ("hindsight, 200 kept events", lambda k: tracker(k).hindsight(1)["goal"]),
        ("predict, 100 events ahead", lambda k: tracker(k).predict(1, "action", 10 * k)),
        ("what_to_ask", lambda k: tracker(k).what_to_ask(1)),
    ):
        report.scaled(work, ours, lambda k: um.replay(ASSISTANT, log(k), "smooth"), "a replay")


def viewing(report):
    one = cache(lambda size: um.simulate(ASSISTANT, 1, 10_000 * size, sessions=20))
    many = cache(lambda size: um.simulate(ASSISTANT, 2000 * size, 50, hidden=True))

    def drawn(ax):
        ax.figure.savefig(io.BytesIO())
        pyplot.close(ax.figure)

    report.scaled(
        "plot_timeline, 100,000 events",
        lambda k: drawn(views.plot_timeline(ASSISTANT, one(k))),
        lambda k: drawn(um.replay(ASSISTANT, one(k)).filter(like=":").plot()),
        "pandas' plot",
    )
    with tempfile.TemporaryDirectory() as folder:
        for work, ours in (
            ("report", lambda k: um.report(ASSISTANT, many(k), Path(folder, "report.html"))),
            ("scores in a notebook", lambda k: um.evaluate(ASSISTANT, many(k))._repr_html_()),
            ("simulate", lambda k: um.simulate(ASSISTANT, 2000 * k, 50)),
            ("suggest_arcs", lambda k: um.suggest_arcs(ASSISTANT, many(k))),
        ):
            report.scaled(
                f"{work}, a million", ours, lambda k: um.replay(ASSISTANT, many(k)), "a replay"
            )


if __name__ == "__main__":
    matplotlib.use("agg")
    report = Report(__doc__)
    for part in (affect, transfer, recommend, retrieval, questions, viewing):
        if part.__name__ in sys.argv or not sys.argv[1:]:
            part(report)
    report.finish()
