"""Exchange keeps posteriors, by the other library's own inference, or is refused by name."""

import numpy as np
import pandas as pd
import pytest
from helpers import MOOD, SIGN, network_of
from hmmlearn import hmm
from pgmpy.inference import VariableElimination
from random_networks import random_network

import usermodel as um
from usermodel.interop import export, from_hmmlearn, from_pgmpy, to_hmmlearn, to_pgmpy


def plain_network(seed):
    """A random network without the keys that only this library has."""
    variables = random_network(seed)["variables"]
    del variables["x"]
    for keys in variables.values():
        for key in ("half_life", "steps_on", "weight"):
            keys.pop(key, None)
        if "lasts" in keys:
            keys["lasts"] = "user"
    return network_of(**variables)


def smoothed(network, log, names):
    found = um.replay(network, log, mode="smooth", targets=names)
    return np.hstack([found[[f"{n}:{s}" for s in network.states(n)]] for n in names])


def signs(network, seed):
    log = um.simulate(network, users=1, events=4, seed=seed)
    return log[["user", "a", "b"]], sorted(set(network.variables) - {"a", "b"})


@pytest.mark.parametrize("seed", range(12))
def test_pgmpy_gives_the_same_posteriors_unrolled(seed):
    network = plain_network(seed)
    log, names = signs(network, seed)
    engine = VariableElimination(to_pgmpy(network, steps=4))
    seen = {f"{name}_{step}": log[name][step] for name in "ab" for step in range(4)}
    theirs = [
        np.hstack([engine.query([f"{n}_{step}"], seen, show_progress=False).values for n in names])
        for step in range(4)
    ]
    np.testing.assert_allclose(smoothed(network, log, names), theirs, atol=1e-9, rtol=0)


@pytest.mark.parametrize("way", ["two slices", "unrolled", ".bif", ".xdsl", ".xmlbif"])
@pytest.mark.parametrize("seed", range(6))
def test_round_trips_keep_posteriors(seed, way, tmp_path):
    network = plain_network(seed)
    if way.startswith("."):
        export(network, tmp_path / f"network{way}")
        again = um.load(tmp_path / f"network{way}")
    else:
        again = from_pgmpy(to_pgmpy(network, 3 if way == "unrolled" else None))
    log, names = signs(network, seed)
    expected = smoothed(network, log, names)
    np.testing.assert_allclose(smoothed(again, log, names), expected, atol=1e-9, rtol=0)


def test_slices_that_differ_stay_unrolled():
    model = to_pgmpy(network_of(mood=MOOD, sign=SIGN), 3)
    model.get_cpds("sign_2").values[:] = 0.5
    assert len(from_pgmpy(model).variables) == 6


def random_hmm(kind, random):
    if kind == "categorical":
        model = hmm.CategoricalHMM(3)
        model.emissionprob_ = random.dirichlet(np.ones(4), 3)
    elif kind == "poisson":
        model = hmm.PoissonHMM(3)
        model.lambdas_ = random.uniform(1, 6, (3, 2))
    else:
        model = hmm.GaussianHMM(3, kind)
        model.means_ = random.normal(0, 2, (3, 2))
        model.covars_ = random.uniform(0.5, 2, (3, 2) if kind == "diag" else 3)
    model.startprob_, model.transmat_ = random.dirichlet([1] * 3), random.dirichlet([1] * 3, 3)
    return model


@pytest.mark.parametrize("kind", ["categorical", "diag", "spherical", "poisson"])
def test_hmmlearn_gives_the_same_posteriors_both_ways(kind):
    random = np.random.default_rng(0)
    model = random_hmm(kind, random)
    network = from_hmmlearn(model)
    rows = random.integers(0, 4, (50, len(network.variables) - 1))
    log, theirs = pd.DataFrame(rows, columns=list(network.variables)[1:]), model.predict_proba(rows)
    np.testing.assert_allclose(smoothed(network, log, ["state"]), theirs, atol=1e-9, rtol=0)
    np.testing.assert_allclose(to_hmmlearn(network).predict_proba(rows), theirs, atol=1e-9, rtol=0)


def test_covariances_are_refused():
    model = hmm.GaussianHMM(1, "full")
    model.startprob_, model.transmat_, model.means_ = [1.0], [[1.0]], np.zeros((1, 2))
    model.covars_ = np.array([[[1, 0.5], [0.5, 1]]])
    with pytest.raises(um.NetworkError, match="covariances"):
        from_hmmlearn(model)


def test_what_cannot_be_held_is_refused_until_it_is_dropped(tmp_path):
    pulse = {"role": "cue", "kind": "gaussian", "parents": ["mood"], "table": [[0, 1], [1, 1]]}
    network = network_of(mood=MOOD | {"half_life": "1h"}, sign=SIGN, pulse=pulse)
    with pytest.raises(um.UserModelError, match=r"`half_life` of .mood.*gaussian variable .pulse"):
        export(network, tmp_path / "network.bif")
    assert not list(tmp_path.iterdir())
    assert len(to_pgmpy(network, 2, drop=["half_life", "pulse"])) == 4
    with pytest.raises(um.UserModelError, match=r'`drop` cannot be "sing". Did you mean "sign"'):
        to_pgmpy(network, 2, drop=["half_life", "pulse", "sing"])


def test_names_that_a_format_would_change_are_refused(tmp_path):
    network = network_of(mood=MOOD, sign=SIGN | {"states": ["a, b", "c}"]})
    with pytest.raises(um.UserModelError, match=r"would not keep|cannot write"):
        export(network, tmp_path / "network.bif")
    assert not list(tmp_path.iterdir())


PLATE = """<smile version="1.0" id="moods"><nodes>
<cpt id="mood" dynamic="plate"><state id="calm"/><state id="tense"/>
  <probabilities>0.6 0.4</probabilities></cpt>
<cpt id="sign" dynamic="plate"><state id="a"/><state id="b"/><parents>mood</parents>
  <probabilities>0.9 0.1 0.3 0.7</probabilities></cpt></nodes>
<dynamic numslices="5"><cpt id="mood" order="1"><parents>mood</parents>
  <probabilities>0.7 0.3 0.2 0.8</probabilities></cpt></dynamic></smile>"""


def test_a_temporal_plate_keeps_its_arcs(tmp_path):
    (tmp_path / "moods.xdsl").write_text(PLATE)
    log = pd.DataFrame({"sign": list("abba")})
    expected = smoothed(network_of(mood=MOOD, sign=SIGN), log, ["mood"])
    np.testing.assert_allclose(smoothed(um.load(tmp_path / "moods.xdsl"), log, ["mood"]), expected)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('order="1"', 'order="2"', "mood.*order 2"),
        ("</nodes>", '<decision id="act"/></nodes>', "act.*decision"),
        ("0.3 0.7", "0.3", "sign.*3 numbers"),
        ("</smile>", "", "not valid XML"),
    ],
)
def test_xdsl_that_cannot_be_held(old, new, words, tmp_path):
    (tmp_path / "moods.xdsl").write_text(PLATE.replace(old, new))
    with pytest.raises(um.NetworkError, match=words):
        um.load(tmp_path / "moods.xdsl")


@pytest.mark.parametrize("suffix", [".bif", ".xmlbif", ".net"])
def test_a_file_that_is_no_network(suffix, tmp_path):
    (tmp_path / f"notes{suffix}").write_text("user,action\n1,open\n")
    with pytest.raises(um.NetworkError, match="notes"):
        um.load(tmp_path / f"notes{suffix}")


def test_bif_with_trailing_spaces_and_no_last_line_end(tmp_path):
    (path := tmp_path / "coin.bif").write_text(
        "network coin { \n} \nvariable side { \n  type discrete [ 2 ] { up, down }; \n} \n"
        "probability ( side ) { \n  table 0.25, 0.75; \n}"
    )
    assert um.load(path)["side"].table.tolist() == [0.25, 0.75]
