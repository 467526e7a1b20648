"""Affect whose labels are numbers on a scale."""

import numpy as np
import pandas as pd
import pytest
from rated_people import rated_people
from scipy.stats import norm
from typer.testing import CliRunner

import usermodel as um
from usermodel.affect import AffectModel, RatingsModel, join
from usermodel.affect.ratings.chain import SHOWN, UNSHOWN, Chain
from usermodel.affect.ratings.scale import levels_of, quantiles
from usermodel.cli.app import app
from usermodel.events.values import LogWarning

KNOWN = rated_people(40, 200, step=0.5)
NEW = rated_people(30, 200, step=0.5, seed=1)
NEW["context"] = "new " + NEW["context"]
ONE = NEW[:200]


def sparse(frame, every=10):
    return frame.assign(label=frame["label"].where(np.arange(len(frame)) % every == 0))


def rmse(found, frame):
    return np.sqrt(np.mean((found - frame["label"]) ** 2))


def quicker(frame):
    repeated = frame.loc[frame.index.repeat(10)]
    return repeated.assign(time=repeated["time"] + np.arange(len(repeated)) % 10)


@pytest.fixture(scope="module")
def general():
    means = KNOWN.groupby("context")["label"].mean()
    described = {name: {"worry": mean} for name, mean in means.items()}
    return AffectModel(ratings=(0, 10)).fit(KNOWN, described)


@pytest.fixture(scope="module")
def adapted(general):
    return general.adapt(sparse(NEW))


def test_a_few_ratings_beat_their_own_mean_and_the_general_model(general, adapted):
    means = sparse(NEW).groupby("context")["label"].transform("mean")
    unadapted = general.predict(NEW)
    assert rmse(adapted.predict(NEW), NEW) < 0.7 * min(rmse(means, NEW), rmse(unadapted, NEW))
    assert rmse(unadapted, NEW) < NEW["label"].std()


@pytest.mark.parametrize("mode", ["smooth", "filter", "path"])
def test_intervals_and_spreads_are_honest_for_new_people(general, adapted, mode):
    for model in (general, adapted):
        for coverage, slack in ((0.5, 0.12), (0.9, 0.08)):
            low, high = model.predict_interval(NEW, coverage, mode).T
            assert NEW["label"].between(low, high).mean() == pytest.approx(coverage, abs=slack)
        spread = np.sqrt(np.mean(model.predict_spread(NEW, mode) ** 2))
        assert spread == pytest.approx(rmse(model.predict(NEW, mode), NEW), rel=0.2)


def test_the_spread_does_not_follow_the_rate_of_rows(general):
    usual = general.adapt(sparse(ONE))
    spread, fast = usual.predict_spread(ONE).mean(), quicker(sparse(ONE))
    refitted = AffectModel(ratings=(0, 10)).fit(quicker(KNOWN))
    assert np.abs(usual.predict(fast)[5::10] - usual.predict(ONE)).mean() < 0.05
    for model in (usual, general.adapt(fast), refitted.adapt(fast)):
        assert model.predict_spread(fast).mean() == pytest.approx(spread, rel=0.12)


def test_no_ratings_change_nothing_and_few_or_equal_ones_do_no_harm(general):
    before = general.predict(NEW)
    assert np.array_equal(general.adapt(NEW.drop(columns="label")).predict(NEW), before)
    commonest = NEW.groupby("context")["label"].transform(lambda each: each.mode()[0])
    equal = NEW.assign(label=NEW["label"].where(NEW["label"] == commonest))
    for frame in (sparse(NEW, 200), equal, NEW.groupby("context").head(5)):
        model = general.adapt(frame)
        assert rmse(model.predict(NEW), NEW) < rmse(before, NEW)
        assert NEW["label"].between(*model.predict_interval(NEW).T).mean() > 0.8


def test_predict_ignores_the_ratings_and_where_they_were(adapted):
    found = adapted.predict(ONE)
    assert np.array_equal(adapted.predict(ONE.assign(label="anything")), found)
    assert adapted.predict(ONE.assign(time=ONE["time"] + 1e5)) == pytest.approx(found)
    assert adapted.predict(ONE[::-1])[::-1] == pytest.approx(found)
    assert adapted.predict(ONE[:50], "filter") == pytest.approx(adapted.predict(ONE, "filter")[:50])


def test_fill_keeps_the_ratings_and_gains_from_them(general, adapted):
    frame = sparse(NEW[:1000])
    filled, blank = general.fill(frame), frame["label"].isna()
    assert np.array_equal(filled[~blank], frame["label"][~blank])
    truth = NEW[:1000][blank]
    assert rmse(filled[blank], truth) < 0.9 * rmse(adapted.predict(frame)[blank], truth)
    assert general.fill(ONE.drop(columns="label")) == pytest.approx(general.predict(ONE))


def test_the_network_answers_alike_in_replay_and_live(general):
    model, cues = general.adapt(sparse(ONE)), ONE.drop(columns=["label", "context"])[:30]
    expected, tracker = model.predict_proba(cues, "filter"), um.Tracker(model.network)
    assert um.Network.from_dict(model.network.to_dict()).states("label") == model.states
    for row, chances in zip(cues.to_dict("records"), expected, strict=True):
        belief = tracker.observe("ann", row)["label"]
        assert [belief[state] for state in model.states] == pytest.approx(chances, abs=1e-6)
    replayed = um.replay(model.reading(cues), cues)
    columns = [f"label:{state}" for state in model.states]
    assert replayed[columns].to_numpy() == pytest.approx(expected, abs=1e-6)

    tracker.observe("ann", row | {"time": 300, "label": 9.1})
    told = tracker.observe("ann", row | {"time": 310})["label"]
    assert [told[state] for state in model.states] @ model.levels > expected[
        -1
    ] @ model.levels + 0.5
    with pytest.raises(um.UserModelError, match="nothing to adapt"):
        tracker.adapt("ann", ONE)


def test_a_joined_network_holds_its_rating_over_clicks(adapted):
    tracker = um.Tracker(join(um.load("assistant"), adapted, "stress"))
    window = {"pulse": 3, "breath": -2, "time": 0}
    before = dict(tracker.observe("ann", window)["stress"])
    assert before == pytest.approx(um.Tracker(adapted.network).observe("ann", window)["label"])
    for time in range(1, 20):
        after = tracker.observe("ann", {"action": "type", "time": time})["stress"]
    assert dict(after) == pytest.approx(before)


def test_correct_suggest_blend_and_recognise(general):
    model = general.adapt(sparse(ONE, 50))
    assert model.correct(25, 9.5).predict(ONE).mean() > model.correct(25, 0).predict(ONE).mean()
    assert model.correct(25, 9.5).adaptation.labels == 5
    rows = model.suggest(sparse(ONE, 50), 8)
    assert len(set(rows)) == 8
    assert all(row % 50 for row in rows)
    cues = ONE.drop(columns="context")
    low, high = (general.blend("bob", {"worry": worry}).predict(cues) for worry in (3, 7))
    assert (high - low).mean() > 1
    own = KNOWN[:200].drop(columns="context")
    assert next(iter(general.recognise(own))) == "p00"
    assert np.array_equal(general.predict(own, context="auto"), general.predict(KNOWN[:200]))
    assert np.array_equal(model.transitions, general.transitions)
    assert "ratings from 0 to 10" in model._repr_html_()


@pytest.mark.parametrize("suffix", ["yaml", "npz"])
def test_saving_changes_nothing(general, tmp_path, suffix):
    model = general.adapt(sparse(ONE)).blend("bob", {"worry": 3})
    model.save(tmp_path / f"model.{suffix}")
    loaded = um.load(tmp_path / f"model.{suffix}", AffectModel)
    assert isinstance(loaded, RatingsModel)
    assert (loaded.network, loaded.contexts) == (model.network, model.contexts)
    assert loaded.blend("cy", {"worry": 6}).network == model.blend("cy", {"worry": 6}).network
    assert np.array_equal(loaded.predict_proba(ONE), model.predict_proba(ONE))
    assert np.array_equal(loaded.adapt(ONE).predict(ONE), model.adapt(ONE).predict(ONE))


@pytest.mark.parametrize(
    "damage",
    [
        lambda keys: keys["ratings"]["levels"].reverse(),
        lambda keys: keys["ratings"]["plain"]["effects"]["pulse"].pop(),
        lambda keys: keys["general"]["person"].update(lasting=-1),
        lambda keys: keys["contexts"]["p00"]["rater"].update(edges={"pulse": [1]}),
        lambda keys: keys.update(latest="nobody"),
    ],
)
def test_a_damaged_file_is_refused(general, damage):
    data = general.to_dict()
    damage(data["affect"])
    with pytest.raises(um.NetworkError):
        AffectModel.from_dict(data)


def test_a_continuous_trace_from_unlike_sensors_is_ranked_within_each_person():
    people = rated_people(14, 200, ends=(-1, 1), smooth=True, baselines=8, noise=0.7)
    known, new = people[:2400], people[2400:]
    model = AffectModel(ratings=(-1, 1)).fit(known).adapt(sparse(new))
    assert len(model.states) == 41
    assert model.network["pulse"].bins != model.general["pulse"].bins
    means = new.groupby("context")["label"].transform("mean")
    assert rmse(model.predict(new), new) < 0.7 * rmse(means, new)
    assert np.array_equal(AffectModel.from_dict(model.to_dict()).predict(new), model.predict(new))


@pytest.mark.parametrize(
    "frame",
    [
        KNOWN[:200].drop(columns=["context", "time"]),
        KNOWN[:2].assign(label=[1, 2]),
        sparse(KNOWN[:1200], 200),
        KNOWN[:600].assign(pulse=np.nan, breath=1.5, sweat="damp", motion=[None, "yes"] * 300),
        KNOWN[:600].assign(
            label=KNOWN["label"] * 1e-6, pulse=KNOWN["pulse"].where(lambda p: p > 0)
        ),
        KNOWN[:600].assign(label=np.repeat([1, 2, 3], 200), sequence=np.arange(600)),
    ],
)
def test_thin_data_gives_finite_answers_on_the_scale(frame):
    model = AffectModel(ratings=True).fit(frame)
    for found in (model.predict(frame), model.fill(frame), model.adapt(frame[:1]).predict(frame)):
        assert ((model.levels[0] <= found) & (found <= model.levels[-1])).all()
    assert (model.predict_spread(frame) > 0).all()
    assert model.predict(frame[:0]).shape == (0,)


def test_an_empty_cue_is_the_same_as_a_lacking_one(adapted):
    lacking = adapted.predict(ONE.drop(columns="pulse"))
    assert adapted.predict(ONE.assign(pulse=np.nan)) == pytest.approx(lacking)


def test_levels_are_the_fewest_that_hold_the_ratings():
    assert levels_of(np.array([1, 2, 5]), None).tolist() == [1, 2, 3, 4, 5]
    assert levels_of(np.array([-0.5, 1]), (-1, 1)).tolist() == [-1, -0.5, 0, 0.5, 1]
    assert levels_of(np.array([0.1, 0.2, 0.4]), None).tolist() == [0.1, 0.2, 0.3, 0.4]


def test_quantiles_match_a_normal_distribution():
    levels = np.linspace(-5, 5, 41)
    chances = norm.pdf(levels)[None] / norm.pdf(levels).sum()
    assert quantiles(chances, levels, 0.95) == pytest.approx(norm.ppf(0.95), abs=0.02)


@pytest.mark.parametrize("grid", [SHOWN, UNSHOWN])
def test_ten_quick_steps_make_one_usual_step(grid):
    usual, quick = (grid.variable(Chain(0.05, 0.5), pace).transition for pace in (1, 0.1))
    assert np.linalg.matrix_power(quick, 10) == pytest.approx(usual, abs=1e-9)
    assert grid.shares @ usual == pytest.approx(grid.shares)
    correlation = (grid.shares * grid.values) @ usual @ grid.values
    assert correlation == pytest.approx(np.exp(-0.05), abs=0.005)


def test_ratings_are_refused_as_classes_but_a_few_whole_numbers_are_not():
    frame = KNOWN[:400]
    for labels in (frame["label"], frame["label"].astype(str), np.arange(400)):
        with pytest.raises(um.LogError, match="ratings=True"):
            AffectModel().fit(frame.assign(label=labels))
    assert AffectModel().fit(frame.assign(label=1.0 * (frame["label"] > 5))).states == ("0", "1")


def test_bad_input_is_refused(general):
    for call, message in [
        (lambda: AffectModel(ratings=(5, 1)), "ends"),
        (lambda: AffectModel(ratings="yes"), "ends"),
        (lambda: AffectModel(ratings=True).predict(ONE), "not fitted"),
        (lambda: AffectModel(ratings=True).fit(ONE.assign(label=3)), "two ratings"),
        (lambda: general.adapt(ONE.assign(label="calm")), "calm"),
        (lambda: general.adapt(ONE.assign(label=np.inf)), "row|inf"),
        (lambda: general.adapt(ONE.assign(label=99)), "99 is not between 0 and 10"),
        (lambda: general.adapt(ONE, "baum_welch"), "not for ratings"),
        (lambda: general.predict_interval(ONE, 90), "coverage"),
        (lambda: general.predict(ONE[["time", "label"]]), "nothing to go by"),
    ]:
        with pytest.raises(um.UserModelError, match=message):
            call()
    with pytest.warns(LogWarning, match="name it `label`"):
        general.adapt(ONE.rename(columns={"label": "rating"}))
    with pytest.warns(LogWarning, match="widen the scale"):
        AffectModel(ratings=True).fit(KNOWN[:400]).adapt(ONE.assign(label=12))


def test_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    KNOWN[:1000].to_csv("known.csv", index=False)
    sparse(ONE).to_csv("new.csv", index=False)
    for line in (
        "affect known.csv --ratings -o general.npz",
        "adapt general.npz new.csv -o adapted.npz",
        "predict adapted.npz new.csv -o found.csv",
    ):
        assert CliRunner().invoke(app, line, catch_exceptions=False).exit_code == 0
    found, model = pd.read_csv("found.csv"), um.load("adapted.npz")
    assert list(found) == ["label", "label:sd", "label:5%", "label:95%"]
    assert found["label"].to_numpy() == pytest.approx(model.predict(ONE), abs=1e-4)
