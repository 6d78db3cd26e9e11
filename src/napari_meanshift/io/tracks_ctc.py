"""The Cell Tracking Challenge's layout: a mask for each frame, and a list of its labels.

A line of the list is a label, its first and last frames, and its parent or 0. A label is in every
frame between the two, so after a gap a track goes on as the only child of its former label.
"""

import hashlib
import json
import logging
import re
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile

from napari_meanshift.core.arrays import Doubles, Indices, Pixels
from napari_meanshift.core.calls import Call
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.image import Image, ImageLike, Patch
from napari_meanshift.core.progress import Progress
from napari_meanshift.core.record import Record
from napari_meanshift.io.file_array import reading
from napari_meanshift.io.outputs import CTC_NOTES
from napari_meanshift.io.tables import read_text
from napari_meanshift.io.tracks_lineage import components, links_of, with_parents
from napari_meanshift.io.tracks_record import checked_record, restore_record
from napari_meanshift.tiling.running import run

log = logging.getLogger(__name__)

_MASK_PREFIXES = {"res_track.txt": "mask", "man_track.txt": "man_track"}
_MOST_LABELS = 2**16 - 1
_NOTES_FORMAT = 1


def write_ctc(
    folder: Path, table: pd.DataFrame, record: Record, labels: ImageLike, progress: Progress
) -> None:
    movie = _checked_labels(labels, table, record)
    ids, frames = table["track_id"].to_numpy(np.int64), table["t"].to_numpy()
    sources, targets = links = links_of(table.drop(columns="merged_into", errors="ignore"))
    goes_on = (ids[sources] == ids[targets]) & (frames[targets] == frames[sources] + 1)
    goes_on &= np.bincount(sources)[sources] == 1
    piece = components(len(table), links[:, goes_on])
    firsts = np.unique(piece, return_index=True)[1]
    numbers = _labels_for(ids[firsts])
    parents = np.zeros_like(numbers)
    parents[piece[targets[~goes_on]]] = numbers[piece[sources[~goes_on]]]
    lines = np.column_stack(
        [numbers, frames[firsts], frames[firsts] + np.bincount(piece) - 1, parents]
    )
    folder.mkdir()
    np.savetxt(folder / "res_track.txt", lines[np.argsort(numbers)], "%d")
    renamed = np.column_stack([numbers, ids[firsts]])[numbers != ids[firsts]]
    notes = {"format": _NOTES_FORMAT, "record": record, "track_of_label": renamed.tolist()}
    notes["list_sha256"] = _digest(lines)
    (folder / CTC_NOTES).write_text(json.dumps(notes) + "\n")

    if len(numbers) > _MOST_LABELS:
        log.warning(
            f"Warning: {len(numbers):,} labels do not fit in 16 bits, so the masks have 32, which "
            "the challenge's own programs cannot read."
        )
    painted = numbers[piece].astype(np.uint16 if len(numbers) <= _MOST_LABELS else np.uint32)
    rows_in, count = table.groupby("t").indices, movie.length("T")
    space, digits = [slice(0, n) for n in movie.grid_shape[1:]], max(3, len(str(count - 1)))

    def writing(t: int) -> Call:
        rows, path = rows_in.get(t, slice(0)), folder / f"mask{t:0{digits}}.tif"
        frame = movie.read((slice(t, t + 1), *space))
        return Call(_write_mask, path, frame, ids[rows], painted[rows], "z" in table)

    run("writing masks", map(writing, range(count)), progress)


def read_ctc(listing: Path) -> pd.DataFrame:
    """`listing` is the text file. Positions are the centroids in the masks beside it."""
    lines, masks = _read_list(listing), _masks_beside(listing)
    found = run("reading masks", (Call(_centroids, path) for path in masks.values()))
    if len({each.shape[1] for each in found}) > 1:
        raise InputError(f"Some of the masks beside {listing} are flat, and others are volumes.")
    columns = ["label", "num_pixels", *"zyx"[5 - found[0].shape[1] :]]
    table = pd.DataFrame(np.concatenate(found), columns=columns)
    table["t"] = np.repeat(list(masks), [len(each) for each in found])
    table = table.astype({"label": np.int64, "num_pixels": np.int64})
    piece = pd.Index(lines[:, 0]).get_indexer(table["label"])
    _check_masks(listing, lines, table, piece)

    parent = pd.Index(lines[:, 0]).get_indexer(lines[:, 3])
    children = np.flatnonzero((parent >= 0) & (parent != np.arange(len(lines))))
    pairs = np.array([parent[children], children])
    notes = _read_notes(listing)
    if notes.get("list_sha256") == _digest(lines):
        renamed = dict(notes["track_of_label"])
        ids = np.array([renamed.get(label, label) for label in lines[:, 0].tolist()], np.int64)
    else:
        chain = components(len(lines), pairs[:, np.bincount(pairs[0])[pairs[0]] == 1])
        ids = lines[pd.Series(lines[:, 1]).groupby(chain).idxmin().to_numpy(int)[chain], 0]
    table["track_id"] = pd.array(ids[piece], "Int64")
    row_of_piece = np.unique(piece, return_index=True)[1]
    table = with_parents(table.drop(columns="label"), row_of_piece[pairs])
    table.attrs["units"] = "pixel"
    if record := checked_record(notes.get("record"), listing.parent.name):
        restore_record(table, record)
    return table


def ctc_list_in(path: Path) -> Path | None:
    """The list of a folder in this layout, given either. A truth's lies in the folder TRA."""
    if not path.is_dir():
        return path if path.name.lower() in _MASK_PREFIXES and path.is_file() else None
    places = [*sorted(path.iterdir()), *sorted(path.glob("TRA/*"))]
    return next((place for place in places if place.name.lower() in _MASK_PREFIXES), None)


def _checked_labels(labels: ImageLike, table: pd.DataFrame, record: Record) -> Image:
    if not pd.api.types.is_integer_dtype(table["track_id"]) or (table["track_id"] < 1).any():
        raise InputError(
            "In a Cell Tracking Challenge folder, a track's id is its label, a whole number from "
            "1: write these tracks as .csv, .geff or .xml."
        )
    image = Image.unchecked(labels, "labels")
    axes = re.sub("[CS]", "", record["source"]["axes"])
    if isinstance(labels, Image) and "T" in image.axes:
        axes = image.axes
    if len(image.shape) != len(axes) or image.dtype.kind not in "iu":
        raise InputError(
            f"The labels are {image.dtype} of the shape {image.shape}, and these tracks need "
            f"whole numbers with the axes {axes}."
        )
    image = Image.of(image, axes)
    if len(table) and table["t"].max() >= image.length("T"):
        raise InputError(
            f"The tracks reach frame {table['t'].max()}, and the labels end at frame "
            f"{image.length('T') - 1}."
        )
    return image


def _labels_for(ids: Indices) -> Indices:
    """The first piece of a track keeps its id, if that fits. The others get unused numbers."""
    limit = max(_MOST_LABELS, len(ids))
    keeps = ~pd.Index(ids).duplicated() & (ids <= limit)
    highest = ids[keeps].max(initial=0)
    free = np.setdiff1d(np.arange(1, limit + 1), ids[keeps])
    labels = ids.copy()
    labels[~keeps] = np.concatenate([free[free > highest], free[free < highest]])[: (~keeps).sum()]
    return labels


def _write_mask(path: Path, frame: Patch, ids: Indices, labels: Pixels, is_volume: bool) -> None:
    values = frame.values[0]
    mask, is_object = np.zeros(values.shape, labels.dtype), values != 0
    places = pd.Index(ids).get_indexer(values[is_object].astype(np.int64))
    if len(lacking := np.flatnonzero(np.bincount(places + 1, minlength=len(ids) + 1)[1:] == 0)):
        raise InputError(
            f"Frame {frame.box[0].start} of the labels has no object {ids[lacking[0]]}, though "
            "that track has a row there: give the labels that belong to these tracks."
        )
    mask[is_object] = np.append(labels, 0)[places]
    mask = mask if is_volume or len(mask) > 1 else mask[0]
    tifffile.imwrite(path, mask, photometric="minisblack", compression="zlib")


def _read_list(listing: Path) -> Indices:
    rows: list[int] = []
    for number, line in enumerate(
        read_text(listing).splitlines() if listing.stat().st_size else [], 1
    ):
        if line.strip() and not re.fullmatch(r"(\d{1,18}\s+){3}\d{1,18}", line.strip()):
            raise InputError(
                f"Line {number} of {listing} is not four whole numbers: a label, its first and "
                "last frames, and its parent."
            )
        rows += map(int, line.split())
    lines = np.array(rows, np.int64).reshape(-1, 4)
    if (repeats := pd.Index(lines[:, 0]).duplicated()).any():
        raise InputError(f"{listing} lists the label {lines[repeats, 0][0]} twice.")
    return lines


def _masks_beside(listing: Path) -> dict[int, Path]:
    prefix = _MASK_PREFIXES[listing.name.lower()]
    pattern = re.compile(rf"{prefix}(\d+)\.tiff?", re.IGNORECASE)
    masks = {int(m[1]): p for p in listing.parent.iterdir() if (m := pattern.fullmatch(p.name))}
    if not masks:
        raise InputError(f"{listing} holds no positions: it needs {prefix}000.tif, ... beside it.")
    return dict(sorted(masks.items()))


def _centroids(path: Path) -> Doubles:
    """A row for each object: its label, its number of pixels and its centroid."""
    with reading(path, "is damaged, or cannot be read as a mask"):
        mask = tifffile.imread(path)
    if mask.ndim not in (2, 3) or mask.dtype.kind not in "iu":
        raise InputError(f"{path} is no mask: it is {mask.dtype} of the shape {mask.shape}.")
    places = np.nonzero(mask)
    numbers, labels = pd.factorize(mask[places])
    counts = np.bincount(numbers)
    return np.column_stack([labels, counts, *(np.bincount(numbers, p) / counts for p in places)])


def _check_masks(listing: Path, lines: Indices, table: pd.DataFrame, piece: Indices) -> None:
    """A label may be missing from some of its frames, as it is in some published truths."""
    spans = np.vstack([lines[:, 1:3], [0, -1]])[piece]
    if len(strays := table[(table["t"] < spans[:, 0]) | (table["t"] > spans[:, 1])]):
        label, frame = (strays[name].iloc[0] for name in ("label", "t"))
        raise InputError(
            f"The mask of frame {frame} has a label {label} that {listing} lacks there."
        )
    if len(absent := lines[np.bincount(piece, minlength=len(lines)) == 0]):
        raise InputError(
            f"{listing} lists the label {absent[0, 0]} from frame {absent[0, 1]}, and no mask "
            "has it: are some of the masks missing?"
        )


def _read_notes(listing: Path) -> Record:
    """What we keep beside the layout: the record, and the track of each label that is no id."""
    path = listing.with_name(CTC_NOTES)
    if not path.is_file():
        return {}
    with reading(path, "is damaged"):
        notes = json.loads(path.read_bytes())
        if notes["format"] != _NOTES_FORMAT:
            raise InputError(f"{path} is from a later napari-meanshift: upgrade to read it.")
    return notes


def _digest(lines: Indices) -> str:
    """Shows whether another program has changed the list, however it is spelt."""
    return hashlib.sha256(lines[np.argsort(lines[:, 0])].astype("<i8").tobytes()).hexdigest()
