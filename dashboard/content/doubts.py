"""Warnings and remarks about a view that hold at every α."""

from collections.abc import Mapping, Sequence

from cpll_core.comparison.ranking import lone_notes
from cpll_core.conformal.rules import rules_that
from dashboard.content.control_names import in_page_terms
from dashboard.content.figures.style import Json
from dashboard.model import compute
from dashboard.model.context import Context
from dashboard.model.entries import Entry
from dashboard.model.state import View


def _unusual_candidates(context: Context, entry: Entry) -> list[str]:
    view = context.view
    found: list[str] = []
    if not context.setup.reads_drawn_candidates(compute.outputs_of(entry)):
        return found
    if view.epsilon is not None and view.calibration_epsilon not in (None, view.epsilon):
        found.append(
            f"Calibration ε = {view.calibration_epsilon:g} differs from the training ε = "
            f"{view.epsilon:g}, and sets the claimed band."
        )
    if view.epsilon is not None and view.flips != view.candidates:
        found.append(
            "These models were trained on uniform flips. Only calibration gets another kind."
        )
    return found


def _unused_choices(view: View) -> list[str]:
    """Choices that the view keeps, though its rule cannot use them."""
    unused = {}
    if view.class_conditional and not view.setup.class_conditional:
        unused["One threshold per class"] = rules_that("allows_per_class")
    if view.confidence and not view.setup.confidence:
        unused[f"Be {view.confidence:.0%} sure"] = rules_that("takes_confidence")
    return [
        f"“{choice}” is on, but has no effect under the rule {view.rule}. It needs "
        f"{' or '.join(rules)}."
        for choice, rules in unused.items()
    ]


def attributed(notes: Mapping[str, Sequence[str]]) -> list[str]:
    """Merge several methods' notes. A note that only some have starts with their names."""
    holders: dict[str, list[str]] = {}
    for name, texts in notes.items():
        for text in texts:
            holders.setdefault(text, []).append(name)
    return [
        text if len(names) == len(notes) else f"{', '.join(names)}: {text}"
        for text, names in holders.items()
    ]


def doubts(context: Context, entries: Sequence[Entry]) -> list[Json]:
    """Notes that hold at every α: unusual choices, and the entries' warnings."""
    found = context.each(entries, lambda entry: compute.data_warnings(entry, context.setup))
    warnings = attributed({entry.title: texts for entry, texts in found.items()})
    remarks = _unusual_candidates(context, next(iter(found))) + _unused_choices(context.view)
    remarks += lone_notes(context.runs_among(entries), context.catalog.entries)
    if context.view.baselines and context.missing_outputs:
        remarks.append(context.missing_outputs)
    return [
        *({"kind": "info", "text": text} for text in remarks),
        *({"kind": "warning", "text": in_page_terms(text)} for text in warnings),
    ]
