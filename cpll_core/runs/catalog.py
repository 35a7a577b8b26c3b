"""Finding runs, among the shipped ones and the user's."""

import warnings
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from cpll_core.errors import DamagedRunWarning, InputError
from cpll_core.files.storage import shipped_folder, user_runs_folder
from cpll_core.runs.run_file import Meta, Run, read_meta, read_run

IDENTITY = ["dataset", "profile", "method", "epsilon", "rho", "seed", "epochs", "source"]


@dataclass(frozen=True)
class Catalog:
    runs: pd.DataFrame  # the identity columns, accuracy and path
    damaged: tuple[str, ...]  # one message per skipped file


@lru_cache(maxsize=8192)
def _cached_meta(path: Path, modified: int, size: int) -> Meta:
    return read_meta(path)


def scan_runs() -> Catalog:
    rows, damaged = [], []
    for source, folder in (("shipped", shipped_folder() / "runs"), ("user", user_runs_folder())):
        for path in sorted(folder.rglob("[!.]*.npz")):
            try:
                stat = path.stat()
                meta = _cached_meta(path, stat.st_mtime_ns, stat.st_size)
            except (InputError, OSError) as error:
                damaged.append(str(error))
            else:
                rows.append(meta | {"source": source, "path": str(path)})
    runs = pd.DataFrame(rows, columns=[*IDENTITY, "accuracy", "path"])
    runs = runs.astype({"epsilon": float, "accuracy": float})
    return Catalog(runs.sort_values(IDENTITY, ignore_index=True), tuple(damaged))


def list_runs() -> pd.DataFrame:
    """A row per run: dataset, profile, method, epsilon, rho, seed, epochs, source, accuracy, path.

    A damaged file is skipped with a warning. Runs on real candidate sets have NaN for epsilon.
    """
    catalog = scan_runs()
    for message in catalog.damaged:
        warnings.warn(message, DamagedRunWarning, stacklevel=2)
    return catalog.runs


def preferred(runs: pd.DataFrame) -> pd.DataFrame:
    """Of runs that differ only in epochs and source, the longest, and the user's on a tie."""
    ranked = runs.sort_values(["epochs", "source"])
    return ranked.drop_duplicates(IDENTITY[:-2], keep="last").sort_index()


def narrow(runs: pd.DataFrame, **wanted: object) -> pd.DataFrame:
    """Keep the runs with the wanted values (one, or a list; None for any), or say what exists."""
    for column, value in wanted.items():
        if value is None:
            continue
        matches = np.zeros(len(runs), dtype=bool)
        for item in value if isinstance(value, list | tuple) else [value]:
            if isinstance(item, str) or column in ("dataset", "method", "profile", "source"):
                found = (runs[column] == str(item).strip().lower()).to_numpy()
            else:
                found = np.isclose(
                    runs[column].to_numpy(float), np.array(item, float), equal_nan=True
                )
            if not found.any():
                present = ", ".join(map(str, sorted(runs[column].unique()))) or "none"
                raise InputError(f"No run matches {column} = {item!r}. Available: {present}.")
            matches |= found
        runs = runs[matches]
    return runs


def load_run(
    dataset: str,
    method: str,
    epsilon: float | None = None,
    rho: float = 1,
    profile: str = "frozen",
    seed: int = 0,
    *,
    epochs: int | None = None,
    source: str | None = None,
) -> Run:
    """Load one run: `.probs` (N × K), `.labels`, `.class_names` and `.meta`.

    Leave `epsilon` out for a run on real candidate sets. Where several runs match, this takes the
    one with the most epochs, and the user's on a tie; `epochs` and `source` choose another.
    """
    matches = narrow(
        list_runs(),
        dataset=dataset,
        profile=profile,
        method=method,
        rho=rho,
        epsilon=np.nan if epsilon is None else epsilon,
        seed=seed,
        epochs=epochs,
        source=source,
    )
    chosen = preferred(matches).iloc[0]
    run = read_run(chosen["path"])
    run.meta["source"] = chosen["source"]
    return run
