"""Simulated people who rate a state, each with their own use of the scale and their own sensors."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter


def wandering(random, rows, stay, smooth):
    """A series with an sd of 1 that changes over about `stay` rows, smoothly or by jumps."""
    if smooth:
        keep = np.exp(-1 / stay)
        steps = random.normal(size=rows) * np.sqrt(1 - keep**2)
        steps[0] = random.normal()
        return lfilter([1], [1, -keep], steps)
    return random.normal(size=rows + 1)[np.cumsum(random.random(rows) < 1 / stay)]


def rated_people(
    people,
    rows,
    ends=(0, 10),
    step=None,
    smooth=False,
    noise=1.5,
    unshown=0.4,
    baselines=0.5,
    seed=0,
):
    random, frames = np.random.default_rng(seed), []
    for person in range(people):
        state = wandering(random, rows, 30, smooth)
        felt = state * random.lognormal(0, 0.25) + random.normal(0, 0.8)
        felt += unshown * wandering(random, rows, 15, smooth)
        rating = np.clip(0.5 + felt / 7, 0, 1) * (ends[1] - ends[0])
        rating = ends[0] + (np.round(rating / step) * step if step else rating)
        cues = np.outer(state, [1, -0.7, 0.5, 0]) + noise * random.normal(size=(rows, 4))
        frame = pd.DataFrame(cues + random.normal(0, baselines, 4))
        frame.columns = ["pulse", "breath", "sweat", "motion"]
        frame["sweat"] = np.exp(frame["sweat"] / 2)
        frames.append(frame.assign(context=f"p{person:02}", time=10.0 * frame.index, label=rating))
    return pd.concat(frames, ignore_index=True)
