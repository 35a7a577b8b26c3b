"""The Streamlit script: read the view from the URL, and draw its page."""

import streamlit as st

from dashboard.assets import page_head

st.set_page_config("CP-PLL Explorer", layout="wide", initial_sidebar_state=250)
# Sent before the heavy imports, so that the browser reads plotly.js while Python computes.
st.html(page_head(), unsafe_allow_javascript=True)

from dashboard.shell import draw  # noqa: E402

draw()
