"""Adapting some of a network's tables to a new context, while the rest is shared."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from math import prod

import numpy as np

from usermodel import engine
from usermodel.argument_types import AdaptationMethod, OnImpossible, TableSource
from usermodel.engine import MOST_COLUMNS, Evidence
from usermodel.errors import LogError, UserModelError, check_choice, check_count, listing, quote
from usermodel.events.calibration import rank_edges
from usermodel.events.columns.encode import encode
from usermodel.events.columns.parsers import usable_numbers
from usermodel.events.columns.reader import Reader
from usermodel.events.skipped_events import on_possible
from usermodel.learning.adaptation.default_method import adapt_by_default, guarded
from usermodel.learning.adaptation.evolution import POPULATION
from usermodel.learning.adaptation.offsets import with_offsets
from usermodel.learning.adaptation.periods import Periods, by_period
from usermodel.learning.adaptation.pooled_method import (
    FRAGMENT,
    adapt_by_pool,
    prevailing,
    shows_change,
)
from usermodel.learning.adaptation.published_methods import METHODS
from usermodel.learning.adaptation.tunable_leaves import Tuning, scope_of
from usermodel.learning.censoring import Censor, end_of
from usermodel.learning.em import Effort, Learner
from usermodel.learning.log_digest import NO_LOG, with_digest
from usermodel.learning.priors import Priors
from usermodel.model.kinds import KINDS
from usermodel.model.network import Network, check_network
from usermodel.model.past import OF_TREES
from usermodel.model.schema import Adaptation, Pool
from usermodel.model.variable import EVIDENCE_ROLES, Variable

_MOST_FLOATS = 2**27  # in one population's log-likelihoods
_LEAST_NUMBERS = 20  # of a cue, to take a context's own edges from
_LONG_ENOUGH = 100  # rows
_WHOLE = 0.75  # the share of a usual recording from which a log is ranked on its own


def adapt(
    network: Network,
    log: TableSource,
    variables: str | Iterable[str] | None = None,
    *,
    method: AdaptationMethod = "auto",
    target: str | None = None,
    seed: int = 0,
    on_impossible: OnImpossible = "error",
) -> Network:
    """Tune some of a network's tables to a new context, while the rest is shared.

    Tables start from what they are, worth a few events a row however long they were fitted. Of
    effects, the intercept and the terms without inputs are tuned. Inputs and mixtures stay as is.

    Parameters
    ----------
    network
        The network, from `load`, `Network.from_dict` or `fit`.
    log
        The events: a pandas, Polars or Arrow table; a file, folder or pattern; or "-" for standard
        input.
    variables
        The variables to tune. By default they are the actions and cues that the log has.
    method
        "auto" keeps the candidate that does best on held-out labels. The others are published
        methods.
    target
        The variable whose few labels guide the tuning. By default it is the network's, if that is a
        goal, profile, context or affect; or else the goal or affect that has any.
    seed
        The seed of every random choice.
    on_impossible
        An event of probability zero is an "error", or with "skip" is passed over with a warning.

    Returns
    -------
    Network
        A new network, whose `adaptation` says how that went.

    Raises
    ------
    NetworkError
        If the network has not been fitted.
    LogError
        If the log cannot be read, or does not suit the network.
    ImpossibleEventError
        If an event has probability zero, and is not to be skipped.
    UserModelError
        If there is nothing to adapt, or the method does not suit the variables.

    Examples
    --------
    >>> network = um.load("assistant")
    >>> log = um.simulate(network, users=10, events=20, hidden=True)
    >>> um.adapt(network, log, "action", method="map").adaptation.labels
    200
    """
    check_network(network).check_fitted()
    check_choice("method", method, ("auto", *METHODS))
    check_count("seed", seed, least=0)
    reader = Reader(network, log)
    if not len(reader.log):
        raise LogError(f"{reader.log.name} has no rows to adapt to.")
    names = _to_tune(network, reader, variables)
    usually, censor = encode(network, reader), Censor(end_of(reader), on_impossible)
    pool = _pool(network, names, usually) if method == "auto" else None
    live = pool is not None and _stays_live(network, usually, pool)
    local = network if live else with_own_edges(network, reader, names)

    def tune(evidence: Evidence, rows: np.ndarray) -> Network:
        engine.filter(local, evidence)  # finds any impossible event
        evidence = censor(local, reader, evidence, rows)
        name = _target(network, evidence, target)
        periods = by_period(local, evidence)
        labels = int(evidence.present(network[name]).sum())
        too_short = _too_short(network, periods.evidence, names, name)
        if method == "auto" and (too_short or (live and not labels)):
            report = Adaptation(method=method, chosen="general", labels=labels)
            return replace(network, adaptation=report)

        def unadapted() -> np.ndarray:
            seen = evidence if local is network else censor(network, reader, usually[rows], rows)
            found = engine.smooth(network, seen.without([name]), [name]).targets[name]
            return found.probabilities.T[periods.firsts]

        tuned, report = _tuned(periods, names, name, method, bool(pool), unadapted, seed)
        report = report.model_copy(update={"labels": labels})
        if report.kept_general:
            return replace(network, adaptation=report)
        tuned = periods.restored(tuned, local)
        return replace(with_digest(tuned, NO_LOG), adaptation=report, recipe=tuned.recipe.spent())

    evidence = usually if local is network else encode(local, reader)
    return on_possible(tune, local, reader, evidence, on_impossible)[0]


def _tuned(
    periods: Periods,
    names: Sequence[str],
    target: str,
    method: str,
    pooled: bool,
    unadapted: Callable[[], np.ndarray],
    seed: int,
) -> tuple[Network, Adaptation]:
    """The periods' network with these variables tuned, and how that went."""
    network, evidence = periods.network, periods.evidence
    leaves = _leaves(network, evidence, names, target)
    others = [each for each in names if each not in leaves and network[each].derive not in OF_TREES]
    start = _reestimated(network, evidence, [each for each in others if not network[each].effects])
    start, held_out = _with_effects(start, evidence, others, target, method == "auto")
    if not leaves:
        if method not in ("auto", "map"):
            raise UserModelError(
                f"The method {quote(method)} is for discrete leaves with tables. Use auto."
            )
        chosen = "general" if start is network else "map"
        return start, Adaptation(method=method, chosen=chosen, labels=0, held_out=held_out)
    tuning = Tuning(start, evidence, leaves, target, target in names or bool(network[target].bias))
    random = np.random.default_rng(seed)
    if method == "auto":
        default = (
            adapt_by_pool
            if pooled and not others and tuning.scope == (target,)
            else adapt_by_default
        )
        chosen, evolved, errors = default(tuning, unadapted(), random)
    else:
        chosen, errors = method, {}
        evolved = METHODS[method](tuning, tuning.candidate_of(start), random)
    report = Adaptation(
        method=method, chosen=chosen, labels=0, held_out=errors, progress=evolved.progress
    )
    return tuning.network_of(evolved.candidate), report


def _pool(network: Network, names: Sequence[str], evidence: Evidence) -> Pool | None:
    """The recipe's pool, if this is the one chain that it is for, and all its leaves are tuned."""
    pool, lasting = network.recipe.pool, [v for v in network.variables.values() if v.lasting]
    if not pool or len(lasting) != 1 or not pool.suits(lasting[0].size):
        return None
    shown = (v for v in network.variables.values() if v.past or v.name in evidence.values)
    return pool if all(v.name in names for v in shown if v.parents) else None


def _stays_live(network: Network, evidence: Evidence, pool: Pool) -> bool:
    """Whether the log is a part of a recording, or shows one state: its own ranks would mislead."""
    (state,) = (each.name for each in network.variables.values() if each.lasting)
    periods = by_period(network, evidence.without([state]))
    if shows_change(labels := evidence.values.get(state, np.empty(0))):
        has_all = len(np.unique(labels[labels >= 0])) == network[state].size
        return len(periods.evidence) < (FRAGMENT if has_all else _WHOLE) * pool.length
    if len(periods.evidence) < _WHOLE * pool.length:
        return True
    beliefs = engine.smooth(periods.network, periods.evidence, [state]).targets[state]
    return prevailing(beliefs.probabilities.T, pool) is not None


def is_shown(variable: Variable, network: Network, has_column: Callable[[Variable], bool]) -> bool:
    """Whether a log has the variable, or what it derives from. Trees do with any of theirs."""
    if not variable.past:
        return has_column(variable)
    sources = (is_shown(network[name], network, has_column) for name in variable.past.sources)
    return any(sources) if variable.forest else all(sources)


def _to_tune(network: Network, reader: Reader, given: str | Iterable[str] | None) -> list[str]:
    def shown(variable: Variable) -> bool:
        return is_shown(variable, network, lambda v: v.name in reader.hard or v.name in reader.soft)

    if given is None:
        signs = [v for v in network.variables.values() if v.role in EVIDENCE_ROLES and shown(v)]
        chosen = [v for v in signs if not v.mixture and {"table", "effects"}.isdisjoint(v.fixed)]
    else:
        signs = chosen = [network[name] for name in network.named(given)]
    if inputs := [v.name for v in chosen if v.is_input]:
        raise UserModelError(f"{listing(inputs)} cannot be adapted: an input is never modelled.")
    if mixtures := [v.name for v in chosen or signs if v.mixture]:
        raise UserModelError(
            f"{listing(mixtures)} cannot be adapted: a `mixture` learns only by `fit`, which goes "
            "on from its counts."
        )
    if not chosen:
        raise UserModelError(
            "There is nothing to adapt: the log has no action or cue that is not fixed."
        )
    if fixed := [v.name for v in chosen if set(v.parts or ["effects"]) <= set(v.fixed)]:
        raise UserModelError(f"{listing(fixed)} cannot be adapted while marked `fixed`.")
    return [variable.name for variable in chosen]


def _too_short(network: Network, evidence: Evidence, names: Sequence[str], target: str) -> bool:
    """Whether the log may show only one state, so that ranks within it would say nothing.

    It must have labels of two states, or be as long as a usual stay in each state in turn.
    """
    variable = network[target]
    if not any(network[name].calibrate for name in names):
        return False
    labels = evidence.values.get(target, np.empty(0))
    # A pool's `keep` calibrates its beliefs, and says nothing of how long a state lasts.
    stays = np.full(variable.size, 1.0 if network.recipe.pool else float(variable.keep or 0))
    if variable.previous == (target,) and not (variable.parents or variable.effects):
        stays *= np.diagonal(np.asarray(variable.transition))
    cycle = min(np.sum(1 / np.maximum(1 - stays, 1e-9)), _LONG_ENOUGH)
    states_labelled = len(set(labels[labels >= 0]))
    return len(evidence) < _LEAST_NUMBERS or (states_labelled < 2 and len(evidence) < cycle)


def own_edges(numbers: np.ndarray, bins: int) -> tuple[float, ...]:
    """The edges of these numbers' own quantiles; or none, if they are too few."""
    numbers = numbers[~np.isnan(numbers)]
    return rank_edges(numbers, bins) if len(numbers) >= _LEAST_NUMBERS else ()


def with_own_edges(network: Network, reader: Reader, names: Iterable[str]) -> Network:
    """The network with each of these that calibrates itself given this log's edges, for good."""
    fixed = []
    for variable in (
        network[name] for name in names if network[name].calibrate and name in reader.hard
    ):
        if edges := own_edges(usable_numbers(variable, reader), len(np.asarray(variable.bins)) + 1):
            fixed.append(replace(variable, bins=edges, calibrate=None))
    return network.with_variables(fixed) if fixed else network


def _target(network: Network, evidence: Evidence, given: str | None) -> str:
    if given is not None:
        if network[given].is_input:
            raise UserModelError(f"The target {quote(given)} is an input, which is never inferred.")
        return network.goal(given)
    if network.target and network.target in network.reported:
        return network.target
    roles = ("goal", "affect", "profile", "context")
    ranked = sorted(network.reported, key=lambda name: roles.index(network[name].role))
    ranked.sort(
        key=lambda name: (
            roles.index(network[name].role) > 1 or not evidence.present(network[name]).any()
        )
    )
    modelled = (name for name, variable in network.variables.items() if not variable.is_input)
    return ranked[0] if ranked else network.target or next(modelled)


def _leaves(network: Network, evidence: Evidence, names: Sequence[str], target: str) -> list[str]:
    """Those that a population can tune: the discrete leaves, unless they are too large."""
    families = network.structure.families
    leaves = [
        name
        for name in names
        if families[network.numbers[name]].leaf and network[name].discrete and network[name].parents
        if name in evidence.values and name not in evidence.soft and network[name].parts
        if not network[name].waits
    ]
    if not leaves or families[network.numbers[target]].leaf or network[target].size > MOST_COLUMNS:
        return []
    rows = max(len(evidence), sum(network[name].size for name in leaves))
    joint_states = prod(network.shape(scope_of(network, leaves, target)))
    return leaves if POPULATION * rows * joint_states <= _MOST_FLOATS else []


def _with_effects(
    network: Network, evidence: Evidence, names: Sequence[str], target: str, guard: bool
) -> tuple[Network, dict[str, float]]:
    """The network with offsets to the effects of any of these; and the guard's held-out errors."""
    if not (names := [name for name in names if network[name].effects]):
        return network, {}
    tune = partial(with_offsets, network, names=names)
    return guarded(tune, network, evidence, target) if guard else (tune(evidence), {})


def _reestimated(network: Network, evidence: Evidence, names: Sequence[str]) -> Network:
    """EM on these variables alone, with their tables as a light prior."""
    if not names:
        return network
    held = [
        replace(v, fixed=("effects",), auto=()) for v in network.variables.values() if v.effects
    ]
    for variable in (each for each in network.variables.values() if each.parts):
        most = network.recipe.strength * KINDS[variable.kind].counts_per_event
        light = {
            part: np.asarray(np.minimum(each, most))
            for part, each in variable.counts.items()
            if part in variable.parts
        }
        fixed = variable.fixed if variable.name in names else variable.parts
        held.append(replace(variable, fixed=fixed, auto=(), counts=light))
    priors = Priors(network.with_variables(held), evidence)
    fitted = Learner(priors, evidence, Effort(10, 1e-4, None)).run(priors.start).network
    return network.with_variables(replace(fitted[name], auto=network[name].auto) for name in names)
