"""Accuracy, coverage and size per rule on a data set with real candidates.

cpll-train run --data lost.mat --seeds 0 1 2 3 4 5 6 7 8 9
python benchmarks/real_world.py lost
"""

import sys

import pandas as pd

from cpll_core import Setup, Trial, check_uniform_flips, list_runs
from cpll_core.conformal.rules import RULES
from cpll_core.data.grid import METHOD_TITLES
from cpll_core.files.export import to_markdown
from cpll_core.runs.catalog import narrow
from cpll_core.runs.run_file import read_run

LABEL_FREE = [name for name, rule in RULES.items() if not rule.uses_labels]

for dataset in sys.argv[1:]:
    rows = []
    flagged = []
    for method, title in METHOD_TITLES.items():
        runs = [
            read_run(path) for path in narrow(list_runs(), dataset=dataset, method=method)["path"]
        ]
        flagged += [not check_uniform_flips(run.probs, run.candidates).plausible for run in runs]
        row = {dataset: title, "top-1": f"{sum(run.accuracy for run in runs) / len(runs):.3f}"}
        for rule in ("oracle", *LABEL_FREE):
            means = pd.DataFrame(
                Trial(run, Setup("lac", rule)).measures(0.1) for run in runs
            ).mean()
            row[rule] = f"{means['coverage']:.3f} / {means['mean_size']:.1f}"
        rows.append(row)
    print(
        to_markdown(pd.DataFrame(rows)),
        f"The flip test flags {sum(flagged)} of {len(flagged)} runs.\n",
        sep="\n",
    )
