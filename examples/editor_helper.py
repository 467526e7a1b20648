"""A text editor's helper, which decides at each action whether to offer help."""

import csv
from pathlib import Path

import usermodel as um


class Helper:
    def __init__(self):
        self.tracker = um.Tracker(um.load("assistant"), history=10)

    def on_event(self, user, event):
        """What to say to the user now, if anything. The editor's event handler calls this."""
        belief = self.tracker.observe(user, event)
        if belief.decide("help") != "offer":
            return None
        goal = belief.confident("goal", 0.75)
        reason = self.tracker.why(user, "mood", "stuck")[0]
        toolbar = belief.decide("toolbar", budget=4).options
        return (
            f"Would you like help to {goal}?" if goal else "Would you like help?",
            f"because of {reason.variable} = {reason.value}; toolbar: {', '.join(toolbar)}",
        )


if __name__ == "__main__":
    helper = Helper()
    with Path(__file__).with_name("editor_log.csv").open(newline="") as log:
        for row in csv.DictReader(log):
            if offer := helper.on_event(row["user"], row):
                print(f"{row['time']} {row['user']}: {offer[0]} ({offer[1]})")
