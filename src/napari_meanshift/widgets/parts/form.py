"""Controls for the fields of a parameter model, with its labels, help and bounds."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import Any, Generic, Literal, TypeVar, get_args, get_origin

from magicgui.widgets import CheckBox, ComboBox
from psygnal import Signal
from pydantic.fields import FieldInfo

from napari_meanshift.core.errors import InputError
from napari_meanshift.core.parameters import Mark, Parameters
from napari_meanshift.core.units import in_pixels
from napari_meanshift.widgets.parts.controls import Number, typical
from napari_meanshift.widgets.parts.layout import Fold, column, labelled
from napari_meanshift.widgets.parts.placing import PixelSize

Model = TypeVar("Model", bound=Parameters)

_LABELS = {
    "dark": "Dark objects",
    "max_iter": "Most steps",
    "min_size": "Smallest size",
    "n_classes": "Classes",
    "n_clusters": "Clusters",
}


class Form(Generic[Model]):
    """Put `basic` and the fold `advanced` into a panel. `controls` has each field's widget."""

    changed = Signal(str)
    """Emitted with the name of a field."""

    def __init__(
        self, model: type[Model], skip: Collection[str] = (), sliders: bool = True
    ) -> None:
        self.model = model
        self.controls: dict[str, Any] = {}
        self.main: list[str] = []
        """The fields in `basic`."""
        self.basic = column()
        self.advanced = Fold("Advanced", [], "Settings that rarely need changing.")
        self._pixel_size: PixelSize | None = None
        self._lengths: list[str] = []
        for name, field in model.model_fields.items():
            if name not in skip:
                self._add(name, field, sliders and Mark.ADVANCED not in field.metadata)
        self._show_lengths()

    def values(self, without: Collection[str] = ()) -> dict[str, Any]:
        """What the controls hold, with lengths in pixels; None where left to be estimated."""
        return {
            name: self._in_pixels(control.value) if name in self._lengths else control.value
            for name, control in self.controls.items()
            if name not in without
        }

    def parameters(self) -> Model:
        """The checked values; raises an `InputError` that names the first bad one."""
        return self.model.checked(**self.values())

    def set(self, values: Mapping[str, Any]) -> None:
        for name in self.controls.keys() & values.keys():
            self.controls[name].value = values[name]

    def show_estimates(self, estimates: Mapping[str, Any]) -> None:
        """Show in the empty fields what they stand for. An empty mapping shows "auto" again."""
        for name, control in self.controls.items():
            if isinstance(control, Number) and (control.value is None or not estimates):
                control.show_estimate(estimates.get(name))
        self._show_lengths()

    def set_pixel_size(self, pixel_size: PixelSize | None) -> None:
        """Show lengths in this unit beside pixels, and take them in it."""
        self._pixel_size = pixel_size
        self._show_lengths()

    def _add(self, name: str, field: FieldInfo, has_slider: bool) -> None:
        control = _control_for(field, has_slider)
        control.name, control.tooltip = name, field.description
        control.label = _LABELS.get(name, name.replace("_", " ").capitalize())
        if isinstance(control, CheckBox):
            control.text = ""
        if Mark.LENGTH in field.metadata:
            self._lengths.append(name)
            control.changed.connect(self._show_lengths)
        control.changed.connect(lambda: self.changed.emit(name))
        self.controls[name] = control
        if Mark.ADVANCED in field.metadata:
            self.advanced.content.append(labelled(control))
        else:
            self.main.append(name)
            self.basic.append(labelled(control))

    def _in_pixels(self, length: Any) -> Any:
        if not isinstance(length, str):
            return length
        size, unit = self._pixel_size or (1.0, None)
        return in_pixels(length, [size], unit)

    def _show_lengths(self) -> None:
        for name in self._lengths:
            control = self.controls[name]
            try:
                pixels = typical(self._in_pixels(control.in_force))
            except InputError:
                pixels = None
            if pixels is None or self._pixel_size is None:
                control.remark.value = ""
            elif isinstance(control.value, str):
                control.remark.value = f"{pixels:.3g} px"
            else:
                control.remark.value = self._pixel_size.describe(pixels)


def _control_for(field: FieldInfo, has_slider: bool) -> Any:
    default = None if field.is_required() else field.default
    if get_origin(field.annotation) is Literal:
        return ComboBox(choices=get_args(field.annotation), value=default)
    kinds = set(_types_in(field.annotation))
    if kinds == {bool}:
        return CheckBox(value=bool(default))
    if bool in kinds:
        return ComboBox(choices=[("auto", None), ("yes", True), ("no", False)], value=default)
    suffix = " px" if Mark.LENGTH in field.metadata else ""
    return Number(float not in kinds, has_slider, suffix, value=default)


def _types_in(annotation: Any) -> Iterator[type]:
    if isinstance(annotation, type):
        yield annotation
    for argument in get_args(annotation):
        yield from _types_in(argument)
