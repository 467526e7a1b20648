"""A network made ready for single events: it runs moments, and reads their beliefs."""

from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property, lru_cache, partial
from struct import Struct, pack
from threading import RLock
from typing import Any

import numpy as np

from usermodel.engine.blame import blame
from usermodel.engine.compiler.observation_pattern import ObservationPattern
from usermodel.engine.compiler.programs import Task
from usermodel.engine.conditionals.effects import table_of
from usermodel.engine.conditionals.inputs import event_bags
from usermodel.engine.conditionals.mixture import Mixture
from usermodel.engine.conditionals.past import Pasts
from usermodel.engine.evidence import ABSENT, SOFT
from usermodel.engine.impossible import impossible_problem
from usermodel.engine.kernels.advance import CODES
from usermodel.engine.kernels.effects import Inputs
from usermodel.engine.online import pooling, stored_pasts
from usermodel.engine.online.belief_factors import JointReader
from usermodel.engine.online.belief_format import (
    BeliefFormat,
    active_at,
    float_at,
    tag_of,
    time_of,
    with_times,
)
from usermodel.engine.online.holding import hold, hold_lasting, start_afresh
from usermodel.engine.online.layout import Layout, layouts_of
from usermodel.engine.online.likelihoods import EventLikelihoods
from usermodel.engine.online.live_stranger import LiveStranger
from usermodel.engine.online.migration import Migrations
from usermodel.engine.online.moment import Moment, Snapshot
from usermodel.engine.online.stored_pasts import Over
from usermodel.engine.online.stream import Foreign, Input, Stream
from usermodel.engine.predictions import mean_and_sd
from usermodel.engine.runtime.copies import is_averaged, join_branches
from usermodel.errors import ImpossibleEventError
from usermodel.model.network import Network
from usermodel.model.variable import Variable

Targets = tuple[tuple[int, ...], ...]
# An event's values as a code for each variable, and what the codes do not hold, by variable.
Coded = tuple["array[int]", dict[int, Any]]
Encode = Callable[[dict[str, Any]], Coded]

_NONE: frozenset[int] = frozenset()
_SOFT_CODE = np.int32(SOFT).tobytes()
_FEW = 200  # states, up to which a mixture ranks them as it goes
_STREAMS = 64  # kept for different questions and kinds of evidence


def _code_reader(number: int) -> Callable[[bytes], tuple[int, ...]]:
    return Struct(f"={CODES + 4 * number}xi").unpack_from


class OnlineFilter:
    """Filtering, one event at a time. A belief is opaque bytes, which are empty before any event.

    Whoever runs a moment holds `lock`. A filter that is `like` another, whose network has the same
    structure, shares its layouts, so that beliefs pass between the two as they are.
    """

    def __init__(
        self,
        network: Network,
        encode: Encode,
        lock: RLock,
        migrations: Migrations,
        like: "OnlineFilter | None" = None,
    ) -> None:
        self.network, self.lock, self.migrations, self._encode = network, lock, migrations, encode
        self.layouts: tuple[Layout, ...] = like.layouts if like else layouts_of(network)
        self.form, structure = self.layouts[0].form, network.structure
        plan, variables = self.form.plan, list(network.variables.values())
        self.meanings = self.layouts[0].meanings
        self.sessions_apart = self.form.apart
        self.has_sessions = self.form.apart or self.form.layered
        # A belief says nothing of how variables that last one event go with the others.
        remembered = frozenset().union(*map(structure.remembered, structure.ages))
        self.passing = {variables[number].name for number in structure.inner - remembered}
        keys = network.copy_keys
        self.keeps_moments = not keys >= self.passing
        # A key that is a parent is such a variable only at an event where it has no state.
        self.passing_keys = sorted(keys & self.passing)
        self._key_codes = [_code_reader(network.numbers[key]) for key in self.passing_keys]
        # Nor does it hold the inputs that a leaf which was not seen would be read with.
        self._leaves_with_inputs = {
            variable.name: _code_reader(number)
            for number, variable in enumerate(variables)
            if variable.inputs and number not in structure.inner
        }
        self.has_leaves_with_inputs = bool(self._leaves_with_inputs)
        self._log_likelihood_at = self.form.output_start
        self._widens = len(self.layouts) > 1
        self._forms = {layout.tag: layout.form for layout in self.layouts}
        self._read_marginal = {
            variables[target].name: Struct(
                f"={self.form.output_start + 8 * slab.offset}x{slab.axes[0].size}d"
            ).unpack_from
            for (target,), slab in plan.marginals.items()
        }
        self._stepped_on = {v: variables[v] for each in structure.families for v in each.steps_on}
        self._codes_end = CODES + 4 * len(variables)
        self._spare_codes = pack("i", ABSENT) * (plan.code_size - len(variables))
        self._new_variable = cache(lambda v: (variables[v].table_or_shares, self.prior(v)))
        self._pasts = Pasts(network.variables, structure.pasts) if structure.pasts else None
        self._nothing_derived = {name: None for name, _ in structure.pasts}
        self._mixtures: dict[str, tuple[Mixture, np.ndarray]] = {}
        self._stream = lru_cache(_STREAMS)(self._new_stream)

        # The usual event shows none of the hidden variables, and runs without their indicators.
        rare = {v for v in structure.usually_hidden if not variables[v].derive}
        self._rare = {variables[v].name for v in rare}
        patterns = tuple(
            ObservationPattern.NEVER if v in rare else s for v, s in enumerate(plan.patterns)
        )
        self._usual = Stream(
            self.form, network, replace(plan, patterns=patterns, biased=network.biased)
        )
        self._likelihoods = EventLikelihoods(self._usual.parameters)
        self.step = self._usual.step  # from `usual_codes`; it raises `Foreign` for another layout
        # Whether the usual event needs only its own values, and its user's last belief.
        self.is_plain = not (
            self._widens or self._pasts or self._likelihoods.always or self.keeps_moments
        ) and not (self._key_codes or self._leaves_with_inputs or keys or structure.waits)
        self._joints = lru_cache(_STREAMS)(self._new_joint_reader)

    def _new_joint_reader(self, names: tuple[str, ...]) -> JointReader:
        self.network.shape(names)
        return JointReader(self.form, [self.network.numbers[name] for name in names])

    def _new_stream(
        self, layout: Layout, soft: frozenset[int], targets: Targets, task: Task
    ) -> tuple[Stream, EventLikelihoods]:
        plan = replace(layout.plan, soft=soft, targets=targets, biased=self.network.biased)
        for slab in plan.marginals.values():
            plan.structure.check_size(slab.axes)
        stream = Stream(layout.form, self.network, plan, task)
        return stream, EventLikelihoods(stream.parameters)

    def likelihoods(self, layout: Layout, targets: Targets, task: Task) -> EventLikelihoods:
        """What makes the rows of evidence for a prepared stream that has no soft evidence."""
        return self._stream(layout, _NONE, targets, task)[1]

    def layout_texts(self) -> dict[int, str]:
        """What a `Catalogue` must keep for this filter's beliefs to be read by another."""
        return {layout.tag: layout.text for layout in self.layouts}

    def check_takes_over(self, tag: int) -> None:
        """Refuse to take over the beliefs of a layout, if any would be lost."""
        self.migrations.between(tag, self.layouts[-1])

    def sources(self, user: bytes, session: bytes, time: float) -> tuple[bytes, bytes]:
        """The beliefs that an event follows, given the last ones of its user and of its session."""
        if not self.has_sessions:
            return user, user
        return self.form.sources(user, session, time, self.network.session_gap)

    def try_usual(
        self,
        values: dict[str, Any],
        coded: Coded,
        time: float,
        user: bytes,
        session: bytes,
        copies: tuple[bytes, ...] = (),
    ) -> bytes:
        """The belief after the usual kind of event, by the shortest way. Any other gives none."""
        codes, others = coded
        if self._widens or not self._rare.isdisjoint(values) or (others and SOFT in codes):
            return b""
        past, likelihoods = b"", self._likelihoods
        if self._pasts:
            if any(belief and tag_of(belief) != self.form.tag for belief in (user, session)):
                return b""
            codes, others = codes[:], dict(others)
            past = self._derive(Moment(values, time, user, session), self.form, codes, others)
        evidence = likelihoods.row(codes, others) if others or likelihoods.always else b""
        try:
            return self._usual.step(
                codes.tobytes() + self._spare_codes, evidence, time, user, session, past, copies
            )
        except Foreign:
            return b""

    def is_usual(self, names: Iterable[str]) -> bool:
        """Whether values of these variables leave an event the usual kind."""
        return self._rare.isdisjoint(names)

    def usual_codes(self, codes: "array[int]") -> bytes:
        return codes.tobytes() + self._spare_codes

    @property
    def stands_in(self) -> bool:
        return self._usual.stands_in

    def steps(
        self,
        codes: np.ndarray,
        numbers: Mapping[int, np.ndarray],
        times: np.ndarray,
        follows: np.ndarray,
        beliefs: Sequence[bytes],
    ) -> tuple[list[bytes], np.ndarray]:
        """As `Stream.steps`, from usual events' codes (event, variable) and numbers by variable."""
        whole = np.full((len(codes), self.form.plan.code_size), ABSENT, np.int32)
        whole[:, : codes.shape[1]] = codes
        evidence = self._likelihoods.rows(whole, numbers)
        return self._usual.steps(whole, evidence, times, follows, beliefs)

    def run(self, moment: Moment, widest: bool = False) -> bytes:
        """The belief after any moment. It is an error if that is impossible."""
        if belief := self.attempt(moment, widest):
            return belief

        def possible(names: list[str]) -> bool:
            values = {name: value for name, value in moment.values.items() if name not in names}
            return bool(self.attempt(moment._replace(values=values)))

        raise ImpossibleEventError(impossible_problem(blame(self.network, moment.values, possible)))

    def run_branches(self, moment: Moment, coded: Coded | None = None) -> list[bytes]:
        """The belief after each branch. The main one is last, with the event's log-likelihood.

        The `coded` values of an event that is on time let it take the shortest way.
        """
        if moment.sides:
            beliefs = list(map(self.run, moment.branches()))
            output = np.array([self.form.output(belief) for belief in beliefs])
            join_branches(self.form.plan, output, np.arange(-len(beliefs), 0) == -1, False)
            beliefs[-1] = self.form.with_log_likelihood(beliefs[-1], output[-1, 0])
        else:
            values, time, user, session = moment[:4]
            usual = coded and self.try_usual(values, coded, time, user, session, moment.copies)
            beliefs = [usual or self.run(moment)]
        if moment.waited:
            total = self.log_likelihood_of(beliefs[-1]) + moment.waited
            beliefs[-1] = self.form.with_log_likelihood(beliefs[-1], total)
        return beliefs

    def is_possible(self, moment: Moment) -> bool:
        return all(map(self.attempt, moment.branches()))

    def attempt(self, moment: Moment, widest: bool = False) -> bytes:
        """The belief after a moment, which is empty if that is impossible."""
        stream, given = self.prepare(moment, self.form.plan.targets, "filter", widest)
        belief = stream.step(*given)
        if not belief or not (moment.told or moment.clock > moment.time):
            return belief
        active = active_at(moment.session) if moment.session else moment.time
        active = active if moment.told else max(active, moment.time)
        return with_times(belief, max(moment.time, moment.clock), active)

    def ask(self, moment: Moment, variables: tuple[int, ...], task: Task = "filter") -> np.ndarray:
        """The joint belief about some variables at a moment, or with "predict_only", before it."""
        if moment.sides and (moment.unseen or is_averaged(self.network.structure, variables)):
            return np.mean([self.ask(each, variables, task) for each in moment.branches()], axis=0)
        stream, given = self.prepare(moment, (variables,), task)
        return stream.ask(given)[1:].reshape(self.shape(variables))

    def shape(self, variables: tuple[int, ...]) -> list[int]:
        return [self.network.structure.families[variable].size for variable in variables]

    def prior(self, *variables: int) -> np.ndarray:
        """The joint belief about some variables before a user's first event."""
        return self.ask(Moment({}, 0.0, b"", b""), variables, "predict_only")

    def prepare(
        self, moment: Moment, targets: Targets, task: Task, widest: bool = False
    ) -> tuple[Stream, Input]:
        """A stream for the moment, in the narrowest layout that holds it, and its input."""
        sources = {id(belief): belief for belief in moment.sources}
        widest = widest or self.layouts[-1].tag in map(tag_of, filter(None, sources.values()))
        for layout in self.layouts[-1:] if widest else self.layouts:
            ours = {key: each and self.in_layout(each, layout) for key, each in sources.items()}
            if None in ours.values():
                continue
            user, session, *copies = (ours[id(belief)] or b"" for belief in moment.sources)
            moved = moment._replace(user=user, session=session, copies=tuple(copies))
            codes, others = self._encode(moment.values)
            codes += array("i", [ABSENT]) * (layout.plan.code_size - len(codes))
            past = self._derive(moved, layout.form, codes, others)
            soft = frozenset(number for number in others if codes[number] == SOFT)
            if moment.told and moment.unseen:
                hold_lasting(layout.plan, codes)
            elif moment.told:
                hold(self.network, layout.form, moved, codes)
            elif moment.aside and not moment.session:
                start_afresh(layout.plan, codes)
            elif moment.unseen:
                self._carry_stepped_on(moment, codes)
            always = (
                v
                for v, pattern in enumerate(layout.plan.patterns)
                if pattern == ObservationPattern.ALWAYS
            )
            if task == "predict_only":
                always = (v for v in always if self.network.structure.families[v].input)
            if all(codes[v] >= 0 for v in always):
                break
        stream, likelihoods = self._stream(layout, soft or _NONE, targets, task)
        evidence = (
            likelihoods.row(codes, others, moment.muted) if others or likelihoods.always else b""
        )
        evidence = likelihoods.relative(evidence) if task == "smooth_step" else evidence
        return stream, Input(
            codes.tobytes(), evidence, moved.time, user, session, past, moved.copies
        )

    def _carry_stepped_on(self, moment: Moment, codes: "array[int]") -> None:
        """An unseen event is taken to carry them, but for inputs that are known to be empty."""
        for number, variable in self._stepped_on.items():
            known = variable.is_input and (variable.past or variable.name in moment.values)
            if codes[number] < 0 and not known:
                codes[number] = SOFT

    def _derive(
        self, moment: Moment, form: BeliefFormat, codes: "array[int]", others: dict[int, Any]
    ) -> bytes:
        """Add what derives from the past, but for what the moment names; and return its past."""
        if not self._pasts:
            return b""
        sources = form.past(moment.user), form.past(moment.session)
        inputs_only = moment.told or moment.unseen
        return self._pasts.step(
            codes, others, moment.time, *sources, moment.values, inputs_only, not moment.told
        )

    def coded(self, moment: Moment) -> Coded:
        """A moment's values, with those that derive from its past."""
        layout, (user, session) = self._together(moment.user, moment.session)
        codes, others = self._encode(moment.values)
        self._derive(moment._replace(user=user, session=session), layout.form, codes, others)
        return codes, others

    def _bags_at(self, moment: Moment, inputs: Sequence[Variable]) -> Inputs:
        numbered = [(self.network.numbers[each.name], each) for each in inputs]
        return event_bags(numbered, *self.coded(moment))

    def table(self, moment: Moment, name: str) -> np.ndarray:
        """A modelled variable's table under a moment's inputs, with axes (*parents, row)."""
        variable = self.network[name]
        if variable.mixture:
            return self._of_mixture(moment, variable, 0)[1]
        table = table_of(variable, self.network.variables, partial(self._bags_at, moment))
        return table.reshape(*self.network.shape(variable.parents), -1)

    def predict(self, moment: Moment, name: str, top: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """A variable at an unseen moment: its `top` states, and their probabilities.

        With a `top` of 0 there are no states, and all the probabilities in order. A number has its
        mean and sd in their place.
        """
        variable, numbers = self.network[name], self.network.numbers
        if variable.mixture and top <= _FEW:
            return self._of_mixture(moment, variable, top)
        # What the time implies of a modelled variable is evidence, which only filtering heeds.
        heeds = any(not self.network[each].is_input for each in moment.values)
        asked = tuple(map(numbers.__getitem__, (name,) if variable.discrete else variable.parents))
        if variable.mixture:
            shares = self.table(moment, name)
        elif asked:
            shares = self.ask(moment, asked, "filter" if heeds else "predict_only")
        else:
            shares = np.ones(1)
        if not variable.discrete:
            table = self.table(moment, name)
            rows = table.reshape(1, -1, table.shape[-1])
            return np.empty(0, int), mean_and_sd(variable, rows, shares.reshape(1, -1))[:, 0]
        if not top:
            return np.empty(0, int), np.minimum(shares, 1.0)
        states = np.argsort(-shares, kind="stable")[:top]
        return states, np.minimum(shares[states], 1.0)

    def _of_mixture(
        self, moment: Moment, variable: Variable, top: int
    ) -> tuple[np.ndarray, np.ndarray]:
        if variable.name not in self._mixtures:
            mixture = Mixture.of(variable, self.network.variables)
            self._mixtures[variable.name] = mixture, np.zeros(mixture.size)
        mixture, scratch = self._mixtures[variable.name]
        given = self._bags_at(moment, mixture.inputs)
        states, found = mixture.most_probable(given, 1, top, scratch)
        return states[0], found[0]

    def in_layout(self, belief: bytes, layout: Layout) -> bytes | None:
        """The belief in one of our layouts, if that can hold it."""
        if tag_of(belief) == layout.tag:
            return belief
        return self.migrations.between(tag_of(belief), layout).apply(belief, self._new_variable)

    def own(self, belief: bytes) -> bytes:
        """The belief in the narrowest of our layouts that holds it."""
        if tag_of(belief) in self._forms:
            return belief
        return next(filter(None, (self.in_layout(belief, layout) for layout in self.layouts)))

    def owns(self, belief: bytes) -> bool:
        return tag_of(belief) in self._forms

    def bare(self, belief: bytes) -> bytes:
        """A belief in any layout, without its past."""
        tag = tag_of(belief)
        return (self._forms.get(tag) or self.migrations.layout(tag).form).bare(belief)

    def whole(self, belief: bytes) -> bytes:
        """A belief that may be bare, in one of our layouts, as any moment can follow it."""
        belief = self.own(belief)
        return self._forms[tag_of(belief)].whole(belief)

    def weighed(
        self, belief: bytes, variables: Sequence[int], likelihood: np.ndarray
    ) -> tuple[bytes, float]:
        """As `pooling.weighed`, for variables of one cluster of the widest layout."""
        layout, (belief,) = self._together(belief)
        clusters = layout.plan.clusters if self._widens else ()
        if sum(not {*each}.isdisjoint(variables) for each in clusters) > 1:
            layout = self.layouts[-1]
            belief = self.in_layout(belief, layout) or b""
        return pooling.weighed(layout.form, belief, variables, likelihood)

    def _together(self, *beliefs: bytes) -> tuple[Layout, list[bytes]]:
        """Some beliefs in the narrowest layout that holds them all."""
        own = [belief and self.own(belief) for belief in beliefs]
        narrow = all(tag_of(belief) == self.layouts[0].tag for belief in own if belief)
        layout = self.layouts[0 if narrow else -1]
        return layout, [(belief and self.in_layout(belief, layout)) or b"" for belief in own]

    def pool(self, belief: bytes, other: bytes, since: bytes = b"", scored: bool = False) -> bytes:
        """`belief`, with what `other` has learnt of the unchanging variables `since` a belief.

        If `scored`, the log-likelihood of its event is made to allow for that too.
        """
        layout, beliefs = self._together(belief, other, since)
        pooled, gain = pooling.pool(layout.form, beliefs[0], beliefs[1], beliefs[2], self.prior)
        log_likelihood = self.log_likelihood_of(pooled) + gain * scored
        return layout.form.with_log_likelihood(pooled, log_likelihood)

    def pool_paused(
        self, belief: bytes, other: bytes, since: bytes, lasts: str, per: str | None = None
    ) -> bytes:
        """`belief`, with what `other` has learnt of their common session or copy `since` one."""
        layout, (belief, other, since) = self._together(belief, other, since)
        lifetimes = [(each.lasts, each.per) for each in self.network.variables.values()]
        variables = [number for number, each in enumerate(lifetimes) if each == (lasts, per)]
        return pooling.pool_paused(layout.form, belief, other, since, variables)

    def attach_session(self, session: bytes, user: bytes) -> bytes:
        """The last belief of another person's session or copy, made fit to resume after `user`."""
        layout, beliefs = self._together(session, user)
        return pooling.attach_session(layout.form, *beliefs)

    def with_past(self, belief: bytes, other: bytes, over: Over) -> bytes:
        """`belief`, remembering what `other` does of the user or of the session."""
        if not (self._pasts and belief):
            return belief
        belief = self.own(belief)
        form = self._forms[tag_of(belief)]  # all our layouts end with the same past
        return stored_pasts.with_past(form, belief, other and self.own(other), over)

    def merge_pasts(
        self, belief: bytes, earlier: bytes, over: Over, events: int, began_first: bool = False
    ) -> bytes:
        """`belief`, whose past is of so many `events`, with that of `earlier` before them."""
        if not self._pasts:
            return belief
        layout, (belief, earlier) = self._together(belief, earlier)
        return stored_pasts.merged(layout.form, belief, earlier, over, events, began_first)

    def needs_moment(self, belief: bytes) -> bool:
        """Whether some question about this belief can only be answered from its moment."""
        soft = _SOFT_CODE in belief[CODES : self._codes_end]
        return self.keeps_moments or soft or self.lacks_key(belief) or bool(self.awaited(belief))

    def lacks_key(self, belief: bytes) -> bool:
        """Whether a belief's event had no state of a key that is a parent."""
        return bool(self._key_codes) and any(code(belief)[0] < 0 for code in self._key_codes)

    def awaited(self, belief: bytes) -> list[str]:
        """The leaves that depend on the inputs of a belief's event, which did not show them."""
        return [name for name, code in self._leaves_with_inputs.items() if code(belief)[0] < 0]

    def observed(self, belief: bytes) -> np.ndarray:
        """The state that the belief's event showed of each variable, or a negative number."""
        count = len(self.network.variables)
        return self._forms[tag_of(belief)].codes(belief)[:count] if belief else np.full(count, -1)

    def log_likelihood(self, snapshot: Snapshot) -> float:
        return self.log_likelihood_of(snapshot.belief) if snapshot.belief else 0.0

    def log_likelihood_of(self, belief: bytes) -> float:
        """ln P(the event that left a belief, given its user's earlier ones)."""
        return float_at(belief, self._log_likelihood_at)[0]

    @cached_property
    def stranger(self) -> LiveStranger:
        return LiveStranger(self.network)

    def surprise_at(
        self,
        moment: Moment,
        belief: bytes,
        coded: Coded | None = None,
        waits: Iterable[str] | None = None,
    ) -> float:
        """Of the event that left a belief. If it closed any `waits`, by default it closed all."""
        stranger = self.stranger
        if stranger.reads_past:
            coded = self.coded(moment)
        others = (coded or self._encode(moment.values))[1]
        found = stranger.log_likelihood(belief, others, not moment.user)
        if stranger.waits:
            closed = (stranger.waits if moment.waited else ()) if waits is None else waits
            found += sum(stranger.waits[name] for name in closed)
        return found - self.log_likelihood_of(belief)

    def marginal(self, snapshot: Snapshot, name: str) -> Sequence[float]:
        if snapshot.belief and name in self._read_marginal:
            found = self._read_marginal[name](snapshot.belief)
            if max(found) <= 1:  # migrating and pooling leave what they cannot fill as NaN
                return found
        return self.joint(snapshot, (name,)).tolist()

    def joint(self, snapshot: Snapshot, names: tuple[str, ...]) -> np.ndarray:
        """The joint probabilities under a belief that is in one of our layouts."""
        belief = snapshot.belief
        if len(names) == 1 and names[0] in self._read_marginal and belief:
            slab = self.form.plan.marginals[self.network.numbers[names[0]],]
            found = self.form.output(belief)[slab.span]
            if not np.isnan(found[0]):
                return np.minimum(found, 1.0)
        if belief and (held := self._joints(names).of(belief)) is not None:
            return held
        joint = np.zeros(self.network.shape(names))
        numbers, codes = [self.network.numbers[name] for name in names], self.observed(belief)
        unseen = tuple(number for number in numbers if codes[number] < 0)
        with self.lock:
            found = self._unseen(snapshot, unseen) if unseen else np.ones(())
        joint[tuple(slice(None) if n in unseen else codes[n] for n in numbers)] = found
        return np.minimum(joint, 1.0)

    def _unseen(self, snapshot: Snapshot, variables: tuple[int, ...]) -> np.ndarray:
        belief, moment = snapshot.belief, snapshot.moment
        if not belief:
            return self.prior(*variables)
        if moment is None or self.network.structure.carried.issuperset(variables):
            return self._held(belief, variables)
        if moment.pooled:
            return self.in_light_of(belief, variables, lambda wider: self.ask(moment, wider))
        return self.ask(moment, variables)

    def _held(self, belief: bytes, variables: tuple[int, ...]) -> np.ndarray:
        moment = Moment(self._nothing_derived, time_of(belief), belief, belief, told=True)
        return self.ask(moment, variables)

    def in_light_of(
        self,
        belief: bytes,
        variables: tuple[int, ...],
        ask: Callable[[tuple[int, ...]], np.ndarray],
    ) -> np.ndarray:
        """What `ask` says of some variables, given all that `belief` knows of unchanging ones."""
        structure = self.network.structure
        near = structure.with_ancestors(variables)
        groups = [group for group in self.layouts[-1].plan.groups if near.intersection(group)]
        unchanging = tuple(v for group in groups for v in group if v in structure.lifelong)
        if not unchanging:
            return ask(variables)
        wider = (*(v for v in variables if v not in unchanging), *unchanging)
        joint = pooling.reweighted(ask(wider), self._held(belief, unchanging))
        return np.einsum(joint, range(len(wider)), [wider.index(v) for v in variables])
