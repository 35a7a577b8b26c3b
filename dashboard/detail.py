"""One row in detail: its labels in order, against the threshold."""

from dataclasses import dataclass

import numpy as np

from cpll_core.checks import UNKNOWN
from cpll_core.errors import InputError
from cpll_core.experiments.evaluation import Trial
from dashboard.figures.scores import label_ladder
from dashboard.figures.style import Chart, Look
from dashboard.gallery import listed, ranked_names, set_face
from dashboard.wording import threshold_text


@dataclass(frozen=True)
class RowDetail:
    """One entry's chart of a row, and its line in the table above."""

    chart: Chart
    facts: dict[str, str]


def row_detail(trial: Trial, look: Look, row: int, alpha: float | None) -> RowDetail:
    """Without α, this shows the scores alone."""
    calibrates = row in trial.split.calibration_rows
    rows = trial.split.calibration_rows if calibrates else trial.split.test_rows
    if row not in rows:
        raise InputError(f"Row {row} is in neither part of this split.")
    position = np.flatnonzero(rows == row)
    scored = trial.score_row(row)
    order = scored.order[0, ::-1]
    tail_masses = scored.by_class[0]
    names = trial.outputs.class_names
    label = trial.outputs.labels[row]
    facts = {
        "Method": look.name,
        "Top label": f"{names[order[0]]} ({scored.probs[0, order[0]]:.3f})",
    }
    if label != UNKNOWN:
        facts["True label's score"] = threshold_text(tail_masses[label])
    kept = thresholds = None
    if alpha is not None:
        tail_mass = trial.calibration.tail_masses([alpha])[0]
        mask = scored.sets(tail_mass, trial.setup.keep_top)[0]
        kept = mask[order]
        thresholds = np.broadcast_to(1 - tail_mass, len(order))[order]
        facts["Threshold Q"] = threshold_text(tail_mass)
        if calibrates:
            facts["ŷ"] = names[trial.calibration.labels[position[0]]]
        facts["Outcome"] = set_face(trial, row, mask)["status"]
        facts["Set"] = listed(ranked_names(trial, row, mask), 4)
    score_name = "running sum" if scored.score.name == "aps" else "score"
    chart = label_ladder(
        look,
        [names[k] for k in order],
        scored.probs[0, order],
        1 - tail_masses[order],
        score_name,
        kept,
        thresholds,
    )
    return RowDetail(chart, facts)


def row_summary(trial: Trial, row: int) -> str:
    """A sentence on the row's part in the split, its true label and its candidates."""
    outputs = trial.outputs
    label = trial.outputs.labels[row]
    truth = "no true label" if label == UNKNOWN else f"true label {outputs.class_names[label]}"
    if row not in trial.split.calibration_rows:
        return f"Test row {outputs.row_id(row)}: {truth}."
    candidates = [outputs.class_names[k] for k in np.flatnonzero(trial.split.all_candidates[row])]
    return f"Calibration row {outputs.row_id(row)}: {truth}. Candidates: {listed(candidates, 100)}."
