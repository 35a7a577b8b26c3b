"""The headline numbers and plain-language notes, for every step of α."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from cpll_core.conformal.rules import RULES
from dashboard.compute import Curves
from dashboard.entries import Entry
from dashboard.figures.style import Json, look_of
from dashboard.state import ALPHAS, View

VERDICTS = {"inside": "✓ inside", "below": "▼ below", "above": "△ above", "unknown": "unknown"}
BAND_NOTE = (
    "The paper claims coverage between 1 − α and 1 − α + 1/(n+1) + ε, the shaded band. Nothing "
    "here is outside it by more than the noise of one split. A larger ε, or the score lac, is a "
    "harder test."
)
NOTABLE_EMPTY_RATE = 0.005


def fixed(value: float | None, digits: int = 3) -> str:
    """A number with fixed decimals, or a dash if it is unknown."""
    return "–" if value is None or np.isnan(value) else f"{value:.{digits}f}"


def threshold_text(tail_mass: float | np.ndarray) -> str:
    """Q, written as 1 − its tail mass once it would round to 1."""
    if isinstance(tail_mass, np.ndarray):
        return "per class"
    if tail_mass == -np.inf:
        return "∞"
    return f"1 − {tail_mass:.2e}" if 0 < tail_mass < 1e-3 else f"{1 - tail_mass:.4f}"


def alpha_captions() -> list[str]:
    """What each step of α asks for."""
    return [f"the set should hold the true label {1 - alpha:.0%} of the time" for alpha in ALPHAS]


def _verdict_texts(table: pd.DataFrame) -> list[str]:
    coverage = table["coverage"].to_numpy()
    verdicts = table["verdict"].tolist()
    strays = (coverage < table["low"].to_numpy()) | (coverage > table["high"].to_numpy())
    return [
        "✓ inside (within noise)" if stray and verdict == "inside" else VERDICTS[verdict]
        for verdict, stray in zip(verdicts, strays, strict=True)
    ]


def headline(results: Mapping[Entry, Curves]) -> Json:
    """A row per method. A cell is one text, or a list with one for each step."""
    first = next(iter(results.values()))
    rows = []
    for entry, curves in results.items():
        table = curves.table
        look = look_of(entry)
        oracle = "–" if curves.oracle is None else [fixed(v, 2) for v in curves.oracle["mean_size"]]
        cells = [
            [fixed(value) for value in table["coverage"]],
            _verdict_texts(table),
            [fixed(value, 2) for value in table["mean_size"]],
            oracle,
            [f"{value:.1%}" for value in table["empty_rate"]],
            [threshold_text(tail_mass) for tail_mass in table["tail_mass"]],
            fixed(entry.accuracy),
        ]
        rows.append(
            {
                "key": entry.key,
                "name": look.name,
                "colour": look.colour,
                "glyph": look.glyph,
                "cells": cells,
                "verdicts": table["verdict"].tolist(),
            }
        )
    columns = {
        "Method": "The partial-label learning method that trained the model.",
        "Coverage (audit)"
        if first.audited
        else "Coverage": "The share of test sets that hold the true label.",
        "Band": "Coverage against the claimed band, allowing for the noise of one split.",
        "Set size": "The mean number of labels in a set.",
        "Oracle size": "The set size if calibration could see the true labels.",
        "Empty": "The share of sets with no label.",
        "Threshold Q": "Labels with a score up to Q are in the set.",
        "Top-1": "How often the model's likeliest label is the true one.",
    }
    return {"columns": list(columns.items()), "rows": rows, "verdictCell": 1}


def _names(entries: Iterable[Entry]) -> str:
    *rest, last = (entry.title for entry in entries)
    return f"{', '.join(rest)} and {last}" if rest else last


def _below_note(view: View, below: Mapping[Entry, Curves]) -> Json:
    start = f"Below the band for {_names(below)}: "
    if RULES[view.rule].assumes_uniform_flips:
        uneven = any(curves.flip_warning for curves in below.values())
        cause = (
            "its estimate needs uniform false candidates."
            if uneven
            else "its estimate is noisy; try a new split."
        )
        return {
            "kind": "warning",
            "text": start + "this rule estimates the miss rate, and " + cause,
        }
    wrong = 1 - np.array([curves.label_accuracy for curves in below.values()])
    shares = " to ".join(dict.fromkeys(f"{share:.0%}" for share in (wrong.min(), wrong.max())))
    often = "often" if np.isnan(wrong).any() else f"in {shares} of rows"
    causes = {
        "cp-pll": f"calibration trusts the likeliest candidate, and {often} that is a false label "
        "that scores better than the true one, so the threshold comes out too low.",
        "mean": "the candidates' mean score can be lower than the true label's.",
    }
    text = start + causes.get(view.rule, "this split is unlucky; try a new one.")
    action = {"label": "Use the debiased rule", "change": {"rule": "debiased"}}
    return {"kind": "warning", "text": text, "action": action}


def empty_set_reason(score: str) -> str:
    """Why this score gives empty sets."""
    if score == "aps":
        return (
            "An empty set is no bug. Under APS the top label's score is its probability, so the "
            "images that the model is surest of are the first to pass Q, and they use up α."
        )
    return "An empty set is no bug: even the top label scores above Q, and it counts as a miss."


def notes(view: View, results: Mapping[Entry, Curves]) -> list[list[Json]]:
    """For each step of α, the notes under the table."""
    verdicts = {entry: curves.table["verdict"].tolist() for entry, curves in results.items()}
    steps = []
    for step in range(len(ALPHAS)):
        found = []
        if below := {entry: c for entry, c in results.items() if verdicts[entry][step] == "below"}:
            found.append(_below_note(view, below))
        if above := [entry for entry in results if verdicts[entry][step] == "above"]:
            text = f"Above the band for {_names(above)}: sets are larger than α calls for."
            found.append({"kind": "info", "text": text})
        if not found:
            found.append({"kind": "info", "text": BAND_NOTE})
        if cautioned := [entry for entry, curves in results.items() if curves.cautions[step]]:
            text = " ".join(results[cautioned[0]].cautions[step])
            found.append({"kind": "warning", "text": f"{cautioned[0].title}: {text}"})
        steps.append(found)
    return steps


def empty_set_notes(view: View, curves: Curves) -> list[str]:
    """For each step of α, `empty_set_reason` if empty sets are common enough to be seen."""
    reason = empty_set_reason(view.score)
    return [reason if rate >= NOTABLE_EMPTY_RATE else "" for rate in curves.table["empty_rate"]]


def sampling_note(view: View, curves: Curves) -> str:
    """The procedure, and how many rows calibrate and test."""
    candidates = "the data's own candidates"
    if curves.epsilon is not None:
        kind = "uniform" if view.flips == "uniform" else "instance-dependent"
        candidates = f"{kind} candidates drawn at ε = {curves.epsilon:g}"
    return (
        f"Score {view.score}, rule {view.rule}, seed {view.seed}: {curves.calibration_rows:,} rows "
        f"calibrate, with {candidates}, and {curves.test_rows:,} test."
    )
