"""Copying beliefs from one store to another, as bytes, whatever network they are of."""

import json
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from threading import RLock

from usermodel.errors import StoreError, quote
from usermodel.tracking.layouts import UNADOPTED
from usermodel.tracking.stores import packing
from usermodel.tracking.stores.opening import StoreSource, is_url, open_store
from usermodel.tracking.stores.protocol import (
    ALIAS,
    JOINED,
    LAYOUT,
    PARTS,
    SHARED,
    STATE,
    Store,
    Transaction,
    Write,
)

_CHUNK = 500  # users in a transaction


def copy_store(source: StoreSource, target: StoreSource, *, overwrite: bool = False) -> int:
    """Copy everyone from one store to another. A copy that was cut short can be run again.

    Each user is copied whole. Events that reach the source after that are not.

    Parameters
    ----------
    source
        An SQLite file, a postgresql:// URL, or a store of your own.
    target
        The same. It may hold other users.
    overwrite
        Whether a user of whom the target holds something else is replaced. Otherwise the copy is
        refused before anyone is written.

    Returns
    -------
    int
        How many users the source holds.

    Raises
    ------
    StoreError
        If a store cannot be opened, or both hold a user and they differ.

    Examples
    --------
    >>> with um.Tracker(um.load("assistant"), store="old.db") as tracker:
    ...     belief = tracker.observe("ann", {"action": "preview"})
    >>> um.copy_store("old.db", "new.db")
    1
    """
    check_exists(source)
    with (
        closing(open_store(source, RLock())) as old,
        closing(open_store(target, RLock())) as new,
    ):
        if not overwrite and any(True for _ in new.users()):
            for users, records in _chunks(old.store):
                new.store.transact(users, partial(_refuse_other, users, records))
        _copy_layouts(old.store, new.store)
        count = 0
        for users, records in _chunks(old.store):
            new.store.transact(users, partial(_put, users, records, overwrite))
            count += sum(kind == STATE for _, kind, _, _ in records)
        _copy_layouts(old.store, new.store)  # any that came meanwhile
        return count


def check_exists(source: StoreSource) -> None:
    """Refuse a path at which opening would make an empty store."""
    is_file = isinstance(source, Path) or (isinstance(source, str) and not is_url(source))
    if is_file and "://" not in str(source) and not Path(str(source)).expanduser().exists():
        raise StoreError("There is no store at the path that was given. Check its spelling.")


def _records_of(transaction: Transaction, user: str) -> list[Write]:
    state = transaction.read(user, STATE, "")
    found: list[Write] = [] if state is None else [(user, STATE, "", state)]
    return found + [
        (user, kind, name, record)
        for kind in (PARTS if found else [JOINED])
        for name, record in sorted(transaction.read_all(user, kind).items())
    ]


def _chunks(store: Store) -> Iterator[tuple[list[str], list[Write]]]:
    """Some users and the ids that stand for them, with all their records."""

    def read(users: Sequence[str], transaction: Transaction) -> list[Write]:
        records = [record for user in users for record in _records_of(transaction, user)]
        aliases = {name for _, kind, name, _ in records if kind == ALIAS}
        joined = ((alias, transaction.read(alias, JOINED, "")) for alias in sorted(aliases))
        return records + [(alias, JOINED, "", record) for alias, record in joined if record]

    everyone = iter(store.users())
    while users := list(islice(everyone, _CHUNK)):
        if records := store.transact(users, partial(read, users)):
            yield list(dict.fromkeys(user for user, *_ in records)), records


def _refuse_other(users: list[str], records: list[Write], transaction: Transaction) -> None:
    expected: dict[str, list[Write]] = {}
    for record in records:
        expected.setdefault(record[0], []).append(record)
    for user in users:
        if _records_of(transaction, user) not in ([], expected[user]):
            raise StoreError(
                f"The target already holds other beliefs about {quote(user)}. Copy to an empty "
                "store, or pass overwrite=True to replace such users."
            )


def _put(users: list[str], records: list[Write], overwrite: bool, transaction: Transaction) -> None:
    if not overwrite:
        _refuse_other(users, records, transaction)
    transaction.write(users, records)


def _copy_layouts(source: Store, target: Store) -> None:
    """The target's latest layout, if it has one, stays its latest."""
    found = source.transact((), lambda transaction: transaction.read_all(SHARED, LAYOUT))

    def add(transaction: Transaction) -> None:
        known, records = transaction.read_all(SHARED, LAYOUT), list[Write]()
        for tag in found.keys() - known.keys():
            layout = json.loads(packing.unsealed(found[tag], SHARED))
            layout |= {"turn": UNADOPTED} if known else {}
            records.append((SHARED, LAYOUT, tag, packing.pack(SHARED, LAYOUT, layout)))
        transaction.write((), records)

    target.transact([SHARED], add)
