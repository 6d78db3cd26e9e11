"""The napari widgets: thin fronts over the public functions."""
