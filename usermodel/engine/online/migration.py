"""Carrying a belief over to another layout, by the meaning of its variables."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from usermodel.engine.compiler.observation_pattern import ObservationPattern
from usermodel.engine.compiler.plan import GroupRecord
from usermodel.engine.conditionals.past import carried_over, described
from usermodel.engine.evidence import ABSENT
from usermodel.engine.kernels import event_key
from usermodel.engine.kernels.instructions import LOG_SUM_EXP
from usermodel.engine.online.belief_factors import log_total, read_factors, write_factor
from usermodel.engine.online.belief_format import (
    active_at,
    checked_tag,
    tag_of,
    time_of,
    with_times,
)
from usermodel.engine.online.layout import Layout, Meaning, tag_for
from usermodel.engine.online.stored_pasts import remembers_alike, resized
from usermodel.errors import StoreError, listing
from usermodel.model.variable import Variable

# A variable's table if it has one, and its distribution before any event.
Prior = Callable[[int], tuple[np.ndarray | None, np.ndarray]]


class Catalogue(Protocol):
    """Where the layouts of held beliefs are kept."""

    def text(self, tag: int) -> str | None: ...

    def retired(self, tag: int) -> bool:
        """Whether beliefs of this layout may lose what a newer network cannot hold."""


class Migrations:
    """The layouts that beliefs have been held in, and the ways from them to present ones."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._layouts: dict[int, Layout] = {}
        self._migrations: dict[tuple[int, int], Migration] = {}

    def layout(self, tag: int) -> Layout:
        if tag not in self._layouts:
            text = self._catalogue.text(tag)
            if text is None or tag_for(text) != tag:
                raise StoreError("the store has lost this user's layout. Forget them.")
            self._layouts[tag] = Layout.from_text(text)
        return self._layouts[tag]

    def check(self, belief: bytes, bare: bool = False) -> None:
        """Refuse bytes from a store that are neither empty nor a belief."""
        if belief:
            self.layout(checked_tag(belief)).form.check(belief, bare)

    def between(self, tag: int, layout: Layout) -> "Migration":
        """It is refused if it would lose beliefs, unless the old layout is retired."""
        if (tag, layout.tag) not in self._migrations:
            self._migrations[tag, layout.tag] = Migration(self.layout(tag), layout)
        migration = self._migrations[tag, layout.tag]
        if migration.lost and not self._catalogue.retired(tag):
            raise StoreError(
                f"The beliefs held about {listing(migration.lost)} do not suit this network. Each "
                "has other states, `lasts`, `per` or `bins`, or has clusters from an unrelated "
                "fit. Use the earlier network, give the changed variable a new name, or pass "
                "drop_changed=True to keep only the other beliefs."
            )
        return migration

    def placeholders(self, tag: int, priors: Mapping[str, Sequence[float]]) -> list[Variable]:
        """Variables that hold a layout's lasting ones, and the keys of their copies, untouched.

        They have no arcs, are never read from an event, and start from the `priors`.
        """
        layout, found = self.layout(tag), list[Variable]()
        structure = layout.plan.structure
        for number, (family, meaning) in enumerate(
            zip(structure.families, layout.meanings, strict=True)
        ):
            keys: dict[str, Any] = meaning._asdict()
            keys |= {"states": meaning.states or None, "known": "afterwards"}
            if family.name in structure.copy_keys:
                found.append(Variable(family.name, "input", **keys))
            elif family.looks_back and number in structure.carried:
                table = np.array(priors.get(family.name) or [1 / family.size] * family.size)
                table = table.reshape(family.size)
                found.append(
                    Variable(family.name, "cue", table=table, per=family.per or None, **keys)
                )
        return found

    def known_states(self, belief: bytes) -> dict[str, str]:
        """The last observed state of each variable that the belief's event, or its memos, show."""
        layout = self.layout(tag_of(belief))
        codes, meanings = layout.form.codes(belief), layout.meanings
        seen = {v: codes[column + event_key.SEEN] for v, column in layout.plan.memos.items()}
        seen |= {v: codes[v] for v, each in enumerate(meanings) if each.states and codes[v] >= 0}
        names = list(layout.numbers)
        return {names[v]: meanings[v].states[code] for v, code in seen.items() if code >= 0}

    def describe(self, belief: bytes) -> dict[str, Any]:
        """A belief as plain data, under the network that left it, so that nothing is left out."""
        layout = self.layout(tag_of(belief))
        names, meanings = list(layout.numbers), layout.meanings
        joints = [
            {
                "states": {names[v]: list(meanings[v].states) for v in held.variables},
                "probabilities": np.exp(logs).tolist(),
            }
            for held, logs in read_factors(layout.form, belief)
        ]
        known = self.known_states(belief)
        found = {"time": time_of(belief), "observed": known, "joint_beliefs": joints}
        if len(layout.form.bare(belief)) == len(belief):
            return found
        past, remembered = np.frombuffer(layout.form.past(belief)), {}
        for name, rule in layout.plan.structure.pasts:
            states = meanings[layout.numbers[rule.of]].states if rule.keeps_values else ()
            remembered[name] = described(past[layout.form.past_spans[name]], rule, states)
        return found | {"past": remembered}


def _positions(old: Meaning, new: Meaning) -> np.ndarray | None:
    """Where each old state is among the new ones, if they mean the same."""
    if (old.lasts, old.bins, old.lineage, len(old.states)) != (
        new.lasts,
        new.bins,
        new.lineage,
        len(new.states),
    ):
        return None
    if old.lineage or old.bins:
        return np.arange(len(old.states))
    position = {state: number for number, state in enumerate(new.states)}
    return (
        np.array([position[s] for s in old.states], int)
        if position.keys() == set(old.states)
        else None
    )


def _recoding(old: Meaning, new: Meaning) -> np.ndarray:
    """The new code of each old state that is still there, and last that of no state."""
    alike = (old.bins, old.lineage) == (new.bins, new.lineage)
    position = {state: number for number, state in enumerate(new.states)} if alike else {}
    return np.array([*(position.get(state, ABSENT) for state in old.states), ABSENT])


class Migration:
    """Moves beliefs from one layout to another. `lost` names those whose meaning has changed.

    A variable that the new layout lacks is left behind.
    """

    def __init__(self, old: Layout, new: Layout) -> None:
        self.old, self.new = old, new
        self.kept: dict[int, tuple[int, np.ndarray]] = {}  # by old number: the new, and positions
        self._recodings: dict[str, np.ndarray] = {}  # for what was seen, as states come and go
        for name, number in old.numbers.items():
            if name in new.numbers and old.meanings[number].states:
                meanings = old.meanings[number], new.meanings[new.numbers[name]]
                self._recodings[name] = _recoding(*meanings)
                keys = {each.plan.structure.families[each.numbers[name]].per for each in (old, new)}
                if len(keys) == 1 and (positions := _positions(*meanings)) is not None:
                    self.kept[number] = new.numbers[name], np.append(positions, ABSENT)
        families = old.plan.structure.families
        lasting = [v for v in sorted(old.plan.structure.carried) if families[v].looks_back]
        self.lost = [
            families[v].name
            for v in lasting
            if families[v].name in new.numbers
            if v not in self.kept or self.kept[v][0] not in new.plan.structure.carried
        ]

    def _codes(self, old_codes: np.ndarray) -> np.ndarray:
        old, new = self.old.plan, self.new.plan
        codes = np.full(new.code_size, ABSENT, np.int32)
        for column in new.memos.values():
            codes[column + event_key.CORRECTIONS] = 0
        for name, recoding in self._recodings.items():
            was, now = self.old.numbers[name], self.new.numbers[name]
            if self.old.meanings[was].lasts == self.new.meanings[now].lasts == "event":
                codes[now] = recoding[max(old_codes[was], ABSENT)]
        for was, (now, positions) in self.kept.items():
            codes[now] = positions[max(old_codes[was], ABSENT)]
            if was in old.forced and now in new.forced:
                codes[new.forced[now]] = old_codes[old.forced[was]]
            if was in old.clocks and now in new.clocks:
                codes[new.clocks[now]] = old_codes[old.clocks[was]]
            if was in old.memos and now in new.memos:
                memo, into = old_codes[old.memos[was] :], codes[new.memos[now] :]
                seen = [event_key.SEEN, event_key.FIRST_SEEN]
                into[seen], into[event_key.CORRECTIONS] = (
                    positions[memo[seen]],
                    memo[event_key.CORRECTIONS],
                )
        return codes

    def apply(self, belief: bytes, prior: Prior) -> bytes | None:
        """The belief in the new layout, or None if that needs a value which the belief lacks.

        A variable that is new has its `prior`. Of the output, only what kept its meaning is filled.
        """
        old, new = self.old.form, self.new.form
        codes = self._codes(old.codes(belief))
        if any(
            pattern == ObservationPattern.ALWAYS and codes[v] < 0
            for v, pattern in enumerate(new.plan.patterns)
        ):
            return None
        parts, size = new.groups(codes)
        carried, factors = (
            new.blank(time_of(belief), LOG_SUM_EXP, codes, size),
            list(read_factors(old, belief)),
        )
        for held in parts:
            write_factor(new, carried, held, self._joint(held.variables, factors, codes, prior))
        new.output(carried)[:] = np.nan
        new.output(carried)[0] = old.output(belief)[0]
        for (was,), slab in old.plan.marginals.items():
            now, positions = self.kept.get(was, (-1, codes))
            if into := new.plan.marginals.get((now,)):
                new.output(carried)[into.offset + positions[:-1]] = old.output(belief)[slab.span]
        whole = new.plain_if_safe(bytes(carried)) + self._past(old.past(old.whole(belief)))
        return with_times(whole, time_of(belief), active_at(belief))

    def _past(self, was: bytes) -> bytes:
        """A derived variable keeps its past while its rule stays alike, by its values' names."""
        old, new = self.old, self.new
        found, rules = np.full(new.form.past_bytes // 8, np.nan), dict(old.plan.structure.pasts)
        for name, past in new.plan.structure.pasts:
            if name not in rules or not remembers_alike(rules[name], past):
                continue
            part, into = np.frombuffer(was)[old.form.past_spans[name]], new.form.past_spans[name]
            if past.keeps_values:
                had, has = (each.meanings[each.numbers[past.of]].states for each in (old, new))
                if bool(had) != bool(has):
                    continue  # a number is no state
                part = carried_over(part, past, self._recodings[past.of]) if had else part
            found[into] = resized(part, past, into.stop - into.start)
        return found.tobytes()

    def _joint(
        self,
        variables: tuple[int, ...],
        factors: list[tuple[GroupRecord, np.ndarray]],
        codes: np.ndarray,
        prior: Prior,
    ) -> np.ndarray:
        families = self.new.plan.structure.families
        joint, left = np.zeros([families[v].size for v in variables]), set(variables)

        def include(over: list[int], logs: np.ndarray) -> None:
            order = np.argsort([variables.index(v) for v in over])
            joint[...] += logs.transpose(order)[
                tuple(slice(None) if v in over else None for v in variables)
            ]

        for held, logs in factors:
            olds = held.variables
            ours = [v for v in olds if v in self.kept and self.kept[v][0] in variables]
            if ours:
                logs = log_total(logs, tuple(n for n, v in enumerate(olds) if v not in ours))
                logs = logs.reshape([logs.shape[olds.index(v)] for v in ours])
                picks = np.ix_(*(np.argsort(self.kept[v][1][:-1]) for v in ours))
                include([self.kept[v][0] for v in ours], logs[picks])
                left.difference_update(self.kept[v][0] for v in ours)
        for variable in sorted(left):
            known = np.arange(families[variable].size) == codes[variable]
            parents = families[variable].parents
            with np.errstate(divide="ignore"):
                if known.any():
                    include([variable], np.log(known * 1.0))
                elif set(parents) <= set(variables) and (table := prior(variable)[0]) is not None:
                    include([*parents, variable], np.log(table))
                else:
                    include([variable], np.log(prior(variable)[1]))
        return joint
