"""The names that logs and events usually give to the user, the session, the time and so on."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache

from usermodel.errors import quote
from usermodel.model.names import loosen, words_of
from usermodel.model.schema import NO_COLUMN, LogKeys

KEYS = ("user", "session", "time")
FLAG = r"(?i)^\s*(true|false|yes|no|y|n)\s*$"  # a value that is no key, whatever its column's name

PEOPLE = (
    "user|usr|customer|cust|visitor|person|player|student|learner|pupil|member|subscriber|patient|"
    "participant|respondent|actor|employee|viewer|listener|shopper|buyer|guest|subject|subj|driver|"
    "usuario|utilisateur|utente|benutzer|nutzer|gebruiker|kunde|cliente"
)
_VISITS = "session|sess|visit|conversation|dialogue|dialog|sitzung|sesion|sessione"
_ID = "(id|uuid|guid|key|hash|token|code|no|nr|num|number|identifier)"
_MOMENTS = (
    "event|action|activity|hit|click|log|logged|request|visit|client|clientevent|server|device|"
    "local|utc|unix|epoch|start|created?|creation|occurred|recorded|transaction|interaction"
)
_UNIT = "(utc|gmt|local|iso|unix|epoch|s|sec|seconds|ms|millis|us|usec|micros|ns)?"

# Patterns for whole names without their case or punctuation, best first.
_USUAL = {
    "user": (
        "user",
        f"user{_ID}|uid|idofuser|iduser",
        "distinctid",
        f"({PEOPLE}){_ID}|id({PEOPLE})",
        f"{PEOPLE}|userlogin|login",
        f"({PEOPLE})((full|screen|display)?name|email|mbox)",
        f".*({PEOPLE})(id|uuid|guid)",
        f"(account|profile|client|contact){_ID}|account|client",
        "(anonymous|anon|userpseudo|pseudo|amplitude|device|cookie|install|installation)id",
        "email|emailaddress|mbox|mboxsha1sum|actoropenid|actoraccountname|caseconceptname|caseid",
    ),
    "session": (
        "session",
        f"({_VISITS}){_ID}?|id({_VISITS})|sid",
        f".*({_VISITS})(id|uuid|guid)",
        "(match|trip|episode|sequence|registration)(id|uuid)?|.*session(idx|index|number)",
    ),
    "time": (
        "time",
        f"(event)?(timestamp|time|datetime|ts|tstamp){_UNIT}|timetimestamp",
        f"({_MOMENTS})(timestamp|time|datetime|ts|tstamp){_UNIT}|time(created|ofevent)|epoch",
        f"(created|occurred|happened|logged|recorded|sent|received|inserted|event)(at|on){_UNIT}",
        f".*(timestamp|tstamp|datetime){_UNIT}|created|when|zeit|zeitstempel|horodatage|fechahora",
        f"({_MOMENTS})?date|datum|fecha",
    ),
    "id": ("insertid", "messageid", "event(id|uuid)"),
    "goal": ("goal", "intent", "label", "task", "target"),
    "class": ("category|class|topic", ".*(category|class|topic|intent|label)(name|text)?"),
    "kind": (
        ".*(category|channel|class|country|department|kind|language|locale|platform|priority|"
        "sentiment|split|status|topic|type)",
    ),
    "action": ("action", "event", "eventname", "eventtype", "activity", "command", "verb"),
}


@lru_cache(4096)
def _rank(key: str, column: str) -> tuple[int, int] | None:
    """How usual a name is for the key, and then how deeply it is nested; None if it is not."""
    parts = ["".join(words_of(part)) for part in column[-200:].split(".")]
    forms = ("".join(parts), parts[-1], "".join(parts[-2:]))
    for rank, pattern in enumerate(_USUAL[key]):
        if any(re.fullmatch(pattern, form) for form in forms):
            return rank, len(parts)
    return None


def usual(key: str, columns: Iterable[str]) -> list[str]:
    """The columns whose name, or its last one or two dotted parts, is usual for the key.

    The likeliest comes first.
    """
    ranks = {column: rank for column in columns if (rank := _rank(key, column))}
    return sorted(ranks, key=ranks.__getitem__)


def lookalikes(
    given: Iterable[object], keys: LogKeys, read: Collection[str] = ()
) -> dict[str, list[str]]:
    """For each of user, session and time that is lacking, the unread names that are usual for it.

    `given` are a log's columns or an event's keys, and `read` are the variables' columns. A key
    that `log:` sets to `none` is not lacking. The likeliest name comes first.
    """
    wanted = {"user": keys.users, "session": (keys.session,), "time": (keys.time,)}
    names = {str(name): loosen(str(name)) for name in given}
    taken = set(map(loosen, (*read, *keys.users, keys.session, keys.time, keys.id or "")))
    unread = [name for name, loose in names.items() if loose not in taken]
    unread = [name for name in unread if names[name].partition(":")[0] not in map(loosen, read)]
    return {
        key: found
        for key, own in wanted.items()
        if own != (NO_COLUMN,) and set(map(loosen, own)).isdisjoint(names.values())
        if (found := usual(key, unread))
    }


def lookalike_problem(key: str, name: str) -> str:
    """What to tell someone whose log or event has this unread name."""
    return (
        f"{quote(name)} looks like the {key}, but is not read. Set `{key}` to {quote(name)} under "
        f"`log:`, with `with_log` or as --{key}; or set it to {NO_COLUMN} if there is no {key}."
    )
