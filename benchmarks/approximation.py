"""The error of each approximation against the full joint, and the time that a ring takes."""

import sys
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Report, in_turn, pin_to_one_core

import usermodel as um

sys.path.append(str(Path(__file__).parents[1] / "tests"))  # for the brute-force oracle

from oracle import Unrolled
from random_drift import drifting_log, drifting_network
from rings import ring, sensed

SKILLS, LEARNS = 5, 0.15
RIGHT = np.array([[0.15, 0.75], [0.35, 0.95]])  # by ability and mastery


def rings(report):
    network = ring(10, approximate=True)
    for mode in ("filter", "smooth"):
        errors = um.approximation_error(network, sensed(network, 50, 200), mode=mode)
        mean, largest = errors["mean"].mean(), errors["largest"].max()
        detail = f"mean error {mean:.4f}, largest {largest:.3f}; 0.03 over the mean"
        report.ratio(f"Ring of 10, {mode}", detail, 0.03 / mean, 1, 2)
    seconds = {}
    for length in (10, 100):
        network = ring(length, approximate=True)
        log, tracker = sensed(network, 100, 200), um.Tracker(network)
        rows = log[:1000].to_dict("records")
        calls = (
            lambda network=network, log=log: um.replay(network, log),
            lambda network=network, log=log: um.replay(network, log, "smooth"),
            lambda tracker=tracker, rows=rows: tracker.observe_many(rows),
        )
        seconds[length] = in_turn(*calls) / [len(log), len(log), len(rows)]
    for work, short, long in zip(("filter", "smooth", "live"), *seconds.values(), strict=True):
        detail = f"{short * 1e6:.2f} and {long * 1e6:.1f} us an event; ten rings of 10 over it"
        report.ratio(f"Ring of 100, {work}", detail, 10 * short / long, 0.6, 0.9)


def paused(report):
    for change in (1e-4, 1e-3, 1e-2, 1e-1, 0.5):
        errors = {"filter": [], "smooth": []}
        for seed in range(32):
            written = drifting_network(seed, change, per=seed >= 16)
            events = drifting_log(written, seed, 10)
            network, exact = um.Network.from_dict(written), Unrolled(written, events)
            for mode, found in errors.items():
                ours = um.replay(network, pd.DataFrame(events), mode).filter(like="goal:")
                found.append(np.abs(ours - exact.beliefs("goal", mode == "smooth")).max(axis=1))
        detail = "; ".join(f"{k} {np.mean(v):.5f}, {np.max(v):.4f}" for k, v in errors.items())
        worst = max(map(np.mean, errors.values()))
        report.ratio(f"Paused, change {change:g}", detail, change / worst, 1, 2)


def tagged_class(random, rule, most):
    """Answers to exercises of up to `most` skills, with the exact chance of each and mastery."""
    states = np.array(list(product((0, 1), repeat=1 + SKILLS)))  # ability, then each mastery
    for user in range(200):
        belief = 0.5 * np.where(states[:, 1:], 0.3, 0.7).prod(axis=1)
        met = set()
        for _ in range(40):
            named = random.choice(SKILLS, random.integers(1, most + 1), replace=False) + 1
            for skill in met.intersection(named):
                learnt = LEARNS * belief[states[:, skill] == 0]
                belief[states[:, skill] == 0] -= learnt
                belief[states[:, skill] == 1] += learnt
            met.update(named)
            right = rule(RIGHT[states[:, :1], states[:, named]], axis=1)
            correct = int(random.random() < (chance := belief @ right))
            belief = belief * (right if correct else 1 - right)
            belief /= belief.sum()
            yield user, str(named.tolist()), correct, chance, (belief @ states[:, named]).mean()


def several(report):
    known = {"role": "profile", "states": 2, "lasts": "user", "table": [0.7, 0.3], "per": "skill"}
    correct = {"role": "action", "states": 2, "parents": ["ability", "known"]}
    variables = {
        "skill": {"role": "input"},
        "ability": {"role": "profile", "states": 2, "lasts": "user", "table": [0.5, 0.5]},
        "known": known | {"previous": ["known"], "transition": [[1 - LEARNS, LEARNS], [0, 1]]},
        "correct": correct | {"table": np.stack([1 - RIGHT, RIGHT], axis=-1)},
    }
    network = um.Network.from_dict({"approximate": True, "variables": variables})
    for name, rule in (("any one decides", np.mean), ("the weakest decides", np.min)):
        columns = ["user", "skill", "correct", "chance", "mastery"]
        log = pd.DataFrame(tagged_class(np.random.default_rng(0), rule, 3), columns=columns)
        found = um.replay(network, log, predict="correct")
        ours, exact = (
            -np.log(np.where(log["correct"], chance, 1 - chance)).mean()
            for chance in (found["predicted:correct:1"], log["chance"])
        )
        error = (found["known:1"] - log["mastery"]).abs().mean()
        detail = f"mastery {error:.3f}; log-loss {ours:.3f}, exactly {exact:.3f}"
        report.ratio(f"Lists, {name}", detail, exact / ours, 0.9, 0.98)


if __name__ == "__main__":
    pin_to_one_core()
    report = Report("Approximations, beside the full joint")
    for measure in (rings, paused, several):
        measure(report)
    report.finish()
