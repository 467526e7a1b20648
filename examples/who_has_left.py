"""Which readers of a newsletter have probably left for good, learnt from their visits' times alone.

Some read daily and some weekly, so five days of silence mean much for one and little for another.
"""

import numpy as np

import usermodel as um

DAY = 86_400
TODAY = 120 * DAY


def readers(leaving, daily, weekly):
    """A network, given the chance of leaving at a visit and the waits of those who stay."""
    never = [0, 0, 0, 1]
    variables = {
        "habit": {
            "role": "profile",
            "states": ["daily", "weekly"],
            "lasts": "user",
            "table": [0.5, 0.5],
        },
        "leaving": {"role": "goal", "states": ["no", "yes"], "table": [1 - leaving, leaving]},
        "wait": {
            "role": "cue",
            "derive": "wait",
            "bins": [2 * DAY, 5 * DAY, 14 * DAY],
            "parents": ["habit", "leaving"],
            "table": {"daily": {"no": daily, "yes": never}, "weekly": {"no": weekly, "yes": never}},
        },
    }
    return um.Network.from_dict({"variables": variables})


def simulated_visits():
    """Readers join on any day, and make no visit after the one at which they leave."""
    truth = readers(0.04, daily=[0.95, 0.045, 0.005, 0], weekly=[0.05, 0.15, 0.8, 0])
    log = um.simulate(truth, users=400, events=150, hidden=True)
    joined = np.random.default_rng(0).uniform(0, TODAY, 401)[log["user"]]
    log["time"] += joined - log.groupby("user")["time"].transform("first")
    leaves = log["leaving"] == "yes"
    gone = leaves.groupby(log["user"]).cumsum() - leaves > 0
    return log[~gone & (log["time"] <= TODAY)]


if __name__ == "__main__":
    visits = simulated_visits()
    log = visits[["user", "time"]]  # all that a real log would have
    # The zeros say that nobody who stays is away for two weeks. `fit` corrects the other guesses.
    fitted = um.fit(readers(0.2, daily=[0.6, 0.3, 0.1, 0], weekly=[0.2, 0.3, 0.5, 0]), log)
    print(f"A visit is a reader's last with probability {fitted['leaving'].table[1]:.3f}.")

    tracker = um.Tracker(fitted)
    tracker.start_from(log)
    last = visits.groupby("user").last()
    beliefs = [tracker.belief(user, at=TODAY) for user in last.index]
    last["days silent"] = (TODAY - last["time"]) / DAY
    last["seems"] = [belief.best("habit") for belief in beliefs]
    last["P(left)"] = [belief["leaving"]["yes"] for belief in beliefs]
    last["has left"] = last["leaving"] == "yes"

    quiet = last[last["days silent"].between(4, 7)].sort_values("P(left)", ascending=False)
    shown = quiet.groupby("seems").head(4)[["days silent", "seems", "P(left)", "has left"]]
    print(f"\nSome who have been silent for four to seven days:\n{shown.round(2)}\n")
    likely = last[last["P(left)"] > 0.5]
    print(f"{len(likely)} of {len(last)} have probably left, and {likely['has left'].sum()} did.")
