"""All that is held on one person, as plain data."""

import json
from typing import Any

import numpy as np

from usermodel.engine.frames import tag_of, time_of
from usermodel.engine.kernels.situation import SEEN
from usermodel.events.coding import raw
from usermodel.tracking.calibrating import described
from usermodel.tracking.carrying import read_beliefs
from usermodel.tracking.layout import Layout
from usermodel.tracking.memory import People
from usermodel.tracking.person import Moment, Person


def held_on(people: People, user: str, person: Person) -> dict[str, Any]:
    """Frames are described under the network that left them, so nothing is left out."""
    texts, layouts = people.layouts(), dict[int, Layout]()

    def frame_of(frame: bytes) -> dict[str, Any]:
        tag = tag_of(frame)
        if tag not in layouts:
            layouts[tag] = Layout.from_text(texts[tag])
        return _describe(layouts[tag], frame)

    def event_of(moment: Moment) -> dict[str, Any]:
        sources = dict.fromkeys(filter(None, (moment.user, moment.session)))
        about = {"time": moment.time, "session": moment.label, "told": moment.told}
        return about | {
            "values": {k: raw(v) for k, v in moment.values.items()},
            "followed": list(map(frame_of, sources)),
        }

    sessions = people.all_paused(user) | {person.session: person.frame}
    return {
        "time": time_of(person.frame) if person.frame else None,
        "session": person.session,
        "sessions": {label: frame_of(frame) for label, frame in sessions.items() if frame},
        "last_event": event_of(person.moment) if person.moment else None,
        "history": [event_of(moment) for moment in people.history(user)],
        "calibration": described(
            person.sketches, list(Layout.from_text([*texts.values()][-1]).numbers)
        ),
        "adapted": json.loads(person.tuned or "{}"),
        "event_id_digests": [person.ids[at : at + 8].hex() for at in range(0, len(person.ids), 8)],
        "surprise": dict(zip(("events", "recent", "usual", "variance"), person.habit, strict=True)),
    }


def _describe(layout: Layout, frame: bytes) -> dict[str, Any]:
    names, codes = list(layout.numbers), layout.frames.codes(frame)
    states = [meaning.states for meaning in layout.meanings]
    seen = {v: codes[column + SEEN] for v, column in layout.plan.memos.items()}
    seen |= {v: codes[v] for v in range(len(names)) if states[v] and codes[v] >= 0}
    return {
        "time": time_of(frame),
        "observed": {names[v]: states[v][code] for v, code in seen.items() if code >= 0},
        "joint_beliefs": [
            {
                "states": {names[v]: list(states[v]) for v in group},
                "probabilities": np.exp(logs).tolist(),
            }
            for group, logs in read_beliefs(layout.frames, frame)
        ],
    }
