"""Rolling means, a pace and trees, against pandas, scikit-learn and thinning by hand."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesClassifier

import usermodel as um
from usermodel.affect.trees import as_data
from usermodel.engine import derived_chunks, forest_outputs
from usermodel.events.columns.encode import encode
from usermodel.events.columns.reader import Reader

MOOD = {"role": "affect", "states": ["calm", "tense"], "lasts": "session", "table": [0.7, 0.3]}
MOOD |= {"previous": ["mood"], "transition": [[0.9, 0.1], [0.2, 0.8]]}
SIGN = {"role": "cue", "states": ["a", "b"], "parents": ["mood"], "table": [[0.8, 0.2], [0.3, 0.7]]}
PLAIN = {"mood": MOOD, "one": SIGN, "two": SIGN}
PACED = PLAIN | {
    "mood": MOOD | {"steps_on": ["beat"]},
    "clock": {"role": "input", "kind": "number", "derive": "time"},
    "beat": {"role": "input", "derive": {"every": "10s", "of": "clock", "thins": ["one", "two"]}},
}
STUMP = {"roots": [0], "source": [0, -1, -1], "left": [1, 0, 1], "right": [2, 0, 0]}
STUMP |= {"threshold": [0.5, 0, 0], "share": [0.25, 0, 0], "outputs": [[0.1, 0.9], [0.9, 0.1]]}
SCORE = {"role": "cue", "bins": [0.5, 0.8], "table": [0.2, 0.3, 0.5]}
WITH_TREES = PLAIN | {
    "score": SCORE | {"derive": {"trees": ["one"]}, "forest": STUMP},
    "other": SCORE | {"derive": {"output": 1, "of": "score"}},
}


def network_of(variables):
    return um.Network.from_dict({"variables": variables})


def derived(variables, log):
    network = um.Network.from_dict(network_of(variables).to_dict())
    ((_, evidence),) = derived_chunks(network, encode(network, Reader(network, log)))
    return evidence.values


def tense(variables, log):
    found = um.replay(network_of(variables), log)["mood:tense"].to_numpy()
    tracker = um.Tracker(network_of(variables))
    live = [tracker.observe("ann", row)["mood"]["tense"] for row in log.to_dict("records")]
    np.testing.assert_allclose(live, found)
    return found


def signs(count, seed=0):
    drawn = np.random.default_rng(seed).choice(["a", "b"], (count, 2))
    return pd.DataFrame(drawn, columns=["one", "two"])


@pytest.mark.parametrize("fading", [{"keep": 0.8}, {"half_life": "7s"}])
def test_a_mean_is_the_weighted_mean_of_the_earlier_values(fading):
    random = np.random.default_rng(0)
    log = pd.DataFrame({"time": random.integers(1, 9, 40).cumsum(), "x": random.normal(size=40)})
    log.loc[::7, "x"] = np.nan
    variables = PLAIN | {"x": {"role": "input", "kind": "number"}}
    variables["mean"] = {"role": "input", "derive": {"mean": "x"} | fading}
    weights = 0.8 ** -log.index.to_numpy() if "keep" in fading else 2 ** (log["time"] / 7)
    expected = (weights * log["x"].fillna(0)).cumsum() / (weights * log["x"].notna()).cumsum()
    np.testing.assert_allclose(derived(variables, log)["mean"], expected.shift())


def test_a_pace_counts_each_cue_once_a_period():
    dense = signs(200).assign(time=np.arange(200.0))
    np.testing.assert_allclose(tense(PACED, dense), tense(PLAIN, dense[::10]).repeat(10))


def test_cues_that_come_apart_within_a_period_all_count():
    together = signs(30).assign(time=np.arange(30) * 10.0)
    later = together[["time", "two"]].assign(time=together["time"] + 3)
    apart = pd.concat([together[["time", "one"]], later]).sort_values("time")
    np.testing.assert_allclose(tense(PACED, apart)[1::2], tense(PLAIN, together))


def test_events_with_no_time_each_count_and_jitter_drops_hardly_any():
    np.testing.assert_allclose(tense(PACED, signs(30)), tense(PLAIN, signs(30)))
    times = np.arange(300) * 10 + np.random.default_rng(0).uniform(-2, 2, 300)
    assert np.isnan(derived(PACED, signs(300).assign(time=times))["beat"]).sum() <= 1


def test_trees_answer_as_scikit_learn_does():
    random = np.random.default_rng(0)
    values = random.integers(0, 8, (400, 4)).astype(float)
    labels = (values[:, 0] * values[:, 1] + random.integers(0, 9, 400)) // 20
    grown = ExtraTreesClassifier(7, max_leaf_nodes=20, random_state=0).fit(
        values, labels.astype(int)
    )
    forest = as_data(grown, 3)
    np.testing.assert_allclose(
        forest_outputs(forest, values), grown.predict_proba(values), atol=1e-4
    )
    shares = np.bincount(labels.astype(int)) / 400
    np.testing.assert_allclose(
        forest_outputs(forest, np.full((1, 4), np.nan))[0], shares, atol=1e-3
    )


def test_trees_give_binned_outputs_and_sum_out_an_empty_value():
    found = derived(WITH_TREES, pd.DataFrame({"one": ["a", "b", None], "two": "a"}))
    assert (found["score"].tolist(), found["other"].tolist()) == ([0, 2, 1], [2, 0, 0])


@pytest.mark.parametrize(
    "damage",
    [
        {"left": [0, 0, 1]},
        {"left": [1, 0, 2]},
        {"right": [1, 0, 0]},
        {"source": [1, -1, -1]},
        {"roots": [3]},
        {"share": [2, 0, 0]},
        {"threshold": [np.nan, 0, 0]},
        {"outputs": [0.1, 0.9]},
        {"left": "x"},
    ],
)
def test_damaged_trees_are_refused(damage):
    with pytest.raises(um.NetworkError, match="forest"):
        network_of(WITH_TREES | {"score": WITH_TREES["score"] | {"forest": STUMP | damage}})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"other": SCORE | {"derive": {"output": 2, "of": "score"}}}, "no trees with an output 2"),
        ({"other": SCORE | {"derive": {"trees": ["one"]}}}, "go together"),
        ({"lag": {"role": "input", "derive": {"lag": 1, "of": "score"}}}, "only `output`"),
        ({"beat": {"role": "input", "derive": {"every": 1, "thins": ["mood"]}}}, "`thins` takes"),
        ({"clock": {"role": "cue", "kind": "gaussian", "derive": "time"}}, "for an input"),
    ],
)
def test_keys_that_do_not_go_together_are_named(change, message):
    with pytest.raises(um.NetworkError, match=message):
        network_of(WITH_TREES | change)
