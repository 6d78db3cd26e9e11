"""The field that shows a layer's voxel size, and takes another."""

from magicgui.widgets import LineEdit
from napari.layers import Layer

from napari_meanshift.core.geometry import Geometry
from napari_meanshift.core.units import UNITS
from napari_meanshift.widgets.parts.layer_geometry import note_geometry


class VoxelSize(LineEdit):
    """What is typed stays with the layer, for every panel, and leaves it where it is on screen."""

    def __init__(self) -> None:
        super().__init__(
            label="Voxel size",
            tooltip="Along each spatial axis, as in 2, 0.5, 0.5 µm. It comes from the layer's "
            "scale, or else from its file. Results and tables take what stands here.",
        )
        self._shown = ""

    def display(self, geometry: Geometry | None) -> None:
        sizes = ", ".join(f"{size:.6g}" for size in geometry.sizes) if geometry else ""
        unit = UNITS[geometry.units].symbol if geometry and geometry.units else "px"
        self._shown = sizes and f"{sizes} {unit}"
        with self.changed.blocked():
            self.value = self._shown

    def apply(self, layer: Layer, geometry: Geometry) -> Geometry:
        """The layer's `geometry` with what was typed, if anything; or an `InputError`."""
        if self.value != self._shown and self.value.strip():
            note_geometry(layer, geometry := geometry.respaced(self.value))
            self._shown = self.value
        return geometry
