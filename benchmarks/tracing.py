"""Knowledge tracing on ASSISTments 2009: `tutor`'s predictions, and fitting the plain model.

Usage: python benchmarks/tracing.py DATA, where DATA/logs has assist09.csv.gz. The peer is pyBKT's
compiled build if that is installed, and otherwise hmmlearn, skill by skill.
"""

import logging
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Report, in_turn, pin_to_one_core
from prediction import score, timed

import usermodel as um

ITERATIONS = 100  # the most that pyBKT runs
PRIOR, LEARN, GUESS, SLIP = 0.4, 0.15, 0.25, 0.1
FIRST = [1 - PRIOR, PRIOR]
TRANSITION = [[1 - LEARN, LEARN], [0, 1]]
ANSWERS = [[1 - GUESS, GUESS], [SLIP, 1 - SLIP]]


def predictions(report, train, test):
    um.fit(um.load("tutor"), train[:6000], iterations=1)  # loads the kernels
    fitted, seconds = timed(um.fit, um.load("tutor"), train)
    scores = um.evaluate(fitted, test)
    score(report, f"tutor, AUC (fit in {seconds:.1f} s)", scores.auc, 0.78, 0.795)
    score(report, "tutor, RMSE", scores.rmse, 0.417, 0.41)


def plain_network(skills):
    """Each skill's own prior, learn, guess and slip, with no forgetting and nothing imagined."""
    known = {"role": "profile", "states": ["no", "yes"], "lasts": "user", "per": "skill"}
    known |= {"parents": ["skill"], "table": {"*": FIRST}, "previous": ["known"]}
    known["transition"] = [{"*": row} for row in TRANSITION]
    correct = {"role": "action", "states": [0, 1], "parents": ["skill", "known"]}
    correct["table"] = {"*": ANSWERS}
    variables = {"skill": {"role": "input", "states": [str(each) for each in skills]}}
    variables |= {"known": known | {"strength": 0}, "correct": correct | {"strength": 0}}
    return um.Network.from_dict({"variables": variables})


def with_usermodel(log, skills):
    """The prior, learn, guess and slip of each skill; as do the two below."""
    fitted = um.fit(plain_network(skills), log, iterations=ITERATIONS, tolerance=0, threads=1)
    known, answers = fitted["known"], fitted["correct"].table
    found = known.table[:, 1], known.transition[0, :, 1], answers[:, 0, 1], answers[:, 1, 0]
    return np.column_stack(found)


def with_pybkt(log, skills):
    """The two calls that its `Model.fit` makes, which itself takes no number of iterations."""
    from pyBKT.fit.EM_fit import EM_fit
    from pyBKT.util.data_helper import convert_data

    table = log.rename(columns={"user": "user_id", "skill": "skill_name"})
    by_skill, found = convert_data(table, ".*"), []
    for skill in skills:
        start = {"prior": PRIOR, "learns": np.array([LEARN]), "forgets": np.zeros(1)}
        start |= {
            "guesses": np.array([GUESS]),
            "slips": np.array([SLIP]),
            "As": np.zeros((1, 2, 2)),
        }
        model, _ = EM_fit(start, by_skill[str(skill)], tol=0, maxiter=ITERATIONS, parallel=False)
        found.append([model["prior"], *model["learns"], *model["guesses"], *model["slips"]])
    return np.array(found)


def with_hmmlearn(log, skills):
    from hmmlearn.hmm import CategoricalHMM

    options = {"n_iter": ITERATIONS, "tol": -np.inf, "init_params": "", "implementation": "scaling"}
    by_skill, found = log.sort_values("user", kind="stable").groupby("skill"), []
    for own in map(by_skill.get_group, skills):
        model = CategoricalHMM(2, n_features=2, **options)
        model.startprob_, model.transmat_, model.emissionprob_ = FIRST, TRANSITION, ANSWERS
        model.fit(own[["correct"]].to_numpy(), own.groupby("user").size().to_numpy())
        answers = model.emissionprob_
        found.append([model.startprob_[1], model.transmat_[0, 1], answers[0, 1], answers[1, 0]])
    return np.array(found)


def has_compiled_pybkt():
    step = find_spec("pyBKT") and find_spec("pyBKT.fit.E_step")
    return bool(step) and step.origin.endswith(tuple(EXTENSION_SUFFIXES))


def plain_tracing(report, log):
    name, peer = ("pyBKT", with_pybkt) if has_compiled_pybkt() else ("hmmlearn", with_hmmlearn)
    # Where no student tried a skill twice, each library fills in its own rate of learning.
    log = log[log["skill"].isin(log["skill"][log.duplicated(["user", "skill"])])]
    skills = np.unique(log["skill"])
    np.testing.assert_allclose(with_usermodel(log, skills), peer(log, skills), atol=1e-9)
    calls = (lambda: with_usermodel(log, skills)), (lambda: peer(log, skills))
    ours, theirs = in_turn(*calls, rounds=3)
    detail = f"{len(skills)} skills, {ours:.2f} s; {name} {theirs:.2f} s"
    report.ratio(f"Plain, {ITERATIONS} iterations", detail, theirs / ours, 10, 20)


if __name__ == "__main__":
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    log = pd.read_csv(Path(sys.argv[1]) / "logs" / "assist09.csv.gz")
    test = log.pop("test") == 1
    report = Report("Knowledge tracing; the plain model runs on one core")
    predictions(report, log[~test], log[test])
    pin_to_one_core()
    plain_tracing(report, log[~test].drop(columns="item"))
    report.finish()
