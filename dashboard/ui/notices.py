"""What stands above a page's results: their setting, and reasons for doubt."""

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


def missing_example(context: Context, entry: Entry) -> None:
    """Say so if the view opens a row that is not among Explore's examples of the entry."""
    row = context.view.image
    _, details = panels.examples(context, entry)
    if row is not None and row not in details:
        text = f"Row {row} is not among these examples, so it is not opened. Images opens any row."
        context.skipped[text] = None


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


def _choices(context: Context, entries: Sequence[Entry]) -> list[str]:
    """What the rule "auto" took, on as many splits as the page shows."""
    if not context.setup.rule_record.is_automatic:
        return []
    splits = SPLITS if context.view.page == "compare" else 1
    results = {entry: compute.mean_curves(entry, context.setup, splits) for entry in entries}
    return wording.choice_notes(results, context.view.alpha)


def setting_notes(context: Context, entries: Sequence[Entry], has_sets: bool = True) -> None:
    """What is shown, in a line.

    With `has_sets`, that is the entries' sets under the view's rule, so their doubts follow.
    """
    parts = [markup.paragraph(" · ".join(panels.subject(context)), "small")]
    if has_sets:
        parts += [markup.notice(text, "info") for text in _choices(context, entries)]
        parts += map(markup.notice, _warnings(context, entries))
        if unusual := wording.unusual_settings(context.view):
            parts.append(markup.notice(f"Off their default: {', '.join(unusual)}.", "info"))
        parts += [markup.notice(note["text"], note["kind"]) for note in doubts(context, entries)]
    st.html("".join(parts))
