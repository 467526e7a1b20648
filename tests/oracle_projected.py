"""Boyen and Koller's approximation by its definition, on the oracle's factors."""

import numpy as np
from oracle import Unrolled, logsumexp, marginal


def normalised(factors, nodes):
    logs = marginal(factors, nodes)
    return logs - logsumexp(logs)


class Projected:
    """After each event, the belief is the product of its groups' marginals; so is each message."""

    def __init__(self, network, events):
        self.exact = exact = Unrolled(network, events)
        listed = [] if network["approximate"] is True else network["approximate"]
        inner = [name for name in exact.variables if not exact.is_leaf(name)]
        groups = listed + [[name] for name in inner if not any(name in each for each in listed)]
        self.steps, self.beliefs, self.log_likelihoods = [], [[]], []
        for now, factors in enumerate(exact.factors):
            self.steps.append(step := self.beliefs[-1] + factors)
            self.log_likelihoods.append(marginal(step))
            scopes = [[(now, name) for name in group] for group in groups]
            self.beliefs.append([(nodes, normalised(step, nodes)) for nodes in scopes])
        self.messages = [[]]
        for step, before in zip(self.steps[:0:-1], self.beliefs[-2:0:-1], strict=True):
            sent = [
                (nodes, normalised(step + self.messages[0], nodes) - np.maximum(logs, -1e300))
                for nodes, logs in before
            ]
            self.messages.insert(0, [(n, np.where(m < 1e200, m, -np.inf)) for n, m in sent])

    def posterior(self, nodes, now, smooth):
        return np.exp(normalised(self.steps[now] + self.messages[now] * smooth, nodes))

    def of(self, name, smooth):
        return [self.posterior([(now, name)], now, smooth) for now in range(len(self.steps))]
