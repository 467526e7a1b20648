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


@pytest.mark.parametrize("name", ["pilot_id", "who"])
def test_it_stops_if_it_cannot_tell_the_user(name, drafted):
    log = export().rename(columns={"playerId": name}).drop(columns=["contact", "full name"])
    with pytest.raises(um.LogError, match=f'`user`.*"{name}".*none'):
        drafted(log, "buys")
    assert drafted(log, "buys", user=name).log.user == name
    assert drafted(log, "buys", user="none").log.user == "none"


def activity(people=24, each=12):
    number = np.arange(people * each)
    log = {"user": number % people, "time": 1_741_600_000 + number}
    return pd.DataFrame(log | {"action": np.random.default_rng(0).choice(list("abc"), len(number))})


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("User full name", "Given Family{}"),
        ("actor.mbox", "mailto:{}@mail.example"),
        ("case:concept:name", "{}"),
        ("wer", "{}@mail.example"),
        ("kuka", "person {}"),
    ],
)
def test_the_user_is_found_by_name_or_by_values(name, form, drafted):
    log = activity()
    log[name] = log.pop("user").map(form.format)
    assert drafted(log).log.user == name


def test_kinds_of_people_and_placeholders_are_not_taken_for_people(drafted):
    log = activity().rename(columns={"user": "device_id"})
    assert drafted(log.assign(customer=["new", "regular"] * 144)).log.user == "device_id"
    log["user_id"] = np.where(log["device_id"] < 9, "anonymous", "u" + log["device_id"].astype(str))
    assert drafted(log).log.user == "device_id"


def test_a_group_is_not_taken_for_its_members(drafted):
    log = activity().rename(columns={"user": "employee_id"})
    log.insert(0, "customer_id", log["employee_id"] // 6)
    assert drafted(log).log.user == "employee_id"
    with pytest.raises(um.LogError, match=r"customer_id.*employee_id"):
        drafted(log.assign(customer_id=log.index % 5))


def test_a_fallback_may_not_reuse_a_users_number(drafted):
    log = activity().rename(columns={"user": "device_id"})
    with pytest.raises(um.LogError, match="`user`"):
        drafted(log.assign(user_id=(log["device_id"] + 12).where(log["device_id"] < 12)))


def test_a_date_of_joining_is_not_the_time(drafted):
    log = activity().rename(columns={"time": "seen"})
    assert drafted(log.assign(created_at=1_700_000_000 + log["user"])).log.time == "seen"


def test_only_a_column_whose_repeats_are_retries_is_the_event_id(drafted):
    log = activity()
    for ids in (log.index // 24, log.index % 144, "e" + (log.index % 144).astype(str)):
        network = drafted(log.assign(event_id=ids))
        assert (network.log.id, list(network.variables)) == (None, ["goal", "action"])
    log = log.assign(event_id=log.index)
    assert drafted(pd.concat([log, log[::9]])).log.id == "event_id"


PERSONAL = {
    "first_name": lambda person, row: ["Ann", "Bo", "Cy"][person % 3],
    "billing.zip": lambda person, row: 10_000 + person % 4,
    "lat": lambda person, row: 60 + row / 1000,
    "deviceId": lambda person, row: f"d{row % 5}",
    "to": lambda person, row: f"{row % 5}@mail.example",
    "peer": lambda person, row: f"192.0.2.{row % 7}",
    "peer6": lambda person, row: f"2001:db8::{row % 7}",
    "called": lambda person, row: f"+1 202 555 01{row % 7:02}",
    "place": lambda person, row: f"60.1699{row % 7}, 24.93841",
    "badge": lambda person, row: 48_213_901 + 7919 * person,
    "pet": lambda person, row: f"pet{person}",
    "url": lambda person, row: f"/people/x{person}y/files/{row}",
    "file": lambda person, row: f"f{person}_{row // 24 % 3}",
}


@pytest.mark.parametrize("people", [4, 24])
def test_columns_that_identify_people_are_left_out(people, drafted):
    log = activity(people, 288 // people)
    for name, cell in PERSONAL.items():
        log[name] = list(map(cell, log["user"], log.index))
    log["email_opened"], log["version"] = log.index % 5 == 0, [f"1.2.3.{n % 5}" for n in log.index]
    assert list(drafted(log).variables) == ["goal", "action", "email_opened", "version"]


def test_free_text_is_kept_if_only_the_odd_cell_is_personal(drafted):
    log = activity()
    log["text"] = [f"show me item {number}" for number in log.index]
    log.loc[3, "text"] = "write to ann@mail.example"
    assert drafted(log)["text"].kind == "words"
    assert "text" not in drafted(log[log["user"] < 8])


def test_a_value_that_one_person_has_gets_no_state(drafted):
    log = activity()
    log["town"] = np.where(log["user"] == 5, "Hamlet", np.where(log["user"] % 2, "Oslo", "Turku"))
    assert um.fit(drafted(log), log, iterations=1)["town"].states == ("Oslo", "Turku", "(other)")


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
    read = [name for name, variable in network.variables.items() if not variable.derive]
    assert read == ["goal", "errors", "errors_1", "user_plan", "x" * 60]


@pytest.mark.parametrize(
    ("column", "values", "kept"),
    [
        ("assignee", ["Ann Lee", "Bo van Dijk", "Cy O'Neil"], False),
        ("createdBy", [f"login{letter}" for letter in "abcdefghijkl"], False),
        ("paid_with", ["4111 1111 1111 1111", "5500-0000-0000-0004"], False),
        ("claim", ["123-45-6789", "987-65-4321"], False),
        ("mention", ["@ann", "@bo_9"], False),
        ("sender", ["customer", "bot"], True),
        ("subject", ["Social Studies", "Modern Art"], True),
    ],
)
def test_other_people_than_the_user_are_left_out(column, values, kept):
    random = np.random.default_rng(0)
    log = pd.DataFrame({"user": np.arange(400) // 20, "action": random.choice(["a", "b"], 400)})
    text = um.draft(log.assign(**{column: random.choice(values, 400)}))
    assert (f"# {column} is left out" not in text) == kept


def browsing(seed, users=300, clicks=12):
    """Pages are numbered, and each goal has its own third of them for half of the clicks."""
    random, user = np.random.default_rng(seed), np.arange(users * clicks) // clicks
    goal, page = random.integers(3, size=users)[user], random.integers(100, size=len(user)) * 3
    page += np.where(random.random(len(user)) < 0.5, goal, random.integers(3, size=len(user)))
    colour = random.choice(["red", "green"], len(user))
    return pd.DataFrame({"user": user, "page": page + 7000, "colour": colour, "goal": goal})


def test_a_goals_draft_keeps_pages_and_adds_them_up(drafted):
    model, new = um.fit(drafted(browsing(0), "goal"), browsing(0)), browsing(1)
    beliefs = um.replay(model, new, hide="goal")
    right = (beliefs["goal"].astype(int) == new["goal"]).groupby(new.index % 12).mean()
    assert right[0] > 0.55
    assert right[11] > 0.85


@pytest.mark.parametrize("seed", range(3))
def test_a_goals_draft_is_no_worse_than_the_shares_where_nothing_tells(seed, drafted):
    log, new = (browsing(each, users=60) for each in (seed, seed + 10))
    log["goal"], new["goal"] = log["user"] % 3, new["user"] % 3
    assert um.evaluate(um.fit(drafted(log, "goal"), log), new, "goal").log_loss < np.log(3) + 1e-3


def test_a_prediction_uses_an_outcomes_own_row_but_only_an_actions_past(drafted):
    log = browsing(0, users=100).drop(columns="goal")
    log["liked"] = (log["colour"] == "red") ^ (np.random.default_rng(1).random(len(log)) < 0.1)
    log["shelf"] = "shelf " + (log["page"] // 20).astype(str)
    log["paid"] = log["liked"] * 5 + np.random.default_rng(2).normal(size=len(log))
    outcome = drafted(log.drop(columns="paid"), predict="liked")
    assert um.evaluate(outcome, log, "liked").log_loss < 0.4
    assert um.fit(drafted(log, predict="paid"), log)["paid"].coefficients.sd < 1.1
    assert um.evaluate(drafted(log, predict="page"), log, "page").accuracy < 0.03


def test_a_catalogue_is_drafted_as_a_mixture(drafted):
    product = (np.arange(6000) // 6 * 7 + np.arange(6000) % 6) % 900
    log = pd.DataFrame({"user": np.arange(6000) // 6, "product": product})
    network = drafted(log, predict="product")
    assert network["product"].mixture
    assert um.evaluate(network, log, "product").accuracy > 0.8
    with pytest.raises(um.UserModelError, match="one of them"):
        um.draft(log, "product", predict="product")


def habits(seed, users=150, events=10):
    """The goal tilts the action a little, and a mood that nobody labels drives three other cues."""
    random = np.random.default_rng(seed)
    user = np.repeat(np.arange(users), events)
    goal, mood = random.integers(2, size=(2, users))[:, user]
    log = pd.DataFrame({"user": user, "goal": np.array(["buy", "look"])[goal]})
    causes = {"action": (goal, 0.3), "pace": (mood, 0.03), "tone": (mood, 0.03)}
    for name, (cause, noise) in (causes | {"force": (mood, 0.03)}).items():
        log[name] = np.array(["low", "high"])[cause ^ (random.random(len(user)) < noise)]
    return log


@pytest.mark.parametrize("labelled", ["user < 40", "index % 10 == 9"])
def test_unlabelled_events_do_not_pull_the_goal_to_another_cause(labelled, drafted):
    log = habits(0)
    log["goal"] = log["goal"].where(log.eval(labelled))
    scores = um.evaluate(um.fit(drafted(log), log), habits(1))
    assert scores.log_loss < np.log(2) - 0.04
    assert scores.calibration_error < 0.1


def test_many_labels_at_the_ends_of_sessions_serve_their_starts_too(drafted):
    log = habits(0, users=2500, events=4)[["user", "goal", "action"]]
    assert drafted(log)["goal"].effects
    log["goal"] = log["goal"].where(log.index % 4 == 3)
    network = drafted(log)
    assert network["action"].parents == ("goal",)
    starts = habits(1, users=20_000, events=1)
    assert um.evaluate(um.fit(network, log), starts).calibration_error < 0.04


def test_a_handful_of_labels_does_not_make_the_goal_certain_of_another_cause(drafted):
    log = habits(0)
    log["goal"] = log["goal"].where(log.index % 120 == 9)
    assert um.evaluate(um.fit(drafted(log), log), habits(1)).log_loss < 1.5  # plain EM gives over 6


@pytest.mark.parametrize("labels", [12, 45, 180])
@pytest.mark.parametrize("seed", range(2))
def test_a_few_labels_and_useless_cues_give_the_shares(labels, seed, drafted):
    log, new = (browsing(each, users=labels, clicks=6) for each in (seed, seed + 10))
    log["goal"], new["goal"] = (log["user"] % 3).where(log.index % 6 == 5), new["user"] % 3
    assert um.evaluate(um.fit(drafted(log, "goal"), log), new, "goal").log_loss < np.log(3) + 0.01
