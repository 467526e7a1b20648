"""Ids that have joined an account. Such an id holds no beliefs, and stands for the account."""

from math import inf

from usermodel.tracking import merging
from usermodel.tracking.stores.protocol import ALIAS, JOINED
from usermodel.tracking.stores.records import Parts, Records, Staged
from usermodel.tracking.user_state import NOBODY, UserState
from usermodel.tracking.versions import Versions

Joins = list[tuple[float, str]]  # since when an id has stood for each account, in order
_MOST_JOINS = 16  # that are remembered of a shared device


def joins_of(records: Records, user: str) -> Joins:
    return [(float(since), str(name)) for since, name in records.part(user, JOINED, "") or ()]


def account_at(joins: Joins, time: float | None) -> str:
    """The account last joined by then; or the first, for any earlier time."""
    earlier = [name for since, name in joins if time is None or since <= time]
    return earlier[-1] if earlier else joins[0][1]


def account_of(records: Records, user: str, time: float | None = None) -> str:
    joins = [] if records.get(user) else joins_of(records, user)
    return account_at(joins, time) if joins else user


def join(
    staged: Staged, versions: Versions, old: str, new: str, time: float | None, keeps: int
) -> None:
    """Have `old` stand for `new` from a time on, or with none from now on, whatever came before.

    What is held on `old` moves over. If `old` already stood for another account, as a shared device
    does, that account stays as it is.
    """
    if old == new:
        return
    if (account := account_of(staged, new)) == old:  # the join of the two is turned round
        unlink(staged, account := new)
    joins = joins_of(staged, old)
    if joins and account_at(joins, time) == account:
        return
    parts: Parts = {(account, ALIAS): {}}
    if state := staged.get(old):
        aliases = staged.parts(account, ALIAS) | staged.parts(old, ALIAS)
        live = versions.live_for_both(state, staged.get(account) or NOBODY)
        merging.rename(staged, live, old, account, keeps)
        parts[account, ALIAS] = aliases
        for alias in aliases:
            had = joins_of(staged, alias)
            if any(name == old for _, name in had):
                parts[alias, JOINED] = {"": [(t, account if n == old else n) for t, n in had]}
    since, joins = (-inf, []) if time is None else (time, joins)
    joins = [*joins, (since, account)]
    parts[old, JOINED] = {"": sorted(joins, key=lambda each: each[0])[-_MOST_JOINS:]}
    parts[account, ALIAS][old] = since
    staged.commit({} if staged.get(account) else {account: UserState()}, parts)


def unlink(records: Records, user: str) -> None:
    """Have an id stand for no account."""
    if joins := joins_of(records, user):
        parts: Parts = {(account, ALIAS): {user: None} for _, account in joins}
        records.commit({}, parts, [user])


def erase(staged: Staged, user: str) -> None:
    """Erase an id with all that is held under it, and the ids that stand for it."""
    for alias in staged.parts(user, ALIAS):
        if any(account == user for _, account in joins_of(staged, alias)):
            unlink(staged, alias)
    unlink(staged, user)
    staged.commit({}, {}, [user])
