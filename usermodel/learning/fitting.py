"""Fitting a network to a log."""

from collections.abc import Iterable
from dataclasses import replace
from numbers import Real

import numpy as np

from usermodel.engine.evidence import Evidence
from usermodel.errors import LogError, UserModelError, check_count
from usermodel.events.encoding import encode
from usermodel.events.log import Table
from usermodel.events.reader import Reader
from usermodel.events.skipping import on_possible
from usermodel.learning import symmetry
from usermodel.learning.completing import complete
from usermodel.learning.em import Effort, Learner
from usermodel.learning.priors import Priors
from usermodel.learning.weights import search_weights
from usermodel.model.lineage import fingerprint, lineage_of
from usermodel.model.network import Network, check_network
from usermodel.model.training import Training
from usermodel.progress import Progress

_RESTARTS = 4


def fit(
    network: Network,
    log: Table,
    *,
    seed: int = 0,
    iterations: int = 200,
    tolerance: float = 1e-6,
    restarts: int | None = None,
    forget: float = 0.0,
    hide: str | Iterable[str] | None = None,
    on_impossible: str = "error",
    threads: int | None = None,
) -> Network:
    """A new network that has learnt from the log; its `training` says how that went.

    What the network has is the start and the prior. A run stops after `iterations`, or when the
    objective gains less than `tolerance` an event. `restarts` is the number of runs: by default 4
    if some states have neither labels nor numbers to tell them apart, and otherwise 1. A fitted
    network learns on from its saved counts, less the share `forget` of them.
    """
    check_count("iterations", iterations)
    check_count("restarts", 1 if restarts is None else restarts)
    check_count("seed", seed, least=0)
    if not (isinstance(tolerance, Real) and float(tolerance) >= 0):
        raise UserModelError(f"tolerance must be 0 or more, not {tolerance}.")
    if not 0 <= forget < 1:
        raise UserModelError(f"forget is a share, at least 0 and below 1, not {forget}.")
    reader = Reader(network, log, check_network(network).named(hide))
    if not len(reader.log):
        raise LogError(f"{reader.log.name} has no rows to learn from.")
    network = complete(network, reader)
    evidence = encode(network, reader, threads)
    priors, effort = Priors(network, evidence, forget), Effort(iterations, tolerance, threads)

    def learn(counted: Evidence, _: np.ndarray) -> Network:
        with Progress("Fitting") as advance:
            return _best_run(Learner(priors, counted, effort), counted, restarts, seed, advance)

    return on_possible(learn, priors.start, reader, evidence, on_impossible)[0]


def _best_run(
    learner: Learner, evidence: Evidence, restarts: int | None, seed: int, advance: Progress
) -> Network:
    priors, random = learner.priors, np.random.default_rng(seed)
    unlabelled = symmetry.unlabelled(priors.start, evidence)
    symmetric = symmetry.symmetric(priors.start, evidence)
    count = 1 if learner.one_pass else restarts or (_RESTARTS if symmetric else 1)
    weighted = search_weights(learner, priors.start, evidence)
    runs = []
    for number in range(count):
        around = symmetric if number == 0 else (symmetric or unlabelled or weighted.variables)
        start = symmetry.shaken(weighted, priors, evidence, around, random)
        runs.append(learner.run(start, lambda share: advance(share / count)))
    continued = runs[0]
    runs.sort(key=lambda run: -max(run.curve[1:] or run.curve))
    fits, best = [run.network for run in runs], runs[0]
    agreement = symmetry.agreement(fits, evidence, unlabelled, learner.effort.threads)
    training = Training(len(evidence), best.curve, best.converged, count, unlabelled, agreement)
    reshuffled = symmetric if best is continued else (*symmetric, *unlabelled)
    lineages = {name: lineage_of(priors.given.variables, name) for name in weighted.variables}
    lineages |= {name: fingerprint(best.network.variables, name) for name in reshuffled}
    marked = (replace(best.network[name], lineage=lineage) for name, lineage in lineages.items())
    return replace(best.network.with_variables(marked), training=training)
