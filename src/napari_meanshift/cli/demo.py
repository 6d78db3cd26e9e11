"""The `demo` command: two samples through `segment`, and a picture of the results."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from napari_meanshift.batch.batch_options import Replacing
from napari_meanshift.batch.settings import describe, shown
from napari_meanshift.cli.console import progress_display, say
from napari_meanshift.cli.signatures import with_options
from napari_meanshift.core.arrays import Pixels

PICTURE = "demo.png"


@with_options(Replacing)
def demo_command(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where to write the results.")
    ] = Path("meanshift-demo"),
    **options: object,
) -> None:
    """Segment a 2D and a 3D sample, and write the results with a side-by-side picture."""
    import napari_meanshift as ms
    from napari_meanshift.io.outputs import check_output, staged
    from napari_meanshift.samples.images import nuclei_3d, tissue
    from napari_meanshift.tiling.gathering import to_image

    overwrite = Replacing.take(options).overwrite
    samples = {"tissue": tissue, "nuclei": nuclei_3d}
    paths = {name: (output / f"{name}.tif", output / f"{name}_labels.tif") for name in samples}
    for path in (output / PICTURE, *(path for pair in paths.values() for path in pair)):
        check_output(path, overwrite)
    rows = {}
    for name, (image_path, labels_path) in paths.items():
        sample = samples[name]()
        spacing = sample.spacing and f"{shown(sample.spacing)}um"
        ms.write_image(image_path, sample.image, spacing=spacing, overwrite=overwrite)
        with progress_display() as progress:
            tree = ms.segment_tree(ms.open_image(image_path), progress=progress)
        say(f"{name}: {tree.count():,} regions, with {describe(tree.parameters.model_dump())}")
        ms.write_image(labels_path, to_image(tree.result()), overwrite=overwrite)
        labels = np.asarray(tree.cut())
        row = (sample.image, np.asarray(ms.paint_means(labels, sample.image)), labels)
        if "Z" in sample.axes:
            rows[f"{name} (3D), middle slice"] = [part[len(labels) // 2] for part in row]
        else:
            rows[f"{name} (2D)"] = list(row)
    with staged(output / PICTURE, overwrite) as draft:
        _draw_side_by_side(rows, draft)
    say(f"Wrote the samples, their labels and {PICTURE} to {output}")


def _draw_side_by_side(rows: dict[str, list[Pixels]], path: Path) -> None:
    """Each image, its regions' mean colours, and their outlines; with no display."""
    from matplotlib.figure import Figure
    from skimage.segmentation import find_boundaries

    figure = Figure(figsize=(12, 4.2 * len(rows)), layout="constrained")
    for panels, (title, row) in zip(figure.subplots(len(rows), 3), rows.items(), strict=True):
        image, means, labels = row
        low, high = np.percentile(image, [0.1, 99.9])
        titles = title, "regions in their mean colour", "outlines"
        for panel, name, pixels in zip(panels, titles, (image, means, image), strict=True):
            panel.imshow(pixels, cmap="gray", vmin=low, vmax=high)
            panel.set_title(name)
            panel.set_axis_off()
        edges = find_boundaries(labels, mode="outer")
        panels[2].imshow(edges[..., np.newaxis] * np.array([1.0, 0.85, 0.0, 0.9]))
    figure.savefig(path, dpi=110)
