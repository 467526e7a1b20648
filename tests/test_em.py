"""The one EM loop, and the steps that adaptation gives it."""

from itertools import product

import numpy as np
import pytest

from usermodel.engine import Evidence
from usermodel.learning.adaptation.tunable_leaves import Tuning
from usermodel.learning.em import em_steps, run_em
from usermodel.model.network import Network
from usermodel.model.variable import Variable

SIZES, EVENTS = (3, 2, 3, 5), 6


def test_the_loop_solves_the_genetic_linkage_example():
    """Counts 125, 18, 20, 34 at odds 2 + p, 1 - p, 1 - p, p; the best p solves a quadratic."""
    found = run_em(0.5, lambda p: 125 * p / (2 + p), lambda _, n: (n + 34) / (n + 72), 30)
    assert found == pytest.approx(np.roots([197, -15, -68]).max(), abs=1e-12)


def test_no_iteration_runs_before_it_is_asked_for():
    visited = []
    steps = em_steps(0, visited.append, lambda model, _: model + 1, 10)
    assert [next(steps)[1], next(steps)[1]] == [1, 2]
    assert visited == [0, 1]


@pytest.mark.parametrize("seed", range(3))
def test_a_step_of_adaptation_equals_an_enumeration_of_all_paths(seed):
    random = np.random.default_rng(seed)
    start, transition = random.dirichlet([1, 1]), random.dirichlet([1, 1], 2)
    tables = {f"cue{n}": random.dirichlet(np.ones(size), 2) for n, size in enumerate(SIZES)}
    state = Variable(
        "state",
        "affect",
        states=("a", "b"),
        lasts="session",
        previous=("state",),
        table=start,
        transition=transition,
    )
    cues = [
        Variable(name, "cue", states=tuple("vwxyz"[:size]), parents=("state",), table=table)
        for (name, table), size in zip(tables.items(), SIZES, strict=True)
    ]
    network = Network({variable.name: variable for variable in (state, *cues)}, "chain")
    values = {cue.name: random.integers(cue.size, size=EVENTS, dtype=np.int32) for cue in cues}
    values["state"] = np.array([-1, -1, 1, -1, -1, -1], np.int32)
    evidence = Evidence(np.zeros(EVENTS, np.int32), None, None, values, {}, None)
    tuning = Tuning(network, evidence, list(tables), "state", biased=False)

    pair = tuning.candidate_of(network).take([0, 0])
    counts = tuning.e_step(pair, clamped=np.array([[False, True]]))
    stepped = tuning.m_step(pair, counts, 2 * np.exp(pair.logs))

    paths = np.array(list(product(range(2), repeat=EVENTS)))
    joint = start[paths[:, 0]] * transition[paths[:, :-1], paths[:, 1:]].prod(axis=1)
    for name, table in tables.items():
        joint *= table[paths, values[name]].prod(axis=1)
    for number, chances in enumerate([joint, joint * (paths[:, 2] == 1)]):
        posterior = np.einsum("p,pes->se", chances / chances.sum(), np.eye(2)[paths])
        found = tuning.network_of(stepped.take([number]))
        for name, table in tables.items():
            expected = posterior @ np.eye(table.shape[1])[values[name]] + 2 * table
            expected /= expected.sum(axis=1, keepdims=True)
            np.testing.assert_allclose(found[name].table, expected, atol=1e-9)
