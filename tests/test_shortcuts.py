"""Each quick way gives what the general way does, or what the oracle does."""

import gc
import json
import random
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest
from helpers import as_frame
from oracle import Unrolled
from random_networks import random_logs, random_network

import usermodel as um
from usermodel.engine.compiler import programs
from usermodel.engine.online import runner, stream
from usermodel.events.columns import dates
from usermodel.tracking import usual, usual_batch


def general_tracker(network, monkeypatch, store=None):
    with monkeypatch.context() as patch:
        patch.setattr(usual, "suits", lambda *_: False)
        return um.Tracker(network, store)


def stream_of(written, seed):
    """Many users' events, of which most are usual. Some are late, repeated or in other sessions."""
    draw, rows = random.Random(seed), []
    for log in random_logs(written, seed, users=12, events=8, possible=False):
        odd = draw.random() < 0.4
        for event in log:
            row = {
                k: v for k, v in event.items() if k[0] not in "v" or (odd and draw.random() < 0.2)
            }
            row = {k: v for k, v in row.items() if v is not None and (odd or type(v) is not dict)}
            row["time"] = 1.7e9 + row["time"] - odd * draw.choice([0, 0, 0, 30])
            row |= {"user": f"u{row['user']}", "a": row.get("a", "s0")}
            if not odd or seed % 2:
                del row["session"]
            if seed % 3 == 0:
                row["id"] = draw.randrange(10 if odd else 10**9)
            rows.append(row)
    return sorted(rows, key=lambda row: row["time"] // 40)


def outcome(call, *given, **options):
    try:
        found = call(*given, **options)
    except um.LogError as error:
        return str(error).rpartition("were kept): ")[2]
    return [(each, each.surprise) for each in (found if isinstance(found, list) else [found])]


def assert_same_users(found, expected):
    assert sorted(found.users()) == sorted(expected.users())
    for user in expected.users():
        assert json.dumps(found.export(user)) == json.dumps(expected.export(user))


@pytest.mark.parametrize("seed", range(24))
def test_usual_events_leave_the_same_records(seed, monkeypatch):
    network = um.Network.from_dict(written := random_network(seed))
    quick, general = um.Tracker(network), general_tracker(network, monkeypatch)
    for row in stream_of(written, seed):
        user, when = row.pop("user"), {"time": row.pop("time"), "session": row.pop("session", None)}
        assert outcome(quick.observe, user, row, **when) == outcome(
            general.observe, user, row, **when
        )
    assert_same_users(quick, general)


@pytest.mark.parametrize("seed", range(36))
def test_a_batch_equals_its_events_in_turn(seed, monkeypatch, tmp_path):
    monkeypatch.setattr(usual_batch, "_FEWEST", 2)
    network = um.Network.from_dict(written := random_network(seed))
    stores = [tmp_path / name if seed % 4 == 0 else None for name in "ab"]
    rows = stream_of(written, seed)
    with (
        um.Tracker(network, stores[0]) as quick,
        general_tracker(network, monkeypatch, stores[1]) as general,
    ):
        for batch in (rows[:30], rows[30:]):
            assert outcome(quick.observe_many, batch) == outcome(general.observe_many, batch)
        assert_same_users(quick, general)
    assert gc.isenabled()


def test_a_usual_batch_takes_no_single_step(monkeypatch):
    tracker = um.Tracker(um.load("assistant"))
    monkeypatch.setattr(stream.Stream, "step", None)
    rows = [{"user": n % 9, "action": "preview", "dwell": n + 0.5} for n in range(50)]
    assert [belief.best() for belief in tracker.observe_many(rows)[-9:]] == ["print"] * 9


def test_a_users_bytes_do_not_depend_on_who_came_before():
    network = um.load("assistant")
    alone, among = um.Tracker(network), um.Tracker(network)
    for turn, event in enumerate([{"action": "menu"}, {"action": "type", "goal": "write"}] * 2):
        for other in ({"action": "preview"}, {"dwell": 9, "mood": "stuck"}):
            among.observe("bob", other)
        for tracker in (alone, among):
            tracker.observe("ann", event, time=1.7e9 + turn)
        assert among.export("ann") == alone.export("ann")


def sensors(seed):
    """Four chains, each at the pace of its own cue. The first two are coupled."""
    draw, variables = np.random.default_rng(seed), {}
    for number in range(4):
        name, parents = f"v{number}", ["v0"] * (number == 1)
        shape = [2] * len(parents)
        variables[name] = {"role": "context", "states": ["s0", "s1"], "parents": parents}
        variables[name] |= {"lasts": "user" if number < 3 else "session", "previous": [name]}
        variables[name] |= {"steps_on": [f"c{number}"], "keep": [1, 0.8][(seed + number) % 2]}
        variables[name] |= {"half_life": 30} if (seed + number) % 3 == 0 else {}
        variables[name]["table"] = draw.dirichlet([1, 1], shape).tolist()
        variables[name]["transition"] = draw.dirichlet([1, 1], [2, *shape]).tolist()
        variables[f"c{number}"] = {"role": "cue", "states": ["s0", "s1"], "parents": [name]}
        variables[f"c{number}"]["table"] = draw.dirichlet([1, 1], 2).tolist()
    return {"variables": variables}


def gappy_events(written, seed, count, hidden_share):
    draw = random.Random(seed)
    return [
        {"user": "ann", "session": turn // 4, "time": 1.7e9 + 7 * turn}
        | {
            name: draw.choice(keys["states"])
            for name, keys in written["variables"].items()
            if draw.random() < (hidden_share if name[0] == "v" else 0.5) or name == "z"
        }
        for turn in range(count)
    ]


def assert_exact(written, events, names):
    network, oracle = um.Network.from_dict(written), Unrolled(written, events)
    for mode in ("filter", "smooth"):
        found = um.replay(network, as_frame(events), mode, targets=names)
        np.testing.assert_allclose(found["log_likelihood"], oracle.log_likelihoods(), atol=1e-9)
        for name in names:
            expected = oracle.beliefs(name, mode == "smooth")
            np.testing.assert_allclose(found.filter(like=f"{name}:"), expected, atol=1e-9)
    tracker = um.Tracker(network)
    beliefs = [tracker.observe("ann", event) for event in events]
    for name in names:
        found = [belief.array(name) for belief in beliefs]
        np.testing.assert_allclose(found, oracle.beliefs(name, False), atol=1e-9)
    return tracker


ALWAYS = {"z": {"role": "cue", "states": ["s0"], "table": [1]}}


@pytest.mark.parametrize("seed", range(6))
def test_many_paces_share_a_program_and_stay_exact(seed):
    written = {"variables": sensors(seed)["variables"] | ALWAYS}
    tracker = assert_exact(written, gappy_events(written, seed, 7, 0), ["v0", "v1", "v2", "v3"])
    assert len(tracker._live.form.plan.blended) == 4


def layered(seed):
    """A lasting cause of six variables that are each seen now and then."""
    draw = np.random.default_rng(seed)
    variables = {"v": {"role": "goal", "states": ["s0", "s1"], "lasts": "user", "keep": 0.9}}
    variables["v"]["table"] = [0.3, 0.7]
    for number in range(6):
        parents = [str(each) for each in draw.permutation(list(variables))[:2]]
        variables[f"m{number}"] = {"role": "context", "states": ["s0", "s1"], "parents": parents}
        variables[f"m{number}"]["table"] = draw.dirichlet([1, 1], [2] * len(parents)).tolist()
    return {"variables": variables | ALWAYS}


@pytest.mark.parametrize("seed", range(6))
def test_rare_patterns_share_a_general_program(seed, monkeypatch):
    monkeypatch.setattr(stream, "_FEW_KEYS", 1)
    written = layered(seed)
    assert_exact(written, gappy_events(written, seed, 6, 0), list(written["variables"]))


def test_programs_are_bounded_and_planned_again(monkeypatch):
    written, most = layered(0), 600
    for module in (programs, runner):
        monkeypatch.setattr(module, "MOST_OPERATIONS", most)
    monkeypatch.setattr(stream, "_WORTH_PLANNING", 0)
    events, network = gappy_events(written, 0, 150, 0.3), um.Network.from_dict(written)
    tracker = um.Tracker(network)
    found = [tracker.observe("ann", event)["v"]["s0"] for event in events]
    kept = [graph.operations for graph in programs.step_graph._graphs.values()]
    assert sum(kept) <= 1.25 * most + 2 * max(kept)
    np.testing.assert_allclose(found, um.replay(network, as_frame(events))["v:s0"], atol=1e-9)


FORMS = ["%d.%m.%Y %H:%M:%S", "%m/%d/%y %I:%M %p", "%d/%b/%Y:%H:%M:%S +0130", "%d/%m/%y:%H:%M"]
FORMS += ["%a %b %d %H:%M:%S UTC %Y", "%Y-%m-%dT%H:%M:%S.%f+02:00", "%d %b %Y", "%d/%m/%Y %H:%M"]


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string()])
def test_times_read_by_the_hour_equal_those_read_singly(kind, monkeypatch):
    draw, texts = random.Random(0), [None, "", ":", "1:2", " 1:23", "1.2.2024 10:61", "é 10:20:60"]
    for _ in range(600):
        moment = datetime(2024, 1, 1) + timedelta(seconds=draw.uniform(0, 9e5))
        text = moment.strftime(draw.choice(FORMS))
        texts.append(
            text.replace(" 0", draw.choice([" ", " 0"])) + draw.choice(["", "", "", "7", ":"])
        )
    array = pa.array(["sliced off", *texts], kind)[1:]
    found = dates.WrittenTimes(array)
    monkeypatch.setattr(dates, "_whole_hours", lambda texts: (texts, 0))
    expected = dates.WrittenTimes(array)
    assert np.isfinite(expected.readings["day-first"]).sum() > 300
    for order in dates.ORDERS:
        np.testing.assert_allclose(found.readings[order], expected.readings[order], 0, 1e-6)
    np.testing.assert_array_equal(found.offsets(), expected.offsets())
