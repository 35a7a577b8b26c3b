"""The headline numbers and plain-language notes, for every step of α."""

from collections.abc import Collection, Iterable, Mapping

import numpy as np
import pandas as pd

from cpll_core.conformal.auditing import NEXT_STEP, bounds_text
from cpll_core.conformal.rules import RULES
from cpll_core.experiments.evaluation import Setup
from cpll_core.experiments.verification import DRAWS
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
TARGET_NOTE = "Nothing here is under 1 − α by more than the noise of one split."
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
        if first.coverage_source == "audit"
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


def _shortfall_cause(rule: str, below: Collection[Curves]) -> str:
    looks_uniform = all(curves.looks_uniform for curves in below)
    if RULES[rule].uses_labels:
        return "the verified rows may be an unlucky draw. More of them would steady it."
    if RULES[rule].assumes_uniform_flips and looks_uniform:
        return "this rule estimates the miss rate, and its estimate is noisy; try a new split."
    if RULES[rule].assumes_uniform_flips:
        return "this rule needs the truth among the candidates, and uniform false ones."
    if rule == "mean":
        return "the candidates' mean score can be lower than the true label's."
    if rule != "cp-pll":
        return "this split is unlucky, or the truth is not always a candidate."
    wrong = 1 - np.array([curves.label_accuracy for curves in below])
    shares = " to ".join(dict.fromkeys(f"{share:.0%}" for share in (wrong.min(), wrong.max())))
    often = "often" if np.isnan(wrong).any() else f"in {shares} of rows"
    return (
        f"calibration trusts the likeliest candidate, and {often} that is a false label, which "
        "mostly scores better than the true one, so the threshold comes out too low."
    )


def _below_note(rule: str, below: Mapping[Entry, Curves]) -> Json:
    """The shortfall's cause, and a better rule where there is one."""
    first = next(iter(below.values()))
    where = "Below 1 − α" if first.epsilon is None else "Below the band"
    text = f"{where} for {_names(below)}: {_shortfall_cause(rule, below.values())}"
    note: Json = {"kind": "warning", "text": text}
    if RULES[rule].uses_labels:
        return note
    if all(curves.looks_uniform for curves in below.values()):
        if not RULES[rule].assumes_uniform_flips:
            note["action"] = {"label": "Use the debiased rule", "change": {"rule": "debiased"}}
    elif np.isnan(first.label_accuracy):  # no calibration row has a label
        note["text"] = f"{text} {NEXT_STEP}"
    else:
        note["action"] = {"label": "Use verified labels", "change": {"rule": "assisted"}}
    return note


def draws_notes(entry: Entry, verified: int, draws: pd.DataFrame) -> list[Json]:
    """For each step of α, what `over_draws` found."""
    return [
        {
            "kind": "info",
            "text": f"Over {DRAWS} draws of the {verified:,} verified rows, {entry.title} covers "
            f"{row.coverage:.3f} on average, and 95% of the draws are between {row.low:.3f} and "
            f"{row.high:.3f}.",
        }
        for row in draws.itertuples()
    ]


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
    first = next(iter(results.values()))
    steps = []
    for step in range(len(ALPHAS)):
        found = []
        if below := {entry: c for entry, c in results.items() if verdicts[entry][step] == "below"}:
            found.append(_below_note(view.rule, below))
        if above := [entry for entry in results if verdicts[entry][step] == "above"]:
            text = f"Above the band for {_names(above)}: sets are larger than α calls for."
            found.append({"kind": "info", "text": text})
        if first.bounds is not None:
            found.append({"kind": "info", "text": bounds_text(*first.bounds[step])})
        if all(verdicts[entry][step] == "inside" for entry in results):
            text = TARGET_NOTE if first.epsilon is None else BAND_NOTE
            found.append({"kind": "info", "text": text})
        if cautioned := [entry for entry, curves in results.items() if curves.cautions[step]]:
            text = " ".join(results[cautioned[0]].cautions[step])
            found.append({"kind": "warning", "text": f"{cautioned[0].title}: {text}"})
        steps.append(found)
    return steps


def empty_set_notes(view: View, curves: Curves) -> list[str]:
    """For each step of α, `empty_set_reason` if empty sets are common enough to be seen."""
    reason = empty_set_reason(view.score)
    return [reason if rate >= NOTABLE_EMPTY_RATE else "" for rate in curves.table["empty_rate"]]


def _candidates_text(setup: Setup, epsilon: float | None) -> str:
    if setup.flips == "human":
        voters = {None: "about 50 people", 1: "1 person"}.get(
            setup.people, f"{setup.people} people"
        )
        return f"the labels that {voters} gave (CIFAR-10H, Peterson et al. 2019)"
    if epsilon is None:
        return "the data's own candidates"
    kind = {"instance": "instance-dependent", "noisy": "noisy"}.get(setup.flips or "", "uniform")
    return f"{kind} candidates drawn at ε = {epsilon:g}"


def sampling_note(setup: Setup, curves: Curves) -> str:
    """The procedure, how many rows calibrate and test, and where coverage comes from."""
    sure = f" at confidence {setup.confidence:g}" if setup.confidence else ""
    heat = f", temperature {setup.temperature}" if setup.temperature else ""
    verified = f" and {curves.verified_rows:,} verified labels" if curves.verified_rows else ""
    note = (
        f"Score {setup.score}, rule {setup.rule}{sure}{heat}, seed {setup.seed}: "
        f"{curves.calibration_rows:,} rows calibrate, with "
        f"{_candidates_text(setup, curves.epsilon)}{verified}, and {curves.test_rows:,} test."
    )
    if curves.coverage_source == "audit":
        return f"{note} No test row has a true label, so coverage is the audit's estimate."
    if 0 < curves.labelled_test_rows < curves.test_rows:
        return f"{note} Coverage is over the {curves.labelled_test_rows:,} that have a true label."
    return note
