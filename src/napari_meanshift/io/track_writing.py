"""Writing tracks for other programs."""

from pathlib import Path

import pandas as pd

from napari_meanshift.core.errors import InputError
from napari_meanshift.core.image import ImageLike
from napari_meanshift.core.progress import Progress, silent
from napari_meanshift.io.outputs import StrPath, check_output, staged
from napari_meanshift.io.tables import check_table_output, write_table
from napari_meanshift.io.tracks_ctc import write_ctc
from napari_meanshift.io.tracks_geff import require_geff, write_geff
from napari_meanshift.io.tracks_lineage import Lineages
from napari_meanshift.io.tracks_record import record_of_tracks
from napari_meanshift.io.tracks_session import write_session
from napari_meanshift.io.tracks_table import checked_tracks, position_columns

_FORMATS = {".csv": "csv", ".tsv": "csv", ".geff": "geff", ".xml": "xml", "": "ctc"}


def write_tracks(
    path: StrPath,
    lineages_or_table: Lineages | pd.DataFrame,
    *,
    labels: ImageLike | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> None:
    """Write tracks as CSV, GEFF, a TrackMate session or a Cell Tracking Challenge folder.

    Parameters
    ----------
    path : str or os.PathLike
        Ends in ``.csv`` (or ``.tsv``), ``.geff`` or ``.xml``. A name with no suffix is a folder
        in the layout of the Cell Tracking Challenge.
    lineages_or_table : Lineages or pandas.DataFrame
        What `track_objects` returns, or any table with the columns `track_id`, `t`, (`z`), `y`,
        `x`, and perhaps `parent_track_id`.
    labels : array or Image, optional
        For a challenge folder from a table: labels in which each object carries its `track_id`.
        They are read a frame at a time. Objects that have no row are left out.
    overwrite : bool, optional
        Replace what is there, once the new tracks are complete. A folder that holds other files
        is never replaced.
    progress : callable, optional
        Called as ``progress(stage, done, total)``. An exception raised in it cancels.

    Raises
    ------
    InputError
        If the suffix is unknown, `path` exists, or the table is no track table; if a challenge
        folder has no labels, or they lack an object of the table; or if GEFF is asked for and the
        `geff` package is not installed.

    See Also
    --------
    read_tracks : Reads each format back, with the same tracks, parents and calibration.

    Notes
    -----
    A CSV's calibration is in its record, as ``<path>.json``. TrackMate has no place for columns of
    text, and a challenge folder has none for any further column. There, a track goes on after a
    gap under a new label, as the only child of the old one.

    Examples
    --------
    >>> import pandas as pd, napari_meanshift as ms
    >>> rows = [(1, 0, 5.0, 5.0, None), (2, 1, 4.0, 5.0, 1), (3, 1, 6.0, 5.0, 1)]
    >>> table = pd.DataFrame(rows, columns=["track_id", "t", "y", "x", "parent_track_id"])
    >>> ms.write_tracks("division.xml", table)
    >>> ms.read_tracks("division.xml")["parent_track_id"].tolist()
    [<NA>, 1, 1]
    """
    path, given = Path(path), lineages_or_table
    kind = check_tracks_output(path, overwrite)
    if isinstance(given, Lineages):
        given, labels = given.tracks, given.labels if labels is None else labels
    table = _checked(given)
    record = record_of_tracks(table)
    if kind == "csv":
        write_table(table, path, record=record, overwrite=overwrite)
        return
    table = table.dropna(subset=position_columns(table)).reset_index(drop=True)
    with staged(path, overwrite) as draft:
        if kind == "geff":
            write_geff(draft, table, record)
        elif kind == "xml":
            write_session(draft, table, record)
        elif labels is not None:
            write_ctc(draft, table, record, labels, progress or silent)
        else:
            raise InputError(
                f"{path} has no suffix, and so would be a Cell Tracking Challenge folder, which "
                "needs the tracks' labels: give them, or end the name in .csv, .geff or .xml."
            )


def tracks_format(path: Path) -> str:
    """The name of the format that `path` asks for, if that can be written."""
    if (kind := _FORMATS.get(path.suffix.lower())) is None:
        raise InputError(
            f"Cannot write tracks as {path}: end the name in .csv, .geff or .xml (TrackMate), or "
            "give it no suffix for a Cell Tracking Challenge folder."
        )
    if kind == "geff":
        require_geff()
    return kind


def check_tracks_output(path: Path, overwrite: bool) -> str:
    """Refuse, before long work, what `write_tracks` could not write. Gives the format's name."""
    kind = tracks_format(path)
    (check_table_output if kind == "csv" else check_output)(path, overwrite)
    return kind


def _checked(tracks: pd.DataFrame) -> pd.DataFrame:
    """With ids of one type in all the columns that hold them."""
    table = checked_tracks(tracks, may_be_empty=True).rename(columns=str)
    if table.columns.has_duplicates:
        name = table.columns[table.columns.duplicated()][0]
        raise InputError(f"The table has two columns named {name!r}: rename one.")
    for name in table.columns.intersection(["track_id", "lineage_id", "parent_track_id"]):
        # A column of whole numbers turns into floats as soon as one is missing.
        table[name] = table[name].convert_dtypes()
    return table
