"""A damaged model is refused, or else every use of it gives sound numbers or a clear error."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from affect_data import few_labels, people, person
from damage import NUMBERS, OTHERS, at, damaged, pick, places
from helpers import as_frame
from PIL import Image
from random_copies import random_copies_logs, random_copies_network
from random_effects import random_effects_logs, random_effects_network
from random_mixtures import random_clicks, random_mixture
from random_networks import random_network

import usermodel as um
from usermodel.affect import AffectModel
from usermodel.model.file.npz_file import read_npz, write_npz
from usermodel.recommend import Bandit, PreferenceTransfer, Recommender
from usermodel.recommend.gibbs_fit import forms, sample
from usermodel.recommend.ratings import Ratings
from usermodel.retrieval import Collection

pytestmark = pytest.mark.filterwarnings("ignore::usermodel.LogWarning")

SEEDS = int(os.environ.get("USERMODEL_TEST_SEEDS", 66))
STORED = Path(__file__).parent / "stored" / "format-1"


def attempt(*calls):
    """Each call gives numbers, which must be finite, or raises one of our errors."""
    for call in calls:
        with suppress(um.UserModelError):
            assert np.isfinite(np.asarray(call(), float)).all()


def write_yaml(data, path):
    path.write_text(
        yaml.dump(data, Dumper=yaml.SafeDumper, sort_keys=False, default_flow_style=None)
    )


def each_damaged(originals, path, use, seeds=SEEDS):
    """`originals` pairs a model's data with anything else that `use` needs."""
    loaded = 0
    for seed in range(seeds):
        original, *given = originals[seed % len(originals)]
        data, place = damaged(original, np.random.default_rng(seed))
        (write_npz if path.suffix == ".npz" else write_yaml)(data, path)
        try:
            with suppress(um.UserModelError):
                model = um.load(path)
                loaded += 1
                repr(model)
                use(model, *given)
                model.save(path)
        except Exception as error:
            error.add_note(f"seed {seed} damaged {place}")
            raise
    assert seeds / 20 < loaded < seeds


def use_network(network, log):
    def replayed(mode):
        frame = um.replay(network, log, mode, on_impossible="skip")
        return frame.drop(columns=[*log, "log_likelihood"], errors="ignore").select_dtypes(float)

    def tracked():
        tracker = um.Tracker(network)
        for event in log.drop(columns=["user", "session"], errors="ignore").to_dict("records")[:3]:
            belief = tracker.observe("ann", event)
        for decision in network.decisions:
            belief.decide(decision)
        return [chance for name in network.reported for chance in belief[name].values()]

    attempt(lambda: replayed("smooth"), lambda: replayed("path"), tracked)
    attempt(lambda: len(um.simulate(network, 1, 3)), lambda: len(um.check(network, log).problems))
    attempt(lambda: um.fit(network, log, iterations=1, restarts=1).training.events)


@cache
def with_every_key():
    """A fitted network that uses what the ready ones do not."""
    cues = {
        "speed": {"bins": 3, "calibrate": "user", "missing": "none"},
        "size": {"bins": [1, 2], "column": "speed"},
        "hour": {"derive": "hour"},
        "pause": {"derive": "gap", "bins": [5]},
        "clicks": {"kind": "poisson", "weight": 0.5},
        "level": {"kind": "gaussian", "range": [0, 9]},
        "text": {"kind": "words"},
    }
    variables = {
        "goal": {"role": "goal", "lasts": "session", "keep": "auto", "steps_on": ["action"]},
        "action": {"role": "action", "parents": "goal", "lasts": "user", "previous": "action"},
        **{name: {"role": "cue", "parents": "goal", **keys} for name, keys in cues.items()},
    }
    numbers = np.arange(8)
    log = pd.DataFrame({"user": numbers % 2, "time": numbers**2, "goal": [*"aabbabba"]})
    log = log.assign(action=[*"xyyxxyxy"], text=["red fox", "blue"] * 4)
    log = log.assign(speed=numbers / 2, clicks=numbers % 3, level=numbers % 5)
    return um.fit(um.Network.from_dict({"variables": variables}), log, iterations=2), log


@pytest.mark.parametrize("suffix", [".npz", ".yaml"])
def test_networks(suffix, tmp_path):
    networks = [um.load(STORED / "network.npz"), um.load("driver"), um.load("audience")]
    networks += [um.Network.from_dict(random_network(seed)) for seed in range(4)]
    originals = [(each.to_dict(suffix == ".npz"), um.simulate(each, 2, 4)) for each in networks]
    network, log = with_every_key()
    originals += [(network.to_dict(suffix == ".npz"), log.drop(columns="goal"))] * 4
    each_damaged(originals, tmp_path / f"network{suffix}", use_network)


@pytest.mark.parametrize("suffix", [".npz", ".yaml"])
def test_networks_with_effects_and_mixtures(suffix, tmp_path):
    problems = [(random_mixture(seed)[0], random_clicks(seed, 12)) for seed in range(2)]
    for seed in (1, 2, 3):
        data = random_effects_network(seed)
        problems.append((data, random_effects_logs(data, seed)[0]))
    originals = [
        (um.Network.from_dict(data).to_dict(suffix == ".npz"), as_frame(events))
        for data, events in problems
    ]
    each_damaged(originals, tmp_path / f"network{suffix}", use_network)


@pytest.mark.parametrize("suffix", [".npz", ".yaml"])
def test_networks_with_copies_waits_and_groups(suffix, tmp_path):
    originals = []
    for seed, approximate in enumerate((False, True, [["x"], ["wait", "skill"]])):
        data = random_copies_network(seed, wait=True)
        log = as_frame(random_copies_logs(data, seed, events=4)[0])
        if approximate:
            log["skill"] = [[each, "s1"] for each in log["skill"]]
        network = um.Network.from_dict(data | {"approximate": approximate})
        originals.append((network.to_dict(suffix == ".npz"), log))
    each_damaged(originals, tmp_path / f"network{suffix}", use_network)


@pytest.mark.parametrize("key", ["starts", "columns", "keys"])
@pytest.mark.parametrize("wrong", [-1, 10**6, 2**32, 2**62])
def test_no_offset_of_a_term_or_a_mixture_is_taken_on_trust(key, wrong):
    networks = [random_effects_network(1), random_mixture(0)[0]]
    tried = 0
    for data in (um.Network.from_dict(each).to_dict(arrays=True) for each in networks):
        for path in [path for path in places(data) if path[-1] == key][::4]:
            holder, sound = at(data, path[:-1]), at(data, path)
            for place in {0, sound.size // 2, sound.size - 1} if sound.size else ():
                holder[key], tried = sound.astype(np.int64), tried + 1
                holder[key].flat[place] = wrong
                with pytest.raises(um.NetworkError, match="damaged"):
                    um.Network.from_dict(data)
            holder[key] = sound
    assert tried


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("hour", {"states": ["never", *range(1, 24)]}),
        ("size", {"bins": [-1e308, 2]}),
        ("goal", {"counts": {"forgetting": [[0, 1e200, 1, 1]]}}),
    ],
)
def test_rare_damage_to_a_network(name, keys):
    network, log = with_every_key()
    data = network.to_dict()
    data["variables"][name] |= keys
    with suppress(um.NetworkError):
        use_network(um.Network.from_dict(data), log)


def use_affect_model(model, frame):
    attempt(
        lambda: model.predict_proba(frame),
        lambda: model.predict_proba(frame, "path", context="auto"),
        lambda: [*model.recognise(frame).values()],
        lambda: model.suggest(frame, 2),
        lambda: model.blend("mixed", {"age": 30}).predict_proba(frame, context="mixed"),
    )


def test_affect_models(tmp_path):
    ages = {"p0": {"age": 20}, "p1": {"age": 50}}
    model = AffectModel().fit(people(2, rows=60, effects=(1, 2)), ages)
    frame = few_labels(person(9, rows=30, effects=(1, 2)), 10)
    original = model.adapt(frame).to_dict(arrays=True)
    each_damaged([(original, frame)], tmp_path / "affect.npz", use_affect_model)


def test_a_context_with_a_new_value_of_a_cue_can_be_blended():
    known = people(2, rows=60).assign(place=["home", "work"] * 60)
    new = few_labels(person(9, rows=60)).assign(place=["home", "train"] * 30)
    model = AffectModel().fit(known, {"p0": {"age": 20}}).adapt(new, descriptors={"age": 40})
    blended = model.blend("mixed", {"age": 30})
    assert blended.predict_proba(known, context="mixed").sum() == pytest.approx(120)


ROWS = np.random.default_rng(0).integers(1, [7, 6, 3, 6], (60, 4))
RATINGS = pd.DataFrame(ROWS, columns=["user", "item", "place", "rating"])
NEW = pd.DataFrame({"user": [1, 99], "item": [99, 1], "place": [1, 9], "rating": 1})


@cache
def recommender(method, uses=False):
    return Recommender(method).fit(RATINGS.assign(rating=1) if uses else RATINGS).adapt(NEW)


def use_recommender(model):
    attempt(
        lambda: model.predict(pd.concat([RATINGS, NEW])),
        lambda: [score for _, score in model.top(1, {"place": {1: 0.5, 2: 0.5}}, seen=True)],
        lambda: [score for _, score in model.top_for_group([2, 99])],
        lambda: model.adapt(NEW + np.array([5, 5, 0, 0])).predict(NEW),
    )


def test_bandits_and_preferences(tmp_path):
    (bandit := Bandit(["a", 2])).update("a", 0.5)
    settings, path = RATINGS[:9].astype({"place": str}), tmp_path / "model.npz"
    for model, use in (
        (bandit, lambda m: attempt(lambda: m.update(m.choose(), 1) or m.draw().probability)),
        (
            PreferenceTransfer().fit(settings, settings),
            lambda m: attempt(lambda: len(m.predict(settings))),
        ),
    ):
        model.save(path)
        each_damaged([(read_npz(path),)], path, use)


def test_recommenders(tmp_path):
    path, originals = tmp_path / "recommender.npz", []
    methods = (
        "auto",
        "tensor",
        "fm",
        "split_joint",
        "postfilter_filter",
        "prefilter_exact",
        "neighbours",
    )
    for model in [*map(recommender, methods), recommender("auto", uses=True)]:
        model.save(path)
        originals.append((read_npz(path),))
    each_damaged(originals, path, use_recommender, 2 * SEEDS)


@pytest.fixture(scope="module")
def collection(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("images"), np.random.default_rng(0)
    for number in range(6):
        pixels = random.integers(40 * number + 9, size=(8, 8, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(folder / f"{number}.png")
    (folder / "notes.txt").touch()
    return Collection.from_folder(folder, {"0.png": "cat", "1.png": "dog"})


def use_collection(collection):
    def searched():
        search = collection.search("cat", example=0)
        search.pick(search.display(2)[:1])
        collection.mark_objects(search, 5, [(0, 0, 0.5, 0.5)])
        return search.probabilities

    def gathered():
        gathering = collection.gather([0], "dog")
        gathering.mark([1], [2])
        return gathering.display(2)

    attempt(searched, gathered, lambda: collection.image(len(collection) - 1).size)


def test_collections(collection, tmp_path):
    collection.save(path := tmp_path / "collection.npz")
    each_damaged([(read_npz(path),)], path, use_collection, 2 * SEEDS)


@pytest.mark.parametrize("name", ["network.yaml", "network.npz", "recommender.npz"])
def test_damaged_bytes(name, tmp_path):
    whole, refused = (STORED / name).read_bytes(), 0
    for seed in range(SEEDS // 2):
        random, content = np.random.default_rng(seed), bytearray(whole)
        # An archive's own records are at its two ends, and have no checksum.
        place = pick(random, [random.integers(-400, 200), random.integers(len(whole))])
        content[place] ^= 1 << random.integers(8)
        (tmp_path / name).write_bytes(content if seed % 5 else content[:place])
        try:
            um.load(tmp_path / name)
        except um.UserModelError:
            refused += 1
    assert refused


def test_a_damaged_header_cannot_slip_past_the_checksum(tmp_path):
    write_npz({"table": np.full(10_000, 0.3)}, path := tmp_path / "model.npz")
    path.write_bytes(path.read_bytes().replace(b"'<f8'", b"'<f4'"))
    with pytest.raises(um.NetworkError, match="damaged"):
        read_npz(path)


ARGUMENTS = [*NUMBERS, *OTHERS, 10**30, [0, -1], [2**63], {"place": [1]}, {"place": {1: np.nan}}]


@pytest.mark.parametrize("method", ["auto", "split_joint"])
def test_any_argument_to_a_recommender(method):
    model = recommender(method)
    for value in ARGUMENTS:
        attempt(
            lambda value=value: len(model.top(value)),
            lambda value=value: len(model.top(1, value)),
            lambda value=value: len(model.top(1, {"place": value})),
            lambda value=value: len(model.top(1, n=value)),
            lambda value=value: len(model.top_for_group(value)),
            lambda value=value: [s for _, s in model.top_for_group({1: value, 2: value})],
            lambda value=value: model.predict(
                pd.DataFrame({"user": [value], "item": [1]}, dtype=object)
            ),
        )


@pytest.mark.parametrize("method", ["auto", "tensor", "split_joint", "neighbours"])
@pytest.mark.parametrize("unit", [1e-320, 1e-150, 1e29])
def test_ratings_of_any_size_that_fits_are_saved_and_opened(method, unit, tmp_path):
    model = Recommender(method, seed=2**40).fit(RATINGS.assign(rating=unit * RATINGS["rating"]))
    model.save(tmp_path / "model.npz")
    found = um.load(tmp_path / "model.npz").predict(RATINGS)
    assert np.isfinite(found).all() and list(found) == list(model.predict(RATINGS))


def test_a_rating_past_the_limit_is_named():
    with pytest.raises(um.LogError, match="beyond"):
        Recommender().fit(RATINGS.assign(rating=1e200))


@pytest.mark.parametrize("codes", [[[0, 2]], [[-1, 0]], [[0]], [[0, 0], [0, 0]]])
def test_no_unchecked_code_reaches_the_sampler(codes):
    ratings = Ratings(np.array(codes, np.int32), np.ones(1))
    with pytest.raises(um.UserModelError):
        sample(forms(2)["auto"], ratings, [2, 2], 0)


def test_any_argument_to_a_search(collection):
    for value in ARGUMENTS:
        attempt(
            lambda value=value: collection.search(value).probabilities,
            lambda value=value: collection.search(example=value).probabilities,
            lambda value=value: collection.search(threshold=value).probabilities,
            lambda value=value: collection.search(seed=value).display(2),
            lambda value=value: collection.search().display(value),
            lambda value=value: collection.search().accept(value) or 0,
            lambda value=value: collection.gather(value).display(),
            lambda value=value: collection.gather(earlier=value).display(),
            lambda value=value: collection.gather([0]).display(value),
            lambda value=value: collection.image(value).size,
            lambda value=value: collection.image(0, value).size,
        )
