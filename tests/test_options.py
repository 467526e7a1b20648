"""What an editor offers is what the calls take and give."""

import doctest
from typing import get_args

import numpy as np
import pytest

from usermodel import views
from usermodel.affect import contexts, model
from usermodel.errors import UserModelError
from usermodel.recommend import Recommender, methods
from usermodel.retrieval import Collection, relevance_feedback
from usermodel.retrieval.search import Search
from usermodel.transfer.shift import Shift


@pytest.mark.parametrize(
    ("option", "choices"),
    [
        (model.Method, contexts.METHODS),
        (methods.Method, methods.METHODS),
        (relevance_feedback.Method, ("auto", *relevance_feedback.METHODS)),
    ],
)
def test_the_type_of_a_method_lists_every_method(option, choices):
    assert set(get_args(option)) == set(choices)


@pytest.mark.parametrize("name", dir(views))
def test_every_view_can_be_imported(name):
    assert getattr(views, name).__name__ == name


@pytest.mark.parametrize("result", [Search, relevance_feedback.Gathering, Shift])
def test_the_examples_of_a_returned_class_run(result):
    runner = doctest.DocTestRunner()
    for example in doctest.DocTestFinder().find(result, globs={"np": np}):
        runner.run(example)
    assert runner.tries
    assert not runner.failures


def test_an_unknown_way_of_changing_is_refused():
    with pytest.raises(UserModelError, match="meaning"):
        Shift("none", 1.0, None, {}).changed("meanings")


@pytest.mark.parametrize("kind", [Collection, Recommender])
def test_the_data_of_another_model_is_refused(kind):
    with pytest.raises(UserModelError, match="its keys"):
        kind.from_dict({"format": 1})
