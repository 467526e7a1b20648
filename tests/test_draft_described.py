"""Drafts for logs of questions: their files, their labels, and how long their goals last."""

import numpy as np
import pandas as pd
import pytest
import yaml
from typer.testing import CliRunner

import usermodel as um
from usermodel.cli.app import app
from usermodel.events.log import Log
from usermodel.events.values import LogWarning

GOALS = {"pay_bill": "wants to pay", "order_esim": None, "lost_phone": None}
ASKED = {
    "pay_bill": ["can I pay my bill here", "hi, how do I pay", "I owe you money, I think"],
    "order_esim": ["send me an esim today", "well, er, I want an esim", "order one more esim"],
    "lost_phone": ["I lost my phone again", "my phone is gone; help", "it was stolen on the bus"],
}
ROWS = [(f"{text} {end}", goal) for goal in ASKED for text in ASKED[goal] for end in "abcd"]
LOG = pd.DataFrame(ROWS, columns=["text", "goal"]).sample(frac=1, random_state=0, ignore_index=True)
LOG_OF_TEXT = LOG[["text"]]


def drafted(log, **options):
    return yaml.safe_load(um.draft(log, **{"describe": GOALS, "encoder": "none"} | options))


def variables(log, **options):
    return drafted(log, **options)["variables"]


def fitted(log, **options):
    return um.fit(um.Network.from_dict(drafted(log, **options)), log)


def answer(model, text):
    return um.Tracker(model).observe("ann", {"text": text}).best()


@pytest.mark.parametrize("title", ["", "Questions\n", "Export for Acme, 2024\n\n"])
@pytest.mark.parametrize("delimiter", ";\t|,")
@pytest.mark.parametrize("ending", ["", ", please", ", and soon, please", ",a,b", "\nyours;\nme"])
def test_the_header_decides_the_delimiter(title, delimiter, ending, tmp_path):
    log = LOG.assign(text=LOG["text"] + ending)
    if delimiter == "," and "," in title:
        title = '"Export for Acme, 2024"\n'
    (tmp_path / "log.csv").write_text(title + log.to_csv(index=False, sep=delimiter))
    assert Log.of(tmp_path / "log.csv").table(log.columns).to_pydict() == log.to_dict("list")


@pytest.mark.parametrize("ending", ["", ", if you would be so kind"])
def test_a_lone_column_needs_no_quotes(ending, tmp_path):
    texts = list(LOG["text"] + ending)
    (path := tmp_path / "log.csv").write_text("\n".join(["text", *texts]))
    assert Log.of(path).arrow("text").to_pylist() == texts
    assert len(um.replay(fitted(path), path)) == len(texts)


@pytest.mark.parametrize("commas", [[1], [3], [1, 2]])
def test_a_comma_too_many_is_named_by_its_row(commas, tmp_path):
    rows = [f"{'hi, ' * (n in commas)}where is my bill,pay_bill" for n in (1, 2, 3)]
    (tmp_path / "log.csv").write_text("\n".join(["text,goal", *rows]))
    with pytest.raises(um.LogError, match=f"row {commas[0]}: .* 3 cells, but the header has 2"):
        drafted(tmp_path / "log.csv")


@pytest.mark.filterwarnings("error::usermodel.events.values.LogWarning")
@pytest.mark.parametrize(
    "spellings",
    [
        ["Pay Bill", "Order eSIM", "Lost Phone"],
        ["pay-bill", "order-esim", "lost-phone"],
        ["PayBill", "orderesim", "lost.phone"],
    ],
)
def test_labels_with_a_goals_words_mean_that_goal(spellings):
    log = LOG.replace({"goal": dict(zip(GOALS, spellings, strict=True))})
    model = fitted(log)
    assert list(model["goal"].states) == spellings
    assert model["goal"].describe[spellings[0]] == ("wants to pay",)
    assert answer(model, "I need an esim") == spellings[1]
    assert (um.replay(model, log, hide="goal")["goal"] == log["goal"]).all()


def test_labels_that_are_new_or_unclear_are_told():
    with pytest.warns(LogWarning, match='"lost_phone" in "goal" are not described.*3 goals, not 2'):
        assert len(variables(LOG, describe=["pay_bill", "order_esim"])["goal"]["describe"]) == 3
    with pytest.warns(LogWarning, match='"pay_bill" in "goal" are not described'):
        variables(LOG, describe=["pay-bill", "pay bill", "order_esim", "lost_phone"])
    mixed = pd.concat([LOG, LOG.replace("pay_bill", "Pay Bill")])
    with pytest.raises(um.LogError, match='both have the words of the goal "pay_bill"'):
        drafted(mixed)


ROW = np.arange(len(LOG))


@pytest.mark.parametrize("describe", [GOALS, None])
@pytest.mark.parametrize(
    ("keys", "lasts"),
    [
        ({}, None),
        ({"user": ROW}, None),
        ({"user": np.maximum(ROW, 1)}, None),
        ({"user": ROW % 3, "session": ROW}, None),
        ({"user": ROW % 3, "time": 1.7e9 + 3600 * ROW}, None),
        ({"user": ROW // 2, "text": LOG["text"].where(ROW % 2 == 0)}, None),
        ({"user": ROW % 3, "time": 1.7e9 + 60 * ROW}, "session"),
        ({"user": ROW // 2}, "session"),
        ({"session": ROW // 2}, "session"),
    ],
)
def test_a_goal_lasts_only_where_texts_follow_each_other(keys, lasts, describe):
    goal = variables(LOG.assign(**keys), describe=describe)["goal"]
    assert goal.get("lasts") == lasts
    assert ("keep" in goal or "previous" in goal) == bool(lasts)


def test_a_question_that_stood_alone_leaves_no_trace_on_the_next():
    model = fitted(LOG.assign(user=ROW))
    both = um.replay(model, pd.DataFrame({"user": 0, "text": ["an esim", "help"]}))
    alone = um.replay(model, pd.DataFrame({"user": 0, "text": ["help"]}))
    assert both["goal:order_esim"].iloc[1] == pytest.approx(alone["goal:order_esim"].iloc[0])


@pytest.mark.parametrize("options", [{}, {"describe": None}, {"describe": None, "encoder": None}])
@pytest.mark.parametrize("header", ["text,category", "text,label", "question,intent"])
def test_questions_beside_their_labels_need_no_options(header, options):
    text, labels = header.split(",")
    found = variables(LOG.set_axis([text, labels], axis=1), **options)
    assert list(found) == ["goal", text]
    assert (found["goal"]["column"], found["goal"].get("lasts")) == (labels, None)


@pytest.mark.parametrize("options", [{}, {"user": "none"}])
@pytest.mark.parametrize("name", ["reason", "label_text"])
def test_no_column_gives_the_labels_away(name, options):
    numbers, guesses = pd.factorize(LOG["goal"])[0], LOG["goal"].where(ROW > 5, "pay_bill")
    log = LOG.rename(columns={"goal": name}).assign(code=numbers, guess=guesses)
    found = variables(log, **options)
    assert (list(found), found["goal"]["column"]) == (["goal", "text"], name)


def test_a_column_of_kinds_is_no_user():
    kinds = np.resize(["web", "mail", "app"], len(LOG))
    assert list(variables(LOG_OF_TEXT.assign(channel=kinds))) == ["goal", "text", "channel"]
    assert list(variables(LOG_OF_TEXT.assign(via=kinds))) == ["goal", "text"]
    assert list(variables(LOG_OF_TEXT.assign(via=kinds), user="none")) == ["goal", "text", "via"]
    with pytest.raises(um.LogError, match="cannot tell who did what"):
        drafted(LOG_OF_TEXT.assign(who=[f"p{n // 3}" for n in ROW]))


def test_a_spoilt_column_is_only_left_out(tmp_path):
    LOG.assign(user=ROW // 2, note="#REF!").to_csv(tmp_path / "log.csv", index=False)
    assert list(variables(tmp_path / "log.csv")) == ["goal", "text"]


def test_an_encoder_needs_only_labels(tmp_path):
    log = LOG.rename(columns={"goal": "why"})
    log.to_csv(tmp_path / "log.csv", index=False)
    options = ["--goal", "why", "--encoder", "some/encoder"]
    printed = CliRunner().invoke(app, ["init", str(tmp_path / "log.csv"), *options]).stdout
    found = yaml.safe_load(printed)["variables"]
    assert (found["goal"]["column"], found["text"]["encoder"]) == ("why", "some/encoder")
    assert answer(fitted(log, goal="why", describe=None), "it was stolen") == "lost_phone"
    with pytest.raises(um.LogError, match="no column of labels"):
        drafted(LOG_OF_TEXT, describe=None)


@pytest.mark.parametrize(
    ("more", "spread"), [({}, 0.05), ({"1099": "a 1099", "1040": "my 1040"}, 0.1)]
)
def test_a_short_name_that_people_type_describes_its_goal(more, spread):
    asked = {"W2": "my w2", "hr": "hr", "mp3": "an mp3", "payroll": "the payroll"}
    asked |= more
    forms = "where do I find {}", "a question about {} today", "can you get me {} please"
    log = pd.DataFrame({"text": [form.format(each) for each in asked.values() for form in forms]})
    network = fitted(log, describe=list(asked))
    found = um.replay(network, pd.DataFrame({"text": [f"lost {each}" for each in asked.values()]}))
    assert list(found["goal"]) == list(asked)
    sure = [found[f"goal:{goal}"][row] for row, goal in enumerate(asked)]
    assert min(sure) > max(sure) - spread


@pytest.mark.parametrize("codes", [["G1", "G2", "G3"], ["1", "2", "17"], ["a", "goal_2", "C-3"]])
def test_a_goal_named_by_a_code_needs_words_or_labels(codes):
    log = LOG.replace({"goal": dict(zip(GOALS, codes, strict=True))})
    assert answer(fitted(log, describe=codes), "it was stolen") == codes[2]
    with pytest.raises(um.NetworkError, match=f'nothing says which texts belong to "{codes[2]}":'):
        drafted(log[log["goal"] != codes[2]], describe=codes)
    assert drafted(LOG_OF_TEXT, describe=dict.fromkeys(codes, "a bill") | {"2fa": None, "tv": None})
