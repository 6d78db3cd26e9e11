"""The image of mode positions."""

from dataclasses import replace
from pathlib import Path

from napari_meanshift.batch.image_files import Products
from napari_meanshift.batch.resuming import fingerprint
from napari_meanshift.batch.subject import Subject
from napari_meanshift.core.parameters import Parameters
from napari_meanshift.filtering.filter_api import find_modes
from napari_meanshift.filtering.filter_parameters import FilterParameters


def write_modes(path: Path, subject: Subject, parameters: Parameters, products: Products) -> None:
    """One channel for each spatial axis, with the array index of each pixel's mode along it."""
    search = FilterParameters(**{k: v for k, v in parameters if k in FilterParameters.model_fields})
    keywords = {**dict(search), **subject.keywords, "chunks": products.execution.tile}
    metadata = replace(
        subject.result("find_modes", search).with_axes(subject.stack.label_axes + "C"),
        channel_names=tuple(subject.image.spatial_axes.lower()),
    )
    request = fingerprint("find_modes", subject.identity, search.model_dump())
    products.write_image(
        path,
        request,
        "locating modes",
        lambda _: (find_modes(subject.image, **keywords).positions, metadata),
    )
