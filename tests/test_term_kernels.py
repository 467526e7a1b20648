"""The kernels of the past, of effects and of mixtures, each against a plain version."""

import numpy as np
import pytest
from helpers import as_frame
from oracle_inputs import amounts, spelt_out, with_past
from random_effects import COLUMNS, random_pasts
from random_mixtures import random_mixture
from scipy.special import log_softmax

import usermodel as um
from usermodel import engine
from usermodel.engine.kernels import effects, logistic, mixture
from usermodel.events.columns.encode import encode
from usermodel.events.columns.reader import Reader

pytestmark = pytest.mark.filterwarnings("ignore::usermodel.LogWarning")

NOTHING, NO_VALUES = np.empty(0), np.empty(0, np.int32)


def long_histories(seed):
    """Rules of the past, and three users with overlapping sessions, ties and empty values."""
    random, states = np.random.default_rng(seed), ["s0", "s1", "s2", "s3"]
    variables = {name: {"role": "cue", "states": states} for name in ("a", "b", "v0")}
    variables["b"] = variables["b"] | {"missing": "s3"}
    variables |= {"x": {"role": "cue", "kind": "gaussian"}} | COLUMNS | random_pasts(random)
    logs = [
        [
            {"user": user, "session": int(random.integers(3)), "time": float(time)}
            | {name: random.choice([*states, None]) for name in ("a", "b", "v0")}
            | {name: random.choice([0.5, 2.0, None]) for name in ("x", "price", "size")}
            | {"kind": random.choice(["s0", "s1", "other", "new", None])}
            for time in np.cumsum(random.choice([0, 1, 3, 20], 40))
        ]
        for user in range(3)
    ]
    return {"variables": variables} | ({"session_gap": 30} if seed % 3 == 0 else {}), logs


@pytest.mark.parametrize("seed", range(30))
def test_following_the_past(seed):
    data, logs = long_histories(seed)
    network, keys = um.Network.from_dict(data), spelt_out(data["variables"])
    log = as_frame([event for events in logs for event in events])
    expected = [event for events in logs for event in with_past(data, events)]
    ((rows, found),) = engine.derived_chunks(network, encode(network, Reader(network, log)))
    assert sorted(rows) == list(range(len(log)))
    for variable in (each for each in network.variables.values() if each.past):
        name, levels = variable.name, variable.levels or [None]
        offsets, codes, sizes = engine.input_bags([variable], found)
        for row, low, high in zip(rows, offsets, offsets[1:], strict=False):
            bag = {levels[codes[entry]]: sizes[entry] for entry in range(low, high)}
            assert bag == pytest.approx(amounts(keys[name], expected[row][name])), (name, row)


@pytest.mark.parametrize("seed", [1, 2, 4, 5])
def test_an_event_that_is_not_counted_leaves_no_mark(seed):
    data, (events, *_) = long_histories(seed)
    network, counted = um.Network.from_dict(data), np.random.default_rng(seed).random(40) < 0.7
    evidence = encode(network, Reader(network, as_frame(events)))
    ((rows, skipping),) = engine.derived_chunks(network, evidence, counted)
    ((others, without),) = engine.derived_chunks(network, evidence[np.flatnonzero(counted)])
    derived = [each for each in network.variables.values() if each.past]
    found = engine.input_bags(derived, skipping[np.argsort(rows)[counted]])
    for ours, theirs in zip(
        found, engine.input_bags(derived, without[np.argsort(others)]), strict=True
    ):
        np.testing.assert_array_equal(ours, theirs)


def random_terms(seed, events=5, size=None):
    """Features and a model, and the same as a matrix (event, configuration, value, weight)."""
    random, size = np.random.default_rng(seed), size or [1, 2, 3, 4, 5, 8, 9, 17][seed % 8]
    covered = random.random((12, size)) < random.choice([0, 0.5, 1], (12, 1))
    covered[8:] = np.arange(size) < random.integers(2, size=(4, 1))  # the rows of a `same` term
    starts = np.append(0, np.cumsum(covered.sum(axis=1)))
    varies, shifts = random.random(3) < 0.5, random.integers(-1, 2, (2, 3, 3))
    shifts[:, :, ~varies] = shifts[:, :1, ~varies]
    model = effects.Model(starts, np.nonzero(covered)[1].astype(np.int32), shifts, varies, size)
    slots, listed, offsets = random.integers(2, size=events), [], [0]
    matrix = np.zeros((events, 3, size, starts[-1]))
    for event in range(events):
        for row in 2 * random.permutation(6)[: random.integers(6)]:
            term, amount = row // 4, random.normal()
            same = random.integers(size) if term == 2 else -1
            listed.append((row, amount, term, same))
            for configuration, shift in enumerate(shifts[slots[event], :, term]):
                for weight in range(*starts[row + shift :][:2]) if shift >= 0 else ():
                    value = same if term == 2 else model.columns[weight]
                    matrix[event, configuration, value, weight] += amount
        offsets.append(len(listed))
    kinds = np.int64, float, np.int16, np.int32
    columns = map(np.array, zip(*listed, strict=True), kinds)
    return ((np.array(offsets), *columns), model, slots), matrix, random.normal(size=starts[-1])


@pytest.mark.parametrize("scale", [1, 1000])
@pytest.mark.parametrize("seed", range(16))
def test_summing_effects(seed, scale):
    given, matrix, weights = random_terms(seed)
    weights, sums = weights * scale, matrix @ weights * scale
    np.testing.assert_allclose(effects.predictors(*given, weights, False, NO_VALUES), sums)
    logs, values = log_softmax(sums, axis=2), np.array([0, -1, 0, 0, sums.shape[2] - 1], np.int32)
    found = effects.predictors(*given, weights, True, NO_VALUES)
    np.testing.assert_allclose(found, logs, atol=1e-11)
    own = logs[np.arange(5), :, values] * (values >= 0)[:, None]
    found = effects.predictors(*given, weights, True, values)
    np.testing.assert_allclose(found[..., 0], own, atol=1e-11)


@pytest.mark.parametrize("seen", [False, True])
@pytest.mark.parametrize("seed", range(16))
def test_the_softmax_loss_and_its_derivatives(seed, seen):
    (given, matrix, weights), random = random_terms(seed), np.random.default_rng(seed)
    size, events = matrix.shape[2], np.array([0, 2, 3])
    values = random.integers(size, size=5).astype(np.int32) if seen else NO_VALUES
    posterior = random.random((5, 3, 1 if seen else size)) * (random.random((5, 3, 1)) < 0.8)
    whole = posterior * np.eye(size)[values][:, None] if seen else posterior
    gradient, curvature = np.ones((2, len(weights)))
    losses = effects.softmax_loss(
        *given, weights, events, values, posterior, gradient, curvature, 1.0
    )
    whole, matrix = whole[events], matrix[events]
    logs, mass = log_softmax(matrix @ weights, axis=2), whole.sum(axis=2, keepdims=True)
    np.testing.assert_allclose(losses, -(whole * logs).sum(axis=(1, 2)), atol=1e-12)
    slopes, bends = mass * np.exp(logs) - whole, mass * np.exp(logs) * (1 - np.exp(logs))
    np.testing.assert_allclose(gradient - 1, np.tensordot(slopes, matrix, 3), atol=1e-12)
    np.testing.assert_allclose(curvature - 1, np.tensordot(bends, matrix**2, 3), atol=1e-12)


@pytest.mark.parametrize("scale", [1, 1000])
@pytest.mark.parametrize("seen", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_the_logistic_is_the_softmax_of_two_values(seed, seen, scale):
    (given, _, weights), random = random_terms(seed, 60, size=2), np.random.default_rng(seed)
    values = random.integers(-1, 2, 60).astype(np.int32) if seen else NO_VALUES
    found = logistic.log_probabilities(*given, weights * scale, values)
    expected = effects.predictors(*given, weights * scale, True, values)
    np.testing.assert_allclose(found, expected, atol=1e-11)
    events = np.flatnonzero(values >= 0) if seen else random.permutation(60)[:40]
    given = *given, weights * scale, events, values, random.random((60, 3, 2 - seen))
    ours, theirs = np.ones((2, 2, len(weights)))
    losses = logistic.softmax_loss(*given, *ours)
    np.testing.assert_allclose(losses, effects.softmax_loss(*given, *theirs, 1.0), atol=1e-11)
    np.testing.assert_allclose(ours, theirs, atol=1e-11)


@pytest.mark.parametrize("squared", [False, True])
@pytest.mark.parametrize("seed", range(0, 32, 8))
def test_carrying_the_derivatives_of_a_number(seed, squared):
    given, matrix, weights = random_terms(seed)
    events, into = np.array([1, 2, 4]), np.zeros(len(weights))
    derivatives = np.random.default_rng(seed).normal(size=(3, 3))
    effects.add_derivatives(*given, events, derivatives, squared, into)
    expected = np.tensordot(derivatives, matrix[events, :, 0] ** (1 + squared))
    np.testing.assert_allclose(into, expected, atol=1e-12)


def test_expanding_drops_levels_and_keys_that_have_no_weights():
    """One term: the interaction of two inputs of three levels, with `same` of the first."""
    levels = np.array([0, 2, -1, 3, 2**31 - 1, 1, 2], np.int32)
    inputs = np.array([0, 5, 7]), levels, np.array([2.0, 3, 1, 1, 1, 5, 7])
    terms, factors = np.array([[0, 2, 0, 2, 10, 4, 0, 0, 3]]), np.array([[0, 3], [1, 3]])
    keys, same_map = np.array([0 * 3 + 2, 2 * 3 + 1]), np.array([-1, 0, 6], np.int32)
    offsets, rows, sizes, _, values = effects.expand(
        inputs, 1, terms, factors, keys, same_map, True
    )
    assert list(offsets) == [0, 2]
    assert set(zip(rows, sizes, values, strict=True)) == {(10, 2 * 7 * 3, 6), (14, 3 * 5 * 3, 6)}


@pytest.mark.parametrize("seed", range(6))
def test_a_mixture_takes_a_level_out_of_range_as_empty_and_leaves_its_scratch_clean(seed):
    network = um.Network.from_dict(random_mixture(seed)[0])
    shop = engine.Mixture.of(network["item"], network.variables)
    count, scratch = len(shop.inputs), np.zeros(shop.size)
    empty = np.zeros(count + 1, np.int64), NO_VALUES, NOTHING
    for level in (-5, 13, 2**31 - 1, 1):
        given = np.arange(count + 1), np.full(count, level, np.int32), np.ones(count)
        found = shop.most_probable(given, 1, 0, scratch)[1]
        assert level == 1 or (found == shop.most_probable(empty, 1, 0)[1]).all()
        assert shop.log_likelihoods(given, np.array([3], np.int32)) == pytest.approx(
            np.log(found[0, 3])
        )
        shop.most_probable(given, 1, 2, scratch)
        assert not scratch.any()


@pytest.mark.parametrize("most", [1, 2, 5])
def test_the_largest_in_each_row(most):
    random = np.random.default_rng(most)
    rows = [random.integers(4, size=length).astype(float) for length in random.integers(9, size=40)]
    starts = np.cumsum([0, *map(len, rows)])
    ranks = np.concatenate([np.argsort(np.argsort(-row, kind="stable")) for row in rows])
    found = mixture.largest_in_rows(starts, np.concatenate(rows), most)
    np.testing.assert_array_equal(found, ranks < most)
