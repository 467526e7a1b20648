"""Lists beside implicit, rating errors beside myfm, latent context, and the bandit's regret.

Usage: python benchmarks/recommend.py DATA [PART ...], with parts from PARTS.
"""

import resource
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Report, in_turn
from joblib import Parallel, delayed
from scipy import sparse
from threadpoolctl import threadpool_limits

import usermodel as um
from usermodel.recommend import METHODS, Bandit, Recommender, latent_contexts

TARGETS = {"depaulmovie": (0.87, 0.83), "incarmusic": (0.915, 0.89), "tripadvisor_v2": (0.95, 0.93)}


def read(folder, name):
    return pd.read_csv(folder / "ratings" / f"{name}.csv", keep_default_na=False, na_values=[""])


def ours(known, test, method="auto"):
    return Recommender(method).fit(known).predict(test)


def myfm(known, test):
    from myfm import MyFMRegressor
    from sklearn.preprocessing import OneHotEncoder

    coder = OneHotEncoder(handle_unknown="ignore")
    X = coder.fit_transform(known.drop(columns="rating").astype(str))
    groups = [len(each) for each in coder.categories_]
    model = MyFMRegressor(rank=10).fit(
        X, known["rating"].to_numpy(float, copy=True), n_iter=300, group_shapes=groups
    )
    found = model.predict(coder.transform(test.drop(columns="rating").astype(str)))
    return found.clip(known["rating"].min(), known["rating"].max())


def rmse(frame, predict, pairs=False, **options):
    """The mean over the given folds, or over five of whole pairs."""
    folds, frame = frame["fold"].to_numpy(), frame.drop(columns="fold")
    if pairs:
        pair = frame.groupby(["user", "item"]).ngroup().to_numpy()
        folds = np.random.default_rng(0).permutation(pair.max() + 1)[pair] % 5
    splits = [(frame[folds != fold], frame[folds == fold]) for fold in range(5)]
    wrong = [predict(known, test, **options) - test["rating"] for known, test in splits]
    return np.mean([np.sqrt(np.mean(each**2)) for each in wrong])


def errors(folder, report):
    for name, (most, aim) in TARGETS.items():
        found = rmse(read(folder, name), ours)
        report.ratio(name, f"RMSE {found:.4f}, under {most}", most / found, 1, round(most / aim, 3))


def table(folder, _):
    cells = [(m, name, pairs) for m in METHODS for pairs in (False, True) for name in TARGETS]
    found = Parallel(-1)(delayed(rmse)(read(folder, n), ours, p, method=m) for m, n, p in cells)
    columns = [name + " pairs" * pairs for _, name, pairs in cells[:6]]
    print(pd.DataFrame(np.reshape(found, (-1, 6)), METHODS, columns).round(3).to_string())


def simulated(rows):
    random = np.random.default_rng(0)
    users, items = random.integers(rows // 20, size=rows), random.permutation(rows) % (rows // 10)
    contexts = {name: random.integers(4, size=rows) for name in ("place", "company")}
    rating = np.sin(users) + np.sin(items) + np.sin(users * contexts["place"]) / 2
    rating += random.standard_normal(rows)
    return pd.DataFrame({"user": users, "item": items, "rating": rating, **contexts})


def speed(folder, report):
    for name in TARGETS:
        frame = read(folder, name)
        parts = [frame[(frame["fold"] == 0) == held].drop(columns="fold") for held in (False, True)]
        wrong = [np.mean((call(*parts) - parts[1]["rating"]) ** 2) ** 0.5 for call in (ours, myfm)]
        fast, slow = in_turn(lambda p=parts: ours(*p), lambda p=parts: myfm(*p), rounds=3)
        detail = f"{fast:.2f} s at {wrong[0]:.3f}; myfm {slow:.2f} s at {wrong[1]:.3f}"
        report.ratio(name, detail, slow / fast, 2, 2)
    for rows in (100_000, 1_000_000):
        frame, start = simulated(rows), time.perf_counter()
        model = Recommender().fit(frame)
        print(f"  {rows:,} ratings: {time.perf_counter() - start:.1f} s")
    (top,) = in_turn(lambda: model.top(7, {"place": 1, "company": 2}), rounds=50)
    report.ratio("top of 100,000 items", f"{top * 1e3:.1f} ms, under 10", 0.01 / top, 1, 1)


def by_implicit(known):
    """Weighted ALS, from the frame to every user's list."""
    from implicit.cpu.als import AlternatingLeastSquares

    (rows, users), (columns, items) = pd.factorize(known["user"]), pd.factorize(known["item"])
    table = sparse.csr_matrix((np.ones(len(rows), np.float32), (rows, columns)))
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(64, regularization=10, alpha=5, random_state=0)
        model.fit(table, show_progress=False)
        found = model.recommend(np.arange(len(users)), table, N=10)[0]
    ranks = np.tile(np.arange(1, 11), len(users))
    return pd.DataFrame({"user": users.repeat(10), "rank": ranks, "item": items[found.ravel()]})


def ndcg(found, test):
    found, discounts = found.astype({"user": int, "item": int}), 1 / np.log2(np.arange(10) + 2)
    hits, wanted = found.merge(test), test[test["user"].isin(found["user"])].groupby("user").size()
    gains = pd.Series(discounts[hits["rank"] - 1]).groupby(hits["user"]).sum()
    return (
        gains.reindex(wanted.index, fill_value=0) / discounts.cumsum()[wanted.clip(1, 10) - 1]
    ).mean()


def lists(folder, report):
    plays = pd.read_csv(folder / "ratings" / "lastfm.csv.gz")
    known, test = (plays[plays["test"] == held].drop(columns="test") for held in (0, 1))
    for name, table in (
        ("Last.fm, with plays", known),
        ("Last.fm", uses := known[["user", "item"]]),
    ):
        found = ndcg(Recommender().fit(table).top_for_all(), test)
        report.ratio(name, f"NDCG at 10 {found:.4f}, over 0.176", found / 0.176, 1, 1.136)
    fast, slow = in_turn(lambda: Recommender().fit(uses).top_for_all(), lambda: by_implicit(uses))
    detail = f"{fast:.2f} s; implicit {slow:.2f} s at {ndcg(by_implicit(uses), test):.4f}"
    report.ratio("fitting and all lists", detail, slow / fast, 1, 2)


def many_uses(count, items=100_000):
    """Each user has 50 uses, most of them among the items of one of 200 tastes."""
    random, users = np.random.default_rng(0), np.arange(count) // 50
    tastes = np.where(random.random(count) < 0.7, users % 200, random.integers(200, size=count))
    ranks = (items // 200 * random.random(count) ** 3).astype(int)
    return pd.DataFrame({"user": users, "item": 200 * ranks + tastes})


def large(_, report):
    """This part comes first, for its peak of memory."""
    Recommender().fit(many_uses(10_000, 1000))
    seconds = []
    for count in (10**6, 10**7):
        uses, start = many_uses(count), time.perf_counter()
        model = Recommender().fit(uses)
        seconds.append(time.perf_counter() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    report.ratio("10 million uses", f"{peak:.1f} GB, under 4", 4 / peak, 1, 1)
    detail = "{1:.0f} s; one million {0:.1f} s".format(*seconds)
    report.ratio("its time", detail, 10 * seconds[0] / seconds[1], 0.7, 1)
    one, some = in_turn(lambda: model.top(7), lambda: model.top_for_all(range(1000)), rounds=3)
    print(f"    a list {one * 1e3:.1f} ms; 1,000 lists {some:.2f} s")


def latent(folder, report):
    log = pd.read_csv(
        folder / "logs" / "star.csv.gz", usecols=["user", "session", "time", "action"]
    )
    log = log.sort_values(["user", "session", "time"], kind="stable")
    log["before"] = log.groupby(["user", "session"])["action"].shift().fillna("(start)")
    known, test = log[log["user"] % 5 != 0], log[log["user"] % 5 == 0]
    network = latent_contexts(known.drop(columns="before"))
    tracker, right = um.Tracker(network), []
    for user, session, action in test[["user", "session", "action"]].itertuples(index=False):
        chances = tracker.predict(f"{user}/{session}")
        right.append(max(chances, key=chances.get) == action)
        tracker.observe(f"{user}/{session}", {"action": action}, time=0)
    loss = -um.replay(network, test.drop(columns="before"))["log_likelihood"].mean()
    print(f"  STAR's next action: latent context {np.mean(right):.3f}, log-loss {loss:.3f}")
    for name, by in (("popularity", log["user"] * 0), ("Markov chain", log["before"])):
        counts = pd.crosstab(by[known.index], known["action"])
        counts = counts.reindex(by.unique(), columns=log["action"].unique(), fill_value=0) + 0.05
        rows = counts.div(counts.sum(axis=1), axis=0).loc[by[test.index]]
        truth = rows.columns.get_indexer(test["action"])
        accuracy = np.mean(rows.to_numpy().argmax(axis=1) == truth)
        theirs = -np.log(rows.to_numpy()[np.arange(len(rows)), truth]).mean()
        detail = f"accuracy {accuracy:.3f}, log-loss {theirs:.3f}"
        report.ratio(name, detail, min(np.mean(right) / accuracy, theirs / loss), 1, 1)


def regret(seed, threshold):
    """Over 2,000 steps after the rates of five options are drawn anew, with another best."""
    random, bandit, lost = np.random.default_rng(seed), Bandit(range(5), threshold, seed), 0.0
    before = after = random.uniform(0.05, 0.95, 5)
    while after.argmax() == before.argmax():
        after = random.uniform(0.05, 0.95, 5)
    for step in range(4000):
        rates, option = before if step < 2000 else after, bandit.choose()
        bandit.update(option, random.random() < rates[option])
        lost += (rates.max() - rates[option]) * (step >= 2000)
    return lost


def bandit(_, report):
    noticing, blind = (np.mean([regret(seed, each) for seed in range(30)]) for each in (9.0, None))
    report.ratio(
        "bandit", f"regret {noticing:.0f}; without detection {blind:.0f}", blind / noticing, 2, 2
    )


PARTS = {part.__name__: part for part in (large, lists, errors, speed, latent, bandit, table)}

if __name__ == "__main__":
    report = Report("Recommendation.")
    for part in sys.argv[2:] or PARTS:
        PARTS[part](Path(sys.argv[1]), report)
    report.finish()
