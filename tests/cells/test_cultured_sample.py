"""The generated culture agrees with the truth that comes with it."""

import numpy as np
import pytest
from scipy import ndimage

from napari_meanshift.samples.cultured import cultured_cells


@pytest.mark.parametrize("shape", [(200, 240), (24, 96, 96)])
@pytest.mark.parametrize("confluent", [False, True])
def test_the_image_shows_the_true_ratios_and_spots(shape, confluent):
    culture = cultured_cells(shape, confluent=confluent, blur=0, offset=0)
    cells, nuclei, table = culture.cells, culture.nuclei, culture.table
    assert cells.all() == confluent
    np.testing.assert_array_equal(np.unique(nuclei)[1:], table.index)
    np.testing.assert_array_equal(cells[nuclei > 0], nuclei[nuclei > 0])

    inner, outer = (
        ndimage.mean(culture.channel("reporter"), labels, table.index)
        for labels in (nuclei, cells - nuclei)
    )
    np.testing.assert_allclose(inner / outer, table["ratio"], rtol=0.03)

    at_spots = tuple(culture.spots.drop(columns="cell").round().to_numpy(int).T)
    np.testing.assert_array_equal(cells[at_spots], culture.spots["cell"])
    assert culture.channel("spots")[at_spots].min() > 100
    assert table["n_spots"].sum() == len(culture.spots) > 0


def test_a_seed_decides_the_field_which_may_be_empty():
    first, again, other = (cultured_cells((64, 64), seed=seed).image for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()
    assert not cultured_cells((64, 64), n_cells=0).cells.any()
