"""The `usermodel` command."""

import json
import subprocess
import sys

import pandas as pd
import pytest
from affect_data import few_labels, people, person

import usermodel as um
from usermodel.cli.main import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command line in an empty folder; gives its exit code or message, and its output."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr("warnings.formatwarning", None)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["usermodel", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, capsys.readouterr().out

    return run


def test_from_a_network_with_no_numbers_to_beliefs(run):
    assert run("simulate assistant --users 30 --events 10 --hidden -o log.csv")[0] == 0
    log = pd.read_csv("log.csv").rename(columns={"query": "text", "user": "who"})
    log.to_parquet("log.parquet")
    assert "Fitted to 300 events" in run("fit dialogue log.parquet --user who -o model.npz")[1]
    assert run("replay model.npz log.parquet --hide goal --mode smooth -o out.parquet")[0] == 0
    expected = um.replay(um.load("model.npz"), log, "smooth", hide="goal")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), expected)
    assert list(expected["user"]) == list(log["who"])
    assert json.loads(run("evaluate dialogue log.parquet --user who --json")[1])["held_out"]
    assert run("convert model.npz -o model.yaml")[0] == 0
    assert "goal (goal, 3 states" in run("show model.yaml")[1]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("replay assistant log.csv -o out.csv", 'log.csv, row 2: "main" is not a state of "power"'),
        ("replay assistant log.csv -o log.csv", "also an input"),
        ("replay assistant ~/log.csv -o ~/log.csv", "also an input"),
        ("replay assistant log.csv -o out.txt", ".parquet"),
        ("replay assistant log.csv -o nowhere/out.csv", "folder does not exist"),
        ("replay assistant log.csv --hide gaol", 'Did you mean "goal"'),
        ("replay asistant log.csv", "ready networks"),
        ("replay dialogue log.csv", "Run fit"),
        ("fit dialogue log.csv -o out.npz", "no column for any variable"),
    ],
)
def test_an_error_is_a_line_and_leaves_the_files_alone(run, tmp_path, line, message):
    files = {"log.csv": "time,power\n1,mains\n2,main\n", "out.csv": "precious"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    error, _ = run(line)
    assert message in error
    assert "\n" not in error
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == files


def test_the_process_fails_without_a_traceback():
    done = subprocess.run(
        [sys.executable, "-m", "usermodel", "show", "x"], capture_output=True, text=True
    )
    assert done.returncode == 1
    assert done.stderr.startswith("error: x: no such file")


def test_an_affect_model_from_fit_to_replay(run):
    people(3, rows=100).to_csv("known.csv", index=False)
    few_labels(person(9)).to_csv("new.csv", index=False)
    assert run("affect known.csv -o general.npz")[0] == 0
    assert "Adapted with 25 labels" in run("adapt general.npz new.csv -o adapted.npz")[1]
    assert run("replay adapted.npz new.csv --hide label --mode smooth -o out.csv")[0] == 0
    assert list(pd.read_csv("out.csv")["label"]) == list(um.load("adapted.npz").predict("new.csv"))
    assert "each with its own network" in run("replay adapted.npz known.csv")[0]
    assert run("predict adapted.npz known.csv -o out.csv")[0] == 0
    assert list(pd.read_csv("out.csv")["label"]) == list(
        um.load("adapted.npz").predict("known.csv")
    )


def test_recommending_from_ratings_and_from_a_saved_model(run):
    rows = [
        (u, item, 3 + (item == "a") - (item == "b"), "home") for u in range(9) for item in "abc"
    ]
    pd.DataFrame(rows, columns=["user", "item", "rating", "place"]).to_csv("r.csv", index=False)
    assert "RMSE" in run("recommend r.csv")[1]
    assert run("recommend r.csv -o r.npz")[0] == 0
    printed = run("recommend r.npz --user new --context place=home")[1]
    assert [line.strip('"')[0] for line in printed.splitlines()[1:]] == list("acb")
    assert "is a recommender" in run("replay r.npz r.csv")[0]


def test_predictions_are_written_and_scored(run):
    assert run("simulate assistant --users 5 --events 10 -o log.csv")[0] == 0
    assert run("replay assistant log.csv --predict action --predict dwell --top 2 -o o.csv")[0] == 0
    expected = um.replay(um.load("assistant"), "log.csv", predict=["action", "dwell"], top=2)
    pd.testing.assert_frame_equal(
        pd.read_csv("o.csv").iloc[:, 2:], expected.iloc[:, 2:], check_dtype=False
    )
    assert "macro-F1" in run("evaluate assistant log.csv --target action")[1]
    assert "RMSE" in run("evaluate assistant log.csv --target dwell")[1]
