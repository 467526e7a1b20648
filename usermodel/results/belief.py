"""What is believed about one person at one moment."""

from collections.abc import ItemsView, Iterable, Iterator, Mapping, Sequence
from itertools import product
from numbers import Real
from typing import Any, Protocol, overload, runtime_checkable

import numpy as np

from usermodel.display import shown_by
from usermodel.errors import UnknownVariableError, UserModelError, quote
from usermodel.model.network import Network
from usermodel.results.choices import BestOption, Selection, choose, select

_FEW = 100  # states, up to which Python is quicker than NumPy


class BeliefReader(Protocol):
    """Reads a snapshot, which only it understands."""

    network: Network

    def joint(self, snapshot: Any, names: tuple[str, ...]) -> np.ndarray: ...
    def marginal(self, snapshot: Any, name: str) -> Sequence[float]: ...
    def log_likelihood(self, snapshot: Any) -> float: ...
    def surprise(self, snapshot: Any) -> float: ...


@runtime_checkable
class CopyReader(Protocol):
    def per(
        self, snapshot: Any, name: str, values: Iterable[Any] | None
    ) -> tuple[list[str], np.ndarray]: ...


def believed_states(network: Network, name: str) -> tuple[str, ...]:
    """The states of a discrete variable that is not an input."""
    if network[name].is_input:
        raise UserModelError(
            f"{quote(name)} is an input, which is given with its event and has no probabilities."
        )
    return network.states(name)


class Belief(Mapping[str, dict[str, float]]):
    """An immutable snapshot from a `Tracker`: `belief["goal"]` maps each state to its probability.

    Its keys are every goal, profile, context and affect, and it equals a dict of the same items.
    Indexing and `get` also answer for any other discrete variable but an input. Indexing by any
    other name raises an error that is both a `KeyError` and a `UserModelError`.

    Examples
    --------
    >>> belief = um.Tracker(um.load("assistant")).observe("ann", {"action": "preview"})
    >>> list(belief), list(belief["mood"])
    (['expertise', 'place', 'goal', 'mood'], ['calm', 'stuck'])
    """

    __slots__ = ("_snapshot", "_source")

    def __init__(self, source: BeliefReader, snapshot: Any) -> None:
        self._source, self._snapshot = source, snapshot

    def __getitem__(self, name: str) -> dict[str, float]:
        try:
            states = believed_states(self._source.network, name)
        except UserModelError as error:
            raise UnknownVariableError(*error.args) from None
        return dict(zip(states, self._source.marginal(self._snapshot, name), strict=True))

    def __iter__(self) -> Iterator[str]:
        return iter(self._source.network.reported)

    def __len__(self) -> int:
        return len(self._source.network.reported)

    def __contains__(self, name: object) -> bool:
        return name in self._source.network.reported

    def items(self) -> ItemsView[str, dict[str, float]]:
        """Each key with its probabilities, and no other variable.

        Returns
        -------
        ItemsView
            Pairs of a variable's name and its probabilities by state.

        Examples
        --------
        >>> belief = um.Tracker(um.load("assistant")).observe("ann", {"action": "preview"})
        >>> ("goal", belief["goal"]) in belief.items()
        True
        """
        return dict(self).items()

    _repr_html_ = shown_by("belief_html")

    def __repr__(self) -> str:
        parts = (f"{name}={self.best(name)} {self.array(name).max():.0%}" for name in self)
        return f"Belief({', '.join(parts)})"

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickled or copied, a belief is its probabilities alone."""
        return dict, (self.to_dict(),)

    def to_dict(self) -> dict[str, dict[str, float]]:
        """The belief as plain data, ready for JSON.

        Returns
        -------
        dict
            The probabilities by state, for each goal, profile, context and affect.

        Examples
        --------
        >>> belief = um.Tracker(um.load("assistant")).observe("ann", {"action": "preview"})
        >>> belief.to_dict() == belief
        True
        """
        source, snapshot = self._source, self._snapshot
        return {
            name: dict(
                zip(source.network.states(name), source.marginal(snapshot, name), strict=True)
            )
            for name in source.network.reported
        }

    def array(self, *names: str) -> np.ndarray:
        """The joint probabilities, with an axis for each variable in the order of its states.

        Parameters
        ----------
        *names
            Discrete variables, each named once.

        Returns
        -------
        numpy.ndarray
            Probabilities that sum to 1.

        Raises
        ------
        UserModelError
            If a name is not that of a discrete variable.
        TooLargeError
            If the joint belief would pass the limit.

        Examples
        --------
        >>> belief = um.Tracker(um.load("assistant")).observe("ann", {"action": "preview"})
        >>> belief.array("goal", "mood").shape
        (3, 2)
        """
        for name in names:
            believed_states(self._source.network, name)
        return self._source.joint(self._snapshot, names)

    def joint(self, *names: str) -> dict[tuple[str, ...], float]:
        """The probability of each combination of these variables' states.

        Parameters
        ----------
        *names
            Discrete variables, each named once.

        Returns
        -------
        dict
            The probabilities, by tuples of states in the order of `names`.

        Raises
        ------
        UserModelError
            If a name is not that of a discrete variable.
        TooLargeError
            If the joint belief would pass the limit.

        Examples
        --------
        >>> belief = um.Tracker(um.load("assistant")).observe("ann", {"action": "preview"})
        >>> list(belief.joint("goal", "mood"))[0]
        ('write', 'calm')
        """
        found = self.array(*names).ravel().tolist()
        return dict(zip(product(*map(self._source.network.states, names)), found, strict=True))

    def per(self, name: str, values: Iterable[Any] | None = None) -> dict[str, dict[str, float]]:
        """A variable's copies, each given all that is known of the user, at this belief's time.

        A copy that was never named has its own prior.

        Parameters
        ----------
        name
            A variable that has `per`.
        values
            The values of its key whose copies are wanted. By default they are all the key's
            states, and then every new value that this user has named.

        Returns
        -------
        dict
            The probabilities by state, for each value.

        Raises
        ------
        UserModelError
            If the variable has no copies, or the belief is from `hindsight`.
        StoreError
            If the user has since been forgotten, renamed, or changed by another process.

        Examples
        --------
        >>> known = {"role": "profile", "states": ["no", "yes"], "table": [0.5, 0.5]}
        >>> variables = {
        ...     "skill": {"role": "input", "states": ["sums", "shapes"]},
        ...     "known": known | {"lasts": "user", "per": "skill"},
        ... }
        >>> tracker = um.Tracker(um.Network.from_dict({"variables": variables}))
        >>> tracker.tell("ann", {"known": "yes", "skill": "sums"}).per("known")
        {'sums': {'no': 0.0, 'yes': 1.0}, 'shapes': {'no': 0.5, 'yes': 0.5}}
        """
        source, states = self._source, believed_states(self._source.network, name)
        if not source.network[name].per:
            raise UserModelError(
                f"{quote(name)} has no `per`, so no copies. Index the belief by it."
            )
        if not isinstance(source, CopyReader):
            raise UserModelError(
                "A belief from hindsight is about the copies that its event named. Index it by "
                f"{quote(name)}, or call per on the user's present belief."
            )
        if values is not None and (isinstance(values, str) or not isinstance(values, Iterable)):
            values = [values]
        names, found = source.per(self._snapshot, name, values)
        rows = (dict(zip(states, row, strict=True)) for row in found.tolist())
        return dict(zip(names, rows, strict=True))

    def best(self, name: str | None = None) -> str:
        """The most probable state, by default of the goal.

        Parameters
        ----------
        name
            A discrete variable. By default it is the one goal.

        Returns
        -------
        str
            The state; of equals, the first.

        Raises
        ------
        UserModelError
            If a name is not that of a discrete variable.

        Examples
        --------
        >>> belief = um.Tracker(um.load("assistant")).observe("ann", {"action": "preview"})
        >>> belief.best()
        'print'
        """
        network = self._source.network
        states = believed_states(network, name := network.goal() if name is None else name)
        if len(states) > _FEW:
            return states[self.array(name).argmax()]
        found = self._source.marginal(self._snapshot, name)
        return states[found.index(max(found))]

    def confident(self, name: str | None = None, threshold: float = 0.9) -> str | None:
        """The most probable state if it has reached the threshold, and else None.

        Parameters
        ----------
        name
            A discrete variable. By default it is the one goal.
        threshold
            The least probability that will do.

        Returns
        -------
        str or None
            The state, if it is that probable.

        Raises
        ------
        UserModelError
            If the variable is not discrete, or the threshold is no probability.

        Examples
        --------
        >>> belief = um.Tracker(um.load("assistant")).observe("ann", {"action": "preview"})
        >>> belief.confident("goal", 0.5), belief.confident("goal", 0.99)
        ('print', None)
        """
        if not (isinstance(threshold, Real) and 0 <= threshold <= 1):
            raise UserModelError(f"threshold is a probability, not {quote(threshold)}.")
        name = self._source.network.goal(name)
        return self.best(name) if self.array(name).max() >= threshold else None

    @overload
    def decide(self, name: str) -> BestOption: ...
    @overload
    def decide(self, name: str, budget: float) -> Selection: ...

    def decide(self, name: str, budget: float | None = None) -> BestOption | Selection:
        """The option of highest expected utility; with a budget, the best set of options.

        Parameters
        ----------
        name
            The decision's name.
        budget
            The most that the options may cost together. If none has a cost, each costs 1.

        Returns
        -------
        BestOption or Selection
            The option's name; or with a budget, the chosen `options` with their `utility` and
            `cost`. Either has every option's expected utility in `utilities`.

        Raises
        ------
        UserModelError
            If there is no such decision, or the budget is negative.

        Examples
        --------
        >>> belief = um.Tracker(um.load("assistant")).observe("ann", {"action": "preview"})
        >>> belief.decide("help"), belief.decide("toolbar", budget=2).options
        ('wait', ('printer',))
        """
        decision = self._source.network.decision(name)
        expected = decision.expected(self._source.joint(self._snapshot, decision.parents).ravel())
        return choose(decision, expected) if budget is None else select(decision, expected, budget)

    def decisions(self) -> dict[str, str]:
        """The best option of each of the network's decisions.

        Returns
        -------
        dict
            The option's name, by the decision's.

        Examples
        --------
        >>> tracker = um.Tracker(um.load("assistant"))
        >>> tracker.observe("ann", {"action": "preview"}).decisions()
        {'help': 'wait', 'toolbar': 'printer'}
        """
        source = self._source
        return {
            name: each.options[
                each.expected(source.joint(self._snapshot, each.parents).ravel()).argmax()
            ]
            for name, each in source.network.decisions.items()
        }

    @property
    def log_likelihood(self) -> float:
        """ln P(the latest event or fact, given the user's earlier ones)."""
        return self._source.log_likelihood(self._snapshot)

    @property
    def surprise(self) -> float:
        """How much likelier the latest event is for a stranger than for this person, in nats.

        It is below 0 if the event fits them. Where the network holds, at most one event in
        exp(x) has a surprise over x.
        """
        return self._source.surprise(self._snapshot)
