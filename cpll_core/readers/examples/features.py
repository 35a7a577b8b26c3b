"""Rows of features from a table or an .npz file, with their ids, labels and candidates."""

import re
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from cpll_core.checks import RowName, as_mask, choose, refuse_rows, row_index
from cpll_core.errors import InputError
from cpll_core.files import limits
from cpll_core.files.npz import read_npz
from cpll_core.readers.candidates import (
    CANDIDATE_TITLES,
    ID_TITLES,
    LABEL_TITLES,
    MASK_PREFIX,
    Labels,
    labels_in_columns,
)
from cpll_core.readers.examples.mat import VARIABLE_NAMES
from cpll_core.readers.examples.picture_table import FILE_TITLES
from cpll_core.readers.labels import LabelReader, abridged, spelling_key
from cpll_core.readers.outputs.arrays import array_texts
from cpll_core.readers.tables.table import Table, header_text, number_of, title_key

TARGET_TITLES = ("target", "class")  # what scikit-learn and Weka call the true label
SAMPLED_ROWS = 200
TRUTH_VALUES = {"true": 1.0, "false": 0.0}
LEAKING_SHARE = 0.95
_ROW_INDEX = re.compile(r"|index|unnamed: \d+", re.IGNORECASE)
_OTHER_ID = re.compile(r"(?i:.*[_ .-]id)|.*[a-z]I[dD]")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")
_NO_FEATURES = frozenset(
    map(title_key, (*ID_TITLES, *FILE_TITLES, *LABEL_TITLES, *TARGET_TITLES, *CANDIDATE_TITLES))
)


@dataclass(frozen=True, eq=False)
class Features:
    """N rows of D features."""

    values: np.ndarray  # N × D, float32
    ids: list[str]  # the file's own, or else row numbers from 1
    columns: tuple[str, ...] | None = None  # a table's titles


def checked_features(
    values: np.ndarray,
    ids: Sequence[str] | None = None,
    columns: Sequence[str] | None = None,
    name_row: RowName = row_index,
) -> Features:
    """N × D `values` as `Features`, once all of them are finite and no two ids are the same."""
    if values.ndim != 2 or not values.size or values.dtype.kind not in "biuf":
        raise InputError(
            f"The features must be numbers, as rows × features. These have the shape "
            f"{values.shape} and the type {values.dtype}."
        )
    if len(faulty := np.argwhere(~(np.abs(values) <= np.finfo(np.float32).max))):
        row, column = faulty[0]
        where = f"under '{columns[column]}'" if columns else f"in column {column}"
        raise InputError(f"{name_row(row)} has a missing, infinite or too large value {where}.")
    ids = [str(row + 1) for row in range(len(values))] if ids is None else list(ids)
    refuse_rows([not name for name in ids], "has no id.", name_row)
    counts = Counter(ids)
    refuse_rows([counts[name] > 1 for name in ids], "has the same id as another row.", name_row)
    titles = tuple(columns) if columns else None
    return Features(np.ascontiguousarray(values, np.float32), ids, titles)


def _first_cells(table: Table, position: int) -> list[str]:
    first = replace(table, columns=[table.columns[position][:SAMPLED_ROWS]])
    return [cell for cell in first.column(0) if cell]


def _is_truth_column(cells: Sequence[str]) -> bool:
    return bool(cells) and {cell.casefold() for cell in cells} <= TRUTH_VALUES.keys()


def _holds_numbers(table: Table, position: int) -> bool:
    """Whether a column starts with numbers. A gap among them is refused later, by its row."""
    cells = _first_cells(table, position)
    return _is_truth_column(cells) or any(number_of(cell) is not None for cell in cells)


def _other_columns(table: Table) -> list[int]:
    """The positions of the columns that have no known title."""
    has_list = table.position(*CANDIDATE_TITLES) is not None  # then mask_area is a feature
    return [
        position
        for position, title in enumerate(table.header)
        if title_key(title) not in _NO_FEATURES
        and (has_list or not MASK_PREFIX.match(title))
        and not _ROW_INDEX.fullmatch(title)
    ]


def feature_columns(table: Table) -> list[int]:
    """The positions of the columns that hold numbers, and are no id, label or candidates."""
    return [
        position
        for position in _other_columns(table)
        if not _OTHER_ID.fullmatch(table.header[position]) and _holds_numbers(table, position)
    ]


def _refuse_thousands(table: Table, position: int) -> None:
    """Where commas separate the cells, a quoted "8,387" is seldom a fraction."""
    if table.source is None or table.source.separator != ",":
        return
    with_commas = [cell for cell in _first_cells(table, position) if "," in cell]
    if with_commas and all(map(_THOUSANDS.fullmatch, with_commas)):
        raise InputError(
            f"Under '{table.header[position]}' in {table.name}, the comma in '{with_commas[0]}' "
            "could mark thousands or decimals. Save the numbers without commas."
        )


def _numbers(table: Table, position: int) -> np.ndarray:
    _refuse_thousands(table, position)
    try:
        return table.numbers([position])[:, 0]
    except InputError:
        cells = table.column(position)
        if not _is_truth_column(cells):  # as `pandas.get_dummies` writes them
            raise
        return np.array([TRUTH_VALUES[cell.casefold()] for cell in cells])


def _ids(table: Table) -> list[str] | None:
    """The column `id` or `file`, or else any other id or row index that tells the rows apart."""
    for titles in (ID_TITLES, FILE_TITLES):
        if (position := table.position(*titles)) is not None:
            return table.column(position)
    for pattern in (_OTHER_ID, _ROW_INDEX):
        for position, title in enumerate(table.header):
            cells = table.column(position) if pattern.fullmatch(title) else []
            if len(set(cells) - {""}) == len(table):
                return cells
    return None


def table_features(table: Table, columns: Sequence[str] | None = None) -> Features:
    """The features under the titles `columns`, in that order, or else all that the table has."""
    positions = feature_columns(table)
    ids = _ids(table)
    if columns is None:
        others = sorted(set(_other_columns(table)) - set(positions))
        if left_out := [f"'{table.header[at]}'" for at in others if table.column(at) != ids]:
            warnings.warn(
                f"These columns of {table.name} hold ids or text, so they are not features: "
                f"{abridged(left_out)}.",
                stacklevel=2,
            )
        columns = [table.header[position] for position in positions]
    else:
        exact = {title: at for at, title in enumerate(table.header)}
        respelled = {title_key(title): at for title, at in exact.items()}
        positions = [exact.get(title, respelled.get(title_key(title), -1)) for title in columns]
        if missing := [
            f"'{title}'" for title, at in zip(columns, positions, strict=True) if at < 0
        ]:
            raise InputError(f"{table.name} lacks features of the model: {abridged(missing)}.")
    if not positions:
        raise InputError(
            f"{table.name} needs a column 'file' that names pictures, or columns of numbers as "
            f"features. Its header reads: {header_text(table.header)}"
        )
    counts = Counter(table.header)
    if repeated := [title for title in columns if counts[title] > 1]:
        raise InputError(f"{table.name} has two columns '{repeated[0]}'. Rename one of them.")
    values = np.column_stack([_numbers(table, position) for position in positions])
    return checked_features(values, ids, columns, table.name_row)


def _refuse_leak(features: Features, found: Labels, file: str) -> None:
    """Refuse a feature that names one of its row's candidates nearly always: it is the answer."""
    numbers = [number_of(name) for name in found.class_names]
    if found.candidates is None or None in numbers or len(numbers) < 3:
        return
    is_informative = ~found.candidates.all(axis=1) & found.candidates.any(axis=1)
    rows = np.flatnonzero(is_informative)[: 5 * SAMPLED_ROWS]
    for title, values in zip(features.columns or (), features.values[rows].T, strict=False):
        named = (values[:, None] == np.array(numbers)) & found.candidates[rows]
        if named.any(axis=0).sum() >= 3 and named.any(axis=1).mean() >= LEAKING_SHARE:
            raise InputError(
                f"The column '{title}' of {file} seems to hold the true class, which must not be "
                "a feature. Give it the title 'label', or remove it."
            )


def table_labels(table: Table, features: Features) -> Labels:
    """A feature table's labels. Its mask needs titles such as `candidate_cat`, unlike features."""
    label = table.position(*LABEL_TITLES)
    if label is None:
        label = table.position(*TARGET_TITLES)
    listed = table.position(*CANDIDATE_TITLES)
    mask = [at for at, title in enumerate(table.header) if MASK_PREFIX.match(title)]
    found = labels_in_columns(table, label, mask if listed is None else [listed])
    _refuse_leak(features, found, table.name)
    values = features.values
    is_unlabelled = found.candidates is not None and not found.candidates[-1].any()
    if is_unlabelled and np.allclose(values[:-1].sum(axis=0, dtype=float), values[-1], rtol=1e-3):
        raise InputError(f"{table.name_row(len(table) - 1)} holds the columns' totals. Remove it.")
    return found


def read_arrays(path: Path, variables: Mapping[str, str] | None) -> dict[str, np.ndarray]:
    """An .npz file's "data", "candidates", "labels", "class_names" and "ids", where it has them."""
    stored = read_npz(path)
    names = VARIABLE_NAMES | {"class_names": ("class_names",), "ids": ("ids",)}
    for part, name in (variables or {}).items():
        choose("part of an .npz file", part, names)
        names[part] = (choose("array", name, {key: key for key in stored}),)
    found = {part: [name for name in usual if name in stored] for part, usual in names.items()}
    if not found["data"]:
        raise InputError(
            f"{path.name} needs an array 'features'. It has: {abridged(list(stored))}. "
            "Name the arrays with --variables data=NAME candidates=NAME labels=NAME."
        )
    return {part: stored[keys[0]] for part, keys in found.items() if keys}


def array_features(arrays: dict[str, np.ndarray]) -> Features:
    """The features and ids among an .npz file's arrays."""
    data = np.atleast_1d(arrays["data"])
    return checked_features(
        data, array_texts(arrays, "ids", len(data)) if "ids" in arrays else None
    )


def array_labels(arrays: dict[str, np.ndarray], file: str) -> Labels:
    """Candidates are a rows × K mask or texts such as "cat|dog". Class numbers count from 0."""
    rows = len(arrays["data"])
    labels = array_texts(arrays, "labels", rows)
    given = arrays.get("candidates", np.full(rows, ""))
    names = None
    if "class_names" in arrays:
        names = array_texts(arrays, "class_names", arrays["class_names"].size)
    is_mask = given.ndim == 2 and given.dtype.kind not in "US"
    if is_mask:
        limits.check_shape(*given.shape)
        names = names or [str(number) for number in range(given.shape[1])]
    listed = [""] * rows if is_mask else array_texts(arrays, "candidates", rows)
    are_names = set(map(spelling_key, labels)) - {"", "-1"} <= set(map(spelling_key, names or ()))
    base = None if names is None or are_names else 0
    if is_mask and names:
        found = LabelReader(names, row_index, base).labels(labels)
        return Labels(tuple(names), found, as_mask(given, (rows, len(names))))
    cells = list(zip(labels, listed, strict=True))
    table = Table.of(file, ["label", "candidates"], cells, np.arange(rows))
    return labels_in_columns(table, 0, [1], names, base)
