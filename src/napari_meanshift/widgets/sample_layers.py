"""The entries of File ▸ Open Sample."""

from dataclasses import replace

import numpy as np

from napari_meanshift.samples import cultured, dividing, images, movie, tracks
from napari_meanshift.widgets.parts.layer_geometry import layer_keywords
from napari_meanshift.widgets.parts.placing import Keywords

LayerData = list[tuple[object, Keywords, str]]


def tissue() -> LayerData:
    return _as_layer(images.tissue())


def nuclei_2d() -> LayerData:
    return _as_layer(images.nuclei_2d())


def nuclei_3d() -> LayerData:
    return _as_layer(images.nuclei_3d())


def circling_nuclei() -> LayerData:
    return _as_layer(movie.circling_nuclei())


def dividing_cells() -> LayerData:
    return _as_channels(dividing.dividing_cells(), ("magenta", "green"), (190, 1000))


def translocation() -> LayerData:
    return _as_channels(cultured.translocation(), ("blue", "green"), (0, 800))


def membranes_and_spots() -> LayerData:
    return _as_channels(cultured.membranes_and_spots(), ("blue", "gray", "yellow"), (0, 450))


def moving_groups() -> LayerData:
    table = tracks.moving_groups()
    keywords = {
        "name": "moving groups",
        "features": table[["true_group"]],
        "axis_labels": (*"tyx",),
    }
    return [(table[["track_id", "t", "y", "x"]].to_numpy(), keywords, "tracks")]


def _as_layer(sample: images.Sample) -> LayerData:
    keywords = layer_keywords(sample.calibrated().geometry, sample.image.shape)
    return [(sample.image, keywords | {"name": sample.name, "rgb": "S" in sample.axes}, "image")]


def _as_channels(
    sample: images.Sample, colours: tuple[str, ...], limits: tuple[int, int]
) -> LayerData:
    """A layer for each channel, as a file would open."""
    geometry = sample.calibrated().geometry.with_axes(sample.axes.replace("C", ""))
    layers = LayerData()
    for channel, name in enumerate(sample.channel_names or ()):
        # The panels know that views of one array are channels of one image.
        pixels = np.moveaxis(sample.image, sample.axes.index("C"), 0)[channel]
        keywords = layer_keywords(replace(geometry, channel_names=(name,)), pixels.shape) | {
            "name": name,
            "contrast_limits": limits,
            "colormap": colours[channel],
            "blending": "additive" if channel else "translucent_no_depth",
        }
        layers.append((pixels, keywords, "image"))
    return layers
