"""The entries of File ▸ Open Sample."""

from __future__ import annotations

from typing import Any

from napari_meanshift.samples import images

LayerData = list[tuple[Any, dict[str, Any], str]]


def tissue() -> LayerData:
    return _as_layer(images.tissue())


def nuclei_2d() -> LayerData:
    return _as_layer(images.nuclei_2d())


def nuclei_3d() -> LayerData:
    return _as_layer(images.nuclei_3d())


def _as_layer(sample: images.Sample) -> LayerData:
    keywords: dict[str, Any] = {
        "name": sample.name,
        "rgb": "S" in sample.axes,
        "axis_labels": tuple(sample.axes.replace("S", "").lower()),
    }
    if sample.spacing is not None:
        keywords |= {"scale": sample.spacing, "units": "µm"}
    return [(sample.image, keywords, "image")]
