"""What `cpll evaluate`, `cpll predict` and the upload page say about a user's outputs."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cpll_core.conformal.auditing import coverage_interval
from cpll_core.conformal.predictor import Predictor
from cpll_core.errors import InputError
from cpll_core.experiments.evaluation import Trial
from cpll_core.runs.outputs import UNKNOWN, Outputs

DEFAULT_EPSILON = 0.1  # for files with labels and no candidates


def describe(outputs: Outputs) -> list[str]:
    """What was understood from a file, in plain sentences."""
    rows, labelled = len(outputs.labels), outputs.labels != UNKNOWN
    given = np.zeros(rows, int) if outputs.candidates is None else outputs.candidates.sum(axis=1)
    names = ", ".join(outputs.class_names[:10]) + (", …" if outputs.classes > 10 else "")
    sizes = f" ({given[given > 0].mean():.2f} on average)" if given.any() else ""
    lines = [
        f"{rows:,} rows and {outputs.classes:,} classes: {names}.",
        f"{labelled.sum():,} rows have a true label, {np.count_nonzero(given):,} have "
        f"candidates{sizes}, and {np.sum(~labelled & (given == 0)):,} have neither.",
    ]
    if given.any() and (alone := np.sum(labelled & (given == 0))):
        lines.append(f"In {alone:,} rows the label stands as the only candidate.")
    return [*lines, *outputs.notes]


def _mismatch_warnings(outputs: Outputs) -> list[str]:
    """Labels that belong to other columns or rows look like a model that guesses."""
    chance = 1 / outputs.classes
    labelled = max(int(np.sum(outputs.labels != UNKNOWN)), 1)
    if not outputs.accuracy < chance + 2 * np.sqrt(chance * (1 - chance) / labelled):
        return []
    return [
        f"Top-1 accuracy is {outputs.accuracy:.2f}, which guessing could reach. "
        "Check that the labels match the order of the columns."
    ]


def _json_number(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    return np.where(np.isfinite(value), value, np.array(None)).tolist()


def evaluation_report(trial: Trial, alpha: float) -> dict[str, Any]:
    split, predictor = trial.split, trial.calibration.predictor(alpha)
    flips = split.check_flips() if len(split.test_rows) else trial.calibration.flips
    measured: dict[str, Any] = dict.fromkeys(("coverage", "coverage_source", "mean_size", "audit"))
    if len(split.test_rows):
        estimate, low, high = coverage_interval(trial.sets(alpha), split.test_candidates)
        measures = trial.measures(alpha).items()
        measured |= {name: value for name, value in measures if np.isfinite(value)}
        measured["coverage_source"] = "audit" if split.test_labels is None else "labels"
        measured["audit"] = {
            "estimate": estimate,
            "low": low,
            "high": high,
            "uniform_flips_plausible": flips.plausible,
        }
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
        **measured,
        "notes": list(trial.outputs.notes),
        "warnings": _mismatch_warnings(trial.outputs)
        + trial.calibration.cautions([alpha])[0]
        + [flips.message] * (not flips.plausible),
    }


def named_predictor(trial: Trial, alpha: float) -> Predictor:
    return replace(trial.calibration.predictor(alpha), class_names=trial.outputs.class_names)


def _predict_by_name(predictor: Predictor, outputs: Outputs) -> np.ndarray:
    """Match classes by name, since another file may list them in another order."""
    expected, found = predictor.class_names, outputs.class_names
    if expected is None or expected == found or len(expected) != len(found):
        return predictor.predict(outputs.probs)
    positions = {name.casefold(): k for k, name in enumerate(found)}
    order = [positions.get(name.casefold(), -1) for name in expected]
    if sorted(order) != list(range(len(found))):
        raise InputError(
            f"The predictor's classes ({', '.join(expected)[:200]}) are not the file's "
            f"({', '.join(found)[:200]})."
        )
    return predictor.predict(outputs.probs[:, order])[:, np.argsort(order)]


def sets_table(predictor: Predictor, outputs: Outputs, trial: Trial | None = None) -> pd.DataFrame:
    """Every row's set, likeliest label first, and what the row was used for."""
    sets, names = _predict_by_name(predictor, outputs), np.array(outputs.class_names, dtype=object)
    order = np.argsort(-outputs.probs, axis=1, kind="stable")
    ranked = np.take_along_axis(sets, order, axis=1)
    used_for = np.full(len(sets), "predict", dtype=object)
    if trial:
        used_for[trial.split.calibration_rows], used_for[trial.split.test_rows] = (
            "calibration",
            "test",
        )
    return pd.DataFrame(
        {
            "id": outputs.ids or range(len(sets)),
            "split": used_for,
            "size": sets.sum(axis=1),
            "set": ["|".join(names[row[kept]]) for row, kept in zip(order, ranked, strict=True)],
        }
    )
