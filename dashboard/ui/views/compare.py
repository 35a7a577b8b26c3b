"""Compare: which method wins where, and then one cell at a time."""

import streamlit as st

from cpll_core.comparison.overview import SLICES
from dashboard.content import wording
from dashboard.content.exhibits.cell import CELL_TABS
from dashboard.content.exhibits.exhibit import Exhibit
from dashboard.content.exhibits.overview import overview_exhibits
from dashboard.model import compute
from dashboard.model.context import Context
from dashboard.model.state import COMPARISONS
from dashboard.ui import controls, notices
from dashboard.ui.session import bind

ONE_METHOD_TABS = ("grid", "rules")


def _overview(context: Context) -> list[Exhibit]:
    st.selectbox(
        "Slice of the grid",
        list(SLICES),
        format_func=lambda name: SLICES[name].title,
        width=300,
        **bind("slice", context.view.slice),
    )
    with st.spinner("Measuring…"):
        return overview_exhibits(context)


def _one_cell(context: Context) -> list[Exhibit]:
    controls.cell_controls(context)
    controls.sidebar(context)
    entries = list(context.each(context.entries, compute.outputs_of))
    sampling = wording.sampling_note(context.setup, compute.curves(entries[0], context.setup))
    notices.setting_notes(context, entries, sampling)
    if context.view.compare in ONE_METHOD_TABS:
        controls.focus_control(context, entries)
    with st.spinner("Measuring…"):
        return CELL_TABS[context.view.compare](context, entries)


def draw(context: Context) -> None:
    """Draw the page."""
    controls.choice("Comparison", "compare", context.view.compare, COMPARISONS)
    exhibits = _overview(context) if context.view.compare == "overview" else _one_cell(context)
    for exhibit in exhibits:
        controls.show(exhibit)
