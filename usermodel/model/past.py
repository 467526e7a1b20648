"""What a variable derives from a user's earlier events: a lag, counts, a mean, or a pace.

Trees are here too, because they read what those rules give.
"""

from collections.abc import Mapping
from math import ceil, inf
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator, Field

from usermodel.errors import NetworkError, listing
from usermodel.model.duration import read_duration, write_duration
from usermodel.model.limits import MAX_PAST
from usermodel.model.schema import Amount, Keys, Name, read_keys

EVERY_EVENT = "*"
Size = Annotated[int, Field(ge=1, le=MAX_PAST)]
Duration = Annotated[float, BeforeValidator(read_duration)]

# Each rule, with the keys that go with it and the values that it keeps by default.
_RULES = {
    "lag": (("of",), 1),
    "first": ((), 1),
    "recent": (("keep", "half_life", "size", "cap"), 32),
    "count": (("within", "size"), 256),
    "repeats": (("size",), 20),
    "mean": (("keep", "half_life"), 1),
    "every": (("of", "size", "thins"), 1),
    "trees": ((), 1),
    "output": (("of",), 1),
}
OF_TREES = ("trees", "output")  # the rules that keep nothing
LACKING = ""  # in place of a variable that trees were grown on, and that the network no longer has


class Past(NamedTuple):
    """A `rule` applied to the values `of` a variable, `over` the session or the user.

    `size` is the lag, or the number of values or times that are kept. `counted` are the states that
    a count counts, or none for any value. With `steps_on`, the rule passes over any event that
    carries none of those variables.

    For `every`, `within` is the period, `size` the events that fill one if they have no time, and
    `among` the variables that it thins. Trees read those `among`; an `output` is number `size`.
    """

    rule: str
    of: str
    over: str
    size: int
    keep: float = 1.0
    half_life: float = inf
    cap: float = inf
    within: float = inf
    counted: tuple[str, ...] = ()
    steps_on: tuple[str, ...] = ()
    among: tuple[str, ...] = ()

    @property
    def thins(self) -> tuple[str, ...]:
        return self.among if self.rule == "every" else ()

    @property
    def keeps_values(self) -> bool:
        """Whether what it remembers are values of its source, and not sums or times."""
        return self.rule in ("lag", "first", "recent", "repeats")

    @property
    def sources(self) -> tuple[str, ...]:
        if self.rule == "trees":
            return tuple(name for name in self.among if name != LACKING)
        return () if self.of == EVERY_EVENT else (self.of,)

    @property
    def needs_time(self) -> bool:
        return self.half_life < inf or (self.within < inf and self.rule != "every")

    def __str__(self) -> str:
        if self.rule == "every":
            return f"every {write_duration(self.within)}"
        if self.rule == "trees":
            return f"trees on {len(self.sources)} variables"
        source = "events" if self.of == EVERY_EVENT else self.of
        ways = {"lag": f"lag {self.size} of", "count": "count of", "repeats": "repeats of"}
        ways |= {"mean": "mean of", "output": f"output {self.size} of"}
        return f"{ways.get(self.rule, self.rule)} {source}"


class _PastKeys(Keys):
    lag: Size | None = None
    first: Name | None = None
    recent: Name | None = None
    count: Any = None
    repeats: Name | None = None
    mean: Name | None = None
    every: Duration = inf
    trees: Annotated[tuple[Name | None, ...], Field(min_length=1)] = ()
    output: Size | None = None
    thins: tuple[Name, ...] = ()
    of: Name | None = None
    over: Literal["session", "user"] = "session"
    size: Size | None = None
    keep: Annotated[Amount, Field(gt=0, le=1)] = 1.0
    half_life: Duration = inf
    cap: Annotated[Amount, Field(gt=0)] | None = None
    within: Duration = inf
    steps_on: tuple[Name, ...] = ()


def read_past(written: Mapping[str, Any], top_edge: float | None, where: str) -> Past:
    """The mapping under `derive`. A window keeps no more times than the `top_edge` of its bins."""
    keys = read_keys(_PastKeys, written, where)
    given = keys.model_fields_set
    if len(rules := [rule for rule in _RULES if rule in given]) != 1:
        raise NetworkError(f"{where}: name exactly one of {listing(_RULES)}.")
    (rule,) = rules
    allowed, usual_size = _RULES[rule]
    if extra := given - {rule, "over", "steps_on", *allowed}:
        raise NetworkError(f"{where}: {listing(sorted(extra))} has no effect on `{rule}`. Drop it.")
    of, counted, size = getattr(keys, rule), tuple[str, ...](), keys.size or usual_size
    if rule == "every":
        if keys.every == inf:
            raise NetworkError(f"{where}: `every` takes a time, such as 10s.")
        paced = Past(rule, keys.of or EVERY_EVENT, keys.over, size, within=keys.every)
        return paced._replace(steps_on=keys.steps_on, among=keys.thins)
    if rule == "trees":
        among = tuple(name or LACKING for name in keys.trees)
        return Past(rule, EVERY_EVENT, keys.over, size, steps_on=keys.steps_on, among=among)
    if rule in ("lag", "output"):
        if keys.of is None:
            raise NetworkError(f"{where}: say whose {rule} it is, as in {{{rule}: 1, of: action}}.")
        of, size = keys.of, getattr(keys, rule) or 1
    elif rule == "count":
        of, counted = _read_count(of, where)
        if keys.size and keys.within == inf:
            raise NetworkError(f"{where}: `size` has no effect without `within`. Drop it.")
        if top_edge is not None and keys.within < inf:
            if top_edge > MAX_PAST:
                raise NetworkError(f"{where}: a window can count up to {MAX_PAST:,} events.")
            size = max(ceil(top_edge), keys.size or 1)
    if of == EVERY_EVENT and (rule != "count" or counted):
        raise NetworkError(f'{where}: "*" goes only in {{count: "*"}}. Name a variable.')
    settings = keys.keep, keys.half_life, keys.cap or inf, keys.within
    return Past(rule, of, keys.over, size, *settings, counted, keys.steps_on)


def _read_count(written: Any, where: str) -> tuple[str, tuple[str, ...]]:
    if isinstance(written, str):
        return written, ()
    if isinstance(written, Mapping) and len(written) == 1:
        ((name, states),) = written.items()
        states = states if isinstance(states, list | tuple) else [states]
        if states and not any(isinstance(each, Mapping | list | tuple) for each in states):
            return str(name), tuple(map(str, states))
    raise NetworkError(
        f'{where}: count takes a variable and its states, as in {{action: error}}; or "*".'
    )


def describe_past(past: Past) -> dict[str, Any]:
    """The reverse of `read_past`."""
    keys: dict[str, Any] = {past.rule: {past.of: list(past.counted)} if past.counted else past.of}
    if past.rule == "every":
        keys = {"every": write_duration(past.within), "thins": list(past.thins)}
        keys |= {"of": past.of} if past.sources else {}
        past = past._replace(within=inf)
    elif past.rule == "trees":
        keys = {"trees": [name or None for name in past.among]}
    if past.rule in ("lag", "output"):
        keys = {past.rule: past.size, "of": past.of}
    elif past.size != _RULES[past.rule][1]:
        keys["size"] = past.size
    for key in ("keep", "half_life", "cap", "within"):
        if (value := getattr(past, key)) != Past._field_defaults[key]:
            keys[key] = write_duration(value) if key in ("half_life", "within") else value
    keys |= {"steps_on": list(past.steps_on)} if past.steps_on else {}
    return keys | ({"over": past.over} if past.over != "session" else {})
