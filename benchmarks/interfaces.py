"""One job through each kind of table and the command line, on 100,000 and a million events.

A frame is beside the same job on Arrow. A file is beside that job on what pandas reads of it.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from harness import Report

import usermodel as um

NETWORK = um.load("assistant")
EUROPEAN = {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %H:%M:%S"}
JOBS = {
    "replay": partial(um.replay, NETWORK, hide="goal"),
    "fit": partial(um.fit, NETWORK, iterations=3),
    "evaluate": partial(um.evaluate, NETWORK),
}
# How pandas writes each file, and reads it back.
FILES = {
    "log.parquet": (pd.DataFrame.to_parquet, pd.read_parquet),
    "log.csv": (
        partial(pd.DataFrame.to_csv, index=False),
        partial(pd.read_csv, parse_dates=["time"]),
    ),
    "european.csv": (
        partial(pd.DataFrame.to_csv, index=False, **EUROPEAN),
        partial(pd.read_csv, parse_dates=["time"], **EUROPEAN),
    ),
    "log.jsonl": (
        partial(pd.DataFrame.to_json, orient="records", lines=True, date_format="iso"),
        partial(pd.read_json, lines=True),
    ),
}


def log_of(events):
    """In time order, with text for ids and dates for times."""
    log = um.simulate(NETWORK, events // 50, 50, sessions=2, hidden=True)
    log = log.drop(columns=["expertise", "place", "mood"]).sort_values("time", ignore_index=True)
    return log.assign(
        user="u" + log["user"].astype(str), time=pd.to_datetime(log["time"] // 1, unit="s")
    )


def frames(report, logs, expected):
    arrow = {size: pa.Table.from_pandas(log) for size, log in logs.items()}
    kinds = {"pandas": logs, "Polars": {size: pl.from_pandas(log) for size, log in logs.items()}}
    kinds["pandas objects"] = {
        size: log.astype(dict.fromkeys(log.select_dtypes("str"), object))
        for size, log in logs.items()
    }
    for kind, tables in kinds.items():
        np.testing.assert_allclose(JOBS["replay"](tables[1])["goal:print"], expected, atol=1e-9)
        for name, job in JOBS.items():
            report.scaled(
                f"{name}, {kind}",
                lambda size, job=job, tables=tables: job(tables[size]),
                lambda size, job=job: job(arrow[size]),
                "Arrow",
            )


def files(report, logs, expected, folder):
    job = JOBS["replay"]
    for name, (write, read) in FILES.items():
        paths = {size: folder / f"{size}-{name}" for size in logs}
        for size, log in logs.items():
            write(log, paths[size])
        np.testing.assert_allclose(job(paths[1])["goal:print"], expected, atol=1e-8)
        report.scaled(
            f"replay, {name}",
            lambda size, paths=paths: job(paths[size]),
            lambda size, paths=paths, read=read: job(read(paths[size])),
            "pandas first",
        )
    for name, write in (("out.parquet", "to_parquet"), ("out.csv", "to_csv")):
        report.scaled(
            f"replay, to {name}",
            lambda size, path=folder / name: job(logs[size], output=path),
            lambda size, path=folder / name, write=write: getattr(job(logs[size]), write)(path),
            "pandas after",
        )


def commands(report, folder):
    """Each beside the same call in a process that is already running."""
    calls = {
        "replay assistant {} -o out.parquet": partial(
            um.replay, NETWORK, output=folder / "o.parquet"
        ),
        "fit assistant {} --iterations 3 -o model.npz": JOBS["fit"],
        "evaluate assistant {}": JOBS["evaluate"],
        "check assistant {}": partial(um.check, NETWORK),
        "init {}": um.draft,
    }
    for line, call in calls.items():

        def run(size, line=line):
            words = [sys.executable, "-m", "usermodel", *line.format(f"{size}-log.csv").split()]
            subprocess.run(words, cwd=folder, check=True, capture_output=True)

        report.scaled(
            f"usermodel {line.split()[0]}, log.csv",
            run,
            lambda size, call=call: call(folder / f"{size}-log.csv"),
            "in Python",
        )


if __name__ == "__main__":
    report, logs = Report(__doc__), {size: log_of(100_000 * size) for size in (1, 10)}
    expected = JOBS["replay"](pa.Table.from_pandas(logs[1]))["goal:print"]
    frames(report, logs, expected)
    with tempfile.TemporaryDirectory() as folder:
        files(report, logs, expected, Path(folder))
        commands(report, Path(folder))
    report.finish()
