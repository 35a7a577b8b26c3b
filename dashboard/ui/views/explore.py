"""Explore: move α and ε, and everything follows."""

from contextlib import suppress

import streamlit as st

from cpll_core.errors import InputError
from cpll_core.trials.captions import file_stem
from dashboard.content import panels
from dashboard.content.snippet import code_of
from dashboard.content.stories import story_links
from dashboard.content.tables import explore_table
from dashboard.model.caching import current_catalog
from dashboard.model.context import Context
from dashboard.model.state import View, settle
from dashboard.site.pages import offline_page
from dashboard.ui import controls, downloads, live, notices


def prepare_first_screen() -> None:
    """Fill the caches that a link with no parameters needs."""
    catalog = current_catalog()
    with suppress(InputError):  # the page says why
        if catalog.entries:
            panels.packed_scene(Context(settle(View(), catalog), catalog))


def draw(context: Context) -> None:
    """Draw the page."""
    controls.sidebar(context, with_cell=True)
    with st.container():  # always there, so that an offer does not rebuild what follows
        downloads.picture_offer(context)
    if context.lacks_votes:
        live.show_panel("explore", {"look": "explore", "stories": story_links(context)}, {})
        downloads.votes_offer()
        return
    preview = panels.packed_preview(context)
    live.show_packed("explore", preview or panels.packed_scene(context))
    with st.container(key="cpll-unseen"):  # always there, for the same reason
        if preview:
            live.supply([context.view.epsilon], lambda _: panels.packed_scene(context))

    results = panels.cell_curves(context)
    notices.missing_example(context, context.focus(results))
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
    live.supply(list(others)[1:], lambda epsilon: panels.packed_preview(others[epsilon]))
    live.supply(list(others)[1:], lambda epsilon: panels.packed_scene(others[epsilon]))
