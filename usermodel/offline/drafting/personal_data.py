"""Signs that a column identifies people: its name, the form of its values, and who has them."""

import re

import numpy as np
import pyarrow as pa

from usermodel.events.columns.labels import matches
from usermodel.events.columns.tokens import Tokens
from usermodel.events.usual_names import PEOPLE
from usermodel.model.names import words_of

_OTHERS = (
    "first|last|middle|given|family|maiden|full|sur|fore|nick|real|legal|screen|contact|owner|"
    "author|sender|recipient|teacher|instructor|tutor|agent|manager|parent|doctor|holder|traits"
)
# Each is matched against the last words of a name, joined.
_NAMES = {
    "names": f"({PEOPLE}|{_OTHERS})(properties|traits)?(full|display)?name|[fl]name|login|handle",
    "e-mail addresses": "e?mail(address|addr|hash)?|mbox(sha1sum)?|openid",
    "phone numbers": "(tele|cell|mobile)?phone(number|no)?|tel|fax|msisdn|mobile(number|no)?",
    "network addresses": "ip(v[46])?(address|addr)?|remoteaddr|forwardedfor|mac(address)?|b?ssid",
    "addresses": r"(address|addr|street)(line|name)?\d?|zip(code)?|post(al)?code|housenumber",
    "coordinates": "lat|latitude|lon|lng|longitude|lat(lon|lng|long)|coord(inate)?s?|gps|geohash",
    "ids of people or devices": (
        f"({PEOPLE}|account|client|device|anonymous|anon|distinct|pseudo|advertising|ad|vendor|"
        "android|install|installation|instance|cookie|national|tax|click)(id|uuid|guid)|uid|udid|"
        "idf[av]|gaid|imei|imsi|gclid|fbclid|fingerprint|cookie|useragent|serial(number|no)"
    ),
    "personal numbers or secrets": (
        "ssn|passport(number|no)?|iban|(card|account|licen[cs]e|security)(number|no)|creditcard|"
        "licen[cs]eplate|password|token|secret|apikey|dob|birth(date|day)|dateofbirth"
    ),
}
_OCTET = r"(25[0-5]|2[0-4]\d|1?\d?\d)"
_FORMS = {
    "e-mail addresses": r"[\pL\d._+-](@|%40)[\pL\d-]+(\.[\pL\d-]+)*\.\pL{2,}",
    "network addresses": (
        rf"(?i)(^|[^\w./]|//)({_OCTET}\.){{3}}{_OCTET}($|[^\w.])|\b([\da-f]{{1,4}}:){{7}}|"
        r"\b[\da-f]{4}:[\da-f:]*:(:|[\da-f]{1,4}::)|\b[\da-f]{4}::|\b([\da-f]{2}[:-]){5}[\da-f]{2}\b"
    ),
    "phone numbers": r"(^|\s)\+\d([ ().-]{0,2}\d){8,14}\b|\b\d{3}\)?[ .-]\d{3}[.-]\d{4}\b",
    "coordinates": r"\d\.\d{4,}\s*[,; ]\s*-?\d{1,3}\.\d{4,}",
    "addresses": r"\b\d+ (\p{Lu}\pL+ ){1,3}(St|Street|Rd|Road|Ave|Avenue|Lane|Ln|Drive|Blvd)\b",
    "personal numbers or secrets": r"\b\d{3}-\d\d-\d{4}\b|\b[2-6]\d{3}([ -]\d{4}){3}\b",
    "names": r"^@\w{2,30}$",
}
# Columns of these names hold either people, or kinds of them such as "customer" and "bot".
_ROLES = (
    f"{PEOPLE}|owner|author|sender|recipient|teacher|instructor|tutor|manager|supervisor|doctor|"
    "assignee|reviewer|approver|reporter|creator|friend|caller|speaker|assignedto|accountname|"
    "(created|modified|updated|edited|approved|reviewed|assigned|invited|referred|sent)by"
)
_FULL_NAME = r"^\p{Lu}[\pL'.-]+,?( [\pL'.-]+){0,2} \p{Lu}[\pL'.-]*$"
_MOST_KINDS = 10
_HABIT = 0.3  # the share of someone's events that a word of their own is in, if it names them


def named_as_personal(column: str) -> str | None:
    """What a column of this name holds, if that is personal."""
    return next((what for what, pattern in _NAMES.items() if _ends_in(column, pattern)), None)


def names_others(column: str, values: pa.Array) -> bool:
    """Whether a column such as `assignee` has full names, or too many words to be kinds."""
    if not _ends_in(column, _ROLES) or words_of(column)[-1] == "subject":  # mostly a topic
        return False
    many = matches(values, r"\pL").sum() > _MOST_KINDS
    return bool(many or matches(values, _FULL_NAME).sum() > len(values) / 2)


def _ends_in(column: str, pattern: str) -> bool:
    words = words_of(column)
    endings = ["".join(words[start:]) for start in range(max(len(words) - 4, 0), len(words))]
    return any(re.fullmatch(pattern, ending) for ending in endings)


def personal_form(column: str, values: pa.Array, tolerated: float) -> str | None:
    """What personal thing is seen in more than the `tolerated` share of these texts."""
    for what, pattern in _FORMS.items():
        if what == "network addresses" and {"version", "build"} & set(words_of(column)):
            continue
        if matches(values, pattern).sum() > tolerated * len(values):
            return what
    return None


def holders(values: np.ndarray, people: np.ndarray, count: int) -> np.ndarray:
    """How many people have each of `count` values."""
    return np.bincount(np.unique(values.astype(np.int64) << 32 | people) >> 32, minlength=count)


def words_name_people(tokens: Tokens, people: np.ndarray) -> bool:
    """Whether most people keep using a word that nobody else does, as in `/users/ann/cart`."""
    lengths = np.diff(tokens.starts)[tokens.texts]
    events = np.bincount(people[lengths > 0], minlength=people.max(initial=0) + 1)
    offsets = np.repeat(tokens.starts[tokens.texts] - (np.cumsum(lengths) - lengths), lengths)
    words = tokens.numbers[offsets + np.arange(lengths.sum())].astype(np.int64)
    pairs, uses = np.unique(words << 32 | np.repeat(people, lengths), return_counts=True)
    word, person = pairs >> 32, pairs & 0xFFFFFFFF
    own = (np.bincount(word)[word] == 1) & (uses >= np.maximum(3, _HABIT * events[person]))
    return bool(len(np.unique(person[own])) > max(np.count_nonzero(events >= 3) / 2, 1))
