"""Inputs, the past, effects and mixtures in each call of the tracker, against replay or by hand."""

import json
import tracemalloc
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from helpers import network_of
from input_networks import (
    ACTIONS,
    catalogue,
    events_with_inputs,
    inputs_of,
    network_with_inputs,
)

import usermodel as um
from usermodel import engine
from usermodel.events.columns.encode import encode
from usermodel.events.columns.reader import Reader
from usermodel.tracking import undo

SEEDS = range(4)


def close(expected):
    return pytest.approx(expected, abs=1e-9)


def values(probabilities):
    return list(probabilities.values())


def evidence_of(network, rows):
    return encode(network, Reader(network, pd.DataFrame(rows)))


def tracker_after(network, rows, store=None, **options):
    tracker = um.Tracker(network, store, **options)
    tracker.observe_many(rows)
    return tracker


def past_of(tracker, user):
    exported = tracker.export(user)
    return exported["sessions"][exported["session"]]["past"]


def assert_same_past(found, expected):
    assert found.keys() == expected.keys()
    for name in expected:
        assert found[name] == close(expected[name]), name


@pytest.fixture(params=["memory", "sqlite"])
def store(request, tmp_path):
    return tmp_path / "beliefs.db" if request.param == "sqlite" else None


@pytest.mark.parametrize("seed", SEEDS)
def test_beliefs_and_predictions_equal_those_of_replay(seed, store):
    network, rows = network_with_inputs(seed), events_with_inputs(seed)
    evidence, names = evidence_of(network, rows), [*network.reported, "action", "errors"]
    filtered = engine.filter(network, evidence, names)
    predicted = engine.predict(network, evidence, [*names, "dwell"]).targets
    tracker = um.Tracker(network, store)
    for turn, row in enumerate(rows):
        keys = {"at": row["time"], "session": row["session"], "given": inputs_of(row)}
        for name, expected in predicted.items():
            found = tracker.predict(row["user"], name, **keys)
            assert values(found) == close(expected.probabilities[:, turn]), name
        supposed = tracker.suppose(row["user"], row)
        for belief in (supposed, tracker.observe(row["user"], row), tracker.belief(row["user"])):
            assert belief.log_likelihood == close(filtered.log_likelihood[turn])
            for name, expected in filtered.targets.items():
                assert values(belief[name]) == close(expected.probabilities[:, turn]), name


@pytest.mark.parametrize("seed", SEEDS)
def test_hindsight_equals_smoothing(seed, store):
    network, rows = network_with_inputs(seed), events_with_inputs(seed, 14, users=["ann"])
    names = [*network.reported, "action"]
    smoothed = engine.smooth(network, evidence_of(network, rows), names).targets
    tracker = tracker_after(network, rows, store, history=20)
    for turn in (0, 5, 13):
        for name, expected in smoothed.items():
            found = tracker.hindsight("ann", turn)[name]
            assert values(found) == close(expected.probabilities[:, turn])


@pytest.mark.parametrize("history", [0, 3])
@pytest.mark.parametrize(("seed", "hide"), [(0, []), (1, []), (2, ["item"]), (3, ["price"])])
def test_starting_from_a_log_equals_observing_it(seed, hide, history, store):
    network, rows = network_with_inputs(seed), events_with_inputs(seed, 50)
    started = um.Tracker(network, store, history=history)
    started.start_from(pd.DataFrame(rows[:30]), hide=hide)
    started.start_from(pd.DataFrame(rows[:40]), hide=hide, on_overlap="skip")
    observed = tracker_after(network, [row | dict.fromkeys(hide) for row in rows[:40]])
    for user in ("ann", "bob"):
        assert started.export(user)["events"] == observed.export(user)["events"]
        assert_same_past(past_of(started, user), past_of(observed, user))
        assert started.belief(user)["action"] == close(observed.belief(user)["action"])
    for row in rows[40:]:
        found, expected = (each.observe(row["user"], row) for each in (started, observed))
        assert found.log_likelihood == close(expected.log_likelihood)


@pytest.mark.parametrize("history", [0, 3])
@pytest.mark.parametrize("hide", ["action", "errors", "lately"])
def test_starting_with_a_hidden_variable_empties_what_derives_from_it(hide, history):
    network, log = network_with_inputs(1), pd.DataFrame(events_with_inputs(1, 20, ["ann"]))
    tracker = um.Tracker(network, history=history)
    tracker.start_from(log, hide=hide)
    expected = um.replay(network, log, hide=hide).iloc[-1]
    assert tracker.belief("ann")["goal"]["x"] == close(expected["goal:x"])
    if history:
        assert tracker.hindsight("ann", -1)["goal"]["x"] == close(expected["goal:x"])
        assert hide not in {reason.variable for reason in tracker.why("ann")}
    shown = log.drop(columns=hide, errors="ignore").to_dict("records")
    assert_same_past(past_of(tracker, "ann"), past_of(tracker_after(network, shown), "ann"))


def test_a_tied_event_with_inputs_of_every_kind_is_known_to_have_counted():
    rows = [row | {"time": 1e9} for row in events_with_inputs(0, 6, ["ann"])]
    tracker = tracker_after(network_with_inputs(1), rows[:4])
    tracker.start_from(pd.DataFrame(rows), on_overlap="skip")
    assert tracker.export("ann")["events"] == 6


def test_inputs_from_the_time_and_calibrated_ones_equal_those_of_replay():
    inputs = {
        "hour": {"role": "input", "derive": "hour", "bins": [2]},
        "pause": {"role": "input", "derive": "gap", "bins": [10], "missing": "first"},
        "price": {"role": "input", "bins": [0], "calibrate": "user"},
        "paid": {"role": "input", "derive": {"lag": 1, "of": "price"}},
    }
    random = np.random.default_rng(0)
    weights = {name: random.normal(size=(2 + (name == "pause"), 3)).tolist() for name in inputs}
    action = {"role": "action", "states": ACTIONS, "effects": [*inputs], "coefficients": weights}
    network, rows = network_of(**inputs, action=action), events_with_inputs(0, 80, ["ann"])
    expected = engine.predict(network, evidence_of(network, rows), ["action"]).targets["action"]
    tracker = um.Tracker(network)
    for turn, row in enumerate(rows):
        given = {"price": row["price"]}
        found = tracker.predict("ann", given=given, at=row["time"], session=row["session"])
        assert values(found) == close(expected.probabilities[:, turn])
        tracker.observe("ann", row)


def test_hindsight_is_not_drowned_by_a_far_input():
    rows = [{"action": "a", "dwell": 1.0}, {"action": "b", "place": [1e30, 0], "dwell": -1.0}]
    for action in ACTIONS:
        events = [("ann", rows[0]), ("ann", rows[1] | {"action": action})]
        tracker = tracker_after(network_with_inputs(1), events, history=2)
        assert tracker.hindsight("ann", -1)["goal"] == close(tracker.belief("ann")["goal"])
        assert tracker.hindsight("ann", 0).array("goal").sum() == close(1)


def sigmoid(log_odds):
    return 1 / (1 + np.exp(-log_odds))


QUIZ = {
    "item": {"role": "input", "column": "question", "states": ["easy", "hard"]},
    "before": {"role": "input", "derive": {"lag": 1, "of": "correct", "over": "user"}},
    "known": {"role": "goal", "states": ["no", "yes"], "lasts": "user", "table": [0.5, 0.5]},
    "correct": {
        "role": "action",
        "states": [0, 1],
        "effects": ["known", "item", "before"],
        "coefficients": {
            "known": {"yes": {1: 2.0}},
            "item": {"easy": {1: 1.0}, "hard": {1: -3.0}},
            "before": {1: {1: 0.5}},
        },
    },
}


def known_after_a_right_answer(log_odds):
    return sigmoid(log_odds + 2) / (sigmoid(log_odds + 2) + sigmoid(log_odds))


def test_given_is_read_as_a_row_and_an_input_that_is_left_out_adds_nothing():
    tracker = um.Tracker(network_of(**QUIZ))
    for given, log_odds in [({"question": "hard"}, -3), ({"item": "easy"}, 1), (None, 0), ({}, 0)]:
        expected = (sigmoid(log_odds) + sigmoid(log_odds + 2)) / 2
        assert tracker.predict("ann", given=given)["1"] == close(expected)
    assert tracker.predict("ann", given={"item": "new"}) == tracker.predict("ann")
    assert list(tracker.predict("ann", given={"item": "easy"}, top=1)) == ["1"]
    assert list(tracker.predict("ann", given={"item": "easy"}, top=10**30)) == ["1", "0"]
    assert tracker.users() == []


def test_shares_stand_in_for_a_parent_and_missing_only_for_one_that_is_known_to_be_empty():
    device = {"role": "input", "states": ["desk", "none"], "missing": "none", "shares": [0.8, 0.2]}
    tap = {"role": "action", "states": 2, "parents": ["device"], "table": [[0.9, 0.1], [0.4, 0.6]]}
    tracker = um.Tracker(network_of(device=device, tap=tap))
    for given, expected in [(None, 0.2), ({"device": "new"}, 0.2), ({}, 0.6)]:
        assert tracker.predict("ann", given=given)["1"] == close(expected)


def test_a_variable_steps_on_an_input_only_if_it_is_given():
    known = QUIZ["known"] | {"previous": ["known"], "steps_on": ["item"]}
    known |= {"transition": [[0.5, 0.5], [0, 1]]}
    tracker = um.Tracker(network_of(**QUIZ | {"known": known}))
    tracker.observe("ann", {"item": "easy"})
    for given, expected in [(None, 0.75), ({"item": "hard"}, 0.75), ({}, 0.5)]:
        assert tracker.predict("ann", "known", given=given)["yes"] == close(expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"given": {"correct": 1}}, '"correct" is modelled'),
        ({"given": {"before": 1}}, '"before" is derived'),
        ({"given": {"itme": "easy"}}, 'Did you mean "item"'),
        ({"given": {"time": 5}}, "arguments of their own"),
        ({"given": {"item": {"easy": 1, "hard": 2}}}, "takes one value"),
        ({"given": ["easy"]}, "given maps inputs"),
        ({"variable": "item"}, "is an input"),
        ({"top": 0}, "top must be a whole number"),
        ({"steps": 2}, 'only one step ahead, as it depends on "before"'),
    ],
)
def test_a_prediction_refuses(options, message):
    with pytest.raises(um.UserModelError, match=message):
        um.Tracker(network_of(**QUIZ)).predict("ann", **options)


def test_steps_ahead_are_allowed_just_where_they_are_exact():
    variables = deepcopy(QUIZ)
    variables["correct"]["effects"].remove("before")
    del variables["correct"]["coefficients"]["before"]
    variables["known"] |= {"previous": ["known"], "transition": [[0.5, 0.5], [0, 1]]}
    found = um.Tracker(network_of(**variables)).predict("ann", steps=3, given={"item": "hard"})
    assert found["1"] == close(0.125 * sigmoid(-3) + 0.875 * sigmoid(-1))
    variables["known"] = {"role": "goal", "states": ["no", "yes"], "lasts": "user"}
    variables["known"] |= {"effects": [{"previous": "known"}, "item"], "coefficients": {}}
    with pytest.raises(um.UserModelError, match='depends on "item"'):
        um.Tracker(network_of(**variables)).predict("ann", steps=2, given={"item": "hard"})


def test_why_names_the_terms_that_moved_a_belief(store):
    tracker = um.Tracker(network_of(**QUIZ), store, history=5)
    tracker.observe("ann", {"question": "hard", "correct": 1})
    answer, known, item = tracker.why("ann")
    assert (answer.variable, answer.term, known.term) == ("correct", None, "known")
    assert (answer.before, known.before) == close((0.5, 0.5))
    assert (item.variable, item.term, item.inputs) == ("correct", "item", {"item": "hard"})
    assert (item.before, item.after) == close(tuple(map(known_after_a_right_answer, (0, -3))))
    assert (
        str(item) == "term [item] of correct = 1, with item = hard at event -1: yes from 64% to 85%"
    )


@pytest.mark.parametrize("seed", [0, 1])
def test_a_terms_reason_is_the_belief_under_a_network_without_it(seed, store):
    network, rows = network_with_inputs(seed), events_with_inputs(seed, 8, ["ann"], ["s"])
    rows[-1] |= {"action": "a", "item": "i", "price": 1.0, "dwell": 0.5}
    found = tracker_after(network, rows, store, history=1).why("ann", "goal", "x")
    terms = [reason for reason in found if reason.term]
    assert {"same lately", "previous goal, item", "viewed"} <= {reason.term for reason in terms}
    assert "errors" in {reason.variable for reason in found}
    for reason in terms:
        written = network.to_dict()
        del written["variables"][reason.variable]["coefficients"][reason.term]
        without = tracker_after(network, rows[:-1])
        without.swap(um.Network.from_dict(written))
        assert without.observe("ann", rows[-1])["goal"]["x"] == close(reason.before), reason


def test_an_answer_that_is_told_completes_its_event_or_brings_its_own_inputs(store):
    tracker = um.Tracker(network_of(**QUIZ), store)
    tracker.observe("ann", {"item": "hard"})
    assert tracker.belief("ann")["correct"]["1"] == close((sigmoid(-3) + sigmoid(-1)) / 2)
    assert [question.variable for question in tracker.what_to_ask("ann")] == ["correct"]
    belief = tracker.tell("ann", {"correct": 1})
    assert belief["known"]["yes"] == close(known_after_a_right_answer(-3))
    assert past_of(tracker, "ann") == {"before": ["1"]}

    tracker.observe("bob", {"item": "hard"})
    belief = tracker.tell("bob", {"item": "easy", "correct": 1})
    assert belief["known"]["yes"] == close(known_after_a_right_answer(1))
    assert past_of(tracker, "bob") == {"before": [None]}
    with pytest.raises(um.LogError, match="holds only at its own event"):
        tracker.tell("bob", {"item": "easy"})


@pytest.mark.parametrize("seed", SEEDS)
def test_a_fact_and_an_event_that_is_taken_back_leave_the_past_alone(seed, store):
    rows = events_with_inputs(seed, 10, ["ann"])
    tracker = tracker_after(network_with_inputs(seed), rows, store, history=2)
    tracker.tell("ann", {"goal": "x"})
    assert_same_past(past_of(tracker, "ann"), past_of(tracker_after(tracker.network, rows), "ann"))
    before = tracker.export("ann")
    undo.retract(tracker, undo.observe(tracker, "ann", {"action": "b", "item": "j"}, "u")[1])
    assert tracker.export("ann") == before


def test_an_input_has_no_probabilities_but_a_decision_may_read_it():
    options = {"hint": {"utility": [0, 1]}, "wait": {"utility": [1, 0]}}
    decisions = {"help": {"parents": ["item"], "options": options}}
    tracker = um.Tracker(
        um.Network.from_dict({"variables": QUIZ, "decisions": decisions}), history=2
    )
    belief = tracker.observe("ann", {"item": "hard", "correct": 0})
    assert (belief.decide("help"), belief.get("item")) == ("hint", None)
    for call in (
        lambda: belief["item"],
        lambda: belief.best("before"),
        lambda: belief.joint("known", "item"),
        lambda: tracker.why("ann", "item"),
        lambda: tracker.what_to_ask("ann", among=["item"]),
    ):
        with pytest.raises(um.UserModelError, match="is an input"):
            call()


def test_a_beliefs_items_are_those_of_its_keys():
    belief = um.Tracker(um.load("assistant")).observe("ann", {"action": "preview"})
    assert ("action", belief["action"]) not in belief.items()
    assert list(belief.items()) == [(name, belief[name]) for name in belief]


@pytest.mark.parametrize("later", [30, 150, 1000])
@pytest.mark.parametrize("seed", [0, 1])
def test_a_faded_belief_is_the_prediction_of_a_variable_that_only_forgets(seed, later):
    goal = {"role": "goal", "states": ["x", "y"], "lasts": "session", "half_life": "60s"}
    by_effects = {"effects": ["lately", "price"], "coefficients": {"lately": {"a": {"x": 2}}}}
    table = np.random.default_rng(0).dirichlet([1, 1], (2, 4)).tolist()
    for keys in (by_effects, {"parents": ["device", "before"], "table": table}):
        network = network_with_inputs(seed, goal=goal | keys)
        rows = events_with_inputs(seed, 9, ["ann"])
        tracker, at = tracker_after(network, rows), rows[-1]["time"] + later
        faded = tracker.belief("ann", at=at)
        for name in ("goal", "action") if later > 200 else ("goal",):
            assert faded[name] == close(tracker.predict("ann", name, at=at))


@pytest.mark.parametrize("late_by", [10, 5000])
def test_the_past_takes_late_events_in_order_of_arrival(late_by, store):
    trail = {"role": "input", "derive": {"lag": 5, "of": "action", "over": "user"}}
    own = {"role": "input", "derive": {"lag": 2, "of": "action"}}
    tracker = um.Tracker(network_with_inputs(0, trail=trail, own=own), store, history=9)
    arrivals = [("a", 0, "s"), ("b", -late_by, "t"), ("c", 1, "s"), ("a", 1 - late_by, "t")]
    for action, time, session in [*arrivals, ("b", 2, "s")]:
        tracker.observe("ann", {"action": action}, time=1e9 + time, session=session)
    past = past_of(tracker, "ann")
    assert (past["trail"], past["own"]) == (["b", "a", "c", "b", "a"], ["b", "c"])


def test_hindsight_sees_the_past_that_each_event_had():
    network = um.Network.from_dict({"variables": QUIZ, "session_gap": "1h"})
    tracker = um.Tracker(network, history=5)
    for correct, time in [(0, 0), (1, -1e5), (1, 1)]:
        belief = tracker.observe("ann", {"correct": correct}, time=1e9 + time)
    odds = sigmoid(-2) * sigmoid(2) * sigmoid(2.5) / (0.25 * sigmoid(0.5))
    assert belief["known"]["yes"] == close(odds / (1 + odds))
    assert tracker.hindsight("ann", 0)["known"] == close(belief["known"])


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("names", [("ann", "guest"), ("guest", "ann")])
def test_a_merge_joins_the_pasts_as_if_one_person_had_both(seed, names, store):
    viewed = {"role": "input", "derive": {"recent": "item", "over": "user"}}
    network = network_with_inputs(seed, "1h", viewed=viewed)
    rows = events_with_inputs(seed, 12, ["ann"], ["s"])
    apart = [row | {"user": names[turn >= 11 - seed]} for turn, row in enumerate(rows)]
    tracker = tracker_after(network, apart, store, history=20)
    tracker.rename("guest", "ann")
    assert_same_past(past_of(tracker, "ann"), past_of(tracker_after(network, rows), "ann"))
    assert tracker.hindsight("ann", 0).array("goal").sum() == close(1)


def test_the_past_is_exported_and_forgotten(tmp_path):
    rows = [{"user": "ann", "action": action, "price": 7.125, "time": 1e9} for action in "aab"]
    tracker = tracker_after(network_with_inputs(1), rows, tmp_path / "beliefs.db")
    past = json.loads(json.dumps(past_of(tracker, "ann"), allow_nan=False))
    assert (past["before"], past["paid"], past["so_far"]) == (["b"], [7.125] * 2, [3])
    assert (past["lately"], past["errors"]) == (close({"a": 1.44, "b": 1}), [1e9, 1e9])

    def held():
        return any(np.float64(7.125).tobytes() in path.read_bytes() for path in tmp_path.iterdir())

    assert held()
    tracker.forget("ann")
    assert not held()


def test_a_store_opens_under_inputs_that_have_gained_states(tmp_path):
    network, rows = network_with_inputs(0), events_with_inputs(0, 30)
    rows = [row | {"item": "i"} if row["item"] == "new" else row for row in rows]
    written = network.to_dict()
    written["variables"]["item"]["states"] = ["new", "k", "i", "j"]
    grown = um.Network.from_dict(written)
    tracker_after(network, rows[:20], tmp_path / "beliefs.db", history=3).close()
    tracker = um.Tracker(grown, tmp_path / "beliefs.db", history=3)
    expected = tracker_after(grown, rows[:20], history=3)
    assert tracker.why("ann")[0].shift == close(expected.why("ann")[0].shift)
    for row in rows[20:]:
        found, wanted = (each.observe(row["user"], row) for each in (tracker, expected))
        assert found.log_likelihood == close(wanted.log_likelihood)


def test_a_past_outlives_a_change_of_its_size_but_not_of_its_source():
    def with_rules(size, of):
        lag, recent = {"lag": size, "of": of}, {"recent": of, "size": size}
        rules = {"trail": lag, "often": recent}
        return network_with_inputs(
            1, **{k: {"role": "input", "derive": v} for k, v in rules.items()}
        )

    tracker = tracker_after(with_rules(3, "action"), [("ann", {"action": a}) for a in "abbccc"])
    for size, of, trail, often in [
        (2, "action", ["a", "c"], {"c": 3, "a": 1}),
        (4, "action", ["a", "a", "c", None], {"c": 3, "a": 2}),
        (2, "item", [None, None], {}),
    ]:
        tracker.swap(with_rules(size, of))
        tracker.observe("ann", {"action": "a"})
        past = past_of(tracker, "ann")
        assert (past["trail"], past["often"]) == (trail, often)


def test_adapting_to_a_person_tunes_effects_and_outlives_the_process(tmp_path):
    network, path = network_with_inputs(1), tmp_path / "beliefs.db"
    rows = [row | {"action": "c"} for row in events_with_inputs(1, 30, ["ann"])]
    tracker = tracker_after(network, rows, path, history=30)
    before = tracker.predict("ann")["c"]
    tuned = tracker.adapt("ann")
    tracker = um.Tracker(network, path, history=30)
    assert tracker.predict("ann")["c"] > before
    log = pd.DataFrame(rows)
    found, expected = (um.replay(each, log) for each in (tracker.network_for("ann"), tuned))
    assert found.log_likelihood.to_numpy() == close(expected.log_likelihood.to_numpy())
    assert tracker.network_for("bob") == network
    assert tracker.correct("ann", "y").best() == "y"


def test_a_fitted_mixture_equals_replay_and_keeps_its_past_as_the_catalogue_grows(store):
    network, log = catalogue(30)
    rows = log[:40].to_dict("records")
    evidence = evidence_of(network, rows)
    replayed = engine.predict(network, evidence, ["action"], top=5)
    ranks, probabilities = replayed.targets["action"]
    tracker = um.Tracker(network, store, history=2)
    for turn, row in enumerate(rows):
        top, every = tracker.predict(row["user"], top=5), tracker.predict(row["user"])
        assert list(top) == [network.states("action")[state] for state in ranks[:, turn]]
        assert values(top) == close(probabilities[:, turn])
        assert values(top) == close(sorted(values(every), reverse=True)[:5])
        found = tracker.observe(row["user"], row).log_likelihood
        assert found == close(replayed.log_likelihood[turn]) == close(np.log(every[row["action"]]))
    assert (tracker.what_to_ask(3), tracker.why(3)[0].variable) == ([], "action")

    grown = catalogue(50, seed=1)[0]
    tracker.swap(grown)
    assert tracker.predict(3) == close(tracker_after(grown, rows).predict(3))
    assert tracker.belief(3).best() == rows[-1]["action"]


def test_a_fitted_next_action_equals_replay():
    random = np.random.default_rng(0)
    steps = np.cumsum(random.choice([0, 1, 1, 1], 300)) % 3
    log = pd.DataFrame({"user": np.arange(300) // 15, "action": np.array(ACTIONS)[steps]})
    network = um.fit(um.load("next_action"), log)
    rows, tracker = log[:30].to_dict("records"), um.Tracker(network)
    expected = engine.predict(network, evidence_of(network, rows), ["action"]).targets["action"]
    for turn, row in enumerate(rows):
        assert values(tracker.predict(row["user"])) == close(expected.probabilities[:, turn])
        tracker.observe(row["user"], row)


def test_the_top_of_a_large_catalogue_makes_nothing_of_its_size():
    items = 30_000
    network, _ = catalogue(items, clicks=2 * items)
    tracker = um.Tracker(network)

    def peak(call):
        found = []
        for _ in range(3):  # any one call may fill a cache, or meet another thread's work
            tracemalloc.start()
            call()
            found.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
        return min(found)

    dense = 8 * network["action"].size
    assert peak(lambda: tracker.observe("ann", {"action": "p7"})) < dense / 10
    assert peak(lambda: tracker.predict("ann", top=20)) < 0.6 * dense
    assert peak(lambda: tracker.predict("ann")) > dense
    assert values(tracker.predict("ann", top=300))[:20] == values(tracker.predict("ann", top=20))
