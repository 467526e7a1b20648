"""Recommenders on simulated people, whose true tastes are known."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import usermodel as um
from usermodel import recommend
from usermodel.recommend import Bandit, PreferenceTransfer, Recommender
from usermodel.recommend.evaluation import ranking_scores
from usermodel.recommend.gibbs_fit import Form, sample
from usermodel.recommend.ratings import Ratings


def ratings(seed=0, rows=3000, context=1.0):
    """With children, even items gain, odd ones lose, and the first ten users are harsher."""
    random = np.random.default_rng(seed)
    user, item = random.integers(40, size=rows), random.integers(30, size=rows)
    kids = random.random(rows) < 0.5
    rating = 3 + np.sin(user) / 2 + np.cos(item) / 3 + np.sign(np.cos(user * 2) * np.sin(item)) / 2
    rating += context * kids * (np.where(item % 2, -1, 1) - (user < 10) - 0.3)
    frame = {"user": user, "item": item, "rating": rating + random.normal(0, 0.3, rows)}
    frame["companion"] = np.where(kids, "kids", "alone")
    return pd.DataFrame(frame | {"place": random.choice(["desk", "travelling", None], rows)})


KNOWN, TEST = ratings(), ratings(1, 600)


def rmse(model, frame=TEST):
    return np.sqrt(np.mean((model.predict(frame) - frame["rating"]) ** 2))


@pytest.fixture(scope="module")
def model():
    return Recommender().fit(KNOWN)


@pytest.mark.parametrize("method", recommend.METHODS)
def test_each_method_uses_context_ranks_adapts_and_is_saved(method, tmp_path):
    fitted = Recommender(method).fit(KNOWN)
    blind = rmse(Recommender(method, context=[]).fit(KNOWN))
    assert rmse(fitted) < blind + (0.01 if method in ("no_context", "biased_mf") else -0.01)
    new = fitted.adapt(TEST[:20].assign(user="ann", item=[*range(19), "new"], place="boat"))
    new.save(tmp_path / "model.npz")
    situation = {"companion": "kids", "place": "desk"}
    items, scores = zip(
        *um.load(tmp_path / "model.npz").top(3, situation, seen=True, by="rating"), strict=True
    )
    asked = pd.DataFrame({"user": 3, "item": items, **situation})
    np.testing.assert_allclose(scores, new.predict(asked), atol=1e-4)
    assert list(scores) == sorted(scores, reverse=True)


def test_the_default_comes_near_the_noise(model):
    assert rmse(model) < 0.36


def test_effects_are_those_of_least_squares():
    random = np.random.default_rng(0)
    codes = random.integers(5, size=(4000, 3)).astype(np.int32)
    values = codes @ [1, -0.5, 2] + random.standard_normal(4000)
    fitted = sample(Form([(0,), (1,), (2,)]), Ratings(codes, values), [5, 5, 5], seed=0)
    design = np.hstack([np.eye(5)[column] for column in codes.T])
    expected = design @ np.linalg.lstsq(design, values)[0]
    np.testing.assert_allclose(fitted.predict(codes), expected, atol=0.12)


def test_unknown_users_items_and_contexts_fall_back(model):
    asked = pd.DataFrame({"user": ["new", "new", 3, 3], "item": ["new", 0, 0, 0]})
    found = model.predict(asked.assign(companion=[None, "kids", "martians", None]))
    assert found[0] == pytest.approx(KNOWN["rating"].mean())
    assert found[1] > found[0] + 0.5
    assert found[2] == found[3]


def test_scores_are_averaged_over_a_belief(model):
    belief = um.Tracker(um.load("assistant")).observe("ann", {"power": "battery"})
    each = {p: dict(model.top(3, {"place": p}, 30, seen=True)) for p in belief["place"]}
    for item, score in model.top(3, belief, 5, seen=True):
        assert score == pytest.approx(sum(c * each[p][item] for p, c in belief["place"].items()))


def test_rated_items_are_left_out(model):
    rated = {str(item) for item in KNOWN["item"][KNOWN["user"] == 3]}
    assert {item for item, _ in model.top(3, n=30)} == {*map(str, range(30))} - rated


def test_a_new_user_is_learnt_from_a_few_ratings_that_count_once():
    general, own = Recommender().fit(KNOWN[KNOWN["user"] != 5]), KNOWN[KNOWN["user"] == 5]
    adapted = general.adapt(own[:12])
    assert rmse(adapted, own[12:]) < 0.7 * rmse(general, own[12:])
    np.testing.assert_allclose(adapted.adapt(own[:12]).predict(own), adapted.predict(own))


def test_a_new_context_is_learnt(model):
    boat = TEST.assign(place="boat", rating=TEST["rating"] - 1)
    assert rmse(model.adapt(boat[:15]), boat[15:]) < 0.7 * rmse(model, boat[15:])


def test_implicit_feedback():
    suits = (KNOWN["item"] % 2 == 0) == (KNOWN["companion"] == "kids")
    uses = KNOWN[suits | (KNOWN.index % 10 == 0)].drop(columns="rating")
    top = Recommender().fit(uses).top(3, {"companion": "kids"}, seen=True)
    assert all(int(item) % 2 == 0 for item, _ in top)
    assert recommend.evaluate(uses).context_helps


def test_files_and_frames_agree(model, tmp_path):
    KNOWN.to_csv(tmp_path / "ratings.csv", index=False, sep=";", decimal=",")
    found = Recommender().fit(tmp_path / "ratings.csv").predict(pl.from_pandas(TEST))
    np.testing.assert_allclose(found, model.predict(TEST), atol=1e-6)


def test_groups(model):
    first, second = (dict(model.top(user, n=30, seen=True)) for user in (11, 12))
    for strategy, combine in {"average": np.mean, "least_misery": min}.items():
        best = model.top_for_group([11, 12], n=1, strategy=strategy, seen=True, by="rating")[0]
        assert best.score == pytest.approx(max(combine([first[i], second[i]]) for i in first))
    assert model.top_for_group({11: 1, 12: 0}, strategy="voting", seen=True)[0].item == next(
        iter(first)
    )
    together = pd.DataFrame(
        {"item": list(first), "rating": [0.8 * first[i] + 0.2 * second[i] for i in first]}
    )
    assert model.influence([11, 12], together)[11] == pytest.approx(0.8, abs=0.05)


@pytest.mark.parametrize("split", ["row", "pair", "time"])
def test_evaluation_says_whether_context_helps(split):
    for strength in (0, 1):
        found = recommend.evaluate(
            ratings(context=strength).assign(timestamp=range(3000)), split=split
        )
        assert found.context_helps == bool(strength)
        assert 0.2 < found.mae < found.rmse < 0.5


def test_evaluation_says_nothing_of_a_context_that_there_is_not():
    assert "Context" not in repr(recommend.evaluate(ratings()[["user", "item", "rating"]]))


def test_ranking_scores():
    ndcg = (1 / np.log2(3)) / (1 + 1 / np.log2(3))
    assert ranking_scores(["a", "b", "c"], {"b", "z"}, 3) == pytest.approx((1 / 3, 1 / 2, ndcg))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda m: m.top(3, {"compnion": "kids"}), 'Did you mean "companion"'),
        (lambda m: m.predict(TEST.drop(columns="item")), 'no column "item"'),
        (lambda m: m.adapt(TEST.assign(rating=np.nan)), "row 0.*rating is empty"),
        (lambda m: m.adapt(TEST.assign(user=None)), "user is empty"),
        (lambda m: Recommender().top(3), "not fitted"),
    ],
)
def test_bad_input_is_named(model, call, words):
    with pytest.raises(um.UserModelError, match=words):
        call(model)


def test_latent_context_foretells_what_the_last_action_cannot():
    sessions = [["open", "read"] * 8, ["open", "edit"] * 8] * 20
    log = pd.DataFrame(
        [(n, a) for n, each in enumerate(sessions) for a in each], columns=["user", "action"]
    )
    tracker = um.Tracker(recommend.latent_contexts(log, 4))
    for habit in ("read", "edit"):
        for action in ["open", habit, "open", habit, "open"]:
            tracker.observe(habit, {"action": action})
        assert recommend.next_items(tracker, habit)[0].item == habit


def test_the_bandit_retracts_what_no_longer_holds():
    def regret(bandit):
        random, lost = np.random.default_rng(0), 0
        for step in range(3000):
            rates, option = [0.8, 0.5, 0.3] if step < 1500 else [0.3, 0.4, 0.7], bandit.choose()
            bandit.update(option, random.random() < rates[option])
            lost += (0.7 - rates[option]) * (step >= 1500)
        return lost

    noticing = Bandit(range(3))
    assert regret(noticing) < regret(Bandit(range(3), threshold=None)) / 2
    assert any(abs(step - 1500) < 50 for step in noticing.changes)


def test_each_setting_gets_its_own_strategy():
    random = np.random.default_rng(0)
    before = pd.DataFrame({"font": random.normal(12, 2, 80), "volume": random.normal(5, 1, 80)})
    before["theme"], before["voice"] = random.choice(["dark", "light"], (2, 80))
    after = before.assign(font=before["font"] + 4, voice="off")
    after["tips"] = np.where(before["volume"] > 5, "spoken", "written")
    transfer = PreferenceTransfer().fit(before[:50], after[:50])
    assert [transfer.chosen[n] for n in ("font", "theme", "voice", "tips")] == [
        "shift",
        "as_before",
        "majority",
        "evolved",
    ]
    found = transfer.predict(before[50:])
    np.testing.assert_allclose(found["font"], after["font"][50:])
    assert (found["tips"] == after["tips"][50:]).mean() > 0.8
