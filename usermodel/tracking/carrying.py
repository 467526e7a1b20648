"""Carrying a frame over to another layout, by the meaning of its variables."""

from collections.abc import Callable, Iterator

import numpy as np

from usermodel.engine.frames import Frames, active_at, time_of, with_idle
from usermodel.engine.kernels import situation
from usermodel.engine.kernels.instructions import LOGS
from usermodel.engine.plan import Held
from usermodel.engine.sight import Sight
from usermodel.tracking.layout import Layout, Meaning

Factor = tuple[tuple[int, ...], np.ndarray]  # variables, and log-probabilities over them
# A variable's table, and its distribution before any event.
Prior = Callable[[int], tuple[np.ndarray, np.ndarray]]


def log_total(logs: np.ndarray, axes: tuple[int, ...] | None = None) -> np.ndarray:
    return np.logaddexp.reduce(logs, axis=axes, keepdims=True)


def read_beliefs(frames: Frames, frame: bytes) -> Iterator[Factor]:
    """Each group's joint belief."""
    frame = frames.in_logs(frame)
    for held in frames.layout(frames.codes(frame))[0]:
        logs = frames.part(frame, held, held.belief, held.variables)
        shares = frames.part(frame, held, held.log_share, held.blocks) if held.blocks else 0.0
        yield held.variables, logs + shares


def write_belief(frames: Frames, frame: bytearray, held: Held, logs: np.ndarray) -> None:
    """Put a group's joint belief, up to a constant, into a frame that is in logs."""
    mass = log_total(logs, tuple(n for n, v in enumerate(held.variables) if v not in held.blocks))
    frames.part(frame, held, held.belief, held.variables)[...] = logs - np.where(
        mass > -np.inf, mass, 0
    )
    if held.blocks:
        frames.part(frame, held, held.log_share, held.blocks)[...] = mass - log_total(mass)


def _positions(old: Meaning, new: Meaning) -> np.ndarray | None:
    """Where each old state is among the new ones, if they mean the same."""
    if (old.lasts, old.bins, old.lineage, len(old.states)) != (
        new.lasts,
        new.bins,
        new.lineage,
        len(new.states),
    ):
        return None
    if old.lineage or old.bins:
        return np.arange(len(old.states))
    position = {state: number for number, state in enumerate(new.states)}
    return (
        np.array([position[s] for s in old.states], int)
        if position.keys() == set(old.states)
        else None
    )


class Carrier:
    """Moves frames from one layout to another. `lost` names the beliefs that cannot come along."""

    def __init__(self, old: Layout, new: Layout) -> None:
        self.old, self.new = old, new
        self.kept: dict[int, tuple[int, np.ndarray]] = {}  # by old number: the new, and positions
        for name, number in old.numbers.items():
            if name in new.numbers and old.meanings[number].states:
                positions = _positions(old.meanings[number], new.meanings[new.numbers[name]])
                if positions is not None:
                    self.kept[number] = new.numbers[name], np.append(positions, situation.ABSENT)
        families = old.plan.structure.families
        lasting = [v for v in sorted(old.plan.structure.carried) if families[v].looks_back]
        self.lost = [
            families[v].name
            for v in lasting
            if v not in self.kept or self.kept[v][0] not in new.plan.structure.carried
        ]

    def _codes(self, old_codes: np.ndarray) -> np.ndarray:
        old, new = self.old.plan, self.new.plan
        codes = np.full(new.code_size, situation.ABSENT, np.int32)
        for column in new.memos.values():
            codes[column + situation.CORRECTIONS] = 0
        for was, (now, positions) in self.kept.items():
            codes[now] = positions[max(old_codes[was], situation.ABSENT)]
            if was in old.forced and now in new.forced:
                codes[new.forced[now]] = old_codes[old.forced[was]]
            if was in old.memos and now in new.memos:
                memo, into = old_codes[old.memos[was] :], codes[new.memos[now] :]
                seen = [situation.SEEN, situation.FIRST_SEEN]
                into[seen], into[situation.CORRECTIONS] = (
                    positions[memo[seen]],
                    memo[situation.CORRECTIONS],
                )
        return codes

    def carry(self, frame: bytes, prior: Prior) -> bytes | None:
        """The frame in the new layout, or None if that needs a value which the frame lacks.

        A variable that is new has its `prior`. Of the output, only what kept its meaning is filled.
        """
        old, new = self.old.frames, self.new.frames
        codes = self._codes(old.codes(frame))
        if any(sight == Sight.ALWAYS and codes[v] < 0 for v, sight in enumerate(new.plan.sights)):
            return None
        parts, size = new.layout(codes)
        carried, factors = (
            new.blank(time_of(frame), LOGS, codes, size),
            list(read_beliefs(old, frame)),
        )
        for held in parts:
            write_belief(new, carried, held, self._joint(held.variables, factors, codes, prior))
        new.output(carried)[:] = np.nan
        new.output(carried)[0] = old.output(frame)[0]
        for (was,), slab in old.plan.marginals.items():
            now, positions = self.kept.get(was, (-1, codes))
            if into := new.plan.marginals.get((now,)):
                new.output(carried)[into.offset + positions[:-1]] = old.output(frame)[slab.span]
        return with_idle(new.plain_if_safe(bytes(carried)), time_of(frame) - active_at(frame))

    def _joint(
        self,
        variables: tuple[int, ...],
        factors: list[Factor],
        codes: np.ndarray,
        prior: Prior,
    ) -> np.ndarray:
        families = self.new.plan.structure.families
        joint, left = np.zeros([families[v].size for v in variables]), set(variables)

        def include(over: list[int], logs: np.ndarray) -> None:
            order = np.argsort([variables.index(v) for v in over])
            joint[...] += logs.transpose(order)[
                tuple(slice(None) if v in over else None for v in variables)
            ]

        for olds, logs in factors:
            ours = [v for v in olds if v in self.kept and self.kept[v][0] in variables]
            if ours:
                logs = log_total(logs, tuple(n for n, v in enumerate(olds) if v not in ours))
                logs = logs.reshape([logs.shape[olds.index(v)] for v in ours])
                picks = np.ix_(*(np.argsort(self.kept[v][1][:-1]) for v in ours))
                include([self.kept[v][0] for v in ours], logs[picks])
                left.difference_update(self.kept[v][0] for v in ours)
        for variable in sorted(left):
            known = np.arange(families[variable].size) == codes[variable]
            parents = families[variable].parents
            with np.errstate(divide="ignore"):
                if known.any():
                    include([variable], np.log(known * 1.0))
                elif set(parents) <= set(variables):
                    include([*parents, variable], np.log(prior(variable)[0]))
                else:
                    include([variable], np.log(prior(variable)[1]))
        return joint
