"""The Streamlit script: read the view from the URL, and draw its page."""

import streamlit as st

from dashboard.ui.shell import draw

st.set_page_config("CP-PLL Explorer", layout="wide", initial_sidebar_state=250)
draw()
