"""Scoring candidates beside a loop over hmmlearn, and one whole adaptation, on one core."""

import numpy as np
import pandas as pd
from harness import Report, in_turn, pin_to_one_core

from usermodel.affect import AffectModel
from usermodel.affect.outline import cues_of
from usermodel.events.columns.encode import encode
from usermodel.events.columns.reader import Reader
from usermodel.learning.adaptation.evolution import POPULATION
from usermodel.learning.adaptation.periods import by_period
from usermodel.learning.adaptation.published_methods import hmmlearn_smoother
from usermodel.learning.adaptation.tunable_leaves import Tuning

ROWS, CUES, STATES = 500, 9, 3


def context(seed):
    random = np.random.default_rng(seed)
    states = np.cumsum(random.random(ROWS) < 0.03) % STATES
    cues = random.normal(size=(ROWS, CUES)) + 0.4 * states[:, None] + random.normal(size=CUES)
    return pd.DataFrame(cues).add_prefix("cue").assign(context=seed, label=states)


if __name__ == "__main__":
    pin_to_one_core()
    report, general = Report(__doc__), AffectModel().fit(pd.concat(map(context, range(6))))
    frame = context(9)
    frame["label"] = frame["label"][::20]
    network = general.adapt(frame, "map").network
    periods = by_period(network, encode(network, Reader(network, frame)))
    tuning = Tuning(periods.network, periods.evidence, cues_of(network), "label", True)
    candidates = tuning.candidate_of(network).take([0] * POPULATION)
    candidates.weights[:] *= np.random.default_rng(0).uniform(0.5, 2, candidates.weights.shape)
    codes = (
        np.column_stack([tuning.evidence.values[name] for name in tuning.leaves]) + tuning.starts
    )
    for implementation in ("log", "scaling"):
        peer = hmmlearn_smoother(tuning, implementation)

        def loop(peer=peer):
            return [
                peer((logs * weights[tuning.leaf_of, None])[codes].sum(axis=1) + bias)[
                    tuning.labelled
                ]
                for logs, weights, bias in zip(*candidates, strict=True)
            ]

        np.testing.assert_allclose(
            tuning.at_labels(candidates), np.stack(loop(), axis=1), atol=1e-9
        )
        ours, theirs = (
            in_turn(lambda: tuning.at_labels(candidates), loop, rounds=51) / POPULATION * 1e6
        )
        report.ratio(
            f"hmmlearn, {implementation}",
            f"{ours:.1f} µs a candidate; hmmlearn {theirs:.0f}",
            theirs / ours,
            20,
            20,
        )
    (seconds,) = in_turn(lambda: general.adapt(frame))
    report.ratio(
        "one adaptation", f"{seconds:.2f} s for {ROWS} rows, against 1 s", 1 / seconds, 1, 1
    )
    report.finish()
