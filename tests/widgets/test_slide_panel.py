"""The Objects panel on a stained slide."""

import numpy as np
from stains.drawn_slides import slide
from widgets.scene import settle

import napari_meanshift as ms
from napari_meanshift.widgets.images.objects_panel import ObjectsWidget


def test_the_panel_finds_and_measures_as_the_functions_do(viewer, dock, qtbot):
    rgb = slide("cytoplasm").rgb[:96, :120]
    viewer.add_image(rgb, rgb=True)
    panel = dock(ObjectsWidget)
    panel.form.set({"dark": True})
    panel.preview.switch.value = True
    settle(qtbot, panel)
    assert len(panel.form.controls["stains"].estimate) == 6
    panel.run_button.clicked()
    settle(qtbot, panel)
    layer, labels = panel.measuring.labels.value, ms.segment_objects(rgb, dark=True)
    np.testing.assert_array_equal(layer.data, labels)
    column = "optical_density-DAB"
    np.testing.assert_array_equal(layer.features[column], ms.measure_regions(labels, rgb)[column])
