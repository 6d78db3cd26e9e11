"""What became of each job of a batch: a table on the screen, and one in the output folder."""

import logging
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from napari_meanshift.batch.jobs import Job
from napari_meanshift.batch.resuming import claimed
from napari_meanshift.batch.settings import describe, shown
from napari_meanshift.core.errors import InputError

SUMMARY_NAME = "meanshift-summary.csv"

log = logging.getLogger(__name__)


def log_summary(jobs: Sequence[Job]) -> None:
    if len(jobs) > 1 and jobs[0].error and all(job.error == jobs[0].error for job in jobs):
        log.info(f"All {len(jobs)} failed for that reason.")
        return
    width = max(len(str(job)) for job in jobs)
    log.info("")
    for job in jobs:
        values = job.parameters.model_dump(exclude_defaults=True) if job.parameters else {}
        log.info(f"{job!s:{width}}  {job.status:9}  {job.error or describe(values)}")
        if job.note:
            log.info(f"{'':{width + 11}}  {job.note}")
    counts = Counter(job.status for job in jobs)
    log.info(", ".join(f"{count} {status}" for status, count in counts.items()))


def save_summary(jobs: Sequence[Job], folder: Path) -> None:
    """Other runs may share the folder, so their rows stay."""
    import pandas as pd

    from napari_meanshift.io.tables import read_table, write_table

    rows = ({name: shown(value, exact=True) for name, value in job.row().items()} for job in jobs)
    path, table = folder / SUMMARY_NAME, pd.DataFrame(rows)
    with claimed(path, wait=True):
        with suppress(InputError, KeyError):  # There may be none, or one that is damaged.
            earlier = read_table(
                path, expected=["file", "output", "status"], text=table.columns, keep_summaries=True
            )
            # A result has one row, wherever its input has moved to.
            is_renewed = earlier["output"].isin(table["output"][table["status"] != "failed"])
            table = pd.concat([earlier[~is_renewed], table])
            table = table.drop_duplicates(["file", "output"], keep="last")
        write_table(table.sort_values("output"), path, overwrite=True)
