"""The entries of File ▸ Open Sample."""

from napari_meanshift.core.geometry import Geometry
from napari_meanshift.samples import images, movie, tracks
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


def moving_groups() -> LayerData:
    table = tracks.moving_groups()
    keywords = {
        "name": "moving groups",
        "features": table[["true_group"]],
        "axis_labels": (*"tyx",),
    }
    return [(table[["track_id", "t", "y", "x"]].to_numpy(), keywords, "tracks")]


def _as_layer(sample: images.Sample) -> LayerData:
    geometry = Geometry(sample.axes, sample.spacing, "micrometer" if sample.spacing else None)
    keywords = layer_keywords(geometry, sample.image.shape)
    return [(sample.image, keywords | {"name": sample.name, "rgb": "S" in sample.axes}, "image")]
