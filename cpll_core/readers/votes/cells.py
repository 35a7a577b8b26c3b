"""What one cell of a file of votes holds: labels, a count or a time."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from cpll_core.readers.labels import MISSING, spelling_key, split_candidates
from cpll_core.readers.tables.by_id import unguarded
from cpll_core.readers.tables.cells import text_of

# "None" and "?" are somebody's answer, and not the lack of one.
NO_ANSWER = MISSING - {"none", "?"}
TICKS = {"true": 1, "on": 1, "x": 1, "yes": 1, "false": 0, "no": 0} | dict.fromkeys(NO_ANSWER, 0)
TIME_FORMATS = (
    "%a %b %d %H:%M:%S %z %Y",  # Mechanical Turk
    *(
        f"{date}{time}"
        for date in ("%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y", "%Y/%m/%d", "%m/%d/%y", "%d/%m/%y")
        for time in ("", " %H:%M", " %H:%M:%S")
    ),
    "ISO8601",
)
ZONES = {" PST ": " -0800 ", " PDT ": " -0700 ", " GMT ": " +0000 ", " UTC ": " +0000 "}


def _chosen(answer: Any) -> Iterator[str]:
    """The labels in an answer as Label Studio and Mechanical Turk's forms write it in JSON."""
    if isinstance(answer, list):
        for part in answer:
            yield from _chosen(part)
    elif not isinstance(answer, dict):
        yield text_of(answer)
    elif "taxonomy" in answer:
        yield from (text_of(path[-1]) for path in answer["taxonomy"])
    elif key := next((key for key in ("choices", "labels", "label") if key in answer), None):
        yield from _chosen(answer[key])
    else:
        for key, value in answer.items():
            if isinstance(value, bool):  # a radio button or a check box
                yield from [key] if value else []
            elif isinstance(value, dict | list) or len(answer) == 1:
                yield from _chosen(value)


def labels_in(cell: str, class_names: Collection[str]) -> list[str]:
    """The labels in a cell such as `cat`, `cat|dog` or `{"choices": ["cat", "dog"]}`."""
    cell = unguarded(cell)
    if cell.startswith(("{", "[{")) and cell not in class_names:
        with suppress(ValueError, TypeError, LookupError, RecursionError):
            return list(_chosen(json.loads(cell)))
    if re.fullmatch(r"-?\d+,0+", cell):  # a whole number with a decimal comma
        return [cell]
    by_spelling = {spelling_key(name) for name in class_names} if re.search("[,;]", cell) else ()
    return [cell] if spelling_key(cell) in by_spelling else split_candidates(cell, class_names)


def count_in(cell: str) -> int | None:
    """How many votes a count or a tick stands for, or None if the cell is neither."""
    key = spelling_key(cell)
    return int(key) if key.isdecimal() and len(key) < 10 else TICKS.get(key)


def time_orders(cells: Sequence[str]) -> list[np.ndarray]:
    """The cells as numbers that sort by time, once for each format that fits them all.

    01/02/2024 fits two, and cells that are no times fit none.
    """
    texts = pd.Series(cells, dtype=object)
    if (numbers := pd.to_numeric(texts, errors="coerce")).notna().all():
        return [numbers.to_numpy()]
    for zone, offset in ZONES.items():
        texts = texts.str.replace(zone, offset)
    orders = []
    for form in TIME_FORMATS:
        with suppress(ValueError, OverflowError):
            times = pd.to_datetime(texts, format=form, utc=True)
            if times.notna().all():
                orders.append(times.astype("int64").to_numpy())
    return orders
