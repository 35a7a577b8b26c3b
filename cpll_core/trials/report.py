"""What `cpll evaluate`, `cpll predict` and the upload page say about a user's outputs."""

from typing import Any

import numpy as np

from cpll_core.conformal.auditing import (
    CANNOT_BE_KNOWN,
    NEXT_STEP,
    bounds_text,
    coverage_bounds,
    coverage_interval,
)
from cpll_core.conformal.metrics import could_be_guessing, labels_outside
from cpll_core.conformal.sampling import sample_warning
from cpll_core.readers.description import file_warnings
from cpll_core.trials.evaluation import ORACLE, Trial
from cpll_core.trials.verification import expected_range


def assumption_warning(trial: Trial) -> str | None:
    """The flip test's message, if it rejects and the rule has no labels to go by."""
    is_label_free = not trial.setup.uses_labels and trial.setup.rule != ORACLE
    return trial.flips.message if is_label_free and not trial.flips.plausible else None


def unknown_coverage(trial: Trial, alpha: float) -> str | None:
    """What to lead with, where the test rows cannot tell the coverage."""
    if trial.coverage_source or trial.flips.plausible:
        return None
    if expected := expected_range(trial, alpha):
        return (
            "No test row is verified, so coverage is not measured. The "
            f"{trial.calibration.thresholds.rows:,} verified calibration rows put it between "
            f"{expected[0]:.3f} and {expected[1]:.3f} in about 95% of draws."
        )
    if not len(trial.split.test_rows):  # the calibration rows are all there is to go by
        calibration = trial.calibration
        sets = calibration.scored.sets(calibration.tail_masses([alpha])[0], calibration.keep_top)
        bounds = coverage_bounds(sets, calibration.candidates)
        return f"{CANNOT_BE_KNOWN} {bounds_text(*bounds)} {NEXT_STEP}"
    return trial.audit(alpha).unknowable


def label_warnings(trial: Trial) -> list[str]:
    """What is amiss with the outputs, or with the true labels that they have."""
    outputs = trial.outputs
    split = trial.split
    found = file_warnings(outputs)
    if could_be_guessing(outputs.probs, outputs.labels):
        found.append(
            f"Top-1 accuracy is {outputs.accuracy:.2f}, which guessing could reach. "
            "Check that the labels match the order of the columns."
        )
    outside, checked = labels_outside(split.all_candidates, split.outputs.labels)
    needs_truth = not trial.setup.uses_labels or trial.coverage_source == "audit"
    if outside and needs_truth:
        found.append(
            f"In {outside:,} of {checked:,} labelled rows, the true label is not a candidate. "
            "Without verified labels, every rule and the audit need it to be one."
        )
    used = (
        [split.test_rows, split.calibration_rows] if trial.setup.uses_labels else [split.test_rows]
    )
    for rows in used:
        sample = (outputs.probs[rows], split.all_candidates[rows], outputs.labels[rows])
        if message := sample_warning(*sample):
            found.append(message)
    return found


def trial_warnings(trial: Trial, alpha: float) -> list[str]:
    """Every reason to expect less from this trial's sets than α promises, the gravest first."""
    found = [
        None if trial.setup.uses_labels else unknown_coverage(trial, alpha),
        *label_warnings(trial),
        *trial.calibration.cautions([alpha])[0],
        assumption_warning(trial),
    ]
    return [message for message in found if message]


def _json_number(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    return np.where(np.isfinite(value), value, np.array(None)).tolist()


def _measured(trial: Trial, alpha: float) -> dict[str, Any]:
    always = ("coverage", "coverage_source", "mean_size", "audit", "verified_audit")
    measured: dict[str, Any] = dict.fromkeys(always)
    if not len(trial.split.test_rows):
        return measured
    measured |= {name: value for name, value in trial.measures(alpha).items() if np.isfinite(value)}
    measured["coverage_source"] = trial.coverage_source
    audit = trial.audit(alpha)
    estimate, low, high = coverage_interval(trial.sets(alpha), trial.split.test_candidates)
    measured["audit"] = {
        "estimate": estimate,
        "low": low,
        "high": high,
        "uniform_flips_plausible": audit.uniform_flips_plausible,
        "bounds": audit.bounds,
    }
    if audit.verified_rows:
        names = ("estimate", "low", "high", "exact")
        measured["verified_audit"] = {name: getattr(audit, name) for name in names}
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
        "verified_rows": trial.calibration.verified_rows,
        "labelled_test_rows": split.labelled_test_rows,
        "labels_outside_candidates": labels_outside(split.all_candidates, split.outputs.labels)[0],
        "confidence": predictor.confidence,
        "temperature": predictor.temperature,
        "expected_coverage": expected_range(trial, alpha),
        "threshold": _json_number(predictor.threshold),
        "tail_mass": _json_number(predictor.tail_mass),
        **_measured(trial, alpha),
        "notes": list(trial.outputs.notes),
        "warnings": trial_warnings(trial, alpha),
    }
