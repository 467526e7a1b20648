"""What someone would write with NumPy, hmmlearn and scikit-learn for the logs of `odd_logs`."""

import numpy as np
import pandas as pd
from hmmlearn.base import BaseHMM
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB

from usermodel.interop import to_hmmlearn


def _leaves(network):
    return [v for v in network.variables.values() if v.role in ("action", "cue")]


def _codes(variable, log):
    return pd.Index(variable.states).get_indexer(log[variable.name])


def _lengths(log):
    return np.bincount(pd.factorize(log["user"])[0])


class Filter:
    """One row at a time. A belief has axes (profile, goal), or only the last."""

    def __init__(self, network):
        self.goal, self.beliefs, self.profiles = network["goal"], {}, {}
        self.profile = network["profile"].table if "profile" in network else None
        self.rows, self.words = {}, {}
        for leaf in _leaves(network):
            columns = np.ascontiguousarray(np.moveaxis(leaf.table, -1, 0))
            if leaf.kind != "gaussian":
                rows = dict(zip(leaf.states or leaf.vocabulary, columns, strict=True))
                (self.rows if leaf.discrete else self.words)[leaf.name] = rows
        self.numbers = [leaf.name for leaf in _leaves(network) if leaf.kind == "gaussian"]
        if self.numbers:
            self.mean, self.sd = np.moveaxis([network[name].table for name in self.numbers], -1, 0)

    def observe(self, row):
        goal, key = self.goal, (row["user"], self.profile is not None and row["session"])
        belief = self.beliefs.get(key)
        if belief is None:
            belief = goal.table
        elif goal.previous:
            belief = belief @ goal.transition
        elif goal.keep < 1:
            belief = goal.keep * belief + (1 - goal.keep) * goal.table
        for name, rows in self.rows.items():
            if row[name] in rows:
                belief = belief * rows[row[name]]
        for name, rows in self.words.items():
            belief = belief * np.prod([rows[word] for word in set(row[name].split())], axis=0)
        if self.numbers:
            z = (np.array([[row[name]] for name in self.numbers]) - self.mean) / self.sd
            belief = belief * np.exp(np.nansum(-0.5 * z * z - np.log(self.sd), axis=0))
        total = belief.sum(axis=-1, keepdims=True)
        self.beliefs[key] = belief = belief / total
        if self.profile is None:
            return belief
        profile = self.profiles.get(row["user"], self.profile) * total[:, 0]
        self.profiles[row["user"]] = profile = profile / profile.sum()
        return profile @ belief


def row_by_row(network, log, mode):
    """The goal's filtered beliefs; of very many goals, the top five."""
    assert mode == "filter"
    found = map(Filter(network).observe, log.to_dict("records"))
    if network["goal"].size <= 1000:
        return np.array(list(found))
    return np.array([-np.sort(np.partition(-belief, 5)[:5]) for belief in found])


def _hmm(network):
    model = to_hmmlearn(network)
    model.implementation, model.init_params, model.tol = "scaling", "", -np.inf
    return model


def with_hmmlearn(network, log, mode):
    """Like `replay`, it gives the log-likelihood too."""
    model, given = _hmm(network), (_codes(network["action"], log)[:, None], _lengths(log))
    if mode == "smooth":
        return model.score_samples(*given)[1]
    model.score(*given)
    return model.predict(*given)


def fit_hmmlearn(network, log, iterations):
    model = _hmm(network)
    model.n_iter = iterations
    return model.fit(_codes(network["action"], log)[:, None], _lengths(log))


class _Given(BaseHMM):
    def _compute_log_likelihood(self, logs):
        return logs


def summed_cues(network, log, mode):
    """hmmlearn has no missing values, so NumPy sums the cues' log-likelihoods for it."""
    assert mode == "smooth"
    logs = np.zeros((len(log), network["goal"].size))
    for leaf in _leaves(network):
        if leaf.discrete:
            logs += np.vstack([np.log(leaf.table.T), 0 * logs[0]])[_codes(leaf, log)]
        else:
            z = (log[leaf.name].to_numpy()[:, None] - leaf.table[:, 0]) / leaf.table[:, 1]
            logs += np.nan_to_num(-0.5 * z * z - np.log(leaf.table[:, 1]), copy=False)
    model = _Given(network["goal"].size, implementation="scaling")
    model.startprob_, model.transmat_ = network["goal"].table, network["goal"].transition
    return model.predict_proba(logs, _lengths(log))


def _vectoriser(**options):
    return CountVectorizer(binary=True, ngram_range=(1, 2), token_pattern=r"\w+", **options)


def naive_bayes(network, log, mode):
    assert mode == "filter"
    counts = _vectoriser(vocabulary=network["text"].vocabulary).transform(log["text"])
    logs = pd.DataFrame(counts @ np.log(network["text"].table.T)).groupby(log["user"]).cumsum()
    beliefs = np.exp(logs.to_numpy() - logs.to_numpy().max(axis=1, keepdims=True))
    return beliefs / beliefs.sum(axis=1, keepdims=True)


def fit_naive_bayes(log):
    return MultinomialNB(alpha=0.1).fit(
        _vectoriser(min_df=2).fit_transform(log["text"]), log["goal"]
    )
