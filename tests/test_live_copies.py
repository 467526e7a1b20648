"""Copies and waits in the tracker, on random networks, against the oracle and replay."""

import json
import os
import random
from copy import deepcopy

import numpy as np
import pytest
from helpers import as_frame
from oracle import Unrolled, marginal
from oracle_live import Held, copy_at
from random_copies import KEYS, random_copies_logs, random_copies_network
from test_tracker import assert_same, route  # noqa: F401

import usermodel as um

SEEDS = range(int(os.environ.get("USERMODEL_TEST_SEEDS", 12)))
pytestmark = pytest.mark.filterwarnings("ignore::usermodel.LogWarning")


def modelled(written):
    variables = written["variables"].items()
    return [name for name, keys in variables if "states" in keys and keys["role"] != "input"]


def copied(written):
    return {name: keys["per"] for name, keys in written["variables"].items() if "per" in keys}


def problem(seed, **keys):
    written = random_copies_network(seed, copies=seed % 6 != 5, wait=seed % 6 == 5 or None)
    (events,) = random_copies_logs(written, seed, **keys)
    return written, um.Network.from_dict(written), events


def close(found, expected):
    found = list(found.values()) if isinstance(found, dict) else found
    np.testing.assert_allclose(found, expected, atol=1e-9)


def store_for(seed, tmp_path):
    return tmp_path / "beliefs.db" if seed % 2 else None


@pytest.mark.parametrize("seed", SEEDS)
def test_beliefs_and_hindsight_equal_the_oracle(seed, tmp_path):
    written, network, events = problem(seed, events=8, possible=False)
    tracker, kept, beliefs = um.Tracker(network, store_for(seed, tmp_path), history=9), [], []
    for event in events:
        if marginal(Unrolled(written, [*kept, event]).upto(None)) == -np.inf:
            with pytest.raises(um.ImpossibleEventError):
                tracker.observe("ann", event)
            continue
        supposed = tracker.suppose("ann", event, session=event.get("session", ""))
        beliefs.append((supposed, tracker.observe("ann", event), tracker.belief("ann")))
        kept.append(event)
    oracle = Unrolled(written, kept)
    for now, (alike, expected) in enumerate(zip(beliefs, oracle.log_likelihoods(), strict=True)):
        for belief in (*alike, tracker.hindsight("ann", now)):
            assert belief.log_likelihood == pytest.approx(expected, abs=1e-8, rel=1e-12)
        for name in modelled(written):
            filtered = oracle.posterior([(now, name)], now + 1)
            for belief in alike:
                close(belief[name], filtered)
            if now % 3 == seed % 3:
                close(tracker.hindsight("ann", now)[name], oracle.posterior([(now, name)]))
    assert json.loads(json.dumps(tracker.export("ann"))).get("events", 0) == len(kept)
    tracker.close()


@pytest.mark.parametrize("seed", SEEDS)
def test_every_copy_equals_the_oracle_even_in_an_older_belief(seed, tmp_path):
    written, network, events = problem(seed)
    with um.Tracker(network, store_for(seed, tmp_path)) as tracker:
        half, asked = len(events) // 2 + 1, []
        first = tracker.observe_many([("ann", event) for event in events[:half]])[half // 2]
        asked.append((first, events[: half // 2 + 1], None))
        at = events[half - 1]["time"] + 11
        asked.append((tracker.belief("ann", at=at), events[:half], at))
        for count, event in enumerate(events[half:], half + 1):
            supposed = tracker.suppose("ann", event, session=event.get("session", ""))
            asked += [(supposed, events[:count], None)] * (count == half + 1)
            tracker.observe("ann", event)
        asked.append((tracker.belief("ann"), events, None))
        for belief, before, at in asked:
            for name, key in copied(written).items():
                found = belief.per(name)
                if written["variables"][name]["lasts"] == "user":
                    new = {event[key] for event in before} - {None, *KEYS[key]}
                    assert list(found) == KEYS[key] + sorted(new)
                for value, chances in found.items():
                    close(chances, copy_at(written, before, name, value, at))
                if value := before[-1][key]:
                    close(belief[name], list(found[value].values()))


@pytest.mark.parametrize("seed", SEEDS)
def test_silence_equals_the_oracle(seed):
    written = random_copies_network(seed, copies=seed % 2, wait=True)
    written.pop("session_gap", None)
    written["variables"]["wait"]["weight"] = 0.5 if seed % 4 == 3 else 1
    (events,) = random_copies_logs(written, seed, events=4)
    tracker, last = um.Tracker(um.Network.from_dict(written)), len(events) - 1
    tracker.observe_many([("ann", event) for event in events])
    for seconds in (0.5, 9, 1000):
        probe = {key: events[-1].get(key) for key in (*KEYS, "session")}
        probe |= {"time": events[-1]["time"] + seconds, "held": True, "silent": True}
        oracle, belief = Held(written, [*events, probe]), tracker.belief("ann", at=probe["time"])
        if marginal(oracle.upto(None)) == -np.inf:
            with pytest.raises(um.ImpossibleEventError, match="wait"):
                belief["wait"]
            continue
        for name in modelled(written):
            keys = written["variables"][name]
            if keys.get("per") is None or probe[keys["per"]]:
                close(belief[name], oracle.posterior([(last + ("lasts" in keys), name)]))


def with_lists(written, events, seed):
    """A network whose strands are tied together, and events that name several copies."""
    draw, variables = np.random.default_rng(seed), written["variables"]
    strands = sorted(name for name, keys in variables.items() if "lasts" in keys)[:3]
    sizes = [len(variables[name]["states"]) for name in strands]
    table = draw.dirichlet([1, 1], sizes).tolist()
    variables["tie"] = {"role": "cue", "states": ["s0", "s1"], "parents": strands, "table": table}
    variables["before"] = {"role": "input", "derive": {"lag": 1, "of": "tie"}}
    for event in events:
        event["tie"] = f"s{draw.integers(2)}"
        for key in (key for key in sorted(set(copied(written).values())) if draw.random() < 0.5):
            names = draw.choice([*KEYS[key], "new"], draw.integers(4))
            event[key] = json.dumps(names.tolist())
    return um.Network.from_dict(written | {"approximate": True})


@pytest.mark.parametrize("lists", [False, True])
@pytest.mark.parametrize("seed", SEEDS)
def test_it_equals_replay_across_restarts_and_from_a_log(seed, lists, tmp_path):
    written = random_copies_network(seed + 50)
    logs = random_copies_logs(written, seed + 50, users=2, events=9)
    events = sorted((event for log in logs for event in log), key=lambda event: event["time"])
    network = with_lists(written, events, seed) if lists else um.Network.from_dict(written)
    names, log = modelled(written), as_frame(events)
    stepped = any(each.steps_on for each in network.variables.values())
    action = None if stepped else next(name for name in names if name[0] == "a")
    expected = um.replay(network, log, targets=names, predict=action, on_impossible="skip")
    cut, started = len(events) // 2, um.Tracker(network, history=2 * (seed % 4 == 1))
    started.start_from(log[: cut - 2], on_impossible="skip")
    started.start_from(log[cut - 2 : cut], on_impossible="skip", on_overlap="keep")
    for turn, (event, (_, row)) in enumerate(zip(events, expected.iterrows(), strict=True)):
        user, given = event["user"], {key: event[key] for key in KEYS}
        with um.Tracker(network, tmp_path / "beliefs.db", history=9) as restarted:
            for tracker in (
                () if row["event:skipped"] else [restarted, started][: 1 + (turn >= cut)]
            ):
                if action:
                    asked = {"at": event["time"], "session": event.get("session", "")}
                    found = tracker.predict(user, action, given=given, **asked)
                    close(found, row.filter(like=f"predicted:{action}:").astype(float))
                assert_same(tracker.observe(user, event), row[~row.index.str.match("pred")], names)
            for user in restarted.users() if turn == cut - 1 else ():
                ours, theirs = started.belief(user), restarted.belief(user)
                assert ours.log_likelihood == pytest.approx(theirs.log_likelihood, abs=1e-8)
                for name in names:
                    close(ours[name], theirs.array(name))
                for name in copied(written):
                    assert list(ours.per(name)) == list(theirs.per(name))
                    for value, chances in theirs.per(name).items():
                        close(ours.per(name, value)[value], list(chances.values()))
    hidden = [name for name in names if name[0] == "v"]
    smoothed = um.replay(network, log, "smooth", targets=hidden, on_impossible="skip")
    with um.Tracker(network, tmp_path / "beliefs.db", history=9) as tracker:
        own = smoothed[(smoothed["user"] == user) & ~smoothed["event:skipped"]]
        for now in range(0, len(own), 3):
            assert_same(tracker.hindsight(user, now), own.iloc[now], hidden)


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_any_run_of_calls_leaves_both_stores_alike(seed, tmp_path):
    written, draw = random_copies_network(seed + 200), random.Random(seed)
    (events,) = random_copies_logs(written, seed, events=40, possible=False)
    other = deepcopy(written) | {"approximate": True}
    other["variables"]["unused"] = {"role": "input", "states": ["on"]}
    networks = [with_lists(deepcopy(written), events, seed), um.Network.from_dict(other)]
    trackers = [um.Tracker(networks[0], store, history=4) for store in (None, tmp_path / "b.db")]
    hidden = [name for name in modelled(written) if name[0] == "v"]

    def answers(tracker, user, session, at):
        belief = tracker.belief(user, session=session, at=at)
        found = [belief[name] for name in modelled(written)]
        found += [each for name in copied(written) for each in belief.per(name).values()]
        found.append(tracker.predict(user, hidden[0], given={"skill": "s1"}, at=at))
        if user in tracker:
            found.append(tracker.hindsight(user)[hidden[0]])
            tracker.why(user, hidden[-1])
        close([sum(each.values()) for each in found], 1)
        rounded = [{state: round(p, 9) for state, p in each.items()} for each in found]
        return rounded, json.dumps(tracker.export(user), allow_nan=False, sort_keys=True)

    for event in events:
        user, another = draw.sample("ab", 2)
        when = {"time": event["time"] - draw.choice([0, 0, 0, 5, 300])}
        fact = {draw.choice(hidden): "s0", "skill": draw.choice([None, "s1", "new"])}
        name, *given = draw.choices(
            [
                ("observe", user, event | when),
                ("tell", user, fact | when | {"session": draw.choice([None, 0, 1])}),
                ("rename", user, another),
                ("swap", draw.choice(networks)),
            ],
            [10, 4, 1.5, 1.5],
        )[0]
        asked, outcomes = (draw.choice([None, 0]), draw.choice([None, event["time"] + 9])), []
        for tracker in trackers:
            try:
                getattr(tracker, name)(*given)
                outcomes.append(answers(tracker, user, *asked))
            except um.LogError as error:
                assert "probability zero" in str(error) or "beside it" in str(error)
                outcomes.append(str(error))
        assert outcomes[0] == outcomes[1]
    trackers[1].close()
