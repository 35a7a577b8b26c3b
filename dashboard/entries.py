"""What a page can show: the catalogue's runs, or a visitor's own upload."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from cpll_core.readers.annotations import with_annotations
from cpll_core.readers.by_id import TextTable
from cpll_core.readers.sheet import with_verified
from cpll_core.runs.catalog import RunEntry
from cpll_core.runs.outputs import Outputs
from cpll_core.runs.profiles import PROFILES

IDENTITY_COLUMNS = ("dataset", "profile", "epochs", "rho", "epsilon", "candidates")
TRAINED_ON = {
    "instance": "Trained on instance-dependent candidates.",
    "noisy": "Trained on candidates that sometimes lack the truth.",
    "human": "Trained on three people's labels per image (CIFAR-10N, Wei et al. 2022).",
}


@dataclass(frozen=True, eq=False)
class Upload:
    """One visitor's files. Their results are cached in `results`, and end with them."""

    title: str
    as_read: Outputs
    annotations: TextTable | None = None
    min_votes: int = 1
    sheet: TextTable | None = None
    results: dict[object, Any] = field(default_factory=dict, init=False, repr=False)

    key = "yours"

    @cached_property
    def outputs(self) -> Outputs:
        """The file's outputs, with the annotations as candidates and the sheet's labels."""
        outputs = self.as_read
        if self.annotations:
            outputs = with_annotations(outputs, self.annotations, self.min_votes)
        return with_verified(outputs, self.sheet) if self.sheet else outputs

    @property
    def accuracy(self) -> float | None:
        """Top-1, if any row has a true label."""
        return None if np.isnan(self.outputs.accuracy) else self.outputs.accuracy

    def load(self) -> Outputs:
        """The outputs, as `RunEntry.load` gives a run's."""
        return self.outputs


Entry = RunEntry | Upload


def identity(entry: Entry) -> dict[str, Any]:
    """The first columns of an exported table. An upload fills only the first of them."""
    return {"method": entry.title} | {name: getattr(entry, name, None) for name in IDENTITY_COLUMNS}


def provenance(entries: Iterable[Entry]) -> str:
    """The profile and epochs behind a page's numbers."""
    epochs: dict[str, set[int]] = {}
    kinds = set()
    for entry in entries:
        if isinstance(entry, Upload):
            return "Your uploaded outputs."
        epochs.setdefault(entry.profile, set()).add(entry.epochs)
        kinds.add(entry.candidates)
    parts = []
    for profile, counts in epochs.items():
        note = f" ({PROFILES[profile]})" if profile in PROFILES else ""
        length = " or ".join(str(count) for count in sorted(counts) if count)
        length = f"{length} epochs" if length else "epochs not given"
        parts.append(f"Profile “{profile}”{note}, {length}.")
    parts += [text for kind, text in TRAINED_ON.items() if kind in kinds]
    return " ".join(parts)
