"""What a page can show: the catalogue's runs, or a visitor's own upload."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from cpll_core.models.folder import ModelFolder
from cpll_core.models.sheet import with_verified
from cpll_core.readers.tables.table import Table
from cpll_core.readers.votes.joining import with_votes
from cpll_core.readers.votes.options import VoteOptions
from cpll_core.runs.catalog import RunEntry
from cpll_core.runs.outputs import Outputs
from cpll_core.runs.profiles import PROFILES

IDENTITY_COLUMNS = ("dataset", "profile", "epochs", "rho", "epsilon", "candidates")


@dataclass(frozen=True, eq=False)
class Upload:
    """A visitor's files, or a served `folder`. `results` caches what is computed from them."""

    title: str
    as_read: Outputs
    annotations: Sequence[Table] = ()
    min_votes: int = 1
    sheet: Table | None = None
    options: dict[str, Any] = field(default_factory=dict)  # the keywords of `read_outputs`
    folder: ModelFolder | None = None
    votes: VoteOptions = field(default_factory=VoteOptions)
    results: dict[object, Any] = field(default_factory=dict, init=False, repr=False)

    key = "yours"
    seed = 0
    is_default = True

    @cached_property
    def outputs(self) -> Outputs:
        """The file's outputs, with the annotations as candidates and the sheet's labels."""
        outputs = self.as_read
        base = self.options.get("label_base")
        if self.annotations:
            outputs = with_votes(outputs, self.annotations, self.min_votes, base, self.votes)
        return with_verified(outputs, self.sheet, base) if self.sheet else outputs

    @property
    def accuracy(self) -> float | None:
        """Top-1, if any row has a true label."""
        return None if np.isnan(self.outputs.accuracy) else self.outputs.accuracy

    def load(self) -> Outputs:
        """The outputs, as `RunEntry.load` gives a run's."""
        return self.outputs


Entry = RunEntry | Upload
Pictures = np.ndarray | ModelFolder  # rows × height × width × channels, or a folder's thumbnails


def identity(entry: Entry) -> dict[str, Any]:
    """The first columns of an exported table. An upload fills only the first of them."""
    return {"method": entry.title} | {name: getattr(entry, name, None) for name in IDENTITY_COLUMNS}


def epochs_text(runs: Sequence[RunEntry]) -> str:
    """How long the runs were trained."""
    counts = sorted({run.epochs for run in runs if run.epochs})
    if not counts:
        return "epochs not given"
    return f"{counts[0]} epochs" if len(counts) == 1 else f"{counts[0]} to {counts[-1]} epochs"


def profiles_text(runs: Sequence[RunEntry]) -> str:
    """A sentence on each profile among the runs, with its epochs."""
    parts = []
    for profile in dict.fromkeys(run.profile for run in runs):
        note = f" ({PROFILES[profile]})" if profile in PROFILES else ""
        epochs = epochs_text([run for run in runs if run.profile == profile])
        parts.append(f"Profile “{profile}”{note}, {epochs}.")
    return " ".join(parts)


def provenance(entries: Iterable[Entry]) -> str:
    """Sentences on the models behind one cell's numbers."""
    listed = list(entries)
    if any(isinstance(entry, Upload) and entry.folder for entry in listed):
        return "Your model: each row's probabilities come from a fold that did not train on it."
    runs = [entry for entry in listed if isinstance(entry, RunEntry)]
    if not runs:
        return "Your uploaded outputs."
    kind = runs[0].kind
    source = f" ({kind.training_source})" if kind.training_source else ""
    trained = "" if kind.is_plain else f" Trained on {kind.title.lower()}{source}."
    return profiles_text(runs) + trained
