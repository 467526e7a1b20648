"""Each kernel against the NumPy twin and `einsum`, with guard bytes around every buffer."""

import os
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numba
import numpy as np
import pytest
from helpers import as_frame
from random_effects import random_effects_logs, random_effects_network
from random_mixtures import random_clicks, random_mixture
from random_networks import random_logs, random_network
from scipy.special import logsumexp

import usermodel as um
from usermodel.engine import reference
from usermodel.engine.compiler import loops, lowering
from usermodel.engine.compiler.graph import Graph, Pick, stored, view
from usermodel.engine.compiler.lowering import Program, needed
from usermodel.engine.kernels import instructions as code
from usermodel.engine.kernels import tiles
from usermodel.engine.kernels.instructions import LOG_SUM_EXP, MAX_SUM, SUM_PRODUCT
from usermodel.engine.kernels.interpreter import interpreter
from usermodel.engine.kernels.memory import call
from usermodel.engine.kernels.vector import WIDE, WIDTH
from usermodel.engine.online.belief_format import BeliefFormat
from usermodel.engine.runtime import workspace
from usermodel.engine.runtime.workspace import Workspace
from usermodel.model.elimination import Axis, in_memory_order, volume
from usermodel.model.structure import Structure

GUARD, MARGIN = np.frombuffer(b"\xa5\x5a\xa5\x5a\xa5\x5a\xf9\x7f")[0], 64  # a NaN, which spreads
SEMIRINGS = [SUM_PRODUCT, LOG_SUM_EXP, MAX_SUM]


@numba.njit
def interpret(address, program, run):
    call(address, program, run)


@pytest.fixture(params=sorted({WIDTH, WIDE}))
def width(request, monkeypatch):
    """Plan as on a processor with vectors of this width."""
    for module in (loops, lowering):
        monkeypatch.setattr(module, "WIDE", request.param)
    return request.param


def guarded(values, made):
    """A copy between guards. Kernels may use up to a whole number of vectors."""
    size = -(-np.size(values) // 4) * 4
    whole = np.full(size + 2 * MARGIN, GUARD)
    whole[MARGIN:-MARGIN] = 0.0
    whole[MARGIN : MARGIN + np.size(values)] = np.ravel(values)
    made.append(whole)
    return whole[MARGIN : MARGIN + max(np.size(values), 1)]


def assert_guards_stand(made):
    for whole in made:
        assert np.append(whole[:MARGIN], whole[-MARGIN:]).tobytes() == GUARD.tobytes() * 2 * MARGIN


def both_ways(graph, lanes, active=None, codes=None, **spaces):
    """The spaces after the graph's effects, on which the kernels and the twin must agree."""
    operations, found = needed(graph.effects), []
    program, active = Program(operations, lanes), active or lanes
    for compiled in (True, False):
        made, run = [], Workspace()
        arrays = {name: guarded(values, made) for name, values in spaces.items()}
        arrays["doubtful"] = np.zeros(lanes, bool)
        arrays["codes"] = np.zeros((lanes, 4), np.int32) if codes is None else codes.copy()
        run.set(**arrays, lanes=lanes, active=active, code_bytes=16, floor=1.0)
        run.set(
            work=guarded(np.zeros(program.work), made),
            addresses=guarded(np.zeros(2 * lanes), made),
            constants=guarded([1.0] * 4 + [0.0] * 4, made),
            events=np.minimum(np.arange(lanes), active - 1).astype(np.int32),
            links=np.repeat(np.arange(lanes, dtype=np.int32), 5),
            ages=2,
        )
        if compiled:
            interpret(interpreter.address(), program.address, run.address)
        else:
            reference.evaluate(operations, run.address)
        assert_guards_stand(made)
        found.append(arrays)
    for name, array in found[0].items():
        np.testing.assert_allclose(array, found[1][name], rtol=1e-12, atol=1e-13, err_msg=name)
    return found[0]


def random_axes(random, count):
    """Sides up to 70, with few enough numbers in all to be quick."""
    while True:
        sizes = [
            random.choice([random.integers(1, 10), random.integers(1, 71)]) for _ in range(count)
        ]
        if np.prod(sizes) <= 30_000:
            return [Axis(int(size), variable) for variable, size in enumerate(sizes)]


def new_graph(semiring=SUM_PRODUCT):
    return Graph(Structure((), False), semiring)


def random_contraction(seed):
    random = np.random.default_rng(seed)
    axes = random_axes(random, random.integers(1, 5))
    x, y = ([axes[n] for n in random.permutation(len(axes)) if random.random() < 0.7] for _ in "xy")
    out = in_memory_order(axis for axis in (*x, *y) if random.random() < 0.6)
    if seed % 3 == 0:  # a product of matrices, in one of its layouts
        row, term, column = random_axes(random, 3)
        x, y = [row, term][:: random.choice([1, -1])], [term, column][:: random.choice([1, -1])]
        out = in_memory_order([row, column])
    lanes, y_has_lanes = int(random.choice([1, 1, 4, 8, 12])), bool(random.integers(2))
    graph = new_graph(SEMIRINGS[max(seed % 4 - 1, 0)])
    tensors = stored(code.RECORD, 0, x, True), stored(code.TABLES, 0, y, y_has_lanes)
    graph.keep(graph.multiply(*tensors, out), code.USER_MESSAGE, 0)
    return graph, (x, y, out), lanes, y_has_lanes


@pytest.mark.parametrize("seed", range(240))
def test_a_contraction(seed, width):
    graph, (x, y, out), lanes, y_has_lanes = random_contraction(seed)
    random = np.random.default_rng(seed)
    first, second = (
        random.random([*(axis.size for axis in axes), width]).clip(0.1) - 0.1  # a tenth are zeros
        for axes, width in ((x, lanes), (y, lanes if y_has_lanes else 1))
    )
    numbers = [[axis.variable for axis in axes] + [9] for axes in (x, y, out)]
    every = list(dict.fromkeys([*numbers[2], *numbers[0], *numbers[1]]))
    terms = np.einsum(first, numbers[0], second, numbers[1], every)
    terms = terms.reshape(volume(out) * lanes, -1)
    expected = terms.max(axis=1) if graph.mode == MAX_SUM else terms.sum(axis=1)
    if graph.mode != SUM_PRODUCT:
        with np.errstate(divide="ignore"):
            first, second, expected = np.log(first), np.log(second), np.log(expected)
    found = both_ways(
        graph, lanes, record=first, tables=second, user_message=np.zeros_like(expected)
    )
    np.testing.assert_allclose(found["user_message"], expected, rtol=1e-12, atol=1e-13)


def test_those_contractions_reach_every_kernel(width):
    used = set()
    for seed in range(240):
        graph, _, lanes, _ = random_contraction(seed)
        used |= set(Program(needed(graph.effects), lanes).instructions[["op", "mode"]].tolist())
    counts = {code.TILE: tiles.NARROW_TILES, code.DOT: tiles.NARROW_DOTS}
    if width > WIDTH:
        counts = {code.TILE: len(tiles.TILE_SHAPES), code.DOT: len(tiles.DOT_SHAPES)}
    tiled = [(op, shape) for op, count in counts.items() for shape in range(count)]
    others = [(code.ZIP, each) for each in SEMIRINGS] + [
        (code.REDUCE, each) for each in SEMIRINGS[1:]
    ]
    assert used >= {*tiled, *others}


def test_memory_that_cannot_be_had_is_named():
    with pytest.raises(um.TooLargeError, match=r"no room for 8,388,608\.0 GiB"):
        Workspace().room("work", 2**50)


def mapped(function, values):
    graph, axes = new_graph(), [Axis(len(values), 0)]
    graph.keep(graph.apply(function, stored(code.RECORD, 0, axes, True)), code.USER_MESSAGE, 0)
    return both_ways(graph, 1, record=values, user_message=np.zeros(len(values)))["user_message"]


def test_exp_and_log_are_good_to_a_few_units_in_the_last_place():
    random = np.random.default_rng(0)
    powers = np.concatenate([random.uniform(-708, 700, 20_000), random.normal(0, 1e-3, 2000), [0]])
    np.testing.assert_array_max_ulp(mapped(code.EXP, powers), np.exp(powers), 4)
    numbers = np.concatenate([np.exp(powers), 2.0 ** np.arange(-1022, 1024), [2**0.5]])
    np.testing.assert_array_max_ulp(mapped(code.LOG, numbers), np.log(numbers), 4)


@pytest.mark.parametrize(
    ("function", "given", "expected"),
    [
        (code.EXP, [-np.inf, -1e4, 0, 1e4], [0, 0, 1, np.exp(700)]),
        (code.POSITIVE_EXP, [-np.inf, -1e4, 0], [0, np.exp(-700), 1]),
        (code.LOG, [0, 1], [-np.inf, 0]),
        (code.RECIPROCAL, [0, 1e-300, 4], [0, 0, 0.25]),
        (code.NEGATE, [-np.inf, -2, 0], [-np.inf, 2, 0]),
    ],
)
def test_an_impossible_state_stays_so_and_a_possible_one_too(function, given, expected):
    np.testing.assert_allclose(mapped(function, np.array(given, float)), expected, rtol=1e-14)


@pytest.mark.parametrize("semiring", SEMIRINGS)
@pytest.mark.parametrize("size", [1, 3, 4, 69])
def test_a_sum_of_two_tensors(semiring, size):
    graph, axes = new_graph(semiring), [Axis(size, 0)]
    tensors = (stored(space, 0, axes, True) for space in (code.RECORD, code.TABLES))
    graph.keep(graph.add(*tensors), code.USER_MESSAGE, 0)
    x, y = np.random.default_rng(size).normal(0, 30, (2, size * 4))
    x[::2] = y[::3] = -np.inf
    expected = [np.sum, logsumexp, np.max][semiring]([x, y], axis=0)
    found = both_ways(graph, 4, record=x, tables=y, user_message=np.zeros(size * 4))
    np.testing.assert_allclose(found["user_message"], expected, rtol=1e-13)


@pytest.mark.parametrize("seed", range(40))
def test_gathering_and_scattering_the_slices_that_codes_choose(seed):
    random, graph = np.random.default_rng(seed), new_graph()
    axes, lanes = random_axes(random, random.integers(1, 4)), int(random.choice([1, 4, 8, 12]))
    picked, active = axes[random.integers(len(axes))], int(random.integers(1, lanes + 1))
    codes = random.integers(-1, picked.size, (lanes, 4)).astype(np.int32)  # -1 takes the last slice

    def chosen(space):
        whole = stored(space, 0, axes)
        strides = {axis: each for axis, each in whole.strides.items() if axis != picked}
        stride = whole.strides[picked]
        return view(whole, strides, [Pick(0, 2, stride, stride * (picked.size - 1))])

    graph.add_to(chosen(code.COUNTS), graph.fetch(chosen(code.TABLES)))
    table = random.random([axis.size for axis in axes])
    found = both_ways(graph, lanes, active, codes, tables=table, counts=np.zeros(table.size))
    times = np.bincount(codes[:active, 2] % picked.size, minlength=picked.size)
    expected = table * times.reshape([-1 if axis == picked else 1 for axis in axes])
    np.testing.assert_allclose(found["counts"], expected.ravel())


@pytest.mark.parametrize("seed", range(12))
def test_choosing_the_largest_and_doubting_the_smallest(seed):
    random, graph = np.random.default_rng(seed), new_graph()
    axes, lanes = in_memory_order(random_axes(random, 2)), int(random.choice([1, 4, 8]))
    tensor, values = stored(code.RECORD, 0, axes, True), random.random((volume(axes), lanes))
    values[random.integers(len(values))] = random.choice([0.5, 0, 1e-290], lanes)
    graph.choose(tensor, 0, {axis: column for column, axis in enumerate(axes)})
    graph.guard(tensor, [tensor])
    found = both_ways(graph, lanes, record=values)
    best = np.unravel_index(values.argmax(axis=0), [axis.size for axis in axes])
    np.testing.assert_array_equal(found["codes"][:, :2].T, best)
    np.testing.assert_array_equal(found["doubtful"], (values == 1e-290).any(axis=0))


def answers_with_effects(seed):
    """The same over the past, effects and a mixture, whose indexes NumPy checks without numba."""
    data = random_effects_network(seed, overlapping=True)
    events = [event for log in random_effects_logs(data, seed, 2, 5, True) for event in log]
    network, log = um.Network.from_dict(data), as_frame(events)
    found = [um.replay(network, log, mode, targets=["v0", "a"]) for mode in ("filter", "smooth")]
    live = [belief.log_likelihood for belief in um.Tracker(network).observe_many(events)]
    shop, clicks = um.Network.from_dict(random_mixture(seed)[0]), as_frame(random_clicks(seed))
    found += [um.replay(shop, clicks, targets=targets) for targets in ([], ["item"])]
    numbers = [each.filter(regex=":|log_likelihood").to_numpy().ravel() for each in found]
    return np.concatenate([*numbers, live])


def answers(seed):
    """Every kind of pass, live and in lanes, over a random network."""
    data = random_network(seed)
    logs = random_logs(data, seed, 9, 5, overlapping=True, possible=False, outliers=seed % 2)
    network, events = um.Network.from_dict(data), [event for log in logs for event in log]
    log, options = as_frame(events), {"on_impossible": "skip", "targets": ["v0"]}
    found = [um.replay(network, log, mode, **options) for mode in ("filter", "smooth", "path")]
    possible = ~found[0]["event:skipped"].to_numpy()
    tracker = um.Tracker(network, history=3)
    tracker.observe_many(np.array(events)[possible])
    fitted = um.fit(network, log[possible], iterations=1, restarts=1)
    numbers = [each.filter(regex="v0:|log_likelihood").to_numpy().ravel() for each in found]
    live = [tracker.hindsight(user).array("v0") for user in tracker.users()]
    path = found[2]["v0"].str[1:].astype(float)
    more = answers_with_effects(seed) if seed % 2 else []
    return np.concatenate([*numbers, *live, path, fitted["a"].table.ravel(), more])


@pytest.mark.filterwarnings("ignore::usermodel.LogWarning")
def test_whole_passes_stay_in_their_buffers_and_equal_the_twin_without_numba(monkeypatch, tmp_path):
    """This also covers the kernels that follow links between events."""
    seeds, made = range(1, 7), []
    program = "import sys, numpy, test_kernels as t\n"
    program += f"numpy.save(sys.argv[1], numpy.concatenate([t.answers(s) for s in {seeds}]))"
    paths = os.pathsep.join([str(Path(um.__file__).parents[1]), str(Path(__file__).parent)])
    twin = subprocess.Popen(
        [sys.executable, "-W", "ignore", "-c", program, tmp_path / "twin.npy"],
        env=os.environ | {"NUMBA_DISABLE_JIT": "1", "PYTHONPATH": paths},
    )
    with twin:
        room = partial(guarded, made=made)
        monkeypatch.setattr(workspace, "aligned_floats", lambda count: room(np.zeros(count + 4)))
        compiled = np.concatenate([answers(seed) for seed in seeds])
    assert twin.returncode == 0
    assert_guards_stand(made)
    np.testing.assert_allclose(np.load(tmp_path / "twin.npy"), compiled, rtol=1e-9, atol=1e-9)


def test_the_bytes_of_a_belief_have_not_moved_without_a_new_version():
    """Stored beliefs of version 1 were written so. See `FORMAT_VERSION` before changing this."""
    network = um.load("assistant")
    form = um.Tracker(network)._live.form
    assert form.plan.clocks == {network.numbers["place"]: 28}  # for a layout that says it drifts
    form = BeliefFormat(replace(form.plan, structure=Structure.of(network.variables)))
    (group,), size = form.groups(np.full(form.plan.code_size, -1))
    assert (form.plan.code_size, form.output_start, form.record_start, size) == (28, 144, 224, 36)
    assert group == ((0, 1, 3, 2), (0,), 0, 24, 28, 32)
