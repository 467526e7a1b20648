"""Lists of items, on simulated people who each like every fourth item."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import usermodel as um
from usermodel import recommend
from usermodel.recommend import Bandit, PreferenceTransfer, Recommender
from usermodel.recommend.lists.kernels import best_of
from usermodel.recommend.lists.tastes import Tastes


def uses_of(users=300, each=12):
    random, pairs = np.random.default_rng(0), []
    for user in range(users):
        liking = np.where(np.arange(120) % 4 == user % 4, 10, 1) / 390
        pairs += [(user, item) for item in random.choice(120, each, False, liking)]
    return pd.DataFrame(pairs, columns=["user", "item"])


def stars_of():
    random = np.random.default_rng(0)
    pairs = [(user, item) for user in range(300) for item in random.choice(120, 20, False)]
    table = pd.DataFrame(pairs, columns=["user", "item"])
    liked = table["item"] % 4 == table["user"] % 4
    return table.assign(rating=random.normal(2.5 + 2 * liked, 0.6).round().clip(1, 5))


USES, STARS = uses_of(), stars_of()
ITEMS = pd.DataFrame({"item": range(140), "genre": np.arange(140) % 4, "title": range(140)})
USERS = pd.DataFrame({"user": range(320), "city": [f"c{user % 4}" for user in range(320)]})


def own_share(model, users=range(60), shift=0, **options):
    lists = model.top_for_all(users, n=5, **options)[["user", "item"]].astype(int)
    return np.mean(lists["item"] % 4 == (lists["user"] + shift) % 4)


@pytest.fixture(scope="module")
def model():
    return Recommender().fit(USES)


@pytest.fixture(scope="module", params=["uses", "stars"])
def described(request):
    return Recommender().fit(USES if request.param == "uses" else STARS, users=USERS, items=ITEMS)


def test_the_three_models_are_their_formulas():
    random = np.random.default_rng(0)
    table = ((random.random((90, 40)) < 0.2) * random.uniform(0.5, 2, (90, 40))).astype(np.float32)
    tastes, rows = Tastes.fitted(sparse.csr_array(table), 0), sparse.csr_array(table[:9])
    inverse = np.linalg.inv(table.T @ table + 5 * (table > 0).sum(axis=1).mean() * np.eye(40))
    users, items = (np.maximum(table.sum(axis=axis), 1) ** (-1 / 3) for axis in (1, 0))
    gram = (damped := table * users[:, None] * items).T @ damped
    least, near = np.linalg.eigvalsh(gram)[0] + 1e-3, gram - np.diag(gram.diagonal())
    expected = [
        np.eye(40) - inverse / inverse.diagonal(),
        2 * items[:, None] * np.linalg.solve(gram + least * np.eye(40), gram) / items,
        near / near.sum(axis=1, keepdims=True),
    ]
    for unit, weights in zip(np.eye(3).tolist(), expected, strict=True):
        found = tastes.scores((rows.indptr.astype(np.int64), rows.indices, rows.data), unit, 40)
        np.testing.assert_allclose(found, table[:9] @ weights, atol=1e-3)


@pytest.mark.parametrize("count", [1, 7, 99])
def test_the_best_are_those_of_a_stable_sort(count):
    scores = np.random.default_rng(0).integers(9, size=(50, 60)).astype(float)
    np.testing.assert_array_equal(
        best_of(scores, count)[0], np.argsort(-scores, 1, stable=True)[:, :count]
    )


@pytest.mark.parametrize(
    "table",
    [
        USES,
        USES.assign(rating=1 + (USES.index < 10)),
        USES.assign(plays=np.random.default_rng(0).lognormal(3, 2, len(USES)).round() + 1),
        USES.set_axis(["Customer ID", "product_id"], axis=1),
        STARS.set_axis(["userId", "movieId", "rating"], axis=1),
        STARS.assign(genre=STARS["item"] % 4, city=STARS["user"] % 7),
        STARS.assign(genre=(STARS["item"] + (STARS.index % 200 == 0)) % 4),
    ],
)
def test_lists_hold_what_is_liked(table):
    assert own_share(fitted := Recommender().fit(table)) > 0.9
    assert "context: none" in repr(fitted)


def test_what_is_used_counts_beside_what_is_rated_well():
    noise = np.random.default_rng(0).integers(1, 6, len(USES))
    fitted = Recommender().fit(USES.assign(rating=noise))
    assert own_share(fitted) > 0.85 and own_share(fitted, by="rating") < 0.5


def test_a_users_own_habits_in_a_context_count():
    moved = USES.assign(item=(USES["item"] + USES["user"] // 4 % 2 + 1) % 120)
    fitted = Recommender().fit(pd.concat([USES.assign(place="home"), moved.assign(place="gym")]))
    home, gym = (own_share(fitted, context={"place": place}) for place in ("home", "gym"))
    assert home > 0.7 and gym < 0.3


def test_adapt_moves_a_known_users_list(model):
    pairs = [(user, item) for user in range(8) for item in range((user + 1) % 4, 80, 4)]
    assert own_share(model.adapt(pd.DataFrame(pairs, columns=["user", "item"])), range(8), 1) > 0.6


def test_attributes_serve_new_items_and_new_users(described, tmp_path):
    assert own_share(described, candidates=range(120, 140)) > 0.95
    assert own_share(described, range(300, 320)) > 0.9
    assert {int(item) % 4 for item, _ in described.top("ann", {"city": "c2"}, 5)} == {2}
    assert {int(item) % 4 for item, _ in described.top(0, {"genre": 3}, 200)} == {3}
    later = described.adapt(items=ITEMS.assign(item=ITEMS["item"] + 1000))
    later.save(tmp_path / "model.npz")
    assert own_share(um.load(tmp_path / "model.npz"), candidates=range(1000, 1040)) > 0.95


def test_scores_are_predictions_and_all_lists_equal_single_ones(described):
    lists = described.top_for_all([3, "new", 310], n=4)
    np.testing.assert_allclose(
        lists["score"], described.predict(lists[["user", "item"]]), atol=1e-4
    )
    singly = [item for user in (3, "new", 310) for item, _ in described.top(user, n=4)]
    assert lists["item"].tolist() == singly and lists["rank"].tolist() == [1, 2, 3, 4] * 3
    assert [item for item, _ in described.top_for_group([3], n=4)] == singly[:4]


def test_an_attribute_is_no_context_that_helps():
    assert not recommend.evaluate(STARS.assign(genre=STARS["item"] % 4)).context_helps
    assert not recommend.evaluate(USES.assign(city=USES["user"] % 4)).context_helps


@pytest.mark.parametrize("kind", ["price", "variant", "genre"])
def test_a_column_that_mostly_follows_the_item_does_not_give_it_away(kind):
    draws, item = np.random.default_rng(0).random(len(USES)), USES["item"]
    columns = {
        "price": (10 + item) * np.where(draws < 0.25, 0.8, 1),
        "variant": 3 * item + (3 * draws).astype(int),
        "genre": np.where(draws < 0.1, 4, item % 4),
    }
    found = recommend.evaluate(USES.assign(extra=columns[kind]))
    assert not found.context_helps
    assert found.ndcg == pytest.approx(recommend.evaluate(USES).ndcg, abs=0.04)


def test_a_context_that_is_kept_for_long_is_still_one():
    long = uses_of(20, 100).assign(place=lambda table: (table.index + 50) // 100 % 2)
    assert repr(Recommender().fit(long)).endswith("context: place")


def test_the_chances_of_an_items_attribute_count(described):
    for likely, other in ((1, 2), (2, 1)):
        top = described.top(0, {"genre": {likely: 0.99, other: 0.01}}, 1)
        assert {int(item) % 4 for item, _ in top} == {likely}


def test_a_user_who_has_only_shunned_gets_a_newcomers_list(model):
    shunning = model.adapt(pd.DataFrame({"user": "ann", "item": [2, 6, 10], "rating": 0}))
    expected = [item for item, _ in model.top("new", n=13) if item not in ("2", "6", "10")]
    assert [item for item, _ in shunning.top("ann")] == expected[:10]


def test_similar_items(model):
    assert all(int(item) % 4 == 1 and item != "5" for item, _ in model.similar(5, 5))
    assert {item for item, _ in model.similar(5, candidates=[5, 8, 9, "unknown"])} == {"8", "9"}


def test_named_columns_are_remembered(tmp_path):
    table = STARS.set_axis(["who", "what", "Stars"], axis=1)
    fitted = Recommender(columns={"user": "who", "item": "what", "rating": "Stars"}).fit(table)
    fitted.save(tmp_path / "model.npz")
    np.testing.assert_array_equal(
        um.load(tmp_path / "model.npz").predict(table), fitted.predict(STARS)
    )


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda m: Recommender(columns={"usr": "a"}), 'Did you mean "user"'),
        (lambda m: Recommender(columns={"count": "play"}).fit(USES), 'no column "play"'),
        (
            lambda m: Recommender().fit(
                USES.set_axis(["userId", "item"], axis=1).assign(customer_id=1)
            ),
            "each be the user",
        ),
        (lambda m: Recommender().fit(USES.assign(plays=-1)), "row 0.*below 0"),
        (
            lambda m: (
                Recommender().fit(USES.assign(day=USES.index % 2)).predict(USES.assign(days=1))
            ),
            '"days"',
        ),
        (lambda m: Recommender().fit(USES, items=USERS), 'no column "item"'),
        (lambda m: m.top(1, candidates="12"), "list of ids"),
        (lambda m: m.top(1, candidates=["x"]), "No candidate"),
        (lambda m: Recommender().fit(USES, items=ITEMS).top(1, {"genre": 9}), "No item has"),
        (lambda m: m.adapt(items=pd.DataFrame({"id": [1, None]})), "item is empty"),
        (lambda m: Recommender().fit(USES, items=ITEMS.assign(item=0)), 'row 1.*"0" had other'),
        (lambda m: Recommender().fit(USES, users=USERS[300:]), "table of users has none"),
        (lambda m: m.similar("x"), "no known item"),
        (lambda m: Bandit([("a", 1)]).to_dict(), "text or a number"),
    ],
)
def test_bad_input_is_named(model, call, words):
    with pytest.raises(um.UserModelError, match=words):
        call(model)


def played(bandit, steps):
    for step in range(steps):
        bandit.update(option := bandit.choose(), float((step * 7 + len(str(option))) % 5 < 2))
    return bandit


def test_a_bandits_probabilities_are_its_frequencies():
    bandit = played(Bandit(["a", "bb", 333, "unseen"]), 60)
    drawn = pd.Series([bandit.choose() for _ in range(20_000)]).value_counts(normalize=True)
    assert bandit.probabilities() == pytest.approx(drawn.to_dict(), abs=0.01)
    plain = Bandit("ab", threshold=None)
    plain.update("a", 1)
    assert plain.probabilities()["a"] == pytest.approx(2 / 3, abs=2e-4)
    assert (choice := plain.draw()).probability == plain.probabilities()[choice.option]


def test_a_saved_bandit_and_saved_preferences_go_on_as_they_would_have(tmp_path):
    (bandit := played(Bandit(["a", "bb", 333, "x"], 2.0), 200)).save(path := tmp_path / "model.npz")
    loaded, bandit = played(um.load(path, Bandit), 200), played(bandit, 200)
    assert (loaded.probabilities(), loaded.changes) == (bandit.probabilities(), bandit.changes)
    before = pd.DataFrame(
        {"font": [10, 12, 14, 11], "theme": ["dark", "light"] * 2, "tips": [True, False] * 2}
    )
    (transfer := PreferenceTransfer().fit(before, before.assign(font=before["font"] + 4))).save(
        path
    )
    pd.testing.assert_frame_equal(um.load(path).predict(before), transfer.predict(before))
