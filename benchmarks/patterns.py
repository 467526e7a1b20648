"""Logs in which nearly every event lacks a different set of values, on one core."""

import gzip
import resource
import tempfile
from importlib.resources import files
from pathlib import Path

import numpy as np
import pyagrum
from harness import Report, in_turn, pin_to_one_core, random_table

import usermodel as um
from usermodel import interop


def sensors(count=12):
    random, variables = np.random.default_rng(0), {}
    for number in range(count):
        state, cue = f"state{number}", f"cue{number}"
        variables[state] = {"role": "context", "states": 3, "lasts": "user", "steps_on": [cue]}
        variables[state] |= {"previous": [state], "table": random_table(random, 3)}
        variables[state]["transition"] = random_table(random, 3, 3)
        variables[cue] = {"role": "cue", "states": 4, "parents": [state]}
        variables[cue]["table"] = random_table(random, 3, 4)
    return um.Network.from_dict({"variables": variables})


def with_gaps(log, names, share, seed=0):
    gone = np.random.default_rng(seed).random((len(log), len(names))) < share
    return log.assign(**{name: log[name].mask(gone[:, n]) for n, name in enumerate(names)})


def events_of(log, names):
    rows = log[names].to_dict("records")
    return [{name: value for name, value in row.items() if value == value} for row in rows]


def once(call):
    """The seconds of a first call, which does the planning."""
    return in_turn(call, rounds=1)[0]


def observe_all(network, events):
    tracker = um.Tracker(network)
    return [tracker.observe(number % 40, event) for number, event in enumerate(events) if event]


def with_steps_on(report):
    network, cues = sensors(), [f"cue{number}" for number in range(12)]
    whole = um.simulate(network, 40, 100)
    for call in (
        um.replay,
        lambda network, log: observe_all(network, events_of(log, list(log)[-1:])),
    ):
        call(small := sensors(1), um.simulate(small, 40, 9))  # which loads the kernels
    logs = whole, with_gaps(whole, cues, 0.5)
    for name, job, inputs in (
        ("replay", um.replay, logs),
        ("observe", observe_all, [events_of(log, cues) for log in logs]),
    ):
        calls = [lambda job=job, given=given: job(network, given) for given in inputs]
        for when, (full, half) in (("first", list(map(once, calls))), ("again", in_turn(*calls))):
            detail = f"{half * 1e3:.0f} ms with half missing; {full * 1e3:.0f} with none"
            report.ratio(f"12 sensors, {name}, {when}", detail, full / half, 0.1, 0.5)


def andes(report, folder, rows=1000, peer_rows=100):
    """The tutoring network of Conati et al. (1997), from pgmpy's copy of bnlearn's file."""
    path, packed = folder / "andes.bif", files("pgmpy") / "utils/example_models/andes.bif.gz"
    path.write_bytes(gzip.decompress(packed.read_bytes()))
    network, model = interop.from_file(path), pyagrum.loadBN(str(path))
    names = list(network.variables)
    log = with_gaps(um.simulate(network, rows, 1, hidden=True), names, 0.7)
    events, engine = events_of(log, names), pyagrum.LazyPropagation(model)

    def peer():
        for event in events[:peer_rows]:
            engine.setEvidence(event)
            engine.makeInference()
            yield [engine.posterior(name)[0] for name in names]

    first = once(lambda: um.replay(network, log, targets=names))
    columns = [f"{name}:{network.states(name)[0]}" for name in names]
    found = um.replay(network, log, targets=names)[columns]
    np.testing.assert_allclose(found[:peer_rows], list(peer()), atol=1e-5)  # it reads 32-bit floats
    live = once(lambda: observe_all(network, events))
    again, theirs = in_turn(
        lambda: um.replay(network, log, targets=names), lambda: list(peer()), rounds=3
    )
    for name, ours in (
        ("replay, first", first),
        ("replay, again", again),
        ("observe, first", live),
    ):
        detail = f"{ours / rows * 1e3:.2f} ms a row; pyAgrum {theirs / peer_rows * 1e3:.1f}"
        report.ratio(f"andes, {name}", detail, theirs / peer_rows * rows / ours, 3, 20)


if __name__ == "__main__":
    pin_to_one_core()
    pyagrum.setNumberOfThreads(1)
    report = Report(__doc__)
    with_steps_on(report)
    with tempfile.TemporaryDirectory() as folder:
        andes(report, Path(folder))
    print(f"  Peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:.0f} MB")
    report.finish()
