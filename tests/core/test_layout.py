"""Names that a reader can search for, and a package that leaves its host as it was."""

import ast
from collections import Counter
from pathlib import Path

import napari_meanshift

SOURCES = {
    path: path.read_text("utf-8") for path in Path(napari_meanshift.__file__).parent.rglob("*.py")
}


def repeated(names):
    return [name for name, count in Counter(names).items() if count > 1]


def test_no_two_modules_share_a_name():
    assert repeated(path.name for path in SOURCES) == ["__init__.py"]


def test_no_two_classes_share_a_name():
    nodes = (node for text in SOURCES.values() for node in ast.walk(ast.parse(text)))
    assert repeated(node.name for node in nodes if isinstance(node, ast.ClassDef)) == []


def test_only_the_kernel_decorator_calls_numba():
    assert [path.name for path, text in SOURCES.items() if "njit" in text] == ["kernels.py"]
