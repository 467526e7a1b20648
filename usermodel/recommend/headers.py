"""Which columns of a table hold the user, the item, the rating or count, and the time."""

from collections.abc import Collection, Iterable, Mapping
from copy import copy
from difflib import get_close_matches

from usermodel.errors import LogError, UserModelError, check_choice, listing, quote, suggest
from usermodel.events.files.chunk import Reading
from usermodel.events.log import Log, Table
from usermodel.model.names import loosen, words_of
from usermodel.model.schema import LogKeys


def _with_ids(words: str) -> list[str]:
    return [word + end for word in words.split() for end in ("id", "")]


_USUAL = {  # with no spaces or signs
    "user": [*_with_ids("user customer visitor reviewer member"), "uid"],
    "item": [
        *_with_ids("item movie product artist track song book article"),
        "iid",
        "asin",
        "isbn",
    ],
    "rating": ["bookrating"],
    "count": ["count", "plays", "playcount", "listens", "purchases", "quantity", "clicks"],
    "timestamp": [],
}
ROLES = tuple(_USUAL)
ROW_NUMBERS = ("(col", "Unnamed", "__index_level_")  # how the name of a saved index begins
_LIKE_RATING = ("ratings", "stars", "score")


def checked(columns: Mapping[str, str] | None) -> dict[str, str]:
    if not isinstance(columns := {} if columns is None else columns, Mapping):
        raise UserModelError('columns maps roles to headers, as in {"user": "customer"}.')
    for role in columns:
        check_choice("a key of columns", role, ROLES)
    if len(set(named := list(map(str, columns.values())))) < len(named):
        raise UserModelError("columns gives two roles to one column.")
    return dict(zip(columns, named, strict=True))


def read_table(source: Table | Log, named: Mapping[str, str]) -> Log:
    usual = [word + end for word in ("user", "item") for end in ("id", "_id")]
    return Log.of(source, Reading(LogKeys(), (*ROLES, *usual, *named.values())))


def _header(log: Log, role: str, named: Mapping[str, str], taken: Iterable[str]) -> str | None:
    """A role's column: as it is `named`, or by its own or a usual name."""
    if role in named and (column := log.find(named[role])):
        return column
    taken = set(map(loosen, taken))
    free = [column for column in log.columns if loosen(column) not in taken]
    if (own := log.find(role)) in free or (own and role != "count" and own not in named.values()):
        return own
    like = [column for column in free if "".join(words_of(column)) in _USUAL[role]]
    if len(like := _ids_among(like) or like) > 1:
        raise LogError(
            f"{log.name}: {listing(like)} could each be the {role}. Name one in `columns`."
        )
    return like[0] if like else None


def headers_of(log: Log, named: Mapping[str, str], contexts: Collection[str]) -> dict[str, str]:
    """The column of each role that has one. Beside ratings, a count is a column like any other."""
    found: dict[str, str] = {}
    taken = [*contexts, *named.values()]
    for role in ROLES:
        if (role != "count" or "rating" not in found) and (
            column := _header(log, role, named, taken)
        ):
            found[role] = column
    return found


def _lacking(log: Log, role: str, named: Mapping[str, str]) -> LogError:
    return LogError(
        f"{log.name} has no column {quote(name := named.get(role, role))}. "
        f"{suggest(name, log.columns)} To use another, name it in `columns`."
    )


def _ids_among(columns: list[str]) -> list[str]:
    return [column for column in columns if loosen(column).endswith("id")]


def open_table(
    source: Table | Log,
    needs: Collection[str] = ROLES[:2],
    named: Mapping[str, str] = {},
    contexts: Collection[str] = (),
) -> Log:
    """The table, with each role's column under the role's name."""
    log = read_table(source, named)
    return _by_roles(log, headers_of(log, named, contexts), needs, named)


def _by_roles(
    log: Log, found: Mapping[str, str], needs: Collection[str], named: Mapping[str, str]
) -> Log:
    for role in needs:
        if role not in found:
            raise _lacking(log, role, named)
    return log.renamed({column: role for role, column in found.items()})


def open_to_fit(
    source: Table | Log, named: Mapping[str, str], contexts: Collection[str]
) -> tuple[Log, dict[str, str]]:
    """The opened table, and the headers that later ones may have too."""
    log = read_table(source, named)
    for name in named.values():
        if not log.find(name):
            raise LogError(f"{log.name} has no column {quote(name)}. {suggest(name, log.columns)}")
    found = headers_of(log, named, contexts)
    return _by_roles(log, found, ROLES[:2], named), found


def open_sides(
    users: Table | None, items: Table | None, named: Mapping[str, str]
) -> dict[int, Log]:
    """The tables of attributes that are given, by the place of their id."""
    sides = {}
    for owner, (role, table) in enumerate(zip(ROLES, (users, items), strict=False)):
        if table is not None:
            log = copy(read_table(table, named))
            log.name = log.name if log.files else f"the table of {role}s"
            if not (column := _header(log, role, named, ()) or log.find("id")):
                raise _lacking(log, role, named)
            others = {c: f"{role} {c}" for c in log.columns if loosen(c) in ROLES}
            sides[owner] = log.renamed(others | {column: role})
    return sides


def others_of(log: Log, contexts: Collection[str] = ()) -> list[str]:
    """The columns of an opened table that have no role."""
    is_rated = "rating" in log.columns
    return [
        column
        for column in log.columns
        if column not in ROLES or (column == "count" and (is_rated or column in contexts))
        if not column.startswith(ROW_NUMBERS)
    ]


def refuse_likely_ratings(log: Log) -> None:
    if "rating" not in log.columns and (
        near := [c for c in log.columns if loosen(c) in _LIKE_RATING]
    ):
        raise LogError(
            f"{log.name}: {quote(near[0])} could be the rating or a context. "
            "Name it in `columns`, or name the contexts in `context`."
        )


def refuse_misspelt(log: Log, contexts: Collection[str]) -> None:
    """A context may be left out, but not beside an unknown column of nearly its name."""
    known = set(map(loosen, contexts))
    strays = {loosen(each): each for each in others_of(log) if loosen(each) not in known}
    for name in (name for name in contexts if not log.find(name)):
        for near in get_close_matches(loosen(name), strays, 1, 0.8):
            raise LogError(
                f"{log.name} has no column {quote(name)}, but has {quote(strays[near])}. "
                "Rename that, or drop it."
            )
