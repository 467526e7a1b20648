"""What is believed about one person at one moment."""

from collections.abc import ItemsView, Iterator, Mapping, Sequence
from itertools import product
from numbers import Real
from typing import Any, Protocol, overload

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
        return dict(self)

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

    @property
    def log_likelihood(self) -> float:
        """ln P(the latest event or fact, given the user's earlier ones)."""
        return self._source.log_likelihood(self._snapshot)

    @property
    def surprise(self) -> float:
        """Minus the log-likelihood, in nats."""
        return 0.0 - self.log_likelihood
