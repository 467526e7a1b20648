"""Two cores against one, through the public calls."""

from functools import partial

import numpy as np
from harness import SIZES, Report, hmm_network, in_turn, user_network

import usermodel as um


def compare(report, work, call):
    one, two = partial(call, threads=1), partial(call, threads=2)
    first, second = one(), two()
    assert first == second if isinstance(first, um.Network) else first.equals(second)
    alone, together = in_turn(one, two, rounds=9)
    report.ratio(
        work, f"{alone:.3f} s on one core; {together:.3f} s on two", alone / together, 1.6, 1.9
    )


if __name__ == "__main__":
    report = Report(__doc__)
    for sizes, users in zip(SIZES, (20_000, 4000, 320), strict=True):
        network = user_network(sizes)
        call = partial(um.replay, network, um.simulate(network, users, 50), "smooth")
        compare(report, f"smooth, {np.prod(sizes):,} states", call)
    for states, users in ((3, 10_000), (16, 4000), (64, 1000)):
        log, start = um.simulate(hmm_network(states), users, 100), hmm_network(states, seed=2)
        call = partial(um.fit, start, log, iterations=20, tolerance=0, restarts=1)
        compare(report, f"fit, {states} states", call)
    report.finish()
