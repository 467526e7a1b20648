"""Copies and waits on random networks, against an enumeration of all the copies."""

import numpy as np
import pytest
from helpers import as_frame
from oracle import Unrolled, marginal
from random_copies import random_copies_logs, random_copies_network
from routes import by_some_route
from test_inference import SEEDS as ALL_SEEDS

import usermodel as um
from usermodel import engine
from usermodel.events.columns.encode import encode
from usermodel.events.columns.reader import Reader

SEEDS = ALL_SEEDS[: len(ALL_SEEDS) * 2 // 3]  # these networks are larger


@pytest.fixture
def problem(seed, monkeypatch):
    network = random_copies_network(seed, copies=seed % 6 != 5, wait=seed % 6 == 5 or None)
    logs = random_copies_logs(network, seed, users=2)
    oracles = [Unrolled(network, log) for log in logs]
    return um.Network.from_dict(network), oracles, *by_some_route(logs, seed, monkeypatch)


def modelled(network):
    return [name for name, each in network.variables.items() if each.states and not each.is_input]


@pytest.mark.parametrize("mode", ["filter", "smooth"])
@pytest.mark.parametrize("seed", SEEDS)
def test_beliefs(problem, mode, seed):
    network, oracles, log, repeats = problem
    targets = [name for name in modelled(network) if seed % 3 == 1 or name[0] == "v"]
    beliefs = um.replay(network, log, mode, targets=targets)
    expected = np.concatenate([oracle.log_likelihoods() for oracle in oracles] * repeats)
    np.testing.assert_allclose(beliefs["log_likelihood"], expected, rtol=1e-12, atol=1e-9)
    for name in targets:
        expected = [oracle.beliefs(name, mode == "smooth") for oracle in oracles] * repeats
        np.testing.assert_allclose(beliefs.filter(like=f"{name}:"), np.vstack(expected), atol=1e-9)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_path_is_the_most_probable(problem):
    network, oracles, log, repeats = problem
    targets = [name for name in modelled(network) if not oracles[0].is_leaf(name)]
    path = um.replay(network, log, "path", targets=targets)
    for oracle in oracles:
        rows = path[path["user"] == f"{oracle.events[0]['user']}-{repeats - 1}"]
        chosen = {(now, name): state for name in targets for now, state in enumerate(rows[name])}
        assert oracle.best(chosen) == pytest.approx(oracle.best(), abs=1e-8)


@pytest.mark.parametrize("seed", SEEDS)
def test_expected_counts(problem):
    network, oracles, log, repeats = problem
    evidence = encode(network, Reader(network, log))
    found = engine.ExpectedCounts(network, evidence).under(network)
    total = sum(marginal(oracle.upto(None)) for oracle in oracles)
    assert found.log_likelihood == pytest.approx(repeats * total, rel=1e-10)
    for name in (name for name in modelled(network) if not oracles[0].is_leaf(name)):
        counts = {part: 0 * getattr(network[name], part) for part in network[name].parts}
        for oracle in oracles:
            for now, event in enumerate(oracle.events):
                nodes, kept, redrawn = oracle.rules[now, name]
                share = repeats * oracle.posterior(nodes) / np.maximum(kept + redrawn, 1e-300)
                counts["table"] += (share * redrawn).reshape(-1, *redrawn.shape).sum(0)
                steps = any(event[each] is not None for each in network[name].steps_on or ["time"])
                if network[name].previous and steps and kept.any():
                    counts["transition"] += share * kept
        for part, expected in counts.items():
            np.testing.assert_allclose(found.parts[name, part], expected, atol=1e-8)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_prediction_is_for_the_copy_that_the_event_names(problem, seed):
    network, oracles, log, repeats = problem
    if any(each.steps_on for each in network.variables.values()):
        pytest.skip("the event decides what steps")
    name = next(name for name in modelled(network) if name[0] == "a")
    written, expected = random_copies_network(seed, seed % 6 != 5, seed % 6 == 5 or None), []
    for events in (oracle.events for oracle in oracles):
        for now in range(len(events)):
            before = Unrolled(written, events[: now + 1], predicting=True)
            expected.append(before.posterior([(now, name)]))
    found = um.replay(network, log, predict=name).filter(like=f"predicted:{name}:")
    np.testing.assert_allclose(found, expected * repeats, atol=1e-9)


@pytest.mark.filterwarnings("ignore::usermodel.LogWarning")
@pytest.mark.parametrize("seed", range(100, 130))
def test_skipping_equals_a_log_without_the_impossible_events(seed):
    network = random_copies_network(seed)
    (events,) = random_copies_logs(network, seed, events=9, possible=False)
    kept = []
    for event in events:
        if marginal(Unrolled(network, [*kept, event]).upto(None)) > -np.inf:
            kept.append(event)
    beliefs = um.replay(um.Network.from_dict(network), as_frame(events), on_impossible="skip")
    assert list(beliefs["event:skipped"]) == [not any(e is k for k in kept) for e in events]
    counted = beliefs["log_likelihood"][~beliefs["event:skipped"]]
    np.testing.assert_allclose(counted, Unrolled(network, kept).log_likelihoods(), atol=1e-7)
