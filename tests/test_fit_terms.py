"""`fit` on effects, mixtures and inputs, against scikit-learn and known truths."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge

import usermodel as um


def network(target=None, **variables):
    return um.Network.from_dict({"variables": variables} | ({"target": target} if target else {}))


def log_loss(model, log, **options):
    return -um.replay(model, log, **options)["log_likelihood"].mean()


def choices(seed, rows=3000, noise_levels=300):
    """`shop` and `price` move the choice, and `noise` does not."""
    random = np.random.default_rng(seed)
    shop, price = random.integers(4, size=rows), random.normal(50, 10, rows)
    logits = np.array([[0, 1, -1], [1, 0, 0], [0, 0, 2], [-1, 1, 0]])[shop]
    logits = logits + np.outer(price - 50, [0.1, 0, -0.05])
    choice = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    truth = -np.log(np.exp(logits[np.arange(rows), choice]) / np.exp(logits).sum(axis=1)).mean()
    noise = random.integers(noise_levels, size=rows)
    log = {"user": np.arange(rows) % 60, "shop": shop, "price": price, "noise": noise}
    return pd.DataFrame(log | {"choice": np.array(list("abc"))[choice]}), truth


INPUTS = {name: {"role": "input"} for name in ("shop", "noise")}
INPUTS["price"] = {"role": "input", "kind": "number"}
CHOICE = {"role": "action", "effects": ["shop", "price", "noise"]}


@pytest.mark.parametrize("kind", ["discrete", "gaussian", "poisson"])
def test_a_given_shrinkage_gives_scikit_learns_weights(kind):
    random = np.random.default_rng(0)
    x = random.normal(size=(400, 3)) * [1, 2, 0.5]
    sums = x @ [0.5, -0.2, 0.3] + 1
    leaf = {"role": "action", "effects": ["x"], "coefficients": {}}
    leaf["shrinkage"] = {"intercept": 1e-8, "x": 30}
    if kind == "discrete":
        y, leaf["states"] = np.digitize(sums + random.logistic(size=400), [0, 2]), [0, 1, 2]
        peer = LogisticRegression(C=1 / 30, tol=1e-10).fit(x, y)
    elif kind == "gaussian":
        y, leaf["kind"] = sums + random.normal(size=400), kind
        peer = Ridge(alpha=30).fit(x, y)
    else:
        y, leaf["kind"] = random.poisson(np.exp(sums)), kind
        peer = PoissonRegressor(alpha=30 / 400, tol=1e-10).fit(x, y)
    start = network(x={"role": "input", "kind": "vector", "dimensions": 3}, y=leaf)
    found = um.fit(start, pd.DataFrame({"x": list(x), "y": y}), tolerance=1e-16)["y"].coefficients
    np.testing.assert_allclose(found.weights[-peer.coef_.size :], peer.coef_.T.ravel(), atol=1e-5)


def test_a_useless_term_is_shrunk_and_the_loss_is_near_the_truths():
    model = um.fit(network(**INPUTS, choice=CHOICE), choices(0)[0])
    _, shop, _, noise = model["choice"].coefficients.shrinkage
    assert noise > 10 * shop
    new, truth = choices(1)
    assert log_loss(model, new) < truth + 0.015


def test_threads_disk_and_saving_change_nothing(tmp_path):
    log, start = choices(0, 6000)[0], network(**INPUTS, choice=CHOICE)
    one, two = (um.fit(start, log, threads=threads) for threads in (1, 2))
    assert np.array_equal(one["choice"].coefficients.weights, two["choice"].coefficients.weights)
    log.to_csv(tmp_path / "log.csv", index=False)
    on_disk = um.fit(start, tmp_path / "log.csv", memory="1MB")
    assert log_loss(on_disk, log) == pytest.approx(log_loss(one, log), abs=1e-3)
    for name in ("model.yaml", "model.npz"):
        one.save(tmp_path / name)
        assert log_loss(um.load(tmp_path / name), log) == pytest.approx(log_loss(one, log), 1e-12)


def test_a_refit_keeps_what_it_knew_and_learns_new_values():
    (first, _), (new, truth) = choices(0), choices(1)
    model = um.fit(network(**INPUTS, choice=CHOICE), first)
    later = pd.DataFrame({"user": np.arange(100), "shop": "opened", "price": 50, "choice": "d"})
    later["noise"] = None
    again = um.fit(model, later)
    assert again["shop"].states == (*model["shop"].states, "opened")
    assert log_loss(again, later) < 0.3
    assert log_loss(again, new) < truth + 0.06


def test_a_target_with_nothing_to_go_by_gives_the_class_shares():
    random = np.random.default_rng(0)
    user = np.arange(2000) // 20
    log = pd.DataFrame(
        {"user": user, "shop": user // 2, "goal": random.integers(3, size=100)[user]}
    )
    start = network("goal", shop={"role": "input"}, goal={"role": "goal", "effects": ["shop"]})
    beliefs = um.replay(um.fit(start, log), log, hide="goal")
    np.testing.assert_allclose(beliefs["goal:0"], (log["goal"] == 0).mean(), atol=2e-3)


def test_terms_that_a_first_log_was_too_small_for_are_saved_and_learnt_later(tmp_path):
    (log, _), (new, truth) = choices(0), choices(1)
    first = um.fit(network("choice", **INPUTS, choice=CHOICE), log.head(8))
    assert min(first["choice"].coefficients.shrinkage[1:]) > 1e6
    first.save(tmp_path / "model.yaml")
    assert log_loss(um.fit(um.load(tmp_path / "model.yaml"), log), new) < truth + 0.03


@pytest.mark.parametrize("code", [-999, 65535])
def test_a_code_for_no_value_does_not_swamp_a_number(code, tmp_path):
    log, start = choices(0)[0], network(**INPUTS, choice=CHOICE)
    known = log.index % 10 > 0
    with pytest.warns(um.LogWarning) as caught:
        model = um.fit(start, log.assign(price=log["price"].where(known, code)))
    assert f'"price" has {code}' in str(caught[0].message)
    clean = um.fit(start, log.assign(price=log["price"].where(known)))
    assert log_loss(model, log) == pytest.approx(log_loss(clean, log), abs=1e-9)
    model.save(tmp_path / "model.yaml")
    assert um.load(tmp_path / "model.yaml") == model


def test_two_logs_that_disagree_weigh_alike_in_a_refit():
    random = np.random.default_rng(0)
    x = random.normal(size=4000)
    log = pd.DataFrame({"user": np.arange(4000), "x": x, "y": x / 2 > random.logistic(size=4000)})
    y = {"role": "action", "effects": ["x"]}
    first = um.fit(network(x={"role": "input", "kind": "number"}, y=y), log)
    both = um.fit(first, log.assign(x=-x))
    slopes = [np.ptp(each.effects("y").query("term == 'x'")["weight"]) for each in (first, both)]
    assert slopes[0] > 0.4 and slopes[1] < 0.06


def test_a_target_tempers_cues_that_repeat_each_other():
    random = np.random.default_rng(0)
    goal = random.integers(2, size=3000)
    cue = goal ^ (random.random(3000) < 0.25)
    log = pd.DataFrame({"user": np.arange(3000), "goal": goal} | dict.fromkeys("abc", cue))
    cues = {name: {"role": "cue", "parents": ["goal"]} for name in "abc"}
    for target, sure in ((None, 0.964), ("goal", 0.75)):
        model = um.fit(network(target, goal={"role": "goal"}, **cues), log)
        beliefs = um.replay(model, log, hide="goal")["goal:1"]
        assert beliefs[cue == 1].mean() == pytest.approx(sure, abs=0.025)


def test_a_hidden_ability_is_found_beside_item_effects():
    def answers(seed):
        random = np.random.default_rng(seed)
        user, item = np.arange(6000) // 30, random.integers(40, size=6000)
        logits = random.choice([-1.5, 1.5], 200)[user] + np.linspace(-2, 2, 40)[item]
        correct = (logits + random.logistic(size=6000) > 0) * 1
        return pd.DataFrame({"user": user, "item": item, "correct": correct})

    variables = {
        "item": {"role": "input"},
        "ability": {"role": "profile", "states": 2, "lasts": "user"},
        "correct": {"role": "action", "states": [0, 1], "effects": ["ability", "item"]},
    }
    model = um.fit(network(**variables), answers(0))
    variables["ability"]["table"] = [0.5, 0.5]
    items = {str(item): {"1": float(each)} for item, each in enumerate(np.linspace(-2, 2, 40))}
    abilities = {"0": {"1": -1.5}, "1": {"1": 1.5}}
    variables["correct"]["coefficients"] = {"ability": abilities, "item": items}
    assert log_loss(model, answers(1)) < log_loss(network(**variables), answers(1)) + 0.008
    assert (np.diff(model.training.curve) > -1e-6).all()


def test_a_transition_that_depends_on_an_input_is_learnt_without_labels():
    random, rows = np.random.default_rng(0), 6000
    alarm, state = random.random(rows) < 0.2, np.zeros(rows, int)
    for row in range(1, rows):
        stays = random.random() < 0.95
        state[row] = 1 if alarm[row] and stays else state[row - 1] * (random.random() < 0.7)
    log = pd.DataFrame({"user": np.arange(rows) // 300, "alarm": alarm})
    log["pulse"] = random.normal(60 + 10 * state, 6)
    mood = {"role": "affect", "states": 2, "lasts": "user"}
    pulse = {"role": "cue", "kind": "gaussian", "effects": ["mood"]}
    losses = [
        log_loss(um.fit(network(alarm={"role": "input"}, mood=mood | keys, pulse=pulse), log), log)
        for keys in ({"effects": [{"previous": "mood"}, "alarm"]}, {"previous": ["mood"]})
    ]
    assert losses[0] < losses[1] - 0.08


def walks(seed, items, rows=8000):
    """Each click goes one or two items on from the last, or back to the one before."""
    random, clicks = np.random.default_rng(seed), np.empty(rows, int)
    for row in range(rows):
        if row % 10 < 2:
            clicks[row] = (clicks[row - 1] + 1) % items if row % 10 else random.integers(items)
        else:
            on = (clicks[row - 1] + random.integers(1, 3)) % items
            clicks[row] = clicks[row - 2] if random.random() < 0.3 else on
    return pd.DataFrame({"user": np.arange(rows) // 10, "action": clicks})


@pytest.mark.parametrize(
    ("name", "items", "memory"), [("next_action", 20, "30MB"), ("next_item", 200, "3MB")]
)
def test_the_ready_networks_come_near_the_true_loss(name, items, memory, tmp_path):
    walks(0, items).to_csv(path := tmp_path / "log.csv", index=False)
    new = walks(1, items)
    entropy = -(0.3 * np.log(0.3) + 0.7 * np.log(0.35))
    truth = 0.1 * np.log(items) + 0.8 * entropy  # at most, as a step back may be a step on
    losses = [log_loss(um.fit(um.load(name), path, memory=each), new) for each in ("2GB", memory)]
    assert losses[0] < truth + 0.12
    assert losses[1] == pytest.approx(losses[0], abs=5e-3)


def test_a_mixture_adds_up_its_counts_over_fits_and_takes_new_items():
    first, later = walks(0, 100), walks(1, 150).assign(user=lambda log: log["user"] + 1000)
    stepwise = um.fit(um.fit(um.load("next_item"), first), later)
    at_once = um.fit(um.load("next_item"), pd.concat([first, later]))
    assert set(stepwise.states("action")) == set(at_once.states("action"))
    new = walks(2, 150)
    assert log_loss(stepwise, new) == pytest.approx(log_loss(at_once, new), abs=0.03)


@pytest.mark.parametrize("name", ["next_action", "next_item"])
@pytest.mark.parametrize("actions", ["a", "aaaa", "abcabcab"])
def test_the_ready_networks_fit_tiny_logs(name, actions):
    log = pd.DataFrame({"action": list(actions)})
    assert 0 < log_loss(um.fit(um.load(name), log), log) < 2


def test_a_word_that_leaves_the_vocabulary_takes_its_weights_along():
    def log(users, own):
        texts = [f"{own * (user == 0)} {'yes' if user % 2 else 'no'}" for user in range(users)]
        rows = {"user": range(users), "text": texts, "goal": np.arange(users) % 2}
        return pd.concat([pd.DataFrame(rows)] * 10)

    words = {"role": "input", "kind": "words"}
    start = network(text=words, goal={"role": "goal", "effects": ["text"]})
    model = um.fit(um.fit(start, log(8, "aardvark")), log(30, ""))
    assert "aardvark" not in model["text"].vocabulary
    beliefs = um.replay(model, log(2, ""), hide="goal")
    assert list(beliefs["goal:1"][:2] > 0.9) == [False, True]


def test_a_far_input_gives_a_lognormal_leaf_a_finite_prediction():
    y = {"role": "cue", "kind": "lognormal", "effects": ["x"], "coefficients": {"x": 1}}
    model = network(x={"role": "input", "kind": "number"}, y=y)
    found = um.replay(model, pd.DataFrame({"x": [1, 9999], "y": 1}), predict="y")
    assert found["predicted:y"][0] == pytest.approx(np.expm1(1.5))
    assert np.isfinite(found.filter(like="predicted")).all(axis=None)


def test_an_input_without_a_column_is_reported_unless_it_is_hidden(recwarn):
    log = choices(0, 300)[0]
    model = um.fit(network(**INPUTS, choice=CHOICE), log)
    hidden = log_loss(model, log.drop(columns="shop"), hide="shop")
    assert not recwarn
    with pytest.warns(um.LogWarning, match='no column for the input "shop"'):
        assert log_loss(model, log.drop(columns="shop")) == hidden


def test_the_shrinkage_that_is_not_written_is_found():
    choice = CHOICE | {"states": list("abc"), "coefficients": {}, "shrinkage": {"shop": 123.45}}
    start = network(**INPUTS, choice=choice)
    assert um.Network.from_dict(start.to_dict()) == start
    _, shop, price, noise = um.fit(start, choices(0)[0])["choice"].coefficients.shrinkage
    assert shop == 123.45
    assert price < 30 < noise


@pytest.mark.parametrize(("hide", "pairs"), [(None, ["a, x", "a, y"]), ("mood", ["a, x"])])
def test_a_combination_of_one_event_has_no_weight_beside_a_hidden_parent(hide, pairs):
    log = pd.DataFrame({"shop": "a", "noise": list("xxy"), "mood": 0, "choice": list("aba")})
    mood = {"role": "affect", "states": 2, "table": [0.5, 0.5]}
    choice = {"role": "action", "effects": ["mood", "noise", ["shop", "noise"]]}
    start = network(shop=INPUTS["shop"], noise=INPUTS["noise"], mood=mood, choice=choice)
    levels = um.fit(start, log, hide=hide).effects("choice").groupby("term")["levels"]
    assert sorted(set(levels.get_group("shop, noise"))) == pairs
    assert set(levels.get_group("noise")) == {"x", "y"}
