"""How Sphinx builds the site, for `make docs`.

The pages are plain Markdown. The navigation comes from the links in index.md, and each page under
api/ is filled from the `__all__` of the package that it is named after.
"""

import inspect
import pkgutil
import re
from importlib import import_module
from itertools import takewhile

from sphinx.application import Sphinx

import usermodel

project = "usermodel"
release = usermodel.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
myst_heading_anchors = 4
default_role = "literal"
smartquotes_action = "D"  # dashes only, since a quoted word in a docstring is a value to type

autodoc_typehints = (
    "none"  # NumPy's aliases fill a screen each, and the docstrings say what goes in
)
autodoc_default_options = {"members": True, "inherited-members": True}
autosummary_generate = False
add_module_names = False
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = "usermodel"
html_static_path = html_css_files = ["site.css"]
html_copy_source = False
html_show_copyright = False

# Calls return these, but nobody imports them, so no `__all__` has them.
RETURNED = {
    "usermodel.recommend": ["evaluation.Evaluation", "recommender.Recommendation"],
    "usermodel.retrieval": ["search.Search", "relevance_feedback.Gathering"],
    "usermodel.transfer": ["shift.Shift", "shift.CueShift"],
}


def navigation(index: str) -> str:
    """A part of the sidebar for each section of the index, with the pages in its table."""
    trees = []
    for section in index.split("\n## ")[1:]:
        caption = section.splitlines()[0]
        links = re.findall(r"^\| \[(.*?)\]\((.*?)\.md\)", section, re.MULTILINE)
        entries = "".join(f"{title} <{page}>\n" for title, page in links)
        trees.append(f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{entries}```\n")
    return "".join(trees)


def reference(package: str) -> str:
    """A table of a package's public names, and then the docstring of each."""
    names = sorted(import_module(package).__all__, key=str.lower) + RETURNED.get(package, [])
    paths = [f"{package}.{name}" for name in names]
    objects = {path: pkgutil.resolve_name(path) for path in paths}
    table = "".join(f"   ~{path}\n" for path in paths if callable(objects[path]))
    entries = "".join(f"{directive(path, objects[path])}\n\n" for path in paths)
    return f"\n```{{eval-rst}}\n.. autosummary::\n   :nosignatures:\n\n{table}\n{entries}```\n"


def directive(path: str, value: object) -> str:
    if inspect.isclass(value):
        return f".. auto{'exception' if issubclass(value, Exception) else 'class'}:: {path}"
    if callable(value):
        return f".. autofunction:: {path}"
    package, _, name = path.rpartition(".")
    summary = f"A {type(value).__name__}, described at the top of this page."
    return f".. py:data:: {name}\n   :module: {package}\n\n   {summary}"


def complete_page(app: Sphinx, page: str, source: list[str]) -> None:
    if page == "index":
        source[0] += navigation(source[0])
    elif page.startswith("api/"):
        source[0] += reference(page.removeprefix("api/"))


def skip_foreign_member(
    app: Sphinx, kind: str, name: str, member: object, skip: bool, options: object
) -> bool:
    """Leave out what a class inherits from scikit-learn, pydantic or Python itself."""
    function = getattr(member, "fget", None) or getattr(member, "func", member)
    home = getattr(function, "__module__", None) or ""
    return skip or not home.startswith("usermodel.")


def keep_stars_of_axes(
    app: Sphinx, kind: str, name: str, member: object, options: object, lines: list[str]
) -> None:
    """In axes such as (option, *parents), reStructuredText would take the star for emphasis."""
    for number, line in enumerate(takewhile(lambda line: ">>>" not in line, lines)):
        lines[number] = re.sub(r"(`+.*?`+)|(?<=[( ])\*(?=\w+[,)])", lambda m: m[1] or r"\*", line)


def setup(app: Sphinx) -> None:
    app.connect("source-read", complete_page)
    app.connect("autodoc-skip-member", skip_foreign_member)
    app.connect("autodoc-process-docstring", keep_stars_of_axes)
