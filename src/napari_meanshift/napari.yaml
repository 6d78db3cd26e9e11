name: napari-meanshift
display_name: Mean Shift
