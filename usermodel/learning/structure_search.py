"""Suggesting arcs within and across events, by pgmpy's hill climbing on the BIC score."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from usermodel.argument_types import (
    TableSource,
)
from usermodel.engine import by_session, by_user, lifetimes
from usermodel.errors import LogError, NetworkError, UserModelError, check_count, listing
from usermodel.events.columns.encode import encode
from usermodel.events.columns.reader import Reader
from usermodel.extras import need
from usermodel.learning.completion import complete
from usermodel.learning.survey import Survey
from usermodel.model.network import Network, check_network
from usermodel.model.variable import EVIDENCE_ROLES, Variable

Arc = tuple[str, str]
_ROWS = 100_000
_LEAST_ROWS = 50
_MOST_LEVELS = 100  # of an input that is tried by default


@dataclass(frozen=True, repr=False)
class Arcs:
    """Parent-child pairs `within` an event and `across` two, and a `network` of them, to fit."""

    within: tuple[Arc, ...]
    across: tuple[Arc, ...]
    network: Network

    def __repr__(self) -> str:
        lines = [f"{parent} -> {child}" for parent, child in self.within]
        return "\n".join(lines + [f"previous {a} -> {b}" for a, b in self.across]) or "No arcs."


def suggest_arcs(
    network: Network,
    log: TableSource,
    variables: Iterable[str] | None = None,
    *,
    most_parents: int = 3,
    seed: int = 0,
) -> Arcs:
    """Search for arcs within and across events, by pgmpy's hill climbing on the BIC score.

    It uses pairs of events in one session at which all the variables are observed. Actions and cues
    are not tried as parents, within an event, of the other roles. Arcs from other variables stay.
    An input is tried only as a parent within an event. Effects and mixtures keep their terms.
    Across events, a variable with `per` is paired with its copy's previous event.

    Parameters
    ----------
    network
        The network, from `load`, `Network.from_dict` or `fit`.
    log
        The events: a pandas, Polars or Arrow table; a file, folder or pattern; or "-" for standard
        input.
    variables
        The variables to search among. By default they are the discrete ones that the log shows,
        except those with terms, and inputs of over 100 states.
    most_parents
        The most parents that the search gives a variable.
    seed
        The seed of every random choice.

    Returns
    -------
    Arcs
        The (parent, child) pairs `within` an event and `across` two, and a `network` of them, to
        fit.

    Raises
    ------
    LogError
        If a variable is not discrete and observed, or too few events show them all.
    UserModelError
        If a variable has terms, none can take parents, or pgmpy is not installed.

    Examples
    --------
    >>> log = um.simulate(um.load("assistant"), users=10, events=20, hidden=True)
    >>> goal = {"role": "goal", "lasts": "session", "keep": 0.9}
    >>> action = {"role": "action", "parents": ["goal"]}
    >>> network = um.Network.from_dict({"variables": {"goal": goal, "action": action}})
    >>> ("goal", "goal") in um.suggest_arcs(network, log).across
    True
    """
    check_count("most_parents", most_parents)
    reader = Reader(check_network(network), log)
    settled = complete(network, reader, Survey.of(network, reader))
    evidence = encode(settled, reader)
    shown = [
        name
        for name in evidence.values
        if network[name].discrete and evidence.present(settled[name]).any()
    ]
    with_terms = [name for name, each in network.variables.items() if each.effects or each.mixture]
    large = [name for name in shown if network[name].is_input and settled[name].size > _MOST_LEVELS]
    usual = [name for name in shown if name not in with_terms + large]
    names = usual if variables is None else list(network.named(variables))
    children = [name for name in names if not network[name].is_input]
    if refused := [name for name in with_terms if name in names or not children]:
        raise UserModelError(
            f"Arcs are searched for variables with tables, unlike {listing(refused)}. "
            "Add any term that may matter to those, and `fit` shrinks what does not."
        )
    if hidden := [name for name in names if name not in shown]:
        raise LogError(
            f"Arcs are searched among discrete, observed variables, unlike {listing(hidden)}."
        )
    if names and not children:
        raise UserModelError(f"An input takes no parents. Name more than {listing(names)}.")
    before = by_session(evidence, by_user(evidence), network.session_gap).before()
    befores = {
        name: lifetimes(settled, evidence, each.lasts, each.per).before() if each.per else before
        for name, each in zip(names, map(network.__getitem__, names), strict=True)
    }
    whole = np.full(len(evidence), len(names) > 0)
    for name, earlier in befores.items():
        seen = evidence.values[name] >= 0
        whole &= seen & (earlier >= 0) & seen[earlier]
    rows = np.flatnonzero(whole)
    if len(rows) < _LEAST_ROWS:
        raise LogError(
            f"Only {len(rows)} pairs of events show all {listing(names)}. Name fewer `variables`."
        )
    rows = np.random.default_rng(seed).permutation(rows)[:_ROWS]
    columns = {
        f"{age}{n}": evidence.values[name][befores[name][rows] if age == "old" else rows]
        for age in ("old", "new")
        for n, name in enumerate(names)
    }
    edges = sorted(
        (a[:3], names[int(a[3:])], names[int(b[3:])])
        for a, b in _climb(columns, _forbidden(network, names), most_parents)
    )
    within, across = (
        tuple((a, b) for each, a, b in edges if each == age) for age in ("new", "old")
    )
    rewired = [_rewired(network, name, names, within, across) for name in children]
    drafted = replace(network.with_variables(rewired), training=None, adaptation=None)
    found = Arcs(within, across, drafted)
    try:
        return replace(found, network=Network.from_dict(drafted.to_dict(arrays=True)))
    except NetworkError as error:
        raise NetworkError(f"With the arcs that were found, {error}\n{found}") from None


def _forbidden(network: Network, names: list[str]) -> list[Arc]:
    """The arcs, between the search's columns, that are not tried."""
    found, structure = list[Arc](), network.structure
    for (a, parent), (b, child) in product(enumerate(map(network.__getitem__, names)), repeat=2):
        staying = [network.numbers[name] for name in parent.parents if name not in names]
        closes_cycle = network.numbers[child.name] in structure.with_ancestors(staying)
        sign_first = parent.role in EVIDENCE_ROLES and child.role not in EVIDENCE_ROLES
        found += [(f"new{a}", f"old{b}")] + [(f"old{a}", f"old{b}")] * (a != b)
        if a != b and (child.is_input or parent.waits or sign_first or closes_cycle):
            found.append((f"new{a}", f"new{b}"))
        if not _may_follow(parent, child):
            found.append((f"old{a}", f"new{b}"))
    return found


def _may_follow(earlier: Variable, later: Variable) -> bool:
    """Whether an arc across events is tried. A copy follows only what has the same copies."""
    if any(each.is_input or each.waits for each in (earlier, later)):
        return False
    return not (earlier.per or later.per) or (earlier.per, earlier.lasts) == (
        later.per,
        later.lasts,
    )


def _climb(columns: dict[str, np.ndarray], forbidden: list[Arc], most_parents: int) -> Any:
    import pandas as pd

    discovery = need("pgmpy.causal_discovery", "pgmpy")
    search = discovery.HillClimbSearch(
        scoring_method="bic-d",
        max_indegree=most_parents,
        expert_knowledge=discovery.ExpertKnowledge(forbidden_edges=forbidden),
        return_type="dag",
        show_progress=False,
    )
    return search.fit(pd.DataFrame(columns).astype("category")).causal_graph_.edges


def _rewired(
    network: Network, name: str, names: list[str], within: tuple[Arc, ...], across: tuple[Arc, ...]
) -> Variable:
    variable = network[name]

    def parents(old: tuple[str, ...], arcs: tuple[Arc, ...], tried: list[str]) -> tuple[str, ...]:
        return (
            *(each for each in old if each not in tried),
            *(a for a, b in arcs if b == variable.name),
        )

    tried = [each for each in names if _may_follow(network[each], variable)]
    previous = parents(variable.previous, across, tried)
    if variable.unchanging and variable.name in previous:  # it was written as never changing
        previous = ()
    lasts = variable.lasts if variable.lasting or not previous else "session"
    changes: dict[str, Any] = {"table": None, "transition": None, "counts": {}, "fixed": ()}
    if previous:
        changes |= {"keep": 1.0, "auto": tuple(key for key in variable.auto if key != "keep")}
    now = parents(variable.parents, within, names)
    return replace(variable, parents=now, previous=previous, lasts=lasts, weight=1.0, **changes)
