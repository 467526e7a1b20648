"""Changing the past that a belief ends with: for a late event, a merge, or a rule of another size.

A rule's floats are laid out as in `kernels/past`.
"""

from math import exp, inf, nan
from typing import Literal

import numpy as np

from usermodel.engine.online.belief_format import BeliefFormat
from usermodel.model.forgetting import Rates, log_kept
from usermodel.model.past import Past

Over = Literal["user", "session"]


def with_past(form: BeliefFormat, belief: bytes, other: bytes, over: Over) -> bytes:
    """`belief`, remembering what `other` does of the user or of the session."""
    theirs = np.frombuffer(form.past(other)) if other else np.full(form.past_bytes // 8, nan)
    changed = bytearray(belief)
    ours = _floats(form, changed)
    for span, _ in _rules(form, over):
        ours[span] = theirs[span]
    return bytes(changed)


def merged(
    form: BeliefFormat, belief: bytes, earlier: bytes, over: Over, events: int, began_first: bool
) -> bytes:
    """`belief`, whose past is of so many `events`, as if those of `earlier` had come before them.

    Its own first values stand if it `began_first` all the same.
    """
    changed, others = bytearray(belief), np.frombuffer(form.past(earlier))
    for span, past in _rules(form, over):
        ours, theirs = _floats(form, changed)[span], others[span]
        if past.rule == "first":
            first, second = (ours, theirs) if began_first else (theirs, ours)
            ours[:] = np.where(np.isnan(first), second, first)
        elif past.rule == "recent":
            ours[:] = _merged_counts(past, ours, theirs, events)
        elif past.rule != "count" and not past.keeps_values:
            ours[:] = theirs if np.isnan(ours).all() else ours  # the later mean or pace stands
        elif past.rule != "count":
            # Which events a rule has passed over is not kept, so its values stand for the others.
            filled = np.flatnonzero(~np.isnan(ours)).max(initial=-1) + 1
            ours[:] = np.append(ours[: filled if past.steps_on else events], theirs)[: len(ours)]
        elif past.within == inf:
            ours[:] = np.nansum([ours, theirs])
        else:
            ours[0] = np.fmax(ours[0], theirs[0])
            ours[1:] = -np.sort(-np.append(ours[1:], theirs[1:]))[: past.size]
    return bytes(changed)


def _merged_counts(past: Past, ours: np.ndarray, theirs: np.ndarray, events: int) -> np.ndarray:
    clock, counts = np.fmax(ours[0], theirs[0]), dict[float, float]()
    kept, per_second = past.keep**events, Rates.per_second_for(past.half_life)
    if past.steps_on:  # after n steps, the counts sum to (1 - keep ** n) / (1 - keep)
        kept = max(kept, 1 - (1 - past.keep) * sum(count for _, count in _places(ours)))
    for part, share in ((theirs, kept), (ours, 1.0)):
        faded = share * exp(log_kept(0.0, per_second, clock - part[0]))
        for value, count in _places(part):
            counts[value] = counts.get(value, 0.0) + count * faded
    return _fading_counts(clock, list(counts.items()), len(ours))


def _places(part: np.ndarray) -> list[tuple[float, float]]:
    """The values and the counts that a `recent` holds."""
    return [(value, count) for value, count in part[1:].reshape(-1, 2).tolist() if value == value]


def _fading_counts(clock: float, places: list[tuple[float, float]], length: int) -> np.ndarray:
    """The floats of a `recent`, with as many of the highest counts as fit."""
    return _fitted(np.append(clock, sorted(places, key=lambda place: -place[1])), length)


def _fitted(part: np.ndarray, length: int) -> np.ndarray:
    return np.append(part, np.full(length, nan))[:length]


def remembers_alike(old: Past, new: Past) -> bool:
    """Whether two rules keep the same kind of thing, though at another size or rate."""
    kinds = [
        (each.rule, each.of, each.over, each.counted, each.within < inf, each.thins)
        for each in (old, new)
    ]
    return kinds[0] == kinds[1]


def resized(part: np.ndarray, past: Past, length: int) -> np.ndarray:
    """A rule's floats in another length. The latest values, or the highest counts, are kept."""
    if past.rule == "recent" and length < len(part):
        return _fading_counts(part[0], _places(part), length)
    return _fitted(part, length)


def _floats(form: BeliefFormat, belief: bytearray) -> np.ndarray:
    return np.frombuffer(belief, offset=len(belief) - form.past_bytes)


def _rules(form: BeliefFormat, over: Over) -> list[tuple[slice, Past]]:
    pasts = form.plan.structure.pasts
    return [(form.past_spans[name], past) for name, past in pasts if past.over == over]
