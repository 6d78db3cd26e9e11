"""The field that shows a layer's voxel size, and takes another."""

from magicgui.widgets import ComboBox, LineEdit

from napari_meanshift.core.geometry import Geometry
from napari_meanshift.core.units import UNITS
from napari_meanshift.widgets.parts.layer_geometry import TYPED_KEY


class VoxelSize(LineEdit):
    """What is typed stays with the `chooser`'s layer, for every panel, and does not move it."""

    def __init__(self, chooser: ComboBox) -> None:
        super().__init__(
            label="Voxel size",
            tooltip="Along each spatial axis, as in 2, 0.5, 0.5 µm. Results and tables take what "
            "stands here. Empty it for the layer's own scale, or else its file's.",
        )
        self.changed.connect(
            lambda x: chooser.value and chooser.value.metadata.update({TYPED_KEY: x})
        )

    def display(self, geometry: Geometry | None) -> None:
        sizes = ", ".join(f"{size:.6g}" for size in geometry.sizes) if geometry else ""
        unit = UNITS[geometry.units].symbol if geometry and geometry.units else "px"
        with self.changed.blocked():
            self.value = sizes and f"{sizes} {unit}"

    def checked(self, geometry: Geometry) -> Geometry:
        """The layer's geometry, unless what is typed does not fit it."""
        if self.value.strip():
            geometry.respaced(self.value)
        if not self.native.hasFocus():
            self.display(geometry)
        return geometry
