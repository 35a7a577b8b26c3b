"""Class offsets on the long-tailed cells. Name any of sizes, shifts and coverage to run only those.

python benchmarks/offsets.py
"""

import sys
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pandas as pd

from cpll_core import Setup, Trial, draw_split
from cpll_core.comparison.overview import overviews
from cpll_core.comparison.slices import cell_title, is_long_tailed
from cpll_core.comparison.stored_sizes import measured_sizes, sizes_of, summarised
from cpll_core.conformal.offsets import corrected
from cpll_core.files.export import to_markdown
from cpll_core.runs.catalog import scan_runs
from cpll_core.trials.fair_size import fair_size

ALPHA = 0.1
SHIFTED_SPLITS = 3
SPLITS_BY_ROWS = {6000: 1, 500: 6}  # for each run, under seeds of its own
VERIFIED_ROWS = 500
ENTRIES = list(filter(is_long_tailed, summarised(scan_runs()).where(profile="frozen")))
RUNS = [entry for entry in ENTRIES if entry.source == "shipped"]


def sizes() -> None:
    """Each fair size with offsets over the one as trained, and the worst under a plainer fit."""
    overview = overviews([entry for entry in ENTRIES if entry.source != "user"])[0]
    assert overview.with_offsets
    ratios = overview.with_offsets.means / overview.means
    print(to_markdown(ratios.round(3).reset_index(names="cell")))
    enlarged = [e for e in RUNS if ratios[e.title][cell_title(e)] > 1]
    with patch("cpll_core.conformal.offsets.evenness", return_value=0):
        for entry in enlarged:
            plain = measured_sizes(entry, offsets=True).by_split.mean()
            ratio = plain / sizes_of(entry).by_split.mean()
            print(f"{entry.title}, {cell_title(entry)}: {ratio:.3f} with no prior on the shares")


def shifts() -> None:
    """How far adding N(0, 1) to each class's logits moves a fair size."""
    rows = []
    for seed, entry in enumerate(RUNS):
        run = entry.load()
        shift = np.random.default_rng(seed).normal(size=run.classes)
        shifted = replace(run, probs=corrected(run.probs, 1, shift))
        splits = [draw_split(shifted, number) for number in range(SHIFTED_SPLITS)]
        row = {"dataset": entry.dataset, "method": entry.title}
        for name, offsets in (("as trained", False), ("with offsets", True)):
            before = sizes_of(entry, offsets=offsets).by_split[:SHIFTED_SPLITS].mean()
            after = np.mean([fair_size(split, ALPHA, offsets) for split in splits])
            row[name] = abs(after / before - 1)
        rows.append(row)
    moved = pd.DataFrame(rows).groupby(["dataset", "method"]).agg(["median", "max"])
    print(moved.round(3), end="\n\n")


def coverage() -> None:
    """Mean coverage of `lac` sets with offsets that are fitted on the calibration rows."""
    rows = []
    for number, entry in enumerate(RUNS):
        run = entry.load()
        for size, splits in SPLITS_BY_ROWS.items():
            for seed in range(number * splits, (number + 1) * splits):
                setup = Setup("lac", "debiased", calibration_size=size, seed=seed)
                trial = Trial(run, replace(setup, verified=VERIFIED_ROWS, offsets=True))
                row = {"classes": run.classes, "rows": size}
                for rule in ("debiased", "verified"):
                    row[rule] = trial.with_rule(rule).table([ALPHA])["coverage"].iloc[0]
                rows.append(row)
    print(pd.DataFrame(rows).groupby(["classes", "rows"]).agg(["mean", "sem"]).round(4))


if __name__ == "__main__":
    parts = {"sizes": sizes, "shifts": shifts, "coverage": coverage}
    for name in sys.argv[1:] or parts:
        parts[name]()
