"""Sets of OME-TIFF files, of which one document says which planes lie in which file."""

import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from tifffile import tiffcomment

from napari_meanshift.core.errors import InputError
from napari_meanshift.io.remembering import latest_remembered


class IncompleteSet(InputError):
    missing: frozenset[Path] = frozenset()


def is_described_elsewhere(tiff: Any) -> bool:
    return tiff.is_ome and "BinaryOnly" in tiff.pages.first.description and not tiff.is_mmstack


def document_elsewhere(tiff: Any) -> str | None:
    """The OME document that another file of the set holds for this one, if that is at hand."""
    if not is_described_elsewhere(tiff):
        return None
    link = ElementTree.fromstring(tiff.ome_metadata).find("{*}BinaryOnly")
    name = "" if link is None else Path(link.get("MetadataFile", "")).name
    if not (path := Path(tiff.filehandle.dirname, name)).is_file():
        return None
    text = tiffcomment(path) if path.suffix.lower() != ".ome" else path.read_text("utf-8")
    # tifffile would take the document's own identifier for this file's.
    return re.sub(r'(<OME\s[^>]*?)\bUUID="[^"]*"', r"\1", str(text), count=1)


def described_images(tiff: Any) -> list[Element]:
    return _document(tiff)[1]


@latest_remembered
def images_at_hand(tiff: Any) -> list[Element]:
    """One for each of tifffile's series, which leave out an image that has none of its files."""
    return [image for image in described_images(tiff) if any(_files(tiff, image).values())]


def check_complete(tiff: Any, number: int) -> None:
    files = _files(tiff, images_at_hand(tiff)[number])
    if missing := [path for path, is_there in files.items() if not is_there]:
        others = f" and {len(missing) - 1:,} more" * (len(missing) > 1)
        error = IncompleteSet(
            f"{tiff.filehandle.path} is one of a set of files, which lacks {missing[0].name}"
            f"{others}: keep them all in one folder, under their original names."
        )
        error.missing = frozenset(missing)
        raise error


@latest_remembered
def _document(tiff: Any) -> tuple[str | None, list[Element]]:
    """The identifier of the file itself, and the images that have pixels in some TIFF."""
    root = ElementTree.fromstring(tiff.ome_metadata or "<OME/>")
    images = root.iterfind("{*}Image")
    return root.get("UUID"), [x for x in images if x.find("{*}Pixels/{*}TiffData") is not None]


def _files(tiff: Any, image: Element) -> dict[Path, bool]:
    """Whether each is there. A file knows its own planes by its identifier, whatever its name."""
    own, links = _document(tiff)[0], image.findall("{*}Pixels/{*}TiffData/{*}UUID")
    names = (tiff.filename if x.text == own else x.get("FileName", "") for x in links)
    paths = (
        Path(tiff.filehandle.dirname, name) for name in dict.fromkeys(names) or [tiff.filename]
    )
    return {path: path.name.lower() == tiff.filename.lower() or path.is_file() for path in paths}
