"""Transfer takes columns by name, any classifier, and labelled rows among the unlabelled."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, NuSVC

import usermodel as um
from usermodel import transfer as t
from usermodel.transfer.classifiers import decision_scores, resampled
from usermodel.transfer.repeats import without_labelled

pytestmark = pytest.mark.filterwarnings("error:.*feature names")
METHODS = [getattr(t, name) for name in t.__all__ if hasattr(getattr(t, name), "predict")]
WRAPPERS = [kind for kind in METHODS if "estimator" in kind().get_params()]
MOVED = list("dabc")


def cues(seed, rows=120, classes=4):
    y = np.arange(rows) % classes
    X = np.random.default_rng(seed).normal(3 * np.eye(classes, 4)[y], 0.7)
    return pd.DataFrame(X, columns=list("abcd")), y


def scores(model, X):
    return (getattr(model, "predict_proba", None) or model.decision_function)(X)


def quick(kind, *estimator):
    method = kind(*estimator)
    small = {"members": 5, "rounds": 8, "generations": 5, "groups": [["a", "b"], ["c", "d"]]}
    return method.set_params(**{k: v for k, v in small.items() if k in method.get_params()})


@pytest.mark.parametrize("kind", METHODS)
def test_neither_the_order_of_columns_nor_repeated_labelled_rows_matter(kind):
    general, (X, y) = quick(kind).fit(*cues(0)), cues(1)
    plain = general.adapt(X[:12], y[:12], unlabelled=X[12:])
    moved = general.adapt(X[MOVED][:12], y[:12], unlabelled=X[list("cdba")])
    np.testing.assert_allclose(scores(moved, pl.from_pandas(X[MOVED])), scores(plain, X), atol=1e-6)
    with pytest.raises(ValueError, match="names"):
        plain.predict(X.rename(columns={"a": "e"}))


def test_other_tools_take_columns_by_name():
    (X, y), (X_new, y_new) = cues(0), cues(1)
    assert t.diagnose_shift(X, y, X_new[MOVED], y_new) == t.diagnose_shift(X, y, X_new, y_new)
    assert t.importance_weights(X, X_new[MOVED]) == pytest.approx(t.importance_weights(X, X_new))
    truth = (X > 1.5) * 1
    plain, moved = t.ConceptRelations().fit(X, truth), t.ConceptRelations().fit(X, truth[MOVED])
    assert moved.adapt(X[MOVED], truth).transform(X[MOVED]) == pytest.approx(plain.transform(X))
    assert moved.graph_ == pytest.approx(plain.graph_)


def with_device(X, y, names=("pad", "pen", "phone", "watch")):
    """Only the device tells the last two classes apart."""
    return X.assign(c=X.c + X.d, d=np.array(names)[y]), y


def by_name(classifier):
    encoder = OneHotEncoder(handle_unknown="ignore")
    columns = make_column_transformer((StandardScaler(), ["a", "b", "c"]), (encoder, ["d"]))
    return make_pipeline(columns, classifier)


@pytest.mark.parametrize("kind", WRAPPERS)
def test_a_pipeline_gets_its_columns_and_its_text(kind):
    last = SGDClassifier("log_loss") if kind is t.GradientSteps else LogisticRegression(C=100)
    general, (X, y) = quick(kind, by_name(last)).fit(*with_device(*cues(0))), with_device(*cues(1))
    new = pickle.loads(pickle.dumps(general.adapt(X[MOVED][:40], y[:40], unlabelled=X)))
    assert new.score(X[list("cdba")], y) > 0.85
    assert new.score(X.assign(d="unseen")[y < 2], y[y < 2]) > 0.6


def test_each_auxiliary_gets_its_own_columns():
    (X, y), (X_new, y_new) = cues(0), cues(1)
    auxiliaries = [LogisticRegression().fit(X[list(names)], y) for names in ("dcba", "cab")]
    for adapter in (t.AdaptiveSVC(auxiliaries), t.AdaptiveSVC(auxiliaries).fit(X, y)):
        assert adapter.adapt(X_new[MOVED][:3], y_new[:3]).score(X_new, y_new) > 0.9
    with pytest.raises(um.UserModelError, match='names "d"'):
        t.AdaptiveSVC(auxiliaries).adapt(X_new[list("abc")], y_new)


def test_an_auxiliary_gets_text_that_the_few_labels_lacked():
    auxiliary, (X, y) = by_name(SVC()).fit(*with_device(*cues(0))), with_device(*cues(1))
    new = t.AdaptiveSVC([auxiliary], C=0.01).adapt(X[:2], y[:2])
    assert (new.predict(X) == auxiliary.predict(X)).all()


WRAPPINGS = {
    "alone": lambda svm: svm,
    "pipeline": lambda svm: make_pipeline(StandardScaler(), make_pipeline(svm)),
    "search": lambda svm: GridSearchCV(make_pipeline(svm), {"memory": [None]}, cv=2),
    "stacking": lambda svm: StackingClassifier([("first", LogisticRegression())], svm, cv=2),
    "against the rest": OneVsRestClassifier,
}


@pytest.mark.parametrize("wrapping", WRAPPINGS)
@pytest.mark.parametrize(("kind", "classes"), [(SVC, 2), (SVC, 3), (NuSVC, 3), (SVC, 5)])
def test_scores_of_pairs_are_read_as_scikit_learn_reads_them(wrapping, kind, classes):
    X, y = cues(0, classes=classes)
    pairs, usual = (
        WRAPPINGS[wrapping](kind(decision_function_shape=shape)).fit(X, y)
        for shape in ("ovo", "ovr")
    )
    expected = usual.decision_function(X).reshape(len(X), -1)
    for each in (pairs, FrozenEstimator(pairs)):
        assert decision_scores(each, X)[:, -expected.shape[1] :] == pytest.approx(expected)


def test_scores_of_pairs_in_members_and_auxiliaries():
    (X, y), svm = cues(0, classes=3), SVC(decision_function_shape="ovo")
    bagged = BaggingClassifier(svm, 3, random_state=0).fit(X, y)
    for adapter in (t.AdaptiveSVC([bagged]), t.ErrorWeighting(svm).fit(X, y)):
        assert adapter.adapt(X[:3], y[:3]).score(X, y) > 0.95


@pytest.mark.parametrize("shape", ["ovo", "ovr"])
def test_an_svms_votes_are_not_taken_for_margins(shape):
    random, y = np.random.default_rng(0), np.arange(600) % 8
    X = random.normal(4 * np.eye(8)[y], 1)
    svm = SVC(decision_function_shape=shape).fit(X[:300], y[:300])
    new = t.AdaptiveSVC([svm]).adapt(X[300:307], y[300:307])
    assert new.score(X[307:], y[307:]) > svm.score(X[307:], y[307:]) - 0.03
    assert (new.decision_function(X) > 0).sum(axis=1).mean() < 1.5


NEIGHBOURS = KNeighborsClassifier()


@pytest.mark.parametrize("kind", [kind for kind in WRAPPERS if kind is not t.GradientSteps])
@pytest.mark.parametrize(
    "classifier", [NEIGHBOURS, make_pipeline(StandardScaler(), LinearDiscriminantAnalysis())]
)
def test_every_method_takes_a_classifier_without_weights(kind, classifier):
    general, (X, y) = quick(kind, classifier).fit(*cues(0)), cues(1)
    assert general.adapt(X[:40], y[:40], unlabelled=X).score(X, y) > 0.85
    if classifier is NEIGHBOURS:
        assert len(general.adapt(X[:3], y[:3]).predict(X)) == len(X)


@pytest.mark.parametrize(
    "classifier",
    [
        NEIGHBOURS,
        make_pipeline(StandardScaler(), make_pipeline(LogisticRegression())),
        GridSearchCV(make_pipeline(SVC()), {"svc": [NEIGHBOURS, SVC()]}, cv=2),
        VotingClassifier([("near", NEIGHBOURS), ("linear", LogisticRegression())]),
        CalibratedClassifierCV(NEIGHBOURS, cv=2),
        OneVsRestClassifier(LogisticRegression()),
    ],
)
def test_weights_count_however_the_classifier_is_wrapped(classifier):
    (X, y), general = cues(1), t.ErrorWeighting(clone(classifier), 0.003).fit(*cues(0))
    assert general.adapt(X[:12], 3 - y[:12]).score(X, 3 - y) > 0.9


def test_resampling_follows_the_weights_and_keeps_every_class():
    y, weights = np.array([0, 1, 0, 1, 2, 0]), np.array([3, 1, 0, 2, 1e-9, 0])
    assert resampled(y, weights).tolist() == [0, 0, 0, 1, 3, 3, 4]
    assert resampled(y, np.full(6, 0.1)).tolist() == list(range(6))


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_one_copy_of_each_labelled_row_is_left_out(form):
    rows = np.array([[0, 1], [1, 0], [0, 1], [0, 1], [np.nan, 2], [0, 0], [0.3, 5]])
    labelled = np.array([[-0.0, 1], [0, 1], [np.nan, 2], [0.1 + 0.2, 5], [7, 7]])
    left = without_labelled(form(rows), form(labelled))
    assert sparse.csr_array(left).toarray().tolist() == [[1, 0], [0, 1], [0, 0]]
