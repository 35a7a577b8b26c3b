"""What `cpll evaluate`, `cpll predict` and the upload page say about a user's outputs."""

from typing import Any

import numpy as np

from cpll_core.conformal.metrics import could_be_guessing
from cpll_core.experiments.evaluation import Trial


def trial_warnings(trial: Trial, alpha: float) -> list[str]:
    """Every reason to expect less from this trial's sets than α promises."""
    outputs = trial.outputs
    found = []
    if could_be_guessing(outputs.probs, outputs.labels):
        found.append(
            f"Top-1 accuracy is {outputs.accuracy:.2f}, which guessing could reach. "
            "Check that the labels match the order of the columns."
        )
    found += trial.calibration.cautions([alpha])[0]
    if not trial.flips.plausible:
        found.append(trial.flips.message)
    return found


def _json_number(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    return np.where(np.isfinite(value), value, np.array(None)).tolist()


def _measured(trial: Trial, alpha: float) -> dict[str, Any]:
    measured: dict[str, Any] = dict.fromkeys(("coverage", "coverage_source", "mean_size", "audit"))
    if not len(trial.split.test_rows):
        return measured
    measured |= {name: value for name, value in trial.measures(alpha).items() if np.isfinite(value)}
    measured["coverage_source"] = "audit" if trial.split.test_labels is None else "labels"
    audit = trial.audit(alpha)
    measured["audit"] = {
        "estimate": audit.estimate,
        "low": audit.low,
        "high": audit.high,
        "uniform_flips_plausible": audit.uniform_flips_plausible,
    }
    return measured


def evaluation_report(trial: Trial, alpha: float) -> dict[str, Any]:
    """The object that `cpll evaluate --json` prints."""
    split = trial.split
    predictor = trial.calibration.predictor(alpha)
    return {
        "alpha": predictor.alpha,
        "score": predictor.score.name,
        "rule": trial.setup.rule,
        "epsilon": split.epsilon,
        "seed": predictor.seed,
        "calibration_rows": len(split.calibration_rows),
        "test_rows": len(split.test_rows),
        "threshold": _json_number(predictor.threshold),
        "tail_mass": _json_number(predictor.tail_mass),
        **_measured(trial, alpha),
        "notes": list(trial.outputs.notes),
        "warnings": trial_warnings(trial, alpha),
    }
