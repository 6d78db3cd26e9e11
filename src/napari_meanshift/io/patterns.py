"""Paths with named parts, such as `plate/{well}_s{site}_w{C}.tif`, and the files that fit them."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from napari_meanshift.io.addresses import is_address
from napari_meanshift.io.remembering import remembered

AXIS_PARTS = ("T", "C", "Z")
"""The parts whose files make up one image. Any other part tells images apart."""

_PART = re.compile(r"\{([^\W\d]\w*)\}")
_PIECE = re.compile(r"(\{[^\W\d]\w*\}|\*+)")
_AXIS = re.compile(
    r"(?:(?<![A-Za-z])(?i:[a-z]{1,2}|(?:chan(?:nel)?|time(?:point)?|frame|slice|plane|zstep)[-_ ]?)"
    r")?\{[TCZ]\}"
)
"""With the word that announces it, as in ch{C}."""
_ANY_TEXT = "[^/]+?"
_WITH_A_DIGIT = r"[^/\d]*\d[^/]*?"
_WELL = r"[A-Za-z]{1,2}[-_ ]?\d{1,3}|r\d+c\d+"
_THUMBNAIL = "_thumb"
"""ImageXpress saves one beside each image."""


def is_pattern(path: Path) -> bool:
    """A file or a folder that really has braces in its name is not one."""
    if is_address(path):
        return False
    return "{" in str(path) and not os.path.lexists(path) and bool(Pattern.of(path).names)


def short_name(path: Path) -> str:
    """For a layer or a result: a file's name without its suffixes, or a pattern's stem."""
    return Pattern.of(path).stem({}) if is_pattern(path) else path.name.split(".")[0]


def natural_key(text: str) -> list[tuple[int, str]]:
    """Sorts t2 before t10."""
    pieces = re.split(r"(\d+)", text.casefold())
    return [(int(x), "") if i % 2 else (0, x) for i, x in enumerate(pieces)] + [(-1, text)]


def is_thumbnail(name: str) -> bool:
    return _THUMBNAIL in name.lower()


@dataclass(frozen=True)
class Pattern:
    """`text` is matched below `folder`. In it, `{name}` and `*` stand for any text but a slash."""

    folder: Path
    text: str

    @classmethod
    def of(cls, path: Path) -> Self:
        """The folders that exist are taken as they are spelled, whatever their names hold."""
        folder = next((x for x in path.parents if x.is_dir()), Path(path.anchor))
        return cls(folder, path.relative_to(folder).as_posix())

    def __str__(self) -> str:
        return str(self.folder / self.text)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(_PART.findall(self.text)))

    @cached_property
    def axes(self) -> str:
        return "".join(letter for letter in AXIS_PARTS if letter in self.names)

    def parts_of(self, name: str) -> dict[str, str] | None:
        """The text of each part in a path below the folder; None if that does not fit."""
        if is_thumbnail(name.rpartition("/")[2]) and not is_thumbnail(self.text):
            return None
        for expression in self._expressions:
            if match := expression.fullmatch(name):
                return dict(zip(self.names, match.groups(), strict=True))
        return None

    def matches(self) -> Iterator[tuple[Path, dict[str, str]]]:
        """Each file that fits, with its parts. Every folder on the way is listed once."""
        *steps, last = self.text.split("/")
        folders = [""]
        for step in steps:
            fits = _expression(step, {}).fullmatch
            inner = (f"{x}{name}/" for x in folders for name in self._listed(x) if fits(name))
            folders = [x for x in inner if (self.folder / x).is_dir()]
        # Most files are told by a word, which matters when each of many images seeks its mask.
        word = max(_PIECE.split(re.sub(r"\.\w+$", "", last))[::2], key=len)
        for name in (x + name for x in folders for name in self._listed(x) if word in name):
            if (parts := self.parts_of(name)) is not None:
                yield self.folder / name, parts

    def filled(self, parts: Mapping[str, str]) -> Path:
        """With these parts spelled out."""
        return self.folder / _filled(self.text, parts)

    def stem(self, parts: Mapping[str, str]) -> str:
        """A name for the image with these parts: A01_s1, from `{well}_s{site}_w{C}.tif`."""
        return re.sub(r"[/*]+", "_", _filled(self._stem, parts)) or self.folder.absolute().name

    @cached_property
    def _stem(self) -> str:
        text = re.sub(r"(?i)(\.ome)?\.[\w*]+$", "", self.text)
        named = [x.end() for x in _PART.finditer(text) if x[1] not in AXIS_PARTS]
        last = named[-1] if named else len(text)
        text = _AXIS.sub("*", text[:last]) + _AXIS.split(text[last:])[0]
        text = re.sub(r"[-_ ./]*\*[-_ ./*]*", "*", text)
        return text.strip("-_ ./*")

    @cached_property
    def _expressions(self) -> list[re.Pattern[str]]:
        """A well's name is tried first, so that in {plate}_{well} the plate may hold a _ too."""
        forms = dict.fromkeys("TZ", _WITH_A_DIGIT)
        choices = [forms | {"well": _WELL}, forms] if "well" in self.names else [forms]
        return [_expression(self.text, each) for each in choices]

    def _listed(self, inner: str) -> list[str]:
        return _visible_names(self.folder / inner)


@remembered
def _visible_names(folder: Path) -> list[str]:
    names = os.listdir(folder)  # noqa: PTH208 (most names need no Path)
    return [name for name in names if not name.startswith(".")]


def _filled(text: str, parts: Mapping[str, str]) -> str:
    return _PART.sub(lambda part: parts.get(part[1], part[0]), text)


def _expression(text: str, forms: Mapping[str, str]) -> re.Pattern[str]:
    """A part is as short as it can be, and the same wherever it stands. .tif also fits .TIF."""
    suffix = match[0] if (match := re.search(r"\.\w+$", text)) else ""
    groups: dict[str, int] = {}
    pieces = []
    for index, piece in enumerate(_PIECE.split(text.removesuffix(suffix))):
        if index % 2 == 0:
            pieces.append(re.escape(piece))
        elif piece.startswith("*"):
            pieces.append("[^/]*")
        elif (name := piece[1:-1]) in groups:
            pieces.append(f"(?:\\{groups[name]})")
        else:
            groups[name] = len(groups) + 1
            pieces.append(f"({forms.get(name, _ANY_TEXT)})")
    return re.compile("".join(pieces) + f"(?i:{re.escape(suffix)})")
