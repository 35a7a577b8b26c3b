"""The times of votes, as people's tools write them."""

import re
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

# Mechanical Turk writes PST and PDT. pandas knows no zone by such a name, apart from UTC and GMT.
ZONES = {"PST": "-0800", "PDT": "-0700"}
_ZONE = re.compile(rf"\b({'|'.join(ZONES)})\b")
_DAY_AND_MONTH = re.compile(r"(\d\d?)([/.-])(\d\d?)[/.-]\d")


def time_orders(cells: Sequence[str]) -> list[np.ndarray]:
    """The cells as numbers that sort by time, once for each way to read them all.

    01/02/2024 can be read in two ways, and cells that are not times in none.
    """
    texts = pd.Series([_ZONE.sub(lambda zone: ZONES[zone[1]], cell) for cell in cells])
    if (numbers := pd.to_numeric(texts, errors="coerce")).notna().all():
        # Seconds since 1970 and a spreadsheet's days since 1900 are large. A duration is not.
        return [numbers.to_numpy()] if numbers.min() > 30_000 else []
    dates = [date for text in texts if (date := _DAY_AND_MONTH.match(text))]
    day_first = []
    if all(int(date[1]) <= 12 and date[2] != "." for date in dates):
        day_first.append(False)
    if dates and all(int(date[3]) <= 12 for date in dates):
        day_first.append(True)
    with warnings.catch_warnings(action="ignore"):  # of unknown zones, which then fail to parse
        readings = [
            pd.to_datetime(texts, format="mixed", dayfirst=first, utc=True, errors="coerce")
            for first in day_first
        ]
    return [times.astype("int64").to_numpy() for times in readings if times.notna().all()]
