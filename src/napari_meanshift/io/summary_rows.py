"""The rows of means and totals that a spreadsheet or Fiji adds to a table."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise, takewhile

_WORDS = (
    "means?|averages?|avg|medians?|sums?|(?:sub)?totals?|count|summary|overall|minimum|maximum"
    r"|s\.?d|s\.?e\.?m|std?\.? ?(?:dev|err)[.ps]*|std|standard (?:deviation|error)|variance"
    "|summe|gesamt|(?:gesamt)?ergebnis|mittelwert|somme|moyenne|promedio|suma"
)
_WORDS_ALONE = "min|max|n|se|cv|var|range|mode"
"""Within a longer text, these mostly mean something else."""
STATISTIC = re.compile(rf"\b(?:{_WORDS}|{_WORDS_ALONE})\b", re.IGNORECASE)
_LABEL = re.compile(
    rf"(?:(?:{_WORDS})(?:[ (±].*)?|.* (?:{_WORDS})|{_WORDS_ALONE}|n ?= ?\d+)[.:= ]*", re.IGNORECASE
)
_FORMS = (re.compile(r"[-+]?\d+([.,]0*)?"), re.compile(r"[-+]?[.,]?\d[-+.,\deE]*"))
"""Whole numbers, and any."""


def summary_rows(rows: Sequence[Sequence[str]]) -> set[int]:
    """The indices of those that a statistic's name marks. A track called Max stays a track."""
    width = max(map(len, rows), default=0)
    columns = [[row[at] if at < len(row) else "" for row in rows] for at in range(width)]
    return {index for at in range(width) for index in _marked_in(columns, at)}


def _marked_in(columns: Sequence[Sequence[str]], at: int) -> Iterator[int]:
    cells, labelled = columns[at], defaultdict(list)
    labels = set(filter(_LABEL.fullmatch, set(cells)))
    for index, cell in enumerate(cells):
        labelled[cell if cell in labels else ""].append(index)
    ordinary = labelled.pop("", [])
    names = [cells[index] for index in ordinary if cells[index]]
    if not (labels and ordinary) or (at > 1 and 2 * len(names) < len(ordinary)):
        return  # A column that is mostly empty holds remarks, unless it leads the row.
    foot = Counter(takewhile(labels.__contains__, reversed(cells)))
    is_grouped = len(names) > len(set(names)) == len(list(groupby(names))) > 1
    forms = [
        (column, form)
        for column in columns
        for form in _FORMS
        if all(form.fullmatch(column[index]) for index in ordinary)
    ]
    for label, indices in labelled.items():
        # A statistic comes twice in a row only at the foot: for the last group, and for all.
        steps = [later - index for index, later in pairwise(indices)]
        if 1 in (steps[:-1] if foot[label] == 2 < len(indices) else steps):
            continue
        for index in indices:
            is_unlike = not all(form.fullmatch(column[index]) for column, form in forms)
            if is_unlike or is_grouped or foot[label] == len(indices):
                yield index
