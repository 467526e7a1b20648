"""`fit` finds what is plainly there, whatever the guess or the outliers, and keeps no secrets."""

import numpy as np
import pandas as pd
import pytest
from latent_logs import blank, recovery, truth_of

import usermodel as um


def chain(states, kind="gaussian", **keys):
    mode = {"role": "context", "states": states, "lasts": "user", "previous": ["mode"]}
    x = {"role": "cue", "kind": kind, "parents": ["mode"], **keys}
    return um.Network.from_dict({"variables": {"mode": mode, "x": x}})


def two_modes():
    random = np.random.default_rng(0)
    modes = np.cumsum(random.random(2000) < 0.05) % 2
    return pd.DataFrame({"mode": modes, "x": random.normal(10.0 * modes)})


@pytest.mark.parametrize(
    ("kind", "lasts"),
    [("gaussian", "chain"), ("poisson", "event"), ("discrete", "user"), ("words", "session")],
)
def test_eight_unequal_states_are_found(kind, lasts):
    truth = truth_of([kind], 8, lasts, seed=5, unequal=True)
    log = um.simulate(truth, 200, 20, hidden=True)
    assert recovery(um.fit(blank(truth), log, hide="state"), truth, log) > 0.97


def test_a_large_log_is_searched_on_a_sample_whatever_the_threads():
    truth = truth_of(["gaussian"], 4, "chain", seed=0)
    log = um.simulate(truth, 1, 25_000, hidden=True)
    one, two = (um.fit(blank(truth), log, hide="state", threads=n) for n in (1, 2))
    assert one == two
    assert recovery(one, truth, log) > 0.99


@pytest.mark.parametrize("hide", [None, "mode"])
@pytest.mark.parametrize("guess", [[[0, 100], [10, 100]], [[1e6, 1], [2e6, 1]]])
def test_data_outweighs_a_rough_guess(guess, hide):
    table = um.fit(chain(2, table=guess), two_modes(), hide=hide)["x"].table
    np.testing.assert_allclose(table, [[0, 1], [10, 1]], atol=0.1)


def test_data_outweighs_a_guessed_rate():
    log = two_modes().assign(x=lambda log: 1 + 8 * log["mode"])
    table = um.fit(chain(2, "poisson", table=[1e4, 1e5]), log)["x"].table
    np.testing.assert_allclose(table[:, 0], [1, 9], atol=0.01)


@pytest.mark.parametrize("sentinel", [2**32 - 1, 1e99])
def test_a_sentinel_spares_the_other_states(sentinel):
    log = two_modes()
    log.loc[log["mode"].idxmax(), "x"] = sentinel
    np.testing.assert_allclose(um.fit(chain(2), log)["x"].table[0], [0, 1], atol=0.1)
    with pytest.warns(um.LogWarning, match="range"):
        table = um.fit(chain(2), log, hide="mode")["x"].table
    np.testing.assert_allclose(np.sort(table, axis=0), [[0, 1], [10, 1]], atol=0.1)


def test_a_heap_is_remarked():
    log = two_modes().assign(x=lambda log: log["x"] * log["mode"])
    with pytest.warns(um.LogWarning, match="heap"):
        assert um.fit(chain(2), log, hide="mode").training.collapsed == ("x",)


@pytest.mark.filterwarnings("ignore::usermodel.LogWarning")
@pytest.mark.parametrize("kind", ["gaussian", "lognormal", "poisson"])
@pytest.mark.parametrize("values", [[np.nan], [0.0], [0, 1e100], [1e100, np.nan]])
def test_odd_columns_give_a_model_that_loads(kind, values):
    fitted = um.fit(chain(3, kind), pd.DataFrame({"x": values * 15}))
    assert np.isfinite(fitted.training.curve).all()
    assert um.Network.from_dict(fitted.to_dict()) == fitted


@pytest.mark.parametrize("learn", [um.fit, um.adapt])
def test_one_parameter_can_be_held(learn):
    start = um.fit(chain(2, table=[[1, 1], [9, 1]], fixed=["mean"]), two_modes())
    table = learn(um.Network.from_dict(start.to_dict()), two_modes())["x"].table
    assert list(table[:, 0]) == [1, 9]
    np.testing.assert_allclose(table[:, 1], 2**0.5, atol=0.1)
    with pytest.raises(um.NetworkError, match="does not have"):
        chain(2, table=[[1, 1], [9, 1]], fixed=["rate"])


@pytest.mark.parametrize("memory", ["2GB", "100KB"])
def test_no_token_of_one_person_is_kept(memory, tmp_path):
    log = pd.DataFrame({"user": np.arange(400) // 10, "goal": ["a", "b"] * 200, "text": "hello"})
    log.loc[:1, "text"] = "code 990017"
    log.to_csv(tmp_path / "log.csv", index=False)
    early = um.Network.from_dict(um.fit(um.load("dialogue"), log[:50]).to_dict())
    assert "990017" in early["text"].vocabulary
    for start in (um.load("dialogue"), early):
        fitted = um.fit(start, tmp_path / "log.csv", memory=memory)
        assert fitted["text"].vocabulary == ("hello",)
    assert um.fit(fitted, log[:10])["text"].vocabulary == ("hello",)
