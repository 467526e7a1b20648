"""Seeded mixtures with counts and shares that no fit made, and logs for them."""

import numpy as np
from scipy.sparse import csr_array

ITEMS = [f"i{number}" for number in range(12)]
LEVELS = {"last": ["start", *ITEMS], "lately": ITEMS, "shelf": ["i3", "top", "i1"]}
TERMS = [{way: name} for way in ("same", "near", "two_steps") for name in LEVELS] + [*LEVELS]


def sparse(counts):
    rows = csr_array(counts)
    return {"starts": rows.indptr, "columns": rows.indices, "values": rows.data}


def random_mixture(seed):
    """A network, and its counts of pairs as dense arrays."""
    random = np.random.default_rng(seed)
    terms = [TERMS[at] for at in random.permutation(len(TERMS))[: random.integers(1, 7)]]
    gates = [gate for gate in ("shelf", "again") if random.random() < 0.5]
    counts = {":overall": random.integers(4, size=(1, len(ITEMS))).astype(float)}
    for name, levels in LEVELS.items():
        shape, scales = (len(levels), len(ITEMS)), random.choice([0, 1, 8, 40], (len(levels), 1))
        counts[name] = random.random(shape) * (random.random(shape) < 0.3) * scales
    contexts = 4 * (4 if "shelf" in gates else 1) * (3 if "again" in gates else 1)
    variables = {
        "last": {"role": "input", "derive": {"lag": 1, "of": "item"}, "missing": "start"},
        "lately": {"role": "input", "derive": {"recent": "item", "keep": 0.7}},
        "again": {"role": "input", "derive": {"repeats": "item"}, "bins": [1], "states": [*"ny"]},
        "shelf": {"role": "input", "states": LEVELS["shelf"]},
        "item": {"role": "action", "states": ITEMS, "mixture": terms, "gates": gates}
        | {"pairs": {name: sparse(each) for name, each in counts.items()}}
        | {"shares": random.dirichlet(np.ones(len(terms) + 1), contexts)},
    }
    return {"variables": variables}, counts


def random_clicks(seed, count=30):
    random = np.random.default_rng(seed)
    return [
        {"user": "ann", "session": int(random.integers(3)), "time": float(time)}
        | {"item": random.choice([*ITEMS, *ITEMS[:3] * 3, None])}
        | {"shelf": random.choice([*LEVELS["shelf"], "new", None])}
        for time in range(count)
    ]
