"""Shifts are named, and unshifted samples raise few alarms."""

import pkgutil

import numpy as np
import pandas as pd
import pytest
from affect_data import few_labels, person
from scipy import sparse, stats

from usermodel import transfer
from usermodel.transfer import diagnose_shift, significance

# The worked examples of "Distribution-Based Categorization of Classifier Transfer Learning", as
# joint probabilities (label, x). The first target follows from the source's posteriors.
VALUES, LABELS = np.tile(np.arange(-2, 3), 2), np.repeat([-1, 1], 5)
SOURCE = np.array([[0.4, 0.3, 0.15, 0.1, 0.05], [0.05, 0.1, 0.15, 0.3, 0.4]]) / 2
TARGETS = {
    "none": SOURCE,
    "covariate": SOURCE / SOURCE.sum(axis=0) * [0.3, 0.19, 0.02, 0.19, 0.3],
    "response": np.array(
        [[0.289, 0.289, 0.2329, 0.1404, 0.0487], [0.161, 0.111, 0.0671, 0.2596, 0.4013]]
    )
    / 2,
    "complete": np.array([[0.6, 0.1, 0.1, 0.1, 0.1], [0.01, 0.2, 0.2, 0.2, 0.39]]) / 2,
}


def drawn(joint, seed, rows=2000):
    cells = np.random.default_rng(seed).choice(10, rows, p=joint.ravel())
    return VALUES[cells, None], LABELS[cells]


@pytest.mark.parametrize("kind", TARGETS)
def test_the_worked_examples(kind):
    target, predicted = TARGETS[kind].ravel(), np.where(VALUES >= 0, 1, -1)
    weights = target * (SOURCE.ravel() / target)
    assert transfer.importance_weighted_risk(LABELS, predicted, weights) == pytest.approx(0.225)
    assert diagnose_shift(*drawn(SOURCE, 0), *drawn(TARGETS[kind], 1)).kind == kind


def test_estimated_weights_give_the_targets_risk():
    (X, y), (X_new, _) = drawn(SOURCE, 0, 8000), drawn(TARGETS["covariate"], 1, 8000)
    weights = transfer.importance_weights(X, X_new)
    risk = transfer.importance_weighted_risk(y, np.where(X[:, 0] >= 0, 1, -1), weights)
    assert risk == pytest.approx(0.6 / 9 + 0.38 / 4 + 0.01, abs=0.015)


def test_divergences_are_those_of_the_tables():
    old, new = np.repeat([0, 1], [5000, 5000]), np.repeat([0, 1], [9000, 1000])
    cue = diagnose_shift(old[:, None], None, new[:, None], None).cues["0"]
    assert cue.kl == pytest.approx(0.9 * np.log2(1.8) + 0.1 * np.log2(0.2), abs=1e-3)
    assert cue.js == pytest.approx(0.881291 - (1 + 0.468996) / 2, abs=1e-5)


def sample(seed, effects=(1.5, 1.5, 1.5, 1.5), rows=600):
    random = np.random.default_rng(seed)
    y = random.integers(2, size=rows)
    X = random.standard_normal((rows, 4)) + np.outer(y - 0.5, effects)
    return pd.DataFrame(X, columns=list("abcd")), y


def test_few_false_alarms():
    kinds = [diagnose_shift(*sample(n, rows=80), *sample(99 - n, rows=40)).kind for n in range(20)]
    assert kinds.count("none") >= 18


def test_each_cues_change_is_named():
    X, y = sample(1, (-1.5, 0, 1.5, 1.5))
    found = diagnose_shift(*sample(0), X.assign(c=X["c"].where(X.index % 2 == 0)), y)
    assert (found.changed("meaning"), found.changed("availability")) == (["a"], ["c"])
    assert found.changed("accuracy") == ["b"]
    assert "d" not in found.changed("influence")


def documents(seed, common=0.02, telling=(0.05, 0.6)):
    """Rare words, of which one tells the class."""
    random, y = np.random.default_rng(seed), np.arange(200) % 2
    chances = np.full((200, 200), 0.02)
    chances[:, 170], chances[:, 190] = common, np.take(telling, y)
    return sparse.csr_array(random.random(chances.shape) < chances, dtype=float), y


def test_changes_in_sparse_words_are_found():
    assert diagnose_shift(documents(0)[0], None, documents(1)[0], None).kind == "none"
    found = diagnose_shift(*documents(0), *documents(1, common=0.17, telling=(0.6, 0.05)))
    assert (found.kind, found.changed("meaning")) == ("complete", ["190"])
    assert found.cues["170"].p_value < 0.05 / 200


def test_a_cue_that_few_rows_have_raises_no_alarm():
    (X, _), (X_new, _) = sample(0, rows=40), sample(1, rows=40)
    rare, rare_new = (pd.Series([1.0, 2, 3, 4]) + more for more in (0, 4))
    found = diagnose_shift(X.assign(e=rare), None, X_new.assign(e=rare_new), None)
    assert found.cues["e"].p_value == pytest.approx(2 / 70)  # of the ways to take 4 of 8
    assert found.kind == "none"


@pytest.mark.filterwarnings("error")
def test_small_samples_that_interleave_are_alike():
    for rows in range(8, 20):
        X = 2.0 * np.arange(rows)[:, None]
        assert diagnose_shift(X, None, X + 1, None).cues["0"].p_value == pytest.approx(1)


def test_links_are_rank_correlations_over_the_rows_that_have_the_cue():
    X, y = sample(0, rows=60)
    X = X.round().mask(np.random.default_rng(0).random(X.shape) < 0.3)
    found, _ = significance.associations(X.to_numpy(), np.eye(2)[y])
    expected = [stats.spearmanr(X[name], y, nan_policy="omit").statistic for name in X]
    np.testing.assert_allclose(np.tanh(found), np.outer(expected, [-1, 1]))


def test_a_change_of_influence():
    (X, _), (X_new, _) = sample(0, [0] * 4), sample(1, [0] * 4)
    found = diagnose_shift(X, X["a"] > 0, X_new, X_new["a"] + X_new["b"] > 0)
    assert found.kind == "response"
    assert "b" in found.changed("influence")


def test_affect_frames_allow_for_their_neighbours_likeness():
    def recording(seed, **options):
        frame = person(seed, rows=6000, drift=0.9, **options)
        return frame[:3000], frame[3000:]

    assert sum(diagnose_shift(*recording(seed)).kind == "none" for seed in range(6)) >= 5
    flipped = recording(0, effects=(-1.3, 0.9, -0.7, 0))[1]
    assert diagnose_shift(recording(0)[0], flipped).changed("meaning") == ["cue0"]
    assert diagnose_shift(person(0), few_labels(person(1), 3)).p_response is None


def test_ratios_are_defined_when_the_baseline_is_perfect():
    assert transfer.transfer_ratio([0.1, 0.3], [0.2, 0.2]) == pytest.approx(1)
    assert transfer.transfer_ratio(0, 0) == transfer.in_domain_ratio([0], [0]) == 1
    assert transfer.transfer_ratio(0.02, 0, floor=0.005) == pytest.approx(4)
    assert transfer.transfer_gain(0.3, 0.2) == pytest.approx(-0.1)


def test_advice_follows_the_task_and_can_be_imported():
    traits = {method.name: method.traits for method in transfer.METHODS}
    for advice in transfer.advise("meaning")[:5]:
        assert traits[advice.name]["dissimilar contexts"] == "yes"
    assert "missing cues" in transfer.advise("availability")[0].reason
    assert traits[transfer.advise(time="instant")[0].name]["trains classifiers"] == "no"
    assert all(callable(pkgutil.resolve_name(advice.path)) for advice in transfer.advise())


def test_numbers_as_text_are_numbers_and_odd_labels_are_refused():
    (X, y), (X_new, y_new) = sample(0), sample(1)
    assert diagnose_shift(X.astype(str), None, (X_new + 5).astype(str), None).kind == "covariate"
    with pytest.raises(ValueError, match="Give classes"):
        diagnose_shift(X, X["a"], X_new, X_new["a"])
    with pytest.raises(ValueError, match="no value in common"):
        diagnose_shift(X, y.astype(bool), X_new, y_new)
    weights = transfer.importance_weights(X, X_new.assign(a=X_new["a"] + 1))
    np.testing.assert_allclose(
        transfer.importance_weights(X, (X_new.assign(a=X_new["a"] + 1)).iloc[:, ::-1]), weights
    )
