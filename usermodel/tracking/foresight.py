"""Questions about what has not been seen: later times, next events, and what to ask."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from usermodel.errors import UserModelError, quote
from usermodel.model.kinds import LEAF_KINDS
from usermodel.tracking.live import Live
from usermodel.tracking.person import Moment, Person


class Question(NamedTuple):
    """A variable to ask about, and the bits that its answer is expected to tell."""

    variable: str
    bits: float


def faded(live: Live, person: Person, time: float) -> Person:
    """The person at a later time: the half-lives apply, and nothing else does."""
    variables = live.network.variables.values()
    if all(variable.half_life == np.inf for variable in variables):
        return person
    frame = bytearray(live.run(live.still(person.frame)._replace(time=time)))
    output, before = live.frames.output(frame), live.frames.output(person.frame)
    output[0] = before[0]
    for (number,), slab in live.frames.plan.marginals.items():
        if not live.network.structure.families[number].looks_back:
            output[slab.span] = before[slab.span]
    return replace(person, frame=bytes(frame), moment=None)


def predicted(live: Live, moment: Moment, name: str, steps: int) -> dict[str, float]:
    """A variable `steps` events ahead, where the first of those would be this blank moment."""
    network = live.network
    for _ in range(steps - 1):
        stream, given = live.prepare(moment, live.frames.plan.targets, "filter", widest=True)
        codes = np.frombuffer(bytearray(given.codes), np.int32)
        live.expect_everything(codes)
        frame = stream.step(*given._replace(codes=codes.tobytes()))
        moment = moment._replace(user=frame, session=frame)
    variable = network[name]
    if variable.discrete:
        found = np.minimum(live.ask(moment, (network.numbers[name],), "foresee"), 1.0)
        return dict(zip(network.states(name), found.tolist(), strict=True))
    moments = LEAF_KINDS[variable.kind].moments(np.asarray(variable.table))
    if moments is None:
        raise UserModelError(f"{quote(name)} is text, which cannot be predicted. Try its parents.")
    parents = tuple(network.numbers[parent] for parent in variable.parents)
    shares = live.ask(moment, parents, "foresee") if parents else 1.0
    mean = float(np.sum(shares * moments[0]))
    return {
        "mean": mean,
        "sd": float(np.sum(shares * (moments[1] + (moments[0] - mean) ** 2)) ** 0.5),
    }


def questions(
    live: Live, person: Person, about: str, among: Iterable[str] | None
) -> list[Question]:
    """The unobserved variables by their mutual information with `about`, highest first."""
    network, codes, found = live.network, live.codes(person.frame), []
    askable = [
        v.name for v in network.variables.values() if v.discrete and not (v.derive or v.known)
    ]
    for name in askable if among is None else network.named(among):
        if name != about and codes[network.numbers[name]] < 0:
            joint = live.joint(person, (about, name))
            apart = joint.sum(axis=1, keepdims=True) * joint.sum(axis=0)
            some = apart * joint > 0
            found.append(
                Question(name, max(float(joint[some] @ np.log2(joint[some] / apart[some])), 0.0))
            )
    return sorted(found, key=lambda question: -question.bits)
