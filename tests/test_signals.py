"""Windows of raw signals: against pandas, in every form, live, and from an E4 export."""

import io
import pickle
import shutil

import numpy as np
import pandas as pd
import polars as pl
import pytest
from affect_data import few_labels, people, person
from pandas.testing import assert_frame_equal
from typer.testing import CliRunner

import usermodel as um
from usermodel import affect
from usermodel.cli.app import app
from usermodel.events.values import LogWarning

START = 1_700_000_000


def ragged(seed, count=400):
    """Samples at uneven times, with a gap, some on windows' edges, and some that are no numbers."""
    random = np.random.default_rng(seed)
    times = np.sort(random.choice(np.r_[0:400, 800:1200], count, replace=False)) / 4
    values = 1e6 + random.normal(size=count)
    values[random.choice(count, 10)] = [np.nan, np.inf] * 5
    return pd.Series(values, times)


def dated(series, zone=None):
    index = pd.to_datetime(START + series.index, unit="s")
    return series.set_axis(index.tz_localize("UTC").tz_convert(zone) if zone else index)


@pytest.mark.parametrize("every, length", [(10, 30), (7, 7), (20, 5), (0.5, 1.25)])
def test_features_are_those_of_pandas_rolling_windows(every, length):
    series = ragged(0)
    frame = affect.windows({"x": series.sample(frac=1, random_state=0)}, every, length)
    clean = series[np.isfinite(series)] - 1e6
    ends = np.arange(0, 400, every)
    ends = ends[(ends >= clean.index[0] + length) & (ends <= clean.index[-1])]
    padded = clean.reindex(clean.index.union(ends))
    rolling = padded.set_axis(pd.to_timedelta(padded.index, unit="s")).rolling(f"{length}s")
    expected = rolling.agg(["mean", "std", "min", "max"]).set_axis(padded.index).loc[ends]
    expected = expected.dropna(subset="mean")
    assert frame["time"].tolist() == expected.index.tolist()
    found = frame[["x_mean", "x_sd", "x_min", "x_max"]] - [1e6, 0, 1e6, 1e6]
    np.testing.assert_allclose(found, expected, atol=1e-6)
    for row in frame.dropna().itertuples():
        own = clean[(clean.index > row.time - length) & (clean.index <= row.time)]
        assert row.x_slope == pytest.approx(np.polyfit(own.index, own, 1)[0], abs=1e-6)
        assert row.x_change == pytest.approx(own.diff().abs().mean())


def test_every_form_gives_the_same_frame(tmp_path):
    random = np.random.default_rng(0)
    arrays = {p: {"eda": (random.random(400), 4), "hr": (random.random(100), 1)} for p in "ab"}
    expected = affect.windows(arrays)
    series = {
        p: {name: pd.Series(v, np.arange(len(v)) / rate) for name, (v, rate) in own.items()}
        for p, own in arrays.items()
    }
    wide = pd.concat({p: pd.DataFrame(own) for p, own in series.items()}, names=["user", "time"])
    flat = wide.reset_index()
    long = flat.melt(["user", "time"], var_name="signal").dropna()
    flat.to_csv(tmp_path / "wide.csv")
    by_name = {name: flat[["user", "time", name]].dropna() for name in ("eda", "hr")}
    elapsed = flat.assign(time=pd.to_timedelta(flat["time"], unit="s"))
    forms = (
        series,
        wide,
        flat,
        long,
        by_name,
        elapsed,
        pl.from_pandas(flat),
        tmp_path / "wide.csv",
    )
    for form in forms:
        assert_frame_equal(affect.windows(form), expected)
    assert list(expected.columns[:3]) == ["context", "time", "eda_mean"]


def test_times_come_back_as_they_came_and_clocks_are_not_mixed():
    series = ragged(1)
    plain = affect.windows({"x": series})
    for zone in (None, "Asia/Kolkata"):
        frame = affect.windows({"x": dated(series, zone)})
        assert list(frame["time"]) == list(dated(plain.set_index("time"), zone).index)
        assert str(frame["time"].dt.tz) == str(zone)
        assert_frame_equal(frame.iloc[:, 1:], plain.iloc[:, 1:])
    paris = dated(series, "Europe/Paris")
    mixed = {"x": paris, "y": paris.tz_localize(None)}
    with pytest.raises(um.LogError, match="without a zone"):
        affect.windows(mixed)
    frame = affect.windows(mixed, log={"timezone": "Europe/Paris"})
    assert frame["x_mean"].equals(frame["y_mean"])
    with pytest.warns(LogWarning, match="no window has both"):
        frame = affect.windows({"x": paris, "y": series})  # 54 years apart, at no cost
    assert len(frame) < 3 * len(plain)


def test_sequences_whose_clocks_restart_stay_apart():
    table = pd.DataFrame({"user": 7, "session": [1] * 41 + [2] * 41, "time": [*range(41)] * 2})
    frame = affect.windows(table.assign(x=table["session"]))
    expected = [[7, 1, 1], [7, 1, 1], [7, 2, 2], [7, 2, 2]]
    assert frame[["context", "sequence", "x_mean"]].to_numpy().tolist() == expected


@pytest.mark.parametrize("unit", [1, 1000])
def test_heart_rate_and_its_variability_pass_over_missed_beats(unit):
    intervals = np.random.default_rng(0).uniform(0.7, 1.0, 80)
    beats = pd.Series(intervals, np.cumsum(intervals))
    kept = beats.drop(beats.index[[20, 30, 31]])
    row = affect.windows({"IBI": kept * unit}).iloc[0]
    inside = beats.where(beats.index.isin(kept.index)).loc[row["time"] - 30 : row["time"]]
    expected = 60 / inside.mean(), 1e3 * inside.std(), 1e3 * (inside.diff() ** 2).mean() ** 0.5
    assert tuple(row[["IBI_rate", "IBI_sdnn", "IBI_rmssd"]]) == pytest.approx(expected)
    bare = affect.windows({"rr": intervals * unit}, beats="rr")
    assert_frame_equal(bare, affect.windows({"rr": beats}, beats="rr"))


def labels_of(labels, signals=None):
    frame = affect.windows(signals or {"x": (np.ones(81), 1)}, 10, 20, labels)
    return "".join(frame["label"].fillna("-"))


def test_intervals_and_moments_label_windows():
    assert labels_of([(50, 70, "b"), (0, 30, "a"), (5, 8, "a")]) == "aa--bb-"
    with pytest.warns(LogWarning, match="near 1 of"):
        assert labels_of([(31, "a"), (39, "b"), (60, "c"), (500, "d")]) == "--b-c--"
    assert labels_of([(0, "a"), (85, "b")]) == "a-----b"
    reports = [(time, "a") for time in range(70, 3500, 173)]
    apart = affect.windows({"x": (np.ones(3600), 1)}, "60s", "10s", reports)
    assert apart["label"].count() == len(reports)
    assert labels_of(pd.Series(["a"], [45.0])) == "---a---"
    two = {name: {"x": (np.ones(41), 1)} for name in (1, 2)}
    assert labels_of([(0, 15, "a")], two) == "a--a--"
    table = pd.DataFrame({"user": ["2"], "start": 0, "end": 25, "label": "b", "rating": 3})
    assert labels_of(table, two) == "---bb-"
    assert not affect.windows(two, labels=table).filter(like="rating").size
    with pytest.warns(LogWarning, match='"3" fall on no window'):
        labels_of(pd.concat([table, table.assign(user="3")]), two)
    samples = {"time": range(81), "x": 1.0}
    assert labels_of(None, samples | {"label": ["a"] * 35 + ["b"] * 46}) == "aaabbbb"
    assert labels_of(None, samples | {"label": [None] * 35 + ["b"] + [None] * 45}) == "--b----"


def test_a_feature_function_sees_one_window_and_its_rate():
    def spread(values, rate):
        values.sort()  # which must not reach the next window
        return pd.DataFrame({"range": [values[-1] - values[0]], "hz": rate})

    signals = {"x": (np.random.default_rng(0).random(70_000), 700), "y": (np.ones(100), 1)}
    frame = affect.windows(signals, features={"x": spread})
    assert frame["x_range"].equals(frame["x_max"] - frame["x_min"])
    assert set(frame["x_hz"]) == {700}
    assert set(affect.windows(signals, features=lambda v, rate: len(v))["y_feature"]) == {30}


ONES = {"x": (np.ones(81), 1)}
TABLE = pd.DataFrame({"time": range(50), "eda": 1.0})


@pytest.mark.parametrize(
    "signals, options, message",
    [
        ({"x": np.ones(99)}, {}, "samples a second"),
        ({"x": pd.Series(np.ones(99))}, {}, "no times"),
        ({"x": (np.ones((3, 999)), 4)}, {}, "sample, channel"),
        ({"ann": TABLE, "bob": TABLE}, {}, "people or sensors"),
        ({"x": TABLE.assign(user=1), "y": ONES["x"]}, {}, "which context"),
        (TABLE.rename(columns={"time": "timestamp"}), {}, "looks like the time"),
        (TABLE.assign(subject=1), {}, "looks like the user"),
        (TABLE.assign(note="hello"), {}, "hello"),
        (TABLE.assign(time=np.nan), {}, "row 0"),
        (ONES | {"label": ONES["x"]}, {}, "would become a cue"),
        (TABLE[:5], {}, "fill no window"),
        ({}, {}, "fill no window"),
        (ONES, {"every": "1e-6s"}, "limit"),
        (ONES, {"every": 0}, "positive"),
        (ONES, {"beats": "xx"}, 'Did you mean "x"'),
        (ONES, {"features": lambda values, rate: 1 / 0}, '"x" up to 30.0: ZeroDivision'),
        (ONES, {"labels": [(0, 40, "a"), (30, 50, "b")]}, "row 1.*starts before"),
        (ONES, {"labels": [(40, 0, "a")]}, "ends before"),
        (ONES, {"labels": [(START, START + 9, "a")]}, "fall on no window"),
        (ONES, {"labels": [(0, 9, None)]}, "holds no label"),
        (ONES, {"labels": TABLE}, "need the columns"),
        (ONES, {"labels": TABLE[:2].assign(label="a", user=[1, 2])}, "differ by context"),
    ],
)
def test_bad_input_is_named(signals, options, message):
    with pytest.raises(um.UserModelError, match=message):
        affect.windows(signals, **options)


@pytest.mark.parametrize("seed", range(4))
def test_live_rows_are_exactly_the_recorded_ones(seed):
    random = np.random.default_rng(seed)
    signals = {"x": ragged(seed), "y": ragged(seed + 9, 60), "ibi": ragged(seed + 5, 300) % 2}
    if seed % 2:
        signals = {name: dated(each, "Europe/Paris") for name, each in signals.items()}
    options = {"every": 7, "length": [20, 3][seed // 2], "features": {"x": lambda v, r: {"r": r}}}
    expected = affect.windows(signals, **options)
    events = [{"time": t, name: v} for name, each in signals.items() for t, v in each.items()]
    events.sort(key=lambda event: event["time"])
    live, rows = affect.LiveWindows(**options), []
    for event in events:
        rows += live.observe("ann", event)
        live.observe("bob", event | {"x": random.random()})
    assert len(rows) >= len(expected) - 2
    found = [rows + live.close("ann"), []]
    table = pd.DataFrame(signals).sort_index()
    for part in np.split(np.arange(len(table)), np.sort(random.choice(len(table), 15))):
        found[1] += live.observe("ann", table.iloc[part])
    found[1] += live.close("ann")
    for rows in found:
        frame = pd.DataFrame(rows)[expected.columns].astype(expected.dtypes)
        assert_frame_equal(frame, expected, check_exact=True)


def test_live_waits_for_a_lagging_signal_in_bounded_memory():
    live, rows, sizes = affect.LiveWindows(), [], []
    for start in range(0, 1000, 5):
        for name in ("x", "y") if start < 500 else ("x",):
            rows += live.observe(1, {name: (start + np.arange(20) / 4, 4, start)})
        sizes.append(len(pickle.dumps(live)))
    assert all(row["y_max"] == row["time"] for row in rows if row["time"] < 500)
    assert rows[-1]["time"] >= 980
    assert max(sizes[50:]) < 1.2 * max(sizes[:50])
    with pytest.warns(LogWarning, match="after their window"):
        live.observe(1, {"time": 3, "x": 1})
    for bad in ({"x": 1.0}, {"time": 999, "x": 1, "y": "high"}, {"x": (np.ones(4), 4)}):
        held = pickle.dumps(live)
        with pytest.raises(um.LogError):
            live.observe(1, bad)
        assert pickle.dumps(live) == held


@pytest.fixture
def export(tmp_path):
    for name in ("ann", "bob"):
        (folder := tmp_path / "study" / name).mkdir(parents=True)
        files = {
            "EDA": f"{START}.000000\n4.000000\n" + "".join(f"{n / 4}\n" for n in range(241)),
            "HR": f"{START + 10}.000000\n1.000000\n" + "70.00\n" * 50,
            "ACC": f"{START}.0, {START}.0, {START}.0\n32.0, 32.0, 32.0\n" + "0,-48,64\n" * 1900,
            "IBI": f"{START}.000000, IBI\n20.0,0.75\n20.5,0.5\n" * (name == "ann"),
            "tags": f"{START + 12.5}\n",
        }
        for signal, text in files.items():
            (folder / f"{signal}.csv").write_text(text)
    return tmp_path / "study"


def test_an_e4_export_as_folders_or_zips(export, tmp_path):
    frame = affect.windows(export, labels=[(START, START + 30, "calm")])
    first = frame.iloc[0]
    assert first["time"] == pd.Timestamp(START + 30, unit="s", tz="UTC")
    names = ["context", "label", "eda_max", "acc_y_mean", "acc_mean", "ibi_rate", "ibi_rmssd"]
    assert first[names].tolist() == ["ann", "calm", 30, -0.75, 1.25, 96, 250]
    assert frame["ibi_rate"][frame["context"] == "bob"].isna().all()
    assert affect.read_e4_tags(export)["time"][1].timestamp() == START + 12.5
    expected = frame.drop(columns="label")
    for name in ("ann", "bob"):
        one = shutil.make_archive(tmp_path / "zips" / name, "zip", export / name)
        assert set(affect.windows(one)["context"]) == {name}
    for root in ("study", "zips"):
        packed = shutil.make_archive(tmp_path / f"all_{root}", "zip", tmp_path, root)
        assert_frame_equal(affect.windows(packed), expected)
    printed = CliRunner().invoke(app, ["windows", str(tmp_path / "zips")]).stdout
    assert pd.read_csv(io.StringIO(printed))["eda_max"].tolist() == expected["eda_max"].tolist()


@pytest.mark.parametrize(
    "text, message",
    [
        ("1.7E+09\n4\n1\n", "line 1"),
        ("41325.75\n4\n1\n", "line 1"),
        (f"{START}\n0.53\n1\n", "line 2"),
        (f"{START}\n4\n1\noops\n", 'line 4: "oops"'),
        (f"{START},000\n4,000\n0,5\n", "2 columns"),
        (f"{START}\n4\n0,5\n", "line 3"),
    ],
)
def test_a_damaged_e4_file_is_named(export, text, message):
    (export / "bob" / "EDA.csv").write_text(text)
    with pytest.raises(um.LogError, match=f"bob/EDA.csv.*{message}"):
        affect.windows(export)


def test_a_user_column_is_the_context():
    known, new = people(3, rows=120), few_labels(person(9, rows=120))
    found = []
    for name in ("context", "user"):
        model = affect.AffectModel().fit(known.rename(columns={"context": name}))
        model = model.adapt(own := new.rename(columns={"context": name}))
        assert model.contexts == ("p0", "p1", "p2", "p9")
        found.append(model.predict_proba(own))
    np.testing.assert_allclose(*found)


@pytest.mark.filterwarnings("ignore::usermodel.events.values.LogWarning")
def test_an_infinite_cue_is_unobserved():
    found = []
    for odd in ([np.inf, -np.inf, np.inf], [np.nan] * 3):
        known, new = people(3, rows=120), few_labels(person(9, rows=120))
        known.loc[[4, 5, 200], "cue0"] = new.loc[[0, 7, 8], "cue0"] = odd
        general = affect.AffectModel().fit(known)
        tracker = um.Tracker(general.network)
        rows = new.drop(columns="label").to_dict("records")
        live = [tracker.observe("ann", row).array("label") for row in rows]
        found.append([general.predict_proba(new), general.adapt(new).predict_proba(new), live])
    np.testing.assert_allclose(*found)
