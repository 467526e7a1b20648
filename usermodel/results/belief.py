"""What is believed about one person at one moment."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from numbers import Real
from typing import Any, Protocol, overload

import numpy as np

from usermodel.display import shown_by
from usermodel.errors import UserModelError, quote
from usermodel.model.network import Network
from usermodel.results.choices import BestOption, Selection, choose, select

_FEW = 100  # states, up to which Python is quicker than NumPy


class BeliefReader(Protocol):
    """Reads a snapshot, which only it understands."""

    network: Network

    def joint(self, snapshot: Any, names: tuple[str, ...]) -> np.ndarray: ...
    def marginal(self, snapshot: Any, name: str) -> Sequence[float]: ...
    def log_likelihood(self, snapshot: Any) -> float: ...


class Belief(Mapping[str, dict[str, float]]):
    """An immutable snapshot: `belief["goal"]` maps each state to its probability.

    It lists every goal, profile, context and affect, and answers for any discrete variable.
    """

    __slots__ = ("_snapshot", "_source")

    def __init__(self, source: BeliefReader, snapshot: Any) -> None:
        self._source, self._snapshot = source, snapshot

    def __getitem__(self, name: str) -> dict[str, float]:
        states = self._source.network.states(name)
        return dict(zip(states, self._source.marginal(self._snapshot, name), strict=True))

    def __iter__(self) -> Iterator[str]:
        return iter(self._source.network.reported)

    def __len__(self) -> int:
        return len(self._source.network.reported)

    def __contains__(self, name: object) -> bool:
        return name in self._source.network.reported

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self._source.network else default

    _repr_html_ = shown_by("belief_html")

    def __repr__(self) -> str:
        parts = (f"{name}={self.best(name)} {self.array(name).max():.0%}" for name in self)
        return f"Belief({', '.join(parts)})"

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickled or copied, a belief is its probabilities alone."""
        return dict, (self.to_dict(),)

    def to_dict(self) -> dict[str, dict[str, float]]:
        return dict(self)

    def array(self, *names: str) -> np.ndarray:
        """The joint probabilities, with an axis for each variable in the order of its states."""
        return self._source.joint(self._snapshot, names)

    def joint(self, *names: str) -> dict[tuple[str, ...], float]:
        """The probability of each combination of these variables' states."""
        states = product(*map(self._source.network.states, names))
        return dict(zip(states, self.array(*names).ravel().tolist(), strict=True))

    def best(self, name: str | None = None) -> str:
        """The most probable state, by default of the goal."""
        network = self._source.network
        states = network.states(name := network.goal() if name is None else name)
        if len(states) > _FEW:
            return states[self.array(name).argmax()]
        found = self._source.marginal(self._snapshot, name)
        return states[found.index(max(found))]

    def confident(self, name: str | None = None, threshold: float = 0.9) -> str | None:
        """The most probable state if it has reached the threshold, and else None."""
        if not (isinstance(threshold, Real) and 0 <= threshold <= 1):
            raise UserModelError(f"threshold is a probability, not {quote(threshold)}.")
        name = self._source.network.goal(name)
        return self.best(name) if self.array(name).max() >= threshold else None

    @overload
    def decide(self, name: str) -> BestOption: ...
    @overload
    def decide(self, name: str, budget: float) -> Selection: ...

    def decide(self, name: str, budget: float | None = None) -> BestOption | Selection:
        """The option of highest expected utility; with a budget, the best set of options."""
        decision = self._source.network.decision(name)
        expected = decision.expected(self.array(*decision.parents).ravel())
        return choose(decision, expected) if budget is None else select(decision, expected, budget)

    @property
    def log_likelihood(self) -> float:
        """ln P(the latest event or fact, given the user's earlier ones)."""
        return self._source.log_likelihood(self._snapshot)

    @property
    def surprise(self) -> float:
        """Minus the log-likelihood, in nats."""
        return 0.0 - self.log_likelihood
