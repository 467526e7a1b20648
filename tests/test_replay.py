"""Logs in and results out."""

from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import MOOD, SIGN, network_of

import usermodel as um

NETWORK = network_of(mood=MOOD | {"half_life": "1m"}, sign=SIGN)
LOG = pd.DataFrame(
    {"user": ["007", "7", "007", "007"], "time": [90, 5, 30, 90], "sign": ["b", "a", None, "a"]}
)
LOG["time"] += 1_700_000_000
EXPECTED = um.replay(NETWORK, LOG)["mood:calm"].to_numpy()


def test_rows_keep_their_order_while_events_take_time_order():
    beliefs = um.replay(NETWORK, LOG.set_axis([7, 7, 3, 1]))
    assert list(beliefs) == ["user", "time", "mood", "mood:calm", "mood:tense", "log_likelihood"]
    assert list(beliefs.index) == [7, 7, 3, 1]
    calm = 0.5 * (0.6 * 0.7 + 0.4 * 0.2) + 0.5 * 0.6
    assert beliefs["mood:calm"].iloc[0] == pytest.approx(
        calm * 0.1 / (calm * 0.1 + (1 - calm) * 0.7)
    )
    assert list(beliefs["mood"]) == ["tense", "calm", "calm", "calm"]


@pytest.mark.parametrize(
    ("convert", "kind"),
    [
        (pl.from_pandas, pl.DataFrame),
        (
            lambda log: pl.from_pandas(log).with_columns(pl.col("sign").cast(pl.Categorical)),
            pl.DataFrame,
        ),
        (pa.table, pa.Table),
        (lambda log: pa.concat_tables([pa.table(log)[:2], pa.table(log)[2:]]), pa.Table),
        (lambda log: log.astype({"user": "category", "sign": "category"}), pd.DataFrame),
        (lambda log: log.astype(object), pd.DataFrame),
        (lambda log: log.set_index(["user", "time"]), pd.DataFrame),
        (lambda log: log.assign(user=[UUID(int=len(user)) for user in log["user"]]), pd.DataFrame),
        (
            lambda log: log.assign(user=[1, "x", "1", 1.0], sign=[b"b", b"a", None, b"a"]),
            pd.DataFrame,
        ),
        (
            lambda log: log.assign(sign=[" B", "A ", " ", "a"]).rename(columns=str.upper),
            pd.DataFrame,
        ),
    ],
)
def test_results_come_back_as_the_kind_that_went_in(convert, kind):
    beliefs = um.replay(NETWORK, convert(LOG))
    assert isinstance(beliefs, kind)
    np.testing.assert_array_equal(beliefs["mood:calm"].to_numpy(), EXPECTED)


@pytest.mark.parametrize("name", ["log.csv", "log [1]*.csv.gz", "log.parquet"])
def test_files(tmp_path, name):
    (LOG.to_parquet if "parquet" in name else LOG.to_csv)(tmp_path / name, index=False)
    pd.testing.assert_frame_equal(um.replay(NETWORK, tmp_path / name), um.replay(NETWORK, LOG))


STAMPS = pd.to_datetime(LOG["time"], unit="s")


@pytest.mark.parametrize(
    "times",
    [
        LOG["time"] * 1000,
        LOG["time"] * 1e6,
        LOG["time"].astype(str),
        STAMPS,
        STAMPS.astype(str),
        STAMPS.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        STAMPS.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo").astype(str),
    ],
)
def test_forms_of_time(times):
    np.testing.assert_allclose(um.replay(NETWORK, LOG.assign(time=times))["mood:calm"], EXPECTED)


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (LOG.assign(sign=["a", "a", "bb", "a"]), 'row 2 .*"bb" is not a state.*mean "b"'),
        (LOG.assign(user=["a", " ", "a", "a"]), "row 1 .*user is empty"),
        (LOG.assign(time=[1, 2, None, 4]), "row 2 .*time is empty"),
        (LOG.assign(time=["1", "2", "soon", "4"]), 'row 2 .*"soon"'),
        (LOG.drop(columns="time"), "half_life"),
        (LOG.drop(columns="sign"), "no column for any variable"),
        (LOG.assign(**{"sign:a": 1, "sign:b": 2}), "row 0 .*beside a value"),
        (LOG.assign(**{"mood:calm": 1}), "mood:tense"),
        (LOG.assign(**{"mood:calm": 1, "mood:tense": -1}), "not negative"),
        (LOG.assign(**{"mood:calm": 0, "mood:tense": 0}), "zero for every state"),
        ([{"sign": "a"}], "not list"),
        ("nowhere.csv", "no such file"),
    ],
    ids=range(12),
)
def test_a_bad_log_is_named(log, message):
    with pytest.raises(um.LogError, match=message):
        um.replay(NETWORK, log)


def test_an_empty_log_gives_an_empty_table():
    assert um.replay(NETWORK, LOG[:0], "smooth").shape == (0, 6)


def test_hiding_removes_hard_soft_and_silent_evidence():
    network = network_of(mood=MOOD, sign=SIGN | {"missing": "b"})
    log = pd.DataFrame({"sign": [None], "mood:calm": [0.0], "mood:tense": [1.0]})
    assert um.replay(network, log, hide=["sign", "mood"])["mood:calm"][0] == pytest.approx(0.6)
    with pytest.raises(um.LogError, match='every event would count as "b"'):
        um.replay(network, log.drop(columns="sign"))


def test_hindsight_is_for_smoothing_only():
    network, log = network_of(mood=MOOD, sign=SIGN | {"known": "afterwards"}), LOG[1:2]
    assert um.replay(network, log)["mood:calm"][1] == pytest.approx(0.6)
    assert um.replay(network, log, "smooth")["mood:calm"][1] == pytest.approx(0.54 / 0.66)


def test_an_impossible_event_is_named_or_skipped():
    mood = MOOD | {"transition": [[0.7, 0.3], [0, 1]]}
    network = network_of(sign=SIGN, mood=mood)
    log = pd.DataFrame({"sign": list("abab"), "mood": [None, "tense", "calm", None]})
    with pytest.raises(um.ImpossibleEventError, match=r'row 2 .*"mood"'):
        um.replay(network, log, "path")
    with pytest.warns(um.LogWarning, match="Skipped 1 impossible event"):
        beliefs = um.replay(network, log, on_impossible="skip")
    assert list(beliefs["event:skipped"]) == [False, False, True, False]
    assert list(beliefs["mood:tense"][1:]) == [1, 1, 1]
    assert beliefs["log_likelihood"][2] == 0


def test_a_repeated_id_counts_once():
    log = pd.DataFrame({"user": [1, 1, 2], "event": ["x", "x", "x"], "sign": "a"})
    beliefs = um.replay(network_of(mood=MOOD, sign=SIGN).with_log(id="event"), log)
    np.testing.assert_allclose(beliefs["mood:calm"], 0.54 / 0.66)


def test_words_count_once_with_their_pairs():
    words = {"calm": {"Fine": 4, "not bad": 3}, "tense": {"bad": 2}}
    text = {"role": "cue", "kind": "words", "parents": ["mood"], "table": words, "weight": 0.5}
    log = pd.DataFrame({"user": [1, 2, 3], "text": ["FINE, fine! Not  bad.", "unknown", None]})
    calm, tense = 0.6 * 12**0.5, 0.4 * 2**0.5
    beliefs = um.replay(network_of(mood=MOOD, text=text), log)
    np.testing.assert_allclose(beliefs["mood:calm"], [calm / (calm + tense), 0.6, 0.6])


def test_bins_are_closed_below_and_a_range_leaves_values_out():
    network = network_of(mood=MOOD, sign=SIGN | {"bins": [5], "range": [0, 9], "column": "x"})
    with pytest.warns(um.LogWarning, match="1 values .* outside its range"):
        beliefs = um.replay(network, pd.DataFrame({"user": [1, 2, 3], "x": [4.9, 5, 10]}))
    np.testing.assert_allclose(beliefs["mood:calm"], [0.54 / 0.66, 0.06 / 0.34, 0.6])


def test_values_derived_from_the_time():
    def uniform(derive, **keys):
        return {"role": "context", "derive": derive, "table": {"*": 1}, **keys}

    network = network_of(h=uniform("hour"), d=uniform("weekday"), g=uniform("gap", bins=[60]))
    log = pd.DataFrame({"time": ["2024-03-03T22:30:00Z", "2024-03-04 00:31:00"]})
    beliefs = um.replay(network.with_log(timezone="Europe/Helsinki"), log)
    assert beliefs[["h", "d", "g"]].iloc[1].tolist() == ["0", "Monday", "from 60"]
    assert beliefs["g:from 60"][0] == 0.5


def test_a_hundred_thousand_goals_give_their_top_few():
    random = np.random.default_rng(0)
    table, hit = random.dirichlet(np.ones(100_000)), random.random(100_000)
    network = network_of(
        goal={"role": "goal", "states": 100_000, "table": table, "lasts": "user", "keep": 0.9},
        sign=SIGN | {"parents": ["goal"], "table": np.column_stack([hit, 1 - hit])},
    )
    last = um.replay(network, pd.DataFrame({"sign": ["a", "b"]})).iloc[-1]
    expected = (0.9 * table * hit / (table @ hit) + 0.1 * table) * (1 - hit)
    for rank, state in enumerate(np.argsort(-expected)[:5], start=1):
        assert last[f"goal:top{rank}"] == str(state)
        assert last[f"goal:top{rank}:probability"] == pytest.approx(
            expected[state] / expected.sum()
        )


def test_a_session_goal_comes_back_from_far_below_the_smallest_float():
    goal = {"role": "goal", "states": 2, "table": [0.5, 0.5], "lasts": "session"}
    sign = SIGN | {"parents": ["goal"], "table": [[0.9, 0.1], [0.1, 0.9]]}
    network = network_of(mood=MOOD, goal=goal, sign=sign)
    beliefs = um.replay(network, pd.DataFrame({"sign": ["a"] * 500 + ["b"] * 501}), "smooth")
    np.testing.assert_allclose(beliefs["goal:1"], 0.9)


def test_threads_change_no_bit():
    network = um.load("assistant")
    log = um.simulate(network, 1500, 40, sessions=2)
    assert um.replay(network, log, "smooth", threads=1).equals(
        um.replay(network, log, "smooth", threads=3)
    )
