"""The folder that `cpll-train fit` keeps a model in. docs/formats.md describes its files."""

import json
import re
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from cpll_core.checks import UNKNOWN, as_candidates, as_partial_labels, as_probs
from cpll_core.errors import InputError
from cpll_core.files import limits
from cpll_core.files.npz import ZIP_DAMAGE, read_npz
from cpll_core.files.versions import check_format
from cpll_core.runs.outputs import CALIBRATION, TEST, Outputs

FORMAT = "cpll-model"
VERSION = 2
RECORD = "model.json"  # names the fit that the files of `PARTS` belong to
SHEET = "verified.csv"
CORRECTIONS = "corrections.csv"
PARTS = {
    "outputs": "outputs-{}.npz",
    "weights": "weights-{}.safetensors",
    "pictures": "pictures-{}.zip",
}
MAX_THUMBNAIL_BYTES = 5_000_000


@dataclass(frozen=True, eq=False)
class ModelFolder:
    """One fit of a model, on N rows and K classes. `open_folder` reads it."""

    path: Path
    fit: str  # tells this fit's files from an earlier one's
    about: Mapping[str, Any]  # how it was trained: "method", "backbone", "quality" and more
    held_out: Outputs  # each row's probabilities, from a model that did not train on it
    used_in_training: np.ndarray  # (N,), whether the row's true label trained the model
    digests: tuple[str, ...]  # of each row's picture or vector
    groups: np.ndarray  # (N,) numbers, which near copies share

    def __repr__(self) -> str:
        rows, classes = self.held_out.probs.shape
        return f"ModelFolder('{self.path}', {rows:,} rows, {classes} classes)"

    @property
    def sheet_path(self) -> Path:
        """The sheet of verified labels, which need not exist yet."""
        return self.path / SHEET

    def part(self, name: str) -> Path:
        """The file of one of `PARTS`."""
        return self.path / PARTS[name].format(self.fit)

    @property
    def files(self) -> list[Path]:
        """The paths that the folder uses, and that no command's output may replace."""
        names = (RECORD, SHEET, CORRECTIONS)
        return [*(self.path / name for name in names), *map(self.part, PARTS)]

    @property
    def has_pictures(self) -> bool:
        """Whether the rows have thumbnails. Those of a .mat file have none."""
        return self.part("pictures").is_file()

    @cached_property
    def _pictures(self) -> zipfile.ZipFile:
        return zipfile.ZipFile(self.part("pictures"))

    def picture(self, row: int) -> bytes | None:
        """A row's thumbnail as JPEG, or None. It is found by the row's number, never by a path."""
        if not 0 <= row < len(self.digests):
            return None
        try:
            with self._pictures.open(f"{row}.jpg") as file:
                content = file.read(MAX_THUMBNAIL_BYTES)
        except (KeyError, *ZIP_DAMAGE):
            return None
        return content if content.startswith(b"\xff\xd8") else None


def is_model_folder(path: Path | str) -> bool:
    """Whether this folder has a model.json, even a damaged one."""
    return (Path(path).expanduser() / RECORD).is_file()


def folder_lock(path: Path) -> FileLock:
    """The lock that each page and command holds while it changes the folder at `path`."""
    return FileLock(path / ".verified.lock")


def read_record(path: Path) -> dict[str, Any]:
    """The `fit` and `about` of a model.json."""
    limits.check_file_size(path)
    try:
        record = json.loads(path.read_bytes())
        check_format(record, FORMAT, VERSION)
        if not re.fullmatch("[0-9a-f]{8}", record["fit"]):
            raise ValueError("its 'fit' is not eight hexadecimal digits")
        return {"fit": record["fit"], "about": dict(record["about"])}
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path} cannot be read as a model's record: {cause}.") from error


def _from_version_1(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The arrays that version 2 added or renamed. Version 1 grouped identical rows only."""
    return {
        "used_in_training": arrays["taught"],
        "groups": np.unique(arrays["digests"], return_inverse=True)[1],
        "other_labels": np.full(arrays["digests"].shape, UNKNOWN),
    }


def open_folder(path: Path | str) -> ModelFolder:
    """Read the folder at `path`, which `cpll-train fit` wrote, wherever it has been moved to.

    The result has the `held_out` outputs of its N rows, `picture(row)`, and `about`, the record
    of its training. `read_outputs(path)` gives those outputs with the folder's verified labels.
    """
    path = Path(path).expanduser()
    if not is_model_folder(path):
        raise InputError(
            f"{path} is not a model's folder: it has no {RECORD}. `cpll-train fit` makes one."
        )
    record = read_record(path / RECORD)
    file = path / PARTS["outputs"].format(record["fit"])
    try:
        arrays = read_npz(file)
        if "taught" in arrays:
            arrays |= _from_version_1(arrays)
        probs = as_probs(arrays["probs"])
        rows, classes = probs.shape
        held_out = Outputs(
            probs=probs,
            labels=as_partial_labels(arrays["labels"], rows, classes),
            class_names=tuple(map(str, arrays["class_names"].reshape(classes))),
            candidates=as_candidates(arrays["candidates"], probs.shape),
            roles=np.where(arrays["split"].reshape(rows) == "test", TEST, CALIBRATION),
            ids=tuple(map(str, arrays["ids"].reshape(rows))),
            other_labels=as_partial_labels(arrays["other_labels"], rows, classes),
        )
        used_in_training = arrays["used_in_training"].reshape(rows).astype(bool)
        groups = arrays["groups"].reshape(rows).astype(int)
        digests = tuple(map(str, arrays["digests"].reshape(rows)))
    except (KeyError, ValueError) as error:
        raise InputError(
            f"{file} is missing or damaged ({error}). Copy the whole folder, or run "
            "`cpll-train fit` again."
        ) from error
    return ModelFolder(
        path, record["fit"], record["about"], held_out, used_in_training, digests, groups
    )
