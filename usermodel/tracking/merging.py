"""Joining the beliefs about a visitor with those about the account that they log in to."""

from dataclasses import replace

import numpy as np

from usermodel.engine.frames import tag_of
from usermodel.engine.kernels import situation
from usermodel.tracking.carrying import log_total, read_beliefs, write_belief
from usermodel.tracking.live import Live
from usermodel.tracking.person import Person


def merged(live: Live, recent: Person, older: Person) -> Person:
    """The more recent person, with the other's evidence about the variables that never change.

    The two sets of events count as independent given those variables. Where they contradict each
    other, the more recent stand.
    """
    own = [live.own(person.frame) for person in (recent, older)]
    layout = live.layouts[0 if {tag_of(frame) for frame in own} == {live.layouts[0].tag} else -1]
    frames, lifelong = layout.frames, layout.plan.structure.lifelong
    ours, theirs = (live.native(frame, layout) or b"" for frame in own)
    joined = bytearray(frames.in_logs(ours))
    parts = frames.layout(frames.codes(ours))[0]
    evidence = {
        tuple(v for v in variables if v in lifelong): log_total(
            logs, tuple(axis for axis, v in enumerate(variables) if v not in lifelong)
        )
        for variables, logs in read_beliefs(frames, theirs)
    }
    for held, (_, logs) in zip(parts, read_beliefs(frames, ours), strict=True):
        if held.blocks:
            prior = live.prior(*held.blocks)
            ratio = evidence[held.blocks].reshape(prior.shape) - np.log(
                np.where(prior > 0, prior, 1)
            )
            both = logs + ratio.reshape(frames.part(ours, held, held.log_share, held.blocks).shape)
            if both.max() > -np.inf:
                write_belief(frames, joined, held, both)
                _take_memos(
                    frames.codes(joined),
                    frames.codes(theirs),
                    [layout.plan.memos[v] for v in held.blocks],
                )
    for slab in layout.plan.marginals.values():
        frames.output(joined)[slab.span] = np.nan  # to be worked out afresh when asked for
    return replace(
        recent,
        frame=frames.plain_if_safe(bytes(joined)),
        moment=None,
        kept=0,
        ids=older.ids + recent.ids,
    )


def _take_memos(ours: np.ndarray, theirs: np.ndarray, columns: list[int]) -> None:
    """Take over the facts that only the other person had, so that they can be corrected."""
    for column in columns:
        if ours[column + situation.SEEN] < 0:
            ours[column + situation.SEEN] = theirs[column + situation.SEEN]
            ours[column + situation.FIRST_SEEN] = theirs[column + situation.SEEN]


def corrections(live: Live, frame: bytes) -> list[int]:
    """How often each unchanging variable was corrected, which paused sessions go by."""
    plan, codes = live.frames.plan, live.codes(live.own(frame))
    return [codes[plan.memos[v] + situation.CORRECTIONS] for v in sorted(plan.structure.lifelong)]
