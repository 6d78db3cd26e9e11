"""The shell command and the Python call that repeat a run."""

from __future__ import annotations

import json
import shlex
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from napari_meanshift.core.boxes import Box, whole
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.progress import Progress
from napari_meanshift.io.opening import open_image
from napari_meanshift.widgets.images.source import Run, Source, as_dask
from napari_meanshift.widgets.images.store import write_zarr
from napari_meanshift.widgets.open_panel import ORIGIN_KEY, Origin

Speller = Callable[[str, Run, list[Origin | None], Progress], tuple[str, str]]
"""Gives the text, and a remark for the user. It may read and write files."""

_COMPARED_SIDE = 64


class _Input(NamedTuple):
    """A file, and what to take of it."""

    path: Path
    axes: str
    scene: str | None = None
    crop: Box | None = None
    channels: list[int] | None = None


def origins_of(source: Source) -> list[Origin | None]:
    """The file that each layer claims to come from."""
    return [
        layer.metadata.get(ORIGIN_KEY)
        or (Origin(Path(layer.source.path).absolute(), None, None) if layer.source.path else None)
        for layer in source.layers
    ]


def shell_command(
    command: str, run: Run, origins: list[Origin | None], progress: Progress
) -> tuple[str, str]:
    source = run.source
    remarks: list[str] = []
    given = _file_of(source, origins)
    if given is None:
        path = Path("IMAGE.tif")
        if source.in_memory:
            path = _saved("image", source.image, remarks, progress)
        else:
            remarks.append(f"The layer is in no file that is known: save it as {path}.")
        given = _Input(path, source.axes, channels=_picked(source))
    options = _settings(run) | {
        "scene": given.scene,
        "crop": given.crop and _crop_text(given.crop),
        "axes": given.axes,
        "spacing": source.spacing,
        "channels": given.channels,
        "mask": None if source.mask is None else _saved("mask", source.mask, remarks, progress),
    }
    output = f"{given.path.name.split('.')[0]}-{command}.ome.tif"
    words = ["napari-meanshift", command, str(given.path), "-o", output]
    for name, value in options.items():
        words += _option(name.replace("_", "-"), value)
    return shlex.join(words), " ".join(remarks)


def python_call(
    function: str, run: Run, origins: list[Origin | None], progress: Progress
) -> tuple[str, str]:
    source = run.source
    remarks: list[str] = []
    given, lines = _file_of(source, origins), ["import napari_meanshift as ms"]
    if given is None:
        given = _Input(Path(), source.axes, channels=_picked(source))
        crop = f"[{_crop_text(source.box)}]" if source.is_cropped else ""
        arrays = [
            f"viewer.layers[{layer.name!r}].data{'[0]' * layer.multiscale}{crop}"
            for layer in source.layers
        ]
        if len(arrays) > 1:
            lines.insert(0, "import numpy as np")
        image = arrays[0] if len(arrays) == 1 else f"np.stack([{', '.join(arrays)}])"
        remarks.append("It reads from the viewer: paste it into napari's console.")
    else:
        scene = "" if given.scene is None else f", scene={given.scene!r}"
        crop = f"[{_crop_text(given.crop)}]" if given.crop else ""
        image = f"ms.open_image({str(given.path)!r}{scene}).data{crop}"
    values = _settings(run) | {"axes": given.axes, "spacing": source.spacing}
    keywords = {name: repr(value) for name, value in values.items()}
    if given.channels is not None:
        keywords["channels"] = repr(given.channels)
    if source.mask is not None:
        mask = _saved("mask", source.mask, remarks, progress)
        keywords["mask"] = f"ms.open_image({str(mask)!r}).data"
    lines += ["", f"image = {image}", f"result = ms.{function}(", "    image,"]
    lines += [*(f"    {name}={text}," for name, text in keywords.items()), ")", ""]
    return "\n".join(lines), " ".join(remarks)


def _settings(run: Run) -> dict[str, Any]:
    return dict(run.parameters.model_dump(mode="json", exclude_defaults=True))


def _picked(source: Source) -> list[int] | None:
    return None if source.channel is None else [source.channel]


def _file_of(source: Source, origins: list[Origin | None]) -> _Input | None:
    """The one file that holds the source's pixels, if they are still as it has them."""
    known = [origin for origin in origins if origin is not None]
    if len(known) < len(origins) or len({(origin.path, origin.scene) for origin in known}) > 1:
        return None
    path, scene, first_channel = known[0]
    with suppress(InputError):
        opened = open_image(path, scene=scene)
        axes, box, channels = source.layer_axes, source.box, _picked(source)
        arrays = [opened.data] * len(known)
        if first_channel is not None:
            at = opened.axes.index("C")
            channels = [origin.channel or 0 for origin in known]
            arrays = [opened.data[(slice(None),) * at + (channel,)] for channel in channels]
            axes = axes[:at] + "C" + axes[at:]
            box = (*box[:at], slice(0, opened.data.shape[at]), *box[at:])
        if (first_channel is not None or len(known) == 1) and all(
            map(_same, source.arrays, arrays)
        ):
            return _Input(path, axes, scene, box if source.is_cropped else None, channels)
    return None


def _same(shown: Any, stored: Any) -> bool:
    """A lazy array is compared in its middle alone."""
    if shown.shape != stored.shape or shown.dtype != stored.dtype:
        return False
    box = whole(shown.shape)
    if not isinstance(shown, np.ndarray):
        box = tuple(slice(n // 2, n // 2 + (_COMPARED_SIDE if n > 256 else 1)) for n in shown.shape)
    return np.array_equal(np.asarray(shown[box]), np.asarray(stored[box]), equal_nan=True)


def _saved(name: str, array: Any, remarks: list[str], progress: Progress) -> Path:
    path = Path(tempfile.mkdtemp(prefix="meanshift-input-")) / f"{name}.zarr"
    write_zarr(
        path, as_dask(array).astype(np.uint8) if array.dtype == bool else as_dask(array), progress
    )
    remarks.append(f"The {name} is in no file, so it was saved as {path}.")
    return path


def _crop_text(box: Box) -> str:
    return ",".join(f"{side.start}:{side.stop}" for side in box)


def _option(name: str, value: Any) -> list[str]:
    if value is None:
        return []
    if isinstance(value, bool):
        return [f"--{name}" if value else f"--no-{name}"]
    if isinstance(value, dict):
        return [f"--{name}", json.dumps(value, separators=(",", ":"))]
    return [
        f"--{name}",
        ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value),
    ]
