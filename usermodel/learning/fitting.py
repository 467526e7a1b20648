"""Fitting a network to a log."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial, reduce
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa

from usermodel.caught_warnings import caught_warnings
from usermodel.engine.evidence import Evidence
from usermodel.errors import LogError, UserModelError, check_count
from usermodel.events.columns import hash_ids
from usermodel.events.dataset import MEMORY, Dataset, Part, Room, open_dataset
from usermodel.events.encoding import encode
from usermodel.events.files.stacking import stacked
from usermodel.events.log import Log, Table
from usermodel.events.reader import Reader
from usermodel.events.skipping import on_possible
from usermodel.events.spilling import ROW
from usermodel.events.values import LogWarning
from usermodel.learning import symmetry
from usermodel.learning.completing import complete
from usermodel.learning.corpus import OnDisk, possible
from usermodel.learning.em import Effort, Learner
from usermodel.learning.priors import Priors
from usermodel.learning.survey import Survey
from usermodel.learning.weights import search_weights
from usermodel.model.lineage import fingerprint, lineage_of
from usermodel.model.network import Network, check_network
from usermodel.model.training import Training
from usermodel.progress import Progress

_RESTARTS = 4
_SAMPLE = 500_000  # events of a log on disk, for edges, starting points and weights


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
    users: Table | None = None,
    sessions: Table | None = None,
    memory: int | str = MEMORY,
    client: Any = None,
    scratch: Any = None,
) -> Network:
    """A new network that has learnt from the log; its `training` says how that went.

    What the network has is the start and the prior. A run stops after `iterations`, or when the
    objective gains less than `tolerance` an event. `restarts` is the number of runs: by default 4
    if some states have neither labels nor numbers to tell them apart, and otherwise 1. A fitted
    network learns on from its saved counts, less the share `forget` of them. The other
    arguments are as in `replay`.
    """
    check_count("iterations", iterations)
    check_count("restarts", 1 if restarts is None else restarts)
    check_count("seed", seed, least=0)
    if not (isinstance(tolerance, Real) and float(tolerance) >= 0):
        raise UserModelError(f"tolerance must be 0 or more, not {tolerance}.")
    if not 0 <= forget < 1:
        raise UserModelError(f"forget is a share, at least 0 and below 1, not {forget}.")
    hidden, effort = check_network(network).named(hide), Effort(iterations, tolerance, threads)
    with open_dataset(network, log, Room(memory, client, scratch), users, sessions) as dataset:
        settled = replace(network, log=dataset.network.log)
        reader, survey = _sample(dataset, settled, hidden)
        if not survey.rows:
            raise LogError(f"{dataset.name} has no rows to learn from.")
        settled = complete(settled, reader, survey)
        evidence = encode(settled, reader, threads)
        priors = Priors(settled, evidence, forget)

        def learn(sample: Evidence, whole: Evidence | OnDisk) -> Network:
            with Progress("Fitting") as advance:
                fitted = _best_run(Learner(priors, whole, effort), sample, restarts, seed, advance)
            return replace(fitted, log=network.log)

        if dataset.folder is None:
            return on_possible(
                lambda counted, _: learn(counted, counted),
                priors.start,
                reader,
                evidence,
                on_impossible,
            )[0]
        whole = OnDisk(dataset, priors.start, hidden, on_impossible, threads)
        with caught_warnings(LogWarning):  # the groups gave them
            evidence = possible(priors.start, reader, evidence, on_impossible, threads)
        return learn(evidence, whole)


def _survey(part: Part, network: Network, hidden: tuple[str, ...]) -> Survey:
    return Survey.of(network, Reader(network, part.load(), hidden))


def _some_users(part: Part, network: Network, share: float) -> pa.Table:
    log = part.load()
    if share < 1 and (user := log.find(network.log.users[0])):
        log = log[np.flatnonzero(hash_ids(log, user, 1) <= share * 2.0**64)]
    log = log[np.arange(min(len(log), 2 * _SAMPLE))]
    return log.table(log.columns).append_column(ROW, pa.array(log.rows))


def _sample(dataset: Dataset, network: Network, hidden: tuple[str, ...]) -> tuple[Reader, Survey]:
    """A reader of as many whole users as are worth holding at once, and a survey of them all."""
    if dataset.folder is None:
        reader = Reader(network, dataset.parts[0].load(), hidden)
        return reader, Survey.of(network, reader)
    survey = reduce(Survey.__add__, dataset.map(partial(_survey, network=network, hidden=hidden)))
    share, table = _SAMPLE / max(survey.rows, 1), None
    while table is None or (share < 2 and not len(table)):  # a few huge users may all be missed
        table = stacked(dataset.map(partial(_some_users, network=network, share=share))).sort_by(
            ROW
        )
        share *= 2
    log = Log(table.drop_columns([ROW]), dataset.files, table[ROW].to_numpy())
    return Reader(network, log, hidden), survey


def _best_run(
    learner: Learner, evidence: Evidence, restarts: int | None, seed: int, advance: Progress
) -> Network:
    priors, random = learner.priors, np.random.default_rng(seed)
    unlabelled = symmetry.unlabelled(priors.start, learner.outline.labelled)
    symmetric = symmetry.symmetric(priors.start, learner.outline.labelled)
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
    training = Training(
        learner.outline.events, best.curve, best.converged, count, unlabelled, agreement
    )
    reshuffled = symmetric if best is continued else (*symmetric, *unlabelled)
    lineages = {name: lineage_of(priors.given.variables, name) for name in weighted.variables}
    lineages |= {name: fingerprint(best.network.variables, name) for name in reshuffled}
    marked = (replace(best.network[name], lineage=lineage) for name, lineage in lineages.items())
    return replace(best.network.with_variables(marked), training=training)
