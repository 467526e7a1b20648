"""Plots and notebook displays show the right numbers, and users' text as text."""

import io

import matplotlib
import numpy as np
import pytest
from affect_data import few_labels, people, person
from helpers import MOOD, SIGN, network_of

import usermodel as um
from usermodel import views
from usermodel.affect import AffectModel

matplotlib.use("Agg")
ODD = ["$\\frac{$", "<img src=x>"]


def drawn(ax):
    """The figure's texts, once it has been rendered."""
    ax.figure.savefig(io.BytesIO(), dpi=40)
    return "\n".join(each.get_text() for each in ax.figure.findobj(matplotlib.text.Text))


def odd_network():
    return network_of(
        mood=MOOD | {"role": "goal", "states": ODD}, sign=SIGN | {"role": "action", "states": ODD}
    )


def test_every_plot_takes_odd_text_and_given_axes():
    import matplotlib.pyplot as plt

    network = odd_network()
    log = um.simulate(network, users=3, events=30, hidden=True).assign(user=ODD[0], time=range(90))
    scores, tracker = um.evaluate(network, log), um.Tracker(network, history=2)
    tracker.observe("ann", {"sign": ODD[1]})
    plots = {
        views.plot_table: (network, "sign"),
        views.plot_top: (network,),
        views.plot_timeline: (network, log),
        views.plot_why: (tracker.why("ann"),),
        views.plot_confusion: (scores,),
    }
    for plot, arguments in plots.items():
        ax = plt.subplots()[1]
        assert plot(*arguments, ax=ax) is ax
        assert ODD[1] in drawn(ax)


def test_a_heat_map_shows_the_table():
    ax = views.plot_table(network_of(mood=MOOD, sign=SIGN), "mood", "transition")
    np.testing.assert_allclose(ax.images[0].get_array(), MOOD["transition"])


def test_top_values_mark_a_state_out():
    found = views.top_values(network_of(mood=MOOD, sign=SIGN), "mood", count=1)
    assert found == {"calm": {"sign": ["a"]}, "tense": {"sign": ["b"]}}


def test_a_large_model_shows_a_legible_part_and_says_so():
    random = np.random.default_rng(0)
    goal = {"role": "goal", "states": 37, "table": [1 / 37] * 37, "lasts": "user", "keep": 0.9}
    action = {"role": "action", "states": 170, "parents": ["goal"]}
    network = network_of(goal=goal, action=action | {"table": random.dirichlet([0.1] * 170, 37)})
    ax = views.plot_timeline(network, um.simulate(network, users=1, events=10_000))
    assert "of 37" in drawn(ax)
    assert len(ax.get_yticks()) < 30
    assert "of 170 columns" in drawn(views.plot_table(network, "action"))


def test_results_display_themselves():
    network = odd_network()
    log = um.simulate(network, users=5, events=20, hidden=True)
    adapted = AffectModel().fit(people(3)).adapt(few_labels(person(9)))
    for each in (network, um.fit(network, log).training, um.evaluate(network, log), adapted):
        assert "data:image/" in each._repr_html_()
        assert ODD[1] not in each._repr_html_()
    page = um.Tracker(network).observe("ann", {"sign": ODD[0]})._repr_html_()
    assert "&lt;img src=x&gt;" in page
    assert f"{0.54 / 0.66:.1%}" in page


def test_what_if_follows_bayes_rule_in_both_directions():
    what_if = views.WhatIf(network_of(mood=MOOD, sign=SIGN), sign="b")
    assert what_if.before["sign"]["a"] == pytest.approx(0.66)
    assert what_if.beliefs["mood"]["tense"] == pytest.approx(0.28 / 0.34)
    assert what_if.set(sign=None, mood="tense").beliefs["sign"]["b"] == pytest.approx(0.7)


def test_what_if_controls_update_the_beliefs():
    what_if = views.WhatIf(network_of(mood=MOOD, sign=SIGN), earlier=[{"mood": "tense"}])
    controls, shown = what_if.widget().children
    controls.children[1].value = "b"
    assert f"{0.56 / 0.58:.1%}" in shown.value
