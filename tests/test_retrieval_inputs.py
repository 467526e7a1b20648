"""Features, words, files and orders of steps as people really bring them."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import sparse

import usermodel as um
from usermodel import views
from usermodel.retrieval import Collection, GuidedSearch

FEATURES = np.random.default_rng(0).normal(size=(200, 8))
GREY = np.random.default_rng(0).integers(256, size=(40, 50), dtype=np.uint8)
PICTURES = Collection(FEATURES, ["castle", "bus", "fruit", "horse"] * 50)
BOX = [(0, 0, 0.5, 0.5)]


def distances(features):
    return Collection(features).space.squared(np.arange(120, 200), np.arange(120, 200))[0]


@pytest.mark.parametrize(
    "features", [FEATURES + 1e9, FEATURES * 1e25, FEATURES * 1e-25, sparse.csr_array(FEATURES)]
)
def test_units_and_sparseness_change_no_distance(features):
    np.testing.assert_allclose(distances(features), distances(FEATURES), atol=1e-4)


@pytest.mark.parametrize(("rows", "value"), [(1, 1e6), (120, 0)])
def test_stray_rows_and_blank_ones_do_not_set_the_scale(rows, value, tmp_path):
    features = FEATURES.copy()
    features[:rows] = value
    assert np.median(distances(features)) == pytest.approx(1, abs=0.15)
    (pictures := Collection(features)).save(tmp_path / "index.npz")
    loaded = um.load(tmp_path / "index.npz").space.groups["features"]
    np.testing.assert_allclose(loaded, pictures.space.groups["features"], 1e-4, 1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Collection(sparse.coo_array((10**5, 10**5))), "limit of 500,000,000"),
        (lambda: Collection(FEATURES[:2], {"a": "cat", "b": "dog"}), "must be a list"),
        (lambda: PICTURES.search().pick(None), 'not "None"'),
        (lambda: PICTURES.gather([1, 200]), 'not "200"'),
        (lambda: PICTURES.gather(seed=-1), "seed"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(um.UserModelError, match=message):
        call()


@pytest.mark.parametrize(
    ("words", "tag"),
    [
        ("a duel of knights", "knight"),
        ("Cities", "city"),
        (["glasses"], "glass"),
        ("plane", "planes"),
        ("plan", "plans"),
        ("queen's knight", "knight"),
        ("cafe\u0301", "caf\u00e9"),
        ("7", 7),
    ],
)
def test_words_find_their_tag(words, tag):
    tags = ["knight", "city", "glass", "planes", "plans", "caf\u00e9", 7, "king's", None, np.nan]
    chances = Collection(FEATURES, tags + ["a photo of a dog"] * 190).search(words).probabilities
    assert chances[tags.index(tag)] > 0.85


def test_a_set_is_sought_before_any_image_is_relevant():
    kinds = np.arange(200) // 50
    gathering = Collection(FEATURES + 9 * np.eye(8)[kinds]).gather()
    assert {*kinds[gathering.display(20)]} == {0, 1, 2, 3}
    gathering.mark(irrelevant=[0, 50, 150])
    assert {*kinds[gathering.display(20)]} == {2}


def test_a_group_may_be_called_all():
    views = Collection({"all": FEATURES, "text": FEATURES}).search().goes_by
    assert views == pytest.approx(dict.fromkeys(["all", "text", "all + text"], 1 / 3))


def test_many_earlier_searches():
    assert PICTURES.gather(1, earlier=[[1, 150]] * 400).display(1) == [150]


def test_an_acceptance_stands_until_it_is_undone():
    search = PICTURES.search()
    shown = search.display(4)
    search.accept(shown[0])
    with pytest.raises(um.UserModelError, match="undo"):
        search.pick(shown[1])
    assert search.found == shown[0]
    search.undo()
    search.pick(shown[1])
    assert search.accepted is None


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "deep").mkdir()
    Image.fromarray(GREY).save(tmp_path / "deep" / "cafe\u0301.png")
    Image.fromarray(GREY.astype(np.float32) / 255).save(tmp_path / "floats.tif")
    Image.fromarray(GREY.astype(np.int32)).save(tmp_path / "integers.tif")
    Image.fromarray(GREY).convert("CMYK").save(tmp_path / "print.tif")
    return tmp_path


def test_every_depth_gives_the_same_picture_and_nothing_is_passed_over_in_silence(folder):
    (folder / "link").symlink_to(folder / "deep")
    (folder / "lost.png").symlink_to(folder / "nowhere")
    (folder / "odd.qoi").write_bytes(b"qoif\0\0\0\x09\0\0\0\x09\x03\0")
    pictures = Collection.from_folder(folder)
    assert list(pictures.skipped) == ["link", "lost.png", "odd.qoi"]
    for image in range(4):
        np.testing.assert_array_equal(pictures.image(image).convert("L"), GREY)


def test_tags_from_a_table(folder):
    tags = pd.Series(["cup", "ink", "page"], ["deep\\caf\u00e9.png", "./print.tif", "print.tif"])
    assert Collection.from_folder(folder, tags).tags.texts == ["cup", "", "", "ink page"]
    with pytest.raises(um.UserModelError, match="read_csv"):
        Collection.from_folder(folder, "tags.csv")


def test_objects_leave_the_display_open_and_serve_for_sets(folder):
    Image.new("RGB", (9, 9), "red").save(folder / "a red.png")
    pictures = Collection.from_folder(folder)
    search, gathering = pictures.search(), pictures.gather()
    shown = search.display(2)
    pictures.mark_objects(search, shown[0], BOX)
    search.pick(shown[0])
    assert not search.probabilities[shown].any()
    pictures.mark_objects(gathering, 1, BOX)
    assert gathering.ranking()[-1] == 0
    with pytest.raises(um.UserModelError, match="another collection"):
        pictures.mark_objects(PICTURES.search(), 0, BOX)
    with pytest.raises(um.UserModelError, match="list of boxes"):
        pictures.mark_objects(search, 0, [*BOX, (0, 1)])


def test_an_image_past_the_threshold_can_be_turned_down(folder):
    pictures = Collection.from_folder(folder, {"print.tif": "ink"})
    search = pictures.search("ink", threshold=0.9)
    row, below = views.browse(pictures, search).children
    assert (search.found, len(row.children), below.children[0].disabled) == (3, 1, False)
    below.children[0].click()
    assert (search.found, len(row.children)) == (None, 3)


def test_the_network_understands_plurals():
    tracker = um.Tracker(um.load("image_search"))
    expected = tracker.observe("bob", {"action": "say", "words": "elephant and bird"})["goal"]
    search = GuidedSearch(PICTURES, tracker, "ann", "Elephants and birds")
    assert search.belief["goal"] == pytest.approx(expected)


@pytest.mark.parametrize("stored", [False, True])
def test_undo_reaches_the_tracker(stored, tmp_path):
    store = tmp_path / "beliefs.db" if stored else None
    with um.Tracker(um.load("image_search"), store, history=3) as tracker:
        GuidedSearch(PICTURES, tracker, 7, "a logo for a client")
        search, before = GuidedSearch(PICTURES, tracker, 7, "castle"), []

        def state():
            chances = search.probabilities.tolist()
            return tracker.export(7), search.belief.to_dict(), search.query, chances

        for step in (
            lambda: search.pick(search.display(4)[0]),
            lambda: search.say("history thesis"),
            lambda: search.like(5),
            lambda: search.pick(search.display(4)[:0]),
            lambda: search.accept(199),
        ):
            before.append(state())
            step()
            assert state() != before[-1]
        while before:
            search.undo()
            assert state() == before.pop()


def test_undo_loses_no_later_event_and_brings_no_one_back():
    tracker = um.Tracker(um.load("image_search"))
    search = GuidedSearch(PICTURES, tracker, "ann")
    search.say("castle")
    search.say("church")
    GuidedSearch(PICTURES, tracker, "ann", "a logo for a client")
    held = tracker.export("ann")
    search.undo()
    assert tracker.export("ann") == held
    tracker.forget("ann")
    search.undo()
    assert "ann" not in tracker


def test_a_step_that_the_tracker_refuses_is_not_taken(tmp_path):
    with um.Tracker(um.load("image_search"), tmp_path / "beliefs.db") as tracker:
        search = GuidedSearch(PICTURES, tracker, "ann")
    shown = search.display(4)
    with pytest.raises(um.UserModelError, match="closed"):
        search.pick(shown[0])
    assert search.probabilities[shown].all()
