"""The entries of File ▸ Open Sample."""

from __future__ import annotations

from typing import Any

from napari_meanshift.samples import images, movie

LayerData = list[tuple[Any, dict[str, Any], str]]


def tissue() -> LayerData:
    return _as_layer(images.tissue())


def nuclei_2d() -> LayerData:
    return _as_layer(images.nuclei_2d())


def nuclei_3d() -> LayerData:
    return _as_layer(images.nuclei_3d())


def circling_nuclei() -> LayerData:
    return _as_layer(movie.circling_nuclei())


def _as_layer(sample: images.Sample) -> LayerData:
    keywords: dict[str, Any] = {
        "name": sample.name,
        "rgb": "S" in sample.axes,
        "axis_labels": tuple(sample.axes.replace("S", "").lower()),
    }
    if sample.spacing is not None:
        time = sample.axes.count("T")
        keywords["scale"] = (1,) * time + sample.spacing
        keywords["units"] = ("pixel",) * time + ("µm",) * len(sample.spacing)
    return [(sample.image, keywords, "image")]
