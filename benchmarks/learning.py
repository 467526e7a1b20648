"""`fit`, 20 EM iterations on HMMs, beside hmmlearn's and dynamax's smoother alone, on one core."""

import logging

import numpy as np
from harness import Report, hmm_network, in_turn, pin_to_one_core

import usermodel as um

EVENTS, ITERATIONS = 100, 20


def with_hmmlearn(start, symbols):
    from hmmlearn.hmm import CategoricalHMM

    options = {"n_iter": ITERATIONS, "tol": -np.inf, "init_params": "", "implementation": "scaling"}
    model = CategoricalHMM(start["state"].size, n_features=start["symbol"].size, **options)
    model.startprob_, model.transmat_ = start["state"].table, start["state"].transition
    model.emissionprob_ = start["symbol"].table
    return model.fit(symbols.reshape(-1, 1), [EVENTS] * len(symbols))


def dynamax_smoother(start, symbols):
    """One compiled E-step's smoothing, given the log-likelihoods ready made."""
    import jax
    from dynamax.hidden_markov_model import hmm_smoother

    jax.config.update("jax_enable_x64", True)
    smoother = jax.jit(jax.vmap(hmm_smoother, in_axes=(None, None, 0)))
    arrays = (
        start["state"].table,
        start["state"].transition,
        np.log(start["symbol"].table.T)[symbols],
    )
    arrays = [jax.numpy.asarray(each) for each in arrays]
    return lambda: jax.block_until_ready(smoother(*arrays))


def compare(report, states, users, peer_users, targets, over_dynamax):
    log, start = (
        um.simulate(hmm_network(states), users, EVENTS, seed=1),
        hmm_network(states, seed=2),
    )
    symbols = log["symbol"].astype(int).to_numpy().reshape(users, EVENTS)

    def fit(log=log):
        return um.fit(start, log, iterations=ITERATIONS, tolerance=0, restarts=1, threads=1)

    fitted, peer = fit(log[: peer_users * EVENTS]), with_hmmlearn(start, symbols[:peer_users])
    np.testing.assert_allclose(fitted["state"].transition, peer.transmat_, atol=1e-9)
    np.testing.assert_allclose(fitted["symbol"].table, peer.emissionprob_, atol=1e-9)
    smooth = dynamax_smoother(start, symbols)
    np.testing.assert_allclose(fit().training.curve[0], smooth().marginal_loglik.sum(), rtol=1e-12)

    seconds = in_turn(fit, lambda: with_hmmlearn(start, symbols[:peer_users]), smooth)
    ours, hmmlearn, dynamax = (
        seconds * 1e9 / EVENTS / [users * ITERATIONS, peer_users * ITERATIONS, users]
    )
    detail = f"{ours:,.1f} ns an event and iteration;"
    report.ratio(
        f"{states} states", f"{detail} hmmlearn {hmmlearn:,.0f}", hmmlearn / ours, *targets
    )
    report.ratio(
        f"{states} states", f"{detail} dynamax {dynamax:,.0f}", dynamax / ours, *over_dynamax
    )


if __name__ == "__main__":
    pin_to_one_core()
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    report = Report(__doc__)
    compare(report, 3, 2000, 1000, (20, 30), (4, 5))
    compare(report, 16, 300, 300, (20, 25), (4, 5))
    compare(report, 64, 64, 32, (13, 16), (4, 5))
    report.finish()
