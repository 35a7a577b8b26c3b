"""The notes above the results on Compare and Images: the main choices, and any warnings."""

from collections.abc import Sequence

import streamlit as st

from cpll_core.trials.report import unknown_coverage
from cpll_core.trials.summaries import SPLITS
from dashboard.content import markup, panels, wording
from dashboard.content.doubts import attributed, doubts
from dashboard.model import compute
from dashboard.model.context import Context
from dashboard.model.entries import Entry
from dashboard.model.state import ALPHAS


def _warnings(context: Context, entries: Sequence[Entry]) -> list[str]:
    """Each entry's own reasons to doubt its sets at the view's α."""
    alpha = context.view.alpha
    found = {}
    for entry in entries:
        curves = compute.curves(entry, context.setup)
        found[entry.title] = curves.cautions[ALPHAS.index(alpha)]
        if not curves.coverage_source:
            lead = unknown_coverage(compute.trial(entry, context.setup), alpha)
            found[entry.title] = [*filter(None, [lead]), *found[entry.title]]
    return attributed(found)


def choices_and_warnings(context: Context, entries: Sequence[Entry], has_sets: bool = True) -> None:
    """A line with the main choices. If the page `has_sets`, any warnings about those follow."""
    parts = [markup.paragraph(" · ".join(panels.subject(context)), "small")]
    if has_sets:
        if context.setup.rule_record.is_automatic:
            splits = SPLITS if context.view.page == "compare" else 1
            results = {e: compute.mean_curves(e, context.setup, splits) for e in entries}
            taken = wording.choice_notes(results, context.view.alpha)
            parts += [markup.notice(text, "info") for text in taken]
        parts += map(markup.notice, _warnings(context, entries))
        if unusual := wording.unusual_settings(context.view):
            parts.append(markup.notice(f"Changed from the default: {', '.join(unusual)}.", "info"))
        parts += [markup.notice(note["text"], note["kind"]) for note in doubts(context, entries)]
    st.html("".join(parts))
