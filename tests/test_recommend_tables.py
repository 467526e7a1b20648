"""Recommenders on tables as people really have them."""

from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import stats

import usermodel as um
from usermodel import recommend
from usermodel.recommend import Bandit, PreferenceTransfer, Recommender, fitted
from usermodel.recommend.factors import Effect, Factors
from usermodel.recommend.pre_post_filters import Prefilter, Splitting, plain
from usermodel.recommend.ratings import Ratings


def ratings(rows=600):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(20, size=(rows, 2)), columns=["user", "item"])
    frame["day"] = random.choice(["2024-03-01", "2024-03-02"], rows)
    taste = np.sin(frame["user"]) + np.cos(frame["item"]) * (frame["day"] == "2024-03-01")
    return frame.assign(rating=(3 + taste + random.normal(0, 0.3, rows)).round(1))


KNOWN = ratings()
USES = KNOWN.drop(columns="rating")
SETTINGS = pd.DataFrame({"font": [10, 12, 14, 11], "theme": ["dark", "light", "dark", "light"]})


@pytest.fixture(scope="module")
def model():
    return Recommender().fit(KNOWN)


def test_a_saved_index_is_no_context():
    table = pa.Table.from_pandas(KNOWN[:50].sample(frac=1, random_state=0))
    assert repr(Recommender().fit(table)).endswith("context: day")


@pytest.mark.parametrize("method", ["auto", "prefilter_exact"])
def test_a_column_that_never_repeats_counts_as_empty(method):
    reviews = KNOWN.assign(review=[f"review {n}" for n in range(len(KNOWN))])
    expected = Recommender(method).fit(KNOWN.assign(review=None)).predict(KNOWN)
    np.testing.assert_array_equal(Recommender(method).fit(reviews).predict(reviews), expected)


def test_ids_saved_as_floats_are_the_same_ids(model, tmp_path):
    KNOWN.astype({"user": float}).to_csv(path := tmp_path / "ratings.csv", index=False)
    np.testing.assert_array_equal(model.predict(path), model.predict(KNOWN))
    assert Recommender().fit(path).top(3) == model.top(3)
    assert "20 users" in repr(model.adapt(path))


def test_ids_that_a_table_tells_apart_stay_apart():
    items = ["2.0", "2", "02", "a", "A"]
    frame = pd.DataFrame({"user": range(200), "item": items * 40, "rating": [1, 2, 3, 4, 5] * 40})
    assert [item for item, _ in Recommender().fit(frame).top("new")] == items[::-1]


@pytest.mark.parametrize("day", [date(2024, 3, 1), pd.Timestamp("2024-03-01"), "2024-03-01"])
def test_a_date_matches_however_it_is_written(model, day):
    dated = Recommender().fit(KNOWN.assign(day=pd.to_datetime(KNOWN["day"])))
    expected = model.top(3, {"day": "2024-03-01"})
    assert dated.top(3, {"day": day}) == model.top(3, pd.Series({"day": day})) == expected
    assert expected != model.top(3)


def test_ratings_that_are_all_one_are_uses():
    ones, uses = Recommender().fit(USES.assign(rating=1)), Recommender().fit(USES)
    assert ones.top(3, seen=True) == uses.top(3, seen=True)
    shunned = USES[:20].assign(user="ann", rating=0)
    assert ones.adapt(shunned).predict(shunned).mean() < ones.predict(shunned).mean()


def test_adapting_twice_hides_every_rated_item_and_leaves_the_original(model):
    before, left = model.top(3, n=20), [item for item, _ in model.top(3, n=20)]
    first, second = (pd.DataFrame({"user": 3, "item": [i], "rating": 9}) for i in left[:2])
    assert {i for i, _ in model.adapt(first).adapt(second).top(3, n=20)} == set(left[2:])
    assert model.top(3, n=20) == before


def test_folding_in_is_the_normal_posterior():
    items = Effect([1], np.array([2]), np.array([0.5]), np.array([0.2]), variance=2.0)
    model = Factors(3.0, 1.0, [items], [np.zeros((2, 1)), np.zeros((4, 1))], False, 1.0, 1.0)
    codes = np.array([[0, 0], [0, 1], [0, 2]], np.int32)
    found = model.with_rows(Ratings(codes, np.array([6.0, 4.7, 0.0])), [1, 3]).predict(codes)
    np.testing.assert_allclose(found, [3 + 3 * 2 / 3, 3.5 + 1.2 * 0.2 / 1.2, 3 - 3 * 2 / 3])


@pytest.mark.parametrize("method", recommend.METHODS)
def test_loading_fits_nothing(method, tmp_path, monkeypatch):
    adapted = Recommender(method).fit(KNOWN).adapt(KNOWN[:5].assign(user="ann"))
    adapted.save(tmp_path / "model.npz")
    monkeypatch.setattr(fitted.Fitted, "model_of", None)
    monkeypatch.setattr(fitted, "fit_ranker", None)
    loaded = um.load(tmp_path / "model.npz")
    assert loaded.top(3) == adapted.top(3)
    np.testing.assert_array_equal(loaded.predict(KNOWN), adapted.predict(KNOWN))


def test_a_filtered_model_holds_only_its_own_users_and_items():
    random = np.random.default_rng(0)
    own = Ratings(random.integers(5, size=(60, 2)).astype(np.int32), random.normal(size=60))
    codes = np.column_stack([own.codes * 20, np.zeros(60, np.int32)])
    others = np.column_stack([np.arange(100), np.arange(100), np.full(100, -1)]).astype(np.int32)
    every = Ratings(codes, own.values).joined(Ratings(others, np.full(100, 5.0)))
    found = Prefilter.fitted("exact", every, [100, 100, 1], 0).predict(codes)
    np.testing.assert_allclose(found, plain(own, [5, 5], 0).predict(own.codes))


def test_splits_are_the_best_t_tests():
    random, sizes = np.random.default_rng(0), [30, 5, 2, 6]
    codes = random.integers([0, 0, 0, -1], sizes, size=(900, 4)).astype(np.int32)
    values = random.normal(size=900) + (codes[:, 0] < 10) * codes[:, 2]
    found = Splitting.conditions(Ratings(codes, values), 0, sizes)
    for user in range(30):
        own, rated, tests = codes[codes[:, 0] == user], values[codes[:, 0] == user], {(0, 0): 0.05}
        for context, value in [(2, 0), *((3, each) for each in range(6))]:
            parts = rated[own[:, context] == value], rated[own[:, context] != value]
            if min(map(len, parts)) >= 3:
                a, b = (
                    (p.mean(), (p.var(ddof=1) + values.var() / 100) ** 0.5, len(p)) for p in parts
                )
                tests[context, value] = stats.ttest_ind_from_stats(*a, *b).pvalue
        assert tuple(found[user]) == min(tests, key=tests.get)


def test_one_user_does_not_make_noise_look_helpful():
    def helps(seed):
        noise = np.random.default_rng(seed).normal(size=len(KNOWN))
        return recommend.evaluate(KNOWN.assign(user=1, rating=noise), seed=seed).context_helps

    assert sum(map(helps, range(16))) <= 1


@pytest.mark.parametrize("rating", [4, 0.1])
def test_lists_are_scored_without_items_that_cannot_come_again(rating):
    """Everyone rates all 20 items once, so whatever they have not rated yet is liked."""
    frame = pd.DataFrame({"user": np.arange(600) // 20, "item": np.arange(600) % 20})
    found = recommend.evaluate(frame.assign(rating=rating), n=1)
    assert (found.precision, found.ndcg) == (1, 1)


def test_influence_reads_a_file_with_a_title(model, tmp_path):
    together = KNOWN[KNOWN["user"] == 3].drop(columns="user")
    (path := tmp_path / "together.csv").write_text(
        "Films,Fri,home\n" + together.to_csv(index=False)
    )
    assert model.influence([3, 4], path) == model.influence([3, 4], together)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda m: Recommender().fit(USES.assign(Stars=3)), '"Stars" could be the rating'),
        (lambda m: Recommender().fit(USES).adapt(KNOWN), "row 0.*0 or 1"),
        (lambda m: m.adapt(USES), 'no column "rating"'),
        (lambda m: m.top([3, 4]), "one user"),
        (lambda m: m.top(3, "day"), "maps names to values"),
        (lambda m: m.top(3, {"day": ["a", "b"]}), '"day" one value'),
        (lambda m: m.top(3, {"day": {"a": "often"}}), "chances"),
        (lambda m: m.top_for_group(3), "list of users"),
        (lambda m: m.top_for_group({3: np.inf}), "influence"),
        (lambda m: m.influence("ann", KNOWN), "list of users"),
        (lambda m: Bandit(["a"]).update("a", None), "from 0 to 1"),
        (
            lambda m: PreferenceTransfer().fit(SETTINGS, SETTINGS.assign(theme=" ")),
            'row 0.*"theme"',
        ),
        (
            lambda m: (
                PreferenceTransfer().fit(SETTINGS, SETTINGS).predict(SETTINGS.assign(font="x"))
            ),
            '"font" is not a number',
        ),
    ],
)
def test_bad_input_is_named(model, call, words):
    with pytest.raises(um.UserModelError, match=words):
        call(model)


def test_only_real_items_come_next():
    log = pd.DataFrame({"user": 1, "item": list("abc") * 5})
    tracker = um.Tracker(recommend.latent_contexts(log, 2, item="item"))
    assert {item for item, _ in recommend.next_items(tracker, "ann")} == set("abc")


@pytest.mark.parametrize("kind", ["indexed", "polars", "arrow", "file"])
def test_preferences_take_any_table_and_keep_a_setting_that_nobody_had(kind, tmp_path):
    def given(frame, name):
        frame.to_csv(path := tmp_path / f"{name}.csv", index=False)
        others = {"polars": pl.from_pandas(frame), "arrow": pa.table(frame), "file": path}
        return others.get(kind, frame.rename_axis("person"))

    after, new = SETTINGS.assign(font=SETTINGS["font"] + 4), SETTINGS[:1].assign(theme="sepia")
    transfer = PreferenceTransfer().fit(given(SETTINGS, "before"), given(after, "after"))
    found = transfer.predict(asked := given(new, "new"))
    assert type(found) is (pd.DataFrame if kind == "file" else type(asked))
    assert list(transfer.chosen) == ["font", "theme"]
    assert [np.asarray(found[name]).item() for name in transfer.chosen] == [14, "sepia"]


def test_a_setting_may_change_from_numbers_to_words():
    transfer = PreferenceTransfer("as_before").fit(SETTINGS, SETTINGS.assign(font="large"))
    found = transfer.predict(SETTINGS[:2].assign(font=[10, "large"]))
    assert list(found["font"]) == ["10", "large"]
