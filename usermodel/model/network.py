"""The network: an immutable set of variables, which is read from and saved as plain data."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from usermodel.display import shown_by
from usermodel.errors import NetworkError, UserModelError, listing, quote, suggest
from usermodel.model.decision import Decision, describe_decision, read_decision
from usermodel.model.duration import write_duration
from usermodel.model.file.read_variables import read_variables
from usermodel.model.file.save import check_format, save_data
from usermodel.model.file.write_variables import describe_variable
from usermodel.model.lineage import lineage_of
from usermodel.model.schema import (
    FORMAT,
    Adaptation,
    LogKeys,
    NetworkKeys,
    Recipe,
    TrainingKeys,
    read_keys,
)
from usermodel.model.structure import Structure
from usermodel.model.training import Training
from usermodel.model.variable import REPORTED_ROLES, Variable


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """A dynamic Bayesian network. Make one with `usermodel.load` or `Network.from_dict`."""

    variables: Mapping[str, Variable]
    name: str = "network"
    description: str = ""
    session_gap: float = np.inf
    log: LogKeys = field(default_factory=LogKeys)
    training: Training | None = None
    decisions: Mapping[str, Decision] = field(default_factory=dict)
    recipe: Recipe = field(default_factory=Recipe)
    adaptation: Adaptation | None = None

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Network":
        """A checked network, from the keys of the network file."""
        check_format(data)
        keys = read_keys(NetworkKeys, data, "network")
        training = None
        if keys.training is not None:
            training = Training(**dict(read_keys(TrainingKeys, keys.training, "training")))
        variables = read_variables(keys.variables)
        network = cls(
            variables,
            keys.name,
            keys.description,
            keys.session_gap,
            _read_log(keys.log or {}),
            training,
            {name: read_decision(name, each, variables) for name, each in keys.decisions.items()},
            read_keys(Recipe, keys.recipe or {}, "recipe"),
            keys.adaptation and read_keys(Adaptation, keys.adaptation, "adaptation"),
        )
        network.check_size()
        return network

    def to_dict(self, arrays: bool = False) -> dict[str, Any]:
        """The keys of the network file, as plain data; with `arrays`, tables stay NumPy arrays."""
        data: dict[str, Any] = {"format": FORMAT, "name": self.name}
        if self.description:
            data["description"] = self.description
        if self.session_gap != np.inf:
            data["session_gap"] = write_duration(self.session_gap)
        if log := self.log.model_dump(mode="json", exclude_defaults=True):
            data["log"] = log
        data["variables"] = {
            name: describe_variable(variable, self.variables, arrays)
            for name, variable in self.variables.items()
        }
        if self.decisions:
            data["decisions"] = {
                name: describe_decision(decision, self.variables, arrays)
                for name, decision in self.decisions.items()
            }
        if self.training:
            data["training"] = {
                key: list(value) if isinstance(value, tuple) else value
                for key, value in asdict(self.training).items()
            }
        for key, keys in (("recipe", self.recipe), ("adaptation", self.adaptation)):
            if keys and (given := keys.model_dump(mode="json", exclude_defaults=True)):
                data[key] = given
        return data

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `.yaml` to read and diff, or `.npz` for large tables. Both are exact."""
        save_data(self.to_dict, path)

    def __getitem__(self, name: str) -> Variable:
        if not isinstance(name, str) or name not in self.variables:
            readers = [each.name for each in self.variables.values() if each.column == name]
            hint = f"It is the column of {listing(readers)}." * bool(readers)
            raise UserModelError(
                f"{quote(name)} is not a variable of the network. "
                + (hint or suggest(name, self.variables))
            )
        return self.variables[name]

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name in self.variables

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Network) and self.to_dict() == other.to_dict()

    def __hash__(self) -> int:
        return hash((self.name, *self.variables))

    _repr_html_ = shown_by("network_html")

    def __repr__(self) -> str:
        lines = [f"Network {quote(self.name)}", *(f"  {each}" for each in self.variables.values())]
        lines += [f"  {each}" for each in self.decisions.values()]
        if any(each.unknowns for each in self.variables.values()):
            lines.append("Not fitted yet.")
        return "\n".join(lines + [str(each) for each in (self.training, self.adaptation) if each])

    @cached_property
    def structure(self) -> Structure:
        return Structure.of(self.variables)

    @cached_property
    def numbers(self) -> dict[str, int]:
        """Each variable's number in `structure`."""
        return {name: number for number, name in enumerate(self.variables)}

    @cached_property
    def reported(self) -> tuple[str, ...]:
        """Every goal, profile, context and affect: what results hold by default."""
        variables = self.variables.values()
        return tuple(v.name for v in variables if v.role in REPORTED_ROLES and v.discrete)

    @property
    def biased(self) -> frozenset[int]:
        return frozenset(n for n, variable in enumerate(self.variables.values()) if variable.bias)

    @property
    def hindsight(self) -> tuple[str, ...]:
        """The variables that are known only afterwards, which filtering must not see."""
        return tuple(name for name, variable in self.variables.items() if variable.known)

    def named(self, names: str | Iterable[str] | None) -> tuple[str, ...]:
        """One name or several, checked, as a tuple."""
        if isinstance(names, str) or not isinstance(names, Iterable):
            names = [] if names is None else [names]
        return tuple(dict.fromkeys(self[name].name for name in names))

    def states(self, name: str) -> tuple[str, ...]:
        """The states of a discrete variable."""
        if type(name) is str and name in self._states:
            return self._states[name]
        variable = self[name]
        if not variable.discrete:
            raise UserModelError(
                f"{quote(name)} is {variable.kind}, so it has no states to give probabilities for."
            )
        return variable.states or ()

    @cached_property
    def _states(self) -> dict[str, tuple[str, ...]]:
        return {name: each.states for name, each in self.variables.items() if each.states}

    def choices(self, name: str) -> tuple[str, ...]:
        """The states of a variable, or the options of a decision."""
        return self.decisions[name].options if name in self.decisions else self.states(name)

    def shape(self, names: tuple[str, ...]) -> list[int]:
        """The shape of the joint belief about some discrete variables."""
        sizes = [len(self.states(name)) for name in names]
        if len(set(names)) < len(names):
            raise UserModelError("A joint belief names each variable once.")
        return sizes

    def decision(self, name: str) -> Decision:
        if not isinstance(name, str) or name not in self.decisions:
            raise UserModelError(
                f"{quote(name)} is not a decision of the network. {suggest(name, self.decisions)}"
            )
        return self.decisions[name]

    def goal(self, name: str | None = None) -> str:
        """The discrete variable of this name; by default the one goal, or the one reported."""
        if name is not None:
            self.states(name)
            return name
        if len(goals := self._goals) != 1:
            raise UserModelError("The network has no single goal. Name the variable.")
        return goals[0]

    @cached_property
    def _goals(self) -> tuple[str, ...]:
        return tuple(name for name in self.reported if self[name].role == "goal") or self.reported

    def with_variables(self, variables: Iterable[Variable]) -> "Network":
        """A copy in which these variables take the place of their namesakes, unchecked."""
        return replace(self, variables={**self.variables, **{v.name: v for v in variables}})

    def with_log(self, **keys: Any) -> "Network":
        """A copy that reads logs with other `log:` keys, such as `user="visitor_id"`."""
        given = {key: value for key, value in keys.items() if value is not None}
        return (
            replace(self, log=_read_log(self.log.model_dump(exclude_unset=True) | given))
            if given
            else self
        )

    def rename(self, name: str, states: Mapping[Any, str]) -> "Network":
        """A copy with new names for some states of a variable, such as clusters that fit found."""
        old, variable = self.states(name), self[name]
        if not isinstance(states, Mapping):
            raise UserModelError('Give the new names as a mapping, such as {"0": "browsing"}.')
        new = list(old)
        for state, renamed in states.items():
            if (number := variable.names.find(state)) is None:
                raise UserModelError(
                    f"{quote(state)} is not a state of {quote(name)}. {suggest(state, old)}"
                )
            new[number] = renamed
        data = self.to_dict(arrays=True)
        keys = data["variables"][name]
        keys |= {"states": new, "lineage": lineage_of(self.variables, name)}
        for key in keys.keys() & {"otherwise", "missing"}:
            keys[key] = new[variable.names.candidates(keys[key])[0]]
        return Network.from_dict(data)

    def check_size(self) -> None:
        """Refuse a network whose belief would pass the limit with actions and cues observed."""
        for axes in self.structure.factors(self.structure.usually_hidden):
            self.structure.check_size(axes)

    def check_fitted(self) -> None:
        for variable in self.variables.values():
            if variable.unknowns:
                raise NetworkError(
                    f"variable {quote(variable.name)} has no numbers for `{variable.unknowns[0]}` "
                    "yet. Run fit on a log first, or write them in the network."
                )


def check_network(given: object) -> Network:
    if not isinstance(given, Network):
        raise UserModelError(
            f"Expected a Network, not {type(given).__name__}. "
            "Make one with usermodel.load or Network.from_dict, or take a model's .network."
        )
    return given


def _read_log(written: Any) -> LogKeys:
    keys = read_keys(LogKeys, written, "log")
    try:
        ZoneInfo(keys.timezone)
    except (KeyError, ValueError, OSError):
        raise NetworkError(
            f"log: unknown timezone {quote(keys.timezone)}. Use a name such as Europe/Helsinki."
        ) from None
    return keys
