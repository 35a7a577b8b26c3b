"""The validity study behind docs/guarantees.md: every rule over many runs and splits."""

import zlib
from pathlib import Path

import numpy as np
import pandas as pd

from cpll_core.conformal.auditing import coverage_interval
from cpll_core.conformal.flips import flip_test
from cpll_core.conformal.metrics import hits
from cpll_core.conformal.miss_estimate import MissCurve
from cpll_core.conformal.rules import RULES, SAFE_MARGIN, Debiased, OrderStatistic, Thresholds
from cpll_core.conformal.scores import Score, ScoredRows
from cpll_core.experiments.evaluation import ORACLE
from cpll_core.experiments.splits import Split, draw_split
from cpll_core.runs.run_file import read_run

STUDIED_SCORES = ("aps", "lac")
FLIP_TEST_SPLITS = 10
CELL = ["dataset", "profile", "rho", "epsilon"]


def _fit_all(
    scored: ScoredRows, candidates: np.ndarray, labels: np.ndarray
) -> dict[str, Thresholds]:
    curve = MissCurve(scored, candidates)  # by far the dearest part, so both its rules share it
    shared = {"debiased": Debiased(curve, 0), "debiased-safe": Debiased(curve, SAFE_MARGIN)}
    fitted = {
        name: shared.get(name) or rule.fit(scored, candidates) for name, rule in RULES.items()
    }
    return {ORACLE: OrderStatistic(scored.of(labels)), **fitted}


def _study_split(scored: ScoredRows, split: Split, alpha: float) -> list[dict[str, object]]:
    labels, records = split.outputs.labels, []
    calibration = scored.subset(split.calibration_rows)
    test_candidates, true_labels = split.test_candidates, labels[split.calibration_rows]
    for rule, thresholds in _fit_all(calibration, split.candidates, true_labels).items():
        sets = scored.by_class >= thresholds.tails([alpha])[0]
        covered, test_sets = hits(sets, labels), sets[split.test_rows]
        truth = covered.mean()  # a predictor's true coverage is taken over all rows
        record = {
            "score": scored.score.name,
            "rule": rule,
            "coverage": covered[split.test_rows].mean(),
            "mean_size": np.count_nonzero(test_sets) / len(test_sets),
            "reaches_target": float(truth >= 1 - alpha),
        }
        if rule == "cp-pll":
            _, low, high = coverage_interval(test_sets, test_candidates)
            record["audit_holds"] = float(low <= truth <= high)
        records.append(record)
    return records


def study_run(path: str, alpha: float, splits: int) -> pd.DataFrame:
    """Means over the splits: one row per score and rule."""
    run = read_run(path)
    first_seed = zlib.crc32(Path(path).name.encode())  # so that runs do not share their luck
    scored = [ScoredRows(run.probs, Score(name), 0, "test") for name in STUDIED_SCORES]
    records, flagged = [], []
    for number in range(splits):
        split = draw_split(run, first_seed + number)
        records += [record for rows in scored for record in _study_split(rows, split, alpha)]
        if number < FLIP_TEST_SPLITS:
            order = scored[0].order[split.calibration_rows]
            flagged.append(not flip_test(order, split.candidates).plausible)
    similar = draw_split(run, first_seed, flips="instance")
    caught = not flip_test(scored[0].order[similar.calibration_rows], similar.candidates).plausible
    table = pd.DataFrame(records).groupby(["score", "rule"], sort=False).mean().reset_index()
    oracle = table[table["rule"] == ORACLE].set_index("score")["mean_size"]
    return table.assign(
        size_ratio=table["mean_size"] / table["score"].map(oracle),
        uniform_flagged=np.mean(flagged),
        instance_flagged=float(caught),
        classes=run.classes,
        **{key: run.meta[key] for key in (*CELL, "method", "seed")},
    )


def _span(values: pd.Series, digits: int) -> str:
    return f"{values.min():.{digits}f} to {values.max():.{digits}f}"


def rule_summary(study: pd.DataFrame, alpha: float) -> pd.DataFrame:
    """Each rule's range over the runs, apart for moderate and extreme ε."""
    extreme = study["epsilon"] > np.where(study["classes"] > 10, 0.1, 0.7)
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
