"""What stands above a page's results: their setting, and reasons for doubt."""

from collections.abc import Sequence

import streamlit as st

from cpll_core.experiments.report import unknown_coverage
from dashboard import compute, downloads, markup, wording
from dashboard.entries import Entry, provenance
from dashboard.figures.style import Json
from dashboard.session import Context
from dashboard.state import ALPHAS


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
    return [
        *({"kind": "info", "text": text} for text in _unusual_candidates(context)),
        *({"kind": "warning", "text": text} for text in warnings),
    ]


def setting_notes(context: Context, entries: Sequence[Entry], more: str = "") -> None:
    """The profile and epochs, settings off their default, and every doubt at the view's α."""
    view = context.view
    parts = [markup.paragraph(f"{provenance(entries)} {more}", "small")]
    curves = compute.curves(entries[0], context.setup)
    if not curves.coverage_source:
        lead = unknown_coverage(compute.trial(entries[0], context.setup), view.alpha)
        parts += [markup.notice(lead)] if lead else []
    if unusual := wording.unusual_settings(view):
        parts.append(markup.notice(f"Off their default: {', '.join(unusual)}.", "info"))
    parts += [markup.notice(note["text"], note["kind"]) for note in doubts(context, entries)]
    parts += map(markup.notice, curves.cautions[ALPHAS.index(view.alpha)])
    with st.container():  # one element, so that a button here does not rebuild what follows
        st.html("".join(parts))
        downloads.votes_offer(context)
