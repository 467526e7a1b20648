"""Described goals in logs where one goal has most of the texts."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from test_described import described, folder, guesses  # noqa: F401

import usermodel as um
from usermodel.learning.described.recipes import Recipe
from usermodel.learning.described.shares import balance_of

NOUNS = {
    "parcel": ["parcel", "parcel from last week", "second parcel", "parcel of books", "big parcel"],
    "refund": ["refund"],
    "password": ["password"],
    "invoice": ["invoice"],
}
FORMS = ["where is my {}", "I need the {}", "any news of the {}", "a question on my {}", "the {}"]
FORMS += ["what about that {}", "nobody sent me the {}", "check this {}", "explain my {}"]
STARTS = ["", "hello, ", "sorry, ", "good morning, ", "urgent: ", "hi team, "]
ENDS = ["", " please", " today", " thanks", " again", " for my mother", " at the office"]


def questions(rare):
    """400 about a parcel, and some about each other goal."""
    parts = []
    for goal, nouns in NOUNS.items():
        texts = [a + f.format(n) + z for a, f, n, z in product(STARTS, FORMS, nouns, ENDS)]
        size = 400 if goal == "parcel" else rare
        parts.append(pd.DataFrame({"text": texts, "goal": goal}).sample(size, random_state=0))
    return pd.concat(parts).sample(frac=1, random_state=0, ignore_index=True)


@pytest.mark.parametrize("memory", [{"lasts": "event"}, {"keep": 0.9}, {}])
@pytest.mark.parametrize("with_encoder", [False, True])
def test_a_goal_with_most_of_the_log_keeps_its_texts(request, with_encoder, memory):
    encoder = request.getfixturevalue("folder") if with_encoder else "none"
    log = questions(12).sort_values("goal", kind="stable")
    log["user"] = np.arange(len(log)) // 4
    network = um.fit(described(encoder, describe=list(NOUNS), **memory), log, hide="goal")
    new = questions(30).drop_duplicates("text")
    right = pd.Series(guesses(network, list(new["text"]))) == list(new["goal"])
    assert right.groupby(list(new["goal"])).mean().min() > 0.75
    assert right[list(new["goal"] == "parcel")].mean() > 0.98


def test_only_a_plain_excess_gets_a_prior_unless_labels_have_it_too():
    def balance(sizes, labelled=False):
        posterior = np.repeat(np.eye(3), sizes, axis=0)
        return balance_of(
            posterior,
            np.ones(sum(sizes)),
            np.full(sum(sizes), labelled),
            Recipe(keyword=1, plain=4, heavy=2),
        )

    assert balance([2000, 1000, 1000]).prior == pytest.approx([1 / 3] * 3, abs=0.01)
    assert balance([3000, 1000, 1000], labelled=True).prior[0] == pytest.approx(0.6, abs=0.02)
    prior, weights = balance([18_000, 1000, 1000])
    assert prior == pytest.approx([0.9, 0.05, 0.05], abs=0.01)
    assert weights[:18_000].sum() == pytest.approx(weights[-1000:].sum(), rel=0.01)


@pytest.mark.parametrize("goal", NOUNS)
def test_a_log_of_one_goal_is_not_dealt_among_the_others(folder, goal):  # noqa: F811
    log = questions(300).query("goal == @goal")[["text"]]
    network = um.fit(described(folder, describe=list(NOUNS), lasts="event"), log)
    assert set(guesses(network, list(log["text"]))) == {goal}


def test_names_may_be_numbers():
    assert described(describe=[1099, "w2"]).states("goal") == ("1099", "w2")
