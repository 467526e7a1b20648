"""Fitting a network to a log."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial, reduce
from numbers import Real
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from usermodel.argument_types import (
    DaskClient,
    FilePath,
    OnImpossible,
    TableSource,
)
from usermodel.caught_warnings import caught_warnings
from usermodel.engine import Evidence
from usermodel.errors import LogError, UserModelError, check_count, quote
from usermodel.events.columns.encode import encode
from usermodel.events.columns.labels import hash_ids, read_ids
from usermodel.events.columns.reader import Reader
from usermodel.events.dataset import MEMORY, Dataset, Part, Room, open_dataset
from usermodel.events.files.concatenate import stacked
from usermodel.events.log import Log
from usermodel.events.skipped_events import on_possible
from usermodel.events.user_groups import ROW
from usermodel.events.values import LogWarning
from usermodel.learning.censoring import Censor, end_of_dataset
from usermodel.learning.completion import complete
from usermodel.learning.contradicted import report_changing_parents
from usermodel.learning.corpus import OnDisk, possible
from usermodel.learning.em import Effort, Learner
from usermodel.learning.latent import outliers
from usermodel.learning.latent.restarts import best_fit, explores
from usermodel.learning.live_likelihood import with_live_likelihood
from usermodel.learning.log_digest import digest_of, joined, with_digest
from usermodel.learning.priors import Priors
from usermodel.learning.survey import Survey
from usermodel.learning.terms.preparation import bytes_an_event, has_terms, prepared
from usermodel.model.descriptions import text_cues
from usermodel.model.network import Network, check_network
from usermodel.progress import Progress

_HEAP = 4.5  # events, above which equal values are no accident
_SAMPLE = 500_000  # events of a log on disk, for edges, starting points and weights


def fit(
    network: Network,
    log: TableSource,
    *,
    seed: int = 0,
    iterations: int = 200,
    tolerance: float = 1e-6,
    restarts: int | None = None,
    forget: float = 0.0,
    hide: str | Iterable[str] | None = None,
    on_impossible: OnImpossible = "error",
    threads: int | None = None,
    users: TableSource | None = None,
    sessions: TableSource | None = None,
    memory: int | str = MEMORY,
    client: DaskClient | None = None,
    scratch: FilePath | None = None,
) -> Network:
    """Learn a network's numbers from a labelled, partly labelled or unlabelled log, by EM.

    What the network has is the start and the prior. A fitted network learns on from its saved
    counts. Described states start from their descriptions, and the first fit downloads an `encoder`
    that names a model on the hub. States that have no labels, descriptions or numbers to tell them
    apart start from clusters, and are split and merged unless `restarts` is 1 or `tolerance` is 0.
    The wait after a user's last event counts as lasting at least until the end of the log.

    Parameters
    ----------
    network
        The network, from `load`, `Network.from_dict` or `fit`.
    log
        The events: a pandas, Polars or Arrow table; a file, folder or pattern; or "-" for standard
        input.
    seed
        The seed of every random choice.
    iterations
        The most iterations of a run.
    tolerance
        A run stops when the objective gains less than this an event.
    restarts
        The number of runs, of which the best is kept. By default it is 4 if some states start from
        clusters, and otherwise 1.
    forget
        The share of the saved counts to drop first, so that newer logs weigh more.
    hide
        Variables whose columns are not read.
    on_impossible
        An event of probability zero is an "error", or with "skip" is passed over with a warning.
    threads
        The number of threads, by default one a core. Results do not depend on it.
    users
        A table of known facts, with a row for each user.
    sessions
        A table of known facts, with a row for each session.
    memory
        What each process may take, in bytes or as text such as "500MB". Larger files are taken by
        groups of users.
    client
        A Dask client, over whose workers the groups of users are spread.
    scratch
        A folder for the groups of users, which any workers must share.

    Returns
    -------
    Network
        A new network, whose `training` says how the fit went.

    Raises
    ------
    LogError
        If the log cannot be read, or does not suit the network.
    ImpossibleEventError
        If an event has probability zero, and is not to be skipped.
    UserModelError
        If an option is not valid.

    Examples
    --------
    >>> log = um.simulate(um.load("assistant"), users=10, events=20, hidden=True)
    >>> goal = {"role": "goal", "lasts": "session", "keep": 0.9}
    >>> action = {"role": "action", "parents": ["goal"]}
    >>> network = um.Network.from_dict({"variables": {"goal": goal, "action": action}})
    >>> um.fit(network, log).states("goal")
    ('format', 'print', 'write')
    """
    check_count("iterations", iterations)
    check_count("restarts", 1 if restarts is None else restarts)
    check_count("seed", seed, least=0)
    if not (isinstance(tolerance, Real) and float(tolerance) >= 0):
        raise UserModelError(f"tolerance must be 0 or more, not {tolerance}.")
    if not 0 <= forget < 1:
        raise UserModelError(f"forget is a share, at least 0 and below 1, not {forget}.")
    hidden, effort = check_network(network).named(hide), Effort(iterations, tolerance, threads)
    room, features = Room(memory, client, scratch), bytes_an_event(network)
    with open_dataset(network, log, room, users, sessions, features // 2) as dataset:
        settled = replace(network, log=dataset.network.log)
        reader, survey = _sample(dataset, settled, hidden)
        if not survey.rows:
            raise LogError(f"{dataset.name} has no rows to learn from.")
        settled = complete(settled, reader, survey)
        censor = Censor(end_of_dataset(dataset, hidden), on_impossible, threads)

        if text_cues(network.variables):
            from usermodel.learning.described.fitting import (
                with_meanings,  # SciPy is slow to import
            )

            settled = with_meanings(settled, reader, forget, censor)

        def learn(start: Network) -> _Fit:
            evidence = encode(start, reader, threads)
            priors = Priors(start, evidence, forget)

            def run(sample: Evidence, whole: Evidence | OnDisk) -> _Fit:
                own = priors
                over_log = whole.map if isinstance(whole, OnDisk) else lambda work: [work(whole)]
                if has_terms(start):
                    own = Priors(start, evidence, forget, prepared(start, sample, over_log, forget))
                learner = Learner(own, whole, effort)
                with Progress("Fitting") as advance:
                    best = best_fit(learner, sample, restarts, seed, advance)
                digest = joined(over_log(partial(digest_of, network=start)))
                return _Fit(with_digest(best, digest), learner, sample)

            def in_memory(counted: Evidence, rows: np.ndarray) -> _Fit:
                counted = censor(priors.start, reader, counted, rows)
                return run(counted, counted)

            if dataset.folder is None:
                return on_possible(in_memory, priors.start, reader, evidence, on_impossible)[0]
            whole = OnDisk(dataset, priors.start, hidden, censor, threads)
            with caught_warnings(LogWarning):  # the groups warned
                evidence, _ = possible(priors.start, reader, evidence, censor, threads)
            return run(evidence, whole)

        found = learn(settled)
        if explores(found.learner, restarts):
            found = _sparing_states(found, learn)
        _report_heaps(found)
        report_changing_parents(found.network, found.sample)
        fitted = with_live_likelihood(found.network, found.sample, threads)
        held = (network[name] for cues in text_cues(network.variables).values() for name in cues)
        fitted = fitted.with_variables(
            replace(fitted[v.name], fixed=v.fixed, auto=v.auto) for v in held
        )
        return replace(fitted, log=network.log)


class _Fit(NamedTuple):
    network: Network
    learner: Learner
    sample: Evidence


def _sparing_states(found: _Fit, learn: Callable[[Network], _Fit]) -> _Fit:
    """This fit; or one without the far outliers, if they took a state that the rest needs."""
    given = found.learner.priors.given
    if (fenced := outliers.fenced(given, found.sample)) is None:
        return found
    with caught_warnings(LogWarning):  # the first fit warned
        spared = learn(fenced)
    threads = found.learner.effort.threads
    if not outliers.harmed(found.network, spared.network, spared.sample, threads):
        return found
    for name, variable in fenced.variables.items():
        if variable.range and not given[name].range:
            warnings.warn(
                f"A few values of {quote(name)} lie so far out that they would spoil the states of "
                f"the rest. Its `range` is now [{variable.range[0]:g}, {variable.range[1]:g}], and "
                "values outside count as unobserved. To keep them, write a wider one.",
                LogWarning,
                stacklevel=3,
            )
    return spared


def _report_heaps(found: _Fit) -> None:
    for name in found.learner.priors.collapses(found.network, least=_HEAP):
        warnings.warn(
            f"A state of {quote(name)} collapsed onto a heap of equal values, so its sd is only "
            "their rounding. If that value stands for no reading, leave it out with `range`. "
            "Otherwise `bins` may suit these numbers better.",
            LogWarning,
            stacklevel=3,
        )


def _survey(part: Part, network: Network, hidden: tuple[str, ...]) -> Survey:
    return Survey.of(network, Reader(network, part.load(), hidden))


def _some_users(part: Part, network: Network, share: float) -> pa.Table:
    log = part.load()
    if share < 1 and (user := log.find(network.log.users[0])):
        chosen = hash_ids(log, user, 1) <= share * 2.0**64
        for name in text_cues(network.variables):  # whose few labels are worth more than the rest
            if column := log.find(network[name].column or name):
                labelled = np.flatnonzero(~read_ids(log, column)[1])
                chosen[labelled[: int(share * len(log))]] = True
        log = log[np.flatnonzero(chosen)]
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
