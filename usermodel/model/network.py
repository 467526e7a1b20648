"""The network: an immutable set of variables, which is read from and saved as plain data."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

import numpy as np

from usermodel.argument_types import DateOrder, DecimalMark, FilePath, RowOrder, TimeUnit
from usermodel.display import shown_by
from usermodel.errors import NetworkError, UserModelError, check_count, listing, quote, suggest
from usermodel.model.decision import Decision, describe_decision, read_decision
from usermodel.model.descriptions import texts_of
from usermodel.model.duration import read_duration, write_duration
from usermodel.model.file.read_variables import read_variables
from usermodel.model.file.save import check_format, save_data
from usermodel.model.file.write_variables import describe_variable
from usermodel.model.frozen import FrozenDict
from usermodel.model.grouping import (
    Approximation,
    check_copies_apart,
    read_approximation,
    structure_of,
)
from usermodel.model.lineage import lineage_of
from usermodel.model.markov_chain import durations_frame, stationary_frame
from usermodel.model.parameter_count import count_parameters
from usermodel.model.schema import (
    FORMAT,
    NO_ENCODER,
    Adaptation,
    LogKeys,
    NetworkKeys,
    Recipe,
    TrainingKeys,
    read_keys,
)
from usermodel.model.structure import Structure
from usermodel.model.term_weights import effects_frame, shares_frame
from usermodel.model.training import Training
from usermodel.model.variable import REPORTED_ROLES, Variable

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """A dynamic Bayesian network. Make one with `usermodel.load` or `Network.from_dict`.

    No part of it can be changed. `network[name]` is a `Variable`, which has a field for each key of
    the file, such as `role`, `states`, `parents`, `table` and `transition`.

    Attributes
    ----------
    variables
        Each variable by name, in the file's order.
    name, description
        Text for people.
    session_gap
        The seconds of idleness after which a session ends.
    log
        How logs are read; see `with_log`.
    training
        How `fit` went, if the network was fitted.
    decisions
        Each decision by name.
    recipe
        The constants that `adapt` uses.
    adaptation
        How `adapt` went, if the network was adapted.
    target
        The variable that the network is for, if it names one.
    approximate
        False if inference is exact; else True, or the groups over which a belief is a product.

    Examples
    --------
    >>> network = um.load("assistant")
    >>> network["goal"].parents, network["goal"].table.shape
    (('place',), (2, 3))
    """

    variables: Mapping[str, Variable]
    name: str = "network"
    description: str = ""
    session_gap: float = np.inf
    log: LogKeys = field(default_factory=LogKeys)
    training: Training | None = None
    decisions: Mapping[str, Decision] = field(default_factory=dict)
    recipe: Recipe = field(default_factory=Recipe)
    adaptation: Adaptation | None = None
    target: str | None = None
    approximate: Approximation = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "variables", FrozenDict(self.variables))
        object.__setattr__(self, "decisions", FrozenDict(self.decisions))

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Network":
        """A checked network, from the keys of the network file.

        Parameters
        ----------
        data
            The keys, of which only `variables` is required.

        Returns
        -------
        Network
            The network, which may still have numbers for `fit` to find.

        Raises
        ------
        NetworkError
            If a key is not valid. The message names the variable.
        TooLargeError
            If the belief would pass the limit.

        Examples
        --------
        >>> goal = {"role": "goal", "states": ["browse", "buy"], "table": [0.9, 0.1]}
        >>> um.Network.from_dict({"variables": {"goal": goal}}).states("goal")
        ('browse', 'buy')
        """
        check_format(data)
        keys = read_keys(NetworkKeys, data, "network")
        training = None
        if keys.training is not None:
            training = Training(**dict(read_keys(TrainingKeys, keys.training, "training")))
        variables = read_variables(keys.variables, keys.target)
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
            keys.target,
            read_approximation(keys.approximate, variables),
        )
        if keys.target is not None and (
            keys.target not in variables or network[keys.target].is_input
        ):
            modelled = (name for name, each in variables.items() if not each.is_input)
            hint = suggest(keys.target, modelled)
            raise NetworkError(f"target: {quote(keys.target)} is no modelled variable. {hint}")
        if not network.approximate:
            check_copies_apart(network.structure)
        network.check_size()
        return network

    def to_dict(self, arrays: bool = False) -> dict[str, Any]:
        """The keys of the network file, to edit or to store.

        Parameters
        ----------
        arrays
            Whether tables stay NumPy arrays, rather than becoming plain data.

        Returns
        -------
        dict
            New data, from which `from_dict` makes an equal network.

        Examples
        --------
        >>> network = um.load("assistant")
        >>> um.Network.from_dict(network.to_dict()) == network
        True
        """
        data: dict[str, Any] = {"format": FORMAT, "name": self.name}
        if self.description:
            data["description"] = self.description
        if self.target:
            data["target"] = self.target
        if isinstance(self.approximate, tuple):
            data["approximate"] = list(map(list, self.approximate))
        elif self.approximate:
            data["approximate"] = True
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
                if value is not None
            } | {"agreement": dict(self.training.agreement)}
        for key, keys in (("recipe", self.recipe), ("adaptation", self.adaptation)):
            if keys and (given := keys.model_dump(mode="json", exclude_defaults=True)):
                data[key] = given
        return data

    def save(self, path: FilePath) -> None:
        """Write the network, exactly to the last bit.

        Parameters
        ----------
        path
            A .yaml file, to read and diff; or an .npz file, for large tables.

        Raises
        ------
        UserModelError
            If the path has another suffix.

        Examples
        --------
        >>> network = um.load("assistant")
        >>> network.save("model.yaml")
        >>> um.load("model.yaml") == network
        True
        """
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
        lines += [f"Its target is {self.target}."] * bool(self.target)
        if self.approximate:
            together = "; ".join(map(", ".join, self.held_together))
            lines.append(
                "Beliefs are approximate." + f" Held together: {together}." * bool(together)
            )
        if any(each.unknowns for each in self.variables.values()):
            lines.append("Not fitted yet.")
        return "\n".join(lines + [str(each) for each in (self.training, self.adaptation) if each])

    @cached_property
    def structure(self) -> Structure:
        """The arcs by number, from which inference is planned."""
        return structure_of(self.variables, self.approximate)

    @cached_property
    def numbers(self) -> Mapping[str, int]:
        """Each variable's number in `structure`."""
        return FrozenDict({name: number for number, name in enumerate(self.variables)})

    @cached_property
    def reported(self) -> tuple[str, ...]:
        """Every goal, profile, context and affect: what results hold by default."""
        variables = self.variables.values()
        return tuple(v.name for v in variables if v.role in REPORTED_ROLES and v.discrete)

    @cached_property
    def copy_keys(self) -> frozenset[str]:
        """The inputs that some variable has a copy for each value of."""
        return frozenset(each.per for each in self.variables.values() if each.per)

    @property
    def held_together(self) -> tuple[tuple[str, ...], ...]:
        """The groups of several variables whose joint belief `approximate` keeps."""
        groups: dict[int, list[str]] = {}
        for family in (each for each in self.structure.families if each.cluster and not each.input):
            groups.setdefault(family.cluster, []).append(family.name)
        return tuple(tuple(names) for names in groups.values() if len(names) > 1)

    @property
    def biased(self) -> frozenset[int]:
        """The numbers of the variables that have a `bias`."""
        return frozenset(n for n, variable in enumerate(self.variables.values()) if variable.bias)

    @property
    def hindsight(self) -> tuple[str, ...]:
        """The variables that are known only afterwards, which filtering must not see."""
        return tuple(name for name, variable in self.variables.items() if variable.known)

    def named(self, names: str | Iterable[str] | None) -> tuple[str, ...]:
        """One name or several, checked, as a tuple.

        Parameters
        ----------
        names
            A variable's name, several, or None for none.

        Returns
        -------
        tuple of str
            The names in order, each once.

        Raises
        ------
        UserModelError
            If a name is not a variable's.

        Examples
        --------
        >>> um.load("assistant").named("goal")
        ('goal',)
        """
        if isinstance(names, str) or not isinstance(names, Iterable):
            names = [] if names is None else [names]
        return tuple(dict.fromkeys(self[name].name for name in names))

    def states(self, name: str) -> tuple[str, ...]:
        """The states of a discrete variable.

        Parameters
        ----------
        name
            The variable's name.

        Returns
        -------
        tuple of str
            The states in the order of its tables; none while `fit` has yet to find them.

        Raises
        ------
        UserModelError
            If a name is not that of a discrete variable.

        Examples
        --------
        >>> um.load("assistant").states("mood")
        ('calm', 'stuck')
        """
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
        return {
            name: each.states
            for name, each in self.variables.items()
            if each.discrete and each.states
        }

    def choices(self, name: str) -> tuple[str, ...]:
        """The states of a variable, or the options of a decision.

        Parameters
        ----------
        name
            The variable's or the decision's name.

        Returns
        -------
        tuple of str
            The states or the options, in order.

        Raises
        ------
        UserModelError
            If the name is neither a discrete variable's nor a decision's.

        Examples
        --------
        >>> um.load("assistant").choices("help")
        ('wait', 'offer')
        """
        return self.decisions[name].options if name in self.decisions else self.states(name)

    def shape(self, names: tuple[str, ...]) -> list[int]:
        """The shape of the joint belief about some discrete variables.

        Parameters
        ----------
        names
            The variables, in the order of the axes.

        Returns
        -------
        list of int
            Each variable's number of states.

        Raises
        ------
        UserModelError
            If a name is repeated, or is not that of a discrete variable.

        Examples
        --------
        >>> um.load("assistant").shape(("goal", "mood"))
        [3, 2]
        """
        sizes = [len(self.states(name)) for name in names]
        if len(set(names)) < len(names):
            raise UserModelError("A joint belief names each variable once.")
        return sizes

    def decision(self, name: str) -> Decision:
        """One of the network's decisions.

        Parameters
        ----------
        name
            The decision's name.

        Returns
        -------
        Decision
            Its `parents`, `options`, `costs` and `utilities`, whose axes are (option, *parents).

        Raises
        ------
        UserModelError
            If there is no such decision.

        Examples
        --------
        >>> um.load("assistant").decision("help").parents
        ('mood', 'expertise')
        """
        if not isinstance(name, str) or name not in self.decisions:
            raise UserModelError(
                f"{quote(name)} is not a decision of the network. {suggest(name, self.decisions)}"
            )
        return self.decisions[name]

    def goal(self, name: str | None = None) -> str:
        """The variable that a question is about.

        Parameters
        ----------
        name
            A discrete variable. By default it is the one goal, or else the one that is reported.

        Returns
        -------
        str
            The checked name.

        Raises
        ------
        UserModelError
            If the variable is not discrete, or there is no single default.

        Examples
        --------
        >>> um.load("assistant").goal()
        'goal'
        """
        if name is not None:
            self.states(name)
            return name
        if len(goals := self._goals) != 1:
            raise UserModelError("The network has no single goal. Name the variable.")
        return goals[0]

    @cached_property
    def _goals(self) -> tuple[str, ...]:
        if self.target and self[self.target].discrete:
            return (self.target,)
        return tuple(name for name in self.reported if self[name].role == "goal") or self.reported

    def with_variables(self, variables: Iterable[Variable]) -> "Network":
        """A copy in which these variables take the place of their namesakes, unchecked.

        Parameters
        ----------
        variables
            The new variables.

        Returns
        -------
        Network
            The copy. To have changes checked, edit `to_dict()` and use `from_dict` instead.

        Examples
        --------
        >>> from dataclasses import replace
        >>> network = um.load("assistant")
        >>> network.with_variables([replace(network["goal"], keep=0.5)])["goal"].keep
        0.5
        """
        return replace(self, variables={**self.variables, **{v.name: v for v in variables}})

    def with_log(
        self,
        *,
        user: str | Sequence[str] | None = None,
        session: str | None = None,
        time: str | None = None,
        id: str | None = None,
        order: RowOrder | None = None,
        unit: TimeUnit | None = None,
        timezone: str | None = None,
        dates: DateOrder | None = None,
        decimal: DecimalMark | None = None,
        delimiter: str | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
    ) -> "Network":
        """A copy that reads logs in another way. A key that is not given stays as it is.

        Parameters
        ----------
        user
            The user's column, or several to fall back on in turn; "none" if the log has none.
        session
            The session's column, or "none".
        time
            The time's column, or "none".
        id
            A column of event ids, whose repeats count once; or "none".
        order
            The order of rows with equal times or none.
        unit
            The unit of numeric times; "days" are a spreadsheet's serial dates.
        timezone
            The zone of times that name none, such as "Europe/Helsinki".
        dates
            The order of the parts in dates such as 01/02/2024.
        decimal
            The decimal mark.
        delimiter
            What separates a row's cells, such as ";" or "tab".
        encoding
            The encoding of a text file.
        sheet
            The workbook's sheet.

        Returns
        -------
        Network
            The copy.

        Raises
        ------
        NetworkError
            If a value is not valid.

        Examples
        --------
        >>> um.load("assistant").with_log(user="visitor_id").log.user
        'visitor_id'
        """
        keys = {
            "user": user,
            "session": session,
            "time": time,
            "id": id,
            "order": order,
            "unit": unit,
            "timezone": timezone,
            "dates": dates,
            "decimal": decimal,
            "delimiter": delimiter,
            "encoding": encoding,
            "sheet": sheet,
        }
        given = {key: value for key, value in keys.items() if value is not None}
        return (
            replace(self, log=_read_log(self.log.model_dump(exclude_unset=True) | given))
            if given
            else self
        )

    def with_encoder(self, encoder: FilePath | None) -> "Network":
        """A copy whose texts are read by the same encoder from another place, or by none.

        Parameters
        ----------
        encoder
            A folder, or a model on the Hugging Face hub. With None, the copy is the light form: it
            keeps what was learnt of the words, and needs neither the encoder nor its libraries.

        Returns
        -------
        Network
            The copy.

        Raises
        ------
        UserModelError
            If no text has an encoder.

        Examples
        --------
        >>> goal = {"role": "goal", "describe": ["print", "share"]}
        >>> text = {"role": "cue", "kind": "words", "parents": ["goal"], "encoder": "some/model"}
        >>> network = um.Network.from_dict({"variables": {"goal": goal, "text": text}})
        >>> network.with_encoder(None)["text"].encoder
        'none'
        """
        if not (names := [name for name, each in self.variables.items() if each.encoder_name]):
            raise UserModelError("No text of the network has an `encoder`. Add that key, and fit.")
        data = self.to_dict(arrays=True)
        for name in names:
            data["variables"][name]["encoder"] = NO_ENCODER if encoder is None else encoder
        return Network.from_dict(data)

    def rename(self, name: str, states: Mapping[Any, str]) -> "Network":
        """A copy with new names for some states of a variable, such as clusters that fit found.

        Parameters
        ----------
        name
            The variable's name.
        states
            The new name for each old one that changes.

        Returns
        -------
        Network
            The copy, with the same numbers.

        Raises
        ------
        UserModelError
            If a state is unknown, or two would share a name.

        Examples
        --------
        >>> um.load("assistant").rename("mood", {"stuck": "lost"}).states("mood")
        ('calm', 'lost')
        """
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
        if variable.describe:  # a state that its name described keeps those words
            keys["describe"] = dict(zip(new, texts_of(variable), strict=True))
        for other in self.variables.values():
            if other.past and other.past.of == name and other.past.counted:
                found = filter(
                    lambda at: at is not None, map(variable.names.find, other.past.counted)
                )
                counted = [new[at or 0] for at in found] or list(other.past.counted)
                data["variables"][other.name]["derive"]["count"] = {name: counted}
        return Network.from_dict(data)

    def effects(self, name: str, top: int | None = None) -> "pd.DataFrame":
        """A variable's effects as a table of log-odds, with a row for each weight.

        A weight that is not listed is 0. For a number, weights add to its mean or its log rate.

        Parameters
        ----------
        name
            A variable with `effects`.
        top
            If given, only so many of each term's weights: the largest in size, and those first.

        Returns
        -------
        pandas.DataFrame
            The `term`, its factors' `levels`, the variable's own `state`, and the `weight`. `per`
            says what the weight is multiplied by, such as "sd of price", and `per_unit` is the
            weight for a number in its own units. `shrinkage` is the term's prior precision, or NaN.
            A text that does not apply is empty.

        Raises
        ------
        UserModelError
            If the variable has no effects, or no numbers for them yet.

        Examples
        --------
        >>> correct = {"role": "action", "states": ["no", "yes"], "effects": ["item"]}
        >>> correct["coefficients"] = {"item": {"sums": {"yes": 1.5}, "roots": {"yes": -2}}}
        >>> variables = {"item": {"role": "input"}, "correct": correct}
        >>> um.Network.from_dict({"variables": variables}).effects("correct", top=1)
           term levels state  weight per  per_unit  shrinkage
        0  item  roots   yes    -2.0          -2.0        NaN
        """
        check_count("top", 1 if top is None else top)
        return effects_frame(self._with_terms(name, "effects"), self.variables, top)

    def mixture(self, name: str) -> "pd.DataFrame":
        """The share that each term has in a variable's mixture.

        Where a term is empty at an event, the others divide its share in proportion to their own.

        Parameters
        ----------
        name
            A variable with a `mixture`.

        Returns
        -------
        pandas.DataFrame
            The states of the `gates`; the `support`, a band of the count of pairs behind an event's
            input; the `term`; and its `share`. Those of the same gates and support sum to 1.

        Raises
        ------
        UserModelError
            If the variable has no mixture, or no numbers for it yet.

        Examples
        --------
        >>> last = {"role": "input", "derive": {"lag": 1, "of": "item"}}
        >>> variables = {"item": {"role": "action", "mixture": ["last"]}, "last": last}
        >>> log = pd.DataFrame({"user": np.repeat(range(20), 6), "item": list("abc") * 40})
        >>> fitted = um.fit(um.Network.from_dict({"variables": variables}), log)
        >>> list(fitted.mixture("item")["term"][:2])
        ['overall', 'last']
        """
        return shares_frame(self._with_terms(name, "mixture"), self.variables)

    def _with_terms(self, name: str, key: str) -> Variable:
        variable = self[name]
        if not getattr(variable, key):
            hint = "An input is never modelled." if variable.is_input else "Read its `table`."
            if variable.effects or variable.mixture:
                hint = f"Use `network.{'effects' if variable.effects else 'mixture'}`."
            raise UserModelError(f"{quote(name)} has no `{key}`. {hint}")
        _check_fitted(variable)
        return variable

    def free_parameters(self) -> dict[str, int]:
        """How many numbers `fit` is free to choose. `diagnose` gives AIC and BIC from them.

        What is `fixed`, a zero in a table, and a number that the others imply do not count.

        Returns
        -------
        dict
            The count for each variable that is not an input.

        Raises
        ------
        NetworkError
            If the network has not been fitted.

        Examples
        --------
        >>> goal = {"role": "goal", "states": ["browse", "buy", "sell"], "table": [0.9, 0.1, 0]}
        >>> um.Network.from_dict({"variables": {"goal": goal}}).free_parameters()
        {'goal': 1}
        """
        self.check_fitted()
        return count_parameters(self.variables)

    def stationary(self, name: str, gap: float | str | None = None) -> "pd.DataFrame":
        """Where a lasting variable settles: each state's share of the events, in the long run.

        The variable steps at every event, its parents stay as they are, and the inputs of any
        effects are empty. Where the answer depends on the start, it starts from its table.

        Parameters
        ----------
        name
            A variable that lasts.
        gap
            The time between events, in seconds or as text such as "30s". A `half_life` needs it.

        Returns
        -------
        pandas.DataFrame
            A column for each parent, the `state` and its `probability`. `closed_class` numbers from
            1 the sets of states that are never left; with several, the start matters. With a
            `period` above 1 the chain cycles for ever. Both are 0 for a transient state.

        Raises
        ------
        UserModelError
            If the variable does not last, has no numbers yet, or needs a gap.

        Examples
        --------
        >>> mood = {"role": "affect", "states": ["calm", "tense"], "lasts": "user", "table": [1, 0]}
        >>> mood |= {"previous": ["mood"], "transition": [[0.9, 0.1], [0.3, 0.7]]}
        >>> um.Network.from_dict({"variables": {"mood": mood}}).stationary("mood")
           state  probability  closed_class  period
        0   calm         0.75             1       1
        1  tense         0.25             1       1
        """
        _check_fitted(self[name])
        return stationary_frame(self[name], self.variables, _read_gap(gap))

    def durations(self, name: str, gap: float | str | None = None) -> "pd.DataFrame":
        """How long each state of a lasting variable lasts on average, if nothing cuts it short.

        It assumes what `stationary` does. `diagnose` compares durations with those of a log.

        Parameters
        ----------
        name
            A variable that lasts.
        gap
            The time between events, in seconds or as text such as "30s". A `half_life` needs it.

        Returns
        -------
        pandas.DataFrame
            A column for each parent, the `state`, its mean number of `events` in a row, and with a
            gap its `seconds`. They are infinite for a state that is never left.

        Raises
        ------
        UserModelError
            If the variable does not last, has no numbers yet, or needs a gap.

        Examples
        --------
        >>> mood = {"role": "affect", "states": 2, "lasts": "user", "keep": 0.8}
        >>> mood["table"] = [0.5, 0.5]
        >>> um.Network.from_dict({"variables": {"mood": mood}}).durations("mood", "30s")
          state  events  seconds
        0     0    10.0    300.0
        1     1    10.0    300.0
        """
        _check_fitted(self[name])
        return durations_frame(self[name], self.variables, _read_gap(gap))

    def to_networkx(self) -> "nx.DiGraph":
        """The network over two events in a row, as a directed acyclic graph.

        Returns
        -------
        networkx.DiGraph
            A new graph. A node is `(name, 0)` at the previous event or `(name, 1)` at this one,
            with its `role`, `kind`, `lasts`, `per` or "", and `size`: its number of states or 0.
            An edge's `kind` is "parent", "input" for an input in a term, "previous", "kept" where a
            variable holds its own value, "past" where one derives from another's values so far, or
            "per" from a key that only picks a copy. A copy's previous event is the last to name it.

        Examples
        --------
        >>> graph = um.load("assistant").to_networkx()
        >>> sorted(graph.predecessors(("goal", 1)))
        [('goal', 0), ('place', 1)]
        """
        from usermodel.model.graphs import two_slice_graph

        return two_slice_graph(self.variables)

    def independent(
        self,
        first: str | Iterable[str],
        second: str | Iterable[str],
        given: str | Iterable[str] = (),
        *,
        throughout: bool = False,
    ) -> bool:
        """Whether the arcs make variables independent at one event, given others (d-separation).

        Paths through earlier events count. The events' times and sessions, and which events make a
        variable step, are taken as known. Only `given` is observed, but for cues that are derived.
        Inputs that are read from the log may depend on each other, at any events. A variable with
        `per` is the copy that the event names. The answer is about the model, not `approximate`.

        Parameters
        ----------
        first
            A variable, or several taken jointly.
        second
            The variable or variables on the other side.
        given
            The variables that are observed at this event.
        throughout
            Whether `given` was also observed at all the user's earlier events.

        Returns
        -------
        bool
            True if they are independent at every event, whatever the numbers. False means that the
            arcs do not promise it.

        Raises
        ------
        UserModelError
            If a name is not a variable's, or is in two of the arguments.

        Examples
        --------
        >>> network = um.load("assistant")
        >>> network.independent("goal", "mood"), network.independent("goal", "mood", "action")
        (True, False)
        >>> network.independent("power", "goal", given="place")
        True
        """
        from usermodel.model.graphs import d_separated

        first, second, given = self.named(first), self.named(second), self.named(given)
        names = (*first, *second, *given)
        if repeated := [name for name in self.variables if names.count(name) > 1]:
            raise UserModelError(
                f"Name {listing(repeated)} in only one of first, second and given."
            )
        return d_separated(self.variables, first, second, given, throughout)

    def check_size(self) -> None:
        """Refuse a network whose belief would pass the limit with actions and cues observed.

        Raises
        ------
        TooLargeError
            If it would. The message names the variables that are tied together.

        Examples
        --------
        >>> um.load("assistant").check_size()
        """
        for axes in self.structure.factors(self.structure.usually_hidden):
            self.structure.check_size(axes)

    def check_fitted(self) -> None:
        """Refuse a network that still has numbers for `fit` to find.

        Raises
        ------
        NetworkError
            If it has. The message names the first.

        Examples
        --------
        >>> um.load("assistant").check_fitted()
        """
        for variable in self.variables.values():
            _check_fitted(variable)


def _check_fitted(variable: Variable) -> None:
    if variable.unknowns:
        raise NetworkError(
            f"variable {quote(variable.name)} has no numbers for `{variable.unknowns[0]}` "
            "yet. Run fit on a log first, or write them in the network."
        )


def _read_gap(gap: float | str | None) -> float | None:
    return None if gap is None else read_duration(gap)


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
