"""Which columns are the user, session, time and event id, and in which order ties are taken."""

import numpy as np
import pandas as pd
import pytest
from helpers import MOOD, SIGN, assert_same_fit, network_of

import usermodel as um
from usermodel.affect import AffectModel

LASTING = network_of(mood=MOOD, sign=SIGN)
VISITING = network_of(mood=MOOD | {"lasts": "session"}, sign=SIGN)
ACTING = network_of(mood=MOOD, sign=SIGN | {"role": "action"})


def events(users=6, each=24):
    """Users take turns, oldest first. Each has three events a minute, and two sessions."""
    turn = np.repeat(np.arange(each), users)
    return pd.DataFrame(
        {
            "user": np.tile([f"u{n}" for n in range(users)], each),
            "session": 2 * turn // each,
            "time": 1_741_600_000 + 60 * (turn // 3),
            "sign": np.random.default_rng(0).choice(["a", "b"], len(turn)),
            "number": np.arange(len(turn)),
        }
    )


def calm(network, log, **options):
    return um.replay(network, log, **options)["mood:calm"].to_numpy()


CALLS = {
    "replay": um.replay,
    "on disk": lambda network, log: um.replay(network, log, memory="1KB"),
    "fit": lambda network, log: um.fit(network, log, iterations=1),
    "fit on disk": lambda network, log: um.fit(network, log, iterations=1, memory="1KB"),
    "evaluate": lambda network, log: um.evaluate(network, log, "sign"),
    "start_from": lambda network, log: um.Tracker(network).start_from(log),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.parametrize(
    ("key", "name"), [("user", "user_id"), ("session", "sessionId"), ("time", "created_at")]
)
def test_every_call_refuses_an_overlooked_key(call, key, name, tmp_path):
    events()[::-1].rename(columns={key: name}).to_csv(path := tmp_path / "log.csv", index=False)
    with pytest.raises(um.LogError, match=f'"{name}" looks like the {key}.*`{key}`.*none'):
        call(VISITING, path)


@pytest.mark.parametrize(
    ("key", "name"),
    [("user", name) for name in ("userId", "distinct_id", "Student", "Anon Student Id", "email")]
    + [("session", name) for name in ("visit_id", "ga_session_id", "properties.$session_id")]
    + [("time", name) for name in ("timestamp", "ts", "Event Time", "timestamp_ms", "date")],
)
def test_check_names_the_column_and_either_answer_settles_it(key, name):
    clean = events()[::-1]
    log = clean.rename(columns={key: name})
    (problem,) = um.check(VISITING, log).problems
    assert name in problem.problem
    assert list(calm(VISITING.with_log(**{key: name}), log)) == list(calm(VISITING, clean))
    without = calm(VISITING, clean.drop(columns=key))
    for each in (log, clean):
        assert list(calm(VISITING.with_log(**{key: "none"}), each)) == list(without)


def test_a_nested_user_is_not_overlooked():
    log = events()
    log["properties"] = [{"distinct_id": user} for user in log.pop("user")]
    with pytest.raises(um.LogError, match=r"properties\.distinct_id"):
        um.replay(LASTING, log)


def test_a_lookalike_that_changes_nothing_is_let_be():
    log = events(users=1).rename(columns={"user": "uid", "session": "visit", "time": "timestamp"})
    assert list(calm(LASTING, log)) == list(calm(LASTING, log[["sign"]]))
    findings = um.check(LASTING, log)
    assert findings.ok
    assert len(findings.notes) == 3


def test_a_variable_may_have_a_keys_usual_name():
    log = pd.DataFrame({"driver": ["a", "b"]})
    assert calm(network_of(mood=MOOD, driver=SIGN), log)[0] == pytest.approx(0.54 / 0.66)


def test_none_is_saved_and_simulated(tmp_path):
    LASTING.with_log(user=False, session="None").save(tmp_path / "network.yaml")
    network = um.load(tmp_path / "network.yaml")
    assert (network.log.user, network.log.session) == ("none", "none")
    assert "user" not in um.replay(network, um.simulate(network, 1, 5))


def test_a_side_table_does_not_overlook_its_user():
    facts = pd.DataFrame({"user_id": ["u0"], "session": [0], "mood": ["calm"]})
    with pytest.raises(um.LogError, match="user_id"):
        um.replay(VISITING, events(), sessions=facts)


def test_an_affect_model_takes_no_user_for_a_cue():
    log = events().rename(columns={"user": "user_id"}).drop(columns="number")
    with pytest.raises(um.LogError, match="user_id"):
        AffectModel().fit(log.assign(label=log["sign"]))


def _pages(log):
    return [log[start : start + 50] for start in range(0, len(log), 50)]


ARRANGEMENTS = {
    "whole": lambda log: [log[::-1]],
    "by user": lambda log: [log[::-1].sort_values("user", kind="stable")],
    "some users": lambda log: [pd.concat([log[log.user < "u3"][::-1], log[log.user >= "u3"]])],
    "pages": lambda log: _pages(log[::-1]),
    "days": lambda log: [page[::-1] for page in _pages(log)],
    "some files": lambda log: [log[:72][::-1], log[72:]],
    "oldest first": _pages,
}


@pytest.mark.parametrize("memory", ["2GB", "1KB"])
@pytest.mark.parametrize("arrange", ARRANGEMENTS.values(), ids=ARRANGEMENTS)
def test_ties_follow_the_direction_of_the_export(arrange, memory, tmp_path):
    log = events()
    if arrange is not ARRANGEMENTS["some users"]:  # this one's own rows show no direction
        log.loc[(log.user == "u5") & (log.number < 18), "user"] = "brief"
    for number, part in enumerate(parts := arrange(log)):
        part.to_csv(tmp_path / f"{number}.csv", index=False)
    expected = calm(LASTING, log.drop(columns="time"))[pd.concat(parts)["number"]]
    np.testing.assert_allclose(calm(LASTING, tmp_path, memory=memory), expected)


@pytest.mark.parametrize("memory", ["2GB", "1KB"])
def test_a_newest_first_log_fits_and_scores_as_an_oldest_first_one(memory, tmp_path):
    log = events()
    log["time"] = pd.to_datetime(log["time"], unit="s").dt.strftime("20/%m/%Y, %H:%M")
    log[::-1].to_csv(path := tmp_path / "log.csv", index=False)
    assert_same_fit(
        um.fit(LASTING, path, iterations=3, memory=memory), um.fit(LASTING, log, iterations=3)
    )
    found, expected = (um.evaluate(LASTING, each, "sign", memory=memory) for each in (path, log))
    assert found.log_loss == pytest.approx(expected.log_loss)


@pytest.mark.parametrize("history", [0, 5])
def test_a_tracker_starts_from_a_newest_first_log(history):
    tracker, log = um.Tracker(LASTING, history=history), events()
    tracker.start_from(log[::-1])
    found = [tracker.belief(user)["mood"]["calm"] for user in log["user"][-6:]]
    np.testing.assert_allclose(found, calm(LASTING, log)[-6:])


def test_late_events_do_not_turn_a_log_round():
    log = events()
    late = pd.concat([log[18:], log[:18]])
    np.testing.assert_allclose(calm(LASTING, late), calm(LASTING, log)[late["number"]])


def test_the_order_can_be_stated():
    log = events().drop(columns="time")
    found = calm(LASTING.with_log(order="newest-first"), log[::-1])
    np.testing.assert_allclose(found[::-1], calm(LASTING, log))
    log = events()[::-1]
    found = um.replay(LASTING.with_log(order="oldest-first"), log)["mood:calm"]
    in_time = log.sort_values("time", kind="stable").drop(columns="time")
    np.testing.assert_allclose(found[in_time.index], calm(LASTING, in_time))


@pytest.mark.parametrize("network", [LASTING, ACTING])
@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_an_id_that_different_events_share_is_refused(call, network, tmp_path):
    log = events()
    log.assign(event_id=log["number"] % 72).to_csv(path := tmp_path / "log.csv", index=False)
    with pytest.raises(um.LogError, match=r'"event_id" of .*row.*no retry.*`id`'):
        call(network.with_log(id="event_id"), path)
    assert not um.check(network.with_log(id="event_id"), path).ok
    assert um.check(network.with_log(id="event_id").with_log(id="none"), path).ok


def test_a_retry_that_came_later_counts_once():
    log = events().assign(received=0)
    retries = log[::7].assign(received=1, time=lambda log: log["time"] + 1)
    found = calm(ACTING.with_log(id="number"), pd.concat([log, retries]))
    np.testing.assert_allclose(found[: len(log)], calm(ACTING, log))


@pytest.mark.parametrize(
    ("name", "values"), [("member", ["yes", "no"]), ("login", [0, 1]), ("visit", ["true", "false"])]
)
def test_a_flag_is_no_key(name, values):
    log = events()[["sign"]]
    flagged = log.assign(**{name: np.resize(values, len(log))})
    assert np.array_equal(calm(VISITING, flagged), calm(VISITING, log))


def test_a_sequence_that_numbers_events_is_no_session():
    log = events().drop(columns="session")
    numbered = log.assign(sequence=log.groupby("user").cumcount())
    assert np.array_equal(calm(VISITING, numbered), calm(VISITING, log))
    with pytest.raises(um.LogError, match="looks like the session"):
        calm(VISITING, numbered.assign(sequence=numbered["sequence"] // 5))
