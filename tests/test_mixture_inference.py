"""A mixture with counts and shares made by hand, against the same mixture in dense arrays."""

import numpy as np
import pandas as pd
import pytest
from oracle_inputs import amounts, factors_of, with_past
from random_mixtures import ITEMS, LEVELS, random_clicks, random_mixture

import usermodel as um
from usermodel import engine
from usermodel.engine.conditionals import mixture
from usermodel.events.columns.encode import encode
from usermodel.events.columns.reader import Reader

pytestmark = pytest.mark.filterwarnings("ignore::usermodel.LogWarning")


def largest(matrix, most):
    ranks = np.argsort(np.argsort(-matrix, axis=1, kind="stable"), axis=1)
    return matrix * (ranks < most)


def normalised(matrix):
    return matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1e-300)


def dense_term(way, name, counts):
    """Each level's row of probabilities, and the count behind it."""
    as_item = np.array([[level == item for item in ITEMS] for level in LEVELS[name]], float)
    if way == "same":
        return as_item, None
    if not way:
        return normalised(largest(counts[name], mixture._LONGEST_ROW)), counts[name].sum(axis=1)
    apart, one_way = 1 - np.eye(len(ITEMS)), as_item.T @ counts[name]
    together = (one_way + one_way.T) * apart
    rows = largest(together / (counts[":overall"] + 1) ** 0.25, mixture._LONGEST_ROW)
    if way == "two_steps":
        step = normalised(largest(rows, mixture._NEIGHBOURS))
        rows = largest(step @ step * apart, mixture._LONGEST_ROW)
    return as_item @ normalised(rows), as_item @ together.sum(axis=1)


def dense_probabilities(network, counts, events):
    """Of each item at each event."""
    variables, found = network["variables"], []
    keys, factors = variables["item"], factors_of(variables["item"]["mixture"])
    overall = normalised(counts[":overall"] + 0.5)[0]
    # The count behind an event is that of the last input by nearness, or else the first by pairs.
    by_nearness = list(dict.fromkeys(name for way, name in factors if way in ("near", "two_steps")))
    by_pairs = [factor for factor in factors if not factor[0]]
    judge = ("near", by_nearness[-1]) if by_nearness else next(iter(by_pairs), None)
    for event in with_past(network, events):
        bags = {name: amounts(variables[name], event[name]) for name in LEVELS}
        context, support = 0, 0
        for gate in keys["gates"]:
            states = [*variables[gate]["states"], None]
            context = context * len(states) + states.index(event[gate])
        if judge and (bag := bags[judge[1]]):
            support = dense_term(*judge, counts)[1][LEVELS[judge[1]].index(max(bag, key=bag.get))]
        rows = [overall]
        for way, name in factors:
            bag = [bags[name].get(level, 0) for level in LEVELS[name]]
            rows.append(bag @ dense_term(way, name, counts)[0])
        shares = keys["shares"][4 * context + sum(support >= edge for edge in (4, 16, 64))]
        mixed = shares @ normalised(np.array(rows))
        found.append(mixed / mixed.sum())
    return np.array(found)


@pytest.mark.parametrize("seed", range(24))
def test_a_mixture_equals_its_dense_form(seed, monkeypatch):
    if seed % 2:
        monkeypatch.setattr(mixture, "_LONGEST_ROW", 3)
        monkeypatch.setattr(mixture, "_NEIGHBOURS", 2)
    (data, counts), events = random_mixture(seed), random_clicks(seed)
    network, log = um.Network.from_dict(data), pd.DataFrame(events)
    expected, evidence = (
        dense_probabilities(data, counts, events),
        encode(network, Reader(network, log)),
    )
    codes = evidence.values["item"]
    logs = np.where(codes >= 0, np.log(expected[np.arange(len(log)), codes]), 0)

    np.testing.assert_allclose(um.replay(network, log)["log_likelihood"], logs, atol=1e-12)
    live = [belief.log_likelihood for belief in um.Tracker(network).observe_many(events)]
    np.testing.assert_allclose(live, logs, atol=1e-12)
    whole = engine.predict(network, evidence, ["item"])
    np.testing.assert_allclose(whole.targets["item"].probabilities.T, expected, atol=1e-12)
    np.testing.assert_allclose(whole.log_likelihood, logs, atol=1e-12)
    ranked = np.argsort(-expected.round(13), axis=1, kind="stable")
    for top in (1, 4, 50):
        states, found = engine.predict(network, evidence, ["item"], top=top).targets["item"]
        np.testing.assert_array_equal(states.T, ranked[:, :top])
        np.testing.assert_allclose(found.T, -np.sort(-expected)[:, :top], atol=1e-12)
    judged = engine.judge(network, evidence, "predict", "item", np.maximum(codes, 0))
    ranks = (ranked == codes[:, None]).argmax(axis=1)
    np.testing.assert_array_equal(judged.rank[codes >= 0], ranks[codes >= 0])
    path = um.replay(network, log, "path", targets=["item"])["item"]
    assert list(path) == [ITEMS[at] for at in np.where(codes >= 0, codes, ranked[:, 0])]


@pytest.mark.parametrize("suffix", [".yaml", ".npz"])
@pytest.mark.parametrize("seed", range(4))
def test_saving_a_mixture_changes_nothing(seed, suffix, tmp_path):
    network, path = um.Network.from_dict(random_mixture(seed)[0]), tmp_path / f"shop{suffix}"
    network.save(path)
    assert um.load(path) == network
    log = pd.DataFrame(random_clicks(seed))
    pd.testing.assert_frame_equal(
        um.replay(um.load(path), log), um.replay(network, log), check_exact=True
    )


def test_networks_that_share_their_counts_keep_their_own_terms():
    (data, counts), events = random_mixture(0), random_clicks(0)
    keys, networks = data["variables"]["item"], []
    for terms in (["last"], [{"near": "lately"}]):
        keys |= {"mixture": terms, "gates": [], "shares": np.full((4, 2), 0.5)}
        networks.append(network := um.Network.from_dict(data))
        found = engine.predict(
            network, encode(network, Reader(network, pd.DataFrame(events))), ["item"]
        )
        expected = dense_probabilities(data, counts, events)
        np.testing.assert_allclose(found.targets["item"].probabilities.T, expected, atol=1e-12)
