"""A folder of images, with a table that gives each file's candidates."""

import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from cpll_core.checks import as_candidates
from cpll_core.data.examples import Examples
from cpll_core.errors import InputError
from cpll_core.files import limits
from cpll_core.readers.cells import read_table, text_of
from cpll_core.readers.labels import (
    MISSING,
    LabelReader,
    split_candidates,
)
from cpll_core.readers.layout import COLUMNS, named_columns
from cpll_core.readers.table import whole_row

FILE_COLUMNS = COLUMNS | dict.fromkeys(("file", "filename", "image", "path"), "file")
IMAGE_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF")


def _class_names(labels: list[str], candidates: list[str]) -> tuple[str, ...]:
    """Every name that occurs, as first spelled. "NA" and the like count if they are candidates."""
    tokens = [token for cell in candidates for token in split_candidates(cell)]
    tokens += [label for label in labels if label.casefold() not in MISSING]
    spellings = {token.casefold(): token for token in reversed(tokens)}
    return tuple(spellings[key] for key in sorted(spellings))


def _read_image(path: Path, side: int, row: str) -> np.ndarray:
    try:
        with Image.open(path, formats=IMAGE_FORMATS) as image:
            upright = ImageOps.exif_transpose(image)
            if upright.mode.startswith("I;16"):  # converting would clip it to white
                upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
            return np.asarray(ImageOps.fit(upright.convert("RGB"), (side, side)))
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(
            f"{row} names {path}, which cannot be read as an image ({error})."
        ) from error


def read_image_folder(
    table_path: Path, folder: Path, side: int, encoding: str | None = None
) -> Examples:
    """Images are scaled and centre-cropped to side × side."""
    table = read_table(table_path, frozenset(FILE_COLUMNS), encoding)
    for note in table.notes:
        warnings.warn(note, stacklevel=2)
    named = named_columns(table.header, FILE_COLUMNS)
    if not {"file", "candidates"} <= named.keys():
        raise InputError(f"{table_path.name} needs the columns 'file' and 'candidates'.")
    rows = [(line, whole_row(cells, len(table.header), line)) for line, cells in table.rows]
    limits.check_unpacked_size(len(rows) * side * side * 3)

    def column(role: str) -> list[str]:
        return [text_of(cells[named[role]]) if role in named else "" for _, cells in rows]

    def name_row(row: int) -> str:
        return f"Row {rows[row][0]}"

    names = _class_names(column("label"), column("candidates"))
    limits.check_shape(len(rows), len(names))
    labels, mask = LabelReader(names, name_row, None).read(column("label"), column("candidates"))
    if mask is None or len(names) < 2:
        raise InputError("The 'candidates' column must name at least two classes.")
    as_candidates(mask, mask.shape, name_row)
    files = [folder / str(cells[named["file"]]).strip().replace("\\", "/") for _, cells in rows]
    images = np.stack([_read_image(file, side, name_row(row)) for row, file in enumerate(files)])
    return Examples(images, mask, labels, names, column("file"))
