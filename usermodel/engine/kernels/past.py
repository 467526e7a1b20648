"""Following a user's past: lags, first values, fading counts, windows, means and a pace.

A past is a row of floats, the user's part and then the session's, in which NaN is an empty place.
A log and a live stream both go through `follow`, so they cannot differ.
"""

from typing import Any

import numpy as np

from usermodel.jit import inlined, kernel
from usermodel.model.forgetting import log_kept

LAG, FIRST, RECENT, COUNT, REPEATS, MEAN, EVERY = range(7)
_DUE = 0.999  # of a period, since times are rounded
_MOST_CREDIT = 0.5  # of a period, by which the event after a late one may be early

# `variable`, `source` and `steps` are columns of the values, or -1; where `steps` holds 0, the rule
# passes over the event, and only an input has a value there. `start` is its place in the past.
# `counted` to `edges` and on to `end` are spans of the shared numbers. For `EVERY`, the first span
# has the columns that it thins.
# A value becomes a code by its edges, or by adding `shift`; an empty one becomes `missing`.
_WHOLE = "kind variable source steps start size sees_now is_input counted edges end shift bag"
_REAL = "missing per_step per_second cap within"
RULE = np.dtype(
    [(name, np.int64) for name in _WHOLE.split()] + [(name, float) for name in _REAL.split()]
)
_rule_of_forgetting = inlined(log_kept)


def floats_for(kind: int, size: int, timed: bool, thinned: int) -> int:
    """The length of a rule's part of the past."""
    lengths = {RECENT: 1 + 2 * size, COUNT: 1 + size * timed, REPEATS: 1 + size}
    return (lengths | {MEAN: 3, EVERY: 2 + thinned}).get(kind, size)


@inlined
def _push(past: np.ndarray, start: int, size: int, value: float) -> None:
    for place in range(start + size - 1, start, -1):
        past[place] = past[place - 1]
    past[start] = value


@inlined
def _elapsed(past: np.ndarray, start: int, time: float) -> float:
    """The seconds since the rule's last event. A late event comes with no time passed."""
    return time - past[start] if time > past[start] else 0.0


@inlined
def _fade(rule: Any, past: np.ndarray, time: float) -> float:
    """Move a part's time on to an event, and return the share of its counts that is kept."""
    start = rule["start"]
    gap = _elapsed(past, start, time)
    if not time < past[start]:
        past[start] = time
    return np.exp(_rule_of_forgetting(rule["per_step"], rule["per_second"], gap))


@inlined
def _add_recent(rule: Any, past: np.ndarray, value: float, time: float) -> None:
    """The part is a time, then `size` places of a value and its count. The least makes way."""
    start, kept = rule["start"], _fade(rule, past, time)
    found = least = -1
    for place in range(start + 1, start + 1 + 2 * rule["size"], 2):
        if np.isnan(past[place]):
            least = place  # places fill in order, so the rest are empty too
            break
        past[place + 1] *= kept
        if past[place] == value:
            found = place
        elif least < 0 or past[place + 1] < past[least + 1]:
            least = place
    if found >= 0:
        past[found + 1] += 1.0
    elif not np.isnan(value):
        past[least], past[least + 1] = value, 1.0


@inlined
def _add_to_mean(rule: Any, past: np.ndarray, value: float, time: float) -> None:
    """The part is a time, the mean, and the faded count of its values."""
    start, kept = rule["start"], _fade(rule, past, time)
    count = past[start + 2] * kept if past[start + 2] > 0 else 0.0
    if not np.isnan(value):
        past[start + 1] = (past[start + 1] * count + value) / (count + 1) if count else value
        count += 1
    past[start + 2] = count


@inlined
def _pace(rule: Any, numbers: np.ndarray, past: np.ndarray, values: np.ndarray) -> float:
    """1 if the event begins a period, or else NaN; and empty the values that the period has had.

    The part is a time, the share of a period that has passed, and a mark for each thinned column.
    """
    start = rule["start"]
    time = values[rule["source"]] if rule["source"] >= 0 else np.nan
    timed = not np.isnan(time + past[start])
    past[start + 1] += _elapsed(past, start, time) / rule["within"] if timed else 1 / rule["size"]
    if not time < past[start]:
        past[start] = time
    begins = not past[start + 1] < _DUE
    if begins:
        past[start + 1] = min(past[start + 1] - 1, _MOST_CREDIT) if past[start + 1] > 1 else 0.0
    for place in range(rule["counted"], rule["edges"]):
        column, mark = int(numbers[place]), start + 2 + place - rule["counted"]
        if past[mark] > 0 and not begins:
            values[column] = np.nan
        else:
            past[mark] = 0.0 if np.isnan(values[column]) else 1.0
    return 1.0 if begins else np.nan


@inlined
def _update(rule: Any, numbers: np.ndarray, past: np.ndarray, value: float, time: float) -> None:
    kind, start, size = rule["kind"], rule["start"], rule["size"]
    if kind == LAG:
        _push(past, start, size, value)
    elif kind == REPEATS:
        _push(past, start, size + 1, value)
    elif kind == FIRST:
        past[start] = value if np.isnan(past[start]) else past[start]
    elif kind == RECENT:
        _add_recent(rule, past, value, time)
    elif kind == MEAN:
        _add_to_mean(rule, past, value, time)
    else:
        counts = not np.isnan(value) and rule["counted"] == rule["edges"]
        for place in range(rule["counted"], rule["edges"]):
            counts |= numbers[place] == value
        if rule["within"] == np.inf:
            past[start] = (past[start] if past[start] > 0 else 0.0) + counts
        else:
            past[start] = past[start] if time < past[start] else time
            if counts:
                _push(past, start + 1, size, past[start])


@inlined
def _number(rule: Any, past: np.ndarray, time: float) -> float:
    kind, start, size = rule["kind"], rule["start"], rule["size"]
    if kind in (LAG, FIRST):
        return past[start + size - 1]
    if kind == MEAN:
        return past[start + 1]
    if kind == COUNT and rule["within"] == np.inf:
        return past[start] if past[start] > 0 else 0.0
    now, found = past[start] if time < past[start] else time, 0.0
    for place in range(start + 1, start + 1 + size):
        found += (
            past[place] == past[start] if kind == REPEATS else now - past[place] < rule["within"]
        )
    return found


@inlined
def _coded(rule: Any, numbers: np.ndarray, value: float) -> float:
    if np.isnan(value):
        return rule["missing"]
    if rule["edges"] == rule["end"]:
        return value + rule["shift"]
    code = 0.0
    for place in range(rule["edges"], rule["end"]):
        code += numbers[place] <= value
    return code


@kernel
def follow(
    rules: np.ndarray,
    numbers: np.ndarray,
    values: np.ndarray,
    times: np.ndarray,
    links: np.ndarray,
    counted: np.ndarray,
    user_size: int,
    pasts: np.ndarray,
    kept: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Fill the derived columns of `values` (event, column), and return the fading counts.

    `links` (event, 2) are the user's and the session's previous events, or -1; the events lie user
    after user. An event that is not `counted` leaves no mark. After each event, its past goes to
    the row of `pasts` that `kept` names, if any. With no links, each event also starts from that
    row. The counts are offsets (event and bag, flat), and then values and their counts.
    """
    bags, size = 0, pasts.shape[1]
    for rule in rules:
        bags += rule["kind"] == RECENT
    slots, most = np.zeros(len(values), np.int64), 1
    opened = 0
    for event in range(len(links)):
        opened = 0 if links[event, 0] < 0 else opened
        slots[event] = slots[links[event, 1]] if links[event, 1] >= 0 else opened
        opened += links[event, 1] < 0
        most = max(most, opened)
    past, sessions = np.empty(size), np.empty((most, size - user_size))
    offsets, used = np.zeros(len(values) * bags + 1, np.int64), 0
    levels, counts = np.empty(4 * len(offsets), np.int32), np.empty(4 * len(offsets))
    spare, slot = np.empty(size), -1

    for event in range(len(values)):
        if not len(links):
            for place in range(size):
                past[place] = pasts[kept[event], place]
        elif links[event, 1] != event - 1 or links[event, 0] < 0:
            for place in range(size):
                if place >= user_size:
                    if slot >= 0:
                        sessions[slot, place - user_size] = past[place]
                    resumed = sessions[slots[event], place - user_size]
                    past[place] = resumed if links[event, 1] >= 0 else np.nan
                elif links[event, 0] < 0:
                    past[place] = np.nan
            slot = slots[event]
        for place in range(0 if counted[event] else size):
            spare[place] = past[place]
        for rule in rules:
            value = values[event, rule["source"]] if rule["source"] >= 0 else 0.0
            steps = rule["steps"] < 0 or values[event, rule["steps"]] > 0
            if rule["kind"] == EVERY:
                paced = _pace(rule, numbers, past, values[event]) if steps else np.nan
                values[event, rule["variable"]] = paced if counted[event] else np.nan
                continue
            if steps and rule["sees_now"]:
                _update(rule, numbers, past, value, times[event])
            if not (steps or rule["is_input"]):
                values[event, rule["variable"]] = np.nan
            elif rule["kind"] != RECENT:
                found = _number(rule, past, times[event])
                values[event, rule["variable"]] = _coded(rule, numbers, found)
            else:
                if used + rule["size"] > len(levels):
                    room = 2 * (used + rule["size"])
                    levels, counts = np.resize(levels, room), np.resize(counts, room)
                gap = _elapsed(past, rule["start"], times[event])
                faded = np.exp(_rule_of_forgetting(0.0, rule["per_second"], gap))
                for place in range(rule["start"] + 1, rule["start"] + 1 + 2 * rule["size"], 2):
                    if not 0 <= past[place] < 2**31:
                        break
                    levels[used] = int(past[place])
                    counts[used] = min(past[place + 1] * faded, rule["cap"])
                    used += 1
                offsets[event * bags + rule["bag"] + 1] = used
            if steps and not rule["sees_now"]:
                _update(rule, numbers, past, value, times[event])
        for place in range(0 if counted[event] else size):
            past[place] = spare[place]
        for place in range(size if kept[event] >= 0 else 0):
            pasts[kept[event], place] = past[place]
    return offsets, levels[:used], counts[:used]
