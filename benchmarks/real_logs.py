"""Goal accuracy on two public dialogue logs, with default settings.

Usage: python benchmarks/real_logs.py DATA, where DATA/logs has star.csv.gz and sgd.csv.gz.
"""

import sys
import time
from pathlib import Path

import pandas as pd

import usermodel as um

# The log, its ready network, the least accuracy and the most log-loss.
TARGETS = [("star", "dialogue", 0.917, 0.29), ("sgd", "conversation", 0.968, float("inf"))]


def dialogue_log(data, name):
    """The turns that have both a text and a goal."""
    path = data / "logs" / f"{name}.csv.gz"
    log = pd.read_csv(path, keep_default_na=False, na_values=[""], low_memory=False)
    return log.dropna(subset=["text", "goal"])


if __name__ == "__main__":
    missed = False
    for name, network, accuracy, log_loss in TARGETS:
        log = dialogue_log(Path(sys.argv[1]), name)
        start = time.perf_counter()
        fitted = um.fit(um.load(network), log[log["user"] % 5 != 0])
        seconds = time.perf_counter() - start
        scores = um.evaluate(fitted, log[log["user"] % 5 == 0], "goal")
        met = scores.accuracy >= accuracy and scores.log_loss <= log_loss
        missed |= not met
        print(
            f"{name}: accuracy {scores.accuracy:.4f}, log-loss {scores.log_loss:.4f} on "
            f"{scores.events:,} events of held-out users; weight {fitted['text'].weight}; "
            f"fit in {seconds:.1f} s: {'met' if met else 'MISSED'}"
        )
    raise SystemExit(missed)
