"""Builds the manual as a site, with no network: `sphinx-build docs build/site`."""

import re

from docutils.nodes import Text

from napari_meanshift import __version__

project = "napari-meanshift"
release = __version__

extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc", "sphinx.ext.extlinks"]
html_theme = "furo"
html_title = f"{project} {release}"
html_show_copyright = False
myst_heading_anchors = 3  # Links to headings then work as they do on GitHub.
smartquotes = False  # It would turn the -- of an option into a dash.

default_role = "py:obj"
add_module_names = False
autodoc_typehints = "none"
numpydoc_show_class_members = False
extlinks = {"doi": ("https://doi.org/%s", "DOI:%s")}

# Users get these from a function, and never call the class.
_RETURNED = ("ClusterEvidence", "Image", "RegionClasses", "RegionTree")


def add_sidebar(app, name, source):
    """Make the sidebar from the index's lists, as GitHub would show a toctree as raw text."""
    if name != "index":
        return
    for section in source[0].split("\n## ")[1:]:
        caption = section.partition("\n")[0]
        pages = [f"{title} <{page}>" for title, page in re.findall(r"\[(.+?)\]\((.+?)\)", section)]
        pages += ["changelog"] if caption == "Reference" else []
        lines = ["", "```{toctree}", ":hidden:", f":caption: {caption}", *pages, "```", ""]
        source[0] += "\n".join(lines)


def hide_constructor(app, what, name, obj, options, signature, returns):
    return ("", None) if name.rpartition(".")[2] in _RETURNED else None


def shorten_citations(app, tree, name):
    """numpydoc makes each [1] unique with a hash, and cannot undo that in a Markdown page."""
    for text in list(tree.findall(Text)):
        if found := re.fullmatch(r"\[R[0-9a-f]+-(\d+)\]", text):
            text.parent.replace(text, Text(f"[{found[1]}]"))


def setup(app):
    app.connect("doctree-resolved", shorten_citations)
    app.connect("source-read", add_sidebar)
    app.connect("autodoc-process-signature", hide_constructor, priority=0)
