"""The parameters of finding objects."""

from napari_meanshift.core.parameters import Parameters, parameter, white_parameter

SPLIT = 0.97
_FOLLOWS_SIZE = {"estimated_from": ("dark", "diameter"), "is_advanced": True}


class ObjectParameters(Parameters):
    """Objects as the basins of a density over the foreground."""

    diameter: float | None = parameter(
        None,
        ge=1,
        le=10_000,
        quantity="length",
        span=(3, 200),
        estimated_from=("dark", "spots"),
        is_scale=True,
    )
    """The width of a typical object, in pixels. Larger splits less, and drops more debris."""
    dark: bool = parameter(False, label="Dark objects")
    """The objects are darker than their background, as nuclei are in H&E."""
    threshold: float | None = parameter(None, ge=0, **_FOLLOWS_SIZE)
    """How far an object stands out from its background at least, in the image's units (optical
    density for dark RGB). Lower finds dimmer objects."""
    noise_floor: float | None = parameter(None, ge=0, **_FOLLOWS_SIZE)
    """The contrast that noise alone reaches, in the threshold's units. Nothing fainter is an
    object, whatever the threshold."""
    split: float = parameter(SPLIT, ge=0, le=1, is_advanced=True)
    """Touching objects stay apart if the density between them falls below this share of the lower
    peak. Larger splits more; 0 never splits."""
    min_size: int | None = parameter(
        None, ge=0, lt=10**18, label="Smallest size", quantity="pixels", **_FOLLOWS_SIZE
    )
    """An object of fewer pixels than this is dropped."""
    spots: bool | None = parameter(None, **_FOLLOWS_SIZE)
    """Find spots, as the modes of a difference of Gaussians. Unset, small objects are."""
    white: float | None = white_parameter()
    """The value of full brightness in an RGB image, such as 255, or 4095 for 12 bits."""
