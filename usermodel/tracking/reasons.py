"""What moved a belief: the evidence of kept events, and the terms of effects."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from usermodel.engine import Copy, Moment, OnlineFilter
from usermodel.events.rows.encode import raw
from usermodel.events.values import is_empty
from usermodel.model.terms import PREVIOUS, term_name
from usermodel.model.variable import Variable
from usermodel.tracking import waits
from usermodel.tracking.event_filter import EventFilter

_ROUNDING = 1e-12
_SHOWN = 40  # characters of a value


class Reason(NamedTuple):
    """One piece of evidence or one term, with a state's probability without it and with it.

    Both are at its `event`, which counts back from the latest, -1. A `term` is one of the effects
    of `variable`, whose `value` is None if it was hidden; `inputs` are the values that it read.
    """

    event: int
    time: float
    variable: str
    value: Any
    state: str
    before: float
    after: float
    term: str | None = None
    inputs: dict[str, Any] | None = None

    @property
    def shift(self) -> float:
        return self.after - self.before

    @property
    def label(self) -> str:
        """The evidence or the term, in a few words."""
        if self.term is None:
            return _assigned(self.variable, self.value)
        owner = self.variable if self.value is None else _assigned(self.variable, self.value)
        read = ", ".join(_assigned(*each) for each in (self.inputs or {}).items())
        return f"term [{self.term}] of {owner}" + (f", with {read}" if read else "")

    def __str__(self) -> str:
        moved = f"{self.state} from {self.before:.0%} to {self.after:.0%}"
        return f"{self.label} at event {self.event}: {moved}"


def _assigned(name: str, value: Any) -> str:
    return (
        f"{name} = {text[:_SHOWN]}..." if len(text := _text(value)) > _SHOWN else f"{name} = {text}"
    )


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_text(each)}" for key, each in value.items()) + "}"
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def reasons(live: EventFilter, history: Sequence[Moment], name: str, state: int) -> list[Reason]:
    """Each kept piece of evidence, and each term, by how far it moved the state's probability.

    For a variable with copies, those are of the events that named the latest one's copy.
    """
    network, found = live.network, []
    target, label = (network.numbers[name],), network.states(name)[state]
    latest = _copies_of(network[name], history[-1]) if history else set()
    with_waits = zip(history, waits.closed(live, history), strict=True)
    for event, (moment, closed) in enumerate(with_waits, start=-len(history)):
        if network[name].per and event < -1 and not latest & _copies_of(network[name], moment):
            continue
        after, seen = float(live.ask(moment, target)[state]), _seen(live, moment)
        for wait in (each.name for each in live.waits if closed.values.get(each.name) is not None):
            waited = moment._replace(values=moment.values | {wait: closed.values[wait]})
            moved = closed.values[wait], label, after, float(live.ask(waited, target)[state])
            found.append(Reason(event, moment.time, wait, *moved))
        for variable, without in _without_evidence(live, moment, seen):
            before = float(live.ask(without, target)[state])
            found.append(Reason(event, moment.time, variable, seen[variable], label, before, after))
        for variable, term, inputs, without in _without_terms(live, moment, seen):
            before = float(live.ask(without, target)[state])
            if abs(after - before) > _ROUNDING:
                moved = seen.get(variable), label, before, after
                found.append(Reason(event, moment.time, variable, *moved, term, inputs))
    return sorted(found, key=lambda reason: -round(abs(reason.shift), 12))


def _copies_of(variable: Variable, moment: Moment) -> set[Copy]:
    named = (copy for branch in moment.branches() for copy in branch.named)
    own = (copy for copy in named if copy.key == variable.per and copy.name)
    return {copy for copy in own if (copy.session is None) == (variable.lasts == "user")}


def _seen(live: OnlineFilter, moment: Moment) -> dict[str, Any]:
    """The values that a moment has, with those that derive from its past."""
    network, (codes, others) = live.network, live.coded(moment)
    seen = {
        name: raw(value)
        for name, value in moment.values.items()
        if not network[name].past
        if not is_empty(value) or network[name].missing is not None
    }
    for name, _ in network.structure.pasts:
        states, number = network[name].states or (), network.numbers[name]
        if codes[number] < 0:
            continue
        if network[name].kind != "recent":
            seen[name] = others[number] if number in others else states[codes[number]]
        elif places := sorted(zip(*others[number], strict=True), key=lambda place: -place[1]):
            seen[name] = {states[level]: count for level, count in places if level < len(states)}
    return seen


def _without_evidence(
    live: OnlineFilter, moment: Moment, seen: dict[str, Any]
) -> Iterator[tuple[str, Moment]]:
    """The moment without each value in turn. An input that only terms read is left to those."""
    network = live.network
    read = {name for each in network.variables.values() for name in each.parents + each.steps_on}
    for name in seen:
        if name in read or not network[name].is_input:
            others = {key: each for key, each in moment.values.items() if key != name}
            emptied = {name: None} if network[name].past else {}
            yield name, moment._replace(values=others | emptied)


def _without_terms(
    live: OnlineFilter, moment: Moment, seen: dict[str, Any]
) -> Iterator[tuple[str, str, dict[str, Any], Moment]]:
    """The moment without each term in turn, of those that something seen at it comes into."""
    for variable in live.network.variables.values():
        for number, term in enumerate(variable.effects, start=1):
            read = {f.name: seen[f.name] for f in term if f.name in seen and f.way != PREVIOUS}
            if read or variable.name in seen:
                muted = moment._replace(muted=(variable.name, number))
                yield variable.name, term_name(term), read, muted
