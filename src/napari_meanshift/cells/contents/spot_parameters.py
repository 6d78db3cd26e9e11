"""The parameters of finding the spots in a channel."""

from napari_meanshift.core.parameters import Parameters, parameter

_FOLLOWS_SIZE = {"ge": 0, "estimated_from": ("spot_diameter",), "is_advanced": True}


class SpotParameters(Parameters):
    """Those of `segment_objects` with `spots=True`."""

    spot_diameter: float | None = parameter(
        None, ge=1, le=10_000, quantity="length", span=(2, 30), estimated_from=(), is_scale=True
    )
    """The width of a typical spot, in pixels."""
    spot_threshold: float | None = parameter(None, **_FOLLOWS_SIZE)
    """How far a spot stands out from its surroundings at least, in the image's units. Lower finds
    dimmer spots."""
    spot_noise_floor: float | None = parameter(None, **_FOLLOWS_SIZE)
    """The contrast that noise alone reaches. Nothing fainter is a spot, whatever the threshold."""
