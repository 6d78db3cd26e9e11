"""The tracks in File ▸ Open Sample."""

from napari_meanshift.samples import tracks
from napari_meanshift.widgets.sample_layers import LayerData


def moving_groups() -> LayerData:
    table = tracks.moving_groups()
    keywords = {
        "name": "moving groups",
        "features": table[["true_group"]],
        "axis_labels": ("t", "y", "x"),
    }
    return [(table[["track_id", "t", "y", "x"]].to_numpy(), keywords, "tracks")]
