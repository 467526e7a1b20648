"""Segment's messages that join a visitor to an account, and the networks that read them."""

from usermodel.model.names import loosen
from usermodel.model.schema import LogKeys

TYPE = "type"
TYPES = ("track", "page", "screen", "group", "identify", "alias")
JOINING = {"identify": "anonymousId", "alias": "previousId"}  # the field of the id that joins
# As the tracking API spells them, and as its warehouse tables do.
_SPELLINGS = ("userId", *JOINING.values()), ("user_id", "anonymous_id", "previous_id")


def joining_columns(keys: LogKeys) -> dict[str, str]:
    """By type of message, the column of the id that joins its user; none, for any other log."""
    first, *fallbacks = map(loosen, keys.users)
    for user, anonymous, previous in _SPELLINGS:
        if first == loosen(user) and loosen(anonymous) in fallbacks:
            return dict(zip(JOINING, (anonymous, previous), strict=True))
    return {}
