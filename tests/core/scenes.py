"""Small generated images, and checks that every segmentation must pass."""

import numpy as np
from scipy import ndimage
from skimage.measure import label


def blobs(shape, seed=0, noise=6.0, width=3.0):
    """Plateaus of 50 and 130 on a gentle wave, with noise."""
    rng = np.random.default_rng(seed)
    smooth = ndimage.gaussian_filter(rng.normal(size=shape), width, mode="wrap")
    smooth /= smooth.std() or 1
    return 50 + 80 * (smooth > 0.3) + 8 * smooth + rng.normal(0, noise, shape)


def in_raster_order(labels):
    """The same regions, numbered from 1 by their first pixels; 0 stays."""
    found, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    ranks = np.argsort(np.argsort(np.where(found == 0, -1, first))) + (found[0] != 0)
    return ranks[inverse].reshape(labels.shape)


def assert_well_formed(labels):
    assert labels.dtype == np.uint32
    np.testing.assert_array_equal(labels, in_raster_order(labels))
    assert label(labels, connectivity=1).max() == labels.max()
