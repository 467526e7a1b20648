"""Clicking through an image search in a notebook."""

import io
from collections.abc import Callable
from html import escape
from typing import Any

from usermodel.extras import need


def browse(collection: Any, search: Any, count: int = 4) -> Any:
    """Each shown image with the buttons "Closest" and "This is it", above "None" and "Undo"."""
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
        parts += [widgets.HTML(escape(caption))] * (style == "with captions")
        if search.accepted is None:
            parts.append(button("Closest", lambda: search.pick(image)))
            parts.append(button("This is it", lambda: search.accept(image)))
        return widgets.VBox(parts)

    def refresh() -> None:
        ended, found = search.accepted is not None, search.found is not None
        shown = search.display(1, "probability") if found else search.display(count)
        row.children = list(map(card, shown))
        none.disabled, undo.disabled = ended or not shown, not sum(steps)
        progress = f"After {sum(steps)} answers." if shown else "No images are left."
        status.value = "Found." if ended else "Is it this one?" if found else progress

    none, undo = button("None", search.pick), button("Undo", search.undo, -1)
    refresh()
    return widgets.VBox([row, widgets.HBox([none, undo, status])])
