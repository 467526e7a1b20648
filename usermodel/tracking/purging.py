"""Dropping what a user's beliefs hold of variables that the network does not know."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from usermodel.engine import Moment, tag_of
from usermodel.tracking import revisions
from usermodel.tracking.event_filter import EventFilter
from usermodel.tracking.stores.protocol import ASIDE, COPY, HISTORY, SESSION, SESSION_COPY
from usermodel.tracking.stores.records import Parts, Records, Staged
from usermodel.tracking.user_state import NONE_NAMED, Branch, Named, UserState

Convert = Callable[[bytes], bytes]


def purge(records: Records, live: EventFilter, users: Iterable[str]) -> int:
    """How many of these users held such beliefs."""
    staged, unknown = Staged(records), dict[int, bool]()

    def holds_unknown(belief: bytes) -> bool:
        if (tag := tag_of(belief)) not in unknown:
            held = live.migrations.placeholders(tag, {})
            unknown[tag] = any(each.name not in live.network for each in held)
        return unknown[tag]

    for user in users:
        converted: dict[int, tuple[bytes, bytes]] = {}  # by identity, which moments rely on

        def convert(belief: bytes, converted: dict[int, tuple[bytes, bytes]] = converted) -> bytes:
            if id(belief) not in converted and belief and holds_unknown(belief):
                converted[id(belief)] = belief, live.own(belief)
            return converted.get(id(belief), (belief, belief))[1]

        if state := records.get(user):
            new, parts = _state(live, state, convert), _parts(records, live, user, convert)
            if converted:
                staged.commit({user: new}, parts)
    staged.flush()
    return len(staged.states)


def _moment(live: EventFilter, convert: Convert, moment: Moment) -> Moment:
    def bare(sources: tuple[bytes, ...]) -> tuple[bytes, ...]:
        return tuple(
            b and (convert(b) if b is moment.user else live.bare(convert(b))) for b in sources
        )

    moment = live.readable(moment)
    return moment._replace(
        user=convert(moment.user),
        session=convert(moment.session),
        copies=bare(moment.copies),
        sides=tuple(side._replace(copies=bare(side.copies)) for side in moment.sides),
    )


def _state(live: EventFilter, state: UserState, convert: Convert) -> UserState:
    def branch(old: Branch) -> Branch:
        return Branch(tuple(c for c in old.copies if c.key in live.keys), convert(old.belief))

    main, named = branch(Branch(state.named.copies, state.belief)), NONE_NAMED
    if live.keys:
        revision = state.named.revision and revisions.revise(b"", {})
        named = Named(
            main.copies, tuple(map(branch, state.named.sides)), state.named.paused, revision
        )
    waiting = state.waiting
    return replace(
        state,
        belief=main.belief,
        moment=state.moment and _moment(live, convert, state.moment),
        told=tuple(each for each in state.told if each[0] in live.network),
        named=named,
        waiting=waiting and waiting._replace(branches=tuple(map(branch, waiting.branches))),
    )


def _parts(records: Records, live: EventFilter, user: str, convert: Convert) -> Parts:
    parts: Parts = {}
    changes = {SESSION: convert, ASIDE: convert, HISTORY: partial(_moment, live, convert)}
    for kind, change in changes.items():
        parts[user, kind] = {name: change(each) for name, each in records.parts(user, kind).items()}  # type: ignore[operator]
    for kind in (COPY, SESSION_COPY):
        parts[user, kind] = {}
        for address, record in records.parts(user, kind).items():
            own = {name: live.bare(convert(belief)) for name, belief in record.items()}
            parts[user, kind][address] = own if address.partition(":")[0] in live.keys else None
    return parts
