"""Random networks against pgmpy, unrolled, and long sequences against hmmlearn in log mode."""

import numpy as np
import pandas as pd
import pytest
from helpers import as_frame, network_of
from hmmlearn import hmm
from oracle import Unrolled
from pgmpy.factors.discrete import TabularCPD
from pgmpy.inference import VariableElimination
from pgmpy.models import DiscreteBayesianNetwork
from random_networks import random_logs, random_network

import usermodel as um


@pytest.mark.parametrize("seed", range(200, 208))
def test_smoothing_equals_pgmpy(seed):
    network = random_network(seed)
    variables = {name: keys for name, keys in network["variables"].items() if name[0] == "v"}
    for keys in variables.values():
        keys.pop("steps_on", None)
    network["variables"] = variables | {"a": network["variables"]["a"] | {"lasts": "user"}}
    network["variables"]["a"]["keep"] = 0.5
    (events,) = random_logs(network, seed, events=8)
    events = [{k: None if isinstance(v, dict) else v for k, v in e.items()} for e in events]
    model = DiscreteBayesianNetwork()
    for node, (nodes, kept, redrawn) in Unrolled(network, events).rules.items():
        table = kept + redrawn
        model.add_node(node)
        model.add_edges_from((parent, node) for parent in nodes[:-1])
        columns = table.reshape(-1, table.shape[-1]).T
        model.add_cpds(TabularCPD(node, len(columns), columns, nodes[:-1], table.shape[:-1]))
    seen = {
        (now, name): keys["states"].index(event[name])
        for now, event in enumerate(events)
        for name, keys in network["variables"].items()
        if event[name] is not None
    }
    names = list(network["variables"])
    beliefs = um.replay(um.Network.from_dict(network), as_frame(events), "smooth", targets=names)
    engine = VariableElimination(model)
    for now, name in set(model.nodes) - set(seen):
        expected = engine.query([(now, name)], seen, show_progress=False).values
        np.testing.assert_allclose(beliefs.filter(like=f"{name}:").iloc[now], expected, atol=1e-9)


def random_hmm(kind, states, seed, left_to_right=False):
    random = np.random.default_rng(seed)
    start, moves = random.dirichlet(np.ones(states)), random.dirichlet(np.ones(states), states)
    moves = np.triu(moves + 20 * np.eye(states)) if left_to_right else moves
    moves /= moves.sum(axis=1, keepdims=True)
    options = {"implementation": "log", "init_params": "", "n_iter": 5, "tol": -np.inf}
    sign = {"role": "cue", "kind": kind, "parents": ["state"], "strength": 0}
    if kind == "discrete":
        peer = hmm.CategoricalHMM(states, n_features=6, **options)
        peer.emissionprob_ = random.dirichlet(np.ones(6), states)
        sign |= {"states": 6, "table": peer.emissionprob_}
    elif kind == "poisson":
        peer = hmm.PoissonHMM(states, **options)
        peer.lambdas_ = random.uniform(1, 20, (states, 1))
        sign["table"] = peer.lambdas_
    else:
        peer = hmm.GaussianHMM(states, covars_prior=0, **options)
        sign["table"] = np.column_stack([random.normal(0, 3, states), random.uniform(1, 2, states)])
        peer.means_, peer.covars_ = sign["table"][:, :1], sign["table"][:, 1:] ** 2
    peer.startprob_, peer.transmat_ = start, moves
    state = {"role": "goal", "states": states, "table": start, "lasts": "user", "strength": 0}
    return network_of(state=state | {"previous": ["state"], "transition": moves}, sign=sign), peer


@pytest.mark.parametrize("left_to_right", [False, True])
@pytest.mark.parametrize(("states", "users"), [(3, 1), (7, 13), (18, 2), (21, 150)])
@pytest.mark.parametrize("kind", ["discrete", "gaussian", "poisson"])
def test_long_sequences_equal_hmmlearn(kind, states, users, left_to_right):
    network, peer = random_hmm(kind, states, users, left_to_right)
    log = um.simulate(random_hmm(kind, states, 99)[0], users, 4000 // users)
    log = log.sample(frac=0.9, random_state=0).sort_index()  # users of unequal lengths
    signs = log[["sign"]].astype(float if kind == "gaussian" else int).to_numpy()
    lengths = log.groupby("user").size().to_numpy()
    total, expected = peer.score_samples(signs, lengths)
    beliefs = um.replay(network, log, "smooth")
    np.testing.assert_allclose(beliefs.filter(like="state:"), expected, atol=1e-8)
    assert beliefs["log_likelihood"].sum() == pytest.approx(total, rel=1e-12)

    path = pd.concat([log, um.replay(network, log, "path")["state"]], axis=1)
    best = um.replay(network, path)["log_likelihood"].sum()
    assert best == pytest.approx(peer.decode(signs, lengths)[0], rel=1e-12)


@pytest.mark.parametrize("kind", ["discrete", "gaussian", "poisson"])
def test_em_without_a_prior_equals_baum_welch(kind):
    start, peer = random_hmm(kind, 4, 1)
    log = um.simulate(random_hmm(kind, 4, 2)[0], 30, 40)
    peer.fit(log[["sign"]].astype(float if kind == "gaussian" else int), [40] * 30)
    fitted = um.fit(start, log, iterations=5, tolerance=0)
    np.testing.assert_allclose(fitted.training.curve, peer.monitor_.history, rtol=1e-9)
    np.testing.assert_allclose(fitted["state"].transition, peer.transmat_, atol=1e-9)
