"""What stands above a page's results: their setting, and reasons for doubt."""

from collections.abc import Sequence

import streamlit as st

from cpll_core.trials.report import unknown_coverage
from dashboard.content import markup, wording
from dashboard.content.doubts import doubts
from dashboard.model import compute
from dashboard.model.context import Context
from dashboard.model.entries import Entry, provenance
from dashboard.model.state import ALPHAS
from dashboard.ui import downloads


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
