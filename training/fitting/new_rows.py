"""What `predict` is pointed at: folders, pictures, tables of pictures, or vectors."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from cpll_core.errors import InputError
from cpll_core.readers.examples.image_folder import read_picture_table
from cpll_core.readers.examples.mat import read_mat_vectors
from cpll_core.readers.examples.pictures import find_pictures
from cpll_core.readers.tables.cells import SPREADSHEETS

Sources = Path | str | Sequence[Path | str]
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".parquet", ".xls", *SPREADSHEETS)


def is_mat(path: Path) -> bool:
    """Whether the file holds vectors, going by its name."""
    return path.suffix.lower() == ".mat"


def _paths(sources: Sources) -> list[Path]:
    listed = [sources] if isinstance(sources, Path | str) else sources
    return [Path(source).expanduser() for source in listed]


def list_pictures(
    sources: Sources | np.ndarray, images: Path | str | None, encoding: str | None
) -> tuple[list[str], list[Path]]:
    """Each picture's id and file. An id is the name in a table, or the path in a lone folder."""
    if isinstance(sources, np.ndarray) or any(map(is_mat, _paths(sources))):
        raise InputError("This model was fitted on pictures, so it takes picture files.")
    paths = _paths(sources)
    pairs: list[tuple[str, Path]] = []
    for path in paths:
        if path.is_dir():
            root = path if len(paths) == 1 else None
            pairs += [
                ((file.relative_to(root) if root else file).as_posix(), file)
                for file in find_pictures(path)
            ]
        elif path.suffix.lower() in TABLE_SUFFIXES:
            table = read_picture_table(path, Path(images or path.parent).expanduser(), encoding)
            pairs += zip(table.ids, table.files, strict=True)
        else:
            pairs.append((path.as_posix(), path))
    if not pairs:
        raise InputError(f"There is no picture in {', '.join(map(str, paths)) or 'the list'}.")
    distinct = list(dict.fromkeys(pairs))
    return [name for name, _ in distinct], [file for _, file in distinct]


def read_vectors(
    sources: Sources | np.ndarray, width: int, variables: Mapping[str, str] | None
) -> np.ndarray:
    """Rows × `width` float32 features, from an array or one .mat file."""
    if isinstance(sources, np.ndarray):
        if sources.ndim != 2 or not len(sources):
            raise InputError(f"The vectors must be rows × {width}; the shape is {sources.shape}.")
        return np.asarray(sources, dtype=np.float32)
    paths = _paths(sources)
    if len(paths) != 1 or not is_mat(paths[0]):
        raise InputError("This model was fitted on vectors, so it takes one .mat file.")
    return read_mat_vectors(paths[0], width, variables)
