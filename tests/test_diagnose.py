"""Parameters, AIC and BIC, paths, durations and long runs, against independent answers."""

import numpy as np
import pandas as pd
import pytest
from helpers import MOOD, SIGN, as_frame, network_of
from oracle import Unrolled, marginal
from oracle_inputs import session_links
from random_copies import random_copies_logs, random_copies_network
from random_effects import random_effects_logs, random_effects_network
from random_networks import random_logs, random_network

import usermodel as um
from usermodel.offline.diagnostics.diagnose import diagnose

NUMBER = {"role": "cue", "kind": "gaussian", "parents": ["mood"], "table": [[0, 1], [2, 0.5]]}
COUNT = {"role": "cue", "kind": "poisson", "parents": ["mood"], "table": [1, 4]}


@pytest.mark.parametrize("sign", [SIGN, NUMBER, COUNT], ids=["states", "gaussian", "poisson"])
def test_aic_and_bic_are_hmmlearns(sign):
    from hmmlearn import hmm

    network = network_of(mood=MOOD, sign=sign)
    log, table = um.simulate(network, 5, 30), network["sign"].table
    if sign is SIGN:
        peer, values = hmm.CategoricalHMM(2, n_features=2), (log[["sign"]] == "b").astype(int)
        peer.emissionprob_ = table
    elif sign is NUMBER:
        peer, values = hmm.GaussianHMM(2, "diag"), log[["sign"]]
        peer.means_, peer.covars_ = table[:, :1], table[:, 1:] ** 2
    else:
        peer, values = hmm.PoissonHMM(2), log[["sign"]].astype(int)
        peer.lambdas_ = table
    peer.n_features = 1 + (sign is SIGN)
    peer.startprob_, peer.transmat_ = network["mood"].table, network["mood"].transition
    found, values = diagnose(network, log), values.to_numpy()
    assert found.aic == pytest.approx(peer.aic(values, [30] * 5))
    assert found.bic == pytest.approx(peer.bic(values, [30] * 5))
    best = [peer.decode(each)[0] - peer.score(each) for each in np.split(values, 5)]
    assert list(found.paths["log_probability"]) == pytest.approx(best)


def test_what_is_fixed_zero_or_implied_is_not_counted():
    def count(sign=SIGN, **keys):
        return network_of(mood=MOOD | keys, sign=sign).free_parameters()

    one_way = [[0.7, 0.3], [0, 1]]
    assert count() == {"mood": 3, "sign": 2}
    assert count(fixed=["transition"])["mood"] == 1
    assert count(transition=one_way)["mood"] == 2
    assert count(NUMBER | {"fixed": ["sd"]})["sign"] == 2
    assert count(keep=0.9)["mood"] == 3
    learnt = {"keep": 0.9, "half_life": 60, "auto": ["keep", "half_life"]}
    assert count(**learnt, fixed=["transition"])["mood"] == 3


@pytest.mark.parametrize("empty", [False, True])
@pytest.mark.parametrize("terms", [["a", "x"], ["a", "b", ["a", "b"]], [["a", "b"], ["a", "x"]]])
def test_effects_count_as_the_rank_of_their_design(terms, empty):
    random = np.random.default_rng(0)
    log = pd.DataFrame({key: random.choice(list("pqr"), 300) for key in "aby"})
    log["x"], log["user"] = random.normal(size=300), np.arange(300) // 10
    log.loc[: 40 * empty - 1, "a"] = None
    y = {"role": "action", "states": list("pqr"), "effects": terms}
    y |= {"coefficients": {}, "shrinkage": {", ".join(term): 1 for term in terms}}
    inputs = {"a": {"role": "input"}, "b": {"role": "input"}}
    fitted = um.fit(network_of(**inputs, x={"role": "input", "kind": "number"}, y=y), log)
    columns = {key: pd.get_dummies(log[key]).to_numpy(float) for key in "ab"}
    columns["x"], design = log[["x"]].to_numpy(), [np.ones((300, 1))]
    for first, *rest in terms:
        other = columns[rest[0]] if rest else np.ones((300, 1))
        design.append((columns[first][:, :, None] * other[:, None]).reshape(300, -1))
    assert diagnose(fitted, log).parameters == 2 * np.linalg.matrix_rank(np.hstack(design))


def test_a_mixture_counts_its_pairs_and_shares():
    last = {"role": "input", "derive": {"lag": 1, "of": "item"}}
    log = pd.DataFrame({"user": np.repeat(range(10), 4), "item": list("abac") * 10})
    item = {"role": "action", "states": list("abc"), "mixture": ["last"]}
    found = diagnose(um.fit(network_of(item=item, last=last), log), log)
    assert found.parameters == 2 + 1 + 4  # overall; b or c after a; a share in each band
    with pytest.raises(um.UserModelError, match="is a mixture"):
        found.intervals("item")


@pytest.mark.parametrize(
    ("variables", "why"),
    [
        ({"sign": SIGN | {"weight": 0.5}}, "`weight` of 0.5"),
        ({"mood": MOOD | {"bias": [0, 1]}}, "`bias`"),
        ({"text": {"role": "cue", "kind": "words", "table": {"hello": 3}}}, "overlapping tokens"),
        (
            {"n": {"role": "cue", "derive": {"count": "sign"}, "bins": [2], "table": [0.5, 0.5]}},
            "already counted",
        ),
    ],
)
def test_a_score_that_is_no_likelihood_has_no_aic(variables, why):
    log = pd.DataFrame({"sign": list("abb"), "text": "hello"})
    found = diagnose(network_of(**{"mood": MOOD, "sign": SIGN} | variables), log)
    assert (found.aic, found.bic) == (None, None)
    assert why in repr(found)


def test_a_weight_that_no_event_meets_spoils_nothing_and_names_stay_text():
    network = network_of(mood=MOOD, sign=SIGN, **{"<b>": SIGN | {"weight": 0.5}})
    found = diagnose(network, pd.DataFrame({"sign": ["a"]}))
    assert found.aic == pytest.approx(14 - 2 * np.log(0.66))
    assert "not fitted to this log" in repr(found)
    assert "<b>" not in found._repr_html_()


RANDOM = {
    "tables": (random_network, random_logs),
    "effects": (random_effects_network, random_effects_logs),
    "copies": (random_copies_network, random_copies_logs),
}


def unrolled(kind, seed):
    make_network, make_logs = RANDOM[kind]
    keys = make_network(seed)
    (events,) = make_logs(keys, seed, events=5)
    return Unrolled(keys, events), diagnose(um.Network.from_dict(keys), as_frame(events))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", RANDOM)
def test_a_paths_probability_is_that_of_enumeration(kind, seed):
    oracle, found = unrolled(kind, seed)
    names = [n for n, keys in oracle.variables.items() if keys["role"] != "input"]
    names = [n for n in names if "states" in oracle.variables[n] and not oracle.is_leaf(n)]
    path = um.replay(found.network, as_frame(oracle.events), "path", targets=names)
    pins = [
        ([(now, name)], np.where(np.array(oracle.variables[name]["states"]) == state, 0, -np.inf))
        for name in names
        for now, state in enumerate(path[name])
    ]
    expected = marginal(oracle.upto(None) + pins) - marginal(oracle.upto(None))
    assert found.paths["log_probability"].sum() == pytest.approx(expected, abs=1e-9)
    assert found.paths["events"].sum() == len(oracle.events)


def test_paths_are_by_session_where_nothing_lasts_a_user():
    network = network_of(mood=MOOD | {"lasts": "session"}, sign=SIGN)
    log = pd.DataFrame({"user": "ann", "session": ["s", "t"], "sign": ["a", "b"]})
    paths = diagnose(network, log).paths
    assert list(paths["session"]) == ["s", "t"]
    assert list(paths["probability"]) == pytest.approx([0.54 / 0.66, 0.28 / 0.34])


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", RANDOM)
def test_hidden_durations_are_those_of_enumeration(kind, seed):
    oracle, found = unrolled(kind, seed)
    links = session_links(found.network.to_dict(), oracle.events)
    for name, rows in found.durations.groupby("variable"):
        spent, exits = np.zeros((2, len(rows)))
        for now in range(len(oracle.events)):
            if (then := oracle.follows(oracle.variables[name], now, links)) is not None:
                pair = oracle.posterior([(then, name), (now, name)])
                spent, exits = spent + pair.sum(axis=1), exits + pair.sum(axis=1) - np.diag(pair)
        assert list(rows["exits"]) == pytest.approx(exits, abs=1e-9)
        left = exits > 1e-6
        assert list(rows["events"][left]) == pytest.approx(spent[left] / exits[left])


def test_durations_allow_for_cut_runs_gaps_and_held_events():
    mood = MOOD | {"lasts": "session", "keep": 0.5, "half_life": 10, "steps_on": ["sign"]}
    log = pd.DataFrame({"session": [1, 1, 1, 1, 2], "time": [0, 10, 30, 40, 50]})
    log["mood"], log["sign"] = ["calm"] * 3 + ["tense", "calm"], ["a", "a", None, "a", "a"]
    calm, tense = diagnose(network_of(mood=mood, sign=SIGN), log).durations.itertuples()
    stepped, held = 0.25 * 0.3 + 0.75 * 0.4, 0.75 * 0.4
    assert (calm.exits, calm.events, calm.seconds, calm.brief) == pytest.approx((1, 3, 40, 0))
    assert calm.expected_events == pytest.approx(3 / (2 * stepped + held))
    assert calm.expected_seconds == pytest.approx(40 / (2 * stepped + held))
    assert calm.expected_brief == pytest.approx(stepped)
    assert np.isnan(tense.events)


@pytest.mark.parametrize("approximate", [False, True])
def test_a_true_model_expects_the_durations_of_its_hidden_states(approximate):
    mood = MOOD | {"lasts": "session", "transition": [[0.9, 0.1], [0.2, 0.8]]}
    network = um.Network.from_dict(
        {"variables": {"mood": mood, "sign": NUMBER}, "approximate": approximate}
    )
    found = diagnose(network, um.simulate(network, 300, 40, sessions=8)).durations
    assert list(found["expected_events"]) == pytest.approx([10, 5])
    assert list(found["events"]) == pytest.approx([10, 5], rel=0.1)  # though a session has 5
    assert list(found["brief"]) == pytest.approx([0.1, 0.2], abs=0.02)


def test_runs_of_one_length_give_a_fitted_chain_away():
    log = pd.DataFrame({"mood": np.tile(np.repeat(["calm", "tense"], 4), 100)})
    mood = {"role": "affect", "lasts": "user", "previous": ["mood"]}
    found = diagnose(um.fit(network_of(mood=mood), log), log).durations
    assert list(found["brief"]) == [0, 0]
    assert list(found["expected_brief"]) == pytest.approx([0.25, 0.25], abs=0.01)


def chain(start, step):
    keys = {"states": len(start), "table": list(start), "transition": np.array(step).tolist()}
    return network_of(mood=MOOD | keys)


@pytest.mark.parametrize("seed", range(20))
def test_the_long_run_is_the_limit_of_the_lazy_chain(seed):
    random = np.random.default_rng(seed)
    step = (
        random.random((6, 6)) * (random.random((6, 6)) < 0.12)
        + np.eye(6)[random.integers(6, size=6)]
    )
    step, start = step / step.sum(axis=1, keepdims=True), random.dirichlet(np.ones(6))
    limit = start @ np.linalg.matrix_power((step + np.eye(6)) / 2, 2**20)
    assert list(chain(start, step).stationary("mood")["probability"]) == pytest.approx(
        limit, abs=1e-8
    )


def test_closed_classes_and_periods_are_named():
    step = [[0.5, 0.1, 0, 0.4], [0, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 1]]
    network = chain([1, 0, 0, 0], step)
    found = network.stationary("mood")
    assert list(found["probability"]) == pytest.approx([0, 0.1, 0.1, 0.8])
    assert (list(found["closed_class"]), list(found["period"])) == ([0, 1, 1, 2], [0, 2, 2, 1])
    assert list(network.durations("mood")["events"]) == [2, 1, 1, np.inf]
    sticky = chain([0.5, 0.5], [[1, 1e-20], [3e-20, 1]]).stationary("mood")
    assert list(sticky["probability"]) == pytest.approx([0.75, 0.25])


def test_a_chain_settles_given_its_parents_and_the_gap():
    state = {"role": "context", "states": ["home", "work"], "table": [0.5, 0.5]}
    moves = [[[0.9, 0.1], [0.5, 0.5]], [[0.3, 0.7], [0.1, 0.9]]]
    keys = {"parents": ["state"], "table": [[1, 0], [0, 1]], "transition": moves, "half_life": 60}
    network = network_of(state=state, mood=MOOD | keys)
    found = network.stationary("mood", "1m")
    assert list(found["given state"]) == ["home", "home", "work", "work"]
    assert list(found["probability"][::2]) == pytest.approx([0.65 / 0.7, 0.05 / 0.8])
    with pytest.raises(um.UserModelError, match="time between events"):
        network.stationary("mood")
    with pytest.raises(um.UserModelError, match="does not last"):
        network.stationary("state")


def test_a_chain_of_effects_settles():
    weights = {"intercept": [0, -1], "previous mood": {"tense": [0, 3]}, "x": [0, 5]}
    mood = {"role": "affect", "states": ["calm", "tense"], "lasts": "user", "coefficients": weights}
    mood["effects"] = [{"previous": "mood"}, "x"]
    network = network_of(mood=mood, x={"role": "input", "kind": "number"})
    up, down = 1 / (1 + np.exp([1, 2]))
    assert network.stationary("mood")["probability"][1] == pytest.approx(up / (up + down))
    log = pd.DataFrame({"mood": ["calm", "calm", "tense"], "x": [9, 0, 0.2]})
    expected = diagnose(network, log).durations["expected_events"][0]
    assert expected == pytest.approx(2 / (up + 0.5))


def test_the_errors_of_state_counts_are_over_users():
    mood = {"role": "goal", "lasts": "user", "states": 2, "table": [0.5, 0.5]}
    log = um.simulate(network_of(mood=mood, sign=SIGN), 80, 20)
    found = um.choose_states(network_of(mood=mood, sign=SIGN), log, counts=[1, 2])
    assert found.best == 2
    assert found.difference[1] == pytest.approx(found.log_likelihood[1] - found.log_likelihood[2])
    assert (found.difference[2], found.difference_error[2]) == (0, 0)
    assert f"(se {found.difference_error[1]:.4f})" in repr(found)
    # To repeat each event tells nothing new, and would halve an error that went by events.
    again = um.choose_states(found.network, log.loc[log.index.repeat(4)], counts=[1])
    assert again.standard_error[1] == pytest.approx(found.standard_error[1], rel=0.01)
