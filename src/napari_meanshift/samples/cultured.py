"""A generated field of cultured cells in 2D or 3D, with the truth from which it was drawn.

Lengths are in µm, and light is in photons.
"""

from collections import defaultdict
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import ndimage

from napari_meanshift.core.arrays import Doubles, Singles
from napari_meanshift.samples.images import Sample

CHANNELS = ("nuclei", "reporter", "membrane", "spots")
RATIOS = (0.6, 2.5)
"""The reporter's typical nucleus-to-cytoplasm ratio in resting and in translocated cells."""

_CELL_RADIUS, _NUCLEUS_RADIUS = 11.0, 4.5
_NEAREST = 15.0
"""The least distance between the centres of two cells."""
_SPOT_SIGMA, _SPOT_GAP = 0.5, 2.6
"""In the plane. Along z, both are `_AXIAL` times as large, like the blur."""
_AXIAL = 2.0
_GAIN, _READ_NOISE = 2.0, 2.0

Labels = NDArray[np.uint16]


@dataclass(frozen=True)
class Culture:
    image: NDArray[np.uint16]
    """The `CHANNELS`, along the first axis."""
    spacing: tuple[float, ...]
    cells: Labels
    nuclei: Labels
    """Each has the label of its cell. They are numbered from 1, without gaps."""
    table: pd.DataFrame
    """By `label`: the reporter's `ratio` before blur and noise, `is_translocated`, `n_spots`."""
    spots: pd.DataFrame
    """The position of each in pixels (`z`, `y`, `x`), and the label of its `cell`."""

    def channel(self, name: str) -> NDArray[np.uint16]:
        return np.asarray(self.image[CHANNELS.index(name)])

    def sample(self, *channels: str) -> Sample:
        """With these channels, or all. Its `calibrated()` knows their names and the pixel size."""
        names = channels or CHANNELS
        image = np.stack([self.channel(name) for name in names])
        axes = "C" + "ZYX"[-self.cells.ndim :]
        return Sample("cultured cells", image, axes, self.spacing, self.cells, None, names)


def cultured_cells(
    shape: tuple[int, ...] = (512, 512),
    *,
    n_cells: int | None = None,
    seed: int = 0,
    spacing: tuple[float, ...] | None = None,
    confluent: bool = False,
    translocated: float = 0.5,
    blur: float = 0.25,
    offset: float = 5.0,
) -> Culture:
    """Cells about 22 µm wide with nuclei of 9 µm, some alone and some in clusters.

    Parameters
    ----------
    shape
        YX or ZYX.
    n_cells
        At most this many, since no more are placed than fit. By default they cover about a third of
        the field, or fill a confluent one.
    seed
        Each gives another field.
    spacing
        In µm. By default 0.5 in the plane, and 1 along z.
    confluent
        Whether the cells spread until no background is left.
    translocated
        The chance that a cell has moved its reporter into the nucleus.
    blur
        The optics' standard deviation in the plane, in µm.
    offset
        What the camera reads in the dark. A typical cytoplasm adds about 300.
    """
    spacing = spacing or (1.0, 0.5, 0.5)[-len(shape) :]
    field = _Field(shape, np.array(spacing, float), np.random.default_rng(seed))
    if n_cells is None:
        room = np.prod(np.maximum(field.extent / (2 * _CELL_RADIUS), 1))
        n_cells = max(round(room * (1.2 if confluent else 0.45)), 1)
    cells, nuclei, depth = _outlines(field, _centres(field, n_cells, confluent), confluent)
    count = int(cells.max())
    is_translocated = field.random.random(count) < translocated
    ratios = np.take(RATIOS, is_translocated.astype(int)) * field.random.lognormal(0, 0.15, count)
    borders = _borders(cells)
    spots = _spot_positions(field, cells, borders)
    light = [
        _chromatin(field, nuclei),
        _reporter(field, cells, nuclei, depth, ratios),
        _membranes(field, cells, nuclei, borders),
        _spots(field, cells, spots),
    ]
    table = pd.DataFrame(
        {
            "ratio": ratios,
            "is_translocated": is_translocated,
            "n_spots": np.bincount(spots["cell"], minlength=count + 1)[1:],
        },
        index=pd.RangeIndex(1, count + 1, name="label"),
    )
    image = np.stack([field.photographed(channel, blur, offset) for channel in light])
    return Culture(image, tuple(spacing), cells, nuclei, table, spots)


def translocation() -> Sample:
    """Nuclei, and a reporter that about half of the cells have moved into their nucleus."""
    return cultured_cells().sample("nuclei", "reporter")


def membranes_and_spots() -> Sample:
    """A confluent sheet, with its nuclei, its membranes and a few spots in most cells."""
    return cultured_cells(seed=1, confluent=True).sample("nuclei", "membrane", "spots")


@dataclass(frozen=True)
class _Field:
    shape: tuple[int, ...]
    spacing: Doubles
    random: np.random.Generator

    @property
    def extent(self) -> Doubles:
        return np.asarray(self.spacing * self.shape)

    @property
    def optical_pixel(self) -> Doubles:
        """The spacing as the optics see it, which resolve less along z."""
        return np.asarray(self.spacing / (_AXIAL, 1, 1)[-len(self.shape) :])

    def box(self, centre: Doubles, reach: float | Doubles) -> tuple[slice, ...]:
        low = np.maximum((centre - reach) / self.spacing, 0).astype(int)
        high = np.minimum((centre + reach) / self.spacing + 2, self.shape).astype(int)
        return tuple(map(slice, low, high))

    def direction(self) -> Doubles:
        direction = self.random.normal(size=len(self.shape))
        return np.asarray(direction / np.linalg.norm(direction))

    def texture(self, grain: float) -> Singles:
        """Smooth noise with a standard deviation of 1."""
        noise = self.random.standard_normal(self.shape, np.float32)
        smooth = ndimage.gaussian_filter(noise, grain / self.spacing, truncate=3)
        return np.asarray(smooth / smooth.std())

    def levels(self, labels: Labels, typical: float, spread: float) -> Singles:
        """Another brightness for each label, and darkness around them."""
        levels = typical * self.random.lognormal(0, spread, labels.max())
        return np.asarray(np.r_[0, levels].astype(np.float32)[labels])

    def photographed(self, light: Singles, blur: float, offset: float) -> NDArray[np.uint16]:
        photons = self.random.poisson(ndimage.gaussian_filter(light, blur / self.optical_pixel))
        counts = _GAIN * photons + self.random.normal(offset, _READ_NOISE, self.shape)
        return np.asarray(counts.round().clip(0, 65535), np.uint16)


def _centres(field: _Field, count: int, confluent: bool) -> list[Doubles]:
    """Random places that keep their distance. Unless confluent, half are beside an earlier cell."""
    random, centres = field.random, list[Doubles]()
    by_square = defaultdict[tuple[int, ...], list[Doubles]](list)
    around = np.array(list(product((-1, 0, 1), repeat=len(field.shape))))
    margin = np.minimum(_NUCLEUS_RADIUS, field.extent / 2)
    for _ in range(50 * count):
        if len(centres) == count:
            break
        centre = random.uniform(margin, field.extent - margin)
        if centres and not confluent and random.random() < 0.6:
            step = field.direction() * random.uniform(1.05, 1.3) * _NEAREST
            centre = centres[random.integers(len(centres))] + step
            if np.any((centre < margin) | (centre > field.extent - margin)):
                continue
        square = (centre // _NEAREST).astype(int)
        near = (other for key in (square + around).tolist() for other in by_square[tuple(key)])
        if all(np.linalg.norm(other - centre) >= _NEAREST for other in near):
            centres.append(centre)
            by_square[tuple(square.tolist())].append(centre)
    return centres


def _outlines(
    field: _Field, centres: list[Doubles], confluent: bool
) -> tuple[Labels, Labels, Singles]:
    """The cells, their nuclei, and a depth that is 1 on a cell's free edge and less within."""
    random, ndim = field.random, len(field.shape)
    cells, nuclei = np.zeros((2, *field.shape), np.uint16)
    depth = np.full(field.shape, np.inf if confluent else 1, np.float32)
    warp = np.stack([1.2 * field.texture(4.0) + 0.25 * field.texture(1.3) for _ in range(ndim)], -1)
    for label, centre in enumerate(centres, 1):
        box = field.box(centre, 2.3 * _CELL_RADIUS)
        offsets = np.moveaxis(np.mgrid[box], 0, -1) * field.spacing - centre
        turn = np.linalg.qr(random.normal(size=(ndim, ndim)))[0]
        stretch = random.normal(0, 0.22, ndim).clip(-0.35, 0.35)
        stretch = np.exp(stretch - stretch.mean() + random.uniform(-0.17, 0.17))
        in_cell = np.linalg.norm((offsets + warp[box]) @ turn / (_CELL_RADIUS * stretch), axis=-1)
        offsets += 0.2 * warp[box] + field.direction() * random.uniform(0.3, 1.3)
        in_nucleus = np.linalg.norm(offsets @ turn / (_NUCLEUS_RADIUS * stretch**0.5), axis=-1)
        # However a neighbour presses, a rim of cytoplasm stays around the nucleus.
        in_cell = np.minimum(in_cell, 2 * (in_nucleus - 1.2))
        is_nearer = in_cell < depth[box]
        cells[box][is_nearer] = label
        depth[box][is_nearer] = in_cell[is_nearer]
        nuclei[box][is_nearer] = label * (in_nucleus[is_nearer] < 1)
    for label, box in enumerate(ndimage.find_objects(cells), 1):
        parts = ndimage.label(cells[box] == label)[0]
        cells[box][(parts > 0) & ~np.isin(parts, parts[nuclei[box] == label])] = 0
    if confluent and centres:
        nearest = ndimage.distance_transform_edt(cells == 0, field.spacing, False, True)
        cells = cells[tuple(nearest)]
    return cells, nuclei, depth


def _borders(cells: Labels) -> list[NDArray[np.bool_]]:
    """For each axis, the pixels on either side of a cell's outline."""
    sizes = 1 + 2 * np.eye(cells.ndim, dtype=int)
    return [ndimage.morphological_gradient(cells, tuple(size)) > 0 for size in sizes]


def _chromatin(field: _Field, nuclei: Labels) -> Singles:
    nucleoli = np.where(field.texture(0.9) > 1.9, 0.6, 1)
    return np.asarray(field.levels(nuclei, 200, 0.22) * np.exp(0.1 * field.texture(0.5)) * nucleoli)


def _reporter(
    field: _Field, cells: Labels, nuclei: Labels, depth: Singles, ratios: Doubles
) -> Singles:
    """The cytoplasm thins towards its edge. Each compartment's mean is exactly as `ratios` asks."""
    grain = np.exp(0.07 * field.texture(0.6) + 0.08 * field.texture(2.0))
    pattern = grain * np.where(nuclei > 0, 1, 1 - 0.5 * depth.clip(0, 1) ** 2)
    cytoplasm = 150 * field.random.lognormal(0, 0.25, len(ratios)) / np.sqrt(0.5 + ratios / 2)
    wanted = np.r_[0, cytoplasm, cytoplasm * ratios]
    compartments = cells + len(ratios) * (nuclei > 0)
    sizes = np.bincount(compartments.ravel(), minlength=len(wanted))
    sums = np.bincount(compartments.ravel(), pattern.ravel(), len(wanted))
    return np.asarray(pattern * (wanted * sizes / np.maximum(sums, 1e-9))[compartments], np.float32)


def _membranes(
    field: _Field, cells: Labels, nuclei: Labels, borders: list[NDArray[np.bool_]]
) -> Singles:
    """Walls whose strength varies from cell to cell and along each, over a faint cytoplasm."""
    levels = field.levels(cells, 120, 0.25)
    # A wall has the same light for its area, however thick the voxels across it are.
    walls = np.sqrt(sum(b * (0.5 / s) ** 2 for b, s in zip(borders, field.spacing, strict=True)))
    strength = ndimage.maximum_filter(levels, 3) * np.exp(0.3 * field.texture(2.5))
    haze = 0.13 * levels * np.exp(0.25 * field.texture(0.8)) * np.where(nuclei > 0, 0.6, 1)
    return np.asarray(ndimage.gaussian_filter(walls * strength, 0.3 / field.spacing) + haze)


def _spot_positions(field: _Field, cells: Labels, borders: list[NDArray[np.bool_]]) -> pd.DataFrame:
    """They keep clear of each other, and by half as much of their cell's edge and the field's."""
    random, pixel, rows = field.random, field.optical_pixel, []
    is_inner = np.pad(~np.any(borders, axis=0), 1)
    clearance = ndimage.distance_transform_edt(is_inner, pixel)[(slice(1, -1),) * cells.ndim]
    for label, box in enumerate(ndimage.find_objects(cells), 1):
        places = np.argwhere((cells[box] == label) & (clearance[box] > _SPOT_GAP / 2))
        places = places + random.uniform(-0.5, 0.5, places.shape) + [part.start for part in box]
        for _ in range(0 if random.random() < 0.25 else 1 + random.poisson(3)):
            if len(places):
                spot = places[random.integers(len(places))]
                rows.append((*spot, label))
                places = places[np.linalg.norm((places - spot) * pixel, axis=1) > _SPOT_GAP]
    columns = [*"zyx"[-cells.ndim :], "cell"]
    return pd.DataFrame(rows, columns=columns, dtype=float).astype({"cell": int})


def _spots(field: _Field, cells: Labels, spots: pd.DataFrame) -> Singles:
    light = field.levels(cells, 12, 0.25) * np.exp(0.1 * field.texture(2.0))
    sigmas = _SPOT_SIGMA / field.optical_pixel
    for spot in spots.drop(columns="cell").to_numpy():
        box = field.box(spot * field.spacing, 4 * sigmas * field.spacing)
        offsets = (np.moveaxis(np.mgrid[box], 0, -1) - spot) / sigmas
        light[box] += 160 * field.random.lognormal(0, 0.25) * np.exp(-(offsets**2).sum(-1) / 2)
    return np.asarray(light)
