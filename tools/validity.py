"""Measure the label-free rules on the shipped runs: python -m tools.validity"""

import zlib
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

from cpll_core.checks import check_alpha
from cpll_core.cli.command_line import run_command
from cpll_core.cli.selection import add_selection, selected
from cpll_core.cli.writing import write_table
from cpll_core.conformal.auditing import coverage_interval
from cpll_core.conformal.rules import RULES
from cpll_core.data.candidates import USUAL_KIND
from cpll_core.data.grid import is_extreme
from cpll_core.errors import InputError
from cpll_core.files.export import FORMATS
from cpll_core.runs.catalog import list_runs, narrow
from cpll_core.runs.run_file import read_run
from cpll_core.trials.evaluation import ORACLE, Setup, Trial

STUDIED_SCORES = ("aps", "lac")
FLIP_TEST_SPLITS = 10
CELL = ["dataset", "profile", "rho", "epsilon"]


def _record(trial: Trial, alpha: float, true_scores: np.ndarray) -> dict[str, object]:
    """`true_scores` has the tail mass of each calibration row's true label."""
    split = trial.split
    tail_masses = trial.calibration.tail_masses([alpha])
    measured = trial.curves.at(tail_masses)
    # A predictor's true coverage is taken over all rows.
    truth = np.average(
        [np.mean(true_scores >= tail_masses[0]), measured["coverage"][0]],
        weights=[len(split.calibration_rows), len(split.test_rows)],
    ).round(9)
    record = {
        "score": trial.setup.score,
        "rule": trial.setup.rule,
        "coverage": measured["coverage"][0],
        "mean_size": measured["mean_size"][0],
        "reaches_target": float(truth >= 1 - alpha),
    }
    if trial.setup.rule == "cp-pll":
        _, low, high = coverage_interval(
            trial.sets(alpha), split.test_candidates, split.drawn_uniformly
        )
        record["audit_holds"] = float(low <= truth <= high)
    return record


def study_run(path: str, alpha: float, splits: int) -> pd.DataFrame:
    """Means over the splits: one row per score and rule."""
    run = read_run(path)
    first_seed = zlib.crc32(Path(path).name.encode())  # so that runs do not share their luck
    label_free = [name for name, rule in RULES.items() if not rule.uses_labels]
    records = []
    flagged = []
    for number in range(splits):
        for score in STUDIED_SCORES:
            trial = Trial(run, Setup(score, "cp-pll", seed=first_seed + number))
            true_scores = trial.calibration.scored.of(run.labels[trial.split.calibration_rows])
            for rule in (ORACLE, *label_free):
                records.append(_record(trial.with_rule(rule), alpha, true_scores))
        if number < FLIP_TEST_SPLITS:
            flagged.append(not trial.calibration.rows.flips.plausible)
    similar = Trial(run, Setup(rule="cp-pll", flips="instance", seed=first_seed))
    table = pd.DataFrame(records).groupby(["score", "rule"], sort=False).mean().reset_index()
    oracle = table[table["rule"] == ORACLE].set_index("score")["mean_size"]
    return table.assign(
        size_ratio=table["mean_size"] / table["score"].map(oracle),
        uniform_flagged=np.mean(flagged),
        instance_flagged=float(not similar.calibration.rows.flips.plausible),
        classes=run.classes,
        **{key: run.meta[key] for key in (*CELL, "method", "seed")},
    )


def _span(values: pd.Series, digits: int) -> str:
    return f"{values.min():.{digits}f} to {values.max():.{digits}f}"


def rule_summary(study: pd.DataFrame, alpha: float) -> pd.DataFrame:
    """Each rule's range over the runs, apart for moderate and extreme ε."""
    extreme = list(map(is_extreme, study["epsilon"], study["classes"]))
    groups = study.assign(ambiguity=np.where(extreme, "extreme", "moderate"))
    rows = [
        {
            "ε": ambiguity,
            "score": score,
            "rule": rule,
            "runs": len(runs),
            "coverage": _span(runs["coverage"], 3),
            f"runs under {1 - alpha - 0.01:.2f}": int((runs["coverage"] < 1 - alpha - 0.01).sum()),
            "size / oracle's": _span(runs["size_ratio"], 2),
        }
        for (ambiguity, score, rule), runs in groups.groupby(
            ["ambiguity", "score", "rule"], sort=False
        )
    ]
    return pd.DataFrame(rows).sort_values(["ε", "score"], ascending=[False, True], kind="stable")


def promise_summary(study: pd.DataFrame) -> pd.DataFrame:
    """How often each probabilistic promise was kept, pooled per cell of the grid and score."""
    paper, safe = (study[study["rule"] == rule] for rule in ("cp-pll", "debiased-safe"))
    shares = {
        "debiased-safe reaches 1−α": (safe, "reaches_target"),
        "the audit's interval holds the truth": (paper, "audit_holds"),
        "the flip test flags uniform flips": (paper, "uniform_flagged"),
        "the flip test flags instance-dependent flips": (paper, "instance_flagged"),
    }
    rows = [
        {
            "share of splits in which": event,
            "overall": f"{runs[column].mean():.3f}",
            "per cell": _span(runs.groupby([*CELL, "score"])[column].mean(), 3),
        }
        for event, (runs, column) in shares.items()
    ]
    return pd.DataFrame(rows)


def _validity(arguments: Namespace) -> None:
    alpha = check_alpha(arguments.alpha)
    paths = narrow(
        selected(narrow(list_runs(), source="shipped"), arguments), candidates=USUAL_KIND
    )["path"]
    if min(arguments.splits, arguments.workers) < 1:
        raise InputError("--splits and --workers must be at least 1.")
    with ProcessPoolExecutor(arguments.workers, get_context("spawn")) as pool:
        studies = pool.map(partial(study_run, alpha=alpha, splits=arguments.splits), paths)
        study = pd.concat(
            tqdm(studies, total=len(paths), disable=None, leave=False), ignore_index=True
        )
    render = FORMATS[arguments.format]
    print(render(rule_summary(study, alpha)), render(promise_summary(study)), sep="\n", end="")
    if arguments.details:  # last, so that a refused name does not cost the summary too
        write_table(study, arguments.details)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the script, and return its exit status."""
    parser = ArgumentParser(description=__doc__)
    add_selection(parser)
    parser.add_argument("--alpha", type=float, default=0.1)
    parser.add_argument("--splits", type=int, default=50)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--details", type=Path, metavar="CSV", help="also write each run's figures")
    parser.set_defaults(handler=_validity)
    return run_command(parser, argv)


if __name__ == "__main__":
    raise SystemExit(main())
