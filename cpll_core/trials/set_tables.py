"""Prediction sets as a table, with classes by name."""

from collections.abc import Sequence

import numpy as np
import pandas as pd


def set_names(sets: np.ndarray, probs: np.ndarray, class_names: Sequence[str]) -> list[str]:
    """Each row of an N × K mask as text, such as `cat|dog`, with its likeliest label first."""
    names = np.array(class_names, dtype=object)
    order = np.argsort(-probs, axis=1, kind="stable")
    ranked = np.take_along_axis(sets, order, axis=1)
    return ["|".join(names[row[kept]]) for row, kept in zip(order, ranked, strict=True)]


def table_of_sets(
    ids: Sequence[str] | None, sets: np.ndarray, probs: np.ndarray, class_names: Sequence[str]
) -> pd.DataFrame:
    """The columns `id`, `size` and `set` for an N × K mask. Without ids, rows count from 0."""
    return pd.DataFrame(
        {
            "id": ids or range(len(sets)),
            "size": sets.sum(axis=1),
            "set": set_names(sets, probs, class_names),
        }
    )
