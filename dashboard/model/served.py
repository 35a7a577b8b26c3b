"""The model folder that `cpll-dashboard FOLDER` serves, read again whenever its files change."""

import os
from functools import lru_cache
from pathlib import Path

from cpll_core.models.folder import CORRECTIONS, RECORD, SHEET, ModelFolder, open_folder
from cpll_core.models.folder_sheet import folder_outputs
from dashboard import MODEL_VARIABLE
from dashboard.model.entries import Upload

# What changes whenever a file does. The cached functions below take it only as a key.
Stamp = tuple[int, int, int] | None


def _stamp(path: Path) -> Stamp:
    try:
        stat = path.stat()
    except OSError:
        return None
    return stat.st_ino, stat.st_mtime_ns, stat.st_size


@lru_cache(maxsize=1)
def _folder(path: Path, record: Stamp) -> ModelFolder:
    return open_folder(path)


@lru_cache(maxsize=1)
def _with_sheet(folder: ModelFolder, sheet: Stamp, corrections: Stamp) -> Upload:
    return Upload(folder.path.name, folder_outputs(folder), folder=folder)


def served_model() -> Upload | None:
    """The folder's outputs with its sheet's labels, which all visitors share, if one is served."""
    if not (name := os.environ.get(MODEL_VARIABLE)):
        return None
    path = Path(name)
    folder = _folder(path, _stamp(path / RECORD))
    return _with_sheet(folder, _stamp(path / SHEET), _stamp(path / CORRECTIONS))
