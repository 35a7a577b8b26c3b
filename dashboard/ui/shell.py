"""What surrounds every page: navigation, notices, and errors as plain messages."""

from datetime import timedelta

import streamlit as st

from cpll_core.errors import InputError
from dashboard.content import markup
from dashboard.model.context import Context
from dashboard.model.state import PAGES
from dashboard.site.pages import script_value
from dashboard.ui import controls
from dashboard.ui.session import notice, open_context
from dashboard.ui.views import compare, explore, images, learn, paper, verify, your_data
from dashboard.web.assets import early_script, web_file

DRAW = {
    "explore": explore.draw,
    "compare": compare.draw,
    "images": images.draw,
    "learn": learn.draw,
    "paper": paper.draw,
    "data": your_data.draw,
    "verify": verify.draw,
}


@st.fragment(run_every=timedelta(days=1))
def _rerun_on_reconnecting() -> None:
    """Streamlit reruns a page as soon as it reconnects, but only if the page has a timed fragment.

    Otherwise, after the server restarts, the user's next action would start the new session. That
    session has no callbacks yet, so the action would be lost.
    """


def _add_styles_and_scripts(context: Context | None) -> None:
    script = early_script()
    if context:
        first_link = st.session_state.setdefault("first_link", context.view.link())
        script += f"completeAddress({script_value(first_link)});"
    styles = web_file("style.css")
    head = f'<div class="cpll-unseen"></div><style>{styles}</style><script>{script}</script>'
    st.html(head, unsafe_allow_javascript=True)


def draw() -> None:
    """Draw the navigation and the chosen page."""
    _rerun_on_reconnecting()
    try:
        context = open_context()
    except InputError as error:  # such as a typo in the served model's verified.csv
        _add_styles_and_scripts(None)
        notice(str(error), "error")
        st.button("Read it again")
        return
    _add_styles_and_scripts(context)
    pages = dict(PAGES)
    if not (context.model or context.view.page == "verify"):
        del pages["verify"]
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        st.html('<h1 class="cpll-brand">CP-PLL Explorer</h1>', width="content")
        controls.choice("Page", "page", context.view.page, pages)
    top = st.empty()  # always there, so that a notice does not shift and rebuild what follows
    try:
        DRAW[context.view.page](context)
    except InputError as error:
        notice(str(error), "error")
    if context.skipped:
        top.html("".join(map(markup.notice, context.skipped)))
