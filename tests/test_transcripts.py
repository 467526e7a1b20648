"""The tutorial and other pages show what their steps print."""

import pytest
import transcripts


@pytest.mark.parametrize("page", transcripts.PAGES, ids=lambda page: page.name)
def test_a_page_shows_what_its_steps_print(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shown = [(step, printed) for step, printed in transcripts.run(page) if step[3] is not None]
    assert shown
    for step, printed in shown:
        assert transcripts.agree(step[3], printed), (
            f"{step[2]}\nprints\n\n{printed}\nRun `python tests/transcripts.py docs/{page.name}`, "
            "and check that the prose still holds."
        )


@pytest.mark.parametrize(
    ("printed", "agrees"),
    [
        ("write  0.872 on 40 users", True),
        ("write 0.82 on 40 users", False),
        ("write 0.87 on 41 users", False),
        ("print 0.87 on 40 users", False),
        ("write 0.87 on 40 users 0.5", False),
    ],
)
def test_only_spacing_and_last_digits_may_differ(printed, agrees):
    assert transcripts.agree("write 0.87 on 40 users", printed) == agrees
