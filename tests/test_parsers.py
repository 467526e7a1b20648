"""Whatever a model's file holds, it loads or raises UserModelError."""

import contextlib
import copy
from pathlib import Path

import numpy as np
import pytest

import usermodel as um
from usermodel.loading import ready_networks
from usermodel.model.file.npz_file import read_npz, write_npz

STORED = Path(__file__).parent / "stored" / "format-1"
ODD = [None, True, -1, 0, 2.5, 1e400, 10**30, "", "x", "auto", "5 m", "1e999h", [], [[]], {}]
ODD += [["a", "a"], {"a": 1}, [1, [2]], np.zeros(0), np.ones((2, 2)), np.array(["a"])]


def spoilt(data, random):
    """A copy with one value, at any depth, replaced or removed."""
    data = holder = copy.deepcopy(data)
    while True:
        keys = list(holder) if isinstance(holder, dict) else range(len(holder))
        key = keys[random.integers(len(keys))]
        if not isinstance(holder[key], dict | list) or not holder[key] or random.random() < 0.15:
            break
        holder = holder[key]
    holder[key] = ODD[random.integers(len(ODD))]
    if random.random() < 0.1:
        del holder[key]
    return data


@pytest.mark.parametrize("name", ["network", "affect", "recommender", "collection"])
def test_odd_values_in_saved_models(name, tmp_path):
    data, random, refused = read_npz(STORED / f"{name}.npz"), np.random.default_rng(0), 0
    for _ in range(200):
        write_npz(spoilt(data, random), tmp_path / "model.npz")
        try:
            um.load(tmp_path / "model.npz")
        except um.UserModelError:
            refused += 1
    assert refused > 50


@pytest.mark.parametrize(
    "source", [*ready_networks().values(), STORED / "network.npz"], ids=lambda p: p.name
)
def test_damaged_bytes(source, tmp_path):
    content, random, path = source.read_bytes(), np.random.default_rng(0), tmp_path / source.name
    for _ in range(60):
        start = random.integers(len(content))
        added = random.choice(list(b"[]{}:,-&*!'\"\n\t 09e.\xff"), random.integers(3)).tolist()
        path.write_bytes(content[:start] + bytes(added) + content[start + random.integers(6) :])
        with contextlib.suppress(um.UserModelError):
            assert isinstance(um.load(path), um.Network)


def test_durations():
    random, mood = np.random.default_rng(0), {"role": "affect", "states": 2, "lasts": "user"}
    for _ in range(300):
        text = "".join(random.choice([*"0159.-e smhdw²", "inf", "nan", "min"], random.integers(6)))
        with contextlib.suppress(um.UserModelError):
            network = um.Network.from_dict({"variables": {"mood": mood | {"half_life": text}}})
            assert network["mood"].half_life > 0
