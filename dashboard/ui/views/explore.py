"""Explore: move α and ε, and everything follows."""

import streamlit as st

from cpll_core.trials.captions import file_stem
from dashboard.content import panels
from dashboard.content.snippet import code_of
from dashboard.content.tables import explore_table
from dashboard.model.context import Context
from dashboard.site.pages import offline_page
from dashboard.ui import controls, downloads, live


def draw(context: Context) -> None:
    """Draw the page."""
    controls.sidebar(context, with_cell=True)
    with st.container():  # always there, so that an offer does not rebuild what follows
        downloads.votes_offer(context)
        downloads.picture_offer(context)
    results = panels.cell_curves(context)
    live.show_packed("explore", panels.packed_scene(context))

    origin = panels.explore_origin(context, results)
    setting = origin.setting
    with st.container(horizontal=True):
        st.download_button(
            "This page as one offline HTML file",
            lambda: offline_page(context),
            f"{file_stem('explore', setting)}.html",
            "text/html",
            on_click="ignore",
            icon=":material/download:",
        )
        controls.table_downloads("sets", explore_table(results, context.view.alpha), setting)
    code = st.expander("Get the code", key="code", on_change="rerun")
    if code.open:
        code.code(code_of(origin))
    others = panels.along_epsilon(context)
    live.supply(list(others)[1:], lambda epsilon: panels.packed_scene(others[epsilon]))
