"""A fitted model, and its prediction sets for new pictures or rows of features."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from cpll_core.checks import check_alpha, refuse_rows
from cpll_core.errors import CalibrationWarning, InputError
from cpll_core.models.folder import ModelFolder, open_folder
from cpll_core.models.folder_sheet import folder_outputs
from cpll_core.readers.examples.picture_files import count_line
from cpll_core.trials.folder_sets import (
    calibration_warnings,
    folder_calibration,
    new_sets_table,
    promise,
)
from training.data.backbones import BACKBONES, Backbone
from training.engine.devices import choose_device
from training.fitting.embedding import PictureRecipe, embed_files
from training.fitting.folds import mean_probs
from training.fitting.heads import Head, read_heads
from training.fitting.new_rows import Sources, list_pictures, read_new_features
from training.fitting.rows import vector_digests


@dataclass(frozen=True, eq=False)
class Model:
    """The heads in a model folder and, for pictures, the backbone that gives their features."""

    folder: ModelFolder
    heads: Sequence[Head]
    backbone: Backbone | None
    recipe: PictureRecipe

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
        return len(self.heads[0].scaling.mean)

    def probs(self, features: np.ndarray) -> np.ndarray:
        """The mean of the folds' probabilities: rows × K, for rows × D features."""
        if features.shape[1] != self.width:
            raise InputError(f"The model takes {self.width} features, not {features.shape[1]}.")
        return mean_probs(self.heads, features)

    def predict(
        self,
        sources: Sources,
        alpha: float = 0.1,
        *,
        verified: Path | str | None = None,
        keep_top: bool = True,
        images: Path | str | None = None,
        variables: Mapping[str, str] | None = None,
        encoding: str | None = None,
        device: str = "auto",
    ) -> pd.DataFrame:
        """A table of each new row's `id`, `size`, `set`, `best` label and its `probability`.

        Args:
            sources: a folder, a picture, a table with a column `file`, or a list of those. For a
                model of features: a table, an .npz or .mat file, a DataFrame or a rows × D array.
            alpha: the share of rows whose set may miss the true label.
            verified: a sheet of verified labels to calibrate on, beside the folder's own.
            keep_top: whether every set holds the best label, so that none is empty.
            images: the folder of a table's pictures, by default the table's own.
            variables: the name of the "data" in an .npz or .mat file.
            encoding: that of a table that is not Unicode.
            device: where the backbone runs.

        In the table's `attrs`, `rule` and `reason` say how the sets were calibrated and why,
        `promise` says what coverage to expect, and `count` how many rows were read and skipped.
        """
        alpha = check_alpha(alpha)
        outputs = folder_outputs(self.folder, verified, encoding)
        calibration = folder_calibration(outputs, keep_top)
        if self.backbone is None:
            columns = self.folder.about.get("columns")
            read = read_new_features(sources, self.width, columns, variables, encoding)
            features = read.values
            ids = read.ids
            digests = vector_digests(features)
            count = f"Read {len(ids):,} rows."
        else:
            named, files, skipped = list_pictures(sources, images, encoding)
            embedded = embed_files(files, self.backbone, choose_device(device), self.recipe)
            features = embedded.features
            ids = [named[row] for row in embedded.rows]
            digests = embedded.digests
            count = count_line(len(ids), skipped + embedded.skipped)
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
        table.attrs["count"] = count
        return table


def _recipe_of(folder: ModelFolder) -> PictureRecipe:
    stored = folder.about.get("recipe", {"is_whole": False, "levels": None})  # as in version 1
    try:
        levels = None
        if stored["levels"]:
            black, white = map(float, stored["levels"])
            levels = (black, white)
        return PictureRecipe(bool(stored["is_whole"]), levels)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"The record in {folder.path} has a damaged 'recipe'.") from error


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
    heads = read_heads(folder.part("weights"), folder.held_out.classes)
    return Model(folder, heads, _backbone_of(folder), _recipe_of(folder))
