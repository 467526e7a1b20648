"""Two versions of a network on one store; and expiring, purging, restoring and copying."""

import json

import pytest
from helpers import MOOD, SIGN, network_of
from test_live_copies_rules import TUTOR, answers
from test_store_contract import STORES, everything
from typer.testing import CliRunner

import usermodel as um
from usermodel.cli.app import app

DAY, NOON = 86_400, 1.7e9
TASTE = {"role": "profile", "states": ["sweet", "sour"], "lasts": "user", "table": [0.3, 0.7]}
PICK = {"role": "cue", "states": ["cake", "lime"], "parents": ["taste"]}
PICK["table"] = [[0.9, 0.1], [0.2, 0.8]]
AFTER_CAKE = 0.27 / 0.41
CHANGING = {"previous": ["taste"], "transition": [[1, 0], [0, 1]]}


@pytest.fixture(params=STORES[1:])
def store(request, make_store):
    return make_store(request.param)


@pytest.mark.parametrize("mood", [{}, {"lasts": "session"}])
@pytest.mark.parametrize("taste", [{}, CHANGING, {"lasts": "session"}, {"per": "shop"}])
def test_an_old_worker_keeps_what_it_does_not_know(store, taste, mood):
    known = {"mood": MOOD | mood, "sign": SIGN}
    added = {"taste": TASTE | taste, "pick": PICK, "shop": {"role": "input", "states": ["n", "s"]}}
    old, alone = um.Tracker(network_of(**known), store), um.Tracker(network_of(**known))
    new = um.Tracker(network_of(**known, **added), store, history=3)

    def sweet():
        belief = new.belief("ann", session="x")
        return (belief.per("taste")["n"] if "per" in taste else belief["taste"])["sweet"]

    new.observe("ann", {"sign": "a", "pick": "cake", "shop": "n"}, session="x")
    alone.observe("ann", {"sign": "a"}, session="x")
    for session in "xyx":
        event = {"sign": "b", "pick": "lime", "taste": "sour", "shop": "n"}
        found, expected = (each.observe("ann", event, session=session) for each in (old, alone))
        assert list(found) == ["mood"]
        assert found["mood"] == pytest.approx(expected["mood"])
        assert found.log_likelihood == pytest.approx(expected.log_likelihood)
        assert sweet() == pytest.approx(AFTER_CAKE)
    assert old.predict("ann", "sign") == pytest.approx(alone.predict("ann", "sign"))
    assert "taste" not in old.network_for("ann")
    rolled_back = um.Tracker(old.network, store, drop_changed=True)
    rolled_back.observe("visitor", {"sign": "a"}, session="z")
    rolled_back.rename("visitor", "ann")
    assert sweet() == pytest.approx(AFTER_CAKE)
    new.observe("ann", {"pick": "cake", "shop": "n"}, session="x")
    assert sweet() == pytest.approx(0.243 / 0.271)

    before = old.belief("ann")["mood"]
    assert (old.purge(), old.purge()) == (1, 0)
    assert "sweet" not in json.dumps(old.export("ann"))
    assert sweet() == pytest.approx(0.3)
    assert old.belief("ann")["mood"] == pytest.approx(before)
    assert new.hindsight("ann").array("mood").sum() == pytest.approx(1)


def test_a_copy_keeps_a_variable_that_an_old_worker_lacks(store):
    liked = TASTE | {"per": "skill"}
    wider = um.Network.from_dict({"variables": TUTOR["variables"] | {"taste": liked, "pick": PICK}})
    new, old = um.Tracker(wider, store), um.Tracker(um.Network.from_dict(TUTOR), store)
    new.observe_many(("ann", {"skill": s, "pick": "cake", "time": 0}) for s in ("sums", "shapes"))
    old.observe_many(("ann", each) for each in answers("sums y", "shapes n", "roots y"))
    found = [each["sweet"] for each in new.belief("ann").per("taste").values()]
    assert found == pytest.approx([AFTER_CAKE, AFTER_CAKE, 0.3])
    known = old.belief("ann").per("known")
    assert old.purge() == 1
    for skill, each in old.belief("ann").per("known").items():
        assert each == pytest.approx(known[skill])
    assert new.belief("ann").per("taste")["sums"]["sweet"] == pytest.approx(0.3)


def test_changed_states_are_refused_in_both_directions(store):
    old = um.Tracker(network_of(taste=TASTE, pick=PICK), store)
    old.observe("ann", {"pick": "cake"})
    other = network_of(taste=TASTE | {"states": ["sweet", "bitter"]}, pick=PICK)
    with pytest.raises(um.StoreError, match='"taste"'):
        um.Tracker(other, store)
    um.Tracker(other, store, drop_changed=True).observe("ann", {"pick": "cake"})
    with pytest.raises(um.StoreError, match='"taste"'):
        old.observe("ann", {"pick": "cake"})


def filled(store, network=None):
    tracker = um.Tracker(network or um.load("assistant"), store, history=2)
    for day, user in enumerate(["gone", "visitor", "ann", "bob"]):
        for session in "xy":
            event = {"action": "menu", "dwell": day + 1}
            tracker.observe(user, event, time=NOON + day * DAY, session=session, id=session)
    tracker.rename("visitor", "ann")
    return tracker


def test_expire_removes_only_what_is_asked(store):
    tracker, now = filled(store), NOON + 3 * DAY + 60
    bob, ann = tracker.export("bob"), tracker.belief("ann")
    assert tracker.expire(now=now) == (0, 2)
    assert (list(tracker.export("ann")["sessions"]), tracker.belief("ann")) == (["y"], ann)
    assert tracker.expire("2d", now=now) == (1, 0)
    assert (sorted(tracker.users()), tracker.export("bob")) == (["ann", "bob"], bob)
    assert tracker.expire("1h", now=now) == (1, 0)
    assert tracker.account("visitor") == "visitor"
    with pytest.raises(um.UserModelError, match="duration"):
        tracker.expire(0)


@pytest.mark.parametrize("kind", STORES)
def test_an_export_restores_a_user_who_then_goes_on_alike(kind, make_store):
    one, other = filled(None), um.Tracker(um.load("assistant"), make_store(kind), history=2)
    exported = json.loads(json.dumps(one.export("ann")))
    other.restore(exported)
    for tracker in (one, other):
        for id in "xz":
            tracker.observe("visitor", {"action": "help"}, time=NOON + 2 * DAY, session="x", id=id)
    assert other.export("ann") == one.export("ann")
    with pytest.raises(um.StoreError, match="overwrite"):
        other.restore(exported)
    for change in ({"user": "bob"}, {"archive": exported["archive"][:-9]}, {"archive": 7}):
        with pytest.raises(um.UserModelError, match=r"damaged|changed"):
            other.restore(exported | change, overwrite=True)
    other.restore(exported, overwrite=True)
    assert everything(other) == {"ann": exported}


def test_copies_are_restored_under_another_version():
    one = um.Tracker(um.Network.from_dict(TUTOR))
    one.observe_many(("ann", each) for each in answers("sums y", "shapes n", "roots y"))
    other = um.Tracker(um.Network.from_dict({"variables": TUTOR["variables"] | {"taste": TASTE}}))
    other.restore(one.export("ann"))
    for skill, each in one.belief("ann").per("known").items():
        assert other.belief("ann").per("known")[skill] == pytest.approx(each)


def test_a_store_is_copied_whole_and_never_over_other_beliefs(store, tmp_path):
    source, back = filled(tmp_path / "source.db"), tmp_path / "back.db"
    assert um.copy_store(tmp_path / "source.db", store) == um.copy_store(store, back) == 3
    assert um.copy_store(store, back) == 3
    copy = um.Tracker(source.network, back, history=2)
    assert (everything(copy), copy.account("visitor")) == (everything(source), "ann")
    copy.observe("bob", {"action": "help"})
    with pytest.raises(um.StoreError, match='"bob"'):
        um.copy_store(store, back)
    um.copy_store(store, back, overwrite=True)
    assert everything(copy) == everything(source)


def test_the_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    filled("old.db").close()
    for line, said in [
        ("copy-store old.db beliefs.db", "Copied 3"),
        ("purge assistant", "Purged 0"),
        (f"expire assistant --idle 2d --now {NOON + 3 * DAY}", "Removed 1 users"),
    ]:
        assert said in CliRunner().invoke(app, line, catch_exceptions=False).output
    with pytest.raises(um.StoreError, match="no store"):
        CliRunner().invoke(app, "copy-store odl.db new.db", catch_exceptions=False)
