"""Reasons for doubt that hold at every α."""

from collections.abc import Sequence

from cpll_core.comparison.ranking import lone_notes
from dashboard.content.figures.style import Json
from dashboard.model import compute
from dashboard.model.context import Context
from dashboard.model.entries import Entry


def _unusual_candidates(context: Context) -> list[str]:
    view = context.view
    found = []
    if view.epsilon is not None and view.calibration_epsilon not in (None, view.epsilon):
        found.append(
            f"Calibration ε = {view.calibration_epsilon:g} differs from the training ε = "
            f"{view.epsilon:g}, and sets the claimed band."
        )
    if view.epsilon is not None and view.flips != view.candidates and not context.lacks_votes:
        found.append(
            "These models were trained on uniform flips. Only calibration gets another kind."
        )
    return found


def doubts(context: Context, entries: Sequence[Entry]) -> list[Json]:
    """Notes that hold at every α: unusual candidates, and the first entry's warnings, if any."""
    found = context.each(entries, lambda entry: compute.data_warnings(entry, context.setup))
    warnings = next(filter(None, found.values()), [])
    remarks = _unusual_candidates(context)
    remarks += lone_notes(context.runs_among(entries), context.catalog.entries)
    if context.view.baselines and context.missing_outputs:
        remarks.append(context.missing_outputs)
    return [
        *({"kind": "info", "text": text} for text in remarks),
        *({"kind": "warning", "text": text} for text in warnings),
    ]
