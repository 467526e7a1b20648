"""A network's arcs by number, without its probabilities: all that planning needs."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from usermodel.errors import TooLargeError, listing
from usermodel.model.elimination import (
    FIRST_COPY,
    NOW,
    SESSION,
    USER,
    Axis,
    elimination_order,
    volume,
)
from usermodel.model.limits import MAX_BELIEF
from usermodel.model.past import Past
from usermodel.model.term_arcs import sources_first
from usermodel.model.variable import EVIDENCE_ROLES, Variable


class Family(NamedTuple):
    """One variable's place in the network. Other variables are given by number."""

    name: str
    size: int
    discrete: bool
    evidence: bool  # an action or a cue, which is usually observed
    leaf: bool  # only ever a likelihood on its parents
    parents: tuple[int, ...]
    previous: tuple[int, ...]
    remembers: tuple[int, ...]
    steps_on: tuple[int, ...]
    looks_back: int  # NOW if it lasts one event, else the age of the event that it follows
    forgets: bool
    unchanging: bool
    input: bool = False  # known at its event, and never modelled
    conditional: bool = False  # its table changes with each event's inputs
    per: str = ""  # the input that it has a copy for each value of
    per_session: bool = False  # each session has copies of its own
    waits: bool = False  # its value is known only at the user's next event
    drifts: bool = False  # it is the user's, and changes while what depends on it is paused
    cluster: int = 0  # if the belief is approximate, a number that those held together share


class Copies(NamedTuple):
    """The variables of one age have a copy for each value of `key`, by user or by session."""

    age: int
    key: str
    per_session: bool


@dataclass(frozen=True)
class Structure:
    """Where nothing lasts a user, sessions are independent, and each is planned as a user.

    `pasts` has the variables that derive from the past, each after any that it derives from.
    """

    families: tuple[Family, ...]
    sessions_apart: bool
    pasts: tuple[tuple[str, Past], ...] = ()

    @classmethod
    def of(cls, variables: Mapping[str, Variable]) -> "Structure":
        number = {name: position for position, name in enumerate(variables)}
        needed = {name for each in variables.values() for name in each.parents + each.remembers}
        pasts = tuple((k, past) for k in sources_first(variables) if (past := variables[k].past))
        lifetimes = {each.lasts for each in variables.values()} | {past.over for _, past in pasts}
        apart = "user" not in lifetimes and not any(each.waits for each in variables.values())
        ages: dict[tuple[str, str | None], int] = {
            ("event", None): NOW,
            ("user", None): USER,
            ("session", None): USER if apart else SESSION,
        }
        for copied in (each for each in variables.values() if each.per):
            ages.setdefault((copied.lasts, copied.per), len(ages))

        def family(variable: Variable) -> Family:
            evidence = variable.role in EVIDENCE_ROLES or variable.is_input
            likelihood = evidence or not variable.discrete or variable.weight != 1
            return Family(
                variable.name,
                variable.size,
                variable.discrete,
                evidence,
                (likelihood or "weight" in variable.auto)
                and not (variable.name in needed or variable.lasting or variable.bias),
                tuple(number[name] for name in variable.parents),
                tuple(number[name] for name in variable.previous),
                tuple(number[name] for name in variable.remembers),
                tuple(number[name] for name in variable.steps_on),
                ages[variable.lasts, variable.per],
                variable.forgets,
                variable.unchanging,
                variable.is_input,
                bool(variable.effects or variable.mixture),
                variable.per or "",
                bool(variable.per) and variable.lasts == "session",
                variable.waits,
            )

        return cls(tuple(map(family, variables.values())), apart, pasts)

    def axis(self, variable: int, age: int = NOW) -> Axis:
        return Axis(self.families[variable].size, variable, age)

    def remembered(self, age: int) -> frozenset[int]:
        """The variables that are read at the previous event of one age."""
        return self._remembered[age]

    @cached_property
    def _remembered(self) -> list[frozenset[int]]:
        return [
            frozenset(v for f in self.families if f.looks_back == age for v in f.remembers)
            for age in (NOW, *self.ages)
        ]

    @cached_property
    def copies(self) -> tuple[Copies, ...]:
        found = {Copies(f.looks_back, f.per, f.per_session) for f in self.families if f.per}
        return tuple(sorted(found))

    @cached_property
    def copy_keys(self) -> tuple[str, ...]:
        """The inputs that name copies, in the order of their ages."""
        return tuple(dict.fromkeys(each.key for each in self.copies))

    @cached_property
    def ages(self) -> range:
        """The previous events that an event has: its user's, its session's and its copies'."""
        return range(USER, FIRST_COPY + len(self.copies))

    @cached_property
    def paused_ages(self) -> tuple[int, ...]:
        """The ages whose variables wait while the user's other events go on."""
        return tuple(age for age in self.ages[1:] if self.remembered(age))

    @cached_property
    def waits(self) -> tuple[int, ...]:
        return tuple(v for v, family in enumerate(self.families) if family.waits)

    @cached_property
    def approximate(self) -> bool:
        return any(family.cluster for family in self.families)

    @cached_property
    def carried(self) -> frozenset[int]:
        """The variables that a belief holds. A wait's parents are among them, until it closes."""
        awaited = (self.families[wait].parents for wait in self.waits)
        return frozenset().union(*self._remembered, *awaited)

    @cached_property
    def layered(self) -> bool:
        """Whether an event follows its session's previous one as well as its user's."""
        by_past = not self.sessions_apart and any(past.over == "session" for _, past in self.pasts)
        by_copies = not self.sessions_apart and any(each.per_session for each in self.copies)
        return by_past or by_copies or SESSION in self.paused_ages

    @cached_property
    def barren(self) -> frozenset[int]:
        """The variables that nothing depends on."""
        needed = {parent for family in self.families for parent in family.parents}
        return frozenset(range(len(self.families))) - needed - self.carried

    def held_from(self, variable: int) -> int:
        """The previous event whose value a variable takes when it is made to hold."""
        reading = (age for age in self.ages if variable in self.remembered(age))
        return self.families[variable].looks_back or next(reading, USER)

    @cached_property
    def lifelong(self) -> frozenset[int]:
        """The variables that hold one value for all of a user's events."""
        families = enumerate(self.families)
        return frozenset(v for v, f in families if f.unchanging and f.looks_back == USER)

    @cached_property
    def inner(self) -> frozenset[int]:
        """The variables that are not leaves."""
        return frozenset(v for v, family in enumerate(self.families) if not family.leaf)

    @cached_property
    def usually_hidden(self) -> frozenset[int]:
        families = self.families
        return frozenset(
            v for v in self.inner if families[v].unchanging or not families[v].evidence
        )

    def with_ancestors(self, variables: Iterable[int]) -> set[int]:
        """These variables, their parents at the same event, and so on."""
        found, waiting = set(), list(variables)
        while waiting:
            if (variable := waiting.pop()) not in found:
                found.add(variable)
                waiting += self.families[variable].parents
        return found

    @cached_property
    def scopes(self) -> tuple[frozenset[int], ...]:
        """The variables that meet in each one's table, at this event or the previous one."""
        return tuple(frozenset((v, *f.parents, *f.remembers)) for v, f in enumerate(self.families))

    def groups(
        self, hidden: Collection[int], tied: Collection[int] = ()
    ) -> tuple[tuple[int, ...], ...]:
        """The hidden variables, in groups that stay independent while the rest is observed."""
        group_of = {variable: {variable} for variable in hidden}
        for members in (*self.scopes, tied):
            joined = set().union(*(group_of[v] for v in members if v in group_of))
            group_of |= dict.fromkeys(joined, joined)
        return tuple(sorted({tuple(sorted(group)) for group in group_of.values()}))

    def clusters(self, group: Iterable[int]) -> list[tuple[int, ...]]:
        """A group's carried variables, in the parts whose product a belief is taken to be."""
        found: dict[int, tuple[int, ...]] = {}
        for variable in filter(self.carried.__contains__, group):
            cluster = self.families[variable].cluster
            found[cluster] = (*found.get(cluster, ()), variable)
        return list(found.values())

    def factors(self, hidden: Collection[int]) -> Iterable[set[Axis]]:
        """The axes of each belief, and of each factor that one event makes on the way to it."""
        old = {v: self.axis(v, NOW if self.families[v].unchanging else USER) for v in hidden}
        scopes, keep = [], set[Axis]()
        for clusters in map(self.clusters, self.groups(hidden)):
            beliefs = [{old[v] for v in cluster} for cluster in clusters]
            yield from beliefs
            scopes += beliefs
            if len(clusters) == 1:
                keep.update(map(self.axis, clusters[0]))
            else:
                scopes += [set(map(self.axis, cluster)) for cluster in clusters]
        for variable, family in enumerate(self.families):
            if not family.unchanging:
                now = {self.axis(v) for v in (variable, *family.parents) if v in hidden}
                scopes.append(now | {old[v] for v in family.remembers if v in hidden})
        yield from (left for _, left in elimination_order(scopes, keep))

    def check_size(self, axes: Collection[Axis]) -> None:
        """Refuse a factor past the limit, naming its variables."""
        if volume(axes) > MAX_BELIEF:
            names = dict.fromkeys(
                self.families[axis.variable].name for axis in sorted(axes) if axis.variable >= 0
            )
            way_out = (
                "Use smaller groups in `approximate`"
                if self.approximate
                else "Add `approximate: true` to the network"
            )
            raise TooLargeError(
                f"The joint belief about {listing(names, 40)} needs {volume(axes):,} numbers, and "
                f"the limit is {MAX_BELIEF:,}. {way_out}, observe some of them, give them fewer "
                "states, or remove arcs that tie them together."
            )
