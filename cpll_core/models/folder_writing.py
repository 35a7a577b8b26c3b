"""Writing a fit into a model folder, so that a kill at any moment leaves nothing wrong.

The record names the fit that the other files belong to. It is replaced only when they and the
corrections are on disk, and the files of other fits are deleted only after that.
"""

import hashlib
import io
import json
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cpll_core.checks import UNKNOWN, as_candidates
from cpll_core.errors import InputError
from cpll_core.files.npz import ZIP_DAMAGE
from cpll_core.files.storage import atomic_write
from cpll_core.models.corrections import keep_corrections
from cpll_core.models.folder import (
    CORRECTIONS,
    FORMAT,
    PARTS,
    RECORD,
    VERSION,
    ModelFolder,
    folder_lock,
    is_model_folder,
    open_folder,
    read_record,
)
from cpll_core.runs.outputs import CALIBRATION, TEST, Outputs
from cpll_core.seeding import stream

TEST_SHARE = 0.4
ANY_FIT = "[0-9a-f]" * 8  # as a pattern for file names


def earlier_fit(path: Path) -> ModelFolder | None:
    """The fit that a new one would replace. A record that is not ours, or is newer, is refused."""
    if not is_model_folder(path):
        return None
    read_record(path / RECORD)
    try:
        return open_folder(path)
    except InputError:  # fitting again is how damaged outputs are mended
        return None


def assign_roles(ids: Sequence[str], groups: np.ndarray, earlier: ModelFolder | None) -> np.ndarray:
    """CALIBRATION or TEST for each of N rows, the same for all rows of a group.

    A group keeps the role that its rows had in the earlier fit, so that verified rows go on
    calibrating. It calibrates if they had both roles.
    """
    before = {}
    if earlier:
        held_out = earlier.held_out
        before = dict(zip(held_out.ids or (), np.asarray(held_out.roles), strict=True))
    had = np.array([before.get(name, UNKNOWN) for name in ids])
    first_rows = np.sort(np.unique(groups, return_index=True)[1])
    new = first_rows[~np.isin(groups[first_rows], groups[had != UNKNOWN])]
    new = stream(0, "folder roles").permutation(new)
    calibrating = [*np.flatnonzero(had == CALIBRATION), *new[round(TEST_SHARE * len(new)) :]]
    return np.where(np.isin(groups, groups[calibrating]), CALIBRATION, TEST)


def _write_pictures(path: Path, thumbnails: Iterable[bytes]) -> None:
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        for row, thumbnail in enumerate(thumbnails):
            archive.writestr(zipfile.ZipInfo(f"{row}.jpg"), thumbnail)  # with a fixed date


def _is_outputs_of_a_fit(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return {"digests.npy", "split.npy"} <= set(archive.namelist())
    except ZIP_DAMAGE:
        return False


def _remove_other_fits(path: Path, kept: str) -> None:
    """Delete what earlier fits left, whether they finished or were killed.

    A user's own pictures-20240131.zip has a name like ours. So a fit is known by its outputs,
    which are written first and deleted last.
    """
    for outputs in path.glob(PARTS["outputs"].format(ANY_FIT)):
        fit = outputs.stem.removeprefix("outputs-")
        if fit != kept and _is_outputs_of_a_fit(outputs):
            _remove_fit(path, fit)
    for name in (RECORD, f"{CORRECTIONS}*", *(part.format(ANY_FIT) for part in PARTS.values())):
        for partial in path.glob(f".{name}.*.partial"):
            partial.unlink()


def _remove_fit(path: Path, fit: str) -> None:
    for part in ("pictures", "weights", "outputs"):
        (path / PARTS[part].format(fit)).unlink(missing_ok=True)


def write_folder(
    path: Path | str,
    held_out: Outputs,
    *,
    thumbnails: Iterable[bytes] | None = None,
    weights: bytes | None = None,
    about: Mapping[str, Any] | None = None,
    used_in_training: np.ndarray | None = None,
    digests: Iterable[str] | None = None,
    groups: np.ndarray | None = None,
    corrections: Mapping[str, str] | None = None,
) -> ModelFolder:
    """Write a fit in place of the folder's earlier one. Its sheet and any other file stay.

    `held_out` needs candidates. `thumbnails` has a JPEG per row, and `weights` is a safetensors
    file's content. `corrections` maps ids to class names, and is added to the folder's own. The
    other arguments are the fields of `ModelFolder`.
    """
    path = Path(path).expanduser()
    earlier = earlier_fit(path)
    rows = len(held_out.labels)
    ids = [held_out.row_id(row) for row in range(rows)]
    groups = np.arange(rows) if groups is None else groups
    roles = assign_roles(ids, groups, earlier) if held_out.roles is None else held_out.roles
    other_labels = held_out.other_labels
    outputs = io.BytesIO()
    np.savez_compressed(
        outputs,
        probs=held_out.probs,
        labels=held_out.labels,
        other_labels=np.full(rows, UNKNOWN) if other_labels is None else other_labels,
        class_names=held_out.class_names,
        candidates=as_candidates(np.asarray(held_out.candidates), held_out.probs.shape),
        split=np.where(roles == TEST, "test", "calibration"),
        ids=ids,
        used_in_training=np.zeros(rows, bool) if used_in_training is None else used_in_training,
        digests=[""] * rows if digests is None else list(digests),
        groups=groups,
    )
    # The name comes from the content, so a fit that is run again writes the same files.
    fit = hashlib.sha256(outputs.getvalue() + (weights or b"")).hexdigest()[:8]
    record = {"format": FORMAT, "version": VERSION, "fit": fit, "about": dict(about or {})}
    record_text = json.dumps(record, indent=1, allow_nan=False)

    path.mkdir(parents=True, exist_ok=True)
    with folder_lock(path):
        replaced = read_record(path / RECORD)["fit"] if is_model_folder(path) else fit
        for part, content in (("outputs", outputs.getvalue()), ("weights", weights)):
            if content is not None:
                with atomic_write(path / PARTS[part].format(fit)) as file:
                    file.write(content)
        if thumbnails is not None:
            _write_pictures(path / PARTS["pictures"].format(fit), thumbnails)
        if corrections:
            keep_corrections(path / CORRECTIONS, corrections)
        with atomic_write(path / RECORD) as file:
            file.write(record_text.encode())
        if replaced != fit:  # its outputs may be too damaged to be recognised
            _remove_fit(path, replaced)
        _remove_other_fits(path, fit)
        return open_folder(path)
