"""From INPUT... and OUTPUT to a list of jobs: one for each scene of each file."""

import glob
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from napari_meanshift.core.errors import InputError
from napari_meanshift.core.image import Image
from napari_meanshift.core.parameters import Parameters, Values
from napari_meanshift.io.formats import FORMATS, WRITTEN, is_image, writer_for
from napari_meanshift.io.opening import list_scenes
from napari_meanshift.io.outputs import is_zarr


@dataclass(eq=False)
class Job:
    """One scene of one file, and what has become of it."""

    input: Path
    scene: str | None
    output: Path
    status: str = "planned"
    """Or "done", "skipped" (finished earlier) or "failed"."""
    error: str = ""
    seconds: float = 0.0
    image: Image | None = None
    identity: str = ""
    """Of the `image`."""
    parameters: Parameters | None = None

    def __str__(self) -> str:
        return str(self.input) if self.scene is None else f"{self.input}, scene {self.scene}"

    def own_file_in(self, path: Path) -> Path:
        """Of a folder of masks or labels, the one that is named like this job's result or input."""
        if not path.is_dir() or is_zarr(path):
            return path
        return path / (self.output.name if (path / self.output.name).exists() else self.input.name)

    def row(self) -> Values:
        """For the summary."""
        values = self.parameters.model_dump(mode="json") if self.parameters else {}
        names = {"file": str(self.input), "scene": self.scene or "", "output": self.output.name}
        outcome = {"status": self.status, "error": self.error, "seconds": round(self.seconds, 1)}
        return names | outcome | values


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
    if output.suffix.lower() in WRITTEN:
        if len(inputs) > 1:
            raise InputError(f"For {len(inputs)} inputs the output must be a folder, not {output}.")
        return False
    if names_one_file and output.suffix and not output.is_dir():
        writer_for(output)  # Refuses out.png, which is no more likely to mean a folder.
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
    is_same_format = WRITTEN.get(path.suffix.lower()) == kind
    suffix = path.name[len(stem) :] if is_same_format else FORMATS[kind].written_suffixes[0]
    return stem + ("" if scene is None else "_" + re.sub(r"[^\w-]+", "-", scene)) + suffix
