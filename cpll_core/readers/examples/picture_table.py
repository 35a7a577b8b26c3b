"""A table that names picture files, and gives each one's candidates."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from cpll_core.checks import UNKNOWN, RowName, refuse_rows
from cpll_core.errors import InputError
from cpll_core.readers.candidates import ID_TITLES, Labels, read_labels
from cpll_core.readers.examples.picture_files import list_folder
from cpll_core.readers.ids import NO_ROW, IdMatcher
from cpll_core.readers.tables.table import Table
from cpll_core.readers.votes.files import read_vote_table
from cpll_core.readers.votes.joining import labels_from_votes
from cpll_core.readers.votes.options import VoteOptions

FILE_TITLES = ("file", "filename", "image", "picture", "photo", "path")


@dataclass(frozen=True, eq=False)
class LabelledPictures:
    """N different picture files, none of which has been opened yet."""

    ids: list[str]  # the files, as the table names them
    files: list[Path]
    labels: Labels


@dataclass(frozen=True)
class VoteReading:
    """How to count a file of votes, with any further batches of them."""

    batches: tuple[Path, ...] = ()
    min_votes: int = 1
    options: VoteOptions = field(default_factory=VoteOptions)


def file_column(table: Table) -> int:
    """The position of the column `file`, or else of `id`."""
    position = table.position(*FILE_TITLES)
    return table.require("file", *ID_TITLES) if position is None else position


def find_files(folder: Path, names: Sequence[str]) -> list[Path]:
    """Each name's file in the folder. For a name that fits none, the path does not exist.

    Names are matched as the ids of votes are, so one may lack its leading zeros, its subfolders
    or its suffix, or have another machine's folders in front.
    """
    names = [name.replace("\\", "/") for name in names]
    files = [folder / name for name in names]
    missing = [row for row, file in enumerate(files) if not file.is_file()]
    if not missing:
        return files
    known = [path.relative_to(folder).as_posix() for path in list_folder(folder).pictures]
    matcher = IdMatcher(known)
    found = matcher.find(names)
    for row in missing:
        if found[row] != NO_ROW:
            files[row] = folder / known[found[row]]
        elif len(fitting := matcher.fitting(names[row])) > 1:
            raise InputError(
                f"'{names[row]}' fits both {known[fitting[0]]} and {known[fitting[1]]}. In the "
                f"table, write its whole path within {folder}."
            )
        elif fitting:
            raise InputError(
                f"'{names[row]}' and another name in the table both fit {known[fitting[0]]}. If "
                "they are one picture, write them alike."
            )
    return files


def listed_files(table: Table, folder: Path) -> tuple[list[str], list[Path]]:
    """Each row's id and file. A run of spaces counts in a file's name, though not in an id."""
    position = file_column(table)
    ids = table.column(position)
    refuse_rows([not name for name in ids], "names no file.", table.name_row)
    return ids, find_files(folder, table.column(position, keep_spaces=True))


def _one_row_each(
    ids: Sequence[str], files: Sequence[Path], found: Labels, name_row: RowName
) -> LabelledPictures:
    """Join the rows of each picture, such as one for each person who labelled it."""
    picture, distinct = pd.factorize(np.array(files, dtype=object))
    first_rows = np.unique(picture, return_index=True)[1]
    shares_id = pd.Series(ids).duplicated() & ~pd.Series(picture).duplicated()
    refuse_rows(shares_id, "names a file that differs from another in spaces only.", name_row)
    labels = np.full(len(distinct), UNKNOWN)
    np.maximum.at(labels, picture, found.labels)
    differs = (found.labels != UNKNOWN) & (found.labels != labels[picture])
    refuse_rows(differs, "and another row give one picture different labels.", name_row)
    names = sorted(found.class_names, key=str.casefold)  # whatever form the table has
    order = [found.class_names.index(name) for name in names]
    labels[labels != UNKNOWN] = np.argsort(order)[labels[labels != UNKNOWN]]
    candidates = None
    if found.candidates is not None:
        candidates = np.zeros((len(distinct), len(found.class_names)), dtype=bool)
        np.logical_or.at(candidates, picture, found.candidates[:, order])
    if repeated := np.sum(np.bincount(picture) > 1):
        message = f"{repeated:,} pictures have several rows, whose candidates are joined."
        warnings.warn(message, stacklevel=2)
    joined = replace(found, class_names=tuple(names), labels=labels, candidates=candidates)
    return LabelledPictures([ids[row] for row in first_rows], list(distinct), joined)


def labelled_pictures(table: Table, folder: Path) -> LabelledPictures:
    """The pictures in `folder` that a table lists, with their labels and candidates."""
    ids, files = listed_files(table, folder)
    found = read_labels(table, skip=[file_column(table)])
    return _one_row_each(ids, files, found, table.name_row)


def voted_pictures(
    table: Table, folder: Path, votes: VoteReading, encoding: str | None
) -> LabelledPictures:
    """The pictures in `folder` that a table of votes names. Their votes are their candidates."""
    tables = [table, *(read_vote_table(path, encoding) for path in votes.batches)]
    ids, found = labels_from_votes(tables, votes.min_votes, votes.options)
    return _one_row_each(ids, find_files(folder, ids), found, lambda row: f"'{ids[row]}'")
