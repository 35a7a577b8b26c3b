"""A run: one trained model's outputs with a record of its training, and the name of its file."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cpll_core.data.candidates import USUAL_KIND
from cpll_core.data.grid import method_title
from cpll_core.errors import InputError
from cpll_core.runs.outputs import Outputs

Meta = dict[str, Any]


def candidate_kind(meta: Meta) -> str:
    """Which of `KINDS` a run was trained on. Runs on uniform or real candidates may omit it."""
    return meta.get("candidates", "real" if meta["epsilon"] is None else USUAL_KIND)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Run(Outputs):
    """A trained model's `Outputs` on N held-out rows and K classes, as `load_run` returns them.

    Attributes:
        probs: N × K, float64.
        labels: (N,) class numbers from 0, with −1 where there is no true label.
        class_names: the K names.
        candidates, roles, ids: as in `Outputs`, for a run on a user's own data. Otherwise None:
            `draw_split` draws the candidates and the split.
        notes, warnings, decimals, awaits_votes, votes: as in `Outputs`.
        meta: the record of its training: "dataset", "method", "profile", "epsilon", "rho",
            "seed", "epochs" and, from `cpll-train`, "settings", "device" and "losses".
    """

    meta: Meta

    def __repr__(self) -> str:
        meta = self.meta
        cell = [str(self.dataset), f"{self.trained_on} candidates"]
        if self.epsilon is not None:
            cell.append(f"ε = {self.epsilon:g}")
        if meta["rho"] != 1:
            cell.append(f"ρ = {meta['rho']:g}")
        title = meta.get("name", method_title(meta["method"]))
        if label := meta.get("variant_name") or meta.get("variant"):
            title += f" [{label}]"
        method = f"{title} ({meta['profile']}, seed {meta['seed']})"
        return f"<Run: {method} on {', '.join(cell)}; {self._summary()}>"

    @property
    def dataset(self) -> str | None:
        """The name of the data set."""
        return self.meta["dataset"]

    @property
    def epsilon(self) -> float | None:
        """The ε that the model was trained at; None on real candidate sets."""
        return self.meta["epsilon"]

    @property
    def trained_on(self) -> str:
        """Which of `KINDS` the model was trained on."""
        return candidate_kind(self.meta)

    @property
    def train_counts(self) -> list[int] | None:
        """The training rows of each of the K classes."""
        return self.meta.get("train_counts")


def check_name(what: str, name: str) -> str:
    """The name in lower case, if it is safe to use in file names and URLs."""
    if not re.fullmatch(r"[a-z0-9][a-z0-9._+-]{0,63}", cleaned := name.strip().lower()):
        raise InputError(
            f"A {what} name has up to 64 letters, digits and . _ + -, unlike '{name}'."
        )
    return cleaned


def run_path(folder: Path, meta: Meta) -> Path:
    """Where the run with this identity belongs in a runs folder."""
    parts = [] if meta["epsilon"] is None else [f"{meta['epsilon']:.10g}"]
    if (kind := candidate_kind(meta)) != USUAL_KIND:
        parts.append(kind)
    epsilon = "-".join(parts)
    cell = f"rho{meta['rho']:.10g}_eps{epsilon}"
    name = f"{meta['profile']}_{cell}_{meta['method']}_seed{meta['seed']}_{meta['epochs']}ep.npz"
    return folder / meta["dataset"] / name
