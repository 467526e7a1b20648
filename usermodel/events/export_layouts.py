"""Where the exports of well-known tools keep their keys. Columns are named as the tools do."""

from collections.abc import Iterable
from typing import NamedTuple

from usermodel.model.names import loosen


class FinerId(NamedTuple):
    """An id that tells apart people who have the same value of the user's column `coarse`.

    It is the `sources` joined by spaces, or the group `id` that `pattern` finds there. A network
    asks for it by its `name`.
    """

    name: str
    coarse: str
    sources: tuple[str, ...]
    pattern: str = "(?P<id>.+)"


class Layout(NamedTuple):
    """A log with all the `marks` has this layout. Other fields list columns, best first.

    The `user` columns are fallbacks for one another. `private` columns are about people, and
    those that start with one of the `echoes` only repeat the action. In any column, a value that
    matches `naming` holds someone's name.
    """

    name: str
    marks: tuple[str, ...]
    user: tuple[str, ...]
    time: tuple[str, ...]
    action: tuple[str, ...]
    session: tuple[str, ...] = ()
    id: tuple[str, ...] = ()
    private: tuple[str, ...] = ()
    echoes: tuple[str, ...] = ()
    naming: str | None = None
    finer_id: FinerId | None = None
    year_last: bool = False  # in dates such as 20/03/25


def _xapi(prefix: str) -> Layout:
    """The layout of statements whose fields all start with the `prefix`."""

    def fields(*names: str) -> tuple[str, ...]:
        return tuple(prefix + name for name in names)

    account = f"{prefix}actor.account"
    return Layout(
        "xAPI",
        marks=fields("verb.id"),
        user=fields(
            "actor.mbox", "actor.mbox_sha1sum", "actor.openid", "actor.account.name", "actor.name"
        ),
        time=fields("timestamp", "stored"),
        action=fields("verb.id"),
        session=fields("context.registration"),
        id=fields("id"),
        private=fields(
            "actor", "authority", "context.instructor", "context.team", "object.account"
        ),
        echoes=fields("verb.display"),
        finer_id=FinerId(account, f"{account}.name", (f"{account}.homePage", f"{account}.name")),
    )


_MOODLE_ID = FinerId(
    "Description.user id",
    "User full name",
    ("Description",),
    r"^The user with (?:the )?id '(?P<id>\d+)'",
)
LAYOUTS = (
    Layout(
        "Segment",
        marks=("anonymousId", "messageId"),
        user=("userId", "anonymousId"),
        time=("timestamp", "originalTimestamp", "receivedAt", "sentAt"),
        action=("event", "type"),
        session=("context.sessionId",),
        id=("messageId",),
    ),
    Layout(
        "Segment's warehouse tables",
        marks=("anonymous_id", "received_at"),
        user=("user_id", "anonymous_id"),
        time=("timestamp", "original_timestamp", "received_at"),
        action=("event",),
        id=("id",),
    ),
    Layout(
        "Amplitude",  # its `event_id` is a counter on each device
        marks=("amplitude_id", "event_type"),
        user=("amplitude_id", "user_id", "device_id"),
        time=("event_time", "client_event_time", "server_upload_time"),
        action=("event_type",),
        session=("session_id",),
        id=("$insert_id", "_insert_id", "uuid"),
    ),
    Layout(
        "Mixpanel",
        marks=("properties.distinct_id", "properties.time"),
        user=("properties.distinct_id", "properties.$user_id", "properties.$device_id"),
        time=("properties.time",),
        action=("event",),
        id=("properties.$insert_id",),
    ),
    Layout(
        "PostHog",  # its `created_at` is when the event was stored
        marks=("distinct_id", "event", "timestamp"),
        user=("person_id", "distinct_id"),
        time=("timestamp",),
        action=("event",),
        session=("properties.$session_id", "$session_id"),
        id=("uuid", "id"),
        private=("elements_chain",),
    ),
    Layout(
        "GA4",
        marks=("user_pseudo_id", "event_timestamp"),
        user=("user_id", "user_pseudo_id"),
        time=("event_timestamp",),
        action=("event_name",),
        session=("event_params.ga_session_id", "ga_session_id"),
    ),
    Layout(
        "Snowplow",
        marks=("collector_tstamp", "event_id"),
        user=("user_id", "domain_userid", "network_userid"),
        time=("derived_tstamp", "collector_tstamp", "dvce_created_tstamp"),
        action=("event_name", "event"),
        session=("domain_sessionid", "domain_sessionidx"),
        id=("event_id", "event_fingerprint"),
        private=("ip_organization", "ip_domain", "mkt_clickid"),
    ),
    _xapi(""),
    _xapi("statement."),  # as Learning Locker keeps it
    Layout(
        "Moodle",
        marks=("User full name", "Event name"),
        user=("User full name",),
        time=("Time",),
        action=("Event name",),
        private=("Affected user", "Description"),
        naming="^User: ",
        finer_id=_MOODLE_ID,
        year_last=True,
    ),
    Layout(
        "Moodle, in JSON",
        marks=("userfullname", "eventname"),
        user=("userfullname",),
        time=("time",),
        action=("eventname",),
        private=("affecteduser", "description"),
        naming="^User: ",
        finer_id=_MOODLE_ID._replace(coarse="userfullname"),
        year_last=True,
    ),
    Layout(
        "Moodle's log table",
        marks=("userid", "eventname", "timecreated"),
        user=("userid",),
        time=("timecreated",),
        action=("eventname",),
        id=("id",),
        private=("relateduserid", "realuserid", "other"),
    ),
    Layout(
        "XES",
        marks=("case:concept:name", "concept:name"),
        user=("case:concept:name",),
        time=("time:timestamp",),
        action=("concept:name",),
        private=("org:resource",),
    ),
)
FINER_IDS = {layout.finer_id.name: layout.finer_id for layout in LAYOUTS if layout.finer_id}


def layout_of(columns: Iterable[str]) -> Layout | None:
    names = set(map(loosen, columns))
    return next((each for each in LAYOUTS if names.issuperset(map(loosen, each.marks))), None)
