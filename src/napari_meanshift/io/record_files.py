"""Finding the record in any earlier result: an image, a table, or JSON."""

import json
from pathlib import Path

from napari_meanshift.core.errors import InputError
from napari_meanshift.core.record import Record
from napari_meanshift.io.file_array import reading
from napari_meanshift.io.formats import is_image
from napari_meanshift.io.opening import open_image


def read_record(path: Path) -> Record:
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if is_image(path):
        record = open_image(path).record
    else:
        from napari_meanshift.io.tables import record_path  # Loads pandas.

        place = path if path.suffix.lower() == ".json" else record_path(path)
        with reading(place, "is not valid JSON"):
            record = json.loads(place.read_bytes()) if place.is_file() else None
    if record is None:
        raise InputError(f"{path} carries no record of napari-meanshift parameters.")
    return record
