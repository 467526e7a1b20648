"""`draft`, on exports whose columns have their own names and habits."""

import numpy as np
import pandas as pd
import pytest

import usermodel as um


@pytest.fixture
def drafted(tmp_path):
    def drafted(log, *goal, **options):
        (tmp_path / "draft.yaml").write_text(um.draft(log, *goal, **options), encoding="utf-8")
        return um.load(tmp_path / "draft.yaml")

    return drafted


def export(users=150, visits=2, events=8):
    """A referrer tells a little about each visit's intent, and each page a little more."""
    random, count = np.random.default_rng(0), users * visits * events
    visit = np.arange(count) // events
    user, buys = visit // visits, random.random(users * visits) < 0.5
    referred = buys ^ (random.random(len(buys)) < 0.3)
    section = np.where(buys[visit] ^ (random.random(count) < 0.4), "basket", "blog")
    return pd.DataFrame(
        {
            "playerId": user,
            "Match ID": visit,
            "born": pd.Timestamp("1990-01-01") + pd.to_timedelta(user, "D"),
            "seen": pd.Timestamp("2026-01-01") + pd.to_timedelta(np.arange(count), "min"),
            "stored": 1_770_000_000_000 + np.arange(count) // 100,
            "contact": [f"person{each}@mail.example" for each in user],
            "full name": [f"Person Number{each}" for each in user],
            "referrer": np.where(referred, "advert", "search")[visit],
            "page": [f"/{each}/{random.integers(10**6)}" for each in section],
            "price": [f"${each:,.2f}" for each in random.uniform(1, 3000, count)],
            "errors": random.integers(4, size=count),
            "buys": buys[visit],
        }
    )


def test_keys_are_found_and_nothing_identifies_a_person(drafted):
    network = drafted(export(), "buys")
    assert (network.log.user, network.log.session, network.log.time) == (
        "playerId",
        "Match ID",
        "seen",
    )
    assert list(network.variables) == ["goal", "referrer", "page", "price", "errors"]
    assert (network["page"].kind, network["price"].bins) == ("words", 5)
    assert network["errors"].bins == (0.5, 1.5, 2.5)


def test_a_column_that_lasts_a_session_counts_once(drafted):
    log = export()[["playerId", "Match ID", "referrer", "buys"]]
    sure = um.replay(um.fit(drafted(log, "buys"), log), log, hide="goal")["goal:True"]
    np.testing.assert_allclose(sure[log["referrer"] == "advert"], 0.7, atol=0.07)


def test_people_are_left_out_even_if_sessions_are_single_events(drafted):
    assert "contact" not in drafted(export(visits=6, events=1), "buys")


def test_an_unknown_user_column_is_named_and_is_no_cue(drafted):
    log = export().rename(columns={"playerId": "pilot_id"})
    with pytest.warns(um.LogWarning, match='"pilot_id"'):
        assert "pilot_id" not in drafted(log, "buys")


def test_a_measured_goal_gets_bins(drafted):
    assert drafted(export(), "price")["goal"].bins == 5


@pytest.mark.parametrize("labelled", [True, False])
def test_a_draft_fits_as_it_is(labelled, drafted, tmp_path):
    log = um.simulate(um.load("assistant"), 30, 30, hidden=True)[
        ["user", "time", "action", "dwell", "query", "goal"]
    ]
    log = log.rename(
        columns={"user": "User ID", "time": "timestamp", "goal": "Intent", "dwell": "wait: #s\n"}
    )
    log = log.assign(ref=[f"r{n}" for n in range(900)], version=1).drop(
        columns=[] if labelled else "Intent"
    )
    log.to_csv(path := tmp_path / "log.csv", index=False, sep=";", decimal=",")
    network = drafted(path)
    assert list(network.variables) == ["goal", "action", "wait_s", "query"]
    assert (network["wait_s"].bins, network["query"].kind, network.log.user) == (
        5,
        "words",
        "User ID",
    )
    assert len(um.fit(network, path, iterations=3)["goal"].states) == (3 if labelled else 4)


def test_odd_names_lose_no_column(drafted):
    log = export()[["playerId", "errors", "buys"]].rename(columns={"playerId": "user"})
    odd = dict.fromkeys(["errors.1", "user.plan", " ", "x" * 1100], log["errors"])
    network = drafted(log.assign(**odd), "buys")
    assert list(network.variables) == ["goal", "errors", "errors_1", "user_plan", "x" * 60]
