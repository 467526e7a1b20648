"""Parquet to Parquet through the command line, on a log in time order: memory, and growth."""

import tempfile
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet
from harness import SIZES, Report, run, user_network

import usermodel as um
from usermodel.offline import replay_job


def write_log(network, events, path):
    """Users of 50 events each, whose rows are spread all through the file."""
    log = pa.Table.from_pandas(um.simulate(network, 20_000, 50).drop(columns="session"))
    steps = [log.take(list(range(step, len(log), 50))) for step in range(50)]
    with pyarrow.parquet.ParquetWriter(path, log.schema) as writer:
        for step in steps:
            copies = range(events // len(log))
            users = [step["user"].to_numpy() + 20_000 * copy for copy in copies]
            writer.write_table(
                pa.concat_tables(step.set_column(0, "user", [each]) for each in users)
            )


def command(folder):
    return run(
        folder, "replay", "model.npz", "log.parquet", "--mode", "smooth", "-o", "out.parquet"
    )


def share_of_the_engine(network, folder):
    """The seconds of a replay in this process, and the share of them that inference takes."""
    infer, spent = replay_job._INFERENCE["smooth"], []

    def timed(*arguments):
        start = time.perf_counter()
        found = infer(*arguments)
        spent.append(time.perf_counter() - start)
        return found

    replay_job._INFERENCE["smooth"], start = timed, time.perf_counter()
    um.replay(network, folder / "log.parquet", "smooth", output=folder / "out.parquet")
    total = time.perf_counter() - start
    return total, sum(spent) / total


if __name__ == "__main__":
    report = Report(__doc__)
    with tempfile.TemporaryDirectory() as name:
        folder, network, runs = Path(name), user_network(SIZES[0]), []
        network.save(folder / "model.npz")
        for events in (2 * 10**6, 20 * 10**6):
            write_log(network, events, folder / "log.parquet")
            runs.append(command(folder))
        (small, _), (large, peak) = runs
        report.ratio(
            "20 million, 48 states", f"{peak / 1e9:.2f} GB at the peak, against 2", 2e9 / peak, 1, 1
        )
        detail = f"{large:.1f} s; {large / small:.1f} times 2 million's, against 12"
        report.ratio("20 million, 48 states", detail, 12 * small / large, 1, 1)
        network = user_network(SIZES[1])
        write_log(network, 5 * 10**6, folder / "log.parquet")
        seconds, share = share_of_the_engine(network, folder)
        detail = f"{seconds:.1f} s; {1 - share:.0%} outside inference, against half"
        report.ratio("5 million, 720 states", detail, 0.5 / (1 - share), 1, 1)
    report.finish()
