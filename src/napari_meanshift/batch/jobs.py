"""From INPUT... and OUTPUT to a list of jobs: one for each scene of each file."""

import glob
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from napari_meanshift.core.errors import InputError
from napari_meanshift.io.opening import is_image, list_scenes
from napari_meanshift.io.outputs import IMAGE_FORMATS, image_format, is_zarr

_SUFFIXES = {"tiff": ".tif", "zarr": ".zarr"}


@dataclass(frozen=True)
class Job:
    input: Path
    scene: str | None
    output: Path

    def __str__(self) -> str:
        return str(self.input) if self.scene is None else f"{self.input}, scene {self.scene}"


def find_inputs(arguments: Sequence[Path]) -> list[Path]:
    """Each file once. A missing one stays in the list, to be reported in its turn."""
    found: dict[Path, Path] = {}
    for argument in arguments:
        for path in _expanded(argument):
            found.setdefault(path.resolve(), path)
    return list(found.values())


def is_batch(arguments: Sequence[Path], inputs: Sequence[Path], output: Path) -> bool:
    """Whether OUTPUT is a folder of results, rather than the result."""
    names_one_file = len(inputs) == 1 and inputs[0] in arguments
    if output.suffix.lower() in IMAGE_FORMATS:
        if len(inputs) > 1:
            raise InputError(f"For {len(inputs)} inputs the output must be a folder, not {output}.")
        return False
    if names_one_file and output.suffix and not output.is_dir():
        image_format(output)  # Refuses out.png, which is no more likely to mean a folder.
    if is_zarr(output):
        raise InputError(f"The output folder {output} is a zarr store: choose another.")
    return True


def batch_jobs(
    inputs: Sequence[Path], folder: Path, scene: str | None, kind: str | None
) -> list[Job]:
    """Results are named after their inputs; with no scene picked, every scene has one."""
    jobs: dict[str, Job] = {}
    for path in inputs:
        for name in [scene] if scene is not None else _scenes(path):
            job = Job(path, name, folder / _output_name(path, name, kind))
            earlier = jobs.setdefault(job.output.name.casefold(), job)
            if earlier is not job:
                raise InputError(
                    f"{earlier} and {job} have the same name, so both would be written to "
                    f"{job.output}: rename one, or run them into different folders."
                )
    return list(jobs.values())


def _expanded(argument: Path) -> Iterator[Path]:
    if argument.is_dir() and not is_zarr(argument):
        paths = [p for p in argument.iterdir() if is_image(p) and not p.name.startswith(".")]
    elif not argument.exists() and re.search(r"[*?[]", str(argument)):
        matches = glob.glob(str(argument), recursive=True)  # noqa: PTH207 (may be absolute)
        paths = list(filter(is_image, map(Path, matches)))
    else:
        paths = [argument]
    if not paths:
        raise InputError(f"There are no images in {argument}.")
    yield from sorted(paths)


def _scenes(path: Path) -> Sequence[str | None]:
    try:
        names = list_scenes(path)
    except InputError:
        return [None]  # Its job fails with the same error, and the others go on.
    return names if len(names) > 1 else [None]


def _output_name(path: Path, scene: str | None, kind: str | None) -> str:
    path = path.resolve() if path.name in ("", "..") else path
    kind = kind or ("zarr" if path.is_dir() else "tiff")
    stem = re.sub(r"(?i)\.ome$", "", path.stem)
    is_same_format = IMAGE_FORMATS.get(path.suffix.lower()) == kind
    suffix = path.name[len(stem) :] if is_same_format else _SUFFIXES[kind]
    return stem + ("" if scene is None else "_" + re.sub(r"[^\w-]+", "-", scene)) + suffix
