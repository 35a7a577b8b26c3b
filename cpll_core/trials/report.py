"""What `cpll evaluate`, `cpll predict` and the upload page say about a user's outputs."""

from collections.abc import Sequence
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
from cpll_core.readers.outputs.description import file_warnings
from cpll_core.trials.evaluation import Trial
from cpll_core.trials.verdict import NOISE_ALLOWANCE

NOT_MEASURED = "Coverage is promised, but without true labels it cannot be measured."


def assumption_warning(trial: Trial, alphas: Sequence[float]) -> str | None:
    """The flip test's message, if the test rejects and the rule uses no labels at some α.

    If "auto" took a rule that needs no uniform flips, its reason already says so.
    """
    rules = list(map(trial.calibration.rule_at, alphas))
    if trial.setup.rule_record.is_automatic:
        is_concerned = any(rule.assumes_uniform_flips for rule in rules)
    else:
        is_concerned = not all(rule.uses_labels for rule in rules)
    return trial.flips.message if is_concerned and not trial.flips.plausible else None


def unknown_coverage(trial: Trial, alpha: float) -> str | None:
    """The message to show first if coverage cannot be measured on the test rows."""
    calibration = trial.calibration
    has_test_rows = len(trial.split.test_rows) > 0
    if trial.coverage_source or (trial.flips.plausible and not has_test_rows):
        return None
    if expected := calibration.expected_range(alpha):
        return (
            "No test row is verified, so coverage is not measured. The "
            f"{calibration.rows.verified:,} verified calibration rows put it between "
            f"{expected[0]:.3f} and {expected[1]:.3f} in about 95% of draws."
        )
    if calibration.rule_at(alpha).uses_labels:
        return "No test row is verified, so coverage is not measured."
    if has_test_rows:
        bounds = trial.bounds([alpha])[0]
    else:  # with no test rows, the bounds come from the calibration rows
        sets = calibration.scored.sets(calibration.tail_masses([alpha])[0], trial.setup.keep_top)
        bounds = np.array(coverage_bounds(sets, calibration.candidates))
    if calibration.rule_at(alpha).holds_for_any_candidates:
        return f"{NOT_MEASURED} {bounds_text(*bounds)}"
    if has_test_rows:
        return trial.audit(alpha).unknowable
    return f"{CANNOT_BE_KNOWN} {bounds_text(*bounds)} {NEXT_STEP}"


def label_warnings(trial: Trial, alphas: Sequence[float]) -> list[str]:
    """Warnings about the outputs and their true labels, for any of these α."""
    outputs = trial.outputs
    split = trial.split
    found = file_warnings(outputs)
    if could_be_guessing(outputs.probs, outputs.labels):
        found.append(
            f"Top-1 accuracy is {outputs.accuracy:.2f}, which guessing could reach. "
            "Check that the labels match the order of the columns."
        )
    outside, checked = labels_outside(split.all_candidates, split.outputs.labels)
    uses_labels = all(trial.calibration.rule_at(alpha).uses_labels for alpha in alphas)
    if outside and (not uses_labels or trial.coverage_source == "audit"):
        found.append(
            f"In {outside:,} of {checked:,} labelled rows, the true label is not a candidate. "
            "Without verified labels, every rule and the audit need it to be one."
        )
    of_test_rows = sample_warning(
        split.test_probs, split.test_candidates, split.partial_test_labels, split.test_undecided
    )
    return found + [text for text in (of_test_rows, trial.calibration.rows.sample_warning) if text]


def shortfall_warning(trial: Trial, alpha: float) -> str | None:
    """A message if coverage is below 1 − α, or if it is neither promised nor measured."""
    rule = trial.calibration.rule_at(alpha)
    verdict = None
    lowest_plausible = -np.inf
    if trial.coverage_source:
        row = trial.table([alpha]).iloc[0]
        verdict = row["verdict"]
        lowest_plausible = row["coverage"] - NOISE_ALLOWANCE * row["noise"]
    if verdict == "below":
        subject = "Coverage"
        if trial.coverage_source == "audit":
            subject = "By the audit, if the truth is always a candidate, coverage"
        message = (
            f"{subject} is {row['coverage']:.3f}, which is below {1 - alpha:g} by more than noise"
        )
        is_explained = trial.calibration.rows.is_ambiguous and not rule.promises_truth
        return f"{message}: {rule.shortfall}" if is_explained else f"{message}."
    if rule.promises_truth or not trial.calibration.rows.is_ambiguous:
        return None
    # The verdict "inside" tolerates a small shortfall, so it does not show that there is none.
    if trial.coverage_source == "labels" or lowest_plausible >= 1 - alpha:
        return None
    return (
        f"The rule '{trial.setup.rule}' does not promise {1 - alpha:g} for the true label, and "
        f"these rows do not show that it gets there: {rule.shortfall}"
    )


def trial_warnings(trial: Trial, alpha: float) -> list[str]:
    """Every reason why this trial's sets may cover less than 1 − α, the most serious first."""
    is_promised = trial.calibration.rule_at(alpha).holds_for_any_candidates
    found = [
        None if is_promised else unknown_coverage(trial, alpha),
        *label_warnings(trial, [alpha]),
        *trial.calibration.cautions([alpha])[0],
        assumption_warning(trial, [alpha]),
        shortfall_warning(trial, alpha),
    ]
    return [message for message in found if message]


def _json_number(value: Any) -> Any:
    """The value with None in place of NaN and infinity, which JSON cannot hold."""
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
        "rule": predictor.rule if predictor.reason else trial.setup.rule,
        "asked_rule": trial.setup.rule,
        "reason": predictor.reason,
        "epsilon": trial.epsilon,
        "seed": predictor.seed,
        "calibration_rows": len(split.calibration_rows),
        "test_rows": len(split.test_rows),
        "verified_rows": trial.calibration.rows.verified,
        "labelled_test_rows": split.labelled_test_rows,
        "labels_outside_candidates": labels_outside(split.all_candidates, split.outputs.labels)[0],
        "confidence": predictor.confidence,
        "temperature": predictor.temperature,
        "offsets": None if predictor.offsets is None else predictor.offsets.tolist(),
        "promise": trial.calibration.promise_at(alpha),
        "expected_coverage": trial.calibration.expected_range(alpha),
        "threshold": _json_number(predictor.threshold),
        "tail_mass": _json_number(predictor.tail_mass),
        **_measured(trial, alpha),
        "notes": list(trial.outputs.notes),
        "warnings": trial_warnings(trial, alpha),
    }
