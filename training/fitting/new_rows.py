"""What `predict` is given: folders, pictures or tables of pictures, or rows of features."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from cpll_core.errors import InputError
from cpll_core.readers.examples import features
from cpll_core.readers.examples.features import Features, checked_features
from cpll_core.readers.examples.mat import read_mat_vectors
from cpll_core.readers.examples.picture_files import count_line, list_folder
from cpll_core.readers.examples.picture_table import listed_files
from cpll_core.readers.examples.training_data import (
    ARRAY_SUFFIXES,
    check_reading_options,
    open_table,
)
from cpll_core.readers.tables.reading import SPREADSHEETS
from cpll_core.readers.tables.table import Table

Sources: TypeAlias = Path | str | Sequence[Path | str] | np.ndarray | pd.DataFrame
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".parquet", ".xls", *SPREADSHEETS)


def _paths(sources: Path | str | Sequence[Path | str]) -> list[Path]:
    listed = [sources] if isinstance(sources, Path | str) else sources
    return [Path(source).expanduser() for source in listed]


def list_pictures(
    sources: Sources, images: Path | str | None, encoding: str | None
) -> tuple[list[str], list[Path], Counter[str]]:
    """Each picture's id and file, and how many other entries of the folders were skipped, and why.

    An id is the name in a table, or the path within a folder if that is the only source.
    """
    if isinstance(sources, np.ndarray | pd.DataFrame) or any(
        path.suffix.lower() in ARRAY_SUFFIXES for path in _paths(sources)
    ):
        raise InputError("This model was fitted on pictures, so it takes picture files.")
    paths = _paths(sources)
    pairs: list[tuple[str, Path]] = []
    skipped: Counter[str] = Counter()
    for path in paths:
        if path.is_dir():
            listing = list_folder(path)
            skipped += listing.skipped
            for file in listing.pictures:
                name = file.relative_to(path) if len(paths) == 1 else file
                pairs.append((name.as_posix(), file))
        elif path.suffix.lower() in TABLE_SUFFIXES:
            folder = Path(images or path.parent).expanduser()
            pairs += zip(*listed_files(open_table(path, encoding), folder), strict=True)
        else:
            pairs.append((path.as_posix(), path))
    if not pairs:
        where = ", ".join(map(str, paths)) or "the list"
        raise InputError(f"There is no picture in {where}. {count_line(0, skipped)}")
    distinct = list(dict.fromkeys(pairs))
    return [name for name, _ in distinct], [file for _, file in distinct], skipped


def read_new_features(
    sources: Sources,
    width: int,
    columns: Sequence[str] | None,
    variables: Mapping[str, str] | None,
    encoding: str | None,
) -> Features:
    """The rows of an array, a DataFrame or one file. A table needs the model's `columns`."""
    if isinstance(sources, np.ndarray):
        return checked_features(sources)
    if isinstance(sources, pd.DataFrame):
        header = ["", *map(str, sources.columns)]
        table = Table.of("the DataFrame", header, list(sources.itertuples()), range(len(sources)))
        return features.table_features(table, columns)
    paths = _paths(sources)
    if len(paths) != 1 or paths[0].suffix.lower() not in (*ARRAY_SUFFIXES, *TABLE_SUFFIXES):
        raise InputError(
            "This model was fitted on features, so it takes one table, .npz file or .mat file."
        )
    (path,) = paths
    check_reading_options(path, None, variables)
    if path.suffix.lower() == ".mat":
        return checked_features(read_mat_vectors(path, width, variables))
    if path.suffix.lower() == ".npz":
        return features.array_features(features.read_arrays(path, variables))
    return features.table_features(open_table(path, encoding, columns or ()), columns)
