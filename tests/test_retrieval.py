"""Searches on simulated features and drawn images."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps
from scipy.special import softmax

import usermodel as um
from usermodel import views
from usermodel.retrieval import Collection, GuidedSearch, descriptors
from usermodel.retrieval.search import _TEMPERATURES

RANDOM, KINDS = np.random.default_rng(0), np.arange(600) % 6
FEATURES = RANDOM.normal(size=(6, 5))[KINDS] + RANDOM.normal(0, 0.6, (600, 5))
PICTURES = Collection(
    FEATURES, np.array(["jousts", "horse", "castle", "beach", "bus", "fruit"])[KINDS]
)


def seek(search, target, temperature=0.2, by="entropy", most=200):
    random = np.random.default_rng(target)
    for count in range(1, most):
        if target in (shown := search.display(4, by)):
            return count
        distances = np.linalg.norm(FEATURES[shown] - FEATURES[target], axis=1)
        search.pick(random.choice(shown, p=softmax(-distances / temperature)))
    return most


def test_picks_follow_bayes_rule_and_can_be_undone():
    search, scaled = PICTURES.search(), PICTURES.space.groups["features"]
    joint = np.ones((len(_TEMPERATURES), 600))
    for choice in (2, 0):
        before, shown = search.probabilities, search.display(4)
        search.pick([shown[choice]])
        distances = np.linalg.norm(scaled[shown, None] - scaled, axis=2)
        joint *= (
            0.99 * softmax(-distances / _TEMPERATURES[:, None, None], axis=1)[:, choice] + 0.0025
        )
        joint[:, shown] = 0
    np.testing.assert_allclose(search.probabilities, joint.sum(axis=0) / joint.sum(), atol=1e-5)
    search.undo()
    np.testing.assert_array_equal(search.probabilities, before)


def test_entropy_keywords_and_examples_each_cut_the_displays():
    targets = range(0, 600, 13)

    def mean(start, **options):
        return np.mean([seek(start(target), target, **options) for target in targets])

    usual = mean(lambda _: PICTURES.search())
    assert usual < mean(lambda _: PICTURES.search(), by="probability") < 15
    assert mean(lambda target: PICTURES.search(PICTURES.tags.texts[target] + "s")) < usual - 0.7
    nearest = np.argsort(PICTURES.space.squared(np.arange(600))[0], axis=1)[:, 3]
    assert mean(lambda target: PICTURES.search(example=nearest[target])) < usual - 0.7


def test_it_infers_care_and_the_features_that_are_used():
    two, found = Collection({"noise": RANDOM.normal(size=(600, 5)), "used": FEATURES}), {}
    for temperature in (0.05, 1.5):
        searches = [two.search() for _ in range(12)]
        for target, search in enumerate(searches):
            seek(search, target, temperature)
        found[temperature] = np.mean([(s.temperature, s.goes_by["used"]) for s in searches], axis=0)
    assert found[0.05][0] < found[1.5][0]
    assert found[0.05][1] > 0.5


def test_a_search_ends_and_refuses_stray_picks():
    search = Collection(FEATURES[:9]).search()
    first = search.display(4)
    with pytest.raises(um.UserModelError, match="latest display"):
        search.pick({*range(9)} - {*first})
    search.pick(first[:2])
    second = search.display(4)
    search.pick([])
    assert {search.found, *first, *second} == {*range(9)}
    search.pick(search.display(4))
    assert search.done
    assert search.display(4) == []


@pytest.mark.parametrize("method", ["auto", "query_vector", "reweighting", "svm"])
def test_marks_find_the_set(method):
    gathering = PICTURES.gather(0, method=method)
    for _ in range(2):
        shown = np.array(gathering.display(12))
        gathering.mark(shown[KINDS[shown] == 0], shown[KINDS[shown] != 0])
    assert not {*gathering.display(20)} & {*gathering.marks}
    assert np.mean(KINDS[gathering.display(20)] == 0) >= 0.7  # by chance, a sixth


def test_earlier_marks_improve_the_first_display():
    noise, together = Collection(RANDOM.normal(size=(600, 20))), range(0, 600, 6)
    first, later = (noise.gather(0, earlier=each).display(20) for each in ([], [together]))
    assert np.mean(KINDS[later] == 0) > np.mean(KINDS[first] == 0) + 0.3


@pytest.fixture
def folder(tmp_path):
    """Grey pictures, of which every third has a red and a blue patch, in either order."""
    for number in range(12):
        pixels = np.random.default_rng(number).integers(90, 160, (64, 96, 1)).repeat(3, axis=2)
        pixels[:32, :48] = (200, 0, 0) if number % 3 < 2 else (0, 200, 0)
        pixels[32:, 48:] = (0, 0, 200) if number % 3 != 1 else (200, 200, 0)
        pixels = pixels[::-1] if number % 2 else pixels
        Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / f"{number:02}.png")
    return tmp_path


def test_objects_of_interest_and_a_saved_index(folder):
    Collection.from_folder(folder).save(folder / "index.npz")
    pictures = um.load(folder / "index.npz")
    search = pictures.search()
    pictures.mark_objects(search, 0, [(0, 0, 0.5, 0.5), (0.5, 0.5, 1, 1)])
    assert {*search.ranking()[:4]} == {0, 3, 6, 9}


def test_photos_as_they_come(folder, monkeypatch):
    upright, exif = Image.open(folder / "00.png"), Image.Exif()
    exif[0x0112] = 6
    upright.rotate(90, expand=True).save(folder / "a turned.png", exif=exif)
    grey = ImageOps.grayscale(upright)
    grey.save(folder / "b grey.png")
    Image.fromarray(np.asarray(grey).astype(np.uint16) * 257).save(folder / "c deep.png")
    Image.new("RGBA", (1, 1), (0, 0, 0, 0)).save(folder / "d clear.png")
    Image.new("RGB", (1, 1), "white").save(folder / "e white.png")
    Image.new("1", (200, 200)).save(folder / "huge.png")
    (folder / "cut.png").write_bytes((folder / "00.png").read_bytes()[:200])
    monkeypatch.setattr(descriptors, "MOST_PIXELS", 10_000)
    pictures = Collection.from_folder(folder)
    assert list(pictures.skipped) == ["cut.png", "huge.png"]
    assert "limit" in pictures.skipped["huge.png"]
    assert pictures.space.squared([0, 13, 15], [12, 14, 16])[-1].diagonal().max() < 1e-4


def test_clicking_through(folder):
    pictures = Collection.from_folder(folder)
    search = pictures.search()
    row, _ = views.browse(pictures, search).children
    row.children[0].children[1].click()
    assert np.count_nonzero(search.probabilities) == 8
    row.children[0].children[2].click()
    assert search.done


def test_the_history_student(capsys):
    runpy.run_path(
        Path(__file__).parent.parent / "examples/history_student.py", run_name="__main__"
    )
    printed = capsys.readouterr().out
    assert "context: thesis on the English monarchy\ngoal: duels of mounted knights" in printed
    assert "with captions" in printed
    assert "next time: history student" in printed


def test_the_goal_sets_the_prior_and_picks_feed_back():
    tracker = um.Tracker(um.load("image_search"))
    told = GuidedSearch(PICTURES, tracker, "ann", goal="food")
    assert told.probabilities[KINDS == 5].sum() > 0.85
    assert "fruit" in told.query
    search = GuidedSearch(PICTURES, tracker, "bob")
    before = search.belief["goal"]["vehicles"]
    search.pick([image for image in search.display(60) if KINDS[image] == 4][:1])
    assert search.belief["goal"]["vehicles"] > 1.5 * before
