"""The tracker's rules for copies and waits: facts, late events, merges, swaps and snapshots."""

import gc
import subprocess
import sys
import tracemalloc
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
import yaml
from oracle import Unrolled, marginal
from oracle_live import Held, copy_at
from test_live_copies import close

import usermodel as um
from usermodel.tracking import undo
from usermodel.tracking.stores.sqlite import SQLiteStore

NO_YES = {"role": "profile", "states": ["no", "yes"], "lasts": "user"}
TUTOR = {
    "variables": {
        "skill": {"role": "input", "states": ["sums", "shapes"]},
        "able": NO_YES | {"table": [0.6, 0.4]},
        "known": NO_YES
        | {"per": "skill", "parents": ["skill"], "table": [[0.7, 0.3], [0.4, 0.6]]}
        | {"previous": ["known"], "transition": [[[0.8, 0.2]] * 2, [[0.05, 0.95]] * 2]},
        "correct": {"role": "action", "states": ["n", "y"], "parents": ["known", "able"]}
        | {"table": [[[0.9, 0.1], [0.7, 0.3]], [[0.3, 0.7], [0.05, 0.95]]]},
    }
}
WAIT = {"role": "cue", "derive": "wait", "bins": [10, 60], "states": ["short", "some", "long"]}
WAITS = [[0.7, 0.25, 0.05], [0.1, 0.2, 0.7]]


def tutor(known=(), without=(), **others):
    written = deepcopy(TUTOR)
    own = written["variables"]["known"] | dict(known)
    written["variables"] |= {"known": {k: v for k, v in own.items() if k not in without}} | others
    return written


FIXED = ("previous", "transition")
ALIKE = {"known": {"table": [0.7, 0.3]}, "without": (*FIXED, "parents")}


def answers(*said, start=0, step=20, **shared):
    pairs = (each.rsplit(" ", 1) for each in said)
    return [
        {"skill": skill, "correct": correct, "time": start + step * turn} | shared
        for turn, (skill, correct) in enumerate(pairs)
    ]


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def track(request, make_store):
    made = []

    def make(written, events=(), **options):
        store = make_store(request.param)
        made.append(um.Tracker(um.Network.from_dict(written), store, **options))
        made[-1].observe_many(("ann", event) for event in events)
        return made[-1]

    yield make
    for tracker in made:
        tracker.close()


def assert_copies(belief, written, entries, at=None):
    for value, chances in belief.per("known").items():
        close(chances, copy_at(written, entries, "known", value, at))


def test_an_unknown_user_has_each_copys_own_prior(track):
    belief = track(TUTOR).belief("ann")
    close([each["yes"] for each in belief.per("known").values()], [0.3, 0.6])
    assert list(belief.per("known", ["new", "SUMS"])) == ["new", "sums"]
    close(belief.per("known", "new")["new"], [0.55, 0.45])
    with pytest.raises(um.UserModelError, match="no `per`"):
        belief.per("able")


def test_a_copy_has_its_own_effects_as_it_starts_and_fades(track):
    effects = {"effects": ["skill", "able"], "half_life": 30}
    effects["coefficients"] = {"skill": {"sums": {"yes": 1.5}}, "able": {"yes": {"yes": 1}}}
    written, events = tutor(effects, (*FIXED, "parents", "table")), answers("sums n", "odd y")
    tracker = track(written, events)
    assert_copies(tracker.belief("ann", at=50), written, events, 50)
    tracker.observe("ann", events[0], time=60)
    later = tracker.belief("ann", at=90)
    close(later["known"], list(later.per("known")["sums"].values()))


def test_a_key_needs_no_states(track):
    tracker = track(tutor(**ALIKE, skill={"role": "input"}), answers("b y", "a n"))
    tracker.observe("ann", {"skill": 7, "correct": "y", "time": 99})
    assert list(tracker.belief("ann").per("known")) == ["7", "a", "b"]


@pytest.mark.parametrize("fact", [{"skill": "sums"}, {"skill": "odd"}, {}])
def test_a_fact_sets_the_copy_that_it_names_or_else_the_latest(track, fact):
    written, events = tutor({"half_life": 100}), answers("sums n", "shapes n")
    tracker = track(written, events, history=9)
    told = {"known": "yes", "skill": "shapes", "time": 30, "held": True} | fact
    assert tracker.tell("ann", {"known": "yes"} | fact, time=30).best("known") == "yes"
    assert_copies(tracker.belief("ann"), written, entries := [*events, told])
    tracker.observe("ann", last := answers(f"{told['skill']} n", start=70)[0])
    assert_copies(tracker.belief("ann"), written, [*entries, last])
    close(tracker.hindsight("ann")["known"], Held(written, [*entries, last]).beliefs("known", 1)[0])


def test_a_fact_about_no_copy_is_refused(track):
    tracker = track(TUTOR, [{"correct": "y"}])
    with pytest.raises(um.LogError, match='Tell "skill" beside it'):
        tracker.tell("ann", {"known": "yes"})


def test_an_answer_that_is_told_completes_its_event(track):
    events = answers("sums y", "shapes y", "sums n")
    tracker = track(TUTOR, [*events[:2], events[2] | {"correct": None}])
    tracker.tell("ann", {"correct": "n"})
    assert_copies(tracker.belief("ann"), TUTOR, events)


def test_a_corrected_profile_leaves_paused_copies_as_they_were_judged(track):
    events = answers("sums y", "shapes n", "shapes y")
    events[0]["able"], events[2]["able"] = "no", "yes"
    assert_copies(track(TUTOR, events).belief("ann"), TUTOR, events)


def test_several_copies_at_once_need_approximate(track):
    tracker = track(TUTOR)
    with pytest.raises(um.LogError, match="approximate"):
        tracker.observe("ann", {"skill": ["sums", "shapes"], "correct": "y"})
    tracker.swap(um.Network.from_dict(TUTOR | {"approximate": True}))
    belief = tracker.observe("ann", {"skill": {"sums", "shapes"}, "correct": "y"})
    alone = [Unrolled(TUTOR, answers(f"{k} y")).beliefs("known", 0)[0] for k in ("sums", "shapes")]
    close(belief["known"], np.mean(alone, axis=0))
    told = tracker.tell("ann", {"known": "no"}).per("known")
    assert [each["no"] for each in told.values()] == pytest.approx([1, 1])


def test_more_than_one_step_is_refused_where_copies_matter(track):
    tracker = track(TUTOR, answers("sums y"))
    with pytest.raises(um.UserModelError, match='depends on "skill"'):
        tracker.predict("ann", "correct", steps=2, given={"skill": "sums"})
    close(tracker.predict("ann", "able", steps=2), tracker.belief("ann").array("able"))


@pytest.mark.parametrize("gap", [{}, {"session_gap": 100}])
@pytest.mark.parametrize("skill", ["sums", "shapes", "odd"])
def test_a_late_answer_counts_for_its_copy_however_late(track, skill, gap):
    written = tutor(without=FIXED) | gap
    events, late = answers("sums y", "shapes n", start=5000), answers(f"{skill} y")
    tracker = track(written, events + late, history=5)
    belief = tracker.belief("ann")
    assert_copies(belief, written, late + events)
    close(belief["known"], copy_at(written, late + events, "known", "shapes" if gap else skill))
    close(tracker.hindsight("ann")["known"], copy_at(written, late + events, "known", "sums"))
    tracker.observe("ann", last := answers(f"{skill} n", start=5050)[0])
    assert_copies(tracker.belief("ann"), written, [*late, *events, last])


@pytest.mark.parametrize("gap", [{}, {"session_gap": 100}])
def test_a_late_answer_fades_from_its_own_time(track, gap):
    written = tutor({"half_life": 3000}) | gap
    events, late = answers("shapes n", start=5000), answers("sums y")
    assert_copies(track(written, events + late).belief("ann"), written, late + events)


def test_a_very_late_answer_counts_though_its_facts_are_out_of_date(track):
    written = tutor(without=FIXED) | {"session_gap": 100}
    events = answers("shapes n", start=5000, able="yes") + answers("sums y", able="no")
    tracker = track(written, events)
    close(tracker.belief("ann").per("known")["sums"], [0.07 / 0.28, 0.21 / 0.28])
    assert tracker.observe("ann", answers("sums y", start=5010)[0]).best("able") == "yes"


@pytest.mark.parametrize(("old", "new"), [("ann", "bob"), ("bob", "ann")])
def test_a_merge_moves_copies_over_and_pools_the_shared_ones(track, old, new):
    apart = {"role": "action", "states": ["n", "y"], "parents": ["known"]}
    written = tutor(without=FIXED, correct=apart | {"table": [[0.8, 0.2], [0.1, 0.9]]})
    first, second = answers("odd y", "sums y", "shapes n"), answers("even n", "sums y", start=99)
    tracker = track(written, first)
    tracker.observe_many(("bob", event) for event in second)
    tracker.rename(old, new)
    belief = tracker.belief(new)
    assert list(belief.per("known")) == ["sums", "shapes", "even", "odd"]
    assert_copies(belief, written, first + second)
    close(belief["known"], copy_at(written, first + second, "known", "sums"))
    assert (tracker.users(), tracker.export(new)["events"]) == ([new], 5)


def test_of_two_facts_about_a_copy_the_newer_stands_after_a_merge(track):
    tracker = track(tutor(without=FIXED), [{"skill": "sums", "known": "no", "time": 0}])
    tracker.observe("bob", {"skill": "sums", "known": "yes", "able": "yes", "time": 9})
    tracker.rename("ann", "bob")
    close(tracker.belief("bob").per("known")["sums"], [0, 1])


def test_an_old_fact_about_a_copy_has_faded(track):
    written = tutor({"half_life": 100}) | {"session_gap": 50}
    tracker = track(written, events := answers("shapes y", start=100))
    tracker.tell("ann", {"skill": "sums", "known": "yes"}, time=0)
    found = tracker.belief("ann").per("known")
    close(found["sums"], [0.35, 0.65])
    close(found["shapes"], copy_at(written, events, "known", "shapes"))


def test_merged_copies_stay_linked_to_the_user(track):
    first, second = answers("sums y", "sums y"), answers("shapes n", "odd n", start=99)
    tracker = track(TUTOR, first)
    tracker.observe_many(("bob", event) for event in second)
    tracker.rename("ann", "bob")
    tracker.rename("bob", "cy")
    assert_copies(tracker.belief("cy"), TUTOR, first + second)


def test_the_copies_of_a_session_end_with_it_and_are_swept(track):
    written = tutor({"lasts": "session"}) | {"session_gap": 100}
    events = answers("sums y", "shapes y", "odd y", session="a")
    events += answers("shapes n", "odd n", start=50, session="b")
    tracker = track(written, events)
    back = [*events, {"session": "a", "held": True, "time": 70}]
    close(tracker.belief("ann", session="a")["known"], copy_at(written, back, "known", "odd"))
    assert_copies(tracker.belief("ann", session="a"), written, back)
    assert list(tracker.belief("ann", session="a").per("known")) == ["sums", "shapes", "odd"]
    events += answers("sums n", start=200, session="a")
    assert_copies(tracker.observe("ann", events[-1]), written, events)
    assert list(tracker.export("ann")["session_copies"]["a"]["skill"]) == ["sums"]
    tracker.observe("ann", answers("sums n", start=2000, session="c")[0])
    tracker.observe("ann", answers("sums n", start=2001, session="c")[0])
    assert list(tracker.export("ann")["session_copies"]) == ["c"]


@pytest.mark.parametrize("last", ["Long Division", "sums"])
def test_a_refit_keeps_every_copy_whatever_its_spelling(track, last):
    said = ["Long Division y", "long division y", "7.0 y", "TRUE n", "sums n", f"{last} y"]
    lag = {"role": "input", "derive": {"lag": 1, "of": "correct", "over": "user"}}
    apart = {"role": "action", "states": ["n", "y"], "parents": ["known"]}
    shared = ALIKE | {"before": lag, "correct": apart | {"table": [[0.8, 0.2], [0.1, 0.9]]}}
    tracker = track(tutor(**shared), events := answers(*said), history=9)
    states = ["7", "LONG DIVISION", "shapes", "sums", "0", "1"]
    written = tutor(**shared, skill={"role": "input", "states": states})
    tracker.swap(network := um.Network.from_dict(written))
    events = [e | {"skill": states[network["skill"].names.find(e["skill"])]} for e in events]
    for event in [None, *answers("7 n", "LONG DIVISION n", "sums y", start=200)]:
        events += [event] * bool(event)
        belief = tracker.observe("ann", event) if event else tracker.belief("ann")
        assert list(belief.per("known")) == states
        assert_copies(belief, written, events)
    close(tracker.hindsight("ann", 2)["known"], list(belief.per("known")["7"].values()))
    assert "past" not in tracker.export("ann")["copies"]["skill"]["7"]


@pytest.mark.parametrize("per", [None, "topic"])
def test_another_per_is_another_meaning(track, per):
    topic = {"role": "input", "states": ["sums", "shapes"]}
    changed = tutor(ALIKE["known"] | {"per": per}, ALIKE["without"], topic=topic)
    tracker = track(tutor(**ALIKE), answers("sums y", "shapes y"))
    for network in map(um.Network.from_dict, (changed, tutor(**ALIKE))):
        with pytest.raises(um.StoreError, match=r'"known".*`per`'):
            tracker.swap(network)
        tracker.swap(network, drop_changed=True)
        close(tracker.belief("ann")["known"], [0.7, 0.3])
        tracker.observe("ann", {"skill": "odd", "topic": "sums", "correct": "y", "time": 99})


def test_beliefs_carry_over_when_approximate_changes(track):
    tracker = track(TUTOR, answers("sums y", "shapes n"))
    for approximate in (True, [["able"], ["known"]], False):
        before = tracker.belief("ann").per("known")
        tracker.swap(um.Network.from_dict(TUTOR | {"approximate": approximate}))
        after = tracker.belief("ann").per("known")
        close(after["shapes"], list(before["shapes"].values()))
        assert after["sums"]["yes"] == pytest.approx(before["sums"]["yes"], abs=0.05)
        tracker.observe("ann", {"skill": "shapes", "correct": "y", "time": 99})


def test_an_old_belief_keeps_its_copies_in_little_memory(track):
    tracker, events = track(TUTOR), answers(*["sums y", "shapes n", "odd y"] * 400)
    old = tracker.observe_many(("ann", event) for event in events[:4])[-1]
    tracemalloc.start()
    for turn, event in enumerate(events[4:]):
        latest = tracker.observe("ann", event)
        if turn == 600:
            gc.collect()
            before = tracemalloc.get_traced_memory()[0]
    gc.collect()
    grown = tracemalloc.get_traced_memory()[0] - before
    tracemalloc.stop()
    assert grown < 50_000
    assert_copies(old, TUTOR, events[:4])
    tracker.forget("ann")
    tracker.observe_many(("ann", event) for event in events[:4])
    for belief in (old, latest):
        with pytest.raises(um.StoreError, match="Ask for the belief again"):
            belief.per("known")


def test_a_belief_refuses_copies_that_another_process_has_changed(tmp_path):
    network = um.Network.from_dict(TUTOR)
    network.save(tmp_path / "tutor.yaml")
    program = "import usermodel as um; t = um.Tracker(um.load('tutor.yaml'), 'beliefs.db'); "
    program += "t.observe('ann', {'skill': 'sums', 'correct': 'n', 'time': 99})"
    with um.Tracker(network, tmp_path / "beliefs.db") as tracker:
        old = tracker.observe_many(("ann", event) for event in answers("sums y", "shapes n"))[-1]
        program = f"import os; os.chdir({str(tmp_path)!r}); {program}"
        subprocess.run([sys.executable, "-c", program], check=True)
        with pytest.raises(um.StoreError, match="another process"):
            old.per("known")


def test_an_event_that_is_taken_back_leaves_the_copies_as_they_were(track):
    tracker = track(TUTOR, events := answers("sums y", "shapes n", start=1.7e9))
    undo.retract(tracker, undo.observe(tracker, "ann", {"skill": "odd", "correct": "y"}, "")[1])
    assert_copies(tracker.belief("ann"), TUTOR, events)


def test_an_event_touches_only_the_copies_that_it_names(tmp_path, monkeypatch):
    with um.Tracker(um.Network.from_dict(TUTOR), tmp_path / "beliefs.db") as tracker:
        tracker.observe_many(("ann", e) for e in answers(*(f"secret-{n} y" for n in range(200))))
        read, reads = SQLiteStore.read, []
        with monkeypatch.context() as patch:
            patch.setattr(SQLiteStore, "read", lambda *given: reads.append(given) or read(*given))
            patch.delattr(SQLiteStore, "read_all")
            tracker.observe("ann", {"skill": "secret-5", "correct": "y", "time": 9999})
            assert [kind for _, user, kind, _ in reads if user] == ["state", "copy", "copy"]
            assert list(tracker.belief("ann").per("known", ["secret-9"])) == ["secret-9"]
        tracker.forget("ann")
        assert not any(b"secret" in path.read_bytes() for path in tmp_path.iterdir())


def test_reasons_and_corrections_keep_to_the_latest_copy(track):
    tracker = track(TUTOR, answers("sums y", "shapes n", "sums y"), history=9)
    assert {reason.event for reason in tracker.why("ann", "known")} == {-3, -1}
    assert {reason.event for reason in tracker.why("ann", "able")} == {-3, -2, -1}
    assert [each.variable for each in tracker.what_to_ask("ann", "able")] == ["known"]
    with pytest.raises(um.UserModelError, match="hindsight"):
        tracker.hindsight("ann").per("known")
    found = tracker.correct("ann", "no", "known").per("known")
    assert found["sums"]["no"] == 1
    assert 0.5 < found["shapes"]["no"] < 1


def shop(parent, **keys):
    """A wait that depends, by way of one event's `leaving`, on a session's mood or on a copy."""
    mood = NO_YES | {"lasts": "session", "parents": ["able"], "table": [[0.8, 0.2], [0.3, 0.7]]}
    leaving = {"role": "context", "states": ["no", "yes"], "parents": [parent]}
    sign = {"role": "cue", "states": ["a", "b"], "table": [[0.8, 0.2], [0.3, 0.7]]}
    return tutor(
        keys,
        mood=mood | keys,
        leaving=leaving | {"table": [[0.9, 0.1], [0.2, 0.8]]},
        sign=sign | {"parents": ["leaving"]},
        wait=WAIT | {"parents": ["leaving"], "table": WAITS},
    )


@pytest.mark.parametrize(
    ("facts", "session"),
    [
        ({"able": "yes"}, "a"),
        ({"mood": {"no": 1, "yes": 3}}, "a"),
        ({"mood": "yes"}, "b"),
        ({"known": {"no": 1, "yes": 3}}, "a"),
        ({"known": "yes", "skill": "shapes"}, "a"),
    ],
)
@pytest.mark.parametrize("keys", [{}, {"half_life": 40}])
@pytest.mark.parametrize("parent", ["mood", "known"])
def test_facts_between_events_leave_the_wait_to_the_next(track, parent, keys, facts, session):
    written, events = shop(parent, **keys), answers("shapes y", "sums y", session="a", sign="b")
    tracker = track(written, events, history=9)
    tracker.tell("ann", facts, time=35, session=session)
    entries = [*events, {"skill": "sums", "time": 35, "session": session, "held": True} | facts]
    silent = Held(written, [*entries, {"time": 60, "held": True, "silent": True}])
    close(tracker.belief("ann")["wait"], Held(written, entries).posterior([(1, "wait")]))
    close(tracker.belief("ann", at=60)["able"], silent.posterior([(1, "able")]))
    assert_copies(tracker.belief("ann", at=60), written, entries, 60)
    entries += answers("sums n", start=90, session="a", sign="a")
    belief, oracle = tracker.observe("ann", entries[-1]), Held(written, entries)
    for name in ("mood", "known", "able"):
        close(belief[name], oracle.posterior([(3, name)]))
        close(tracker.hindsight("ann", -2)[name], oracle.posterior([(2, name)]))
    before = Held(written, entries[:-1])
    assert belief.log_likelihood == pytest.approx(
        marginal(oracle.upto(None)) - marginal(before.upto(None))
    )


@pytest.mark.parametrize("session", ["a", "b"])
@pytest.mark.parametrize("late", [980, 0])
def test_a_late_event_closes_no_wait(track, session, late):
    written = shop("mood") | {"session_gap": 100}
    first, last = answers("sums y", "sums n", start=1000, step=70, session="a", sign="b")
    between = answers("shapes y", start=late, session=session)[0]
    tracker = track(written, [first, between])
    oracle = Held(written, [first, between | {"time": 1000, "held": True}, last])
    belief = tracker.observe("ann", last)
    for name in ("mood", "able"):
        close(belief[name], oracle.posterior([(2, name)]))


def test_the_end_of_a_session_does_not_reset_a_waits_parents(track):
    mood = NO_YES | {"lasts": "session", "table": [0.8, 0.2]}
    written = {"variables": {"mood": mood, "other": mood}, "session_gap": 100}
    written["variables"]["wait"] = WAIT | {"parents": ["mood"], "table": WAITS}
    tracker = track(written, [{"other": "yes", "time": 0}], history=3)
    close(tracker.belief("ann")["wait"], [0.58, 0.24, 0.18])
    close(tracker.belief("ann", at=5)["wait"], np.array([0.29, 0.24, 0.18]) / 0.71)
    gone = tracker.belief("ann", at=500)
    close(gone.array("mood", "other"), np.outer([0.04 / 0.18, 0.14 / 0.18], [0.8, 0.2]))
    close(tracker.predict("ann", "mood"), [0.8, 0.2])
    close(tracker.predict("ann", "mood", at=70), [0.04 / 0.18, 0.14 / 0.18])
    close(tracker.predict("ann", "wait", at=70), np.array([0.04, 0.14]) @ WAITS / 0.18)
    assert tracker.observe("ann", {"other": "yes"}, time=70).log_likelihood == pytest.approx(
        np.log(0.18)
    )
    reason = tracker.why("ann", "mood", "yes")[0]
    assert (reason.variable, reason.value, reason.event) == ("wait", 70, -2)
    close([reason.before, reason.after], [0.2, 0.14 / 0.18])


def test_a_refused_event_leaves_the_wait_open(track):
    wait = WAIT | {"parents": ["able"], "table": [[0, 0.9, 0.1], [0, 0.2, 0.8]]}
    written, events = tutor(wait=wait), answers("sums y", "shapes y", step=70)
    tracker = track(written, events[:1])
    before = tracker.export("ann")
    with pytest.raises(um.ImpossibleEventError, match='"wait"'):
        tracker.observe("ann", events[1], time=5)
    with pytest.raises(um.LogError):
        tracker.observe("ann", {"correct": "perhaps"}, time=30)
    assert tracker.export("ann") == before
    assert_copies(tracker.observe("ann", events[1]), written, events)


@pytest.mark.parametrize("history", [0, 1])
def test_a_hidden_wait_is_not_closed_by_a_log(history):
    network = um.Network.from_dict(tutor(wait=WAIT | {"parents": ["able"], "table": WAITS}))
    tracker, events = um.Tracker(network, history=history), answers("sums y", "odd y", "sums n")
    tracker.start_from(pd.DataFrame(events).assign(user="ann"), hide="wait")
    assert_copies(tracker.belief("ann"), TUTOR, events)


def test_an_event_may_bring_only_its_time_where_there_is_a_wait(track):
    leaving = NO_YES | {"table": [0.5, 0.5]}
    wait = WAIT | {"parents": ["leaving"], "table": WAITS}
    tracker = track({"variables": {"leaving": leaving, "wait": wait}})
    tracker.observe("ann", {}, time=0)
    assert tracker.observe("ann", {"time": 100})["leaving"]["yes"] == pytest.approx(0.7 / 0.75)


@pytest.mark.parametrize("history", [0, 2])
def test_a_tracker_starts_from_a_column_of_lists(track, history):
    written = tutor() | {"approximate": True}
    events = answers("sums y", "sums n", "sums y", "sums y", "sums n")
    lists = [["sums", "new"], [], ["shapes"], ["new", "shapes"], ["sums"]]
    events = [event | {"skill": skills} for event, skills in zip(events, lists, strict=True)]
    log, started = pd.DataFrame(events).assign(user="ann"), track(written, history=history)
    started.start_from(log[:3])
    started.start_from(log[3:])
    live = um.Tracker(started.network)
    live.observe_many(("ann", event) for event in events)
    for skill, chances in live.belief("ann").per("known").items():
        assert started.belief("ann").per("known")[skill] == pytest.approx(chances)


@pytest.mark.parametrize("first_is_live", [True, False])
@pytest.mark.parametrize(
    ("name", "first", "respelt", "other"),
    [
        ("skill", 17, "17", 18),
        ("skill", "roots", "roots", None),
        ("skill", ["shapes", "sums"], '["sums", "shapes"]', ["roots", "sums"]),
        ("skill", ["sums"], "sums", ["shapes", "sums"]),
        ("item", 17, 17.0, 18),
    ],
)
def test_events_of_one_time_differ_by_their_new_values_and_lists(
    track, first_is_live, name, first, respelt, other
):
    def log(value):
        row = {"user": "ann", "time": 5, "correct": "y", "skill": "sums", "item": "a"}
        return pd.DataFrame([row | {name: value}])

    tracker = track(tutor(item={"role": "input", "states": ["a"]}) | {"approximate": True})
    if first_is_live:
        tracker.observe("ann", log(first).to_dict("records")[0])
    else:
        tracker.start_from(log(first))
    tracker.start_from(log(other), on_overlap="skip")
    assert tracker.export("ann")["events"] == 2
    tracker.start_from(log(respelt), on_overlap="skip")
    assert tracker.export("ann")["events"] == 2


def test_the_advice_for_tied_copies_keeps_a_session_linked_to_its_user():
    goal = NO_YES | {"lasts": "session", "parents": ["able"], "table": [[0.8, 0.2], [0.3, 0.7]]}
    cue = {"role": "cue", "states": [0, 1], "parents": ["goal"], "table": [[0.8, 0.2], [0.2, 0.8]]}
    steady = tutor(goal=goal, cue=cue)
    changing = tutor(goal=goal, cue=cue, able=TUTOR["variables"]["able"] | {"keep": 0.9999})
    with pytest.raises(um.NetworkError) as refusal:
        um.Network.from_dict(changing)
    advice = yaml.safe_load(str(refusal.value).split("`")[1])
    log = pd.DataFrame(answers(*["sums y", "shapes n"] * 6)).assign(cue=[1] * 4 + [0] * 8)
    exact, advised = (
        um.replay(um.Network.from_dict(each), log).filter(like=":yes")
        for each in (steady, changing | advice)
    )
    np.testing.assert_allclose(advised, exact, atol=0.003)
