"""How far `approximate` takes beliefs from those of exact inference."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from usermodel.argument_types import TableSource
from usermodel.engine import Beliefs, Evidence, Marginals
from usermodel.errors import TooLargeError, UserModelError, check_choice, listing
from usermodel.events.columns.encode import encode
from usermodel.events.columns.reader import Reader
from usermodel.events.dataset import Room, open_dataset
from usermodel.events.skipped_events import on_possible
from usermodel.model.network import Network, check_network

if TYPE_CHECKING:
    import pandas as pd


def approximation_error(
    network: Network,
    log: TableSource,
    part: str | Iterable[str] | None = None,
    mode: Literal["filter", "smooth"] = "filter",
    *,
    hide: str | Iterable[str] | None = None,
) -> "pd.DataFrame":
    """Compare a network's approximate beliefs with those that keep a part of it exact.

    The part's variables are held as one group, with any that share a group with them. The rest stay
    as they are, so the network may be far too large to be exact as a whole. This measures what the
    groups cost, and not the error of paused sessions or of events that name several copies.

    Parameters
    ----------
    network
        A fitted network that has `approximate`.
    log
        The events: a pandas, Polars or Arrow table; or a file, folder or pattern.
    part
        The variables to keep exact, and to compare. By default they are all that last.
    mode
        "filter" for the beliefs at each event, or "smooth" for those in hindsight.
    hide
        Variables to treat as unobserved, though the log has them.

    Returns
    -------
    pandas.DataFrame
        A row for each variable of the part. An event's error is the largest difference in any
        state's probability. The columns are its `mean` and its `largest`, and `same_best`, the
        share of events at which the most probable state is the same.

    Raises
    ------
    TooLargeError
        If the part is too large to be exact.
    LogError
        If the log cannot be read, or does not suit the network.
    UserModelError
        If the network is exact already, or the part is only one of its groups.

    Examples
    --------
    >>> network = um.Network.from_dict(um.load("assistant").to_dict() | {"approximate": True})
    >>> errors = um.approximation_error(network, um.simulate(network, 20, 30), ["goal", "place"])
    >>> list(errors.index), list(errors)
    (['goal', 'place'], ['mean', 'largest', 'same_best'])
    """
    import pandas as pd

    check_network(network).check_fitted()
    check_choice("mode", mode, ("filter", "smooth"))
    if not network.approximate:
        raise UserModelError("The network has no `approximate`, so its beliefs are exact.")
    families, carried = network.structure.families, sorted(network.structure.carried)
    names = network.named(part) or tuple(families[v].name for v in carried if not families[v].input)
    network.shape(names)
    hidden = network.named(hide) + (network.hindsight if mode == "filter" else ())
    found = []
    with open_dataset(network, log, Room()) as dataset:
        network, exact = dataset.network, _with_one_group(dataset.network, names)

        def compare(evidence: Evidence, _: np.ndarray) -> np.ndarray:
            ours, theirs = (_beliefs(each, evidence, mode, names) for each in (network, exact))
            pairs = list(zip(ours, theirs, strict=True))
            errors = [np.abs(one - other).max(axis=1) for one, other in pairs]
            same = [one.argmax(axis=1) == other.argmax(axis=1) for one, other in pairs]
            return np.array([errors, same])

        for users in dataset.parts:
            reader = Reader(network, users.load(), hidden)
            found.append(on_possible(compare, network, reader, encode(network, reader), "error")[0])
    errors, same = np.concatenate(found, axis=-1)
    if not errors.size:
        raise UserModelError("There is nothing to compare: no events, or no variable that lasts.")
    columns = {"mean": errors.mean(1), "largest": errors.max(1), "same_best": same.mean(1)}
    return pd.DataFrame(columns, pd.Index(names, name="variable"))


def _lasting_groups(network: Network) -> set[int]:
    families = network.structure.families
    return {families[v].cluster for v in network.structure.carried if not families[v].input}


def _with_one_group(network: Network, names: tuple[str, ...]) -> Network:
    families, groups = network.structure.families, dict[int, list[str]]()
    joined = {families[network.numbers[name]].cluster for name in names}
    for family in families:
        groups.setdefault(0 if family.cluster in joined else family.cluster, []).append(family.name)
    lasting = _lasting_groups(network)
    if len(joined & lasting) < 2 and lasting - joined:
        raise UserModelError(
            f"The part ({listing(names)}) joins no two groups, so it would be compared with "
            "itself and show no error. Add to `part` the variables of other groups that bear on it."
        )
    exact = replace(network, approximate=tuple(map(tuple, groups.values())))
    try:
        exact.check_size()
    except TooLargeError:
        raise TooLargeError(
            f"{listing(names)} are too many to be exact together. Name fewer in `part`."
        ) from None
    return exact


def _beliefs(
    network: Network, evidence: Evidence, mode: Literal["filter", "smooth"], names: tuple[str, ...]
) -> list[np.ndarray]:
    found = [np.empty((len(evidence), network[name].size)) for name in names]

    def take(beliefs: Beliefs) -> None:
        for into, probabilities in zip(found, beliefs.probabilities, strict=True):
            into[beliefs.rows] = probabilities

    Marginals(network, evidence, mode, names).visit(network, take)
    return found
