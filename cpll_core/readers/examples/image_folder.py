"""A folder of images, with a table that gives each file's candidates."""

import unicodedata
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cpll_core.checks import RowName, as_candidates
from cpll_core.data.examples import Examples
from cpll_core.errors import InputError
from cpll_core.files import limits
from cpll_core.readers.examples.pictures import (
    UnreadablePictureError,
    centre_square,
    find_pictures,
    read_picture,
)
from cpll_core.readers.labels import (
    MISSING,
    LabelReader,
    spelling_key,
    split_candidates,
)
from cpll_core.readers.outputs.layout import COLUMNS, named_columns
from cpll_core.readers.tables.body import whole_row
from cpll_core.readers.tables.cells import read_table, text_of

FILE_TITLES = ("file", "filename", "file name", "file_name", "image", "picture", "photo", "path")
FILE_COLUMNS = COLUMNS | dict.fromkeys(FILE_TITLES, "file")
RARE_ROWS = 2  # a class that is a candidate no more often than this may be a slip of the pen


@dataclass(frozen=True, eq=False)
class PictureTable:
    """The N rows of a table that lists pictures, none of which has been opened."""

    name: str
    ids: list[str]  # the files, as the table names them
    files: list[Path]
    columns: dict[str, list[str]]  # the text of the other known columns, by role
    name_row: RowName

    def classes(self) -> tuple[tuple[str, ...], np.ndarray, np.ndarray]:
        """The K class names, N labels with −1 for a blank, and the N × K candidates."""
        if "candidates" not in self.columns:
            raise InputError(f"{self.name} needs the columns 'file' and 'candidates'.")
        listed = self.columns["candidates"]
        given = self.columns.get("label", [""] * len(listed))
        names = _class_names(given, listed)
        limits.check_shape(len(listed), len(names))
        labels, mask = LabelReader(names, self.name_row, None).read(given, listed)
        if mask is None or len(names) < 2:
            raise InputError("The 'candidates' column must name at least two classes.")
        return names, labels, mask


def _class_names(labels: list[str], candidates: list[str]) -> tuple[str, ...]:
    """Every name that occurs, as first spelled. "NA" and the like count if they are candidates."""
    tokens = [token for cell in candidates for token in split_candidates(cell)]
    tokens += [label for label in labels if label.casefold() not in MISSING]
    spellings = {spelling_key(token): token for token in reversed(tokens)}
    return tuple(sorted(spellings.values(), key=str.casefold))


def warn_of_rare_classes(names: tuple[str, ...], candidates: np.ndarray) -> None:
    """A table names its classes only by using them, so a misspelling makes a new one."""
    if rare := [f"'{names[k]}'" for k in np.flatnonzero(candidates.sum(axis=0) <= RARE_ROWS)]:
        warnings.warn(
            f"These classes are candidates in {RARE_ROWS} rows or fewer, so they can hardly be "
            f"learnt. Check their spelling: {', '.join(rare)[:300]}.",
            stacklevel=2,
        )


def _name_key(path: str) -> str:
    return unicodedata.normalize("NFC", path).casefold()


def _located(folder: Path, names: Sequence[str]) -> list[Path]:
    """Each name's file. One that fits a single picture may leave out subfolders or the suffix.

    Letter case and the form of accents, which differ between systems, do not count either.
    """
    files = [folder / name for name in names]
    missing = [row for row, file in enumerate(files) if not file.is_file()]
    fitting: dict[str, list[Path]] = {}
    for path in find_pictures(folder) if missing else []:
        parts = path.relative_to(folder).parts
        for start in range(len(parts)):
            ending = "/".join(parts[start:])
            for spelling in (ending, ending.removesuffix(path.suffix)):
                fitting.setdefault(_name_key(spelling), []).append(path)
    named = set(files)
    for row in missing:
        found = fitting.get(_name_key(names[row]), [])
        if len(found) == 1 and found[0] not in named:
            files[row] = found[0]
    return files


def read_picture_table(path: Path, folder: Path, encoding: str | None = None) -> PictureTable:
    """Read a table whose column `file`, or else `id`, names pictures in the folder."""
    table = read_table(path, frozenset(FILE_COLUMNS), encoding)
    for note in table.notes:
        warnings.warn(note, stacklevel=2)
    named = named_columns(table.header, FILE_COLUMNS)
    position = named.get("file", named.get("id"))
    if position is None:
        raise InputError(
            f"{path.name} needs the columns 'file' and, to train on, 'candidates'. "
            f"Its header reads: {', '.join(table.header)[:200]}"
        )
    rows = []
    for line, cells in table.rows:
        whole = whole_row(cells, len(table.header), line)
        if list(map(text_of, whole[: len(table.header)])) != table.header:  # a pasted export
            rows.append((line, whole))
        limits.check_shape(len(rows), 1)
    written = [cells[position] for _, cells in rows]
    # Spaces within a file's name count, though not in an id.
    names = [cell.strip() if isinstance(cell, str) else text_of(cell) for cell in written]
    return PictureTable(
        name=path.name,
        ids=list(map(text_of, written)),
        files=_located(folder, [name.replace("\\", "/") for name in names]),
        columns={role: [text_of(cells[at]) for _, cells in rows] for role, at in named.items()},
        name_row=lambda row: f"Row {rows[row][0]}",
    )


def read_image_folder(
    table_path: Path, folder: Path, side: int, encoding: str | None = None
) -> Examples:
    """Images are scaled and centre-cropped to side × side."""
    table = read_picture_table(table_path, folder, encoding)
    limits.check_unpacked_size(len(table.files) * side * side * 3)
    names, labels, mask = table.classes()
    as_candidates(mask, mask.shape, table.name_row)
    warn_of_rare_classes(names, mask)
    images = []
    for row, file in enumerate(table.files):
        try:
            images.append(centre_square(read_picture(file), side))
        except UnreadablePictureError as error:
            raise InputError(
                f"{table.name_row(row)} names {file}, which cannot be read as an image ({error})."
            ) from error
    return Examples(np.stack(images), mask, labels, names, table.ids)
