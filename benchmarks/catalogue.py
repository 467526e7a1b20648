"""`next_item` on a simulated catalogue of 100,000 items: fitting, and the live top 20."""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from harness import Report, in_turn, run

import usermodel as um

ITEMS, VISIT = 100_000, 8


def clicks(count):
    """Visits start at popular items, and then mostly move nearby, repeat, or jump."""
    random, visits = np.random.default_rng(0), count // VISIT
    popularity = 1 / (random.permutation(ITEMS) + 100)
    items = random.choice(ITEMS, (VISIT, visits), p=popularity / popularity.sum())
    for step in range(1, VISIT):
        moves = random.geometric(0.15, visits) * random.choice([-1, 1], visits)
        near, way = (items[step - 1] + moves) % ITEMS, random.random(visits)
        earlier = items[random.integers(step, size=visits), np.arange(visits)]
        items[step] = np.select([way < 0.6, way < 0.9], [near, earlier], items[step])
    return pa.table({"user": np.arange(visits * VISIT) // VISIT, "action": items.T.ravel()})


if __name__ == "__main__":
    report = Report(f"A catalogue of {ITEMS:,} items")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for count in (10_000, 1_000_000, 10_000_000):  # the first loads the kernels
            pq.write_table(clicks(count), folder / "log.parquet")
            (folder / "model.npz").unlink(missing_ok=True)
            seconds, memory = run(folder, "fit", "next_item", "log.parquet", "-o", "model.npz")
            network = um.load(folder / "model.npz")
            pairs = sum(len(each.values) for each in network["action"].pairs.values())
            size = (folder / "model.npz").stat().st_size
            print(
                f"  {count:>10,} clicks, {pairs:>10,} pairs: {seconds:5.1f} s, "
                f"{memory / 1e9:.2f} GB, a file of {size / 1e6:.0f} MB",
                flush=True,
            )
    report.ratio("Memory to fit", "4 GB over the peak", 4e9 / memory, 1, 2)

    tracker, rows = um.Tracker(network), clicks(8000).to_pylist()
    rows = [row for number, row in enumerate(rows) if number % VISIT < 5]
    users, scores = range(1000), np.random.default_rng(0).random(ITEMS)
    observe, top, dense = in_turn(
        lambda: [tracker.observe(row["user"], {"action": row["action"]}) for row in rows[:1000]],
        lambda: [tracker.predict(user % 200, "action", top=20) for user in users],
        lambda: [np.argpartition(scores, -20)[-20:] for _ in users],
    )
    detail = f"{top * 1e3:.0f} µs (observe {observe * 1e3:.0f}); a dense pass {dense * 1e3:.0f} µs"
    report.ratio("The live top 20", detail, dense / top, 1, 3)
    report.finish()
