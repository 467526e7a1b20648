"""One person's records as text, from which any tracker can restore them exactly."""

import json
import zlib
from base64 import b64decode, b64encode
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from usermodel.engine import Migrations, tag_of
from usermodel.errors import StoreError, UserModelError
from usermodel.tracking import identity, layouts, revisions
from usermodel.tracking.ids import user_of
from usermodel.tracking.layouts import Layouts
from usermodel.tracking.stores import packing
from usermodel.tracking.stores.memory import Memory
from usermodel.tracking.stores.packed import unpacked
from usermodel.tracking.stores.protocol import ALIAS, JOINED, LAYOUT, PARTS, SHARED, STATE
from usermodel.tracking.stores.records import Parts, Records, Staged
from usermodel.tracking.user_state import UserState

FORMAT = 2
_MOST_BYTES = 2**28


class Archive(NamedTuple):
    user: str
    state: UserState
    parts: Parts
    layouts: dict[str, dict[str, Any]]


def as_text(records: Records, user: str, state: UserState) -> str:
    # A revision is random, and of no use in another process.
    state = replace(state, named=state.named._replace(revision=state.named.revision and b"1"))
    held = [(STATE, "", state)]
    held += [(kind, *each) for kind in PARTS for each in sorted(records.parts(user, kind).items())]
    packed = [(kind, name, packing.pack(user, kind, record)) for kind, name, record in held]
    beliefs: list[bytes] = []
    for kind, _, record in packed:
        packing.unpack(user, kind, record, lambda belief, bare=False: beliefs.append(belief))
    tags = sorted({str(tag_of(belief)) for belief in beliefs if belief})
    found = {tag: records.part(SHARED, LAYOUT, tag) for tag in tags}
    data = {
        "format": FORMAT,
        "layouts": {tag: [each["text"], each.get("priors", {})] for tag, each in found.items()},
        "records": [(kind, name, record.hex()) for kind, name, record in packed],
    }
    return b64encode(zlib.compress(json.dumps(data).encode())).decode()


def read(exported: Any) -> Archive:
    """What `export` gave, checked as a store's records are."""
    if not (isinstance(exported, Mapping) and exported.keys() >= {"user", "archive"}):
        raise UserModelError('restore takes what export gave, with its "user" and its "archive".')
    try:
        text = zlib.decompressobj().decompress(b64decode(exported["archive"]), _MOST_BYTES)
        data = json.loads(text)
        if data["format"] > FORMAT:
            raise UserModelError("This export is from a later release. Upgrade usermodel.")
        return _unpacked(user_of(exported["user"]), data)
    except (*packing.DAMAGE, KeyError, zlib.error) as error:
        if type(error) is UserModelError:
            raise
    raise UserModelError(
        'The export is damaged, or its "user" has been changed. Restore it as it was exported, and '
        "then rename the user."
    )


def _unpacked(user: str, data: dict[str, Any]) -> Archive:
    found = {
        str(int(tag)): {"turn": layouts.UNADOPTED, "retired": False, "text": text, "priors": priors}
        for tag, (text, priors) in data["layouts"].items()
    }
    (catalogue := Memory()).commit({}, {(SHARED, LAYOUT): dict(found)})
    migrations = Migrations(Layouts(catalogue))
    for tag, each in found.items():
        migrations.placeholders(int(tag), each["priors"])
    parts: Parts = {(user, kind): {} for kind in (STATE, *PARTS) if kind != JOINED}
    for kind, name, record in data["records"]:
        parts[user, kind][str(name)] = unpacked(user, kind, bytes.fromhex(record), migrations.check)
    state = parts.pop((user, STATE))[""]
    state.named = state.named._replace(revision=state.named.revision and revisions.revise(b"", {}))
    return Archive(user, state, parts, found)


def restore(records: Records, archive: Archive, overwrite: bool) -> None:
    """An id that had joined the user joins again, unless it is now in use."""
    staged, (user, state, parts, _) = Staged(records), archive
    if not overwrite and (staged.get(user) or identity.joins_of(staged, user)):
        raise StoreError(
            "This user is already held. Pass overwrite=True to put the export in their place."
        )
    identity.erase(staged, user)
    free = {
        alias: since
        for alias, since in parts[user, ALIAS].items()
        if alias != user and not (staged.get(alias) or identity.joins_of(staged, alias))
    }
    joined = {(user_of(alias), JOINED): {"": [(since, user)]} for alias, since in free.items()}
    staged.commit({user: state}, parts | joined | {(user, ALIAS): free})
    staged.flush()
