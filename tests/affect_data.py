"""Simulated people whose cues share a meaning, but not a baseline or a scale."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

EFFECTS = (1.3, 0.9, -0.7, 0.0)


def person(seed, rows=400, effects=EFFECTS, tense=0.5, baseline=3.0, drift=0.5):
    """`tense` is the expected share of tense rows, and `drift` the noise's autocorrelation."""
    random, state, states = np.random.default_rng(seed), 0, []
    for chance in random.random(rows):
        state ^= int(chance < 0.08 * (1 - tense if state else tense))
        states.append(state)
    frame = {"context": f"p{seed}", "time": np.arange(rows) * 10.0}
    frame["label"] = np.array(["calm", "tense"])[states]
    for number, effect in enumerate(effects):
        noise = lfilter([(1 - drift**2) ** 0.5], [1, -drift], random.standard_normal(rows))
        shown = effect * np.array(states) + noise
        frame[f"cue{number}"] = random.normal(0, baseline) + random.uniform(0.7, 1.4) * shown
    return pd.DataFrame(frame)


def people(count=8, **options):
    return pd.concat([person(seed, **options) for seed in range(count)], ignore_index=True)


def few_labels(frame, count=25, seed=0):
    chosen = np.random.default_rng(seed).choice(len(frame), count, replace=False)
    return frame.assign(label=frame["label"].where(np.isin(np.arange(len(frame)), chosen)))


def error(model, frame, **options):
    return np.mean(model.predict(frame, **options) != frame["label"])
