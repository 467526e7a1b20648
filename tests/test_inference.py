"""Random networks against the oracle, by every route that the engine can take."""

import os

import numpy as np
import pytest
from helpers import as_frame, read_case
from oracle import Unrolled, enumerate_joint, marginal
from random_networks import random_logs, random_network
from routes import by_some_route

import usermodel as um

SEEDS = range(int(os.environ.get("USERMODEL_TEST_SEEDS", 36)))


@pytest.fixture
def problem(seed, monkeypatch):
    """A network, two users' events, and a log with copies of them; the seed picks the route."""
    overlapping = seed % 2 == 1
    network = random_network(seed, overlapping)
    logs = random_logs(network, seed, users=2, overlapping=overlapping, outliers=seed % 5 == 0)
    return (
        network,
        [Unrolled(network, log) for log in logs],
        *by_some_route(logs, seed, monkeypatch),
    )


def discrete(network):
    return [name for name, keys in network["variables"].items() if "states" in keys]


@pytest.mark.parametrize("name", ["overlap-with-last-action", "fact-corrected", "far-outlier"])
def test_the_oracle_matches_known_answers(name):
    case = read_case(name)
    oracle = Unrolled(case["network"], case["events"])
    np.testing.assert_allclose(oracle.log_likelihoods(), case["log_likelihood"], atol=1e-9)
    factors = oracle.upto(2)
    assert marginal(factors) == pytest.approx(enumerate_joint(factors, ()), abs=1e-9)


@pytest.mark.parametrize("mode", ["filter", "smooth"])
@pytest.mark.parametrize("seed", SEEDS)
def test_beliefs(problem, mode, seed):
    network, oracles, log, copies = problem
    targets = [name for name in discrete(network) if seed % 3 == 1 or name[0] == "v"]
    beliefs = um.replay(um.Network.from_dict(network), log, mode, targets=targets)
    expected = np.concatenate([oracle.log_likelihoods() for oracle in oracles] * copies)
    np.testing.assert_allclose(beliefs["log_likelihood"], expected, rtol=1e-12, atol=1e-8)
    for name in targets:
        expected = np.vstack(
            [oracle.beliefs(name, mode == "smooth") for oracle in oracles] * copies
        )
        np.testing.assert_allclose(beliefs.filter(like=f"{name}:"), expected, atol=1e-8)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_path_is_the_most_probable(problem):
    network, oracles, log, copies = problem
    targets = [name for name in discrete(network) if not oracles[0].is_leaf(name)]
    path = um.replay(um.Network.from_dict(network), log, "path", targets=targets)
    for oracle in oracles:
        rows = path[path["user"] == f"{oracle.events[0]['user']}-{copies - 1}"]
        chosen = {(now, name): state for name in targets for now, state in enumerate(rows[name])}
        assert oracle.best(chosen) == pytest.approx(oracle.best(), abs=1e-8)


@pytest.mark.parametrize("seed", SEEDS)
def test_one_em_step_adds_the_expected_counts(problem):
    network, oracles, log, copies = problem
    start = um.Network.from_dict(network)
    fitted = um.fit(start, log, iterations=1, restarts=1)
    if um.fit(start, log, iterations=1, restarts=1, seed=1) != fitted:
        return pytest.skip("the start is symmetric, so it was shaken")
    for name in (name for name in discrete(network) if not oracles[0].is_leaf(name)):
        counts = {part: 10 * getattr(start[name], part) for part in start[name].parts}
        for oracle in oracles:
            for now, event in enumerate(oracle.events):
                nodes, kept, redrawn = oracle.rules[now, name]
                share = copies * oracle.posterior(nodes) / np.maximum(kept + redrawn, 1e-300)
                counts["table"] += (share * redrawn).reshape(-1, *redrawn.shape).sum(0)
                steps = any(event[each] is not None for each in start[name].steps_on or ["time"])
                if start[name].previous and steps and kept.any():
                    counts["transition"] += share * kept
        for part, expected in counts.items():
            found = getattr(fitted[name], part) * fitted[name].counts[part][..., None]
            np.testing.assert_allclose(found, expected, atol=1e-7)


@pytest.mark.parametrize("seed", SEEDS)
def test_predictions_come_before_the_event(problem, seed):
    network, oracles, log, _ = problem
    observed = [
        name
        for name in discrete(network)
        if network["variables"][name]["role"] in ("action", "cue")
    ]
    target, losses = observed[seed % len(observed)], []
    for oracle in oracles:
        for now, event in enumerate(oracle.events):
            if isinstance(event[target], str):
                blank = {key: event[key] for key in ("session", "time")}
                before = Unrolled(network, [*oracle.events[:now], blank])
                state = network["variables"][target]["states"].index(event[target])
                losses.append(-np.log(max(before.posterior([(now, target)])[state], 1e-15)))
    if not losses or any("steps_on" in keys for keys in network["variables"].values()):
        pytest.skip("nothing to score, or the event decides what steps")
    scores = um.evaluate(um.Network.from_dict(network), log, target)
    assert scores.log_loss == pytest.approx(np.mean(losses), abs=1e-7)


@pytest.mark.filterwarnings("ignore::usermodel.LogWarning")
@pytest.mark.parametrize("seed", range(100, 130))
def test_skipping_equals_a_log_without_the_impossible_events(seed):
    network = random_network(seed, overlapping=True)
    (events,) = random_logs(
        network, seed, events=9, overlapping=True, possible=False, outliers=True
    )
    kept = []
    for event in events:
        if marginal(Unrolled(network, [*kept, event]).upto(None)) > -np.inf:
            kept.append(event)
    beliefs = um.replay(
        um.Network.from_dict(network), as_frame(events), "smooth", on_impossible="skip"
    )
    assert list(beliefs["event:skipped"]) == [not any(e is k for k in kept) for e in events]
    assert not beliefs.isna().any(axis=None)
    counted = beliefs["log_likelihood"][~beliefs["event:skipped"]]
    np.testing.assert_allclose(counted, Unrolled(network, kept).log_likelihoods(), atol=1e-7)
