"""Adapting keeps what the known contexts taught, where a few labels cannot replace it."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from usermodel import transfer as t

HALVES = [[0, 1, 2, 3], [4, 5, 6, 7]]


def people(seed, count, rows, classes=8, noise=1.0):
    """Alike people, each class of whom raises a cue of its own."""
    y = np.arange(count * rows) % classes
    X = np.random.default_rng(seed).normal(3 * np.eye(classes, 8)[y], noise)
    return X, y, np.arange(len(y)) // rows


@pytest.mark.parametrize(
    ("method", "known"),
    [
        (t.DynamicSelection(), (40, 8)),
        (t.Specialists(groups=HALVES), (8, 80)),
        (t.Specialists(), (8, 80)),
    ],
)
def test_a_person_like_the_others_does_about_as_well_as_without_adapting(method, known):
    known, (X, y, _) = people(0, *known), people(1, 1, 1000)
    plain = LogisticRegression().fit(*known[:2]).score(X[24:], y[24:])
    assert method.fit(*known).adapt(X[:24], y[:24]).score(X[24:], y[24:]) > plain - 0.03


def test_boosting_on_a_few_labels_keeps_the_pools_knowledge():
    general, (X, y, _) = t.BoostedPool().fit(*people(0, 8, 80)), people(1, 1, 1000)
    before = general.score(X[24:], y[24:])
    assert general.adapt(X[:24], y[:24]).score(X[24:], y[24:]) > max(before - 0.03, 0.8)


def test_contexts_that_each_lack_classes_are_also_pooled():
    (X, y, _), (X_new, y_new, _) = people(0, 1, 640), people(1, 1, 1000)
    general = t.StackedEnsemble().fit(X, y, context=np.minimum(y, 4))
    assert general.adapt(X_new[:8], y_new[:8]).score(X_new, y_new) > 0.85


@pytest.mark.parametrize(
    "method",
    [t.TunedModel(), t.CascadedTraining(), t.DiversityEnsemble(), t.ProjectiveSVC()],
)
def test_a_class_that_the_labels_lack_is_still_predicted(method):
    X, y, _ = people(1, 1, 600, classes=4, noise=0.7)
    few = np.flatnonzero(y < 3)[:24]
    new = method.fit(*people(0, 4, 80, classes=4, noise=0.7)).adapt(X[few], y[few], unlabelled=X)
    assert new.score(X[y == 3], y[y == 3]) > 0.85
    assert new.score(X, y) > 0.9


def test_an_adaptive_svm_leaves_a_class_that_no_label_disputes():
    X, y, _ = people(1, 1, 600, classes=4, noise=0.8)
    general, few = t.AdaptiveSVC().fit(*people(0, 4, 80, 4)), np.flatnonzero(y < 3)[:24]
    before = general.decision_function(X)[:, 3]
    assert -1 < before[few].max() < 0
    assert general.adapt(X[few], y[few]).decision_function(X)[:, 3] == pytest.approx(before)


@pytest.mark.parametrize("kind", [t.WeightedEnsemble, t.Specialists])
def test_a_persons_offset_on_every_sensor_is_corrected(kind):
    random, y = np.random.default_rng(0), np.arange(600) % 2
    X, X_new = random.normal(1.5 * y[:, None], 1, (2, 600, 8))
    general, X_new = kind(groups=HALVES).fit(X, y), X_new + 0.7
    new = general.adapt(X_new[:24], y[:24])
    assert new.score(X_new[24:], y[24:]) > general.score(X_new[24:], y[24:]) + 0.1


@pytest.mark.parametrize("weighting", ["accuracy", "entropy", "factors"])
def test_independent_sensors_add_their_evidence(weighting):
    random, y = np.random.default_rng(0), np.arange(1000) % 2
    X, X_new = random.normal(y[:, None], 1, (2, 1000, 8))
    new = t.WeightedEnsemble(weighting=weighting).fit(X, y).adapt(X_new[:100], y[:100])
    joint = log_loss(y, LogisticRegression().fit(X, y).predict_proba(X_new))
    assert log_loss(y, new.predict_proba(X_new)) < joint + 0.08


def test_a_sensor_is_not_judged_on_the_rows_that_lack_it():
    random, y = np.random.default_rng(0), np.arange(200) % 2
    X, X_new = random.normal(3 * y[:, None], 1, (2, 200, 8))
    X_new[y == 1, :4] = np.nan
    new = t.WeightedEnsemble(groups=HALVES).fit(X, y).adapt(X_new[:40], y[:40])
    assert new.weights_ == pytest.approx([0.5, 0.5], abs=0.03)


@pytest.mark.parametrize("method", [t.WeightedEnsemble, t.Specialists])
def test_cues_that_have_reversed_their_meaning_are_not_followed(method):
    known, (X, y, _) = people(0, 3, 80, classes=2), people(1, 1, 330, classes=2)
    fitted = method(groups=HALVES).fit(*known[:2], context=known[2])
    assert fitted.score(X[30:], 1 - y[30:]) < 0.2
    assert fitted.adapt(X[:30], 1 - y[:30]).score(X[30:], 1 - y[30:]) > 0.8
