"""A batch in Segment's tracking format, as a tracker's arrivals."""

from typing import Any

from usermodel.errors import LogError, UserModelError, listing
from usermodel.events.messages import JOINING, TYPES
from usermodel.events.rows.fields import EventReader, field_of
from usermodel.events.values import is_empty
from usermodel.model.names import loosen
from usermodel.server.bodies import Refusal, check_batch
from usermodel.tracking.arrivals import Arrival
from usermodel.tracking.ids import label_of, user_of


def messages_of(body: Any) -> list[Any]:
    """The batch's `context` is each message's too."""
    if not (isinstance(body, dict) and isinstance(messages := body.get("batch"), list)):
        raise Refusal(400, 'Send an object with a list of messages under "batch".')
    check_batch(messages)
    if not (context := _mapping(body.get("context"))):
        return messages
    return [
        each | {"context": context | _mapping(each.get("context"))} if type(each) is dict else each
        for each in messages
    ]


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _first(message: dict[str, Any], *paths: str) -> Any:
    return next((v for path in paths if not is_empty(v := field_of(message, path))), None)


def arrivals_of(reader: EventReader, messages: list[Any]) -> list[Arrival | UserModelError]:
    return [_arrival_of(reader, message) for message in messages]


def _arrival_of(reader: EventReader, message: Any) -> Arrival | UserModelError:
    try:
        if not isinstance(message, dict) or (kind := message.get("type")) not in TYPES:
            raise LogError(f'a message is an object whose "type" is one of {listing(TYPES)}.')
        keys = reader.network.log
        joins = label_of(message.get(JOINING[kind])) if kind in JOINING else None
        return Arrival(
            user_of(_first(message, "userId", "anonymousId")),
            message if reader.reads_messages else _as_row(reader, message),
            _first(message, *[keys.time] * reader.reads_messages, "timestamp", "originalTimestamp"),
            None,
            _first(message, *filter(None, [keys.id] * reader.reads_messages), "messageId"),
            joins,
        )
    except UserModelError as error:
        return error


def _as_row(reader: EventReader, message: dict[str, Any]) -> dict[str, Any]:
    """For a network that was not written for Segment: properties and traits are its columns.

    If it has one action, and they do not give that, the event's or the page's name does.
    """
    keys = reader.network.log
    own = _mapping(message.get("traits")) | _mapping(message.get("properties"))
    given = {key: value for key, value in message.items() if key != "type"} | own
    taken = [loosen(key) for key in (keys.time, keys.id) if key]  # those are the message's own
    row = {key: value for key, value in given.items() if loosen(key) not in taken}
    if is_empty(field_of(row, keys.session)):
        row[keys.session] = field_of(message, "context.sessionId")
    actions = [v for v in reader.network.variables.values() if v.role == "action" and not v.derive]
    if len(actions) == 1 and message["type"] in ("track", "page", "screen"):
        column = actions[0].column or actions[0].name
        if is_empty(field_of(row, column)):
            row[column] = _first(message, "event", "name", "type")
    return row
