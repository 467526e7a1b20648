"""Affect models on simulated people."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from affect_data import error, few_labels, people, person

import usermodel as um
from usermodel.affect import AffectModel, join
from usermodel.affect.contexts import METHODS
from usermodel.affect.outline import cues_of
from usermodel.events.calibration import rank_edges

NEW = person(100)
FLIPPED = {"effects": (-1.3, -0.9, 0.7, 0)}


@pytest.fixture(scope="module")
def general():
    return AffectModel(seed=0).fit(
        people(), descriptors={f"p{n}": {"age": 20 + 5 * n} for n in range(8)}
    )


@pytest.fixture(scope="module")
def adapted(general):
    return general.adapt(few_labels(NEW))


@pytest.mark.parametrize(
    ("change", "most", "chosen"),
    [
        ({}, 0.13, "recalibrated"),
        ({"tense": 0.03}, 0.05, "rebalanced"),
        (FLIPPED, 0.15, "relearnt"),
    ],
    ids=["own baseline", "nearly always calm", "cues reversed"],
)
def test_25_labels_beat_the_general_model(general, change, most, chosen):
    frames = [person(seed, **change) for seed in range(200, 206)]
    models = [general.adapt(few_labels(frame)) for frame in frames]
    found = np.mean([error(*pair) for pair in zip(models, frames, strict=True)])
    assert found < most
    assert found < np.mean([error(general, frame) for frame in frames])
    assert [model.adaptation.chosen for model in models].count(chosen) >= 4


def test_no_labels_or_none_of_one_state_will_do(general):
    assert error(general.adapt(NEW.drop(columns="label")), NEW) < 0.2
    assert (
        error(
            general.adapt(NEW.assign(label=few_labels(NEW)["label"].where(NEW["label"] == "calm"))),
            NEW,
        )
        < 0.25
    )


def test_the_general_model_stays_if_adapting_does_worse():
    network = um.load("audience")
    log = um.simulate(network, 1, 400, hidden=True).assign(arousal=lambda log: log["arousal"][::10])
    harmful = um.Network.from_dict(network.to_dict() | {"recipe": {"power": 0.001}})
    kept = um.adapt(harmful, log)
    assert kept.adaptation.kept_general
    assert "Kept the general model" in str(kept.adaptation)
    assert kept.variables == harmful.variables


@pytest.mark.parametrize("method", METHODS)
def test_each_method_shares_the_transitions_and_changes_no_other_context(general, method):
    before = general.to_dict()
    model = general.adapt(few_labels(NEW), method)
    assert general.to_dict() == before
    assert model.network["label"].transition is general.transitions
    assert all(model.network_for(name) == general.network_for(name) for name in general.contexts)
    assert model.adaptation.method == method
    assert error(model, NEW) < 0.35
    um.Network.from_dict(model.network.to_dict())


@pytest.mark.parametrize("method", ["transfer", "cascaded"])
def test_evolution_cuts_the_errors_on_the_labels(general, method):
    frame = few_labels(person(101, **FLIPPED))
    model = general.adapt(frame, method)
    wrong = (model.predict(frame) != frame["label"])[frame["label"].notna()].sum()
    assert wrong == int(model.adaptation.progress[-1]) < 5


def test_baum_welch_equals_hmmlearns(general):
    ours, theirs = (general.adapt(NEW, method).network for method in ("baum_welch", "hmmlearn"))
    np.testing.assert_allclose(ours["cue0"].table, theirs["cue0"].table, atol=1e-9)


def test_adapting_again_counts_nothing_twice(adapted):
    assert adapted.adapt(few_labels(NEW)).network == adapted.network


@pytest.mark.parametrize("which", ["general", "adapted"])
def test_the_network_gives_the_same_answers_everywhere(which, request, tmp_path):
    model, cues = request.getfixturevalue(which), NEW.drop(columns="label")
    cues.loc[200:, "time"] += 1e4  # a long gap starts a new sequence
    cues.loc[::9, "cue1"] = np.nan
    model.save(tmp_path / "model.npz")
    network = um.load(tmp_path / "model.npz").network
    for mode in ("smooth", "filter"):
        expected = model.predict_proba(cues, mode)
        np.testing.assert_allclose(um.replay(network, cues, mode).filter(like="label:"), expected)
    assert list(um.replay(network, cues, "path")["label"]) == list(model.predict(cues, "path"))
    tracker = um.Tracker(network, tmp_path / "beliefs.db")
    tracker.start_from(cues[:150].assign(user="ann"))
    live = [tracker.observe("ann", row).array("label") for row in cues[150:].to_dict("records")]
    np.testing.assert_allclose(live, expected[150:], atol=1e-12)


def test_time_orders_rows_and_is_no_cue_and_labels_are_ignored(adapted):
    expected, shuffled = adapted.predict(NEW), NEW.sample(frac=1, random_state=0)
    assert list(
        adapted.predict(shuffled.assign(label="tense", time=shuffled["time"] + 9e5))
    ) == list(expected[shuffled.index])
    assert list(adapted.predict(pl.from_pandas(NEW))) == list(expected)
    assert cues_of(adapted.network) == ["cue0", "cue1", "cue2", "cue3"]


def test_a_context_may_lack_a_cue_or_bring_one(general):
    frame = NEW.drop(columns=["cue0", "cue1"])
    bare = error(general.adapt(few_labels(frame)), frame)
    frame["shout"] = np.where(NEW["label"] == "tense", "yes", None)
    model = general.adapt(few_labels(frame))
    assert cues_of(model.network) == ["cue2", "cue3", "shout"]
    assert error(model, frame) < bare / 2


def test_cues_of_every_kind():
    frame, random = people(4, rows=200), np.random.default_rng(0)
    tense = (frame["label"] == "tense").to_numpy()
    frame = frame[["context", "label"]].assign(
        label=tense.astype(int),
        loud=tense ^ (random.random(800) < 0.3),
        pose=np.where(
            random.random(800) < 0.3 + 0.4 * tense, "stiff", random.choice(["NA", "easy"], 800)
        ),
        sigh=np.where(random.random(800) < 0.4 * ~tense, random.random(800), np.nan),
        empty=np.nan,
        **{"face:angry": random.beta(1 + tense, 2)},
    )
    model = AffectModel(absence=["sigh"]).fit(frame)
    assert cues_of(model.network) == ["loud", "pose", "sigh", "face_angry"]
    assert error(model, frame) < 0.1
    belief = um.Tracker(model.network).observe("ann", {"face": {"angry": 0.9}, "loud": True})
    row = pd.DataFrame({"face:angry": [0.9], "loud": True, "sigh": np.nan})
    np.testing.assert_allclose(belief.array("label"), model.predict_proba(row)[0])


def test_contexts_are_named_recognised_blended_or_unknown(general, tmp_path):
    third = person(3)
    assert next(iter(general.recognise(third[:100].drop(columns="context")))) == "p3"
    assert list(general.predict(third.assign(context="?"), context="auto")) == list(
        general.predict(third)
    )
    assert general.network_for("stranger") is general.network
    general.save(tmp_path / "model.yaml")
    blended = um.load(tmp_path / "model.yaml").blend("older", {"age": 500}).network
    np.testing.assert_allclose(
        blended["cue0"].table, general.network_for("p7")["cue0"].table, atol=1e-9
    )


def test_suggested_rows_are_spread_out_and_corrections_add_up(general):
    frame = person(102, **FLIPPED)
    unlabelled = frame.assign(label=None)
    rows, model = general.suggest(unlabelled, 20), general.adapt(unlabelled)
    assert np.diff(sorted([0, *rows, 400])).max() < 50
    for row in rows:
        model = model.correct(row, frame["label"][row])
    assert model.adaptation.labels == 20
    assert error(model, frame) < 0.25 < error(general, frame)


def test_one_person_is_adapted_inside_a_shared_tracker(general, tmp_path):
    frame, store = person(103, **FLIPPED), tmp_path / "beliefs.db"
    rows = frame.drop(columns="label").to_dict("records")
    um.Tracker(general.network, store).adapt("ann", few_labels(frame))
    tracker = um.Tracker(general.network, store)
    for user, model in (("ann", general.adapt(few_labels(frame))), ("bob", general)):
        live = [tracker.observe(user, row).array("label") for row in rows]
        np.testing.assert_allclose(live, model.predict_proba(frame, "filter"), atol=1e-9)
    assert "cue0" in tracker.export("ann")["adapted"]
    assert sum(tracker.export("bob")["calibration"]["cue0"]["weights"]) == 400
    tracker.forget("ann")
    assert tracker.network_for("ann") is general.network


def test_live_corrections_teach_the_tracker(general):
    frame, tracker, wrong = (
        person(104, rows=500, **FLIPPED),
        um.Tracker(general.network, history=500),
        [],
    )
    for turn, row in enumerate(frame.to_dict("records")):
        label = row.pop("label")
        wrong.append(tracker.observe("ann", row).best() != label)
        if turn % 12 == 0 and turn < 300:
            assert tracker.correct("ann", label).best() == label
    assert np.mean(wrong[300:]) < 0.3


def test_a_joined_state_steps_only_on_its_cues(adapted):
    help = {"parents": ["stress"], "options": {"wait": [0, 0], "offer": [-1, 1]}}
    tracker = um.Tracker(join(um.load("assistant"), adapted, "stress", {"help": help}))
    rows = NEW.drop(columns="label")[:60]
    for row, expected in zip(
        rows.to_dict("records"), adapted.predict_proba(rows, "filter"), strict=True
    ):
        tracker.observe("ann", row)
        belief = tracker.observe("ann", {"action": "menu"}, time=row["time"] + 1)
        np.testing.assert_allclose(belief.array("stress"), expected)
        assert (belief.decide("help") == "offer") == (expected[1] > 0.5)


def test_running_quantiles_come_to_the_contexts_own():
    numbers = np.maximum(np.random.default_rng(0).normal(50, 9, 3000), 47)  # with a heap
    cue = {"role": "context", "bins": list(range(7)), "table": {"*": 1}, "calibrate": "user"}
    live = um.replay(um.Network.from_dict({"variables": {"x": cue}}), pd.DataFrame({"x": numbers}))
    found = live.filter(like="x:").to_numpy().argmax(axis=1)[1000:]
    expected = np.searchsorted(rank_edges(numbers, 8), numbers, side="right")[1000:]
    assert np.mean(found == expected) > 0.85
    assert abs(found - expected).max() == 1


@pytest.mark.parametrize("variables", [["action"], ["action", "dwell"], ["dwell"]])
def test_any_network_adapts_only_the_tables_named(variables):
    network = um.load("assistant")
    data = network.to_dict(arrays=True)
    data["variables"]["action"]["table"] = np.roll(network["action"].table, 1, axis=0)
    data["variables"]["dwell"]["table"] = network["dwell"].table + np.array([0.7, 0])
    log = um.simulate(um.Network.from_dict(data), 10, 60, hidden=True)[
        ["user", "time", "action", "dwell", "goal"]
    ]
    local = um.adapt(network, log.assign(goal=log["goal"][::6]), variables)
    assert [name for name in network.variables if local[name] is not network[name]] == variables
    if "action" in variables:
        assert um.evaluate(local, log).accuracy > um.evaluate(network, log).accuracy + 0.3
    if "dwell" in variables:
        assert local["dwell"].table[0, 0, 0] > network["dwell"].table[0, 0, 0] + 0.3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: AffectModel().predict(NEW), "not fitted"),
        (lambda model: AffectModel().fit(NEW.drop(columns="label")), "column `label`"),
        (lambda model: model.adapt(NEW, "cascade"), 'Did you mean "cascaded"'),
        (lambda model: model.adapt(NEW.assign(label="tens")), 'row 0 .*Did you mean "tense"'),
        (lambda model: model.predict(NEW[["time"]]), "nothing to go by"),
        (lambda model: model.predict(NEW, context="p99"), "not a known context"),
    ],
)
def test_bad_input_is_named(general, call, message):
    with pytest.raises(um.UserModelError, match=message):
        call(general)


@pytest.mark.parametrize("rows", [1, 5, 19, 22])
def test_a_frame_too_short_to_show_two_states_keeps_the_general_model(general, rows):
    start = NEW[NEW["label"] == "calm"][:rows]
    adapted = general.adapt(start.assign(time=np.arange(rows) * 10.0))
    np.testing.assert_allclose(adapted.predict_proba(NEW), general.predict_proba(NEW))


def test_cues_under_other_names_are_not_passed_over(general):
    with pytest.raises(um.LogError, match="nothing to go by"):
        general.predict(NEW.rename(columns=lambda name: name.replace("cue", "sensor")))
    with pytest.warns(UserWarning, match=r"cue0.*pulse"):
        general.predict(NEW.rename(columns={"cue0": "pulse"}))
    with pytest.raises(um.LogError, match="holds labels"):
        general.adapt(few_labels(NEW).rename(columns={"label": "labels"}))


def test_a_junk_cell_does_not_turn_numbers_into_categories():
    frame = people(2).assign(
        cue0=lambda f: f["cue0"].round().astype(str).where(f.index != 3, "err")
    )
    with pytest.raises(um.LogError, match="err"):
        AffectModel().fit(frame)


@pytest.mark.parametrize("values", [["hum", "shout"], [False, True], [3, 8]])
def test_a_known_cue_learns_new_values(values):
    def showing(frame, shown):
        return frame.assign(face=np.array(shown)[(frame["label"] == "tense").astype(int)])

    known, new = showing(people(3), [0, 1]), showing(person(7, effects=(0, 0, 0, 0)), values)
    assert error(AffectModel().fit(known).adapt(few_labels(new)), new) < 0.05


@pytest.mark.parametrize("labels", [(False, True), (-5.0, 1.0), (0, 1), ("007", "7")])
def test_labels_come_back_as_they_were_given(labels):
    frame = people(2).assign(label=lambda f: np.array(labels)[(f["label"] == "tense").astype(int)])
    assert error(AffectModel().fit(frame), frame) < 0.3


def test_sensor_windows_do_not_step_the_goal(general):
    clicks = pd.DataFrame({"time": [0, 100], "action": ["preview", "undo"]})
    windows = pd.DataFrame({"time": range(1, 100), "cue0": 0.5})
    host = um.load("assistant")
    joined = um.replay(join(host, general), pd.concat([clicks, windows]), targets="goal")
    assert joined["goal:print"].iloc[1] == pytest.approx(
        um.replay(host, clicks)["goal:print"][1], 0.01
    )
