"""What a page can show: the catalogue's runs, or a visitor's own upload."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cpll_core.runs.catalog import RunEntry
from cpll_core.runs.outputs import Outputs
from cpll_core.runs.profiles import PROFILES

IDENTITY_COLUMNS = ("dataset", "profile", "epochs", "rho", "epsilon")


@dataclass(frozen=True, eq=False)
class Upload:
    """A file that one visitor uploaded. Its results are cached in `results`, and end with it."""

    title: str
    outputs: Outputs
    results: dict[object, Any] = field(default_factory=dict, repr=False)

    key = "yours"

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
    for entry in entries:
        if isinstance(entry, Upload):
            return "Your uploaded outputs."
        epochs.setdefault(entry.profile, set()).add(entry.epochs)
    parts = []
    for profile, counts in epochs.items():
        note = f" ({PROFILES[profile]})" if profile in PROFILES else ""
        length = " or ".join(str(count) for count in sorted(counts) if count)
        length = f"{length} epochs" if length else "epochs not given"
        parts.append(f"Profile “{profile}”{note}, {length}.")
    return " ".join(parts)
