"""A fitted model: its weights file, and its sets for new pictures or vectors."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import safetensors.numpy

from cpll_core.checks import check_alpha, refuse_rows
from cpll_core.errors import CalibrationWarning, InputError
from cpll_core.files import limits
from cpll_core.models.folder import ModelFolder, open_folder
from cpll_core.models.folder_sheet import folder_outputs
from cpll_core.trials.folder_sets import (
    calibration_warnings,
    folder_calibration,
    new_sets_table,
    promise,
)
from training.data.backbones import BACKBONES, Backbone
from training.engine.devices import choose_device
from training.fitting.embedding import embed_files, warn_of_skipped
from training.fitting.heads import Head
from training.fitting.new_rows import Sources, list_pictures, read_vectors
from training.fitting.rows import vector_digests


@dataclass(frozen=True, eq=False)
class Model:
    """A folder's heads, and the backbone under them. A model of vectors has none."""

    folder: ModelFolder
    heads: Sequence[Head]
    backbone: Backbone | None

    def __repr__(self) -> str:
        takes = self.backbone.title if self.backbone else f"{self.width} features"
        return f"Model('{self.folder.path}', {takes}, {len(self.class_names)} classes)"

    @property
    def class_names(self) -> tuple[str, ...]:
        """The K classes."""
        return self.folder.held_out.class_names

    @property
    def width(self) -> int:
        """D, the number of features."""
        return len(self.heads[0].mean)

    def probs(self, features: np.ndarray) -> np.ndarray:
        """The mean of the folds' probabilities: rows × K, for rows × D features."""
        if features.shape[1] != self.width:
            raise InputError(f"The model takes {self.width} features, not {features.shape[1]}.")
        return np.stack([head.probs(features) for head in self.heads]).mean(axis=0, dtype=float)

    def predict(
        self,
        sources: Sources | np.ndarray,
        alpha: float = 0.1,
        *,
        verified: Path | str | None = None,
        keep_top: bool = True,
        images: Path | str | None = None,
        variables: Mapping[str, str] | None = None,
        encoding: str | None = None,
        device: str = "auto",
    ) -> pd.DataFrame:
        """A line per new row: its `id`, `size`, `set`, `best` label and that one's `probability`.

        `sources` is a folder, a picture, a table with a column `file`, or a list of those. A
        table's pictures are in the folder `images`, by default its own. For a model of vectors,
        it is a rows × D array or a .mat file, whose data `variables` can name.

        The sets miss about `alpha` of the rows, by the folder's verified labels and those of the
        sheet `verified`. `keep_top` puts the best label in every set, so that none is empty.
        With too few labels, the rule "auto" still keeps that promise, often with larger sets.
        In `attrs`, `rule` and `reason` say which rule it took and why, and `promise` says what
        coverage to expect.
        """
        alpha = check_alpha(alpha)
        outputs = folder_outputs(self.folder, verified, encoding)
        calibration = folder_calibration(outputs, keep_top)
        if self.backbone is None:
            features = read_vectors(sources, self.width, variables)
            ids = [str(row) for row in range(1, len(features) + 1)]
            digests = vector_digests(features)
        else:
            named, files = list_pictures(sources, images, encoding)
            embedded = embed_files(files, self.backbone, choose_device(device))
            warn_of_skipped(named, embedded.skipped)
            features = embedded.features
            ids = [named[row] for row in embedded.rows]
            digests = embedded.digests
        cautions = calibration_warnings(outputs, calibration, alpha)
        if seen := np.isin(digests, self.folder.digests).sum():
            cautions.append(
                f"{seen:,} of these {len(ids):,} rows were in the fit, so the model is surer of "
                "them than it should be. `cpll narrow` gives the fit's own rows their sets."
            )
        for caution in cautions:
            warnings.warn(caution, CalibrationWarning, stacklevel=2)
        probs = self.probs(features)
        refuse_rows(~np.isfinite(probs).all(axis=1), "has features that are not finite.")
        table = new_sets_table(calibration, alpha, probs, ids, self.class_names)
        table.attrs = asdict(calibration.choice(alpha))
        table.attrs |= {"promise": promise(calibration, alpha), "notes": outputs.notes}
        return table


def pack_heads(heads: Sequence[Head]) -> bytes:
    """A safetensors file, in which each field of `Head` is stacked over the folds."""
    stacked = {name: np.stack([head.arrays[name] for head in heads]) for name in heads[0].arrays}
    return safetensors.numpy.save(stacked)


def _read_heads(path: Path, classes: int) -> list[Head]:
    limits.check_file_size(path)
    try:
        arrays = safetensors.numpy.load(path.read_bytes())
        folds = zip(*arrays.values(), strict=True)
        heads = [Head(**dict(zip(arrays, fold, strict=True))) for fold in folds]
        if heads[0].probs(heads[0].mean[None]).shape != (1, classes):
            raise ValueError(f"it does not give {classes} classes")
    except (safetensors.SafetensorError, ValueError, TypeError, LookupError) as error:
        raise InputError(f"{path} is damaged ({error}). Run `cpll-train fit` again.") from error
    return heads


def _backbone_of(folder: ModelFolder) -> Backbone | None:
    name = folder.about.get("backbone")
    if name is None:
        return None
    backbone = BACKBONES.get(str(name))
    if backbone is None or backbone.cache_name != folder.about.get("features"):
        raise InputError(
            f"{folder.path} was fitted on the backbone '{name}' of another release. Upgrade "
            "CP-PLL Explorer, or run `cpll-train fit` again."
        )
    return backbone


def load_model(path: Path | str) -> Model:
    """The model in a folder that `fit` wrote. No pickle is opened, and no method's code is run."""
    folder = open_folder(path)
    heads = _read_heads(folder.part("weights"), folder.held_out.classes)
    return Model(folder, heads, _backbone_of(folder))
