"""The arithmetic behind described goals, beside a refit for each text and a plain search."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from usermodel.learning.described import left_out
from usermodel.learning.described.neighbours import neighbours


@pytest.mark.parametrize("seed", range(3))
def test_a_left_out_discriminant_is_that_of_a_refit(seed):
    random = np.random.default_rng(seed)
    texts, shares = random.normal(size=(20, 5)), random.dirichlet(np.ones(3), 20)
    own, imagined = shares * random.random((20, 1)), 2.0

    def means(counted):
        return counted.T @ texts / (counted.sum(axis=0) + imagined)[:, None]

    whole = means(shares)
    found = left_out.discriminant_scores(
        texts @ whole.T, (whole**2).sum(1), (texts**2).sum(1), shares.sum(0) + imagined, own
    )
    for row, text in enumerate(texts):
        refit = means(shares - own * (np.arange(20) == row)[:, None])
        np.testing.assert_allclose(found[row], refit @ text - (refit**2).sum(1) / 2)


@pytest.mark.parametrize("seed", range(3))
def test_left_out_tokens_score_as_in_a_refit(seed, monkeypatch):
    monkeypatch.setattr(left_out, "_BLOCK", 7)
    random = np.random.default_rng(seed)
    tokens, shares = (random.random((20, 30)) < 0.1) * 1.0, random.dirichlet(np.ones(3), 20)
    own, prior = shares * random.choice([0.5, 1], (20, 1)), random.random((30, 1))
    found = left_out.token_scores(csr_array(tokens), tokens.T @ shares + prior, tokens.sum(0), own)
    for row, text in enumerate(tokens):
        counts = tokens.T @ (shares - own * (np.arange(20) == row)[:, None])
        table = (counts + prior) / (counts + prior).sum(axis=0)
        np.testing.assert_allclose(found[row], (text * counts.any(axis=1)) @ np.log(table))


def test_neighbours_are_the_nearest_others_by_cosine():
    from sklearn.neighbors import kneighbors_graph

    texts = np.random.default_rng(0).normal(size=(60, 8))
    expected = kneighbors_graph(texts, 4, metric="cosine") / 4
    np.testing.assert_allclose(neighbours(texts, 4).toarray(), expected.toarray())


def test_among_many_texts_each_still_has_near_neighbours(monkeypatch):
    monkeypatch.setattr("usermodel.learning.described.neighbours._POOL", 25)
    groups = np.repeat(np.arange(3), 30)
    texts = np.eye(3)[groups] + np.random.default_rng(0).normal(0, 0.05, (90, 3))
    graph = neighbours(texts, 4)
    np.testing.assert_allclose(graph @ groups, groups)
    assert not graph.diagonal().any()
