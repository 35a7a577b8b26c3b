"""What `cpll evaluate`, `cpll predict` and the upload page say about a user's outputs."""

from typing import Any

import numpy as np

from cpll_core.conformal.auditing import (
    CANNOT_BE_KNOWN,
    NEXT_STEP,
    TRUTH_CONDITION,
    bounds_text,
    can_be_audited,
    coverage_bounds,
    coverage_interval,
)
from cpll_core.conformal.metrics import could_be_guessing, labels_outside
from cpll_core.conformal.sampling import sample_warning
from cpll_core.readers.description import file_warnings
from cpll_core.trials.evaluation import ORACLE, Trial
from cpll_core.trials.verdict import NOISE_ALLOWANCE


def assumption_warning(trial: Trial) -> str | None:
    """The flip test's message, if it rejects and the rule has no labels to go by."""
    is_label_free = not trial.setup.uses_labels and trial.setup.rule != ORACLE
    return trial.flips.message if is_label_free and not trial.flips.plausible else None


def unknown_coverage(trial: Trial, alpha: float) -> str | None:
    """What to lead with, where the test rows cannot tell the coverage."""
    has_test_rows = len(trial.split.test_rows) > 0
    if trial.coverage_source or (trial.flips.plausible and not has_test_rows):
        return None
    if expected := trial.calibration.expected_range(alpha):
        return (
            "No test row is verified, so coverage is not measured. The "
            f"{trial.calibration.thresholds.rows:,} verified calibration rows put it between "
            f"{expected[0]:.3f} and {expected[1]:.3f} in about 95% of draws."
        )
    if trial.setup.uses_labels:
        return "No test row is verified, so coverage is not measured."
    if not has_test_rows:  # the calibration rows are all there is to go by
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
    of_test_rows = sample_warning(
        split.test_probs, split.test_candidates, split.partial_test_labels
    )
    return found + [text for text in (of_test_rows, trial.calibration.sample_warning) if text]


def shortfall_warning(trial: Trial, alpha: float) -> str | None:
    """A message if coverage is below 1 − α, or if neither the rule nor any label vouches for it."""
    rule = trial.setup.calibrating_rule
    placed = None
    least = -np.inf
    if trial.coverage_source:
        row = trial.table([alpha]).iloc[0]
        placed = row["verdict"]
        least = row["coverage"] - NOISE_ALLOWANCE * row["noise"]
    if placed == "below":
        message = (
            f"Coverage is {row['coverage']:.3f}, which is below {1 - alpha:g} by more than noise"
        )
        if trial.coverage_source == "audit":
            message = f"By the audit, if the truth is always a candidate, c{message[1:]}"
        is_explained = trial.calibration.is_ambiguous and not rule.promises_truth
        return f"{message}: {rule.shortfall}" if is_explained else f"{message}."
    if rule.promises_truth or not trial.calibration.is_ambiguous:
        return None
    # The verdict "inside" tolerates a small shortfall, so it does not show that there is none.
    if trial.coverage_source == "labels" or least >= 1 - alpha:
        return None
    return (
        f"The rule '{trial.setup.rule}' does not promise {1 - alpha:g} for the true label, and "
        f"these rows do not show that it gets there: {rule.shortfall}"
    )


def trial_warnings(trial: Trial, alpha: float) -> list[str]:
    """Every reason to expect less from this trial's sets than α promises, the gravest first."""
    found = [
        None if trial.setup.uses_labels else unknown_coverage(trial, alpha),
        *label_warnings(trial),
        *trial.calibration.cautions([alpha])[0],
        assumption_warning(trial),
        shortfall_warning(trial, alpha),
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
    split = trial.split
    sets = trial.sets(alpha)
    estimate, low, high = coverage_interval(sets, split.test_candidates, split.drawn_uniformly)
    measured["audit"] = {
        "estimate": estimate,
        "low": low,
        "high": high,
        "uniform_flips_plausible": audit.uniform_flips_plausible,
        "bounds": audit.bounds,
        "hidden": audit.hidden,
        "can_be_known": can_be_audited(audit.flips, audit.hidden),
        "condition": TRUTH_CONDITION,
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
        "offsets": None if predictor.offsets is None else predictor.offsets.tolist(),
        "promise": trial.calibration.promise,
        "expected_coverage": trial.calibration.expected_range(alpha),
        "threshold": _json_number(predictor.threshold),
        "tail_mass": _json_number(predictor.tail_mass),
        **_measured(trial, alpha),
        "notes": list(trial.outputs.notes),
        "warnings": trial_warnings(trial, alpha),
    }
