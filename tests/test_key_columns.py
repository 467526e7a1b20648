"""A `per` key names the same copies however its column is held."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from tracing import unwritten, written

import usermodel as um
from usermodel.events.columns.copies import read_key
from usermodel.events.columns.reader import Reader
from usermodel.events.copies import copies_named

LISTS = [["sub", "add"], ["add"], None, ['it\'s "new", é', "mul"], [], ["add", None, "add"]]
NAMED = [["add", "sub"], ["add"], [], ['it\'s "new", é', "mul"], [], ["add"]]
NUMBERED = [[3, 1], [1], None, [7, 2], [], [1, 1]]


def named(log, network=None):
    network = network or written(approximate=True)
    (starts, ends, labels), names = (
        vars((column := read_key(network["skill"], Reader(network, log), True)).named).values(),
        column.names,
    )
    return [[names[n] for n in labels[low:high]] for low, high in zip(starts, ends, strict=True)]


def frame(cells):
    return pd.DataFrame({"user": "ann", "skill": pd.Series(cells, dtype=object), "correct": 1})


def arrays(cells):
    return [cell if cell is None else np.array([c for c in cell if c]) for cell in cells]


def saved(name, write):
    def made(cells, folder):
        write(cells, folder / name)
        return folder / name

    return made


def as_json(cells):
    return [cell if cell is None else json.dumps(cell) for cell in cells]


def table(cells, kind=None):
    column = pa.array(cells)
    return pa.table({"skill": column.cast(kind(column.type.value_type)) if kind else column})


FORMS = {
    "lists": lambda cells, _: frame(cells),
    "tuples": lambda cells, _: frame([cell and tuple(cell) for cell in cells]),
    "sets": lambda cells, _: frame([cell and set(cell) for cell in cells]),
    "arrays": lambda cells, _: frame(arrays(cells)),
    "beside plain values": lambda cells, _: frame([cells[0], cells[1][0], *cells[2:]]),
    "text": lambda cells, _: frame(as_json(cells)),
    "categories": lambda cells, _: frame(as_json(cells)).astype({"skill": "category"}),
    "arrow": lambda cells, _: table(cells),
    "large": lambda cells, _: table(cells, pa.large_list),
    "sliced": lambda cells, _: table(cells * 2).slice(len(cells)),
    "polars": lambda cells, _: pl.DataFrame({"skill": cells}),
    "parquet": saved("a.parquet", lambda cells, path: pq.write_table(table(cells), path)),
    "lines": saved("a.jsonl", lambda c, path: frame(c).to_json(path, orient="records", lines=True)),
    "csv": saved("a.csv", lambda cells, path: frame(as_json(cells)).to_csv(path)),
    "csv of lists": saved("a.csv", lambda cells, path: frame(cells).to_csv(path)),
    "csv of arrays": saved("a.csv", lambda cells, path: frame(arrays(cells)).to_csv(path)),
}


@pytest.mark.parametrize("form", FORMS)
def test_lists(form, tmp_path):
    assert named(FORMS[form](LISTS, tmp_path)) == NAMED
    numbered = [sorted({str(each) for each in cell or ()}) for cell in NUMBERED]
    assert named(FORMS[form](NUMBERED, tmp_path)) == numbered


def test_files_of_lists_and_of_plain_values_are_one_log(tmp_path):
    pq.write_table(table(LISTS), tmp_path / "a.parquet")
    pq.write_table(table(["mul"]), tmp_path / "b.parquet")
    assert named(tmp_path) == [*NAMED, ["mul"]]


@pytest.mark.parametrize(
    ("cells", "names"),
    [
        (pd.array([7, None, 12], "Int64"), ["7", "12"]),
        ([7.0, np.nan, 12.0], ["7", "12"]),
        (np.array([7, np.nan, 0.1], np.float32), ["7", "0.1"]),
        (pd.Categorical([7, None, 12], [12, 99, 7]), ["7", "12"]),
        (["7.0", " ", " 12 "], ["7", "12"]),
        (["ge\u0301o", None, "\uff21"], ["géo", "A"]),
        ([True, None, "FALSE"], ["true", "false"]),
        ([[np.float32(0.1)], [pd.NA, np.nan], [np.int64(12), 12.0, "12"]], ["0.1", "12"]),
        (["[Rule: x+a=b, positive]", None, "[deleted]"], ["[Rule: x+a=b, positive]", "[deleted]"]),
    ],
)
def test_a_new_value_has_one_name(cells, names, tmp_path):
    log, expected = pd.DataFrame({"skill": cells, "correct": 1}), [names[:1], [], names[1:]]
    assert named(log) == expected
    assert [copies_named(written()["skill"], cell, True) for cell in cells] == expected
    if not isinstance(cells[0], list):
        log.to_csv(tmp_path / "log.csv")
        assert named(tmp_path / "log.csv") == expected


def test_a_state_that_looks_like_a_list_is_one_copy():
    network = written(["[0, 1]", "1", "2"], approximate=True)
    assert named(frame(["[0, 1]", "[2, 1]"]), network) == [["[0, 1]"], ["1", "2"]]


@pytest.mark.parametrize(
    ("cell", "approximate", "words"),
    [
        (["add", "sub"], False, r"row 1 .*several copies at once.*approximate: true"),
        ([["add"]], True, r"row 1 .*a value or a list of values"),
        (list(map(str, range(2000))), True, r"row 1 .*2,000 copies, and the limit"),
    ],
)
def test_bad_lists_are_refused_by_row(cell, approximate, words):
    with pytest.raises(um.LogError, match=words):
        um.replay(written(approximate=approximate), frame([["add"], cell]))


@pytest.mark.parametrize("form", ["lists", "arrow", "csv"])
def test_fit_counts_the_members_of_lists(form, tmp_path):
    cells = [["b", "a"], ["b", "c"], ["c"], ["c", "B "]] * 5
    log = FORMS[form](cells, tmp_path)
    log = log.append_column("correct", pa.array([1] * 20)) if form == "arrow" else log
    network = unwritten(correct={"effects": ["known", "skill"]}, approximate=True)
    fitted = um.fit(network, log, iterations=2, restarts=1)
    assert fitted.states("skill") == ("a", "b", "c")
    np.testing.assert_allclose(fitted["skill"].shares, (np.array([5, 15, 15]) + 1 / 3) / 36)
    assert set(fitted.effects("correct").query("term == 'skill'")["levels"]) == {"a", "b", "c"}
