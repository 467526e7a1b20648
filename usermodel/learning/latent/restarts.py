"""The runs of one fit. They compete on a sample of the log, and the best goes on to all of it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from usermodel import engine
from usermodel.engine import Evidence, Impossible, by_user
from usermodel.learning.anchoring import true_to_labels
from usermodel.learning.em import Learner, Run
from usermodel.learning.latent import symmetry
from usermodel.learning.latent.orientation import oriented
from usermodel.learning.pooling import unpooled
from usermodel.learning.terms.tuning import with_shrinkage
from usermodel.learning.weights import search_weights
from usermodel.model.lineage import fingerprint, lineage_of
from usermodel.model.network import Network
from usermodel.model.training import Training
from usermodel.progress import Progress

_RESTARTS = 4
_CLUSTERED = 3  # of every four starts; the other is random
_SAMPLE = 20_000  # events
_STRETCH = 200  # events of one user that are sampled together
_TOLERANCE = 3e-5  # enough to rank runs
_FEW_LABELS = 0.1  # the share of events below which labels may not lead EM to the states
_LABEL_SLACK = 2.0  # nats by which a better optimum may explain the labels worse


def explores(learner: Learner, restarts: int | None) -> bool:
    """Whether the caller leaves room for more than the runs that were asked for."""
    return restarts != 1 and learner.effort.tolerance > 0 and not learner.one_pass


def best_fit(
    learner: Learner, evidence: Evidence, restarts: int | None, seed: int, advance: Progress
) -> Network:
    """The best network found, with its `training`. `evidence` is the log, or a large sample."""
    priors, labelled = learner.priors, learner.summary.labelled
    unlabelled = symmetry.unlabelled(priors.start, labelled)
    symmetric = symmetry.symmetric(priors.start, labelled)
    count = 1 if learner.one_pass else restarts or (_RESTARTS if symmetric else 1)
    start = priors.start
    if learner.summary.complete:
        learner, start = with_shrinkage(learner, start, evidence)
    start = search_weights(learner, start, evidence)
    plain = None if symmetric else learner.run(start, advance)
    doubtful = symmetric
    if explores(learner, restarts):
        doubtful += _doubtful(learner, evidence, plain, unlabelled)
    names = tuple(dict.fromkeys(doubtful))

    best, others = plain, list[Network]()
    if names or count > 1:
        # A sample may be impossible by itself. If the log is, a run over it finds the right row.
        with suppress(Impossible):
            contest = _Contest(learner, evidence, names, np.random.default_rng(seed))
            around = symmetric or unlabelled or tuple(start.variables)
            found = contest.winners(start, plain, around, count, explores(learner, restarts))
            if plain is None or found[0] is not plain.network:
                run = learner.run(found[0], advance if plain is None else lambda share: None)
                best = run if plain is None or contest.beats(run, plain) else plain
            others = found[1:] if count > 1 else []
    if best is None:
        random = np.random.default_rng(seed)
        best = learner.run(symmetry.shaken(start, priors, evidence, symmetric, random), advance)

    reshuffled = () if best is plain else (*symmetric, *(unlabelled if plain else ()))
    if any(each.open for each in learner.priors.effects.values()):
        learner, start = with_shrinkage(learner, best.network, evidence)
        best = learner.run(start)
    if not symmetric and learner.effort.tolerance > 0:
        best = true_to_labels(learner, best, evidence)
    best, threads = unpooled(learner, best, evidence), learner.effort.threads
    clusters = [name for name in symmetric if name in unlabelled]
    best = best._replace(network=oriented(best.network, priors.given, evidence, clusters, threads))

    fits = [best.network, *others]
    training = Training(
        learner.summary.events,
        best.curve,
        best.converged,
        count,
        unlabelled,
        symmetry.agreement(fits, evidence, unlabelled, threads),
        tuple(priors.collapses(best.network, least=1.5)),
    )
    lineages = {name: lineage_of(priors.given.variables, name) for name in start.variables}
    lineages |= {name: fingerprint(best.network.variables, name) for name in reshuffled}
    marked = (replace(best.network[name], lineage=lineage) for name, lineage in lineages.items())
    return replace(best.network.with_variables(marked), training=training)


def _doubtful(
    learner: Learner, evidence: Evidence, plain: Run | None, unlabelled: Sequence[str]
) -> tuple[str, ...]:
    """The latent variables whose start was no guide: a refuted guess, or just a few labels."""
    given = learner.priors.given
    refuted = learner.priors.refuted(plain.network) if plain else []
    found = []
    for name in symmetry.hidden_causes(given):
        children = [each for each in given.variables.values() if name in each.parents]
        unguided = any(each.name in refuted for each in children) or (
            name not in unlabelled
            and all(each.table is None and not each.coefficients for each in children)
        )
        if children and unguided and evidence.present(given[name]).mean() < _FEW_LABELS:
            found.append(name)
    return tuple(name for name in found if given[name].size > 1)


class _Contest:
    """Runs on a sample, which look for the states of these variables."""

    def __init__(
        self, whole: Learner, evidence: Evidence, names: Sequence[str], random: np.random.Generator
    ) -> None:
        from usermodel.learning.latent.split_merge import Search  # SciPy is slow to import

        self.priors, self.random, effort = whole.priors, random, whole.effort
        self.sample = _sample(self.priors.start, evidence, names, random, effort.threads)
        effort = effort._replace(tolerance=max(effort.tolerance, _TOLERANCE))
        self.learner = Learner(self.priors, self.sample, effort)
        self.search = Search(self.learner, self.sample, names, random)

    def winners(
        self, start: Network, plain: Run | None, around: Sequence[str], count: int, moves: bool
    ) -> list[Network]:
        """Where each run ended, the best first. `plain` stands unless it is clearly beaten."""
        search, runs = self.search, list[Run]()
        first = self.learner.run(plain.network) if plain else None
        fresh = count - bool(plain) or _RESTARTS // 2
        for turn in range(fresh):
            network = symmetry.shaken(start, self.priors, self.sample, around, self.random)
            if turn % _RESTARTS < _CLUSTERED:
                network = search.from_clusters(network, turn % _RESTARTS)
            if fresh == 1 and not (plain or moves):
                return [network]
            runs.append(self.learner.run(network))
        runs = sorted(runs + [first] * bool(first), key=search.score, reverse=True)  # type: ignore[list-item]
        if moves and search.names:
            searched = list[float]()  # the optima from which no move leads up
            for number, run in enumerate(runs):
                if all(abs(search.score(run) - score) > search.margin for score in searched):
                    runs[number] = search.improved(run)
                    searched.append(search.score(runs[number]))
            runs.sort(key=search.score, reverse=True)
        found = [run.network for run in runs]
        if plain and first and search.score(runs[0]) <= search.score(first) + search.margin:
            return [plain.network, *(run.network for run in runs if run is not first)]
        return found

    def beats(self, run: Run, plain: Run) -> bool:
        """Likelier clusters are no gain if they are further from what the labels mean."""
        return self.search.score(run) > self.search.score(plain) and (
            self._label_log_likelihood(run) > self._label_log_likelihood(plain) - _LABEL_SLACK
        )

    def _label_log_likelihood(self, run: Run) -> float:
        threads = self.learner.effort.threads
        with_labels, without = (
            engine.filter(run.network, each, (), threads).log_likelihood.sum()
            for each in (self.sample, self.sample.without(self.search.names))
        )
        return float(with_labels - without)


def _sample(
    network: Network,
    evidence: Evidence,
    names: Sequence[str],
    random: np.random.Generator,
    threads: int | None,
) -> Evidence:
    """Stretches of users' events, each as a user. Up to half are chosen for their labels."""
    if len(evidence) <= _SAMPLE:
        return evidence
    users = by_user(evidence)
    stretches = np.cumsum(users.steps() % _STRETCH == 0) - 1
    lengths = np.bincount(stretches)
    has_label = np.zeros(len(lengths), bool)
    for name in names:
        has_label[stretches[evidence.present(network[name])[users.rows]]] = True
    order = random.permutation(len(lengths))
    preferred = has_label[order] & (np.cumsum((lengths * has_label)[order]) <= _SAMPLE // 2)
    order = np.concatenate([order[preferred], order[~preferred]])
    chosen = np.isin(stretches, order[np.cumsum(lengths[order]) <= _SAMPLE])
    numbers = np.unique(stretches[chosen], return_inverse=True)[1].astype(np.int32)
    sample = replace(evidence[users.rows[chosen]], users=numbers)
    try:
        engine.filter(network, sample, (), threads)
    except Impossible:  # a user cannot begin as some stretch does
        return evidence
    return sample
