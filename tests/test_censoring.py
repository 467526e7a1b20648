"""Learning from the wait after a user's last event, which is open when the log ends."""

import warnings

import numpy as np
import pandas as pd
import pytest
from helpers import MOOD, assert_same_fit, network_of
from scipy.optimize import minimize
from scipy.special import softmax

import usermodel as um
from usermodel.events.dataset import Room, open_dataset
from usermodel.offline.evaluation.holdout import Dealing, held_out_users

EDGES, END = [10, 60, 300], 1000.0
WAIT = {"role": "cue", "derive": "wait", "bins": EDGES}
LEAVING = {"role": "context", "states": ["no", "yes"], "parents": ["page"]}
PAGE = {"role": "action", "states": ["item", "basket", "receipt"]}
LEAVES = [0.05, 0.3, 0.9]  # by page
WAITS = np.array([[0.3, 0.3, 0.35, 0.05], [0.0, 0.0, 0.0, 1.0]])
PLAIN = network_of(wait=WAIT)
SHOP = network_of(page=PAGE, leaving=LEAVING, wait=WAIT | {"parents": ["leaving"]})


def visits(users, seed=0):
    """Visitors who arrive at any time, in a log that stops at `END`."""
    random, shape = np.random.default_rng(seed), (users, 30)
    pages = random.integers(3, size=shape)
    leaving = random.random(shape) < np.take(LEAVES, pages)
    bins = np.where(leaving, 3, random.choice(4, shape, p=WAITS[0]))
    bounds = np.array([0, *EDGES, 600])
    waits = np.where(leaving, 1e9, random.uniform(bounds[bins], bounds[bins + 1]))
    times = random.uniform(0, END, (users, 1)) + np.cumsum(waits, axis=1) - waits
    columns = {
        "user": np.repeat(np.arange(users), shape[1]),
        "time": times.ravel(),
        "page": np.take(PAGE["states"], pages).ravel(),
        "leaving": np.where(leaving, "yes", "no").ravel(),
    }
    return pd.DataFrame(columns).query("time <= @END").reset_index(drop=True)


def bins_of(log):
    waits = -log.groupby("user")["time"].diff(-1)
    return np.digitize(waits.fillna(np.inf), EDGES), waits.notna().to_numpy()


def test_the_estimate_maximises_the_censored_likelihood():
    log = visits(60)
    (bins, closed), silences = bins_of(log), log["time"].max() - log.groupby("user")["time"].max()

    def loss(logits):
        shares = softmax(logits)
        surviving = 1 - np.interp(silences, [0, *EDGES], [0, *np.cumsum(shares)[:3]])
        return -np.log(shares[bins[closed]]).sum() - np.log(surviving).sum()

    best = minimize(loss, np.zeros(4))
    fitted = um.fit(network_of(wait=WAIT | {"strength": 0}), log, tolerance=1e-13)
    np.testing.assert_allclose(fitted["wait"].table, softmax(best.x), atol=1e-5)
    assert fitted.training.curve[-1] == pytest.approx(-best.fun)


def test_shares_are_unbiased_where_dropping_or_closing_the_last_waits_is_not():
    log, truth = visits(20_000), np.array([1 - np.mean(LEAVES), np.mean(LEAVES)]) @ WAITS
    bins, closed = bins_of(log)
    at_the_end = np.where(closed, bins, np.digitize(END - log["time"], EDGES))
    for wrong in (bins[closed], bins, at_the_end):
        assert abs(np.bincount(wrong) / len(wrong) - truth).max() > 0.05
    np.testing.assert_allclose(um.fit(PLAIN, log)["wait"].table, truth, atol=0.008)
    np.testing.assert_allclose(um.fit(SHOP, log)["wait"].table, WAITS, atol=0.008)


def test_a_parent_with_no_labels_is_learnt_and_the_objective_rises():
    log = visits(6000)
    fitted = um.fit(SHOP, log.drop(columns="leaving"), tolerance=1e-7)
    assert (np.diff(fitted.training.curve) > -1e-7).all()
    table, leaves = fitted["wait"].table, fitted["leaving"].table
    np.testing.assert_allclose(
        leaves @ table, np.c_[np.subtract(1, LEAVES), LEAVES] @ WAITS, atol=0.03
    )
    assert (np.diff(leaves[:, table[:, -1].argmax()]) > 0.15).all()


def test_a_written_row_gives_an_unlabelled_state_its_meaning():
    wait = WAIT | {"parents": ["leaving"], "table": [[0.3, 0.3, 0.3, 0.1], [0, 0, 0, 1]]}
    log = visits(6000)
    fitted = um.fit(network_of(page=PAGE, leaving=LEAVING, wait=wait), log, hide="leaving")
    assert (np.diff(fitted.training.curve) > -1e-7).all()
    np.testing.assert_allclose(fitted["leaving"].table[:, 1], LEAVES, atol=0.06)


@pytest.mark.parametrize("bins", [EDGES, 4])
def test_groups_on_disk_are_censored_at_the_end_of_the_whole_log(bins, tmp_path):
    network, log = (
        network_of(page=PAGE, wait=WAIT | {"bins": bins, "parents": ["page"]}),
        visits(80),
    )
    log.sample(frac=1, random_state=0).to_csv(path := tmp_path / "log.csv", index=False)
    assert_same_fit(um.fit(network, path, memory="60KB"), um.fit(network, path))


def test_quantile_edges_come_from_the_waits_that_ended():
    log = visits(3000)
    wait = um.fit(network_of(wait=WAIT | {"bins": 4}), log)["wait"]
    ended = log.groupby("user")["time"].diff().dropna()
    np.testing.assert_allclose(wait.bins, ended.quantile([0.25, 0.5, 0.75]))
    given = um.fit(network_of(wait=WAIT | {"bins": list(wait.bins)}), log)["wait"]
    np.testing.assert_allclose(wait.table, given.table)
    assert wait.table[-1] > 0.5


def test_held_out_users_still_show_when_the_log_ends():
    log = pd.DataFrame({"user": range(8), "time": 0.0})
    for late in range(8):
        with open_dataset(PLAIN, log.assign(time=500.0 * (log["user"] == late)), Room()) as dataset:
            known = held_out_users(dataset, Dealing(None, None, 0, False), 0.5)[0][0].known
            silent = len({*known.parts[0].load().rows} - {late})
            assert um.fit(PLAIN, known)["wait"].table[-1] == pytest.approx(
                (silent + 0.25) / (silent + 1)
            )


def test_a_hidden_wait_is_not_censored_and_replay_does_not_censor():
    log = visits(300)
    fitted = um.fit(SHOP, log)
    np.testing.assert_allclose(um.fit(fitted, log, hide="wait")["wait"].table, fitted["wait"].table)
    later = pd.concat([log, log[:1].assign(user=-1, time=1e6)])
    found, expected = (um.replay(fitted, each, "smooth", hide="leaving") for each in (later, log))
    np.testing.assert_allclose(found["leaving:yes"][:-1], expected["leaving:yes"])


def test_a_retry_is_not_a_users_last_event():
    log = visits(100).rename_axis("id").reset_index()
    retried = pd.concat([log, log.drop_duplicates("user").assign(time=log["time"].max())])
    network = PLAIN.with_log(id="id")
    assert_same_fit(um.fit(network, retried), um.fit(network, log))


@pytest.mark.parametrize("method", ["auto", "map"])
def test_adapt_censors(method):
    wait = WAIT | {"parents": ["leaving"], "table": [[0.25] * 4] * 2}
    leaving = LEAVING | {"table": [[0.5, 0.5]] * 3}
    general = network_of(page=PAGE | {"table": [0.3, 0.3, 0.4]}, leaving=leaving, wait=wait)
    adapted = um.adapt(general, visits(3000), "wait", method=method)
    np.testing.assert_allclose(adapted["wait"].table, WAITS, atol=0.03)


@pytest.mark.parametrize("memory", ["2GB", "1KB"])
def test_what_a_written_zero_rules_out_is_named_or_skipped(memory, tmp_path):
    network = network_of(wait=WAIT | {"table": [0.5, 0.5, 0, 0], "strength": 0})
    rows = [("ann", 0), ("ann", 5), ("bob", 950), ("bob", 970), ("bob", 1000)]
    pd.DataFrame(rows, columns=["user", "time"]).to_csv(path := tmp_path / "log.csv", index=False)
    with pytest.raises(um.ImpossibleEventError, match="row 2: the user is silent"):
        um.fit(network, path, memory=memory)
    with pytest.warns(um.LogWarning, match="Skipped 1 impossible silence"):
        fitted = um.fit(network, path, memory=memory, on_impossible="skip")
    np.testing.assert_allclose(fitted["wait"].table, [1 / 3, 2 / 3, 0, 0])


@pytest.mark.parametrize("parents", [[], ["mood"]])
def test_a_skipped_event_leaves_the_wait_before_it_open(parents):
    row = [0.4, 0.3, 0, 0.3]
    wait = WAIT | {"parents": parents, "table": [row, row] if parents else row, "strength": 0}
    network = network_of(mood=MOOD, wait=wait)
    log = pd.DataFrame([(1, 0), (1, 5), (1, 105), (2, 1000)], columns=["user", "time"])
    with pytest.raises(um.ImpossibleEventError, match="row 2"):
        um.fit(network, log)
    with pytest.warns(um.LogWarning, match="Skipped 1 impossible event"):
        fitted = um.fit(network, log, on_impossible="skip", iterations=1, restarts=1)
    np.testing.assert_allclose(fitted["wait"].table[..., 1:3], 0)
    assert fitted.training.events == 3
    assert (fitted["wait"].table[..., [0, 3]] > 0.3).all()


def test_a_parent_that_cannot_change_is_reported_if_its_labels_do():
    leaving, wait = LEAVING | {"lasts": "session", "parents": []}, WAIT | {"parents": ["leaving"]}
    log = visits(100)
    with pytest.warns(um.LogWarning, match=r"Add `previous: \[leaving\]`"):
        um.fit(network_of(leaving=leaving, wait=wait), log)
    with warnings.catch_warnings(action="error"):
        um.fit(network_of(leaving=leaving | {"previous": ["leaving"]}, wait=wait), log)
        steady = log.assign(leaving=log.groupby("user")["leaving"].transform("last"))
        um.fit(network_of(leaving=leaving, wait=wait), steady)
