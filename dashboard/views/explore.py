"""Explore: move α and ε, and everything follows."""

import streamlit as st

from cpll_core.experiments.captions import file_stem
from dashboard import controls, notices, panels, wording
from dashboard.entries import provenance
from dashboard.live import offline_page, show_panel
from dashboard.session import Context
from dashboard.snippet import code_for
from dashboard.state import CHARTS
from dashboard.tables import explore_table

INTRODUCTION = (
    "These models were never told the true label: each training image came with a set of candidate "
    "labels. Conformal prediction makes a model answer with a set of labels, which should miss the "
    "true one only α of the time. Drag α to see if it does."
)


def draw(context: Context) -> None:
    """Draw the page."""
    view = context.view
    controls.text(INTRODUCTION)
    controls.cell_controls(context)
    controls.sidebar(context)
    results = panels.cell_curves(context)
    entries = list(results)
    sampling = wording.sampling_note(context.setup, next(iter(results.values())))
    notices.setting_notes(context, entries, sampling, live=True)
    setting = context.setting(entries)
    show_panel("explore", panels.explore_panel(context), panels.explore_setting(context, results))
    notices.picture_offer(view.dataset)

    cell = "" if view.epsilon is None else f", ε = {view.epsilon:g}, ρ = {view.rho:g}"
    title = f"Prediction sets on {context.dataset_titles[view.dataset]}{cell}"
    warnings = notices.data_warnings(context, entries, live=True)
    caption = " ".join([provenance(entries), sampling, *warnings])
    with st.container(horizontal=True):
        st.download_button(
            "This page as one offline HTML file",
            lambda: offline_page(title, caption, panels.explore_panel(context, CHARTS), setting),
            f"{file_stem('explore', setting)}.html",
            "text/html",
            on_click="ignore",
            icon=":material/download:",
        )
        controls.table_downloads("sets", explore_table(results, view.alpha), setting)
    code = st.expander("Get the code", key="code", on_change="rerun")
    if code.open:
        code.code(code_for(context, entries))
