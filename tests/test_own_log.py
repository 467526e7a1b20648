"""`diagnose` knows the log that a network was fitted to, however it is stored, and no other."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import MOOD, SIGN, network_of

import usermodel as um
from usermodel.learning import fit as fitting

NUMBER = {"role": "cue", "kind": "gaussian", "parents": ["mood"], "table": [[0, 1], [2, 0.5]]}
NETWORK = network_of(mood=MOOD, sign=SIGN, size=NUMBER)
LOG = um.simulate(NETWORK, 600, 20, hidden=True)
QUICK = {"restarts": 1, "iterations": 2}


def is_own(fitted, log, **options):
    """By `intervals`, as the note gives way to that on a score which is no likelihood."""
    try:
        um.diagnose(fitted, log, **options).intervals(next(iter(fitted.variables)))
    except um.UserModelError as error:
        return "not fitted to these" not in str(error)
    return True


def swapped(log, column):
    """With the first row's value exchanged for a different one of the last rows."""
    other = log.index[log[column] != log[column][0]][-1]
    log = log.copy()
    log.loc[[0, other], column] = log.loc[[other, 0], column].to_numpy()
    return log


@pytest.fixture(scope="module")
def fitted():
    return um.fit(NETWORK, LOG, **QUICK)


@pytest.mark.parametrize("column", ["mood", "sign", "size", "user"])
def test_two_cells_that_change_places_make_another_log(fitted, column):
    assert um.diagnose(fitted, LOG).notes == ()
    (note,) = um.diagnose(fitted, swapped(LOG, column)).notes
    assert "not fitted to this log" in note


def test_the_same_events_are_known_in_any_form(fitted, tmp_path):
    LOG.to_csv(tmp_path / "log.csv", index=False)
    LOG.to_parquet(tmp_path / "log.parquet")
    for log in (
        tmp_path / "log.csv",
        tmp_path / "log.parquet",
        pd.read_csv(tmp_path / "log.csv"),
        LOG.assign(size=np.nextafter(LOG["size"], 0)),
        LOG.sample(frac=1, random_state=0),
        LOG.assign(user="u" + LOG["user"].astype(str), unused=1),
    ):
        assert um.diagnose(fitted, log).notes == ()
    for name in ("fitted.yaml", "fitted.npz"):
        fitted.save(tmp_path / name)
        assert um.load(tmp_path / name).training.digest == fitted.training.digest


def test_a_fit_on_disk_covers_more_than_its_sample(fitted, tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "_SAMPLE", 1000)
    LOG.to_parquet(tmp_path / "log.parquet")
    found = um.fit(NETWORK, tmp_path / "log.parquet", memory="2MB", **QUICK)
    assert found.training.digest == fitted.training.digest


def test_a_hidden_column_is_as_a_missing_or_empty_one():
    blind = um.fit(NETWORK, LOG, hide="mood", **QUICK)
    assert is_own(blind.rename("mood", {"calm": "quiet"}), LOG, hide="mood")
    assert is_own(blind, LOG.drop(columns="mood"))
    assert is_own(blind, LOG.assign(mood=None))
    assert not is_own(blind, LOG)


def test_a_drafted_goal_with_only_effects_knows_its_labels_and_inputs(tmp_path):
    log = LOG[:2000].rename(columns={"mood": "goal"})
    (tmp_path / "draft.yaml").write_text(um.draft(log, goal="goal"))
    found = um.fit(um.load(tmp_path / "draft.yaml"), log, **QUICK)
    assert found.training.log_likelihood == pytest.approx(0)
    assert is_own(found, log)
    assert not any(is_own(found, swapped(log, column)) for column in ("goal", "sign"))


@pytest.mark.parametrize(("name", "column"), [("assistant", "query"), ("driver", "user")])
def test_texts_and_derived_values_are_known_again(name, column, tmp_path):
    log = um.simulate(um.load(name), 25, 20, hidden=True)
    log.to_csv(tmp_path / "log.csv", index=False)
    found = um.fit(um.load(name), log, **QUICK)
    assert is_own(found, tmp_path / "log.csv")
    assert not is_own(found, swapped(log.fillna({column: log[column].mode()[0]}), column))


def test_every_copy_in_a_list_counts():
    variables = {"mood": MOOD | {"per": "topic"}, "sign": SIGN, "topic": {"role": "input"}}
    network = um.Network.from_dict({"variables": variables, "approximate": True})
    log = LOG[:200].drop(columns=["mood", "size"]).assign(topic=[["a", "c"], ["b", "c"]] * 100)
    found = um.fit(network, log, **QUICK)
    assert is_own(found, log[::-1])
    assert not is_own(found, swapped(log.assign(topic=log["topic"].map(json.dumps)), "topic"))
    assert is_own(found, log.assign(topic=log["topic"].map(json.dumps)))


def test_soft_evidence_counts():
    log = LOG[:200].drop(columns="sign").assign(**{"sign:a": np.linspace(0.1, 1, 200), "sign:b": 1})
    found = um.fit(NETWORK, log, **QUICK)
    assert is_own(found, log)
    assert not is_own(found, swapped(log, "sign:a"))


def test_an_adapted_network_is_no_fit_to_its_old_log(fitted):
    adapted = um.adapt(fitted, LOG[:100], "sign", method="map")
    assert not is_own(adapted, LOG)
    assert is_own(um.fit(adapted, LOG, **QUICK), LOG)


def test_a_stored_model_with_no_digest_goes_by_the_size():
    stored = um.load(Path(__file__).parent / "stored" / "format-1" / "network.npz")
    assert stored.training.digest is None
    log = um.simulate(stored, 1, stored.training.events)
    assert is_own(stored, log)
    assert not is_own(stored, log[1:])


@pytest.mark.parametrize("profile", [False, True])
def test_other_sessions_make_another_log(profile):
    more = {"kind": {"role": "profile", "states": 2, "lasts": "user"}} if profile else {}
    network = network_of(mood=MOOD | {"lasts": "session"}, sign=SIGN, **more)
    log = LOG[:200].assign(session=np.arange(200) // 5)
    found = um.fit(network, log, **QUICK)
    assert is_own(found, log.assign(session=-log["session"]))
    assert not is_own(found, log.assign(session=np.arange(200) // 4))


def test_order_counts_only_where_the_network_heeds_it():
    log = LOG.loc[:199, ["user", "mood", "sign"]]
    shuffled = log.sample(frac=1, random_state=0)
    assert not is_own(um.fit(NETWORK, log, **QUICK), shuffled)
    assert is_own(um.fit(network_of(sign={"role": "cue"}), log, **QUICK), shuffled)
