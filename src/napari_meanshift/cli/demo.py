"""The `demo` command: two samples through `segment`, and a picture of the results."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from napari_meanshift.cli.console import progress_display, say
from napari_meanshift.cli.options import Overwrite, describe

PICTURE = "demo.png"


def demo_command(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where to write the results.")
    ] = Path("meanshift-demo"),
    overwrite: Overwrite = False,
) -> None:
    """Segment a 2D and a 3D sample, and write the results with a side-by-side picture."""
    from napari_meanshift.core.record import make_record
    from napari_meanshift.io.calibration import Metadata
    from napari_meanshift.io.outputs import check_output, staged
    from napari_meanshift.io.writing import write_image
    from napari_meanshift.measure.measure_api import paint_means
    from napari_meanshift.regions.segment_api import segment_tree
    from napari_meanshift.samples.images import nuclei_3d, tissue

    samples = {"tissue": tissue, "nuclei": nuclei_3d}
    paths = {name: (output / f"{name}.tif", output / f"{name}_labels.tif") for name in samples}
    for path in (output / PICTURE, *(path for pair in paths.values() for path in pair)):
        check_output(path, overwrite)
    rows = {}
    for name, (image_path, labels_path) in paths.items():
        sample = samples[name]()
        with progress_display() as progress:
            tree = segment_tree(
                sample.image, axes=sample.axes, spacing=sample.spacing, progress=progress
            )
        labels = tree.cut()
        say(f"{name}: {tree.count():,} regions, with {describe(tree.parameters.model_dump())}")
        metadata = Metadata(sample.axes, sample.spacing, "micrometer" if sample.spacing else None)
        record = make_record("segment", tree.parameters, file=image_path.name, axes=sample.axes)
        as_labels = replace(metadata, axes=sample.axes.strip("S"), is_labels=True, record=record)
        write_image(image_path, sample.image, metadata, overwrite=overwrite)
        write_image(labels_path, labels, as_labels, overwrite=overwrite)
        row = (sample.image, paint_means(labels, sample.image, axes=sample.axes), labels)
        if "Z" in sample.axes:
            rows[f"{name} (3D), middle slice"] = [part[len(labels) // 2] for part in row]
        else:
            rows[f"{name} (2D)"] = list(row)
    with staged(output / PICTURE, overwrite) as draft:
        _side_by_side(rows).savefig(draft, dpi=110)
    say(f"Wrote the samples, their labels and {PICTURE} to {output}")


def _side_by_side(rows: dict[str, list[Any]]) -> Any:
    """A figure of each image, its regions' mean colours, and their outlines; with no display."""
    import numpy as np
    from matplotlib.figure import Figure
    from skimage.segmentation import find_boundaries

    figure = Figure(figsize=(12, 4.2 * len(rows)), layout="constrained")
    for panels, (title, row) in zip(figure.subplots(len(rows), 3), rows.items(), strict=True):
        image, means, labels = row
        low, high = np.percentile(image, [0.1, 99.9])
        titles = title, "regions in their mean colour", "outlines"
        for panel, name, shown in zip(panels, titles, (image, means, image), strict=True):
            panel.imshow(shown, cmap="gray", vmin=low, vmax=high)
            panel.set_title(name)
            panel.set_axis_off()
        edges = find_boundaries(labels, mode="outer")
        panels[2].imshow(edges[..., np.newaxis] * np.array([1.0, 0.85, 0.0, 0.9]))
    return figure
