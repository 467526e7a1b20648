"""A collection of images, indexed for searching."""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from usermodel.errors import UserModelError, check_count, listing
from usermodel.model.file.expect import expect, expect_array, expect_list
from usermodel.model.file.save import check_format, save_arrays
from usermodel.model.schema import FORMAT
from usermodel.progress import Progress
from usermodel.retrieval.descriptors import (
    REGION_FEATURES,
    REGIONS,
    Box,
    Square,
    index_file,
    opened,
)
from usermodel.retrieval.relevance_feedback import Gathering, Method
from usermodel.retrieval.search import Search, floored
from usermodel.retrieval.space import FeatureSpace
from usermodel.retrieval.tags import Tags, phrase

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from PIL.Image import Image
    from scipy.sparse import sparray, spmatrix

_OBJECT = 0.08  # the distance between regions over which an object's pull falls by e
_MANY = 100  # files, from which starting processes pays


def _spelling(name: Any) -> str:
    """Systems differ in how they write accents and the folders of a path."""
    return unicodedata.normalize("NFC", Path(str(name).replace("\\", "/")).as_posix())


def _tags_by_name(tags: Any, names: list[str], folder: Any) -> dict[str, str]:
    if not hasattr(tags, "items") or hasattr(tags, "columns"):
        raise UserModelError(
            "tags must map the images' names to their words. From a file, give for example "
            "pandas.read_csv(path, index_col=0)['tags']."
        )
    found = {_spelling(name): list[Any]() for name in names}
    if strays := [name for name, _ in tags.items() if _spelling(name) not in found]:
        raise UserModelError(f"{folder} has no {listing(strays)}, which have tags.")
    for name, words in tags.items():
        found[_spelling(name)].append(words)
    return {name: phrase(found[_spelling(name)]) for name in names}


def _named(pairs: Any, part: str) -> list[list[Any]]:
    """A saved list of [name, value]."""
    found = [expect_list(pair, part, length=2) for pair in expect_list(pairs, part)]
    names = expect_list([name for name, _ in found], part, str)
    expect(len(set(names)) == len(names), part)
    return found


class Collection:
    """Images to search among, each known by its row number.

    Parameters
    ----------
    features
        A matrix (image, feature) of any scale, or a mapping from names to several, each a way in
        which a person may compare images.
    tags
        A text, or a list of words, for each image.

    Attributes
    ----------
    folder, names, skipped
        After `from_folder`: the folder's full path, each image's path within it, and the reason for
        each file that was left out.

    Raises
    ------
    UserModelError
        If the features are not matrices of numbers, or the tags are not one for each image.

    Examples
    --------
    >>> from usermodel.retrieval import Collection
    >>> pictures = Collection([[0], [1], [8], [9]], tags=["joust", "duel", "beach", "sea"])
    >>> len(pictures)
    4
    """

    def __init__(
        self,
        features: ArrayLike | sparray | spmatrix | Mapping[str, ArrayLike],
        tags: Sequence[Any] | None = None,
    ) -> None:
        self.space = FeatureSpace(
            features if isinstance(features, Mapping) else {"features": features}
        )
        if isinstance(tags, str | os.PathLike | Mapping) or hasattr(tags, "columns"):
            raise UserModelError("tags must be a list, with the words of each image in turn.")
        if tags is not None and len(tags) != len(self):
            raise UserModelError(f"There are {len(self):,} images, but tags for {len(tags):,}.")
        self.tags = Tags([""] * len(self) if tags is None else list(map(phrase, tags)))
        self.folder, self.names, self.skipped = "", list[str](), dict[str, str]()
        self._regions: np.ndarray | None = None

    @classmethod
    def from_folder(
        cls, folder: str | os.PathLike[str], tags: Mapping[str, Any] | None = None
    ) -> Collection:
        """Index every image under a folder. It needs the extra `images`.

        Parameters
        ----------
        folder
            The folder, which is searched to any depth. Hidden files are passed over.
        tags
            The words of each image that has any, by its path within the folder.

        Returns
        -------
        Collection
            The images, in the order of `names`. `skipped` says why any file is not among them.

        Raises
        ------
        UserModelError
            If the folder has no images, or `tags` names a file that it does not have.

        Examples
        --------
        >>> from pathlib import Path
        >>> from PIL import Image
        >>> from usermodel.retrieval import Collection
        >>> Path("photos").mkdir(exist_ok=True)
        >>> for colour in ("blue", "red"):
        ...     Image.new("RGB", (32, 32), colour).save(f"photos/{colour}.png")
        >>> pictures = Collection.from_folder("photos")
        >>> pictures.names
        ['blue.png', 'red.png']
        """
        from joblib import Parallel, delayed

        root = Path(folder).expanduser().resolve()
        found = [p.relative_to(root) for p in root.rglob("*") if p.is_file() or p.is_symlink()]
        names = sorted(p.as_posix() for p in found if not any(s[0] == "." for s in p.parts))
        texts = _tags_by_name({} if tags is None else tags, names, folder)
        run = Parallel(-1 if len(names) > _MANY else 1, return_as="generator")
        indexed, skipped = dict[str, Any](), dict[str, Any]()
        with Progress("Indexing") as advance:
            results = run(delayed(index_file)(root / name) for name in names)
            for name, result in zip(names, results, strict=True):
                if isinstance(result, str):
                    skipped[name] = result
                else:
                    indexed[name] = result
                advance(1 / len(names))
        if not indexed:
            raise UserModelError(
                f"{folder} is no folder of images. {next(iter(skipped.values()), '')}"
            )
        wholes, regions = zip(*indexed.values(), strict=True)
        groups = {group: np.array([each[group] for each in wholes]) for group in wholes[0]}
        for each in (groups["texture"], groups["shape"]):  # whose rare bins say as much as any
            each /= each.std(axis=0) + 0.1 * each.std(axis=0).mean() + 1e-9
        collection = cls(groups, [texts[name] for name in indexed])
        collection.folder, collection.names, collection.skipped = str(root), list(indexed), skipped
        collection._regions = np.array(regions)
        return collection

    def __len__(self) -> int:
        return self.space.size

    def __repr__(self) -> str:
        lines = [f"Collection of {len(self):,} images, by {', '.join(self.space.groups)}"]
        return "\n".join(lines + [f"  skipped: {why}" for why in list(self.skipped.values())[:10]])

    def image(self, image: int, side: int = 512) -> Image:
        """Open an image, through Pillow.

        Parameters
        ----------
        image
            The image's row number.
        side
            The most pixels that its longer side may have.

        Returns
        -------
        Image
            The picture.

        Raises
        ------
        UserModelError
            If there is no such image, or the collection was not made from a folder.

        Examples
        --------
        >>> from pathlib import Path
        >>> from PIL import Image
        >>> from usermodel.retrieval import Collection
        >>> Path("photos").mkdir(exist_ok=True)
        >>> for colour in ("blue", "red"):
        ...     Image.new("RGB", (32, 32), colour).save(f"photos/{colour}.png")
        >>> pictures = Collection.from_folder("photos")
        >>> pictures.image(0, side=16).size
        (16, 16)
        """
        check_count("side", side)
        if not self.names:
            raise UserModelError("This collection has only features. Make it with from_folder.")
        return opened(Path(self.folder, self.names[self.space.rows([image])[0]]), side)

    def _prior(
        self, words: str, earlier: Iterable[Iterable[int]], about: Iterable[int]
    ) -> np.ndarray:
        """Images that were relevant together with those it is `about`, or at all, are likelier."""
        factors, known = np.ones(len(self)), self.space.rows(about)
        if not np.iterable(earlier):
            raise UserModelError("earlier must be a list, with the images of each earlier search.")
        for images in map(self.space.rows, earlier):
            if not len(known):
                factors[images] += 1
            elif np.isin(known, images).any():
                factors[images] += 19
        prior = self.tags.prior({phrase(words): 1}) * factors
        return prior / prior.sum()

    def search(
        self, words: str = "", *, example: int | None = None, threshold: float = 0.95, seed: int = 0
    ) -> Search:
        """Start a search for one image, perhaps from keywords or from an example.

        Parameters
        ----------
        words
            Keywords, which favour the images whose tags match them.
        example
            An image that is like the target, but is not it.
        threshold
            The probability at which an image counts as `found`.
        seed
            The seed of every random choice. The same seed gives the same result.

        Returns
        -------
        Search
            The search, which shows images by `display` and takes answers by `pick`.

        Raises
        ------
        UserModelError
            If there is no such example, or `threshold` is not above 0 and at most 1.

        Examples
        --------
        >>> from usermodel.retrieval import Collection
        >>> pictures = Collection([[0], [1], [8], [9]], tags=["joust", "duel", "beach", "sea"])
        >>> pictures.search("beach").display(1, by="probability")
        [2]
        """
        search = Search(self.space, self.tags.prior({phrase(words): 1}), threshold, seed)
        if example is not None:
            search.like(example)
        return search

    def gather(
        self,
        examples: int | Iterable[int] = (),
        words: str = "",
        *,
        method: Method = "auto",
        earlier: Iterable[Iterable[int]] = (),
        seed: int = 0,
    ) -> Gathering:
        """Start a search for a set of images.

        Parameters
        ----------
        examples
            Images that are known to be relevant.
        words
            Keywords, which favour the images whose tags match them.
        method
            "query_vector" (Rocchio), "reweighting", "svm", or "auto" to blend them by how well each
            foretells the marks.
        earlier
            The `relevant` images of each earlier search, which improve the first display.
        seed
            The seed of every random choice. The same seed gives the same result.

        Returns
        -------
        Gathering
            The search, which shows images by `display` and takes answers by `mark`.

        Raises
        ------
        UserModelError
            If an image or the method is unknown.

        Examples
        --------
        >>> from usermodel.retrieval import Collection
        >>> pictures = Collection([[0], [1], [8], [9]], tags=["joust", "duel", "beach", "sea"])
        >>> pictures.gather(examples=[0]).display(1)
        [1]
        """
        rows = self.space.rows(examples)
        gathering = Gathering(self.space, method, self._prior(words, earlier, rows), seed)
        gathering.mark(rows)
        return gathering

    def mark_objects(self, search: Search | Gathering, image: int, boxes: Sequence[Box]) -> None:
        """Tell a search that what it seeks has things like all of these regions of an image.

        Parameters
        ----------
        search
            A search of this collection, for one image or for a set.
        image
            The image's row number.
        boxes
            The regions, each (left, top, right, bottom) in shares of the width and height.

        Raises
        ------
        UserModelError
            If a box is not valid, the search is of another collection, or this one was not made
            from a folder.

        Examples
        --------
        >>> from pathlib import Path
        >>> from PIL import Image
        >>> from usermodel.retrieval import Collection
        >>> Path("photos").mkdir(exist_ok=True)
        >>> for colour in ("blue", "red"):
        ...     Image.new("RGB", (32, 32), colour).save(f"photos/{colour}.png")
        >>> pictures = Collection.from_folder("photos")
        >>> pictures.mark_objects(pictures.search(), 0, [(0, 0, 0.5, 0.5)])
        """
        picture = self.image(image)
        if search.space is not self.space:
            raise UserModelError("That search is of another collection.")
        try:
            corners = np.array(boxes, float)
            fits = corners.shape[1:] == (4,) and len(corners) and (abs(corners - 0.5) <= 0.5).all()
        except (ValueError, TypeError):
            fits = False
        if not (fits and (corners[:, :2] < corners[:, 2:]).all()):
            raise UserModelError("Give a list of boxes (left, top, right, bottom), from 0 to 1.")
        regions, logs = np.asarray(self._regions, np.float32), np.zeros(len(self))
        for wanted in Square.of(picture).regions(list(corners)):
            logs -= np.linalg.norm(regions - wanted, axis=2).min(axis=1) / _OBJECT
        runner_up = -min(2, len(logs))  # the marked image matches itself, which says nothing
        logs[image] = np.partition(logs, runner_up)[runner_up]
        search.weigh(floored(logs))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the index, without the images, to a file that `usermodel.load` opens.

        Parameters
        ----------
        path
            A name that ends in `.npz`. A file that is there is replaced.

        Raises
        ------
        UserModelError
            If the name has another suffix.

        Examples
        --------
        >>> from usermodel.retrieval import Collection
        >>> pictures = Collection([[0], [1], [8], [9]], tags=["joust", "duel", "beach", "sea"])
        >>> pictures.save("pictures.npz")
        """
        save_arrays(self.to_dict(), path, "collection")

    def to_dict(self) -> dict[str, Any]:
        """The index as the data that its file holds.

        Returns
        -------
        dict[str, Any]
            Plain values and NumPy arrays, which `from_dict` takes.

        Examples
        --------
        >>> from usermodel.retrieval import Collection
        >>> pictures = Collection([[0], [1], [8], [9]], tags=["joust", "duel", "beach", "sea"])
        >>> pictures.to_dict()["collection"]["tags"]
        ['joust', 'duel', 'beach', 'sea']
        """
        keys = {"groups": list(self.space.groups.items()), "tags": self.tags.texts}
        files = [self.folder, self.names, list(self.skipped.items()), self._regions]
        return {"format": FORMAT, "collection": keys | {"files": files}}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Collection:
        """A collection from the data that its file holds.

        Parameters
        ----------
        data
            What `to_dict` gave.

        Returns
        -------
        Collection
            The collection.

        Raises
        ------
        UserModelError
            If the data is damaged, or of a later format.

        Examples
        --------
        >>> from usermodel.retrieval import Collection
        >>> pictures = Collection([[0], [1], [8], [9]], tags=["joust", "duel", "beach", "sea"])
        >>> len(Collection.from_dict(pictures.to_dict()))
        4
        """
        check_format(data)
        keys: Any = data.get("collection")
        expect(isinstance(keys, Mapping) and keys.keys() >= {"groups", "tags", "files"}, "its keys")
        groups = {
            name: expect_array(features, "its features", np.float32, (None, None))
            for name, features in _named(keys["groups"], "its features")
        }
        loaded = cls(groups, expect_list(keys["tags"], "its tags", str))
        folder, names, skipped, regions = expect_list(keys["files"], "its files", length=4)
        loaded.folder, *loaded.names = expect_list(
            [folder, *expect_list(names, "its files")], "its files", str
        )
        loaded.skipped = dict(_named(skipped, "its skipped files"))
        if loaded.names:
            expect(len(loaded.names) == len(loaded), "its files")
            shape = len(loaded), len(REGIONS), REGION_FEATURES
            loaded._regions = expect_array(regions, "its regions", np.float16, shape, 0, 1)
        return loaded
