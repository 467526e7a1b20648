"""A tracker reads a log's row as `replay` does."""

import json
from datetime import date

import numpy as np
import pandas as pd
import pytest
from helpers import MOOD, SIGN, network_of

import usermodel as um

PULSE = {"role": "cue", "kind": "gaussian", "parents": ["mood"], "table": [[0, 900], [1500, 900]]}
TAGS = {
    "role": "cue",
    "kind": "words",
    "parents": ["mood"],
    "table": [{"hard": 0.2}, {"easy": 0.5}],
}
NETWORK = network_of(
    mood=MOOD | {"half_life": "3d", "lasts": "session"},
    flag=SIGN | {"states": ["false", "true"]},
    bit=SIGN | {"states": [0, 1]},
    level=SIGN | {"states": ["0.1", "1.1"], "column": "game.level"},
    pulse=PULSE,
    tags=TAGS,
)
CLEAN = {"time": [1_709_251_200, 1_709_337_600, 1_709_424_000], "session": [1, 1, 2]}
CLEAN |= {"pulse": [1234.5, 0.5, 1500], "flag": ["true", "false", "true"], "bit": [1, 1, 0]}
CLEAN |= {"game.level": ["0.1", "1.1", "1.1"], "tags": ["hard", "easy one", "hard"]}


@pytest.mark.parametrize(
    ("columns", "keys"),
    [
        ({"time": [f"2024-03-0{day} 00:00:00 UTC" for day in "123"]}, {}),
        ({"time": [f"{day} Mar 2024" for day in "123"]}, {}),
        ({"time": [f"2024030{day}" for day in "123"]}, {}),
        ({"time": [date(2024, 3, day) for day in (1, 2, 3)]}, {}),
        ({"time": [f"0{day}/03/2024 00:00" for day in "123"]}, {"dates": "day-first"}),
        ({"time": [45352, 45353, 45354]}, {"unit": "days"}),
        ({"pulse": ["1.234,5", "0,5", "1.500"]}, {"decimal": ","}),
        ({"pulse": ["1,234.5", "0.5", "1,500"]}, {"decimal": "."}),
        ({"pulse": ["$1,234.50", "$0.50", "$1500"]}, {}),
        ({"pulse": ["123450%", "50 %", "150000%"]}, {}),
        ({"flag": [1, 0, 1], "bit": [True, True, False]}, {}),
        ({"game.level": np.float32([0.1, 1.1, 1.1]).tolist()}, {}),
    ],
)
@pytest.mark.parametrize("spell", [str, str.title])
def test_a_row_means_the_same_live(columns, keys, spell):
    network, expected = NETWORK.with_log(**keys), um.replay(NETWORK, pd.DataFrame(CLEAN))
    log, tracker = pd.DataFrame(CLEAN | columns).rename(columns=spell), um.Tracker(network)
    live = [tracker.observe("ann", row)["mood"]["calm"] for row in log.to_dict("records")]
    np.testing.assert_allclose(live, expected["mood:calm"], rtol=1e-9)
    np.testing.assert_allclose(um.replay(network, log)["mood:calm"], live, rtol=1e-9)


def test_nested_rows_and_lists(tmp_path):
    rows = [{"Meta": {"At": n}, "Game": {"level": 0.1}, "tags": ["hard", "é"]} for n in (0, 9e4)]
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, rows)))
    network = NETWORK.with_log(time="meta.at")
    with um.Tracker(network, tmp_path / "beliefs.db", history=5) as tracker:
        live = [tracker.observe("ann", row)["mood"]["calm"] for row in rows]
        assert "tags" in {reason.variable for reason in tracker.why("ann", "mood")}
    np.testing.assert_allclose(live, um.replay(network, tmp_path / "log.jsonl")["mood:calm"])


def test_a_variable_answers_to_its_name_as_well_as_its_column():
    tracker = um.Tracker(NETWORK)
    expected = tracker.suppose("ann", {"flag": 1, "game.level": 0.1})["mood"]
    assert tracker.suppose("ann", {"flag": 1, "level": 0.1})["mood"] == expected
    assert tracker.suppose("ann", {"flag": 1, "level": 1.1, "game.level": 0.1})["mood"] == expected
    assert tracker.tell("ann", {"flag": 1, "level": 0.1})["mood"] == pytest.approx(expected)
    with pytest.raises(um.UserModelError, match='column of "level"'):
        NETWORK["game.level"]


@pytest.mark.parametrize(
    ("cells", "option"), [({"pulse": "1,234"}, "decimal"), ({"time": "01/02/2024"}, "dates")]
)
def test_an_ambiguous_cell_names_its_option(cells, option):
    with pytest.raises(um.LogError, match=f"`{option}`"):
        um.Tracker(NETWORK).observe("ann", {"flag": 1} | cells)


def test_a_log_is_not_taken_twice():
    log, tracker = pd.DataFrame(CLEAN).assign(user="ann", session=1), um.Tracker(NETWORK)
    tracker.start_from(log[:2])
    with pytest.raises(um.LogError, match=r"row 0 .* may have counted already"):
        tracker.start_from(log)
    for _ in range(2):
        tracker.start_from(log, on_overlap="skip")
        calm = tracker.belief("ann")["mood"]["calm"]
        assert calm == pytest.approx(um.replay(NETWORK, log)["mood:calm"][2])


@pytest.mark.parametrize(
    "value", [np.float32(0.7), np.timedelta64(700, "ms"), np.timedelta64(7 * 10**8, "ns")]
)
def test_numpy_scalars_are_what_their_columns_are(value):
    network = network_of(
        mood=MOOD, wait=SIGN | {"states": ["short", "long"], "bins": [0.7], "range": [0, 1]}
    )
    expected = um.replay(network, pd.DataFrame({"wait": np.array([value])}))["mood:calm"][0]
    assert um.Tracker(network).observe("ann", {"wait": 0.7})["mood"]["calm"] == pytest.approx(
        expected
    )
    assert um.Tracker(network).observe("ann", {"wait": value})["mood"]["calm"] == pytest.approx(
        expected
    )


@pytest.mark.parametrize("text", ["1_0", "\N{ARABIC-INDIC DIGIT ONE}"])
def test_only_python_would_call_these_numbers(text):
    with pytest.raises(um.LogError, match="is not a number"):
        um.Tracker(NETWORK).observe("ann", {"pulse": text})
