"""Values that could be taken for something else are read rightly, or refused with the cause."""

import json
import subprocess
import sys
import uuid
import zipfile
import zoneinfo
from datetime import UTC, datetime
from importlib.resources import files

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import MOOD, network_of

import usermodel as um
from usermodel.affect import AffectModel
from usermodel.events.columns.labels import as_text
from usermodel.events.columns.times import calendar, read_times
from usermodel.events.columns.zones import offsets_of_local
from usermodel.events.log import Log
from usermodel.events.rows.time import seconds_of
from usermodel.model.schema import LogKeys

ASSISTANT = um.load("assistant")
ON_DISK = 500  # bytes of memory, which no log fits in
EITHER_MEMORY = pytest.mark.parametrize("memory", ["2GB", ON_DISK])
SPENDING = network_of(spent={"role": "context", "bins": [100, 1000], "table": [0.3, 0.3, 0.4]})
SMALL, LARGE = SPENDING["spent"].states[::2]


def times_of(cells, **keys):
    return list(read_times(Log(pa.table({"time": cells})), "time", LogKeys(**keys)))


def folder_of(path, contents):
    for name, content in contents.items():
        (path / name).write_text(content, "utf-8")
    return path


def assert_refused(network, log, message, memory="2GB"):
    with pytest.raises(um.LogError, match=message):
        um.replay(network, log, memory=memory)
    assert not um.check(network, log).ok


@pytest.mark.parametrize("form", ["%Y%m%d", "%Y%m%d%H%M", "%Y%m%d%H%M%S"])
@pytest.mark.parametrize("kind", [int, float, str, lambda text: f" {text}.0"])
def test_dates_as_digits(form, kind):
    oslo = zoneinfo.ZoneInfo("Europe/Oslo")
    texts = [datetime(2025, month, 9, 14, 30, 59).strftime(form) for month in (1, 7)]
    expected = [datetime.strptime(text, form).replace(tzinfo=oslo).timestamp() for text in texts]
    assert times_of(list(map(kind, texts)), timezone=oslo.key) == expected
    keys = LogKeys(timezone=oslo.key, dates="year-first")
    assert [seconds_of(kind(text), keys) for text in texts] == expected
    assert times_of(list(map(kind, texts)), unit="ms") == [int(text) / 1000 for text in texts]


def test_one_number_of_eight_digits_could_be_seconds():
    for number in (20250101, 20250101.0, np.int64(20250101)):
        with pytest.raises(um.LogError, match="`unit`"):
            seconds_of(number, LogKeys())
    assert seconds_of(20250101, LogKeys(unit="s")) == seconds_of("20250101", LogKeys(unit="s"))
    assert seconds_of(20250199, LogKeys()) == 20250199
    counter = list(range(20_250_000, 20_253_000, 7))
    assert times_of(counter) == counter


@pytest.mark.parametrize(
    "cells",
    [
        [45658.25, 45659.5],
        [45658, 45668],
        [20250101, 20250111, 20250230],
        [20250101, 20250111, 0],
        [2025010109, 2025011114],
        [20250101093000123, 20250111093000123],
        [13385000000000000, 13385000001000000],
    ],
)
def test_times_that_cannot_be_what_they_seem(cells):
    assert_refused(ASSISTANT, pd.DataFrame({"time": cells, "action": "menu"}), "`unit`")


@EITHER_MEMORY
@pytest.mark.parametrize(
    ("contents", "expected"),
    [
        ({"a.csv": "user;spent;price\na;1.234;2,25\na;950;1,5\n"}, LARGE),
        ({"a.csv": "user;spent\na;1.234\n", "b.csv": "user;spent\nb;2,5\n"}, LARGE),
        ({"a.csv": "user;spent\na;1.234\n", "b.csv": "user;spent;price\nb;2;2,5\n"}, LARGE),
        ({"a.csv": "user;spent;price\na;1,234;2,25\n"}, SMALL),
        ({"a.csv": "user;spent;price\na;1.234;2.25\n"}, SMALL),
        ({"a.csv": "user;spent\na;1.234\nb;0.5\n"}, SMALL),
        ({"a.csv": "user,spent\na,1.234\n"}, SMALL),
        ({"a.jsonl": '{"user": "a", "spent": 1.234, "tags": "1,5"}'}, SMALL),
        ({"a.jsonl": '{"user": "a", "spent": "1.234", "price": "1,5"}'}, None),
        ({"a.csv": "user;spent\na;1.234\na;950\n"}, None),
        ({"a.csv": 'user,spent,price\na,1.234 €,"2,25 €"\n'}, None),
        ({"a.csv": "user\tspent\tprice\na\t1.234\t2,25\n"}, None),
        ({"a.csv": 'user,spent,price\na,"1,234",2.25\n'}, None),
        ({"a.csv": "user;spent;price\na;1.234;2,5\n", "b.csv": "user,spent\nb,2.5\n"}, None),
        ({"a.jsonl": '{"user": "a", "spent": 1.234}', "b.csv": "user;spent\na;2,5\n"}, None),
    ],
)
def test_a_mark_that_could_set_off_thousands(contents, expected, memory, tmp_path):
    folder = folder_of(tmp_path, contents)
    if expected:
        assert um.replay(SPENDING, folder, memory=memory)["spent"][0] == expected
    else:
        assert_refused(SPENDING, folder, "`decimal`", memory)


def test_a_thousands_point_in_a_frame_of_text():
    log = pd.DataFrame({"spent": ["950", "1.234"], "price": ["1,5", "2,25"]})
    assert_refused(SPENDING, log, "`decimal`")
    assert um.replay(SPENDING.with_log(decimal=","), log)["spent"][1] == LARGE


FIRST = pd.DataFrame({"user": "a", "session": 1, "time": [1, 2], "action": "type", "dwell": 2.5})
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "parquet": pd.DataFrame.to_parquet,
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
}


@EITHER_MEMORY
@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("column", ["session", "action", "dwell"])
def test_a_column_renamed_in_a_later_file(column, suffix, memory, tmp_path):
    WRITERS[suffix](FIRST, tmp_path / f"1.{suffix}")
    WRITERS[suffix](FIRST.rename(columns={column: "other"}), tmp_path / f"2.{suffix}")
    assert_refused(ASSISTANT, tmp_path, f'2.{suffix}: .*"{column}".*"other"', memory)


@EITHER_MEMORY
def test_what_a_file_may_lack(memory, tmp_path):
    FIRST.assign(goal="print", note="x").to_csv(tmp_path / "1.csv", index=False)
    FIRST.to_csv(tmp_path / "2.csv", index=False)
    WRITERS["jsonl"](FIRST.drop(columns="dwell"), tmp_path / "3.jsonl")
    assert len(um.replay(ASSISTANT, tmp_path, memory=memory)) == 6
    FIRST.drop(columns="dwell").to_csv(tmp_path / "0.csv", index=False)
    assert_refused(ASSISTANT, tmp_path, '0.csv: there is no column "dwell"', memory)


OPEN = network_of(
    mood=MOOD,
    page={"role": "cue", "states": ["a", "b"], "otherwise": "b", "table": [0.5, 0.5]},
    size={"role": "cue", "bins": [1], "table": [0.5, 0.5]},
)


@pytest.mark.parametrize("suffix", ["xlsx", "csv"])
@pytest.mark.parametrize("column", ["user", "session", "time", "page", "size"])
def test_a_formulas_error_is_no_value(column, suffix, tmp_path):
    good = {"user": "a", "session": 1, "time": 1, "page": "a", "size": 2.5, "unused": "#REF!"}
    log, path = pd.DataFrame([good, good, good | {column: "#DIV/0!"}]), tmp_path / f"log.{suffix}"
    write = pd.DataFrame.to_excel if suffix == "xlsx" else pd.DataFrame.to_csv
    write(log[:2], path, index=False)
    assert len(um.replay(OPEN, path)) == 2
    write(log, path, index=False)
    for memory in ("2GB", ON_DISK):
        assert_refused(OPEN, path, "row 3: .*#DIV/0!", memory)


def test_a_formula_that_was_never_calculated(tmp_path):
    pd.DataFrame({"size": [2.5, "=A2*2"], "page": "a"}).to_excel(tmp_path / "log.xlsx", index=False)
    assert_refused(OPEN, tmp_path / "log.xlsx", "row 2: .*NEVER CALCULATED")


def test_an_errors_name_may_be_a_state(tmp_path):
    shown = network_of(shown={"role": "cue", "states": ["#REF!", "ok"], "table": [0.2, 0.8]})
    found = um.replay(shown, folder_of(tmp_path, {"log.csv": "shown\n#REF!\n"}))
    assert found["log_likelihood"][0] == pytest.approx(np.log(0.2))


def test_a_formulas_error_among_words_or_in_opendocument(tmp_path):
    book = openpyxl.Workbook()
    for row in (["query"], ["red shoes"], ["#NAME?"]):
        book.active.append(row)
    book.save(tmp_path / "log.xlsx")
    with pytest.raises(um.LogError, match=r"row 2: .*spreadsheet's error"):
        um.fit(network_of(query={"role": "cue", "kind": "words"}), tmp_path / "log.xlsx")
    cells = {"size": "", "#REF!": 'office:string-value="" calcext:value-type="error"'}
    rows = "".join(
        f'<table:table-row><table:table-cell office:value-type="string" {more}>'
        f"<text:p>{text}</text:p></table:table-cell></table:table-row>"
        for text, more in cells.items()
    )
    with zipfile.ZipFile(tmp_path / "log.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="Log">{rows}</table:table>')
    assert_refused(OPEN, tmp_path / "log.ods", "row 1: .*#REF!")


@pytest.mark.parametrize("name", ["Europe/Oslo", "Australia/Lord_Howe", "America/St_Johns"])
def test_zones_agree_with_zoneinfo(name):
    zone, random = zoneinfo.ZoneInfo(name), np.random.default_rng(0)
    seconds = np.append(1.7e9 // 900 * 900 + 900 * np.arange(35000), random.uniform(0, 4e9, 500))
    moments = [datetime.fromtimestamp(second, zone) for second in seconds]
    assert list(calendar(seconds, "hour", name)) == [each.hour for each in moments]
    assert list(calendar(seconds, "weekday", name)) == [each.weekday() for each in moments]
    clocks = [datetime.fromtimestamp(second, UTC).replace(tzinfo=zone) for second in seconds]
    offsets, twice = offsets_of_local(seconds, name)
    assert list(offsets) == [each.utcoffset().total_seconds() for each in clocks]
    assert list(twice) == [each.utcoffset() > each.replace(fold=1).utcoffset() for each in clocks]


@pytest.fixture
def zone_unknown_to_arrow(tmp_path):
    """Oslo's rules, under a name that only `zoneinfo` can find."""
    (tmp_path / "Test").mkdir()
    (tmp_path / "Test/Oslo").write_bytes(
        files("tzdata.zoneinfo.Europe").joinpath("Oslo").read_bytes()
    )
    zoneinfo.reset_tzpath([str(tmp_path)])
    yield "Test/Oslo"
    zoneinfo.reset_tzpath()


@EITHER_MEMORY
def test_zones_need_no_system_database(zone_unknown_to_arrow, memory, tmp_path):
    zone, noon = zone_unknown_to_arrow, datetime(2025, 7, 1, 12, tzinfo=UTC).timestamp()
    assert times_of(["2025-07-01 14:00"], timezone=zone) == [noon]
    stamps = pa.array([int(noon), None], pa.timestamp("s", zone))
    assert as_text(stamps).to_pylist() == ["2025-07-01 14:00:00+0200", None]
    late = {"role": "context", "derive": "hour", "bins": [13], "table": [0.5, 0.5]}
    network = network_of(late=late).with_log(timezone=zone)
    (logs := tmp_path / "logs").mkdir()
    pq.write_table(pa.table({"time": stamps[:1]}), logs / "1.parquet")
    for rows in (1, 2):
        um.replay(network, logs, output=tmp_path / "out.csv", memory=memory)
        written = pd.read_csv(tmp_path / "out.csv")
        assert list(written["late"]) == ["from 13"] * rows
        assert times_of(list(written["time"])) == [noon] * rows
        (logs / "2.csv").write_text("time\n2025-07-01T12:00:00Z\n")


@EITHER_MEMORY
@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_ids_of_unusual_types_are_written_as_text(output, memory, tmp_path):
    ids = [uuid.UUID(int=2**127 + number) for number in (1, 2, 1)]
    arrow = pa.table({"user": pa.array([i.bytes for i in ids], pa.uuid()), "page": ["a"] * 3})
    pq.write_table(arrow, tmp_path / "log.parquet")
    months = pd.period_range("2025-01", periods=3, freq="M")
    for log, users in (
        (arrow, ids),
        (arrow.set_column(0, "user", arrow["user"].cast(pa.binary(16))), ids),
        (tmp_path / "log.parquet", ids),
        (pd.DataFrame({"user": ids, "page": "a"}), ids),
        (pl.DataFrame({"user": pl.Series(ids, dtype=pl.Object), "page": "a"}), ids),
        (pd.DataFrame({"user": [1, "b", 2**70], "page": "a"}), [1, "b", 2**70]),
        (pd.DataFrame({"user": months, "page": "a"}), months),
    ):
        um.replay(OPEN, log, output=tmp_path / output, memory=memory)
        assert Log.of(tmp_path / output).arrow("user").to_pylist() == list(map(str, users))


@EITHER_MEMORY
@pytest.mark.parametrize("column", ["user", "session"])
@pytest.mark.parametrize("ids", [(2**60 + 1, 7.0), (7.5, 2**60 + 1), (np.uint64(2**63 + 1), -7)])
def test_huge_ids_beside_another_type(ids, column, memory, tmp_path):
    for number, each in enumerate(ids):
        FIRST.assign(**{column: each}).to_parquet(tmp_path / f"{number}.parquet")
    with pytest.raises(um.LogError, match=f'"{column}" holds u?int64'):
        um.replay(ASSISTANT, tmp_path, memory=memory)


def test_one_events_pairs_need_no_table_library():
    pairs = [
        {"key": "n", "value": {"string_value": None, "int_value": 0}},
        {"key": "s", "value": "x"},
    ]
    program = (
        "import sys; from usermodel.events.pairs import as_mapping\n"
        f"assert as_mapping({pairs}) == {json.dumps({'n': 0, 's': 'x'})}\n"
        "assert as_mapping([{'key': 'a', 'item': 1}]) is None\n"
        "assert not {'pandas', 'pyarrow', 'duckdb'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("negative", ["({})", "{}-"])
def test_many_negatives_in_an_accountants_style_do_not_make_numbers_categories(negative):
    cue = [negative.format(row / 4) if row % 2 else str(row / 4) for row in range(40)]
    with pytest.raises(um.LogError, match=r"row 1 .* is not a number"):
        AffectModel().fit(pd.DataFrame({"label": ["a", "b"] * 20, "cue": cue}))
