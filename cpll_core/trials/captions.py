"""The choices behind an exported table or chart: as columns, as a caption, and as a file name."""

import dataclasses
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cpll_core.checks import UNKNOWN
from cpll_core.conformal.scores import SCORE_SETTINGS, Score, as_score, score_kind
from cpll_core.conformal.temperature import FITTED
from cpll_core.files.export import FORMATS, escape_markdown, to_csv, to_latex
from cpll_core.runs.catalog import RunEntry
from cpll_core.runs.outputs import Outputs
from cpll_core.trials.evaluation import Setup

CaptionFields = dict[str, str]  # the choices behind a table or chart, by name, as text

ALWAYS_NAMED = ("score", "rule", "seed")
RENAMED = {"epsilon": "calibration_epsilon", "seed": "split_seed"}  # a run has an ε and a seed too
UNLABELLED_IN_FILE_NAMES = ("dataset", "method", "profile", "candidates", "score", "rule")
DRAW_CHOICES = ("calibration_epsilon", "flips", "people")  # these decide the drawn candidates
LONGEST_STEM = 240
FAIR_SIZE = {"score": "lac", "temperature": FITTED, "rule": "matched coverage"}


def _text(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _listed(values: Iterable[Any]) -> str:
    return ", ".join(map(_text, sorted({value for value in values if value is not None})))


def run_fields(entries: Sequence[RunEntry]) -> CaptionFields:
    """The data set, cell, methods and training seeds of some runs, whatever their order."""
    names = {"dataset": "dataset", "rho": "rho", "epsilon": "epsilon", "method": "title"}
    names |= {"profile": "profile", "candidates": "candidates", "training_seeds": "seed"}
    found = {name: _listed(getattr(e, field) for e in entries) for name, field in names.items()}
    return {name: text for name, text in found.items() if text}


def procedure_fields(alpha: float | str, setup: Setup) -> CaptionFields:
    """α, the score, the rule, the seed, and each other choice that differs from its default."""
    score = as_score(setup.score)
    found = {"alpha": _text(alpha)}
    for field in dataclasses.fields(setup):
        value = getattr(setup, field.name)
        is_unused = field.name == "verified" and not setup.rule_record.accepts_labels
        if field.name in ALWAYS_NAMED or (value != field.default and not is_unused):
            found[RENAMED.get(field.name, field.name)] = _text(value)
    found["score"] = score.name
    for name in SCORE_SETTINGS:
        if getattr(score, name) != getattr(Score, name):
            found[name] = _text(getattr(score, name))
    return found


def idle_choices(setup: Setup, outputs: Outputs) -> set[str]:
    """The names in a `procedure_fields` whose values change nothing for these outputs."""
    idle: set[str] = set()
    if outputs.candidates is not None:  # none are drawn
        idle.update(DRAW_CHOICES)
    if (setup.calibration_size or np.inf) >= len(outputs.labels):
        idle.add("calibration_size")
    labelled = np.count_nonzero(outputs.labels != UNKNOWN)
    if not setup.sees_labels(outputs) or (setup.verified or np.inf) >= labelled:
        idle.add("verified")
    is_sampled = not {"calibration_size", "verified"} <= idle or setup.rule_record.uses_votes
    is_randomized = score_kind(as_score(setup.score).name).is_randomized
    if outputs.has_own_split and not (is_sampled or is_randomized):
        idle.add("split_seed")
    return idle


def caption(fields: CaptionFields) -> str:
    """One line, such as "dataset cifar10; alpha 0.1; score aps"."""
    return "; ".join(f"{name.replace('_', ' ')} {value}" for name, value in fields.items()) + "."


def file_stem(kind: str, fields: CaptionFields) -> str:
    """A file name without its ending. If it is too long, each list becomes its length."""

    def stem(longest_list: int) -> str:
        parts = [kind]
        for name, value in fields.items():
            items = value.split(", ")
            shown = "+".join(items) if len(items) <= longest_list else f"{len(items)}x"
            parts.append(shown if name in UNLABELLED_IN_FILE_NAMES else f"{name}={shown}")
        return re.sub(r"[^\w.+={}-]+", "-", "_".join(parts), flags=re.ASCII)

    whole = stem(longest_list=9)
    return whole if len(whole) <= LONGEST_STEM else stem(longest_list=1)[:LONGEST_STEM]


def with_fields(table: pd.DataFrame, fields: CaptionFields) -> pd.DataFrame:
    """The table with a further column for each of the fields that it lacks."""
    return table.assign(**{name: value for name, value in fields.items() if name not in table})


def captioned(table: pd.DataFrame, fields: CaptionFields, form: str) -> str:
    """A table in one of the export `FORMATS`, with the fields as its caption or as columns."""
    if form == "csv":
        return to_csv(with_fields(table, fields))
    if form == "latex":
        return to_latex(table, caption(fields))
    line = escape_markdown(caption(fields)) if form == "markdown" else caption(fields)
    return f"{FORMATS[form](table)}\n{line}\n"
