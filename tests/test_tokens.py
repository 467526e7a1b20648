"""A column of texts has the tokens that each of them has alone."""

import pandas as pd
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from usermodel.events.columns.tokens import read_tokens
from usermodel.events.log import Log
from usermodel.model.text import tokens

LETTERS = "aAb_9 \t\n\0\x1c-'.ßİéﬁ字²\xa0\N{COMBINING ACUTE ACCENT}\N{KELVIN SIGN}😀"
TEXTS = st.none() | st.text(LETTERS, max_size=12) | st.text("ab ", max_size=12)


def found(frame):
    read = read_tokens(Log(frame), "text")
    spans = (read.numbers[read.starts[text] : read.starts[text + 1]] for text in read.texts)
    return [read.words.take(span).to_pylist() for span in spans]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(TEXTS, max_size=8))
def test_any_texts(texts):
    column = pa.array(["sliced off", *texts], pa.string())[1:]
    assert found(pa.table({"text": column})) == [tokens(text or "") for text in texts]


def test_words_then_pairs_each_once():
    assert found(pd.DataFrame({"text": ["To be, or to BE"]})) == [
        ["to", "be", "or", "to be", "be or", "or to"]
    ]
    assert found(pd.DataFrame({"text": [4.5, None]})) == [["4", "5", "4 5"], []]
