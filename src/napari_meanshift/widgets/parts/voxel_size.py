"""The field that shows a layer's voxel size, and takes another."""

from contextlib import suppress

from magicgui.widgets import ComboBox, LineEdit

from napari_meanshift.core.errors import InputError
from napari_meanshift.core.geometry import Geometry
from napari_meanshift.core.units import UNITS
from napari_meanshift.widgets.parts.layer_geometry import TYPED_KEY, note_voxel_size


class VoxelSize(LineEdit):
    """What is typed stays with the `chooser`'s layer, for every panel, and does not move it."""

    def __init__(self, chooser: ComboBox) -> None:
        super().__init__(
            label="Voxel size",
            tooltip="The spacing along each spatial axis, as in 2, 0.5, 0.5 µm. Results and tables "
            "take what stands here. Empty it for the layer's own scale, or else its file's.",
        )
        self._chooser = chooser
        self._geometry: Geometry | None = None
        self.changed.connect(self._typed)

    def display(self, geometry: Geometry | None) -> None:
        sizes = ", ".join(f"{size:.6g}" for size in geometry.sizes) if geometry else ""
        unit = UNITS[geometry.units].symbol if geometry and geometry.units else "px"
        with self.changed.blocked():
            self._geometry, self.value = geometry, sizes and f"{sizes} {unit}"

    def checked(self, geometry: Geometry) -> Geometry:
        """The layer's geometry, unless what is typed does not fit it."""
        if self.value.strip():
            geometry.respaced(self.value)
        if not self.native.hasFocus():
            self.display(geometry)
        return geometry

    def _typed(self, text: str) -> None:
        if self._geometry and not text.strip():
            self._chooser.value.metadata.pop(TYPED_KEY, None)
        elif self._geometry:
            with suppress(InputError):  # Still being typed; `checked` refuses it if it stays so.
                note_voxel_size(self._chooser.value, self._geometry.respaced(text))
