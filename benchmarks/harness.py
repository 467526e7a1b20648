"""What the benchmarks share: their networks, timing in turn, and the table of results."""

import gc
import os
import platform
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

import usermodel as um

os.environ["USERMODEL_STAND_IN"] = "0"  # so that a cold cache is filled before anything is timed

# These hold the peers' BLAS to an older kernel. It reads them as it loads, so start again without.
_HANDICAPS = {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"}
if _HANDICAPS & os.environ.keys():
    fair = {name: value for name, value in os.environ.items() if name not in _HANDICAPS}
    os.execve(sys.executable, sys.orig_argv, fair)

SIZES = [(2, 3, 2, 4), (4, 6, 3, 10), (6, 8, 3, 50)]  # profile, context, mood, goal
HIDDEN = ("profile", "context", "mood", "goal")


def pin_to_one_core():
    """Call before a peer starts its threads."""
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    threadpool_limits(1)


def random_table(random, *shape):
    return random.dirichlet(np.ones(shape[-1]), size=shape[:-1])


def user_network(sizes, seed=0):
    """An unchanging profile, three chains, and two observed leaves."""
    random = np.random.default_rng(seed)
    size = dict(zip(HIDDEN, sizes, strict=True)) | {"action": 30, "cue": 4}

    def variable(name, role, parents=(), lasts=None, changes=False):
        shape = [size[each] for each in (*parents, name)]
        keys = {"role": role, "states": size[name], "parents": list(parents), "lasts": lasts}
        keys["table"] = random_table(random, *shape)
        if changes:
            keys |= {"previous": [name], "transition": random_table(random, size[name], *shape)}
        return name, keys

    variables = [
        variable("profile", "profile", lasts="user"),
        variable("context", "context", lasts="user", changes=True),
        variable("mood", "affect", ["context"], "user", changes=True),
        variable("goal", "goal", ["profile", "context"], "user", changes=True),
        variable("action", "action", ["profile", "goal"]),
        variable("cue", "cue", ["context", "mood"]),
    ]
    return um.Network.from_dict({"variables": dict(variables)})


def hmm_network(states, symbols=30, seed=0):
    """An HMM with no prior, so that EM is plain Baum-Welch."""
    random = np.random.default_rng(seed)
    state = {"role": "goal", "states": states, "lasts": "user", "previous": ["state"]}
    state |= {
        "table": random_table(random, states),
        "transition": random_table(random, states, states),
    }
    symbol = {"role": "action", "states": symbols, "parents": ["state"]}
    symbol["table"] = random_table(random, states, symbols)
    variables = {"state": state | {"strength": 0}, "symbol": symbol | {"strength": 0}}
    return um.Network.from_dict({"variables": variables})


def in_turn(*calls, rounds=5):
    """The median seconds of each call, timed in turn so that all meet the same conditions."""
    gc.freeze()  # a search of the loaded libraries would fall on whichever call came next
    times = np.empty((rounds, len(calls)))
    for turn in np.ndindex(times.shape):
        start = time.perf_counter()
        calls[turn[1]]()
        times[turn] = time.perf_counter() - start
    return np.median(times, axis=0)


def run(folder, *words):
    """The seconds and peak bytes of one command in a process of its own."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "usermodel", *words], cwd=folder, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    assert status == 0
    return time.perf_counter() - start, usage.ru_maxrss * 1024


class Report:
    """Prints each ratio beside its target, and exits with a failure if any is missed."""

    def __init__(self, title):
        info = Path("/proc/cpuinfo")
        names = [line for line in info.read_text().splitlines() if "model name" in line]
        processor = names[0].split(":")[1].strip() if names else platform.machine()
        blas = {each["architecture"] for each in threadpool_info() if "architecture" in each}
        cores = len(os.sched_getaffinity(0))
        print(f"{title}\n{processor}, {cores} core(s) in use, BLAS kernel {', '.join(blas)}")
        self.missed = 0

    def ratio(self, work, detail, ratio, least, aim):
        verdict = "aim met" if ratio >= aim else "met" if ratio >= least else "MISSED"
        self.missed += ratio < least
        print(f"  {work:<26} {detail:<52} {ratio:7.2f}x  (at least {least}, aim {aim}: {verdict})")

    def scaled(self, work, ours, baseline, name):
        """Time `ours(size)` at sizes 1 and 10, and `baseline` beside the larger.

        A call may return the share of its input that it stopped at, to have its time scaled up.
        Ten times the input may take 15 times as long, since it leaves the caches.
        """
        calls, seconds = (lambda: ours(1), lambda: ours(10), lambda: baseline(10)), []
        for call in calls:
            start, share = time.perf_counter(), call()
            rounds = 1 if time.perf_counter() - start > 2 else 3
            seconds.append(in_turn(call, rounds=rounds)[0] / (share if type(share) is float else 1))
        small, large, theirs = seconds
        self.missed += (missed := bool(large > 15 * small))
        print(
            f"  {work:<34} {small:8.3f} {large:8.3f} s {large / small:5.1f}x"
            f"{' MISSED' * missed}   {name} {theirs:.3f} s: {theirs / large:.2f}x",
            flush=True,
        )

    def finish(self):
        raise SystemExit(int(self.missed))
