"""The panels on a stained slide."""

import numpy as np
import pandas as pd
from stains.drawn_slides import slide
from widgets.scene import settle

import napari_meanshift as ms
from napari_meanshift.widgets.images.cells_panel import CellsWidget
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


def test_scores_follow_the_thresholds_and_are_those_of_the_command(viewer, dock, qtbot, tmp_path):
    drawn = slide("nuclear")
    viewer.add_image(drawn.rgb, rgb=True)
    panel = dock(ObjectsWidget)
    scoring = panel.measuring.scoring
    assert scoring.rows.native.isHidden()
    panel.form.set({"dark": True})
    panel.run_button.clicked()
    settle(qtbot, panel)
    assert not scoring.rows.native.isHidden()
    scoring.thresholds.value = [0.4, 0.2]
    assert scoring.note.value.startswith("DAB positive must be one number")
    scoring.thresholds.value = [0.15, 0.4, 0.65]
    panel.measuring.save_scores(tmp_path / "panel.csv")
    settle(qtbot, panel)

    ms.write_image(tmp_path / "a.tif", drawn.rgb)
    options = {"dark": True, "positive": "0.15,0.4,0.65", "table": tmp_path / "t.csv", "workers": 1}
    ms.run_batch("objects", tmp_path / "a.tif", tmp_path / "n.tif", **options)
    saved, given = (pd.read_csv(tmp_path / name) for name in ("panel.csv", "t_counts.csv"))
    pd.testing.assert_frame_equal(saved.drop(columns="file"), given.drop(columns="file"))
    count, share, h_score = given.loc[0, ["n_positive", "positive_share", "h_score"]]
    assert scoring.note.value == f"{count:.0f} positive ({share:.1%}), H-score {h_score:.1f}"

    layer = panel.measuring.labels.value
    layer.data = np.zeros_like(drawn.labels)
    panel.measuring.measure()
    settle(qtbot, panel)
    assert scoring.note.value == "There is nothing to score."
    panel.measuring.labels.value = viewer.add_labels(drawn.labels)
    assert scoring.rows.native.isHidden()


def test_the_cells_panel_scores_the_cytoplasm(viewer, dock, qtbot):
    drawn = slide("cytoplasm")
    viewer.add_image(drawn.rgb, rgb=True)
    nuclei = viewer.add_labels(drawn.labels)
    panel = dock(CellsWidget)
    panel.inputs.further["nuclei"].value = nuclei
    panel.form.set({"stain": "none"})
    panel.run_button.clicked()
    settle(qtbot, panel)
    scoring = panel.measuring.scoring
    scoring.thresholds.value = 0.2
    for compartment, count in [("cytoplasm", np.count_nonzero(drawn.grades)), ("nucleus", 0)]:
        scoring.compartment.value = compartment
        assert scoring.note.value == f"{count} positive ({count / len(drawn.grades):.1%})"
