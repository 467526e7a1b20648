"""Replay a made-up log of two people in a text editor through the ready network `assistant`."""

from pathlib import Path

import pandas as pd

import usermodel as um

network = um.load("assistant")
log = pd.read_csv(Path(__file__).with_name("editor_log.csv")).sort_values(["user", "time"])
beliefs = um.report(network, log, "report.html")

shown = log[["user", "action", "dwell"]].assign(time=log["time"].str[11:])
for name in network.reported:
    confidence = beliefs.filter(like=f"{name}:").max(axis=1)
    shown[name] = beliefs[name] + confidence.map(" {:4.0%}".format)

print(network, end="\n\nThe most probable state after each event:\n\n")
print(shown.to_string(index=False), end="\n\nOpen report.html to browse it.\n")
