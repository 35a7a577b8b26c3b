"""Explore: move α and ε, and everything follows."""

from contextlib import suppress

import streamlit as st

from cpll_core.errors import InputError
from cpll_core.trials.captions import file_stem
from dashboard.content import panels
from dashboard.content.exhibits.exhibit import Exhibit
from dashboard.content.snippet import code_of
from dashboard.content.stories import story_links
from dashboard.content.tables import explore_table
from dashboard.model.caching import current_catalog
from dashboard.model.context import Context
from dashboard.model.state import View, nearest_view
from dashboard.site.pages import offline_page
from dashboard.ui import controls, downloads, live


def prepare_first_screen() -> None:
    """Fill the caches that a link with no parameters needs."""
    catalog = current_catalog()
    with suppress(InputError):  # a visitor's page will show the error
        if catalog.entries:
            panels.packed_scene(Context(nearest_view(View(), catalog), catalog))


def _first_scene(context: Context) -> str | None:
    with suppress(InputError):  # the whole page is drawn then, with the error
        if not context.lacks_votes:
            return panels.packed_preview(context) or panels.packed_scene(context)
    return None


def draw(context: Context) -> None:
    """Draw the page."""
    # The browser is slow to build the widgets, so a visit's first run sends only the panel. Once
    # that has drawn its charts, it asks for the whole page.
    first_scene = _first_scene(context) if context.is_first_run else None
    if first_scene:
        st.sidebar.html('<p class="cpll-text small loading">Loading the controls…</p>')
    else:
        controls.sidebar(context, with_cell=True)
    # Streamlit rebuilds all that follows an element that comes or goes, so containers stay put.
    with st.container():
        downloads.picture_offer(context)
    if context.lacks_votes:
        live.show_panel("explore", {"look": "explore", "stories": story_links(context)}, {})
        downloads.votes_offer()
        return
    if first_scene:
        live.show_packed("explore", first_scene, asks_for_rest=True)
        return
    preview = panels.packed_preview(context)
    live.show_packed("explore", preview or panels.packed_scene(context))
    with st.container(key="cpll-unseen"):
        if preview:
            live.supply([context.view.epsilon], lambda _: panels.packed_scene(context))

    results = panels.cell_curves(context)
    _, details = panels.examples(context, context.focus(results))
    if (row := context.view.image) is not None and row not in details:
        text = f"Row {row} is not among these examples, so it is not opened. Images opens any row."
        context.skipped[text] = None
    origin = panels.explore_origin(context, results)
    fields = origin.fields
    with st.container(horizontal=True):
        label = "This page as one offline HTML file"
        name = f"{file_stem('explore', fields)}.html"
        st.download_button(label, lambda: offline_page(context), name, **controls.DOWNLOAD)
        table = explore_table(results, context.view.alpha)
        controls.download_buttons(Exhibit("sets", fields, table=table).files)
    code = st.expander("Get the code", key="code", on_change="rerun")
    if code.open:
        code.code(code_of(origin))
    others = panels.along_epsilon(context)
    live.supply(list(others)[1:], lambda epsilon: panels.packed_preview(others[epsilon]))
    live.supply(list(others)[1:], lambda epsilon: panels.packed_scene(others[epsilon]))
