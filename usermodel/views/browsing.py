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
        if not search.done:
            parts.append(button("Closest", lambda: search.pick(image)))
            parts.append(button("This is it", lambda: search.accept(image)))
        return widgets.VBox(parts)

    def refresh() -> None:
        found = search.found
        row.children = list(map(card, search.display(count) if found is None else [found]))
        none.disabled, undo.disabled = search.done, not sum(steps)
        status.value = "Found." if found is not None else f"After {sum(steps)} answers."

    none, undo = button("None", search.pick), button("Undo", search.undo, -1)
    refresh()
    return widgets.VBox([row, widgets.HBox([none, undo, status])])
