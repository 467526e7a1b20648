"""Clicking through an image search in a notebook."""

from __future__ import annotations

import io
from collections.abc import Callable
from html import escape
from typing import TYPE_CHECKING, Any

from usermodel.extras import need

if TYPE_CHECKING:
    from ipywidgets import VBox

    from usermodel.retrieval.collection import Collection
    from usermodel.retrieval.search import Search


def browse(collection: Collection, search: Search, count: int = 4) -> VBox:
    """Click through a search for one image. It needs the extras `notebook` and `images`.

    Each shown image has the buttons "Closest" and "This is it", above "None" and "Undo".

    Parameters
    ----------
    collection
        A collection that was made from a folder.
    search
        A search of it, which the buttons answer.
    count
        How many images to show at a time.

    Returns
    -------
    VBox
        A widget to display.

    Raises
    ------
    UserModelError
        If the collection has only features, or `count` is below 1.

    Examples
    --------
    >>> from usermodel import views
    >>> from pathlib import Path
    >>> from PIL import Image
    >>> from usermodel.retrieval import Collection
    >>> Path("photos").mkdir(exist_ok=True)
    >>> for colour in ("blue", "red"):
    ...     Image.new("RGB", (32, 32), colour).save(f"photos/{colour}.png")
    >>> pictures = Collection.from_folder("photos")
    >>> widget = views.browse(pictures, pictures.search())
    """
    widgets = need("ipywidgets", "notebook")
    row, status, steps = widgets.HBox(layout={"flex_flow": "row wrap"}), widgets.HTML(), []

    def button(title: str, act: Callable[[], Any], change: int = 1) -> Any:
        def clicked(_: Any) -> None:
            act()
            steps.append(change)
            refresh()

        made = widgets.Button(description=title)
        made.on_click(clicked)
        return made

    def card(image: int) -> Any:
        style = getattr(search, "presentation", "thumbnails")
        picture = io.BytesIO()
        collection.image(image, 320 if style == "large previews" else 160).save(picture, "png")
        caption = f"{collection.names[image]} {collection.tags.texts[image]}"
        parts = [widgets.Image(value=picture.getvalue(), format="png")]
        if style == "with captions":
            parts.append(widgets.HTML(escape(caption)))
        if search.accepted is None:
            parts.append(button("Closest", lambda: search.pick(image)))
            parts.append(button("This is it", lambda: search.accept(image)))
        return widgets.VBox(parts)

    def refresh() -> None:
        ended, found = search.accepted is not None, search.found is not None
        shown = search.display(1, "probability") if found else search.display(count)
        row.children = list(map(card, shown))
        none.disabled, undo.disabled = ended or not shown, not sum(steps)
        if ended:
            status.value = "Found."
        elif found:
            status.value = "Is it this one?"
        else:
            status.value = f"After {sum(steps)} answers." if shown else "No images are left."

    none, undo = button("None", search.pick), button("Undo", search.undo, -1)
    refresh()
    return widgets.VBox([row, widgets.HBox([none, undo, status])])
