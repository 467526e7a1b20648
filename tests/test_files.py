"""Logs as people really save them give the clean log's result, or a message that says why not."""

import gzip
import io
import json
import sys
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import MOOD, SIGN, network_of

import usermodel as um
from usermodel.events.columns.reader import Reader
from usermodel.events.log import Log

PULSE = {"role": "cue", "kind": "gaussian", "parents": ["mood"], "table": [[0, 900], [1500, 900]]}
SIGNS = SIGN | {"states": ["None", "café, NA"]}
NETWORK = network_of(mood=MOOD | {"half_life": "3d"}, sign=SIGNS, pulse=PULSE)
STAMPS = [datetime(2024, 2, day, hour, 30, 15) for day, hour in ((9, 14), (1, 0), (3, 12), (13, 9))]
CLEAN = pd.DataFrame(
    {
        "user": ["007", "7", "007", "007"],
        "time": STAMPS,
        "sign": ["None", "café, NA", None, "café, NA"],
        "pulse": [0.5, 1234.25, -3.0, None],
    }
)
EXPECTED = um.replay(NETWORK, CLEAN)
TEXT = CLEAN.to_csv(index=False)
HEADER, BODY = TEXT.split("\n", 1)


def assert_clean(source, network=NETWORK, **options):
    beliefs = um.replay(network, source, **options)
    assert list(beliefs["user"]) == list(CLEAN["user"])
    for column in ("mood:calm", "log_likelihood"):
        np.testing.assert_allclose(beliefs[column].to_numpy(), EXPECTED[column], rtol=1e-9)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="log.csv"):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


FORMS = {
    "semicolons and decimal commas": CLEAN.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": CLEAN.to_csv(index=False, decimal=","),
    "thousands": TEXT.replace("1234.25", '"1,234.25"'),
    "currency": CLEAN.assign(pulse=["$0.50", "$1,234.25", "-$3.00", ""]).to_csv(index=False),
    "currency after": CLEAN.assign(pulse=["0,5 €", "1.234,25 €", "-3 €", ""]).to_csv(index=False),
    "percent": CLEAN.assign(pulse=["50%", "123425 %", "-300%", ""]).to_csv(index=False),
    "tabs": CLEAN.to_csv(index=False, sep="\t"),
    "an index": CLEAN.to_csv(),
    "byte-order mark": TEXT.encode("utf-8-sig"),
    "UTF-16": CLEAN.to_csv(index=False, sep="\t").replace("\n", "\r\n").encode("utf-16"),
    "Windows-1252": TEXT.encode("cp1252"),
    "split accents": TEXT.replace("é", "e\N{COMBINING ACUTE ACCENT}"),
    "old Mac line ends": TEXT.replace("\n", "\r"),
    "mixed line ends": TEXT.replace("\n", "\r\n", 2).rstrip(),
    "a title": "Monthly report\n\n" + TEXT,
    "a title from a spreadsheet": "Report,,,\r\nExported,2024,,\r\n,,,\r\n" + TEXT,
    "a separator line": "sep=;\n" + CLEAN.to_csv(index=False, sep=";"),
    "empty rows": HEADER + "\n\n,,,\n" + BODY.replace("\n", "\n  \n", 1) + "\n\n",
    "case and spaces": " User,TIME ,Sign,pulse\n" + BODY.replace("None", " none "),
    "trailing delimiters": TEXT.replace("\n", ",\n"),
    "words for missing numbers": TEXT.removesuffix("\n") + "N/A\n",
}


@pytest.mark.parametrize("memory", ["2GB", "1KB"])
@pytest.mark.parametrize("form", FORMS)
def test_forms_of_text(form, memory, saved):
    assert_clean(saved(FORMS[form]), memory=memory)


def written(form, zone="UTC"):
    local = [stamp.replace(tzinfo=UTC).astimezone(ZoneInfo(zone)) for stamp in STAMPS]
    return CLEAN.assign(time=[stamp.strftime(form) for stamp in local])


@pytest.mark.parametrize(
    ("form", "zone"),
    [
        ("%d/%m/%Y %H:%M:%S", "UTC"),
        ("%m/%d/%y %I:%M:%S %p", "UTC"),
        ("%d.%m.%Y, %H:%M:%S,000", "UTC"),
        ("%Y/%m/%d %H:%M:%S UTC", "UTC"),
        ("%d %b %Y %H:%M:%S", "UTC"),
        ("%B %d, %Y at %I:%M:%S %p", "UTC"),
        ("%Y%m%d%H%M%S", "UTC"),
        ("%Y%m%dT%H%M%SZ", "UTC"),
        ("%a %b %d %H:%M:%S UTC %Y", "UTC"),
        ("%a, %d %b %Y %H:%M:%S %z", "America/St_Johns"),
        ("%d/%b/%Y:%H:%M:%S %z", "Asia/Kolkata"),
        ("%a %b %d %Y %H:%M:%S GMT%z (Local Time)", "Asia/Tokyo"),
        ("%Y-%m-%d %H:%M:%S Europe/Paris", "Europe/Paris"),
    ],
)
def test_forms_of_date(form, zone, saved):
    seconds = [stamp.replace(tzinfo=UTC).timestamp() for stamp in STAMPS]
    assert list(Reader(NETWORK, written(form, zone)).skeleton.times) == seconds
    assert_clean(saved(written(form, zone).to_csv(index=False)), memory="1KB")


@pytest.mark.parametrize(
    ("log", "option", "value"),
    [
        (written("%d/%m/%Y %H:%M:%S")[:3], "dates", "day-first"),
        (
            CLEAN.assign(time=(CLEAN["time"] - datetime(1899, 12, 30)) / pd.Timedelta("1D"))[:3],
            "unit",
            "days",
        ),
    ],
)
def test_an_ambiguous_time_names_the_option_that_settles_it(log, option, value, saved):
    path = saved(log.to_csv(index=False))
    with pytest.raises(um.LogError, match=f"row 1: .*`{option}`"):
        um.replay(NETWORK, path)
    found = um.replay(NETWORK.with_log(**{option: value}), path)["mood:calm"]
    np.testing.assert_allclose(found, EXPECTED["mood:calm"][:3])


def test_an_ambiguous_number_does_too(saved):
    path = saved('time,pulse\n1,"1,234"\n')
    with pytest.raises(um.LogError, match="`decimal`"):
        um.replay(NETWORK, path)
    for mark, number in ((".", 1234), (",", 1.234)):
        expected = um.replay(NETWORK, pd.DataFrame({"time": [1], "pulse": [number]}))
        assert (
            um.replay(NETWORK.with_log(decimal=mark), path)["mood:calm"][0]
            == expected["mood:calm"][0]
        )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER + "\n\n" + BODY + "Total,5\n", 'row 6: "Total,5" has 2 cells'),
        (HEADER + "\n \n\n" + BODY.replace("-3.0", "#DIV/0!"), 'row 5: "#DIV/0!" .* not a number'),
        (TEXT.replace("pulse", "sign"), "two columns"),
        (TEXT.replace("2024-02-03", "2024-02-33"), "row 3: cannot read the time"),
        (TEXT.replace("2024-02-03 ", "March 3 "), "row 3: cannot read the time"),
        (TEXT.replace("12:30:15", "12:30:15 XYZ"), "row 3: cannot read the time"),
        (TEXT.replace("None", "x" * 1_000_001), "row 1: .*limit"),
        (b"user,sign\n\x81\x8d\xff", "encoding"),
    ],
    ids=range(9),
)
def test_a_broken_file_is_named(content, message, saved):
    with pytest.raises(um.LogError, match=message):
        um.replay(NETWORK, saved(content))


def test_a_header_alone_gives_no_rows(saved):
    assert (
        len(um.replay(NETWORK, saved(HEADER))) == len(um.replay(NETWORK, saved(HEADER + "\n"))) == 0
    )


LINES = CLEAN.to_json(orient="records", lines=True, date_format="iso")


def test_other_formats(saved, tmp_path):
    assert_clean(saved(gzip.compress(FORMS["tabs"].encode("utf-16")), "log.TSV.gz"))
    assert_clean(saved("\n" + LINES.replace('"7"', "7"), "log.jsonl"))
    assert_clean(saved(CLEAN.to_json(orient="records", indent=2, date_format="iso"), "log.json"))
    with pd.ExcelWriter(tmp_path / "log.xlsx") as book:
        pd.DataFrame({"Notes": ["read me"]}).to_excel(book, sheet_name="About")
        CLEAN.to_excel(book, sheet_name="Events", startrow=2, startcol=1, index=False)
    assert_clean(tmp_path / "log.xlsx")
    with pytest.raises(um.LogError, match=r"row 2: .* not a JSON object"):
        um.replay(NETWORK, saved(LINES.replace('"7"', '"7'), "log.jsonl"))


@pytest.mark.parametrize(
    "content", [TEXT.encode(), LINES.encode(), CLEAN.to_parquet()], ids=range(3)
)
def test_standard_input(content, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert_clean("-")


@pytest.mark.parametrize("memory", ["2GB", "1KB"])
def test_a_folder_or_pattern_of_unlike_files(saved, memory):
    saved(CLEAN[:2].to_parquet(), "it's [all]/a.parquet")
    saved("", "it's [all]/_SUCCESS.csv")
    rest = CLEAN[2:].rename(columns=str.upper).iloc[:, ::-1].to_csv(index=False)
    folder = saved(rest, "it's [all]/b.csv").parent
    assert_clean(folder, memory=memory)
    assert_clean(str(folder.parent / "*" / "[ab].*"), memory=memory)
    saved(rest.replace("-3.0", "x"), "it's [all]/b.csv")
    with pytest.raises(um.LogError, match=r"b\.csv, row 1"):
        um.replay(NETWORK, folder, memory=memory)


def test_an_analytics_export(saved):
    keys = {"user": ["who.id", "anonymous"], "time": "at", "id": "messageId"}
    variables = NETWORK.to_dict()["variables"]
    variables["sign"]["column"], variables["pulse"]["column"] = "p.ui.sign", "p.x'); DROP"
    network = um.Network.from_dict({"variables": variables, "log": keys})
    events = [
        {
            "who": {"id": row["user"] if n != 1 else None},
            "anonymous": "7",
            "at": row["time"],
            "messageId": n,
        }
        | {"p": {"ui": {"sign": row["sign"]}, "x'); DROP": row["pulse"]}}
        for n, row in enumerate(map(json.loads, LINES.splitlines()))
    ]
    as_text = pd.DataFrame(events).assign(p=[json.dumps(event["p"]) for event in events])
    for source in (
        pd.DataFrame(events),
        pl.DataFrame(events),
        as_text,
        saved(as_text.to_parquet(), "e.parquet"),
    ):
        assert_clean(source, network)
    path = saved("\n".join(map(json.dumps, [*events, events[0]])), "export.ndjson")
    for memory in ("2GB", "1KB"):
        beliefs = um.replay(network, path, memory=memory)
        np.testing.assert_allclose(beliefs["mood:calm"][:4], EXPECTED["mood:calm"])
        assert list(beliefs["event:skipped"]) == [False] * 4 + [True]
    live = um.Tracker(network).observe_many(sorted(events, key=lambda event: event["at"]))
    assert live[-1]["mood"]["calm"] == pytest.approx(EXPECTED["mood:calm"][3])


def test_soft_evidence_in_json(saved):
    path = saved(
        '{"time": 1, "sign": {"None": 0.2, "café, NA": 0.8}}\n{"time": 2, "sign": "None"}',
        "log.jsonl",
    )
    live = um.Tracker(NETWORK).observe_many(
        [("ann", json.loads(line)) for line in path.read_bytes().splitlines()]
    )
    np.testing.assert_allclose(
        um.replay(NETWORK, path)["mood:calm"], [b["mood"]["calm"] for b in live]
    )


@pytest.mark.parametrize("memory", ["2GB", "1KB"])
def test_side_tables_give_known_facts(saved, memory):
    network = um.load("assistant")
    log = um.simulate(network, 6, 8, sessions=2)
    users = pd.DataFrame({"user": [2.0, 5.0], "Expertise": ["expert", "novice"], "email": "x"})
    sessions = saved("user,session,goal\n1,2,print\n", "sessions.csv")
    found = um.replay(
        network, saved(log.to_csv(index=False)), users=users, sessions=sessions, memory=memory
    )
    log["expertise"] = log["user"].map({2: "expert", 5: "novice"})
    log["goal"] = np.where((log["user"] == 1) & (log["session"] == 2), "print", None)
    np.testing.assert_allclose(found["log_likelihood"], um.replay(network, log)["log_likelihood"])
    with pytest.raises(um.LogError, match=r"row 2 .*earlier row"):
        um.replay(network, log, users=pd.concat([users, users]))


def test_formulas_stay_text_and_read_back_unchanged(tmp_path):
    users = ["=cmd|' /C calc'!A0", "@SUM(1)", "'=quoted", "-5", " +1+1", "'plain"]
    network = network_of(mood=MOOD | {"states": ["=1+1", "-x"]}, sign=SIGN)
    um.replay(network, pd.DataFrame({"user": users, "sign": "a"}), output=tmp_path / "out.csv")
    cells = pd.read_csv(tmp_path / "out.csv", dtype=str)
    assert list(cells["user"]) == [
        "'" + user if user not in ("-5", "'plain") else user for user in users
    ]
    assert set(cells["mood"]) == {"'=1+1"}
    cells[["user", "mood"]].to_csv(tmp_path / "again.csv", index=False)
    again = um.replay(network, tmp_path / "again.csv")
    assert (list(again["user"]), set(again["mood"])) == (users, {"=1+1"})


def test_check_lists_every_problem_at_once(saved):
    rows = [
        "1,1,None,1,x",
        ",2,None,1,x",
        "1,soon,None,1,x",
        "1,4,Nome,fast,x",
        "1,5,Nome,inf,x",
        "1,6,odd,1,x",
        "1,7",
    ]
    findings = um.check(NETWORK, saved("\n".join(["user,time,SIGN,pulse,note", *rows])))
    found = [(problem.rows, problem.places[0].split(", ")[-1]) for problem in findings.problems]
    assert found == [
        (1, "row 7"),
        (1, "row 2"),
        (1, "row 3"),
        (2, "row 4"),
        (1, "row 6"),
        (1, "row 4"),
        (1, "row 5"),
    ]
    assert (findings.matched["sign"], findings.ignored, findings.unobserved) == (
        "SIGN",
        ("note",),
        ("mood",),
    )
    assert um.check(NETWORK, CLEAN).ok
    stuck = network_of(mood=MOOD | {"transition": [[1, 0], [0, 1]]}, sign=SIGN)
    (problem,) = um.check(
        stuck, pd.DataFrame({"mood": ["calm", "tense", "calm", "tense"]})
    ).problems
    assert (problem.rows, "probability zero" in problem.problem) == (2, True)


@pytest.mark.parametrize("delimiter", ";\t|")
@pytest.mark.parametrize("title", ["Export\n", "Export for Acme, 2024\n\n"])
def test_a_title_above_any_delimiter(title, delimiter, tmp_path):
    (tmp_path / "log.csv").write_text(title + CLEAN.to_csv(index=False, sep=delimiter), "utf-8")
    assert_clean(tmp_path / "log.csv")


@pytest.mark.parametrize("notes", [{5: '"oops'}, {5: '"oops', 40: '5" disk'}, {5: '"a', 6: 'b"c'}])
def test_a_stray_quote_swallows_no_rows(notes, tmp_path):
    rows = [f"u,{row},None,{notes.get(row, 'fine')}\n" for row in range(50)]
    (tmp_path / "log.csv").write_text("user,time,sign,note\n" + "".join(rows))
    with pytest.raises(um.LogError, match="line 7: a quote opens"):
        um.replay(NETWORK, tmp_path / "log.csv")


def test_quoted_cells_may_hold_lines_and_delimiters(tmp_path):
    CLEAN.assign(note='a,b,c,d\n"e",f,g,h,i').to_csv(tmp_path / "log.csv", index=False)
    assert_clean(tmp_path / "log.csv")


@pytest.mark.parametrize("options", [{}, {"memory": "1KB"}])
def test_partitioned_parquet_keeps_its_keys(options, tmp_path):
    CLEAN.to_parquet(tmp_path / "log", partition_cols=["user"])
    beliefs = um.replay(NETWORK, tmp_path / "log", **options)
    assert sorted(beliefs["user"]) == sorted(CLEAN["user"])
    assert beliefs["log_likelihood"].sum() == pytest.approx(EXPECTED["log_likelihood"].sum())


def test_a_folder_names_the_files_that_it_does_not_read(tmp_path):
    for name in ("a.csv", "b.txt", "_c.csv", "_SUCCESS"):
        (tmp_path / name).write_text(TEXT, "utf-8")
    with pytest.warns(UserWarning, match=r'"_c.csv".*"b.txt" are not read'):
        assert_clean(tmp_path)


def test_an_output_may_not_match_the_input_pattern(tmp_path):
    (tmp_path / "a.csv").write_text(TEXT, "utf-8")
    with pytest.raises(um.UserModelError, match="would be read"):
        um.replay(NETWORK, tmp_path / "*.csv", output=tmp_path / "out.csv")


def test_json_spellings_of_a_field_are_one(tmp_path):
    events = [{"p.n": "a"}, {"p": {"n": "b"}}, {"P.N": "b"}]
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, events)))
    network = network_of(mood=MOOD, sign=SIGN | {"column": "p.n"})
    expected = um.replay(network, pd.DataFrame({"p.n": list("abb")}))
    pd.testing.assert_frame_equal(um.replay(network, tmp_path / "log.jsonl"), expected)


def test_json_by_columns_is_not_one_event(tmp_path):
    CLEAN.astype(str).to_json(tmp_path / "log.json")
    with pytest.raises(um.LogError, match="holds columns"):
        um.replay(NETWORK, tmp_path / "log.json")


def test_short_years_first_are_ambiguous_until_declared():
    log = CLEAN.assign(time=[stamp.strftime("%y-%m-%d %H:%M:%S") for stamp in STAMPS])
    with pytest.raises(um.LogError, match="day-first or year-first"):
        um.replay(NETWORK, log)
    assert_clean(log, NETWORK.with_log(dates="year-first"))
    assert_clean(CLEAN.assign(time=[stamp.strftime("%Y%m%d%H%M") for stamp in STAMPS]))


def test_an_accent_far_into_a_windows_file(tmp_path, monkeypatch):
    monkeypatch.setattr("usermodel.events.files.text._SAMPLE", 64)
    (tmp_path / "log.csv").write_text(TEXT, "cp1252")
    assert_clean(tmp_path / "log.csv")


def test_a_side_table_that_matches_nobody_is_reported():
    with pytest.warns(UserWarning, match="side table"):
        assert_clean(CLEAN, users=pd.DataFrame({"user": ["bob"], "mood": ["calm"]}))


def test_an_unnamed_index_does_not_hide_a_narrow_header(saved):
    assert Log.of(saved(",font,theme\n0,10,dark\n1,12,light\n")).columns[1:] == ["font", "theme"]


def test_files_whose_types_drift_give_one_state_a_value(tmp_path):
    day = pd.DataFrame({"mood": "calm", "flag": [True, False], "level": np.float32([0.1, 1.1])})
    day.to_parquet(tmp_path / "1.parquet")
    day.assign(flag=[1, 0], level=[0.1, 1.1]).to_parquet(tmp_path / "2.parquet")
    cue = {"role": "cue", "parents": ["mood"]}
    fitted = um.fit(network_of(mood={"role": "affect"}, flag=cue, level=cue), tmp_path)
    assert fitted["flag"].states == ("false", "true", "(other)")
    assert fitted["level"].states == ("0.1", "1.1", "(other)")
    assert fitted["flag"].table[0, 0] == pytest.approx((2 + 1 / 3) / 5)


def test_two_currencies_are_refused():
    with pytest.raises(um.LogError, match=r"row 1 .* mixes \$ and €"):
        um.replay(NETWORK, CLEAN.assign(pulse=["$1", "2 €", None, "$3"]))


def test_evidence_that_is_written_otherwise_is_not_lost_in_silence():
    log = pd.DataFrame({"mood": ["calm", "tense"] * 20, "in_combat": ["no", "yes"] * 20, "n": 1})
    cue = {"role": "cue", "parents": ["mood"]}
    fitted = um.fit(network_of(mood={"role": "affect"}, in_combat=cue, n=cue), log)
    with pytest.warns(um.LogWarning, match='If it is "inCombat"'):
        um.replay(fitted, log.rename(columns={"in_combat": "inCombat"}))
    with pytest.warns(um.LogWarning, match='Nearly all values of "in_combat"'):
        um.replay(fitted, log.assign(in_combat=["N", "Y"] * 20))


def test_a_catch_all_may_be_named_loosely():
    log = pd.DataFrame({"page": ["home", "new"] * 20})
    page = {"role": "cue", "states": ["home", "(Other)"], "table": [0.75, 0.25]}
    network = network_of(page=page | {"otherwise": "(other)"})
    assert list(um.replay(network, log)["log_likelihood"]) == pytest.approx(
        np.log([0.75, 0.25] * 20)
    )


def test_quotes_after_a_spaced_delimiter(saved):
    log = Log.of(saved('"user", "sign"\n"007", "None"\n'))
    assert log.table(log.columns).to_pylist() == [{"user": "007", "sign": "None"}]


def test_long_ids_are_not_rounded_to_match_another_file(tmp_path):
    CLEAN.assign(user=2**60 + 1).to_parquet(tmp_path / "1.parquet")
    CLEAN.assign(user=7.0).to_parquet(tmp_path / "2.parquet")
    with pytest.raises(um.LogError, match='"user" holds int64'):
        um.replay(NETWORK, tmp_path)
