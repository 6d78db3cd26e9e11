"""From INPUT... and OUTPUT to a list of jobs: one for each scene of each image."""

import glob
import logging
import re
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from pathlib import Path

from napari_meanshift.batch.jobs import Job
from napari_meanshift.batch.request import Request
from napari_meanshift.core.errors import InputError
from napari_meanshift.io.addresses import is_address, located
from napari_meanshift.io.file_sets import FileSet, find_sets
from napari_meanshift.io.formats import FORMATS, WRITTEN, is_image, writer_for
from napari_meanshift.io.opening import PlaceInSet, list_scenes, place_in_set
from napari_meanshift.io.outputs import bare_stem, is_zarr, real_path
from napari_meanshift.io.pattern_guessing import pattern_of_names
from napari_meanshift.io.patterns import AXIS_PARTS, Pattern, is_pattern

Found = Path | FileSet

log = logging.getLogger(__name__)


def list_jobs(request: Request) -> list[Job]:
    """What a run would work on. No pixel is read, and nothing is written."""
    outputs = [request.output, *request.further_images]
    inputs = find_inputs(request.inputs, outputs, request.folders.pattern)
    scene = request.selection.scene
    if not _is_batch(request.inputs, inputs, request.output):
        return [Job.of(inputs[0], scene, request.output)]
    jobs = batch_jobs(inputs, request.output, scene, request.batching.format)
    if request.folders.pattern is None:
        suggest_patterns(request.inputs, jobs)
    return jobs


def find_inputs(
    arguments: Sequence[Path], outputs: Sequence[Path], pattern: str | None = None
) -> list[Found]:
    """Each image once. A missing file stays in the list, to be reported in its turn."""
    found: dict[Path, Found] = {}
    for argument in arguments:
        for each in _expanded(argument, outputs, pattern):
            found.setdefault(real_path(each), each)
    return list(found.values())


def batch_jobs(
    inputs: Sequence[Found], folder: Path, scene: str | None, kind: str | None
) -> list[Job]:
    """Results are named after their inputs; with no scene picked, every scene has one."""
    jobs: dict[str, Job] = {}
    firsts: dict[object, Found] = {}
    covered: set[Path] = set()  # Opening each file of a set would open all the others again.
    for found in inputs:
        if isinstance(found, Path) and real_path(found) in covered:
            continue
        names = [scene] if scene is not None else _scenes(found)
        is_joined = isinstance(found, FileSet) and found.texts
        places = [
            PlaceInSet(found) if is_joined else place_in_set(located(found), x) for x in names
        ]
        starts = Counter(place.files[0] for place in places if place.files)
        for name, place in zip(names, places, strict=True):
            if place.is_listed_whole and scene is None:
                covered.update(map(real_path, place.files))
            if firsts.setdefault(place.identity, found) != found:
                continue
            namesake = found, name
            if isinstance(found, Path) and len(inputs) > 1 and place.files:
                # After the scene's own first file, so that it stays if others come or go.
                first = found if real_path(found) == real_path(place.files[0]) else place.files[0]
                is_shared = scene is not None or starts[place.files[0]] > 1
                namesake = first, name if is_shared else None
            job = Job.of(found, name, folder / output_name(*namesake, kind))
            earlier = jobs.setdefault(job.output.name.casefold(), job)
            if earlier is not job:
                raise InputError(
                    f"{earlier} and {job} have the same name, so both would be written to "
                    f"{job.output}: rename one, or run them into different folders."
                )
    return list(jobs.values())


def suggest_patterns(arguments: Sequence[Path], jobs: Sequence[Job]) -> None:
    """Say so where a folder's files seem to be the channels, slices or frames of fewer images."""
    for folder in filter(Path.is_dir, arguments):
        names = {job.input.name for job in jobs if job.input.parent == folder}
        if pattern := pattern_of_names(sorted(names)):
            log.warning(
                f"Note: each file in {folder} is taken for an image of its own. If they are "
                f'channels, slices or frames, join them with --pattern "{pattern}".'
            )


def names_several(argument: Path) -> bool:
    """Whether it is a folder, a glob, or a pattern with parts that tell images apart."""
    if is_pattern(argument):
        return not set(Pattern.of(argument).names) <= set(AXIS_PARTS)
    return _is_glob(argument) or (argument.is_dir() and not is_zarr(argument))


def _is_glob(argument: Path) -> bool:
    return not argument.exists() and bool(re.search(r"[*?[]", str(argument)))


def _is_batch(arguments: Sequence[Path], inputs: Sequence[Found], output: Path) -> bool:
    """Whether OUTPUT is a folder of results, rather than the result."""
    names_one_file = len(inputs) == 1 and located(inputs[0]) in arguments
    if output.suffix.lower() in WRITTEN:
        if len(inputs) > 1:
            raise InputError(f"For {len(inputs)} inputs the output must be a folder, not {output}.")
        return False
    if names_one_file and output.suffix and not output.is_dir():
        writer_for(output)  # Refuses out.png, which is no more likely to mean a folder.
    if is_zarr(output):
        raise InputError(f"The output folder {output} is a zarr store: choose another.")
    return True


def _expanded(argument: Path, outputs: Sequence[Path], pattern: str | None) -> Sequence[Found]:
    is_folder = argument.is_dir() and not is_zarr(argument)
    if pattern is not None:
        if not argument.exists():
            raise InputError(f"{argument} does not exist.")
        if not is_folder:
            raise InputError(f"--pattern is for the names in a folder, and {argument} is not one.")
        if Path(pattern).is_absolute():
            raise InputError(f"--pattern starts within {argument}, and {pattern} does not.")
        return _sets(Pattern(argument, Path(pattern).as_posix()), outputs)
    if is_pattern(argument):
        return _sets(Pattern.of(argument), outputs)
    if is_folder:
        paths = [p for p in argument.iterdir() if is_image(p) and not p.name.startswith(".")]
    elif _is_glob(argument):
        paths = list(filter(is_image, _matches(argument, set(map(real_path, outputs)))))
    else:
        paths = [argument]
    if not paths:
        inner = is_folder and any(x.is_dir() and x.name[0] != "." for x in argument.iterdir())
        hint = f': for those in its folders, write "{argument / "{folder}" / "{name}.tif"}"'
        raise InputError(f"There are no images in {argument}{hint * inner}.")
    return sorted(paths)


def _sets(pattern: Pattern, outputs: Sequence[Path]) -> Sequence[Found]:
    for name in pattern.names:
        if name not in AXIS_PARTS and name.upper() in AXIS_PARTS:
            log.warning(
                f"Note: {{{name}}} becomes a column. To join files, write {{{name.upper()}}}."
            )
    # An output that holds the inputs is refused later, with the right reason.
    own = [
        path for path in outputs if not real_path(pattern.folder).is_relative_to(real_path(path))
    ]
    sets = find_sets(pattern, own)
    return sets if pattern.names else sorted(file for each in sets for file in each.files)


def _matches(pattern: Path, outputs: set[Path]) -> Iterator[Path]:
    """As `glob`, but `**` goes round no loop of links, and not into the command's own outputs."""
    if "**" not in pattern.parts:
        yield from map(Path, glob.glob(str(pattern)))  # noqa: PTH207 (may be absolute)
        return
    at = pattern.parts.index("**")
    roots = _matches(Path(*pattern.parts[:at]), outputs)
    folders = {real_path(root): root for root in sorted(roots) if root.is_dir()}
    waiting = deque(folders.values())
    while waiting:
        folder = waiting.popleft()
        rest = Path(glob.escape(str(folder)), *(pattern.parts[at + 1 :] or ["*"]))
        yield from _matches(rest, outputs)
        for inner in sorted(_matches(Path(glob.escape(str(folder)), "*"), outputs)):
            if inner.is_dir() and not ((real := real_path(inner)) in folders or real in outputs):
                folders[real] = inner
                waiting.append(inner)


def _scenes(path: Found) -> Sequence[str | None]:
    try:
        names = list_scenes(path)
    except (InputError, OSError):
        return [None]  # Its job fails with the same error, and the others go on.
    return names if len(names) > 1 else [None]


def output_name(found: Found, scene: str | None, kind: str | None) -> str:
    path = found.files[0] if isinstance(found, FileSet) else found
    path = real_path(path) if path.name in ("", "..") else path
    kind = kind or ("zarr" if path.is_dir() or is_address(path) else "tiff")
    stem = bare_stem(path)
    is_same_format = WRITTEN.get(path.suffix.lower()) == kind
    suffix = path.name[len(stem) :] if is_same_format else FORMATS[kind].written_suffixes[0]
    stem = found.stem if isinstance(found, FileSet) else stem
    return stem + ("" if scene is None else "_" + re.sub(r"[^\w-]+", "-", scene)) + suffix
