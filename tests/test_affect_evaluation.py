"""Held-out scores of affect models, against scikit-learn's, and their pictures."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from affect_data import people
from scipy import stats
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from typer.testing import CliRunner

import usermodel as um
from usermodel import affect, views
from usermodel.affect.evaluation import turns
from usermodel.cli.app import app
from usermodel.results.bootstrap import over_users

plt.switch_backend("Agg")
FRAME = people(4, rows=160).iloc[40:].reset_index(drop=True)


@pytest.fixture(scope="module")
def found():
    return affect.evaluate(FRAME, labels=10, folds=2)


def test_scores_are_scikit_learns(found):
    rows = found.predictions
    assert list(rows["label"]) == list(FRAME["label"][rows["row"]])
    weights = 1 / rows.groupby("context")["row"].transform("size")
    for name, own in [(None, rows), *rows.groupby("context")]:
        truth, given = own["label"], {"sample_weight": weights[own.index]}
        expected = [
            1 - metrics.accuracy_score(truth, own["predicted"], **given),
            metrics.f1_score(truth, own["predicted"], average="macro", **given),
            metrics.log_loss(truth, own[["label:calm", "label:tense"]], **given),
        ]
        overall = [found.error.value, found.macro_f1.value, found.log_loss.value]
        scores = found.by_person.loc[name, ["error", "macro_f1", "log_loss"]] if name else overall
        assert list(scores) == pytest.approx(expected)
    assert found.pooled.accuracy == pytest.approx((rows["label"] == rows["predicted"]).mean())
    assert found.error.low < found.error.value < found.error.high
    gain = found.error.value - found.scores["majority"]["error"].value
    assert found.differences["majority"]["error"].value == pytest.approx(gain)
    assert gain < -0.1


def test_baselines_learn_from_the_other_people(found):
    cues = FRAME.filter(like="cue").groupby(FRAME["context"]).transform(stats.zscore)
    known, rows = FRAME["context"].isin(["p1", "p3"]), found.predictions.query("context == 'p0'")
    logistic = LogisticRegression().fit(cues[known], FRAME["label"][known])
    own = found.by_person.loc["p0"]
    loss = metrics.log_loss(rows["label"], logistic.predict_proba(cues.loc[rows["row"]]))
    assert own["logistic_log_loss"] == pytest.approx(loss, abs=1e-3)
    commonest = FRAME["label"][known].mode()[0]
    assert own["majority_error"] == pytest.approx((rows["label"] != commonest).mean())


@pytest.mark.parametrize("rows", [7, 15, 60, 149, 200, 5000])
def test_no_label_is_given_near_a_scored_row(rows):
    labelled = np.arange(rows) % 7 != 3
    both = list(turns(labelled, rows, None, np.random.default_rng(0)))
    assert len(both) == 2
    for given, scored in both:
        assert labelled[given].all() and labelled[scored].all()
        assert abs(given[:, None] - scored).min() > max(2, rows // 200)


def test_the_model_sees_only_its_budget_whatever_the_order_of_rows():
    seen = []

    class Watched(affect.AffectModel):
        def adapt(self, frame, method):
            own = {name: frame.arrow(name).to_pylist() for name in frame.columns}
            assert own["context"][0] not in self.contexts
            seen.append(pd.DataFrame(own).dropna(subset="label"))
            return self

    shuffled = FRAME.sample(frac=1, random_state=0)
    found = affect.evaluate(shuffled, labels=1, model=Watched(), folds=2, margin=40)
    assert [len(each) for each in seen] == [1] * 8
    scored = shuffled.iloc[found.predictions["row"]].query("context == 'p1'")["time"]
    assert sorted(scored) == [10 * n for n in (*range(40), *range(120, 160))]


def test_intervals_cover_the_truth_for_few_users():
    samples = np.random.default_rng(0).normal(size=(300, 8))
    intervals = np.array([over_users(each)[1:] for each in samples])
    assert 0.91 < np.mean((intervals[:, 0] < 0) & (intervals[:, 1] > 0)) < 0.98
    assert np.isnan(over_users(np.ones(1)).low)


@pytest.mark.parametrize(
    "frame, options, message",
    [
        (FRAME[:100], {}, "two or more people"),
        (FRAME.drop(columns="label"), {}, "`label`"),
        (FRAME, {"folds": 1}, "folds"),
        (FRAME, {"method": "mapp"}, '"map"'),
        (FRAME, {"margin": 500}, "margin"),
    ],
)
def test_bad_input_is_named(frame, options, message):
    with pytest.raises(um.UserModelError, match=message):
        affect.evaluate(frame, **options)


def test_the_command_and_the_notebook_view(found, tmp_path):
    FRAME.to_csv(tmp_path / "frame.csv", index=False)
    line = ["evaluate-affect", str(tmp_path / "frame.csv"), "--labels", "10", "--folds", "2"]
    printed = CliRunner().invoke(app, [*line, "-o", str(tmp_path / "people.csv")]).stdout
    assert repr(found) in printed
    assert list(pd.read_csv(tmp_path / "people.csv")["context"]) == list(found.by_person.index)
    assert found._repr_html_().count("<img") == 3


def test_plots_take_an_affect_model():
    model, own = affect.AffectModel().fit(FRAME), FRAME[FRAME["context"] == "p1"]
    ax = views.plot_timeline(model, FRAME.sample(frac=1, random_state=0), "p1", signals=["cue1"])
    labels = [each.get_text() for each in ax.get_yticklabels()]
    error = np.mean(model.predict(own, "filter") != own["label"])
    assert labels[:5] == ["calm", "tense", "calm", "tense", f"wrong: {error:.0%}"]
    assert np.corrcoef(ax.lines[0].get_ydata(), own["cue1"])[0, 1] == pytest.approx(-1)
    ax = views.plot_timeline(model, own, signals={"eda": (np.arange(9000.0), 4)})
    assert len(ax.lines[0].get_xdata()) == 1590 * 4 + 1
    assert len(views.plot_timeline(model, own.drop(columns=["label", "time"])).lines) == 4
    assert views.plot_table(model, "label", "transition").images[0].get_array().shape == (2, 2)
    assert views.plot_network(model).get_title() == "affect"


def test_ratings_are_scored_by_rmse_and_drawn_as_a_number():
    offsets = FRAME["context"].str[1].astype(int)
    frame = FRAME.assign(label=offsets + 3.5 * (FRAME["label"] == "tense"))
    model = affect.AffectModel(ratings=(0, 7))
    found = affect.evaluate(frame, labels=999, model=model, folds=2, margin=40)
    for name, own in found.predictions.groupby("context"):
        rmse = metrics.root_mean_squared_error(frame["label"][own["row"]], own["predicted"])
        assert found.by_person["rmse"][name] == pytest.approx(rmse)
    own = frame["label"][frame["context"] == "p1"].to_numpy()
    errors = np.append(own[:40] - own[80:].mean(), own[120:] - own[:80].mean())
    assert found.by_person["mean_rmse"]["p1"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert found.error is None and found.differences["mean"]["rmse"].value < 0
    assert found._repr_html_().count("<img") == 1
    dots = views.plot_timeline(model.fit(frame), frame, "p1").lines[1].get_ydata()
    assert np.corrcoef(dots, own)[0, 1] == pytest.approx(-1)
