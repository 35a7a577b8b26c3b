"""Matching classes by name, where tables carry names."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from cpll_core.errors import CalibrationWarning, InputError

Names = tuple[str, ...]


def column_names(table: Any) -> Names | None:
    """A DataFrame's columns, or a Series's index. None for an array, or for the default 0, 1, …."""
    if not isinstance(table, pd.DataFrame | pd.Series):
        return None
    columns = table.axes[-1]
    return None if columns.equals(pd.RangeIndex(len(columns))) else tuple(map(str, columns))


def class_order(expected: Sequence[str], found: Sequence[str]) -> list[int]:
    """The position of each expected class among the found ones. Letter case need not match."""
    if list(expected) == list(found):
        return list(range(len(found)))
    for spell in (str, str.casefold):
        positions = {spell(name): position for position, name in enumerate(found)}
        order = [positions.get(spell(name), -1) for name in expected]
        if sorted(order) == list(range(len(found))):
            return order
    raise InputError(
        f"The classes ({', '.join(found)[:200]}) are not those calibrated on "
        f"({', '.join(expected)[:200]})."
    )


def in_class_order(table: Any, names: Names | None) -> Any:
    """A table with its columns in the order of `names`. Without names, classes are 0, 1, …."""
    if (found := column_names(table)) is None:
        return table
    expected = names or tuple(map(str, range(len(found))))
    if {name.casefold() for name in found} & {name.casefold() for name in expected}:
        return np.asarray(table)[..., class_order(expected, found)]
    if names:
        warnings.warn(
            f"No column ({', '.join(found)[:200]}) has the name of a class "
            f"({', '.join(names)[:200]}), so they are matched by position.",
            CalibrationWarning,
            stacklevel=3,
        )
    return table
