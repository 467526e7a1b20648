"""Random networks with inputs, the past and effects, against the oracle."""

import os
from copy import deepcopy
from functools import cache

import numpy as np
import pandas as pd
import pytest
from helpers import as_frame, network_of
from oracle import Unrolled
from oracle_inputs import spelt_out
from random_effects import random_effects_logs, random_effects_network
from routes import by_some_route

import usermodel as um
from usermodel import engine
from usermodel.engine.runtime import windows
from usermodel.events.columns.encode import encode
from usermodel.events.columns.reader import Reader

pytestmark = pytest.mark.filterwarnings("ignore::usermodel.LogWarning")

SEEDS = range(int(os.environ.get("USERMODEL_TEST_SEEDS", 14)))


@cache
def drawn(seed):
    network = random_effects_network(seed, overlapping := seed % 2 == 1)
    return network, random_effects_logs(network, seed, 2, 6, overlapping, outliers=seed % 5 == 0)


@pytest.fixture
def problem(seed, monkeypatch):
    """A network, two users' events, and a log with copies of them; the seed picks the route."""
    network, logs = drawn(seed)
    return network, logs, *by_some_route(logs, seed, monkeypatch)


def modelled(network):
    """The discrete variables that are not inputs."""
    variables = spelt_out(network["variables"]).items()
    return [name for name, keys in variables if "states" in keys and keys["role"] != "input"]


@pytest.mark.parametrize("mode", ["filter", "smooth"])
@pytest.mark.parametrize("seed", SEEDS)
def test_beliefs(problem, mode, seed):
    network, logs, log, copies = problem
    hide = [[], [], ["a"], ["kind", "v0"], ["before", "price"]][seed % 5] * (mode == "smooth")
    oracles = [Unrolled(network, events, hide) for events in logs]
    targets = [name for name in modelled(network) if seed % 3 == 1 or name[0] == "v"]
    beliefs = um.replay(um.Network.from_dict(network), log, mode, targets=targets, hide=hide)
    expected = np.concatenate([oracle.log_likelihoods() for oracle in oracles] * copies)
    np.testing.assert_allclose(beliefs["log_likelihood"], expected, rtol=1e-12, atol=1e-8)
    for name in targets:
        expected = [oracle.beliefs(name, mode == "smooth") for oracle in oracles] * copies
        found = beliefs.filter(regex=f"^{name}:")
        np.testing.assert_allclose(found, np.vstack(expected), atol=1e-8)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_path_is_the_most_probable(problem):
    network, logs, log, copies = problem
    oracles = [Unrolled(network, events) for events in logs]
    targets = [name for name in modelled(network) if not oracles[0].is_leaf(name)]
    path = um.replay(um.Network.from_dict(network), log, "path", targets=targets)
    for oracle in oracles:
        rows = path[path["user"] == f"{oracle.events[0]['user']}-{copies - 1}"]
        chosen = {(now, name): state for name in targets for now, state in enumerate(rows[name])}
        assert oracle.best(chosen) == pytest.approx(oracle.best(), abs=1e-8)


def mean_and_sd(oracle, now):
    """Of the number "x"."""
    keys = oracle.keys_at("x", now)
    rows = np.array(keys["table"])
    shares = oracle.posterior([(now, parent) for parent in keys.get("parents", [])])
    means, variances = rows[..., 0], rows[..., -1] ** (1 if keys["kind"] == "poisson" else 2)
    if keys["kind"] == "lognormal":
        scale = np.exp(means + variances / 2)
        means, variances = scale - 1, np.expm1(variances) * scale**2
    mean = (shares * means).sum()
    return mean, np.sqrt((shares * (variances + (means - mean) ** 2)).sum())


@pytest.mark.parametrize("seed", SEEDS)
def test_predictions_take_the_past_and_the_inputs_alone(problem):
    data, logs, log, copies = problem
    data = deepcopy(data)
    for keys in data["variables"].values():
        keys.pop("steps_on", None)  # with which the event itself decides what steps
    before = [
        (now, Unrolled(data, events[: now + 1], predicting=True))
        for events in logs
        for now in range(len(events))
    ]
    network = um.Network.from_dict(data)
    found = engine.predict(network, evidence_of(network, log), [*modelled(data), "x"]).targets
    for name in modelled(data):
        expected = [oracle.posterior([(now, name)]) for now, oracle in before] * copies
        np.testing.assert_allclose(found[name].probabilities.T, expected, atol=1e-8)
    expected = [mean_and_sd(oracle, now) for now, oracle in before] * copies
    np.testing.assert_allclose(found["x"].probabilities.T, expected, rtol=1e-8, atol=1e-8)


def evidence_of(network, log):
    return encode(network, Reader(network, log))


@pytest.mark.parametrize("seed", SEEDS)
def test_live_beliefs(seed):
    network, logs = drawn(seed)
    tracker = um.Tracker(um.Network.from_dict(network))
    for events in logs:
        oracle, beliefs = Unrolled(network, events), tracker.observe_many(events)
        found = [belief.log_likelihood for belief in beliefs]
        np.testing.assert_allclose(found, oracle.log_likelihoods(), rtol=1e-12, atol=1e-8)
        found = [belief.array("v0") for belief in beliefs]
        np.testing.assert_allclose(found, oracle.beliefs("v0", False), atol=1e-8)


@pytest.mark.parametrize("suffix", [".yaml", ".npz"])
@pytest.mark.parametrize("seed", SEEDS[::2])
def test_saving_changes_nothing(seed, suffix, tmp_path):
    data, logs = drawn(seed)
    network, path = um.Network.from_dict(data), tmp_path / f"network{suffix}"
    network.save(path)
    assert um.load(path) == network == um.Network.from_dict(network.to_dict())
    log = as_frame(logs[0])
    pd.testing.assert_frame_equal(
        um.replay(um.load(path), log), um.replay(network, log), check_exact=True
    )


def moved(network, name, step):
    """The network with `step` added to the weights of a variable's effects."""
    data = network.to_dict(arrays=True)
    terms = data["variables"][name]["coefficients"].values()
    for term, span in zip(terms, network[name].coefficients.sparsity.spans(), strict=True):
        term["values"] = term["values"] + step[span]
    return um.Network.from_dict(data)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_gradient_of_the_examples_is_that_of_the_log_likelihood(problem, seed):
    """This is Fisher's identity, so it tests the E-step's posteriors too."""
    data, _, log, _ = problem
    network, random = um.Network.from_dict(data), np.random.default_rng(seed)
    evidence = evidence_of(network, log)
    parts = engine.ExpectedCounts(network, evidence).under(network).parts
    for name, variable in network.variables.items():
        if not variable.effects:
            continue
        weights = variable.coefficients.weights
        gradient, step = np.zeros(len(weights)), 1e-6 * random.normal(size=len(weights))
        for examples in parts.get((name, "effects"), []):
            examples.losses(weights, gradient)
        up, down = (
            engine.filter(moved(network, name, sign * step), evidence).log_likelihood.sum()
            for sign in (1, -1)
        )
        expected = -gradient @ step * variable.weight / variable.coefficients.sd**2
        rounding = 1e-10 + 1e-14 * abs(up)
        assert (up - down) / 2 == pytest.approx(expected, rel=1e-4, abs=rounding), name


def softmax(logits):
    return np.exp(logits) / np.exp(logits).sum(axis=-1, keepdims=True)


def twins(random, lag):
    """A network with effects, and the same one as full tables. `lag` lets it see the past."""
    item = {"role": "input", "states": ["i", "j", "k", "l"]}
    before = {"role": "input"} | (
        {"derive": {"lag": 1, "of": "action"}, "missing": "start"}
        if lag
        else {"states": ["start", "i", "j", "k"]}
    )
    goal = {"role": "goal", "states": 2, "lasts": "user", "keep": 0.9, "half_life": 50}
    action = {"role": "action", "states": ["i", "j", "k"]}
    dwell = {"role": "cue", "kind": "gaussian"}
    shapes = [2, (4, 2), (2, 4, 2), 3, (2, 3), (4, 2, 3), (4, 3), 2, 4]
    base, by_item, stays, usual, by_goal, both, follows, level, slow = (
        random.normal(size=shape) for shape in shapes
    )
    with_effects = network_of(
        item=item,
        before=before,
        goal=goal
        | {
            "effects": ["item", [{"previous": "goal"}, "item"]],
            "coefficients": {"intercept": base, "item": by_item, "previous goal, item": stays},
        },
        action=action
        | {
            "effects": ["goal", ["item", "goal"], "before", {"same": "item"}],
            "coefficients": {"intercept": usual, "goal": by_goal, "item, goal": both}
            | {"before": follows, "same item": 0.7},
        },
        dwell=dwell
        | {"effects": ["goal", "item"], "coefficients": {"goal": level, "item": slow}, "sd": 2},
    )
    odds = (usual + by_goal + both + 0.7 * np.eye(4, 3)[:, None])[:, :, None] + follows
    rows = np.stack([level[:, None] + slow, np.full((2, 4), 2)], axis=-1)
    with_tables = network_of(
        item=item,
        before=before,
        goal=goal
        | {"parents": ["item"], "table": softmax(base + by_item)}
        | {"previous": ["goal"], "transition": softmax(base + by_item + stays)},
        action=action | {"parents": ["item", "goal", "before"], "table": softmax(odds)},
        dwell=dwell | {"parents": ["goal", "item"], "table": rows},
    )
    return with_effects, with_tables


@pytest.mark.parametrize("lag", [False, True])
@pytest.mark.parametrize("mode", ["filter", "smooth", "path"])
def test_effects_equal_their_full_tables_in_windows_and_on_threads(mode, lag, monkeypatch):
    random, count = np.random.default_rng(0), 9000
    with_effects, with_tables = twins(random, lag)
    log = pd.DataFrame(
        {
            "user": np.where(random.random(count) < 0.5, 0, random.integers(300, size=count)),
            "time": np.arange(count) / 10,
            "item": random.choice([*"ijkl"], count),
            "action": random.choice([*"ijk", None], count),
            "dwell": random.normal(size=count),
        }
        | ({} if lag else {"before": random.choice(["start", *"ijk"], count)})
    )
    expected = um.replay(with_tables, log, mode, threads=1)
    seams, agree = [], windows.agree
    monkeypatch.setattr(windows, "MARGIN", 32)
    monkeypatch.setattr(windows, "agree", lambda *given: seams.extend(given[0]) or agree(*given))
    found = um.replay(with_effects, log, mode, threads=3)
    pd.testing.assert_frame_equal(found, expected, rtol=0, atol=1e-9)
    pd.testing.assert_frame_equal(
        found, um.replay(with_effects, log, mode, threads=1), check_exact=True
    )
    assert seams or lag


@pytest.mark.parametrize("seed", SEEDS[:4])
def test_many_users_in_mixed_order_on_threads(seed, monkeypatch):
    data, logs = drawn(seed)
    expected = np.concatenate([Unrolled(data, events).log_likelihoods() for events in logs] * 500)
    log = as_frame([event for events in logs for event in events])
    log = pd.concat([log.assign(user=log["user"] + 2 * copy) for copy in range(500)])
    order = np.argsort(log["time"].to_numpy(), kind="stable")
    found = um.replay(um.Network.from_dict(data), log.iloc[order], threads=3)
    np.testing.assert_allclose(found["log_likelihood"], expected[order], rtol=1e-12, atol=1e-8)


@pytest.mark.parametrize("is_parent", [False, True])
@pytest.mark.parametrize("shown", [["a", "b", "c"], ["a", None, "c"], [None] * 3])
def test_an_input_that_is_asked_for_is_its_value_and_costs_no_likelihood(shown, is_parent):
    shares, sign = [0.25, 0.75, 0], {"role": "cue", "states": 2, "table": [0.5, 0.5]}
    variables = {
        "item": {"role": "input", "states": [*"abc"], "shares": shares},
        "sign": sign | ({"parents": ["item"], "table": [[0.5, 0.5]] * 3} if is_parent else {}),
    }
    decisions = {"offer": {"parents": ["item"], "options": {"yes": [1, 2, 4]}}}
    network = um.Network.from_dict({"variables": variables, "decisions": decisions})
    log = pd.DataFrame({"item": shown, "sign": 0})
    expected = np.array([np.eye(3)["abc".index(each)] if each else shares for each in shown])
    for infer in (engine.predict, engine.filter, engine.smooth):
        found = infer(network, evidence_of(network, log), ["item", "offer"])
        np.testing.assert_allclose(found.log_likelihood, np.log(0.5))
        np.testing.assert_allclose(found.targets["item"].probabilities.T, expected, atol=1e-12)
        np.testing.assert_allclose(found.targets["offer"].probabilities[0], expected @ [1, 2, 4])
    tracker = um.Tracker(network)
    for item, utility in zip(shown, expected @ [1, 2, 4], strict=True):
        belief = tracker.observe("ann", {"item": item, "sign": 0})
        assert belief.decide("offer").utilities["yes"] == pytest.approx(utility)
        assert belief.log_likelihood == pytest.approx(np.log(0.5))


@pytest.mark.parametrize("keep", [1, 0.5])
@pytest.mark.parametrize("mode", ["filter", "smooth"])
def test_log_odds_of_thousands_lose_nothing(mode, keep):
    """The price all but rules a goal out, and then the action all but proves it."""
    stays = {"s0": {"s0": 1.0}, "s1": {"s1": 2.0}}
    goal = {"role": "goal", "states": ["s0", "s1"], "lasts": "user", "keep": keep}
    goal |= {"effects": [{"previous": "goal"}, "price"]}
    goal |= {"coefficients": {"previous goal": stays, "price": {"s0": 1.0}}}
    action = {"role": "action", "states": ["s0", "s1"], "effects": [["goal", "price"]]}
    action |= {"coefficients": {"goal, price": {"s0": {"s0": 1.0}}}}
    network = network_of(goal=goal, action=action, price={"role": "input", "kind": "number"})
    log = pd.DataFrame({"price": [2000.0] * 3, "action": "s1"})
    found = um.replay(network, log, mode)
    # Either goal costs 2000 an event, which leaves a chain of these weights.
    table, transition = np.array([1, 0.5]), np.exp([[0, -1], [0, 2]]) * [1, 0.5]
    step = keep * transition + (1 - keep) * table
    forward = np.array([table, table @ step, table @ step @ step])
    backward = np.array([step @ step @ [1, 1], step @ [1, 1], [1, 1]]) ** (mode == "smooth")
    expected = forward * backward / (forward * backward).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(found.filter(like="goal:"), expected, atol=1e-9)
    assert found["log_likelihood"].sum() == pytest.approx(np.log(forward[-1].sum()) - 6000)


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 4])
def test_a_fitted_network_is_saved_whole_and_means_what_its_file_says(seed, tmp_path):
    data, logs = drawn(seed)
    start, log = um.Network.from_dict(data), as_frame([e for events in logs for e in events])
    fitted = um.fit(start, log, iterations=2, restarts=1)
    for path in (tmp_path / "fitted.yaml", tmp_path / "fitted.npz"):
        fitted.save(path)
        assert um.load(path) == fitted
    written = fitted.to_dict()
    for name, keys in written["variables"].items():
        keys |= {part: getattr(fitted[name], part).tolist() for part in fitted[name].parts}
    expected = np.concatenate([Unrolled(written, events).log_likelihoods() for events in logs])
    found = um.replay(fitted, log)["log_likelihood"]
    np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-8)


def test_an_interaction_of_huge_numbers_does_not_overflow():
    numbers = {name: {"role": "input", "kind": "number"} for name in "pqrs"}
    action = {"role": "action", "states": 2, "effects": [[*numbers]]}
    network = network_of(**numbers, action=action | {"coefficients": {"p, q, r, s": [1, 0]}})
    log = pd.DataFrame(dict.fromkeys(numbers, 1e90) | {"action": [0, 1]})
    assert list(um.replay(network, log)["log_likelihood"]) == [0, -1e100]
