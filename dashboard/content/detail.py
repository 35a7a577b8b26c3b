"""One row in detail: its labels in order, against the threshold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cpll_core.checks import UNKNOWN
from cpll_core.errors import InputError
from cpll_core.trials.evaluation import Trial
from dashboard.content.cards import set_summary
from dashboard.content.figures.labels import RankedLabels, label_chart
from dashboard.content.figures.style import Chart, Look
from dashboard.content.wording import threshold_text

KEPT_TOP = "The top label scores over Q, and is in the set only because it is always kept."
EMPTY = "Even the top label scores over Q, so the set is empty."


@dataclass(frozen=True)
class RowDetail:
    """One entry's chart of a row, a text for each α, and its facts at the first α."""

    chart: Chart
    texts: list[str]
    facts: dict[str, str]


def listed(names: Sequence[str], most: int) -> str:
    """The first names, and a count of the others."""
    more = f" and {len(names) - most} more" if len(names) > most + 1 else ""
    return ", ".join(names[:most] if more else names) + more


def _true_label_text(name: str, score: float, threshold: float, is_kept: bool) -> str:
    """`score` and `threshold` are tail masses."""
    side = "at most" if score >= threshold else "over"
    shown = threshold_text(score)
    outcome = "in the set" if is_kept else "left out"
    text = f"The true label, {name}, scores {shown}: {side} Q = {threshold_text(threshold)}."
    if shown == threshold_text(threshold) and score != threshold:
        text += " They differ in later digits."
    return f"{text} It is {outcome}."


def _explanation(
    trial: Trial, row: int, scores: np.ndarray, thresholds: np.ndarray, kept: np.ndarray
) -> str:
    """All three arrays are (K,), and the first two hold tail masses."""
    label = trial.outputs.labels[row]
    sentences = []
    if label != UNKNOWN:
        name = trial.outputs.class_names[label]
        sentences.append(_true_label_text(name, scores[label], thresholds[label], kept[label]))
    if (kept & (scores < thresholds)).any():
        sentences.append(KEPT_TOP)
    if not kept.any():
        sentences.append(EMPTY)
    if trial.setup.class_conditional:
        sentences.append("Each class has its own Q.")
    return " ".join(sentences)


def row_detail(trial: Trial, look: Look, row: int, alphas: list[float]) -> RowDetail:
    """The row under the trial's thresholds at each α."""
    split = trial.split
    if row not in split.calibration_rows and row not in split.test_rows:
        raise InputError(f"Row {row} is in neither part of this split.")
    scored = trial.score_row(row)
    order = scored.order[0, ::-1]
    scores = scored.by_class[0]
    names = trial.outputs.class_names
    tail_masses = trial.calibration.tail_masses(alphas)
    thresholds = np.broadcast_to(tail_masses.reshape(len(alphas), -1), (len(alphas), len(order)))
    sets = np.vstack([scored.sets(tail_mass, trial.setup.keep_top) for tail_mass in tail_masses])

    facts = {
        "Method": look.name,
        "Top label": f"{names[order[0]]} ({scored.probs[0, order[0]]:.3f})",
    }
    marked = {}
    if (label := trial.outputs.labels[row]) != UNKNOWN:
        marked["true label"] = label
    for position in np.flatnonzero(split.calibration_rows == row):
        marked["ŷ"] = trial.calibration.likeliest_candidates[position]
        facts["ŷ"] = names[marked["ŷ"]]
    first_set = order[sets[0, order]].tolist()
    facts["Outcome"] = set_summary(trial, row, first_set)["status"]
    facts["Set"] = listed([names[k] for k in first_set], 4)

    labels = RankedLabels(
        names=[names[k] for k in order],
        probs=scored.probs[0, order],
        scores=1 - scores[order],
        score_name="score: the running sum" if scored.score.name == "aps" else "score",
        marks={mark: order.tolist().index(k) for mark, k in marked.items()},
        kept=sets[:, order],
        thresholds=1 - (tail_masses if tail_masses.ndim == 1 else tail_masses[:, order]),
    )
    texts = [_explanation(trial, row, scores, *step) for step in zip(thresholds, sets, strict=True)]
    return RowDetail(label_chart(look, labels), texts, facts)


def row_summary(trial: Trial, row: int) -> str:
    """A sentence on the row's part in the split, its true label and its candidates."""
    outputs = trial.outputs
    label = trial.outputs.labels[row]
    truth = "no true label" if label == UNKNOWN else f"true label {outputs.class_names[label]}"
    if row not in trial.split.calibration_rows:
        return f"Test row {outputs.row_id(row)}: {truth}."
    candidates = [outputs.class_names[k] for k in np.flatnonzero(trial.split.all_candidates[row])]
    return f"Calibration row {outputs.row_id(row)}: {truth}. Candidates: {listed(candidates, 100)}."
