"""What became of each job of a batch: a table on the screen, and one in the output folder."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from napari_meanshift.batch.jobs import Job
from napari_meanshift.batch.resuming import claimed
from napari_meanshift.batch.subject import Subject
from napari_meanshift.cli.console import say
from napari_meanshift.cli.options import describe, shown
from napari_meanshift.core.parameters import Parameters

SUMMARY_NAME = "meanshift-summary.csv"


@dataclass
class Outcome:
    job: Job
    status: str = "planned"
    """Or "done", "skipped" (finished earlier) or "failed"."""
    error: str = ""
    subject: Subject | None = None
    parameters: Parameters | None = None
    seconds: float = 0.0


def print_summary(outcomes: Sequence[Outcome]) -> None:
    width = max(len(str(outcome.job)) for outcome in outcomes)
    say("")
    for outcome in outcomes:
        values = outcome.parameters.model_dump(exclude_defaults=True) if outcome.parameters else {}
        say(f"{outcome.job!s:{width}}  {outcome.status:7}  {outcome.error or describe(values)}")
    counts = Counter(outcome.status for outcome in outcomes)
    say(", ".join(f"{count} {status}" for status, count in counts.items()))


def save_summary(outcomes: Sequence[Outcome], folder: Path) -> None:
    """Other runs may share the folder, so their rows stay."""
    import pandas as pd

    from napari_meanshift.io.tables import read_table, write_table

    path, table = folder / SUMMARY_NAME, pd.DataFrame(map(_row, outcomes))
    with claimed(path, wait=True):
        if path.exists():
            earlier = read_table(path, expected=["file", "output", "status"], text=table.columns)
            table = pd.concat([earlier, table]).drop_duplicates(["file", "output"], keep="last")
        write_table(table.sort_values("output"), path, overwrite=True)


def _row(outcome: Outcome) -> dict[str, str]:
    values = outcome.parameters.model_dump(mode="json") if outcome.parameters else {}
    return {
        "file": str(outcome.job.input),
        "scene": outcome.job.scene or "",
        "output": outcome.job.output.name,
        "status": outcome.status,
        "error": outcome.error,
        "seconds": f"{outcome.seconds:.1f}",
        **{name: shown(value, exact=True) for name, value in values.items()},
    }
