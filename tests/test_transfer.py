"""Each method beats the unadapted model in the situation that it is for."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neural_network import MLPClassifier
from sklearn.utils.estimator_checks import check_estimator

import usermodel as um
from usermodel import transfer as t

ESTIMATORS = [getattr(t, name) for name in t.__all__ if isinstance(getattr(t, name), type)]
MEANS = np.array([[2, 0, 0, 1.5, 0, 0], [0, 2, 0, 0, 1.5, 0], [0, 0, 2, 0, 0, 1.5]])


def blobs(seed, rows=300, means=MEANS, noise=0.8):
    y = np.arange(rows) % len(means)
    return means[y] + noise * np.random.default_rng(seed).standard_normal((rows, len(means[0]))), y


def moved():
    X, y = blobs(1)
    return (*blobs(0), None), (X + np.array([2.5, 0, -1.5, 0, 0, 0]), y)


def reversed_cues():
    return (*blobs(0), None), blobs(1, means=MEANS * [-1, -1, -1, 1, 1, 1])


def noisy_cues():
    X, y = blobs(1, noise=0.5)
    X[:, :3] = X[np.random.default_rng(0).permutation(300), :3]
    return (*blobs(0), None), (X, y)


def one_like_context():
    parts = [blobs(n, 150, np.roll(MEANS, shift, 0)) for n, shift in enumerate([1, 2, 0, 1])]
    return (*map(np.concatenate, zip(*parts, strict=True)), np.arange(600) // 150), blobs(9)


def one_odd_context():
    """Two contexts are like the new one. The third tells its classes apart by other cues."""
    odd = np.hstack([0 * MEANS, MEANS]), np.hstack([MEANS, 0 * MEANS])
    parts = [blobs(n, 150, odd[n > 0]) for n in range(3)]
    known = (*map(np.concatenate, zip(*parts, strict=True)), np.arange(450) // 150)
    X, y = blobs(9, means=odd[1])
    return known, (X * np.repeat([1, 2.5], 6), y)


def curved_boundary():
    def rows(seed, centre, spread):
        X = np.random.default_rng(seed).normal(centre, spread, (1500, 2))
        return X, (X[:, 1] > X[:, 0] ** 2 - 1) * 1

    return (*rows(0, 0, 1.2), None), rows(1, [1.2, 0.5], 0.5)


def missing_cues():
    X, y = blobs(1, noise=0.5)
    X[::2, :3] = np.nan
    return (*blobs(0, noise=0.5), None), (X, y)


def slid_template():
    template = np.zeros((2, 30))
    template[0, 5::8], template[1, 8::8] = 2, 2
    return (*blobs(0, means=template), None), blobs(1, means=np.roll(template, 1, axis=1))


def wrong_labels():
    known, (X, y) = reversed_cues()
    return known, (X, np.where(np.isin(np.arange(300), [0, 4, 8]), (y + 1) % 3, y))


HALVES = [[0, 1, 2], [3, 4, 5]]
CASES = [
    (t.Adapter(), moved),
    (t.Adapter(), reversed_cues),
    (t.Adapter(), one_like_context),
    (t.AdaptiveSVC(), moved),
    (t.AdaptiveSVC(kernel="linear"), moved),
    (t.AdaptiveSVC(select="sample", count=1), one_like_context),
    (t.ProjectiveSVC(), moved),
    (t.DeformableSVC(), slid_template),
    (t.CrossDomainSVC(), moved),
    (t.AggregateSVC(), moved),
    (t.EnsembleSVC(), moved),
    (t.TunedModel(), reversed_cues),
    (t.ErrorWeighting(), moved),
    (t.ImportanceWeighting(), curved_boundary),
    (t.ContextFeature(), reversed_cues),
    (t.GradientSteps(), moved),
    (t.GradientSteps(MLPClassifier((16,), learning_rate_init=0.02)), moved),
    (t.EvolvedParameters(), reversed_cues),
    (t.EvolvedParameters(parameters=("shift",)), moved),
    (t.CascadedTraining(), reversed_cues),
    (t.WeightedEnsemble(groups=HALVES), noisy_cues),
    (t.WeightedEnsemble(weighting="factors"), noisy_cues),
    (t.DiversityEnsemble(), wrong_labels),
    (t.BoostedPool(), one_like_context),
    (t.DynamicSelection(), one_like_context),
    (t.DynamicSelection(by="outputs"), one_like_context),
    (t.Specialists(groups=HALVES), noisy_cues),
    (t.SampleSelecting(), one_like_context),
    (t.StackedEnsemble(), one_like_context),
]


def adapted(estimator, situation, labels=24):
    known, (X, y) = situation()
    general = estimator.fit(*known)
    new = general.adapt(X[:labels], y[:labels], unlabelled=X[labels:])
    return general, new, (X[labels:], y[labels:])


@pytest.mark.parametrize(
    ("estimator", "situation"), CASES, ids=lambda x: getattr(x, "__name__", x.__class__.__name__)
)
def test_adapting_helps(estimator, situation):
    general, new, test = adapted(estimator, situation)
    assert pickle.loads(pickle.dumps(new)).score(*test) > general.score(*test) + 0.04


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_scikit_learns_checks(kind):
    check_estimator(kind(), on_skip=None)


@pytest.mark.parametrize("kind", [k for k in ESTIMATORS if k is not t.ConceptRelations])
@pytest.mark.parametrize("rows", [[0], [0, 3], [0, 1]])
def test_one_or_two_labels_and_frames(kind, rows):
    X, y = blobs(0, 60)
    frame, names = pd.DataFrame(X, columns=list("abcdef")), np.array(["x", "y", "z"])[y]
    general = kind().fit(frame, names, context=np.arange(60) // 30)
    before = general.predict(frame)
    assert set(general.adapt(frame.iloc[rows], names[rows]).predict(frame)) <= {"x", "y", "z"}
    assert (general.predict(frame) == before).all()


@pytest.mark.parametrize("kind", [kind for kind in ESTIMATORS if getattr(kind, "_sparse", False)])
def test_sparse_rows(kind):
    X, y = blobs(0, 90, noise=0.3)
    X = sparse.csr_array(np.maximum(X, 0))
    assert kind().fit(X[30:], y[30:]).adapt(X[:9], y[:9], unlabelled=X[9:30]).score(X, y) > 0.9


@pytest.mark.parametrize("criterion", ["prior", "distribution", "aggregation", "meta", "sample"])
def test_the_odd_auxiliary_is_rated_lowest(criterion):
    _, new, _ = adapted(t.AdaptiveSVC(kernel="linear", select=criterion, count=2), one_odd_context)
    assert new.ratings_.argmin() == 0


def test_entropy_weighs_a_silent_sensor_down_without_labels():
    X, y = blobs(1)
    X[:, :3] = 0.67 + 0.3 * np.random.default_rng(0).standard_normal((300, 3))
    general = t.WeightedEnsemble(groups=HALVES, weighting="entropy").fit(*blobs(0))
    new = general.adapt(unlabelled=X)
    assert new.weights_[0] < 0.4
    assert new.score(X, y) > general.score(X, y)


@pytest.mark.parametrize("estimator", [t.ModelPerCueSet(), t.Specialists(groups=HALVES)])
def test_missing_cues_are_better_left_out_than_filled(estimator):
    _, new, (X, y) = adapted(estimator, missing_cues)
    filled = (
        LogisticRegression()
        .fit(*blobs(0, noise=0.5))
        .score(np.nan_to_num(X, nan=[2, 0, 0, 0, 0, 0]), y)
    )
    assert new.score(X, y) > max(filled, 0.9)


def test_wrong_labels_are_found():
    assert {0, 4, 8} <= set(adapted(t.DiversityEnsemble(), wrong_labels, 45)[1].removed_)


def test_members_join_as_labels_grow():
    counts = [len(adapted(t.StackedEnsemble(), moved, n)[1].members_) for n in (3, 9, 24)]
    assert counts == [1, 2, 4]


def test_related_concepts_sharpen_each_other():
    def scenes(seed, scene_of):
        random = np.random.default_rng(seed)
        truth = (random.random((800, 3)) < 0.4)[:, scene_of] ^ (random.random((800, 9)) < 0.05)
        return truth + 0.8 * random.standard_normal((800, 9)), truth

    general, (scores, truth) = (
        t.ConceptRelations().fit(*scenes(0, np.arange(9) // 3)),
        scenes(1, np.arange(9) % 3),
    )
    new = general.adapt(scores[:100], truth[:100])
    before = max(roc_auc_score(truth, each) for each in (scores, general.transform(scores)))
    assert roc_auc_score(truth, new.transform(scores)) > before + 0.03
    assert ((new.graph_ != 0).sum(axis=1) >= 6).all()


def test_the_adapter_avoids_harm_and_says_what_it_chose():
    general, new, test = adapted(t.Adapter(), lambda: ((*blobs(0), None), blobs(1)), labels=6)
    assert new.score(*test) > general.score(*test) - 0.02
    choice = adapted(t.Adapter(), lambda: ((*blobs(0), None), blobs(1, means=MEANS[::-1])))[
        1
    ].choice_
    assert choice.chosen.startswith("labels")
    assert choice.gain > 0.3


def test_unknown_and_absent_labels_are_refused():
    general = t.AdaptiveSVC().fit(*blobs(0))
    with pytest.raises(um.UserModelError, match='"7" are not among'):
        general.adapt(MEANS, [0, 1, 7])
    with pytest.raises(um.UserModelError, match="needs some labelled"):
        general.adapt(unlabelled=MEANS)


@pytest.mark.parametrize("where", ["known", "unlabelled", "a sparse column"])
def test_outsized_values_do_not_flatten_the_other_cues(where):
    (X, y), (X_new, y_new) = (
        blobs(0),
        blobs(1, means=MEANS[::-1] if where == "unlabelled" else MEANS),
    )
    if where == "a sparse column":
        lengths = np.random.default_rng(0).normal(5000, 1000, (300, 1))
        X, X_new = (sparse.csr_array(np.hstack([each, lengths])) for each in (X, X_new))
    else:
        (X if where == "known" else X_new)[-1] = 9999
    new = t.Adapter().fit(X, y).adapt(X_new[:15], y_new[:15], unlabelled=X_new[15:])
    assert new.score(X_new, y_new) > 0.9


def test_labels_of_one_class_and_changed_shares_do_no_harm():
    general, (X, y) = t.Adapter().fit(*blobs(0, noise=1.2)), blobs(1, 900, noise=1.2)
    assert general.adapt(X[:30:3], y[:30:3], unlabelled=X).score(X, y) > general.score(X, y) - 0.02
    skewed = (y == 0) | (np.arange(900) < 30)
    X, y = X[skewed], y[skewed]
    assert general.adapt(unlabelled=X).score(X, y) > general.score(X, y) - 0.03
