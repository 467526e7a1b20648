"""Reading, drawing, exchanging, adapting and joining networks with inputs, pasts and terms."""

import copy
import gzip
import io
import json
import re
from base64 import b64decode
from dataclasses import replace
from itertools import product

import matplotlib
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from helpers import network_of
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from test_views import ODD, drawn

import usermodel as um
from usermodel import interop, views
from usermodel.affect import join

matplotlib.use("Agg")
INPUT = {"role": "input"}
GOAL = {"role": "goal", "states": ["x", "y"], "table": [0.5, 0.5], "lasts": "user", "keep": 0.9}
SIGN = {"role": "cue", "states": ["p", "q"], "parents": ["goal"], "table": [[0.8, 0.2], [0.3, 0.7]]}
LAG = INPUT | {"derive": {"lag": 1, "of": "action"}}
SHOP = {
    "item": INPUT | {"states": ["i", "j"]},
    "price": INPUT | {"kind": "number", "centre": [10], "spread": [4]},
    "before": LAG,
    "lately": INPUT | {"derive": {"recent": "action", "keep": 0.5}},
    "goal": GOAL,
    "sign": SIGN,
    "errors": SIGN | {"derive": {"count": {"action": "a"}, "within": "30s"}, "bins": [2]},
    "action": {
        "role": "action",
        "states": ["a", "b", "c"],
        "effects": ["goal", ["goal", "item"], "price", "before", {"same": "lately"}],
        "coefficients": {
            "intercept": {"c": -0.5},
            "goal": {"x": {"a": 1}},
            "goal, item": {"y": {"i": {"b": 0.25}, "j": {"c": -2}}, "x": {"j": {"b": 0.5}}},
            "price": {"b": 0.8},
            "before": {"a": {"b": 1.5}},
            "same lately": 0.7,
        },
        "shrinkage": {"price": 3},
    },
}


def shop(**changes):
    return um.Network.from_dict({"variables": copy.deepcopy(SHOP) | changes})


def shop_log(rows=60, seed=0):
    random = np.random.default_rng(seed)
    columns = {"action": "abc", "item": "ij", "sign": "pq", "user": "uvw", "goal": "xy"}
    frame = pd.DataFrame({key: random.choice(list(each), rows) for key, each in columns.items()})
    return frame.assign(
        time=5.0 * np.arange(rows),
        price=random.normal(10, 4, rows),
        goal=frame["goal"].where(np.arange(rows) % 3 == 0),
    )


def test_effects_are_read_as_they_were_written():
    frame = shop().effects("action")
    assert frame[["term", "levels", "state", "weight", "per"]].to_numpy().tolist() == [
        ["intercept", "", "c", -0.5, ""],
        ["goal", "x", "a", 1, ""],
        ["goal, item", "y, i", "b", 0.25, ""],
        ["goal, item", "x, j", "b", 0.5, ""],
        ["goal, item", "y, j", "c", -2, ""],
        ["price", "", "b", 0.8, "sd of price"],
        ["before", "a", "b", 1.5, ""],
        ["same lately", "", "", 0.7, "count of lately"],
    ]
    assert frame.loc[5, ["per_unit", "shrinkage"]].tolist() == [0.2, 3]
    assert shop().effects("action", top=2).query("term == 'goal, item'").weight.tolist() == [
        -2,
        0.5,
    ]


def test_a_variable_without_terms_or_numbers_says_so():
    unfitted = shop(action={"role": "action", "states": ["a"], "effects": ["item"]})
    for call, name, problem in (
        (shop().effects, "goal", "table"),
        (shop().effects, "item", "input"),
        (shop().mixture, "action", "network.effects"),
        (unfitted.effects, "action", "fit"),
    ):
        with pytest.raises(um.UserModelError, match=problem):
            call(name)


def test_the_views_say_what_terms_do_and_what_derives_from_what():
    network = shop()
    words = drawn(views.plot_table(network, "action"))
    assert "price (per sd of price, which is 4; shrinkage 3)" in words
    ax = views.plot_effects(network, term="goal, item", count=2)
    assert [bar.get_width() for bar in ax.patches] == [-2, 0.5]
    assert "the largest 2 of 3" in drawn(ax)
    ax = views.plot_network(network)
    assert "lag 1 of action" in drawn(ax) and "lag 1 of action" in repr(network)
    arrows = [each for each in ax.texts if getattr(each, "arrow_patch", None)]
    assert len(arrows) == network.to_networkx().number_of_edges()
    assert views.top_values(network, count=1)["x"]["action"] == ["a"]
    assert views.top_values(network, "action")["b"]["goal, item"] == ["x, j", "y, i"]
    assert "sign" not in drawn(views.plot_timeline(network, shop_log()))


def test_odd_text_in_terms_stays_text():
    weights = {ODD[0]: {level: {ODD[0]: 1, ODD[1]: 2} for level in ODD}}
    action = {"role": "goal", "states": ODD, "effects": [ODD[0]], "coefficients": weights}
    last = INPUT | {"derive": {"lag": 1, "of": ODD[1]}}
    network = network_of(
        **{ODD[0]: INPUT | {"states": ODD, "shares": [0.5, 0.5]}, ODD[1]: action}, last=last
    )
    for plot in (views.plot_effects, views.plot_network, views.plot_top):
        assert ODD[1] in drawn(plot(network))
    assert ODD[1] in drawn(views.plot_table(network, ODD[0]))
    assert ODD[1] not in network._repr_html_() + views.WhatIf(network)._repr_html_()


def test_what_if_follows_the_past_unless_it_is_set():
    network = shop(errors=SIGN)
    what_if = views.WhatIf(network, [{"action": "a"}], goal="x", item="j", price=14)

    def belief():
        return list(what_if.beliefs["action"].values())

    np.testing.assert_allclose(belief(), softmax([1 + 0.7, 0.5 + 0.8 + 1.5, -0.5]))
    what_if.set(before="c")
    np.testing.assert_allclose(belief(), softmax([1 + 0.7, 0.5 + 0.8, -0.5]))
    assert list(what_if.beliefs) == ["goal", "sign", "errors", "action"]
    assert len(what_if.widget().children[0].children) == len(SHOP) - 1
    with pytest.raises(um.UserModelError, match="earlier"):
        what_if.set(lately="a")


def test_what_if_sets_a_derived_cue_and_a_binned_input():
    size = INPUT | {"bins": [1], "states": ["small", "large"]}
    what_if = views.WhatIf(shop(size=size, sign=SIGN | {"parents": ["size"]}))
    assert what_if.before["goal"]["x"] == pytest.approx(0.5)
    what_if.set(errors="q", size="large")
    assert what_if.beliefs["goal"]["x"] == pytest.approx(0.2 / 0.9)
    assert what_if.beliefs["sign"]["q"] == pytest.approx(0.7)


def test_the_graph_has_the_arcs_of_inputs_and_pasts_and_can_be_saved():
    graph = shop().to_networkx()
    assert graph.edges[("price", 1), ("action", 1)]["kind"] == "input"
    assert list(graph.predecessors(("before", 1))) == [("action", 0)]
    assert graph.edges[("action", 1), ("errors", 1)]["kind"] == "past"
    nx.write_graphml(graph, file := io.BytesIO())
    assert nx.parse_graphml(file.getvalue().decode()).number_of_edges() == len(graph.edges)
    looped = shop(action={"role": "action", "states": ["a", "b"], "parents": ["errors"]})
    assert nx.is_directed_acyclic_graph(looped.to_networkx())


def test_independence_heeds_inputs_and_the_past():
    network = shop(errors=SIGN, mood=GOAL)
    for first, second, given in (
        ("before", "goal", ()),
        ("before", "lately", "goal"),
        ("price", "action", ()),
        ("price", "goal", "action"),
        ("price", "item", ()),
    ):
        assert not network.independent(first, second, given)
    assert network.independent("price", "goal") and network.independent("before", "mood")
    lagged = network_of(goal=GOAL, sign=SIGN, before=INPUT | {"derive": {"lag": 2, "of": "sign"}})
    assert not lagged.independent("before", "goal", "sign")
    assert lagged.independent("before", "goal", "sign", throughout=True)


def test_a_derived_cue_ties_its_parents_though_it_is_not_given():
    table = [[[0.9, 0.1], [0.1, 0.9]], [[0.1, 0.9], [0.9, 0.1]]]
    cue = SIGN | {
        "derive": {"count": "*"},
        "bins": [3],
        "parents": ["goal", "mood"],
        "table": table,
    }
    network = network_of(goal=GOAL, mood=GOAL, events=cue)
    belief = um.Tracker(network).observe("ann", {"goal": "x"})
    assert belief["mood"]["x"] == pytest.approx(0.9)
    assert not network.independent("goal", "mood")


@pytest.mark.parametrize("form", ["pgmpy", "hmmlearn", "xmlbif", "bif", "xdsl"])
def test_exchange_refuses_by_name_what_it_cannot_hold(form, tmp_path):
    def convert(network, drop):
        if form in ("pgmpy", "hmmlearn"):
            model = getattr(interop, f"to_{form}")(network, drop=drop)
            return getattr(interop, f"from_{form}")(model)
        interop.export(network, tmp_path / f"shop.{form}", drop)
        return um.load(tmp_path / f"shop.{form}")

    with pytest.raises(um.UserModelError) as caught:
        convert(shop(), None)
    for words in ('the input "item"', 'the `effects` of "action"', '`derive` of "errors"'):
        assert words in str(caught.value)
    drop = SHOP.keys() - {"goal", "sign"}
    *_, sign = convert(shop(), drop).variables.values()
    np.testing.assert_allclose(sign.table, SIGN["table"])
    with pytest.raises(um.UserModelError, match='unlike "item"'):
        convert(shop(sign=SIGN | {"parents": ["item"]}), drop)


def test_adapting_effects_finds_the_mode_of_the_offsets():
    weights = {"goal": {"x": {"a": 1}}, "item": {"i": {"b": 2}}}
    action = SHOP["action"] | {
        "effects": ["goal", "item"],
        "coefficients": weights,
        "shrinkage": {},
    }
    network = network_of(goal=GOAL, item=SHOP["item"], action=action)
    log = shop_log(200).assign(goal=lambda frame: np.where(frame["action"] == "c", "x", "y"))
    goals, actions = (log["goal"] == "y").to_numpy(int), log["action"].map("abc".index).to_numpy()
    general = np.outer(1 - goals, [1, 0, 0]) + np.outer(log["item"] == "i", [0, 2, 0])
    precision = 20 * np.mean(softmax(general, axis=1) * (1 - softmax(general, axis=1)))

    def logs(offsets):
        sums = general + offsets[:3] + offsets[3:].reshape(2, 3)[goals]
        return log_softmax(sums, axis=1)[np.arange(len(log)), actions]

    best = minimize(lambda each: precision * each @ each / 2 - logs(each).sum(), np.zeros(9)).x
    adapted = um.adapt(network, log)
    gains = um.replay(adapted, log)["log_likelihood"] - um.replay(network, log)["log_likelihood"]
    np.testing.assert_allclose(gains, logs(best) - logs(np.zeros(9)), atol=2e-3)
    assert adapted.effects("action").query("term == 'item'")["weight"].tolist() == [2]
    assert um.Network.from_dict(adapted.to_dict()) == adapted


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_adapting_a_numbers_effects_does_not_depend_on_its_unit(unit):
    dwell = {"role": "cue", "kind": "gaussian", "effects": ["item"], "coefficients": {}, "sd": unit}
    network = network_of(goal=GOAL, item=SHOP["item"], dwell=dwell)
    adapted = um.adapt(network, pd.DataFrame({"dwell": [3 * unit] * 60, "item": "i"}))
    assert adapted.effects("dwell")["weight"][0] == pytest.approx(3 * unit * 60 / 80, rel=1e-4)


@pytest.mark.parametrize(
    "method", ["auto", "baum_welch", "cascaded", "transfer", "map", "accuracy", "entropy"]
)
def test_each_method_adapts_beside_the_new_keys(method):
    network = shop()
    adapted = um.adapt(network, shop_log(), method=method)
    before, after = (each.to_dict()["variables"] for each in (network, adapted))
    changed = {name for name in SHOP if before[name] != after[name]}
    weighs_only = method in ("accuracy", "entropy")  # which leaves a single table as it is
    assert changed == {"errors", "action"} | (set() if weighs_only else {"sign"})


def test_a_tuned_leaf_keeps_its_lag_in_view():
    table = [[[0.9, 0.1], [0.2, 0.8]], [[0.3, 0.7], [0.6, 0.4]]]
    sign = SIGN | {"parents": ["goal", "before"], "table": table}
    lag = INPUT | {"derive": {"lag": 1, "of": "sign"}}
    log = shop_log(90).assign(before=lambda frame: frame.groupby("user")["sign"].shift())
    derived, read = (
        um.adapt(network_of(goal=GOAL, before=before, sign=sign), log, method="map")["sign"].table
        for before in (lag, INPUT | {"states": ["p", "q"]})
    )
    np.testing.assert_allclose(derived, read)
    assert abs(derived - table).max() > 0.05


def test_adapt_refuses_inputs_and_fixed_effects():
    fixed = shop(action=SHOP["action"] | {"fixed": ["effects"]})
    assert um.adapt(fixed, shop_log(), method="map")["action"] is fixed["action"]
    for options, problem in (
        ({"variables": "item"}, "input"),
        ({"target": "item"}, "input"),
        ({"variables": "action"}, "fixed"),
        ({"method": "hmmlearn"}, "plain HMM"),
    ):
        with pytest.raises(um.UserModelError, match=problem):
            um.adapt(fixed, shop_log(), **options)


def test_the_search_gives_inputs_no_parents_and_keeps_terms():
    log = shop_log(400).assign(goal="x", item=np.repeat(["i", "j"] * 5, 40))
    log["sign"] = np.where(log["item"] == "i", "p", "q")
    found = um.suggest_arcs(shop(), log)
    assert (found.within, found.across) == ((("item", "sign"),), ())
    assert found.network.effects("action").equals(shop().effects("action"))
    with pytest.raises(um.UserModelError, match='unlike "action"'):
        um.suggest_arcs(shop(), log, ["action", "sign"])


def test_each_side_of_a_join_passes_over_the_others_events():
    voice = {"role": "cue", "states": ["p", "q"], "effects": ["label", "said"]}
    voice["coefficients"] = {"label": {"x": {"p": 1}}, "said": {"q": {"q": 2}}}
    said = INPUT | {"derive": {"lag": 1, "of": "voice"}}
    recogniser = network_of(label=GOAL | {"role": "affect"}, said=said, voice=voice)
    clicks = shop_log(30).drop(columns="goal")
    windows = clicks[["user"]].assign(
        time=clicks["time"] + 1, voice=clicks["sign"].to_numpy()[::-1]
    )
    log = pd.concat([clicks, windows], ignore_index=True).sort_values("time")
    joined = join(shop(), recogniser, "stress")
    assert um.Network.from_dict(joined.to_dict()) == joined
    tracker, events = um.Tracker(joined), [row.dropna().to_dict() for _, row in log.iterrows()]
    live = [belief.log_likelihood for belief in tracker.observe_many(events)]
    replayed = um.replay(joined, log)["log_likelihood"]
    alone = [
        um.replay(*each)["log_likelihood"] for each in ((shop(), clicks), (recogniser, windows))
    ]
    for found, side in product((live, replayed), (0, 1)):
        np.testing.assert_allclose(np.asarray(found)[side::2], alone[side])


def test_a_large_catalogue_is_shown_at_a_bounded_size(tmp_path):
    items = [f"item {n}" for n in range(20_000)]
    weights = {"before": {item: {items[n // 2]: n / 9999} for n, item in enumerate(items)}}
    action = {"role": "action", "states": items, "effects": ["before", "goal"]}
    network = network_of(goal=GOAL, before=LAG, action=action | {"coefficients": weights})
    log = pd.DataFrame({"action": items[:4000:100]})
    assert "the largest 6 of 20,000" in drawn(views.plot_table(network, "action"))
    assert "The first 60 of 20,000" in drawn(views.plot_top(network, "action", count=1))
    assert "32 others" in drawn(views.plot_timeline(network, log))
    what_if = views.WhatIf(network, [{"action": items[-1]}])
    assert "action: item 9999" in repr(what_if) and len(what_if._repr_html_()) < 10_000
    um.report(network, log, tmp_path / "page.html")
    (packed,) = re.findall(r"H4sI[\w+/=]+", (tmp_path / "page.html").read_text())
    names = dict(json.loads(gzip.decompress(b64decode(packed)))["states"])["action"]
    assert list(filter(None, names)) == list(log["action"]) and names[300] == "item 300"


def test_a_fitted_mixture_is_read_and_drawn_but_not_adapted():
    log = pd.DataFrame({"user": np.repeat(range(40), 6), "action": list("abc") * 80})
    network = um.fit(um.load("next_item"), log)
    frame = network.mixture("action")
    np.testing.assert_allclose(frame.groupby(["gates", "support"])["share"].sum(), 1)
    row = frame.query("gates == '3 to 6, no' and support == 'from 64'").set_index("term")["share"]
    assert row.idxmax() in ("last", "same earlier")
    assert "two_steps lately" in drawn(views.plot_effects(network))
    assert views.top_values(network)["b"]["last"] == ["a"]
    assert views.WhatIf(network, [{"action": "a"}]).beliefs["action"]["b"] > 0.5
    with pytest.raises(um.UserModelError, match="mixture"):
        um.adapt(network, log)
    with pytest.raises(um.UserModelError, match='the `mixture` of "action"'):
        interop.to_pgmpy(network)


def test_offsets_are_dropped_if_held_out_labels_speak_against_them():
    weights = {"goal": {"x": {"a": 0.7, "c": 0.7}, "y": {"b": 0.7, "d": 0.7}}}
    action = {
        "role": "action",
        "states": list("abcd"),
        "effects": ["goal"],
        "coefficients": weights,
    }
    network, events = network_of(goal=GOAL, action=action), np.arange(2000)
    goals = events // 12 % 2
    signs = np.where(np.random.default_rng(0).random(2000) < 0.25, 1 - goals, goals)
    # The actions also come in long phases, which EM would rather take for the goal.
    log = pd.DataFrame({"action": np.array(list("abcd"))[2 * (events % 1000 > 300) + signs]})
    log["goal"] = np.where(events % 60 == 6, np.array(["x", "y"])[goals], None)
    adapted = um.adapt(network, log)
    assert adapted.adaptation.kept_general and adapted["action"] is network["action"]
    assert adapted.adaptation.held_out["general"] < adapted.adaptation.held_out["map"]


def test_a_past_steps_only_on_variables_that_events_carry():
    for name, problem in (("iten", "Did you mean"), ("lately", "what events carry")):
        with pytest.raises(um.NetworkError, match=problem):
            shop(before=INPUT | {"derive": LAG["derive"] | {"steps_on": [name]}})


def test_scores_without_states_are_not_drawn():
    scores = replace(um.evaluate(shop(), shop_log()), confusion=(), calibration=())
    for plot in (views.plot_confusion, views.plot_calibration):
        with pytest.raises(um.UserModelError, match="is a number"):
            plot(scores)
