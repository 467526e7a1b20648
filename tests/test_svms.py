"""Each SVM's solution is that of a general solver on its primal problem."""

import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

from usermodel import transfer


def problem(seed, cues=4):
    random = np.random.default_rng(seed)
    old, new = random.standard_normal((2, cues))
    X, few = random.standard_normal((40, cues)), random.standard_normal((10, cues))
    return X, np.where(X @ old > 0, 1, -1), few, np.where(few @ new > np.median(few @ new), 1, -1)


def primal(cost, scores, size, y, C, extra=lambda values: []):
    """The values that minimise cost + C * slack, with y * scores >= 1 - slack and extra >= 0."""

    def margins(both):
        return np.r_[y * scores(both[:size]) - 1 + both[size:], both[size:], extra(both[:size])]

    return minimize(
        lambda both: cost(both[:size]) + np.sum(C * both[size:]),
        np.zeros(size + len(y)),
        method="SLSQP",
        constraints={"type": "ineq", "fun": margins},
        options={"ftol": 1e-12, "maxiter": 1000},
    ).x[:size]


def features(kernel, X):
    """Rows whose products are the kernel's."""
    values, vectors = np.linalg.eigh(X @ X.T if kernel == "linear" else rbf_kernel(X, gamma=0.3))
    return vectors[:, values > 1e-9] * np.sqrt(values[values > 1e-9])


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("seed", range(3))
def test_adaptive(seed, kernel):
    X, y, few, labels = problem(seed)
    first, second = SVC().fit(X, y), GaussianNB().fit(X, y)
    start = (first.decision_function(few) + 3 * (2 * second.predict_proba(few)[:, 1] - 1)) / 4
    rows = np.column_stack([features(kernel, few), np.ones(10)])
    change = primal(lambda w: w @ w / 2, lambda w: start + rows @ w, rows.shape[1], labels, 2)
    svm = transfer.AdaptiveSVC([first, second], weights=[1, 3], C=2, kernel=kernel, gamma=0.3)
    found = svm.adapt(few, labels).decision_function(few)
    np.testing.assert_allclose(found, start + rows @ change, atol=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_projective(seed):
    X, y, few, labels = problem(seed)
    svm = transfer.ProjectiveSVC(pull=5).fit(X, y)
    along = svm.general_.coef[1] / np.linalg.norm(svm.general_.coef[1])

    def cost(w):
        return (w @ w + 5 * np.sum((w[:4] - along * (along @ w[:4])) ** 2)) / 2

    w = primal(cost, lambda w: few @ w[:4] + w[4], 5, labels, 1, lambda w: [along @ w[:4]])
    found = svm.adapt(few, labels).decision_function(X)
    np.testing.assert_allclose(found, X @ w[:4] + w[4], atol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_deformable(seed):
    X, y, few, labels = problem(seed, cues=6)
    svm = transfer.DeformableSVC((3,), stiffness=0.5, transfer=0.8).fit(X, y)
    old, bias = 0.8 * svm.general_.coef[1].reshape(3, 2), 0.8 * svm.general_.intercept[1]
    distances = np.array([[1, 1, 4], [1, 1, 1], [4, 1, 1]])

    def cost(values):
        w, flow = values[:6], values[7:].reshape(3, 3)
        flowing = 0.5 * np.sum(distances * (flow - np.eye(3)) ** 2)
        return (np.sum((w - (flow @ old).ravel()) ** 2) + (values[6] - bias) ** 2 + flowing) / 2

    w = primal(cost, lambda w: few @ w[:6] + w[6], 16, labels, 1)
    found = svm.adapt(few, labels).decision_function(X)
    np.testing.assert_allclose(found, X @ w[:6] + w[6], atol=1e-4)


@pytest.mark.parametrize("kind", [transfer.CrossDomainSVC, transfer.AggregateSVC])
def test_retrained(kind):
    X, y, few, labels = problem(0)
    old, weights = np.arange(40), np.ones(40)
    if kind is transfer.CrossDomainSVC:
        old = SVC(C=3, kernel="linear").fit(X, y).support_
        weights = np.exp(-0.3 * ((X[old, None] - few) ** 2).sum(axis=2)).mean(axis=1)
    rows, C = np.vstack([X[old], few]), 3 * np.r_[weights, np.ones(10)]
    w = primal(
        lambda w: w[:4] @ w[:4] / 2, lambda w: rows @ w[:4] + w[4], 5, np.r_[y[old], labels], C
    )
    found = kind(kernel="linear", gamma=0.3).fit(X, y).adapt(few, labels).decision_function(X)
    np.testing.assert_allclose(found, X @ w[:4] + w[4], atol=0.02)  # libsvm stops at 1e-3
