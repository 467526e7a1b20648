"""Goals that are described in words, with the real encoder and without one."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import yaml
from typer.testing import CliRunner

import usermodel as um
from usermodel.cli.app import app
from usermodel.events.encoders import encoder as encoders
from usermodel.events.encoders.finding import EncoderError, find
from usermodel.model.descriptions import name_in_words
from usermodel.model.keywords import alike

MODEL = "Xenova/all-MiniLM-L6-v2"
DESCRIBE = {
    "print": "wants to print a document",
    "share": ["send it to someone", "make a link"],
    "refund": None,
}
OPENINGS = {
    "print": ["can I print this page", "printing is stuck", "I need to print my report"],
    "share": ["send this to my boss", "I want a link for my team", "sharing with a colleague"],
    "refund": ["I would like a refund", "please refund my order", "when are refunds paid"],
}
LATER = {  # which share no word with a description
    "print": ["use both sides of the paper", "the toner is low", "three copies in colour"],
    "share": ["she may edit", "invite them by email", "read only access for guests"],
    "refund": ["back onto my visa card", "you charged me twice", "the invoice was wrong"],
}
STRAY = ["what a lovely sunny day", "who won the football", "tell me about penguins"]


def dialogues(users=120, seed=0):
    random, rows = np.random.default_rng(seed), []
    for user in range(users):
        goal = list(OPENINGS)[user % 3]
        texts = [random.choice(OPENINGS[goal]), *random.choice(LATER[goal], 2), "thanks"]
        rows += [(user, 1.7e9 + 60 * turn, str(text), goal) for turn, text in enumerate(texts)]
    return pd.DataFrame(rows, columns=["user", "time", "text", "goal"])


def described(encoder="none", text=None, **goal):
    goal = {"role": "goal", "lasts": "session", "describe": DESCRIBE} | goal
    text = {"role": "cue", "kind": "words", "parents": ["goal"], "encoder": encoder} | (text or {})
    return um.Network.from_dict({"variables": {"goal": goal, "text": text}})


def guesses(network, texts):
    return list(
        um.replay(network, pd.DataFrame({"user": range(len(texts)), "text": texts}))["goal"]
    )


def beliefs(network, log):
    return um.replay(network, log, hide="goal").filter(like="goal:").to_numpy()


@pytest.fixture(scope="module")
def folder():
    try:
        return find(MODEL, download=True).folder
    except EncoderError as error:
        if os.environ.get("REQUIRE_PROGRAMS"):
            raise
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def encoded(folder):
    return um.fit(described(MODEL), dialogues(), hide="goal")


@pytest.fixture(scope="module")
def light():
    return um.fit(described(), dialogues(), hide="goal")


@pytest.fixture(params=["light", "encoded"])
def fitted(request):
    return request.getfixturevalue(request.param)


def test_words_that_no_description_has_are_learnt_without_labels(fitted):
    assert fitted.states("goal") == ("print", "share", "refund")
    for goal, texts in LATER.items():
        assert guesses(fitted, texts) == [goal] * 3
    assert fitted.training.unlabelled == ()
    assert (fitted["text"].fixed, fitted["text"].auto) == ((), ("weight",))


def test_the_encoder_reads_wording_that_the_log_never_had(encoded):
    texts = ["inkjet jammed", "collaborator permissions", "reimbursement owed"]
    assert not set(" ".join(texts).split()) & set(encoded["text"].vocabulary)
    assert guesses(encoded, texts) == ["print", "share", "refund"]
    tracker = um.Tracker(encoded)
    assert [tracker.observe(t, {"text": t}).best() for t in texts] == ["print", "share", "refund"]
    alone = beliefs(encoded.with_encoder(None), pd.DataFrame({"user": range(3), "text": texts}))
    np.testing.assert_allclose(alone, np.tile(encoded["goal"].table, (3, 1)))


def test_a_keyword_counts_in_a_form_that_the_log_never_had(light):
    assert guesses(light, ["printed", "refunded", "links"]) == ["print", "refund", "share"]


def test_live_replay_and_a_bulk_start_agree(fitted):
    log = dialogues(12, seed=1).drop(columns="goal")
    log.loc[[1, 6, 9, 14], "text"] = [None, " ?! ", "zebra", "  Ünïcode 打印 "]
    expected, rows = beliefs(fitted, log), log.to_dict("records")
    one_by_one = um.Tracker(fitted)
    for found in (
        [one_by_one.observe(row["user"], row) for row in rows],
        um.Tracker(fitted).observe_many(rows),
    ):
        np.testing.assert_allclose([list(b["goal"].values()) for b in found], expected, atol=1e-4)
    one_by_one.start_from(log, on_overlap="skip")  # which must know its events again
    np.testing.assert_allclose(
        list(one_by_one.belief(11)["goal"].values()), expected[-1], atol=1e-4
    )


def test_a_belief_is_the_sum_of_the_documented_scores(encoded):
    text, meaning = encoded["text"], encoded["text"].meaning
    vector = encoders.opened(find(MODEL)).embed(["printing toner"])[0].astype(float)
    logs = sum(np.log(text.table[:, text.vocabulary.index(w)]) for w in ("printing", "toner"))
    logs += meaning.keyword_scores[meaning.keywords.index("print")] + meaning.base
    logs += meaning.slopes @ vector + meaning.intercepts
    logs += meaning.scales * np.log1p(np.exp(20 * (meaning.anchors @ vector - 0.15))) / 20
    found = beliefs(encoded, pd.DataFrame({"text": ["printing toner"]}))[0]
    expected = np.log(encoded["goal"].table) + text.weight * logs
    np.testing.assert_allclose(np.log(found / found[0]), expected - expected[0], rtol=1e-5)


def test_a_labelled_event_has_the_likelihood_of_its_state(fitted):
    rows = pd.DataFrame({"user": range(3), "text": "toner", "goal": fitted.states("goal")})
    joint = np.exp(um.replay(fitted, rows)["log_likelihood"].to_numpy())
    np.testing.assert_allclose(joint / joint.sum(), beliefs(fitted, rows)[0], rtol=1e-5)


@pytest.mark.parametrize("suffix", ["yaml", "npz"])
def test_it_is_saved_whole(fitted, tmp_path, suffix):
    fitted.save(tmp_path / f"model.{suffix}")
    loaded, log = um.load(tmp_path / f"model.{suffix}"), dialogues(6)
    assert loaded == fitted
    np.testing.assert_array_equal(beliefs(loaded, log), beliefs(fitted, log))


def test_labels_overrule_what_the_descriptions_would_guess():
    log = dialogues()
    extra = pd.DataFrame({"user": range(500, 506), "time": 1.7e9, "text": "gizmo", "goal": "share"})
    assert guesses(um.fit(described(), pd.concat([log.assign(goal=None), extra])), ["gizmo"]) == [
        "share"
    ]
    extra["goal"] = "refund"
    assert guesses(um.fit(described(), pd.concat([log, extra])), ["gizmo"]) == ["refund"]


def test_a_fitted_network_learns_on(fitted):
    rows = [(user, text) for user in range(30) for text in ("refund please", "gizmo broke")]
    again = um.fit(fitted, pd.DataFrame(rows, columns=["user", "text"]))
    assert guesses(again, ["gizmo", *LATER["print"]]) == ["refund", *["print"] * 3]
    assert again["text"].meaning.events == fitted["text"].meaning.events + 60


@pytest.mark.parametrize("with_encoder", [False, True])
def test_a_catch_all_takes_text_that_fits_no_goal(request, with_encoder):
    encoder = request.getfixturevalue("folder") if with_encoder else "none"
    stray = pd.DataFrame({"user": np.arange(90) // 3 + 500, "time": 1.7e9, "text": STRAY * 30})
    network = um.fit(
        described(encoder, otherwise="other"), pd.concat([dialogues(), stray]), hide="goal"
    )
    assert guesses(network, STRAY) == ["other"] * 3
    assert guesses(network, [texts[0] for texts in LATER.values()]) == list(LATER)


@pytest.mark.parametrize("users", [15, 30, 60, 120])
@pytest.mark.parametrize("with_encoder", [False, True])
def test_a_catch_all_takes_no_part_of_a_goal(request, with_encoder, users):
    encoder = request.getfixturevalue("folder") if with_encoder else "none"
    log = dialogues(users)
    network = um.fit(described(encoder, otherwise="other"), log, hide="goal")
    assert um.evaluate(network, log).accuracy == 1


def test_one_goal_and_a_catch_all():
    texts = [*OPENINGS["refund"], *STRAY, *LATER["print"], *LATER["share"]]
    network = described(describe=["refund"], otherwise="other", lasts="event")
    fitted = um.fit(network, pd.DataFrame({"text": texts}))
    assert guesses(fitted, texts) == ["refund"] * 3 + ["other"] * 9
    with pytest.warns(um.LogWarning, match='"refnd"'):
        um.fit(network, pd.DataFrame({"text": texts, "goal": "refnd"}))


@pytest.mark.parametrize("rows", [1, 10, 100])
def test_a_small_log_does_not_overrule_the_descriptions(rows):
    names = [
        f"{verb} {thing}" for verb in ("cancel", "track") for thing in ("card", "loan", "parcel")
    ]
    texts = ["hello, please cancel my card"] + [f"please {name}" for name in names[:2]] * 50
    network = described(describe=np.array(names), lasts="event")
    fitted = um.fit(network, pd.DataFrame({"text": texts[:rows]}))
    assert guesses(fitted, names) == names
    assert um.replay(fitted, pd.DataFrame({"text": names}))["log_likelihood"].max() <= 0


def test_a_draft_finds_the_text_of_tickets_and_queries():
    def encoded(log, **options):
        data = yaml.safe_load(um.draft(log, describe=DESCRIBE, encoder=MODEL, **options))
        assert data.get("log", {}).get("user") != "subject"
        return [name for name, keys in data["variables"].items() if keys.get("encoder") == MODEL]

    log = dialogues()
    subjects = log["goal"] + " problem"
    assert encoded(pd.DataFrame({"subject": subjects, "body": log["text"]})) == ["subject", "body"]
    countries = np.resize(["United States", "New Zealand", "South Africa"], len(log))
    log = pd.DataFrame({"user": log["user"], "query": log["goal"], "country": countries})
    assert encoded(log) == ["query"]
    assert encoded(log.rename(columns={"query": "q"}), text="q") == ["q"]


def test_questions_that_stand_alone_are_each_worth_a_label():
    log = pd.DataFrame({"text": [text for texts in OPENINGS.values() for text in texts]})
    assert len(um.suggest_labels(um.fit(described(lasts="event"), log), log)) == len(log)


def test_an_encoder_learns_from_labels_alone(folder):
    log = dialogues(6)
    network = um.fit(described(MODEL, describe=None), log)
    assert guesses(network, ["inkjet jammed", "reimbursement owed"]) == ["print", "refund"]
    with pytest.raises(um.LogError, match="no labels"):
        um.fit(described(MODEL, describe=None, states=3), log, hide="goal")


@pytest.mark.parametrize("memory", [{"previous": ["goal"]}, {"keep": "auto"}])
def test_single_questions_of_one_user_are_not_taken_for_a_dialogue(memory):
    log = dialogues().iloc[::4].sample(frac=1, random_state=0)[["text", "goal"]]
    assert um.evaluate(um.fit(described(**memory), log, hide="goal"), log).accuracy == 1


def test_a_log_on_disk_gives_the_same_network(light, tmp_path):
    dialogues().to_csv(tmp_path / "log.csv", index=False)
    on_disk = um.fit(described(), tmp_path / "log.csv", hide="goal", memory=100_000)
    np.testing.assert_allclose(
        beliefs(on_disk, dialogues(9)), beliefs(light, dialogues(9)), atol=1e-6
    )


def test_two_texts_and_other_cues_all_count():
    log = dialogues().assign(title=lambda log: log["goal"] + " help", page=lambda log: log["goal"])
    data = described().to_dict()
    data["variables"]["title"] = data["variables"]["text"]
    data["variables"]["page"] = {"role": "action", "parents": ["goal"]}
    network = um.fit(um.Network.from_dict(data), log, hide="goal")
    tracker = um.Tracker(network)
    assert tracker.observe("a", {"title": "refund help", "text": "thanks"}).best() == "refund"
    assert tracker.observe("b", {"page": "share"}).best() == "share"


def test_renaming_keeps_what_a_name_described(light):
    renamed = light.rename("goal", {"refund": "g3"})
    assert renamed["goal"].describe["g3"] == ("refund",)
    assert guesses(renamed, ["refunded"]) == ["g3"]


def test_leaving_the_encoder_out_is_pointed_out():
    with pytest.warns(um.LogWarning, match="encoder: none"):
        um.fit(described(None), dialogues(9), hide="goal")


def test_each_distinct_text_is_encoded_once_in_batches(folder, monkeypatch):
    encoder, batches = encoders.opened(find(MODEL)), []
    run = encoder._run
    monkeypatch.setattr(encoder, "_run", lambda tokens: batches.append(tokens) or run(tokens))
    log = dialogues().assign(text=lambda log: log["text"] + " indeed")
    um.replay(
        um.fit(described(MODEL, describe=["print indeed"]), log, hide="goal"), log, hide="goal"
    )
    texts = [tuple(tokens) for batch in batches for tokens in batch]
    assert len(texts) == len(set(texts))
    assert len(texts) >= log["text"].nunique() > 2 * len(batches)


def test_embeddings_are_the_mean_of_the_tokens_and_do_not_depend_on_the_batch(folder):
    texts = ["This is an example sentence", "Each sentence is converted", "word " * 5000]
    found = encoders.Encoder(find(MODEL)).embed(texts)
    # The first numbers that the model's card gives for its example.
    np.testing.assert_allclose(found[0, :3], [0.0677, 0.0635, 0.0487], atol=2e-4)
    alone = encoders.Encoder(find(MODEL))
    np.testing.assert_allclose([alone.embed([text])[0] for text in texts], found, atol=1e-5)


def test_a_saved_network_downloads_nothing_unasked(encoded, folder, tmp_path):
    encoded.save(tmp_path / "model.npz")
    program = f"""
import socket, pytest, usermodel as um, pandas as pd
def refuse(*given): raise SystemExit("it went online")
socket.socket.connect = socket.getaddrinfo = refuse
network, log = um.load("model.npz"), pd.DataFrame({{"text": ["print it"]}})
for call in (um.Tracker, lambda n: um.replay(n, log), lambda n: um.fit(n, log)):
    with pytest.raises(um.UserModelError, match="usermodel fetch"):
        call(network)
um.replay(network.with_encoder(None), log)
assert "onnxruntime" not in __import__("sys").modules
print(um.replay(network.with_encoder({str(folder)!r}), log)["goal"][0])
"""
    env = os.environ | {"HF_HUB_CACHE": str(tmp_path / "empty")}
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert done.stdout == "print\n", done.stderr
    assert um.fetch_encoders(encoded) == {MODEL: folder}


def test_an_encoder_that_cannot_be_had_says_why(encoded, folder, tmp_path, monkeypatch):
    def fails(encoder, match):
        with pytest.raises(um.UserModelError, match=match):
            um.Tracker(encoded.with_encoder(encoder))

    fails(tmp_path / "absent", "not a folder")
    fails(tmp_path, "has no onnx/model.onnx")
    (tmp_path / "model.onnx").write_text("version https://git-lfs")
    fails(tmp_path, "has no tokenizer.json")
    shutil.copy(folder / "tokenizer.json", tmp_path)
    fails(tmp_path, "cannot be run")
    (tmp_path / "model.onnx").unlink()
    (tmp_path / "model.onnx").symlink_to(folder / "onnx" / "model.onnx")
    (tmp_path / "1_Pooling").mkdir()
    (tmp_path / "1_Pooling/config.json").write_text(json.dumps({"pooling_mode_cls_token": True}))
    fails(tmp_path, "is not the encoder that")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(um.UserModelError, match="could not be fetched"):
        um.fit(described("nobody/nothing"), dialogues(3))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"describe": "print"}, "takes each state"),
        ({"describe": {"a": {"b": "c"}}}, "must be a text"),
        ({"describe": {"a": "?!"}}, "must be a text"),
        ({"describe": {"a": "x" * 20_000}}, "over the limit"),
        ({"states": ["print", "shore"]}, "not a state"),
        ({"states": 3}, "need no count"),
        ({"text": {"parents": []}}, "need a text"),
        ({"describe": None, "encoder": MODEL, "text": {"parents": []}}, "has one parent"),
        ({"text": {"kind": "discrete"}}, "is for a cue"),
    ],
)
def test_bad_keys_are_refused(keys, message):
    with pytest.raises(um.NetworkError, match=message):
        described(**keys)


@pytest.mark.parametrize("value", [None, [[1.0]], "x", [float("nan")] * 3, {"a": 1}])
@pytest.mark.parametrize("key", ["keyword_scores", "base"])
def test_a_damaged_meaning_is_refused(light, key, value):
    data = light.to_dict()
    data["variables"]["text"]["meaning"][key] = value
    with pytest.raises(um.NetworkError, match="damaged"):
        um.Network.from_dict(data)


def test_an_encoder_that_was_added_after_the_fit_needs_another(light):
    added = light.with_variables([replace(light["text"], encoder=MODEL)])
    with pytest.raises(um.NetworkError, match="Run fit"):
        um.Tracker(added)


def test_a_goal_named_by_a_code_needs_a_description_or_a_label():
    network, log = described(describe={"print": None, "share": None, "G3": None}), dialogues()
    with pytest.raises(um.NetworkError, match='which texts belong to "G3"'):
        um.fit(network, log, hide="goal")
    fitted = um.fit(network, log.replace({"goal": {"refund": "G3"}}))
    assert guesses(fitted, OPENINGS["refund"]) == ["G3"] * 3


def test_names_and_endings():
    assert name_in_words("BookHotel_by-ATMCard") == "book hotel by atm card"
    assert alike("reserve", "reserving") and alike("pay", "pays") and alike("up", "up")
    assert not (alike("car", "cart2") or alike("transfer", "transport") or alike("2024", "20245"))


def test_a_draft_takes_descriptions(tmp_path):
    log = dialogues()
    log.loc[8:, "goal"] = None
    with pytest.warns(um.LogWarning, match='"share" in "goal" are not described'):
        draft = um.draft(log, describe={"print": 'a "copy": #1', "refund": None}, encoder="none")
    (tmp_path / "draft.yaml").write_text(draft)
    network = um.load(tmp_path / "draft.yaml")
    assert network["goal"].describe == {"print": ('a "copy": #1',), "refund": (), "share": ()}
    assert guesses(um.fit(network, log), ["the toner is low"]) == ["print"]
    assert "lasts" not in um.draft(log[["text"]], describe=DESCRIBE)
    with pytest.raises(um.LogError, match="no column of text"):
        um.draft(log.drop(columns="text").assign(action="click"), describe=DESCRIBE)


def test_the_commands_go_from_descriptions_to_events_to_label(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dialogues().drop(columns="goal").to_csv("log.csv", index=False)
    (tmp_path / "goals.yaml").write_text("print: a paper copy\nshare: [send it, a link]\nrefund:\n")
    given = ["print: a paper copy", "share=send it", "share: a link", "refund"]

    def run(*words):
        done = CliRunner().invoke(app, words, catch_exceptions=False)
        return done.stdout

    from_options = run(
        "init", "log.csv", *(f"--describe={each}" for each in given), "--encoder=none"
    )
    run("init", "log.csv", "--describe", "goals.yaml", "--encoder=none", "-o", "draft.yaml")
    assert (tmp_path / "draft.yaml").read_text() == from_options
    run("fit", "draft.yaml", "log.csv", "-o", "model.npz")
    run("suggest-labels", "model.npz", "log.csv", "--count=3", "-o", "next.csv")
    assert set(pd.read_csv("next.csv")["event:guess"]) == set(DESCRIBE)
    assert "no encoder" in run("fetch", "model.npz")


def test_suggested_labels_cover_the_states_and_spare_what_is_settled():
    goal = {"role": "goal", "states": ["a", "b"], "lasts": "session", "table": [0.5, 0.5]}
    table = [[0.4, 0.1, 0.001, 0.499], [0.1, 0.4, 0.499, 0.001]]
    action = {"role": "action", "states": list("abBA"), "parents": ["goal"], "table": table}
    network = um.Network.from_dict({"variables": {"goal": goal, "action": action}})
    log = pd.DataFrame(
        {"user": [1, 2, 3, 3, 3, 4, 5, 5], "action": list("AaabaBbb"), "goal": [None] * 7 + ["b"]},
        index=range(10, 18),
    )
    found = um.suggest_labels(network, log)
    assert list(found["user"]) == [3, 4, 2, 1]
    assert list(found.index - 10) == list(found["event:row"]) == [2, 5, 1, 0]
    assert list(found["event:guess"]) == list("abaa")
    np.testing.assert_allclose(found["event:probability"], [0.8, 0.998, 0.8, 0.998])
    assert um.suggest_labels(network, log.assign(goal="a")).empty


@pytest.mark.parametrize("sharpness", [1, 8])
def test_the_most_doubtful_events_are_not_suggested_however_sure_the_network(sharpness):
    goal = {"role": "goal", "states": ["low", "high"], "table": [0.5, 0.5]}
    table = [[-sharpness, 1], [sharpness, 1]]
    size = {"role": "cue", "kind": "gaussian", "parents": ["goal"], "table": table}
    network = um.Network.from_dict({"variables": {"goal": goal, "size": size}})
    sizes = np.random.default_rng(0).permutation(np.arange(-99.5, 100) / 100)
    log = pd.DataFrame({"size": [*sizes, *[0.01] * 300], "goal": [None] * 200 + ["high"] * 300})
    found = um.suggest_labels(network, log, count=2)
    np.testing.assert_allclose(sorted(found["size"]), [-0.3, 0.3], atol=0.011)
