"""`Tracker.observe` beside a NumPy update written for that one network, on one core."""

import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import HIDDEN, SIZES, Report, in_turn, pin_to_one_core, user_network

import usermodel as um


class ByHand:
    """Batched matrix products over axes (profile, context, mood, goal), with no checks."""

    def __init__(self, network):
        profile, context, mood, goal = (network[name] for name in HIDDEN)
        tables = (profile.table, context.table, mood.table, goal.table)
        self.first, self.beliefs = np.einsum("p,c,cm,pcg->pcmg", *tables), {}
        self.context = context.transition.T.copy()
        self.mood = mood.transition.transpose(1, 2, 0).copy()
        self.goal = goal.transition.transpose(1, 2, 0, 3).copy()
        self.action = {
            str(n): each[:, None, None].copy()
            for n, each in enumerate(np.moveaxis(network["action"].table, -1, 0))
        }
        self.cue = {
            str(n): each[..., None].copy()
            for n, each in enumerate(np.moveaxis(network["cue"].table, -1, 0))
        }

    def observe(self, user, event):
        belief = self.beliefs.get(user)
        if belief is None:
            belief = self.first.copy()
        else:
            moved = (self.context @ belief.reshape(*belief.shape[:2], -1)).reshape(belief.shape)
            belief = self.mood @ moved @ self.goal
        belief *= self.action[event["action"]]
        belief *= self.cue[event["cue"]]
        belief /= belief.sum()
        self.beliefs[user] = belief
        return belief


def events_of(network, users, events):
    log = um.simulate(network, users, events).sort_values("time")
    return list(
        zip(log["user"].astype(str), log[["action", "cue"]].to_dict("records"), strict=True)
    )


def feed(tracker, events):
    for user, event in events:
        belief = tracker.observe(user, event)
    return belief


def latencies(tracker, events):
    """The median and 99th percentile, in words."""
    seconds = []
    for user, event in events:
        start = time.perf_counter()
        tracker.observe(user, event)
        seconds.append(time.perf_counter() - start)
    return "median {:.1f} µs, 99th percentile {:.1f} µs".format(
        *np.percentile(seconds, [50, 99]) * 1e6
    )


def in_memory(report, sizes, targets):
    network = user_network(sizes)
    events, ours, theirs = events_of(network, 100, 50), um.Tracker(network), ByHand(network)
    np.testing.assert_allclose(feed(ours, events).array(*HIDDEN), feed(theirs, events), atol=1e-12)
    mine, peer = (
        in_turn(lambda: feed(ours, events), lambda: feed(theirs, events)) / len(events) * 1e6
    )
    report.ratio(
        f"{np.prod(sizes):,} states",
        f"{mine:.1f} µs an event; NumPy {peer:.1f}",
        peer / mine,
        *targets,
    )
    print(f"    {latencies(ours, events)}")


def in_batches(report, events):
    network = user_network(SIZES[0])
    pairs, many, single = events_of(network, 2000, events), um.Tracker(network), um.Tracker(network)
    rows = [event | {"user": user} for user, event in pairs]
    assert many.observe_many(rows)[-1] == feed(single, pairs)
    ours, loop = in_turn(
        lambda: many.observe_many(rows), lambda: [single.observe(*p) for p in pairs]
    )
    detail = f"{ours / len(rows) * 1e6:.2f} µs an event; a loop {loop / len(rows) * 1e6:.2f}"
    targets = (3, 4) if events > 1 else (1, 3)
    report.ratio(f"observe_many, {events} a user", detail, loop / ours, *targets)


def stored(report, folder):
    network = user_network(SIZES[0])
    events = events_of(network, 1000, 10)
    with um.Tracker(network, folder / "speed.db") as tracker:
        rate = len(events) / in_turn(lambda: feed(tracker, events))[0]
        report.ratio(
            "48 states, with a store", f"{rate:,.0f} events a second, over 10,000", rate / 1e4, 1, 1
        )
        print(f"    {latencies(tracker, events)}")


def tutor_of(skills):
    random = np.random.default_rng(0)
    known = {"role": "profile", "states": ["no", "yes"], "lasts": "user"}
    variables = {
        "skill": {"role": "input", "states": [f"skill {number}" for number in range(skills)]},
        "ability": known | {"states": 3, "table": [0.3, 0.4, 0.3]},
        "known": known
        | {"per": "skill", "parents": ["skill"], "previous": ["known"]}
        | {"table": random.dirichlet([2, 2], skills).tolist()}
        | {"transition": random.dirichlet([2, 2], (2, skills)).tolist()},
        "correct": {"role": "action", "states": [0, 1], "parents": ["known", "ability"]}
        | {"table": random.dirichlet([2, 2], (2, 3)).tolist()},
    }
    return um.Network.from_dict({"variables": variables})


def practised(report, folder, few=10, many=5000):
    """One network, and two students who go round the skills that they have practised."""
    network = tutor_of(many)
    skills = network.states("skill")

    def answers(user, count, events):
        rounds = (skills[turn * 7 % count] for turn in range(events))
        return [(user, {"skill": skill, "correct": n % 2}) for n, skill in enumerate(rounds)]

    with um.Tracker(network, folder / "skills.db") as tracker:
        tracker.observe_many(answers("few", few, few) + answers("many", many, many))
        novice, veteran = answers("few", few, 2000), answers("many", many, 2000)
        seconds = in_turn(lambda: feed(tracker, novice), lambda: feed(tracker, veteran)) / 2000
        report.ratio(
            f"{many:,} practised skills, with a store",
            "{1:.0f} µs an event; at {2} skills {0:.0f}".format(*seconds * 1e6, few),
            seconds[0] / seconds[1],
            0.8,
            1,
        )
        (whole,) = in_turn(lambda: tracker.belief("many").per("known"))
        print(f"    all {many:,} copies by `per`: {whole * 1e3:.0f} ms")


def a_million_users(folder):
    network, event = user_network(SIZES[0]), {"action": "1", "cue": "1"}
    tracker, before = um.Tracker(network), int(Path("/proc/self/statm").read_text().split()[1])
    feed(tracker, ((f"user-{number}", event) for number in range(10**6)))
    pages = int(Path("/proc/self/statm").read_text().split()[1]) - before
    with um.Tracker(network, folder / "size.db") as tracker:
        for start in range(0, 10**6, 10**4):
            tracker.observe_many(
                (f"user-{number}", event) for number in range(start, start + 10**4)
            )
    sizes = np.array([pages * resource.getpagesize(), (folder / "size.db").stat().st_size]) / 1e6
    print(
        "  At a million users of 48 states: {:.0f} bytes each in memory, {:.0f} on disk".format(
            *sizes
        )
    )


if __name__ == "__main__":
    pin_to_one_core()
    report = Report(__doc__)
    for sizes, targets in zip(SIZES, [(2.5, 3.5), (2.5, 3.5), (1.8, 2.5)], strict=True):
        in_memory(report, sizes, targets)
    for events in (10, 1):
        in_batches(report, events)
    with tempfile.TemporaryDirectory() as folder:
        stored(report, Path(folder))
        practised(report, Path(folder))
        if "--quick" not in sys.argv:
            a_million_users(Path(folder))
    report.finish()
