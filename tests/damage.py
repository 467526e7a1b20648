"""Seeded damage to the data of a saved model."""

import copy

import numpy as np

NUMBERS = [0, -1, 1, 2, 7, 0.5, 1e-320, 1e-200, 1e200, -1e308, 3e38, 2**31, 2**63]
NUMBERS += [np.nan, np.inf]
OTHERS = [None, True, "", "auto", "*", "\0", "\ud800", [], {}, [[]], [None], {"*": 1}, ["a", "a"]]
DTYPES = "bool int8 uint8 int32 int64 uint64 float16 float32 float64 >f8 >i4 complex128 U3 S3 m8[s]"


def pick(random, choices):
    return copy.deepcopy(choices[random.integers(len(choices))])


def places(data, path=()):
    """The path to every value. Of a long list, only the ends."""
    if isinstance(data, dict | list):
        keys = list(data) if isinstance(data, dict) else list(range(len(data)))
        for key in keys if isinstance(data, dict) or len(keys) < 8 else [0, -1]:
            yield (*path, key)
            yield from places(data[key], (*path, key))


def at(data, path):
    for key in path:
        data = data[key]
    return data


def damaged_array(array, random):
    array = np.array(array, ndmin=1)
    cell = random.integers(max(array.size, 1))
    with np.errstate(all="ignore"):
        number = np.array(float(pick(random, NUMBERS))).astype(array.dtype)
        changes = [
            lambda: np.where(np.arange(array.size).reshape(array.shape) == cell, number, array),
            lambda: np.full_like(array, number),
            lambda: array.astype(pick(random, DTYPES.split())),
            lambda: pick(random, [array[1:], array[:0], array[..., :-1], array[..., :0]]),
            lambda: pick(random, [array.T, array[None], array[..., None], array.ravel()]),
            lambda: pick(random, [array[::-1], np.repeat(array, 2, 0), np.repeat(array, 2, -1)]),
            lambda: pick(random, [np.asfortranarray(array), array.tolist(), np.array(number)]),
        ]
        return changes[random.choice(len(changes), p=[0.3, 0.2, *[0.1] * 5])]()


def damaged(data, random):
    """A copy with one value changed, removed, or taken from elsewhere, and its path."""
    data = copy.deepcopy(data)
    every = list(places(data))
    arrays = [path for path in every if isinstance(at(data, path), np.ndarray)]
    path = pick(random, arrays if arrays and random.random() < 0.4 else every)
    holder, key, old = at(data, path[:-1]), path[-1], at(data, path)
    way = random.random()
    if way < 0.12:
        del holder[key]
    elif way < 0.24 and isinstance(holder, dict):
        *_, borrowed = other = pick(random, [each for each in every if len(each) == len(path)])
        holder[str(borrowed)] = copy.deepcopy(at(data, other))
    elif way < 0.35:
        alike = [other for other in every if type(at(data, other)) is type(old)]
        holder[key] = copy.deepcopy(at(data, pick(random, alike)))
    elif way < 0.5:
        holder[key] = pick(random, OTHERS + NUMBERS)
    elif isinstance(old, np.ndarray):
        holder[key] = damaged_array(old, random)
    elif isinstance(old, list):
        holder[key] = pick(random, [old[1:], old[:-1], old[::-1], old + old[:1]])
    elif isinstance(old, dict) and old:
        old[pick(random, [*map(str, at(data, path[:-1])), "other"])] = old.pop(pick(random, [*old]))
    else:
        holder[key] = pick(random, OTHERS if isinstance(old, str) else NUMBERS)
    return data, path
