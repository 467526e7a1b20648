"""Files as exporters name and pack them are read; files that are no tables are refused as such."""

import bz2
import gzip
import json
import lzma
import sqlite3
import zipfile
from contextlib import closing

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import network_of

import usermodel as um
from usermodel.events.files.snowplow import ENRICHED_FIELDS
from usermodel.events.log import Log
from usermodel.events.user_groups import write_batches

ASSISTANT = um.load("assistant")
ACTIONS = ["menu", "help", "type"]
EVENTS = [{"user": f"u{n % 4}", "time": n, "action": ACTIONS[n % 3]} for n in range(300)]
EXPECTED = um.replay(ASSISTANT, pd.DataFrame(EVENTS))["log_likelihood"]


def lines(events):
    return "".join(json.dumps(event) + "\n" for event in events).encode()


def saved(folder, contents):
    for name, content in contents.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def assert_read(log):
    for memory in ("2GB", "400KB"):
        found = um.replay(ASSISTANT, log, memory=memory)["log_likelihood"]
        np.testing.assert_allclose(found, EXPECTED)
    assert um.check(ASSISTANT, log).ok
    assert "role: action" in um.draft(log)


EARLY, LATE = lines(EVENTS[:100]), lines(EVENTS[100:])
EXPORTS = {
    "Segment": {
        "logs/source/1741564800000/1741600000000.f3a9.gz": gzip.compress(EARLY),
        "logs/source/1741651200000/1741700000000.abcd.gz": gzip.compress(LATE),
    },
    "BigQuery": {"events-000000000000": EARLY, "events-000000000001": gzip.compress(LATE)},
    "PostHog": {
        "a.jsonl.br": pa.compress(EARLY, "brotli", asbytes=True),
        "b.parquet.zst": pd.DataFrame(EVENTS[100:]).to_parquet(compression="zstd"),
        "b_manifest.json": '{"files": []}',
    },
    "Mixpanel": {"a/export.json.gz": gzip.compress(EARLY + LATE), "a/complete": ""},
    "an hour with no events": {
        "a.json.gz": gzip.compress(b""),
        "b.json": EARLY + LATE,
        "c.json": "[]",
    },
    "other packings": {"a.json.bz2": bz2.compress(EARLY), "b.json.xz": lzma.compress(LATE)},
    "zstd": {"a.csv.zst": pa.compress(pd.DataFrame(EVENTS).to_csv().encode(), "zstd", True)},
    "xAPI": {"a.json": json.dumps({"statements": EVENTS, "more": ""}, indent=1)},
    "xAPI's pages": {
        "a.json": lines({"more": "x", "statements": EVENTS[n : n + 100]} for n in (0, 100, 200))
    },
    "Moodle": {"logs.json": json.dumps([EVENTS])},
}


@pytest.mark.filterwarnings("error::usermodel.LogWarning")
@pytest.mark.parametrize("export", EXPORTS)
def test_folders_as_exporters_fill_them(export, tmp_path):
    saved(tmp_path, EXPORTS[export])
    assert_read(tmp_path)
    assert len(Log.of(tmp_path / "**" / "*")) == len(EVENTS)


def test_a_zip_archive_is_a_folder(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "export.zip", "w") as archive:
        archive.writestr("187520/187520_2025-03-10_0#1.json.gz", gzip.compress(EARLY))
        archive.writestr("187520/187520_2025-03-10_1#1.json.gz", gzip.compress(LATE))
    assert_read(path)
    assert_read(tmp_path)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("late.json", "{}\nnonsense")
    with pytest.raises(um.LogError, match=r"export\.zip.late\.json, row 2"):
        um.replay(ASSISTANT, path)


def test_snowplows_events_have_no_header(tmp_path):
    event = {
        "collector_tstamp": "2025-03-10 09:00:00.000",
        "page_title": '"Home',
        "event_name": "ping",
    }
    row = "\t".join(event.get(name, "") for name in ENRICHED_FIELDS) + "\n"
    saved(tmp_path, {"run/part-00000.gz": gzip.compress(2 * row.encode())})
    assert row.split("\t").index("ping") == 126
    assert Log.of(tmp_path).table(event).to_pylist() == [event] * 2


@pytest.mark.parametrize("memory", ["2GB", "2KB"])
def test_lists_of_keys_and_values(memory, tmp_path):
    def pair(key, **value):
        return {"key": key, "value": {"string_value": None, "int_value": None} | value}

    events = [
        {"params": [pair("page", string_value="home"), pair("n", int_value=2**60 + 1)]},
        {"params": []},
        {"params": None},
        {"params": [pair("n", int_value=0), pair("page", string_value="cart")]},
    ]
    page = {"role": "cue", "column": "params.page", "states": ["home", "cart"], "table": [0.2, 0.8]}
    n = {"role": "cue", "column": "params.n", "states": [str(2**60 + 1), "0"], "table": [0.4, 0.6]}
    table = pa.Table.from_pylist(events)
    as_text = pd.DataFrame({"row": 1, "params": [json.dumps(e["params"]) for e in events]})
    pq.write_table(table, tmp_path / "log.parquet")
    for log in (
        table,
        pd.DataFrame(events),
        pl.from_arrow(table),
        table.to_pandas(integer_object_nulls=True),
        as_text,
        tmp_path / "log.parquet",
        saved(tmp_path, {"log.jsonl": lines(events)}),
        saved(tmp_path, {"log.csv": as_text.to_csv(index=False)}),
    ):
        found = um.replay(network_of(page=page, n=n), log, memory=memory)["log_likelihood"]
        np.testing.assert_allclose(np.exp(np.asarray(found)), [0.08, 1, 1, 0.48])
        assert "params.page" in um.draft(log, user="none")


@pytest.mark.parametrize("memory", ["2GB", "2KB"])
def test_a_day_without_some_key_is_no_lost_column(memory, tmp_path):
    page = [{"key": "page", "value": "home"}]
    table = pa.table({"params": [page, [], [], [{"key": "scroll", "value": "9"}]]})
    for day, rows in enumerate([table[:2], table[2:3], table[3:]]):
        pq.write_table(rows, tmp_path / f"{day}.parquet")
    cue = {"role": "cue", "column": "params.page", "states": ["home", "cart"], "table": [0.2, 0.8]}
    found = um.replay(network_of(page=cue), tmp_path, memory=memory)["log_likelihood"]
    np.testing.assert_allclose(np.exp(found), [0.2, 1, 1, 1])


def nested(depth):
    return {"in": nested(depth - 1)} if depth else 1


UNUSED = {
    "keys without end": lambda n: {f"k{n}x{m}": {f"j{n}": 1} for m in range(10)},
    "depth": lambda n: nested(200),
    "mixed types": lambda n: [1, "a", {"b": [1, "c"]}, [{"key": 1}], None, 2**70, {"b": 2}][n % 7],
    "half an emoji": lambda n: {"cut \ud83d": "\ude00 \\ud83d \U0001f600"},
    "a long cell": lambda n: "long " * 210_000 * (n == 7),
}


@pytest.mark.parametrize("kind", UNUSED)
def test_an_unused_field_spoils_nothing(kind, tmp_path):
    events = [event | {"extra": UNUSED[kind](n)} for n, event in enumerate(EVENTS)]
    assert_read(saved(tmp_path, {"log.jsonl": lines(events)}))
    assert len(Log.of(saved(tmp_path, {"log.json": json.dumps(events)}))) == len(events)
    assert_read(pd.DataFrame(events))


def test_a_field_is_found_among_any_number_and_at_any_depth(tmp_path):
    events = [{f"k{n}": 1, "in": nested(20)} for n in range(3000)]
    cue = {"role": "cue", "states": ["1", "2"], "table": [0.5, 0.5]}
    network = network_of(k7=cue, deep=cue | {"column": ".".join(["in"] * 21)})
    found = um.replay(network, saved(tmp_path, {"log.jsonl": lines(events)}))
    assert found["log_likelihood"].sum() == pytest.approx(3001 * np.log(0.5))


def test_a_repeated_name_in_a_frame_matters_only_if_it_is_used():
    log = pd.DataFrame(EVENTS).assign(note="x")
    assert_read(log[["user", "time", "action", "note", "note"]])
    with pytest.raises(um.LogError, match='could each be "action"'):
        um.replay(ASSISTANT, log[["user", "time", "action", "action"]])


def test_empty_buckets_take_no_room_on_disk(tmp_path):
    table = pa.table({"user": ["someone"] * 10_000})
    write_batches(tmp_path / "chunk", table, [0] * 200 + [10_000])
    assert (tmp_path / "chunk").stat().st_size < 2 * table.nbytes


def test_unused_columns_of_unlike_types(tmp_path):
    kinds = [2**60 + 1, 0.5, [1], {"a": 1}, {"a": [1]}, b"\xff"]
    for number, value in enumerate(kinds):
        events = [event | {"extra": value} for event in EVENTS[50 * number : 50 * number + 50]]
        pq.write_table(pa.Table.from_pylist(events), tmp_path / f"{number}.parquet")
    assert_read(tmp_path)


@pytest.mark.parametrize(
    "note", ["a,b;c,d\n" * 30000, 'user;time;action\n"x"\n' * 9000], ids=range(2)
)
@pytest.mark.parametrize("row", [0, 200])
def test_a_long_note_over_many_lines(note, row, tmp_path):
    log = pd.DataFrame(EVENTS).assign(note=[note * (n == row) for n in range(300)])
    assert_read(saved(tmp_path, {"log.csv": log.to_csv(index=False)}))


@pytest.mark.parametrize("name", ["log.csv", "log.jsonl"])
def test_bad_bytes_matter_only_where_they_are_used(name, tmp_path):
    log = pd.DataFrame(EVENTS).assign(town="café", note=["cut ~"] + ["fine"] * 299)
    text = log.to_csv() if "csv" in name else log.to_json(orient="records", force_ascii=False)
    path = saved(tmp_path, {name: text.encode().replace(b"~", b"\xf0\x9f")})
    assert_read(path)
    assert um.fit(network_of(town={"role": "cue"}), path)["town"].states[0] == "café"
    with pytest.raises(um.LogError, match=r'row 1: .*"note".*`encoding`'):
        um.fit(network_of(note={"role": "cue"}), path)


def repeated(line):
    return "".join(line.format(n) + "\n" for n in range(10, 50))


NO_TABLES = {
    "access.log": repeated('192.0.2.{0} - - [10/Mar/2025:09:{0}:00 +0000] "GET /" 200 "A (x, y)"'),
    "app.log": repeated("2025-03-10 09:00:{0},123 INFO user {0} signed in"),
    "syslog": repeated("Mar 10 09:00:{0} host cron[{0}]: started"),
    "pairs.log": repeated("level=info user=u{0} action=menu"),
    "letter.txt": "Dear all,\n\nThe export is late, you know, and\nwill come soon.\nYours,\nUs\n",
    "prose.csv": repeated("It was the best of {0} times, and it was the worst of them."),
    "page.csv": "<!DOCTYPE html>\n<html><body>Sign in, please</body></html>\n",
    "table.xls": "<table><tr><td>user</td><td>action</td></tr></table>",
    "log.xml": '<?xml version="1.0"?>\n<log>\n' + repeated('<event user="{0}"/>'),
    "network.yaml": "variables:\n  goal:\n    role: goal\n",
    "dump.sql": repeated("INSERT INTO log VALUES ({0}, 'u{0}', 'menu');"),
    "noise.csv": np.random.default_rng(0).bytes(5000),
    "image.png": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(100),
    "report.pdf": b"%PDF-1.7\n1 0 obj\n",
    "dated.csv": repeated("u{0},2025-03-{0},menu"),
    "counted.csv": repeated("u{0},{0},menu"),
    "named.tsv": "ann\tmenu\nann\thelp\nbob\tmenu\n",
}


@pytest.mark.parametrize("name", [*NO_TABLES, "log.db", "photos.zip", "headless.xlsx"])
def test_a_file_that_is_no_table(name, tmp_path):
    path = tmp_path / name
    if name == "log.db":
        with closing(sqlite3.connect(path)) as database:
            database.execute("CREATE TABLE log (user, action)")
    elif name == "photos.zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("image.png", NO_TABLES["image.png"])
    elif name == "headless.xlsx":
        pd.DataFrame(EVENTS).to_excel(path, header=False, index=False)
    else:
        saved(tmp_path, {name: NO_TABLES[name]})
    for read in (um.draft, lambda log: um.replay(ASSISTANT, log)):
        with pytest.raises(um.LogError, match=f"{name} is not a table"):
            read(path)
    assert "is not a table" in um.check(ASSISTANT, path).problems[0].problem


@pytest.mark.parametrize(
    "text",
    [
        "0,1,2\n5,1,7\n0,2,2\n",
        "name,2023,2024\na,1,2\n",
        "search query\nred shoes\nhat\n",
        "Who are you?,How did you like the new page?\nann,well\n",
        "who,search\nann,search\nbob,menu\n",
        "name,2025-01-01,2025-01-02\nann,1,2\n",
    ],
)
def test_unusual_headers_are_still_headers(text, tmp_path):
    log = Log.of(saved(tmp_path, {"log.csv": text}))
    assert log.columns == text.split("\n")[0].split(",")
