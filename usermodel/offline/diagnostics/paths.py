"""The posterior probability of the most probable path."""

from dataclasses import replace

import numpy as np

from usermodel import engine
from usermodel.engine import Evidence, Timeline, independent_runs
from usermodel.errors import UserModelError, quote
from usermodel.model.network import Network
from usermodel.model.variable import Variable


def path_log_probabilities(
    network: Network, evidence: Evidence, hidden: list[str], threads: int | None
) -> tuple[Timeline, np.ndarray]:
    """The independent runs, and for each ln P(path, events) - ln P(events).

    The path is pinned by a faultless cue of each hidden variable. To observe the variable itself
    would also change what steps on it or derives from it, and would drop its soft evidence.
    """
    for key, named in evidence.named.items():
        if named.several:
            raise UserModelError(
                f"Some events name several copies by {quote(key)}. A path has the states of only "
                "one of them, so it has no probability."
            )
    hidden = [name for name in hidden if not network[name].is_input]  # which no path reports
    best = engine.viterbi(network, evidence, hidden, threads)
    cues, values = [], dict(evidence.values)
    for name in hidden:
        states, table = network[name].states, np.eye(network[name].size)
        cues.append(Variable(f"{name}:path", "cue", states=states, parents=(name,), table=table))
        values[f"{name}:path"] = best.targets[name].states[0]
    joint = engine.filter(
        network.with_variables(cues), replace(evidence, values=values), (), threads
    )
    runs = independent_runs(network, evidence)
    gains = (joint.log_likelihood - best.log_likelihood)[runs.rows]
    return runs, np.minimum(np.add.reduceat(gains, runs.starts[:-1]), 0.0)
