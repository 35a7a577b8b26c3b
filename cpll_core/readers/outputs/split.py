"""The column or array `split`, which says what each row is for."""

from collections.abc import Sequence

import numpy as np

from cpll_core.checks import RowName
from cpll_core.errors import InputError
from cpll_core.readers.labels import MISSING
from cpll_core.runs.outputs import CALIBRATION, PREDICT, TEST

SPLIT_NAMES = {
    **dict.fromkeys(("calibration", "calibrate", "calib", "cal", "validation", "val"), CALIBRATION),
    **dict.fromkeys(("test", "evaluation", "eval"), TEST),
    **dict.fromkeys(("predict", "train", "training", *MISSING), PREDICT),
}


def read_split(cells: Sequence[str], name_row: RowName) -> np.ndarray | None:
    """CALIBRATION, TEST or PREDICT for each cell. None if all the cells are empty."""
    keys = [cell.casefold() for cell in cells]
    if MISSING.issuperset(keys):
        return None
    for row, key in enumerate(keys):
        if key not in SPLIT_NAMES:
            raise InputError(
                f"{name_row(row)} has split '{cells[row][:80]}'. Use calibration, test or predict."
            )
    return np.array([SPLIT_NAMES[key] for key in keys], dtype=np.int8)
