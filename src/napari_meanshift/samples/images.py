"""Sample images: stained tissue, and nuclei generated as a microscope would see them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_meanshift.core.arrays import Doubles, Pixels
from napari_meanshift.core.geometry import Geometry
from napari_meanshift.core.image import Image


class Sample(NamedTuple):
    name: str
    image: Pixels
    axes: str
    spacing: tuple[float, ...] | None = None
    """In µm."""
    truth: NDArray[np.uint16] | None = None
    """The labels from which a generated image was drawn."""
    time_step: float | None = None
    """In seconds."""
    channel_names: tuple[str, ...] | None = None

    def calibrated(self) -> Image:
        """With its axes, pixel size, time step and channel names, as `open_image` gives a file."""
        geometry = Geometry(
            self.axes,
            self.spacing,
            "micrometer" if self.spacing else None,
            time_step=self.time_step,
            channel_names=self.channel_names,
        )
        return Image.whole(self.image, geometry)


def tissue() -> Sample:
    """Colonic glands, stained with DAB and haematoxylin: scikit-image's `immunohistochemistry`."""
    from skimage import data

    return Sample("tissue", data.immunohistochemistry(), "YXS")


def nuclei_2d() -> Sample:
    """A field of fluorescent nuclei, dim beside bright and some touching."""
    return _nuclei("nuclei 2D", "YX", (512, 512), (0.325, 0.325), count=85)


def nuclei_3d() -> Sample:
    """A confocal stack of fluorescent nuclei, with coarser steps in z."""
    return _nuclei("nuclei 3D", "ZYX", (32, 192, 192), (0.8, 0.4, 0.4), count=48)


def _nuclei(
    name: str, axes: str, shape: tuple[int, ...], spacing: tuple[float, ...], count: int
) -> Sample:
    random = np.random.default_rng(0)

    def texture(grain: float) -> Doubles:
        field = ndimage.gaussian_filter(random.normal(size=shape), grain / np.array(spacing))
        return np.asarray(field / field.std())

    truth = _ellipsoids(random, shape, np.array(spacing), count, wobble=0.04 * texture(2.0))
    brightness = np.r_[0, random.uniform(35, 110, truth.max())][truth]
    chromatin = np.exp(0.13 * texture(0.5)) * np.where(texture(0.9) > 1.9, 0.55, 1)
    blur = np.array([0.7, 0.3, 0.3][-len(shape) :]) / spacing
    photons = ndimage.gaussian_filter(brightness * chromatin, blur)
    haze = 0.12 * ndimage.gaussian_filter(photons, 4 / np.array(spacing)) + 6 + texture(15.0)
    counts = 100 + 12 * random.poisson(photons + haze.clip(0)) + random.normal(0, 10, shape)
    return Sample(name, counts.round().astype(np.uint16), axes, spacing, truth)


def _ellipsoids(
    random: np.random.Generator,
    shape: tuple[int, ...],
    spacing: Doubles,
    count: int,
    wobble: Doubles,
) -> NDArray[np.uint16]:
    """Nuclei about 9 µm wide. Where two would overlap, each pixel goes to the nearer."""
    labels, depth = np.zeros(shape, np.uint16), 1 + wobble
    centres = np.empty((0, len(shape)))
    margin, reach = 3.0, 8.0
    while len(centres) < count:
        centre = random.uniform(margin, spacing * shape - margin)
        if np.any(np.linalg.norm(centres - centre, axis=1) < 9.5):
            continue
        centres = np.vstack([centres, centre])
        box = tuple(
            slice(max(int((c - reach) / size), 0), min(int((c + reach) / size), length))
            for c, size, length in zip(centre, spacing, shape, strict=True)
        )
        offsets = np.moveaxis(np.mgrid[box], 0, -1) * spacing - centre
        rotation = np.linalg.qr(random.normal(size=(len(shape),) * 2))[0]
        distance = np.linalg.norm(
            offsets @ rotation / random.uniform(3.6, 5.6, len(shape)), axis=-1
        )
        labels[box][distance < depth[box]] = len(centres)
        depth[box] = np.minimum(depth[box], distance)
    return labels
