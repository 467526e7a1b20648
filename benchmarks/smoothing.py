"""`replay(mode="smooth")` beside pyAgrum's KTBNInference, on one core."""

import numpy as np
import pyagrum
from harness import HIDDEN, SIZES, Report, in_turn, pin_to_one_core, user_network
from pyagrum import ktbn

import usermodel as um

EVENTS = 50


def peer_model(network):
    model = ktbn.KTBN(2)

    def node(name, step):
        return name if name == "profile" else f"{name}[{step}]"

    for name, variable in network.variables.items():
        model.add(pyagrum.RangeVariable(name, "", 0, variable.size - 1), name != "profile")
    for name, variable in network.variables.items():
        for step in (0,) if name == "profile" else (0, 1):
            previous = [node(each, 0) for each in variable.previous] if step else []
            given = previous + [node(each, step) for each in variable.parents]
            for parent in given:
                model.addArc(parent, node(name, step))
            table, tensor = (
                variable.transition if previous else variable.table,
                model.cpt(node(name, step)),
            )
            order = [[*given, node(name, step)].index(each) for each in reversed(tensor.names)]
            tensor.fillWith(table.transpose(order).ravel().tolist())
    return model


def peer_smooth(model, codes):
    engine, found = ktbn.KTBNInference(model), {name: [] for name in HIDDEN}
    for name in HIDDEN:
        engine.addTarget(name)
    for user in codes:
        engine.clearObservation()
        for step, (action, cue) in enumerate(user):
            engine.addObservation("action", step, action)
            engine.addObservation("cue", step, cue)
        engine.makeInference(EVENTS)
        for name in HIDDEN:
            series = [tensor.toarray() for tensor in engine.posteriors(name)]
            found[name] += series * (EVENTS // len(series))
    return found


def compare(report, sizes, users, peer_users, targets):
    network = user_network(sizes)
    log, model = um.simulate(network, users, EVENTS, seed=1), peer_model(network)
    codes = log[["action", "cue"]].astype(int).to_numpy().reshape(users, EVENTS, 2)
    codes = codes[:peer_users].tolist()
    beliefs = um.replay(network, log, "smooth", threads=1)
    for name, expected in peer_smooth(model, codes).items():
        np.testing.assert_allclose(
            beliefs.filter(like=f"{name}:")[: len(expected)], expected, atol=1e-9
        )
    ours, theirs = in_turn(
        lambda: um.replay(network, log, "smooth", threads=1), lambda: peer_smooth(model, codes)
    ) / (np.array([users, peer_users]) * EVENTS / 1e6)
    detail = f"{ours:.2f} µs an event; pyAgrum {theirs:,.0f}"
    report.ratio(f"{np.prod(sizes):,} states, {users:,} users", detail, theirs / ours, *targets)


if __name__ == "__main__":
    pin_to_one_core()
    pyagrum.setNumberOfThreads(1)
    report = Report(__doc__)
    compare(report, SIZES[0], 2000, 40, (400, 600))
    compare(report, SIZES[1], 64, 16, (130, 200))
    compare(report, SIZES[2], 64, 1, (150, 190))
    compare(report, SIZES[0], 4, 4, (1, 10))
    report.finish()
