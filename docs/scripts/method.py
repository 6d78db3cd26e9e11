"""Draws the pictures in docs/method.md: `python docs/scripts/method.py`."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter
from skimage import data
from skimage.segmentation import mark_boundaries

import napari_meanshift as ms
from napari_meanshift.core.image import Image
from napari_meanshift.filtering.filter_parameters import FilterParameters
from napari_meanshift.filtering.inspecting import trace_path

IMAGES = Path(__file__).parents[1] / "images"
SEARCH = FilterParameters(spatial_radius=8, range_radius=35)


def draw_paths(axes, image: np.ndarray, pixels, place) -> None:
    for pixel in pixels:
        x, y = place(*trace_path(Image.of(image), SEARCH, (0, 0, *pixel)))
        axes.plot(x, y, color="#ff9f1c", linewidth=1.2)
        axes.plot(x[0], y[0], ".", color="white", markersize=4)
        axes.plot(x[-1], y[-1], "o", color="#e71d36", markersize=4)


def density_and_paths() -> None:
    coins = data.coins()[95:160, 15:135].astype(float)
    coins += np.random.default_rng(0).normal(0, 10, coins.shape)
    row = coins[30:31]
    figure = Figure((10, 3), layout="constrained")
    left, right = figure.subplots(1, 2)

    edges = np.arange(row.size + 1) - 0.5, np.arange(257) - 0.5
    counts = np.histogram2d(np.arange(row.size), row[0], edges)[0].T
    density = gaussian_filter(counts, (SEARCH.range_radius / 2, SEARCH.spatial_radius / 2))
    left.imshow(density, origin="lower", aspect="auto", cmap="cividis")
    draw_paths(
        left, row, [(0, x) for x in range(row.size)], lambda at, value: (at[:, 2], value[:, 0])
    )
    left.set(xlabel="x", ylabel="value", title="One row: the density, and each pixel's path")

    right.imshow(coins, cmap="gray")
    pixels = np.mgrid[2:65:5, 2:120:5].reshape(2, -1).T
    draw_paths(right, coins, pixels, lambda at, _: (at[:, 2], at[:, 1]))
    right.set(title="In the image: paths lead away from edges", xticks=[], yticks=[])
    figure.savefig(IMAGES / "method-paths.png", dpi=90)


def steps() -> None:
    image = data.immunohistochemistry()[:256, 180:436]
    tree = ms.segment_tree(image)
    radii = tree.parameters.spatial_radius, tree.parameters.range_radius
    cuts = {
        "fragments": ms.segment(image, merge=0),
        "finest level": tree.cut(tree.finest),
        "default level": tree.cut(),
        "a coarse cut": tree.cut(n_regions=8),
    }
    panels = {"image": image, "modes": ms.filter_image(image, *radii)}
    panels |= {
        f"{name}: {cut.max()}": mark_boundaries(image, cut, (0, 0, 0.4))
        for name, cut in cuts.items()
    }
    figure = Figure((8.4, 6), layout="constrained")
    for axes, (title, picture) in zip(figure.subplots(2, 3).flat, panels.items(), strict=True):
        axes.imshow(picture)
        axes.set_title(title)
        axes.set_axis_off()
    figure.savefig(IMAGES / "method-steps.jpg", dpi=100)


if __name__ == "__main__":
    density_and_paths()
    steps()
