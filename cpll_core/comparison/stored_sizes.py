"""The fair sizes behind the overview: shipped for the shipped runs, and measured for others.

Some runs ship as their sizes alone, with the record of their training. Their source is "summary".
"""

import json
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from cpll_core.comparison.fair_sizes import FairSizes, fair_sizes, seed_spread
from cpll_core.comparison.slices import is_hard
from cpll_core.files.npz import read_npz
from cpll_core.files.storage import shipped_folder
from cpll_core.runs.catalog import (
    SUMMARY,
    Catalog,
    RunEntry,
    lacking_outputs,
    run_row,
    runs_table,
    scan_runs,
    seed_groups,
    without_votes,
)
from cpll_core.runs.profiles import profile_named
from cpll_core.runs.run import Meta, run_path
from cpll_core.trials.evaluation import Setup
from cpll_core.trials.summaries import SPLITS

OVERVIEW_ALPHA = 0.1
FILE = "fair_sizes.npz"
WITH_OFFSETS = " with offsets"  # ends the key of those sizes
CELL = ["dataset", "profile", "candidates", "rho", "epsilon"]
# A fair size depends on these fields of a `Setup`.
SPLIT_CHOICES = ("epsilon", "calibration_size", "flips", "seed", "people")
USUAL_SETUP = Setup()


def run_name(entry: RunEntry) -> str:
    """The path of a run's file within a runs folder."""
    return run_path(Path(), vars(entry)).as_posix()


def size_key(entry: RunEntry) -> str:
    """A shipped run's key. It holds the file's size, so that a retrained run is measured again."""
    return f"{run_name(entry)} {Path(entry.path).stat().st_size if entry.has_outputs else SUMMARY}"


@cache
def _stored() -> dict[str, np.ndarray]:
    path = shipped_folder() / FILE
    return read_npz(path) if path.exists() else {}


@cache
def shipped_sizes() -> dict[str, FairSizes]:
    """What `python -m tools.summarise` stored, by `size_key`."""
    if not (arrays := _stored()):
        return {}
    rows = zip(arrays["keys"].tolist(), arrays["by_split"], arrays["by_resample"], strict=True)
    return {key: FairSizes(by_split, by_resample) for key, by_split, by_resample in rows}


@cache
def summary_records() -> dict[str, Meta]:
    """The training records of the runs that ship without outputs, by `size_key`."""
    return json.loads(_stored()["records"].tobytes()) if "records" in _stored() else {}


def with_summaries(runs: pd.DataFrame) -> pd.DataFrame:
    """Rows of `list_runs`, and one more for each run of their cells that ships without outputs."""
    rows = [
        run_row(record, SUMMARY, shipped_folder() / FILE) for record in summary_records().values()
    ]
    if not rows:
        return runs
    return pd.concat(
        [runs, runs_table(rows).merge(runs[CELL].drop_duplicates())], ignore_index=True
    )


@lru_cache(maxsize=4)
def summarised(catalog: Catalog) -> Catalog:
    """The catalogue with the entries of `with_summaries`."""
    return Catalog(with_summaries(catalog.runs))


def outputs_note(catalog: Catalog, **cell: object) -> str:
    """How to make the outputs that a cell of `Catalog.where` lacks, or "" if it lacks none."""
    lacking = summarised(catalog).where(**cell, has_outputs=False)
    return lacking_outputs(lacking) if lacking else ""


@lru_cache(maxsize=2048)
def measured_sizes(
    entry: RunEntry,
    alpha: float = OVERVIEW_ALPHA,
    offsets: bool = False,
    setup: Setup = USUAL_SETUP,
    splits: int = SPLITS,
) -> FairSizes:
    """A run's fair sizes, by default on its own kind of candidates."""
    return fair_sizes(entry.load(), alpha, setup, splits, offsets)


def sizes_of(
    entry: RunEntry,
    alpha: float = OVERVIEW_ALPHA,
    offsets: bool = False,
    setup: Setup = USUAL_SETUP,
    splits: int = SPLITS,
) -> FairSizes:
    """`measured_sizes`, read from the shipped file if it has them."""
    setup = Setup(**{name: getattr(setup, name) for name in SPLIT_CHOICES})
    is_usual = (alpha, setup, splits) == (OVERVIEW_ALPHA, USUAL_SETUP, SPLITS)
    if entry.source != "user" and is_usual:
        key = size_key(entry) + (WITH_OFFSETS if offsets else "")
        if key in shipped_sizes():
            return shipped_sizes()[key]
    return measured_sizes(entry, alpha, offsets, setup, splits)


@cache
def _seed_spreads() -> dict[bool, float]:
    """The shipped runs' `seed_spread`, in the cells that are `is_hard` and in the others."""
    runs = scan_runs().runs
    groups = seed_groups(Catalog(without_votes(runs[runs["source"] == "shipped"])))
    several = [seeds for seeds in groups if len(seeds) > 1]
    return {
        hard: seed_spread(
            {entry.seed: sizes_of(entry) for entry in seeds}
            for seeds in several
            if is_hard(seeds[0]) == hard
        )
        for hard in (False, True)
    }


def seed_noise(entry: RunEntry) -> float:
    """How far another training seed moves a fair size in the entry's cell, as a share of it.

    Networks that learn from pixels vary more than frozen ones, so they get the larger figure.
    """
    return _seed_spreads()[is_hard(entry) or profile_named(entry.profile).has_pixels]
