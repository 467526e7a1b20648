"""Affect models are calibrated at any rate, do no harm, fill, and take a user's own parts."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from affect_data import error, few_labels, people, person
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import usermodel as um
from usermodel.affect import AffectModel, join

KNOWN = people(14, rows=250, baseline=0.4)
NEW = pd.concat([person(seed, 250, baseline=0.4) for seed in range(50, 56)], ignore_index=True)
MANY = pd.concat([person(seed, 250, baseline=0.4) for seed in range(50, 110)], ignore_index=True)
ONE = NEW[:250]


@pytest.fixture(scope="module")
def general():
    return AffectModel().fit(KNOWN)


def denser(frame):
    dense = frame.loc[frame.index.repeat(10)].reset_index(drop=True)
    return dense.assign(time=dense["time"] + np.arange(len(dense)) % 10)


def confidence(model, frame, mode="smooth"):
    return model.predict_proba(frame, mode).max(axis=1).mean()


@pytest.mark.parametrize("mode", ["smooth", "filter"])
def test_confidence_is_honest_and_ignores_a_denser_recording(general, mode):
    right = 1 - error(general, MANY, mode=mode)
    assert confidence(general, MANY, mode) == pytest.approx(right, abs=0.05)
    usual = confidence(general, NEW, mode)
    assert confidence(general, denser(NEW), mode) == pytest.approx(usual, abs=0.02)
    untimed = denser(NEW).drop(columns="time")
    assert confidence(general, untimed, mode) == pytest.approx(usual, abs=0.02)


@pytest.mark.parametrize("dropped", [[], ["time"]])
def test_confidence_ignores_denser_known_contexts(general, dropped):
    dense = AffectModel().fit(denser(KNOWN).drop(columns=dropped))
    found = confidence(dense, denser(NEW).drop(columns=dropped))
    assert found == pytest.approx(confidence(general, NEW), abs=0.04)


def test_rows_far_apart_are_one_sequence_in_which_the_state_moves_on(general):
    sparse = MANY[MANY["time"] % 120 == 0]
    moves = np.linalg.matrix_power(general.transitions, 12)
    network = general.reading(sparse[sparse["context"] == "p50"])
    assert network["label"].transition == pytest.approx(moves)
    assert network.session_gap > 120
    assert confidence(general, sparse) < 1 - error(general, sparse) + 0.03


def test_one_known_context_at_a_higher_rate_changes_little(general):
    quick = denser(KNOWN[KNOWN["context"] < "p2"])
    mixed = AffectModel().fit(pd.concat([quick, KNOWN[KNOWN["context"] >= "p2"]]))
    assert mixed.transitions == pytest.approx(general.transitions, abs=0.005)


def test_reports_of_one_state_alone_do_not_make_it_common(general):
    for _, frame in NEW.groupby("context"):
        reports = frame.assign(label=frame["label"].where(frame["label"] == "tense"))
        reports["label"] = reports["label"].where(np.arange(250) % 4 == 0)
        assert error(general.adapt(reports), frame) < error(general, frame) + 0.04


def test_a_measure_is_saved(tmp_path):
    AffectModel(measure={("calm", "tense"): 5}).fit(KNOWN[:750]).save(tmp_path / "model.npz")
    assert um.load(tmp_path / "model.npz").measure[("calm", "tense")] == 5


def test_rows_that_share_a_coarse_time_each_count(general):
    coarse = ONE.assign(time=ONE["time"] // 60 * 60)
    assert general.predict_proba(coarse) == pytest.approx(general.predict_proba(ONE))
    adapted = [general.adapt(few_labels(each)).predict_proba(each) for each in (coarse, ONE)]
    assert adapted[0] == pytest.approx(adapted[1])


@pytest.mark.filterwarnings("ignore:.*outside its range")
def test_an_infinite_cue_is_an_empty_one(general):
    cue = ONE.columns.difference(["context", "label", "time"])[0]
    infinite = ONE.assign(**{cue: ONE[cue].mask(ONE.index % 7 == 0, np.inf)})
    empty = infinite.replace(np.inf, np.nan)
    expected = general.predict_proba(empty, "filter")
    assert general.predict_proba(infinite, "filter") == pytest.approx(expected)
    adapted = [general.adapt(few_labels(each)).predict_proba(each) for each in (infinite, empty)]
    assert adapted[0] == pytest.approx(adapted[1])
    event = infinite.drop(columns="label").to_dict("records")[0]
    belief = um.Tracker(general.network).observe("ann", event)["label"]
    assert list(belief.values()) == pytest.approx(expected[0])


def test_a_rare_state_stays_rare_between_sparse_labels():
    random, rows = np.random.default_rng(0), np.arange(6000)
    tense = (random.random(400) < 0.08).repeat(15)
    frame = pd.DataFrame({"context": rows // 600, "label": np.where(tense, "tense", "calm")})
    for cue in ("pulse", "sweat"):
        drift = random.normal(size=300).repeat(20)
        frame[cue] = 1.5 * tense + 0.7 * drift + random.normal(0, 0.7, len(rows))
    model = AffectModel().fit(frame.assign(label=frame["label"][::30]))
    entering, leaving = model.transitions[0, 1], model.transitions[1, 0]
    assert entering / (entering + leaving) == pytest.approx(tense[::30].mean(), abs=0.03)


def test_a_regressor_is_no_classifier():
    with pytest.raises(um.UserModelError, match="must be a scikit-learn classifier"):
        AffectModel(classifier=Ridge())


def test_an_interaction_is_found():
    frame, random = (
        people(5, rows=200, effects=(0, 0), baseline=0, drift=0),
        np.random.default_rng(0),
    )
    sign = random.choice([-2, 2], len(frame))
    frame["cue0"] += sign
    frame["cue1"] += np.where(frame["label"] == "tense", sign, -sign)
    assert error(AffectModel().fit(frame[:800]), frame[800:]) < 0.08


@pytest.mark.parametrize(("rows", "labels"), [(80, 0), (80, 5), (300, 0), (300, 2), (300, 25)])
def test_adapting_to_a_calm_person_raises_no_more_alarms(general, rows, labels):
    calm = [person(seed, rows, tense=0, baseline=0.4) for seed in range(60, 64)]
    adapted = [error(general.adapt(few_labels(each, labels)), each) for each in calm]
    assert np.mean(adapted) <= np.mean([error(general, each) for each in calm]) + 0.03


def test_fill_heeds_the_labels_that_predict_ignores(general):
    reported = few_labels(ONE, 60)
    adapted, between = general.adapt(reported), reported["label"].isna().to_numpy()
    wrong = adapted.fill(reported) != ONE["label"].to_numpy()
    assert not wrong[~between].any()
    assert wrong[between].mean() < np.mean((adapted.predict(reported) != ONE["label"])[between])
    np.testing.assert_allclose(general.fill_proba(reported), adapted.fill_proba(reported))
    cues = ONE.drop(columns="label")
    np.testing.assert_allclose(adapted.fill_proba(cues), adapted.predict_proba(reported))


def test_a_costly_false_alarm_is_rarer(general):
    wary = AffectModel(measure={("calm", "tense"): 10}).fit(KNOWN)
    wary, calm = AffectModel.from_dict(wary.to_dict()), NEW["label"] == "calm"
    alarms = [np.mean(model.predict(NEW)[calm] == "tense") for model in (wary, general)]
    assert alarms[0] < alarms[1] / 2


def test_a_classifier_that_knows_its_rows_by_heart_is_not_believed():
    model = AffectModel(classifier=KNeighborsClassifier(1)).fit(KNOWN)
    assert confidence(model, MANY) == pytest.approx(1 - error(model, MANY), abs=0.05)


def test_a_classifier_feeds_the_network_and_is_never_saved(tmp_path):
    classifier = make_pipeline(StandardScaler(), LinearSVC())
    frame = ONE.assign(cue1=ONE["cue1"][::2])
    model = AffectModel(classifier=classifier).fit(KNOWN).adapt(few_labels(frame))
    expected = model.predict_proba(frame)
    assert not hasattr(classifier[-1], "coef_")
    assert error(model, frame) < 0.2
    fed = um.replay(model.network, model.scored(frame).drop(columns="label"), "smooth")
    np.testing.assert_allclose(fed.filter(like="label:"), expected)
    with pytest.raises(um.UserModelError, match="without_classifier"):
        model.save(tmp_path / "model.npz")
    model.save(tmp_path / "model.npz", without_classifier=True)
    loaded = um.load(tmp_path / "model.npz")
    with pytest.raises(um.UserModelError, match="fitted_classifier"):
        loaded.predict(frame)
    loaded.fitted_classifier = model.fitted_classifier
    np.testing.assert_allclose(loaded.predict_proba(frame), expected)


def test_the_network_is_an_ordinary_one(general):
    assert len(um.simulate(general.network, 2, 20, hidden=True)) == 40
    assert um.evaluate(general.network, ONE, target="label").accuracy > 0.7
    joined = join(um.load("assistant"), general, "label")
    assert um.adapt(joined, few_labels(ONE), target="label").adaptation.labels == 25
    tracker = um.Tracker(general.network, history=100)
    for row in ONE[:80].drop(columns=["label", "time"]).to_dict("records"):
        tracker.observe("ann", row)
    assert tracker.correct("ann", "tense").best() == "tense"
    assert tracker.export("ann")["adapted"]


def test_a_model_of_format_1_still_adapts_and_fills():
    old = um.load(Path(__file__).parent / "stored/format-1/affect.npz")
    frame = person(100).drop(columns="context")
    adapted = old.adapt(few_labels(frame), context="new")
    assert error(adapted, frame) < 0.25
    assert np.mean(adapted.fill(few_labels(frame)) != frame["label"]) < 0.25


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classifier": LinearSVC}, "scikit-learn classifier"),
        ({"measure": "macro-f1"}, 'Did you mean "macro_f1"'),
        ({"measure": {"calm": 2}}, "pair of labels"),
        ({"measure": {("calm", "tens"): 2}}, 'Did you mean "tense"'),
        ({"measure": "error", "ratings": True}, "not for ratings"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(um.UserModelError, match=message):
        AffectModel(**options).fit(KNOWN)
