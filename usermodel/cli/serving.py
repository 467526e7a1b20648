"""The commands that serve a tracker, and look after its store."""

import sys
from typing import Annotated

from typer import Argument, Option

import usermodel as um
from usermodel.cli import options as opt
from usermodel.cli.arguments import Given, log_keys, network_of
from usermodel.cli.options import with_groups

_STORE = "An SQLite file, or a postgresql:// URL."
Store = Annotated[str, Option(envvar="USERMODEL_STORE", help=_STORE)]


@with_groups
def serve(
    network: opt.NetworkName,
    store: Store = "beliefs.db",
    host: Annotated[str, Option(help="Any address but loopback needs a token.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535)] = 8000,
    workers: Annotated[int, Option(help="Processes.")] = 1,
    history: Annotated[int, Option(help="Events kept a user, for why and hindsight.")] = 0,
    token: Annotated[
        str | None, Option(envvar="USERMODEL_TOKEN", help="The secret that allows everything.")
    ] = None,
    write_key: Annotated[
        str | None, Option(envvar="USERMODEL_WRITE_KEY", help="One that only sends events.")
    ] = None,
    drop_changed: Annotated[
        bool, Option("--drop-changed", help="Start afresh any variable whose states have changed.")
    ] = False,
    *,
    reading: Given,
) -> None:
    """Take events and answer questions over HTTP."""
    from usermodel.server.running import serve as run
    from usermodel.server.settings import Settings

    keys = log_keys(reading)
    run(
        Settings(network, store, host, port, workers, history, drop_changed, token, write_key, keys)
    )


def copy_store(
    source: Annotated[str, Argument(help=_STORE)],
    target: Annotated[str, Argument(help="The same.")],
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace users of whom the target holds other beliefs.")
    ] = False,
) -> None:
    """Copy everyone's beliefs from one store to another."""
    print(f"Copied {um.copy_store(source, target, overwrite=overwrite):,} users.", file=sys.stderr)


def warm() -> None:
    """Compile the kernels now, as when building an image, so that no later process waits."""
    from usermodel.warming import warm

    if (folder := warm()) is None:
        raise um.UserModelError("No folder for the kernels can be written. Set NUMBA_CACHE_DIR.")
    print(f"The kernels are in {folder}.", file=sys.stderr)


def _tracker(network: str, store: str) -> "um.Tracker":
    from usermodel.tracking.stores.copying import check_exists

    check_exists(store)
    return um.Tracker(network_of(network, {}), store)


def expire(
    network: opt.NetworkName,
    store: Store = "beliefs.db",
    idle: Annotated[str | None, Option(help="An age such as 90d. Default: no user goes.")] = None,
    now: Annotated[str | None, Option(help="The time to count back from.")] = None,
) -> None:
    """Remove ended sessions, and users who have long been idle."""
    with _tracker(network, store) as tracker:
        users, sessions = tracker.expire(idle, now=now)
    print(f"Removed {users:,} users, and {sessions:,} sessions of others.", file=sys.stderr)


def purge(network: opt.NetworkName, store: Store = "beliefs.db") -> None:
    """Drop the stored beliefs about every variable that a network does not have."""
    with _tracker(network, store) as tracker:
        print(f"Purged {tracker.purge():,} users.", file=sys.stderr)
