"""A text's tokens in each script, which are the same in a column and alone."""

import itertools

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import usermodel as um
from usermodel.events.columns.tokens import read_tokens
from usermodel.events.log import Log
from usermodel.model.text import tokens

LETTERS = "aAb_9 \t\n\0\x1c-'.ßİéﬁ字²\xa0\N{COMBINING ACUTE ACCENT}\N{KELVIN SIGN}😀"
TEXTS = (
    st.none()
    | st.text(LETTERS, max_size=12)
    | st.text("ab ", max_size=12)
    | st.text("字字a कि", max_size=9)
)


def found(frame, *options):
    read = read_tokens(Log(frame), "text", *options)
    spans = (read.numbers[read.starts[text] : read.starts[text + 1]] for text in read.texts)
    return [read.words.take(span).to_pylist() for span in spans]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(TEXTS, max_size=8), st.sampled_from(["script", "runs"]))
def test_any_texts(texts, split):
    column = pa.array(["sliced off", *texts], pa.string())[1:]
    options = split, ("字 字 字", "字 a 字", "字 字 字 字", "( 字 [")
    assert found(pa.table({"text": column}), *options) == [tokens(t or "", *options) for t in texts]


def test_words_then_pairs_each_once():
    assert found(pd.DataFrame({"text": ["To be, or to BE"]})) == [
        ["to", "be", "or", "to be", "be or", "or to"]
    ]
    assert found(pd.DataFrame({"text": [4.5, None]})) == [["4", "5", "4 5"], []]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("मुझे किताब चाहिए।", ["मुझे", "किताब", "चाहिए"]),
        ("புத்தகம் வேண்டும்", ["புத்தகம்", "வேண்டும்"]),
        ("كِتَاب جديد", ["كِتَاب", "جديد"]),
        ("打印PDF文件。", ["打", "印", "pdf", "文", "件"]),
        ("コピー・する", ["コ", "ピ", "ー", "す", "る"]),
        ("น้ำดี", ["น้", "ำ", "ดี"]),
        ("안녕 하세요 ❤️", ["안녕", "하세요"]),
    ],
)
def test_words_of_other_scripts(text, words):
    assert tokens(text) == [*words, *map(" ".join, itertools.pairwise(words))]


def network_with(**text):
    goal = {"role": "goal", "states": ["print", "other"], "table": [0.5, 0.5]}
    text = {"role": "cue", "kind": "words", "parents": ["goal"]} | text
    return um.Network.from_dict({"variables": {"goal": goal, "text": text}})


def odds(network, text):
    live = um.Tracker(network).observe("ann", {"text": text})["goal"]["print"]
    replayed = um.replay(network, pd.DataFrame({"user": ["ann"], "text": [text]}))["goal:print"]
    assert replayed[0] == pytest.approx(live)
    return pytest.approx(live / (1 - live))


@pytest.mark.parametrize("suffix", ["yaml", "npz"])
def test_keywords_match_within_sentences(tmp_path, suffix):
    written = network_with(table={"print": {"打印机": 20, "墨": 3, "छपाई मशीन": 7}, "other": {}})
    written.save(tmp_path / f"saved.{suffix}")
    for network in (written, um.load(tmp_path / f"saved.{suffix}")):
        assert odds(network, "我的打印机没有墨了") == 60
        assert odds(network, "打印 一下 手机") == 1
        assert odds(network, "मेरी छपाई मशीन खराब है") == 7


@pytest.mark.parametrize("suffix", ["yaml", "npz"])
def test_a_vocabulary_with_no_split_is_of_runs(tmp_path, suffix):
    stored = network_with(vocabulary=["打印机", "प न", "墨"], table=[[20, 7, 3], [1, 1, 1]])
    stored.save(tmp_path / f"saved.{suffix}")
    for network in (stored, um.load(tmp_path / f"saved.{suffix}")):
        assert odds(network, "我的 打印机 没有墨了") == 20
        assert odds(network, "पानी") == 7


@pytest.mark.parametrize("labelled", [True, False])
def test_goals_are_learnt_from_text_with_no_spaces(tmp_path, labelled):
    asks = {"打印": ["打印这份文件", "打印两份合同"], "分享": ["分享这个链接", "把照片分享给她"]}
    starts, ends = ["请帮我", "我现在想要", "能不能马上", "怎么才能", "我需要"], "吗呢吧啊呀哦了嘛"
    rows = [(g, s + ask + e) for g in asks for ask in asks[g] for s in starts for e in ends]
    log = pd.DataFrame(rows, columns=["goal", "said"]).rename_axis("user").reset_index()
    options = {"goal": "goal"} if labelled else {"describe": list(asks), "encoder": "none"}
    log = log if labelled else log.drop(columns="goal")
    (tmp_path / "network.yaml").write_text(um.draft(log, **options), "utf-8")
    tracker = um.Tracker(um.fit(um.load(tmp_path / "network.yaml"), log))
    assert tracker.observe("ann", {"said": "明天打印报告"})["goal"]["打印"] > 0.8
    assert tracker.observe("bob", {"said": "明天分享报告"})["goal"]["分享"] > 0.8
