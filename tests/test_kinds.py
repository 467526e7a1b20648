"""A new kind of distribution is one class and one entry."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import usermodel as um
from usermodel.errors import LogError, NetworkError
from usermodel.model.kinds import KINDS
from usermodel.model.kinds.kind import divide_or, read_parameters
from usermodel.model.kinds.numeric import Numeric
from usermodel.model.value_types import Bins, Categories, Numbers, Text


class Exponential(Numeric):
    value_type = Numbers("a number of at least 0", lowest=0.0)
    parameters = ("mean",)
    vague_strength = 0.01

    def read_row(self, variable, written, where):
        return read_parameters(written, self.parameters, where)

    def checked(self, table, place):
        if (wrong := table[..., 0] <= 0).any():
            raise NetworkError(f"{place(wrong)}: the mean must be above zero.")
        return table

    def stabilised(self, values):
        return np.cbrt(values)

    def vague_row(self, variable, values):
        seen = self.seen(values)
        return np.array([seen.mean() if seen.any() else 1.0])

    def pooled(self, statistics, table, prior):
        total = statistics[..., 1] + prior.worth * prior.table[..., 0]
        return divide_or(total, statistics[..., 0] + prior.worth, prior.table[..., 0])[..., None]

    def divergence(self, guess, table):
        ratio = guess[..., 0] / table[..., 0]
        return ratio - 1 - np.log(ratio)

    def entropy(self, table):
        return 1 + np.log(table[..., 0])

    def shaken(self, table, values, random):
        return table * random.gamma(2.0, 0.5, size=table.shape)

    def moments(self, table):
        return table[..., 0], table[..., 0] ** 2

    def prepare(self, table):
        return table[..., 0]

    def add_log_likelihood(self, values, slots, prepared, weight, out):
        means = prepared[slots]
        logs = np.nan_to_num(-values[:, None] / means - np.log(means))
        np.add.at(out, np.arange(len(out)), weight * logs)  # the rows of `out` may be one row

    def statistics(self, values, slots, table, posterior):
        totals, seen = np.zeros((*table.shape[:2], 2)), ~np.isnan(values)
        terms = np.stack([posterior, posterior * values[:, None]], axis=-1)
        np.add.at(totals, slots[seen], terms[seen])
        return totals

    def sample(self, variable, rows, random):
        return random.exponential(variable.table.ravel()[rows])


WRITTEN = """
variables:
  pace: {role: affect, states: [quick, slow], table: [0.7, 0.3]}
  wait: {role: cue, kind: exponential, parents: [pace] %s}
  pause: {role: cue, kind: exponential, parents: [pace], table: [[2], [3]]}
"""


@pytest.fixture
def load(monkeypatch, tmp_path):
    monkeypatch.setitem(KINDS, "exponential", Exponential())

    def loaded(table=", table: {quick: {mean: 1}, slow: {mean: 8}}"):
        (tmp_path / "written.yaml").write_text(WRITTEN % table)
        return um.load(tmp_path / "written.yaml")

    return loaded


def test_a_new_kind_follows_bayes_rule_live_and_in_replay(load):
    log = pd.DataFrame({"user": "u", "wait": [0.0, 2.5, 20.0], "pause": [1.0, 4.0, 0.5]})
    joint = [0.7, 0.3] * stats.expon.pdf(log[["wait"]], scale=[1, 8])
    joint *= stats.expon.pdf(log[["pause"]], scale=[2, 3])
    slow = joint[:, 1] / joint.sum(axis=1)
    tracker = um.Tracker(load())
    live = [tracker.observe("u", row) for row in log[["wait", "pause"]].to_dict("records")]
    assert [belief["pace"]["slow"] for belief in live] == pytest.approx(slow)
    assert um.replay(load(), log)["pace:slow"].tolist() == pytest.approx(slow)


def test_a_parameter_that_only_a_new_kind_has_can_be_held(load, monkeypatch):
    monkeypatch.setattr(Exponential, "parameters", ("scale",))
    wait = load(", table: [[1], [8]], fixed: [scale]")["wait"]
    assert KINDS["exponential"].prior(wait, "table", (2,), None).held == (True,)
    with pytest.raises(NetworkError, match='Choose from "table", "scale"'):
        load(", table: [[1], [8]], fixed: [scael]")


def test_its_value_type_refuses_values_live_and_in_replay(load):
    with pytest.raises(LogError, match="a number of at least 0"):
        um.Tracker(load()).observe("u", {"wait": -1.0})
    with pytest.raises(LogError, match="a number of at least 0"):
        um.replay(load(), pd.DataFrame({"user": "u", "wait": [1.0, -1.0]}))


@pytest.mark.parametrize("suffix", ["yaml", "npz"])
def test_a_new_kind_is_simulated_fitted_and_saved(load, tmp_path, suffix):
    log = um.simulate(load(), users=100, events=40, seed=0, hidden=True)
    means = log.groupby("pace")["wait"].mean()[["quick", "slow"]].to_numpy()
    assert means == pytest.approx([1, 8], rel=0.1)
    um.fit(load(""), log).save(tmp_path / f"fitted.{suffix}")
    fitted = um.load(tmp_path / f"fitted.{suffix}")
    assert fitted["wait"].table.ravel() == pytest.approx(means, rel=1e-3)


@pytest.mark.parametrize(
    ("value_type", "value"), [(Categories(), 0), (Bins(), 1), (Numbers(), 0.0), (Text(), [0, 2])]
)
def test_a_column_is_bundled_saved_sliced_and_blanked(value_type, value):
    column = value_type.bundled([value, None, value])
    column = value_type.from_arrays(value_type.to_arrays(column))[np.array([1, 0, 2])]
    value_type.blank(column, -1)
    assert value_type.present(column).tolist() == [False, True, False]
    assert column.tolist()[1] == value
